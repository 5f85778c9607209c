#!/usr/bin/env bash
# node.sh ADDRESS COMMAND...: runs COMMAND in namespaces that are fit for a Kubernetes node at
# ADDRESS. They have no way out, and go with the command. TMPDIR is the caller's to delete.
set -euo pipefail

if [[ $$ != 1 ]]; then
  : >"$TMPDIR/began"
  status=0
  unshare --net --mount --pid --uts --fork --mount-proc --kill-child bash "$0" "$@" || status=$?
  # Cgroups are the one thing that outlasts the namespaces. Only an empty one can be removed.
  find /sys/fs/cgroup -depth -type d -path '*/k8s.io/*' -newer "$TMPDIR/began" -exec rmdir {} + 2>/dev/null || true
  exit "$status"
fi

hostname node
for folder in /run /var/lib/kubelet /var/lib/cni /var/log; do
  mkdir -p "$folder"
  mount -t tmpfs node "$folder"
done

# The kubelet sets these, and they belong to the whole machine. It is shown what it wants to see.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  copy=$(mktemp)
  echo "${setting#*=}" >"$copy"
  if [[ -e /proc/sys/${setting%=*} ]]; then mount --bind "$copy" "/proc/sys/${setting%=*}"; fi
done
mount --make-rshared /

ip link set lo up
ip link add node0 type veth peer name nowhere0
ip address add "$1/24" dev node0
ip link set node0 up
ip link set nowhere0 up
ip route add default dev node0
echo 1 >/proc/sys/net/ipv4/ip_forward

# No exec: this shell is process 1, and reaps what the containers leave.
"${@:2}"
exit

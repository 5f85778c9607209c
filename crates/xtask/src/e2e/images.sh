#!/usr/bin/env bash
# Makes stand-ins for the upstream images out of programs on this machine, so that nothing is pulled.
# Each has its program where the real image has it. Needs Debian or a derivative.
#
# images.sh builder TAG [PATH]...        Rust, gcc, the fetched crates, and the compiled ones in PATH
# images.sh TAG ENTRYPOINT [PROGRAM]...  those programs and their libraries; ENTRYPOINT is JSON
set -euo pipefail

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
mkdir -p "$root"/{etc,usr/{bin,sbin,lib,lib64,local/bin}}
mkdir -m 1777 "$root/tmp"
for folder in bin sbin lib lib64; do ln -s "usr/$folder" "$root/$folder"; done
echo root:x:0:0::/root:/bin/sh >"$root/etc/passwd"

# Copies the files that standard input names to the same paths.
mirror() {
  sed -E 's#^/(bin|sbin|lib|lib64)/#/usr/\1/#' | sort -u | while read -r path; do
    if [[ -f $path ]]; then echo "${path#/}"; fi
  done | tar -C / -cf - -T - | tar -C "$root" -xf -
}

# Copies a program's libraries. Those that are not the system's go where conda's programs look.
libraries() {
  local library folder
  for library in $(ldd "$1" 2>/dev/null | grep -o '/[^ ]*'); do
    case $library in
      /lib* | /usr/lib*) folder=$root$(dirname "$library") ;;
      *) folder=$root/usr/local/lib ;;
    esac
    mkdir -p "$folder"
    cp -Lf "$library" "$folder"
  done
}

# Copies folders to the same paths, with the times of their files.
folders() {
  tar -C / -cf - "${@#/}" | tar -C "$root" -xf -
}

# Copies compiled crates into the Dockerfile's target folder, given the paths that cargo reported for
# them. Cargo uses one only if its features and profile match, and if the times of its files are kept.
compiled() {
  local path folder='' sources=() units=()
  for path; do
    if [[ $path == */Cargo.toml ]]; then
      sources+=("${path%/*}")
    elif [[ $path =~ ^(.*)/(deps|build)/[^/]*(-[0-9a-f]{16}) ]]; then
      folder=${BASH_REMATCH[1]}
      units+=("${BASH_REMATCH[3]}")
    fi
  done
  [[ $folder ]] || return 0
  folders "${sources[@]}"
  mkdir -p "$root/src/target/debug"
  (cd "$folder" && printf '%s\n' {.fingerprint,build,deps}/*) |
    grep -Ff <(printf '%s\n' "${units[@]}") | tar -C "$folder" -cf - -T - | tar -C "$root/src/target/debug" -xf -
}

import() {
  tar -C "$root" -cf - . | docker import "${@:2}" - "$1" >/dev/null
}

if [[ $1 == builder ]]; then
  apt-cache depends --recurse --installed --important gcc libc6-dev coreutils dash findutils |
    grep '^[a-z]' | xargs dpkg-query --show --showformat "\${db:Status-Status} \${binary:Package}\n" 2>/dev/null |
    sed -n 's/^installed //p' | xargs dpkg-query --listfiles | grep '^/' | grep -v '^/usr/share/' | mirror
  ln -sf gcc "$root/usr/bin/cc"
  ln -sf dash "$root/usr/bin/sh"
  toolchain=$(rustc --print sysroot)
  cp -a "$toolchain"/bin/{cargo,rustc} "$root/usr/local/bin"
  cp -a "$toolchain/lib" "$root/usr/local"
  # At the same path as here, since cargo compiles a crate again if its sources have moved.
  cargo_home=${CARGO_HOME:-$HOME/.cargo}
  # Under cargo's own lock, since another cargo empties each file of the index before it writes it again.
  {
    flock 9
    folders "$cargo_home"/registry/{cache,index}
  } 9>>"$cargo_home/.package-cache"
  compiled "${@:3}"
  # With another value than here, cargo would compile aws-lc again, and every crate that uses TLS.
  entropy=${AWS_LC_SYS_NO_JITTER_ENTROPY:+AWS_LC_SYS_NO_JITTER_ENTROPY=$AWS_LC_SYS_NO_JITTER_ENTROPY}
  import "$2" --change "ENV PATH=/usr/local/bin:/usr/bin CARGO_HOME=$cargo_home CARGO_NET_OFFLINE=true" \
    --change "ENV CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false $entropy"
  exit
fi

for program in "${@:3}"; do
  case $program in
    libc)
      libraries "$(rustc --print sysroot)/bin/cargo"
      echo /etc/ssl/certs/ca-certificates.crt | mirror
      ;;
    git)
      for helper in /usr/bin/{git,gpg,ssh,ssh-keygen} /usr/lib/git-core/git{,-remote-http,-remote-https}; do
        echo "$helper" | mirror
        libraries "$helper"
      done
      ;;
    busybox)
      cp "$(command -v busybox)" "$root/usr/bin"
      libraries "$root/usr/bin/busybox"
      for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "$root/usr/bin/$applet"; done
      ;;
    *)
      install -m 755 "$program" "$root/usr/local/bin"
      libraries "$program"
      ;;
  esac
done
import "$1" --change 'ENV PATH=/usr/local/bin:/usr/bin' --change "ENTRYPOINT $2"

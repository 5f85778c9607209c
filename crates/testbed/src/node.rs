//! A one-node cluster with real pods. It needs root, containerd, runc, the CNI plugins and nftables.
//!
//! It runs in namespaces of its own: a program has [`enter`] start another, which calls [`start`].

use std::ffi::OsStr;
use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::{ControlPlane, Scratch, run, tools, wait_for};

/// Where pods reach the node.
pub const ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 99, 0, 1);
/// One of the images that [`start`] is given. It only has to sleep.
pub const PAUSE_IMAGE: &str = "freshet.test/pause:e2e";

const POD_RANGE: &str = "10.244.0.0/24";
const SOCKET: &str = "/run/containerd/containerd.sock";
const CNI_FOLDERS: [&str; 2] = ["/usr/lib/cni", "/opt/cni/bin"];
const PROGRAMS: [&str; 5] = ["etcd", "kube-apiserver", "kubectl", "kubelet", "coredns"];

/// Runs `command` to its end in the node's namespaces, where nothing can be downloaded.
pub async fn enter(program: &Path, args: &[&str]) -> Result<()> {
    PROGRAMS.into_iter().try_for_each(|program| tools::path(program).map(drop))?;
    let scratch = Scratch::new()?;
    let mut shell = Command::new("bash");
    shell
        .arg(scratch.write("node.sh", include_str!("node.sh"))?)
        .arg(ADDRESS.to_string())
        .arg(program)
        .args(args);
    shell
        .env("TMPDIR", scratch.path())
        .stdin(std::process::Stdio::null())
        .process_group(scratch.group()?);
    ensure!(
        tokio::process::Command::from(shell).status().await?.success(),
        "the run on the node failed"
    );
    Ok(())
}

pub fn cni_plugins() -> Result<&'static str> {
    let found = CNI_FOLDERS.into_iter().find(|folder| Path::new(folder).join("bridge").exists());
    found.context("the CNI plugins are missing: install containernetworking-plugins")
}

/// `images` is as `docker save` writes it.
pub async fn start(images: &Path) -> Result<ControlPlane> {
    let is_inside = std::fs::read_to_string("/proc/net/dev")?.contains("nowhere0:");
    ensure!(is_inside, "a node starts only in its own namespaces");
    let advertise = format!("--advertise-address={ADDRESS}");
    let mut plane =
        ControlPlane::start_with(&[&advertise, "--kubelet-preferred-address-types=InternalIP"])
            .await?;
    plane.start_controllers("*")?;
    start_containerd(&mut plane, images).await?;

    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "containerRuntimeEndpoint": format!("unix://{SOCKET}"),
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "failSwapOn": false,
        // No image can be pulled again, however full the disk is.
        "evictionHard": {"memory.available": "100Mi"},
        "imageGCHighThresholdPercent": 100,
        "clusterDNS": [ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        // How soon a changed Secret reaches a pod.
        "syncFrequency": "3s",
    });
    plane.scratch().write("kubelet.json", kubelet.to_string())?;
    let zone = format!(
        ".:53 {{\nbind {ADDRESS}\nkubernetes cluster.local {{\nkubeconfig admin.kubeconfig test\n}}\n}}\n"
    );
    plane.scratch().write("Corefile", zone)?;
    let (kubeconfig, node_ip) = ("--kubeconfig=admin.kubeconfig", format!("--node-ip={ADDRESS}"));
    let pods = format!("--cluster-cidr={POD_RANGE}");
    let servers: [(_, &[_]); 4] = [
        ("kubelet", &[kubeconfig, "--config=kubelet.json", &node_ip]),
        ("kube-scheduler", &[kubeconfig, "--leader-elect=false", "--secure-port=0"]),
        (
            "kube-proxy",
            &[
                kubeconfig,
                "--proxy-mode=nftables",
                "--conntrack-max-per-core=0",
                "--masquerade-all",
                &pods,
            ],
        ),
        ("coredns", &["-conf=Corefile"]),
    ];
    for (name, flags) in servers {
        let mut server = Command::new(tools::path(name)?);
        server.args(flags);
        plane.add(name, server)?;
    }
    let kube = plane.admin()?;
    let is_ready = async || {
        let node = kube.get("/api/v1/nodes/node").await?;
        ensure!(node["spec"]["taints"].is_null(), "it has the taints {}", node["spec"]["taints"]);
        Ok(())
    };
    wait_for("the node", is_ready).await.with_context(|| plane.logs())?;
    Ok(plane)
}

async fn start_containerd(plane: &mut ControlPlane, images: &Path) -> Result<()> {
    let scratch = plane.scratch();
    let network = json!({
        "cniVersion": "0.4.0",
        "name": "pods",
        "plugins": [{
            "type": "bridge",
            "bridge": "cni0",
            "isDefaultGateway": true,
            "ipam": {"type": "host-local", "subnet": POD_RANGE},
        }],
    });

    scratch.write("cni/pods.conflist", network.to_string())?;
    let (folder, plugins) = (scratch.path().display(), cni_plugins()?);
    let config = format!(
        r#"version = 2
root = "{folder}/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "{plugins}", conf_dir = "{folder}/cni" }}
"#
    );
    let mut containerd = Command::new("containerd");
    containerd.arg("--config").arg(scratch.write("containerd.toml", config)?);
    plane.add("containerd", containerd)?;
    let import = async || ctr_images(&["import".as_ref(), images.as_os_str()]).await;
    wait_for("containerd to take the images", import).await.with_context(|| plane.logs())
}

/// Gives an image of the node one more name.
pub async fn tag_image(image: &str, name: &str) -> Result<()> {
    ctr_images(&["tag", image, name].map(OsStr::new)).await
}

async fn ctr_images(args: &[&OsStr]) -> Result<()> {
    let mut ctr = Command::new("ctr");
    ctr.args(["--address", SOCKET, "--namespace=k8s.io", "images"]).args(args);
    run(ctr, "").await?.success().map(drop)
}

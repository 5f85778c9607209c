//! Freshet's image, from its Dockerfile, and stand-ins for all the images that would be pulled.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use freshet_proto::Digest;
use freshet_testbed::{Scratch, node, tools};

use super::output;
use crate::{CHART, cargo, heading, root};

/// No such host can exist.
pub const REGISTRY: &str = "freshet.test";
pub const TAG: &str = "e2e";
/// The web server of docs/tutorial.md.
const BUSYBOX: &str = "busybox:1.37";

/// A repository, its entry point, and its programs. `libc`, `busybox` and `git` are the script's words.
const STAND_INS: [(&str, &str, &[&str]); 10] = [
    ("runtime", "[]", &["libc", "busybox", "git"]),
    ("tools", "[]", &["libc", "busybox", "helm", "kustomize", "sops"]),
    ("pause", r#"["sh", "-c", "trap exit TERM; sleep 2147483647 & wait"]"#, &["busybox"]),
    ("busybox", "[]", &["busybox"]),
    ("library/redis", "[]", &["busybox", "redis-server", "redis-cli"]),
    ("etcd", "[]", &["etcd", "etcdctl"]),
    ("kube-apiserver", "[]", &["libc", "kube-apiserver"]),
    ("kubectl", "[]", &["libc", "kubectl"]),
    ("openssl", "[]", &["busybox", "openssl"]),
    ("operator", "[]", &["libc", "busybox", "kubectl"]),
];
/// What the node needs for workloads, apart from Freshet itself.
const FOR_PODS: [&str; 3] = ["pause", "busybox", "operator"];

pub fn name(repository: &str) -> String {
    format!("{REGISTRY}/{repository}:{TAG}")
}

pub async fn build(release: bool) -> Result<()> {
    let dependencies = cargo::compiled_dependencies()?;
    make_stand_ins(|_| true).await?;
    // This program receives OTLP for a Jaeger that cannot.
    let scratch = Scratch::new()?;
    let own = scratch.path().join("xtask");
    output("strip", ["-o".as_ref(), own.as_os_str(), std::env::current_exe()?.as_os_str()]).await?;
    let entry_point = r#"["env", "FRESHET_TOOLS=/usr/local", "xtask", "e2e", "jaeger"]"#;
    make(&[
        name("jaegertracing/jaeger"),
        entry_point.into(),
        "busybox".into(),
        path_of("jaeger-all-in-one")?,
        own.display().to_string(),
    ])
    .await?;
    let builder = builder(&dependencies).await?;

    heading("Building deploy/Dockerfile on them, with no network");
    let mut build = Command::new("docker");
    build
        .current_dir(root())
        .args(["build", "--quiet", "--force-rm", "--network=none", "--file=deploy/Dockerfile"])
        .args([
            format!("--build-arg=BUILDER_IMAGE={builder}"),
            format!("--build-arg=RUNTIME_IMAGE={}", name("runtime")),
            format!("--build-arg=HELM_IMAGE={}", name("tools")),
            format!("--build-arg=KUSTOMIZE_IMAGE={}", name("tools")),
            format!("--build-arg=SOPS_IMAGE={}", name("tools")),
            format!("--build-arg=PROFILE={}", if release { "release" } else { "dev" }),
            format!("--tag={}", name("freshet")),
        ]);
    if !release {
        // The dependencies in the builder have this feature, and would be compiled again without it.
        build.arg("--build-arg=FEATURES=tokio/test-util");
    }
    ensure!(build.arg(".").status()?.success(), "the image did not build");
    let facts = output(
        "docker",
        ["image", "inspect", "--format={{.Config.User}} {{.Size}}", &name("freshet")],
    )
    .await?;
    let (user, bytes) = facts.trim().split_once(' ').context("docker said something else")?;
    ensure!(user == "65532:65532", "the image runs as {user}");
    println!("The image has {} MiB, and runs as {user}", bytes.parse::<u64>()? >> 20);
    Ok(())
}

async fn make_stand_ins(is_wanted: impl Fn(&str) -> bool) -> Result<()> {
    heading("Making stand-ins for the upstream images");
    for (repository, entry_point, programs) in STAND_INS.into_iter().filter(|it| is_wanted(it.0)) {
        let mut args = vec![name(repository), entry_point.into()];
        for &program in programs {
            args.push(if matches!(program, "libc" | "busybox" | "git") {
                program.into()
            } else {
                path_of(program)?
            });
        }
        make(&args).await?;
    }
    Ok(())
}

/// Makes only the images of workloads. Returns the path of their archive.
pub async fn build_for_pods(scratch: &Scratch) -> Result<String> {
    make_stand_ins(|repository| FOR_PODS.contains(&repository)).await?;
    save(scratch, &[]).await
}

/// Returns the path of the archive.
pub async fn save_for_node(scratch: &Scratch) -> Result<String> {
    save(scratch, &["freshet", "library/redis", "jaegertracing/jaeger"]).await
}

async fn save(scratch: &Scratch, more: &[&str]) -> Result<String> {
    let archive = scratch.path().join("images.tar").display().to_string();
    let images = FOR_PODS.iter().chain(more).map(|repository| name(repository));
    let args = ["save".into(), "--output".into(), archive.clone()];
    output("docker", args.into_iter().chain(images)).await?;
    Ok(archive)
}

/// On the node, gives the stand-ins the names that the chart's defaults and the tutorial use.
pub async fn tag_as_upstream() -> Result<()> {
    let chart = root().join(CHART);
    let rendered = output("helm", ["template".as_ref(), chart.as_os_str()]).await?;
    let of_chart = rendered.lines().filter_map(|line| line.trim().strip_prefix("image: "));
    let upstream: BTreeSet<_> = of_chart.chain([BUSYBOX]).collect();
    for image in upstream {
        let image = image.trim_matches('"').trim_start_matches("docker.io/");
        let (repository, _) = image.split_once(':').context("an image has no tag")?;
        let library = if repository.contains('/') { "" } else { "library/" };
        node::tag_image(&name(repository), &format!("docker.io/{library}{image}")).await?;
    }
    Ok(())
}

/// The stand-in for Rust's image. It has the `dependencies` that are already compiled on this
/// machine, so cargo compiles only what differs in the Dockerfile's build.
///
/// The tag is a hash of the contents, so the image is made once and the layers on it stay cached.
async fn builder(dependencies: &[String]) -> Result<String> {
    let inputs = [
        dependencies.concat(),
        std::env::var("AWS_LC_SYS_NO_JITTER_ENTROPY").unwrap_or_default(),
        output("rustc", ["--version"]).await?,
        std::fs::read_to_string(root().join("Cargo.lock"))?,
        include_str!("images.sh").into(),
    ];
    let image = format!("{REGISTRY}/builder:{}", &Digest::of(inputs.concat()).hex()[..12]);
    if output("docker", ["image", "inspect", &image]).await.is_err() {
        ensure!(
            cargo::command().args(["fetch", "--locked"]).status()?.success(),
            "cannot fetch the crates"
        );
        make(&[&["builder".into(), image.clone()], dependencies].concat()).await?;
    }
    Ok(image)
}

async fn make(args: &[String]) -> Result<()> {
    let script = root().join("crates/xtask/src/e2e/images.sh").display().to_string();
    output("bash", [&script].into_iter().chain(args)).await.map(drop)
}

fn path_of(program: &str) -> Result<String> {
    Ok(tools::path(program)?.display().to_string())
}

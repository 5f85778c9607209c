//! `cargo xtask e2e`: the image, the chart and the tutorial with real pods, and docker-compose.yml.

mod chart;
mod compose;
mod images;
mod moving;
mod notes;
mod page;
mod pods;
mod shell;
mod tutorial;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use freshet_testbed::{ControlPlane, Jaeger, Kube, Scratch, node, tools};
use serde_json::Value;

use crate::{cargo, heading};

const NAMESPACE: &str = "freshet-system";

#[derive(clap::Args)]
pub struct Args {
    /// Build the image as a release does, which takes longer
    #[arg(long)]
    release: bool,

    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(clap::Subcommand)]
enum Part {
    /// The chart alone
    Chart,
    /// docker-compose.yml alone
    Compose,
    /// docs/tutorial.md alone
    Tutorial,
    /// docs/guides/backup.md: the tutorial, and a move to a second cluster. It is not part of the whole
    Move,
    /// The causes of unhealthy pods and the order of rollouts alone, with no image of Freshet
    Pods {
        /// The binary to test [default: build the checkout]
        #[arg(long)]
        freshet: Option<PathBuf>,
    },
    /// Test nothing, and keep an empty one-node cluster up until Ctrl-C
    Cluster,
    /// What runs in the node's namespaces.
    #[command(hide = true)]
    OnNode { part: String, images: PathBuf, freshet: Option<PathBuf> },
    /// What runs in the stand-in for Jaeger's image. It ignores the real one's flags.
    #[command(hide = true)]
    Jaeger {
        #[arg(allow_hyphen_values = true)]
        flags: Vec<String>,
    },
}

impl Args {
    pub async fn run(self) -> Result<()> {
        // Each part in the list gets a new cluster.
        let (on_node, with_compose): (&[_], _) = match self.part {
            Some(Part::OnNode { part, images, freshet }) => {
                return run_on_node(&part, &images, freshet).await;
            }
            Some(Part::Pods { freshet }) => return run_pods_alone(freshet).await,
            Some(Part::Jaeger { .. }) => return serve_jaeger().await,
            Some(Part::Chart) => (&["chart"], false),
            Some(Part::Tutorial) => (&["tutorial"], false),
            Some(Part::Move) => (&["move-out", "move-in"], false),
            Some(Part::Cluster) => (&["cluster"], false),
            Some(Part::Compose) => (&[], true),
            None => (&["tutorial-and-pods", "chart"], true),
        };
        let program = std::env::current_exe()?;
        check_machine(!on_node.is_empty()).await?;
        images::build(self.release).await?;
        if !on_node.is_empty() {
            let scratch = Scratch::new()?;
            let archive = images::save_for_node(&scratch).await?;
            for part in on_node {
                node::enter(&program, &["e2e", "on-node", part, &archive]).await?;
            }
        }
        if with_compose {
            compose::run().await?;
        }
        heading("Passed");
        Ok(())
    }
}

async fn run_pods_alone(freshet: Option<PathBuf>) -> Result<()> {
    check_machine(true).await?;
    tools::path("redis-server")?;
    let freshet = freshet.map_or_else(cargo::build_freshet, |path| Ok(path.canonicalize()?))?;
    let scratch = Scratch::new()?;
    let archive = images::build_for_pods(&scratch).await?;
    let args = ["e2e", "on-node", "pods", &archive, &freshet.to_string_lossy()];
    node::enter(&std::env::current_exe()?, &args).await?;
    heading("Passed");
    Ok(())
}

async fn run_on_node(part: &str, images: &Path, freshet: Option<PathBuf>) -> Result<()> {
    let freshet = freshet.unwrap_or(std::env::current_exe()?.with_file_name("freshet"));
    match part {
        "chart" => chart::run(images).await,
        "tutorial" => tutorial::run(images).await.map(drop),
        "move-out" => moving::leave(images).await,
        "move-in" => moving::arrive(images).await,
        "pods" => pods::run_alone(images, &freshet).await,
        // The tutorial leaves a node on which Freshet is installed.
        "tutorial-and-pods" => {
            let plane = tutorial::run(images).await?;
            let result = pods::run(&plane, &freshet).await;
            if result.is_err() {
                show_state(&plane, &plane.admin()?).await;
            }
            result
        }
        _ => keep_cluster(images).await,
    }
}

async fn keep_cluster(archive: &Path) -> Result<()> {
    let plane = node::start(archive).await?;
    images::tag_as_upstream().await?;
    heading("Staying up until Ctrl-C. In another terminal, as root:");
    println!(
        "nsenter --net --target \"$(pgrep --newest --full 'e2e on-node cluster')\"\n\
         export KUBECONFIG={}\n\
         export PATH=\"{}\"",
        plane.admin()?.kubeconfig().display(),
        path_with_freshet(&["kubectl", "grpcurl", "helm", "kustomize"])?,
    );
    Ok(tokio::signal::ctrl_c().await?)
}

/// A `PATH` with these programs, and the `freshet` command that was built beside this program.
fn path_with_freshet(programs: &[&str]) -> Result<String> {
    let built = std::env::current_exe()?.with_file_name("");
    Ok(format!("{}:{}", built.display(), tools::search_path(programs)?))
}

/// Prints what may explain a failure on the node.
async fn show_state(plane: &ControlPlane, kube: &Kube) {
    eprintln!("{}", plane.logs());
    let logs = format!(
        "-n {NAMESPACE} logs --prefix --tail=30 --ignore-errors -l app.kubernetes.io/name=freshet"
    );
    let warnings = "get events -A --field-selector=type=Warning";
    for words in [warnings, "get components -A", "get pods -A", &logs] {
        let output = kube.kubectl(&words.split(' ').collect::<Vec<_>>(), "").await;
        let text = output.and_then(freshet_testbed::Output::success);
        eprintln!("$ kubectl {words}\n{}", text.unwrap_or_else(|error| error.to_string()));
    }
}

/// Before the long build. It also installs what is run where there is no network.
async fn check_machine(on_node: bool) -> Result<()> {
    output("docker", ["info"]).await.context("a Docker engine is needed")?;
    for program in ["busybox", "strip", "helm", "grpcurl"] {
        tools::path(program)?;
    }
    if on_node {
        node::cni_plugins()?;
        ["containerd", "ctr", "runc", "nft", "ip"]
            .into_iter()
            .try_for_each(|program| tools::path(program).map(drop))?;
        output("unshare", ["--net", "--mount", "true"])
            .await
            .context("the one-node cluster needs root")?;
    }
    Ok(())
}

async fn serve_jaeger() -> Result<()> {
    let _jaeger = Jaeger::start_at("0.0.0.0:4317".parse()?, "0.0.0.0:16686".parse()?).await?;
    tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?.recv().await;
    Ok(())
}

/// What a program prints, if it succeeds.
async fn output(program: &str, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
    let mut command = Command::new(tools::path(program)?);
    command.args(args);
    succeed(command).await
}

async fn succeed(command: Command) -> Result<String> {
    let shown =
        format!("{} {:?}", command.get_program().display(), command.get_args().collect::<Vec<_>>());
    freshet_testbed::run(command, "").await?.success().context(shown)
}

/// The trace of an answer to `Invalidate`, as grpcurl prints it, which must have found `digest`.
fn trace_of(answer: &str, digest: &str) -> Result<String> {
    println!("{}", answer.trim_end());
    let answer: Value = serde_json::from_str(answer)?;
    let result = &answer["results"][0];
    anyhow::ensure!(
        result["digest"] == digest && result["changed"] == true,
        "it did not find {digest}"
    );
    Ok(answer["traceId"].as_str().context("it names no trace")?.into())
}

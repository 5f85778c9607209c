//! `cargo xtask e2e`: the image, the chart with real pods, and docker-compose.yml.

mod chart;
mod compose;
mod images;
mod notes;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use freshet_testbed::{Jaeger, Scratch, node, tools};
use serde_json::Value;

use crate::heading;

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
    /// What runs in the node's namespaces.
    #[command(hide = true)]
    OnNode { images: PathBuf },
    /// What runs in the stand-in for Jaeger's image. It ignores the real one's flags.
    #[command(hide = true)]
    Jaeger {
        #[arg(allow_hyphen_values = true)]
        flags: Vec<String>,
    },
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let (on_node, with_compose) = match self.part {
            Some(Part::OnNode { images }) => return chart::run(&images).await,
            Some(Part::Jaeger { .. }) => return serve_jaeger().await,
            Some(Part::Chart) => (true, false),
            Some(Part::Compose) => (false, true),
            None => (true, true),
        };
        check_machine(on_node).await?;
        images::build(self.release).await?;
        if on_node {
            let scratch = Scratch::new()?;
            let archive = images::save_for_node(&scratch).await?;
            node::enter(&std::env::current_exe()?, &["e2e", "on-node", &archive]).await?;
        }
        if with_compose {
            compose::run().await?;
        }
        heading("Passed");
        Ok(())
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

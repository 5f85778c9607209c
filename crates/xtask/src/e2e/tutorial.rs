//! Follows docs/tutorial.md word for word, on a node with real pods, and checks the output it shows.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use freshet_testbed::{ControlPlane, Jaeger, node};

use super::notes::Terminal;
use super::shell::Shell;
use super::{images, show_state};
use crate::heading;
use crate::transcript;

const PAGE: &str = "docs/tutorial.md";
/// Where the tutorial has its reader open Jaeger.
const JAEGER: &str = "http://127.0.0.1:16686";

/// Returns the cluster as the tutorial leaves it.
pub async fn run(archive: &Path) -> Result<ControlPlane> {
    heading("Following the tutorial on a new one-node cluster");
    let plane = node::start(archive).await?;
    images::tag_as_upstream().await?;
    let result = follow(&plane).await;
    if result.is_err() {
        show_state(&plane, &plane.admin()?).await;
    }
    result.map(|()| plane)
}

async fn follow(plane: &ControlPlane) -> Result<()> {
    let terminal = Terminal::new(plane.admin()?.kubeconfig().into())?;
    let mut shell = Shell::start(&terminal)?;
    let mut has_read_a_trace = false;
    for step in transcript::read(PAGE)? {
        print!("\n{}", step.commands);
        let printed = shell.follow(&step).await.with_context(|| format!("{PAGE}:{}", step.line))?;
        print!("{printed}");
        let link =
            printed.lines().find_map(|line| line.strip_prefix(JAEGER)?.strip_prefix("/trace/"));
        if let Some(trace) = link {
            let spans = Jaeger::read_back(JAEGER, trace, "configure ConfigMap").await?;
            println!("Jaeger has that trace: {spans} spans, of all three services");
            has_read_a_trace = true;
        }
    }
    ensure!(has_read_a_trace, "no step of {PAGE} printed a link to a trace");
    Ok(())
}

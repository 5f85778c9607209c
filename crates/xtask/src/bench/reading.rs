//! From the bytes of a large manifest to its objects.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use freshet_manifest::Limits;
use freshet_testbed::{Scratch, tools, workload};

use super::figures::{Metric, Run, Tool, percentile};
use super::peers::timed;

const TIMES: usize = 5;

pub fn find(given: Option<PathBuf>) -> Result<PathBuf> {
    let corpus = std::env::var_os("FRESHET_CORPUS").map(PathBuf::from);
    let path = given.or(corpus.map(|it| it.join("prometheus-operator-bundle.yaml")));
    let path = path.context("the scene `reading` needs --bundle or FRESHET_CORPUS")?;
    path.canonicalize().with_context(|| format!("cannot find {}", path.display()))
}

pub async fn measure(bundle: &Path, run: &mut Run) -> Result<()> {
    let mut times = Vec::new();
    for _ in 0..TIMES {
        let began = Instant::now();
        let objects = freshet_manifest::read(&std::fs::read(bundle)?, &Limits::default())?;
        times.push(began.elapsed());
        drop(objects);
    }
    run.time(Tool::Freshet, Metric::Reading, percentile(&mut times, 50));

    // Ours has no program to start, so kubectl's time for one object is taken off.
    let folder = Scratch::new()?;
    let one = folder.write("one.yaml", workload::manifest(&workload::objects("a", 0..1)))?;
    let took = kubectl(bundle).await?.saturating_sub(kubectl(&one).await?);
    run.time(Tool::Kubectl, Metric::Reading, took);
    Ok(())
}

/// It needs no server to take away an annotation, and prints only the names.
async fn kubectl(file: &Path) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..TIMES {
        let mut kubectl = Command::new(tools::path("kubectl")?);
        kubectl.args(["annotate", "--local", "-o", "name", "absent-", "-f"]).arg(file);
        times.push(timed(kubectl).await?);
    }
    Ok(percentile(&mut times, 50))
}

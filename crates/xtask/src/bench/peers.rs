//! kubectl and Helm, from the start of the program to its end.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use freshet_testbed::{Scratch, tools, workload};

use super::cluster::{Cluster, NAMESPACE, quiet};
use super::figures::{Metric, Run, Tool};

const MANIFEST: &str = "chart/templates/all.yaml";

pub async fn measure(run: &mut Run) -> Result<()> {
    peer(Tool::Kubectl, "kubectl", &["apply", "--server-side", "-f", MANIFEST], run).await?;
    peer(Tool::Helm, "helm", &["upgrade", "--install", "app", "./chart", "-n", NAMESPACE], run)
        .await
}

async fn peer(tool: Tool, program: &str, args: &[&str], run: &mut Run) -> Result<()> {
    let (cluster, folder, program) =
        (Cluster::new().await?, Scratch::new()?, tools::path(program)?);
    folder.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")?;
    let apply = async |objects: &[_]| {
        folder.write(MANIFEST, workload::manifest(objects))?;
        let mut command = Command::new(&program);
        command.args(args).current_dir(folder.path());
        command.env("KUBECONFIG", cluster.kube.kubeconfig()).env("HOME", folder.path());
        timed(command).await
    };
    let mut objects = workload::objects(NAMESPACE, 0..1000);
    run.time(tool, Metric::FirstApply(1000), apply(&objects).await?);

    workload::revise(&mut objects[500], 1);
    quiet(&cluster.audit).await?;
    let audit = cluster.audit.from_now();
    run.time(tool, Metric::Change, apply(&objects).await?);
    quiet(&audit).await?;
    run.count(tool, Metric::RequestsOfChange, audit.requests()?.len());
    Ok(())
}

pub async fn timed(command: Command) -> Result<Duration> {
    let began = Instant::now();
    freshet_testbed::run(command, "").await?.success()?;
    Ok(began.elapsed())
}

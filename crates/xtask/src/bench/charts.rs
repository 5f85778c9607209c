//! Many releases of one chart, beside `helm install`.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use freshet_testbed::{Scratch, tools};
use futures::{StreamExt, TryStreamExt};
use serde_json::json;

use super::Builds;
use super::cluster::{Cluster, Installation, NAMESPACE, quiet};
use super::figures::Tool::Helm;
use super::figures::{Metric, Run};
use super::peers::timed;

const RELEASES: usize = 100;
const HELMS_AT_ONCE: usize = 4;

pub async fn measure(builds: &Builds, chart: &Path, run: &mut Run) -> Result<()> {
    let (folder, program) = (Scratch::new()?, tools::path("helm")?);
    let helm = || {
        let mut helm = Command::new(&program);
        helm.current_dir(folder.path()).env("HOME", folder.path());
        helm
    };
    let mut package = helm();
    package.args(["package", "--destination=package"]).arg(chart);
    timed(package).await?;
    let mut packages = std::fs::read_dir(folder.path().join("package"))?;
    let package = packages.next().context("Helm made no package")??.path();

    let (cluster, began) = (Cluster::new().await?, Instant::now());
    let install = async |number: usize| {
        let mut install = helm();
        install.args(["install", &format!("app{number}"), "-n", NAMESPACE]).arg(&package);
        install.env("KUBECONFIG", cluster.kube.kubeconfig());
        timed(install).await.map(drop)
    };
    futures::stream::iter(0..RELEASES)
        .map(Ok)
        .try_for_each_concurrent(HELMS_AT_ONCE, install)
        .await?;
    run.time(Helm, Metric::Charts, began.elapsed());
    drop(cluster);

    for (tool, binary) in builds.each() {
        let mut freshet = Installation::new(binary).await?;
        freshet.origin.put("/chart.tgz", std::fs::read(&package)?);
        let component = |number| {
            let source =
                json!({"http": {"url": freshet.origin.url("/chart.tgz")}, "interval": "1m"});
            json!({
                "apiVersion": "freshet.dev/v1alpha1",
                "kind": "Component",
                "metadata": {"name": format!("app{number}"), "namespace": "freshet-system"},
                "spec": {"source": source, "helmRelease": {}, "targetNamespace": NAMESPACE},
            })
        };
        let components: Vec<_> = (0..RELEASES).map(component).collect();
        run.time(tool, Metric::Charts, freshet.install(&components).await?);
        quiet(&freshet.audit).await?;

        let services = format!("/api/v1/namespaces/{NAMESPACE}/services");
        let mut all = freshet.cluster.kube.get(&services).await?;
        let last =
            all["items"].as_array_mut().and_then(Vec::pop).context("the chart has no Service")?;
        let name = last["metadata"]["name"].as_str().unwrap_or_default();
        let (mut watch, began) = (freshet.cluster.kube.watch(&services).await?, Instant::now());
        freshet.stack.reconciler.process.restart()?;
        freshet.cluster.kube.delete(&format!("{services}/{name}")).await?;
        while watch.next().await?["metadata"]["uid"] == last["metadata"]["uid"] {}
        run.time(tool, Metric::ChartsRestart, began.elapsed());
        quiet(&freshet.audit).await?;
        run.set(tool, Metric::ProgramTimeOfRestart, freshet.program_time()?);
    }
    Ok(())
}

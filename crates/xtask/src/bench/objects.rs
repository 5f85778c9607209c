//! One Component with many objects.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use freshet_testbed::{Watch, wait_for, workload};
use serde_json::{Value, json};

use super::Builds;
use super::cluster::{Cluster, Installation, NAMESPACE, quiet};
use super::figures::Tool::{Baseline, Floor, Freshet};
use super::figures::{Metric, Run, Tool, number, percentile};

const RAW_WRITES: usize = 100;
/// Enough to fill the history, after which a change also deletes the oldest bytes.
const CHANGES: usize = 13;
/// Between two edits, so that each meets services that are at rest.
const PAUSE: Duration = Duration::from_millis(50);

pub async fn thousand(builds: &Builds, run: &mut Run) -> Result<()> {
    let mut objects = workload::objects(NAMESPACE, 0..1000);
    let cluster = Cluster::new().await?;
    run.time(Floor, Metric::FirstApply(1000), cluster.apply_raw(&objects).await?);
    raw_write(&cluster, run).await?;
    drop(cluster);

    if let Some(binary) = &builds.baseline {
        let earlier = Installation::new(binary).await?;
        run.set(Baseline, Metric::MemoryWithObjects(0), earlier.memory().await?[0]);
        earlier.install(&[earlier.publish("app", &objects)]).await?;
        quiet(&earlier.audit).await?;
        repair((Baseline, &earlier), &objects, &mut earlier.watch_config_maps().await?, run)
            .await?;
    }

    let freshet = Installation::new(&builds.own).await?;
    run.set(Freshet, Metric::MemoryWithObjects(0), freshet.memory().await?[0]);
    let took = freshet.install(&[freshet.publish("app", &objects)]).await?;
    run.time(Freshet, Metric::FirstApply(1000), took);
    quiet(&freshet.audit).await?;
    let mut watch = freshet.watch_config_maps().await?;
    change(&freshet, &mut objects, &mut watch, run).await?;
    repair((Freshet, &freshet), &objects, &mut watch, run).await?;
    drop(watch);

    let more = workload::objects(NAMESPACE, 1000..3000);
    freshet.install(&[freshet.publish("more", &more)]).await?;
    run.set(Freshet, Metric::MemoryWithObjects(3000), freshet.memory().await?[0]);
    Ok(())
}

/// One changed ConfigMap, sent back to back: the least that a write costs.
pub async fn raw_write(cluster: &Cluster, run: &mut Run) -> Result<()> {
    let (mut one, mut times) = (workload::objects(NAMESPACE, 0..1), Vec::new());
    let audit = cluster.audit.from_now();
    for revision in 1..=RAW_WRITES {
        workload::revise(&mut one[0], revision);
        times.push(cluster.apply_raw(&one).await?);
    }
    quiet(&audit).await?;
    run.time(Floor, Metric::Change, percentile(&mut times, 50));
    run.count(Floor, Metric::RequestsOfChange, audit.requests()?.len() / RAW_WRITES);
    Ok(())
}

async fn change(
    freshet: &Installation,
    objects: &mut [Value],
    watch: &mut Watch,
    run: &mut Run,
) -> Result<()> {
    let (mut times, mut requests, mut writes) = (Vec::new(), 0, 0);
    for revision in 1..=CHANGES {
        let changed = revision * 10 * workload::KINDS;
        workload::revise(&mut objects[changed], revision);
        freshet.publish("app", objects);
        let audit = freshet.audit.from_now();
        times.push(freshet.deliver("app", watch, &objects[changed]).await?);
        quiet(&audit).await?;
        requests = requests.max(audit.requests()?.len());
        writes = writes.max(audit.managed_writes()?.len());
    }
    run.time(Freshet, Metric::Change, percentile(&mut times, 50));
    run.count(Freshet, Metric::RequestsOfChange, requests);
    run.count(Freshet, Metric::WritesOfChange, writes);
    Ok(())
}

/// Each ConfigMap once, since the repairs of one object are slowed after the tenth.
async fn repair(
    (tool, freshet): (Tool, &Installation),
    objects: &[Value],
    watch: &mut Watch,
    run: &mut Run,
) -> Result<()> {
    let (audit, before, mut times) =
        (freshet.audit.from_now(), freshet.processor_time()?, Vec::new());
    for object in objects.iter().step_by(workload::KINDS) {
        times.push(freshet.edit(watch, object).await?);
        tokio::time::sleep(PAUSE).await;
    }
    let (used, count) = (freshet.processor_time()? - before, number(times.len()));
    quiet(&audit).await?;
    run.time(tool, Metric::Repair, percentile(&mut times, 50));
    run.time(tool, Metric::SlowRepair, percentile(&mut times, 99));
    run.set(tool, Metric::RequestsPerRepair, number(audit.requests()?.len()) / count);
    run.set(tool, Metric::ProcessorTimeOfRepair, used / count);
    Ok(())
}

pub async fn ten_thousand(binary: &Path, run: &mut Run) -> Result<()> {
    let objects = workload::objects(NAMESPACE, 0..10_000);
    run.time(Floor, Metric::FirstApply(10_000), Cluster::new().await?.apply_raw(&objects).await?);

    let mut freshet = Installation::new(binary).await?;
    let took = freshet.install(&[freshet.publish("app", &objects)]).await?;
    run.time(Freshet, Metric::FirstApply(10_000), took);
    quiet(&freshet.audit).await?;
    let [resident, peak] = freshet.memory().await?;
    run.set(Freshet, Metric::MemoryWithObjects(10_000), resident);
    run.set(Freshet, Metric::PeakWithObjects, peak);

    let (audit, began) = (freshet.audit.from_now(), Instant::now());
    freshet.stack.reconciler.restart().await?;
    // The status tells of a refresh only after a whole pass.
    let (kube, path) = (
        &freshet.cluster.kube,
        "/apis/freshet.dev/v1alpha1/namespaces/freshet-system/components/app",
    );
    kube.patch(path, "bench", &json!({"metadata": {"annotations": {"freshet.dev/refresh": "1"}}}))
        .await?;
    wait_for("the reconciler", async || {
        ensure!(
            kube.get(path).await?["status"]["lastHandledRefresh"] == "1",
            "it has not answered"
        );
        Ok(())
    })
    .await?;
    run.time(Freshet, Metric::Restart, began.elapsed());
    quiet(&audit).await?;
    run.count(Freshet, Metric::RequestsOfRestart, audit.entries()?.len());
    run.count(Freshet, Metric::WritesOfRestart, audit.managed_writes()?.len());
    Ok(())
}

//! One Component with many objects.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use freshet_proto::CacheClient;
use freshet_proto::v1::InvalidateRequest;
use freshet_proto::v1::invalidate_request::Target;
use freshet_testbed::{Kube, Watch, wait_for, workload};
use serde_json::{Value, json};

use super::cluster::{Cluster, Installation, NAMESPACE, quiet};
use super::figures::Tool::{Floor, Freshet};
use super::figures::{Metric, Run, percentile};

const RAW_WRITES: usize = 100;
/// Enough to fill the history, after which a change also deletes the oldest bytes.
const CHANGES: usize = 13;
/// Between two edits, so that each meets services that are at rest.
const PAUSE: Duration = Duration::from_millis(50);

pub async fn thousand(binary: &Path, run: &mut Run) -> Result<()> {
    let mut objects = workload::objects(NAMESPACE, 0..1000);
    let cluster = Cluster::new().await?;
    run.time(Floor, Metric::FirstApply(1000), cluster.apply_raw(&objects).await?);
    raw_write(&cluster, run).await?;
    drop(cluster);

    let freshet = Installation::new(binary).await?;
    run.set(Freshet, Metric::MemoryWithObjects(0), freshet.memory().await?[0]);
    let took = freshet.install(&[freshet.publish("app", &objects)]).await?;
    run.time(Freshet, Metric::FirstApply(1000), took);
    quiet(&freshet.audit).await?;
    let collection = format!("/api/v1/namespaces/{NAMESPACE}/configmaps");
    let mut watch = freshet.cluster.kube.watch(&collection).await?;
    change(&freshet, &mut objects, &mut watch, run).await?;
    repair(&freshet, &objects, &mut watch, run).await?;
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
    let cache = CacheClient::new(&freshet.stack.cache.endpoint()?);
    let target = Some(Target::Component("freshet-system/app".into()));
    let request = InvalidateRequest { target, ..InvalidateRequest::default() };
    let (mut times, mut requests, mut writes) = (Vec::new(), 0, 0);
    for revision in 1..=CHANGES {
        let changed = revision * 10 * workload::KINDS;
        workload::revise(&mut objects[changed], revision);
        freshet.publish("app", objects);
        let (audit, began) = (freshet.audit.from_now(), Instant::now());
        let invalidate =
            async { Ok(cache.invalidate(request.clone(), Duration::from_secs(30)).await?) };
        let written = async { shown(watch, &objects[changed]).await.map(|()| began.elapsed()) };
        times.push(tokio::try_join!(invalidate, written)?.1);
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
    freshet: &Installation,
    objects: &[Value],
    watch: &mut Watch,
    run: &mut Run,
) -> Result<()> {
    let (edit, mut times) = (json!({"data": {"revision": "by hand"}}), Vec::new());
    for object in objects.iter().step_by(workload::KINDS) {
        let began = Instant::now();
        freshet.cluster.kube.patch(&Kube::path_of(object)?, "kubectl-edit", &edit).await?;
        shown(watch, object).await?;
        times.push(began.elapsed());
        tokio::time::sleep(PAUSE).await;
    }
    run.time(Freshet, Metric::Repair, percentile(&mut times, 50));
    run.time(Freshet, Metric::SlowRepair, percentile(&mut times, 99));
    Ok(())
}

async fn shown(watch: &mut Watch, config_map: &Value) -> Result<()> {
    while watch.next().await?["data"] != config_map["data"] {}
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

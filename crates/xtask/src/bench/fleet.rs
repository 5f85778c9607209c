//! What many Components cost at rest and in a restart. Each has four ConfigMaps, and a source of its own.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use freshet_testbed::workload;

use super::Builds;
use super::cluster::{Installation, NAMESPACE, quiet};
use super::figures::Tool::Freshet;
use super::figures::{Metric, Run, Tool, number};
use super::peers::timed;

/// The sources' interval.
const REST: Duration = Duration::from_mins(1);
/// How many sources of one host the default of `--max-poll-rate` lets be polled in that time, less a tenth.
const LEAST_POLLED: usize = 5400;

pub async fn thousand(binary: &Path, run: &mut Run) -> Result<()> {
    let mut freshet = Installation::new(binary).await?;
    run.time(Freshet, Metric::Fleet(1000), install(&freshet, 0..1000).await?);
    install(&freshet, 1000..1100).await?;
    rest(&freshet, 1100, run).await?;
    let (etcd, mut stored) = (freshet.cluster.plane.etcd()?, 0);
    for prefix in ["/registry/secrets/freshet-system/", "/registry/freshet.dev/components/"] {
        stored += etcd.stored_bytes(prefix).await?;
    }
    run.set(Freshet, Metric::StoredPerComponent, number(stored) / 1100.0 / 1024.0);
    restart((Freshet, &mut freshet), 1100, run).await
}

pub async fn ten_thousand(builds: &Builds, run: &mut Run) -> Result<()> {
    if !run.has(Freshet, Metric::Fleet(1000)) {
        let few = Installation::new(&builds.own).await?;
        run.time(Freshet, Metric::Fleet(1000), install(&few, 0..1000).await?);
    }
    for (tool, binary) in builds.each() {
        let mut freshet = Installation::new(binary).await?;
        run.time(tool, Metric::Fleet(10_000), install(&freshet, 0..10_000).await?);
        if tool == Freshet {
            rest(&freshet, 10_000, run).await?;
        }
        let mut status = Command::new(binary);
        status.args(["status", "-A"]).env("KUBECONFIG", freshet.cluster.kube.kubeconfig());
        quiet(&freshet.audit).await?;
        run.time(tool, Metric::StatusCommand, timed(status).await?);
        restart((tool, &mut freshet), 10_000, run).await?;
    }
    Ok(())
}

async fn install(freshet: &Installation, numbers: Range<usize>) -> Result<Duration> {
    let objects = workload::config_maps(NAMESPACE, numbers.start * 4..numbers.end * 4);
    freshet.install(&freshet.publish_each_four(numbers.start, &objects)).await
}

async fn rest(freshet: &Installation, count: usize, run: &mut Run) -> Result<()> {
    quiet(&freshet.audit).await?;
    freshet.origin.take_log();
    let (audit, before, began) =
        (freshet.audit.from_now(), freshet.processor_time()?, Instant::now());
    tokio::time::sleep(REST).await;
    let share = (freshet.processor_time()? - before) / began.elapsed().as_secs_f64();
    run.set(Freshet, Metric::PercentOfCoreAtRest(count), 100.0 * share);
    run.count(Freshet, Metric::RequestsAtRest(count), audit.requests()?.len());
    let polled: HashSet<_> =
        freshet.origin.take_log().into_iter().map(|it| it.request.target).collect();
    ensure!(polled.len() >= count.min(LEAST_POLLED), "only {} sources were polled", polled.len());
    run.set(Freshet, Metric::MemoryAtRest(count), freshet.memory().await?[0]);
    Ok(())
}

/// The edit is to the Component that a list returns last.
async fn restart(
    (tool, freshet): (Tool, &mut Installation),
    count: usize,
    run: &mut Run,
) -> Result<()> {
    let last = (0..count).max_by_key(ToString::to_string).unwrap_or_default();
    let edited = workload::config_maps(NAMESPACE, last * 4..last * 4 + 1);
    let (audit, mut watch) = (freshet.audit.from_now(), freshet.watch_config_maps().await?);
    freshet.stack.reconciler.process.restart()?;
    run.time(tool, Metric::RepairAfterRestart(count), freshet.edit(&mut watch, &edited[0]).await?);
    quiet(&audit).await?;
    run.count(tool, Metric::RequestsOfFleetRestart(count), audit.entries()?.len());
    run.set(tool, Metric::PeakOfRestart(count), freshet.memory().await?[1]);
    Ok(())
}

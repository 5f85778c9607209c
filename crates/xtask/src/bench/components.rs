//! Many Components of four objects, each with a source of its own.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use freshet_testbed::workload;
use serde_json::Value;

use super::cluster::{Cluster, Installation, NAMESPACE, quiet};
use super::figures::Tool::{Floor, Freshet};
use super::figures::{Metric, Run, number};

const OBJECTS: usize = 4;
/// Each source is polled once in it, whatever its jitter.
const REST: Duration = Duration::from_mins(1);

fn publish(freshet: &Installation, count: usize) -> Vec<Value> {
    let objects = workload::objects(NAMESPACE, 0..count * OBJECTS);
    let each = objects.chunks(OBJECTS).enumerate();
    each.map(|(index, own)| freshet.publish(&format!("app{index}"), own)).collect()
}

pub async fn install(binary: &Path, run: &mut Run) -> Result<()> {
    let objects = workload::objects(NAMESPACE, 0..1000 * OBJECTS);
    run.time(Floor, Metric::Components(1000), Cluster::new().await?.apply_raw(&objects).await?);

    let few = Installation::new(binary).await?;
    run.time(Freshet, Metric::Components(100), few.install(&publish(&few, 100)).await?);
    drop(few);

    let many = Installation::new(binary).await?;
    let audit = many.audit.from_now();
    run.time(Freshet, Metric::Components(1000), many.install(&publish(&many, 1000)).await?);
    quiet(&audit).await?;
    run.set(Freshet, Metric::RequestsPerComponent, number(audit.requests()?.len()) / 1000.0);
    let [resident, peak] = many.memory().await?;
    run.set(Freshet, Metric::MemoryWithComponents, resident);
    run.set(Freshet, Metric::PeakWithComponents, peak);
    Ok(())
}

pub async fn rest(binary: &Path, run: &mut Run) -> Result<()> {
    let freshet = Installation::new(binary).await?;
    freshet.install(&publish(&freshet, 100)).await?;
    quiet(&freshet.audit).await?;
    let (audit, before, began) =
        (freshet.audit.from_now(), freshet.processor_time()?, Instant::now());
    tokio::time::sleep(REST).await;
    let share = (freshet.processor_time()? - before) / began.elapsed().as_secs_f64();
    run.set(Freshet, Metric::PercentOfCoreAtRest, 100.0 * share);
    run.count(Freshet, Metric::RequestsAtRest, audit.requests()?.len());
    let is_polled = |index| freshet.origin.log(&format!("/app{index}")).len() > 1;
    ensure!((0..100).all(is_polled), "a source was not polled");
    Ok(())
}

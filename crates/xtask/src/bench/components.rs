//! Many Components of four objects, each with a source of its own.

use std::path::Path;

use anyhow::Result;
use freshet_testbed::workload;
use serde_json::Value;

use super::cluster::{Cluster, Installation, NAMESPACE, quiet};
use super::figures::Tool::{Floor, Freshet};
use super::figures::{Metric, Run, number};

const OBJECTS: usize = 4;

pub fn publish(freshet: &Installation, count: usize) -> Vec<Value> {
    freshet.publish_each_four(0, &workload::objects(NAMESPACE, 0..count * OBJECTS))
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

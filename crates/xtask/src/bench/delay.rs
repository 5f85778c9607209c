//! The reconciler's work when the API server is as far away as that of a real cluster.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use freshet_testbed::workload;

use super::cluster::{Installation, NAMESPACE, quiet};
use super::components;
use super::figures::Tool::Freshet;
use super::figures::{Metric, Run, percentile};

const DELAY: Option<Duration> = Some(Duration::from_millis(20));
const SAMPLES: usize = 5;
/// Long enough for the requests that follow an apply.
const PAUSE: Duration = Duration::from_millis(300);

pub async fn measure(binary: &Path, run: &mut Run) -> Result<()> {
    let freshet = Installation::with_delay(binary, DELAY).await?;
    let mut objects = workload::objects(NAMESPACE, 0..1000);
    let took = freshet.install(&[freshet.publish("app", &objects)]).await?;
    run.time(Freshet, Metric::DelayedFirstApply, took);
    quiet(&freshet.audit).await?;

    let mut watch = freshet.watch_config_maps().await?;
    let (mut changes, mut repairs) = (Vec::new(), Vec::new());
    for changed in (0..SAMPLES).map(|it| it * workload::KINDS) {
        workload::revise(&mut objects[changed], 1);
        freshet.publish("app", &objects);
        changes.push(freshet.deliver("app", &mut watch, &objects[changed]).await?);
        tokio::time::sleep(PAUSE).await;
        repairs.push(freshet.edit(&mut watch, &objects[changed]).await?);
        tokio::time::sleep(PAUSE).await;
    }
    run.time(Freshet, Metric::DelayedChange, percentile(&mut changes, 50));
    run.time(Freshet, Metric::DelayedRepair, percentile(&mut repairs, 50));
    drop((watch, freshet));

    let many = Installation::with_delay(binary, DELAY).await?;
    run.time(
        Freshet,
        Metric::DelayedComponents,
        many.install(&components::publish(&many, 1000)).await?,
    );
    Ok(())
}

//! The first page of `freshet ui` in Chromium, with 5,000 Components of one object each.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use freshet_testbed::{Browser, Ui, workload};
use serde_json::json;

use super::cluster::{Installation, NAMESPACE, quiet};
use super::figures::Tool::Freshet;
use super::figures::{Metric, Run, percentile};

const COMPONENTS: usize = 5000;
const LOADS: usize = 5;
const CHANGES: usize = 20;

pub async fn measure(binary: &Path, run: &mut Run) -> Result<()> {
    let freshet = Installation::new(binary).await?;
    let objects = workload::objects(NAMESPACE, 0..COMPONENTS);
    let each = objects.chunks(1).enumerate();
    let components: Vec<_> =
        each.map(|(at, own)| freshet.publish(&format!("app{at}"), own)).collect();
    freshet.install(&components).await?;
    quiet(&freshet.audit).await?;

    let (kube, browser) = (&freshet.cluster.kube, Browser::start().await?);
    let mut command = Command::new(binary);
    command.args(["ui", "--no-open", "--cache-url", &freshet.stack.cache.url()]);
    command.env("KUBECONFIG", kube.kubeconfig());
    let began = Instant::now();
    let ui = Ui::start(command).await?;
    run.time(Freshet, Metric::UiStart, began.elapsed());

    let mut loads = Vec::new();
    for _ in 0..LOADS {
        browser.open("about:blank").await?;
        let began = Instant::now();
        browser.open(&ui.url).await?;
        browser
            .evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
            .await?;
        loads.push(began.elapsed());
        browser.shows("#count-all", "5,000").await?;
    }
    run.time(Freshet, Metric::UiFirstPage, percentile(&mut loads, 100));

    let mut changes = Vec::new();
    for (done, component) in components.iter().take(CHANGES).enumerate() {
        tokio::time::sleep(Duration::from_millis(300)).await;
        let began = Instant::now();
        let path = freshet_testbed::Kube::path_of(component)?;
        kube.patch(&path, "bench", &json!({"spec": {"suspend": true}})).await?;
        browser.shows("#count-suspended", &format!(" {} ", done + 1)).await?;
        changes.push(began.elapsed());
    }
    run.time(Freshet, Metric::UiChange, percentile(&mut changes, 100));
    Ok(())
}

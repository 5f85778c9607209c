//! What only real pods can show: the causes of unhealthy workloads, the order of a rollout, and logs.
//!
//! The cases run at once. Each has its own Component, and a namespace of the same name.

mod causes;
mod harness;
mod order;
mod page;

use std::path::Path;

use anyhow::{Result, ensure};
use freshet_testbed::{ControlPlane, Stack, StackOptions, node};
use futures::FutureExt;
use futures::future::join_all;

use self::harness::Harness;
use super::{NAMESPACE, show_state};
use crate::heading;

/// On a new node, with `binary` for the three services.
pub async fn run_alone(images: &Path, binary: &Path) -> Result<()> {
    heading("Starting a one-node cluster");
    let plane = node::start(images).await?;
    plane.install_crd().await?;
    let reconciler = vec![format!("--namespace={NAMESPACE}")];
    let options = StackOptions { reconciler, ..StackOptions::default() };
    let stack = Stack::start(binary, &plane.new_user()?.kubeconfig, &options).await?;
    let result = run(&plane, binary).await;
    if result.is_err() {
        show_state(&plane, &plane.admin()?).await;
        eprintln!("{}", stack.reconciler.process.tail());
    }
    result
}

/// On a node where Freshet runs. `binary` is for the commands.
pub async fn run(plane: &ControlPlane, binary: &Path) -> Result<()> {
    heading("Causes and order, with real pods");
    let harness = &Harness::new(plane.admin()?, binary)?;
    let cases = [
        ("a wrong image", causes::wrong_image(harness).boxed_local()),
        ("a crash", causes::crash(harness).boxed_local()),
        ("a missing Secret", causes::missing_secret(harness).boxed_local()),
        ("a missing volume", causes::missing_volume(harness).boxed_local()),
        ("no fitting node", causes::unschedulable(harness).boxed_local()),
        ("a quota", causes::quota(harness).boxed_local()),
        ("a migration", order::migration(harness).boxed_local()),
        ("a renamed ConfigMap", order::renamed_config_map(harness).boxed_local()),
        ("a new autoscaler", order::new_autoscaler(harness).boxed_local()),
        ("an operator's finalizer", order::finalizer(harness).boxed_local()),
        ("logs in the web page", page::logs(harness).boxed_local()),
    ];
    let outcomes = cases.map(|(name, case)| {
        case.map(move |result| {
            match &result {
                Ok(()) => println!("Passed: {name}"),
                Err(error) => eprintln!("Failed: {name}: {error:#}"),
            }
            result.err().map(|_| name)
        })
    });
    let failed: Vec<_> = join_all(outcomes).await.into_iter().flatten().collect();
    ensure!(failed.is_empty(), "these cases failed: {}", failed.join(", "));
    Ok(())
}

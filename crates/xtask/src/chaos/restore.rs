//! Takes the cluster back in time: to a snapshot of etcd, or to a backup such as Velero makes.
//! The model goes back with it. The sources and Redis do not.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use freshet_api::RECORD_ANNOTATION;
use freshet_testbed::{Backup, EtcdSnapshot};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use super::faults::Faults;
use super::{TIMEOUT, refusal, work};
use crate::ha_stack::{
    COMPONENTS, CONFIG_MAPS, HEAD, HaStack, JOBS, SECRETS, converge, record_owner,
};

/// Once in a backup's restore, Freshet gets up to so many milliseconds with a part of the objects.
const LONGEST_PAUSE: u64 = 2000;

/// The cluster at one moment.
pub struct Saved {
    /// Every write that had ended by then is in the copy.
    time: SystemTime,
    copy: ClusterCopy,
}

enum ClusterCopy {
    Etcd(EtcdSnapshot),
    Backup(Backup),
}

impl Saved {
    pub async fn etcd(stack: &HaStack) -> Result<Self> {
        let time = SystemTime::now();
        Ok(Self { time, copy: ClusterCopy::Etcd(stack.plane.snapshot_etcd().await?) })
    }

    /// All collections at one revision. As with Velero, the finished Job is left out, and so is a
    /// Component that is being deleted. Its objects and its record would be nobody's.
    pub async fn backup(stack: &HaStack) -> Result<Self> {
        let time = SystemTime::now();
        let revision = stack.plane.etcd()?.revision().await?;
        let collections = [COMPONENTS, SECRETS, CONFIG_MAPS]
            .map(|path| format!("{path}?resourceVersion={revision}&resourceVersionMatch=Exact"));
        let mut backup = Backup::take(&stack.kube, &collections).await?;
        let live = stack.live_components();
        backup.objects.retain(|it| owner(it).is_none_or(|name| live.iter().any(|it| it == name)));
        // One that does not name its record yet is rightly a first install, and its record waits a week.
        let is_unmarked = |it: &&Value| {
            it["kind"] == "Component" && it["metadata"]["annotations"][RECORD_ANNOTATION].is_null()
        };
        let unmarked: Vec<_> =
            backup.objects.iter().filter(is_unmarked).filter_map(owner).map(String::from).collect();
        backup.objects.retain(|it| {
            it["kind"] == "Component"
                || owner(it).is_none_or(|name| !unmarked.iter().any(|it| it == name))
        });
        // Restored, a field that was added by hand is Velero's, and rightly stays.
        for data in backup.objects.iter_mut().filter_map(|it| it.get_mut("data")?.as_object_mut()) {
            data.remove(work::ADDED);
        }
        Ok(Self { time, copy: ClusterCopy::Backup(backup) })
    }

    /// Restores the copy and ends all faults. Each Component then gets a manual edit, and the cluster
    /// must converge with no help. Returns what was done, in words, and how long Freshet took.
    pub async fn restore(
        self,
        stack: &mut HaStack,
        faults: &mut Faults,
        random: &mut StdRng,
        is_at_rest: bool,
    ) -> Result<(String, Duration)> {
        let server = match random.random_range(0..4) {
            0 => ApiServer::Restarted,
            // Its admission would never see the end of a refusal.
            1 if is_at_rest => ApiServer::Running,
            _ => ApiServer::Replaced,
        };
        let keeps_stale_cache =
            server == ApiServer::Running && matches!(self.copy, ClusterCopy::Etcd(_));
        let what = match self.copy {
            ClusterCopy::Etcd(snapshot) => {
                let what = restore_etcd(stack, &snapshot, self.time, server).await?;
                faults.heal_all(stack).await?;
                refusal::end(stack).await?;
                what
            }
            ClusterCopy::Backup(backup) => {
                faults.heal_all(stack).await?;
                restore_backup(stack, backup, self.time, random).await?
            }
        };
        for name in stack.live_components() {
            // The object may be missing from the copy.
            drop(work::edit_by_hand(stack, &name, HEAD).await);
        }
        let took = stack.converge(TIMEOUT).await.with_context(|| format!("after {what}"))?;
        if keeps_stale_cache {
            stack.plane.restart_api_server().await?;
            stack.fleet.leader().await?;
        }
        Ok((what, took))
    }
}

/// What becomes of the API server when etcd is restored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ApiServer {
    /// The outage ends the leader's term, and a new leader reads everything anyway.
    Restarted,
    /// Another has started from the snapshot, so there is next to no outage.
    Replaced,
    /// No connection breaks, and its watch cache is ahead of etcd.
    Running,
}

async fn restore_etcd(
    stack: &mut HaStack,
    snapshot: &EtcdSnapshot,
    time: SystemTime,
    server: ApiServer,
) -> Result<String> {
    let before = stack.plane.etcd()?.revision().await?;
    // The model goes back when the requests stop reaching the old etcd.
    match server {
        ApiServer::Restarted => {
            go_back(stack, time);
            stack.plane.restore_etcd(snapshot).await?;
        }
        ApiServer::Replaced => {
            let standby = stack.plane.start_standby(snapshot).await?;
            go_back(stack, time);
            stack.switch_to(standby)?;
        }
        ApiServer::Running => {
            stack.plane.restore_etcd_under_api_server(snapshot).await?;
            go_back(stack, time);
        }
    }
    let after = stack.plane.etcd()?.revision().await?;
    Ok(format!("etcd went from revision {before} to {after} (API server: {server:?})"))
}

async fn restore_backup(
    stack: &mut HaStack,
    mut backup: Backup,
    time: SystemTime,
    random: &mut StdRng,
) -> Result<String> {
    let [sees_deletion, sees_restore, has_managers] = random.random::<[bool; 3]>();
    set_running(stack, sees_deletion).await?;
    delete_all(stack, sees_deletion).await?;
    set_running(stack, sees_restore).await?;
    go_back(stack, time);
    backup.restores_managed_fields = has_managers;
    create_all(stack, backup, random, sees_restore).await?;
    set_running(stack, true).await?;
    let state = |runs| if runs { "running" } else { "down" };
    Ok(format!(
        "all was deleted with Freshet {}, and restored {} managed fields with Freshet {}",
        state(sees_deletion),
        if has_managers { "with" } else { "without" },
        state(sees_restore),
    ))
}

fn go_back(stack: &mut HaStack, time: SystemTime) {
    for timeline in stack.timelines.values_mut() {
        timeline.go_back(time, timeline.intent_at(time));
    }
}

/// The name of the Component that an object belongs to.
fn owner(object: &Value) -> Option<&str> {
    if object["kind"] == "Secret" {
        return record_owner(object);
    }
    object["metadata"]["name"].as_str()?.split('.').next()
}

async fn set_running(stack: &mut HaStack, runs: bool) -> Result<()> {
    for process in stack.fleet.reconcilers.iter_mut().map(|it| &mut it.service.process) {
        if !runs {
            process.kill();
        } else if process.id().is_none() {
            process.restart()?;
        }
    }
    if runs {
        stack.fleet.leader().await?;
    }
    Ok(())
}

/// A running Freshet deletes the objects itself. Otherwise the finalizers are removed.
async fn delete_all(stack: &mut HaStack, is_running: bool) -> Result<()> {
    for name in stack.live_components() {
        stack.delete(&name).await?;
    }
    if is_running {
        stack.converge(TIMEOUT).await?;
    }
    // A killed reconciler may still have a write on its way.
    let emptied = converge(TIMEOUT, async || {
        let mut found = 0;
        for name in stack.list(COMPONENTS).await?.keys() {
            found += 1;
            stack.edit(name, &json!({"metadata": {"finalizers": null}})).await?;
        }
        for collection in [SECRETS, CONFIG_MAPS, JOBS] {
            for name in stack.list(collection).await?.keys() {
                found += 1;
                let path = format!("{collection}/{name}?propagationPolicy=Background");
                stack.kube.delete(&path).await?;
            }
        }
        ensure!(found == 0, "{found} objects were left");
        Ok(())
    });
    emptied.await.map(drop)
}

async fn create_all(
    stack: &HaStack,
    mut backup: Backup,
    random: &mut StdRng,
    is_running: bool,
) -> Result<()> {
    // The number of objects depends on timing, and must not move the run's own random numbers.
    let mut random: StdRng = rand::SeedableRng::from_rng(random);
    backup.objects.shuffle(&mut random);
    // An object that has left the source since the backup goes first. If it came after Freshet had
    // pruned it, only its owner mark would be left, and a mark is no reason to delete.
    backup.objects.sort_by_key(|object| !has_left_the_source(stack, object));
    let pause_at = random.random_range(0..backup.objects.len());
    for (index, object) in backup.objects.iter().enumerate() {
        if is_running && index == pause_at {
            tokio::time::sleep(Duration::from_millis(random.random_range(0..LONGEST_PAUSE))).await;
        }
        backup.restore_object(&stack.kube, object).await?;
    }
    Ok(())
}

fn has_left_the_source(stack: &HaStack, object: &Value) -> bool {
    let name = object["metadata"]["name"].as_str().filter(|_| object["kind"] == "ConfigMap");
    name.and_then(|name| name.split_once('.')).is_some_and(|(name, part)| {
        let wanted = stack.timelines.get(name).and_then(|it| it.wanted());
        wanted.is_some_and(|release| !release.objects.contains_key(part))
    })
}

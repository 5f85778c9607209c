//! The Components of a run, and what pipelines and people do with them.

use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::{Context, Result};
use freshet_testbed::wait_for;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::json;
use tokio::task::{AbortHandle, JoinSet};

use super::TIMEOUT;
use crate::ha_stack::{HEAD, HOOK, HaStack, Hold, Intent, JOBS};

/// These follow their sources, and are deleted and replaced in the course of a run.
const PLAIN_COMPONENTS: usize = 4;
const PLAIN: &str = "plain";
const APPROVED: &str = "approved";
const CHART: &str = "chart";
const PINNED: &str = "pinned";
/// Its source publishes nothing more, since that would end the rollback.
const ROLLED_BACK: &str = "rolled-back";
const PARTS: usize = 8;

#[derive(Default)]
pub struct Work {
    invalidations: JoinSet<()>,
    /// The latest invalidation of each Component.
    invalidating: BTreeMap<String, AbortHandle>,
}

impl Work {
    /// Creates the Components. Each that has a hold has a newer revision, which drops an object.
    pub async fn set_up(&mut self, stack: &mut HaStack) -> Result<()> {
        stack.timeline(CHART).is_chart = true;
        for name in [CHART, APPROVED, PINNED, ROLLED_BACK] {
            stack.create(name, "1s", PARTS / 2).await?;
        }
        for _ in 0..PLAIN_COMPONENTS {
            create(stack).await?;
        }
        complete_hook(stack).await?;
        stack.converge(TIMEOUT).await?;

        let pin = newest(stack, PINNED)?.1;
        stack.timeline(PINNED).ask(Intent::Hold(Hold::Pinned, 0));
        stack.edit(PINNED, &json!({"spec": {"revision": {"pin": pin}}})).await?;
        stack.timeline(APPROVED).ask(Intent::Hold(Hold::AwaitingApproval, 0));
        stack.edit(APPROVED, &json!({"spec": {"revision": {"policy": "Approve"}}})).await?;
        let before = SystemTime::now();
        self.publish_other_objects(stack, ROLLED_BACK)?;
        stack.converge(TIMEOUT).await?;

        stack.timeline(ROLLED_BACK).go_back(before, Intent::Hold(Hold::RolledBack, 0));
        annotate(stack, ROLLED_BACK, "freshet.dev/rollback-to", "previous").await?;
        self.publish_other_objects(stack, PINNED)?;
        self.publish_other_objects(stack, APPROVED)?;
        stack.converge(TIMEOUT).await.map(drop)
    }

    /// A publish, a manual edit, a manual deletion, or nothing.
    pub async fn step(&mut self, stack: &mut HaStack, random: &mut StdRng) -> Result<()> {
        let name = stack.live_components().choose(random).cloned().context("none is left")?;
        let mut part = || random.random_range(0..PARTS).to_string();
        let (first, second, third) = (part(), part(), part());
        // The object may not exist.
        match random.random_range(0..10) {
            0..3 if name != ROLLED_BACK => self.publish(stack, &name, |objects, number| {
                objects.extend([(first, number), (second, number)]);
                objects.remove(&third);
            })?,
            3 => drop(edit_by_hand(stack, &name, &first).await),
            4 => drop(delete_by_hand(stack, &name, &first).await),
            5 if first == second => drop(delete_by_hand(stack, &name, HEAD).await),
            _ => {}
        }
        while self.invalidations.try_join_next().is_some() {}
        Ok(())
    }

    /// Deletes a plain Component, and creates another.
    pub async fn replace(stack: &mut HaStack, random: &mut StdRng) -> Result<()> {
        let mut plain = stack.live_components();
        plain.retain(|name| name.starts_with(PLAIN));
        stack.delete(plain.choose(random).context("none is left")?).await?;
        create(stack).await
    }

    pub fn publish_all(&mut self, stack: &mut HaStack) -> Result<()> {
        let names = stack.live_components();
        let mut names = names.iter().filter(|name| *name != ROLLED_BACK);
        names.try_for_each(|name| self.publish(stack, name, |_, _| {}))
    }

    /// Approves the newest revision, waits for the cluster to converge, and publishes the next.
    pub async fn approve(&mut self, stack: &mut HaStack) -> Result<()> {
        let (number, digest) = newest(stack, APPROVED)?;
        stack.timeline(APPROVED).ask(Intent::Hold(Hold::AwaitingApproval, number));
        annotate(stack, APPROVED, "freshet.dev/approve", &digest).await?;
        stack.converge(TIMEOUT).await?;
        self.publish(stack, APPROVED, |_, _| {})
    }

    /// The invalidations of a deleted Component never end, and a restore may bring it back.
    pub fn abandon_invalidations(&mut self) {
        self.invalidations.abort_all();
    }

    fn publish_other_objects(&mut self, stack: &mut HaStack, name: &str) -> Result<()> {
        self.publish(stack, name, |objects, number| {
            objects.pop_first();
            objects.insert((PARTS - 1).to_string(), number);
        })
    }

    fn publish(
        &mut self,
        stack: &mut HaStack,
        name: &str,
        change: impl FnOnce(&mut BTreeMap<String, usize>, usize),
    ) -> Result<()> {
        stack.publish(name, change)?;
        let invalidation = self.invalidations.spawn(stack.invalidate(name)?);
        self.invalidating.insert(name.into(), invalidation).inspect(AbortHandle::abort);
        Ok(())
    }
}

/// The key that a manual edit adds to an object's data.
pub const ADDED: &str = "added";

pub async fn edit_by_hand(stack: &HaStack, name: &str, part: &str) -> Result<()> {
    let (path, patch) = (
        HaStack::path_of(&format!("{name}.{part}")),
        json!({"data": {"revision": "by hand", ADDED: "x"}}),
    );
    stack.kube.patch(&path, "kubectl-edit", &patch).await.map(drop)
}

pub async fn delete_by_hand(stack: &HaStack, name: &str, part: &str) -> Result<()> {
    stack.kube.delete(&HaStack::path_of(&format!("{name}.{part}"))).await
}

/// Half of the plain Components are polled each second. The others are fetched only when invalidated.
async fn create(stack: &mut HaStack) -> Result<()> {
    let number = stack.timelines.len();
    stack.create(&format!("{PLAIN}{number}"), ["1s", "1h"][number % 2], PARTS / 2).await
}

/// The number and the digest of a source's newest release.
fn newest(stack: &mut HaStack, name: &str) -> Result<(usize, String)> {
    let mut releases = stack.timeline(name).releases.iter().enumerate();
    releases.next_back().map(|(number, it)| (number, it.digest.clone())).context("it has none")
}

async fn annotate(stack: &HaStack, name: &str, key: &str, value: &str) -> Result<()> {
    stack.edit(name, &json!({"metadata": {"annotations": {key: value}}})).await
}

/// No pod runs here.
async fn complete_hook(stack: &HaStack) -> Result<()> {
    let (path, time) = (format!("{JOBS}/{HOOK}/status"), "2026-01-01T00:00:00Z");
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    let patch =
        json!({"status": {"startTime": time, "completionTime": time, "conditions": conditions}});
    wait_for("the chart's hook", async || stack.kube.patch(&path, "test", &patch).await).await?;
    Ok(())
}

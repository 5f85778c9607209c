//! The task of one set. Each pass makes a plan, carries it out, and writes the status if that differs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use freshet_api::{ComponentSetStatus, READY};
use freshet_apply::ApiError;
use freshet_reason::Reason;
use freshet_service::Backoff;
use freshet_service::sync::lock;
use freshet_sets::{Change, Fleet, Member, Plan, failed_status, plan};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::SETS;
use super::generator::Generator;
use super::members::Members;
use super::observed::{ObservedSet, version_of};
use crate::budgets::Budget;
use crate::context::Context;
use crate::status::status_patch;
use crate::trust::Trust;
use crate::worker::restart_on_panic;

/// The changes of many members are taken together. The pause is at least `PAUSE_PER_PLAN` times as long
/// as the plan took, so that a large set leaves the processor to its members.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const PAUSE_PER_PLAN: u32 = 10;
/// While only counts and names change, the status is written no more often.
const STATUS_PAUSE: Duration = Duration::from_secs(1);
const CONCURRENT_WRITES: usize = 8;
/// A failure of an earlier wave must be seen before a long plan is carried out to its end.
const WRITES_PER_PASS: usize = 200;

struct Worker<'a> {
    context: &'a Arc<Context>,
    wake: &'a Arc<Notify>,
    members: &'a Members,
    generator: Generator,
    /// Why the last write of each of these members failed.
    refused: BTreeMap<String, String>,
    /// The generation that they were refused for, and when they are tried again.
    retry: Option<(i64, Instant)>,
    /// Whether the refusals are only first errors of the server, which the status does not show yet.
    may_pass: bool,
    /// False until this worker has tried to write. Until then, only the status knows of earlier refusals.
    has_tried: bool,
    backoff: Backoff,
    /// The last status that was written, with its resourceVersion and its time.
    written: Option<(u64, ComponentSetStatus, Instant)>,
    pause: Duration,
}

pub async fn run(context: Arc<Context>, updates: watch::Receiver<Arc<ObservedSet>>) {
    let identity = updates.borrow().identity.clone();
    let work = || async {
        let wake = Arc::new(Notify::new());
        let members = Members::new(context.cluster.clone(), identity.clone());
        let worker = Worker {
            generator: Generator::new(context.clone(), wake.clone()),
            context: &context,
            wake: &wake,
            members: &members,
            refused: BTreeMap::new(),
            retry: None,
            may_pass: false,
            has_tried: false,
            backoff: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
            written: None,
            pause: SHORTEST_PAUSE,
        };
        tokio::select! {
            () = members.watch(&wake) => {}
            () = worker.run_passes(updates.clone()) => {}
        }
    };
    let report = || async {
        let set = format!("{}/{}", identity.namespace, identity.name);
        tracing::error!(set, "internal error on a ComponentSet; please report this as a bug");
    };
    let backoff = Backoff::new(Duration::from_secs(1), Duration::from_mins(5));
    restart_on_panic(work, report, backoff).await;
}

impl Worker<'_> {
    async fn run_passes(mut self, mut updates: watch::Receiver<Arc<ObservedSet>>) {
        while let Some(drain_guard) = self.context.host.drain_guard() {
            let set = updates.borrow_and_update().clone();
            let wake_at = Box::pin(self.pass(&set)).await;
            drop(drain_guard);
            let retries = [self.generator.retry_at(), self.retry.map(|(_, at)| at)];
            let wake_at = retries.into_iter().chain([wake_at]).flatten().min();
            sleep(self.pause).await;
            tokio::select! {
                () = self.wake.notified() => {}
                changed = updates.changed() => if changed.is_err() { return },
                () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            }
        }
    }

    /// Returns when the next pass is due if nothing changes.
    async fn pass(&mut self, set: &Arc<ObservedSet>) -> Option<Instant> {
        let is_due = |(generation, at): &mut (i64, Instant)| {
            *generation != set.generation || *at <= Instant::now()
        };
        let is_retry = self.retry.take_if(is_due).is_some();
        if is_retry {
            self.refused.clear();
            self.may_pass = false;
        }
        let members = match Box::pin(self.generator.members(set)).await? {
            Ok(members) => members,
            Err(fault) => {
                let status =
                    failed_status(self.shown(set), &fault, set.generation, Timestamp::now());
                return self.show(set, status).await;
            }
        };
        let Plan { changes, status, wake_at } = self.plan(set, &members)?;
        let is_refusal = |it: &ComponentSetStatus| {
            it.condition(READY).is_some_and(|it| it.reason == Reason::MemberRefused)
        };
        let resumes_refusal =
            !self.has_tried && is_refusal(self.shown(set)) && !is_refusal(&status);
        let is_retry = is_retry || resumes_refusal;
        if !changes.is_empty() {
            // Later plans rely on these fields, so they are written first. A retry keeps its failure shown.
            let shown = self.shown(set);
            let must_show =
                (&status.templates, &status.held_prune) != (&shown.templates, &shown.held_prune);
            if (must_show || !is_retry && !self.may_pass)
                && let Some(again_at) = self.show(set, status).await.filter(|_| must_show)
            {
                return Some(again_at);
            }
            let is_first = !is_retry && (self.refused.is_empty() || self.may_pass);
            self.may_pass =
                self.carry_out(set, changes).await && is_first && !self.refused.is_empty();
            self.has_tried = true;
            return Some(Instant::now());
        } else if self.may_pass || resumes_refusal && self.members.has_unchecked() {
            // The retry, or the check of a member, starts the next pass.
            return None;
        } else if self.refused.is_empty() {
            self.backoff.reset();
        }
        let left =
            wake_at.map(|at| at.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        let wake_at = left.and_then(|left| Instant::now().checked_add(left));
        self.show(set, status).await.into_iter().chain(wake_at).min()
    }

    /// `None` until the members are listed.
    fn plan(&mut self, set: &ObservedSet, members: &[Member]) -> Option<Plan> {
        let started = Instant::now();
        let mut known = Some(lock(&self.members.known)).filter(|it| it.is_listed)?;
        for member in known.by_name.values_mut() {
            member.is_checked = self.context.checked.is_checked(&member.component, self.wake);
        }
        let fleet = Fleet {
            set: &set.identity,
            uid: &set.uid,
            generation: set.generation,
            spec: set.spec.as_ref().ok()?,
            approved_prune: set.approved_prune.as_deref(),
            shown: self.shown(set),
            live: &known.by_name,
            refused: &self.refused,
            now: Timestamp::now(),
        };
        let plan = plan(fleet, members);
        self.pause = (started.elapsed() * PAUSE_PER_PLAN).max(SHORTEST_PAUSE);
        Some(plan)
    }

    /// Returns whether each write has succeeded, or has failed by an error of the server.
    async fn carry_out(&mut self, set: &ObservedSet, mut changes: Vec<(String, Change)>) -> bool {
        let Context { budgets, args, .. } = &**self.context;
        let namespace = &set.identity.namespace;
        if !Trust::of(namespace, args).trusted {
            let is_new = |(_, change): &mut (String, Change)| matches!(change, Change::Create(_));
            let mut new: Vec<_> = changes.extract_if(.., is_new).collect();
            let beyond = new.split_off(budgets.room_for_components(namespace).min(new.len()));
            let fault = (!beyond.is_empty()).then(|| budgets.refuse(namespace, Budget::Components));
            let why = fault.map(|it| it.message).unwrap_or_default();
            self.refused.extend(beyond.into_iter().map(|(name, _)| (name, why.clone())));
            changes.extend(new);
        }
        // How many members may go is judged for all together.
        let (deletions, mut changes): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|(_, change)| matches!(change, Change::Delete(_)));
        changes.truncate(WRITES_PER_PASS);
        let (members, name) = (self.members, format!("{namespace}/{}", set.identity.name));
        let write = |(member, change): (String, Change)| {
            if matches!(change, Change::Delete(_)) {
                tracing::info!(set = name, member, "deleting a member whose entry is gone");
            }
            async move { members.write(&member, change).await.err().map(|why| (member, why)) }
        };
        let writes: Vec<_> = changes.into_iter().chain(deletions).map(write).collect();
        let results: Vec<_> =
            stream::iter(writes).buffer_unordered(CONCURRENT_WRITES).collect().await;
        let may_pass =
            results.iter().flatten().all(|(_, fault)| fault.reason == Reason::ServerError);
        self.refused
            .extend(results.into_iter().flatten().map(|(name, fault)| (name, fault.message)));
        if !self.refused.is_empty() && self.retry.is_none() {
            self.retry = Some((set.generation, Instant::now() + self.backoff.next_delay()));
        }
        may_pass
    }

    /// The status that the API server has.
    fn shown<'a>(&'a self, set: &'a ObservedSet) -> &'a ComponentSetStatus {
        let unseen = self.written.as_ref().filter(|(version, ..)| *version > set.resource_version);
        unseen.map_or(&set.status, |(_, status, _)| status)
    }

    /// Returns when to try again, if the status is not written now.
    async fn show(&mut self, set: &ObservedSet, status: ComponentSetStatus) -> Option<Instant> {
        let shown = self.shown(set);
        let reason = |it: &ComponentSetStatus| it.condition(READY).map(|it| it.reason.clone());
        let is_news = reason(shown) != reason(&status);
        let is_urgent = is_news
            || shown.held_prune != status.held_prune
            || shown.observed_generation != status.observed_generation;
        let next_at = self.written.as_ref().map(|(.., at)| *at + STATUS_PAUSE);
        if status == *shown {
            return None;
        } else if let Some(at) = next_at.filter(|at| !is_urgent && *at > Instant::now()) {
            return Some(at);
        }
        let name = format!("{}/{}", set.identity.namespace, set.identity.name);
        match self.write_status(set, &status).await {
            Ok(written) => {
                if let Some(ready) = status.condition(READY).filter(|_| is_news) {
                    tracing::info!(set = name, reason = ready.reason, "{}", ready.message);
                }
                self.written = Some((version_of(&written), status, Instant::now()));
                None
            }
            Err(error) => {
                tracing::warn!(set = name, "cannot write the status: {error}");
                Some(Instant::now() + 5 * STATUS_PAUSE)
            }
        }
    }

    async fn write_status(
        &self,
        set: &ObservedSet,
        status: &ComponentSetStatus,
    ) -> Result<Value, ApiError> {
        let patch = status_patch(&set.uid, &json!(status));
        let path = SETS.object(Some(&set.identity.namespace), &set.identity.name) + "/status";
        self.context.cluster.client().json_patch(&path, &patch).await
    }
}

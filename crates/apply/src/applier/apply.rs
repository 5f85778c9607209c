//! Runs a plan, stage by stage, and records the result of each write.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use freshet_service::trace::{self, Span};
use futures::StreamExt;
use tokio::time::Instant;

use super::{Applier, Plan, TrackedObject};
use crate::context::CONCURRENCY;
use crate::crds::{LeftBecause, LeftCopy};
use crate::hash::Hash;
use crate::inventory::Entry;
use crate::live::{LiveSnapshot, LiveView, version_of};
use crate::memory::ObjectMemory;
use crate::spans::ObjectSpans;
use crate::write::{Outcome, WriteStep, Writer};
use crate::{ChangeSet, Failure, Inventory, NamespaceNotCreated, managed_fields};

/// After more inspections than this, one more pass makes no difference.
const MAX_ECHOES: usize = 8;

impl Applier {
    /// Runs the plan. A failed write does not stop the others.
    ///
    /// Once `stop` returns true, no more writes start. `written` is kept at the number of objects
    /// that are up to date, for progress reports.
    pub async fn apply(
        &mut self,
        Plan(steps): Plan,
        inventory: &mut Inventory,
        stop: &(dyn Fn() -> bool + Sync),
        written: &AtomicUsize,
    ) -> ChangeSet {
        let sent = steps.iter().filter(|step| step.inspection.is_none()).count();
        let waiting = self.objects.values().filter(|tracked| tracked.awaits_wave).count();
        let mut changes =
            ChangeSet { unchanged: self.objects.len() - sent - waiting, ..ChangeSet::default() };
        written.store(changes.unchanged, Ordering::Relaxed);
        self.newly_left.clear();
        let no_namespace = self.ensure_namespace(&steps).await;
        if !steps.is_empty() {
            Span::child("write objects")
                .run(self.write(
                    &steps,
                    no_namespace.as_ref(),
                    inventory,
                    stop,
                    written,
                    &mut changes,
                ))
                .await;
        }
        self.update_watches(inventory);
        self.prepare_health(inventory).await;
        self.watch_foreign_objects(inventory);
        self.publish_claims(inventory, &steps).await;
        changes
    }

    async fn write(
        &mut self,
        steps: &[WriteStep],
        no_namespace: Option<&NamespaceNotCreated>,
        inventory: &mut Inventory,
        stop: &(dyn Fn() -> bool + Sync),
        written: &AtomicUsize,
        changes: &mut ChangeSet,
    ) {
        let writer = Writer::new(&self.context);
        let mut spans = ObjectSpans::default();
        let inspected = steps.iter().filter(|step| step.inspection.is_some());
        self.peer.echoes.begin(inspected.take(MAX_ECHOES).map(|step| step.id.clone()));
        for stage in steps.chunk_by(|a, b| a.desired.stage == b.desired.stage) {
            let writes: Vec<_> =
                stage.iter().map(|step| write_unless(stop, &writer, step, no_namespace)).collect();
            let mut writes = futures::stream::iter(writes).buffer_unordered(CONCURRENCY);
            while let Some((step, began, result)) = writes.next().await {
                if self.peer.echoes.end(&step.id, version_of_repair(result.as_ref())) {
                    self.peer.wake();
                }
                if let Some(result) = &result
                    && let Some(verb) = verb(step, result)
                {
                    let drift = match result {
                        Ok(Outcome::Written { repaired, .. }) => repaired.as_ref(),
                        _ => None,
                    };
                    spans.record(verb, &step.id, began, result.as_ref().map(|_| drift));
                }
                let (Some(tracked), Some(entry)) =
                    (self.objects.get_mut(&step.id), inventory.0.get_mut(&step.id))
                else {
                    continue;
                };
                match result {
                    None => changes.postponed += 1,
                    Some(Ok(Outcome::Left { why: LeftBecause::Present, own_uid })) => {
                        changes.unchanged += usize::from(step.inspection.is_none());
                        entry.foreign = own_uid.is_none();
                        entry.uid = own_uid;
                        entry.sent = Some(step.desired.hash);
                        let seen = step.inspection.as_ref().map(|(seen, _)| seen);
                        tracked.memory.on_inspected(seen.unwrap_or(&LiveView::Unknown), None);
                    }
                    Some(Ok(Outcome::Left { why, own_uid })) => {
                        let view = tracked.view(&step.id, &self.kinds);
                        changes.unchanged += usize::from(step.inspection.is_none());
                        if !tracked.is_left {
                            let message = self.context.policy.hidden.redact(&why.to_string());
                            self.newly_left.push((step.id.clone(), message));
                        }
                        record_left(step, &why, own_uid, &view, entry, tracked);
                    }
                    Some(Ok(outcome)) => {
                        if let Outcome::Written { live, created: false, .. } = &outcome
                            && step.inspection.is_none()
                        {
                            self.health.on_changed(&step.id, live);
                        }
                        record_outcome(step, outcome, entry, &mut tracked.memory, changes);
                        tracked.is_left &= entry.left.is_some();
                    }
                    Some(Err(failure)) => {
                        changes.refusals.push(failure.reason);
                        self.context.note_failure(
                            &step.id,
                            &mut tracked.memory,
                            step.desired.hash,
                            failure,
                        );
                    }
                }
                tracked.memory.charge_to(&self.context.client.account);
                written.store(
                    changes.unchanged + changes.created + changes.configured,
                    Ordering::Relaxed,
                );
            }
        }
        trace::set("freshet.objects.created", changes.created);
        trace::set("freshet.objects.configured", changes.configured);
        trace::set("freshet.objects.repaired", changes.repairs);
        trace::set("freshet.objects.unchanged", changes.unchanged.saturating_sub(changes.repairs));
        spans.record_totals();
    }
}

/// Returns the step, its start time, and its result. There is no result if `stop` skipped the step.
async fn write_unless<'a>(
    stop: &(dyn Fn() -> bool + Sync),
    writer: &Writer<'_>,
    step: &'a WriteStep,
    no_namespace: Option<&NamespaceNotCreated>,
) -> (&'a WriteStep, SystemTime, Option<Result<Outcome, Failure>>) {
    let began = SystemTime::now();
    if stop() {
        return (step, began, None);
    }
    // New content waits for its namespace. The repair of an object elsewhere does not.
    let absent = no_namespace.and_then(NamespaceNotCreated::if_absent);
    if let Some(failure) = absent.filter(|_| step.inspection.is_none()) {
        return (step, began, Some(Err(failure)));
    }
    let result = Box::pin(writer.write(step)).await.map_err(|failure| match no_namespace {
        Some(no_namespace) => no_namespace.explain(&step.id, failure),
        None => failure,
    });
    (step, began, Some(result))
}

/// An object that is created again is news to the next plan.
fn version_of_repair(result: Option<&Result<Outcome, Failure>>) -> Option<u64> {
    match result? {
        Ok(Outcome::Written { live, created: false, .. }) => Some(version_of(live)),
        _ => None,
    }
}

/// The name of the step's span. `None` for an inspection that wrote nothing.
fn verb(step: &WriteStep, result: &Result<Outcome, Failure>) -> Option<&'static str> {
    match result {
        Ok(Outcome::NotWritten(_) | Outcome::Left { .. }) => None,
        _ if step.inspection.is_some() => Some("repair"),
        Ok(Outcome::Written { created: true, .. }) => Some("create"),
        Ok(Outcome::Written { .. }) => Some("configure"),
        Err(_) => Some("apply"),
    }
}

/// Records that an object of a chart's `crds/` folder was left as it is.
fn record_left(
    step: &WriteStep,
    why: &LeftBecause,
    own_uid: Option<String>,
    view: &LiveView,
    entry: &mut Entry,
    tracked: &mut TrackedObject,
) {
    *entry = Entry {
        version: step.desired.version.clone(),
        uid: own_uid,
        left: step.crd.map(|crd| LeftCopy::new(step.desired.hash, crd.mode)),
        fresh: entry.fresh,
        ..Entry::default()
    };
    tracked.is_left = true;
    tracked.memory.on_inspected(step.inspection.as_ref().map_or(view, |(seen, _)| seen), None);
    tracked.memory.is_left_to_peer = matches!(why, LeftBecause::OwnedBy(_));
}

/// Records a successful step in the inventory entry, the object's memory and the change set.
fn record_outcome(
    step: &WriteStep,
    outcome: Outcome,
    entry: &mut Entry,
    memory: &mut ObjectMemory,
    changes: &mut ChangeSet,
) {
    match (outcome, &step.inspection) {
        (Outcome::NotWritten(drift), Some((view, _))) => memory.on_inspected(view, drift),
        (Outcome::NotWritten(_), None) | (Outcome::Left { .. }, _) => {}
        (Outcome::Written { live, created, repaired }, inspection) => {
            let seen = LiveSnapshot::of(&step.id, &live);
            entry.uid = Some(seen.state.uid.clone());
            entry.sent = Some(step.desired.hash);
            entry.fingerprint = Some(seen.state.fingerprint);
            entry.ours = Some(managed_fields::fingerprint(&live, &step.ignored));
            entry.ignored = Hash::of_all(&step.ignored);
            entry.failed = false;
            entry.left = None;
            entry.foreign = false;
            entry.restored = false;
            entry.completed = false;
            entry.unfinished = step.id.is("batch", "Job") && !seen.state.has_succeeded();
            entry.record = crate::owner::earlier_record(&step.id, &live);
            memory.on_intact();
            // Fields that kubectl still owns after a repair are meant to stay. Do not inspect them
            // again.
            if inspection.is_some() {
                memory.on_inspected(&LiveView::Present(seen.state.clone()), None);
            }
            memory.written = Some(seen);
            match (inspection, repaired) {
                (None, _) if created => changes.created += 1,
                (None, _) => changes.configured += 1,
                (Some(_), Some(drift)) => {
                    changes.repairs += 1;
                    let is_quick = memory.on_repaired(&drift, Instant::now());
                    changes.repaired.extend(is_quick.then(|| (step.id.clone(), drift)));
                }
                // Only field ownership changed. That is not worth an Event, but it can repeat
                // endlessly, so it counts as a repair.
                (Some(_), None) => {
                    let paths = ["/metadata/managedFields".to_owned()].into();
                    memory.on_repaired(
                        &crate::Drift::Changed { paths, managers: [].into() },
                        Instant::now(),
                    );
                }
            }
        }
    }
}

//! Carrying out a plan, and noting what came of each write.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use freshet_service::trace::{self, Span};
use futures::StreamExt;
use tokio::time::Instant;

use super::{Applier, CONCURRENCY, Plan};
use crate::hash::Hash;
use crate::inventory::Entry;
use crate::plan::Memo;
use crate::seen::{Seen, View};
use crate::spans::ObjectSpans;
use crate::write::{Outcome, Step, Writer};
use crate::{ChangeSet, Failure, Inventory, fields};

impl Applier {
    /// Sends all that it can, whatever fails. Once `stop` says so, it only ends what it began.
    /// `written` follows how many objects need no more sending.
    pub async fn apply(
        &mut self,
        Plan(steps): Plan,
        inventory: &mut Inventory,
        stop: &(dyn Fn() -> bool + Sync),
        written: &AtomicUsize,
    ) -> ChangeSet {
        let sent = steps.iter().filter(|step| step.inspection.is_none()).count();
        let mut changes = ChangeSet { unchanged: self.slots.len() - sent, ..ChangeSet::default() };
        written.store(changes.unchanged, Ordering::Relaxed);
        if !steps.is_empty() {
            Span::step("write objects")
                .run(self.write(&steps, inventory, stop, written, &mut changes))
                .await;
        }
        self.follow(inventory);
        self.publish_claims();
        changes
    }

    async fn write(
        &mut self,
        steps: &[Step],
        inventory: &mut Inventory,
        stop: &(dyn Fn() -> bool + Sync),
        written: &AtomicUsize,
        changes: &mut ChangeSet,
    ) {
        let (writer, mut spans) = (Writer::new(&self.actor), ObjectSpans::default());
        for stage in steps.chunk_by(|a, b| a.wanted.stage == b.wanted.stage) {
            let writes: Vec<_> =
                stage.iter().map(|step| write_unless(stop, &writer, step)).collect();
            let mut writes = futures::stream::iter(writes).buffer_unordered(CONCURRENCY);
            while let Some((step, began, result)) = writes.next().await {
                if let Some(result) = &result
                    && let Some(verb) = verb(step, result)
                {
                    let drift = match result {
                        Ok(Outcome::Written { repaired, .. }) => repaired.as_ref(),
                        _ => None,
                    };
                    spans.record(verb, &step.id, began, result.as_ref().map(|_| drift));
                }
                let (Some(slot), Some(entry)) =
                    (self.slots.get_mut(&step.id), inventory.0.get_mut(&step.id))
                else {
                    continue;
                };
                match result {
                    None => changes.postponed += 1,
                    Some(Ok(outcome)) => settle(step, outcome, entry, &mut slot.memo, changes),
                    Some(Err(failure)) => {
                        changes.refusals.push(failure.reason);
                        self.actor.note_failure(
                            &step.id,
                            &mut slot.memo,
                            step.wanted.hash,
                            failure,
                        );
                    }
                }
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
        spans.sum_up();
    }
}

/// Also says when it began.
async fn write_unless<'a>(
    stop: &(dyn Fn() -> bool + Sync),
    writer: &Writer<'_>,
    step: &'a Step,
) -> (&'a Step, SystemTime, Option<Result<Outcome, Failure>>) {
    let began = SystemTime::now();
    (step, began, if stop() { None } else { Some(Box::pin(writer.write(step)).await) })
}

/// `None` for an inspection that wrote nothing.
fn verb(step: &Step, result: &Result<Outcome, Failure>) -> Option<&'static str> {
    match result {
        Ok(Outcome::Left(_)) => None,
        _ if step.inspection.is_some() => Some("repair"),
        Ok(Outcome::Written { created: true, .. }) => Some("create"),
        Ok(Outcome::Written { .. }) => Some("configure"),
        Err(_) => Some("apply"),
    }
}

fn settle(
    step: &Step,
    outcome: Outcome,
    entry: &mut Entry,
    memo: &mut Memo,
    changes: &mut ChangeSet,
) {
    match (outcome, &step.inspection) {
        (Outcome::Left(drift), Some((view, _))) => memo.on_inspected(view, drift),
        (Outcome::Left(_), None) => {}
        (Outcome::Written { live, created, repaired }, inspection) => {
            let seen = Seen::of(&step.id, &live);
            (entry.uid, entry.sent) = (Some(seen.state.uid.clone()), Some(step.wanted.hash));
            (entry.fingerprint, entry.ours) =
                (Some(seen.state.fingerprint), Some(fields::fingerprint(&live, &step.ignored)));
            (entry.ignored, entry.failed) = (Hash::of_all(&step.ignored), false);
            memo.on_intact();
            // What people still own after a repair is what is to stay.
            if inspection.is_some() {
                memo.on_inspected(&View::Present(seen.state.clone()), None);
            }
            memo.written = Some(seen);
            match (inspection, repaired) {
                (None, _) if created => changes.created += 1,
                (None, _) => changes.configured += 1,
                (Some(_), Some(drift)) => {
                    changes.repairs += 1;
                    let is_quick = memo.on_repaired(&drift, Instant::now());
                    changes.repaired.extend(is_quick.then(|| (step.id.clone(), drift)));
                }
                // No value changed, so it is no Event, but it can be a fight all the same.
                (Some(_), None) => {
                    let paths = ["/metadata/managedFields".to_owned()].into();
                    memo.on_repaired(
                        &crate::Drift::Changed { paths, managers: [].into() },
                        Instant::now(),
                    );
                }
            }
        }
    }
}

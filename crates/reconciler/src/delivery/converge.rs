//! One pass over the chosen revision: write, run its last hooks, prune, and record it all.

use freshet_apply::Scope;
use freshet_service::trace::{self, TraceContext};

use super::hooks::{self, Phase};
use super::selection::Loaded;
use super::wish::is_approved;
use super::{Delivery, Pass};
use crate::record::Record;
use crate::status::{Event, events};
use crate::{Problem, thread};

impl Delivery {
    pub(super) async fn converge(
        &mut self,
        loaded: &Loaded,
        record: &mut Record,
        pass: Pass<'_>,
    ) -> Result<(), Problem> {
        let Loaded { revision, bundle, .. } = loaded;
        let place = pass.places.of(&revision.inputs)?;
        if !record.header.is_about(&place.id) {
            (self.target, self.progress.pruning) = (None, None);
        }
        self.target(pass.component, place, loaded.hidden.clone());
        let Self { target: Some(target), vault, progress, meter, .. } = self else {
            return Ok(());
        };
        trace::set("freshet.digest", revision.digest.to_string());
        let is_new = !record.header.has_begun(revision, &place.id);
        if is_new {
            let left = record.begin(revision, &place.id, bundle.len());
            if left > 0 {
                self.events.push(Event::new(true, "Orphaned", format!("it delivers to another cluster now; {left} objects are left in the one before")));
            }
            pass.gauge.start(revision.digest, bundle.len());
            if is_approved(revision.digest, pass.component, &record.header) {
                pass.component.approval.iter().for_each(|it| record.header.spent_approvals.add(it));
            }
        }
        let plan = target.plan(bundle, &mut record.inventory).await;
        let sends = plan.sends();
        if sends {
            record.save_in_haste(vault).await?;
        }
        let is_repair = !(sends || is_new || plan.is_empty());
        let apply = async {
            let changes = target
                .apply(plan, &mut record.inventory, pass.superseded, &pass.gauge.written)
                .await;
            if changes.created + changes.configured + changes.repaired.len() > 0 {
                trace::keep();
            }
            self.events.extend(events::repaired(&changes.repaired));
            changes
        };
        // A trace of its own, whatever change the pass may be waiting for.
        let changes = if is_repair {
            thread::span("repair drift", &TraceContext::default(), pass.component)
                .with("freshet.digest", revision.digest.to_string())
                .run(apply)
                .await
        } else {
            apply.await
        };
        let survey = target.survey(&record.inventory);
        let is_written = survey.failed.is_empty() && changes.postponed == 0;
        let mut hook = None;
        if is_written && record.header.attempt.is_some() {
            hook = self.selection.run_hooks(Phase::After, loaded, record, vault, pass).await?;
        }
        let has_failures = !survey.failed.is_empty()
            || hook.as_ref().is_some_and(|hook| hook.reason == hooks::FAILED);
        let is_whole = is_written && hook.is_none();
        progress.obstacle = progress.obstacle.take().or(hook);
        record.header.history.note_pass(&changes, has_failures, is_whole);
        if is_whole && survey.unhealthy.is_empty() {
            record.header.history.note_healthy();
        }
        meter.count(&changes);
        progress.interrupted = changes.postponed > 0;
        if sends || is_new {
            progress.changes = changes;
        }
        progress.survey = Some(survey);
        if is_whole && let Some(attempt) = record.header.attempt.take() {
            if let Some((_, since)) =
                self.wanted_since.as_ref().filter(|(wanted, _)| *wanted == attempt)
            {
                meter.change_to_applied.observe(since.elapsed().unwrap_or_default());
            }
            record.header.finish(attempt);
        }
        if is_whole
            && target.has_unjudged(&record.inventory)
            && !self.neighbour.may_delete(pass.component, None, &self.wake)
        {
            target.postpone_pruning();
        } else {
            let scope = if is_whole { Scope::Unwanted } else { Scope::Obstacles };
            let pruning = target.prune(&mut record.inventory, scope).await;
            meter.count_deleted(pruning.deleted.len());
            record.header.history.note_deleted(pruning.deleted.len());
            self.events.extend(events::pruned(&pruning));
            progress.pruning = Some(pruning);
        }
        record.save(vault).await
    }
}

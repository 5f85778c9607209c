//! How the state changes at the start of a pass, and with the outcome of each step.

use std::sync::Arc;
use std::time::Duration;

use freshet_apply::WaveProgress;
use freshet_reason::{Fault, Reason};
use freshet_render::Revision;

use crate::approval::is_approved;
use crate::component::ObservedComponent;
use crate::event::{Event, Notice};
use crate::observation::{HeadContent, Now, Observation, Signal};
use crate::outcome::{ApplyResult, ContentCopy, Outcome, PruneResult};
use crate::rendered::{RenderOutput, RenderedRevision};
use crate::situation::Situation;
use crate::state::{CurrentObjects, HealthClock, Pass, Rechecks, Save, Stage, State};
use crate::step::RenderRequest;
use crate::stored::Stored;
use crate::timer::{Setback, Trigger};
use crate::{preview, removal};

/// A larger revision that its budget refuses does not wait in memory. Each retry renders it again.
const MAX_REFUSED_BYTES: usize = 256 << 10;

impl State {
    /// Starts a pass. Work whose retry is due may be tried again in it.
    pub fn start_pass(&mut self, observation: &Observation, now: Now) -> Vec<Notice> {
        let has = |signal| observation.signals.contains(&signal);
        let trigger = if has(Signal::Refreshed) {
            Trigger::Refresh
        } else if has(Signal::Reconnected) {
            Trigger::Reconnect
        } else {
            Trigger::Time(now.instant)
        };
        self.pass = Pass::default();
        self.must_retry_hooks |= trigger == Trigger::Refresh;
        if !matches!(trigger, Trigger::Time(_)) {
            self.captures.forget_answers();
        }
        self.fire_timers(trigger, observation.component.is_suspended());
        // A deletion has one timer of its own, and each of its passes checks on the hook.
        if observation.component.deleted_at.is_some() {
            let setbacks = self.setbacks.revisions.iter_mut();
            setbacks.for_each(|(_, setback)| setback.fire(Trigger::Reconnect));
            self.setbacks.write = None;
        }
        if has(Signal::LookupChanged) {
            self.on_lookup_changed();
        }
        if !matches!(trigger, Trigger::Time(_))
            && let CurrentObjects::Loaded { content: ContentCopy::Missing, .. } =
                self.current_objects
        {
            self.current_objects = CurrentObjects::Unread;
        }

        self.retry_record(observation);
        self.settle(observation, now)
    }

    /// Takes in what came of the step that [`next`](crate::next) gave.
    pub fn advance(
        &mut self,
        outcome: Outcome,
        observation: &Observation,
        now: Now,
    ) -> Vec<Notice> {
        if self.pass.save == Save::Done {
            self.pass.save = Save::AtEnd;
        }
        let mut events = Vec::new();
        match outcome {
            Outcome::RecordLoaded(stored) => self.on_record_loaded(*stored, false, observation),
            Outcome::RecordRestored(stored) => self.on_record_loaded(*stored, true, observation),
            Outcome::RecordAbsent => events.extend(self.on_record_absent(&observation.component)),
            Outcome::RecordChecked => self.on_record_checked(),
            Outcome::RecordNotSaved(fault) => self.on_record_not_saved(fault, observation, now),
            Outcome::RecordSaved => self.pass.save = Save::Done,
            Outcome::RecordFailed(fault) => self.on_record_failed(fault, observation, now),

            Outcome::PinLocated(request, answer) => self.on_pin_located(request, answer, now),
            Outcome::CandidateLocated(request, answer) => {
                self.on_candidate_located(&request, answer, observation, now);
            }
            Outcome::CandidateKept(kept, result) => {
                self.on_candidate_kept(&kept, result.err(), now);
            }
            Outcome::RollbackPrepared(request, content) => {
                events.push(self.on_rollback_prepared(request, content, observation, now));
            }
            Outcome::DependenciesChecked(result) => self.pass.dependencies = Some(result),
            Outcome::DestinationsFound(found) => self.pass.destinations = found,

            Outcome::ReadSetFound(asked, result) => self.on_read_set_found(asked, result, now),
            Outcome::ObjectsRead(None) => self.current_objects = CurrentObjects::NotInRecord,
            Outcome::ObjectsRead(Some((rendered, content))) => {
                self.current_objects = CurrentObjects::Loaded { rendered, content };
            }
            Outcome::Rendered(request, result) => self.on_rendered(&request, result, now),
            Outcome::Rechecked(earlier, result) => self.on_rechecked(&earlier, result, now),
            Outcome::Previewed(request, result) => {
                let is_refused =
                    result.as_ref().is_err_and(|it| it.reason == Reason::BudgetExceeded);
                let now = if is_refused { after_refusal(now) } else { now };
                let situation = Situation::new(self, observation, now);
                self.preview =
                    Some(preview::from_render(request.revision, result, situation).into());
            }
            Outcome::CertManagerChecked(is_installed) => self.on_cert_manager(is_installed, now),
            Outcome::ObjectsStored(content) => self.load_staged(content),
            Outcome::Begun { content, orphans, trace_id } => {
                let staged = self.staged.as_ref().map(|output| &output.rendered);
                events.extend(staged.and_then(|it| ignored_annotations_event(it, &self.stored)));
                self.on_begun(trace_id, observation, now);
                self.load_staged(content);
                events.extend(orphans_event(orphans));
            }
            Outcome::NotBegun(fault) => self.on_not_begun(fault, now),

            Outcome::HooksPrepared(request, result) => {
                self.on_hooks_prepared(&request, result, now);
            }
            Outcome::HookChecked(request, result) => {
                events.extend(self.on_hook_checked(request, result, now));
            }
            Outcome::HookStuck(request, cause) => self.on_hook_stuck(&request, &cause, now),
            Outcome::HooksCleanedUp => self.pass.hook_cleanup = None,

            Outcome::Applied(result) => {
                events = Event::for_repairs(&result.changes.repaired);
                self.on_applied(result);
            }
            Outcome::Pruned(None) => self.pass.stage = Stage::Pruned,
            Outcome::Pruned(Some(pruned)) => {
                events.extend(pruned.events());
                self.stored.history.count_deletions(pruned.outcome.deleted.len());
                self.live.pruned = Some(pruned);
                self.pass.stage = Stage::Pruned;
            }
            Outcome::Unblocked(request, changed) => {
                events.extend(self.on_unblocked(request, &changed));
            }
            Outcome::OrphansFound(objects, is_complete) => {
                events.extend(self.on_orphans_found(&objects, is_complete, &observation.component));
            }

            Outcome::DependentsChecked(dependents) => {
                events.extend(self.on_dependents_checked(&dependents, &observation.component, now));
            }
            Outcome::HandoverChecked(is_taken) => {
                events.extend(self.on_handover_checked(is_taken, &observation.component));
            }
            Outcome::ObjectsDeleted(pruned) => {
                events.extend(pruned.iter().flat_map(PruneResult::events));
                self.pass.deletion = Some(removal::result_of(pruned.as_ref()));
                let wait = pruned.as_ref().and_then(PruneResult::finalizing);
                self.wait_with_deletion(wait, &observation.component, now);
            }
            Outcome::FinalizerChanged(result) => self.on_finalizer(result, observation, now),
        }
        events.into_iter().map(Notice::Event).chain(self.settle(observation, now)).collect()
    }

    fn fire_timers(&mut self, trigger: Trigger, is_suspended: bool) {
        let revisions = self.setbacks.revisions.iter_mut().map(|(_, setback)| setback);
        let preview = self.preview.as_mut().and_then(|preview| preview.result.as_mut().err());
        let pin = self.pin.as_mut().and_then(|(_, answer)| answer.as_mut().err());
        // A fault that is not tried again must stay in the status.
        let deliveries = revisions.chain(preview).chain(pin).filter(|_| !is_suspended);
        deliveries
            .chain(self.captures.setbacks())
            .chain(&mut self.setbacks.record)
            .chain(&mut self.setbacks.write)
            .for_each(|setback| setback.fire(trigger));
        // A change of the finalizer mostly fails because the Component has changed meanwhile. That
        // change starts a pass, so every pass may try again.
        self.setbacks.finalizer.iter_mut().for_each(|setback| setback.fire(Trigger::Reconnect));
    }

    fn on_read_set_found(
        &mut self,
        asked: Arc<Revision>,
        result: Result<HeadContent, Fault>,
        now: Now,
    ) {
        match result {
            Ok(content) => {
                let mut found = Revision::clone(&asked);
                content.add_to(&mut found);
                // One each for the wanted revision, a held one, and the current bytes under a new spec.
                self.read_sets.truncate(2);
                self.read_sets.insert(0, (asked, found.into()));
            }
            Err(fault) => self.setbacks.add(&asked, fault, now),
        }
    }

    fn on_rendered(
        &mut self,
        request: &RenderRequest,
        result: Result<RenderOutput, Fault>,
        now: Now,
    ) {
        match result {
            Ok(mut output) => {
                let values = std::mem::take(&mut output.generated_values);
                self.stored.keep_generated_values(&request.revision, values);
                self.staged = Some(output);
                // A later render of the current revision must not have this one made again.
                if let Some(fault) = self.unwritable().filter(|_| !request.has_begun).cloned() {
                    self.setbacks.add(&request.revision, fault, now);
                }
                self.pass.has_cert_manager = false;
            }
            Err(fault) => self.setbacks.add(&request.revision, fault, now),
        }
    }

    fn on_not_begun(&mut self, fault: Fault, now: Now) {
        let Some(output) = &self.staged else { return };
        let revision = output.rendered.revision.clone();
        let is_dropped =
            fault.reason == Reason::BudgetExceeded && output.content.len() > MAX_REFUSED_BYTES;
        self.staged.take_if(|_| is_dropped);
        self.setbacks.add(&revision, fault, if is_dropped { after_refusal(now) } else { now });
    }

    /// Without cert-manager a provider's webhooks never answer, and so refuse every change.
    fn on_cert_manager(&mut self, is_installed: bool, now: Now) {
        self.pass.has_cert_manager = is_installed;
        if let Some(output) = self.staged.as_ref().filter(|_| !is_installed) {
            let message = "the provider needs cert-manager, \
                but the cluster does not serve Certificate in cert-manager.io/v1; \
                install cert-manager, and the rollout continues automatically";
            let fault = Fault::new(Reason::CertManagerMissing, message);
            self.setbacks.add(&output.rendered.revision, fault, now);
        }
    }

    /// The staged revision becomes the current one.
    fn on_begun(&mut self, trace_id: Option<String>, observation: &Observation, now: Now) {
        let Some(rendered) = self.staged.as_ref().map(|it| it.rendered.clone()) else { return };
        if let Some(approval) = &observation.component.approval
            && is_approved(&rendered.revision, Situation::new(self, observation, now))
        {
            self.stored.handled_approvals.insert(approval);
        }
        if self.stored.cluster != rendered.cluster {
            self.live.pruned = None;
        }
        self.note_healthy_time(&observation.component, now);
        self.stored.begin(&rendered, now.timestamp, trace_id);
        self.rechecks = Rechecks::default();
        self.live.statuses = None;
        self.live.waves = WaveProgress::default();
        self.health_clock = HealthClock::Stopped;
        self.pass.stage = Stage::Begun;
        self.pass.has_unsaved_revision = true;
    }

    /// Notes for followers how long the revision that ends has been healthy. The status alone does not
    /// count, because it may be from before a restart.
    fn note_healthy_time(&mut self, component: &ObservedComponent, now: Now) {
        let statuses = self.live.statuses.as_ref();
        let is_healthy = statuses.is_some_and(|it| !it.is_partial && it.unhealthy.is_empty());
        let shown = component.status.history.first().zip(component.healthy_since());
        if let Some((entry, since)) = shown.filter(|_| is_healthy) {
            // The times of a status are rounded down to the second.
            let seconds = now.since(since).as_secs().saturating_sub(1);
            self.stored.history.set_healthy_seconds(entry.revision, seconds);
        }
    }

    /// The staged objects become those of the current revision.
    fn load_staged(&mut self, content: ContentCopy) {
        if let Some(RenderOutput { rendered, .. }) = self.staged.take() {
            self.setbacks.remove(&rendered.revision);
            self.current_objects = CurrentObjects::Loaded { rendered, content };
        }
    }

    fn on_applied(&mut self, result: ApplyResult) {
        let ApplyResult { changes, statuses, waves, had_new_content } = result;
        self.stored.history.count_writes(&changes);
        self.pass.is_interrupted = changes.postponed > 0;
        let earlier_waves = std::mem::replace(&mut self.live.waves, waves);
        let has_hooks_between = self.stored.post_hooks().is_some() && !had_new_content;
        if earlier_waves.waiting.is_some() || has_hooks_between {
            self.live.changes.add(changes);
        } else if had_new_content || self.pass.stage == Stage::Begun {
            self.live.changes = changes;
        }
        self.live.statuses = Some(statuses);
        self.pass.stage = Stage::Applied;
        self.pass.has_unsaved_revision = false;
    }

    fn on_finalizer(&mut self, result: Result<(), Fault>, observation: &Observation, now: Now) {
        let earlier = self.setbacks.finalizer.take();
        match result {
            Ok(()) => {
                self.finalizer_changed_at = Some(observation.component.resource_version.clone());
            }
            Err(fault) => {
                // Whatever the API server said, the finalizer must change soon.
                let fault = Fault::new(Reason::ServerError, fault.message);
                self.setbacks.finalizer = Some(Setback::after(earlier.as_ref(), fault, now));
            }
        }
    }
}

/// When the delay begins for a retry that renders again. Retries must not use up the render time.
fn after_refusal(now: Now) -> Now {
    Now::new(now.instant + Duration::from_mins(2), now.timestamp)
}

fn orphans_event(objects: usize) -> Option<Event> {
    let message = format!(
        "the Component now delivers to another cluster; \
         {objects} objects are left in the previous cluster"
    );
    (objects > 0).then(|| Event::warning(Reason::Orphaned, message))
}

/// Once for each Component, because many charts have these annotations beside those of Helm.
fn ignored_annotations_event(rendered: &RenderedRevision, stored: &Stored) -> Option<Event> {
    let message = "the chart has annotations of Argo CD for hooks, waves or sync options; \
        they count only with helmRelease.argoAnnotations";
    (rendered.warnings.ignores_argo_annotations && !stored.ignores_argo_annotations)
        .then(|| Event::normal(Reason::AnnotationsIgnored, message))
}

//! The finalizer, and the end of a Component.
//!
//! Once a Component has a deletionTimestamp, Freshet writes none of its objects again, however long
//! other finalizers keep the Component. With `deletionPolicy: Delete`, Freshet deletes the objects
//! and then removes its finalizer. After `spec.timeout` it gives up, and leaves what remains.
//!
//! A chart's delete hooks run before and after the objects are deleted, and each gets the timeout
//! anew. No object is deleted unless the pre-delete hooks have succeeded, or cannot apply.

use std::sync::Arc;
use std::time::{Duration, Instant};

use freshet_api::DeletionPolicy;
use freshet_reason::{Fault, Reason};
use freshet_render::Revision;

use crate::component::ObservedComponent;
use crate::event::Event;
use crate::hooks::{self, Hooks};
use crate::outcome::PruneResult;
use crate::rendered::RenderedRevision;
use crate::situation::Situation;
use crate::state::{CurrentObjects, RecordState, Save, State};
use crate::step::{DeleteRequest, DestinationKey, HookPhase, Step};
use crate::timer::Setback;

/// How soon a deletion that has not succeeded is tried again.
const RETRY: Duration = Duration::from_secs(2);
const AWAITS_NEIGHBOUR: &str = "another Component may need these objects, and has no revision yet";

/// Whether the objects go with the Component. `None` if the spec cannot be read.
fn deletes_objects(situation: Situation<'_>) -> Option<bool> {
    Some(situation.component.spec.as_ref().ok()?.deletion_policy == DeletionPolicy::Delete)
}

/// Whether the finalizer must change before any other work is done.
pub fn has_wrong_finalizer(situation: Situation<'_>) -> bool {
    let component = situation.component;
    match component.deleted_at {
        Some(_) => component.has_finalizer(),
        None => deletes_objects(situation) == Some(!component.has_finalizer()),
    }
}

/// The next step towards the right finalizer. `None` while the last one waits for its result.
pub fn step(situation: Situation<'_>) -> Option<Step> {
    let Situation { state, component, .. } = situation;
    let awaits_watch = state.finalizer_changed_at.as_ref() == Some(&component.resource_version);
    if awaits_watch || state.setbacks.finalizer.as_ref().is_some_and(Setback::stands) {
        None
    } else if component.deleted_at.is_some() {
        finalize(situation)
    } else if component.has_finalizer() {
        Some(Step::RemoveFinalizer(None))
    } else {
        Some(Step::AddFinalizer)
    }
}

/// When to try the deletion again, or to give it up. `None` if the Component is not being deleted.
pub fn retry_at(situation: Situation<'_>) -> Option<Instant> {
    let soon = situation.now.instant + RETRY;
    situation.component.deleted_at.map(|_| gives_up_at(situation).map_or(soon, |at| at.min(soon)))
}

/// `None` once the timeout has run out.
fn gives_up_at(situation: Situation<'_>) -> Option<Instant> {
    let Situation { state, stored, component, now, .. } = situation;
    let advanced_at = stored.later_hooks.deletion_advanced_at.max(state.deletion_waited_at);
    let since = advanced_at.or(component.deleted_at)?;
    now.end_of(since, component.timeout())
}

/// What the deletion waits for, if that is a hook.
pub fn hook_fault(situation: Situation<'_>) -> Option<Fault> {
    let Situation { state, stored, .. } = situation;
    let current = stored.current().filter(|_| runs_hooks(situation))?;
    let waiting = || state.setbacks.of(current).map(|setback| setback.fault.clone());
    hooks::failure(HookPhase::PreDelete, current, stored).or_else(waiting)
}

fn runs_hooks(Situation { stored, component, .. }: Situation<'_>) -> bool {
    stored.later_hooks.has_delete_hooks
        && component.deleted_at.is_some()
        && !component.skips_delete_hooks
}

/// Whether every object that may be deleted is gone, or why not.
pub fn result_of(pruned: Option<&PruneResult>) -> Result<(), String> {
    let pruned = &pruned.ok_or(AWAITS_NEIGHBOUR)?.outcome;
    pruned.refused.first().map_or(Ok(()), |(id, failure)| Err(format!("{id}: {failure}")))
}

fn leave(why: &str) -> Step {
    let message = format!("the Component's objects are left in the cluster: {why}");
    Step::RemoveFinalizer(Some(Event::warning(Reason::Orphaned, message)))
}

/// An owner mark can be forged, so it is not enough to delete an object.
fn leave_unknown(component: &ObservedComponent) -> Step {
    leave(&format!(
        "its record is lost. The objects have the label {}",
        component.owner().selector()
    ))
}

fn retry_or_leave(why: &str, situation: Situation<'_>) -> Option<Step> {
    gives_up_at(situation).is_none().then(|| leave(why))
}

/// It needs neither the source nor the cache.
fn finalize(situation: Situation<'_>) -> Option<Step> {
    let Situation { state, stored, component, .. } = situation;
    let spec = match (&component.spec, deletes_objects(situation)) {
        (_, Some(false)) => return Some(Step::RemoveFinalizer(None)),
        (Ok(spec), _) if !spec.suspend => spec,
        _ => return Some(leave("the Component is suspended, or its spec is unreadable")),
    };
    match (&state.record, &state.setbacks.record) {
        (RecordState::Failed { .. }, Some(setback)) => {
            return retry_or_leave(&setback.fault.message, situation);
        }
        (RecordState::Unread, _) => return Some(Step::LoadRecord),
        (RecordState::Lost(_), _) => return Some(leave_unknown(component)),
        _ if stored.loss.is_some() && stored.current().is_none() => {
            return Some(leave_unknown(component));
        }
        _ => {}
    }
    if state.pass.save == Save::Now {
        return Some(Step::SaveRecord);
    } else if let Some(cleanup) = state.pass.hook_cleanup.as_deref() {
        return Some(Step::CleanUpHooks(cleanup.clone()));
    }
    let Some(current) = stored.current() else { return Some(Step::RemoveFinalizer(None)) };
    let runs = &stored.later_hooks;
    let has_begun = runs.pre_delete.is_some() || runs.post_delete.is_some();
    if !(state.is_past_dependents || has_begun) {
        return (!state.pass.has_checked_dependents).then_some(Step::CheckDependents);
    }
    let destination = DestinationKey {
        kube_config: current.inputs.kube_config.clone(),
        // The present spec may name an account with the rights that the last one lacked.
        service_account_name: spec.service_account_name.clone(),
    };
    match state.pass.cluster_of(&destination) {
        None => {
            let mut keys = vec![destination];
            // The hooks are read from the record for the revision's own destination.
            keys.extend(runs_hooks(situation).then(|| DestinationKey::of(&current.inputs)));
            keys.dedup();
            Some(Step::FindDestinations(keys))
        }
        Some(Err(fault)) => retry_or_leave(&fault.message, situation),
        Some(Ok(cluster)) if cluster != stored.cluster => {
            let message =
                "the Component's objects are left in the cluster that it previously delivered to";
            Some(Step::RemoveFinalizer(Some(Event::warning(Reason::Orphaned, message))))
        }
        Some(Ok(_)) => {
            let request = DeleteRequest { destination, source: current.source_id.parse().ok() };
            if runs_hooks(situation) {
                uninstall(current, request, situation)
            } else {
                delete_objects(request, situation, || Some(Step::RemoveFinalizer(None)))
            }
        }
    }
}

/// `then` gives the step for when the objects are gone.
fn delete_objects(
    request: DeleteRequest,
    situation: Situation<'_>,
    then: impl FnOnce() -> Option<Step>,
) -> Option<Step> {
    match &situation.state.pass.deletion {
        None => Some(Step::DeleteObjects(request)),
        Some(_) if situation.state.pass.deletion_wait.is_some() => None,
        Some(Err(why)) => retry_or_leave(why, situation),
        Some(Ok(())) => then(),
    }
}

/// The pre-delete hooks, the objects, and the post-delete hooks.
fn uninstall(
    current: &Arc<Revision>,
    request: DeleteRequest,
    situation: Situation<'_>,
) -> Option<Step> {
    let Situation { state, stored, .. } = situation;
    let runs = &stored.later_hooks;
    if runs.pre_delete.is_none() && runs.post_delete.is_none() {
        match &state.pass.handover {
            None => return Some(Step::CheckHandover(request)),
            Some(Err(why)) => return retry_or_leave(why, situation),
            Some(Ok(())) => {}
        }
    }
    let Some(rendered) = hooks_at_hand(current, situation) else {
        return load_hooks(current, situation);
    };
    let destination = request.destination.clone();
    let progress = |phase| hooks::progress_in(destination.clone(), phase, rendered, state);
    match progress(HookPhase::PreDelete) {
        Hooks::Next(step) => return Some(*step),
        Hooks::Stopped(fault) if fault.reason == Reason::HookFailed => {
            return retry_or_leave("a pre-delete hook has failed", situation);
        }
        Hooks::Stopped(fault) => return retry_or_leave(&fault.message, situation),
        Hooks::Done => {}
    }
    let after_deletion = || match progress(HookPhase::PostDelete) {
        Hooks::Next(step) => Some(*step),
        Hooks::Stopped(fault) if fault.reason != Reason::HookFailed => {
            let message = format!(
                "the objects are deleted, but the post-delete hooks did not end within the timeout: \
                 {fault}"
            );
            let event = Event::warning(Reason::HookFailed, message);
            gives_up_at(situation).is_none().then_some(Step::RemoveFinalizer(Some(event)))
        }
        // As in Helm, the release ends even if a post-delete hook has failed.
        Hooks::Stopped(_) | Hooks::Done => Some(Step::RemoveFinalizer(None)),
    };
    match runs.post_delete {
        Some(_) => after_deletion(),
        None => delete_objects(request, situation, after_deletion),
    }
}

fn hooks_at_hand<'a>(
    current: &Revision,
    Situation { state, stored, .. }: Situation<'a>,
) -> Option<&'a Arc<RenderedRevision>> {
    let staged = state.staged.as_ref().map(|output| &output.rendered);
    state.loaded().into_iter().chain(staged).find(|it| it.is(current, &stored.cluster))
}

/// Objects that were too large for the record are rendered again.
fn load_hooks(current: &Arc<Revision>, situation: Situation<'_>) -> Option<Step> {
    let Situation { state, stored, .. } = situation;
    if matches!(state.current_objects, CurrentObjects::Unread) {
        Some(Step::ReadObjects(current.clone()))
    } else if let Some(Setback { fault, .. }) = state.setbacks.of(current) {
        retry_or_leave(&format!("the delete hooks cannot be rendered: {fault}"), situation)
    } else {
        Some(Step::Render(situation.render_request(current, &stored.cluster)))
    }
}

impl State {
    /// A release that lives on under another Component must not be uninstalled. Nor must one that has
    /// been someone else's all along.
    pub(crate) fn on_handover_checked(
        &mut self,
        is_taken: Option<bool>,
        component: &ObservedComponent,
    ) -> Option<Event> {
        self.pass.handover = Some(is_taken.map(drop).ok_or_else(|| AWAITS_NEIGHBOUR.into()));
        let owned = [Reason::OwnedByAnother, Reason::OwnedByAnotherTool].map(Reason::as_str);
        let was_refused = component.status.failures.iter().any(|it| owned.contains(&&*it.reason));
        let why = if is_taken? {
            "another Component takes over objects"
        } else if was_refused && self.stored.applied().is_none() {
            "objects of the source belong to someone else"
        } else {
            return None;
        };
        self.stored.later_hooks.has_delete_hooks = false;
        self.pass.save = Save::Now;
        let message = format!("the delete hooks do not run, because {why}");
        Some(Event::warning(Reason::HooksSkipped, message))
    }
}

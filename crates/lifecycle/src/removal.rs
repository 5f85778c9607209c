//! The finalizer, and the end of a Component.
//!
//! Once a Component has a deletionTimestamp, Freshet writes none of its objects again, however long
//! other finalizers keep the Component. With `deletionPolicy: Delete`, Freshet deletes the objects
//! and then removes its finalizer. After `spec.timeout` it gives up, and leaves what remains.

use std::time::{Duration, Instant};

use freshet_api::DeletionPolicy;
use freshet_apply::PruneOutcome;
use freshet_reason::Reason;

use crate::event::Event;
use crate::situation::Situation;
use crate::state::RecordState;
use crate::step::{DeleteRequest, DestinationKey, Step};
use crate::timer::Setback;

/// How soon a deletion that has not succeeded is tried again.
const RETRY: Duration = Duration::from_secs(2);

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
    let Situation { component, now, .. } = situation;
    now.end_of(component.deleted_at?, component.timeout())
}

/// Whether every object that may be deleted is gone, or why not.
pub fn result_of(pruned: Option<&PruneOutcome>) -> Result<(), String> {
    let pruned =
        pruned.ok_or("another Component may need these objects, and has no revision yet")?;
    pruned.refused.first().map_or(Ok(()), |(id, failure)| Err(format!("{id}: {failure}")))
}

/// It needs neither the source nor the cache.
fn finalize(situation: Situation<'_>) -> Option<Step> {
    let Situation { state, stored, component, .. } = situation;
    let leave =
        |message| Some(Step::RemoveFinalizer(Some(Event::warning(Reason::Orphaned, message))));
    let leave_because =
        |why: &str| leave(format!("the Component's objects are left in the cluster: {why}"));
    let retry_or_leave =
        |why: &str| gives_up_at(situation).map_or_else(|| leave_because(why), |_| None);

    let spec = match (&component.spec, deletes_objects(situation)) {
        (_, Some(false)) => return Some(Step::RemoveFinalizer(None)),
        (Ok(spec), _) if !spec.suspend => spec,
        _ => return leave_because("the Component is suspended, or its spec is unreadable"),
    };
    match (&state.record, &state.setbacks.record) {
        (RecordState::Failed { .. }, Some(setback)) => {
            return retry_or_leave(&setback.fault.message);
        }
        (RecordState::Unread, _) => return Some(Step::LoadRecord),
        _ => {}
    }
    let Some(current) = stored.current() else { return Some(Step::RemoveFinalizer(None)) };
    let destination = DestinationKey {
        kube_config: current.inputs.kube_config.clone(),
        // The present spec may name an account with the rights that the last one lacked.
        service_account_name: spec.service_account_name.clone(),
    };
    match (state.pass.cluster_of(&destination), &state.pass.deletion) {
        (None, _) => Some(Step::FindDestinations(vec![destination])),
        (Some(Err(fault)), _) => retry_or_leave(&fault.message),
        (Some(Ok(cluster)), _) if cluster != stored.cluster => leave(
            "the Component's objects are left in the cluster that it previously delivered to"
                .into(),
        ),
        (_, None) => {
            let source = current.source_id.parse().ok();
            Some(Step::DeleteObjects(DeleteRequest { destination, source }))
        }
        (_, Some(Err(why))) => retry_or_leave(why),
        (_, Some(Ok(()))) => Some(Step::RemoveFinalizer(None)),
    }
}

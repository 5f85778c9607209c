//! The decision: what to do next.
//!
//! A pass first makes sure of the finalizer and the record. It then looks for the best revision that
//! can be used, and takes that revision as far as it can: render, pre-hooks, begin, apply, post-hooks,
//! prune, tests. If a revision has to wait, the pass goes on with the next candidate.

use std::sync::Arc;

use freshet_apply::PruneScope;
use freshet_render::Revision;

use crate::blocker::blocker_of;
use crate::hooks::{self, Hooks};
use crate::observation::{Now, Observation};
use crate::pin::Wanted;
use crate::select::{Selection, select_revision};
use crate::situation::Situation;
use crate::state::{CurrentObjects, RecordState, Save, Stage, State};
use crate::step::{ApplyRequest, DestinationKey, HookPhase, Saving, Step};
use crate::{chart_tests, lost, preview, promotion, recheck, removal, rollback, unblock, waves};

/// What to do next. The same arguments always give the same step.
pub fn next(state: &State, observation: &Observation, now: Now) -> Step {
    let situation = Situation::new(state, observation, now);
    if removal::has_wrong_finalizer(situation) {
        return removal::step(situation).unwrap_or(Step::Rest);
    }
    if observation.component.deleted_at.is_some() {
        return Step::Rest;
    }
    match state.record {
        RecordState::Unread => Step::LoadRecord,
        RecordState::InDoubt => Step::CheckRecord,
        RecordState::Failed { .. } | RecordState::Lost(_) => Step::Rest,
        RecordState::Open if state.unwritable().is_some() => {
            deliver(situation).unwrap_or(Step::Rest)
        }
        RecordState::Open => match state.pass.save {
            Save::Now => Step::SaveRecord,
            Save::AtEnd => deliver(situation).unwrap_or(Step::SaveRecord),
            Save::Done => deliver(situation).unwrap_or(Step::Rest),
        },
    }
}

/// A suspended Component still keeps its copies of what may be promoted to it.
fn deliver(situation: Situation<'_>) -> Option<Step> {
    let is_interrupted = situation.state.pass.is_interrupted;
    roll_out(situation).or_else(|| promotion::step(situation).filter(|_| !is_interrupted))
}

fn roll_out(situation: Situation<'_>) -> Option<Step> {
    let pass = &situation.state.pass;
    if let Some(cleanup) = pass.hook_cleanup.as_deref() {
        return Some(Step::CleanUpHooks(cleanup.clone()));
    }
    if situation.component.is_suspended() {
        return None;
    }
    let selection = &select_revision(situation);
    let choose = || {
        prepare(selection, situation)
            .or_else(|| recheck::step(situation))
            .or_else(|| work_on_best_candidate(selection, situation))
            .or_else(|| unblock::staged(situation))
            .or_else(|| preview::step(selection, situation))
    };
    let apply = |is_new| {
        let rendered = situation.in_force()?.clone();
        let Situation { state, stored, .. } = situation;
        let last_wave = waves::last_wave(&rendered, stored);
        let is_offered = || situation.offered().is_some_and(|it| stored.is_current(&it));
        let is_given_up = || state.staged.is_none() && is_offered();
        let may_be_outdated = stored.is_from_backup && !is_offered();
        let yields_to_hooks =
            stored.pre_hooks.is_some() && !is_given_up() || state.unblocked_for.is_some();
        let saving = match state.unwritable() {
            _ if pass.has_unsaved_revision => Saving::Required,
            Some(_) => Saving::Skipped,
            None => Saving::IfPossible,
        };
        Some(Step::Apply(ApplyRequest {
            rendered,
            is_new,
            last_wave,
            yields_to_hooks,
            may_be_outdated,
            saving,
        }))
    };
    match pass.stage {
        Stage::Choosing => choose().or_else(|| apply(false)),
        Stage::Begun => preview::step(selection, situation).or_else(|| apply(true)),
        Stage::Applied => unblock::attempted(situation).or_else(|| Some(finish(situation))),
        Stage::Pruned if pass.is_interrupted => None,
        // The end of a rollout, or a rollback, may have changed the candidates.
        Stage::Pruned => choose()
            .or_else(|| lost::step(situation))
            .or_else(|| chart_tests::step(situation))
            .or_else(|| rollback::automatic(selection, situation)),
    }
}

/// Finds out what the choice among the candidates depends on.
fn prepare(selection: &Selection, situation: Situation<'_>) -> Option<Step> {
    let pass = &situation.state.pass;
    if let Wanted::PinToLocate(request) = &selection.wanted {
        return Some(Step::LocatePin(request.clone()));
    }
    if let Some(step) = rollback::requested(situation) {
        return Some(step);
    }
    if selection.needs_dependencies(situation) && pass.dependencies.is_none() {
        return Some(Step::CheckDependencies);
    }
    let mut keys = Vec::new();
    let others = situation.source.offered.iter().chain(&selection.held);
    for revision in selection.candidates.iter().chain(others) {
        let key = DestinationKey::of(&revision.inputs);
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    keys.iter().any(|key| pass.cluster_of(key).is_none()).then_some(Step::FindDestinations(keys))
}

/// The next step for the first candidate that is not blocked. `None` if that is the revision in
/// force, or if all are blocked.
fn work_on_best_candidate(selection: &Selection, situation: Situation<'_>) -> Option<Step> {
    let Situation { state, stored, .. } = situation;
    // While one new revision waits for its pre-hooks, a second must not begin and undo them.
    let mut is_behind = false;
    for revision in &selection.candidates {
        if blocker_of(revision, selection, situation).is_some() {
            is_behind |= stored.pre_hooks.as_ref().is_some_and(|run| run.is_for(revision))
                || state.staged.as_ref().is_some_and(|it| it.rendered.revision == *revision);
        } else if stored.is_current(revision) || !is_behind {
            return work_on(revision, situation);
        }
    }
    None
}

/// The next step towards putting `revision` in force. `None` once it is in force.
fn work_on(revision: &Arc<Revision>, situation: Situation<'_>) -> Option<Step> {
    let Situation { state, stored, .. } = situation;
    if situation.lacks_read_set(revision) {
        return Some(Step::FindReadSet(revision.clone()));
    }
    if let Some(step) = recheck::retry(revision, situation) {
        return Some(step);
    }
    let cluster = situation.cluster_of(revision)?.ok()?;
    let output = state.staged.as_ref().filter(|output| output.rendered.is(revision, cluster));
    let render = || Step::Render(situation.render_request(revision, cluster));

    if stored.has_begun(revision, cluster) {
        return match state.current_objects {
            CurrentObjects::Loaded { .. } => None,
            CurrentObjects::Unread => Some(Step::ReadObjects(revision.clone())),
            CurrentObjects::NotInRecord => {
                Some(output.cloned().map_or_else(render, Step::StoreObjects))
            }
        };
    }
    let Some(output) = output else { return Some(render()) };
    if output.needs_cert_manager && !state.pass.has_cert_manager {
        return Some(Step::CheckCertManager(output.rendered.clone()));
    }
    match hooks::progress(HookPhase::Pre, &output.rendered, state) {
        Hooks::Done => Some(Step::Begin(output.clone())),
        Hooks::Next(step) => Some(*step),
        Hooks::Stopped(_) => None,
    }
}

/// The steps after the objects were written: the post-hooks, and then pruning.
fn finish(situation: Situation<'_>) -> Step {
    let Situation { state, stored, .. } = situation;
    if let Some(step) = waves::post_hook_step(situation) {
        return step;
    }
    // Objects of the previous revision stay until their replacements are all there.
    let is_whole = state.is_written()
        && (stored.attempted().is_none() || waves::is_stuck_before_hook(situation));
    Step::Prune(if is_whole { PruneScope::Unwanted } else { PruneScope::Obstacles })
}

//! Runs a revision's hooks, one after another and once each.
//!
//! The record is saved before the first hook starts, and after each change of a hook's state. A hook
//! is deleted only after its end is saved, because its object is the only other sign that it ran.
//!
//! A failure deletes the earlier hooks that have `hook-succeeded`, as in Helm. A refresh therefore
//! creates those again before the failed hook, except for the Jobs and Pods, whose work is done.

use std::sync::Arc;

use freshet_apply::HookState;
use freshet_manifest::Object;
use freshet_reason::{Fault, Reason};
use freshet_render::{Hook, Revision};

use crate::event::Event;
use crate::observation::Now;
use crate::rendered::RenderedRevision;
use crate::state::{Save, Stage, State};
use crate::step::{DestinationKey, HookCleanup, HookPhase, HookRequest, Step};
use crate::stored::{Current, HookProgress, HookRun, Rollout, Stored};

/// Where the hooks of one phase stand.
pub enum Hooks {
    /// All have succeeded, or there are none.
    Done,
    Next(Box<Step>),
    /// A hook is running, cannot start, or has failed.
    Stopped(Fault),
}

pub fn progress(phase: HookPhase, rendered: &Arc<RenderedRevision>, state: &State) -> Hooks {
    progress_in(DestinationKey::of(&rendered.revision.inputs), phase, rendered, state)
}

/// As [`progress`], for hooks that run with another account than that of the revision.
pub fn progress_in(
    destination: DestinationKey,
    phase: HookPhase,
    rendered: &Arc<RenderedRevision>,
    state: &State,
) -> Hooks {
    let revision = &rendered.revision;
    let all = hooks_of(phase, rendered);
    if all.is_empty() {
        return Hooks::Done;
    }
    let run = run_of(phase, revision, &state.stored);
    let Some((index, hook)) = next_hook(all, run) else { return Hooks::Done };
    let waiting = || state.setbacks.of(revision).map(|setback| setback.fault.clone());
    let unwritable = || state.unwritable().cloned();
    if let Some(fault) =
        failure(phase, revision, &state.stored).or_else(unwritable).or_else(waiting)
    {
        return Hooks::Stopped(fault);
    }
    let mark = run.map(|run| run.mark(index)).unwrap_or_default();
    let request = HookRequest {
        rendered: rendered.clone(),
        hook: hook.object_for(&mark),
        mark,
        has_started: run.is_some_and(|run| run.progress == HookProgress::Running),
        destination,
        phase,
        index,
        timing: hook.timing,
    };
    let step = if run.is_some() { Step::RunHook } else { Step::PrepareHooks };
    Hooks::Next(step(request).into())
}

/// The first of `all` that `run` has yet to end, with its index.
pub fn next_hook<'a>(all: &'a [Hook], run: Option<&HookRun>) -> Option<(usize, &'a Hook)> {
    let (done, done_before) = run.map_or((0, 0), |run| (run.done, run.done_before));
    let is_due = |(index, hook): &(usize, &Hook)| {
        *index >= done_before || hook.is_deleted_on_success() && !hook.runs_to_completion()
    };
    all.iter().enumerate().skip(done).find(is_due)
}

/// The fault of a hook of `revision` that has failed. No timer retries it.
pub fn failure(phase: HookPhase, revision: &Revision, stored: &Stored) -> Option<Fault> {
    let reason = if phase == HookPhase::Test { Reason::TestFailed } else { Reason::HookFailed };
    match &run_of(phase, revision, stored)?.progress {
        HookProgress::Failed(message) => Some(Fault::new(reason, message)),
        HookProgress::NotStarted | HookProgress::Running => None,
    }
}

fn hooks_of(phase: HookPhase, rendered: &RenderedRevision) -> &[Hook] {
    match phase {
        HookPhase::Pre => &rendered.chart.pre_hooks,
        HookPhase::Post => &rendered.chart.post_hooks,
        HookPhase::Test => &rendered.chart.tests,
        HookPhase::PreDelete => &rendered.chart.pre_delete_hooks,
        HookPhase::PostDelete => &rendered.chart.post_delete_hooks,
    }
}

fn run_of<'a>(phase: HookPhase, revision: &Revision, stored: &'a Stored) -> Option<&'a HookRun> {
    match phase {
        HookPhase::Pre => stored.pre_hooks.as_ref().filter(|run| run.is_for(revision)),
        HookPhase::Post => stored.post_hooks(),
        HookPhase::Test => stored.later_hooks.tests.as_ref(),
        HookPhase::PreDelete => stored.later_hooks.pre_delete.as_ref(),
        HookPhase::PostDelete => stored.later_hooks.post_delete.as_ref(),
    }
}

fn run_mut(phase: HookPhase, stored: &mut Stored) -> Option<&mut HookRun> {
    match (phase, &mut stored.current) {
        (HookPhase::Pre, _) => stored.pre_hooks.as_mut(),
        (HookPhase::Post, Some(Current { rollout: Rollout::PostHooks { run, .. }, .. })) => {
            Some(run)
        }
        (HookPhase::Post, _) => None,
        (HookPhase::Test, _) => stored.later_hooks.tests.as_mut(),
        (HookPhase::PreDelete, _) => stored.later_hooks.pre_delete.as_mut(),
        (HookPhase::PostDelete, _) => stored.later_hooks.post_delete.as_mut(),
    }
}

/// The hooks that their delete policy removes, now that the hook at `index` has ended.
fn to_delete(
    phase: HookPhase,
    rendered: &RenderedRevision,
    run: &HookRun,
    index: usize,
    has_succeeded: bool,
) -> Vec<Object> {
    let (all, chart) = (hooks_of(phase, rendered), &rendered.chart);
    let succeeded =
        |count| all.iter().enumerate().take(count).filter(|it| it.1.is_deleted_on_success());
    let hooks: Vec<_> = if !has_succeeded {
        let failed = all.get(index).filter(|hook| hook.is_deleted_on_failure());
        failed.map(|hook| (index, hook)).into_iter().chain(succeeded(index)).collect()
    } else if index + 1 == all.len() {
        // Not sooner: a later hook may need an earlier one, as a Job needs its ServiceAccount.
        let is_needed_later = |hook: &Hook| {
            phase == HookPhase::Pre && hook.serves_later_phases() && !chart.post_hooks.is_empty()
        };
        let of_phase = succeeded(all.len()).rev().filter(|(_, hook)| !is_needed_later(hook));
        let earlier = chart.pre_hooks.iter().enumerate().filter(|(_, hook)| {
            phase == HookPhase::Post && hook.serves_later_phases() && hook.is_deleted_on_success()
        });
        of_phase.chain(earlier.rev()).collect()
    } else {
        Vec::new()
    };
    hooks.into_iter().map(|(index, hook)| hook.object_for(&run.mark(index))).collect()
}

/// `why` comes last, because it may end with a log.
fn failure_message(phase: HookPhase, hook: &Object, why: &str) -> String {
    const REFRESH: &str = "set the Component's annotation freshet.dev/refresh to a new value";
    let id = hook.id();
    match phase {
        HookPhase::Pre | HookPhase::Post => format!(
            "the hook {id} blocks the rollout. To run the hook again, {REFRESH}. Cause: {why}"
        ),
        HookPhase::Test => {
            format!("the test {id} did not pass. To run the test again, {REFRESH}. Cause: {why}")
        }
        HookPhase::PreDelete => format!(
            "the pre-delete hook {id} blocks the deletion, and after the timeout the Component goes \
             and its objects stay. Until then, to run the hook again, {REFRESH}. To delete the \
             objects without hooks, set freshet.dev/skip-delete-hooks to true. Cause: {why}"
        ),
        HookPhase::PostDelete => format!(
            "the objects are deleted, but the post-delete hook {id} did not succeed. Cause: {why}"
        ),
    }
}

impl State {
    pub(crate) fn on_hooks_prepared(
        &mut self,
        request: &HookRequest,
        result: Result<(), Fault>,
        now: Now,
    ) {
        let revision = &request.rendered.revision;
        if let Err(fault) = result {
            return self.setbacks.add(
                revision,
                Fault::new(Reason::HookWaiting, fault.message),
                now,
            );
        }
        let run = HookRun::new(revision, now.timestamp);
        match request.phase {
            HookPhase::Pre => self.stored.pre_hooks = Some(run),
            HookPhase::Post => {
                let previous = self.stored.applied().cloned();
                self.stored.set_rollout(Rollout::PostHooks { previous, run });
            }
            HookPhase::Test => self.stored.later_hooks.tests = Some(run),
            HookPhase::PreDelete => self.stored.later_hooks.pre_delete = Some(run),
            HookPhase::PostDelete => self.stored.later_hooks.post_delete = Some(run),
        }
        self.note_hook_progress(request.phase, now);
    }

    pub(crate) fn on_hook_checked(
        &mut self,
        request: HookRequest,
        result: Result<HookState, Fault>,
        now: Now,
    ) -> Option<Event> {
        let is_between_waves = request.is_between_waves();
        let HookRequest { rendered, hook, destination, phase, index, .. } = request;
        let run = run_mut(phase, &mut self.stored)?;
        let all = hooks_of(phase, &rendered);
        let id = hook.id();
        let mut event = None;
        let has_succeeded = match result {
            // No wait would help, and the namespace itself may be waiting for this Component.
            Err(fault)
                if phase.is_for_deletion()
                    && matches!(fault.reason, Reason::Terminating | Reason::NotFound) =>
            {
                let message = format!(
                    "the deletion goes on without the hook {id} and the hooks after it, \
                     because its namespace is being deleted or is gone"
                );
                event = Some(Event::warning(Reason::HooksSkipped, message));
                run.done = all.len();
                false
            }
            Err(fault) => {
                let message = format!("the hook {id} cannot start: {fault}");
                let fault = Fault::new(Reason::HookWaiting, message);
                self.setbacks.add(&rendered.revision, fault, now);
                return None;
            }
            Ok(state @ (HookState::Queued | HookState::Running)) => {
                if state == HookState::Running && run.progress != HookProgress::Running {
                    run.progress = HookProgress::Running;
                    self.note_hook_progress(phase, now);
                }
                let fault =
                    Fault::new(Reason::HookRunning, format!("waiting for the hook {id} to finish"));
                self.setbacks.add(&rendered.revision, fault, now);
                return None;
            }
            Ok(HookState::Succeeded) => {
                run.done = index + 1;
                run.progress = HookProgress::NotStarted;
                true
            }
            Ok(HookState::Failed(why)) => {
                let message = failure_message(phase, &hook, &why);
                // The status goes with the Component, and an Event stays.
                event =
                    phase.is_for_deletion().then(|| Event::warning(Reason::HookFailed, &message));
                run.done = index;
                run.progress = HookProgress::Failed(message);
                false
            }
        };
        let to_delete = to_delete(phase, &rendered, run, index, has_succeeded);
        self.pass.hook_cleanup =
            Some(HookCleanup { rendered, destination, ended: hook, to_delete }.into());
        self.pass.save = Save::Now;
        if has_succeeded {
            self.note_hook_progress(phase, now);
            if is_between_waves {
                self.pass.stage = Stage::Begun;
            }
        }
        event
    }

    pub(crate) fn on_hook_stuck(&mut self, request: &HookRequest, cause: &str, now: Now) {
        let message = format!("waiting for the hook {} to finish: {cause}", request.hook.id());
        self.setbacks.add(
            &request.rendered.revision,
            Fault::new(Reason::HookRunning, message),
            now,
        );
    }

    /// Lets the hooks that have failed run again. A failed post-delete hook ends the Component.
    pub(crate) fn retry_hooks(&mut self, is_deleted: bool, now: Now) {
        let phases = if is_deleted { &[HookPhase::PreDelete][..] } else { &HookPhase::ROLLOUT };
        for &phase in phases {
            if run_mut(phase, &mut self.stored).is_some_and(|run| run.retry(now.timestamp)) {
                self.note_hook_progress(phase, now);
            }
        }
    }

    /// Has the record saved. In a deletion, what comes next gets the whole timeout.
    fn note_hook_progress(&mut self, phase: HookPhase, now: Now) {
        if phase.is_for_deletion() {
            self.stored.later_hooks.deletion_advanced_at = Some(now.timestamp);
        }
        self.pass.save = Save::Now;
    }
}

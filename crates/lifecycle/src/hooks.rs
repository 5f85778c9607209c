//! Runs a revision's hooks, one after another and once each.
//!
//! The record is saved before the first hook starts, and after each change of a hook's state. A hook
//! is deleted only after its end is saved, because its object is the only other sign that it ran.

use std::sync::Arc;

use freshet_apply::HookState;
use freshet_manifest::Object;
use freshet_reason::{Fault, Reason};
use freshet_render::{Hook, Revision};

use crate::observation::Now;
use crate::rendered::RenderedRevision;
use crate::state::{Save, State};
use crate::step::{HookCleanup, HookPhase, HookRequest, Step};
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
    let revision = &rendered.revision;
    let all = hooks_of(phase, rendered);
    if all.is_empty() {
        return Hooks::Done;
    }
    let run = run_of(phase, revision, &state.stored);
    let index = run.map_or(0, |run| run.done);
    let Some(hook) = all.get(index) else { return Hooks::Done };
    let waiting = || state.setbacks.of(revision).map(|setback| setback.fault.clone());
    if let Some(fault) = failure(phase, revision, &state.stored).or_else(waiting) {
        return Hooks::Stopped(fault);
    }
    let request = HookRequest {
        rendered: rendered.clone(),
        hook: hook.object.clone(),
        // The index is part of the mark, because two hooks may be the same object.
        mark: run.map(|run| format!("{}-{index}", run.id)).unwrap_or_default(),
        has_started: run.is_some_and(|run| run.progress == HookProgress::Running),
        phase,
    };
    let step = if run.is_some() { Step::RunHook } else { Step::PrepareHooks };
    Hooks::Next(step(request).into())
}

/// The fault of a hook of `revision` that has failed. No timer retries it.
pub fn failure(phase: HookPhase, revision: &Revision, stored: &Stored) -> Option<Fault> {
    match &run_of(phase, revision, stored)?.progress {
        HookProgress::Failed(message) => Some(Fault::new(Reason::HookFailed, message)),
        HookProgress::NotStarted | HookProgress::Running => None,
    }
}

fn hooks_of(phase: HookPhase, rendered: &RenderedRevision) -> &[Hook] {
    match phase {
        HookPhase::Pre => &rendered.chart.pre_hooks,
        HookPhase::Post => &rendered.chart.post_hooks,
    }
}

fn run_of<'a>(phase: HookPhase, revision: &Revision, stored: &'a Stored) -> Option<&'a HookRun> {
    match phase {
        HookPhase::Pre => stored.pre_hooks.as_ref().filter(|run| run.is_for(revision)),
        HookPhase::Post => stored.post_hooks(),
    }
}

fn run_mut(phase: HookPhase, stored: &mut Stored) -> Option<&mut HookRun> {
    match (phase, &mut stored.current) {
        (HookPhase::Pre, _) => stored.pre_hooks.as_mut(),
        (HookPhase::Post, Some(Current { rollout: Rollout::PostHooks { run, .. }, .. })) => {
            Some(run)
        }
        (HookPhase::Post, _) => None,
    }
}

/// The hooks that their delete policy removes, now that the hook at `index` has ended.
fn to_delete(all: &[Hook], index: usize, has_succeeded: bool) -> Vec<Object> {
    let hooks: Vec<_> = if !has_succeeded {
        all.get(index).filter(|hook| hook.is_deleted_on_failure()).into_iter().collect()
    } else if index + 1 == all.len() {
        // Not sooner: a later hook may need an earlier one, as a Job needs its ServiceAccount.
        all.iter().rev().filter(|hook| hook.is_deleted_on_success()).collect()
    } else {
        Vec::new()
    };
    hooks.into_iter().map(|hook| hook.object.clone()).collect()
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
        }
        self.pass.save = Save::Now;
    }

    pub(crate) fn on_hook_checked(
        &mut self,
        HookRequest { rendered, hook, phase, .. }: HookRequest,
        result: Result<HookState, Fault>,
        now: Now,
    ) {
        let Some(run) = run_mut(phase, &mut self.stored) else { return };
        let id = hook.id();
        let index = run.done;
        let has_succeeded = match result {
            Err(fault) => {
                let message = format!("the hook {id} cannot start: {fault}");
                let fault = Fault::new(Reason::HookWaiting, message);
                return self.setbacks.add(&rendered.revision, fault, now);
            }
            Ok(state @ (HookState::Queued | HookState::Running)) => {
                if state == HookState::Running && run.progress != HookProgress::Running {
                    run.progress = HookProgress::Running;
                    self.pass.save = Save::Now;
                }
                let fault =
                    Fault::new(Reason::HookRunning, format!("waiting for the hook {id} to finish"));
                return self.setbacks.add(&rendered.revision, fault, now);
            }
            Ok(HookState::Succeeded) => {
                run.done += 1;
                run.progress = HookProgress::NotStarted;
                true
            }
            Ok(HookState::Failed(why)) => {
                run.progress = HookProgress::Failed(format!(
                    "the hook {id} blocks the rollout: {why}. To run the hook again, \
                     set the Component's annotation freshet.dev/refresh to a new value"
                ));
                false
            }
        };
        let to_delete = to_delete(hooks_of(phase, &rendered), index, has_succeeded);
        self.pass.hook_cleanup = Some(HookCleanup { rendered, ended: hook, to_delete });
        self.pass.save = Save::Now;
    }

    /// Lets the hooks that have failed run again.
    pub(crate) fn retry_hooks(&mut self, now: Now) {
        for phase in [HookPhase::Pre, HookPhase::Post] {
            if run_mut(phase, &mut self.stored).is_some_and(|run| run.retry(now.timestamp)) {
                self.pass.save = Save::Now;
            }
        }
    }
}

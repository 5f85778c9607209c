//! `helmRelease.test`: a chart's tests are hooks that run once the revision is applied and its objects
//! are healthy. The revision is not healthy until they have passed.

use std::sync::Arc;

use crate::component::ObservedComponent;
use crate::hooks::{self, Hooks};
use crate::rendered::RenderedRevision;
use crate::situation::Situation;
use crate::state::State;
use crate::step::{HookPhase, Step};

/// Where the tests of the current revision stand. They are done if the spec does not ask for them.
pub fn progress(
    rendered: &Arc<RenderedRevision>,
    component: &ObservedComponent,
    state: &State,
) -> Hooks {
    let release = component.spec.as_ref().ok().and_then(|spec| spec.helm_release.as_ref());
    if release.is_some_and(|release| release.test) {
        hooks::progress(HookPhase::Test, rendered, state)
    } else {
        Hooks::Done
    }
}

/// Starts the next test, or checks on the one that runs.
pub fn step(situation: Situation<'_>) -> Option<Step> {
    let Situation { state, stored, component, .. } = situation;
    let statuses = state.live.statuses.as_ref()?;
    let is_ready = stored.attempted().is_none()
        && state.is_written()
        && statuses.unhealthy.is_empty()
        && !statuses.is_partial;
    let Hooks::Next(step) = progress(situation.in_force()?, component, state) else { return None };
    let is_running = matches!(&*step, Step::RunHook(request) if request.has_started);
    (is_ready || is_running).then_some(*step)
}

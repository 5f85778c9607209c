//! How the waves of the current revision and its post-hooks wait for each other.
//!
//! The engine holds a wave back until the lower waves are healthy. This file holds waves back for a
//! hook, and a hook for the objects before it.

use freshet_reason::{Fault, Reason};
use freshet_render::HookTiming;

use crate::hooks::{self, Hooks};
use crate::rendered::RenderedRevision;
use crate::situation::Situation;
use crate::state::{HealthClock, State};
use crate::step::{HookPhase, HookRequest, Step};
use crate::stored::Stored;

/// The last wave that may be written before the next hook has succeeded.
pub fn last_wave(rendered: &RenderedRevision, stored: &Stored) -> Option<i32> {
    stored.attempted()?;
    match hooks::next_hook(&rendered.chart.post_hooks, stored.post_hooks())?.1.timing {
        HookTiming::InWave(wave) => Some(wave),
        _ => None,
    }
}

/// Starts the next post-hook if the objects before it are ready, or checks on the one that runs.
pub fn post_hook_step(situation: Situation<'_>) -> Option<Step> {
    let Hooks::Next(step) = post_hooks(situation)? else { return None };
    may_run(request_of(&step)?, situation.state).then_some(*step)
}

/// Whether the objects have not become healthy in time for the next hook, and no rollback will follow.
/// An object of the revision before may be in their way, as after a rename, so pruning waits no longer.
pub fn is_stuck_before_hook(situation: Situation<'_>) -> bool {
    let Situation { state, component, now, .. } = situation;
    let Some(Hooks::Next(step)) = post_hooks(situation) else { return false };
    let clock = |statuses| state.health_clock.tick(statuses, component.timeout(), now);
    request_of(&step).is_some_and(|it| it.timing == HookTiming::WhenHealthy)
        && state.live.statuses.as_ref().map(clock) == Some(HealthClock::Overdue)
        && !component.revisions().rollback_on_failure
}

/// Why the current revision is not applied, though no write has failed.
pub fn obstacle(situation: Situation<'_>) -> Option<Fault> {
    let state = situation.state;
    if !state.has_no_failed_write() {
        return None;
    }
    let waits = |message| Some(Fault::new(Reason::AwaitingHealth, message));
    let next = match post_hooks(situation) {
        Some(Hooks::Stopped(fault)) => return Some(fault),
        Some(Hooks::Next(step)) => Some(step),
        Some(Hooks::Done) | None => None,
    };
    match (state.live.waves.waiting, next.as_deref().and_then(request_of)) {
        (Some(wave), _) => waits(format!("wave {wave} waits for the lower waves to be healthy")),
        (None, Some(HookRequest { hook, .. })) => {
            waits(format!("the hook {} waits for the objects to be healthy", hook.id()))
        }
        (None, None) => None,
    }
}

/// `None` unless the revision in force is still to be applied.
fn post_hooks(situation: Situation<'_>) -> Option<Hooks> {
    let rendered = situation.in_force().filter(|_| situation.stored.attempted().is_some())?;
    Some(hooks::progress(HookPhase::Post, rendered, situation.state))
}

fn request_of(step: &Step) -> Option<&HookRequest> {
    match step {
        Step::PrepareHooks(request) | Step::RunHook(request) => Some(request),
        _ => None,
    }
}

fn may_run(request: &HookRequest, state: &State) -> bool {
    let waves = state.live.waves;
    let is_healthy = || state.live.statuses.as_ref().is_some_and(|it| it.unhealthy.is_empty());
    state.has_no_failed_write()
        && match request.timing {
            _ if request.has_started => true,
            HookTiming::InWave(wave) => {
                waves.waiting.is_none_or(|waiting| waiting > wave)
                    && waves.unfinished.is_none_or(|unfinished| unfinished >= wave)
            }
            HookTiming::WhenHealthy => state.is_written() && is_healthy(),
            _ => state.is_written(),
        }
}

//! When work that has failed is tried again. The delays come from the reason of the fault.
//!
//! A timer fires only at the start of a pass. So no pass tries the same work twice, and every pass
//! ends.

use std::time::Instant;

use freshet_reason::{Fault, Retry};

use crate::observation::Now;

/// The last fault of some work, and when that work is tried again.
#[derive(Debug, Clone)]
pub struct Setback {
    pub fault: Fault,
    timer: Timer,
    /// How many faults of the same retry rule came just before this one.
    repeats: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Timer {
    Running(Instant),
    Fired,
    /// Only a refresh has the work done again.
    Off,
}

impl Setback {
    /// The delay doubles with each repeat. It is shortened by up to half, so that many Components
    /// do not retry at the same moment.
    pub fn after(earlier: Option<&Self>, fault: Fault, now: Now) -> Self {
        let retry = fault.reason.retry();
        let earlier = earlier.filter(|earlier| earlier.retry() == retry);
        let repeats = earlier.map_or(0, |earlier| earlier.repeats.saturating_add(1));
        let timer = retry.delays().map_or(Timer::Off, |(first, longest)| {
            let delay = first.saturating_mul(2_u32.saturating_pow(repeats)).min(longest);
            let jitter = now.timestamp.subsec_microsecond().unsigned_abs() % 500;
            Timer::Running(now.instant + delay * (1000 - jitter) / 1000)
        });
        Self { fault, timer, repeats }
    }

    fn retry(&self) -> Retry {
        self.fault.reason.retry()
    }

    /// Whether the work must not be tried now.
    pub fn stands(&self) -> bool {
        self.timer != Timer::Fired
    }

    /// Whether no timer will ever retry the work.
    pub fn is_final(&self) -> bool {
        self.timer == Timer::Off
    }

    pub fn retry_at(&self) -> Option<Instant> {
        match self.timer {
            Timer::Running(at) => Some(at),
            Timer::Fired | Timer::Off => None,
        }
    }

    /// Lets the work be tried again, if `trigger` is enough for that.
    pub fn fire(&mut self, trigger: Trigger) {
        let fires = match (trigger, self.timer) {
            (Trigger::Refresh, _) | (Trigger::Reconnect, Timer::Running(_)) => true,
            (Trigger::Time(now), Timer::Running(at)) => at <= now,
            (_, Timer::Fired | Timer::Off) => false,
        };
        if fires {
            self.timer = Timer::Fired;
        }
    }
}

/// What may end a setback.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trigger {
    /// Ends those whose time has come.
    Time(Instant),
    /// Ends all that have a timer.
    Reconnect,
    /// Ends all.
    Refresh,
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use freshet_reason::Reason;
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn the_delay_doubles_up_to_the_longest_and_starts_again_for_another_rule() {
        let now = Now::new(Instant::now(), Timestamp::UNIX_EPOCH);
        let mut last = None;
        let mut delay = |reason| {
            let setback = Setback::after(last.as_ref(), Fault::new(reason, ""), now);
            last.insert(setback).retry_at().map(|at| (at - now.instant).as_millis())
        };
        let delays: Vec<_> = (0..40).filter_map(|_| delay(Reason::ProgramKilled)).collect();
        assert_eq!(delays[..6], [1000, 2000, 4000, 8000, 16_000, 30_000]);
        assert_eq!(delays[39], 30_000);
        assert_eq!(delay(Reason::HookRunning), Some(250));
        assert_eq!(delay(Reason::HelmFailed), None);
    }

    #[test]
    fn each_trigger_ends_only_its_own_setbacks() {
        let now = Now::new(Instant::now(), Timestamp::UNIX_EPOCH);
        let later = Trigger::Time(now.instant + Duration::from_hours(48));
        for (reason, trigger, stands) in [
            (Reason::ServerError, Trigger::Time(now.instant), true),
            (Reason::ServerError, later, false),
            (Reason::ServerError, Trigger::Reconnect, false),
            (Reason::HelmFailed, later, true),
            (Reason::HelmFailed, Trigger::Reconnect, true),
            (Reason::HelmFailed, Trigger::Refresh, false),
        ] {
            let mut setback = Setback::after(None, Fault::new(reason, ""), now);
            setback.fire(trigger);
            assert_eq!(setback.stands(), stands, "{reason} {trigger:?}");
        }
    }
}

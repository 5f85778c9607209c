//! After a restore, leaves the missing objects to the backup tool for a while. No I/O.
//!
//! Such a tool passes over an object that exists. Its copy may have what no manifest has: the CA bundle that
//! a hook has patched in, a pause, or the volume of a claim. No tool says when it has ended, so the wait lasts
//! while restored objects keep arriving in the cluster.

use std::sync::Mutex;
use std::time::Duration;

use freshet_service::sync::lock;
use tokio::time::Instant;

/// The restore counts as ended once no owner has seen an object arrive for this long.
const QUIET: Duration = Duration::from_secs(20);
const LONGEST: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(super) enum RestoreWait {
    #[default]
    NotBegun,
    Waiting {
        since: Instant,
        until: Instant,
        missing: usize,
    },
    Over,
}

impl RestoreWait {
    /// Whether to leave the `missing` objects uncreated. All owners of a cluster share `last_arrival`.
    pub fn holds(
        &mut self,
        missing: usize,
        last_arrival: &Mutex<Option<Instant>>,
        now: Instant,
    ) -> bool {
        let (since, has_news) = match *self {
            Self::NotBegun if missing > 0 => (now, true),
            Self::Waiting { since, missing: before, .. } => (since, missing < before),
            Self::NotBegun | Self::Over => return false,
        };
        let mut last_arrival = lock(last_arrival);
        let last = last_arrival.filter(|_| !has_news).unwrap_or(now);
        *last_arrival = Some(last);
        let until = (last + QUIET).min(since + LONGEST);
        let holds = missing > 0 && now < until;
        *self = if holds { Self::Waiting { since, until, missing } } else { Self::Over };
        holds
    }

    pub fn wake_at(&self) -> Option<Instant> {
        match self {
            Self::Waiting { until, .. } => Some(*until),
            Self::NotBegun | Self::Over => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_lasts_while_any_owners_objects_arrive_and_has_an_end() {
        let (start, shared) = (Instant::now(), Mutex::default());
        let at = |seconds| start + Duration::from_secs(seconds);
        let [mut first, mut second, mut third] = <[RestoreWait; 3]>::default();
        assert!(!first.holds(0, &shared, at(0)) && first.wake_at().is_none());
        assert!(first.holds(1, &shared, at(0)) && second.holds(2, &shared, at(0)));
        assert!(second.holds(1, &shared, at(15)) && first.holds(1, &shared, at(20)));
        assert_eq!(first.wake_at(), Some(at(35)));
        assert!(!first.holds(1, &shared, at(35)) && first.wake_at().is_none());
        let ends = (0..1000).find(|&n| !third.holds(1000 - n, &shared, at(100 + n as u64)));
        assert_eq!(ends, Some(600));
    }
}

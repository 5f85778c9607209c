//! When a source is asked next. It reads no clock.

use std::time::Duration;

use freshet_service::Backoff;
use tokio::time::Instant;

/// Polls come up to this fraction early, so that sources which began together drift apart.
const JITTER: f64 = 0.1;
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_mins(5);
/// A source with a short interval still backs off this far.
const LEAST_LONGEST_RETRY: Duration = Duration::from_secs(30);

pub struct Schedule {
    refetch_interval: Duration,
    /// When the bytes must next be downloaded whatever the validators say.
    refetch_at: Option<Instant>,
    last: Last,
    origin_retries: Backoff,
    cache_retries: Backoff,
}

enum Last {
    Nothing,
    Success { at: Instant, early: f64 },
    Failure { at: Instant, backoff: Duration, retry_after: Duration },
}

impl Schedule {
    pub fn new(refetch_interval: Duration) -> Self {
        Self {
            refetch_interval,
            refetch_at: None,
            last: Last::Nothing,
            origin_retries: Backoff::new(FIRST_RETRY, LONGEST_RETRY),
            cache_retries: Backoff::reconnect(),
        }
    }

    /// `None` means now.
    pub fn due(&self, interval: Duration) -> Option<Instant> {
        match self.last {
            Last::Nothing => None,
            Last::Success { at, early } => {
                let poll = at + interval.mul_f64(1.0 - early);
                Some(self.refetch_at.map_or(poll, |refetch| refetch.min(poll)))
            }
            Last::Failure { at, backoff, retry_after } => {
                Some(at + backoff.min(interval.max(LEAST_LONGEST_RETRY)).max(retry_after))
            }
        }
    }

    /// Whether the origin has asked to be left alone.
    pub fn is_held(&self, now: Instant) -> bool {
        matches!(self.last, Last::Failure { at, retry_after, .. } if now < at + retry_after)
    }

    /// `downloaded` is how long ago the head says that was. It counts only until this process has
    /// its own clock to go by, so that restarts cannot put the refetch off.
    pub fn must_refetch(&mut self, now: Instant, downloaded: Duration) -> bool {
        *self.refetch_at.get_or_insert(now + self.refetch_interval.saturating_sub(downloaded))
            <= now
    }

    /// Only a download without validators counts: the others may have come from a stale CDN.
    pub fn succeeded(&mut self, now: Instant, refetched: bool) {
        if refetched {
            self.refetch_at = Some(now + self.refetch_interval);
        }
        self.last = Last::Success { at: now, early: rand::random_range(0.0..JITTER) };
        self.origin_retries.reset();
        self.cache_retries.reset();
    }

    pub fn failed(&mut self, now: Instant, retry_after: Option<Duration>) {
        let (backoff, retry_after) =
            (self.origin_retries.next_delay(), retry_after.unwrap_or_default());
        self.last = Last::Failure { at: now, backoff, retry_after };
    }

    /// The origin was not asked, so trying again soon costs it nothing.
    pub fn cache_failed(&mut self, now: Instant) {
        let backoff = self.cache_retries.next_delay();
        self.last = Last::Failure { at: now, backoff, retry_after: Duration::ZERO };
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    const MINUTE: Duration = Duration::from_mins(1);
    const HOUR: Duration = Duration::from_hours(1);

    #[test]
    fn polls_are_spread_and_never_late() {
        let (mut schedule, now) = (Schedule::new(HOUR), Instant::now());
        assert_eq!(schedule.due(MINUTE), None);
        let waits: HashSet<_> = std::iter::repeat_with(|| {
            schedule.succeeded(now, true);
            schedule.due(MINUTE).unwrap() - now
        })
        .take(100)
        .collect();
        assert!(waits.len() > 50);
        assert!(waits.iter().all(|wait| (Duration::from_secs(54)..=MINUTE).contains(wait)));
    }

    #[test]
    fn the_refetch_comes_each_hour_whatever_the_interval_and_through_restarts() {
        let (mut schedule, now) = (Schedule::new(HOUR), Instant::now());
        assert!(!schedule.must_refetch(now, 59 * MINUTE));
        schedule.succeeded(now, false);
        assert_eq!(schedule.due(24 * HOUR), Some(now + MINUTE));
        assert!(schedule.must_refetch(now + MINUTE, Duration::ZERO));
        schedule.succeeded(now + MINUTE, true);
        assert!(!schedule.must_refetch(now + HOUR, 99 * HOUR));
    }

    #[test]
    fn failures_back_off_to_the_interval_and_a_success_starts_over() {
        let (mut schedule, now) = (Schedule::new(HOUR), Instant::now());
        let fail = |schedule: &mut Schedule| {
            schedule.failed(now, None);
            schedule.due(MINUTE).unwrap() - now
        };
        let waits: Vec<_> = (0..12).map(|_| fail(&mut schedule)).collect();
        assert!(waits.is_sorted() && waits[0] <= FIRST_RETRY && waits[11] == MINUTE, "{waits:?}");
        schedule.succeeded(now, true);
        assert!(fail(&mut schedule) <= FIRST_RETRY);
    }

    #[test]
    fn retry_after_outlasts_backoff_and_interval() {
        let (mut schedule, now) = (Schedule::new(HOUR), Instant::now());
        schedule.failed(now, Some(10 * MINUTE));
        assert_eq!(schedule.due(MINUTE), Some(now + 10 * MINUTE));
        assert!(schedule.is_held(now + 9 * MINUTE) && !schedule.is_held(now + 10 * MINUTE));
    }
}

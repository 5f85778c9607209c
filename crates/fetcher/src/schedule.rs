//! Decides when a source is polled next. The caller passes in the time.
//!
//! After a success, the next poll comes at the source's interval. After a failure, it comes after a
//! backoff, whatever the reason was, because the origin may have changed.

use std::sync::LazyLock;
use std::time::Duration;

use freshet_service::Backoff;
use tokio::time::Instant;

/// A poll comes early by up to this fraction, so that sources that began together spread out.
const JITTER: f64 = 0.08;
/// From this interval on, a poll is also moved back to a whole second. Polls that share a wake-up, and the
/// packets to the cache, cost far less than polls that come alone.
const ALIGNED_FROM: Duration = Duration::from_secs(50);
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_mins(5);
/// The backoff is capped at the source's interval, but the cap is never lower than this.
const MIN_RETRY_CEILING: Duration = Duration::from_secs(30);

pub struct Schedule {
    refetch_interval: Duration,
    /// When the next download without validators is due.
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

    /// When the next poll is due. `None` means now.
    pub fn due(&self, interval: Duration) -> Option<Instant> {
        match self.last {
            Last::Nothing => None,
            Last::Success { at, early } => {
                let poll = at + interval.mul_f64(1.0 - early);
                let poll = if interval < ALIGNED_FROM { poll } else { whole_second(poll) };
                Some(self.refetch_at.map_or(poll, |refetch| refetch.min(poll)))
            }
            Last::Failure { at, backoff, retry_after } => {
                Some(at + backoff.min(interval.max(MIN_RETRY_CEILING)).max(retry_after))
            }
        }
    }

    /// When the last fetch ended, if it succeeded.
    pub fn last_success(&self) -> Option<Instant> {
        match self.last {
            Last::Success { at, .. } => Some(at),
            Last::Nothing | Last::Failure { .. } => None,
        }
    }

    /// Whether the origin's `Retry-After` time is still running.
    pub fn is_rate_limited(&self, now: Instant) -> bool {
        matches!(self.last, Last::Failure { at, retry_after, .. } if now < at + retry_after)
    }

    /// Whether a download without validators is due.
    ///
    /// `downloaded` is the age of the last download, according to the head. It is used at the first
    /// call only, so that a restart does not postpone the refetch.
    pub fn must_refetch(&mut self, now: Instant, downloaded: Duration) -> bool {
        *self.refetch_at.get_or_insert(now + self.refetch_interval.saturating_sub(downloaded))
            <= now
    }

    /// Records a success. Only a download without validators resets the refetch timer, because a
    /// conditional request may have been answered by a stale CDN.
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

    /// Records a failure to read the head. The origin was not asked, so a quick retry costs it
    /// nothing.
    pub fn cache_failed(&mut self, now: Instant) {
        let backoff = self.cache_retries.next_delay();
        self.last = Last::Failure { at: now, backoff, retry_after: Duration::ZERO };
    }
}

fn whole_second(time: Instant) -> Instant {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    time - Duration::from_nanos(time.duration_since(*ORIGIN).subsec_nanos().into())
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
        assert!((4..=6).contains(&waits.len()), "{waits:?}");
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
        assert!(
            schedule.is_rate_limited(now + 9 * MINUTE)
                && !schedule.is_rate_limited(now + 10 * MINUTE)
        );
    }
}

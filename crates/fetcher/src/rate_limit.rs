//! Limits the rate of polls to each host, so that a restart or a new epoch does not flood an
//! origin.
//!
//! Each poll reserves the host's next time slot, and waits until that slot is near. A poll that someone
//! waits for, such as the first of a source, goes before the routine polls of its namespace.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use freshet_service::KeyedSemaphore;
use freshet_service::sync::lock;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};

/// A poll may begin this long before its slot, which allows a short burst.
const BURST: Duration = Duration::from_millis(500);

pub struct PollRateLimiter {
    gap: Duration,
    /// The next free slot of each host.
    next_slot: Mutex<HashMap<String, Instant>>,
    /// Each namespace reserves one slot of a host at a time, so that a namespace with many sources
    /// does not delay the others.
    queues: KeyedSemaphore,
}

impl PollRateLimiter {
    pub fn new(per_second: u32) -> Self {
        Self {
            gap: Duration::from_secs(1) / per_second,
            next_slot: Mutex::default(),
            queues: KeyedSemaphore::new(Semaphore::MAX_PERMITS),
        }
    }

    pub async fn wait(&self, host: &str, namespace: &str) {
        self.take_slot(host, namespace, Duration::ZERO).await;
    }

    /// Only one routine poll at a time stands in the queue of [`Self::wait`]. One that has to sleep sleeps a
    /// little longer, so that the next ones need not.
    pub async fn wait_behind_others(&self, host: &str, namespace: &str) {
        let _permit = self.queues.acquire(&format!("routine {namespace} {host}"), 1).await;
        self.take_slot(host, namespace, BURST / 2).await;
    }

    async fn take_slot(&self, host: &str, namespace: &str, extra_sleep: Duration) {
        let _permit = self.queues.acquire(&format!("{namespace} {host}"), 1).await;
        let (now, next_slot) = (Instant::now(), self.reserve(host));
        if let Some(at) = next_slot.checked_sub(BURST).filter(|at| *at > now) {
            sleep_until(at + extra_sleep).await;
        }
    }

    fn reserve(&self, host: &str) -> Instant {
        let (now, mut hosts) = (Instant::now(), lock(&self.next_slot));
        hosts.retain(|_, next_slot| *next_slot > now);
        let next_slot = hosts.entry(host.into()).or_insert(now);
        std::mem::replace(next_slot, *next_slot + self.gap)
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_crowd_is_spread_and_delays_neither_another_host_nor_another_namespace() {
        let (rate_limiter, began) = (PollRateLimiter::new(10), Instant::now());
        let callers = [("a", "crowd"); 46].into_iter().chain([("a", "other"), ("b", "crowd")]);
        let waits = join_all(callers.map(async |(host, namespace)| {
            rate_limiter.wait(host, namespace).await;
            began.elapsed().as_millis()
        }))
        .await;
        assert_eq!([waits[5], waits[6], waits[45], waits[46], waits[47]], [0, 100, 4100, 200, 0]);
    }

    #[tokio::test(start_paused = true)]
    async fn routine_polls_keep_the_rate_and_let_a_first_poll_pass() {
        let (rate_limiter, began) = (PollRateLimiter::new(100), Instant::now());
        let routine = join_all((0..1000).map(|_| rate_limiter.wait_behind_others("a", "crowd")));
        let first = async {
            rate_limiter.wait("a", "crowd").await;
            began.elapsed()
        };
        let (_, first) = tokio::join!(routine, first);
        assert!(first <= BURST, "{first:?}");
        assert!((9500..=10_000).contains(&began.elapsed().as_millis()), "{:?}", began.elapsed());
    }
}

//! Spreads the polls of one host, so that a restart or a new epoch is no stampede.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use freshet_service::KeyedSemaphore;
use freshet_service::sync::lock;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};

/// So much of the rate may be spent at once.
const BURST: Duration = Duration::from_millis(500);

pub struct Pace {
    gap: Duration,
    /// By host: when all that has been let through is paid for.
    paid_at: Mutex<HashMap<String, Instant>>,
    /// Namespaces take turns, so that one with many sources delays no other.
    lanes: KeyedSemaphore,
}

impl Pace {
    pub fn new(per_second: u32) -> Self {
        Self {
            gap: Duration::from_secs(1) / per_second,
            paid_at: Mutex::default(),
            lanes: KeyedSemaphore::new(Semaphore::MAX_PERMITS),
        }
    }

    pub async fn wait(&self, host: &str, namespace: &str) {
        let _turn = self.lanes.acquire(&format!("{namespace} {host}"), 1).await;
        let (now, paid_at) = (Instant::now(), self.reserve(host));
        if let Some(at) = paid_at.checked_sub(BURST).filter(|at| *at > now) {
            sleep_until(at).await;
        }
    }

    fn reserve(&self, host: &str) -> Instant {
        let (now, mut hosts) = (Instant::now(), lock(&self.paid_at));
        hosts.retain(|_, paid_at| *paid_at > now);
        let paid_at = hosts.entry(host.into()).or_insert(now);
        std::mem::replace(paid_at, *paid_at + self.gap)
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_crowd_is_spread_and_delays_neither_another_host_nor_another_namespace() {
        let (pace, began) = (Pace::new(10), Instant::now());
        let callers = [("a", "crowd"); 46].into_iter().chain([("a", "other"), ("b", "crowd")]);
        let waits = join_all(callers.map(async |(host, namespace)| {
            pace.wait(host, namespace).await;
            began.elapsed().as_millis()
        }))
        .await;
        assert_eq!([waits[5], waits[6], waits[45], waits[46], waits[47]], [0, 100, 4100, 200, 0]);
    }
}

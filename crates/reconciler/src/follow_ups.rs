//! Makes the statuses that only name a new commit wait behind the work that the commit brings.
//!
//! A commit to a repository wakes all of its Components, and mostly changes one. Each of the others writes a
//! status. A thousand of those would fill the API server's queue before the changed Component is even found.

use std::time::Duration;

use freshet_api::ComponentStatus;
use freshet_service::{KeyedPermit, KeyedSemaphore};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout_at};

/// How many such statuses of one namespace are written at once.
const CONCURRENCY: usize = 6;
/// How long they wait for the searches to end. In a busy cluster, some search is always running.
pub const PATIENCE: Duration = Duration::from_secs(2);

pub struct FollowUps {
    /// Has one receiver for each search for a read set.
    searches: watch::Sender<()>,
    turns: KeyedSemaphore,
}

impl FollowUps {
    pub fn new() -> Self {
        Self {
            searches: watch::Sender::new(()),
            turns: KeyedSemaphore::new(Semaphore::MAX_PERMITS),
        }
    }

    /// Holds the statuses back until the result is dropped.
    pub fn begin_search(&self) -> impl Sized + use<> {
        self.searches.subscribe()
    }

    pub async fn turn(&self, namespace: &str, since: Instant) -> KeyedPermit {
        let _ = timeout_at(since + PATIENCE, self.searches.closed()).await;
        self.turns.acquire(namespace, CONCURRENCY).await
    }
}

/// Whether the two statuses answer the same requests, and say the same of the Component's state.
pub fn has_same_verdicts(before: &ComponentStatus, after: &ComponentStatus) -> bool {
    let [before, after] = [before, after].map(|it| {
        let conditions: Vec<_> = it.conditions.iter().map(|it| (&it.status, &it.reason)).collect();
        let revision = it.history.first().map(|entry| entry.revision);
        (it.observed_generation, &it.last_handled_refresh, revision, conditions)
    });
    before == after
}

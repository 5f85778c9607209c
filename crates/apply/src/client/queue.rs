//! The queues in which requests wait, so that a busy namespace delays only itself.
//!
//! A request on an owner's behalf waits with the others of its account's namespace. A request that
//! the process makes for itself, such as the write of a record, a status or an Event, waits in the
//! [`RequestQueue`] of the task that makes it.

use std::sync::Arc;

use freshet_service::{KeyedPermit, KeyedSemaphore};

use super::Identity;

/// The most requests in flight that the process makes for itself.
const OWN_CONCURRENCY: usize = 64;
/// The share of `OWN_CONCURRENCY` for one trusted namespace, and for work of no namespace.
const OWN_TRUSTED_CONCURRENCY: usize = 32;
/// The share of `OWN_CONCURRENCY` for any other namespace.
const OWN_TENANT_CONCURRENCY: usize = 8;
/// The most requests in flight on behalf of all owners together.
const OWNERS_CONCURRENCY: usize = 256;
/// The share of `OWNERS_CONCURRENCY` for requests with the process's own identity.
const TRUSTED_CONCURRENCY: usize = 192;
/// The share of `OWNERS_CONCURRENCY` for the accounts of one namespace.
const TENANT_CONCURRENCY: usize = 48;

tokio::task_local! {
    static CURRENT: RequestQueue;
}

/// The namespace for which a task makes requests with the process's own rights.
#[derive(Debug, Clone)]
pub struct RequestQueue {
    namespace: Arc<str>,
    limit: usize,
}

impl RequestQueue {
    /// The queue of `namespace`. A trusted namespace has more requests in flight.
    pub fn of(namespace: &str, is_trusted: bool) -> Self {
        let limit = if is_trusted { OWN_TRUSTED_CONCURRENCY } else { OWN_TENANT_CONCURRENCY };
        Self { namespace: namespace.into(), limit }
    }

    /// The queue of this task. A task that it spawns does not inherit the queue.
    pub fn current() -> Self {
        CURRENT.try_with(Clone::clone).unwrap_or_else(|_| Self::of("", true))
    }

    /// Runs `work`, whose requests wait in this queue.
    pub fn run<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }
}

#[derive(Clone, Copy)]
enum Purpose {
    Own,
    /// All owners wait for the answer, so the request must not wait behind a namespace's others.
    Discovery,
    Owner,
}

/// The limits on one client's requests in flight. Clones share them.
#[derive(Clone)]
pub struct InFlight {
    own: Arc<KeyedSemaphore>,
    /// A separate limit for requests on an owner's behalf, which a slow webhook can delay. Writes
    /// of records and statuses do not wait behind those.
    for_owners: Arc<KeyedSemaphore>,
    purpose: Purpose,
}

impl InFlight {
    pub fn new() -> Self {
        Self {
            own: KeyedSemaphore::new(OWN_CONCURRENCY).into(),
            for_owners: KeyedSemaphore::new(OWNERS_CONCURRENCY).into(),
            purpose: Purpose::Own,
        }
    }

    pub fn for_owner(&self) -> Self {
        Self { purpose: Purpose::Owner, ..self.clone() }
    }

    pub fn for_discovery(&self) -> Self {
        Self { purpose: Purpose::Discovery, ..self.clone() }
    }

    pub async fn acquire(&self, identity: &Identity) -> KeyedPermit {
        match (self.purpose, identity) {
            (_, Identity::ServiceAccount { namespace, .. }) => {
                self.for_owners.acquire(namespace, TENANT_CONCURRENCY).await
            }
            (Purpose::Owner, _) => self.for_owners.acquire("", TRUSTED_CONCURRENCY).await,
            (Purpose::Own, _) => {
                let RequestQueue { namespace, limit } = RequestQueue::current();
                self.own.acquire(&namespace, limit).await
            }
            (Purpose::Discovery, _) => {
                let key = format!("{} discovery", RequestQueue::current().namespace);
                self.own.acquire(&key, OWN_TENANT_CONCURRENCY).await
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_namespace_with_a_full_queue_delays_no_other_and_no_discovery() {
        let own = InFlight::new();
        let ask = |in_flight: &InFlight, namespace, is_trusted| {
            let request = in_flight.acquire(&Identity::Own);
            RequestQueue::of(namespace, is_trusted).run(request).now_or_never()
        };
        let fill = |namespace, is_trusted| -> Vec<_> {
            std::iter::from_fn(|| ask(&own, namespace, is_trusted)).collect()
        };
        let full = [fill("crowd", false), fill("platform", true)];
        assert_eq!(full.each_ref().map(Vec::len), [8, 32]);
        assert!(ask(&own, "other", false).is_some());
        assert!(ask(&own.for_discovery(), "crowd", false).is_some());
        assert!(own.acquire(&Identity::Own).now_or_never().is_some());
    }
}

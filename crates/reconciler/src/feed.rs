//! The reconciler's view of remote sources.
//!
//! Workers subscribe to sources. `tracking` tells the fetchers about them, and gets the result of each
//! fetch back. `heads` follows the cache's change stream. Both write to the `index`, which wakes the
//! workers. `retention` keeps the content of their revisions in the cache.

mod heads;
mod index;
mod retention;
mod tracking;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use freshet_apply::{Cluster, Owner};
use freshet_proto::{CacheClient, Digest, Replicas, SourceId, v1};
use freshet_service::sync::lock;
use freshet_service::{ReadinessCounter, ServiceHost};
use tokio::sync::Notify;

pub use self::index::{Generation, SourceStatus, to_head};
use self::index::{MemberId, SourceIndex};
use crate::budgets::{Budgets, PollClaim};

/// Changes that follow each other within this time reach the fetchers together. A source's message
/// names all its Components, so it must not be built for each of a thousand that join.
const ANNOUNCE_PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone, Default)]
pub struct Feed(Arc<Mutex<SourceIndex>>);

impl Feed {
    /// `shard` is the same for reconcilers that stand in for each other, and otherwise empty.
    pub fn start(
        cache: &CacheClient,
        fetchers: Replicas,
        shard: String,
        (cluster, namespace): (&Cluster, &str),
        host: &ServiceHost,
    ) -> Self {
        let feed = Self::default();
        let lost = Arc::new(Notify::new());
        let gate = host.readiness_gate("cache");
        let lag = heads::Lag::new(host.metrics());
        host.spawn(
            heads::Watcher {
                feed: feed.clone(),
                cache: cache.clone(),
                gate,
                lag,
                lost: lost.clone(),
            }
            .run(),
        );
        let tracker = tracking::Tracker {
            feed: feed.clone(),
            shard,
            answering: ReadinessCounter::new(host.readiness_gate("fetcher")).into(),
        };
        host.spawn(fetchers.run_each(move |fetcher| tracker.clone().run(fetcher)));
        let (cache, cluster, namespace) = (cache.clone(), cluster.clone(), namespace.into());
        host.spawn(
            retention::Retention { feed: feed.clone(), cache, cluster, namespace, lost }.run(),
        );
        host.spawn(feed.clone().announce_changes());
        feed
    }

    async fn announce_changes(self) {
        let changed = lock(&self.0).changed();
        loop {
            changed.notified().await;
            lock(&self.0).announce();
            tokio::time::sleep(ANNOUNCE_PAUSE).await;
        }
    }

    /// Whether every Component that existed at the start of this term has subscribed.
    pub fn set_complete(&self, complete: bool) {
        lock(&self.0).set_complete(complete);
    }

    /// `source` has this Component's settings. The index merges those of all subscribers.
    pub fn subscribe(
        &self,
        id: SourceId,
        mut source: v1::Source,
        wake: Arc<Notify>,
        budgets: &Budgets,
    ) -> Subscription {
        let tenant = source.components.first().filter(|_| !source.trusted);
        let mut polls = tenant
            .and_then(|component| component.split('/').next())
            .map(|namespace| PollClaim::new(budgets.clone(), namespace, id.clone(), wake.clone()));
        if let Some(polls) = &mut polls {
            source.interval_millis = polls.ask(source.interval_millis);
        }
        let member = lock(&self.0).join(&id, source, wake);
        Subscription { feed: self.clone(), id, member, polls: polls.map(|it| Box::new(it.into())) }
    }
}

/// One Component's interest in one source. The source is tracked while it has any.
pub struct Subscription {
    feed: Feed,
    id: SourceId,
    member: MemberId,
    /// `None` in a trusted namespace.
    polls: Option<Box<Mutex<PollClaim>>>,
}

impl Subscription {
    pub fn id(&self) -> &SourceId {
        &self.id
    }

    /// Whether the source is polled less often than was asked for, because of the namespace's budget.
    pub fn is_slowed(&self) -> bool {
        self.polls.as_ref().is_some_and(|polls| lock(polls).is_refused())
    }

    pub fn update(&self, mut source: v1::Source) {
        if let Some(polls) = &self.polls {
            source.interval_millis = lock(polls).ask(source.interval_millis);
        }
        lock(&self.feed.0).update(&self.id, self.member, source);
    }

    /// Takes the token of `identity`, if the source logs in as the same ServiceAccount.
    pub fn renew(&self, identity: &v1::WorkloadIdentity) {
        lock(&self.feed.0).renew(&self.id, self.member, identity);
    }

    /// Asks for an unconditional fetch. Once it has ended, [`SourceStatus::answered`] is at least the
    /// returned generation.
    pub fn refresh(&self) -> Generation {
        lock(&self.feed.0).refresh(&self.id, self.member)
    }

    /// Makes the cache keep these blobs, even if they are no longer recent heads.
    pub fn retain(&self, owner: Owner, digests: Vec<Digest>) {
        lock(&self.feed.0).retain(&self.id, self.member, owner, digests);
    }

    pub fn status(&self) -> SourceStatus {
        lock(&self.feed.0).status(&self.id, self.member)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        lock(&self.feed.0).leave(&self.id, self.member);
    }
}

fn ended() -> tonic::Status {
    tonic::Status::unavailable("the server closed the stream")
}

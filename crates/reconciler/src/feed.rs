//! The reconciler's view of remote sources: heads from the cache, and answers from the fetcher.

mod board;
mod heads;
mod retention;
mod tracking;

use std::sync::{Arc, Mutex};

use freshet_apply::{Cluster, Owner};
use freshet_proto::{CacheClient, Digest, Replicas, SourceId, v1};
use freshet_service::sync::lock;
use freshet_service::{Host, Tally};
use tokio::sync::Notify;

use self::board::{Board, MemberId};
pub use self::board::{Generation, Health, Offer, Standing};

#[derive(Clone, Default)]
pub struct Feed(Arc<Mutex<Board>>);

impl Feed {
    /// `shard` is the same for reconcilers that stand in for each other, and else empty.
    pub fn start(
        cache: &CacheClient,
        fetchers: Replicas,
        shard: String,
        (cluster, namespace): (&Cluster, &str),
        host: &Host,
    ) -> Self {
        let (feed, lost) = (Self::default(), Arc::new(Notify::new()));
        let (gate, lag) = (host.gate("cache"), heads::Lag::new(host.metrics()));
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
            answering: Tally::new(host.gate("fetcher")).into(),
        };
        host.spawn(fetchers.run_each(move |fetcher| tracker.clone().run(fetcher)));
        let (cache, cluster, namespace) = (cache.clone(), cluster.clone(), namespace.into());
        host.spawn(retention::Keeper { feed: feed.clone(), cache, cluster, namespace, lost }.run());
        feed
    }

    /// Whether every Component that existed at the start of this term has subscribed.
    pub fn set_complete(&self, complete: bool) {
        lock(&self.0).set_complete(complete);
    }

    /// `source` is as this Component alone wants it.
    pub fn subscribe(&self, id: SourceId, source: v1::Source, wake: Arc<Notify>) -> Subscription {
        let member = lock(&self.0).join(&id, source, wake);
        Subscription { feed: self.clone(), id, member }
    }
}

/// One Component's interest in one source. The source is tracked while it has any.
pub struct Subscription {
    feed: Feed,
    id: SourceId,
    member: MemberId,
}

impl Subscription {
    pub fn id(&self) -> &SourceId {
        &self.id
    }

    pub fn update(&self, source: v1::Source) {
        lock(&self.feed.0).update(&self.id, self.member, source);
    }

    /// Asks for a fetch with no validators. [`Standing::answered`] reaches the result once it ends.
    pub fn refresh(&self) -> Generation {
        lock(&self.feed.0).refresh(&self.id)
    }

    /// Has the cache keep these blobs, whether or not they are recent heads.
    pub fn retain(&self, owner: Owner, digests: Vec<Digest>) {
        lock(&self.feed.0).retain(&self.id, self.member, owner, digests);
    }

    pub fn standing(&self) -> Standing {
        lock(&self.feed.0).standing(&self.id, self.member)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        lock(&self.feed.0).leave(&self.id, self.member);
    }
}

fn ended() -> tonic::Status {
    tonic::Status::unavailable("it ended the stream")
}

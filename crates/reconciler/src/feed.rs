//! The reconciler's view of remote sources: heads from the cache, and answers from the fetcher.

mod board;
mod links;

use std::sync::{Arc, Mutex};

use freshet_proto::{CacheClient, Digest, Endpoint, SourceId, v1};
use freshet_service::Host;
use freshet_service::sync::lock;
use tokio::sync::Notify;

use self::board::{Board, MemberId};
pub use self::board::{Generation, Health, Offer, Standing};

#[derive(Clone, Default)]
pub struct Feed(Arc<Mutex<Board>>);

impl Feed {
    pub fn start(
        cache: &CacheClient,
        cache_url: Endpoint,
        fetchers: Vec<Endpoint>,
        host: &Host,
    ) -> Self {
        let feed = Self::default();
        host.spawn(links::watch(
            feed.clone(),
            cache.clone(),
            cache_url,
            host.gate("cache"),
            links::Lag::new(host.metrics()),
        ));
        host.spawn(links::track(feed.clone(), fetchers, host.gate("fetcher")));
        host.spawn(links::retain(feed.clone(), cache.clone()));
        feed
    }

    /// Says that every Component which existed at the start has subscribed.
    pub fn set_complete(&self) {
        lock(&self.0).set_complete();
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
    pub fn retain(&self, digests: Vec<Digest>) {
        lock(&self.feed.0).retain(&self.id, self.member, digests);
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

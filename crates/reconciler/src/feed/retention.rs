//! Keeps the blobs of revisions in the cache, and puts back those that it has lost.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use freshet_apply::{Cluster, Owner};
use freshet_proto::{CacheClient, Digest};
use freshet_reason::Reason;
use freshet_record::RecordReader;
use freshet_service::sync::lock;
use tokio::sync::Notify;

use super::Feed;

const BATCH: usize = 1000;
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_mins(10);
/// The fetchers refill the heads' blobs meanwhile, at no cost to the API server.
const PAUSE_AFTER_LOSS: Duration = Duration::from_secs(2);

pub struct Retention {
    pub feed: Feed,
    pub cache: CacheClient,
    pub cluster: Cluster,
    /// The namespace of the records.
    pub namespace: String,
    pub lost: Arc<Notify>,
}

impl Retention {
    /// Renews the blobs several times within their lifetime.
    pub async fn run(self) {
        let (mut pause, mut gone, mut failures) = (SHORTEST_PAUSE, BTreeSet::new(), 0);
        loop {
            if tokio::time::timeout(pause, self.lost.notified()).await.is_ok() {
                tokio::time::sleep(PAUSE_AFTER_LOSS).await;
            }
            (pause, failures) = match self.renew(&mut gone).await {
                Some(lifetime) => ((lifetime / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE), 0),
                None => (PAUSE_AFTER_LOSS * (1 << failures), (failures + 1).min(5)),
            };
        }
    }

    /// Returns the lifetime of the blobs. `gone` are the lost blobs that no record has either. Those
    /// are not looked for again.
    async fn renew(&self, gone: &mut BTreeSet<Digest>) -> Option<Duration> {
        let holders = lock(&self.feed.0).retained();
        gone.retain(|digest| holders.contains_key(digest));
        let (digests, mut lifetime) = (holders.keys().copied().collect::<Vec<_>>(), None);
        // With nothing to renew, one empty call still learns the lifetime.
        for batch in digests.chunks(BATCH).chain(digests.is_empty().then_some(&[][..])) {
            let (renewed, missing) = self.cache.retain(batch).await.ok()?;
            lifetime = Some(renewed);
            // One at a time, so that a loss does not flood the API server.
            for (digest, owner) in missing.iter().filter_map(|digest| holders.get_key_value(digest))
            {
                if !gone.contains(digest) && !self.put_back(*digest, owner).await? {
                    gone.insert(*digest);
                }
            }
        }
        lifetime
    }

    /// False if the record lacks the blob. `None` if a later try may succeed.
    async fn put_back(&self, digest: Digest, owner: &Owner) -> Option<bool> {
        let read = async {
            RecordReader::open(&self.cluster, &self.namespace, owner.clone())
                .await?
                .content(digest)
                .await
        };
        let blob = match read.await {
            Ok(Some(blob)) => blob,
            Err(fault) if fault.reason == Reason::RecordUnavailable => return None,
            _ => return Some(false),
        };
        self.cache.put_blob(digest, blob).await.ok()?;
        tracing::info!(component = owner.name, %digest, "put a blob back into the cache");
        Some(true)
    }
}

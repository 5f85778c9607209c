//! Stands in for a watch while the API server's watch cache is ahead of etcd.
//!
//! That happens if etcd is restored and the API server keeps running. A watch would then replay the
//! changes that the restore has undone, and miss all new ones until etcd reaches the cache's revision.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{ListWatch, WatchEvent};
use crate::ApiError;
use crate::live::version_of;

const SHORTEST_PAUSE: Duration = Duration::from_secs(3);
/// The pause is this many times as long as the requests took, so a large list is made less often.
const PAUSE_FACTOR: u32 = 10;

impl ListWatch {
    /// Reports a new list whenever an object has changed. Returns once a watch can be trusted.
    pub(super) async fn poll_while_cache_is_ahead(
        &self,
        on_event: &mut (impl FnMut(WatchEvent<'_>) + Send),
    ) -> Result<(), ApiError> {
        let collection = self.path.split('?').next().unwrap_or_default();
        let mut reported = None;
        loop {
            let began = Instant::now();
            if !self.is_cache_ahead(collection).await? {
                // The server may have been restarted for another restore, and no watch of ours has broken.
                if reported.is_some() {
                    self.client.continuity.doubt();
                }
                return Ok(());
            }
            if reported.is_none() {
                tracing::warn!(
                    collection,
                    "the API server's watch cache is ahead of etcd, so Freshet lists in place of \
                     watching; restart every API server"
                );
            }
            let mut versions = DefaultHasher::new();
            let on_item = |item: Value| {
                (item["metadata"]["uid"].as_str(), version_of(&item)).hash(&mut versions);
            };
            self.client.list(&self.path, true, on_item).await?;
            if reported.replace(versions.finish()) != reported {
                self.list(on_event).await?;
            }
            if self.is_heartbeat {
                // With no watch of the Leases that could break, the other watches raise the doubts.
                self.client.continuity.set_has_heartbeat(false);
            }
            sleep(SHORTEST_PAUSE.max(began.elapsed() * PAUSE_FACTOR)).await;
        }
    }

    /// The cache is asked first, so that a write between the two requests does not put it ahead.
    async fn is_cache_ahead(&self, collection: &str) -> Result<bool, ApiError> {
        // The cache ignores a limit, so the selector keeps its answer small.
        let cached = format!("{collection}?resourceVersion=0&fieldSelector=metadata.name%3D-");
        let cached = match self.client.metadata_page(&cached).await {
            Err(error) if error.code() == Some(400) => return Ok(false),
            cached => cached?,
        };
        let stored = self.client.metadata_page(&format!("{collection}?limit=1")).await?;
        Ok(version_of(&cached) > version_of(&stored))
    }
}

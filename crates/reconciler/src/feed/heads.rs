//! Follows the change stream of whichever cache answers, and writes each head to the index.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use freshet_proto::v1::watch_response::Event;
use freshet_proto::{CacheClient, status_message, v1};
use freshet_reason::{Fault, Reason};
use freshet_service::metrics::catalog::{STREAM_LAG, STREAM_SILENCE};
use freshet_service::metrics::{Metrics, Sample, Timings};
use freshet_service::sync::lock;
use freshet_service::{Backoff, ReadinessGate};
use tokio::sync::Notify;
use tonic::Status;

use super::Feed;
use super::index::Service;

/// Bookmarks come far more often. A stream that is silent for this long is opened again.
const IDLE_LIMIT: Duration = Duration::from_mins(2);

/// How far the change stream is behind.
pub struct Lag {
    of_changes: Timings,
    heard_at: Arc<Mutex<Instant>>,
}

impl Lag {
    pub fn new(metrics: &Metrics) -> Self {
        let heard_at = Arc::new(Mutex::new(Instant::now()));
        let shown = heard_at.clone();
        metrics.gauges(STREAM_SILENCE.name, STREAM_SILENCE.help, move || {
            vec![Sample::new([], lock(&shown).elapsed().as_secs_f64())]
        });
        let of_changes = metrics.timings(STREAM_LAG.name, STREAM_LAG.help);
        Self { of_changes, heard_at }
    }

    fn observe(&self, message: &v1::WatchResponse) {
        *lock(&self.heard_at) = Instant::now();
        if let Some(Event::Change(v1::Change { head: Some(head), .. })) = &message.event
            && let Some(Ok(changed_at)) = head.changed_at.map(SystemTime::try_from)
        {
            self.of_changes.observe(changed_at.elapsed().unwrap_or_default());
        }
    }
}

pub struct Watcher {
    pub feed: Feed,
    pub cache: CacheClient,
    pub gate: ReadinessGate,
    pub lag: Lag,
    /// Notified of each snapshot after the first, because the cache may have lost blobs.
    pub lost: Arc<Notify>,
}

impl Watcher {
    pub async fn run(self) {
        let mut cursor = String::new();
        let mut backoff = Backoff::reconnect();
        let mut is_first = true;
        loop {
            let mut replica = None;
            let was_first = std::mem::take(&mut is_first);
            let follow = async {
                let stream = self.cache.watch(cursor.clone()).await;
                replica = self.cache.current_replica();
                self.follow(stream?, &mut cursor, &mut backoff).await
            };
            let ended = follow.await;
            let Some(replica) = replica else { return };
            self.cache.demote(&replica);
            if let Err(status) = ended
                && (self.gate.set(false) || was_first)
            {
                let fault = Fault::new(
                    Reason::CacheUnavailable,
                    format!("cannot use the cache at {replica}: {}", status_message(&status)),
                );
                tracing::warn!("{fault}");
                lock(&self.feed.0).set_outage(Service::Cache, Some(fault));
            }
            backoff.wait().await;
        }
    }

    /// Returns `Ok` if this cache seems to use another store than the fetchers' cache does.
    async fn follow(
        &self,
        mut stream: tonic::Streaming<v1::WatchResponse>,
        cursor: &mut String,
        backoff: &mut Backoff,
    ) -> Result<(), Status> {
        let mut pages = Vec::new();
        loop {
            let message = tokio::time::timeout(IDLE_LIMIT, stream.message()).await;
            let message = message
                .map_err(|_| {
                    Status::unavailable("the cache stopped sending changes and bookmarks")
                })??
                .ok_or_else(super::ended)?;
            self.lag.observe(&message);
            let mut index = lock(&self.feed.0);
            match message.event {
                Some(Event::Snapshot(page)) => {
                    pages.extend(page.heads);
                    if !page.last {
                        continue;
                    }
                    index.on_snapshot(
                        message.position.unwrap_or_default().epoch,
                        std::mem::take(&mut pages),
                    );
                    if !cursor.is_empty() {
                        self.lost.notify_one();
                    }
                }
                Some(Event::Change(change)) => index.on_change(change),
                Some(Event::Bookmark(_)) if index.take_epoch_mismatch() => return Ok(()),
                Some(Event::Bookmark(_)) | None => {}
            }
            *cursor = message.cursor;
            if self.gate.set(true) {
                backoff.reset();
                index.set_outage(Service::Cache, None);
            }
        }
    }
}

//! The change stream, from whichever cache answers.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use freshet_proto::v1::watch_response::Event;
use freshet_proto::{CACHE_UNAVAILABLE, CacheClient, describe, v1};
use freshet_service::metrics::{Metrics, Sample, Timings};
use freshet_service::sync::lock;
use freshet_service::{Backoff, Gate};
use tokio::sync::Notify;
use tonic::Status;

use super::Feed;
use super::board::Link;
use crate::Problem;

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
        metrics.gauges(
            "freshet_stream_silence_seconds",
            "Time since the change stream last brought a change or a bookmark",
            move || vec![Sample::new([], lock(&shown).elapsed().as_secs_f64())],
        );
        let of_changes = metrics.timings(
            "freshet_stream_lag_seconds",
            "Time from the cache taking a change until the reconciler heard of it",
        );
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
    pub gate: Gate,
    pub lag: Lag,
    /// Told of each snapshot but the first, since the cache may have lost blobs.
    pub lost: Arc<Notify>,
}

impl Watcher {
    pub async fn run(self) {
        let (mut cursor, mut backoff, mut is_first) = (String::new(), Backoff::reconnect(), true);
        loop {
            let (mut replica, was_first) = (None, std::mem::take(&mut is_first));
            let follow = async {
                let stream = self.cache.watch(cursor.clone()).await;
                replica = self.cache.in_use();
                self.follow(stream?, &mut cursor, &mut backoff).await
            };
            let ended = follow.await;
            let Some(replica) = replica else { return };
            self.cache.avoid(&replica);
            if let Err(status) = ended
                && (self.gate.set(false) || was_first)
            {
                let problem = Problem::new(
                    CACHE_UNAVAILABLE,
                    format!("cannot use the cache at {replica}: {}", describe(&status)),
                );
                tracing::warn!("{problem}");
                lock(&self.feed.0).set_outage(Link::Cache, Some(problem));
            }
            backoff.wait().await;
        }
    }

    /// It ends with no error if this cache seems to have another store than the fetchers' has.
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
                .map_err(|_| Status::unavailable("it fell silent"))??
                .ok_or_else(super::ended)?;
            self.lag.observe(&message);
            let mut board = lock(&self.feed.0);
            match message.event {
                Some(Event::Snapshot(page)) => {
                    pages.extend(page.heads);
                    if !page.last {
                        continue;
                    }
                    board.on_snapshot(
                        message.position.unwrap_or_default().epoch,
                        std::mem::take(&mut pages),
                    );
                    if !cursor.is_empty() {
                        self.lost.notify_one();
                    }
                }
                Some(Event::Change(change)) => board.on_change(change),
                Some(Event::Bookmark(_)) if board.take_astray() => return Ok(()),
                Some(Event::Bookmark(_)) | None => {}
            }
            *cursor = message.cursor;
            if self.gate.set(true) {
                backoff.reset();
                board.set_outage(Link::Cache, None);
            }
        }
    }
}

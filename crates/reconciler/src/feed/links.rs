//! The streams to the cache and the fetcher, each opened again for as long as the process lives.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use freshet_proto::v1::track_request::Message;
use freshet_proto::v1::watch_response::Event;
use freshet_proto::{CACHE_UNAVAILABLE, CacheClient, Endpoint, FetcherClient, describe, v1};
use freshet_service::metrics::{Metrics, Sample, Timings};
use freshet_service::mirror::{self, Edit};
use freshet_service::sync::lock;
use freshet_service::{Backoff, Gate};
use futures::StreamExt;
use tonic::Status;

use super::Feed;
use super::board::Link;
use crate::Problem;

/// Bookmarks come far more often. A stream that is silent for this long is opened again.
const WATCH_IDLE_LIMIT: Duration = Duration::from_mins(2);
const RETAIN_BATCH: usize = 1000;

/// Whether one link is up: for readiness, the log and the workers.
struct LinkState {
    feed: Feed,
    link: Link,
    gate: Gate,
    backoff: Backoff,
    up: Option<bool>,
}

impl LinkState {
    fn new(feed: &Feed, link: Link, gate: Gate) -> Self {
        Self { feed: feed.clone(), link, gate, backoff: Backoff::reconnect(), up: None }
    }

    fn set_up(&mut self) {
        if self.up.replace(true) != Some(true) {
            self.gate.set(true);
            self.backoff.reset();
            lock(&self.feed.0).set_outage(self.link, None);
        }
    }

    async fn set_down_and_wait(&mut self, url: &Endpoint, status: &Status) {
        let (reason, service) = match self.link {
            Link::Cache => (CACHE_UNAVAILABLE, "cache"),
            Link::Fetcher => ("FetcherUnavailable", "fetcher"),
        };
        if self.up.replace(false) != Some(false) {
            let problem = Problem::new(
                reason,
                format!("cannot use the {service} at {url}: {}", describe(status)),
            );
            tracing::warn!("{problem}");
            self.gate.set(false);
            lock(&self.feed.0).set_outage(self.link, Some(problem));
        }
        self.backoff.wait().await;
    }
}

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

pub async fn watch(feed: Feed, cache: CacheClient, url: Endpoint, gate: Gate, lag: Lag) {
    let mut state = LinkState::new(&feed, Link::Cache, gate);
    let mut cursor = String::new();
    loop {
        let Err(status) = follow(&cache, &mut cursor, &mut state, &lag).await;
        state.set_down_and_wait(&url, &status).await;
    }
}

async fn follow(
    cache: &CacheClient,
    cursor: &mut String,
    state: &mut LinkState,
    lag: &Lag,
) -> Result<Infallible, Status> {
    let mut stream = cache.watch(cursor.clone()).await?;
    let mut pages = Vec::new();
    loop {
        let message = tokio::time::timeout(WATCH_IDLE_LIMIT, stream.message()).await;
        let message =
            message.map_err(|_| Status::unavailable("it fell silent"))??.ok_or_else(ended)?;
        lag.observe(&message);
        match message.event {
            Some(Event::Snapshot(page)) => {
                pages.extend(page.heads);
                if !page.last {
                    continue;
                }
                let epoch = message.position.unwrap_or_default().epoch;
                lock(&state.feed.0).on_snapshot(epoch, std::mem::take(&mut pages));
            }
            Some(Event::Change(change)) => lock(&state.feed.0).on_change(change),
            Some(Event::Bookmark(_)) | None => {}
        }
        *cursor = message.cursor;
        state.set_up();
    }
}

pub async fn track(feed: Feed, urls: Vec<Endpoint>, gate: Gate) {
    let mut state = LinkState::new(&feed, Link::Fetcher, gate);
    for url in urls.iter().cycle() {
        let Err(status) = track_at(url, &mut state).await;
        state.set_down_and_wait(url, &status).await;
    }
}

async fn track_at(url: &Endpoint, state: &mut LinkState) -> Result<Infallible, Status> {
    let wanted = lock(&state.feed.0).wanted();
    let requests = mirror::edits(wanted).map(|edit| v1::TrackRequest {
        message: Some(match edit {
            Edit::Put(_, source) => Message::Put(Arc::unwrap_or_clone(source)),
            Edit::Drop(id) => Message::Drop(id.to_string()),
            Edit::Complete(complete) => Message::Complete(complete),
        }),
    });
    let mut answers = FetcherClient::new(url).track(requests).await?;
    state.set_up();
    loop {
        let answer = answers.message().await?.ok_or_else(ended)?;
        lock(&state.feed.0).on_answer(answer);
    }
}

/// Renews the blobs of applied revisions, several times in each of their lifetimes.
pub async fn retain(feed: Feed, cache: CacheClient) {
    let (shortest, longest) = (Duration::from_millis(250), Duration::from_mins(10));
    let mut pause = shortest;
    loop {
        tokio::time::sleep(pause).await;
        let digests = Vec::from_iter(lock(&feed.0).retained());
        // With nothing to renew, one empty call still learns the lifetime.
        for batch in digests.chunks(RETAIN_BATCH).chain(digests.is_empty().then_some(&[][..])) {
            pause = match cache.retain(batch).await {
                Ok(lifetime) => (lifetime / 4).clamp(shortest, longest),
                Err(_) => Duration::from_secs(2),
            };
        }
    }
}

fn ended() -> Status {
    Status::unavailable("it ended the stream")
}

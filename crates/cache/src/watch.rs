//! One subscriber's stream.
//!
//! It catches up from the store, then takes the tail's news for as long as each change is the very
//! next one. Anything else sends it back to the store, so a slow subscriber holds no queue of its own.

use std::sync::Arc;
use std::time::Duration;

use freshet_proto::v1::watch_response::Event;
use freshet_proto::v1::{Bookmark, Position, Snapshot, WatchResponse};
use freshet_service::grpc::shutting_down;
use futures::{Stream, StreamExt};
use tokio::sync::mpsc::error::SendTimeoutError;
use tokio::sync::{broadcast, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use crate::Args;
use crate::store::Store;
use crate::tail::{News, PAGE, Tail};

/// Messages that wait for one subscriber.
const QUEUE: usize = 4;

pub fn stream(
    store: Arc<dyn Store>,
    tail: &Tail,
    cursor: Option<Position>,
    args: &Args,
) -> impl Stream<Item = Result<WatchResponse, Status>> + use<> {
    let (out, stream) = mpsc::channel(QUEUE);
    let Args { bookmark_interval, subscriber_timeout: patience, .. } = *args;
    // Subscribed before the store is read, so that no change falls between the two.
    let subscriber = Subscriber { store, news: tail.subscribe(), out, bookmark_interval, patience };
    let task = AbortOnDropHandle::new(tokio::spawn(subscriber.run(cursor)));
    let end = async { Err(task.await.map_or_else(|_| shutting_down(), |Err(status)| status)) };
    ReceiverStream::new(stream).map(Ok).chain(futures::stream::once(end))
}

struct Subscriber {
    store: Arc<dyn Store>,
    news: broadcast::Receiver<News>,
    out: mpsc::Sender<WatchResponse>,
    bookmark_interval: Duration,
    patience: Duration,
}

impl Subscriber {
    async fn run(mut self, cursor: Option<Position>) -> Result<std::convert::Infallible, Status> {
        let mut at = match cursor {
            Some(cursor) => cursor,
            None => self.snapshot().await?,
        };
        loop {
            self.catch_up(&mut at).await?;
            self.follow(&mut at).await?;
        }
    }

    async fn catch_up(&self, at: &mut Position) -> Result<(), Status> {
        loop {
            match self.store.changes(at, PAGE).await? {
                None => *at = self.snapshot().await?,
                Some(entries) if entries.is_empty() => {
                    return self.send(at, Event::Bookmark(Bookmark {})).await;
                }
                Some(entries) => {
                    for (sequence, change) in entries {
                        at.sequence = sequence;
                        self.send(at, Event::Change(change)).await?;
                    }
                }
            }
        }
    }

    /// Returns when the news does not follow from `at`.
    async fn follow(&mut self, at: &mut Position) -> Result<(), Status> {
        loop {
            match tokio::time::timeout(self.bookmark_interval, self.news.recv()).await {
                Err(_idle) => self.send(at, Event::Bookmark(Bookmark {})).await?,
                Ok(Ok(News::Change(news))) => {
                    let (position, change) = &*news;
                    if position.epoch != at.epoch || position.sequence > at.sequence + 1 {
                        return Ok(());
                    }
                    if position.sequence > at.sequence {
                        at.sequence = position.sequence;
                        self.send(at, Event::Change(change.clone())).await?;
                    }
                }
                Ok(Ok(News::Break) | Err(broadcast::error::RecvError::Lagged(_))) => return Ok(()),
                Ok(Err(broadcast::error::RecvError::Closed)) => {
                    return Err(shutting_down());
                }
            }
        }
    }

    async fn snapshot(&self) -> Result<Position, Status> {
        let (position, records) = self.store.snapshot().await?;
        let mut heads = records.into_iter().map(|record| record.head).peekable();
        loop {
            let page = heads.by_ref().take(PAGE).collect();
            let last = heads.peek().is_none();
            self.send(&position, Event::Snapshot(Snapshot { heads: page, last })).await?;
            if last {
                return Ok(position);
            }
        }
    }

    async fn send(&self, at: &Position, event: Event) -> Result<(), Status> {
        let resumable = !matches!(event, Event::Snapshot(Snapshot { last: false, .. }));
        let cursor = if resumable { at.to_cursor() } else { String::new() };
        let response = WatchResponse { cursor, position: Some(at.clone()), event: Some(event) };
        self.out.send_timeout(response, self.patience).await.map_err(|error| {
            if matches!(error, SendTimeoutError::Timeout(_)) {
                tracing::warn!(
                    "cutting off a subscriber that has taken nothing for {:?}",
                    self.patience
                );
            }
            Status::resource_exhausted("the subscriber was too slow: resume from its last cursor")
        })
    }
}

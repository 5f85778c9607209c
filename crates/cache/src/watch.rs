//! `Watch`: the stream of one subscriber.
//!
//! The stream first catches up from the store. It then forwards the [`LogReader`]'s events while
//! each change directly follows the last one. After a gap it catches up from the store again, so a
//! slow subscriber needs no queue of its own.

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

use crate::args::Args;
use crate::log_reader::{LogEvent, LogReader, PAGE};
use crate::page;
use crate::store::Store;

/// The most messages that are buffered for one subscriber.
const QUEUE: usize = 4;

pub fn stream(
    store: Arc<dyn Store>,
    log_reader: &LogReader,
    cursor: Option<Position>,
    args: &Args,
) -> impl Stream<Item = Result<WatchResponse, Status>> + use<> {
    let (out, stream) = mpsc::channel(QUEUE);
    let Args { bookmark_interval, subscriber_timeout: timeout, .. } = *args;
    // Subscribe before reading the store, so that no change is missed in between.
    let subscriber =
        Subscriber { store, events: log_reader.subscribe(), out, bookmark_interval, timeout };
    let task = AbortOnDropHandle::new(tokio::spawn(subscriber.run(cursor)));
    let end = async {
        Err(match task.await {
            Ok(Err(status)) => status,
            Err(error) if error.is_panic() => {
                tracing::error!("the task of a subscriber panicked; please report this as a bug");
                Status::internal(
                    "the cache had an internal error on this stream: \
                     resume from the last cursor that you received",
                )
            }
            Err(_) => shutting_down(),
        })
    };
    ReceiverStream::new(stream).map(Ok).chain(futures::stream::once(end))
}

struct Subscriber {
    store: Arc<dyn Store>,
    events: broadcast::Receiver<LogEvent>,
    out: mpsc::Sender<WatchResponse>,
    bookmark_interval: Duration,
    timeout: Duration,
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

    /// Forwards live changes. Returns at a gap after `at`.
    async fn follow(&mut self, at: &mut Position) -> Result<(), Status> {
        loop {
            match tokio::time::timeout(self.bookmark_interval, self.events.recv()).await {
                Err(_idle) => self.send(at, Event::Bookmark(Bookmark {})).await?,
                Ok(Ok(LogEvent::Change(entry))) => {
                    let (position, change) = &*entry;
                    if position.epoch != at.epoch || position.sequence > at.sequence + 1 {
                        return Ok(());
                    }
                    if position.sequence > at.sequence {
                        at.sequence = position.sequence;
                        self.send(at, Event::Change(change.clone())).await?;
                    }
                }
                Ok(Ok(LogEvent::Gap) | Err(broadcast::error::RecvError::Lagged(_))) => {
                    return Ok(());
                }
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
            let page = page::take(&mut heads, PAGE);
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
        self.out.send_timeout(response, self.timeout).await.map_err(|error| {
            if matches!(error, SendTimeoutError::Timeout(_)) {
                tracing::warn!(
                    "disconnecting a subscriber that has read nothing for {:?}",
                    self.timeout
                );
            }
            Status::resource_exhausted(
                "the subscriber was too slow: resume from the last cursor that you received",
            )
        })
    }
}

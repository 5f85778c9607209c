//! One subscriber's stream.
//!
//! It catches up from the store, then takes the tail's news for as long as each change is the very
//! next one. Anything else sends it back to the store, so a slow subscriber holds no queue of its own.

use std::sync::Arc;
use std::time::Duration;

use freshet_proto::v1::watch_response::Event;
use freshet_proto::v1::{Bookmark, Position, Snapshot, WatchResponse};
use futures::Stream;
use tokio::sync::{broadcast, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use crate::store::Store;
use crate::tail::{News, PAGE, Tail};

pub fn stream(
    store: Arc<dyn Store>,
    tail: &Tail,
    cursor: Option<Position>,
    bookmark_interval: Duration,
) -> impl Stream<Item = Result<WatchResponse, Status>> + use<> {
    let (out, stream) = mpsc::channel(16);
    // Subscribed before the store is read, so that no change falls between the two.
    let news = tail.subscribe();
    let subscriber = Subscriber { store, news, out: out.clone(), bookmark_interval };
    tokio::spawn(async move {
        tokio::select! {
            Err(status) = subscriber.run(cursor) => drop(out.send(Err(status)).await),
            () = out.closed() => {}
        }
    });
    ReceiverStream::new(stream)
}

struct Subscriber {
    store: Arc<dyn Store>,
    news: broadcast::Receiver<News>,
    out: mpsc::Sender<Result<WatchResponse, Status>>,
    bookmark_interval: Duration,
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
                    return Err(freshet_service::grpc::shutting_down());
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
        self.out.send(Ok(response)).await.map_err(|_| Status::cancelled("the subscriber left"))
    }
}

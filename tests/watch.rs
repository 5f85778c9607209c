//! The guarantees of `Watch`, as the proto names them.

use std::time::Duration;

use freshet_proto::v1::watch_response::Event;
use freshet_proto::v1::{Position, WatchResponse};
use tonic::{Code, Streaming};

use crate::support::LoneCache;

struct Subscriber {
    stream: Streaming<WatchResponse>,
    cursor: String,
    position: Position,
}

impl Subscriber {
    async fn new(cache: &LoneCache, cursor: &str) -> Self {
        let stream = cache.client().watch(cursor.into()).await.unwrap();
        Self { stream, cursor: String::new(), position: Position::default() }
    }

    async fn next(&mut self) -> Event {
        let message = tokio::time::timeout(Duration::from_mins(1), self.stream.message())
            .await
            .unwrap()
            .unwrap()
            .unwrap();
        (self.cursor, self.position) = (message.cursor, message.position.unwrap());
        message.event.unwrap()
    }

    async fn next_but_bookmarks(&mut self) -> Event {
        loop {
            match self.next().await {
                Event::Bookmark(_) => {}
                event => return event,
            }
        }
    }

    /// The source ids of the next snapshot.
    async fn snapshot(&mut self) -> Vec<String> {
        let mut sources = Vec::new();
        loop {
            let Event::Snapshot(page) = self.next_but_bookmarks().await else {
                panic!("a change came")
            };
            assert_eq!(self.cursor.is_empty(), !page.last);
            sources.extend(page.heads.into_iter().map(|head| head.source_id));
            if page.last {
                return sources;
            }
        }
    }

    /// The sequences of the changes up to `last`.
    async fn changes_until(&mut self, last: u64) -> Vec<u64> {
        let mut sequences = Vec::new();
        while self.position.sequence < last {
            let Event::Change(change) = self.next_but_bookmarks().await else {
                panic!("a snapshot came")
            };
            sequences.push(change.head.unwrap().sequence);
        }
        sequences
    }
}

async fn publish_many(cache: &LoneCache, source: &str, count: u64) {
    for n in 0..count {
        cache.publish(source, &format!("{source} {n}")).await.unwrap();
    }
}

/// What subscribers saw who came at different moments while four writers made 200 changes: where
/// each one's snapshot was, and the changes after it.
async fn race() -> Vec<(u64, Vec<u64>)> {
    let cache = LoneCache::start(&[]).await;
    let mut first = Subscriber::new(&cache, "").await;
    first.snapshot().await;
    let writers = futures::future::join_all(
        ["a", "b", "c", "d"].map(|source| publish_many(&cache, source, 50)),
    );
    let joiners = async {
        let mut subscribers = Vec::new();
        for moment in (0..200).step_by(20) {
            first.changes_until(moment).await;
            subscribers.push(Subscriber::new(&cache, "").await);
        }
        subscribers
    };
    let mut seen = Vec::new();
    for mut subscriber in tokio::join!(writers, joiners).1 {
        subscriber.snapshot().await;
        seen.push((subscriber.position.sequence, subscriber.changes_until(200).await));
    }
    seen
}

#[tokio::test]
async fn ordered() {
    assert!(race().await.iter().all(|(_, changes)| changes.is_sorted()));
}

#[tokio::test]
async fn unique() {
    for (snapshot, changes) in race().await {
        let distinct = std::collections::BTreeSet::from_iter(&changes);
        assert!(distinct.len() == changes.len() && changes.iter().all(|&change| change > snapshot));
    }
}

#[tokio::test]
async fn gapless() {
    for (snapshot, changes) in race().await {
        assert_eq!(changes, (snapshot + 1..=200).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn gapless_for_a_subscriber_that_falls_far_behind() {
    // On a busy machine, the subscriber stalls for longer than the default allows.
    let cache = LoneCache::start(&["--subscriber-timeout=1h"]).await;
    let mut stalled = Subscriber::new(&cache, "").await;
    stalled.snapshot().await;
    // More than the connection's window and the cache's buffer hold together.
    let (client, text) = (cache.client(), "x".repeat(1000));
    let mut header = freshet_proto::v1::PublishHeader {
        etag: text.clone(),
        version: text.clone(),
        last_modified: text,
        ..cache.header("a", "").await
    };
    for n in 0..2200_u64 {
        let content = (n % 2).to_string();
        header.digest = freshet_proto::Digest::of(&content).to_string();
        client.publish(header.clone(), Some(content.into())).await.unwrap();
        header.expected.as_mut().unwrap().sequence = n + 1;
    }
    assert_eq!(stalled.changes_until(2200).await, (1..=2200).collect::<Vec<_>>());
}

#[tokio::test]
async fn resumable_from_any_cursor_and_through_a_restart() {
    let mut cache = LoneCache::start(&[]).await;
    let mut subscriber = Subscriber::new(&cache, "").await;
    subscriber.snapshot().await;
    let after_snapshot = subscriber.cursor.clone();
    publish_many(&cache, "a", 5).await;
    subscriber.changes_until(2).await;

    cache.service.restart().await.unwrap();
    publish_many(&cache, "b", 1).await;
    assert_eq!(
        Subscriber::new(&cache, &subscriber.cursor).await.changes_until(6).await,
        [3, 4, 5, 6]
    );
    assert_eq!(
        Subscriber::new(&cache, &after_snapshot).await.changes_until(6).await,
        [1, 2, 3, 4, 5, 6]
    );
}

#[tokio::test]
async fn bookmarked() {
    let cache = LoneCache::start(&["--bookmark-interval=100ms"]).await;
    publish_many(&cache, "a", 2).await;
    let mut subscriber = Subscriber::new(&cache, "").await;
    subscriber.snapshot().await;
    for _ in 0..3 {
        assert!(matches!(subscriber.next().await, Event::Bookmark(_)));
        assert_eq!(subscriber.position.sequence, 2);
    }
    publish_many(&cache, "b", 1).await;
    assert_eq!(Subscriber::new(&cache, &subscriber.cursor).await.changes_until(3).await, [3]);
}

#[tokio::test]
async fn a_snapshot_of_every_head_comes_first_in_pages() {
    let cache = LoneCache::start(&[]).await;
    let sources: Vec<_> = (0..300).map(|n| format!("s{n:03}")).collect();
    for source in &sources {
        cache.publish(source, "same").await.unwrap();
    }
    assert_eq!(Subscriber::new(&cache, "").await.snapshot().await, sources);
}

#[tokio::test]
async fn a_cursor_from_a_trimmed_log_gets_a_snapshot() {
    let cache = LoneCache::start(&["--log-length=3"]).await;
    let mut early = Subscriber::new(&cache, "").await;
    early.snapshot().await;
    publish_many(&cache, "a", 4).await;

    let mut resumed = Subscriber::new(&cache, &early.cursor).await;
    assert_eq!((resumed.snapshot().await, resumed.position.sequence), (vec!["a".into()], 4));
}

#[tokio::test]
async fn another_epoch_gets_a_snapshot_by_cursor_and_on_an_open_stream() {
    let cache = LoneCache::start(&[]).await;
    publish_many(&cache, "old", 1).await;
    let mut open = Subscriber::new(&cache, "").await;
    open.snapshot().await;
    let (cursor, epoch) = (open.cursor.clone(), open.position.epoch.clone());

    cache.redis.command(&["FLUSHALL"]).await.unwrap();
    assert_eq!(open.snapshot().await, [""; 0]);
    assert_ne!(open.position.epoch, epoch);
    // The same sequence as the cursor's, in the new epoch.
    publish_many(&cache, "new", 1).await;
    assert_eq!(open.changes_until(1).await, [1]);
    assert_eq!(Subscriber::new(&cache, &cursor).await.snapshot().await, ["new"]);
}

#[tokio::test]
async fn a_malformed_cursor_is_refused() {
    let cache = LoneCache::start(&[]).await;
    assert_eq!(
        cache.client().watch("nonsense".into()).await.unwrap_err().code(),
        Code::InvalidArgument
    );
}

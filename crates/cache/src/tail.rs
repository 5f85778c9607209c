//! The one reader of the store's log, which every subscriber of this process shares.

use std::sync::Arc;
use std::time::Duration;

use freshet_proto::v1::{Change, Position};
use freshet_service::{Backoff, ReadinessGate};
use tokio::sync::{broadcast, watch};

use crate::store::{Error, Store};

/// How many changes are read from the store at once.
pub const PAGE: usize = 256;
/// A subscriber that falls further behind than this goes back to the store.
const BUFFER: usize = 1024;
/// An emptied store wakes no reader, so this is how soon it is noticed.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum News {
    Change(Arc<(Position, Change)>),
    /// Changes may have been missed: ask the store.
    Break,
}

#[derive(Clone)]
pub struct Tail {
    store: Arc<dyn Store>,
    news: broadcast::Sender<News>,
    epoch: watch::Sender<String>,
}

impl Tail {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, news: broadcast::Sender::new(BUFFER), epoch: watch::Sender::default() }
    }

    pub fn subscribe(&self) -> broadcast::Receiver<News> {
        self.news.subscribe()
    }

    /// Empty until the store has answered.
    pub fn epoch(&self) -> watch::Receiver<String> {
        self.epoch.subscribe()
    }

    pub async fn follow(self, reachable: ReadinessGate) {
        let mut backoff = Backoff::reconnect();
        let mut position = None;
        let mut last_error = None;
        loop {
            match self.step(position.take()).await {
                Ok(reached) => {
                    position = Some(reached);
                    last_error = None;
                    backoff.reset();
                    reachable.set(true);
                }
                Err(error) => {
                    let error = error.to_string();
                    if last_error.as_ref() != Some(&error) {
                        tracing::warn!("{error}");
                    }
                    last_error = Some(error);
                    reachable.set(false);
                    self.announce(News::Break);
                    backoff.wait().await;
                }
            }
        }
    }

    async fn step(&self, position: Option<Position>) -> Result<Position, Error> {
        if let Some(mut position) = position {
            self.store.wait(position.sequence, PATIENCE).await?;
            if let Some(entries) = self.store.changes(&position, PAGE).await? {
                for (sequence, change) in entries {
                    position.sequence = sequence;
                    self.announce(News::Change(Arc::new((position.clone(), change))));
                }
                return Ok(position);
            }
        }
        let end = self.store.position().await?;
        if *self.epoch.borrow() != end.epoch {
            tracing::info!(epoch = end.epoch, "the store is ready");
            self.epoch.send_replace(end.epoch.clone());
        }
        self.announce(News::Break);
        Ok(end)
    }

    fn announce(&self, news: News) {
        // It fails only when nobody listens.
        let _ = self.news.send(news);
    }
}

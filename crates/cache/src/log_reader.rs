//! Reads the store's log once for the whole process, and broadcasts the changes to all subscribers.

use std::sync::Arc;
use std::time::Duration;

use freshet_proto::v1::{Change, Position};
use freshet_service::{Backoff, ReadinessGate};
use tokio::sync::{broadcast, watch};

use crate::store::{Error, Store};

/// How many changes are read from the store at once.
pub const PAGE: usize = 256;
/// A subscriber that falls further behind than this catches up from the store.
const BUFFER: usize = 1024;
/// How long a read waits for a change. Emptying the store wakes no reader, so it is noticed only
/// after this time.
const READ_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum LogEvent {
    Change(Arc<(Position, Change)>),
    /// Changes may have been missed. The subscriber must catch up from the store.
    Gap,
}

#[derive(Clone)]
pub struct LogReader {
    store: Arc<dyn Store>,
    events: broadcast::Sender<LogEvent>,
    epoch: watch::Sender<String>,
}

impl LogReader {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, events: broadcast::Sender::new(BUFFER), epoch: watch::Sender::default() }
    }

    pub fn subscribe(&self) -> broadcast::Receiver<LogEvent> {
        self.events.subscribe()
    }

    /// Watches the store's epoch, which is empty until the store has answered.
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
                    self.broadcast_event(LogEvent::Gap);
                    backoff.wait().await;
                }
            }
        }
    }

    async fn step(&self, position: Option<Position>) -> Result<Position, Error> {
        if let Some(mut position) = position {
            self.store.wait(position.sequence, READ_TIMEOUT).await?;
            if let Some(entries) = self.store.changes(&position, PAGE).await? {
                for (sequence, change) in entries {
                    position.sequence = sequence;
                    self.broadcast_event(LogEvent::Change(Arc::new((position.clone(), change))));
                }
                return Ok(position);
            }
        }
        let end = self.store.position().await?;
        if *self.epoch.borrow() != end.epoch {
            tracing::info!(epoch = end.epoch, "the store is ready");
            self.epoch.send_replace(end.epoch.clone());
        }
        self.broadcast_event(LogEvent::Gap);
        Ok(end)
    }

    fn broadcast_event(&self, event: LogEvent) {
        // This fails only if there is no subscriber.
        let _ = self.events.send(event);
    }
}

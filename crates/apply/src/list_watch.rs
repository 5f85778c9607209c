//! Lists a collection, and then watches it from the list's resourceVersion, without end.
//!
//! The watcher of `kube-runtime` 5.3 does not fit, for three reasons:
//!
//! - Its `InitDone` event does not have the list's resourceVersion. The watch cache needs that
//!   version to tell an object that was deleted from an object that the watch has not reached yet.
//! - Its backoff starts again at every `Init` event, so a list that is refused with 403 is repeated
//!   about once a second, without end.
//! - It sends requests through a `kube::Api`. Those requests would bypass the deadlines, the limits
//!   on response size and the request metrics of [`Client`].

mod stale_cache;

use std::convert::Infallible;
use std::time::Duration;

use freshet_service::Backoff;
use serde_json::Value;
use tokio::time::Instant;

use crate::client::{Role, Stamp};
use crate::live::version_of;
use crate::resource::escape;
use crate::{ApiError, Client};

/// What a list-and-watch loop reports.
pub enum WatchEvent<'a> {
    /// A list begins: the first one, or a new one after the watch could not resume.
    Listing,
    /// One object of that list.
    Listed(&'a Value),
    /// The list is complete, as of this resourceVersion.
    ListDone(u64),
    /// An object was added or modified.
    Changed(&'a Value),
    /// An object was deleted, or no longer matches the selector.
    Deleted(&'a Value),
    /// A request failed. The loop tries again.
    Failed(&'a ApiError),
}

impl<'a> WatchEvent<'a> {
    /// The object that the event is about.
    pub(crate) fn object(&self) -> Option<&'a Value> {
        match *self {
            Self::Listed(object) | Self::Changed(object) | Self::Deleted(object) => Some(object),
            Self::Listing | Self::ListDone(_) | Self::Failed(_) => None,
        }
    }

    /// What one line of a watch reports. `None` for a bookmark.
    pub(crate) fn of_line(line: &'a Value) -> Option<Self> {
        match line["type"].as_str()? {
            "ADDED" | "MODIFIED" => Some(Self::Changed(&line["object"])),
            "DELETED" => Some(Self::Deleted(&line["object"])),
            _ => None,
        }
    }
}

pub struct ListWatch {
    pub client: Client,
    /// The collection's path, with a query.
    pub path: String,
    pub metadata_only: bool,
    /// How long one watch request lasts. A hung request is abandoned soon after this time.
    pub timeout: Duration,
    /// Whether this is the watch by which [restores](crate::restore) are noticed.
    pub is_heartbeat: bool,
    /// Whether only changes matter. A list then finds its resourceVersion, and reports no objects.
    pub skips_objects: bool,
}

impl ListWatch {
    /// After a restore of the server's storage, begins again with a list.
    pub async fn run(&self, mut on_event: impl FnMut(WatchEvent<'_>) + Send) -> Infallible {
        let mut fresh_starts = self.client.continuity.fresh_starts.subscribe();
        let mut on_event = |event: WatchEvent<'_>| {
            self.witness(&event);
            on_event(event);
        };
        loop {
            let was_restored = *fresh_starts.borrow_and_update() > 0;
            tokio::select! {
                biased;
                _ = fresh_starts.changed() => {}
                never = self.follow(was_restored, &mut on_event) => match never {},
            }
        }
    }

    fn witness(&self, event: &WatchEvent<'_>) {
        let (object, role) = match event {
            WatchEvent::Listed(object) | WatchEvent::Changed(object) => {
                (object, self.is_heartbeat.then_some(Role::Heartbeat))
            }
            WatchEvent::Deleted(object) => (object, Some(Role::Deletion)),
            _ => return,
        };
        self.client.continuity.witness(&self.path, role, || Stamp::of(object));
    }

    async fn follow(
        &self,
        was_restored: bool,
        on_event: &mut (impl FnMut(WatchEvent<'_>) + Send),
    ) -> Infallible {
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
        // Connection attempts put no load on a server that is down, so they have a shorter backoff.
        let mut reconnects = Backoff::reconnect();
        let mut version = None;
        loop {
            let began = Instant::now();
            let mut is_unreachable = false;
            if let Err(error) = self.step(&mut version, was_restored, on_event).await {
                // After a lost connection, the watch resumes. After an error response, such as 410,
                // it lists again.
                version.take_if(|_| error.ends_watch());
                is_unreachable = matches!(error, ApiError::Transport(_));
                // An outage that a list meets can hide a restore too.
                if is_unreachable && version.is_none() {
                    self.client.continuity.on_broken_watch(self.is_heartbeat);
                }
                on_event(WatchEvent::Failed(&error));
            }
            if began.elapsed() > Duration::from_secs(1) {
                backoff.reset();
                reconnects.reset();
            } else if is_unreachable {
                reconnects.wait().await;
            } else {
                backoff.wait().await;
            }
        }
    }

    async fn step(
        &self,
        version: &mut Option<String>,
        was_restored: bool,
        on_event: &mut (impl FnMut(WatchEvent<'_>) + Send),
    ) -> Result<(), ApiError> {
        if version.is_none() {
            if was_restored {
                Box::pin(self.poll_while_cache_is_ahead(on_event)).await?;
            }
            *version = self.list(on_event).await?;
        }
        let path = format!(
            "{}&resourceVersion={}",
            self.path,
            escape(version.as_deref().unwrap_or_default())
        );
        let on_line = |event: Value| {
            if let Some(change) = WatchEvent::of_line(&event) {
                on_event(change);
            }
            *version = version_text(&event["object"]);
        };
        let began = Instant::now();
        let result = self.client.watch(&path, self.metadata_only, self.timeout, on_line).await;
        let is_broken = match &result {
            // The server is given the timeout in whole seconds.
            Ok(()) => began.elapsed() < Duration::from_secs(self.timeout.as_secs()).mul_f32(0.95),
            Err(error) => error.code().is_none_or(|code| code == 410 || code >= 500),
        };
        if is_broken {
            self.client.continuity.on_broken_watch(self.is_heartbeat);
        }
        result
    }

    /// Returns the list's resourceVersion.
    async fn list(
        &self,
        on_event: &mut (impl FnMut(WatchEvent<'_>) + Send),
    ) -> Result<Option<String>, ApiError> {
        on_event(WatchEvent::Listing);
        let on_item = |item: Value| on_event(WatchEvent::Listed(&item));
        let last = if self.skips_objects {
            self.client.metadata_page(&format!("{}&limit=1", self.path)).await?
        } else {
            self.client.list(&self.path, self.metadata_only, on_item).await?
        };
        on_event(WatchEvent::ListDone(version_of(&last)));
        Ok(version_text(&last))
    }
}

fn version_text(object: &Value) -> Option<String> {
    object["metadata"]["resourceVersion"].as_str().map(str::to_owned)
}

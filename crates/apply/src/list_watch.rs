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

use std::convert::Infallible;
use std::time::Duration;

use freshet_service::Backoff;
use serde_json::Value;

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
}

impl ListWatch {
    pub async fn run(&self, mut on_event: impl FnMut(WatchEvent<'_>) + Send) -> Infallible {
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
        // Connection attempts put no load on a server that is down, so they have a shorter backoff.
        let mut reconnects = Backoff::reconnect();
        let mut version = None;
        loop {
            let began = tokio::time::Instant::now();
            let mut is_unreachable = false;
            if let Err(error) = self.step(&mut version, &mut on_event).await {
                // After a lost connection, the watch resumes. After an error response, such as 410,
                // it lists again.
                version.take_if(|_| error.code().is_some());
                is_unreachable = matches!(error, ApiError::Transport(_));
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
        on_event: &mut (impl FnMut(WatchEvent<'_>) + Send),
    ) -> Result<(), ApiError> {
        let text =
            |object: &Value| object["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        if version.is_none() {
            on_event(WatchEvent::Listing);
            let last = self
                .client
                .list(&self.path, self.metadata_only, |item| on_event(WatchEvent::Listed(&item)))
                .await?;
            on_event(WatchEvent::ListDone(version_of(&last)));
            *version = text(&last);
        }
        let path = format!(
            "{}&resourceVersion={}",
            self.path,
            escape(version.as_deref().unwrap_or_default())
        );
        let on_line = |event: Value| {
            let object = &event["object"];
            if let Some(change) = WatchEvent::of_line(&event) {
                on_event(change);
            }
            *version = text(object);
        };
        self.client.watch(&path, self.metadata_only, self.timeout, on_line).await
    }
}

//! List, then watch from the list's version, for ever.
//!
//! The library's watcher does not give that version, which tells an object that is gone from one
//! that the watch has not reached.

use std::convert::Infallible;
use std::time::Duration;

use freshet_service::Backoff;
use serde_json::Value;

use crate::resource::escape;
use crate::seen::version_of;
use crate::{ApiError, Client};

pub enum WatchEvent<'a> {
    Listing,
    Listed(&'a Value),
    /// The list is whole, as of this version.
    ListDone(u64),
    Changed(&'a Value),
    Deleted(&'a Value),
    Failed(&'a ApiError),
}

pub struct Stream {
    pub client: Client,
    /// A collection and a query.
    pub path: String,
    pub metadata_only: bool,
    /// How long one watch lasts. One that hangs is given up soon after.
    pub timeout: Duration,
}

impl Stream {
    pub async fn run(&self, mut on_news: impl FnMut(WatchEvent<'_>) + Send) -> Infallible {
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
        // An attempt at a server that is away costs it nothing.
        let mut redials = Backoff::reconnect();
        let mut version = None;
        loop {
            let (began, mut is_away) = (tokio::time::Instant::now(), false);
            if let Err(error) = self.step(&mut version, &mut on_news).await {
                // A lost connection resumes. After a refusal, such as 410, the version is no good.
                version.take_if(|_| error.code().is_some());
                is_away = matches!(error, ApiError::Transport(_));
                on_news(WatchEvent::Failed(&error));
            }
            if began.elapsed() > Duration::from_secs(1) {
                backoff.reset();
                redials.reset();
            } else if is_away {
                redials.wait().await;
            } else {
                backoff.wait().await;
            }
        }
    }

    async fn step(
        &self,
        version: &mut Option<String>,
        on_news: &mut (impl FnMut(WatchEvent<'_>) + Send),
    ) -> Result<(), ApiError> {
        let text =
            |object: &Value| object["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        if version.is_none() {
            on_news(WatchEvent::Listing);
            let last = self
                .client
                .list(&self.path, self.metadata_only, |item| on_news(WatchEvent::Listed(&item)))
                .await?;
            on_news(WatchEvent::ListDone(version_of(&last)));
            *version = text(&last);
        }
        let path = format!(
            "{}&resourceVersion={}",
            self.path,
            escape(version.as_deref().unwrap_or_default())
        );
        let on_event = |event: Value| {
            let object = &event["object"];
            match event["type"].as_str() {
                Some("ADDED" | "MODIFIED") => on_news(WatchEvent::Changed(object)),
                Some("DELETED") => on_news(WatchEvent::Deleted(object)),
                _ => {}
            }
            *version = text(object);
        };
        self.client.watch(&path, self.metadata_only, self.timeout, on_event).await
    }
}

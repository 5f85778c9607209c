//! Follows the pods of some workloads, or the warning Events of their namespace.
//!
//! [`ListWatch`] always begins with a list, and repeats a forbidden request every few seconds. Here an
//! ordinary rollout should cost one request, and many accounts lack the rights for good.

use std::convert::Infallible;
use std::time::Duration;

use freshet_health::pod::Workload;
use freshet_service::Backoff;
use serde_json::Value;
use tokio::time::Instant;

use crate::list_watch::{ListWatch, WatchEvent};
use crate::live::version_of;
use crate::resource::escape;
use crate::{ApiError, Resource};

/// A watch from this resourceVersion first sends every object that exists.
const ANY_VERSION: u64 = 0;
/// A watch that lasts this long was allowed.
const TRIAL: Duration = Duration::from_secs(1);

/// A collection to list or watch.
pub struct Source {
    /// The collection's path, with a query.
    pub path: String,
    /// Whether a watch that has lost its place needs a list, to learn of deletions.
    tracks_deletions: bool,
}

/// The next request.
#[derive(Clone, Copy)]
enum Step {
    /// Find out whether the account may watch now, before a list shows what no watch keeps fresh.
    Trial,
    List,
    Watch {
        version: u64,
        is_complete: bool,
    },
}

impl Step {
    const WATCH_ALL: Self = Self::Watch { version: ANY_VERSION, is_complete: false };
}

impl Source {
    pub fn pods(namespace: &str, workloads: &[&Workload]) -> Self {
        let (parameter, selector) = Workload::query(workloads);
        let collection = Resource::PODS.collection(Some(namespace));
        Self {
            path: format!("{collection}?{parameter}={}", escape(&selector)),
            tracks_deletions: true,
        }
    }

    pub fn events(namespace: &str) -> Self {
        let collection = Resource::EVENTS.collection(Some(namespace));
        Self { path: format!("{collection}?fieldSelector=type%3DWarning"), tracks_deletions: false }
    }

    /// Runs without end, with the client and the timeout of `stream`. Without `lists_first`, the
    /// objects that exist arrive as changes, and nothing marks their end.
    pub async fn follow(
        &self,
        stream: &ListWatch,
        lists_first: bool,
        mut on_event: impl FnMut(WatchEvent<'_>) + Send,
    ) -> Infallible {
        let mut retries = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));
        let mut refusals = Backoff::new(Duration::from_secs(2), Duration::from_mins(5));
        let mut step = if lists_first { Step::List } else { Step::WATCH_ALL };
        loop {
            let began = Instant::now();
            let was_list = matches!(step, Step::List);
            let Err(error) = self.request(stream, &mut step, &mut on_event).await else {
                if began.elapsed() >= TRIAL / 2 {
                    retries.reset();
                } else if !was_list {
                    retries.wait().await;
                }
                continue;
            };
            on_event(WatchEvent::Failed(&error));
            if error.code() == Some(403) {
                step = Step::Trial;
                refusals.wait().await;
                continue;
            }
            if let Step::Watch { version, is_complete } = step {
                let has_place = is_complete && error.code().is_none();
                if !has_place && version != ANY_VERSION {
                    step = if self.tracks_deletions { Step::List } else { Step::WATCH_ALL };
                }
            }
            retries.wait().await;
        }
    }

    async fn request(
        &self,
        ListWatch { client, timeout, .. }: &ListWatch,
        step: &mut Step,
        on_event: &mut (impl FnMut(WatchEvent<'_>) + Send),
    ) -> Result<(), ApiError> {
        let path_from = |version: u64| {
            // With bookmarks this would be a streaming list, which fails on an older etcd. The server
            // reads the first value of a parameter, and so not the one that the client adds.
            let plain = if version == ANY_VERSION { "&allowWatchBookmarks=false" } else { "" };
            format!("{}&resourceVersion={version}{plain}", self.path)
        };
        match step {
            Step::Trial => {
                client.watch(&path_from(ANY_VERSION), true, TRIAL, drop).await?;
                *step = Step::List;
            }
            Step::List => {
                on_event(WatchEvent::Listing);
                let on_item = |item: Value| on_event(WatchEvent::Listed(&item));
                let version = version_of(&client.list(&self.path, false, on_item).await?);
                on_event(WatchEvent::ListDone(version));
                *step = Step::Watch { version, is_complete: true };
            }
            Step::Watch { version, is_complete } => {
                let path = path_from(*version);
                let on_line = |event: Value| {
                    let object = &event["object"];
                    if let Some(change) = WatchEvent::of_line(&event) {
                        on_event(change);
                    }
                    // The objects that exist come first, as additions and in no order of versions.
                    *is_complete |= event["type"] != "ADDED";
                    *version = version_of(object).max(*version);
                };
                client.watch(&path, false, *timeout, on_line).await?;
                *is_complete = true;
            }
        }
        Ok(())
    }
}

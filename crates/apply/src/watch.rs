//! A list and watch that goes on through every error.

use std::fmt::Debug;
use std::time::Duration;

use freshet_service::{Backoff, root_cause};
use futures::StreamExt;
pub use kube::runtime::watcher::Event;
use kube::runtime::watcher::{self, watcher};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use crate::Cluster;

impl Cluster {
    /// Watches a kind in all namespaces with the process's own rights. It never returns.
    ///
    /// A new list reports no deletions: compare what it brought at [`Event::InitDone`].
    pub async fn watch<K>(
        &self,
        kind: &K::DynamicType,
        selector: Option<&str>,
        mut on_event: impl FnMut(Event<K>),
    ) where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let config =
            watcher::Config { label_selector: selector.map(str::to_owned), ..Default::default() };
        let mut events = watcher(Api::<K>::all_with(self.client().kube(), kind), config).boxed();
        // The library's own backoff starts over at each list, so it repeats a 403 every second.
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
        let mut reported = None;
        while let Some(event) = events.next().await {
            match event {
                Ok(event) => {
                    if !matches!(event, Event::Init) {
                        backoff.reset();
                        reported = None;
                    }
                    on_event(event);
                }
                Err(error) => {
                    let cause = root_cause(&error).to_string();
                    if reported.as_ref() != Some(&cause) {
                        tracing::warn!("cannot watch {}: {cause}", K::plural(kind));
                    }
                    reported = Some(cause);
                    backoff.wait().await;
                }
            }
        }
    }
}

//! Watches for objects that the engine does not manage, such as Components and CRDs.
//!
//! They use the process's own rights. They retry after every error, and never return.

use std::collections::BTreeSet;
use std::time::Duration;

use freshet_health::{Health, Inconclusive};
use freshet_manifest::ObjectId;
use serde_json::Value;

pub use crate::compat::watch_names::News;
pub use crate::list_watch::WatchEvent;
use crate::live::is_watched_by_metadata;
use crate::resource::escape;
use crate::{Cluster, Resource};

/// How long after a change to a CRD the API server may still give its earlier discovery.
const DISCOVERY_LAG: Duration = Duration::from_secs(5);

impl Cluster {
    /// Watches CRDs and APIServices, and clears the discovery cache of each group that changes.
    ///
    /// The names of both end in their group: `<word>.<group>`.
    pub async fn follow_discovery(self) {
        let follow = async |resource: Resource| {
            let mut is_first = true;
            let on_event = |event: WatchEvent<'_>| {
                let group = match event {
                    WatchEvent::Changed(object) | WatchEvent::Deleted(object) => object["metadata"]
                        ["name"]
                        .as_str()
                        .and_then(|name| Some(name.split_once('.')?.1)),
                    WatchEvent::ListDone(_) if !std::mem::take(&mut is_first) => None,
                    _ => return,
                };
                self.discovery.forget(group);
                self.peers.on_discovery(group);
            };
            self.watch(&resource, "", true, on_event).await;
        };
        let services = Resource::from_static("apiregistration.k8s.io", "v1", "apiservices", false);
        futures::future::join(follow(Resource::CRDS), follow(services)).await;
    }

    /// Calls `on_change` once at the start, and then whenever the APIs of one of `groups` may have
    /// changed. [`Self::follow_discovery`] must be running.
    pub async fn watch_api_groups(self, groups: BTreeSet<String>, on_change: impl Fn()) {
        let mut changes = self.discovery.changes.subscribe();
        loop {
            on_change();
            let mut next_change = std::pin::pin!(async {
                // An error means that announcements were missed. The sender lives as long as `self`.
                while let Ok(Some(group)) = changes.recv().await
                    && !groups.contains(&group)
                {}
            });
            if tokio::time::timeout(DISCOVERY_LAG, &mut next_change).await.is_err() {
                on_change();
                next_change.await;
            }
        }
    }

    /// Calls `on_change` once the watch has started, and then whenever the object `name` may have
    /// changed. Without a name, watches all of `collection`.
    pub async fn watch_for_changes(
        self,
        collection: String,
        name: Option<String>,
        on_change: impl Fn() + Send + Sync,
    ) {
        let stream = self.list_watch(named(&collection, name.as_deref()), true);
        stream
            .run(|event| {
                if matches!(
                    event,
                    WatchEvent::ListDone(_) | WatchEvent::Changed(_) | WatchEvent::Deleted(_)
                ) {
                    on_change();
                }
            })
            .await;
    }

    /// As [`Self::watch_for_changes`], but only for the changes that may alter Freshet's own verdict on
    /// the object.
    pub async fn watch_health(
        self,
        collection: String,
        id: ObjectId,
        on_change: impl Fn() + Send + Sync,
    ) {
        let ObjectId { group, kind, name, .. } = &id;
        let summarize = |object: &Value| {
            let uid = object["metadata"]["uid"].clone();
            Some((uid, Health::of(group, kind, object), Inconclusive::of(group, kind, object)))
        };
        let mut last = None;
        let on_event = |event: WatchEvent<'_>| match event {
            WatchEvent::Listing => last = None,
            WatchEvent::Listed(object) => last = summarize(object),
            WatchEvent::ListDone(_) | WatchEvent::Deleted(_) => on_change(),
            WatchEvent::Changed(object) => {
                if std::mem::replace(&mut last, summarize(object)) != last {
                    on_change();
                }
            }
            WatchEvent::Failed(_) => {}
        };
        let metadata_only = is_watched_by_metadata(group, kind);
        self.list_watch(named(&collection, Some(name)), metadata_only).run(on_event).await;
    }

    /// Watches a resource in all namespaces. Errors are logged, and not passed to the callback.
    ///
    /// A new list does not report deletions. To find them, compare the listed objects with the
    /// known ones at [`WatchEvent::ListDone`].
    pub async fn watch(
        &self,
        resource: &Resource,
        selector: &str,
        metadata_only: bool,
        on_event: impl FnMut(WatchEvent<'_>) + Send,
    ) {
        self.watch_in(None, resource, selector, metadata_only, on_event).await;
    }

    /// As [`Self::watch`], in one namespace or in all.
    #[doc(hidden)]
    pub async fn watch_in(
        &self,
        namespace: Option<&str>,
        resource: &Resource,
        selector: &str,
        metadata_only: bool,
        on_event: impl FnMut(WatchEvent<'_>) + Send,
    ) {
        let path = format!("{}?labelSelector={}", resource.collection(namespace), escape(selector));
        self.list_watch(path, metadata_only).run(logging_failures(resource, on_event)).await;
    }

    /// As [`Self::watch`] of metadata, for a caller that needs no [`WatchEvent::Listed`]. It costs the same
    /// however many objects there are.
    #[doc(hidden)]
    pub async fn watch_changes(
        &self,
        resource: &Resource,
        on_event: impl FnMut(WatchEvent<'_>) + Send,
    ) {
        let mut stream =
            self.list_watch(format!("{}?labelSelector=", resource.collection(None)), true);
        stream.skips_objects = true;
        stream.run(logging_failures(resource, on_event)).await;
    }

    /// Watches the collection at `path`, which has a query. Errors are passed to the callback.
    #[doc(hidden)]
    pub async fn watch_path(
        &self,
        path: String,
        metadata_only: bool,
        on_event: impl FnMut(WatchEvent<'_>) + Send,
    ) {
        self.list_watch(path, metadata_only).run(on_event).await;
    }
}

/// Logs each new failure, and passes the other events on.
fn logging_failures(
    resource: &Resource,
    mut on_event: impl FnMut(WatchEvent<'_>) + Send,
) -> impl FnMut(WatchEvent<'_>) + Send {
    let mut reported = None;
    move |event: WatchEvent<'_>| match event {
        WatchEvent::Failed(error) if error.code() == Some(410) => {}
        WatchEvent::Failed(error) => {
            let cause = error.to_string();
            if reported.replace(cause.clone()).as_ref() != Some(&cause) {
                tracing::warn!("cannot watch {}: {cause}", resource.plural);
            }
        }
        event => on_event(event),
    }
}

/// The path that lists the object `name`, or all of `collection`.
fn named(collection: &str, name: Option<&str>) -> String {
    let selector = name.map(|name| format!("metadata.name%3D{}", escape(name)));
    format!("{collection}?fieldSelector={}", selector.unwrap_or_default())
}

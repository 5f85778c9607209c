//! Watches of other than managed objects, with the process's own rights. None ever returns.

#[expect(deprecated, reason = "the old name keeps its path")]
pub use crate::compat::watch_names::News;
use crate::resource::escape;
use crate::watches::stream::Stream;
pub use crate::watches::stream::WatchEvent;
use crate::{Cluster, Resource};

impl Cluster {
    pub(crate) fn stream(&self, path: String, metadata_only: bool) -> Stream {
        Stream { client: self.client().clone(), path, metadata_only, timeout: self.watch_timeout }
    }

    /// Keeps discovery true to the CRDs and APIServices, both of which are named `<word>.<group>`.
    pub async fn follow_discovery(self) {
        let follow = async |resource: Resource| {
            let mut is_first = true;
            let on_news = |news: WatchEvent<'_>| {
                let group = match news {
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
            self.watch(&resource, "", true, on_news).await;
        };
        let services = Resource::from_static("apiregistration.k8s.io", "v1", "apiservices", false);
        futures::future::join(follow(Resource::CRDS), follow(services)).await;
    }

    /// Calls `on_change` once the watch runs, and whenever the one object may have changed.
    pub async fn watch_for_changes(
        self,
        collection: String,
        name: Option<String>,
        on_change: impl Fn() + Send + Sync,
    ) {
        let selector =
            name.map(|name| format!("metadata.name%3D{}", escape(&name))).unwrap_or_default();
        let stream = self.stream(format!("{collection}?fieldSelector={selector}"), true);
        stream
            .run(|news| {
                if matches!(
                    news,
                    WatchEvent::ListDone(_) | WatchEvent::Changed(_) | WatchEvent::Deleted(_)
                ) {
                    on_change();
                }
            })
            .await;
    }

    /// Watches a kind in all namespaces.
    ///
    /// A new list reports no deletions: compare what it brought at [`WatchEvent::ListDone`].
    pub async fn watch(
        &self,
        resource: &Resource,
        selector: &str,
        metadata_only: bool,
        mut on_news: impl FnMut(WatchEvent<'_>) + Send,
    ) {
        let path = format!("{}?labelSelector={}", resource.collection(None), escape(selector));
        let mut reported = None;
        let on_news = |news: WatchEvent<'_>| match news {
            WatchEvent::Failed(error) if error.code() == Some(410) => {}
            WatchEvent::Failed(error) => {
                let cause = error.to_string();
                if reported.replace(cause.clone()).as_ref() != Some(&cause) {
                    tracing::warn!("cannot watch {}: {cause}", resource.plural);
                }
            }
            news => on_news(news),
        };
        self.stream(path, metadata_only).run(on_news).await;
    }
}

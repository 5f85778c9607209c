//! Tells a front end when to read something again, so that it need not poll.
//!
//! A read returns its data together with [`Trigger`]s. The front end hands those to a [`TriggerSet`],
//! waits for one to fire, and reads again. A trigger also fires once when it has started, so no change
//! between the read and the start is missed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use freshet_apply::watch::WatchEvent;
use freshet_apply::{Cluster, Owner};
use freshet_proto::Digest;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

/// How long to wait after a read has failed, if no watch can tell when to try again.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

/// One reason to read again.
pub struct Trigger {
    /// Two triggers with the same key watch the same thing.
    key: String,
    run: Box<dyn FnOnce(Arc<Notify>) -> BoxFuture<'static, ()> + Send>,
}

impl Trigger {
    pub(crate) fn new<F: Future<Output = ()> + Send + 'static>(
        key: String,
        run: impl FnOnce(Arc<Notify>) -> F + Send + 'static,
    ) -> Self {
        Self { key, run: Box::new(|fire| Box::pin(run(fire))) }
    }

    /// Fires once, when a read that has failed should be tried again.
    pub fn retry() -> Self {
        Self::new(format!("retry {}", rand::random::<u64>()), async |fire| {
            tokio::time::sleep(RETRY_INTERVAL).await;
            fire.notify_one();
        })
    }

    /// Fires when `part` of a shared value changes.
    pub(crate) fn on_change<T: Send + Sync + 'static, P: PartialEq + Send + 'static>(
        key: String,
        mut value: watch::Receiver<T>,
        part: impl Fn(&T) -> P + Send + 'static,
    ) -> Self {
        Self::new(key, async move |fire| {
            let mut last = None;
            loop {
                let now = Some(part(&value.borrow_and_update()));
                if std::mem::replace(&mut last, now) != last {
                    fire.notify_one();
                }
                if value.changed().await.is_err() {
                    return;
                }
            }
        })
    }

    /// Fires when an object changes in the collection at `path`, which has a query.
    pub(crate) fn on_objects(cluster: &Cluster, path: String) -> Self {
        Self::on_matching(cluster, path, "", |_| true)
    }

    /// As [`Self::on_objects`], for what the objects with these UIDs own, and for the hooks of `component`.
    pub(crate) fn on_children(
        cluster: &Cluster,
        path: String,
        owners: BTreeSet<String>,
        component: Owner,
    ) -> Self {
        let filter = Digest::of_parts(&Vec::from_iter(&owners)).to_string();
        Self::on_matching(cluster, path, &filter, move |object| {
            component.has_hook(object) || owners_of(object).any(|uid| owners.contains(uid))
        })
    }

    fn on_matching(
        cluster: &Cluster,
        path: String,
        filter: &str,
        matches: impl Fn(&Value) -> bool + Send + Sync + 'static,
    ) -> Self {
        let cluster = cluster.clone();
        Self::new(format!("{} {path} {filter}", cluster.url()), async move |fire| {
            let on_event = |event: WatchEvent<'_>| match event {
                WatchEvent::Changed(it) | WatchEvent::Deleted(it) if matches(it) => {
                    fire.notify_one();
                }
                WatchEvent::ListDone(_) => fire.notify_one(),
                // The read then fails too, and says that the cluster is out of reach.
                WatchEvent::Failed(error) if error.code().is_none() => fire.notify_one(),
                _ => {}
            };
            cluster.watch_path(path, true, on_event).await;
        })
    }
}

/// The UIDs in an object's `ownerReferences`.
pub(crate) fn owners_of(object: &Value) -> impl Iterator<Item = &str> {
    let owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    owners.filter_map(|owner| owner["uid"].as_str())
}

/// The triggers of one read. They end when this value is dropped.
#[derive(Default)]
pub struct TriggerSet {
    fired: Arc<Notify>,
    running: HashMap<String, AbortOnDropHandle<()>>,
}

impl TriggerSet {
    /// Runs exactly `triggers`. One that runs already is not started again.
    pub fn replace(&mut self, triggers: Vec<Trigger>) {
        let mut before = std::mem::take(&mut self.running);
        for Trigger { key, run } in triggers {
            let start = || AbortOnDropHandle::new(tokio::spawn(run(self.fired.clone())));
            self.running
                .entry(key)
                .or_insert_with_key(|key| before.remove(key).unwrap_or_else(start));
        }
    }

    /// Returns when a trigger has fired since the last call.
    pub async fn fired(&self) {
        self.fired.notified().await;
    }
}

/// The path of `collection` with one selector, such as `labelSelector`.
pub(crate) fn selected(collection: &str, parameter: &str, selector: &str) -> String {
    let selector: String = url::form_urlencoded::byte_serialize(selector.as_bytes()).collect();
    format!("{collection}?{parameter}={selector}")
}

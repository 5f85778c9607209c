//! Which storage classes bind a claim only once a pod uses it.
//!
//! One watch serves all owners of a cluster, and runs only while one of them has such a claim pending.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, Weak};

use freshet_health::Inconclusive;
use freshet_service::sync::lock;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use crate::Resource;
use crate::client::{Meter, json_footprint};
use crate::list_watch::{ListWatch, WatchEvent};
use crate::peers::Peer;

impl Resource {
    /// Storage classes.
    pub const STORAGE_CLASSES: Self =
        Self::from_static("storage.k8s.io", "v1", "storageclasses", false);
}

/// The watch of one cluster, if it is running.
#[derive(Default)]
pub struct StorageClasses(Mutex<Weak<ClassWatch>>);

pub struct ClassWatch {
    table: Arc<Mutex<Table>>,
    _task: AbortOnDropHandle<std::convert::Infallible>,
}

#[derive(Default)]
struct Table {
    /// The classes that wait for a pod. `None` until the first list has ended or failed.
    waiting: Option<HashSet<String>>,
    listing: HashSet<String>,
    has_failed: bool,
    peers: Vec<Weak<Peer>>,
}

impl StorageClasses {
    /// Has `peer` woken by each change. `stream` is used if the watch is not running.
    pub fn join(&self, peer: &Arc<Peer>, stream: ListWatch) -> Arc<ClassWatch> {
        let mut running = lock(&self.0);
        let watch = running.upgrade().unwrap_or_else(|| {
            let table = Arc::new(Mutex::new(Table::default()));
            let shared = table.clone();
            let run = async move {
                let mut meter = Meter::new(&stream.client.account);
                let on_event = |event: WatchEvent<'_>| {
                    let mut table = lock(&shared);
                    table.on_event(&event);
                    meter.update(
                        || event.object().map_or(0, json_footprint),
                        &(&table.waiting, &table.listing),
                    );
                };
                stream.run(on_event).await
            };
            Arc::new(ClassWatch { table, _task: AbortOnDropHandle::new(tokio::spawn(run)) })
        });
        *running = Arc::downgrade(&watch);
        let peer = Arc::downgrade(peer);
        let mut table = lock(&watch.table);
        table.peers.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&peer));
        table.peers.push(peer);
        drop(table);
        watch
    }
}

impl ClassWatch {
    /// `None` until the watch has answered.
    pub fn waits_for_consumer(&self, class: &str) -> Option<bool> {
        lock(&self.table).waiting.as_ref().map(|waiting| waiting.contains(class))
    }
}

impl Table {
    fn on_event(&mut self, event: &WatchEvent<'_>) {
        let name =
            |class: &Value| class["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let has_changed = match event {
            WatchEvent::Listing => {
                self.listing.clear();
                false
            }
            WatchEvent::Listed(class) => {
                self.listing.extend(Inconclusive::waits_for_consumer(class).then(|| name(class)));
                false
            }
            WatchEvent::ListDone(_) => {
                self.has_failed = false;
                let listed = std::mem::take(&mut self.listing);
                self.waiting.replace(listed) != self.waiting
            }
            WatchEvent::Changed(class) if Inconclusive::waits_for_consumer(class) => {
                self.waiting.get_or_insert_default().insert(name(class))
            }
            WatchEvent::Changed(class) | WatchEvent::Deleted(class) => {
                self.waiting.get_or_insert_default().remove(&name(class))
            }
            WatchEvent::Failed(error) => {
                if error.code() != Some(410) && !std::mem::replace(&mut self.has_failed, true) {
                    tracing::warn!("cannot watch StorageClass objects: {error}");
                }
                let is_first = self.waiting.is_none();
                self.waiting.get_or_insert_default();
                is_first
            }
        };
        if has_changed {
            self.peers.iter().filter_map(Weak::upgrade).for_each(|peer| peer.wake());
        }
    }
}

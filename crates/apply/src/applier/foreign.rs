//! Notices when an object goes that someone else had made, and that we create if it is not present.
//!
//! Such an object has no owner label, so the shared watches do not show it.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use freshet_service::sync::lock;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::Applier;
use crate::Inventory;
use crate::list_watch::WatchEvent;

type Names = BTreeSet<String>;

/// One watch of metadata for each collection, by its path.
#[derive(Default)]
pub(super) struct ForeignWatches(BTreeMap<String, ForeignWatch>);

struct ForeignWatch {
    names: Names,
    missing: Arc<Mutex<Names>>,
    _task: AbortOnDropHandle<Infallible>,
}

impl Applier {
    /// Watches the foreign objects of `inventory`. One that has gone counts as not written.
    pub(super) fn watch_foreign_objects(&mut self, inventory: &mut Inventory) {
        let mut wanted = BTreeMap::<String, Names>::new();
        for (id, entry) in inventory.0.iter_mut().filter(|(_, entry)| entry.foreign) {
            let Some(kind) = self.objects.get(id).and_then(|tracked| tracked.kind) else {
                continue;
            };
            let collection = self.kinds[kind].resource.collection(id.namespace.as_deref());
            let watch = self.foreign.0.get(&collection);
            if watch.is_some_and(|watch| lock(&watch.missing).remove(&id.name)) {
                entry.sent = None;
            }
            wanted.entry(collection).or_default().insert(id.name.clone());
        }
        self.foreign.0.retain(|path, watch| wanted.get(path) == Some(&watch.names));
        for (path, names) in wanted {
            if !self.foreign.0.contains_key(&path) {
                let watch = self.start_foreign_watch(&path, names);
                self.foreign.0.insert(path, watch);
            }
        }
    }

    fn start_foreign_watch(&self, collection: &str, names: Names) -> ForeignWatch {
        let stream = self.context.cluster.list_watch(format!("{collection}?fieldSelector="), true);
        let missing = Arc::new(Mutex::new(Names::new()));
        let (watched, shared, peer) = (names.clone(), missing.clone(), Arc::downgrade(&self.peer));
        let task = tokio::spawn(crate::RequestQueue::current().run(async move {
            let name_of =
                |object: &Value| watched.get(object["metadata"]["name"].as_str()?).cloned();
            let mut unlisted = Names::new();
            let on_event = |event: WatchEvent<'_>| {
                let gone = match event {
                    WatchEvent::Listing => return unlisted.clone_from(&watched),
                    WatchEvent::Listed(object) => {
                        return drop(name_of(object).and_then(|name| unlisted.take(&name)));
                    }
                    WatchEvent::ListDone(_) => std::mem::take(&mut unlisted),
                    WatchEvent::Deleted(object) => Names::from_iter(name_of(object)),
                    WatchEvent::Changed(_) | WatchEvent::Failed(_) => return,
                };
                if let Some(peer) = peer.upgrade().filter(|_| !gone.is_empty()) {
                    lock(&shared).extend(gone);
                    peer.wake();
                }
            };
            stream.run(on_event).await
        }));
        ForeignWatch { names, missing, _task: AbortOnDropHandle::new(task) }
    }
}

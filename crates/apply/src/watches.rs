//! One watch of marked objects for each resource in use, which lasts while anyone holds it.

pub mod stream;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use freshet_manifest::ObjectId;
use freshet_service::sync::lock;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use self::stream::WatchEvent;
use crate::owner::MARK;
use crate::peers::Peer;
use crate::seen::{Seen, State, View, is_watched_by_metadata};
use crate::{Cluster, Resource};

#[derive(Default)]
pub struct Watches(Mutex<HashMap<Resource, Weak<Watch>>>);

pub struct Watch {
    table: Arc<Mutex<Table>>,
    _task: AbortOnDropHandle<std::convert::Infallible>,
}

#[derive(Default)]
struct Table {
    objects: HashMap<ObjectId, Seen>,
    /// Jobs as they last were, since one that finished is not run again.
    gone: HashMap<ObjectId, State>,
    listing: HashMap<ObjectId, Seen>,
    /// The version that the table has reached. `None` while it cannot be believed.
    reached: Option<u64>,
    has_failed: bool,
    /// By owner.
    peers: HashMap<String, Weak<Peer>>,
}

/// More than this many are forgotten, and so count as finished.
const MAX_GONE: usize = 1024;

impl Watches {
    pub fn join(
        &self,
        cluster: &Cluster,
        resource: &Resource,
        kind: &str,
        peer: &Arc<Peer>,
    ) -> Arc<Watch> {
        let mut all = lock(&self.0);
        all.retain(|_, watch| watch.strong_count() > 0);
        let watch = all
            .get(resource)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| Watch::start(cluster, resource, kind).into());
        all.insert(resource.clone(), Arc::downgrade(&watch));
        let mut table = lock(&watch.table);
        table.peers.retain(|_, peer| peer.strong_count() > 0);
        table.peers.insert(peer.uid.clone(), Arc::downgrade(peer));
        drop(table);
        watch
    }
}

impl Watch {
    fn start(cluster: &Cluster, resource: &Resource, kind: &str) -> Self {
        let path = format!("{}?labelSelector={MARK}", resource.collection(None));
        let stream = cluster.stream(path, is_watched_by_metadata(&resource.group, kind));
        let table = Arc::new(Mutex::new(Table::default()));
        let (shared, discovery, resource, kind) =
            (table.clone(), cluster.discovery.clone(), resource.clone(), kind.to_owned());
        let task = tokio::spawn(async move {
            let reduce = |object: &Value| {
                let text = |field: &str| object["metadata"][field].as_str().map(str::to_owned);
                let id = ObjectId {
                    group: resource.group.to_string(),
                    kind: kind.clone(),
                    namespace: text("namespace"),
                    name: text("name").unwrap_or_default(),
                    concealed: freshet_manifest::Concealed::default(),
                };
                let seen = Seen::of(&id, object);
                (id, seen)
            };
            let on_news = |news: WatchEvent<'_>| match news {
                WatchEvent::Listing => lock(&shared).listing.clear(),
                WatchEvent::Listed(object) => lock(&shared).listing.extend([reduce(object)]),
                WatchEvent::ListDone(version) => lock(&shared).on_listed(version),
                WatchEvent::Changed(object) => lock(&shared).on_event(reduce(object), false),
                WatchEvent::Deleted(object) => lock(&shared).on_event(reduce(object), true),
                WatchEvent::Failed(error) if error.code() == Some(410) => {}
                WatchEvent::Failed(error) => {
                    if error.code() == Some(404) {
                        discovery.forget(Some(&resource.group));
                    }
                    if lock(&shared).on_failure(error.code().is_some()) {
                        tracing::warn!("cannot watch {kind} objects: {error}");
                    }
                }
            };
            stream.run(on_news).await
        });
        Self { table, _task: AbortOnDropHandle::new(task) }
    }

    /// Whether its first list is still under way.
    pub fn is_starting(&self) -> bool {
        let table = lock(&self.table);
        table.reached.is_none() && !table.has_failed
    }

    /// `written` is the answer to our last write, which stands until the watch has passed it.
    pub fn view(&self, id: &ObjectId, written: Option<&Seen>) -> View {
        let table = lock(&self.table);
        match (table.reached, written) {
            (Some(reached), _) if written.is_none_or(|written| reached >= written.version) => {
                match table.objects.get(id) {
                    Some(seen) => View::Present(seen.state.clone()),
                    None => View::Absent(table.gone.get(id).cloned()),
                }
            }
            (reached, Some(written)) if reached.is_some() || !table.has_failed => {
                View::Present(written.state.clone())
            }
            _ => View::Unknown,
        }
    }
}

impl Table {
    fn on_listed(&mut self, version: u64) {
        (self.objects, self.reached, self.has_failed) =
            (std::mem::take(&mut self.listing), Some(version), false);
        self.wake_all();
    }

    fn on_event(&mut self, (id, seen): (ObjectId, Seen), deleted: bool) {
        self.reached = self.reached.max(Some(seen.version));
        self.has_failed = false;
        let state = seen.state.clone();
        let before =
            if deleted { self.objects.remove(&id) } else { self.objects.insert(id.clone(), seen) };
        if self.gone.len() >= MAX_GONE {
            self.gone.clear();
        }
        if deleted && id.is("batch", "Job") {
            self.gone.insert(id, state.clone());
        } else {
            self.gone.remove(&id);
        }
        let before = before.map(|before| before.state);
        if deleted || before.as_ref() != Some(&state) {
            let owners =
                [state.owner, before.and_then(|before| before.owner)].into_iter().flatten();
            owners
                .filter_map(|owner| self.peers.get(&owner)?.upgrade())
                .for_each(|peer| peer.wake());
        }
    }

    /// True if that is news. What a server refuses to show is unknown, and not absent.
    fn on_failure(&mut self, refused: bool) -> bool {
        let was_believed = self.reached.take_if(|_| refused).is_some();
        let is_news = !std::mem::replace(&mut self.has_failed, true);
        if is_news || was_believed {
            self.wake_all();
        }
        is_news
    }

    fn wake_all(&self) {
        self.peers.values().filter_map(Weak::upgrade).for_each(|peer| peer.wake());
    }
}

//! What all records take, and which shared items they name.
//!
//! A watch of Secrets' metadata feeds the index, so the index has the records of every shard and makes no
//! request. A store that has a record open adds what the watch does not show yet.

mod entry;
mod table;
mod unnamed;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use freshet_apply::Owner;
use freshet_apply::watch::WatchEvent;
use freshet_proto::Digest;
use freshet_reason::Fault;
use freshet_service::KeyedSemaphore;
use freshet_service::sync::lock;
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tokio::sync::{Notify, Semaphore, oneshot};

pub use self::entry::IndexEntry;
pub use self::table::Growth;
use self::table::{Secret, Table, namespace_of};
use crate::difference::RecentContents;
use crate::names::{DELETING, SharedItem, SharedPart};
use crate::provenance::MARK;

/// The limit on what the records of a namespace's Components may take.
pub trait StorageBudget: Send + Sync {
    /// The limit in bytes. `None` if the namespace has none.
    fn limit(&self, namespace: &str) -> Option<usize>;

    /// Is told what a namespace with a limit takes, whenever that may have changed.
    fn on_usage(&self, namespace: &str, bytes: usize);

    /// The fault for a revision that does not fit.
    fn refuse(&self, namespace: &str) -> Fault;
}

/// What the records in Freshet's namespace take, and which parts they share. Clones are the same index.
#[derive(Clone)]
pub struct RecordIndex(Arc<Inner>);

struct Inner {
    namespace: String,
    budget: Box<dyn StorageBudget>,
    state: Mutex<State>,
    /// An item may have become due.
    changed: Notify,
    /// Only one store at a time writes a shared item.
    writers: KeyedSemaphore,
    recent: Mutex<RecentContents>,
}

#[derive(Default)]
struct State {
    table: Table,
    secrets: HashMap<String, Secret>,
    /// The shared parts that this process has created, until the watch shows them.
    created: HashSet<String>,
    /// While a list runs, the Secrets that it has not returned yet.
    unlisted: Option<HashSet<String>>,
    /// Who waits for the watch to show each value of [`DELETING`].
    awaited: HashMap<String, oneshot::Sender<()>>,
}

impl RecordIndex {
    /// An empty index of the records in `namespace`, which is Freshet's own.
    pub fn new(namespace: String, budget: impl StorageBudget + 'static) -> Self {
        Self(Arc::new(Inner {
            namespace,
            budget: Box::new(budget),
            state: Mutex::default(),
            changed: Notify::new(),
            recent: Mutex::default(),
            writers: KeyedSemaphore::new(Semaphore::MAX_PERMITS),
        }))
    }

    /// Takes in an event of a watch of Secrets. Metadata is enough. The first list must end before a
    /// store uses the index.
    pub fn on_event(&self, event: &WatchEvent<'_>) {
        let mut state = lock(&self.0.state);
        match event {
            WatchEvent::Listing => {
                state.created.clear();
                state.unlisted = Some(state.secrets.keys().cloned().collect());
            }
            WatchEvent::Listed(object)
            | WatchEvent::Changed(object)
            | WatchEvent::Deleted(object)
                if object["metadata"]["namespace"] != *self.0.namespace =>
            {
                return;
            }
            WatchEvent::Listed(object) => self.insert(&mut state, &object["metadata"]),
            WatchEvent::Changed(object) => {
                let metadata = &object["metadata"];
                self.insert(&mut state, metadata);
                let mark = metadata["annotations"][DELETING].as_str();
                if let Some(waiting) = mark.and_then(|mark| state.awaited.remove(mark)) {
                    let _ = waiting.send(());
                }
            }
            WatchEvent::Deleted(object) => {
                self.remove(&mut state, object["metadata"]["name"].as_str().unwrap_or_default());
            }
            WatchEvent::ListDone(_) => {
                for name in state.unlisted.take().into_iter().flatten() {
                    self.remove(&mut state, &name);
                }
            }
            WatchEvent::Failed(_) => return,
        }
        self.0.changed.notify_one();
    }

    fn insert(&self, state: &mut State, metadata: &Value) {
        let name = metadata["name"].as_str().unwrap_or_default();
        state.created.remove(name);
        if let Some(unlisted) = &mut state.unlisted {
            unlisted.remove(name);
        }
        let is_marked = metadata["labels"][MARK].is_string();
        let Some(secret) =
            is_marked.then(|| state.table.insert(metadata, Timestamp::now())).flatten()
        else {
            return self.remove(state, name);
        };
        self.report(state, &secret);
        let earlier = state.secrets.get(name).filter(|earlier| **earlier != secret);
        if earlier.is_some() {
            self.remove(state, name);
        }
        state.secrets.insert(name.into(), secret);
    }

    fn remove(&self, state: &mut State, name: &str) {
        if let Some(secret) = state.secrets.remove(name) {
            state.table.remove(name, &secret, Timestamp::now());
            self.report(state, &secret);
        }
    }

    fn report(&self, state: &State, secret: &Secret) {
        if let Secret::Of(owner) = secret {
            self.report_namespace(state, namespace_of(owner));
        }
    }

    fn report_namespace(&self, state: &State, namespace: &str) {
        if self.0.budget.limit(namespace).is_some() {
            self.0.budget.on_usage(namespace, state.table.total(namespace));
        }
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.0.namespace
    }

    pub(crate) fn writers(&self) -> &KeyedSemaphore {
        &self.0.writers
    }

    pub(crate) fn has_secret(&self, name: &str) -> bool {
        let state = lock(&self.0.state);
        state.secrets.contains_key(name) || state.created.contains(name)
    }

    /// The resourceVersion of the root of `owner`, as the watch last showed it.
    pub(crate) fn root_version(&self, owner: &Owner) -> Option<String> {
        lock(&self.0.state).table.root_version(owner).cloned()
    }

    /// The bytes of a content that was stored a short while ago.
    pub(crate) fn recent(&self, item: SharedItem) -> Option<Bytes> {
        lock(&self.0.recent).get(item)
    }

    pub(crate) fn add_recent(&self, item: SharedItem, compressed: &Bytes) {
        lock(&self.0.recent).add(item, compressed);
    }

    /// Keeps the next store from uploading this part again while the watch lags.
    pub(crate) fn on_created(&self, name: &str) {
        let mut state = lock(&self.0.state);
        if !state.secrets.contains_key(name) {
            state.created.insert(name.into());
        }
    }

    pub(crate) fn is_named(&self, item: Digest) -> bool {
        lock(&self.0.state).table.shared.names(item) > 0
    }

    /// Completes once the watch shows a part with this value of [`DELETING`]. The index then has every
    /// root that was written before that value.
    pub(crate) fn await_mark(&self, mark: String) -> oneshot::Receiver<()> {
        let (sender, receiver) = oneshot::channel();
        let awaited = &mut lock(&self.0.state).awaited;
        awaited.retain(|_, sender| !sender.is_closed());
        awaited.insert(mark, sender);
        receiver
    }

    /// Waits until some parts have not been named for long enough.
    pub(crate) async fn next_unnamed(&self) -> Vec<SharedPart> {
        loop {
            let now = Timestamp::now();
            let (parts, next) = match &mut *lock(&self.0.state) {
                State { unlisted: Some(_), .. } => (Vec::new(), None),
                State { table, .. } => (table.shared.take_due(now), table.shared.next_due()),
            };
            if !parts.is_empty() {
                return parts;
            }
            let changed = self.0.changed.notified();
            match next.map(|at| now.duration_until(at).unsigned_abs()) {
                Some(wait) => drop(tokio::time::timeout(wait, changed).await),
                None => changed.await,
            }
        }
    }
}

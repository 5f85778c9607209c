//! Tells a worker when the Secrets of its record are deleted or restored, and finds the restored records that
//! only a name leads to. Both use the watch on all Secrets, and make no request.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use freshet_apply::Owner;
use freshet_apply::watch::WatchEvent;
use freshet_lifecycle::{ObservedComponent, Signal};
use freshet_record::restored_without_holder;
use freshet_service::sync::lock;
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::Notify;

use crate::references::{Interest, References};

/// The Secrets of one record.
pub struct RecordWatch {
    references: References,
    namespace: String,
    root: String,
    wake: Arc<Notify>,
    deletions: BTreeMap<String, Interest>,
    /// Only while the record is not open, so that the worker's own writes do not wake it.
    arrival: Option<Interest>,
}

impl RecordWatch {
    pub fn new(references: References, namespace: String, root: String, wake: Arc<Notify>) -> Self {
        let names = [root.clone()].into();
        let mut watch =
            Self { references, namespace, root, wake, deletions: BTreeMap::new(), arrival: None };
        watch.follow(names);
        watch
    }

    /// Call this before the root is read.
    pub fn await_root(&mut self) {
        self.arrival =
            Some(self.references.on_change_of::<Secret>(&self.namespace, &self.root, &self.wake));
    }

    /// The record is open, and needs these Secrets.
    pub fn follow(&mut self, names: BTreeSet<String>) {
        self.arrival = None;
        self.deletions.retain(|name, _| names.contains(name));
        for name in names {
            self.deletions.entry(name).or_insert_with_key(|name| {
                self.references.on_deletion::<Secret>(&self.namespace, name, &self.wake)
            });
        }
    }

    pub fn take_signals(&self) -> [Option<Signal>; 2] {
        let deleted = self.deletions.values().filter(|it| it.take_change()).count();
        let has_arrived = self.arrival.as_ref().is_some_and(Interest::take_change);
        [
            (deleted > 0).then_some(Signal::RecordDeleted),
            has_arrived.then_some(Signal::RecordArrived),
        ]
    }
}

/// The restored records whose Components have no annotation that names them, by the name of the root.
#[derive(Clone)]
pub struct UnheldRecords {
    namespace: String,
    /// Each with whether the present list has yet to return it.
    found: Arc<Mutex<HashMap<String, (Owner, bool)>>>,
}

impl UnheldRecords {
    pub fn new(namespace: String) -> Self {
        Self { namespace, found: Arc::default() }
    }

    pub fn on_secret(&self, event: &WatchEvent<'_>) {
        let (metadata, exists) = match event {
            WatchEvent::Changed(it) | WatchEvent::Listed(it) => (&it["metadata"], true),
            WatchEvent::Deleted(it) => (&it["metadata"], false),
            WatchEvent::Listing => {
                return lock(&self.found).values_mut().for_each(|(_, unlisted)| *unlisted = true);
            }
            WatchEvent::ListDone(_) => {
                return lock(&self.found).retain(|_, (_, unlisted)| !*unlisted);
            }
            WatchEvent::Failed(_) => return,
        };
        let Some(name) =
            metadata["name"].as_str().filter(|_| metadata["namespace"] == *self.namespace)
        else {
            return;
        };
        match restored_without_holder(metadata).filter(|_| exists) {
            Some(owner) => lock(&self.found).insert(name.into(), (owner, false)),
            None => lock(&self.found).remove(name),
        };
    }

    /// The earlier identity of a Component that has no record of its own, if exactly one record has its name.
    pub fn owner_of(&self, component: &ObservedComponent) -> Option<Owner> {
        let own = component.owner();
        let is_new = component.record_uid().is_none() && component.deleted_at.is_none();
        let found = lock(&self.found);
        let mut named =
            found.values().map(|(owner, _)| owner).filter(|it| is_new && it.name == own.name);
        let only = named.next().filter(|_| named.next().is_none())?;
        (*only != own).then(|| only.clone())
    }
}

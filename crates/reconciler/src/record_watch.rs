//! Tells a worker when the Secrets of its record are deleted or restored. It uses the watch on all Secrets, and
//! makes no request.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use freshet_lifecycle::Signal;
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::Notify;

use crate::references::{Interest, References};

/// The Secrets of one record.
pub struct RecordWatch {
    references: References,
    namespace: String,
    root: String,
    wake: Arc<Notify>,
    deletions: HashMap<String, Interest>,
    /// Only while the record is not open, so that the worker's own writes do not wake it.
    arrival: Option<Interest>,
}

impl RecordWatch {
    pub fn new(references: References, namespace: String, root: String, wake: Arc<Notify>) -> Self {
        let names = [root.clone()].into();
        let mut watch =
            Self { references, namespace, root, wake, deletions: HashMap::new(), arrival: None };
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

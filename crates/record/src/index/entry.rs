//! One store's place in the index.

use std::sync::Arc;
use std::time::Duration;

use freshet_apply::Owner;
use freshet_proto::Digest;
use freshet_reason::Fault;
use freshet_service::sync::lock;
use k8s_openapi::jiff::Timestamp;
use tokio::sync::Notify;

use super::RecordIndex;
use super::table::{Admission, Growth, OpenRecord, Record, namespace_of};
use crate::names::SharedPart;
use crate::usage::Usage;

/// How often a revision that waits for room looks at the index again.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// Counts an open record against its namespace's budget, and keeps its shared items from being deleted.
pub struct IndexEntry {
    index: RecordIndex,
    owner: Owner,
    store: u64,
    wake: Arc<Notify>,
}

impl IndexEntry {
    pub fn new(index: RecordIndex, owner: Owner, wake: Arc<Notify>) -> Self {
        Self { index, owner, store: rand::random(), wake }
    }

    /// `required` is `usage` without the content of older revisions.
    pub fn set(&self, usage: Usage, required: Usage) {
        self.change(|record| {
            let asked_at =
                record.open.as_ref().and_then(|it| it.asked_at).filter(|_| usage != required);
            let wake = self.wake.clone();
            record.open = Some(OpenRecord { store: self.store, usage, required, asked_at, wake });
        });
    }

    /// `None` if the namespace has no budget.
    pub fn limit(&self) -> Option<usize> {
        self.index.0.budget.limit(namespace_of(&self.owner))
    }

    pub fn refusal(&self) -> Fault {
        self.index.0.budget.refuse(namespace_of(&self.owner))
    }

    /// Whether the namespace would be within its budget if the record took `usage`.
    pub fn fits(&self, usage: &Usage) -> bool {
        let total = || lock(&self.index.0.state).table.total_with(&self.owner, usage);
        self.limit().is_none_or(|limit| total() <= limit)
    }

    /// Whether another record waits for this one to drop the content of its older revisions.
    pub fn is_asked_for_room(&self) -> bool {
        lock(&self.index.0.state).table.open(&self.owner).is_some_and(|it| it.asked_at.is_some())
    }

    /// Whether there is room under `limit`, if need be once other records have dropped their history.
    pub async fn admit(&self, growth: &Growth, limit: usize) -> bool {
        loop {
            let admission = {
                let mut state = lock(&self.index.0.state);
                state.table.admit(&self.owner, growth, limit, Timestamp::now())
            };
            if admission != Admission::Wait {
                return admission == Admission::Granted;
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    /// The parts of `item`, if it seems that no other record names the item.
    pub fn parts_if_unnamed(&self, item: Digest) -> Vec<SharedPart> {
        let table = &lock(&self.index.0.state).table;
        let is_unnamed = !table.is_named_apart_from(&self.owner, item);
        table.shared.parts(item).filter(|_| is_unnamed).cloned().collect()
    }

    fn change(&self, edit: impl FnOnce(&mut Record)) {
        let mut state = lock(&self.index.0.state);
        state.table.change(&self.owner, Timestamp::now(), edit);
        self.index.report_namespace(&state, namespace_of(&self.owner));
        self.index.0.changed.notify_one();
    }
}

impl Drop for IndexEntry {
    fn drop(&mut self) {
        self.change(|record| drop(record.open.take_if(|open| open.store == self.store)));
    }
}

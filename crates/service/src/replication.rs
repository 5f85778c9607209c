//! Replicates a table to a peer over a stream, as the `Track` and `Attach` calls do.
//!
//! The sender keeps a [`SharedTable`], and streams its [edits](SharedTable::edits). The receiver calls
//! [`Table::apply`]. The stream carries the present state of each row that has changed since it was last
//! sent. So a slow peer needs no queue: it skips the states in between.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use futures::{Stream, StreamExt, stream};
use tokio::sync::Notify;

use crate::sync::lock;

/// A map that also says whether it has all its rows yet.
#[derive(Debug, Clone, PartialEq)]
pub struct Table<K, V> {
    /// The entries.
    pub rows: BTreeMap<K, V>,
    /// False while rows may be missing, as after a restart.
    pub complete: bool,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), complete: false }
    }
}

/// One change to a [`Table`].
#[derive(Debug, Clone, PartialEq)]
pub enum Edit<K, V> {
    /// Adds or replaces a row.
    Put(K, V),
    /// Removes a row.
    Drop(K),
    /// Sets [`Table::complete`].
    Complete(bool),
}

impl<K: Ord + Clone, V: Clone + PartialEq> Table<K, V> {
    /// Makes one change.
    pub fn apply(&mut self, edit: Edit<K, V>) {
        match edit {
            Edit::Put(key, value) => drop(self.rows.insert(key, value)),
            Edit::Drop(key) => drop(self.rows.remove(&key)),
            Edit::Complete(complete) => self.complete = complete,
        }
    }
}

/// A table that peers follow. A change costs the same however many rows there are. Clones share the table.
pub struct SharedTable<K, V>(Arc<Mutex<Shared<K, V>>>);

struct Shared<K, V> {
    table: Table<K, V>,
    peers: Vec<Weak<Peer<K>>>,
}

struct Peer<K> {
    /// The keys to send, each with whether the peer has a row for it.
    unsent: Mutex<BTreeMap<K, bool>>,
    changed: Notify,
}

impl<K, V> Default for SharedTable<K, V> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Shared { table: Table::default(), peers: Vec::new() })))
    }
}

impl<K, V> Clone for SharedTable<K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Ord + Clone, V: Clone + PartialEq> SharedTable<K, V> {
    /// Adds, replaces or removes a row. A row that stays the same is not sent.
    pub fn set(&self, key: &K, row: Option<V>) {
        let Shared { table, peers } = &mut *lock(&self.0);
        let before = table.rows.get(key);
        if before == row.as_ref() {
            return;
        }
        for peer in peers.iter().filter_map(Weak::upgrade) {
            let mut unsent = lock(&peer.unsent);
            let has_row = *unsent.entry(key.clone()).or_insert(before.is_some());
            if row.is_none() && !has_row {
                unsent.remove(key);
            }
            peer.changed.notify_one();
        }
        table.apply(row.map_or_else(|| Edit::Drop(key.clone()), |it| Edit::Put(key.clone(), it)));
    }

    /// Sets [`Table::complete`].
    pub fn set_complete(&self, complete: bool) {
        let Shared { table, peers } = &mut *lock(&self.0);
        table.complete = complete;
        peers.iter().filter_map(Weak::upgrade).for_each(|peer| peer.changed.notify_one());
    }

    /// The edits that turn an empty table into this one, followed by each later change. They are ordered so
    /// that the peer never sees a complete table that lacks a row.
    pub fn edits(&self) -> impl Stream<Item = Edit<K, V>> + use<K, V> {
        let Shared { table, peers } = &mut *lock(&self.0);
        let unsent = Mutex::new(table.rows.keys().map(|key| (key.clone(), false)).collect());
        let peer = Arc::new(Peer { unsent, changed: Notify::new() });
        peer.changed.notify_one();
        peers.retain(|it| it.strong_count() > 0);
        peers.push(Arc::downgrade(&peer));
        let next = |(table, peer, was_complete): (Self, Arc<Peer<K>>, bool)| async move {
            peer.changed.notified().await;
            let (edits, is_complete) = table.take_unsent(&peer, was_complete);
            Some((stream::iter(edits), (table, peer, is_complete)))
        };
        stream::unfold((self.clone(), peer, false), next).flatten()
    }

    fn take_unsent(&self, peer: &Peer<K>, was_complete: bool) -> (Vec<Edit<K, V>>, bool) {
        let Table { rows, complete } = &lock(&self.0).table;
        let unsent = std::mem::take(&mut *lock(&peer.unsent));
        let (mut changes, mut drops) = (Vec::new(), Vec::new());
        for key in unsent.into_keys() {
            match rows.get(&key) {
                Some(row) => changes.push(Edit::Put(key, row.clone())),
                None => drops.push(Edit::Drop(key)),
            }
        }
        changes.append(&mut drops);
        let first = (was_complete && !complete).then_some(Edit::Complete(false));
        let last = (!was_complete && *complete).then_some(Edit::Complete(true));
        (first.into_iter().chain(changes).chain(last).collect(), *complete)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn sends_differences_alone_and_skips_states_that_passed() {
        let table = SharedTable::default();
        let set = |rows: &[(u8, Option<char>)], complete| {
            for (key, row) in rows {
                table.set(key, *row);
            }
            table.set_complete(complete);
        };
        set(&[(1, Some('a')), (2, Some('b'))], true);
        let mut stream = Box::pin(table.edits());
        let mut drain = || std::iter::from_fn(|| stream.next().now_or_never()?).collect::<Vec<_>>();
        assert_eq!(drain(), [Edit::Put(1, 'a'), Edit::Put(2, 'b'), Edit::Complete(true)]);

        set(&[(2, None), (3, Some('x')), (4, Some('d'))], true);
        set(&[(1, Some('a')), (3, Some('c')), (4, None)], false);
        assert_eq!(drain(), [Edit::Complete(false), Edit::Put(3, 'c'), Edit::Drop(2)]);
    }
}

//! Replicates a table to a peer over a stream, as the `Track` and `Attach` calls do.
//!
//! The sender turns a watched [`Table`] into a stream with [`edits`]. The receiver calls
//! [`Table::apply`]. The stream carries the difference between the current table and what was last
//! sent. So a slow peer needs no queue: it skips the states in between.

use std::collections::{BTreeMap, VecDeque};

use futures::Stream;
use tokio::sync::watch;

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

    /// The edits that turn this table into `now`. They are ordered so that the peer never sees a
    /// complete table that lacks a row.
    fn edits_towards(&self, now: &Self) -> VecDeque<Edit<K, V>> {
        let put = now.rows.iter().filter(|(key, value)| self.rows.get(key) != Some(value));
        let dropped = self.rows.keys().filter(|key| !now.rows.contains_key(key));
        (self.complete && !now.complete)
            .then_some(Edit::Complete(false))
            .into_iter()
            .chain(put.map(|(key, value)| Edit::Put(key.clone(), value.clone())))
            .chain(dropped.cloned().map(Edit::Drop))
            .chain((!self.complete && now.complete).then_some(Edit::Complete(true)))
            .collect()
    }
}

/// The edits that turn an empty table into `table`, followed by each later change. The stream ends
/// when the sender of `table` is dropped.
pub fn edits<K, V>(mut table: watch::Receiver<Table<K, V>>) -> impl Stream<Item = Edit<K, V>>
where
    K: Ord + Clone,
    V: Clone + PartialEq,
{
    table.mark_changed();
    let state = (table, Table::default(), VecDeque::new());
    futures::stream::unfold(state, |(mut table, mut sent, mut pending)| async move {
        loop {
            if let Some(edit) = pending.pop_front() {
                sent.apply(Edit::clone(&edit));
                return Some((edit, (table, sent, pending)));
            }
            table.changed().await.ok()?;
            pending = sent.edits_towards(&table.borrow_and_update());
        }
    })
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt};

    use super::*;

    #[test]
    fn sends_differences_alone_and_skips_states_that_passed() {
        let table = |rows: &[(u8, char)], complete| Table {
            rows: rows.iter().copied().collect(),
            complete,
        };
        let (sender, receiver) = watch::channel(table(&[(1, 'a'), (2, 'b')], true));
        let mut stream = Box::pin(edits(receiver));
        let mut drain = || std::iter::from_fn(|| stream.next().now_or_never()?).collect::<Vec<_>>();
        assert_eq!(drain(), [Edit::Put(1, 'a'), Edit::Put(2, 'b'), Edit::Complete(true)]);

        sender.send_replace(table(&[(1, 'x')], true));
        sender.send_replace(table(&[(1, 'a'), (3, 'c')], false));
        assert_eq!(drain(), [Edit::Complete(false), Edit::Put(3, 'c'), Edit::Drop(2)]);
    }
}

//! Which shared items no record names, and when each may be deleted. No I/O.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use freshet_proto::Digest;
use k8s_openapi::jiff::Timestamp;

use crate::names::SharedPart;
use crate::usage::Usage;

/// After this process has let go of an item. Whoever lets go usually deletes the item first.
const AFTER_RELEASE: Duration = Duration::from_secs(5);
/// For how long letting go explains that the last root no longer names the item.
const RELEASE_COUNTS_FOR: Duration = Duration::from_mins(1);
/// For an item that no root was seen to name. A crash has left it, or another shard is about to name it.
const IF_NEVER_NAMED: Duration = Duration::from_secs(30);
/// For an item whose root has gone for an unknown reason. Another shard may write that root again.
const IF_UNEXPLAINED: Duration = Duration::from_hours(1);
const RETRY: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Item {
    /// How many roots and open records name the item.
    names: usize,
    parts: BTreeMap<String, SharedPart>,
    released_at: Option<Timestamp>,
}

/// The shared items that exist or are named.
#[derive(Default)]
pub struct SharedItems {
    items: HashMap<Digest, Item>,
    /// When to delete each item that has parts and is not named.
    due: HashMap<Digest, Timestamp>,
}

impl SharedItems {
    pub fn names(&self, digest: Digest) -> usize {
        self.items.get(&digest).map_or(0, |item| item.names)
    }

    pub fn parts(&self, digest: Digest) -> impl Iterator<Item = &SharedPart> {
        self.items.get(&digest).into_iter().flat_map(|item| item.parts.values())
    }

    pub fn add_part(&mut self, part: SharedPart, now: Timestamp) {
        let digest = part.item;
        let item = self.items.entry(digest).or_default();
        if item.parts.insert(part.name.clone(), part).is_none() && item.names == 0 {
            let due = self.due.entry(digest).or_insert(now);
            *due = (*due).max(now + IF_NEVER_NAMED);
        }
    }

    pub fn remove_part(&mut self, digest: Digest, name: &str) {
        let Some(item) = self.items.get_mut(&digest) else { return };
        item.parts.remove(name);
        if item.parts.is_empty() {
            self.due.remove(&digest);
            if item.names == 0 {
                self.items.remove(&digest);
            }
        }
    }

    /// A root, or with `is_local` an open record of this process, now names `new` in place of `old`.
    pub fn rename(&mut self, old: &Usage, new: &Usage, is_local: bool, now: Timestamp) {
        for digest in new.shared.keys().filter(|it| !old.shared.contains_key(it)) {
            self.items.entry(*digest).or_default().names += 1;
            self.due.remove(digest);
        }
        for digest in old.shared.keys().filter(|it| !new.shared.contains_key(it)) {
            let Some(item) = self.items.get_mut(digest) else { continue };
            item.names = item.names.saturating_sub(1);
            item.released_at = is_local.then_some(now).or(item.released_at);
            let is_released = item.released_at.is_some_and(|at| now < at + RELEASE_COUNTS_FOR);
            let wait = if is_released { AFTER_RELEASE } else { IF_UNEXPLAINED };
            match (item.names, item.parts.is_empty()) {
                (0, true) => drop(self.items.remove(digest)),
                (0, false) => drop(self.due.insert(*digest, now + wait)),
                _ => {}
            }
        }
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.due.values().min().copied()
    }

    /// The parts to delete now. Those that are still there a little later are due again.
    pub fn take_due(&mut self, now: Timestamp) -> Vec<SharedPart> {
        let mut parts = Vec::new();
        for (digest, due) in self.due.iter_mut().filter(|(_, due)| **due <= now) {
            let all = self.items.get(digest).into_iter().flat_map(|item| item.parts.values());
            let kept_until =
                all.clone().filter_map(|it| it.kept_until).max().filter(|it| now < *it);
            *due = kept_until.unwrap_or(now + RETRY);
            parts.extend(all.filter(|_| kept_until.is_none()).cloned());
        }
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// The second at which a part that appears at 0 is deleted. Each change is at a second, by an open
    /// record or by a root, and names the item or stops that.
    fn deleted_at(kept_until: Option<i64>, changes: &[(i64, bool, bool)]) -> Option<i64> {
        let item = Digest::of("item");
        let mut items = SharedItems::default();
        items
            .add_part(SharedPart { name: "a".into(), item, kept_until: kept_until.map(at) }, at(0));
        let (none, named) = (Usage::default(), Usage { own: 0, shared: [(item, 1)].into() });
        (0..8000).find(|&now| {
            for &(_, is_local, names) in changes.iter().filter(|it| it.0 == now) {
                let (old, new) = if names { (&none, &named) } else { (&named, &none) };
                items.rename(old, new, is_local, at(now));
            }
            !items.take_due(at(now)).is_empty()
        })
    }

    #[test]
    fn the_wait_depends_on_why_no_root_names_the_item() {
        let (root, open) = ((1, false, true), (1, true, true));
        let released = [root, open, (100, true, false), (101, false, false)];
        assert_eq!(deleted_at(None, &[]), Some(30), "left by a crash");
        assert_eq!(deleted_at(None, &[root]), None);
        assert_eq!(deleted_at(None, &[root, open, (100, false, false)]), None, "still open");
        assert_eq!(deleted_at(None, &released), Some(106));
        assert_eq!(deleted_at(None, &[root, (100, false, false)]), Some(3700), "of another shard");
        assert_eq!(deleted_at(Some(3600), &[]), Some(3600), "restored");
        assert_eq!(deleted_at(Some(3600), &released), Some(3600), "more roots may follow");
        assert_eq!(deleted_at(Some(3600), &[(3000, false, true)]), None);
    }
}

//! What the index knows of each record and of each namespace. No I/O.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use freshet_apply::Owner;
use freshet_proto::Digest;
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tokio::sync::Notify;

use super::unnamed::SharedItems;
use crate::names::{SECRET_BYTES, SMALLEST_PART_BYTES, SharedPart};
use crate::provenance::{owner_in, root_name};
use crate::usage::{Account, Usage};

/// How long a new revision waits for another record to drop its history.
const HISTORY_WAIT: Duration = Duration::from_secs(5);

/// A record that a store of this process has open. The store knows more than the watch does.
pub struct OpenRecord {
    /// Tells a store from the one that it follows.
    pub store: u64,
    pub usage: Usage,
    /// What the record takes without the content of its older revisions.
    pub required: Usage,
    /// When another record asked for the room of that content.
    pub asked_at: Option<Timestamp>,
    pub wake: Arc<Notify>,
}

#[derive(Default)]
pub struct Record {
    /// What the root says of itself.
    root: Option<Usage>,
    root_version: Option<String>,
    /// The least that each of the record's own parts has.
    parts: BTreeMap<String, usize>,
    pub open: Option<OpenRecord>,
}

impl Record {
    fn usage(&self) -> Usage {
        let known = self.open.as_ref().map(|open| &open.usage).or(self.root.as_ref());
        known
            .cloned()
            .unwrap_or_else(|| Usage { own: self.parts.values().sum(), ..Usage::default() })
    }

    /// What the root names, and what the open record names.
    fn named(&self) -> [Usage; 2] {
        [self.root.clone(), self.open.as_ref().map(|it| it.usage.clone())]
            .map(Option::unwrap_or_default)
    }
}

/// A change that a record wants to make.
pub struct Growth {
    /// What the record needs without the change.
    pub before: Usage,
    /// What it needs once the change is complete.
    pub after: Usage,
    /// What it takes until then.
    pub meanwhile: Usage,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Admission {
    Granted,
    /// Other records of the namespace are dropping their history.
    Wait,
    Refused,
}

#[derive(Default)]
pub struct Table {
    records: HashMap<Owner, Record>,
    accounts: HashMap<String, Account>,
    pub shared: SharedItems,
}

/// The namespace of the Component.
pub fn namespace_of(owner: &Owner) -> &str {
    owner.name.split('/').next().unwrap_or_default()
}

/// Whose a Secret is.
#[derive(PartialEq)]
pub enum Secret {
    Shared(Digest),
    Of(Owner),
}

impl Table {
    pub fn total(&self, namespace: &str) -> usize {
        self.accounts.get(namespace).map_or(0, Account::total)
    }

    /// The total of the namespace if the record of `owner` took `usage`.
    pub fn total_with(&mut self, owner: &Owner, usage: &Usage) -> usize {
        let present = self.records.get(owner).map(Record::usage).unwrap_or_default();
        let mut empty = Account::default();
        self.accounts.get_mut(namespace_of(owner)).unwrap_or(&mut empty).total_with(&present, usage)
    }

    pub fn root_version(&self, owner: &Owner) -> Option<&String> {
        self.records.get(owner)?.root_version.as_ref()
    }

    pub fn open(&self, owner: &Owner) -> Option<&OpenRecord> {
        self.records.get(owner)?.open.as_ref()
    }

    /// Whether anything names the item, apart from the root of `owner` as the watch last showed it.
    pub fn is_named_apart_from(&self, owner: &Owner, digest: Digest) -> bool {
        let root = self.records.get(owner).and_then(|record| record.root.as_ref());
        self.shared.names(digest)
            > usize::from(root.is_some_and(|it| it.shared.contains_key(&digest)))
    }

    /// Takes in a Secret that has the label of records. `None` for a copy that someone has made.
    pub fn insert(&mut self, metadata: &Value, now: Timestamp) -> Option<Secret> {
        if let Some(part) = SharedPart::of(metadata) {
            let item = part.item;
            self.shared.add_part(part, now);
            return Some(Secret::Shared(item));
        }
        let (owner, name) = (owner_in(metadata), metadata["name"].as_str()?);
        let rest = name.strip_prefix(&root_name(&owner))?;
        self.change(&owner, now, |record| {
            if rest.is_empty() {
                record.root = Usage::of_root(metadata);
                record.root_version = metadata["resourceVersion"].as_str().map(Into::into);
            } else {
                // Each part after the first shows that the one before it is full.
                let least = if rest.ends_with("-0") { SMALLEST_PART_BYTES } else { SECRET_BYTES };
                record.parts.insert(name.into(), least);
            }
        });
        Some(Secret::Of(owner))
    }

    pub fn remove(&mut self, name: &str, secret: &Secret, now: Timestamp) {
        match secret {
            Secret::Shared(item) => self.shared.remove_part(*item, name),
            Secret::Of(owner) => self.change(owner, now, |record| {
                record.parts.remove(name);
                if name == root_name(owner) {
                    (record.root, record.root_version) = (None, None);
                }
            }),
        }
    }

    pub fn change(&mut self, owner: &Owner, now: Timestamp, edit: impl FnOnce(&mut Record)) {
        let record = self.records.entry(owner.clone()).or_default();
        let (usage, [root, open]) = (record.usage(), record.named());
        edit(record);
        let [new_root, new_open] = record.named();
        self.shared.rename(&open, &new_open, true, now);
        self.shared.rename(&root, &new_root, false, now);
        let account = self.accounts.entry(namespace_of(owner).into()).or_default();
        account.replace(&usage, &record.usage());
        if account.total() == 0 {
            self.accounts.remove(namespace_of(owner));
        }
        if record.root.is_none()
            && record.root_version.is_none()
            && record.parts.is_empty()
            && record.open.is_none()
        {
            self.records.remove(owner);
        }
    }

    /// Grants a change that leaves the namespace within `limit`, or no larger than it is. The open
    /// record then counts with what it takes meanwhile.
    pub fn admit(
        &mut self,
        owner: &Owner,
        growth: &Growth,
        limit: usize,
        now: Timestamp,
    ) -> Admission {
        if self.total_with(owner, &growth.after)
            <= limit.max(self.total_with(owner, &growth.before))
        {
            self.change(owner, now, |record| {
                if let Some(open) = &mut record.open {
                    open.usage.clone_from(&growth.meanwhile);
                    open.required = growth.before.clone().and(&growth.after);
                }
            });
            return Admission::Granted;
        }
        let Some(others) = self.history_to_drop(owner, &growth.after, limit, now) else {
            return Admission::Refused;
        };
        for other in others {
            let open = self.records.get_mut(&other).and_then(|record| record.open.as_mut());
            if let Some(open) = open.filter(|open| open.asked_at.is_none()) {
                open.asked_at = Some(now);
                open.wake.notify_one();
            }
        }
        Admission::Wait
    }

    /// The other records whose history must go for `usage` to fit. `None` if that is not enough.
    fn history_to_drop(
        &self,
        owner: &Owner,
        usage: &Usage,
        limit: usize,
        now: Timestamp,
    ) -> Option<Vec<Owner>> {
        let mut account = self.accounts.get(namespace_of(owner))?.clone();
        account.replace(&self.records.get(owner)?.usage(), usage);
        let others = self.records.iter().filter_map(|(other, it)| Some((other, it.open.as_ref()?)));
        let mut others = others
            .filter(|(other, open)| {
                *other != owner
                    && namespace_of(other) == namespace_of(owner)
                    && open.usage != open.required
                    && open.asked_at.is_none_or(|at| now < at + HISTORY_WAIT)
            })
            .collect::<Vec<_>>();
        let bytes = |usage: &Usage| usage.own + usage.shared.values().sum::<usize>();
        // Those that were asked already come first, and then the longest histories.
        others.sort_by_cached_key(|(_, open)| {
            let history = bytes(&open.usage).saturating_sub(bytes(&open.required));
            (open.asked_at.is_none(), std::cmp::Reverse(history))
        });
        let enough = others.iter().position(|(_, open)| {
            account.replace(&open.usage, &open.required);
            account.total() <= limit
        })?;
        Some(others[..=enough].iter().map(|(other, _)| (*other).clone()).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::provenance::MARK;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn owner(name: &str) -> Owner {
        Owner { uid: name.replace('/', "."), name: name.into() }
    }

    /// Each letter is a shared item of 100 bytes.
    fn usage(items: &str) -> Usage {
        Usage {
            own: 1,
            shared: items.chars().map(|it| (Digest::of(it.to_string()), 100)).collect(),
        }
    }

    fn metadata(name: &str, suffix: &str, usage: Option<&Usage>) -> Value {
        let owner = owner(name);
        let notes = usage
            .into_iter()
            .flat_map(Usage::annotations)
            .chain([(MARK.into(), owner.name.clone())]);
        let annotations: BTreeMap<_, _> = notes.collect();
        json!({"name": root_name(&owner) + suffix, "labels": {MARK: owner.uid}, "annotations": annotations})
    }

    fn open(table: &mut Table, name: &str, all: &str, required: &str) {
        let (usage, required) = (usage(all), usage(required));
        let open = OpenRecord { store: 0, usage, required, asked_at: None, wake: Arc::default() };
        table.change(&owner(name), NOW, |record| record.open = Some(open));
    }

    fn admit(
        table: &mut Table,
        [before, after]: [&str; 2],
        limit: usize,
        now: Timestamp,
    ) -> Admission {
        let (before, after) = (usage(before), usage(after));
        let meanwhile = before.clone().and(&Usage { own: 0, ..after.clone() });
        table.admit(&owner("a/new"), &Growth { before, after, meanwhile }, limit, now)
    }

    #[test]
    fn metadata_gives_the_count_and_a_shared_item_counts_once_in_each_namespace() {
        let mut table = Table::default();
        for (name, items) in [("a/one", "xy"), ("a/two", "yz"), ("b/one", "x")] {
            table.insert(&metadata(name, "", Some(&usage(items))), NOW);
        }
        for suffix in ["", "-hash-0", "-hash-1"] {
            table.insert(&metadata("c/old", suffix, None), NOW);
        }
        assert_eq!(["a", "b", "c"].map(|it| table.total(it)), [302, 101, (32 + 960) << 10]);
        table.remove("freshet-a.one", &Secret::Of(owner("a/one")), NOW);
        assert_eq!((table.total("a"), table.shared.names(Digest::of("x"))), (201, 1));
    }

    #[test]
    fn only_growth_past_the_limit_is_refused() {
        for (change, limit, expected) in [
            (["w", "yz"], 302, Admission::Granted),
            (["w", "yz"], 301, Admission::Refused),
            (["w", "y"], 1, Admission::Granted),
            (["w", "wx"], 1, Admission::Granted),
            // The other record keeps `x`, so this frees nothing.
            (["x", "y"], 150, Admission::Refused),
        ] {
            let mut table = Table::default();
            open(&mut table, "a/other", "x", "x");
            open(&mut table, "a/new", change[0], change[0]);
            assert_eq!(admit(&mut table, change, limit, NOW), expected, "{change:?} {limit}");
        }
    }

    #[test]
    fn history_is_asked_for_only_as_far_as_it_helps_and_is_not_awaited_for_ever() {
        let mut table = Table::default();
        for (name, all, required) in [
            ("a/long", "abc", "a"),
            ("a/short", "de", "d"),
            ("b/other", "fghi", "f"),
            ("a/new", "", ""),
        ] {
            open(&mut table, name, all, required);
        }
        let asked = |table: &Table| {
            ["a/long", "a/short", "b/other"]
                .map(|it| table.open(&owner(it)).unwrap().asked_at.is_some())
        };
        assert_eq!(admit(&mut table, ["", "wxyz"], 510, NOW), Admission::Refused);
        assert_eq!(asked(&table), [false; 3]);
        assert_eq!(admit(&mut table, ["", "xy"], 510, NOW), Admission::Wait);
        assert_eq!(asked(&table), [true, false, false]);
        assert_eq!(admit(&mut table, ["", "xy"], 510, NOW + HISTORY_WAIT), Admission::Refused);
        open(&mut table, "a/long", "a", "a");
        assert_eq!(admit(&mut table, ["", "xy"], 510, NOW), Admission::Granted);
    }
}

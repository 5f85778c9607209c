//! How many bytes records take, and which shared items they name. No I/O.
//!
//! A root says both in annotations, so that its metadata is enough to count and to collect.

use std::collections::{BTreeMap, HashMap};

use freshet_proto::Digest;
use serde_json::Value;

/// On a root: the bytes of the root and of the record's own parts.
const OWN_BYTES: &str = "freshet.dev/record-bytes";
/// On a root: `<digest>=<bytes>` of each shared item, with commas between.
const SHARED_ITEMS: &str = "freshet.dev/shared-items";

/// What one record takes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Usage {
    pub own: usize,
    /// The size of each shared item.
    pub shared: BTreeMap<Digest, usize>,
}

impl Usage {
    /// `None` for a root of an earlier release.
    pub fn of_root(metadata: &Value) -> Option<Self> {
        let text = |key| metadata["annotations"][key].as_str();
        let item = |item: &str| {
            let (digest, bytes) = item.split_once('=')?;
            Some((digest.parse().ok()?, bytes.parse::<u32>().ok()? as usize))
        };
        let shared = text(SHARED_ITEMS).into_iter().flat_map(|it| it.split(',')).filter_map(item);
        let own = text(OWN_BYTES).or(text(SHARED_ITEMS))?.parse::<u32>().unwrap_or_default();
        Some(Self { own: own as usize, shared: shared.collect() })
    }

    pub fn annotations(&self) -> impl Iterator<Item = (String, String)> + use<> {
        let items =
            self.shared.iter().map(|(it, bytes)| format!("{it}={bytes}")).collect::<Vec<_>>();
        let shared = (!items.is_empty()).then(|| (SHARED_ITEMS.into(), items.join(",")));
        [(OWN_BYTES.into(), self.own.to_string())].into_iter().chain(shared)
    }

    pub fn and(mut self, other: &Self) -> Self {
        self.own += other.own;
        self.shared.extend(&other.shared);
        self
    }
}

/// What the records of one namespace take. A shared item counts once, whether or not other namespaces
/// have it too. So a tenant's count says nothing about what others store.
#[derive(Debug, Clone, Default)]
pub struct Account {
    total: usize,
    /// The size of each shared item, and how many records name it.
    shared: HashMap<Digest, (usize, usize)>,
}

impl Account {
    pub fn total(&self) -> usize {
        self.total
    }

    /// `old` must have been added before.
    pub fn replace(&mut self, old: &Usage, new: &Usage) {
        self.total += new.own;
        for (digest, bytes) in &new.shared {
            let (_, records) = self.shared.entry(*digest).or_insert((*bytes, 0));
            self.total += if *records == 0 { *bytes } else { 0 };
            *records += 1;
        }
        self.total = self.total.saturating_sub(old.own);
        for digest in old.shared.keys() {
            let Some((bytes, records)) = self.shared.get_mut(digest) else { continue };
            *records -= 1;
            if *records == 0 {
                self.total = self.total.saturating_sub(*bytes);
                self.shared.remove(digest);
            }
        }
    }

    /// The total if `old` were replaced.
    pub fn total_with(&mut self, old: &Usage, new: &Usage) -> usize {
        self.replace(old, new);
        let total = self.total;
        self.replace(new, old);
        total
    }
}

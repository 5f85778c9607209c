//! Which unwanted objects are deleted, handed over, kept or held. No I/O.

use std::collections::{BTreeMap, HashSet};

use freshet_manifest::{ObjectId, Stage};
use serde_json::Value;

use super::{HeldDeletions, PruneScope};
use crate::hash::Hash;
use crate::{Failure, Inventory, Policy};

/// This many may always go, whatever share of the whole they are.
const FREE_DELETIONS: usize = 5;

/// An unwanted object that is still ours.
#[derive(Clone, Default)]
pub struct Spare {
    pub path: String,
    /// Its UID and resourceVersion.
    pub preconditions: Value,
    /// What `freshet.dev/prune` says.
    pub annotation: Option<bool>,
    /// For a CRD, its group and kind.
    pub defines: Option<(String, String)>,
    /// For a CRD that is in another's way, how many objects it has.
    pub objects: Option<usize>,
}

impl Spare {
    /// Whether deleting it, which is `id`, would delete `inner`.
    fn holds(&self, id: &ObjectId, inner: &ObjectId) -> bool {
        id.is("", "Namespace") && inner.namespace.as_ref() == Some(&id.name)
            || self.defines.as_ref().is_some_and(|(group, kind)| inner.is(group, kind))
    }
}

pub struct Situation<'a> {
    pub scope: PruneScope,
    pub policy: &'a Policy,
    pub inventory: &'a Inventory,
    pub is_wanted: &'a (dyn Fn(&ObjectId) -> bool + Sync),
    pub judged: &'a BTreeMap<ObjectId, Result<Spare, Failure>>,
    /// What other owners wait for.
    pub claimed: &'a HashSet<ObjectId>,
    /// Words on the wanted CRD that a spare one is in the way of.
    pub successor: &'a (dyn Fn(&ObjectId, &Spare) -> Option<String> + Sync),
}

#[derive(Default)]
pub struct Sorted {
    /// To be deleted, unless they are `held`.
    pub doomed: Vec<(ObjectId, Spare)>,
    pub released: Vec<(ObjectId, Spare)>,
    pub kept: Vec<(ObjectId, &'static str)>,
    pub held: Option<HeldDeletions>,
}

/// A file that was cut at a `---` is valid, so a large share of deletions needs approval.
pub fn needs_approval(deletions: usize, before: usize, max_percent: usize) -> bool {
    deletions > FREE_DELETIONS && deletions * 100 > before * max_percent
}

impl Situation<'_> {
    pub fn sort(&self) -> Sorted {
        let mut sorted = Sorted::default();
        for (id, judged) in self.judged.iter().filter(|(id, _)| !(self.is_wanted)(id)) {
            let Ok(spare) = judged else { continue };
            let both = || (id.clone(), spare.clone());
            if self.claimed.contains(id) {
                sorted.released.push(both());
            } else if self.scope == PruneScope::Obstacles {
                sorted.doomed.extend((self.successor)(id, spare).map(|_| both()));
            } else if let Some(why) = self.reason_to_keep(id, spare) {
                sorted.kept.push((id.clone(), why));
            } else {
                sorted.doomed.push(both());
            }
        }
        if self.scope != PruneScope::Obstacles {
            let going: HashSet<_> = sorted.doomed.iter().map(|(id, _)| id.clone()).collect();
            let staying =
                || self.inventory.0.keys().chain(self.claimed).filter(|id| !going.contains(id));
            let holders = sorted.doomed.extract_if(.., |(id, spare)| {
                Stage::of_kind(id) == Stage::Definitions
                    && staying().any(|inner| spare.holds(id, inner))
            });
            sorted.kept.extend(holders.map(|(id, _)| (id, "objects that stay would go with it")));
        }
        sorted.held = self.hold(&sorted.doomed);
        sorted
    }

    fn reason_to_keep(&self, id: &ObjectId, spare: &Spare) -> Option<&'static str> {
        match spare.annotation {
            Some(false) => Some("its annotation says so"),
            None if self.policy.protects(id) => Some("its kind is protected"),
            None if self.scope != PruneScope::Everything && !self.policy.prune.enabled => {
                Some("pruning is off")
            }
            _ => None,
        }
    }

    fn hold(&self, doomed: &[(ObjectId, Spare)]) -> Option<HeldDeletions> {
        if doomed.is_empty() {
            return None;
        }
        // What could not be judged yet counts, or the rest would slip through a few at a time.
        let leaving = doomed.len() + self.judged.values().filter(|judged| judged.is_err()).count();
        let before = leaving
            + self
                .inventory
                .0
                .iter()
                .filter(|(id, entry)| (self.is_wanted)(id) && !entry.fresh)
                .count();
        let why = match self.scope {
            PruneScope::Obstacles => doomed
                .iter()
                .filter_map(|(id, spare)| (self.successor)(id, spare))
                .collect::<Vec<_>>()
                .join("; "),
            PruneScope::Unwanted
                if needs_approval(leaving, before, self.policy.prune.max_percent) =>
            {
                format!(
                    "{leaving} of {before} objects would be deleted, which is more than prune.maxPercent"
                )
            }
            PruneScope::Unwanted | PruneScope::Everything => return None,
        };
        // By UID, so that an approval covers no later object of the same name.
        let uids: Vec<_> =
            doomed.iter().map(|(_, spare)| spare.preconditions["uid"].to_string()).collect();
        let id = Hash::of(uids.concat().as_bytes()).short();
        let objects = doomed.iter().map(|(id, _)| id.clone()).collect();
        (self.policy.prune.approved.as_ref() != Some(&id)).then_some(HeldDeletions {
            id,
            objects,
            why,
        })
    }
}

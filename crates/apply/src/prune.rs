//! Decides which objects that have left the source are deleted, kept, or handed to another owner.
//! No I/O.
//!
//! Deletions wait for approval if they are a large share of the inventory, or if they remove a CRD
//! to make room for another.

use std::collections::{BTreeMap, HashSet};

use freshet_manifest::{Directives, ObjectId, Stage};
use jiff::Timestamp;
use serde_json::Value;

use crate::hash::Hash;
use crate::live::LiveSnapshot;
use crate::{Failure, Inventory, Policy, Resource};

/// This many deletions never need approval, whatever share of the inventory they are.
const FREE_DELETIONS: usize = 5;

/// Which objects a prune may delete.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PruneScope {
    /// Only a CRD that blocks a desired CRD, and only with approval. For a revision that is not
    /// fully written.
    Obstacles,
    /// The objects that have left the source.
    Unwanted,
    /// All objects, because their owner is being deleted.
    Everything,
}

/// What a prune did, and what it left.
#[derive(Debug, Clone, Default)]
pub struct PruneOutcome {
    /// The objects that this prune deleted.
    pub deleted: Vec<ObjectId>,
    /// The objects that are kept on purpose, each with an explanation.
    pub kept: Vec<(ObjectId, &'static str)>,
    /// The objects that could not be read, released or deleted.
    pub refused: Vec<(ObjectId, Failure)>,
    /// The deletions that wait for approval.
    pub held: Option<HeldDeletions>,
}

/// Deletions that wait for approval.
#[derive(Debug, Clone)]
pub struct HeldDeletions {
    /// Identifies exactly this set of objects. Put it in
    /// [`PrunePolicy::approved`](crate::PrunePolicy::approved) to approve.
    pub id: String,
    /// The objects that would be deleted.
    pub objects: Vec<ObjectId>,
    /// Why approval is needed.
    pub why: String,
}

/// An object that is no longer desired, and still has our owner mark.
#[derive(Clone, Default)]
pub struct PruneCandidate {
    pub path: String,
    /// The UID and resourceVersion that were read.
    pub preconditions: Value,
    /// The value of the `freshet.dev/prune` annotation.
    pub annotation: Option<bool>,
    /// What the other annotations say, in the live object or in its last manifest.
    pub directives: Directives,
    /// Set if the object will outlast its deletion.
    pub finalizers: Option<Box<Finalizers>>,
    /// For a CRD, the group and kind that it defines.
    pub defines: Option<(String, String)>,
    /// For a CRD that blocks another CRD, the number of its custom resources.
    pub objects: Option<usize>,
}

/// What it takes to wait for a deleted object to go.
#[derive(Clone)]
pub struct Finalizers {
    pub names: String,
    pub resource: Resource,
    pub seen: LiveSnapshot,
    /// When the object was deleted, if it was.
    pub deleted_at: Option<Timestamp>,
}

impl PruneCandidate {
    /// Whether an annotation decides about the object: `false` keeps it.
    pub fn verdict(&self, scope: PruneScope) -> Option<bool> {
        let Directives { outlives_manifest, outlives_owner, .. } = self.directives;
        let stays =
            if scope == PruneScope::Everything { outlives_owner } else { outlives_manifest };
        self.annotation.or(stays.then_some(false))
    }

    /// Whether deleting this candidate, whose identity is `id`, would also delete `inner`.
    pub fn holds(&self, id: &ObjectId, inner: &ObjectId) -> bool {
        id.is("", "Namespace") && inner.namespace.as_ref() == Some(&id.name)
            || self.defines.as_ref().is_some_and(|(group, kind)| inner.is(group, kind))
    }
}

/// Everything that the decision depends on.
pub struct PruneInput<'a> {
    pub scope: PruneScope,
    pub policy: &'a Policy,
    pub inventory: &'a Inventory,
    pub is_desired: &'a (dyn Fn(&ObjectId) -> bool + Sync),
    pub candidates: &'a BTreeMap<ObjectId, Result<PruneCandidate, Failure>>,
    /// The objects that other owners are waiting to take, and those that are no longer managed.
    pub claimed: &'a HashSet<ObjectId>,
    /// Whether the object is deleted, and waits for its finalizers.
    pub is_finalizing: &'a (dyn Fn(&ObjectId) -> bool + Sync),
    /// Gives a message if the candidate is a CRD that blocks a desired CRD.
    pub blocking_message: &'a (dyn Fn(&ObjectId, &PruneCandidate) -> Option<String> + Sync),
}

#[derive(Default)]
pub struct PrunePlan {
    /// To be deleted, unless `held` is set.
    pub to_delete: Vec<(ObjectId, PruneCandidate)>,
    /// To be handed to the owner that claims them.
    pub released: Vec<(ObjectId, PruneCandidate)>,
    pub kept: Vec<(ObjectId, &'static str)>,
    pub held: Option<HeldDeletions>,
}

/// A file that was cut off at a `---` is still valid YAML, so deleting a large share needs
/// approval.
pub fn needs_approval(deletions: usize, before: usize, max_percent: usize) -> bool {
    deletions > FREE_DELETIONS && deletions * 100 > before * max_percent
}

impl PruneInput<'_> {
    pub fn decide(&self) -> PrunePlan {
        let mut plan = PrunePlan::default();
        for (id, read) in self.candidates.iter().filter(|(id, _)| !(self.is_desired)(id)) {
            let Ok(candidate) = read else { continue };
            let both = || (id.clone(), candidate.clone());
            if self.claimed.contains(id) {
                plan.released.push(both());
            } else if self.scope == PruneScope::Obstacles {
                plan.to_delete.extend((self.blocking_message)(id, candidate).map(|_| both()));
            } else if let Some(why) = Self::reason_to_keep(self.scope, self.policy, id, candidate) {
                plan.kept.push((id.clone(), why));
            } else {
                plan.to_delete.push(both());
            }
        }
        if self.scope != PruneScope::Obstacles {
            let going: HashSet<_> = plan.to_delete.iter().map(|(id, _)| id.clone()).collect();
            let staying = || {
                self.inventory
                    .0
                    .keys()
                    .chain(self.claimed)
                    .filter(|id| !going.contains(id) && !(self.is_finalizing)(id))
            };
            let holders = plan.to_delete.extract_if(.., |(id, candidate)| {
                Stage::of_kind(id) == Stage::Definitions
                    && staying().any(|inner| candidate.holds(id, inner))
            });
            plan.kept.extend(
                holders.map(|(id, _)| (id, "deleting it would also delete objects that must stay")),
            );
        }
        plan.held = self.hold(&plan.to_delete);
        plan
    }

    pub fn reason_to_keep(
        scope: PruneScope,
        policy: &Policy,
        id: &ObjectId,
        candidate: &PruneCandidate,
    ) -> Option<&'static str> {
        match candidate.verdict(scope) {
            Some(false) if candidate.annotation.is_none() => {
                Some("an annotation such as Prune=false keeps it")
            }
            Some(false) => Some("its freshet.dev/prune annotation disables pruning"),
            None if policy.protects(id) => Some("its kind is protected"),
            None if scope != PruneScope::Everything && !policy.prune.enabled => {
                Some("pruning is disabled")
            }
            _ => None,
        }
    }

    fn hold(&self, to_delete: &[(ObjectId, PruneCandidate)]) -> Option<HeldDeletions> {
        let is_approved = |id| self.inventory.0.get(id).is_some_and(|entry| entry.approved);
        let to_delete: Vec<_> = to_delete.iter().filter(|(id, _)| !is_approved(id)).collect();
        if to_delete.is_empty() {
            return None;
        }
        // Unreadable candidates count too. Otherwise a large deletion could pass the limit in small
        // batches.
        let unread = self.candidates.iter().filter(|(id, read)| read.is_err() && !is_approved(id));
        let leaving = to_delete.len() + unread.count();
        let before = leaving
            + self
                .inventory
                .0
                .iter()
                .filter(|(id, entry)| (self.is_desired)(id) && !entry.fresh)
                .count();
        let why = match self.scope {
            PruneScope::Obstacles => to_delete
                .iter()
                .filter_map(|(id, candidate)| (self.blocking_message)(id, candidate))
                .collect::<Vec<_>>()
                .join("; "),
            PruneScope::Unwanted
                if needs_approval(leaving, before, self.policy.prune.max_percent) =>
            {
                format!(
                    "{leaving} of {before} objects would be deleted, \
                     which is more than prune.maxPercent allows"
                )
            }
            PruneScope::Unwanted
                if self.policy.prune.max_percent < 100
                    && !self.inventory.0.keys().any(self.is_desired) =>
            {
                "the revision has no objects, so every object would be deleted".into()
            }
            PruneScope::Unwanted | PruneScope::Everything => return None,
        };
        // The id is a hash of UIDs, so an approval does not cover a later object with the same
        // name.
        let uids: Vec<_> = to_delete
            .iter()
            .map(|(_, candidate)| candidate.preconditions["uid"].to_string())
            .collect();
        let id = Hash::of(uids.concat().as_bytes()).short();
        let objects = to_delete.iter().map(|(id, _)| id.clone()).collect();
        (self.policy.prune.approved.as_ref() != Some(&id)).then_some(HeldDeletions {
            id,
            objects,
            why,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn approval_is_for_more_than_the_share_and_more_than_five() {
        let held = [(5, 5), (6, 12), (6, 11)]
            .map(|(deletions, before)| needs_approval(deletions, before, 50));
        assert_eq!(held, [false, false, true]);
    }
}

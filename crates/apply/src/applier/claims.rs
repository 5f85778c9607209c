//! Tells the other owners which of their objects this owner wants, so that they release those objects
//! and do not delete them.
//!
//! Making a claim costs no write. The owner that has the object checks the claim when it would
//! otherwise delete the object, so the check sees the rights that the claimant has then.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use freshet_manifest::{ApplyMode, ObjectId, Stage};
use freshet_reason::Reason;
use freshet_service::sync::lock;
use futures::StreamExt;
use serde_json::Value;

use super::{Applier, TrackedObject};
use crate::checked_claims::CheckedClaims;
use crate::claim::Claim;
use crate::context::CONCURRENCY;
use crate::prune::PruneCandidate;
use crate::write::WriteStep;
use crate::{Inventory, Owner};

impl Applier {
    /// `steps` are the writes that this pass has tried.
    pub(super) async fn publish_claims(&mut self, inventory: &Inventory, steps: &[WriteStep]) {
        self.read_unwritten(inventory).await;
        let before = lock(&self.peer.claims).clone();
        // A claim stays while the write fails, even if the reason changes.
        let is_claim = |id: &ObjectId, tracked: &TrackedObject| {
            let is_waiting = tracked.failure().is_some_and(|failure| {
                failure.typed_reason() == Reason::OwnedByAnother || before.contains_key(id)
            });
            let is_wanted_later = tracked.memory.has_other_owner == Some(true)
                && is_unwritten(id, tracked, inventory);
            (is_waiting || is_wanted_later || tracked.memory.is_left_to_peer)
                && !self.crds.skips(&tracked.desired.id)
        };
        let tried: HashSet<_> =
            steps.iter().map(|step| &step.id).filter(|id| before.contains_key(id)).collect();
        let (owner, client) = (&self.context.owner, &self.context.client);
        let mut has_news = false;
        let mut claims = HashMap::new();
        for (id, tracked) in self.objects.iter().filter(|(id, tracked)| is_claim(id, tracked)) {
            // The account may have been given the rights since the claim was refused.
            let standing = before.get(id).filter(|claim| {
                claim.is_for(&tracked.desired, client.identity())
                    && !(claim.is_refused() && tried.contains(id))
            });
            has_news |= standing.is_none();
            let new = || Claim::new(id.clone(), tracked.desired.clone(), owner, client.clone());
            claims.insert(id.clone(), standing.cloned().unwrap_or_else(|| Arc::new(new())));
        }
        *lock(&self.peer.claims) = claims;
        if has_news {
            self.context.cluster.peers.on_claim();
        }
    }

    /// The candidates of a prune that another owner could take. A candidate whose claim cannot be
    /// checked fails, and so is neither deleted nor released until the retry.
    pub(super) async fn claimed_candidates(&mut self, inventory: &Inventory) -> HashSet<ObjectId> {
        let checked = self
            .check_claims(|id| {
                inventory.0.contains_key(id)
                    && !self.objects.contains_key(id)
                    && !self.pruner.finalizing.contains_key(id)
                    && !self.pruner.candidates.get(id).is_some_and(Result::is_err)
            })
            .await;
        let claimed: HashSet<_> = checked.valid.into_iter().collect();
        let unknown = checked.unknown.into_iter().filter(|(id, _)| !claimed.contains(id));
        self.pruner.candidates.extend(unknown.map(|(id, failure)| (id, Err(failure))));
        claimed
    }

    /// The objects that another owner could take, and that would go with a Namespace or a CRD among
    /// `to_delete`. `None` if nothing was found that changes the plan.
    pub(super) async fn claimed_inside(
        &mut self,
        to_delete: &[(ObjectId, PruneCandidate)],
    ) -> Option<Vec<ObjectId>> {
        let holders: Vec<_> =
            to_delete.iter().filter(|(id, _)| Stage::of_kind(id) == Stage::Definitions).collect();
        if holders.is_empty() {
            return None;
        }
        let is_inside = |inner: &ObjectId| holders.iter().any(|(id, it)| it.holds(id, inner));
        let CheckedClaims { valid, unknown } = self.check_claims(is_inside).await;
        for (id, holder) in holders {
            if let Some((_, failure)) = unknown.iter().find(|(inner, _)| holder.holds(id, inner)) {
                self.pruner.candidates.insert(id.clone(), Err(failure.clone()));
            }
        }
        (!valid.is_empty() || !unknown.is_empty()).then_some(valid)
    }

    pub(super) async fn check_claims(&self, matters: impl Fn(&ObjectId) -> bool) -> CheckedClaims {
        let cluster = &self.context.cluster;
        let claims = cluster.peers.claims(&self.context.owner.uid, matters);
        CheckedClaims::of(claims, &cluster.discovery).await
    }

    /// Finds out, once for each, whether the objects that we do not write now have another owner.
    async fn read_unwritten(&mut self, inventory: &Inventory) {
        let client = &self.context.client;
        let unread = self.objects.iter().filter(|(id, tracked)| {
            tracked.memory.has_other_owner.is_none() && is_unwritten(id, tracked, inventory)
        });
        let reads: Vec<_> = unread
            .filter_map(|(id, tracked)| {
                let path =
                    self.kinds[tracked.kind?].resource.object(id.namespace.as_deref(), &id.name);
                Some(async move {
                    let has_other_owner = match client.get::<Value>(&path).await {
                        Ok(live) => Some(live.as_ref().and_then(Owner::of).is_some()),
                        Err(error) => error.code().filter(|code| *code < 500).map(|_| false),
                    };
                    (id.clone(), has_other_owner)
                })
            })
            .collect();
        let found: Vec<_> =
            futures::stream::iter(reads).buffer_unordered(CONCURRENCY).collect().await;
        for (id, has_other_owner) in found {
            self.objects.entry(id).and_modify(|it| it.memory.has_other_owner = has_other_owner);
        }
    }
}

/// Whether the object is not ours, and waits for its wave or is left as someone else made it.
fn is_unwritten(id: &ObjectId, tracked: &TrackedObject, inventory: &Inventory) -> bool {
    if tracked.awaits_wave {
        inventory.0.get(id).is_none_or(|entry| entry.uid.is_none())
    } else {
        tracked.desired.directives.apply == ApplyMode::IfNotPresent
            && inventory.0.get(id).is_some_and(|entry| entry.foreign)
    }
}

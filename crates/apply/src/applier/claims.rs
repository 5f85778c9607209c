//! Tells the other owners which of their objects this owner wants, so that they release those objects
//! and do not delete them.
//!
//! Every claim rests on a read with this owner's own rights.

use std::collections::HashSet;

use freshet_manifest::{ApplyMode, ObjectId};
use freshet_reason::Reason;
use freshet_service::sync::lock;
use futures::StreamExt;
use serde_json::Value;

use super::{Applier, TrackedObject};
use crate::context::CONCURRENCY;
use crate::{Inventory, Owner};

impl Applier {
    pub(super) async fn publish_claims(&mut self, inventory: &Inventory) {
        self.read_unwritten(inventory).await;
        let before = lock(&self.peer.claims).clone();
        // A claim stays while the write fails, even if the reason changes.
        let is_claim = |id: &ObjectId, tracked: &TrackedObject| {
            let is_waiting = tracked.failure().is_some_and(|failure| {
                failure.typed_reason() == Reason::OwnedByAnother || before.contains(id)
            });
            let is_wanted_later = tracked.memory.has_other_owner == Some(true)
                && is_unwritten(id, tracked, inventory);
            (is_waiting || is_wanted_later || tracked.memory.is_left_to_peer)
                && !self.crds.skips(&tracked.desired.id)
        };
        let claims: HashSet<_> = self
            .objects
            .iter()
            .filter(|(id, tracked)| is_claim(id, tracked))
            .map(|(id, _)| id.clone())
            .collect();
        lock(&self.peer.claims).clone_from(&claims);
        if !claims.is_subset(&before) {
            self.context.cluster.peers.on_claim();
        }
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

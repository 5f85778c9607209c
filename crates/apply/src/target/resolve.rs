//! From a bundle's kinds to resources, and to the watches of those.

use std::sync::Arc;

use freshet_manifest::ObjectId;
use freshet_service::sync::lock;

use super::{Slot, Target};
use crate::{Bundle, Failure, Inventory};

impl Target {
    pub(super) async fn resolve(&mut self, bundle: &Bundle, inventory: &Inventory) {
        *lock(&self.peer.groups) = bundle.groups();
        let mut earlier = std::mem::take(&mut self.slots);
        self.duplicates.clear();
        for wanted in &bundle.objects {
            let mut id = wanted.id.clone();
            let wide = ObjectId { namespace: None, ..id.clone() };
            let known = earlier.get(&id).or_else(|| earlier.get(&wide));
            // A kind that was not found is asked for again only when its retry is due.
            let waiting = known.filter(|slot| {
                slot.resource.is_none()
                    && slot.memo.is_waiting(slot.wanted.hash, false, self.planned_at)
            });
            let waiting = waiting.is_some_and(|slot| Arc::ptr_eq(&slot.wanted, wanted));
            let found = match bundle.defined_resource(wanted) {
                Some(resource) => Ok(Some(resource)),
                None if waiting => Ok(None),
                None => {
                    self.actor
                        .cluster
                        .discovery
                        .resolve(&id.group, &wanted.version, &id.kind, self.planned_at)
                        .await
                }
            };
            let resource = found
                .map_err(Failure::from)
                .and_then(|found| found.ok_or_else(|| wanted.unknown_kind()));
            if resource
                .as_ref()
                .map_or_else(|_| inventory.0.contains_key(&wide), |resource| !resource.namespaced)
            {
                id = wide;
            }
            if self.slots.contains_key(&id) {
                self.duplicates.push(wanted.failed(
                    id,
                    Failure::new(
                        "DuplicateObject",
                        "it is defined twice: its kind has no namespaces",
                    ),
                ));
                continue;
            }
            let (mut memo, paused_until) =
                earlier.remove(&id).map(|slot| (slot.memo, slot.paused_until)).unwrap_or_default();
            if let (Err(failure), false) = (&resource, waiting) {
                self.actor.note_failure(&id, &mut memo, wanted.hash, failure.clone());
            }
            self.slots.insert(
                id,
                Slot {
                    wanted: wanted.clone(),
                    resource: resource.ok(),
                    paused_until,
                    is_held_up: false,
                    memo,
                },
            );
        }
    }

    /// Holds the watch of each resource that has been written to, and no other.
    pub(super) fn follow(&mut self, inventory: &Inventory) {
        let mut earlier = std::mem::take(&mut self.watches);
        for (id, slot) in &self.slots {
            if let Some(resource) =
                slot.resource.as_ref().filter(|resource| !self.watches.contains_key(resource))
                && inventory.0.get(id).is_some_and(|entry| entry.uid.is_some())
            {
                let cluster = &self.actor.cluster;
                let watch = earlier.remove(resource).unwrap_or_else(|| {
                    cluster.watches.join(cluster, resource, &id.kind, &self.peer)
                });
                self.watches.insert(resource.clone(), watch);
            }
        }
    }
}

//! From a bundle's kinds to resources, and to the watches of those.

use std::sync::Arc;

use freshet_manifest::ObjectId;
use freshet_reason::Reason;
use freshet_service::sync::lock;

use super::{Applier, Kind, Slot};
use crate::{Bundle, Failure, Inventory, Resource};

impl Applier {
    pub(super) async fn resolve(&mut self, bundle: &Bundle, inventory: &Inventory) {
        let (objects, changes) =
            (Arc::downgrade(&bundle.objects), self.actor.cluster.discovery.changes());
        if self.resolved.as_ref().is_some_and(|then| then.0.ptr_eq(&objects) && then.1 == changes) {
            return;
        }
        self.resolved = None;
        *lock(&self.peer.groups) = bundle.groups();
        let mut earlier = std::mem::take(&mut self.slots);
        self.duplicates.clear();
        self.kinds.retain(|kind| kind.watch.is_some());
        for wanted in bundle.objects.iter() {
            let mut id = wanted.id.clone();
            let wide = ObjectId { namespace: None, ..id.clone() };
            let known = earlier.get(&id).or_else(|| earlier.get(&wide));
            // A kind that was not found is asked for again only when its retry is due.
            let waiting = known.filter(|slot| {
                slot.kind.is_none()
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
                    Failure::with_reason(
                        Reason::DuplicateObject,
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
            let kind = resource.ok().map(|resource| self.index_of(resource));
            let paused_until = paused_until.filter(|_| kind.is_some());
            let slot = Slot { wanted: wanted.clone(), kind, paused_until, is_held_up: false, memo };
            self.slots.insert(id, slot);
        }
        self.resolved =
            self.slots.values().all(|slot| slot.kind.is_some()).then_some((objects, changes));
    }

    fn index_of(&mut self, resource: Resource) -> usize {
        self.kinds.iter().position(|kind| kind.resource == resource).unwrap_or_else(|| {
            self.kinds.push(Kind { resource, watch: None });
            self.kinds.len() - 1
        })
    }

    /// Holds the watch of each resource that has been written to, and no other.
    pub(super) fn follow(&mut self, inventory: &Inventory) {
        let mut written = vec![None; self.kinds.len()];
        for (id, slot) in &self.slots {
            if let Some(at) = slot.kind.filter(|&at| written[at].is_none())
                && inventory.0.get(id).is_some_and(|entry| entry.uid.is_some())
            {
                written[at] = Some(&id.kind);
            }
        }
        let cluster = &self.actor.cluster;
        for (Kind { resource, watch }, name) in self.kinds.iter_mut().zip(written) {
            let join = |name| cluster.watches.join(cluster, resource, name, &self.peer);
            *watch = name.map(|name| watch.take().unwrap_or_else(|| join(name)));
        }
    }
}

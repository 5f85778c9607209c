//! Finds the API resource of each object in a bundle, and keeps a watch on the resources in use.

use std::sync::Arc;

use freshet_manifest::ObjectId;
use freshet_reason::Reason;
use freshet_service::sync::lock;

use super::{Applier, TrackedObject, WatchedResource};
use crate::{Bundle, Failure, Inventory, Resource};

impl Applier {
    /// Rebuilds the tracked objects, unless the bundle and discovery are both unchanged.
    pub(super) async fn resolve(&mut self, bundle: &Bundle, inventory: &Inventory) {
        let bundle_objects = Arc::downgrade(&bundle.objects);
        let generation = self.context.cluster.discovery.generation();
        if self
            .resolved
            .as_ref()
            .is_some_and(|then| then.0.ptr_eq(&bundle_objects) && then.1 == generation)
        {
            return;
        }
        self.resolved = None;
        *lock(&self.peer.groups) = bundle.groups();
        let mut earlier = std::mem::take(&mut self.objects);
        self.objects.reserve_exact(bundle.len());
        self.duplicates.clear();
        self.kinds.retain(|kind| kind.watch.is_some());
        for desired in bundle.objects.iter() {
            let mut id = desired.id.clone();
            let cluster_scoped = ObjectId { namespace: None, ..id.clone() };
            let known = earlier.get(&id).or_else(|| earlier.get(&cluster_scoped));
            // Discovery is asked about a missing kind again only when the object's retry is due.
            let waiting = known.filter(|tracked| {
                tracked.kind.is_none()
                    && tracked.memory.is_waiting(tracked.desired.hash, false, self.planned_at)
            });
            let waiting = waiting.is_some_and(|tracked| Arc::ptr_eq(&tracked.desired, desired));
            let found = match bundle.defined_resource(desired) {
                Some(resource) => Ok(Some(resource)),
                None if waiting => Ok(None),
                None => {
                    self.context
                        .cluster
                        .discovery
                        .resolve(&id.group, &desired.version, &id.kind, self.planned_at)
                        .await
                }
            };
            let resource = found
                .map_err(Failure::from)
                .and_then(|found| found.ok_or_else(|| desired.unknown_kind()));
            if resource.as_ref().map_or_else(
                |_| inventory.0.contains_key(&cluster_scoped),
                |resource| !resource.namespaced,
            ) {
                id = cluster_scoped;
            }
            if self.objects.contains_key(&id) {
                self.duplicates.push(desired.failed(
                    id,
                    Failure::with_reason(
                        Reason::DuplicateObject,
                        "defined twice in the source: the kind is cluster-scoped, \
                         so different namespaces do not make different objects",
                    ),
                ));
                continue;
            }
            let (mut memory, paused_until, is_left) = earlier
                .swap_remove(&id)
                .map(|tracked| (tracked.memory, tracked.paused_until, tracked.is_left))
                .unwrap_or_default();
            if let (Err(failure), false) = (&resource, waiting) {
                self.context.note_failure(&id, &mut memory, desired.hash, failure.clone());
            }
            let kind = resource.ok().map(|resource| self.index_of(resource));
            let paused_until = paused_until.filter(|_| kind.is_some());
            let tracked = TrackedObject {
                desired: desired.clone(),
                kind,
                paused_until,
                is_blocked_by_pause: false,
                is_left,
                awaits_wave: false,
                memory,
            };
            self.objects.insert(id, tracked);
        }
        self.objects.sort_unstable_keys();
        self.kinds.shrink_to_fit();
        self.resolved = self
            .objects
            .values()
            .all(|tracked| tracked.kind.is_some())
            .then_some((bundle_objects, generation));
    }

    fn index_of(&mut self, resource: Resource) -> usize {
        self.kinds.iter().position(|kind| kind.resource == resource).unwrap_or_else(|| {
            self.kinds.push(WatchedResource { resource, watch: None });
            self.kinds.len() - 1
        })
    }

    /// Holds a watch on each resource that has a written object, and drops the other watches.
    pub(super) fn update_watches(&mut self, inventory: &Inventory) {
        let mut written = vec![None; self.kinds.len()];
        for (id, tracked) in &self.objects {
            if let Some(at) = tracked.kind.filter(|&at| written[at].is_none())
                && inventory.0.get(id).is_some_and(|entry| entry.uid.is_some())
            {
                written[at] = Some(&id.kind);
            }
        }
        let cluster = &self.context.cluster;
        for (WatchedResource { resource, watch }, name) in self.kinds.iter_mut().zip(written) {
            let join = |name| cluster.join_watch(resource, name, &self.peer);
            *watch = name.map(|name| watch.take().unwrap_or_else(|| join(name)));
        }
    }
}

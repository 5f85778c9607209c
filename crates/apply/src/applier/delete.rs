//! Carries out the deletions of a prune, turn by turn.
//!
//! A turn waits until the objects of earlier turns are gone, so that an operator outlives the
//! finalizers of its custom resources. The shared watches tell when they are gone.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use freshet_manifest::ObjectId;
use freshet_service::trace::{self, Span};
use futures::StreamExt;
use itertools::EitherOrBoth;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Applier;
use super::prune::Finalizing;
use crate::context::CONCURRENCY;
use crate::deletion::Turn;
use crate::inventory::join_by_id;
use crate::live::LiveView;
use crate::owner::MARK;
use crate::prune::{Finalizers, PruneCandidate};
use crate::spans::ObjectSpans;
use crate::{Failure, Inventory, pointer, uses};

type Candidate = (ObjectId, PruneCandidate);

impl Applier {
    /// Removes our owner label, so that another owner can take the objects.
    pub(super) async fn release(&mut self, candidates: &[Candidate], inventory: &mut Inventory) {
        if !candidates.is_empty() && !self.send(candidates, inventory, false).await.is_empty() {
            self.context.cluster.peers.on_release();
        }
    }

    /// Deletes as many of `candidates` as need not wait, and returns those. Also returns whether it
    /// stopped at a turn whose candidates must be read again.
    pub(super) async fn delete_in_turns(
        &mut self,
        mut candidates: Vec<Candidate>,
        inventory: &mut Inventory,
    ) -> (Vec<ObjectId>, bool) {
        let in_use = self.take_in_use(&mut candidates, inventory);
        let turn_of = |(id, candidate): &Candidate, inventory: &Inventory| {
            turn(id, candidate.finalizers.is_some(), inventory)
        };
        candidates.sort_by_cached_key(|it| turn_of(it, inventory));
        let mut deleted = Vec::new();
        let mut has_stale_reads = false;
        while let Some(next) = candidates.first().map(|it| turn_of(it, inventory))
            && self.first_open_turn(inventory).is_none_or(|open| open >= next)
        {
            let count = candidates.partition_point(|it| turn_of(it, inventory) == next);
            let postponed = &self.pruner.postponed;
            has_stale_reads = candidates[..count].iter().any(|(id, _)| postponed.contains(id));
            if has_stale_reads {
                break;
            }
            let due: Vec<_> = candidates.drain(..count).collect();
            deleted.extend(self.send(&due, inventory, true).await);
        }
        for (id, _) in candidates {
            if has_stale_reads {
                self.pruner.candidates.remove(&id);
            } else {
                self.pruner.postponed.insert(id);
            }
        }
        self.pruner.postponed.extend(in_use.iter().map(|(id, _)| id.clone()));
        self.pruner.pending.in_use = in_use;
        (deleted, has_stale_reads)
    }

    /// Takes out the candidates that the old pods of a workload need. Returns each with that workload.
    fn take_in_use(
        &self,
        candidates: &mut Vec<Candidate>,
        inventory: &Inventory,
    ) -> Vec<(ObjectId, ObjectId)> {
        if candidates.is_empty() {
            return Vec::new();
        }
        let mut users = HashMap::<&str, Vec<&ObjectId>>::new();
        let desired = join_by_id(&self.objects, &inventory.0).filter_map(EitherOrBoth::both);
        for ((id, tracked), (_, entry)) in desired {
            for used in entry.uses.difference(&tracked.desired.uses) {
                users.entry(used).or_default().push(id);
            }
        }
        let mut in_use = Vec::new();
        candidates.retain(|(id, _)| {
            let mut users = users.get(&*uses::key_of(id)).into_iter().flatten();
            let user = users.find(|it| id.namespace.is_none() || it.namespace == id.namespace);
            in_use.extend(user.map(|user| (id.clone(), ObjectId::clone(user))));
            user.is_none()
        });
        in_use
    }

    /// The first turn with an object that is not gone, because of a failure or of its finalizers.
    fn first_open_turn(&self, inventory: &Inventory) -> Option<Turn> {
        let pruner = &self.pruner;
        let failed = pruner.candidates.iter().filter(|(_, read)| read.is_err());
        let failed = failed.map(|(id, _)| turn(id, pruner.with_finalizers.contains(id), inventory));
        failed.chain(pruner.finalizing.keys().map(|id| turn(id, true, inventory))).min()
    }

    /// Keeps a deleted object in the inventory until it is gone, or the timeout has passed.
    pub(super) fn await_finalizers(
        &mut self,
        id: ObjectId,
        finalizers: Finalizers,
        inventory: &mut Inventory,
    ) {
        if self.time_left(&finalizers).is_zero() {
            inventory.0.remove(&id);
            return self.pruner.pending.overdue.push((id, finalizers.names));
        }
        let watch = self.context.cluster.join_watch(&finalizers.resource, &id.kind, &self.peer);
        self.pruner.finalizing.insert(id, Finalizing { finalizers, watch });
    }

    /// Ends the wait for each deleted object that is gone, is overdue or is desired again.
    pub(super) fn end_finalizing(&mut self, inventory: &mut Inventory) {
        for (id, Finalizing { finalizers, watch }) in std::mem::take(&mut self.pruner.finalizing) {
            let is_gone = match watch.view(&id, Some(&finalizers.seen)) {
                LiveView::Present(state) => state.uid != finalizers.seen.state.uid,
                LiveView::Absent(_) => true,
                LiveView::Unknown => false,
            };
            match (self.objects.contains_key(&id), is_gone) {
                (true, _) => {}
                (false, true) => drop(inventory.0.remove(&id)),
                (false, false) => self.await_finalizers(id, finalizers, inventory),
            }
        }
    }

    /// How much longer to wait for these finalizers.
    pub(super) fn time_left(&self, finalizers: &Finalizers) -> Duration {
        let waited = finalizers.deleted_at.map(|at| Timestamp::now().duration_since(at));
        let waited = waited.and_then(|it| it.try_into().ok()).unwrap_or_default();
        self.deletion_rules.timeout.saturating_sub(waited)
    }

    /// Deletes the candidates or, without `delete`, releases them. Returns those that succeeded.
    async fn send(
        &mut self,
        candidates: &[Candidate],
        inventory: &mut Inventory,
        delete: bool,
    ) -> Vec<ObjectId> {
        let client = self.context.client.clone();
        let request = async |PruneCandidate { path, preconditions, .. }: &PruneCandidate| {
            if delete {
                return client.delete_if_unchanged(path, preconditions).await;
            }
            let unmark = json!({"op": "remove", "path": pointer::child("/metadata/labels", MARK)});
            let version = &preconditions["resourceVersion"];
            client.patch_if_unchanged::<IgnoredAny>(path, version, unmark).await.map(drop)
        };
        let request = &request;
        let requests: Vec<_> = candidates
            .iter()
            .map(|(id, candidate)| async move {
                let began = SystemTime::now();
                let done = request(candidate).await;
                (id, candidate, began, done.map_err(|error| Failure::from(error).redact_name(id)))
            })
            .collect();
        let all = async {
            let mut results = futures::stream::iter(requests).buffered(CONCURRENCY);
            let mut spans = ObjectSpans::default();
            let mut done = Vec::new();
            while let Some((id, candidate, began, result)) = results.next().await {
                let verb = if delete { "delete" } else { "release" };
                spans.record(verb, id, began, result.as_ref().map(|()| None));
                if let Err(failure) = result {
                    self.pruner.candidates.insert(id.clone(), Err(failure));
                    continue;
                }
                self.pruner.candidates.remove(id);
                done.push(id.clone());
                match candidate.finalizers.clone().filter(|_| delete) {
                    None => drop(inventory.0.remove(id)),
                    Some(finalizers) => {
                        let deleted =
                            Finalizers { deleted_at: Some(Timestamp::now()), ..*finalizers };
                        self.await_finalizers(id.clone(), deleted, inventory);
                    }
                }
            }
            trace::set("freshet.objects.deleted", if delete { done.len() } else { 0 });
            spans.record_totals();
            done
        };
        Span::child("prune objects").run(all).await
    }
}

fn turn(id: &ObjectId, has_finalizers: bool, inventory: &Inventory) -> Turn {
    Turn::of(id, inventory.0.get(id).map_or(0, |entry| entry.wave), has_finalizers)
}

//! Deletes objects that have left the source.
//!
//! A *candidate* is an object that is in the inventory and not in the bundle. Each candidate is
//! read once, and [`crate::prune`] decides what happens to it. An object is deleted only if it is
//! in the inventory and has our owner mark. The delete request names the UID and resourceVersion
//! that were read.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use freshet_manifest::{ObjectId, Stage};
use freshet_reason::Reason;
use freshet_service::Backoff;
use freshet_service::trace::{self, Span};
use futures::StreamExt;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Applier;
use crate::context::CONCURRENCY;
use crate::failure::backoff_for;
use crate::live::refuse_if_paused;
use crate::owner::MARK;
use crate::prune::{PruneCandidate, PruneInput, PruneOutcome, PrunePlan, PruneScope};
use crate::spans::ObjectSpans;
use crate::{Failure, Inventory, Owner, Resource, managed_fields, pointer};

/// What pruning remembers between passes.
#[derive(Default)]
pub(crate) struct Pruner {
    /// Each candidate as it was read, or why it could not be read, released or deleted.
    candidates: BTreeMap<ObjectId, Result<PruneCandidate, Failure>>,
    retry: Option<(Instant, Backoff)>,
}

impl Pruner {
    pub fn retry_at(&self) -> Option<Instant> {
        self.retry.as_ref().map(|(at, _)| *at)
    }
}

impl Applier {
    /// Deletes, keeps or hands over the objects that are in `inventory` and no longer desired.
    ///
    /// Store the inventory afterwards.
    pub async fn prune(&mut self, inventory: &mut Inventory, scope: PruneScope) -> PruneOutcome {
        if scope == PruneScope::Everything {
            self.clear_desired();
        }
        let is_due = self.pruner.retry_at().is_some_and(|at| at <= Instant::now());
        self.pruner
            .candidates
            .retain(|id, read| !self.objects.contains_key(id) && (read.is_ok() || !is_due));
        let has_candidates = self.undesired(inventory).next().is_some();
        self.peer.has_candidates.store(has_candidates, Ordering::SeqCst);
        let claimed =
            if has_candidates { self.context.cluster.peers.claimed() } else { HashSet::new() };
        // Handing an object over deletes nothing, so it does not wait for a fully written revision.
        // Otherwise two owners that swap objects would wait for each other.
        self.read_candidates(inventory, |id| {
            scope != PruneScope::Obstacles || id.is_crd() || claimed.contains(id)
        })
        .await;

        let input = PruneInput {
            scope,
            policy: &self.context.policy,
            inventory,
            is_desired: &|id| self.objects.contains_key(id),
            candidates: &self.pruner.candidates,
            claimed: &claimed,
            blocking_message: &|id, candidate| self.blocking_message(id, candidate),
        };
        let PrunePlan { mut to_delete, released, kept, held } = input.decide();
        if scope != PruneScope::Obstacles {
            // An object that could not be read keeps the flag that it had.
            let kept: HashSet<_> = kept.iter().map(|(id, _)| id).collect();
            for (id, read) in &self.pruner.candidates {
                if let Ok(candidate) = read {
                    inventory.set_kept(id, kept.contains(id), candidate.annotation);
                }
            }
        }
        let mut pruning = PruneOutcome { kept, held, ..PruneOutcome::default() };
        if pruning.held.is_some() {
            to_delete.clear();
        }
        if !(released.is_empty() && to_delete.is_empty()) {
            pruning.deleted = Span::child("prune objects")
                .run(self.release_and_delete(&released, to_delete, inventory))
                .await;
        }

        let failures = self
            .pruner
            .candidates
            .iter()
            .filter_map(|(id, read)| Some((id.clone(), read.as_ref().err()?.clone())));
        pruning.refused = failures.collect();
        self.pruner.retry = match self.pruner.retry.take() {
            _ if pruning.refused.is_empty() => None,
            Some(waiting) if !is_due => Some(waiting),
            earlier => earlier
                .map(|(_, backoff)| backoff)
                .or_else(|| backoff_for(Reason::DeleteFailed))
                .map(|mut backoff| (Instant::now() + backoff.next_delay(), backoff)),
        };
        if scope == PruneScope::Unwanted && pruning.held.is_none() {
            inventory.0.values_mut().for_each(|entry| entry.fresh = false);
        }
        pruning
    }

    /// Hands over `released`, and deletes `to_delete` in reverse apply order. Returns the deleted
    /// objects.
    async fn release_and_delete(
        &mut self,
        released: &[(ObjectId, PruneCandidate)],
        mut to_delete: Vec<(ObjectId, PruneCandidate)>,
        inventory: &mut Inventory,
    ) -> Vec<ObjectId> {
        let mut deleted = Vec::new();
        let mut spans = ObjectSpans::default();
        if !self.release_or_delete(released, inventory, false, &mut spans).await.is_empty() {
            self.context.cluster.peers.on_release();
        }
        to_delete.sort_by_key(|(id, _)| std::cmp::Reverse(Stage::of_kind(id)));
        for stage in to_delete.chunk_by(|a, b| Stage::of_kind(&a.0) == Stage::of_kind(&b.0)) {
            // An object of a later stage that could not be deleted may still need the objects of
            // this stage.
            if self.failed_candidates().any(|id| Stage::of_kind(id) > Stage::of_kind(&stage[0].0)) {
                break;
            }
            deleted.extend(self.release_or_delete(stage, inventory, true, &mut spans).await);
        }
        trace::set("freshet.objects.deleted", deleted.len());
        spans.record_totals();
        deleted
    }

    /// Cancels the retry timer of pruning. Call it in a pass that does not prune, or
    /// [`Self::wake_at`] stays in the past.
    pub fn postpone_pruning(&mut self) {
        self.pruner.retry = None;
        self.pruner.candidates.retain(|_, read| read.is_ok());
    }

    /// Whether the inventory has objects that are no longer desired, and that no prune has read
    /// yet.
    pub fn has_unread_candidates(&self, inventory: &Inventory) -> bool {
        self.undesired(inventory)
            .any(|(id, _)| !self.pruner.candidates.get(id).is_some_and(Result::is_ok))
    }

    /// The candidates that could not be read, released or deleted.
    fn failed_candidates(&self) -> impl Iterator<Item = &ObjectId> {
        self.pruner.candidates.iter().filter(|(_, read)| read.is_err()).map(|(id, _)| id)
    }

    /// Reads the unread candidates for which `matters` is true. Those that are gone or no longer
    /// ours leave the inventory.
    async fn read_candidates(
        &mut self,
        inventory: &mut Inventory,
        matters: impl Fn(&ObjectId) -> bool,
    ) {
        // A CRD that was read before it began to block another CRD has no object count. Read it
        // again.
        let uncounted = |(id, read): (&ObjectId, &Result<PruneCandidate, Failure>)| {
            let lacks_count = read.as_ref().is_ok_and(|candidate| candidate.objects.is_none());
            (id.is_crd() && lacks_count && self.blocked_crds(id).next().is_some())
                .then(|| id.clone())
        };
        for id in self.pruner.candidates.iter().filter_map(uncounted).collect::<Vec<_>>() {
            self.pruner.candidates.remove(&id);
        }
        let open = self
            .undesired(inventory)
            .filter(|(id, _)| !self.pruner.candidates.contains_key(id) && matters(id));
        let this = &*self;
        let began = Instant::now();
        let reads: Vec<_> = open
            .map(|(id, entry)| async move {
                (
                    id.clone(),
                    this.read(id, &entry.version, began)
                        .await
                        .map_err(|failure| failure.redact_name(id)),
                )
            })
            .collect();
        if reads.is_empty() {
            return;
        }
        let span = Span::child("read unwanted").with("freshet.objects", reads.len());
        let results: Vec<_> =
            span.run(futures::stream::iter(reads).buffer_unordered(CONCURRENCY).collect()).await;
        // Two API groups can serve the same object, so a candidate may be a desired object under
        // another identity.
        let desired: HashSet<_> =
            self.objects.keys().filter_map(|id| inventory.0.get(id)?.uid.clone()).collect();
        let is_desired = |candidate: &PruneCandidate| {
            candidate.preconditions["uid"].as_str().is_some_and(|uid| desired.contains(uid))
        };
        for (id, read) in results {
            match read.transpose().filter(|read| !read.as_ref().is_ok_and(is_desired)) {
                Some(read) => drop(self.pruner.candidates.insert(id, read)),
                None => drop(inventory.0.remove(&id)),
            }
        }
    }

    /// Reads one candidate. `None` if it is gone, is being deleted, or is not ours.
    async fn read(
        &self,
        id: &ObjectId,
        version: &str,
        since: Instant,
    ) -> Result<Option<PruneCandidate>, Failure> {
        let client = &self.context.client;
        let Some(resource) =
            self.context.cluster.discovery.resolve_any(&id.group, version, &id.kind, since).await?
        else {
            return Ok(None);
        };
        let path = resource.object(id.namespace.as_deref(), &id.name);
        let live: Value = client.get(&path).await?.unwrap_or_default();
        let metadata = &live["metadata"];
        if Owner::of(&live).is_none_or(|owner| owner.uid != self.context.owner.uid)
            || metadata["deletionTimestamp"].is_string()
        {
            return Ok(None);
        }
        refuse_if_paused(&live)?;
        let spec = &live["spec"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let defines = id.is_crd().then(|| (text(&spec["group"]), text(&spec["names"]["kind"])));
        let mut objects = None;
        if id.is_crd() && self.blocked_crds(id).next().is_some() {
            let mut versions = spec["versions"].as_array().into_iter().flatten();
            let version = versions
                .find(|version| version["served"] == true)
                .map(|version| text(&version["name"]));
            let group = text(&spec["group"]).into();
            let plural = text(&spec["names"]["plural"]).into();
            let served = Resource {
                group,
                version: version.unwrap_or_default().into(),
                plural,
                namespaced: false,
            };
            objects = Some(client.list_metadata(&served.collection(None), "").await?.len());
        }
        Ok(Some(PruneCandidate {
            path,
            preconditions: json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]}),
            annotation: metadata["annotations"]["freshet.dev/prune"]
                .as_str()
                .map(|text| text == "true")
                .or_else(|| managed_fields::is_kept_by_hand(&live).then_some(false)),
            defines,
            objects,
        }))
    }

    /// The desired CRDs in the API group of `old` that the server does not accept, each with its
    /// kind.
    fn blocked_crds(&self, old: &ObjectId) -> impl Iterator<Item = (&ObjectId, &str)> {
        let group = old.name.split_once('.').map(|(_, group)| group.to_owned());
        self.objects.iter().filter_map(move |(id, tracked)| {
            let definition = tracked
                .definition()
                .filter(|definition| Some(&definition.group) == group.as_ref())?;
            (tracked.failure()?.typed_reason() == Reason::NotEstablished)
                .then_some((id, definition.kind.as_str()))
        })
    }

    /// If the CRD `old` blocks a desired CRD of the same kind, a message that says so.
    fn blocking_message(&self, old: &ObjectId, candidate: &PruneCandidate) -> Option<String> {
        let (_, kind) = candidate.defines.as_ref()?;
        let count = candidate.objects?;
        let (new, _) = self.blocked_crds(old).find(|(_, desired)| desired == kind)?;
        Some(format!(
            "CRD {} cannot be served until CRD {} is deleted, \
             which also deletes its {count} {kind} objects",
            new.name, old.name
        ))
    }

    /// Deletes the candidates or, without `delete`, removes our owner label so that another owner
    /// can take them. Returns those that succeeded.
    async fn release_or_delete(
        &mut self,
        candidates: &[(ObjectId, PruneCandidate)],
        inventory: &mut Inventory,
        delete: bool,
        spans: &mut ObjectSpans,
    ) -> Vec<ObjectId> {
        let client = &self.context.client;
        let requests =
            candidates.iter().map(|(id, PruneCandidate { path, preconditions, .. })| async move {
                let began = SystemTime::now();
                let done = if delete {
                    client.delete_if_unchanged(path, preconditions).await
                } else {
                    let unmark =
                        json!({"op": "remove", "path": pointer::child("/metadata/labels", MARK)});
                    client
                        .patch_if_unchanged::<IgnoredAny>(
                            path,
                            &preconditions["resourceVersion"],
                            unmark,
                        )
                        .await
                        .map(drop)
                };
                (id, began, done.map_err(|error| Failure::from(error).redact_name(id)))
            });
        let mut results = futures::stream::iter(requests.collect::<Vec<_>>()).buffered(CONCURRENCY);
        let mut done = Vec::new();
        while let Some((id, began, result)) = results.next().await {
            spans.record(
                if delete { "delete" } else { "release" },
                id,
                began,
                result.as_ref().map(|()| None),
            );
            match result {
                Ok(()) => {
                    self.pruner.candidates.remove(id);
                    inventory.0.remove(id);
                    done.push(id.clone());
                }
                Err(failure) => drop(self.pruner.candidates.insert(id.clone(), Err(failure))),
            }
        }
        done
    }
}

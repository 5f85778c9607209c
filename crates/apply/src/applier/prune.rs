//! Deletes objects that have left the source.
//!
//! A *candidate* is an object that is in the inventory and not in the bundle. Each candidate is
//! read once, and [`crate::prune`] decides what happens to it. An object is deleted only if it is
//! in the inventory and has our owner mark. The delete request names the UID and resourceVersion
//! that were read.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::atomic::Ordering;

use freshet_manifest::{Directives, ForeignAnnotations, ObjectId};
use freshet_reason::Reason;
use freshet_service::Backoff;
use freshet_service::trace::Span;
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Applier;
use crate::context::CONCURRENCY;
use crate::deletion::awaited_finalizers;
use crate::failure::backoff_for;
use crate::inventory::Entry;
use crate::live::{LiveSnapshot, refuse_if_paused};
use crate::prune::{Finalizers, PruneCandidate, PruneInput, PruneOutcome, PrunePlan, PruneScope};
use crate::watch_cache::Watch;
use crate::{DeletionRules, Failure, Inventory, Owner, PendingDeletions, Resource, managed_fields};

/// What pruning remembers between passes.
#[derive(Default)]
pub(crate) struct Pruner {
    /// Each candidate as it was read, or why it could not be read, released or deleted.
    pub(super) candidates: BTreeMap<ObjectId, Result<PruneCandidate, Failure>>,
    /// The candidates whose deletion has had to wait. They are read again before it.
    pub(super) postponed: BTreeSet<ObjectId>,
    /// The candidates that had finalizers when they were last read.
    pub(super) with_finalizers: BTreeSet<ObjectId>,
    /// The deleted objects that are still there. They stay in the inventory.
    pub(super) finalizing: BTreeMap<ObjectId, Finalizing>,
    pub(super) pending: PendingDeletions,
    retry: Option<(Instant, Backoff)>,
    /// When the first wait for finalizers ends.
    gives_up_at: Option<Instant>,
}

pub(super) struct Finalizing {
    pub finalizers: Finalizers,
    pub watch: std::sync::Arc<Watch>,
}

impl Pruner {
    pub fn wake_at(&self) -> Option<Instant> {
        self.retry_at().into_iter().chain(self.gives_up_at).min()
    }

    fn retry_at(&self) -> Option<Instant> {
        self.retry.as_ref().map(|(at, _)| *at)
    }
}

impl Applier {
    /// Sets the rules for the next prune.
    pub fn set_deletion_rules(&mut self, rules: DeletionRules) {
        if rules.ignores_argo_annotations != self.deletion_rules.ignores_argo_annotations {
            self.pruner.candidates.clear();
        }
        self.deletion_rules = rules;
    }

    /// What the deletions of the last prune wait for.
    pub fn pending_deletions(&self) -> &PendingDeletions {
        &self.pruner.pending
    }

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
        self.pruner.pending = PendingDeletions::default();
        self.end_finalizing(inventory);
        let (mut pruning, has_stale_reads) = self.prune_as_read(inventory, scope).await;
        if has_stale_reads {
            let (rest, _) = self.prune_as_read(inventory, scope).await;
            pruning = PruneOutcome { deleted: [pruning.deleted, rest.deleted].concat(), ..rest };
        }
        let Pruner { finalizing, pending, postponed, with_finalizers, .. } = &mut self.pruner;
        postponed.retain(|id| inventory.0.contains_key(id) && !self.objects.contains_key(id));
        with_finalizers.retain(|id| inventory.0.contains_key(id));
        let names = finalizing.iter().map(|(id, it)| (id.clone(), it.finalizers.names.clone()));
        pending.finalizing = names.collect();
        let waits = self.pruner.finalizing.values().map(|it| self.time_left(&it.finalizers));
        self.pruner.gives_up_at = waits.min().and_then(|left| Instant::now().checked_add(left));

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

    /// Reads the unread candidates, decides, and deletes. Also returns whether deletions are due whose
    /// candidates must be read again first.
    async fn prune_as_read(
        &mut self,
        inventory: &mut Inventory,
        scope: PruneScope,
    ) -> (PruneOutcome, bool) {
        let has_candidates = self.undesired(inventory).next().is_some();
        self.peer.has_candidates.store(has_candidates, Ordering::SeqCst);
        let mut claimed =
            if has_candidates { self.claimed_candidates(inventory).await } else { HashSet::new() };
        // Only discovery knows that a custom resource has no namespace.
        let unmanaged = self.deletion_rules.unmanaged.iter().filter(|_| has_candidates);
        let unmanaged =
            unmanaged.flat_map(|id| [id.clone(), ObjectId { namespace: None, ..id.clone() }]);
        claimed.extend(unmanaged.filter(|_| scope != PruneScope::Everything));
        // Handing an object over deletes nothing, so it does not wait for a fully written revision.
        // Otherwise two owners that swap objects would wait for each other.
        self.read_candidates(inventory, |id| {
            scope != PruneScope::Obstacles || id.is_crd() || claimed.contains(id)
        })
        .await;

        let mut plan = self.decide(inventory, scope, &claimed);
        if scope != PruneScope::Obstacles
            && let Some(inside) = self.claimed_inside(&plan.to_delete).await
        {
            claimed.extend(inside);
            plan = self.decide(inventory, scope, &claimed);
        }
        let PrunePlan { mut to_delete, released, kept, held } = plan;
        if held.is_some() {
            to_delete.clear();
        }
        if scope != PruneScope::Obstacles {
            // An object that could not be read keeps the flag that it had.
            let kept: HashSet<_> = kept.iter().map(|(id, _)| id).collect();
            for (id, read) in &self.pruner.candidates {
                if let Ok(candidate) = read {
                    inventory.set_kept(id, kept.contains(id), candidate.verdict(scope));
                }
            }
            for (id, _) in &to_delete {
                inventory.0.entry(id.clone()).and_modify(|entry| entry.approved = true);
            }
        }
        self.release(&released, inventory).await;
        let (deleted, has_stale_reads) = self.delete_in_turns(to_delete, inventory).await;
        (PruneOutcome { deleted, kept, held, ..PruneOutcome::default() }, has_stale_reads)
    }

    fn decide(
        &self,
        inventory: &Inventory,
        scope: PruneScope,
        claimed: &HashSet<ObjectId>,
    ) -> PrunePlan {
        let input = PruneInput {
            scope,
            policy: &self.context.policy,
            inventory,
            is_desired: &|id| self.objects.contains_key(id),
            candidates: &self.pruner.candidates,
            claimed,
            is_finalizing: &|id| self.pruner.finalizing.contains_key(id),
            blocking_message: &|id, candidate| self.blocking_message(id, candidate),
        };
        input.decide()
    }

    /// Cancels the retry timer of pruning. Call it in a pass that does not prune, or
    /// [`Self::wake_at`] stays in the past.
    pub fn postpone_pruning(&mut self) {
        self.pruner.retry = None;
        self.pruner.gives_up_at = None;
        self.pruner.candidates.retain(|_, read| read.is_ok());
    }

    /// Whether the inventory has objects that are no longer desired, and that a prune must read
    /// before it deletes them.
    pub fn has_unread_candidates(&self, inventory: &Inventory) -> bool {
        let Pruner { candidates, postponed, finalizing, .. } = &self.pruner;
        let is_read = |id| candidates.get(id).is_some_and(Result::is_ok) && !postponed.contains(id);
        self.undesired(inventory).any(|(id, _)| !is_read(id) && !finalizing.contains_key(id))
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
            .filter(|(id, _)| !self.pruner.finalizing.contains_key(id))
            .filter(|(id, _)| !self.pruner.candidates.contains_key(id) && matters(id));
        let this = &*self;
        let began = Instant::now();
        let reads: Vec<_> = open
            .map(|(id, entry)| async move {
                (
                    id.clone(),
                    this.read(id, entry, began).await.map_err(|failure| failure.redact_name(id)),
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
                Some(Ok(PruneCandidate { finalizers: Some(finalizers), .. }))
                    if finalizers.deleted_at.is_some() =>
                {
                    self.await_finalizers(id, *finalizers, inventory);
                }
                Some(read) => {
                    self.pruner.postponed.remove(&id);
                    if read.as_ref().is_ok_and(|candidate| candidate.finalizers.is_some()) {
                        self.pruner.with_finalizers.insert(id.clone());
                    }
                    self.pruner.candidates.insert(id, read);
                }
                None => drop(inventory.0.remove(&id)),
            }
        }
    }

    /// Reads one candidate. `None` if it is gone, is going by itself, or is not ours.
    pub(super) async fn read(
        &self,
        id: &ObjectId,
        entry: &Entry,
        since: Instant,
    ) -> Result<Option<PruneCandidate>, Failure> {
        let client = &self.context.client;
        let Some(resource) = self
            .context
            .cluster
            .discovery
            .resolve_any(&id.group, &entry.version, &id.kind, since)
            .await?
        else {
            return Ok(None);
        };
        let path = resource.object(id.namespace.as_deref(), &id.name);
        let live: Value = client.get(&path).await?.unwrap_or_default();
        let metadata = &live["metadata"];
        let owner = &self.context.owner.uid;
        let deleted_at = metadata["deletionTimestamp"].as_str().and_then(|it| it.parse().ok());
        // An owner may deliver itself, and must not wait for its own finalizer.
        let names = awaited_finalizers(&live).filter(|_| !self.context.owner.is(&live));
        let finalizers = names.map(|names| {
            let seen = LiveSnapshot::of(id, &live);
            Box::new(Finalizers { names, resource: resource.clone(), seen, deleted_at })
        });
        if Owner::of(&live).is_none_or(|other| other.uid != *owner)
            || deleted_at.is_some() && finalizers.is_none()
        {
            return Ok(None);
        } else if deleted_at.is_none() {
            refuse_if_paused(&live)?;
        }
        let foreign = if self.deletion_rules.ignores_argo_annotations {
            ForeignAnnotations::Flux
        } else {
            ForeignAnnotations::All
        };
        let mut directives = Directives::of(metadata, foreign);
        directives.outlives_manifest |= entry.outlives_manifest;
        directives.outlives_owner |= entry.outlives_owner;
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
            directives,
            finalizers,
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
}

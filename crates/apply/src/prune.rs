//! Deleting what has left the source.
//!
//! Each such object is read once and judged. Nothing is deleted without both the inventory's entry
//! and the owner mark, and the delete names the very version that was judged.

pub(crate) mod sorting;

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

use self::sorting::{Situation, Sorted, Spare};
use crate::change::backoff_for;
use crate::owner::MARK;
use crate::seen::refuse_if_paused;
use crate::spans::ObjectSpans;
use crate::target::CONCURRENCY;
use crate::{Applier, Failure, Inventory, Owner, Resource};

/// How much of the unwanted may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PruneScope {
    /// The revision is not whole: only a CRD that is in its way, and only with approval.
    Obstacles,
    Unwanted,
    /// The owner itself is going.
    Everything,
}

#[derive(Debug, Clone, Default)]
pub struct PruneOutcome {
    pub deleted: Vec<ObjectId>,
    /// Each with why.
    pub kept: Vec<(ObjectId, &'static str)>,
    pub refused: Vec<(ObjectId, Failure)>,
    pub held: Option<HeldDeletions>,
}

/// Deletions that wait for approval.
#[derive(Debug, Clone)]
pub struct HeldDeletions {
    pub id: String,
    pub objects: Vec<ObjectId>,
    pub why: String,
}

#[derive(Default)]
pub(crate) struct Pruner {
    judged: BTreeMap<ObjectId, Result<Spare, Failure>>,
    retry: Option<(Instant, Backoff)>,
}

impl Pruner {
    pub fn retry_at(&self) -> Option<Instant> {
        self.retry.as_ref().map(|(at, _)| *at)
    }
}

impl Applier {
    pub async fn prune(&mut self, inventory: &mut Inventory, scope: PruneScope) -> PruneOutcome {
        if scope == PruneScope::Everything {
            self.want_nothing();
        }
        let is_due = self.pruner.retry_at().is_some_and(|at| at <= Instant::now());
        self.pruner
            .judged
            .retain(|id, judged| !self.slots.contains_key(id) && (judged.is_ok() || !is_due));
        let has_spare = self.spare(inventory).next().is_some();
        self.peer.has_spare.store(has_spare, Ordering::SeqCst);
        let claimed = if has_spare { self.actor.cluster.peers.claimed() } else { HashSet::new() };
        // Letting go deletes nothing, so it need not wait: two owners may be swapping objects.
        self.judge(inventory, |id| {
            scope != PruneScope::Obstacles || id.is_crd() || claimed.contains(id)
        })
        .await;

        let situation = Situation {
            scope,
            policy: &self.actor.policy,
            inventory,
            is_wanted: &|id| self.slots.contains_key(id),
            judged: &self.pruner.judged,
            claimed: &claimed,
            successor: &|id, spare| self.successor(id, spare),
        };
        let Sorted { mut doomed, released, kept, held } = situation.sort();
        if scope != PruneScope::Obstacles {
            // An object that could not be read keeps the flag that it had.
            let read = self.pruner.judged.iter().filter(|(_, judged)| judged.is_ok());
            inventory.set_kept(read.map(|(id, _)| id), false);
            inventory.set_kept(kept.iter().map(|(id, _)| id), true);
        }
        let mut pruning = PruneOutcome { kept, held, ..PruneOutcome::default() };
        if pruning.held.is_some() {
            doomed.clear();
        }
        if !(released.is_empty() && doomed.is_empty()) {
            pruning.deleted =
                Span::step("prune objects").run(self.let_go(&released, doomed, inventory)).await;
        }

        let failures = self
            .pruner
            .judged
            .iter()
            .filter_map(|(id, judged)| Some((id.clone(), judged.as_ref().err()?.clone())));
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

    /// Returns those that were deleted.
    async fn let_go(
        &mut self,
        released: &[(ObjectId, Spare)],
        mut doomed: Vec<(ObjectId, Spare)>,
        inventory: &mut Inventory,
    ) -> Vec<ObjectId> {
        let (mut deleted, mut spans) = (Vec::new(), ObjectSpans::default());
        if !self.carry_out(released, inventory, false, &mut spans).await.is_empty() {
            self.actor.cluster.peers.on_release();
        }
        doomed.sort_by_key(|(id, _)| std::cmp::Reverse(Stage::of_kind(id)));
        for stage in doomed.chunk_by(|a, b| Stage::of_kind(&a.0) == Stage::of_kind(&b.0)) {
            // What is left of a later stage may still need this one.
            if self.unsettled().any(|id| Stage::of_kind(id) > Stage::of_kind(&stage[0].0)) {
                break;
            }
            deleted.extend(self.carry_out(stage, inventory, true, &mut spans).await);
        }
        trace::set("freshet.objects.deleted", deleted.len());
        spans.sum_up();
        deleted
    }

    /// For a pass that does not prune, so that no retry stays due.
    pub fn postpone_pruning(&mut self) {
        self.pruner.retry = None;
        self.pruner.judged.retain(|_, judged| judged.is_ok());
    }

    /// Whether the inventory has objects that are not wanted, and have not been read yet.
    pub fn has_unread_candidates(&self, inventory: &Inventory) -> bool {
        self.spare(inventory).any(|(id, _)| !self.pruner.judged.get(id).is_some_and(Result::is_ok))
    }

    /// Those that could not be read or deleted.
    fn unsettled(&self) -> impl Iterator<Item = &ObjectId> {
        self.pruner.judged.iter().filter(|(_, judged)| judged.is_err()).map(|(id, _)| id)
    }

    async fn judge(&mut self, inventory: &mut Inventory, matters: impl Fn(&ObjectId) -> bool) {
        // One that was read before it came to be in the way has not been counted.
        let uncounted = |(id, judged): (&ObjectId, &Result<Spare, Failure>)| {
            let lacks_count = judged.as_ref().is_ok_and(|spare| spare.objects.is_none());
            (id.is_crd() && lacks_count && self.blocked_crds(id).next().is_some())
                .then(|| id.clone())
        };
        for id in self.pruner.judged.iter().filter_map(uncounted).collect::<Vec<_>>() {
            self.pruner.judged.remove(&id);
        }
        let open = self
            .spare(inventory)
            .filter(|(id, _)| !self.pruner.judged.contains_key(id) && matters(id));
        let (this, began) = (&*self, Instant::now());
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
        let span = Span::step("read unwanted").with("freshet.objects", reads.len());
        let read: Vec<_> =
            span.run(futures::stream::iter(reads).buffer_unordered(CONCURRENCY).collect()).await;
        // One object can be served by two groups.
        let wanted: HashSet<_> =
            self.slots.keys().filter_map(|id| inventory.0.get(id)?.uid.clone()).collect();
        let is_wanted = |spare: &Spare| {
            spare.preconditions["uid"].as_str().is_some_and(|uid| wanted.contains(uid))
        };
        for (id, judged) in read {
            match judged.transpose().filter(|judged| !judged.as_ref().is_ok_and(is_wanted)) {
                Some(judged) => drop(self.pruner.judged.insert(id, judged)),
                None => drop(inventory.0.remove(&id)),
            }
        }
    }

    /// `None` if it is gone, going, or not ours.
    async fn read(
        &self,
        id: &ObjectId,
        version: &str,
        since: Instant,
    ) -> Result<Option<Spare>, Failure> {
        let client = &self.actor.client;
        let Some(resource) =
            self.actor.cluster.discovery.resolve_any(&id.group, version, &id.kind, since).await?
        else {
            return Ok(None);
        };
        let path = resource.object(id.namespace.as_deref(), &id.name);
        let live: Value = client.get(&path).await?.unwrap_or_default();
        let metadata = &live["metadata"];
        if Owner::of(&live).is_none_or(|owner| owner.uid != self.actor.owner.uid)
            || metadata["deletionTimestamp"].is_string()
        {
            return Ok(None);
        }
        refuse_if_paused(&live)?;
        let (spec, text) =
            (&live["spec"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
        let defines = id.is_crd().then(|| (text(&spec["group"]), text(&spec["names"]["kind"])));
        let mut objects = None;
        if id.is_crd() && self.blocked_crds(id).next().is_some() {
            let mut versions = spec["versions"].as_array().into_iter().flatten();
            let version = versions
                .find(|version| version["served"] == true)
                .map(|version| text(&version["name"]));
            let (group, plural) =
                (text(&spec["group"]).into(), text(&spec["names"]["plural"]).into());
            let served = Resource {
                group,
                version: version.unwrap_or_default().into(),
                plural,
                namespaced: false,
            };
            objects = Some(client.list_metadata(&served.collection(None), "").await?.len());
        }
        Ok(Some(Spare {
            path,
            preconditions: json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]}),
            annotation: metadata["annotations"]["freshet.dev/prune"]
                .as_str()
                .map(|text| text == "true"),
            defines,
            objects,
        }))
    }

    /// Wanted CRDs of the group of `old` that the server does not accept, each with its kind.
    fn blocked_crds(&self, old: &ObjectId) -> impl Iterator<Item = (&ObjectId, &str)> {
        let group = old.name.split_once('.').map(|(_, group)| group.to_owned());
        self.slots.iter().filter_map(move |(id, slot)| {
            let definition =
                slot.definition().filter(|definition| Some(&definition.group) == group.as_ref())?;
            (slot.failure()?.reason == Reason::NotEstablished)
                .then_some((id, definition.kind.as_str()))
        })
    }

    fn successor(&self, old: &ObjectId, spare: &Spare) -> Option<String> {
        let ((_, kind), count) = (spare.defines.as_ref()?, spare.objects?);
        let (new, _) = self.blocked_crds(old).find(|(_, wanted)| wanted == kind)?;
        Some(format!(
            "CRD {} cannot be served until CRD {} is deleted, which loses its {count} {kind} objects",
            new.name, old.name
        ))
    }

    /// Deletes them, or takes the mark off for their next owner. Returns those that are done.
    async fn carry_out(
        &mut self,
        spares: &[(ObjectId, Spare)],
        inventory: &mut Inventory,
        delete: bool,
        spans: &mut ObjectSpans,
    ) -> Vec<ObjectId> {
        let client = &self.actor.client;
        let requests = spares.iter().map(|(id, Spare { path, preconditions, .. })| async move {
            let began = SystemTime::now();
            let done = if delete {
                client.delete_if_unchanged(path, preconditions).await
            } else {
                let unmark = json!({"op": "remove", "path": format!("/metadata/labels/{}", MARK.replace('/', "~1"))});
                client.patch_if_unchanged::<IgnoredAny>(path, &preconditions["resourceVersion"], unmark).await.map(drop)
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
                    self.pruner.judged.remove(id);
                    inventory.0.remove(id);
                    done.push(id.clone());
                }
                Err(failure) => drop(self.pruner.judged.insert(id.clone(), Err(failure))),
            }
        }
        done
    }
}

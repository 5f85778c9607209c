//! One owner's objects in one cluster. A pass is `plan`, `apply`, `survey` and `prune`.

mod apply;
mod resolve;
mod survey;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Weak};

use freshet_manifest::{Health, ObjectId};
use freshet_reason::Reason;
use freshet_service::sync::lock;
use itertools::EitherOrBoth;
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::bundle::Wanted;
use crate::hash::Hash;
use crate::inventory::{Entry, beside};
use crate::peers::Peer;
use crate::plan::{Decision, Facts, Memo, Precondition};
use crate::prune::Pruner;
use crate::seen::View;
use crate::watches::Watch;
use crate::write::Step;
use crate::{
    Bundle, Client, Cluster, FailedObject, Failure, Identity, Inventory, Owner, Owners, Policy,
    Resource,
};

/// Writes in flight for one owner.
pub(crate) const CONCURRENCY: usize = 16;

/// Who acts, where, and by which rules.
pub(crate) struct Actor {
    pub cluster: Cluster,
    pub client: Client,
    pub owner: Owner,
    pub owners: Arc<dyn Owners>,
    pub policy: Policy,
}

pub struct Applier {
    pub(crate) actor: Actor,
    pub(crate) peer: Arc<Peer>,
    /// The wanted objects, as of the last plan.
    pub(crate) slots: BTreeMap<ObjectId, Slot>,
    pub(crate) pruner: Pruner,
    duplicates: Vec<FailedObject>,
    kinds: Vec<Kind>,
    /// What the slots were made from, if each has its kind: the objects, and discovery's count of changes.
    resolved: Option<(Weak<[Arc<Wanted>]>, u64)>,
    planned_at: Instant,
}

struct Kind {
    resource: Resource,
    watch: Option<Arc<Watch>>,
}

pub(crate) struct Slot {
    wanted: Arc<Wanted>,
    /// An index into the kinds.
    kind: Option<usize>,
    paused_until: Option<Timestamp>,
    /// The pause is in the way of new content.
    is_held_up: bool,
    pub memo: Memo,
}

/// By stage.
pub struct Plan(Vec<Step>);

impl Plan {
    /// Whether it sends new content, which the stored inventory must announce first.
    pub fn has_new_content(&self) -> bool {
        self.0.iter().any(|step| step.inspection.is_none())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Applier {
    /// `wake` is notified when another pass is due. It has no rights until it is configured.
    pub fn new(cluster: Cluster, owner: Owner, owners: Arc<dyn Owners>, wake: Arc<Notify>) -> Self {
        let nobody = Identity::ServiceAccount { namespace: String::new(), name: String::new() };
        Self {
            peer: cluster.peers.join(owner.uid.clone(), wake),
            actor: Actor {
                client: cluster.client_as(nobody),
                cluster,
                owner,
                owners,
                policy: Policy::default(),
            },
            slots: BTreeMap::new(),
            pruner: Pruner::default(),
            duplicates: Vec::new(),
            kinds: Vec::new(),
            resolved: None,
            planned_at: Instant::now(),
        }
    }

    pub fn configure(&mut self, identity: Identity, policy: Policy) {
        if *self.actor.client.identity() != identity || self.actor.policy != policy {
            (self.actor.client, self.actor.policy) =
                (self.actor.cluster.client_as(identity), policy);
            self.slots.values_mut().for_each(|slot| slot.memo.reconsider());
            self.retry_all();
        }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.actor.cluster
    }

    /// Has what failed tried again in the next pass, and what is unwanted read again.
    pub fn retry_all(&mut self) {
        self.pruner = Pruner::default();
        self.retry_failures();
    }

    pub fn retry_failures(&mut self) {
        self.slots.values_mut().for_each(|slot| slot.memo.hurry(Instant::now()));
        self.postpone_pruning();
    }

    /// When a pass is due even if nothing happens.
    pub fn wake_at(&self) -> Option<Instant> {
        let pause_end = |slot: &Slot| {
            let left =
                Timestamp::now().duration_until(slot.paused_until?).try_into().unwrap_or_default();
            Instant::now().checked_add(left)
        };
        let own = self
            .slots
            .values()
            .flat_map(|slot| [slot.memo.wake_at(self.planned_at), pause_end(slot)]);
        own.chain([self.pruner.retry_at()]).flatten().min()
    }

    /// Notes in `inventory` what is about to be sent. Store it before [`Self::apply`].
    pub async fn plan(&mut self, bundle: &Bundle, inventory: &mut Inventory) -> Plan {
        if self.peer.take_hurry() {
            self.retry_failures();
        }
        self.planned_at = Instant::now();
        self.resolve(bundle, inventory).await;
        self.follow(inventory);
        let (now, time, mut steps) = (self.planned_at, Timestamp::now(), Vec::new());
        let new = beside(&self.slots, &inventory.0).filter_map(EitherOrBoth::just_left);
        let new = new.filter(|(_, slot)| slot.kind.is_some());
        inventory.0.extend(new.map(|(id, _)| (id.clone(), Entry::fresh())).collect::<Vec<_>>());
        for pair in beside(&mut self.slots, &mut inventory.0) {
            let (id, slot, entry) = match pair {
                EitherOrBoth::Both((id, slot), (_, entry)) => (id, slot, entry),
                EitherOrBoth::Left(_) => continue,
                // What has left the source is not looked after, so it may hold anything when it returns.
                EitherOrBoth::Right((_, entry)) => {
                    entry.sent = None;
                    continue;
                }
            };
            entry.kept = false;
            let Some(Kind { resource, .. }) = slot.kind.map(|at| &self.kinds[at]) else { continue };
            let view = slot.view(id, &self.kinds);
            if let View::Present(last) | View::Absent(Some(last)) = &view {
                entry.failed = slot.wanted.expires && matches!(last.health, Health::Failed(_));
            }

            let was_paused =
                std::mem::replace(&mut slot.paused_until, view.paused_until(time)).is_some();
            if was_paused && slot.paused_until.is_none() {
                slot.memo.reconsider();
            }
            let ignored = self.actor.policy.ignored(id);
            let same_rules = entry.ignored == Hash::of_all(&ignored);
            let facts = Facts {
                ignored: Hash::of_all(&ignored),
                hash: slot.wanted.hash,
                expires: slot.wanted.expires,
                owner: &self.actor.owner.uid,
                entry,
                view: &view,
                memo: &slot.memo,
            };
            slot.is_held_up = false;
            let (precondition, inspection) = match facts.decide(now, time) {
                Decision::Nothing => continue,
                Decision::Intact => {
                    slot.memo.on_intact();
                    continue;
                }
                Decision::Paused(_) => {
                    slot.is_held_up = entry.sent != Some(slot.wanted.hash);
                    continue;
                }
                Decision::Send(precondition) => {
                    entry.sent = None;
                    entry.version.clone_from(&slot.wanted.version);
                    (precondition, None)
                }
                Decision::Inspect => {
                    (Precondition::Unknown, Some((view, entry.ours.filter(|_| same_rules))))
                }
            };
            let wanted = slot.wanted.clone();
            steps.push(Step {
                id: id.clone(),
                wanted,
                resource: resource.clone(),
                ignored,
                precondition,
                inspection,
            });
        }
        steps.sort_by_key(|step| step.wanted.stage);
        Plan(steps)
    }

    /// Those of `inventory` that are not wanted.
    pub(crate) fn spare<'a>(
        &'a self,
        inventory: &'a Inventory,
    ) -> impl Iterator<Item = (&'a ObjectId, &'a Entry)> {
        beside(&self.slots, &inventory.0).filter_map(EitherOrBoth::just_right)
    }

    pub(crate) fn want_nothing(&mut self) {
        (self.slots, self.resolved) = (BTreeMap::new(), None);
        lock(&self.peer.claims).clear();
    }

    fn publish_claims(&self) {
        let before = lock(&self.peer.claims).clone();
        // A claim outlasts a try that fails for another reason.
        let is_claim = |id: &ObjectId, slot: &Slot| {
            slot.failure().is_some_and(|failure| {
                failure.reason == Reason::OwnedByAnother || before.contains(id)
            })
        };
        let claims: HashSet<_> = self
            .slots
            .iter()
            .filter(|(id, slot)| is_claim(id, slot))
            .map(|(id, _)| id.clone())
            .collect();
        lock(&self.peer.claims).clone_from(&claims);
        if !claims.is_subset(&before) {
            self.actor.cluster.peers.on_claim();
        }
    }
}

impl Slot {
    pub fn definition(&self) -> Option<&freshet_manifest::CrdSummary> {
        self.wanted.definition.as_ref()
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.memo.failure(self.wanted.hash)
    }

    fn view(&self, id: &ObjectId, kinds: &[Kind]) -> View {
        let watch = self.kind.and_then(|at| kinds[at].watch.as_ref());
        watch.map_or(View::Unknown, |watch| watch.view(id, self.memo.written.as_ref()))
    }
}

impl Actor {
    fn note_failure(&self, id: &ObjectId, memo: &mut Memo, hash: Hash, failure: Failure) {
        let message = failure.message.clone();
        if memo.on_failed(hash, failure, Instant::now()) {
            tracing::warn!(component = self.owner.name, "cannot apply {id}: {message}");
        }
    }
}

//! Keeps one owner's objects in one cluster equal to a bundle.
//!
//! A pass calls [`Applier::plan`], [`Applier::apply`], [`Applier::statuses`] and
//! [`Applier::prune`], in that order. The caller stores the inventory after the plan and after the
//! prune. The applier's own state is only a cache, so a new applier continues where a crashed one
//! stopped.

mod apply;
mod causes;
mod health;
mod namespace;
mod prune;
mod resolve;
mod statuses;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Weak};

use freshet_health::Health;
use freshet_manifest::ObjectId;
use freshet_reason::Reason;
use freshet_service::sync::lock;
use itertools::EitherOrBoth;
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::Instant;

use self::causes::Causes;
use self::health::HealthTracker;
use self::namespace::NamespaceRule;
use self::prune::Pruner;
use crate::bundle::DesiredObject;
use crate::context::ApplyContext;
use crate::crds::LeftCopy;
use crate::decision::{Decision, DecisionInput, Precondition};
use crate::hash::Hash;
use crate::inventory::{Entry, join_by_id};
use crate::live::LiveView;
use crate::memory::ObjectMemory;
use crate::peers::Peer;
use crate::watch_cache::Watch;
use crate::write::{CrdStep, WriteStep};
use crate::{
    Bundle, ChartCrds, Cluster, CrdMode, FailedObject, Failure, Identity, Inventory, Owner, Owners,
    Policy, Resource,
};

/// Applies, repairs and prunes the objects of one owner in one cluster.
pub struct Applier {
    context: ApplyContext,
    peer: Arc<Peer>,
    /// The desired objects, as of the last plan.
    objects: BTreeMap<ObjectId, TrackedObject>,
    pruner: Pruner,
    health: HealthTracker,
    causes: Causes,
    namespace: NamespaceRule,
    crds: ChartCrds,
    /// The objects of `crds/` that were newly left as they are, each with the reason.
    newly_left: Vec<(ObjectId, String)>,
    duplicates: Vec<FailedObject>,
    kinds: Vec<WatchedResource>,
    /// The bundle and the discovery generation that `objects` was built from. `None` while a kind
    /// is unresolved, so that the next plan tries again.
    resolved: Option<(Weak<[Arc<DesiredObject>]>, u64)>,
    planned_at: Instant,
}

/// A resource that the bundle uses. It is watched once one of its objects has been written.
struct WatchedResource {
    resource: Resource,
    watch: Option<Arc<Watch>>,
}

/// A desired object, and what the applier knows about it.
struct TrackedObject {
    desired: Arc<DesiredObject>,
    /// An index into the applier's `kinds`. `None` if discovery has not found the kind.
    kind: Option<usize>,
    paused_until: Option<Timestamp>,
    /// The object has new content that cannot be written until its pause ends.
    is_blocked_by_pause: bool,
    /// The object is from a chart's `crds/` folder, and counts as delivered without a write.
    is_left: bool,
    memory: ObjectMemory,
}

/// The objects that a pass will write or inspect, in the order of their stages.
pub struct Plan(Vec<WriteStep>);

impl Plan {
    /// Whether the plan writes new content. If so, store the inventory before applying the plan.
    pub fn has_new_content(&self) -> bool {
        self.0.iter().any(|step| step.inspection.is_none())
    }

    /// Whether there is nothing to write or inspect.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Applier {
    /// Creates an applier, which has no rights until [`Self::configure`] is called.
    ///
    /// `wake` is notified when another pass is due.
    pub fn new(cluster: Cluster, owner: Owner, owners: Arc<dyn Owners>, wake: Arc<Notify>) -> Self {
        let nobody = Identity::ServiceAccount { namespace: String::new(), name: String::new() };
        Self {
            peer: cluster.peers.join(owner.uid.clone(), wake),
            context: ApplyContext {
                client: cluster.client_as(nobody),
                cluster,
                owner,
                owners,
                policy: Policy::default(),
            },
            objects: BTreeMap::new(),
            pruner: Pruner::default(),
            health: HealthTracker::default(),
            causes: Causes::default(),
            namespace: NamespaceRule::default(),
            crds: ChartCrds::default(),
            newly_left: Vec::new(),
            duplicates: Vec::new(),
            kinds: Vec::new(),
            resolved: None,
            planned_at: Instant::now(),
        }
    }

    /// Sets the account to act as, and the policy. A change has every object checked again.
    pub fn configure(&mut self, identity: Identity, policy: Policy) {
        if *self.context.client.identity() != identity || self.context.policy != policy {
            self.context.client = self.context.cluster.client_as(identity);
            self.context.policy = policy;
            self.objects.values_mut().for_each(|tracked| tracked.memory.reset_drift_checks());
            self.retry_all();
        }
    }

    /// Says which objects of the next bundle are from a chart's `crds/` folder.
    pub fn set_chart_crds(&mut self, crds: ChartCrds) {
        if self.crds != crds {
            lock(&self.peer.crds).clone_from(&crds);
            self.crds = crds;
            self.retry_failures();
        }
    }

    /// The objects of `crds/` that the last [`Self::apply`] left as they are, each with the reason.
    /// An object is named once for each copy that the chart brings.
    pub fn newly_left_crds(&self) -> &[(ObjectId, String)] {
        &self.newly_left
    }

    /// The cluster that the objects are in.
    pub fn cluster(&self) -> &Cluster {
        &self.context.cluster
    }

    /// As [`Self::retry_failures`], and the next prune also reads its candidates again.
    pub fn retry_all(&mut self) {
        self.pruner = Pruner::default();
        self.retry_failures();
    }

    /// Makes the next pass retry every failed write and deletion, without waiting for its backoff.
    pub fn retry_failures(&mut self) {
        for tracked in self.objects.values_mut() {
            tracked.memory.retry_now(Instant::now());
            // No watch of ours shows someone else's CRD, but a change to any CRD leads here.
            if tracked.is_left {
                tracked.memory.forget_inspection();
            }
        }
        self.postpone_pruning();
    }

    /// When the next pass is due if no watch reports a change: a retry, or the end of a pause.
    pub fn wake_at(&self) -> Option<Instant> {
        let pause_end = |tracked: &TrackedObject| {
            let left = Timestamp::now()
                .duration_until(tracked.paused_until?)
                .try_into()
                .unwrap_or_default();
            Instant::now().checked_add(left)
        };
        let own = self
            .objects
            .values()
            .flat_map(|tracked| [tracked.memory.wake_at(self.planned_at), pause_end(tracked)]);
        own.chain([self.pruner.retry_at(), self.health.wake_at(), self.causes.wake_at()])
            .flatten()
            .min()
    }

    /// Decides what to write, and notes that in `inventory`.
    ///
    /// Store the inventory before [`Self::apply`], so that a crash cannot leave an unrecorded
    /// object.
    pub async fn plan(&mut self, bundle: &Bundle, inventory: &mut Inventory) -> Plan {
        if self.peer.take_retry_request() {
            self.retry_failures();
        }
        self.planned_at = Instant::now();
        self.resolve(bundle, inventory).await;
        self.update_watches(inventory);
        self.prepare_health(inventory).await;
        let now = self.planned_at;
        let time = Timestamp::now();
        let mut steps = Vec::new();
        let new = join_by_id(&self.objects, &inventory.0).filter_map(EitherOrBoth::just_left);
        let new = new.filter(|(_, it)| it.kind.is_some() && !self.crds.skips(&it.desired.id));
        inventory.0.extend(new.map(|(id, _)| (id.clone(), Entry::fresh())).collect::<Vec<_>>());
        for pair in join_by_id(&mut self.objects, &mut inventory.0) {
            let (id, tracked, entry) = match pair {
                EitherOrBoth::Both((id, tracked), (_, entry)) => (id, tracked, entry),
                EitherOrBoth::Left(_) => continue,
                // An object that has left the source is not repaired, so its content is unknown if
                // it returns.
                EitherOrBoth::Right((_, entry)) => {
                    entry.sent = None;
                    continue;
                }
            };
            entry.kept = None;
            let mode = self.crds.mode_of(&tracked.desired.id);
            let copy = mode.map(|mode| LeftCopy::new(tracked.desired.hash, mode));
            tracked.is_left = entry.left.is_some() && entry.left == copy;
            if mode == Some(CrdMode::Skip) {
                continue;
            }
            let Some(WatchedResource { resource, .. }) = tracked.kind.map(|at| &self.kinds[at])
            else {
                continue;
            };
            let view = tracked.view(id, &self.kinds);
            if let LiveView::Present(last) | LiveView::Absent(Some(last)) = &view {
                entry.failed = tracked.desired.expires && matches!(last.health, Health::Failed(_));
            }

            let was_paused =
                std::mem::replace(&mut tracked.paused_until, view.paused_until(time)).is_some();
            if was_paused && tracked.paused_until.is_none() {
                tracked.memory.reset_drift_checks();
            }
            let ignored = self.context.policy.ignored(id);
            let same_rules = entry.ignored == Hash::of_all(&ignored);
            let input = DecisionInput {
                ignored: Hash::of_all(&ignored),
                hash: tracked.desired.hash,
                expires: tracked.desired.expires,
                owner: &self.context.owner.uid,
                entry,
                view: &view,
                memory: &tracked.memory,
            };
            tracked.is_blocked_by_pause = false;
            let decision =
                if tracked.is_left { input.decide_for_left(now) } else { input.decide(now, time) };
            let (precondition, inspection) = match decision {
                Decision::Nothing => continue,
                Decision::Intact => {
                    tracked.memory.on_intact();
                    continue;
                }
                Decision::Paused(_) => {
                    tracked.is_blocked_by_pause = entry.sent != Some(tracked.desired.hash);
                    continue;
                }
                Decision::Send(precondition) => {
                    entry.sent = None;
                    entry.version.clone_from(&tracked.desired.version);
                    (if mode.is_some() { Precondition::Unknown } else { precondition }, None)
                }
                Decision::Inspect => {
                    (Precondition::Unknown, Some((view, entry.ours.filter(|_| same_rules))))
                }
            };
            let desired = tracked.desired.clone();
            steps.push(WriteStep {
                id: id.clone(),
                desired,
                resource: resource.clone(),
                ignored,
                precondition,
                inspection,
                crd: mode.map(|mode| CrdStep {
                    mode,
                    has_changed: entry.left.is_some() && !tracked.is_left,
                }),
            });
        }
        steps.sort_by_key(|step| step.desired.stage);
        Plan(steps)
    }

    /// Whether the object is left to someone else, or to a later pass. It then has no status.
    fn has_no_status(&self, tracked: &TrackedObject, _entry: Option<&Entry>) -> bool {
        self.crds.skips(&tracked.desired.id)
    }

    /// The entries of `inventory` that are not in the bundle.
    fn undesired<'a>(
        &'a self,
        inventory: &'a Inventory,
    ) -> impl Iterator<Item = (&'a ObjectId, &'a Entry)> {
        join_by_id(&self.objects, &inventory.0).filter_map(EitherOrBoth::just_right)
    }

    fn clear_desired(&mut self) {
        self.objects = BTreeMap::new();
        self.resolved = None;
        lock(&self.peer.claims).clear();
        self.set_chart_crds(ChartCrds::default());
    }

    /// Tells the other owners which of their objects this owner is waiting for.
    fn publish_claims(&self) {
        let before = lock(&self.peer.claims).clone();
        // A claim stays while the write fails, even if the reason changes.
        let is_claim = |id: &ObjectId, tracked: &TrackedObject| {
            let is_waiting = tracked.failure().is_some_and(|failure| {
                failure.typed_reason() == Reason::OwnedByAnother || before.contains(id)
            });
            // The claim on a chart's CRD keeps its owner from deleting it.
            (is_waiting || tracked.memory.is_left_to_peer) && !self.crds.skips(&tracked.desired.id)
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
}

impl TrackedObject {
    fn definition(&self) -> Option<&freshet_manifest::CrdSummary> {
        self.desired.definition.as_ref()
    }

    fn failure(&self) -> Option<&Failure> {
        self.memory.failure(self.desired.hash)
    }

    fn view(&self, id: &ObjectId, kinds: &[WatchedResource]) -> LiveView {
        let watch = self.kind.and_then(|at| kinds[at].watch.as_ref());
        watch.map_or(LiveView::Unknown, |watch| watch.view(id, self.memory.written.as_ref()))
    }
}

impl ApplyContext {
    fn note_failure(&self, id: &ObjectId, memory: &mut ObjectMemory, hash: Hash, failure: Failure) {
        let message = failure.message.clone();
        if memory.on_failed(hash, failure, Instant::now()) {
            tracing::warn!(component = self.owner.name, "cannot apply {id}: {message}");
        }
    }
}

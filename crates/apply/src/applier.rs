//! Keeps one owner's objects in one cluster equal to a bundle.
//!
//! A pass calls [`Applier::plan`], [`Applier::apply`], [`Applier::statuses`] and
//! [`Applier::prune`], in that order. The caller stores the inventory after the plan and after the
//! prune. The applier's own state is only a cache, so a new applier continues where a crashed one
//! stopped.

mod apply;
mod causes;
mod claims;
mod delete;
mod foreign;
mod health;
mod namespace;
mod plan;
mod prune;
mod resolve;
mod restore_wait;
mod statuses;
mod unblock;
mod waves;

use std::sync::{Arc, Weak};

use freshet_manifest::ObjectId;
use freshet_service::sync::lock;
use indexmap::IndexMap;
use itertools::EitherOrBoth;
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::Instant;

use self::causes::Causes;
use self::foreign::ForeignWatches;
use self::health::HealthTracker;
use self::namespace::NamespaceRule;
pub use self::plan::Plan;
use self::prune::Pruner;
use self::restore_wait::RestoreWait;
pub use self::waves::WaveProgress;
use crate::bundle::DesiredObject;
use crate::context::ApplyContext;
use crate::hash::Hash;
use crate::inventory::{Entry, join_by_id};
use crate::live::LiveView;
use crate::memory::ObjectMemory;
use crate::peers::Peer;
use crate::watch_cache::Watch;
use crate::{
    ChartCrds, Cluster, DeletionRules, FailedObject, Failure, Identity, Inventory, Owner, Owners,
    Policy, Resource,
};

/// Applies, repairs and prunes the objects of one owner in one cluster.
pub struct Applier {
    context: ApplyContext,
    peer: Arc<Peer>,
    /// The desired objects, as of the last plan, sorted by identity. Each pass visits all of them many times.
    objects: IndexMap<ObjectId, TrackedObject>,
    pruner: Pruner,
    deletion_rules: DeletionRules,
    /// No new content of a later wave is written.
    last_wave: Option<i32>,
    foreign: ForeignWatches,
    health: HealthTracker,
    restore_wait: RestoreWait,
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
    /// The object has new content, and its wave is not open yet.
    awaits_wave: bool,
    memory: ObjectMemory,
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
                keeps_later_content: false,
            },
            objects: IndexMap::new(),
            pruner: Pruner::default(),
            deletion_rules: DeletionRules::default(),
            last_wave: None,
            foreign: ForeignWatches::default(),
            health: HealthTracker::default(),
            restore_wait: RestoreWait::default(),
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

    /// Whether to leave a restored owner's objects as they are, if Freshet has written other content to them
    /// since the backup. That counts as drift.
    pub fn keep_later_content(&mut self, keeps: bool) {
        if std::mem::replace(&mut self.context.keeps_later_content, keeps) != keeps {
            self.objects.values_mut().for_each(|tracked| tracked.memory.reset_drift_checks());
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
        own.chain([self.pruner.wake_at(), self.health.wake_at(), self.restore_wait.wake_at()])
            .flatten()
            .min()
    }

    /// Whether the object is left to someone else, or to a later pass. It then has no status.
    fn has_no_status(&self, tracked: &TrackedObject, entry: Option<&Entry>) -> bool {
        let is_left = |it: &Entry| it.is_left_alone(tracked.desired.hash);
        self.crds.skips(&tracked.desired.id) || tracked.awaits_wave || entry.is_some_and(is_left)
    }

    /// The entries of `inventory` that are not in the bundle.
    fn undesired<'a>(
        &'a self,
        inventory: &'a Inventory,
    ) -> impl Iterator<Item = (&'a ObjectId, &'a Entry)> {
        join_by_id(&self.objects, &inventory.0).filter_map(EitherOrBoth::just_right)
    }

    fn clear_desired(&mut self) {
        self.objects = IndexMap::new();
        self.resolved = None;
        lock(&self.peer.claims).clear();
        self.set_chart_crds(ChartCrds::default());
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

//! What the life cycle can ask the reconciler to do.
//!
//! Each step names the `Outcome` that answers it. Any step that uses the record may also be answered
//! with `Outcome::RecordFailed`.

use std::sync::Arc;

use freshet_api::KeyReference;
use freshet_apply::{AdmissionRefusal, Owner, PruneScope};
use freshet_manifest::{Object, ObjectId};
use freshet_proto::{Digest, SourceId};
use freshet_render::{GeneratedValues, HookTiming, Inputs, Revision};

use crate::event::Event;
use crate::rendered::{RenderOutput, RenderedRevision};

/// One piece of work that needs I/O.
#[non_exhaustive]
pub enum Step {
    /// Nothing more can be done now. The pass ends.
    Rest,

    /// Read the record, and [migrate](crate::Stored::migrate) its revisions. Answer with `RecordLoaded` or
    /// `RecordAbsent`.
    LoadRecord,
    /// Write the record again if one of its Secrets was deleted, or if the last write has failed. Answer
    /// with `RecordChecked` or `RecordNotSaved`.
    CheckRecord,
    /// Store [`State::stored`](crate::State::stored) and the inventory, unless the record already
    /// has both. Answer with `RecordSaved` or `RecordNotSaved`.
    SaveRecord,

    /// Ask the cache whether the source ever had the pinned digest. Answer with `PinLocated`.
    LocatePin(PinRequest),
    /// Find what this Component reads from the bytes of a revision of the Component that it follows.
    /// Answer with `CandidateLocated`.
    #[doc(hidden)]
    LocateCandidate(CandidateRequest),
    /// Copy content that may be promoted into the record. Answer with `CandidateKept`.
    #[doc(hidden)]
    KeepCandidate(Arc<Revision>),
    /// Copy the content of the rollback's target into the record. Answer with `RollbackPrepared`.
    PrepareRollback(RollbackRequest),
    /// Read the objects of `dependsOn`. Answer with `DependenciesChecked`.
    CheckDependencies,
    /// Connect to these destinations, and let go of all others. Answer with `DestinationsFound`.
    FindDestinations(Vec<DestinationKey>),

    /// Find what a revision's inputs read from its source, with the includes that it lists as they
    /// were then. Answer with `ReadSetFound`.
    FindReadSet(Arc<Revision>),
    /// Read the current revision's objects from the record. Answer with `ObjectsRead`.
    ReadObjects(Arc<Revision>),
    /// Get a revision's content, and render it. Answer with `Rendered`.
    Render(RenderRequest),
    /// Render a revision as it was rendered before, and compare the objects. Answer with `Rechecked`.
    Recheck(RecheckRequest),
    /// Render a held revision, and copy its content into the record. Answer with `Previewed`.
    Preview(RenderRequest),
    /// Find out whether the destination has cert-manager. Answer with `CertManagerChecked`.
    CheckCertManager(Arc<RenderedRevision>),
    /// Add the current revision's objects to a record that lacks them. Answer with `ObjectsStored`.
    StoreObjects(RenderOutput),
    /// Add a new revision's content and objects to the record. Answer with `Begun` or `NotBegun`.
    Begin(RenderOutput),

    /// Create the Namespaces and CRDs that hooks may need. Answer with `HooksPrepared`.
    PrepareHooks(HookRequest),
    /// Start one hook, or check on it. Answer with `HookChecked` or `HookStuck`.
    RunHook(HookRequest),
    /// Let a hook that has ended expire, and delete hooks. Answer with `HooksCleanedUp`.
    CleanUpHooks(HookCleanup),

    /// Write the objects that differ from the current revision, wave by wave as far as the lower
    /// waves are healthy. Before new content, save the record. Answer with `Applied`.
    Apply(ApplyRequest),
    /// Delete objects that the current revision does not have. Answer with `Pruned`.
    Prune(PruneScope),
    /// Make the revision's change to the admission rule that has refused a write. Answer with `Unblocked`.
    Unblock(UnblockRequest),
    /// Find the objects that have the Component's mark, and that the inventory lacks. Answer with
    /// `OrphansFound`.
    FindOrphans(Arc<RenderedRevision>),

    /// Add the finalizer. Answer with `FinalizerChanged`.
    AddFinalizer,
    /// Find the Components that depend on this one. Answer with `DependentsChecked`.
    CheckDependents,
    /// Find out whether another Component takes the objects. Answer with `HandoverChecked`.
    CheckHandover(DeleteRequest),
    /// Delete all objects of a Component that is being deleted. Answer with `ObjectsDeleted`.
    DeleteObjects(DeleteRequest),
    /// Write the Event, if there is one, and remove the finalizer. Answer with `FinalizerChanged`.
    RemoveFinalizer(Option<Event>),
}

/// The part of a revision's inputs that says where its objects go, and as whom.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct DestinationKey {
    /// The Secret with the kubeconfig of another cluster.
    pub kube_config: Option<KeyReference>,
    /// The ServiceAccount that the Component acts as.
    pub service_account_name: Option<String>,
}

impl DestinationKey {
    /// The destination of a revision with these inputs.
    pub fn of(inputs: &Inputs) -> Self {
        Self {
            kube_config: inputs.kube_config.clone(),
            service_account_name: inputs.service_account_name.clone(),
        }
    }
}

/// Which digest to look for, in which source.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct PinRequest {
    /// The source. A digest alone must not open the content of another source.
    pub source: SourceId,
    /// The pinned digest.
    pub digest: Digest,
}

/// Which revision of a followed Component to look for.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[doc(hidden)]
pub struct CandidateRequest {
    pub leader: Owner,
    /// The number in the leader's history.
    pub number: i64,
    /// The follower's source and inputs, with the digest that the leader's status shows.
    pub revision: Arc<Revision>,
    /// The keys of the includes that the follower can fetch itself.
    pub own_includes: Vec<Digest>,
}

/// A rollback that a person has asked for, or that `rollbackOnFailure` calls for.
#[derive(Debug, Clone)]
pub struct RollbackRequest {
    /// The value of the annotation. `None` for an automatic rollback.
    pub(crate) token: Option<String>,
    /// The number and the revision to go back to, or why the rollback is refused.
    pub(crate) target: Result<(i64, Arc<Revision>), String>,
}

impl RollbackRequest {
    /// The revision to go back to. `None` if there is none, and so nothing to prepare.
    pub fn target(&self) -> Option<&Revision> {
        self.target.as_ref().ok().map(|(_, revision)| &**revision)
    }
}

/// What to render, and how.
#[derive(Clone)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct RenderRequest {
    /// The revision.
    pub revision: Arc<Revision>,
    /// Whether a chart is told that this is an upgrade.
    pub is_upgrade: bool,
    /// Whether a chart gives its rollback hooks.
    pub is_rollback: bool,
    /// The random values that a chart must keep.
    pub generated_values: GeneratedValues,
    /// A chart's `.Release.Revision`.
    pub release_number: u32,
    /// Whether the revision is the current one in its cluster.
    pub has_begun: bool,
    /// Whether the revision goes on from any release that Helm has installed.
    pub adopts_release: bool,
}

/// Which render to check, after a change to what it read from the cluster.
#[derive(Clone)]
#[non_exhaustive]
pub struct RecheckRequest {
    /// How to render.
    pub render: RenderRequest,
    /// What that gave before.
    pub earlier: Arc<RenderedRevision>,
    /// Whether a pre-hook or a post-hook has failed. Otherwise those hooks have run, and no longer
    /// count.
    pub(crate) has_failed_hook: bool,
}

/// Which list of a revision's hooks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HookPhase {
    Pre,
    Post,
    Test,
    PreDelete,
    PostDelete,
}

impl HookPhase {
    pub const ROLLOUT: [Self; 3] = [Self::Pre, Self::Post, Self::Test];

    pub fn is_for_deletion(self) -> bool {
        matches!(self, Self::PreDelete | Self::PostDelete)
    }
}

/// One hook of a revision.
#[derive(Clone)]
#[non_exhaustive]
pub struct HookRequest {
    /// The revision that has the hook.
    pub rendered: Arc<RenderedRevision>,
    /// The hook's object.
    pub hook: Object,
    /// Marks the object. An object with this mark is this run of the hook, and is not replaced.
    pub mark: String,
    /// Whether the object was seen before, and so must not be created again.
    pub has_started: bool,
    /// Where the hook runs, and as whom.
    pub destination: DestinationKey,
    pub(crate) phase: HookPhase,
    pub(crate) index: usize,
    pub(crate) timing: HookTiming,
}

impl HookRequest {
    /// Whether this is a pre-delete or a post-delete hook.
    pub fn is_for_deletion(&self) -> bool {
        self.phase.is_for_deletion()
    }

    /// The objects that must exist before the first hook starts.
    pub fn prerequisites(&self) -> &[Object] {
        match self.phase {
            HookPhase::Pre => &self.rendered.chart.prerequisites,
            HookPhase::Post if self.is_between_waves() => &self.rendered.chart.prerequisites,
            HookPhase::Post | HookPhase::Test | HookPhase::PreDelete | HookPhase::PostDelete => &[],
        }
    }

    /// The objects that the current revision may have, and whose place these hooks take.
    pub fn replaced_objects(&self) -> impl Iterator<Item = &ObjectId> {
        let chart = &self.rendered.chart;
        let hooks = chart.pre_hooks.iter().filter(|_| self.phase == HookPhase::Pre);
        hooks.map(|hook| hook.object.id()).filter(|id| chart.unmanaged.contains(id))
    }

    pub(crate) fn is_between_waves(&self) -> bool {
        matches!(self.timing, HookTiming::InWave(_))
    }
}

/// What to do once the end of a hook is stored.
#[derive(Clone)]
#[non_exhaustive]
pub struct HookCleanup {
    /// The revision that has the hooks.
    pub rendered: Arc<RenderedRevision>,
    /// Where the hooks ran, and as whom.
    pub destination: DestinationKey,
    /// The hook that has ended. Its `ttlSecondsAfterFinished` may now take effect.
    pub ended: Object,
    /// The hooks that their delete policy removes now, in order.
    pub to_delete: Vec<Object>,
}

/// Which revision to write.
#[derive(Clone)]
#[non_exhaustive]
pub struct ApplyRequest {
    /// The current revision.
    pub rendered: Arc<RenderedRevision>,
    /// Whether it began in this pass, or goes on after a hook.
    pub is_new: bool,
    /// Later waves wait for a hook.
    pub last_wave: Option<i32>,
    /// Whether another revision, which has not begun, may still be taking the place of objects: with its
    /// pre-hooks, or to get past admission.
    pub yields_to_hooks: bool,
    /// Whether a later revision may have been applied since the backup that this one is from.
    pub may_be_outdated: bool,
    /// Whether to save the record first.
    pub saving: Saving,
}

/// Whether the record is saved before objects are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Saving {
    /// The record does not have the revision yet. If the save fails, nothing is written.
    Required,
    /// Before new content. The record has the revision, so a failure stops nothing.
    IfPossible,
    /// The record cannot be written now.
    Skipped,
}

/// Which revision an admission rule keeps out.
#[derive(Clone)]
#[non_exhaustive]
pub struct UnblockRequest {
    /// The revision.
    pub rendered: Arc<RenderedRevision>,
    /// The rule.
    pub refusal: AdmissionRefusal,
}

/// Where to delete a Component's objects.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DeleteRequest {
    /// The destination.
    pub destination: DestinationKey,
    /// The source of the objects. A new Component with the same source may be about to take them.
    pub source: Option<SourceId>,
}

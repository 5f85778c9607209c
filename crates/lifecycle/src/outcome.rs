//! What came of a step.

use std::sync::Arc;

use freshet_apply::{
    ChangeSet, HookState, ObjectStatuses, PendingDeletions, PruneOutcome, WaveProgress,
};
use freshet_manifest::ObjectId;
use freshet_reason::{Fault, Reason};
use freshet_render::Revision;

use crate::event::Event;
use crate::observation::{Head, HeadContent};
use crate::rendered::{RenderOutput, RenderedRevision};
use crate::step::{
    CandidateRequest, DestinationKey, HookRequest, PinRequest, RenderRequest, RollbackRequest,
    UnblockRequest,
};
use crate::stored::Stored;
use crate::text::{list, pairs};

/// The answer to a [`Step`](crate::Step). It gives the step's request back where that is needed.
#[non_exhaustive]
pub enum Outcome {
    /// What the record has.
    RecordLoaded(Box<Stored>),
    /// The same, for a record that a restore has created.
    RecordRestored(Box<Stored>),
    /// There is no record.
    RecordAbsent,
    /// The record exists.
    RecordChecked,
    /// The record has the whole stored state.
    RecordSaved,
    /// The record could not be written. The same save can be tried again.
    RecordNotSaved(Fault),
    /// The record could not be used, and must be loaded again.
    RecordFailed(Fault),

    /// The head that the source had with the pinned digest, if it ever had that digest. An error
    /// says why the cache could not be asked.
    PinLocated(PinRequest, Result<Option<Head>, String>),
    /// The head, with its read set. `None` if the Component's own source has never had it.
    #[doc(hidden)]
    CandidateLocated(CandidateRequest, Result<Option<Head>, Fault>),
    /// Whether the content was available, and the record took it or found it too large.
    #[doc(hidden)]
    CandidateKept(Arc<Revision>, Result<(), Fault>),
    /// Whether the target's content is available.
    RollbackPrepared(RollbackRequest, Result<(), Fault>),
    /// The first dependency that is not healthy, as an error.
    DependenciesChecked(Result<(), Fault>),
    /// For each destination, the id of its cluster.
    DestinationsFound(Vec<(DestinationKey, Result<String, Fault>)>),

    /// What the revision reads, or why that is not known.
    ReadSetFound(Arc<Revision>, Result<HeadContent, Fault>),
    /// The current revision's objects, and whether the record has its content too. `None` if the
    /// record lacks the objects.
    ObjectsRead(Option<(Arc<RenderedRevision>, ContentCopy)>),
    /// The result of a render.
    Rendered(RenderRequest, Result<RenderOutput, Fault>),
    /// Whether the render differs from this earlier one.
    Rechecked(Arc<RenderedRevision>, Result<bool, Fault>),
    /// The result of rendering a held revision.
    Previewed(RenderRequest, Result<RenderOutput, Fault>),
    /// False if the destination is known to lack cert-manager.
    CertManagerChecked(bool),
    /// The record has the current revision's objects.
    ObjectsStored(ContentCopy),
    /// The record is ready for the new revision.
    Begun {
        /// Whether the record has the content.
        content: ContentCopy,
        /// The number of objects that are left in another cluster.
        orphans: usize,
        /// The trace of this pass, for the history.
        trace_id: Option<String>,
    },

    /// The record did not take the new revision, and is as it was.
    NotBegun(Fault),

    /// Whether the prerequisites of the hooks exist.
    HooksPrepared(HookRequest, Result<(), Fault>),
    /// The state of a hook, or why it could not be started or read.
    HookChecked(HookRequest, Result<HookState, Fault>),
    /// A hook that was seen before still runs, and this keeps its pod from getting on.
    HookStuck(HookRequest, String),
    /// The clean-up was tried. A failure stops nothing.
    HooksCleanedUp,

    /// What was written, and how the objects stand.
    Applied(ApplyResult),
    /// What was deleted. `None` if pruning must wait for another Component.
    Pruned(Option<PruneResult>),
    /// The objects that were changed.
    Unblocked(UnblockRequest, Vec<ObjectId>),
    /// The objects, as an Event may name them, and whether every kind could be searched.
    OrphansFound(Vec<String>, bool),

    /// The Components that depend on this one.
    DependentsChecked(Dependents),
    /// Whether another Component takes the objects. `None` if one has not said yet what it wants.
    HandoverChecked(Option<bool>),
    /// What was deleted. `None` if the deletion must wait for another Component.
    ObjectsDeleted(Option<PruneResult>),
    /// Whether the finalizer was added or removed.
    FinalizerChanged(Result<(), Fault>),
}

/// Whether the record has a copy of the source's bytes for the current revision.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ContentCopy {
    /// It has.
    Kept,
    /// They are larger than `--max-kept-size`.
    TooLarge,
    /// The copy is lost, and no new one could be made. A reconnection or a refresh tries again.
    Missing,
}

/// The Components that depend on one that is being deleted, and whose objects go with them.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Dependents {
    /// Those that are being deleted too, each as `namespace/name`.
    pub deleted: Vec<String>,
    /// Whether there are others, which may be about to be deleted.
    pub has_others: bool,
    /// Whether the Components are still being listed, so that more may be found.
    pub is_partial: bool,
}

/// The result of writing the current revision.
#[derive(Debug, Clone)]
pub struct ApplyResult {
    pub(crate) changes: ChangeSet,
    pub(crate) statuses: ObjectStatuses,
    pub(crate) waves: WaveProgress,
    pub(crate) had_new_content: bool,
}

impl ApplyResult {
    /// `had_new_content` is false if the step only looked for drift.
    pub fn new(
        changes: ChangeSet,
        statuses: ObjectStatuses,
        waves: WaveProgress,
        had_new_content: bool,
    ) -> Self {
        Self { changes, statuses, waves, had_new_content }
    }
}

/// The result of deleting objects.
#[derive(Debug, Clone)]
pub struct PruneResult {
    pub(crate) outcome: PruneOutcome,
    pub(crate) pending: PendingDeletions,
}

impl PruneResult {
    /// What was done, and what the other deletions wait for.
    pub fn new(outcome: PruneOutcome, pending: PendingDeletions) -> Self {
        Self { outcome, pending }
    }

    pub(crate) fn events(&self) -> Vec<Event> {
        let Self { outcome, pending } = self;
        let overdue = (!pending.overdue.is_empty()).then(|| {
            let objects = pairs(&pending.overdue);
            let message = format!("these finalizers did not end within the timeout: {objects}");
            Event::warning(Reason::DeletionOverdue, message)
        });
        let deleted = &outcome.deleted;
        let deleted =
            (!deleted.is_empty()).then(|| Event::normal(Reason::Deleted, list(deleted.iter())));
        overdue.into_iter().chain(deleted).collect()
    }

    /// Says which objects wait for their finalizers, if any do.
    pub(crate) fn finalizing(&self) -> Option<Fault> {
        let objects = &self.pending.finalizing;
        let message = format!("waiting for the finalizers of {}", pairs(objects));
        (!objects.is_empty()).then(|| Fault::new(Reason::Finalizing, message))
    }
}

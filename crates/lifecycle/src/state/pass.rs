//! What one pass has done so far. Each pass starts from the default.

use freshet_reason::Fault;

use crate::step::{DestinationKey, HookCleanup, UnblockRequest};

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Pass {
    pub stage: Stage,
    pub save: Save,
    /// The current revision has just begun, and the record does not have it yet.
    pub has_unsaved_revision: bool,
    /// The record was loaded again after a failure.
    pub has_reloaded: bool,
    /// What this pass has tried against admission rules.
    pub unblocked: Vec<UnblockRequest>,
    /// What remains to be done for a hook that has ended.
    pub hook_cleanup: Option<Box<HookCleanup>>,
    /// `None` until the dependencies are checked.
    pub dependencies: Option<Result<(), Fault>>,
    /// For each destination that was looked up, the id of its cluster.
    pub destinations: Vec<(DestinationKey, Result<String, Fault>)>,
    pub has_cert_manager: bool,
    /// Writes were left undone because there is a newer revision. Another pass follows at once.
    pub is_interrupted: bool,
    /// For a Component that is being deleted: what it waits for, with no failure.
    pub deletion_wait: Option<Fault>,
    /// For a Component that is being deleted: whether this pass has looked for its dependents.
    pub has_checked_dependents: bool,
    /// For a Component that is being deleted: whether its delete hooks may begin, or why not.
    pub handover: Option<Result<(), String>>,
    /// For a Component that is being deleted: whether its objects are gone, or why not.
    pub deletion: Option<Result<(), String>>,
}

/// How far a pass has come with the current revision.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Stage {
    /// The pass looks for the best revision that can be used.
    #[default]
    Choosing,
    /// A new revision has become the current one, and nothing of it is written yet. Or a hook has
    /// succeeded, and its next waves are not written yet.
    Begun,
    /// The objects were written, as far as they could be. Post-hooks and pruning follow.
    Applied,
    /// The pass is done with this revision.
    Pruned,
}

/// Whether the record has all of the stored state.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Save {
    /// The record is saved before the pass ends. That costs no request if nothing has changed.
    #[default]
    AtEnd,
    /// The record is saved before any other step, because a crash could otherwise repeat a hook.
    Now,
    Done,
}

impl Pass {
    /// `None` if the destination was not looked up in this pass.
    pub fn cluster_of(&self, key: &DestinationKey) -> Option<Result<&str, &Fault>> {
        let (_, cluster) = self.destinations.iter().find(|(other, _)| other == key)?;
        Some(cluster.as_deref())
    }
}

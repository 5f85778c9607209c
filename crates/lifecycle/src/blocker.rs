//! Why a candidate cannot be used now. Unlike a hold, a blocker means that something is wrong or not
//! ready.

use freshet_reason::Fault;
use freshet_render::{Revision, provider};

use crate::hooks;
use crate::select::Selection;
use crate::situation::Situation;
use crate::step::HookPhase;

#[derive(Debug, Clone, PartialEq)]
pub enum Blocker {
    /// The revision may be used later. `Applied` is false meanwhile.
    Waiting(Fault),
    /// These bytes with these inputs give no objects. `Fetched` is false.
    Unusable(Fault),
}

/// What this pass has found in the way of `revision`. `None` means only that nothing is known yet.
pub fn blocker_of(
    revision: &Revision,
    selection: &Selection,
    situation: Situation<'_>,
) -> Option<Blocker> {
    let Situation { state, stored, .. } = situation;
    if let Some(Err(unmet)) = &state.pass.dependencies
        && selection.needs_dependencies(situation)
        && !stored.is_current(revision)
    {
        return Some(Blocker::Waiting(unmet.clone()));
    }
    if let Some(blocker) = blocker_of_render(revision, situation) {
        return Some(blocker);
    }
    if situation.in_force().is_some_and(|rendered| *rendered.revision == *revision) {
        return None;
    }
    if let Some(setback) = state.setbacks.of(revision) {
        let kind = if setback.is_final() { Blocker::Unusable } else { Blocker::Waiting };
        return Some(kind(setback.fault.clone()));
    }
    // The current revision can have a failed pre-hook only from an attempt in another cluster.
    let cluster = situation.cluster_of(revision).and_then(Result::ok).unwrap_or(&stored.cluster);
    let failure = hooks::failure(HookPhase::Pre, revision, stored);
    // A revision is rendered all the same, because it may have the cure for what refuses the record.
    let is_staged = state.staged.as_ref().is_some_and(|it| *it.rendered.revision == *revision);
    let failure = failure.or_else(|| state.unwritable().filter(|_| is_staged).cloned());
    failure.filter(|_| !stored.has_begun(revision, cluster)).map(Blocker::Waiting)
}

/// Why `revision` is not even rendered: its cluster cannot be reached, or it is a downgrade.
pub fn blocker_of_render(revision: &Revision, situation: Situation<'_>) -> Option<Blocker> {
    let stored = situation.stored;
    let cluster = match situation.cluster_of(revision) {
        Some(Err(fault)) => return Some(Blocker::Waiting(fault.clone())),
        Some(Ok(cluster)) => cluster,
        None => &stored.cluster,
    };
    let replaces_applied =
        stored.cluster == cluster && !stored.is_current(revision) && !stored.is_rollback(revision);
    let applied = stored.applied().filter(|_| replaces_applied)?;
    provider::refuse_downgrade(applied, revision).err().map(Blocker::Unusable)
}

impl Blocker {
    pub fn into_fault(self) -> Fault {
        match self {
            Self::Waiting(fault) | Self::Unusable(fault) => fault,
        }
    }
}

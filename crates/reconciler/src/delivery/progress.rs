use freshet_api::{PendingRevision, RevisionStatus};
use freshet_apply::{ChangeSet, Pruning, Survey};

use super::Hold;
use crate::Problem;
use crate::record::Header;
use crate::render::Remarks;
use crate::revision::Revision;

/// Where delivery stands.
#[derive(Default)]
pub struct Progress {
    /// `None` while the record cannot be read.
    pub header: Option<Header>,
    /// What the source offers.
    pub offered: Option<Revision>,
    /// Its bytes, which are known even if its inputs cannot be read.
    pub available: Option<RevisionStatus>,
    /// What keeps that from being applied.
    pub hold: Option<Hold>,
    /// What it would then change.
    pub pending: Option<PendingRevision>,
    /// Why it can never be used.
    pub unusable: Option<Problem>,
    /// Why it cannot be applied now.
    pub obstacle: Option<Problem>,
    /// What the last pass with new content did.
    pub changes: ChangeSet,
    /// `None` while there is no revision to compare with.
    pub survey: Option<Survey>,
    /// `None` until pruning has had its turn.
    pub pruning: Option<Pruning>,
    /// Whether all this is about the source and inputs of the present spec.
    pub current: bool,
    /// The content is too large to be kept in the cluster.
    pub unkept: bool,
    /// Of the revision that is held.
    pub remarks: Remarks,
    /// The pass gave way to news, and another is due.
    pub interrupted: bool,
}

impl Progress {
    /// Whether a usable revision is not wholly written yet.
    pub fn is_waiting(&self) -> bool {
        let latest = self.header.as_ref().and_then(Header::latest);
        self.header.as_ref().is_some_and(|header| header.attempt.is_some())
            || self.unusable.is_none()
                && self.hold.is_none()
                && self.offered.as_ref().is_some_and(|offered| Some(offered) != latest)
    }
}

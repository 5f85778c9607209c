//! A rollback that is in force. It is stored, so it outlasts a restart, and a tool that applies the
//! Component again.

use freshet_api::RevisionStatus;
use freshet_proto::Digest;
use serde::{Deserialize, Serialize};

/// A rollback that is in force. Records store it, so keep the field names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rollback {
    /// The number of the revision to go back to, until that revision has begun.
    pub(crate) to: Option<i64>,
    /// The revision that was rolled back.
    pub(crate) rejected: RevisionStatus,
    /// What the source had at the time. It may have been waiting behind the rejected revision.
    pub(crate) offered: Option<Digest>,
    /// The hash of the spec at the time. The rollback ends when the spec changes.
    pub(crate) spec: Digest,
    /// The hash of the inputs at the time. The rollback ends when they change.
    ///
    /// Unset if only the bytes went back. A rotated Secret is then applied to the earlier bytes, and
    /// does not bring the rejected bytes back.
    pub(crate) inputs: Option<Digest>,
}

impl Rollback {
    /// Whether these bytes were published after the rollback.
    pub(crate) fn is_newer(&self, digest: Digest) -> bool {
        Some(digest) != self.offered && digest.to_string() != self.rejected.digest
    }

    /// Whether a change of the inputs is applied to the bytes that the rollback went back to.
    pub(crate) fn follows_inputs(&self) -> bool {
        self.to.is_none() && self.inputs.is_none()
    }
}

//! A rollback that is in force. It is stored, so it outlasts a restart, and a tool that applies the
//! Component again.

use std::sync::Arc;

use freshet_api::RevisionStatus;
use freshet_proto::Digest;
use freshet_render::Revision;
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
    /// The content digest of `offered`.
    #[serde(default, rename = "offeredContent", skip_serializing_if = "Option::is_none")]
    pub(crate) offered_content: Option<Digest>,
    /// The hash of the spec at the time. The rollback ends when the spec changes.
    pub(crate) spec: Digest,
    /// The hash of the inputs at the time. The rollback ends when they change.
    ///
    /// Unset if only the bytes went back. A rotated Secret is then applied to the earlier bytes, and
    /// does not bring the rejected bytes back.
    pub(crate) inputs: Option<Digest>,
}

impl Rollback {
    /// Whether `revision` has content that the source had at the time. `known` are the revisions of
    /// the record.
    pub(crate) fn covers<'a>(
        &self,
        revision: &Revision,
        mut known: impl Iterator<Item = &'a Arc<Revision>>,
    ) -> bool {
        let content = revision.content_digest();
        let is_named = |digest: Digest| {
            Some(digest) == self.offered || digest.to_string() == self.rejected.digest
        };
        match &self.rejected.content_digest {
            Some(rejected) => {
                *rejected == content.to_string() || Some(content) == self.offered_content
            }
            // The first release stored only the digests of whole sources.
            None => {
                is_named(revision.digest)
                    || known.any(|it| is_named(it.digest) && it.content_digest() == content)
            }
        }
    }

    /// If it was not known what the source's head read as, the first answer counts.
    pub(crate) fn note_content(&mut self, offered: &Revision) {
        if self.rejected.content_digest.is_some() && self.offered == Some(offered.digest) {
            self.offered_content.get_or_insert(offered.content_digest());
        }
    }

    /// Whether a change of the inputs is applied to the bytes that the rollback went back to.
    pub(crate) fn follows_inputs(&self) -> bool {
        self.to.is_none() && self.inputs.is_none()
    }
}

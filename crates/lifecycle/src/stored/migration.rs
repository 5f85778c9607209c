//! Gives the revisions of the first release their content digests.
//!
//! Such a revision keeps its key and its copy of the whole source, so no hook runs again and no
//! object is written. The content digest only lets it be compared with later commits.

use std::sync::Arc;

use freshet_proto::Digest;
use freshet_render::{Revision, RevisionContent};

use super::{Current, Rollout, Stored};

impl Stored {
    /// One revision whose read set is not known, unless it is among `except`.
    pub fn unmigrated(&self, except: &[Arc<Revision>]) -> Option<Arc<Revision>> {
        let mut all = self.all_revisions();
        all.find(|it| it.content == RevisionContent::WholeSource && !except.contains(it)).cloned()
    }

    /// The first release knew no submodules. Those that the source has after the upgrade count as the
    /// current revision's, so that only a later move of one is a new revision.
    pub(crate) fn note_submodules(&mut self, offered: &Revision) {
        if let Some(Current { revision, .. }) = &mut self.current
            && revision.is_from_first_release()
            && revision.digest == offered.digest
            && revision.submodules.is_empty()
            && !offered.includes.is_empty()
        {
            Arc::make_mut(revision).submodules.clone_from(&offered.submodules);
        }
    }

    /// Notes the digest of the read set of `revision`, wherever that revision is stored.
    pub fn migrate(&mut self, revision: &Revision, content: Digest) {
        let is_it = |it: &Revision| it.content == RevisionContent::WholeSource && it == revision;
        for (number, _) in self.revisions.iter().filter(|(_, it)| is_it(it)) {
            self.history.set_content_digest(*number, content);
        }
        let current = self.current.iter_mut().flat_map(|current| {
            let previous = match &mut current.rollout {
                Rollout::Applying { previous } | Rollout::PostHooks { previous, .. } => {
                    previous.as_mut()
                }
                Rollout::Verifying | Rollout::Settled => None,
            };
            previous.into_iter().chain([&mut current.revision])
        });
        let all = current.chain(self.revisions.values_mut()).chain(&mut self.pending);
        for stored in all.filter(|it| is_it(it)) {
            Arc::make_mut(stored).content = RevisionContent::Migrated(content);
        }
    }
}

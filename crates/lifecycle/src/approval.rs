//! What an approval covers.
//!
//! The annotation names a content digest, or the digest of a whole source. The second says nothing
//! about includes, so it is bound to the content that it first stood for. It then still counts after
//! a commit elsewhere in the source, and does not count for a later change to an include.

use freshet_proto::Digest;
use freshet_render::Revision;

use crate::observation::Observation;
use crate::situation::Situation;
use crate::state::State;
use crate::stored::{BoundApproval, Stored};

/// How many commits may follow the one that a person reviewed, and leave its digest usable.
const MAX_OFFERED_DIGESTS: usize = 100;

/// The value of the approval annotation and the digest in it, unless the value has been used.
fn unused<'a>(approval: Option<&'a str>, stored: &Stored) -> Option<(&'a str, Digest)> {
    let token = approval.filter(|token| !stored.handled_approvals.contains(token))?;
    let name = token.split_whitespace().next().filter(|name| name.starts_with("sha256:"))?;
    Some((token, name.parse().ok()?))
}

/// Whether the approval annotation covers `revision`.
pub fn is_approved(revision: &Revision, situation: Situation<'_>) -> bool {
    let Situation { stored, component, .. } = situation;
    let Some((token, named)) = unused(component.approval.as_deref(), stored) else { return false };
    let bound = stored.bound_approval.as_ref().filter(|it| it.token == Digest::of(token));
    let is_all_in_source = revision.includes.is_empty();
    named == revision.content_digest()
        || named == revision.digest && is_all_in_source
        || bound.is_some_and(|it| it.content == revision.content_digest())
}

/// Whether `revision` needs no approval, because the cluster has its bytes already.
pub fn is_in_cluster(revision: &Revision, situation: Situation<'_>) -> bool {
    let Situation { state, stored, .. } = situation;
    [stored.applied(), stored.attempted()].into_iter().flatten().any(|known| {
        // Whoever may make the spec read other files of the same source may also approve.
        let reads_other_files = known.is_from_first_release()
            || known.inputs.reading_key() != revision.inputs.reading_key();
        let has_same_source = known.digest == revision.digest
            || state.status_of(known).digest == revision.digest.to_string();
        known.content_digest() == revision.content_digest()
            || known.inputs != revision.inputs
                && reads_other_files
                && has_same_source
                && !has_newer_includes(revision, known)
    })
}

fn has_newer_includes(revision: &Revision, known: &Revision) -> bool {
    let has_changed = |new: &freshet_render::IncludedSource| {
        known.includes.iter().any(|old| old.key == new.key && old != new)
    };
    // The key of a submodule has its commit, so a submodule that has moved has a new key.
    let has_moved = |(path, commit): (&String, &String)| {
        known.submodules.get(path) != Some(commit)
            && revision.includes.iter().any(|it| it.commit == *commit)
    };
    revision.includes.iter().any(has_changed) || revision.submodules.iter().any(has_moved)
}

impl State {
    /// Binds an approval of a source's digest, once it is known which content that digest has.
    pub(crate) fn bind_approval(&mut self, observation: &Observation) {
        let offered = observation.source.offered.as_ref();
        let Some((token, named)) = unused(observation.component.approval.as_deref(), &self.stored)
        else {
            self.stored.bound_approval = None;
            return self.note_offered(offered.map(|it| &**it));
        };
        let token = Digest::of(token);
        if self.stored.bound_approval.as_ref().is_none_or(|it| it.token != token) {
            // What was waiting comes first, because that is what the person has seen.
            let seen = self.offered_digests.iter().rev().copied();
            let known = self.stored.pending.iter().chain(offered);
            let mut pairs = seen.chain(known.map(|it| (it.digest, it.content_digest())));
            let content = pairs.find(|(digest, _)| *digest == named).map(|(_, content)| content);
            let content = content.filter(|content| *content != named);
            self.stored.bound_approval = content.map(|content| BoundApproval { token, content });
        }
        self.note_offered(offered.map(|it| &**it));
    }

    fn note_offered(&mut self, offered: Option<&Revision>) {
        let Some(offered) = offered else { return };
        let pair = (offered.digest, offered.content_digest());
        let is_waiting = !self.stored.current().is_some_and(|current| current.repeats(offered));
        self.offered_digests.retain(|known| is_waiting && known.1 == pair.1 && *known != pair);
        if self.offered_digests.len() == MAX_OFFERED_DIGESTS {
            self.offered_digests.remove(0);
        }
        self.offered_digests.extend(is_waiting.then_some(pair));
    }
}

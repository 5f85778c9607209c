//! What a ComponentSet has promoted to one of its members.
//!
//! The annotation is a list of digests. It covers content by its content digest, or by the digests of
//! the whole source and of every include. The second form still holds when a new template reads other
//! files.

use freshet_render::Revision;

use crate::approval::is_in_cluster;
use crate::situation::Situation;

/// Whether `revision` has content that the set has not promoted to this member.
pub fn holds(revision: &Revision, situation: Situation<'_>) -> bool {
    let Some(promoted) = &situation.component.promoted else { return false };
    let has = |digest: freshet_proto::Digest| {
        promoted.split_whitespace().any(|word| word == digest.to_string())
    };
    let is_promoted = has(revision.content_digest())
        || has(revision.digest) && revision.includes.iter().all(|it| has(it.digest));
    let is_start = situation.following().is_some_and(|following| {
        let mut candidates = situation.stored.candidates().iter();
        following.is_start && candidates.any(|it| it.has_earned(0) && it.revision.repeats(revision))
    });
    !(is_promoted || is_start || is_in_cluster(revision, situation))
}

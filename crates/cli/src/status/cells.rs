//! The values that the table and the details of `freshet status` both show.

use freshet_api::RevisionStatus;
use freshet_ops::short_digest;
use freshet_ops::status::Readiness;

use crate::output::{BAD, Cell, GOOD, WARNING};

/// Readiness in one word.
pub fn readiness(readiness: &Readiness) -> Cell {
    let style = match readiness {
        Readiness::Ready | Readiness::ReadyWithEarlierSpec => GOOD,
        Readiness::WritesFailed | Readiness::NotReady(_) => BAD,
        _ => WARNING,
    };
    (style, readiness.word().into())
}

/// The start of the digest, after the version if there is one: `v1.2.0@sha256:05c6d877c708`.
pub fn revision(revision: &RevisionStatus) -> String {
    let digest = short_digest(&revision.digest);
    revision.version.as_ref().map_or(digest.into(), |version| format!("{version}@{digest}"))
}

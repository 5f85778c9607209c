//! The revision that a wait is for. No I/O.
//!
//! A fetch gives only the digests of a source and its includes. The first revision in the status
//! that has those digests gives the content digest. From then on, the wait follows that content,
//! also when an unrelated commit moves the source's digest.

use freshet_api::{ComponentStatus, HistoryEntry, RevisionStatus};

use crate::digests::Digests;

/// The revision that a wait is for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Awaited {
    /// A revision that the status has shown.
    Known(Digests),
    /// A revision that the status has not shown yet.
    Named {
        /// The digest of the source, or the content digest.
        digest: String,
        /// `None` if any includes will do.
        fresh: Option<FreshContent>,
    },
}

/// What a fetch found that the digest of the source does not cover.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FreshContent {
    /// The digests that the includes have now.
    pub includes: Vec<String>,
    /// The commits that have the same digest as the fetched commit, but other submodules.
    pub outdated_commits: Vec<String>,
}

impl Awaited {
    /// The revision that has this digest, with any includes.
    pub fn named(digest: impl Into<String>) -> Self {
        Self::Named { digest: digest.into(), fresh: None }
    }

    /// The digest to show.
    pub fn digest(&self) -> &str {
        match self {
            Self::Known(Digests { source: digest, .. }) | Self::Named { digest, .. } => digest,
        }
    }

    /// Learns the content digest, once the source offers the revision.
    pub fn learn_from(&mut self, status: &ComponentStatus) {
        // An old record's revision may have read other files than a new one with its digest does.
        if matches!(self, Self::Known(Digests { content: None, .. })) {
            return;
        }
        let offered = status.available_revision.as_ref().filter(|offered| self.is(offered));
        if let Some(offered) = offered.filter(|offered| offered.content_digest.is_some()) {
            *self = Self::Known(offered.into());
        }
    }

    /// Whether `revision` is this one.
    pub fn is(&self, revision: &RevisionStatus) -> bool {
        self.has_digest(revision.into()) && !self.lags_in(revision)
    }

    /// Whether this revision is the one that is held back.
    pub fn is_pending_in(&self, status: &ComponentStatus) -> bool {
        status.pending_revision.as_ref().is_some_and(|pending| self.has_digest(pending.into()))
    }

    /// Whether `entry` is about this revision. An entry does not list its includes.
    pub fn is_entry(&self, entry: &HistoryEntry) -> bool {
        self.has_digest(entry.into())
    }

    /// Whether `revision` has the right source, but an include that the fetch did not give. An
    /// include that was fetched and that the revision lacks is no longer needed.
    pub fn lags_in(&self, revision: &RevisionStatus) -> bool {
        let Self::Named { fresh: Some(fresh), .. } = self else { return false };
        let is_outdated = revision.includes.iter().any(|it| !fresh.includes.contains(&it.digest))
            || revision.commit.as_ref().is_some_and(|it| fresh.outdated_commits.contains(&it.id));
        is_outdated && self.has_digest(revision.into())
    }

    fn has_digest(&self, other: Digests) -> bool {
        match self {
            Self::Known(own) => own.is_same(other),
            Self::Named { digest, .. } => other.named(digest).is_some(),
        }
    }
}

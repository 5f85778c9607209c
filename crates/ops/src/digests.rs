//! Tells whether two parts of a status are about the same content. No I/O.
//!
//! `digest` follows the whole source, so an unrelated commit moves it, and a changed include does
//! not. `contentDigest` covers exactly what a revision read, but an old record lacks it.

use freshet_api::{HistoryEntry, PendingRevision, RevisionStatus, is_digest_prefix};

/// The two digests of a revision.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Digests {
    /// The digest of the whole source.
    pub source: String,
    /// The digest of the files that were read, and of the includes.
    pub content: Option<String>,
}

impl Digests {
    /// Compares the content digests if both sides have one, and otherwise the source's digests.
    pub fn is_same(&self, other: impl Into<Self>) -> bool {
        let other = other.into();
        match (&self.content, &other.content) {
            (Some(own), Some(other)) => own == other,
            _ => self.source == other.source,
        }
    }

    /// The digest that `name` is, or is the start of.
    pub fn named(&self, name: &str) -> Option<&str> {
        let mut both = [&self.source].into_iter().chain(&self.content);
        both.find(|digest| is_digest_prefix(name, digest)).map(String::as_str)
    }

    /// The digest to approve: an unrelated commit leaves it valid, and a changed include does not.
    pub fn exact(&self) -> &str {
        self.content.as_ref().unwrap_or(&self.source)
    }
}

impl From<&RevisionStatus> for Digests {
    fn from(revision: &RevisionStatus) -> Self {
        Self { source: revision.digest.clone(), content: revision.content_digest.clone() }
    }
}

impl From<&PendingRevision> for Digests {
    fn from(pending: &PendingRevision) -> Self {
        Self { source: pending.digest.clone(), content: pending.content_digest.clone() }
    }
}

impl From<&HistoryEntry> for Digests {
    fn from(entry: &HistoryEntry) -> Self {
        Self { source: entry.digest.clone(), content: entry.content_digest.clone() }
    }
}

//! What a pass did.

use std::fmt;

use freshet_manifest::ObjectId;

use crate::ApiError;

/// In kubectl's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Created,
    Configured,
}

/// Why one object could not be written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// A stable category.
    pub reason: &'static str,
    pub message: String,
}

impl Failure {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    pub(crate) fn unknown_kind(kind: &str, api_version: &str) -> Self {
        Self::new(
            "UnknownKind",
            format!("the cluster serves no {kind} in {api_version}; is its CRD installed?"),
        )
    }

    /// Whether sending the same again is unlikely to help.
    pub fn is_permanent(&self) -> bool {
        matches!(self.reason, "Invalid" | "DuplicateObject")
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self::new(error.reason(), error.to_string())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failed {
    pub id: ObjectId,
    pub api_version: String,
    pub failure: Failure,
}

#[derive(Debug, Clone, Default)]
pub struct ChangeSet {
    pub created: usize,
    pub configured: usize,
    /// Objects for which no request was made.
    pub unchanged: usize,
    /// Objects that were left for a later pass.
    pub postponed: usize,
    /// By identity.
    pub failed: Vec<Failed>,
}

impl ChangeSet {
    /// For another try of the same objects. Of several mistakes in one, the server names any, and
    /// that must not look like news.
    pub fn keep_wording_of(&mut self, earlier: &Self) {
        for failed in self.failed.iter_mut().filter(|failed| failed.failure.is_permanent()) {
            if let Ok(index) = earlier.failed.binary_search_by(|other| other.id.cmp(&failed.id))
                && earlier.failed[index].failure.reason == failed.failure.reason
            {
                failed.failure = earlier.failed[index].failure.clone();
            }
        }
    }
}

impl fmt::Display for ChangeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { created, configured, unchanged, failed, .. } = self;
        let counts = [
            (*created, "created"),
            (*configured, "configured"),
            (*unchanged, "unchanged"),
            (failed.len(), "failed"),
        ];
        let parts: Vec<_> =
            counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
        f.write_str(&parts.join(", "))
    }
}

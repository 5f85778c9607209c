//! A Component's last ten revisions, which its status lists.

use freshet_api::HistoryEntry;

use crate::session::{Session, SessionError};

/// How the rollout of a revision ended, or that it has not ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RevisionOutcome {
    /// The revision is being written.
    Applying,
    /// Every object was written.
    Applied,
    /// Some objects could not be written.
    Failed,
    /// A rollback left this revision.
    RolledBack,
    /// A later revision began before every object was written.
    Superseded,
}

impl RevisionOutcome {
    /// `None` if the entry has an outcome from a later release.
    pub fn of(entry: &HistoryEntry) -> Option<Self> {
        match &*entry.outcome {
            "Applying" => Some(Self::Applying),
            "Applied" => Some(Self::Applied),
            "Failed" => Some(Self::Failed),
            "RolledBack" => Some(Self::RolledBack),
            "Superseded" => Some(Self::Superseded),
            _ => None,
        }
    }
}

/// The revisions of one Component, newest first.
pub async fn read(session: &Session, name: &str) -> Result<Vec<HistoryEntry>, SessionError> {
    Ok(session.component(name).await?.status.history)
}

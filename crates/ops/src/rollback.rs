//! Going back to an earlier revision.
//!
//! A rollback is requested by an annotation on the Component. The reconciler chooses the revision,
//! and answers in the status. [`roll_back`] returns when the history has the rollback's new entry.

use freshet_api::{HistoryEntry, ROLLBACK_ANNOTATION};
use freshet_lifecycle::ObservedComponent;
use tokio::time::Instant;

use crate::component::{
    ComponentName, Suspended, latest_number, refuse_if_suspended, unique_request,
};
use crate::history::RevisionOutcome;
use crate::session::{Session, SessionError};
use crate::wait::{Awaited, Follower, Healthy, Progress, WaitError};

/// A rollback that has begun.
#[non_exhaustive]
pub struct BegunRollback<'a> {
    /// The Component.
    pub component: ComponentName,
    /// The entry that the rollback added to the history.
    pub entry: HistoryEntry,
    /// What ends the rollback. `None` if the rollback holds no revision back.
    pub ends: Option<RollbackEnd>,
    follower: Follower<'a>,
    /// The number of the newest revision before the rollback.
    before: i64,
}

/// What lets the source's revision go ahead again after a rollback.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RollbackEnd {
    /// A change to the source or to the spec. The Component is pinned, so it takes no approval.
    OnChange,
    /// A change to the source or to the spec, or an approval.
    OnChangeOrApproval,
}

/// Why a rollback did not begin, or was not written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RollbackError {
    /// The Component could not be read or annotated.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The Component is suspended.
    #[error(transparent)]
    Suspended(#[from] Suspended),
    /// The reconciler did not answer the request.
    #[error(transparent)]
    NotAnswered(WaitError),
    /// The reconciler refused the request.
    #[error("cannot roll back: {message}; see freshet history {}", .component.arguments())]
    Refused {
        /// The Component.
        component: ComponentName,
        /// The reconciler's explanation.
        message: String,
    },
    /// The reconciler accepted the request, and has not begun to write.
    #[error("the reconciler accepted the rollback, but has not started it yet")]
    NotBegun(#[source] WaitError),
    /// The status has lost its history.
    #[error("the Component's status has no history")]
    NoHistory,
    /// Some objects of the earlier revision could not be written.
    #[error("some objects could not be rolled back; see freshet status {}", .0.arguments())]
    WritesFailed(ComponentName),
}

/// Rolls back to `to`: a digest, its start, or a number from the history. Without `to`, the target
/// is the last revision that was applied before the present one.
///
/// `deadline` also bounds [`BegunRollback::wait`].
pub async fn roll_back<'a>(
    session: &'a Session,
    name: &str,
    to: Option<&str>,
    deadline: Instant,
) -> Result<BegunRollback<'a>, RollbackError> {
    let observed = session.component(name).await?;
    refuse_if_suspended(&observed)?;
    let component = ComponentName::of(&observed);
    let before = latest_number(&observed);
    let request = unique_request(to.unwrap_or("previous"));
    session.annotate(&observed, ROLLBACK_ANNOTATION, &request).await?;

    let mut follower = Follower::new(session, observed, deadline);
    let is_handled =
        |now: &ObservedComponent| now.status.last_handled_rollback.as_ref() == Some(&request);
    follower.until(is_handled).await.map_err(RollbackError::NotAnswered)?;
    if let Some(message) = follower.component.status.rollback_error.clone() {
        return Err(RollbackError::Refused { component, message });
    }
    // A chart's hooks may run before the history has the new entry.
    follower.until(|now| latest_number(now) != before).await.map_err(RollbackError::NotBegun)?;
    let entry = follower.component.status.history.first().ok_or(RollbackError::NoHistory)?.clone();
    Ok(BegunRollback { component, entry, ends: end_of(&follower.component), follower, before })
}

impl BegunRollback<'_> {
    /// Whether every object was written when [`roll_back`] returned.
    pub fn is_written(&self) -> bool {
        RevisionOutcome::of(&self.entry) == Some(RevisionOutcome::Applied)
    }

    /// For a caller that does not wait: fails if a write is already known to have failed.
    pub fn detach(self) -> Result<(), RollbackError> {
        match RevisionOutcome::of(&self.entry) {
            Some(RevisionOutcome::Failed) => Err(RollbackError::WritesFailed(self.component)),
            _ => Ok(()),
        }
    }

    /// Waits until the earlier revision is applied and healthy.
    pub async fn wait(
        mut self,
        mut on_progress: impl FnMut(Progress),
    ) -> Result<Healthy, WaitError> {
        let awaited = Awaited::Known((&self.entry).into());
        self.follower.until_released_is_healthy(awaited, self.before, &mut on_progress).await
    }
}

fn end_of(component: &ObservedComponent) -> Option<RollbackEnd> {
    component.status.rejected_revision.as_ref()?;
    Some(match component.revisions().pin {
        Some(_) => RollbackEnd::OnChange,
        None => RollbackEnd::OnChangeOrApproval,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::{component, digest, revision};

    #[test]
    fn an_approval_ends_a_rollback_unless_the_component_is_pinned() {
        let rejected = json!({"rejectedRevision": revision('b')});
        let pinned = json!({"revision": {"pin": digest('b')}});
        let end = |spec, status| end_of(&component(spec, status));
        let empty = json!({});
        assert_eq!(end(&empty, &rejected), Some(RollbackEnd::OnChangeOrApproval));
        assert_eq!(end(&pinned, &rejected), Some(RollbackEnd::OnChange));
        assert_eq!(end(&empty, &empty), None);
    }
}

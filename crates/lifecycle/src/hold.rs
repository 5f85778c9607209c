//! The reasons to hold a revision: nothing is wrong with it, and a rule says that it must wait.
//!
//! While a revision is held, the current one is still repaired, `UpToDate` is false, and
//! `status.pendingRevision` says what the held revision would change.
//!
//! To add a reason, add a variant to [`Hold`], a rule to [`hold_on`], and a message to
//! [`Hold::describe`]. Its name in the condition is a new row in the `freshet-reason` crate. Add
//! whatever turns the rule on to [`may_hold`]. If time alone ends the hold, say when in
//! [`Hold::ends_at`].

use std::time::Instant;

use freshet_api::{PendingRevision, RevisionPolicy};
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_render::Revision;

use crate::component::ObservedComponent;
use crate::situation::Situation;
use crate::text::short_digest;

/// Why a revision must wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// A rollback is in force, and the source has had nothing new since.
    Rollback,
    /// `revision.pin` names other bytes.
    Pin,
    /// `revision.policy` is `Approve`, and nobody has approved these bytes.
    Approval,
}

/// Why `revision`, which the source or the pin gives, must wait. The first rule that applies counts.
pub fn hold_on(revision: &Revision, situation: Situation<'_>) -> Option<Hold> {
    let Situation { stored, component, .. } = situation;
    let digest = revision.digest;
    let rules = component.revisions();
    let is_approved = is_approved(digest, situation);
    let is_in_cluster =
        [stored.applied(), stored.attempted()].iter().flatten().any(|it| it.digest == digest);

    if stored.rollback.as_ref().is_some_and(|rollback| !rollback.is_newer(digest)) && !is_approved {
        return Some(Hold::Rollback);
    }
    if rules.pin.as_ref().is_some_and(|pin| *pin != digest.to_string()) {
        return Some(Hold::Pin);
    }
    // A pin needs no approval: whoever may set it may also approve.
    let needs_approval = rules.policy == RevisionPolicy::Approve && rules.pin.is_none();
    if needs_approval && !is_in_cluster && !is_approved {
        return Some(Hold::Approval);
    }
    None
}

/// Whether a rule is on that may hold a revision. While the source has not answered, as after a
/// restart, such a Component keeps showing the hold that it had.
pub fn may_hold(component: &ObservedComponent) -> bool {
    let rules = component.revisions();
    rules.policy == RevisionPolicy::Approve || rules.pin.is_some()
}

/// Whether the approval annotation names `digest`, and its value has not been used.
pub fn is_approved(digest: Digest, situation: Situation<'_>) -> bool {
    let token = situation.component.approval.as_deref();
    let unused = token.filter(|token| !situation.stored.handled_approvals.contains(token));
    unused.and_then(|token| token.split_whitespace().next()) == Some(&digest.to_string())
}

impl Hold {
    /// The reason and the message of `UpToDate`. `pending` is what the held revision would change.
    ///
    /// `None` leaves the condition out. A revision that cannot be rendered is not offered for
    /// approval.
    pub fn describe(
        self,
        pending: Option<&PendingRevision>,
        situation: Situation<'_>,
    ) -> Option<Fault> {
        let Situation { stored, source, .. } = situation;
        Some(match self {
            Self::Rollback => {
                let digest = &stored.rollback.as_ref()?.rejected.digest;
                let number = stored.history.number_of_rejected(digest);
                let number = number.map(|it| format!("revision {it}, ")).unwrap_or_default();
                let rejected = number + &short_digest(digest);
                let message =
                    format!("rolled back from {rejected}, until the source or the spec changes");
                Fault::new(Reason::RolledBack, message)
            }
            Self::Pin => {
                let offered = source.offered.as_ref()?.short();
                Fault::new(
                    Reason::Pinned,
                    format!("pinned by spec.revision.pin; the source has {offered}"),
                )
            }
            Self::Approval => {
                let digest = short_digest(&pending?.digest);
                let changes = pending?.describe_changes();
                let message = format!("{digest} awaits approval: it would {changes}");
                Fault::new(Reason::AwaitingApproval, message)
            }
        })
    }

    /// When the hold ends with no other change. A pass runs at that time.
    pub fn ends_at(self) -> Option<Instant> {
        match self {
            Self::Rollback | Self::Pin | Self::Approval => None,
        }
    }

    /// Whether the hold gets an Event when it begins. A rollback has an Event of its own.
    pub fn has_event(self) -> bool {
        self != Self::Rollback
    }
}

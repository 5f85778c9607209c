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
use freshet_reason::{Fault, Reason};
use freshet_render::Revision;

use crate::approval::{is_approved, is_in_cluster};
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
/// `is_wanted` says whether it is what the spec asks for, which differs only under a pin.
pub fn hold_on(revision: &Revision, is_wanted: bool, situation: Situation<'_>) -> Option<Hold> {
    let Situation { stored, component, .. } = situation;
    let rules = component.revisions();
    let is_approved = is_approved(revision, situation);

    if stored.is_rolled_back_from(revision) && !is_approved {
        return Some(Hold::Rollback);
    }
    if rules.pin.is_some() && !is_wanted {
        return Some(Hold::Pin);
    }
    // A pin needs no approval: whoever may set it may also approve.
    let needs_approval = rules.policy == RevisionPolicy::Approve && rules.pin.is_none();
    if needs_approval && !is_approved && !is_in_cluster(revision, situation) {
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
        // The revision as it was first held, so that a commit elsewhere is no news.
        let held = || Some(stored.pending.as_ref().filter(|_| source.offered.is_some())?.short());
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
                let offered = held()?;
                Fault::new(
                    Reason::Pinned,
                    format!("pinned by spec.revision.pin; the source has {offered}"),
                )
            }
            Self::Approval => {
                let digest = held()?;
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

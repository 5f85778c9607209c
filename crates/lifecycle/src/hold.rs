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

use freshet_api::{Opening, PendingRevision, RevisionPolicy};
use freshet_reason::{Fault, Reason};
use freshet_render::Revision;

use crate::approval::{is_approved, is_in_cluster};
use crate::component::ObservedComponent;
use crate::situation::Situation;
use crate::text::short_digest;
use crate::{gate, promotion, window};

/// Why a revision must wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// A rollback is in force, and the source has had nothing new since.
    Rollback,
    /// `revision.pin` names other bytes.
    Pin,
    /// These bytes have not earned promotion in the Component of `revision.follow`.
    Promotion,
    /// The rollout of the Component's set has not brought these bytes here.
    Wave,
    /// `revision.policy` is `Approve`, and nobody has approved these bytes.
    Approval,
    /// `revision.windows` let no revision begin before this opening.
    Window(Opening),
}

/// Why `revision` must wait. The first rule that applies counts. `is_wanted` says whether it is what
/// the spec asks for, which differs from the source's head under a pin or a promotion.
pub fn hold_on(revision: &Revision, is_wanted: bool, situation: Situation<'_>) -> Option<Hold> {
    let Situation { stored, component, .. } = situation;
    let rules = component.revisions();
    let is_approved = is_approved(revision, situation);
    let is_new = !situation.is_under_way(revision);

    if stored.is_rolled_back_from(revision) && !is_approved {
        return Some(Hold::Rollback);
    }
    if rules.pin.is_some() && !is_wanted {
        return Some(Hold::Pin);
    }
    if rules.follow.is_some() && !is_wanted {
        return Some(Hold::Promotion);
    }
    if is_new && gate::holds(revision, situation) {
        return Some(Hold::Wave);
    }
    // A pin needs no approval: whoever may set it may also approve.
    let needs_approval = rules.policy == RevisionPolicy::Approve && rules.pin.is_none();
    if needs_approval && !is_approved && !is_in_cluster(revision, situation) {
        return Some(Hold::Approval);
    }
    // After the approval, so that a revision that nobody approves does not change its hold twice a day.
    if let Some(hold) = window_hold(revision, situation) {
        return Some(hold);
    }
    // This comes last, so that a restart changes no other hold.
    (is_new && promotion::is_unconfirmed(revision, situation)).then_some(Hold::Promotion)
}

/// A window holds every revision that is not under way, also one that only a new spec calls for.
pub fn window_hold(revision: &Revision, situation: Situation<'_>) -> Option<Hold> {
    let is_held = !situation.is_under_way(revision) && window::holds(revision, situation);
    window::opening(situation).filter(|_| is_held).map(Hold::Window)
}

/// Whether a rule is on that may hold a revision. While the source has not answered, as after a
/// restart, such a Component keeps showing the hold that it had.
pub fn may_hold(component: &ObservedComponent) -> bool {
    let rules = component.revisions();
    rules.policy == RevisionPolicy::Approve
        || rules.pin.is_some()
        || rules.follow.is_some()
        || !rules.windows.is_empty()
        || component.promoted.is_some()
}

impl Hold {
    /// The reason and the message of `UpToDate`. `pending` is what `held` would change, or why it cannot
    /// be rendered.
    ///
    /// `None` leaves the condition out. A revision that cannot be rendered is not offered for
    /// approval.
    pub fn describe(
        self,
        held: Option<&Revision>,
        pending: Option<&Result<PendingRevision, Fault>>,
        situation: Situation<'_>,
    ) -> Option<Fault> {
        let stored = situation.stored;
        // The revision as it was first held, so that a commit elsewhere is no news.
        let name = held.map(|held| stored.pending.as_deref().unwrap_or(held).short());
        let unusable = pending.and_then(|it| it.as_ref().err());
        let unusable = unusable.map(|it| format!(". It cannot be applied here: {}", it.message));
        let unusable = unusable.unwrap_or_default();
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
            Self::Pin => Fault::new(
                Reason::Pinned,
                format!("pinned by spec.revision.pin; the source has {}", name?),
            ),
            Self::Promotion => {
                let why = promotion::describe(held?, situation)?;
                let message = format!("{} awaits promotion {why}{unusable}", name?);
                Fault::new(Reason::AwaitingPromotion, message)
            }
            Self::Wave => {
                let message = format!("{} awaits its turn in the ComponentSet{unusable}", name?);
                Fault::new(Reason::AwaitingPromotion, message)
            }
            Self::Window(opening) => {
                let until = match (opening, window::time_of(opening)) {
                    (Opening::At(_), Some(time)) => format!("the next opens at {time}"),
                    (_, Some(time)) => format!("none opens before {time}"),
                    (_, None) => "none will ever open".into(),
                };
                Fault::new(Reason::OutsideWindow, format!("{} awaits a window: {until}", name?))
            }
            Self::Approval => {
                let changes = pending?.as_ref().ok()?.describe_changes();
                let mut message = format!("{} awaits approval: it would {changes}", name?);
                if !situation.component.revisions().windows.is_empty() {
                    message += ". To have it wait for a window too, approve with --in-window";
                }
                Fault::new(Reason::AwaitingApproval, message)
            }
        })
    }

    /// When the hold ends with no other change. A pass runs at that time. A promotion has its own
    /// timer, which runs behind every other hold too.
    pub fn ends_at(self, situation: Situation<'_>) -> Option<Instant> {
        let Self::Window(opening) = self else { return None };
        Some(situation.now.until(window::time_of(opening)?).unwrap_or(situation.now.instant))
    }

    /// Whether the held revision has yet to prove itself elsewhere. That it cannot be rendered is then
    /// no fault of this Component.
    pub fn is_for_unproven(self) -> bool {
        matches!(self, Self::Promotion | Self::Wave)
    }

    /// Whether the hold gets an Event when it begins. A rollback has an Event of its own, and a set's
    /// status tells of its waves.
    pub fn has_event(self) -> bool {
        !matches!(self, Self::Rollback | Self::Wave)
    }
}

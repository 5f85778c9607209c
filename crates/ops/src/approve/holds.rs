//! How an approval meets promotion and windows. No I/O.
//!
//! An approval never skips promotion. It passes a closed window, unless it has the word `in-window`.

use freshet_api::{RevisionPolicy, UP_TO_DATE};
use freshet_lifecycle::ObservedComponent;
use freshet_reason::Reason;
use jiff::Timestamp;

use super::{ApprovalEffect, ApproveError};
use crate::component::{ComponentName, reason_of};
use crate::digests::Digests;

/// What the windows of a Component do to an approved revision.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum WindowEffect {
    /// The revision waited for a window, and the approval lets it through.
    LetThrough,
    /// The revision begins whether or not a window is open.
    Ignored,
    /// The revision begins only within a window.
    Kept {
        /// When the next window opens, if the revision waits for that now.
        opens: Option<Timestamp>,
    },
}

pub fn is_held_by(component: &ObservedComponent, reason: Reason) -> bool {
    reason_of(component, UP_TO_DATE) == Some(reason)
}

/// Fails if only promotion holds the revision, so that approving `digest` would do nothing.
pub fn refuse_to_skip_promotion(
    component: &ObservedComponent,
    digest: &str,
) -> Result<(), ApproveError> {
    let rejected = component.status.rejected_revision.as_ref();
    let ends_rollback = rejected.is_some_and(|it| Digests::from(it).named(digest).is_some());
    let is_needed = component.revisions().policy == RevisionPolicy::Approve || ends_rollback;
    if is_needed || !is_held_by(component, Reason::AwaitingPromotion) {
        return Ok(());
    }
    let message = component.status.condition(UP_TO_DATE).map(|it| it.message.clone());
    let (component, message) = (ComponentName::of(component), message.unwrap_or_default());
    Err(ApproveError::AwaitsPromotion { component, message })
}

/// Nobody knows when a promotion will come. So an approval before it keeps to the windows.
pub fn keeps_to_windows(component: &ObservedComponent, is_asked: bool) -> bool {
    is_asked || is_held_by(component, Reason::AwaitingPromotion)
}

/// `None` if the Component has no windows, or nothing is approved.
pub fn window_effect(
    component: &ObservedComponent,
    effect: &ApprovalEffect,
    keeps_to_windows: bool,
) -> Option<WindowEffect> {
    let pending = match effect {
        ApprovalEffect::AlreadyBegun => return None,
        ApprovalEffect::Releases(pending) => Some(pending),
        _ => None,
    };
    if keeps_to_windows {
        let opens = pending.and_then(|it| Some(it.held_until.as_ref()?.0));
        Some(WindowEffect::Kept { opens }).filter(|_| !component.revisions().windows.is_empty())
    } else if pending.is_some() && is_held_by(component, Reason::OutsideWindow) {
        Some(WindowEffect::LetThrough)
    } else {
        Some(WindowEffect::Ignored).filter(|_| !component.revisions().windows.is_empty())
    }
}

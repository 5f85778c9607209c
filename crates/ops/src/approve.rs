//! Letting a waiting revision, or held deletions, go ahead.
//!
//! An approval is an annotation on the Component. It names one digest, or one set of deletions, so it
//! never covers content that came later. A caller that passes the digest or the id that the user has
//! read gets an error if something else waits by then.

mod holds;
#[cfg(test)]
mod tests;

use freshet_api::{
    APPROVE_ANNOTATION, APPROVE_IN_WINDOW, APPROVE_PRUNE_ANNOTATION, HeldPrune, PendingRevision,
    is_digest_prefix,
};
use freshet_lifecycle::ObservedComponent;
use freshet_proto::Digest;
use freshet_reason::Reason;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

pub use self::holds::WindowEffect;
use self::holds::{is_held_by, keeps_to_windows, refuse_to_skip_promotion, window_effect};
use crate::component::{
    ComponentName, Suspended, latest_number, refuse_if_suspended, unique_request,
};
use crate::digests::Digests;
use crate::session::{Named, Session, SessionError, name_of_set};
use crate::text::short_digest;
use crate::wait::{Awaited, Follower, Healthy, Progress, WaitError};

/// An approval that is in place.
#[derive(Debug)]
#[non_exhaustive]
pub struct Approval {
    /// The digest that was named, in full. By default it is the digest of the source.
    pub digest: String,
    /// What follows from the approval.
    pub effect: ApprovalEffect,
    /// What the Component's windows do to the revision. `None` if there are no windows.
    pub window: Option<WindowEffect>,
    /// Whether the revision must still be promoted.
    pub awaits_promotion: bool,
    pub(crate) in_window: bool,
    component: ObservedComponent,
}

/// Deletions that were approved.
#[derive(Debug)]
#[non_exhaustive]
pub struct ApprovedDeletions {
    /// Their id and their number.
    pub held: HeldPrune,
    /// Whether they are members of a ComponentSet, and not the objects of a Component.
    pub are_members: bool,
}

/// What follows from an approval.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "a box would break programs that match on it")]
pub enum ApprovalEffect {
    /// This waiting revision goes ahead.
    Releases(PendingRevision),
    /// The Component's record is lost, and the Component goes on without it.
    EndsWaitForRecord,
    /// The newest revision has the digest already, so nothing was written.
    AlreadyBegun,
    /// The digest goes ahead when the source has it. A pipeline can approve before it publishes.
    InAdvance {
        /// The digest of another revision that waits now.
        waiting: Option<String>,
    },
}

/// What to do with a whole digest that is not the digest of the waiting revision.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfAnotherWaits {
    /// Approve the digest for when the source has it.
    ApproveInAdvance,
    /// Fail with [`ApproveError::AnotherRevisionWaits`].
    Refuse,
}

/// Why nothing was approved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ApproveError {
    /// The Component could not be read or annotated.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The Component is suspended.
    #[error(transparent)]
    Suspended(#[from] Suspended),
    /// The pin chooses the revision, and an approval would do nothing.
    #[error("{} is pinned; change spec.revision.pin instead", .0.name)]
    Pinned(ComponentName),
    /// The revision waits for promotion, and needs no approval.
    #[error(
        "{} awaits promotion, which an approval does not skip: {message}; see freshet status {}",
        .component.name, .component.arguments()
    )]
    AwaitsPromotion {
        /// The Component.
        component: ComponentName,
        /// What the promotion waits for.
        message: String,
    },
    /// No revision waits.
    #[error("no revision of {} awaits approval; see freshet status {}", .0.name, .0.arguments())]
    NoRevisionWaits(ComponentName),
    /// The revision that waits is not the one that was named.
    #[error(
        "the revision that awaits approval is {}, not the digest that you gave; \
         see freshet diff {}",
        short_digest(.waiting), .component.arguments()
    )]
    AnotherRevisionWaits {
        /// The Component.
        component: ComponentName,
        /// The digest of the revision that waits.
        waiting: String,
    },
    /// A rollback has rejected a revision, and the source does not offer any revision now.
    #[error(
        "no revision awaits approval, because the source cannot be fetched now. \
         To approve the rolled-back revision in advance: freshet approve {} {rejected}",
        .component.arguments()
    )]
    RejectedNotOffered {
        /// The Component.
        component: ComponentName,
        /// The digest of the rejected revision.
        rejected: String,
    },
    /// No deletions are held. The text is the Component's name as it was given.
    #[error("no deletion of {0} awaits approval")]
    NoDeletionsWait(String),
    /// The deletions that are held are not the ones that were named.
    #[error(
        "the deletions that await approval have the id {id}, not the id that you gave; \
         see freshet status {}",
        .component.arguments()
    )]
    OtherDeletionsWait {
        /// The Component.
        component: ComponentName,
        /// The id of the deletions that are held.
        id: String,
    },
}

/// Approves a revision. `digest` is a digest or its start. Without it, the waiting revision is meant.
///
/// The approval passes a closed window, unless the revision still awaits promotion.
pub async fn approve_revision(
    session: &Session,
    name: &str,
    digest: Option<&str>,
    if_another_waits: IfAnotherWaits,
) -> Result<Approval, ApproveError> {
    approve(session, name, digest, if_another_waits, false).await
}

/// As [`approve_revision`], but the revision still waits for a window.
pub async fn approve_revision_in_window(
    session: &Session,
    name: &str,
    digest: Option<&str>,
    if_another_waits: IfAnotherWaits,
) -> Result<Approval, ApproveError> {
    approve(session, name, digest, if_another_waits, true).await
}

async fn approve(
    session: &Session,
    name: &str,
    digest: Option<&str>,
    if_another_waits: IfAnotherWaits,
    in_window: bool,
) -> Result<Approval, ApproveError> {
    let component = session.component(name).await?;
    let approval = Approval::prepare(component, digest, if_another_waits, in_window)?;
    approval.write(session).await?;
    Ok(approval)
}

/// Approves the held deletions, and returns them. If `id` is given, they must have that id.
pub async fn approve_deletions(
    session: &Session,
    name: &str,
    id: Option<&str>,
) -> Result<HeldPrune, ApproveError> {
    Ok(approve_prune(session, name, id).await?.held)
}

/// As [`approve_deletions`], and tells whether `name` is a ComponentSet.
pub async fn approve_prune(
    session: &Session,
    name: &str,
    id: Option<&str>,
) -> Result<ApprovedDeletions, ApproveError> {
    let choose = |held: Option<HeldPrune>, component| match held {
        None => Err(ApproveError::NoDeletionsWait(name.into())),
        Some(held) if id.is_some_and(|id| id != held.id) => {
            Err(ApproveError::OtherDeletionsWait { component, id: held.id })
        }
        Some(held) => Ok(held),
    };
    match session.get_named(name).await? {
        Named::Component(object) => {
            let component = ObservedComponent::new(&object);
            refuse_if_suspended(&component)?;
            let held = choose(component.status.held_prune.clone(), ComponentName::of(&component))?;
            session.annotate(&component, APPROVE_PRUNE_ANNOTATION, &held.id).await?;
            Ok(ApprovedDeletions { held, are_members: false })
        }
        Named::Set(set) if set["spec"]["suspend"] == true => {
            Err(Suspended(name_of_set(&set)).into())
        }
        Named::Set(set) => {
            let held = HeldPrune::deserialize(&set["status"]["heldPrune"]).ok();
            let held = choose(held, name_of_set(&set))?;
            let patch = json!({"metadata": {"annotations": {APPROVE_PRUNE_ANNOTATION: held.id}}});
            session.patch_set(&set, patch).await?;
            Ok(ApprovedDeletions { held, are_members: true })
        }
    }
}

impl Approval {
    /// What an approval would do. Nothing is written yet.
    pub(crate) fn prepare(
        component: ObservedComponent,
        digest: Option<&str>,
        if_another_waits: IfAnotherWaits,
        in_window: bool,
    ) -> Result<Self, ApproveError> {
        refuse_if_suspended(&component)?;
        let (digest, effect) = choose_revision(&component, digest, if_another_waits)?;
        let in_window = keeps_to_windows(&component, in_window);
        let window = window_effect(&component, &effect, in_window);
        let awaits_promotion = matches!(effect, ApprovalEffect::Releases(_))
            && is_held_by(&component, Reason::AwaitingPromotion);
        Ok(Self { digest, effect, window, awaits_promotion, in_window, component })
    }

    /// The digest that is written.
    pub(crate) fn exact_digest(&self) -> String {
        annotation_for(&self.digest, &self.effect)
    }

    pub(crate) async fn write(&self, session: &Session) -> Result<(), SessionError> {
        if self.effect == ApprovalEffect::AlreadyBegun {
            return Ok(());
        }
        let mut value = self.exact_digest();
        if self.in_window {
            value = format!("{value} {APPROVE_IN_WINDOW}");
        }
        session.annotate(&self.component, APPROVE_ANNOTATION, &unique_request(&value)).await
    }

    /// Waits until the approved revision is applied and healthy.
    pub async fn wait(
        self,
        session: &Session,
        deadline: Instant,
        mut on_progress: impl FnMut(Progress),
    ) -> Result<Healthy, WaitError> {
        let latest = latest_number(&self.component);
        let before = match self.effect {
            ApprovalEffect::AlreadyBegun => latest - 1,
            // The history starts again.
            ApprovalEffect::EndsWaitForRecord => 0,
            _ => latest,
        };
        let awaited = match (&self.effect, self.component.status.history.first()) {
            (ApprovalEffect::Releases(pending), _) => Awaited::Known(pending.into()),
            (ApprovalEffect::AlreadyBegun, Some(latest)) => Awaited::Known(latest.into()),
            _ => Awaited::named(self.digest),
        };
        let mut follower = Follower::new(session, self.component, deadline);
        // The verdict on a closed window depends on the annotation that was just written.
        follower.read_again().await?;
        follower.until_released_is_healthy(awaited, before, &mut on_progress).await
    }
}

/// For a waiting revision, its content digest names exactly what was reviewed.
fn annotation_for(digest: &str, effect: &ApprovalEffect) -> String {
    match effect {
        ApprovalEffect::Releases(pending) => Digests::from(pending).exact().into(),
        _ => digest.into(),
    }
}

/// The whole digest that `asked` stands for, and what approving it does.
fn choose_revision(
    component: &ObservedComponent,
    asked: Option<&str>,
    if_another_waits: IfAnotherWaits,
) -> Result<(String, ApprovalEffect), ApproveError> {
    let name = ComponentName::of(component);
    let status = &component.status;
    if status.lost_record.is_some() {
        let offered = status.available_revision.as_ref().map(|it| it.digest.clone());
        let Some(wanted) = component.revisions().pin.or(offered) else {
            return Err(ApproveError::NoRevisionWaits(name));
        };
        return if asked.is_none_or(|asked| is_digest_prefix(asked, &wanted)) {
            Ok((wanted, ApprovalEffect::EndsWaitForRecord))
        } else {
            Err(ApproveError::AnotherRevisionWaits { component: name, waiting: wanted })
        };
    }
    let is_pinned = component.revisions().pin.is_some();
    if is_pinned && !is_held_by(component, Reason::OutsideWindow) {
        return Err(ApproveError::Pinned(name));
    }
    let named = |digests: Digests| digests.named(asked?).map(str::to_owned);

    let pending = status.pending_revision.as_ref();
    if let Some(pending) = pending
        && let Some(digest) = asked.map_or(Some(pending.digest.clone()), |_| named(pending.into()))
    {
        refuse_to_skip_promotion(component, &digest)?;
        return Ok((digest, ApprovalEffect::Releases(pending.clone())));
    }
    if let Some(digest) = status.history.first().and_then(|latest| named(latest.into())) {
        return Ok((digest, ApprovalEffect::AlreadyBegun));
    }
    let waiting = pending.map(|pending| pending.digest.clone());
    let whole = asked.filter(|asked| asked.parse::<Digest>().is_ok() && !is_pinned);
    if let Some(whole) = whole
        && (waiting.is_none() || if_another_waits == IfAnotherWaits::ApproveInAdvance)
    {
        refuse_to_skip_promotion(component, whole)?;
        return Ok((whole.into(), ApprovalEffect::InAdvance { waiting }));
    }
    refuse_to_skip_promotion(component, "")?;
    Err(match (waiting, &status.rejected_revision) {
        (Some(waiting), _) => ApproveError::AnotherRevisionWaits { component: name, waiting },
        (None, Some(rejected)) => {
            ApproveError::RejectedNotOffered { component: name, rejected: rejected.digest.clone() }
        }
        (None, None) => ApproveError::NoRevisionWaits(name),
    })
}

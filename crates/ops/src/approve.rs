//! Letting a waiting revision, or held deletions, go ahead.
//!
//! An approval is an annotation on the Component. It names one digest, or one set of deletions, so it
//! never covers content that came later. A caller that passes the digest or the id that the user has
//! read gets an error if something else waits by then.

use freshet_api::{
    APPROVE_ANNOTATION, APPROVE_PRUNE_ANNOTATION, HeldPrune, PendingRevision, is_digest_prefix,
};
use freshet_lifecycle::ObservedComponent;
use freshet_proto::Digest;
use tokio::time::Instant;

use crate::component::{
    ComponentName, Suspended, latest_number, refuse_if_suspended, unique_request,
};
use crate::digests::Digests;
use crate::session::{Session, SessionError};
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
    component: ObservedComponent,
}

/// What follows from an approval.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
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
pub async fn approve_revision(
    session: &Session,
    name: &str,
    digest: Option<&str>,
    if_another_waits: IfAnotherWaits,
) -> Result<Approval, ApproveError> {
    let component = session.component(name).await?;
    refuse_if_suspended(&component)?;
    let (digest, effect) = choose_revision(&component, digest, if_another_waits)?;
    if effect != ApprovalEffect::AlreadyBegun {
        let request = unique_request(&annotation_for(&digest, &effect));
        session.annotate(&component, APPROVE_ANNOTATION, &request).await?;
    }
    Ok(Approval { digest, effect, component })
}

/// Approves the held deletions, and returns them. If `id` is given, they must have that id.
pub async fn approve_deletions(
    session: &Session,
    name: &str,
    id: Option<&str>,
) -> Result<HeldPrune, ApproveError> {
    let component = session.component(name).await?;
    refuse_if_suspended(&component)?;
    let Some(held) = component.status.held_prune.clone() else {
        return Err(ApproveError::NoDeletionsWait(name.into()));
    };
    if id.is_some_and(|id| id != held.id) {
        let component = ComponentName::of(&component);
        return Err(ApproveError::OtherDeletionsWait { component, id: held.id });
    }
    session.annotate(&component, APPROVE_PRUNE_ANNOTATION, &held.id).await?;
    Ok(held)
}

impl Approval {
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
    } else if component.revisions().pin.is_some() {
        return Err(ApproveError::Pinned(name));
    }
    let named = |digests: Digests| digests.named(asked?).map(str::to_owned);

    let pending = status.pending_revision.as_ref();
    if let Some(pending) = pending
        && let Some(digest) = asked.map_or(Some(pending.digest.clone()), |_| named(pending.into()))
    {
        return Ok((digest, ApprovalEffect::Releases(pending.clone())));
    }
    if let Some(digest) = status.history.first().and_then(|latest| named(latest.into())) {
        return Ok((digest, ApprovalEffect::AlreadyBegun));
    }
    let waiting = pending.map(|pending| pending.digest.clone());
    let whole = asked.filter(|asked| asked.parse::<Digest>().is_ok());
    if let Some(whole) = whole
        && (waiting.is_none() || if_another_waits == IfAnotherWaits::ApproveInAdvance)
    {
        return Ok((whole.into(), ApprovalEffect::InAdvance { waiting }));
    }
    Err(match (waiting, &status.rejected_revision) {
        (Some(waiting), _) => ApproveError::AnotherRevisionWaits { component: name, waiting },
        (None, Some(rejected)) => {
            ApproveError::RejectedNotOffered { component: name, rejected: rejected.digest.clone() }
        }
        (None, None) => ApproveError::NoRevisionWaits(name),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::IfAnotherWaits::{ApproveInAdvance, Refuse};
    use super::*;
    use crate::fixture::{component, digest, history_entry, revision, with_content};

    /// `a` is applied, and `b` waits.
    fn waiting(spec: &Value) -> ObservedComponent {
        let history = [history_entry(1, 'a', "Applied")];
        component(spec, &json!({"pendingRevision": revision('b'), "history": history}))
    }

    #[test]
    fn the_waiting_revision_is_approved_by_default_or_by_the_start_of_its_digest() {
        for asked in [None, Some("bbbbbb"), Some("sha256:bbbbbbbb")] {
            let (chosen, effect) = choose_revision(&waiting(&json!({})), asked, Refuse).unwrap();
            assert_eq!(chosen, digest('b'));
            assert!(matches!(effect, ApprovalEffect::Releases(_)));
        }
    }

    #[test]
    fn approving_the_newest_revision_again_changes_nothing() {
        let chosen = choose_revision(&waiting(&json!({})), Some("aaaaaa"), Refuse).unwrap();
        assert_eq!(chosen, (digest('a'), ApprovalEffect::AlreadyBegun));
    }

    #[test]
    fn only_a_whole_digest_is_approved_in_advance() {
        let other = digest('c');
        let held = waiting(&json!({}));
        assert_eq!(
            choose_revision(&held, Some(&other), ApproveInAdvance).unwrap().1,
            ApprovalEffect::InAdvance { waiting: Some(digest('b')) }
        );
        for (asked, rule) in [(&*other, Refuse), ("cccccc", ApproveInAdvance), ("bb", Refuse)] {
            let error = choose_revision(&held, Some(asked), rule).unwrap_err();
            assert!(matches!(error, ApproveError::AnotherRevisionWaits { .. }), "{asked}");
        }
        let idle = component(&json!({}), &json!({}));
        assert_eq!(
            choose_revision(&idle, Some(&other), Refuse).unwrap().1,
            ApprovalEffect::InAdvance { waiting: None }
        );
    }

    #[test]
    fn a_refusal_says_why_nothing_can_be_approved() {
        let refusal = |component| choose_revision(&component, None, Refuse).unwrap_err();
        let pinned = waiting(&json!({"revision": {"pin": digest('a')}}));
        assert!(matches!(refusal(pinned), ApproveError::Pinned(_)));
        let idle = component(&json!({}), &json!({"history": [history_entry(1, 'a', "Applied")]}));
        assert!(matches!(refusal(idle), ApproveError::NoRevisionWaits(_)));
        let rolled_back = component(&json!({}), &json!({"rejectedRevision": revision('b')}));
        assert!(matches!(refusal(rolled_back), ApproveError::RejectedNotOffered { .. }));
    }

    #[test]
    fn either_digest_approves_exactly_the_content_that_waits() {
        // Only an include has changed, so both revisions have the digest `a`.
        let status = json!({
            "pendingRevision": with_content(revision('a'), '2'),
            "history": [with_content(history_entry(1, 'a', "Applied"), '1')],
        });
        let held = component(&json!({}), &status);
        for asked in [None, Some("aaaaaa"), Some("222222")] {
            let (chosen, effect) = choose_revision(&held, asked, Refuse).unwrap();
            assert_eq!(annotation_for(&chosen, &effect), digest('2'), "{asked:?}");
        }
        let begun = choose_revision(&held, Some("111111"), Refuse).unwrap();
        assert_eq!(begun, (digest('1'), ApprovalEffect::AlreadyBegun));
    }
}

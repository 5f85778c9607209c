//! What a person can do next about a Component. No I/O.

use freshet_api::{FETCHED, ObjectFailure, READY, SET_LABEL, UP_TO_DATE};
use freshet_lifecycle::ObservedComponent;
use freshet_reason::Reason;

use crate::component::{ComponentName, is_answered, reason_of};
use crate::digests::Digests;
use crate::history::RevisionOutcome;
use crate::session::SET_PREFIX;
use crate::text::short_digest;

/// Something that a person can do to move a Component on.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum NextStep {
    /// Resume the suspended Component.
    Resume,
    /// Check the installation, because a part of Freshet does not answer.
    CheckInstallation,
    /// Read what the waiting revision would change.
    ReadDiff,
    /// Approve the waiting revision, which has this digest.
    ApproveRevision(String),
    /// Approve the held deletions, which have this id.
    ApproveDeletions(String),
    /// Find the objects that are not healthy.
    ReadTree,
    /// Give the Component's ServiceAccount the rights that it lacks.
    GrantRights,
    /// Go back to an earlier revision.
    RollBack,
    /// Let the revision with this digest through a closed window.
    PassWindow(String),
    /// Read the status of the Component or the ComponentSet that promotion waits for.
    ReadStatusOf(ComponentName),
}

impl NextStep {
    /// The command that takes this step, or a sentence where no command does.
    pub fn instruction(&self, component: &ComponentName) -> String {
        let arguments = component.arguments();
        match self {
            Self::Resume => format!("freshet resume {arguments}"),
            Self::CheckInstallation => "freshet check".into(),
            Self::ReadDiff => format!("freshet diff {arguments}"),
            Self::ApproveRevision(digest) => {
                format!("freshet approve {arguments} {}", short_digest(digest))
            }
            Self::ApproveDeletions(id) => format!("freshet approve {arguments} --prune {id}"),
            Self::ReadTree => format!("freshet tree {arguments}"),
            Self::GrantRights => "grant the ServiceAccount the missing permissions, \
                 or set another spec.serviceAccountName"
                .into(),
            Self::RollBack => format!("freshet rollback {arguments}"),
            Self::PassWindow(digest) => format!(
                "to apply the revision outside the windows: freshet approve {arguments} {}",
                short_digest(digest)
            ),
            Self::ReadStatusOf(other) => format!("freshet status {}", other.arguments()),
        }
    }
}

pub(super) fn next_steps(component: &ObservedComponent) -> Vec<NextStep> {
    if component.is_suspended() {
        return vec![NextStep::Resume];
    }
    let is_service_down = matches!(
        reason_of(component, FETCHED),
        Some(
            Reason::CacheUnavailable
                | Reason::ContentUnavailable
                | Reason::FetcherUnavailable
                | Reason::RecordUnavailable
        )
    );
    if is_service_down || !is_answered(component) {
        return vec![NextStep::CheckInstallation];
    }

    let status = &component.status;
    let ready = reason_of(component, READY);
    let mut steps = Vec::new();
    let hold = reason_of(component, UP_TO_DATE);
    if let Some(pending) = &status.pending_revision {
        let digest = Digests::from(pending).exact().into();
        steps.push(NextStep::ReadDiff);
        match hold {
            Some(Reason::OutsideWindow) => steps.push(NextStep::PassWindow(digest)),
            Some(Reason::AwaitingPromotion) => {}
            _ if component.revisions().pin.is_some() => {}
            _ => steps.push(NextStep::ApproveRevision(digest)),
        }
    }
    if hold == Some(Reason::AwaitingPromotion) {
        steps.extend(promoter_of(component).map(NextStep::ReadStatusOf));
    }
    if let Some(held) = &status.held_prune {
        steps.push(NextStep::ApproveDeletions(held.id.clone()));
    }
    if matches!(ready, Some(Reason::Progressing | Reason::Timeout | Reason::Unhealthy)) {
        steps.push(NextStep::ReadTree);
    }
    if status.failures.iter().any(lacks_rights) {
        steps.push(NextStep::GrantRights);
    }
    let has_failed = matches!(
        ready,
        Some(Reason::ApplyFailed | Reason::TestFailed | Reason::Timeout | Reason::Unhealthy)
    );
    let mut earlier = status.history.iter().skip(1);
    if has_failed
        && earlier.any(|entry| RevisionOutcome::of(entry) == Some(RevisionOutcome::Applied))
    {
        steps.push(NextStep::RollBack);
    }
    steps
}

/// The Component that `component` follows, or else its set.
fn promoter_of(component: &ObservedComponent) -> Option<ComponentName> {
    let own = component.namespace.clone();
    if let Some(it) = component.revisions().follow {
        return Some(ComponentName { namespace: it.namespace.unwrap_or(own), name: it.component });
    }
    let name = format!("{SET_PREFIX}{}", component.labels.get(SET_LABEL)?);
    Some(ComponentName { namespace: own, name })
}

/// A quota or a webhook refuses with the same status. Only the API server's words tell them apart.
fn lacks_rights(failure: &ObjectFailure) -> bool {
    failure.reason == Reason::Forbidden && failure.message.contains("system:serviceaccount:")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixture::{component, condition, digest, failure, history_entry, revision};

    fn steps(spec: &Value, status: &Value) -> Vec<NextStep> {
        next_steps(&component(spec, status))
    }

    #[test]
    fn a_waiting_revision_can_be_approved_unless_it_is_pinned_or_freshet_cannot_act() {
        let mut status = json!({"pendingRevision": revision('b')});
        let approve = NextStep::ApproveRevision(digest('b'));
        assert_eq!(steps(&json!({}), &status), [NextStep::ReadDiff, approve]);
        assert_eq!(
            steps(&json!({"revision": {"pin": digest('a')}}), &status),
            [NextStep::ReadDiff]
        );
        assert_eq!(steps(&json!({"suspend": true}), &status), [NextStep::Resume]);
        status["conditions"] = json!([condition(FETCHED, "Unknown", Reason::CacheUnavailable)]);
        assert_eq!(steps(&json!({}), &status), [NextStep::CheckInstallation]);
    }

    #[test]
    fn a_window_can_be_passed_and_promotion_cannot() {
        let spec = json!({"revision": {"follow": {"component": "staging"}}});
        let held = |reason| {
            let conditions = [condition(UP_TO_DATE, "False", reason)];
            steps(&spec, &json!({"pendingRevision": revision('b'), "conditions": conditions}))
        };
        let staging = ComponentName { namespace: "shop".into(), name: "staging".into() };
        assert_eq!(held(Reason::AwaitingPromotion)[1..], [NextStep::ReadStatusOf(staging)]);
        assert_eq!(held(Reason::OutsideWindow)[1..], [NextStep::PassWindow(digest('b'))]);
    }

    #[test]
    fn a_rollback_is_offered_only_if_an_earlier_revision_was_applied() {
        let after = |earlier| {
            let status = json!({
                "conditions": [condition(READY, "False", Reason::Unhealthy)],
                "history": [history_entry(2, 'b', "Applied"), history_entry(1, 'a', earlier)],
            });
            steps(&json!({}), &status)
        };
        assert_eq!(after("Applied"), [NextStep::ReadTree, NextStep::RollBack]);
        assert_eq!(after("Failed"), [NextStep::ReadTree]);
    }

    #[test]
    fn rights_are_asked_for_only_if_a_service_account_was_forbidden() {
        let refused = r#"User "system:serviceaccount:shop:default" cannot patch resource"#;
        for (reason, message, expected) in [
            (Reason::Forbidden, refused, &[NextStep::GrantRights][..]),
            (Reason::Forbidden, "exceeded quota: compute", &[]),
            (Reason::Invalid, refused, &[]),
        ] {
            let mut failure = failure(reason);
            failure["message"] = message.into();
            assert_eq!(steps(&json!({}), &json!({"failures": [failure]})), expected, "{message}");
        }
    }
}

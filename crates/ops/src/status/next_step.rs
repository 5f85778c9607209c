//! What a person can do next about a Component. No I/O.

use freshet_api::{FETCHED, READY};
use freshet_lifecycle::ObservedComponent;
use freshet_reason::Reason;

use crate::component::{ComponentName, is_answered, reason_of};
use crate::history::Outcome;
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
            Self::GrantRights => {
                "give that account the rights, or name another in spec.serviceAccountName".into()
            }
            Self::RollBack => format!("freshet rollback {arguments}"),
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
    if let Some(pending) = &status.pending_revision {
        steps.push(NextStep::ReadDiff);
        if component.revisions().pin.is_none() {
            steps.push(NextStep::ApproveRevision(pending.digest.clone()));
        }
    }
    if let Some(held) = &status.held_prune {
        steps.push(NextStep::ApproveDeletions(held.id.clone()));
    }
    if matches!(ready, Some(Reason::Progressing | Reason::Timeout | Reason::Unhealthy)) {
        steps.push(NextStep::ReadTree);
    }
    let is_forbidden = status.failures.iter().any(|failure| failure.reason == Reason::Forbidden);
    if is_forbidden && acts_as_service_account(component) {
        steps.push(NextStep::GrantRights);
    }
    let has_failed =
        matches!(ready, Some(Reason::ApplyFailed | Reason::Timeout | Reason::Unhealthy));
    let mut earlier = status.history.iter().skip(1);
    if has_failed && earlier.any(|entry| Outcome::of(entry) == Some(Outcome::Applied)) {
        steps.push(NextStep::RollBack);
    }
    steps
}

/// A Component in another cluster acts as the kubeconfig's user. A Component in Freshet's own
/// namespace acts as the reconciler, unless it names an account. The status does not say which other
/// namespaces are trusted, so all others count as tenants.
fn acts_as_service_account(component: &ObservedComponent) -> bool {
    let Ok(spec) = &component.spec else { return false };
    let is_tenant = component.status.record_namespace.as_ref() != Some(&component.namespace);
    spec.kube_config.is_none() && (spec.service_account_name.is_some() || is_tenant)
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
        let forbidden = json!([failure(Reason::Forbidden)]);
        let tenant = json!({"failures": forbidden});
        let trusted = json!({"failures": forbidden, "recordNamespace": "shop"});
        assert_eq!(steps(&json!({}), &tenant), [NextStep::GrantRights]);
        assert_eq!(steps(&json!({"serviceAccountName": "a"}), &trusted), [NextStep::GrantRights]);
        assert_eq!(steps(&json!({}), &trusted), []);
        assert_eq!(steps(&json!({"kubeConfig": {"secretRef": {"name": "a"}}}), &tenant), []);
        assert_eq!(steps(&json!({}), &json!({"failures": [failure(Reason::Invalid)]})), []);
    }
}

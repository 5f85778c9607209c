//! A Component or a ComponentSet in a word and a sentence: whether it needs a person, and why. No I/O.

use freshet_api::{ComponentSetStatus, DRIFTED, FETCHED, PRUNED, READY, UP_TO_DATE};
use freshet_lifecycle::{ObservedComponent, faults_in};
use freshet_reason::Reason;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use crate::digests::Digests;
use crate::status::{NextStep, Readiness, SetReport, StatusReport};
use crate::text::without_advice;

const NOT_ANSWERED: &str = "Freshet has not reconciled the current spec yet";

/// How a Component or a set stands. The states are in the order in which they need attention.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Something is wrong.
    Failed,
    /// A revision or a deletion waits for approval.
    Waiting,
    /// No reconciler has answered the present spec.
    Unknown,
    /// Freshet is at work, or waits for something other than a person.
    Progressing,
    /// It is ready, and some drift is left on purpose.
    Drifted,
    /// A person has suspended it.
    Suspended,
    /// Every object is written and healthy.
    Ready,
}

impl State {
    /// Every state, in order.
    pub const ALL: [Self; 7] = [
        Self::Failed,
        Self::Waiting,
        Self::Unknown,
        Self::Progressing,
        Self::Drifted,
        Self::Suspended,
        Self::Ready,
    ];

    /// The state's name.
    pub fn word(self) -> &'static str {
        match self {
            Self::Failed => "Failed",
            Self::Waiting => "Waiting",
            Self::Unknown => "Unknown",
            Self::Progressing => "Progressing",
            Self::Drifted => "Drifted",
            Self::Suspended => "Suspended",
            Self::Ready => "Ready",
        }
    }
}

/// A state, its reason and its cause.
pub type StateWithCause = (State, Option<String>, String);

fn because(state: State, condition: &Condition) -> StateWithCause {
    let lead =
        if condition.type_ == FETCHED { "the source gives no usable revision: " } else { "" };
    let is_held = condition.reason == Reason::Held;
    let message = if is_held { without_advice(&condition.message) } else { &condition.message };
    (state, Some(condition.reason.clone()), format!("{lead}{message}"))
}

pub fn judge_component(component: &ObservedComponent, report: &StatusReport) -> StateWithCause {
    let (state, reason, mut cause) = judge_conditions(component, report);
    // Drift that stays, such as a deleted object, is often why the Component is not ready.
    if matches!(report.readiness, Readiness::NotReady(_))
        && let Some(drift) = report.drift.as_ref().filter(|drift| !cause.contains(*drift))
    {
        cause = format!("{cause}; drift is not repaired: {drift}");
    }
    (state, reason, cause)
}

fn judge_conditions(component: &ObservedComponent, report: &StatusReport) -> StateWithCause {
    let status = &component.status;
    let with_reason = |name, reasons: &[Reason]| {
        status.condition(name).filter(|it| reasons.iter().any(|reason| it.reason == *reason))
    };
    let unasked = status.condition(FETCHED).filter(|it| it.status == "Unknown");
    let fault = faults_in(status)
        .next()
        .or(unasked.filter(|it| it.reason != Reason::Fetching))
        .or(with_reason(READY, &[Reason::InternalError]))
        .or(with_reason(PRUNED, &[Reason::DeleteFailed]))
        .or(with_reason(DRIFTED, &[Reason::RepairFailed, Reason::Contested]));
    let wait = report.next_steps.iter().find_map(|step| match step {
        NextStep::ApproveRevision(_) => status.condition(UP_TO_DATE),
        NextStep::ApproveDeletions(_) => status.condition(PRUNED),
        _ => None,
    });
    let plain = |state, cause: &str| (state, None, cause.to_owned());
    let summary = report.summary.as_deref().unwrap_or_default();
    match &report.readiness {
        Readiness::Suspended => plain(State::Suspended, "nothing is applied, repaired or pruned"),
        _ if let Some(fault) = fault => because(State::Failed, fault),
        _ if let Some(hold) = automatic_rollback(component) => {
            let cause =
                format!("a new revision did not become healthy, so Freshet {}", hold.message);
            (State::Failed, Some(hold.reason.clone()), cause)
        }
        _ if let Some(wait) = wait => because(State::Waiting, wait),
        _ if report.deleted_at.is_some() => {
            let finalizers = report.finalizers.join(", ");
            plain(State::Progressing, &format!("being deleted, and waiting for {finalizers}"))
        }
        Readiness::NotAnswered | Readiness::Unknown => plain(State::Unknown, NOT_ANSWERED),
        Readiness::ReadyWithEarlierSpec => {
            plain(State::Progressing, "ready, but with an earlier spec")
        }
        Readiness::Ready => match (report.drift.as_ref(), status.condition(UP_TO_DATE)) {
            (Some(drift), _) => plain(State::Drifted, drift),
            (None, Some(hold)) => because(State::Ready, hold),
            (None, None) => plain(State::Ready, summary),
        },
        // Any other failure of a write is a fault.
        Readiness::WritesFailed if report.failures.iter().all(|it| it.reason == Reason::Paused) => {
            let names: Vec<_> =
                report.failures.iter().map(|it| format!("{} {}", it.kind, it.name)).collect();
            plain(
                State::Progressing,
                &format!("the revision waits for the end of a pause: {}", names.join(", ")),
            )
        }
        Readiness::NotReady(_) | Readiness::WritesFailed => status
            .condition(READY)
            .map_or(plain(State::Progressing, summary), |it| because(State::Progressing, it)),
    }
}

/// The hold on a revision that `rollbackOnFailure` has given up on. Nobody has looked at that failure yet.
fn automatic_rollback(component: &ObservedComponent) -> Option<&Condition> {
    let status = &component.status;
    let rejected = Digests::from(status.rejected_revision.as_ref()?);
    let entry = status.history.iter().skip(1).find(|entry| rejected.is_same(*entry))?;
    let is_automatic = component.revisions().rollback_on_failure && !entry.healthy;
    status.condition(UP_TO_DATE).filter(|hold| is_automatic && hold.reason == Reason::RolledBack)
}

pub fn judge_set(status: &ComponentSetStatus, report: &SetReport) -> StateWithCause {
    let pruned = status.condition(PRUNED).filter(|it| it.status == "False");
    let Some(ready) =
        status.condition(READY).filter(|_| report.readiness != Readiness::NotAnswered)
    else {
        return (State::Unknown, None, NOT_ANSWERED.into());
    };
    let is_wait = [Reason::RollingOut, Reason::NoEntries, Reason::Fetching, Reason::Suspended]
        .iter()
        .any(|reason| ready.reason == *reason);
    match pruned {
        _ if report.readiness == Readiness::Suspended => {
            (State::Suspended, None, "no member is created, changed or deleted".into())
        }
        _ if ready.status != "True" && !is_wait => because(State::Failed, ready),
        Some(held) if held.reason == Reason::Held => because(State::Waiting, held),
        Some(failure) => because(State::Failed, failure),
        None if is_wait => because(State::Progressing, ready),
        None => (State::Ready, None, ready.message.clone()),
    }
}

//! A Component's path from its source to health, and how far it has come. No I/O.

use freshet_api::{APPLIED, FETCHED, HEALTHY, UP_TO_DATE};
use freshet_lifecycle::{ObservedComponent, faults_in};
use freshet_reason::Reason;

/// One step of the path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stage {
    /// Which step this is.
    pub kind: StageKind,
    /// How the step stands.
    pub state: StageState,
    /// The message of the step's condition. It may be empty.
    pub message: String,
}

/// The steps of the path, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StageKind {
    /// The source is fetched and rendered.
    Source,
    /// An approval, a promotion, a window, a pin or a rollback may hold the revision back.
    Release,
    /// The objects are written.
    Apply,
    /// The objects become healthy.
    Health,
}

/// How one step stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StageState {
    /// The step is complete.
    Done,
    /// The step is under way, or waits for something other than a person.
    Running,
    /// The step holds the revision back on purpose.
    Held,
    /// The step has a fault.
    Failed,
    /// No revision has come this far, or the step cannot be checked now.
    NotReached,
}

/// A later step may be done while an earlier one is not, because it is about an earlier revision.
pub fn stages_of(component: &ObservedComponent) -> [Stage; 4] {
    let status = &component.status;
    let hold = status.condition(UP_TO_DATE);
    let from_condition = |kind, name| {
        let condition = status.condition(name);
        let state = match condition {
            None => StageState::NotReached,
            Some(it) if it.status == "True" => StageState::Done,
            Some(it) if faults_in(status).any(|fault| fault == it) => StageState::Failed,
            Some(it) if kind == StageKind::Source && it.reason != Reason::Fetching => {
                StageState::Failed
            }
            Some(it)
                if hold.is_some_and(|hold| hold.reason == it.reason)
                    || it.reason == Reason::NoRevision
                    || it.reason == Reason::NotChecked =>
            {
                return Stage { kind, state: StageState::NotReached, message: String::new() };
            }
            Some(_) => StageState::Running,
        };
        Stage { kind, state, message: condition.map(|it| it.message.clone()).unwrap_or_default() }
    };
    let source = from_condition(StageKind::Source, FETCHED);
    let (state, message) = match hold {
        Some(hold) => (StageState::Held, hold.message.clone()),
        None if source.state == StageState::Done || !status.history.is_empty() => {
            (StageState::Done, "no revision is held back".into())
        }
        None => (StageState::NotReached, String::new()),
    };
    [
        source,
        Stage { kind: StageKind::Release, state, message },
        from_condition(StageKind::Apply, APPLIED),
        from_condition(StageKind::Health, HEALTHY),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::StageState::{Done, Failed, Held, NotReached, Running};
    use super::*;
    use crate::fixture::{component, condition};

    #[test]
    fn each_step_stands_as_its_condition_says() {
        let fetched = (FETCHED, "True", Reason::Fetched);
        let applied = (APPLIED, "True", Reason::Applied);
        let held = |name| (name, "False", Reason::AwaitingApproval);
        for (conditions, expected) in [
            (vec![], [NotReached; 4]),
            (
                vec![(FETCHED, "False", Reason::NotFound), (APPLIED, "False", Reason::NoRevision)],
                [Failed, NotReached, NotReached, NotReached],
            ),
            (
                vec![(FETCHED, "Unknown", Reason::CacheUnavailable)],
                [Failed, NotReached, NotReached, NotReached],
            ),
            (vec![fetched, held(UP_TO_DATE), held(APPLIED)], [Done, Held, NotReached, NotReached]),
            (
                vec![fetched, (APPLIED, "False", Reason::DependencyNotReady)],
                [Done, Done, Running, NotReached],
            ),
            (
                vec![fetched, applied, (HEALTHY, "Unknown", Reason::Progressing)],
                [Done, Done, Done, Running],
            ),
            (
                vec![fetched, held(UP_TO_DATE), applied, (HEALTHY, "False", Reason::Timeout)],
                [Done, Held, Done, Failed],
            ),
        ] {
            let all: Vec<_> = conditions.iter().map(|it| condition(it.0, it.1, it.2)).collect();
            let stages = stages_of(&component(&json!({}), &json!({"conditions": all})));
            assert_eq!(stages.map(|stage| stage.state), expected, "{conditions:?}");
        }
    }
}

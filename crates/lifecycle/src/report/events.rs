//! Which changes of the conditions get an Event.

use freshet_api::{
    APPLIED, ComponentStatus, DRIFTED, FETCHED, HEALTHY, PATCHED, PRUNED, SUPPORTED, UP_TO_DATE,
};
use freshet_reason::Reason;

use super::findings::Findings;
use crate::event::Event;
use crate::hold::Hold;
use crate::outcome::ContentCopy;
use crate::state::{CurrentObjects, State};

/// One Event for each condition that says something new and worth knowing.
pub fn between(
    before: &ComponentStatus,
    after: &ComponentStatus,
    findings: &Findings,
    state: &State,
) -> Vec<Event> {
    let mut events = Vec::new();
    for now in &after.conditions {
        let was = before.condition(&now.type_);
        let is_same =
            was.is_some_and(|was| (&was.reason, &was.message) == (&now.reason, &now.message));
        let Some(reason) = Reason::parse(&now.reason).filter(|_| !is_same) else { continue };
        // Before the first revision, `Applied` repeats the hold that `UpToDate` shows.
        let repeats_hold = after.condition(UP_TO_DATE).is_some_and(|hold| hold.reason == reason);
        let normal = Event::normal(reason, &now.message);
        match (now.type_.as_str(), now.status.as_str(), reason) {
            (_, _, Reason::Fetching | Reason::NoRevision | Reason::InUse | Reason::Finalizing) => {}
            (APPLIED, ..) if repeats_hold => {}
            (FETCHED, "True", _) => {
                events.extend(was.filter(|was| was.reason != Reason::Fetching).map(|_| normal));
            }
            (APPLIED, "True", _) => events.extend(applied(&now.message, state)),
            (
                APPLIED,
                _,
                Reason::AwaitingHealth | Reason::DependencyNotReady | Reason::HookRunning,
            )
            | (PRUNED, _, Reason::Kept) => events.push(normal),
            (UP_TO_DATE, ..) if findings.selection.hold.is_some_and(Hold::has_event) => {
                events.push(normal);
            }
            (FETCHED | APPLIED, ..)
            | (HEALTHY | PRUNED | SUPPORTED | PATCHED, "False", _)
            | (DRIFTED, "True", _) => events.push(Event::warning(reason, &now.message)),
            _ => {}
        }
    }
    events
}

fn applied(message: &str, state: &State) -> Vec<Event> {
    let with_changes = format!("{message}: {}", state.live.changes);
    let mut events = vec![Event::normal(Reason::Applied, with_changes.trim_end_matches(": "))];
    if let CurrentObjects::Loaded { content: ContentCopy::TooLarge, .. } = state.current_objects {
        let message = "the source is too large to store in the Component's record \
            (--max-kept-size), so the cache has the only copy";
        events.push(Event::warning(Reason::ContentNotKept, message));
    }
    events
}

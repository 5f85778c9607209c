//! Which findings are Events.

use freshet_api::{
    APPLIED, ComponentStatus, DRIFTED, FETCHED, HEALTHY, PATCHED, PRUNED, SUPPORTED,
};
use freshet_apply::{Drift, Pruning};
use freshet_manifest::ObjectId;
use freshet_service::trace::TraceContext;

use super::verdicts::list;
use crate::delivery::Progress;

/// A pass that repairs more than this says so in one Event.
const SEPARATE_REPAIRS: usize = 10;

pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub message: String,
    /// Where it happened, if that is not where it is written.
    pub trace: TraceContext,
}

impl Event {
    pub fn new(warning: bool, reason: &str, message: impl Into<String>) -> Self {
        Self {
            warning,
            reason: reason.into(),
            message: message.into(),
            trace: TraceContext::default(),
        }
    }
}

pub fn repaired(repairs: &[(ObjectId, Drift)]) -> Vec<Event> {
    let lines = repairs.iter().map(|(id, drift)| format!("{id}: {drift}"));
    let messages =
        if repairs.len() > SEPARATE_REPAIRS { vec![list(lines)] } else { lines.collect() };
    messages
        .into_iter()
        .map(|message| Event {
            trace: TraceContext::current(),
            ..Event::new(false, "Repaired", message)
        })
        .collect()
}

pub fn pruned(pruning: &Pruning) -> Option<Event> {
    (!pruning.deleted.is_empty())
        .then(|| Event::new(false, "Deleted", list(pruning.deleted.iter())))
}

/// One for each condition that says something new and worth knowing.
pub fn between(
    before: &ComponentStatus,
    after: &ComponentStatus,
    progress: &Progress,
) -> Vec<Event> {
    let mut events = Vec::new();
    for now in &after.conditions {
        let was = before.condition(&now.type_);
        if was.is_some_and(|was| (&was.reason, &was.message) == (&now.reason, &now.message)) {
            continue;
        }
        let event = |warning| Event::new(warning, &now.reason, &now.message);
        match (now.type_.as_str(), now.status.as_str(), now.reason.as_str()) {
            (_, _, "Fetching" | "NoRevision") => {}
            (FETCHED, "True", _) => {
                events.extend(was.filter(|was| was.reason != "Fetching").map(|_| event(false)));
            }
            (APPLIED, "True", _) => {
                let parts = [now.message.clone(), progress.changes.to_string()];
                events.push(Event::new(
                    false,
                    &now.reason,
                    parts.join(": ").trim_end_matches(": "),
                ));
                let message = "the source is too large to keep in the cluster (--max-kept-size), so the cache has the only copy";
                events.extend(progress.unkept.then(|| Event::new(true, "ContentNotKept", message)));
            }
            (APPLIED, _, "DependencyNotReady" | "HookRunning") | (PRUNED, _, "Kept") => {
                events.push(event(false));
            }
            (FETCHED | APPLIED, ..)
            | (HEALTHY | PRUNED | SUPPORTED | PATCHED, "False", _)
            | (DRIFTED, "True", _) => {
                events.push(event(true));
            }
            _ => {}
        }
    }
    events
}

//! Which findings are Events.

use freshet_api::{
    APPLIED, ComponentStatus, DRIFTED, FETCHED, HEALTHY, PATCHED, PRUNED, SUPPORTED, UP_TO_DATE,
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
    let messages: Vec<_> = if repairs.len() > SEPARATE_REPAIRS {
        vec![with_advice(&list(lines), None)]
    } else {
        lines.zip(repairs).map(|(line, (id, _))| with_advice(&line, Some(id))).collect()
    };
    messages
        .into_iter()
        .map(|message| Event {
            trace: TraceContext::current(),
            ..Event::new(false, "Repaired", message)
        })
        .collect()
}

/// Whoever made the change may be in the middle of an incident.
fn with_advice(message: &str, id: Option<&ObjectId>) -> String {
    let object = id.filter(|id| !id.concealed.0).map_or("KIND/NAME".into(), |id| {
        let kind = [&*id.kind.to_lowercase(), &id.group].join(".");
        let namespace = id.namespace.as_ref().map(|it| format!(" -n {it}")).unwrap_or_default();
        format!("{}/{}{namespace}", kind.trim_end_matches('.'), id.name)
    });
    format!("{message}. To keep a change for a while, first run: freshet pause {object} --for 1h")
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
            (_, _, "Fetching" | "NoRevision") | (APPLIED, _, "AwaitingApproval") => {}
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
            (APPLIED, _, "DependencyNotReady" | "HookRunning")
            | (PRUNED, _, "Kept")
            | (UP_TO_DATE, _, "AwaitingApproval" | "Pinned") => {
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

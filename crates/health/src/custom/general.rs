//! The rules for a kind that has none of its own.
//!
//! They look for a sign that the object does not work, and call it healthy if there is none. An operator's
//! own summary outranks the details: a true `Ready` condition outranks most other conditions, and that or
//! a good phase outranks counters, errors and nested statuses.

mod conditions;
mod fields;

use serde_json::Value;

use super::words::{self, Words};
use crate::Health;
use crate::object::{Condition, NOT_OBSERVED, are_conditions_stale, items};

/// Fields that describe another time than the present.
const NOT_PRESENT: Words = Words::of(&[
    "backup", "backups", "desired", "history", "last", "next", "previous", "prev", "target",
]);

/// What speaks against `status`, which is that of `object` or a part of it.
pub fn judge(object: &Value, status: &Value) -> Option<Health> {
    let is_ready = conditions::is_ready(status);
    // A Ready that names its generation follows the API conventions, and outranks a phase too.
    let ready = Condition::find(status, "Ready");
    let is_decided = ready.is_true() && ready.generation().is_some();
    let phase = if is_decided { None } else { fields::phase("", status) };
    let summary = worst([conditions::judge(status), phase]);
    if summary.is_some() || is_ready {
        return summary;
    } else if conditions::is_resting(status) || fields::is_resting(status) {
        return None;
    }
    let counted = fields::flags("", status).or_else(|| fields::counters(&object["spec"], status));
    if counted.is_some() || fields::has_good_phase(status) {
        return counted;
    }
    fields::details("", status).or_else(|| nested(object, status))
}

/// Whether a paused object still reports a fault, or is still on its way to the pause.
pub fn is_unsettled(status: &Value) -> bool {
    let has_fault = |condition: Condition| {
        condition.is_false()
            && conditions::is_summary(condition.name())
            && words::FAILURE.is_in(condition.reason())
    };
    let has_pods = status["replicas"].as_i64().is_some_and(|replicas| replicas > 0);
    let is_down = has_pods && Condition::find(status, "Available").is_false();
    is_down || Condition::all(status).any(has_fault) || fields::is_stopping(status)
}

/// Judges the parts one level below `status`. A part that has failed may be replaced, so the object waits.
fn nested(object: &Value, status: &Value) -> Option<Health> {
    let generation = object["metadata"]["generation"].as_i64();
    let has_conditions = Condition::all(status).next().is_some();
    let mut parts = present_fields(status).filter(|(name, _)| *name != "conditions");
    let health = parts.find_map(|(name, value)| {
        if value.is_object() {
            let by_fields = || {
                let summary = fields::phase(name, value).or_else(|| fields::flags(name, value));
                summary.or_else(|| fields::details(name, value))
            };
            return conditions::judge(value).or_else(|| (!has_conditions).then(by_fields)?);
        }
        let is_stale = |item: &&Value| are_conditions_stale(item, generation);
        let list = items(value);
        if !list.is_empty() && list.iter().all(|item| is_stale(&item)) {
            return Some(Health::InProgress(NOT_OBSERVED.into()));
        }
        list.iter().filter(|item| !is_stale(item)).find_map(conditions::judge)
    });
    health.map(|health| match health {
        Health::Failed(why) => Health::InProgress(why),
        health => health,
    })
}

fn present_fields(status: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let fields = status.as_object().into_iter().flatten();
    fields.map(|(name, value)| (name.as_str(), value)).filter(|(name, _)| !NOT_PRESENT.is_in(name))
}

/// The first failure, or else the first of the other findings.
fn worst(findings: impl IntoIterator<Item = Option<Health>>) -> Option<Health> {
    findings.into_iter().flatten().min_by_key(|health| !matches!(health, Health::Failed(_)))
}

//! The rules for a kind that has none of its own.
//!
//! They look for a sign that the object does not work, and call it healthy if there is none. An operator's
//! own summary outranks the details: a true `Ready` condition outranks most other conditions, and that or
//! a good phase outranks counters, errors and nested statuses.

mod conditions;
mod fields;

use std::iter::once;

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

/// Judges the parts of `status`: its fields, and the items of its lists and maps. A part that has failed may
/// be replaced, so the object waits.
fn nested(object: &Value, status: &Value) -> Option<Health> {
    let generation = object["metadata"]["generation"].as_i64();
    // An operator that has conditions reports in those, and the fields of its parts are details.
    let reads_fields = Condition::all(status).next().is_none();
    let judge_part = |name: &str, part: &Value| {
        let by_fields = || {
            fields::phase(name, part)
                .or_else(|| fields::flags(name, part))
                .or_else(|| fields::counters(&Value::Null, part))
                .or_else(|| fields::details(name, part))
        };
        conditions::judge(part)
            .or_else(|| (reads_fields && !conditions::is_ready(part)).then(by_fields)?)
    };
    let is_stale = |part: &Value| are_conditions_stale(part, generation);
    let mut parts = present_fields(status).filter(|(name, _)| *name != "conditions");
    let health = parts.find_map(|(name, value)| {
        if !items(value).is_empty() && items(value).iter().all(is_stale) {
            return Some(Health::InProgress(NOT_OBSERVED.into()));
        }
        let inner = present_fields(value).map(|(_, part)| part).chain(items(value));
        let mut all = once(value).chain(inner).filter(|part| part.is_object() && !is_stale(part));
        all.find_map(|part| judge_part(name, part))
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

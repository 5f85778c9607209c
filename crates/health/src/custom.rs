//! Custom resources.
//!
//! A status counts only if it describes the latest spec. A kind in [`operators`] is then judged by its
//! [`rule`], and any other kind by the [`general`] rules. An object that is suspended on purpose is not
//! waited for.

mod general;
mod operators;
mod rule;
#[cfg(test)]
mod tests;
mod words;

use serde_json::Value;

use crate::Health;
use crate::object::{
    Condition, NO_STATUS, NOT_OBSERVED, Object, are_conditions_stale, integer, items,
};
use rule::Scope;

const PAUSE_FIELDS: [&str; 4] = ["suspend", "suspended", "pause", "paused"];

/// Annotations that pause an object, each with the value that does. `None` stands for any value.
const PAUSE_ANNOTATIONS: [(&str, Option<&str>); 7] = [
    ("autoscaling.keda.sh/paused", Some("true")),
    ("autoscaling.keda.sh/paused-replicas", None),
    ("cluster.x-k8s.io/paused", None),
    ("cnpg.io/hibernation", Some("on")),
    ("crossplane.io/paused", Some("true")),
    ("eck.k8s.elastic.co/managed", Some("false")),
    ("strimzi.io/pause-reconciliation", Some("true")),
];

pub fn judge(group: &str, kind: &str, object: Object) -> Health {
    let rule = operators::find(group, kind, object);
    if rule.is_some_and(|rule| rule.exempts(object)) {
        return Health::Current;
    }
    let is_paused = is_paused(object);
    let will_report = !is_paused || rule.is_some_and(|rule| rule.reports_when_paused);
    if will_report && rule.is_none_or(|rule| rule.has_own_generation) && is_stale(object) {
        return Health::InProgress(NOT_OBSERVED.into());
    }
    if will_report && rule.is_some() && !object.has_status() {
        return Health::InProgress(NO_STATUS.into());
    }
    let health = match rule {
        _ if object.condition("Stalled").is_true() => object.condition("Stalled").failed(),
        Some(_) if !object.has_status() => Health::Current,
        Some(rule) => rule::run(rule.checks, Scope::of(object)).unwrap_or(Health::Current),
        None => general::judge(object.0, &object.0["status"]).unwrap_or(Health::Current),
    };
    match health {
        Health::InProgress(_) if is_paused && !general::is_unsettled(&object.0["status"]) => {
            Health::Current
        }
        Health::Current if !is_paused && object.condition("Reconciling").is_true() => {
            object.condition("Reconciling").in_progress()
        }
        health => health,
    }
}

pub fn is_without_rule(group: &str, kind: &str, object: Object) -> bool {
    operators::find(group, kind, object).is_none()
}

/// Whether the status says which generation it describes.
pub fn names_generation(group: &str, kind: &str, object: Object) -> bool {
    let status = &object.0["status"];
    let parts = status.as_object().into_iter().flat_map(|it| it.values()).flat_map(items);
    let mut conditions = parts.chain([status]).flat_map(Condition::all);
    operators::find(group, kind, object).is_none_or(|rule| rule.has_own_generation)
        && (integer(object.status("observedGeneration")).is_some()
            || conditions.any(|condition| condition.generation().is_some()))
}

fn is_stale(object: Object) -> bool {
    // A string may be a hash that happens to have only digits, and Flux starts at -1.
    let is_behind = integer(object.status("observedGeneration"))
        .is_some_and(|observed| observed < object.generation().unwrap_or(0));
    is_behind
        || object.is_status_stale()
        || are_conditions_stale(&object.0["status"], object.generation())
}

fn is_paused(object: Object) -> bool {
    let annotations = &object.0["metadata"]["annotations"];
    let is_annotated = |(name, expected): (&str, Option<&str>)| {
        let value = annotations.get(name).and_then(Value::as_str);
        value.is_some() && (expected.is_none() || value == expected)
    };
    (PAUSE_FIELDS.into_iter().any(|field| object.spec(field) == true) && !object.is_queued())
        || PAUSE_ANNOTATIONS.into_iter().any(is_annotated)
}

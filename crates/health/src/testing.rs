//! Objects and verdicts in a form that fits a table.

use serde_json::{Value, json};

use crate::Health;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Is {
    Healthy,
    Waiting,
    Failed,
}

/// A status with the conditions in `text`, such as `Ready=False:Reason@1 Synced=True`. The number is the
/// condition's `observedGeneration`.
pub fn conditions(text: &str) -> Value {
    with(json!({}), text)
}

/// Adds conditions to a status.
pub fn with(mut status: Value, text: &str) -> Value {
    let condition = |word: &str| {
        let (word, generation) = word.split_once('@').unwrap_or((word, ""));
        let (word, reason) = word.split_once(':').unwrap_or((word, ""));
        let (name, status) = word.split_once('=').unwrap();
        let generation = generation.parse::<i64>().ok();
        json!({"type": name, "status": status, "reason": reason, "observedGeneration": generation})
    };
    status["conditions"] = text.split_whitespace().map(condition).collect();
    status
}

/// An object of generation 2.
pub fn object(spec: &Value, status: &Value) -> Value {
    json!({"metadata": {"generation": 2}, "spec": spec, "status": status})
}

/// `kind` is written as `Deployment.apps`.
pub fn judge(kind: &str, object: &Value) -> Health {
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    Health::of(group, kind, object)
}

pub fn verdict(kind: &str, object: &Value) -> Is {
    match judge(kind, object) {
        Health::Current => Is::Healthy,
        Health::InProgress(_) => Is::Waiting,
        Health::Failed(_) => Is::Failed,
    }
}

#[track_caller]
pub fn check(kind: &str, spec: &Value, rows: &[(Is, Value)]) {
    for (expected, status) in rows {
        let object = object(spec, status);
        assert_eq!(
            verdict(kind, &object),
            *expected,
            "{kind} {object}: {:?}",
            judge(kind, &object)
        );
    }
}

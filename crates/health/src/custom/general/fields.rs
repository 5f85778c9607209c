//! Reads phases, flags, counters and errors. `parent` is the name of the part of the status that is read,
//! and is empty for the status itself.

use std::borrow::Cow;

use serde_json::Value;

use super::{present_fields, worst};
use crate::Health;
use crate::custom::words::{
    self, BUSY, FAILURE, GOOD, NEGATION, RESTING, STEADY, TROUBLE, UNDECIDED, Words,
};
use crate::object::{ROLLING_OUT, describe_field, describe_unready, has_content};

const PHASES: [&str; 7] =
    ["phase", "state", "status", "health", "currentState", "healthStatus", "compliant"];
const PHASE_ENDINGS: [&str; 4] = ["Phase", "State", "Status", "Health"];
const FLAGS: [&str; 7] =
    ["ready", "healthy", "available", "readyToUse", "synced", "valid", "success"];
const ERRORS: [&str; 9] = [
    "error",
    "errors",
    "errorMessage",
    "errorMsg",
    "errorReason",
    "errMsg",
    "failureMessage",
    "failureReason",
    "validationErrors",
];

/// Pairs of counters: how many are ready, and how many are wanted.
const COUNTERS: [(&str, &str); 5] = [
    ("numberReady", "desiredNumberScheduled"),
    ("availableNodes", "expectedNodes"),
    ("readyMembers", "members"),
    ("readyInstances", "instances"),
    ("ready", "size"),
];

/// A longer value is a sentence, of which only the first word is read.
const MAX_PHASE_WORDS: usize = 6;

fn phases(status: &Value) -> impl Iterator<Item = &str> {
    PHASES.into_iter().filter_map(|name| status[name].as_str())
}

pub fn has_good_phase(status: &Value) -> bool {
    phases(status).any(|phase| GOOD.is_in(phase))
}

pub fn is_resting(status: &Value) -> bool {
    phases(status).any(|phase| RESTING.has(phase))
}

pub fn is_stopping(status: &Value) -> bool {
    phases(status).any(|phase| Words::of(&["pausing", "stopping", "suspending"]).has(phase))
}

pub fn phase(parent: &str, status: &Value) -> Option<Health> {
    worst(PHASES.into_iter().map(|name| {
        let verdict = classify(status[name].as_str()?)?;
        Some(verdict(describe(parent, name, &status[name])))
    }))
}

pub fn flags(parent: &str, status: &Value) -> Option<Health> {
    let name = FLAGS.into_iter().find(|name| status[name] == false)?;
    Some(Health::InProgress(describe(parent, name, &status[name])))
}

/// A counter that is absent proves nothing, because the kind may not have it.
pub fn counters(spec: &Value, status: &Value) -> Option<Health> {
    let is_below = |name: &str, wanted: Option<i64>| {
        status[name].as_i64().zip(wanted).is_some_and(|(ready, wanted)| ready < wanted)
    };
    let replicas = [&status["desiredReplicas"], &spec["replicas"], &status["replicas"]];
    let replicas = replicas.into_iter().find_map(Value::as_i64);
    let is_short = is_below("readyReplicas", replicas)
        || is_below("availableReplicas", replicas)
        || status["unavailableReplicas"].as_i64().is_some_and(|count| count > 0)
        || COUNTERS.into_iter().any(|(ready, wanted)| is_below(ready, status[wanted].as_i64()));
    let is_like_job = status["succeeded"].is_i64();
    if is_like_job && status["active"].as_i64().is_some_and(|count| count > 0) {
        return Some(Health::InProgress("it has not completed".into()));
    }
    is_short.then(|| Health::InProgress(ROLLING_OUT.into()))
}

/// Errors, the phases of parts such as `jobManagerStatus`, and counts such as `1/3`.
pub fn details(parent: &str, status: &Value) -> Option<Health> {
    let has_error = |name: &&str| {
        let error = &status[name];
        has_content(error) && error != false && error != 0
    };
    if let Some(name) = ERRORS.into_iter().find(has_error) {
        return Some(Health::InProgress(describe_error(parent, name)));
    }
    present_fields(status).find_map(|(name, value)| {
        let text = value.as_str()?;
        let is_phase = PHASE_ENDINGS.into_iter().any(|ending| name.ends_with(ending));
        if is_phase && classify(text).is_some() {
            return Some(Health::InProgress(describe(parent, name, value)));
        }
        let (ready, wanted) = text.split_once('/')?;
        let is_short = ready.parse::<u32>().ok()? < wanted.parse().ok()?;
        (is_short && Words::of(&["ready", "replicas"]).is_in(name))
            .then(|| Health::InProgress(ROLLING_OUT.into()))
    })
}

fn describe_error(parent: &str, name: &str) -> Cow<'static, str> {
    if parent.is_empty() {
        format!("its status.{name} is set").into()
    } else {
        "a part of its status has an error".into()
    }
}

/// The verdict that a phase stands for, unless that is healthy.
fn classify(phase: &str) -> Option<fn(Cow<'static, str>) -> Health> {
    if words::split(phase).nth(MAX_PHASE_WORDS).is_some() {
        let is_error = words::split(phase).next().is_some_and(|first| FAILURE.has(first));
        return is_error.then_some(Health::InProgress);
    }
    let is_negated = NEGATION.is_in(phase);
    let last = words::split(phase).last()?;
    let is_busy = BUSY.is_in(phase) || is_activity(last);
    if words::names_fault(phase) {
        let has_failed = FAILURE.is_in(phase) && !is_busy && !TROUBLE.is_in(phase);
        Some(if has_failed { Health::Failed } else { Health::InProgress })
    } else if is_negated {
        (GOOD.has(last) || last.eq_ignore_ascii_case("found")).then_some(Health::InProgress)
    } else {
        // `ProvisioningSucceeded` is done, and `WaitingForReady` is not.
        let is_done = GOOD.has(last) && !Words::of(&["for", "to"]).is_in(phase);
        ((is_busy && !is_done) || UNDECIDED.has(phase)).then_some(Health::InProgress)
    }
}

fn is_activity(word: &str) -> bool {
    let ending = word.len().checked_sub(3).and_then(|start| word.get(start..));
    ending.is_some_and(|ending| ending.eq_ignore_ascii_case("ing")) && !STEADY.has(word)
}

/// A value with spaces may be free text.
fn describe(parent: &str, name: &str, value: &Value) -> Cow<'static, str> {
    let path = if parent.is_empty() { name.into() } else { format!("{parent}.{name}") };
    if value.as_str().is_some_and(|text| text.contains(' ')) {
        describe_unready(&path)
    } else {
        describe_field(&path, value)
    }
}

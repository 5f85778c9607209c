//! Reads an object's status, and words what it finds.
//!
//! A message has only names: of a condition, a reason, a field or a phase. An operator's free text may
//! change on every attempt, or quote a secret.

use std::borrow::Cow;

use serde_json::Value;

use crate::Health;

const MAX_NAME_LENGTH: usize = 100;

pub const NOT_OBSERVED: &str = "its controller has not seen the latest spec";
pub const NO_STATUS: &str = "its controller has not reported a status";
pub const ROLLING_OUT: &str = "not all of its pods are updated and ready";

#[derive(Clone, Copy)]
pub struct Object<'a>(pub &'a Value);

impl<'a> Object<'a> {
    pub fn spec(self, field: &str) -> &'a Value {
        &self.0["spec"][field]
    }

    pub fn status(self, field: &str) -> &'a Value {
        &self.0["status"][field]
    }

    /// A counter of the status. Controllers leave out a counter that is 0.
    pub fn count(self, field: &str) -> i64 {
        self.status(field).as_i64().unwrap_or(0)
    }

    pub fn generation(self) -> Option<i64> {
        self.0["metadata"]["generation"].as_i64()
    }

    /// Whether the status says that it describes another generation.
    pub fn is_status_stale(self) -> bool {
        let observed = self.status("observedGeneration").as_i64();
        observed.zip(self.generation()).is_some_and(|(observed, latest)| observed != latest)
    }

    /// Whether the status holds anything but empty lists and maps.
    pub fn has_status(self) -> bool {
        has_content(&self.0["status"])
    }

    /// Kueue suspends an object until there is room for it, and then runs it.
    pub fn is_queued(self) -> bool {
        self.0["metadata"]["labels"]["kueue.x-k8s.io/queue-name"].is_string()
    }

    pub fn condition(self, name: &str) -> Condition<'a> {
        Condition::find(&self.0["status"], name)
    }
}

/// One entry of a `conditions` list, or null if the list has no such entry.
#[derive(Clone, Copy)]
pub struct Condition<'a>(pub &'a Value);

impl<'a> Condition<'a> {
    pub fn all(parent: &'a Value) -> impl DoubleEndedIterator<Item = Self> {
        items(&parent["conditions"]).iter().map(Self)
    }

    /// Some operators append to the list, so the last entry of a type counts.
    pub fn find(parent: &'a Value, name: &str) -> Self {
        Self::all(parent).rfind(|condition| condition.name() == name).unwrap_or(Self(&Value::Null))
    }

    pub fn exists(self) -> bool {
        !self.0.is_null()
    }

    pub fn name(self) -> &'a str {
        self.0["type"].as_str().unwrap_or_default()
    }

    pub fn reason(self) -> &'a str {
        self.0["reason"].as_str().unwrap_or_default()
    }

    /// `None` stands for `Unknown`.
    pub fn status(self) -> Option<bool> {
        match &self.0["status"] {
            Value::Bool(status) => Some(*status),
            Value::String(status) if status.eq_ignore_ascii_case("true") => Some(true),
            Value::String(status) if status.eq_ignore_ascii_case("false") => Some(false),
            _ => None,
        }
    }

    /// The generation that the condition describes. 0 stands for none.
    pub fn generation(self) -> Option<i64> {
        integer(&self.0["observedGeneration"]).filter(|generation| *generation > 0)
    }

    pub fn is_true(self) -> bool {
        self.status() == Some(true)
    }

    pub fn is_false(self) -> bool {
        self.status() == Some(false)
    }

    pub fn describe(self) -> Cow<'static, str> {
        let other = if self.0["status"] == "Degraded" { "Degraded" } else { "Unknown" };
        let status = self.status().map_or(other, |is| if is { "True" } else { "False" });
        let (name, reason) = (self.name(), self.reason());
        if !is_name(name) {
            format!("one of its conditions is {status}").into()
        } else if self.0["status"].is_null() {
            format!("it has the condition {name}").into()
        } else if is_name(reason) && !reason.contains('/') {
            format!("its {name} condition is {status} ({reason})").into()
        } else {
            format!("its {name} condition is {status}").into()
        }
    }

    pub fn in_progress(self) -> Health {
        Health::InProgress(self.describe())
    }

    pub fn failed(self) -> Health {
        Health::Failed(self.describe())
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The items of a list, or the values of a map.
pub fn members(value: &Value) -> impl Iterator<Item = &Value> {
    items(value).iter().chain(value.as_object().into_iter().flat_map(serde_json::Map::values))
}

/// A number, which some operators write as a string.
pub fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

pub fn has_content(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(has_content),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

/// Whether the conditions in `status` describe a generation before `latest`. `Ready` decides if it names
/// one. Operators leave conditions that no longer matter behind, so otherwise the newest decides.
pub fn are_conditions_stale(status: &Value, latest: Option<i64>) -> bool {
    let newest = || Condition::all(status).filter_map(Condition::generation).max();
    let observed = Condition::find(status, "Ready").generation().or_else(newest);
    observed.zip(latest).is_some_and(|(observed, latest)| observed < latest)
}

/// Names a field of the status, with its value if that is a phase or a flag.
pub fn describe_field(path: &str, value: &Value) -> Cow<'static, str> {
    let is_phase = |text: &str| {
        text.len() <= MAX_NAME_LENGTH
            && text.bytes().all(|byte| byte.is_ascii_alphabetic() || b" _-".contains(&byte))
    };
    match value {
        _ if !is_name(path) => describe_unready(path),
        _ if !has_content(value) => format!("its status.{path} is not set").into(),
        Value::String(text) if is_phase(text) => format!("its status.{path} is {text}").into(),
        Value::Bool(flag) => format!("its status.{path} is {flag}").into(),
        _ => describe_unready(path),
    }
}

/// Names a field of the status, and leaves out its value.
pub fn describe_unready(path: &str) -> Cow<'static, str> {
    if is_name(path) {
        format!("its status.{path} does not say that it is ready").into()
    } else {
        "its status does not say that it is ready".into()
    }
}

pub fn current_if(done: bool, otherwise: &'static str) -> Health {
    if done { Health::Current } else { Health::InProgress(otherwise.into()) }
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_LENGTH
        && text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte))
}

//! Removes from a manifest what kubectl passes over, and server-side apply does not. No I/O.
//!
//! This happens at each write, and so changes neither the stored objects nor their hashes.

use freshet_manifest::ObjectId;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::candidates::{is_within, named_fields};
use crate::{ApiError, workload};

/// The manifest as the first apply sends it.
pub fn sendable(id: &ObjectId, mut body: Value) -> Value {
    // To apply a null is to own the field, and to reset it at each write. That would undo an
    // autoscaler's `replicas`, or the `ingressClassName` that admission has set. Deeper down, and in
    // a custom resource, a null can be a value.
    if let Some(Value::Object(spec)) = body.get_mut("spec").filter(|_| workload::is_built_in(id)) {
        spec.retain(|_, value| !value.is_null());
    }
    let pod = workload::pod_spec(id).and_then(|path| path.pointer(&body));
    if let Some(Value::Object(pod)) = pod.and_then(|pointer| body.pointer_mut(&pointer)) {
        drop_repeats(pod.get_mut("imagePullSecrets"));
        if let Some(Value::Array(aliases)) = pod.get_mut("hostAliases") {
            merge_aliases(aliases);
        }
        let lists = pod.iter_mut().filter(|it| matches!(&**it.0, "containers" | "initContainers"));
        for container in lists.filter_map(|(_, list)| list.as_array_mut()).flatten() {
            if let Some(Value::Array(env)) = container.get_mut("env") {
                drop_overridden(env);
            }
            drop_repeats(container.get_mut("ports"));
        }
    }
    body
}

/// An apply refuses a list that has an item twice.
fn drop_repeats(list: Option<&mut Value>) {
    if let Some(items) = list.and_then(Value::as_array_mut) {
        *items = items.drain(..).unique_by(Value::to_string).collect();
    }
}

/// An apply takes one entry for each address.
fn merge_aliases(aliases: &mut Vec<Value>) {
    for mut alias in std::mem::take(aliases) {
        let earlier = aliases.iter_mut().find(|it| it["ip"] == alias["ip"]);
        match (earlier.and_then(|it| it.get_mut("hostnames")), alias.get_mut("hostnames")) {
            (Some(Value::Array(names)), Some(Value::Array(more))) => names.append(more),
            _ => aliases.push(alias),
        }
    }
}

/// An apply refuses a variable that is listed twice, while a container gets the last value. An
/// earlier entry stays if a `$(NAME)` reads it.
fn drop_overridden(env: &mut Vec<Value>) {
    for at in (0..env.len()).rev() {
        let Some(name) = env[at]["name"].as_str() else { continue };
        let later = &env[at + 1..];
        let Some(next) = later.iter().position(|entry| entry["name"] == name) else { continue };
        let reference = format!("$({name})");
        let mut values = later[..=next].iter().filter_map(|entry| entry["value"].as_str());
        if !values.any(|value| value.contains(&reference)) {
            env.remove(at);
        }
    }
}

/// Removes each null that `error` is about, and each `{}` of a built-in kind that it forbids.
/// Returns whether there was any.
pub fn omit_refused_blanks(id: &ObjectId, body: &mut Value, error: &ApiError) -> bool {
    fn omit(value: &mut Value, names: &str, is_refused: &dyn Fn(&str, &Value) -> bool) -> bool {
        let mut has_omitted = false;
        match value {
            Value::Array(items) => {
                for item in items {
                    has_omitted |= omit(item, names, is_refused);
                }
            }
            Value::Object(fields) => fields.retain(|name, below| {
                let names = if names.is_empty() { name.clone() } else { format!("{names}.{name}") };
                let goes = is_refused(&names, below);
                has_omitted |= goes || omit(below, &names, is_refused);
                !goes
            }),
            _ => {}
        }
        has_omitted
    }
    let causes: Vec<_> = named_fields(error).into_iter().zip(error.causes()).collect();
    let is_refused = |names: &str, value: &Value| {
        let is_empty = workload::is_built_in(id) && value.as_object().is_some_and(Map::is_empty);
        causes.iter().any(|(field, (_, message))| {
            value.is_null() && is_within(field, names)
                || is_empty && field == names && message.starts_with("Forbidden")
        })
    };
    !causes.is_empty() && omit(body, "", &is_refused)
}

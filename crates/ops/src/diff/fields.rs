//! Where two versions of an object differ, with nothing secret in the result. No I/O.
//!
//! Fields that the API server maintains are dropped first, and the data of a Secret is masked. Maps
//! are compared by key, and lists by the `name` of their items where each item has a different one.
//! Last, every known secret value is masked in what is left.

use std::collections::BTreeSet;
use std::fmt;

use freshet_apply::{ChangeKind, Redactor};
use freshet_manifest::ObjectId;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

const MASK: &str = "***";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const BOOKKEEPING: [&str; 6] =
    ["creationTimestamp", "generation", "managedFields", "namespace", "resourceVersion", "uid"];

/// What would happen to one object.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The object, as `Kind namespace/name`.
    pub object: String,
    /// Whether the object is created, changed or deleted.
    pub verb: ChangeKind,
    /// A new object has one field, with an empty path. A deleted object has none.
    pub fields: Vec<FieldChange>,
    /// What is unusual about this change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<ChangeNote>,
}

/// One field that differs.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FieldChange {
    /// Such as `spec.containers[web].image`.
    pub path: String,
    /// Null if the field is added.
    pub before: Value,
    /// Null if the field is removed.
    pub after: Value,
}

/// What is unusual about a [`Change`]. It is displayed and serialized as a phrase.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeNote {
    /// The object is a hook, which runs whether or not it has changed.
    Hook,
    /// The object leaves the source, but its kind is protected or pruning is off.
    KeptUnlessAnnotated,
    /// The object is the namespace of `spec.createNamespace`.
    CreatedNamespace,
    /// The Component is removed, and its `deletionPolicy` leaves the object in the cluster.
    Orphaned,
    /// An immutable field changes, so the object is deleted and created again.
    Replaced,
}

impl fmt::Display for ChangeNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hook => "a hook, which runs",
            Self::KeptUnlessAnnotated => "leaves the source, and is kept unless it is annotated",
            Self::CreatedNamespace => "for createNamespace",
            Self::Orphaned => "stays in the cluster, because deletionPolicy is not Delete",
            Self::Replaced => "deleted and created again",
        })
    }
}

impl Serialize for ChangeNote {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Change {
    /// Null stands for an absent object. `None` if the two versions are the same.
    pub(super) fn between(
        id: &ObjectId,
        [mut before, mut after]: [Value; 2],
        redactor: &Redactor,
    ) -> Option<Self> {
        let (mut fields, is_new) = (Vec::new(), before.is_null());
        let verb = match (is_new, after.is_null()) {
            (_, true) => ChangeKind::Delete,
            (true, _) => ChangeKind::Create,
            _ => ChangeKind::Configure,
        };
        if verb != ChangeKind::Delete {
            for object in [&mut before, &mut after] {
                drop_bookkeeping(object, is_new);
            }
            if id.is("", "Secret") {
                mask_data(&mut before, &mut after);
            }
            collect_differences("", &before, &after, &mut fields);
        }
        for field in &mut fields {
            field.path = redactor.redact(&field.path);
            redact(&mut field.after, redactor);
            // What a secret value replaces is probably an earlier one, which may not be known.
            if redactor.is_incomplete() || field.after == MASK {
                mask_scalars(&mut field.before);
            }
            redact(&mut field.before, redactor);
        }
        (verb == ChangeKind::Delete || !fields.is_empty()).then(|| Self {
            object: id.to_string(),
            verb,
            fields,
            note: None,
        })
    }
}

/// A live object as it may be shown, without the record of its field managers.
pub fn masked(mut object: Value, redactor: &Redactor) -> Value {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.remove(LAST_APPLIED);
        }
    }
    if object["apiVersion"] == "v1" && object["kind"] == "Secret" {
        mask_data(&mut object, &mut Value::Null);
    }
    if redactor.is_incomplete() {
        mask_scalars(&mut object);
    }
    redact(&mut object, redactor);
    object
}

/// The annotation with the owner's name stays on an existing object, to show a change of owner.
fn drop_bookkeeping(object: &mut Value, is_new: bool) {
    let Value::Object(fields) = object else { return };
    fields.remove("status");
    let Some(Value::Object(metadata)) = fields.get_mut("metadata") else { return };
    for map in ["labels", "annotations"] {
        if let Some(Value::Object(entries)) = metadata.get_mut(map) {
            entries.retain(|key, _| {
                key != LAST_APPLIED
                    && (key != "freshet.dev/owner" || map == "annotations" && !is_new)
            });
        }
    }
    metadata.retain(|key, value| !BOOKKEEPING.contains(&&**key) && *value != json!({}));
}

fn mask_data(before: &mut Value, after: &mut Value) {
    for field in ["data", "stringData"] {
        let others = [after[field].clone(), before[field].clone()];
        for ((own, other), when) in
            [&mut *before, &mut *after].into_iter().zip(others).zip(["before", "after"])
        {
            match own.get_mut(field) {
                Some(Value::Object(values)) => {
                    for (key, value) in values {
                        let differs = other.get(key).is_some_and(|other| other != value);
                        *value =
                            if differs { format!("{MASK} ({when})") } else { MASK.into() }.into();
                    }
                }
                Some(malformed) => *malformed = MASK.into(),
                None => {}
            }
        }
    }
}

fn mask_scalars(value: &mut Value) {
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::String(text) if *text == format!("{MASK} (before)") => {}
        Value::String(_) | Value::Number(_) => *value = MASK.into(),
        Value::Array(items) => items.iter_mut().for_each(mask_scalars),
        Value::Object(fields) => fields.values_mut().for_each(mask_scalars),
    }
}

fn redact(value: &mut Value, redactor: &Redactor) {
    match value {
        Value::String(text) => *text = redactor.redact(text),
        Value::Number(number) if redactor.redact(&number.to_string()) != number.to_string() => {
            *value = MASK.into();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, redactor)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| redact(field, redactor));
            // Two keys may be equal once they are masked, and both must be shown.
            for (key, field) in std::mem::take(fields) {
                let mut key = redactor.redact(&key);
                while fields.contains_key(&key) {
                    key.push('*');
                }
                fields.insert(key, field);
            }
        }
        _ => {}
    }
}

fn collect_differences(path: &str, before: &Value, after: &Value, out: &mut Vec<FieldChange>) {
    match (before, after) {
        _ if before == after => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let is_word =
                    !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
                let path = if is_word {
                    format!("{path}.{key}")
                } else {
                    format!("{path}[{}]", json!(key))
                };
                collect_differences(&path, &before[key], &after[key], out);
            }
        }
        (Value::Array(old), Value::Array(new))
            if let Some((old_names, new_names)) = unique_names(old).zip(unique_names(new)) =>
        {
            let item = |names: &[&str], items: &[Value], name| {
                names.iter().position(|it| *it == name).map_or(Value::Null, |at| items[at].clone())
            };
            for name in
                old_names.iter().chain(new_names.iter().filter(|it| !old_names.contains(it)))
            {
                collect_differences(
                    &format!("{path}[{name}]"),
                    &item(&old_names, old, *name),
                    &item(&new_names, new, *name),
                    out,
                );
            }
            let common = |own: &[&str], other: &[&str]| {
                own.iter().filter(|it| other.contains(it)).map(|it| json!(it)).collect()
            };
            collect_differences(
                &format!("{path} (order)"),
                &common(&old_names, &new_names),
                &common(&new_names, &old_names),
                out,
            );
        }
        (Value::Array(old), Value::Array(new))
            if old.len() == new.len() && old.iter().all(Value::is_object) =>
        {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                collect_differences(&format!("{path}[{index}]"), old, new, out);
            }
        }
        _ => out.push(FieldChange {
            path: path.trim_start_matches('.').into(),
            before: before.clone(),
            after: after.clone(),
        }),
    }
}

/// The `name` of each item, if every item has one and no two are the same.
fn unique_names(items: &[Value]) -> Option<Vec<&str>> {
    let names: Vec<_> = items.iter().map(|item| item["name"].as_str()).collect::<Option<_>>()?;
    (!names.is_empty() && names.iter().collect::<BTreeSet<_>>().len() == names.len())
        .then_some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(kind: &str, before: Value, after: Value) -> Vec<String> {
        let id = serde_json::from_value(json!({"group": "", "kind": kind, "name": "a"})).unwrap();
        let mut redactor = Redactor::default();
        redactor.add(&json!(["hunter2", 123_456]));
        let fields = Change::between(&id, [before, after], &redactor)
            .map(|it| it.fields)
            .unwrap_or_default();
        fields.iter().map(|it| format!("{} {} {}", it.path, it.before, it.after)).collect()
    }

    #[test]
    fn items_are_matched_by_name_and_their_order_counts() {
        let env = |pairs: &[(&str, u8)]| json!({"env": pairs.iter().map(|(name, v)| json!({"name": name, "v": v})).collect::<Vec<_>>(), "status": pairs.len()});
        assert_eq!(
            changed("Pod", env(&[("a", 1), ("b", 1)]), env(&[("c", 1), ("b", 2), ("a", 1)])),
            [
                "env[b].v 1 2",
                r#"env[c] null {"name":"c","v":1}"#,
                r#"env (order) ["a","b"] ["b","a"]"#
            ]
        );
        assert_eq!(changed("Pod", env(&[]), json!({"env": []})), [""; 0]);
    }

    #[test]
    fn a_secret_shows_which_keys_change_and_no_value() {
        let secret =
            |data| json!({"metadata": {"annotations": {LAST_APPLIED: data}}, "data": data});
        assert_eq!(
            changed(
                "Secret",
                secret(json!({"same": "x", "a.b": "x", "gone": "x"})),
                secret(json!({"same": "x", "a.b": "y"}))
            ),
            [r#"data["a.b"] "*** (before)" "*** (after)""#, r#"data.gone "***" null"#]
        );
        assert_eq!(
            changed("Secret", Value::Null, json!({"stringData": ["x"]})),
            [r#" null {"stringData":"***"}"#]
        );
        assert_eq!(
            changed(
                "Pod",
                json!({}),
                json!({"hunter2": {"hunter2": "--key=hunter2", "n": 123_456}})
            ),
            [r#"*** null {"***":"--key=***","n":"***"}"#]
        );
    }
}

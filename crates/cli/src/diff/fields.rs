//! Where two objects differ, with nothing secret in the result. No I/O.

use std::collections::BTreeSet;

use freshet_apply::{Hidden, Verb};
use freshet_manifest::ObjectId;
use serde::Serialize;
use serde_json::{Value, json};

const MASK: &str = "***";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const BOOKKEEPING: [&str; 6] =
    ["creationTimestamp", "generation", "managedFields", "namespace", "resourceVersion", "uid"];

#[derive(Serialize)]
pub struct Change {
    pub object: String,
    pub verb: Verb,
    /// One with no path for an object that is created, and none for one that leaves.
    pub fields: Vec<Field>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'static str>,
}

/// Null is absent.
#[derive(Debug, PartialEq, Serialize)]
pub struct Field {
    pub path: String,
    pub before: Value,
    pub after: Value,
}

impl Change {
    /// `None` if they are the same.
    pub fn between(
        id: &ObjectId,
        [mut before, mut after]: [Value; 2],
        hidden: &Hidden,
    ) -> Option<Self> {
        let (mut fields, is_new) = (Vec::new(), before.is_null());
        let verb = match (is_new, after.is_null()) {
            (_, true) => Verb::Delete,
            (true, _) => Verb::Create,
            _ => Verb::Configure,
        };
        if verb != Verb::Delete {
            for object in [&mut before, &mut after] {
                drop_bookkeeping(object, is_new);
            }
            if id.is("", "Secret") {
                mask_data(&mut before, &mut after);
            }
            walk("", &before, &after, &mut fields);
        }
        for field in &mut fields {
            field.path = hidden.scrub(&field.path);
            scrub(&mut field.before, hidden);
            scrub(&mut field.after, hidden);
        }
        (verb == Verb::Delete || !fields.is_empty()).then(|| Self {
            object: id.to_string(),
            verb,
            fields,
            note: None,
        })
    }
}

/// The owner's name is worth seeing where it changes.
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

fn scrub(value: &mut Value, hidden: &Hidden) {
    match value {
        Value::String(text) => *text = hidden.scrub(text),
        Value::Number(number) if hidden.scrub(&number.to_string()).contains(MASK) => {
            *value = MASK.into();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, hidden)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| scrub(field, hidden));
            // Two keys may be masked alike, and neither may go unseen.
            for (key, field) in std::mem::take(fields) {
                let mut key = hidden.scrub(&key);
                while fields.contains_key(&key) {
                    key.push('*');
                }
                fields.insert(key, field);
            }
        }
        _ => {}
    }
}

fn walk(path: &str, before: &Value, after: &Value, out: &mut Vec<Field>) {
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
                walk(&path, &before[key], &after[key], out);
            }
        }
        (Value::Array(old), Value::Array(new))
            if let Some((old_names, new_names)) = names(old).zip(names(new)) =>
        {
            let item = |names: &[&str], items: &[Value], name| {
                names.iter().position(|it| *it == name).map_or(Value::Null, |at| items[at].clone())
            };
            for name in
                old_names.iter().chain(new_names.iter().filter(|it| !old_names.contains(it)))
            {
                walk(
                    &format!("{path}[{name}]"),
                    &item(&old_names, old, *name),
                    &item(&new_names, new, *name),
                    out,
                );
            }
            let common = |own: &[&str], other: &[&str]| {
                own.iter().filter(|it| other.contains(it)).map(|it| json!(it)).collect()
            };
            walk(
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
                walk(&format!("{path}[{index}]"), old, new, out);
            }
        }
        _ => out.push(Field {
            path: path.trim_start_matches('.').into(),
            before: before.clone(),
            after: after.clone(),
        }),
    }
}

/// If each item has one of its own.
fn names(items: &[Value]) -> Option<Vec<&str>> {
    let names: Vec<_> = items.iter().map(|item| item["name"].as_str()).collect::<Option<_>>()?;
    (!names.is_empty() && names.iter().collect::<BTreeSet<_>>().len() == names.len())
        .then_some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(kind: &str, before: Value, after: Value) -> Vec<String> {
        let id = serde_json::from_value(json!({"group": "", "kind": kind, "name": "a"})).unwrap();
        let mut hidden = Hidden::default();
        hidden.add(&json!(["hunter2", 123_456]));
        let fields =
            Change::between(&id, [before, after], &hidden).map(|it| it.fields).unwrap_or_default();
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

//! JSON pointers: where two objects differ, and copying a live value into a manifest. No I/O.
//!
//! Pointers are plain strings. Those from a Component's spec may have a bare `~`, which
//! `serde_json` accepts and `jsonptr` refuses, so `jsonptr` only encodes.

use std::collections::BTreeSet;

use json_patch::jsonptr::Token;
use serde_json::Value;

/// Changes to these are not differences.
const SERVER_MAINTAINED: [&str; 4] =
    ["/metadata/generation", "/metadata/managedFields", "/metadata/resourceVersion", "/status"];

/// The pointer of the key `name` under `pointer`.
pub fn child(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", Token::new(name).encoded())
}

/// Whether `pointer` is `ancestor`, or points below it.
pub fn is_within(pointer: &str, ancestor: &str) -> bool {
    pointer.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The pointers at which the two objects differ. A list whose length changed is one difference.
pub fn differences(before: &Value, after: &Value) -> Vec<String> {
    fn walk(before: &Value, after: &Value, pointer: String, out: &mut Vec<String>) {
        match (before, after) {
            _ if before == after || SERVER_MAINTAINED.contains(&&*pointer) => {}
            (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
                let keys: BTreeSet<_> = [before, after]
                    .into_iter()
                    .filter_map(Value::as_object)
                    .flat_map(|m| m.keys())
                    .collect();
                for key in keys {
                    walk(&before[key], &after[key], child(&pointer, key), out);
                }
            }
            (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
                (0..a.len()).for_each(|index| {
                    walk(&a[index], &b[index], format!("{pointer}/{index}"), out);
                });
            }
            _ => out.push(pointer),
        }
    }
    let mut out = Vec::new();
    walk(before, after, String::new(), &mut out);
    out
}

/// Gives `body` the value that `live` has at `pointer`, or removes the field if `live` has none.
///
/// This is how a field is ignored. Omitting a field that we own would make the server remove it.
pub fn carry_over(body: &mut Value, live: &Value, pointer: &str) {
    let Some((parent, last)) = pointer.rsplit_once('/') else { return };
    let key = last.replace("~1", "/").replace("~0", "~");
    let value = live.pointer(pointer);
    if value.is_some() && body.pointer(parent).is_none() {
        // Create the missing parent mappings, without copying their other keys from the live
        // object.
        let mut shell = live.clone();
        if let Some(Value::Object(siblings)) = shell.pointer_mut(parent) {
            siblings.retain(|name, _| *name == key);
        }
        return carry_over(body, &shell, parent);
    }
    match (body.pointer_mut(parent), value) {
        (Some(Value::Object(fields)), Some(value)) => drop(fields.insert(key, value.clone())),
        (Some(Value::Object(fields)), None) => drop(fields.remove(&key)),
        (Some(Value::Array(items)), Some(value)) => {
            if let Some(item) = key.parse().ok().and_then(|index: usize| items.get_mut(index)) {
                *item = value.clone();
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_with_a_slash_or_a_tilde_stays_one_token() {
        assert_eq!(child("/metadata", "a/b~c"), "/metadata/a~1b~0c");
        assert_eq!(child("", "~1/"), "/~01~1");
        assert_eq!(child("", ""), "/");
    }

    #[test]
    fn a_live_value_or_its_absence_is_carried_over_alone() {
        let mut body = json!({"a": 1, "b": 1});
        let live = json!({"a": 2, "c": {"d": {"e/f": 3, "g": 4}, "h": 5}});
        for pointer in ["/a", "/b", "/c/d/e~1f", "/x/y"] {
            carry_over(&mut body, &live, pointer);
        }
        assert_eq!(body, json!({"a": 2, "c": {"d": {"e/f": 3}}}));
        assert_eq!(differences(&body, &live), ["/c/d/g", "/c/h"]);
    }
}

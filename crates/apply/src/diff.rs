//! JSON pointers: where two objects differ, and carrying a live value over. No I/O.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::fields::child;

const BOOKKEEPING: [&str; 4] =
    ["/metadata/generation", "/metadata/managedFields", "/metadata/resourceVersion", "/status"];

pub fn differences(before: &Value, after: &Value) -> Vec<String> {
    fn walk(before: &Value, after: &Value, pointer: String, out: &mut Vec<String>) {
        match (before, after) {
            _ if before == after || BOOKKEEPING.contains(&&*pointer) => {}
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

/// Makes `body` say at `pointer` what `live` does. Leaving it out would reset it as surely as
/// sending the manifest's value.
pub fn carry_over(body: &mut Value, live: &Value, pointer: &str) {
    let Some((parent, last)) = pointer.rsplit_once('/') else { return };
    let (key, value) = (last.replace("~1", "/").replace("~0", "~"), live.pointer(pointer));
    if value.is_some() && body.pointer(parent).is_none() {
        // Mappings on the way are made, and take nothing else from the live object.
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
    fn a_live_value_or_its_absence_is_carried_over_alone() {
        let (mut body, live) =
            (json!({"a": 1, "b": 1}), json!({"a": 2, "c": {"d": {"e/f": 3, "g": 4}, "h": 5}}));
        for pointer in ["/a", "/b", "/c/d/e~1f", "/x/y"] {
            carry_over(&mut body, &live, pointer);
        }
        assert_eq!(body, json!({"a": 2, "c": {"d": {"e/f": 3}}}));
        assert_eq!(differences(&body, &live), ["/c/d/g", "/c/h"]);
    }
}

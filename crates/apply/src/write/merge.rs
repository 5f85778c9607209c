//! Works out what an apply would make of an object. No I/O.
//!
//! The server cannot dry-run a change of ownership together with the apply that follows it. So the
//! result is worked out here, and dry-run as a patch. It is never written.
//!
//! There is no schema here. `managedFields` tells which lists have keys, and which values are
//! replaced as a whole.

use serde_json::{Map, Value};

use crate::field_path::{element, members};
use crate::managed_fields;

pub fn merged(live: &Value, body: &Value) -> Value {
    let [ours, theirs] = managed_fields::ours_and_theirs(live);
    merge(live, body, &ours, &theirs)
}

fn merge(live: &Value, wanted: &Value, ours: &Value, theirs: &Value) -> Value {
    let has_parts = members(ours).chain(members(theirs)).next().is_some();
    match (live, wanted) {
        (Value::Object(_), Value::Object(fields)) => {
            let is_atomic = !has_parts && ours.is_object() && !fields.is_empty();
            if is_atomic { wanted.clone() } else { merge_fields(live, fields, ours, theirs).into() }
        }
        (Value::Array(_), Value::Array(_)) if has_parts => merge_items(live, wanted, ours, theirs),
        _ => wanted.clone(),
    }
}

fn merge_fields(
    live: &Value,
    wanted: &Map<String, Value>,
    ours: &Value,
    theirs: &Value,
) -> Map<String, Value> {
    let mut result = wanted.clone();
    for (name, value) in live.as_object().into_iter().flatten() {
        let key = format!("f:{name}");
        let (ours, theirs) = (&ours[&key], &theirs[&key]);
        let value = match wanted.get(name) {
            Some(Value::Null) if value.is_object() => value.clone(),
            Some(wanted) => merge(value, wanted, ours, theirs),
            None if ours.is_null() => value.clone(),
            None if theirs.is_null() => continue,
            None if value.is_object() => merge_fields(value, &Map::new(), ours, theirs).into(),
            None if value.is_array() && members(theirs).next().is_some() => {
                merge_items(value, &Value::Null, ours, theirs)
            }
            None => value.clone(),
        };
        result.insert(name.clone(), value);
    }
    result
}

fn merge_items(live: &Value, wanted: &Value, ours: &Value, theirs: &Value) -> Value {
    let keys: Vec<_> = members(ours).chain(members(theirs)).collect();
    let keys: Vec<_> = keys.iter().filter_map(|key| Some((element(live, key)?.0, *key))).collect();
    let mut result = wanted.as_array().cloned().unwrap_or_default();
    for (index, item) in live.as_array().into_iter().flatten().enumerate() {
        let Some((_, key)) = keys.iter().find(|(at, _)| *at == index) else {
            // Admission has added the item.
            if !result.contains(item) {
                result.push(item.clone());
            }
            continue;
        };
        match element(wanted, key) {
            Some((at, wanted)) => result[at] = merge(item, wanted, &ours[key], &theirs[key]),
            None if ours[key].is_null() => result.push(item.clone()),
            None => {}
        }
    }
    result.into()
}

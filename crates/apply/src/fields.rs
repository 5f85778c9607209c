//! Who owns which field of a live object, by its `managedFields`. No I/O.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::FIELD_MANAGER;
use crate::hash::Hash;

/// The managers behind kubectl's edit, patch, apply, replace, set and create. Annotate, label,
/// scale and rollout have other names, or a subresource.
const PEOPLE: [&str; 8] = [
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-edit",
    "kubectl-last-applied",
    "kubectl-patch",
    "kubectl-replace",
    "kubectl-set",
];

/// It is an instruction to us, so it is never taken for drift.
const PRUNE_ANNOTATION: [&str; 3] = ["f:metadata", "f:annotations", "f:freshet.dev/prune"];

/// One entry of `managedFields`.
#[derive(Clone, Copy)]
pub struct Manager<'a>(&'a Value);

pub fn managers(live: &Value) -> impl Iterator<Item = Manager<'_>> {
    live["metadata"]["managedFields"].as_array().into_iter().flatten().map(Manager)
}

/// One owned field, as the keys that lead to it in a field set.
pub struct Field<'a>(Vec<&'a str>);

impl<'a> Manager<'a> {
    pub fn name(self) -> &'a str {
        self.0["manager"].as_str().unwrap_or_default()
    }

    pub fn is_ours(self) -> bool {
        self.name() == FIELD_MANAGER && self.0["operation"] == "Apply"
    }

    /// Also our own plain patches, which must not keep a field alive.
    pub fn is_person(self) -> bool {
        let is_our_patch = self.name() == FIELD_MANAGER && !self.is_ours();
        self.0["subresource"].is_null() && (is_our_patch || PEOPLE.contains(&self.name()))
    }

    pub fn fields(self) -> Vec<Field<'a>> {
        fn walk<'a>(set: &'a Value, path: &mut Vec<&'a str>, out: &mut Vec<Field<'a>>) {
            for (key, below) in set.as_object().into_iter().flatten().filter(|(key, _)| *key != ".")
            {
                path.push(key);
                if below.as_object().is_some_and(|below| below.keys().any(|key| key != ".")) {
                    walk(below, path, out);
                } else {
                    out.push(Field(path.clone()));
                }
                path.pop();
            }
        }
        let mut out = Vec::new();
        walk(&self.0["fieldsV1"], &mut Vec::new(), &mut out);
        out
    }

    pub fn owns_label(self, key: &str) -> bool {
        !self.0["fieldsV1"]["f:metadata"]["f:labels"][format!("f:{key}")].is_null()
    }

    fn owns_below(self, field: &Field<'_>) -> bool {
        let set = field.0.iter().fold(&self.0["fieldsV1"], |set, key| &set[*key]);
        set.as_object().is_some_and(|below| below.keys().any(|key| key != "."))
    }
}

impl Field<'_> {
    /// Its JSON pointer in `object`, as far as that leads, and its value if it is there.
    pub fn find<'v>(&self, object: &'v Value) -> (String, Option<&'v Value>) {
        let (mut pointer, mut at) = (String::new(), Some(object));
        for key in &self.0 {
            if let Some(name) = key.strip_prefix("f:") {
                pointer = child(&pointer, name);
                at = at.and_then(|value| value.get(name));
            } else if let Some((index, item)) = at.and_then(|list| element(list, key)) {
                (pointer, at) = (child(&pointer, &index.to_string()), Some(item));
            } else {
                return (pointer, None);
            }
        }
        (pointer, at)
    }
}

/// A key that the element lacks is one that the server defaults, such as a port's protocol.
fn element<'v>(list: &'v Value, key: &str) -> Option<(usize, &'v Value)> {
    let (form, wanted) = key.split_once(':')?;
    let wanted: Value = serde_json::from_str(wanted).ok()?;
    list.as_array()?.iter().enumerate().find(|(_, item)| match (form, wanted.as_object()) {
        ("k", Some(keys)) => {
            keys.iter().all(|(name, value)| item.get(name).is_none_or(|own| own == value))
        }
        _ => **item == wanted,
    })
}

pub fn child(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}

pub fn is_within(pointer: &str, ancestor: &str) -> bool {
    pointer.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Of the fields that we own and their values, less those under `ignored`.
///
/// A field that someone changes leaves our entry, and one that admission changes has another value.
/// What others add, and the status, do not count.
pub fn fingerprint(live: &Value, ignored: &[String]) -> Hash {
    let mut parts = vec![live["metadata"]["uid"].to_string()];
    let ours = managers(live).filter(|manager| manager.is_ours()).flat_map(Manager::fields);
    let mut ours: Vec<_> = ours.map(|field| (field.find(live), field)).collect();
    // In the order of the live object, since that of init containers and variables matters.
    ours.sort_by_cached_key(|((pointer, _), _)| {
        pointer
            .split('/')
            .map(|token| (token.parse::<usize>().ok(), token.to_owned()))
            .collect::<Vec<_>>()
    });
    for ((pointer, value), field) in ours {
        if ignored.iter().any(|ignored| is_within(&pointer, ignored)) {
            continue;
        }
        // Of `annotations: {}` we own the mapping, and not what others put in it.
        let is_shared = |value: &Value| {
            value
                .as_object()
                .is_some_and(|map| map.is_empty() || managers(live).any(|m| m.owns_below(&field)))
        };
        parts.push(field.0.join("\n"));
        parts.extend(
            value.filter(|value| !value.is_null() && !is_shared(value)).map(Value::to_string),
        );
    }
    Hash::of(parts.join("\0").as_bytes())
}

/// Of what people own, if they own anything.
pub fn people_fingerprint(live: &Value) -> Option<Hash> {
    let sets: Vec<_> =
        managers(live).filter(|m| m.is_person()).map(|m| m.0["fieldsV1"].to_string()).collect();
    (!sets.is_empty()).then(|| Hash::of(sets.concat().as_bytes()))
}

/// The pointers of what people own and `body` does not have.
pub fn additions(live: &Value, body: &Value) -> Vec<String> {
    let mut owned: Vec<_> =
        managers(live).filter(|manager| manager.is_person()).flat_map(Manager::fields).collect();
    for field in
        owned.iter_mut().filter(|field| live["kind"] == "Secret" && field.0[0] == "f:stringData")
    {
        field.0[0] = "f:data";
    }
    let added =
        owned.iter().filter(|field| field.0 != PRUNE_ANNOTATION && field.find(body).1.is_none());
    added
        .map(|field| field.find(live))
        .filter(|(_, value)| value.is_some())
        .map(|(pointer, _)| pointer)
        .collect()
}

/// Those but us who own a field at, above or below one of `pointers`.
pub fn writers_of(live: &Value, pointers: &[String]) -> BTreeSet<String> {
    let touches = |field: &Field<'_>| {
        let (own, _) = field.find(live);
        pointers.iter().any(|pointer| is_within(&own, pointer) || is_within(pointer, &own))
    };
    let others = managers(live).filter(|manager| !manager.is_ours());
    others
        .filter(|manager| manager.fields().iter().any(touches))
        .map(|m| m.name().to_owned())
        .collect()
}

/// `managedFields` with the fields of `taken` managers made ours, so that our next apply removes
/// those that it does not have. `None` if there are none.
pub fn take_over<'a>(live: &'a Value, taken: impl Fn(Manager<'a>) -> bool) -> Option<Value> {
    fn unite(into: &mut Map<String, Value>, set: &Value) {
        for (key, below) in set.as_object().into_iter().flatten() {
            if let Value::Object(into) = into.entry(key).or_insert_with(|| json!({})) {
                unite(into, below);
            }
        }
    }
    let is_taken = |manager: Manager<'a>| manager.0["subresource"].is_null() && taken(manager);
    managers(live).any(is_taken).then(|| {
        let (mine, others): (Vec<_>, Vec<_>) =
            managers(live).partition(|&m| m.is_ours() || is_taken(m));
        let mut set = Map::new();
        let mut entries: Vec<_> = others.into_iter().map(|manager| manager.0.clone()).collect();
        for manager in mine {
            unite(&mut set, &manager.0["fieldsV1"]);
            if live["kind"] == "Secret"
                && let Some(keys) = manager.0["fieldsV1"].get("f:stringData")
            {
                unite(&mut set, &json!({"f:data": keys}));
            }
            if !manager.is_ours()
                && manager.fields().iter().any(|field| field.0 == PRUNE_ANNOTATION)
            {
                let mut left = manager.0.clone();
                left["fieldsV1"] =
                    PRUNE_ANNOTATION.iter().rfold(json!({}), |set, key| json!({*key: set}));
                entries.push(left);
            }
        }
        let ours = json!({
            "manager": FIELD_MANAGER,
            "operation": "Apply",
            "apiVersion": live["apiVersion"],
            "fieldsType": "FieldsV1",
            "fieldsV1": set,
        });
        entries.into_iter().chain([ours]).collect()
    })
}

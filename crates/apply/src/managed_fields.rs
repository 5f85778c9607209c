//! Reads `metadata.managedFields` to find who owns which field of a live object. No I/O.
//!
//! There are three sorts of managers: our own apply, manual edits with kubectl, and everything
//! else, such as controllers. Drift is a change to our fields, or a field that was added manually.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::FIELD_MANAGER;
use crate::field_path::{FieldPath, element, members, unite};
use crate::hash::Hash;
use crate::pointer::{child, is_within};

/// The managers of kubectl's edit, patch, apply, replace, set and create. The annotate, label,
/// scale and rollout commands use other names or a subresource, so their changes stay.
const MANUAL_MANAGERS: [&str; 8] = [
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-edit",
    "kubectl-last-applied",
    "kubectl-patch",
    "kubectl-replace",
    "kubectl-set",
];

/// This annotation is an instruction to Freshet, so adding it is not drift.
const PRUNE_ANNOTATION: [&str; 3] = ["f:metadata", "f:annotations", "f:freshet.dev/prune"];

/// A Component sets this annotation on itself, and a restore with kubectl brings it back.
const RECORD_ANNOTATION: [&str; 3] = ["f:metadata", "f:annotations", "f:freshet.dev/record"];

/// Holds a field that has left the manifest and must stay, until someone else writes the field.
const HANDOVER_MANAGER: &str = "freshet-handover";

/// One entry of `managedFields`.
#[derive(Clone, Copy)]
pub struct FieldManager<'a>(&'a Value);

pub fn managers(live: &Value) -> impl Iterator<Item = FieldManager<'_>> {
    live["metadata"]["managedFields"].as_array().into_iter().flatten().map(FieldManager)
}

/// One owned field, as the `fieldsV1` keys that lead to it.
pub struct Field<'a>(Vec<&'a str>);

impl<'a> FieldManager<'a> {
    pub fn name(self) -> &'a str {
        self.0["manager"].as_str().unwrap_or_default()
    }

    /// When the manager last changed one of its fields.
    pub fn time(self) -> &'a Value {
        &self.0["time"]
    }

    pub fn is_ours(self) -> bool {
        self.name() == FIELD_MANAGER && self.0["operation"] == "Apply"
    }

    /// Whether this is a manual edit. Our own patches count too, because they must not keep a field
    /// that our apply has dropped.
    pub fn is_manual(self) -> bool {
        let is_our_patch = self.name() == FIELD_MANAGER && !self.is_ours();
        self.0["subresource"].is_null() && (is_our_patch || MANUAL_MANAGERS.contains(&self.name()))
    }

    /// Whether the manager writes whole objects or patches. The server counts the defaults that such
    /// a write brings about among the manager's fields.
    pub fn is_update(self) -> bool {
        self.0["operation"] == "Update"
    }

    /// Whether the manager owns the field, or something in it.
    pub fn owns(self, path: &FieldPath) -> bool {
        !path.in_set(&self.0["fieldsV1"]).is_null()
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

    /// Whether the manager owns `key` in a mapping at the top of the object, such as `data`.
    pub fn owns_key(self, map: &str, key: &str) -> bool {
        !self.0["fieldsV1"][format!("f:{map}")][format!("f:{key}")].is_null()
    }

    fn owns_below(self, field: &Field<'_>) -> bool {
        let set = field.0.iter().fold(&self.0["fieldsV1"], |set, key| &set[*key]);
        set.as_object().is_some_and(|below| below.keys().any(|key| key != "."))
    }
}

impl Field<'_> {
    /// The field's JSON pointer in `object`, and its value. If a list item is missing, the pointer
    /// ends at the list.
    pub fn find<'v>(&self, object: &'v Value) -> (String, Option<&'v Value>) {
        let mut pointer = String::new();
        let mut at = Some(object);
        for key in &self.0 {
            if let Some(name) = key.strip_prefix("f:") {
                pointer = child(&pointer, name);
                at = at.and_then(|value| value.get(name));
            } else if let Some((index, item)) = at.and_then(|list| element(list, key)) {
                pointer = child(&pointer, &index.to_string());
                at = Some(item);
            } else {
                return (pointer, None);
            }
        }
        (pointer, at)
    }
}

/// The hash of the fields that we own and their values, without those under `ignored`.
///
/// When someone else changes a field, we lose ownership of it. When admission changes a field, its
/// value differs. Both change the hash. Fields that others add, and the status, do not.
pub fn fingerprint(live: &Value, ignored: &[String]) -> Hash {
    let mut parts = vec![live["metadata"]["uid"].to_string()];
    let ours = managers(live).filter(|manager| manager.is_ours()).flat_map(FieldManager::fields);
    let mut ours: Vec<_> = ours.map(|field| (field.find(live), field)).collect();
    // Keep the live object's order, because the order of init containers and environment variables
    // matters.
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
        // With `annotations: {}` we own the mapping, but not the keys that others add to it.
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

/// The hash of the set of manually written fields. `None` if there are none.
pub fn manual_fingerprint(live: &Value) -> Option<Hash> {
    let sets: Vec<_> =
        managers(live).filter(|m| m.is_manual()).map(|m| m.0["fieldsV1"].to_string()).collect();
    (!sets.is_empty()).then(|| Hash::of(sets.concat().as_bytes()))
}

/// The pointers of the manually written fields that `body` does not have.
pub fn additions(live: &Value, body: &Value) -> Vec<String> {
    let mut owned: Vec<_> = managers(live)
        .filter(|manager| manager.is_manual())
        .flat_map(FieldManager::fields)
        .collect();
    for field in
        owned.iter_mut().filter(|field| live["kind"] == "Secret" && field.0[0] == "f:stringData")
    {
        field.0[0] = "f:data";
    }
    let is_instruction =
        |field: &Field<'_>| field.0 == PRUNE_ANNOTATION || field.0 == RECORD_ANNOTATION;
    let added = owned.iter().filter(|field| !is_instruction(field) && field.find(body).1.is_none());
    added
        .map(|field| field.find(live))
        .filter(|(_, value)| value.is_some())
        .map(|(pointer, _)| pointer)
        .collect()
}

/// The pointers of the fields that are ours in `after`, and were not in `before`.
pub fn regained(before: &Value, after: &Value) -> Vec<String> {
    let [before_ours, ours] = [before, after].map(|object| {
        let fields = managers(object).filter(|it| it.is_ours()).flat_map(FieldManager::fields);
        fields.map(|field| field.find(after).0).collect::<BTreeSet<_>>()
    });
    ours.difference(&before_ours).cloned().collect()
}

/// The other managers that own a field at, above or below one of `pointers`.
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

/// The managers that have written a CRD's versions, which are one field. `None` if we own that field.
pub fn schema_writers(crd: &Value) -> Option<impl Iterator<Item = FieldManager<'_>>> {
    let writers = || managers(crd).filter(|it| !it.0["fieldsV1"]["f:spec"]["f:versions"].is_null());
    (!writers().any(FieldManager::is_ours)).then(writers)
}

/// Whether someone has told Helm to keep the live object, as with `kubectl annotate`.
pub fn is_kept_by_hand(live: &Value) -> bool {
    let key = "helm.sh/resource-policy";
    let has_set_it = |manager: FieldManager<'_>| {
        !manager.0["fieldsV1"]["f:metadata"]["f:annotations"][format!("f:{key}")].is_null()
    };
    live["metadata"]["annotations"][key] == "keep"
        && managers(live).filter(|manager| !manager.is_ours()).any(has_set_it)
}

/// Returns `managedFields` in which we own the fields of the `taken` managers. Our next apply then
/// removes those fields that the manifest does not have. `None` if no manager is taken.
pub fn take_over<'a>(live: &'a Value, taken: impl Fn(FieldManager<'a>) -> bool) -> Option<Value> {
    let is_taken = |manager: FieldManager<'a>| manager.0["subresource"].is_null() && taken(manager);
    managers(live).any(is_taken).then(|| {
        let (mine, others): (Vec<_>, Vec<_>) =
            managers(live).partition(|&m| m.is_ours() || is_taken(m));
        let mut set = json!({});
        let mut entries: Vec<_> = others.into_iter().map(|manager| manager.0.clone()).collect();
        for manager in mine {
            add_taken(&mut set, manager, live);
            if !manager.is_ours()
                && manager.fields().iter().any(|field| field.0 == PRUNE_ANNOTATION)
            {
                let mut left = manager.0.clone();
                left["fieldsV1"] = prune_annotation_set();
                entries.push(left);
            }
        }
        entries.into_iter().chain([entry(live, FIELD_MANAGER, "Apply", &set)]).collect()
    })
}

/// The `fieldsV1` set of the one field that is never taken from its manager.
fn prune_annotation_set() -> Value {
    PRUNE_ANNOTATION.iter().rfold(json!({}), |set, key| json!({*key: set}))
}

/// Adds the fields of `manager` to `set`. The keys of a Secret's `stringData` are stored in `data`.
fn add_taken(set: &mut Value, manager: FieldManager<'_>, live: &Value) {
    unite(set, &manager.0["fieldsV1"]);
    if live["kind"] == "Secret"
        && let Some(keys) = manager.0["fieldsV1"].get("f:stringData")
    {
        unite(set, &json!({"f:data": keys}));
    }
}

/// `live` without the fields that only the `taken` managers own, as an apply after [`take_over`] leaves it.
pub fn without_fields_of<'a>(live: &'a Value, taken: impl Fn(FieldManager<'a>) -> bool) -> Value {
    fn remove(value: &mut Value, taken: &Value, kept: &Value) {
        for key in members(taken) {
            let (name, index) = (key.strip_prefix("f:"), element(value, key).map(|it| it.0));
            match (&mut *value, name, index) {
                (Value::Object(fields), Some(name), _) if kept[key].is_null() => {
                    fields.remove(name);
                }
                (Value::Object(fields), Some(name), _) => {
                    fields
                        .get_mut(name)
                        .into_iter()
                        .for_each(|it| remove(it, &taken[key], &kept[key]));
                }
                (Value::Array(items), _, Some(at)) if kept[key].is_null() => drop(items.remove(at)),
                (Value::Array(items), _, Some(at)) => {
                    remove(&mut items[at], &taken[key], &kept[key]);
                }
                _ => {}
            }
        }
    }
    let mut sets = [json!({}), prune_annotation_set()];
    for manager in managers(live) {
        if manager.0["subresource"].is_null() && taken(manager) {
            add_taken(&mut sets[0], manager, live);
        } else {
            unite(&mut sets[1], &manager.0["fieldsV1"]);
        }
    }
    let mut rest = live.clone();
    remove(&mut rest, &sets[0], &sets[1]);
    rest
}

/// Returns `managedFields` without the `dropped` managers. Their fields stay, and have no owner. We own
/// `label`, because an empty list would change nothing. `None` if no manager is dropped.
pub fn drop_managers<'a>(
    live: &'a Value,
    dropped: impl Fn(FieldManager<'a>) -> bool,
    label: &str,
) -> Option<Value> {
    let ours = json!({"f:metadata": {"f:labels": {format!("f:{label}"): {}}}});
    let others = managers(live).filter(|it| !dropped(*it)).map(|it| it.0.clone());
    let entries = others.chain([entry(live, FIELD_MANAGER, "Apply", &ours)]);
    managers(live).any(&dropped).then(|| entries.collect())
}

/// The `fieldsV1` sets of our apply, and of all other managers together.
pub fn ours_and_theirs(live: &Value) -> [Value; 2] {
    split(managers(live))
}

/// As [`ours_and_theirs`], but a field that we have handed over and nobody has taken is in neither.
pub fn ours_and_taken(live: &Value) -> [Value; 2] {
    split(managers(live).filter(|manager| manager.name() != HANDOVER_MANAGER))
}

fn split<'a>(managers: impl Iterator<Item = FieldManager<'a>>) -> [Value; 2] {
    let mut sets = [json!({}), json!({})];
    for manager in managers {
        unite(&mut sets[usize::from(!manager.is_ours())], &manager.0["fieldsV1"]);
    }
    sets
}

/// Makes us the only owner of a field, so that our next apply removes it.
pub fn claim(live: &mut Value, path: &FieldPath) {
    disown(live, path, false);
    give(live, path, FIELD_MANAGER, "Apply");
}

/// Gives a field of ours to another manager, so that our next apply leaves it as it is.
pub fn hand_over(live: &mut Value, path: &FieldPath) {
    if managers(live).any(|manager| manager.is_ours() && manager.owns(path)) {
        disown(live, path, true);
        give(live, path, HANDOVER_MANAGER, "Update");
    }
}

/// Takes a field from us, or else from all others.
fn disown(live: &mut Value, path: &FieldPath, from_us: bool) {
    for entry in live["metadata"]["managedFields"].as_array_mut().into_iter().flatten() {
        if FieldManager(entry).is_ours() == from_us {
            path.remove_from_set(&mut entry["fieldsV1"]);
        }
    }
}

fn give(live: &mut Value, path: &FieldPath, manager: &str, operation: &str) {
    let new = entry(live, manager, operation, &path.to_set());
    let mut entries: Vec<_> = managers(live).map(|manager| manager.0.clone()).collect();
    match entries.iter_mut().find(|it| it["manager"] == manager && it["operation"] == operation) {
        Some(entry) => unite(&mut entry["fieldsV1"], &new["fieldsV1"]),
        None => entries.push(new),
    }
    live["metadata"]["managedFields"] = entries.into();
}

fn entry(live: &Value, manager: &str, operation: &str, set: &Value) -> Value {
    json!({
        "manager": manager,
        "operation": operation,
        "apiVersion": live["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": set,
    })
}

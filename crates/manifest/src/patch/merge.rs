//! Strategic merge patches, as kustomize applies them.
//!
//! Merged lists have kustomize's order too. Another order would restart the pods of an application
//! that is taken over from Flux.

use serde_json::{Map, Value};

const DIRECTIVE: &str = "$patch";
/// Directives of `kubectl apply`. kustomize does not know them, and would copy them into the
/// object.
const UNSUPPORTED: [&str; 3] = ["$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/"];

/// Whether the API group has lists that merge by key. A custom resource's lists are replaced.
pub fn has_keyed_lists(group: &str) -> bool {
    matches!(group, "" | "apps" | "batch" | "admissionregistration.k8s.io")
}

/// The merge key of the list `field` under `parent`. The second key is compared only if both items
/// have it.
fn keys_of(parent: &str, field: &str) -> Option<(&'static str, Option<&'static str>)> {
    Some(match (parent, field) {
        (
            "spec",
            "containers"
            | "initContainers"
            | "ephemeralContainers"
            | "volumes"
            | "imagePullSecrets"
            | "resourceClaims"
            | "schedulingGates"
            | "matchConditions"
            | "variables",
        )
        | ("", "webhooks" | "secrets")
        | ("webhooks", "matchConditions")
        | (_, "env") => ("name", None),
        ("spec", "ports") => ("port", Some("protocol")),
        ("containers" | "initContainers" | "ephemeralContainers", "ports") => {
            ("containerPort", Some("protocol"))
        }
        (_, "volumeMounts") => ("mountPath", None),
        (_, "volumeDevices") => ("devicePath", None),
        (_, "hostAliases") => ("ip", None),
        (_, "topologySpreadConstraints") => ("topologyKey", Some("whenUnsatisfiable")),
        ("metadata", "ownerReferences") => ("uid", None),
        _ => return None,
    })
}

pub fn check(patch: &Value) -> Result<(), String> {
    match patch {
        Value::Array(items) => items.iter().try_for_each(check),
        Value::Object(fields) => fields.iter().try_for_each(|(key, value)| {
            if let Some(known) = UNSUPPORTED.iter().find(|known| key.starts_with(**known)) {
                Err(format!("{} is not supported", known.trim_end_matches('/')))
            } else if key == DIRECTIVE
                && !matches!(value.as_str(), Some("delete" | "replace" | "merge"))
            {
                Err("$patch must be delete, replace or merge".into())
            } else {
                check(value)
            }
        }),
        _ => Ok(()),
    }
}

pub fn deletes(patch: &Value) -> bool {
    patch.is_null() || patch[DIRECTIVE] == "delete"
}

pub struct Merge {
    pub has_keyed_lists: bool,
}

impl Merge {
    /// Merges `patch` into `base`. `field` is the key of `base` in its parent, or empty for a whole
    /// object.
    pub fn mapping(
        &self,
        base: Value,
        patch: &Map<String, Value>,
        field: &str,
    ) -> Result<Value, String> {
        let mut merged = match base {
            Value::Object(base) if patch.get(DIRECTIVE).is_none_or(|how| how != "replace") => base,
            _ => Map::new(),
        };
        for (key, value) in patch.iter().filter(|(key, _)| *key != DIRECTIVE) {
            let old = merged.remove(key).unwrap_or_default();
            let new = match value {
                _ if deletes(value) => continue,
                Value::Object(inner) => self.mapping(old, inner, key)?,
                Value::Array(items) => self.list(old, items, field, key)?.into(),
                scalar => scalar.clone(),
            };
            merged.insert(key.clone(), new);
        }
        Ok(merged.into())
    }

    /// Merges a list. The patch's items come first, followed by the items that the patch does not
    /// name. In a list that uses two keys, an existing item keeps its position.
    fn list(
        &self,
        base: Value,
        patch: &[Value],
        parent: &str,
        field: &str,
    ) -> Result<Vec<Value>, String> {
        let is_directive = |item: &&Value| {
            item.as_object().is_some_and(|item| item.len() == 1 && item.contains_key(DIRECTIVE))
        };
        let (directives, items): (Vec<_>, Vec<_>) = patch.iter().partition(is_directive);
        let mut rest = match base {
            Value::Array(base) if directives.iter().all(|it| it[DIRECTIVE] == "merge") => base,
            _ => Vec::new(),
        };
        let mut merged = Vec::new();
        match keys_of(parent, field).filter(|_| self.has_keyed_lists) {
            Some((key, second)) => {
                let has_both_keys = second
                    .is_some_and(|key| rest.iter().chain(patch).any(|item| !item[key].is_null()));
                for item in items {
                    let fields = item.as_object().filter(|_| !item[key].is_null());
                    let fields =
                        fields.ok_or_else(|| format!("an item of {field} has no {key}"))?;
                    let agrees = |old: &Value, key| {
                        item[key].is_null() || old[key].is_null() || old[key] == item[key]
                    };
                    let found = rest.iter().position(|old| {
                        old[key] == item[key] && second.is_none_or(|second| agrees(old, second))
                    });
                    let old = found.map(|at| rest.remove(at)).unwrap_or_default();
                    if deletes(item) {
                        continue;
                    }
                    let new = self.mapping(old, fields, field)?;
                    match found.filter(|_| has_both_keys) {
                        Some(at) => rest.insert(at, new),
                        None => merged.push(new),
                    }
                }
            }
            None if self.has_keyed_lists && (parent, field) == ("metadata", "finalizers") => {
                rest.retain(|old| !items.contains(&old));
                merged.extend(items.into_iter().cloned());
            }
            None if items.iter().any(|item| !item[DIRECTIVE].is_null()) => {
                return Err(format!(
                    "{field} is replaced as a whole, so its items cannot have $patch"
                ));
            }
            None => return Ok(items.into_iter().cloned().collect()),
        }
        merged.append(&mut rest);
        Ok(merged)
    }
}

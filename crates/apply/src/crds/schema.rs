//! Compares two copies of a CRD, and finds the data that a schema has no room for. No I/O.
//!
//! A CRD has no version number of its own. So a copy's age comes from the release that its metadata
//! names or, failing that, from the API versions, fields and enum values that it declares.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde_json::Value;

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
/// The labels and annotations that projects set to their release. Other keys that end in `version`
/// often name a tool, such as the generator.
const RELEASE_KEYS: [&str; 4] = [
    "gateway.networking.k8s.io/bundle-version",
    "operator.prometheus.io/version",
    "app.kubernetes.io/version",
    "version",
];

/// How one copy differs from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Age {
    /// The other copy declares something that this one does not.
    pub lacks: bool,
    /// This copy declares something that the other does not.
    pub adds: bool,
    /// `Equal` too if a copy names no release.
    pub release: Ordering,
}

impl Age {
    fn order(self) -> Ordering {
        self.release.then(self.adds.cmp(&self.lacks))
    }

    pub fn is_older(self) -> bool {
        self.order().is_lt()
    }

    pub fn is_newer(self) -> bool {
        self.order().is_gt()
    }
}

/// Whether the CRD `copy` is older than `other`: it names an earlier release, or declares only a
/// part of what `other` declares.
pub fn is_older_crd(copy: &Value, other: &Value) -> bool {
    compare(copy, other).is_older()
}

pub fn compare(copy: &Value, other: &Value) -> Age {
    let [own, others] = [copy, other].map(declarations);
    let by_key = |key: &&str| Some(release(copy, key)?.cmp(&release(other, key)?));
    Age {
        lacks: !others.is_subset(&own),
        adds: !own.is_subset(&others),
        release: RELEASE_KEYS.iter().find_map(by_key).unwrap_or(Ordering::Equal),
    }
}

/// The numbers of a version such as `v1.2.0-rc.1`, without the suffix.
fn release(object: &Value, key: &str) -> Option<Vec<u64>> {
    let text = |map| object["metadata"][map][key].as_str();
    let version = text("annotations").or_else(|| text("labels"))?;
    let numbers = version.trim_start_matches('v').split(['-', '+']).next()?;
    numbers.split('.').map(|number| number.parse().ok()).collect()
}

fn versions(crd: &Value) -> impl Iterator<Item = &Value> {
    crd["spec"]["versions"].as_array().into_iter().flatten()
}

/// `None` if the CRD does not have the version.
pub fn of_version<'a>(crd: &'a Value, name: &str) -> Option<&'a Value> {
    versions(crd).find(|it| it["name"] == name).map(|it| &it["schema"]["openAPIV3Schema"])
}

/// Whether a stored object may have fields that the CRD does not declare. A copy that only declares
/// more can then still drop some.
pub fn keeps_unknown_fields(crd: &Value) -> bool {
    declarations(crd).iter().any(|path| path.ends_with(" any"))
}

/// The path of each version, field and enum value, and of each place that takes any field.
fn declarations(crd: &Value) -> BTreeSet<String> {
    fn collect(schema: &Value, path: String, all: &mut BTreeSet<String>) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            collect(field, format!("{path}/{name}"), all);
        }
        for key in ["items", "additionalProperties"] {
            if schema[key].is_object() || schema[key] == true {
                collect(&schema[key], format!("{path} {key}"), all);
            }
        }
        all.extend((schema[KEEPS_UNKNOWN] == true).then(|| format!("{path} any")));
        let values = schema["enum"].as_array().into_iter().flatten();
        all.extend(values.map(|value| format!("{path}={value}")));
        all.insert(path);
    }
    let mut all = BTreeSet::new();
    for version in versions(crd) {
        collect(&version["schema"]["openAPIV3Schema"], version["name"].to_string(), &mut all);
    }
    all
}

/// The path of a field of `object` that the server would drop under `schema`. A key of a map is
/// data, and is shown as `*`.
pub fn lost_field(object: &Value, schema: &Value) -> Option<String> {
    fn find(value: &Value, schema: &Value, is_resource: bool, is_open: bool) -> Option<String> {
        let is_open = is_open || schema[KEEPS_UNKNOWN] == true;
        if let Value::Array(items) = value {
            let mut lost = items.iter().filter_map(|it| find(it, &schema["items"], false, is_open));
            return lost.next().map(|path| format!("[]{path}"));
        }
        let is_resource = is_resource || schema["x-kubernetes-embedded-resource"] == true;
        let others = &schema["additionalProperties"];
        value.as_object()?.iter().find_map(|(name, value)| match schema["properties"].get(name) {
            _ if is_resource && matches!(&**name, "apiVersion" | "kind" | "metadata") => None,
            Some(field) => find(value, field, false, false).map(|path| format!(".{name}{path}")),
            None if others.is_object() || *others == true => {
                find(value, others, false, false).map(|path| format!(".*{path}"))
            }
            None => (!is_open).then(|| format!(".{name}")),
        })
    }
    find(object, schema, true, false)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn crd(release: &str, spec: &Value) -> Value {
        let schema = json!({"openAPIV3Schema": {"properties": {"spec": spec}}});
        let labels = json!({"app.kubernetes.io/version": release});
        json!({"metadata": {"labels": labels}, "spec": {"versions": [{"name": "v1", "schema": schema}]}})
    }

    #[test]
    fn a_copy_is_older_by_its_release_or_else_by_what_it_declares() {
        let [a, b, both] = [json!({"a": {}}), json!({"b": {}}), json!({"a": {}, "b": {}})]
            .map(|fields| json!({"items": {"properties": fields}}));
        let [one, two] = [json!({"enum": [1]}), json!({"enum": [1, 2]})];
        let described = json!({"enum": [1], "description": "One"});
        for (copy, other, order) in [
            (crd("", &a), crd("", &both), Ordering::Less),
            (crd("", &one), crd("1.0", &two), Ordering::Less),
            (crd("", &json!({})), crd("", &json!({KEEPS_UNKNOWN: true})), Ordering::Less),
            (crd("v1.9.0-rc.1", &both), crd("1.10.0", &a), Ordering::Less),
            (crd("", &a), crd("", &b), Ordering::Equal),
            (crd("1.0", &one), crd("1.0", &described), Ordering::Equal),
        ] {
            let orders = [compare(&copy, &other).order(), compare(&other, &copy).order()];
            assert_eq!(orders, [order, order.reverse()], "{copy} and {other}");
        }
    }

    #[test]
    fn a_field_is_lost_where_the_server_would_prune_it() {
        let closed = json!({"properties": {"a": {}}});
        let schema = json!({"properties": {
            "list": {"items": closed},
            "map": {"additionalProperties": closed},
            "open": {KEEPS_UNKNOWN: true, "properties": {"closed": closed}},
            "embedded": {"x-kubernetes-embedded-resource": true},
        }});
        for (object, lost) in [
            (json!({"kind": "A", "metadata": {"name": "a"}, "list": [{"a": 1}]}), None),
            (json!({"open": {"b": {"c": 1}}, "embedded": {"metadata": {"name": "a"}}}), None),
            (json!({"status": {}}), Some(".status")),
            (json!({"list": [{"a": 1}, {"kind": 1}]}), Some(".list[].kind")),
            (json!({"map": {"key": {"b": 1}}}), Some(".map.*.b")),
            (json!({"open": {"closed": {"b": 1}}}), Some(".open.closed.b")),
        ] {
            assert_eq!(lost_field(&object, &schema).as_deref(), lost, "{object}");
        }
    }
}

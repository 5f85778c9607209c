//! The APIs of a cluster as a chart sees them, in the form of aggregated discovery.

use std::fmt;

use freshet_apply::{ApiError, Client};
use freshet_manifest::CrdSummary;
use serde_json::{Value, json};

/// The groups of a cluster, each with its versions and resources.
#[derive(Clone, Default)]
pub struct Apis {
    groups: Vec<Value>,
}

/// A kind in one version.
#[derive(Clone, Copy)]
pub struct Kind<'a> {
    pub group: &'a str,
    pub version: &'a str,
    pub name: &'a str,
    pub plural: &'a str,
    pub namespaced: bool,
}

impl<'a> Kind<'a> {
    fn of(group: &'a str, version: &'a str, resource: &'a Value) -> Self {
        Self {
            group,
            version,
            name: text(&resource["responseKind"]["kind"]),
            plural: text(&resource["resource"]),
            namespaced: resource["scope"] == "Namespaced",
        }
    }
}

/// Records have this text.
impl fmt::Display for Kind<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.group, self.version, self.name)
    }
}

impl Apis {
    pub async fn read(client: &Client) -> Result<Self, ApiError> {
        let (core, named) = tokio::try_join!(client.discover("/api"), client.discover("/apis"))?;
        let mut groups = Vec::new();
        for mut list in [core, named] {
            groups.append(
                list.get_mut("items").and_then(Value::as_array_mut).ok_or(ApiError::Malformed)?,
            );
        }
        // An APIService that is down keeps its last kinds. Without them, a render would lose objects.
        for version in groups.iter_mut().flat_map(|group| items_mut(group, "versions")) {
            if version["resources"].is_array() {
                version["freshness"] = "Current".into();
            }
        }
        Ok(Self { groups })
    }

    /// The answer to `/api` if `is_core`, and else to `/apis`.
    pub fn document(&self, is_core: bool) -> Value {
        let is_wanted = |group: &&Value| text(&group["metadata"]["name"]).is_empty() == is_core;
        let items: Vec<_> = self.groups.iter().filter(is_wanted).collect();
        json!({"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList", "items": items})
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind<'_>> {
        self.groups.iter().flat_map(|group| {
            let name = text(&group["metadata"]["name"]);
            items(group, "versions").flat_map(move |version| {
                items(version, "resources")
                    .map(move |it| Kind::of(name, text(&version["version"]), it))
            })
        })
    }

    /// Removes the other kinds, and each version that is then empty.
    pub fn retain(&mut self, keep: impl Fn(Kind<'_>) -> bool) {
        for group in &mut self.groups {
            let name = text(&group["metadata"]["name"]).to_owned();
            let Some(Value::Array(versions)) = group.get_mut("versions") else { continue };
            versions.retain_mut(|version| {
                let number = text(&version["version"]).to_owned();
                let Some(Value::Array(resources)) = version.get_mut("resources") else {
                    return true;
                };
                resources.retain(|resource| keep(Kind::of(&name, &number, resource)));
                !resources.is_empty()
            });
        }
    }

    /// Adds the kind of a CRD that is about to be installed. Returns whether it was new.
    pub fn add(&mut self, crd: &CrdSummary) -> bool {
        if self.kinds().any(|it| it.group == crd.group && it.name == crd.kind) {
            return false;
        }
        let empty = json!({"metadata": {"name": crd.group}});
        let group = find_or_add(&mut self.groups, "/metadata/name", empty);
        for number in &crd.versions {
            let empty = json!({"version": number, "freshness": "Current"});
            let version = with_list(group, "versions", |all| find_or_add(all, "/version", empty));
            let resource = json!({
                "resource": crd.plural,
                "responseKind": {"group": crd.group, "version": number, "kind": crd.kind},
                "scope": if crd.namespaced { "Namespaced" } else { "Cluster" },
                "verbs": ["get", "list"],
            });
            if let Some(version) = version {
                with_list(version, "resources", |all| all.push(resource));
            }
        }
        true
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items<'a>(parent: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    parent[key].as_array().into_iter().flatten()
}

fn items_mut<'a>(
    parent: &'a mut Value,
    key: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Calls `change` on the list under `key`, which is made if it is missing.
fn with_list<'a, T>(
    parent: &'a mut Value,
    key: &str,
    change: impl FnOnce(&'a mut Vec<Value>) -> T,
) -> Option<T> {
    parent.as_object_mut()?.entry(key).or_insert(json!([])).as_array_mut().map(change)
}

/// The element that has the same value at `pointer` as `new`.
fn find_or_add<'a>(list: &'a mut Vec<Value>, pointer: &str, new: Value) -> &'a mut Value {
    match list.iter().position(|it| it.pointer(pointer) == new.pointer(pointer)) {
        Some(index) => &mut list[index],
        None => list.push_mut(new),
    }
}

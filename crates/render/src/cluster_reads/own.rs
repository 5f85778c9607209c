//! Tells the objects and APIs that a Component has put into a cluster from all others. No I/O.

use std::collections::BTreeSet;

use freshet_apply::Owner;
use freshet_manifest::{CrdSummary, Object};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Query;

/// The kinds for which a controller makes other objects, such as Pods.
const PARENT_KINDS: [&str; 7] =
    ["CronJob", "DaemonSet", "Deployment", "Job", "ReplicaSet", "Service", "StatefulSet"];

/// What belongs to one Component. Records store it, so keep the field names.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OwnObjects {
    /// The Component's UID. The objects of earlier revisions have it in their owner mark.
    owner: String,
    /// The kind, the namespace and the name of each object and hook.
    objects: BTreeSet<(String, String, String)>,
    /// The group and the kind of each CRD. For an APIService the kind is empty.
    apis: BTreeSet<(String, String)>,
}

impl OwnObjects {
    /// `namespace` is that of the objects that name none.
    pub fn new(owner: &str, objects: &[Object], namespace: &str) -> Self {
        let identity = |object: &Object| {
            let id = object.id();
            (id.kind.clone(), id.namespace.as_deref().unwrap_or(namespace).into(), id.name.clone())
        };
        let api = |object: &Object| {
            if object.id().is("apiregistration.k8s.io", "APIService") {
                return Some((object.body()["spec"]["group"].as_str()?.into(), String::new()));
            }
            CrdSummary::of(object).map(|crd| (crd.group, crd.kind))
        };
        Self {
            owner: owner.into(),
            objects: objects.iter().map(identity).collect(),
            apis: objects.iter().filter_map(api).collect(),
        }
    }

    /// Forgets the objects that cannot matter to a lookup of `kinds`.
    pub(super) fn of_kinds(mut self, kinds: &BTreeSet<&str>) -> Self {
        let is_parent = |kind: &str| !kinds.is_empty() && PARENT_KINDS.contains(&kind);
        self.objects.retain(|(kind, ..)| kinds.contains(&**kind) || is_parent(kind));
        self
    }

    pub(super) fn defines(&self, group: &str, kind: &str) -> bool {
        self.apis.iter().any(|own| own.0 == group && (own.1 == kind || own.1.is_empty()))
    }

    /// Whether `query` asks for one object, and that is an own one.
    pub(super) fn is_named_by(&self, query: &Query) -> bool {
        let namespace = query.namespace.as_deref();
        query.name.as_ref().is_some_and(|name| self.lists(&query.kind, namespace, name))
    }

    /// Whether `object`, which `query` has found, is an own one, or was made for an own workload.
    pub(super) fn has(&self, query: &Query, object: &Value) -> bool {
        let metadata = &object["metadata"];
        let namespace = metadata["namespace"].as_str();
        let is_own_parent = |parent: &Value| {
            let kind = parent["kind"].as_str().unwrap_or_default();
            let name = parent["name"].as_str().unwrap_or_default();
            // A ReplicaSet has the name of its Deployment and a suffix, as a CronJob's Job does.
            let stem = name.rsplit_once('-').map_or(name, |(stem, _)| stem);
            PARENT_KINDS.contains(&kind) && self.lists(kind, namespace, name)
                || kind == "ReplicaSet" && self.lists("Deployment", namespace, stem)
                || kind == "Job" && self.lists("CronJob", namespace, stem)
        };
        Owner::of(object).is_some_and(|owner| owner.uid == self.owner)
            || metadata["name"].as_str().is_some_and(|it| self.lists(&query.kind, namespace, it))
            || metadata["ownerReferences"].as_array().into_iter().flatten().any(is_own_parent)
    }

    fn lists(&self, kind: &str, namespace: Option<&str>, name: &str) -> bool {
        self.objects.iter().any(|own| {
            own.0 == kind && own.2 == name && namespace.is_none_or(|namespace| own.1 == namespace)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::object;

    #[test]
    fn what_is_rendered_marked_or_made_for_a_workload_is_own() {
        let rendered = [
            object("apps/v1", "Deployment", "web", &Value::Null),
            object("v1", "Pod", "hook", &Value::Null),
        ];
        let own = OwnObjects::new("uid", &rendered, "shop").of_kinds(&["Pod"].into());
        let query = json!({"group": "", "version": "v1", "plural": "pods", "kind": "Pod"});
        let query = serde_json::from_value(query).unwrap();
        let child_of = |name| json!([{"kind": "ReplicaSet", "name": name}]);
        for (metadata, is_own) in [
            (json!({"namespace": "shop", "name": "hook"}), true),
            (json!({"namespace": "other", "name": "hook"}), false),
            (json!({"labels": {"freshet.dev/owner": "uid"}}), true),
            (json!({"labels": {"freshet.dev/owner": "another"}}), false),
            (json!({"namespace": "shop", "ownerReferences": child_of("web-5d4f")}), true),
            (json!({"namespace": "shop", "ownerReferences": child_of("web-db-5d4f")}), false),
        ] {
            assert_eq!(own.has(&query, &json!({"metadata": metadata})), is_own, "{metadata}");
        }
    }
}

//! Finds the objects that a takeover may change: those that belong to a Component, or that an old
//! object has a hold on.

use std::collections::BTreeSet;

use freshet_api::DeliveryTool;
use freshet_apply::{ApiError, Cluster, Owner, ServedKind, managed_fields_without_tool};
use freshet_manifest::ObjectId;
use serde_json::{Value, json};

use crate::fields::{entries, given, group_of, items, label, object_id, text};
use crate::kind::OldKind;
use crate::relations::MARKS;

/// Crossplane puts this finalizer, with an Object's UID after it, on what the Object refers to.
pub const REFERRED_BY: &str = "kubernetes.crossplane.io/referred-by-object-";
const TOOLS: [DeliveryTool; 5] = [
    DeliveryTool::ArgoCd,
    DeliveryTool::Crossplane,
    DeliveryTool::Flux,
    DeliveryTool::Helm,
    DeliveryTool::Operator,
];

pub struct ScannedObject {
    pub id: ObjectId,
    pub path: String,
    /// The UID of the Component that owns the object.
    pub component: Option<String>,
    /// The UIDs of the old objects in the object's ownerReferences.
    pub old_owners: Vec<Value>,
    /// The tools that appear in the object's managedFields.
    pub tools: Vec<DeliveryTool>,
    /// An object with only those labels and annotations that are marks of the tools.
    pub marks: Value,
    /// Whether the object is among the manifests of a Cluster API provider.
    pub is_of_provider: bool,
    /// The finalizers that begin with [`REFERRED_BY`].
    pub finalizers: Vec<String>,
    /// Those of them whose Object does not exist.
    pub stale_finalizers: Vec<String>,
}

/// Lists the metadata of every kind, because the garbage collector follows ownerReferences from any
/// kind.
pub async fn scan_cluster(
    cluster: &Cluster,
    kinds: &[ServedKind],
) -> Result<Vec<ScannedObject>, ApiError> {
    let (mut all, mut of_objects) = (Vec::new(), BTreeSet::new());
    for ServedKind { kind, resource, verbs, .. } in kinds {
        if kind == "Event"
            || !["list", "patch"].iter().all(|verb| verbs.iter().any(|own| own == verb))
        {
            continue;
        }
        for metadata in cluster.client().list_metadata(&resource.collection(None), "").await? {
            if kind == "Object" {
                of_objects.insert(format!("{REFERRED_BY}{}", text(&metadata["uid"])));
            }
            let id = object_id(
                &resource.group,
                kind,
                given(&metadata["namespace"]),
                text(&metadata["name"]),
            );
            let path = resource.object(id.namespace.as_deref(), &id.name);
            all.extend(scanned(id, path, &json!({"metadata": metadata})));
        }
    }
    for object in &mut all {
        object.stale_finalizers =
            object.finalizers.iter().filter(|it| !of_objects.contains(*it)).cloned().collect();
    }
    Ok(all)
}

fn scanned(id: ObjectId, path: String, object: &Value) -> Option<ScannedObject> {
    let metadata = &object["metadata"];
    let is_old = |it: &&Value| {
        OldKind::named(group_of(text(&it["apiVersion"])), text(&it["kind"])).is_some()
    };
    let old_owners: Vec<_> = items(&metadata["ownerReferences"])
        .iter()
        .filter(is_old)
        .map(|it| it["uid"].clone())
        .collect();
    let finalizers =
        items(&metadata["finalizers"]).iter().map(text).filter(|it| it.starts_with(REFERRED_BY));
    let finalizers: Vec<_> = finalizers.map(Into::into).collect();
    let component = Owner::of(object).map(|owner| owner.uid);
    let marks = |map: &str| -> Value {
        let own = entries(&metadata[map]).filter(|(key, _)| MARKS.contains(&key.as_str()));
        own.map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    (component.is_some() || !old_owners.is_empty() || !finalizers.is_empty()).then(|| ScannedObject {
        tools: TOOLS.into_iter().filter(|it| managed_fields_without_tool(object, it.name()).is_some()).collect(),
        marks: json!({"metadata": {"labels": marks("labels"), "annotations": marks("annotations")}}),
        is_of_provider: label(object, "cluster.x-k8s.io/provider").is_some(),
        stale_finalizers: Vec::new(),
        id,
        path,
        component,
        old_owners,
        finalizers,
    })
}

//! Finds the objects that a takeover may change: those that belong to a Component or to an old
//! object.

use freshet_api::DeliveryTool;
use freshet_apply::{ApiError, Cluster, Owner, ServedKind, managed_fields_without_tool};
use freshet_manifest::{Concealed, ObjectId};
use serde_json::{Value, json};

use crate::Tool;

pub struct ScannedObject {
    pub id: ObjectId,
    pub path: String,
    /// The UID of the Component that owns the object.
    pub component: Option<String>,
    /// The UIDs of the old objects in the object's ownerReferences.
    pub old_owners: Vec<Value>,
    /// The tools that appear in the object's managedFields.
    pub tools: Vec<DeliveryTool>,
}

/// Lists the metadata of every kind, because the garbage collector follows ownerReferences from any
/// kind.
pub async fn scan_cluster(
    cluster: &Cluster,
    kinds: &[ServedKind],
) -> Result<Vec<ScannedObject>, ApiError> {
    let mut all = Vec::new();
    for ServedKind { kind, resource, verbs, .. } in kinds {
        if kind == "Event"
            || !["list", "patch"].iter().all(|verb| verbs.iter().any(|own| own == verb))
        {
            continue;
        }
        for metadata in cluster.client().list_metadata(&resource.collection(None), "").await? {
            let text = |field: &str| metadata[field].as_str().map(str::to_owned);
            let (namespace, name) = (text("namespace"), text("name").unwrap_or_default());
            let owners = metadata["ownerReferences"].as_array().into_iter().flatten();
            let old_owners: Vec<_> =
                owners.filter(|it| is_old(it)).map(|it| it["uid"].clone()).collect();
            let object = json!({"metadata": metadata});
            let component = Owner::of(&object).map(|owner| owner.uid);
            if component.is_some() || !old_owners.is_empty() {
                all.push(ScannedObject {
                    path: resource.object(namespace.as_deref(), &name),
                    id: ObjectId {
                        group: resource.group.to_string(),
                        kind: kind.clone(),
                        namespace,
                        name,
                        concealed: Concealed::default(),
                    },
                    tools: [DeliveryTool::Operator, DeliveryTool::Crossplane, DeliveryTool::Flux]
                        .into_iter()
                        .filter(|tool| managed_fields_without_tool(&object, tool.name()).is_some())
                        .collect(),
                    component,
                    old_owners,
                });
            }
        }
    }
    Ok(all)
}

fn is_old(owner: &Value) -> bool {
    let text = |field: &str| owner[field].as_str().unwrap_or_default();
    Tool::of(text("apiVersion").split('/').next().unwrap_or_default(), text("kind")).is_some()
}

//! The objects of a cluster that a takeover may concern, whatever their kind.

use freshet_api::DeliveryTool;
use freshet_apply::{ApiError, Cluster, Owner, Served, without_tool};
use freshet_manifest::{Concealed, ObjectId};
use serde_json::{Value, json};

use crate::Tool;

pub struct Counted {
    pub id: ObjectId,
    pub path: String,
    /// The UID of its Component.
    pub component: Option<String>,
    /// The UIDs of the old objects that its ownerReferences name.
    pub old_owners: Vec<Value>,
    /// The tools that have a field of it.
    pub tools: Vec<DeliveryTool>,
}

/// It lists metadata alone. The garbage collector follows an ownerReference from any kind, so every
/// kind is asked.
pub async fn take(cluster: &Cluster, kinds: &[Served]) -> Result<Vec<Counted>, ApiError> {
    let mut all = Vec::new();
    for Served { kind, resource, verbs, .. } in kinds {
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
                all.push(Counted {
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
                        .filter(|tool| without_tool(&object, tool.name()).is_some())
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

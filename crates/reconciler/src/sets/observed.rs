//! A ComponentSet as the API server last showed it.

use std::collections::BTreeMap;

use freshet_api::{
    APPROVE_PRUNE_ANNOTATION, ComponentSetSpec, ComponentSetStatus, REFRESH_ANNOTATION,
};
use freshet_lifecycle::unreadable_spec;
use freshet_reason::Fault;
use freshet_sets::SetIdentity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

pub struct ObservedSet {
    pub identity: SetIdentity,
    pub uid: String,
    pub labels: BTreeMap<String, String>,
    pub generation: i64,
    pub resource_version: u64,
    pub approved_prune: Option<String>,
    pub refresh: Option<String>,
    pub is_deleted: bool,
    pub spec: Result<ComponentSetSpec, Fault>,
    pub status: ComponentSetStatus,
}

impl ObservedSet {
    /// The members get those labels of the set that the reconciler's `selector` names.
    pub fn new(object: &Value, selector: &str) -> Self {
        let metadata = ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default();
        let mut annotations = metadata.annotations.unwrap_or_default();
        let labels = metadata.labels.unwrap_or_default();
        let mut inherited_labels = labels.clone();
        inherited_labels
            .retain(|key, _| selector.split([',', ' ', '=', '!', '(']).any(|it| it == key));
        Self {
            identity: SetIdentity {
                namespace: metadata.namespace.unwrap_or_default(),
                name: metadata.name.unwrap_or_default(),
                inherited_labels,
            },
            uid: metadata.uid.unwrap_or_default(),
            labels,
            generation: metadata.generation.unwrap_or_default(),
            resource_version: version_of(object),
            approved_prune: annotations.remove(APPROVE_PRUNE_ANNOTATION),
            refresh: annotations.remove(REFRESH_ANNOTATION),
            is_deleted: metadata.deletion_timestamp.is_some(),
            spec: ComponentSetSpec::deserialize(&object["spec"]).map_err(|_| unreadable_spec()),
            status: ComponentSetStatus::deserialize(&object["status"]).unwrap_or_default(),
        }
    }

    /// The ServiceAccount that the generator acts as.
    pub fn account(&self) -> Option<&str> {
        let spec = self.spec.as_ref().ok()?;
        let of_template = spec.template.spec.get("serviceAccountName").and_then(Value::as_str);
        spec.service_account_name.as_deref().or(of_template.filter(|it| !it.contains("{{")))
    }
}

pub fn version_of(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().and_then(|it| it.parse().ok()).unwrap_or(0)
}

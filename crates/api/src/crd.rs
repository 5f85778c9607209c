use kube::CustomResourceExt;

use crate::Component;

pub const CRD_NAME: &str = "components.freshet.dev";

/// The CustomResourceDefinition, as JSON.
pub fn crd() -> serde_json::Value {
    serde_json::json!(Component::crd())
}

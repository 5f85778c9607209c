use kube::CustomResourceExt;
use serde::Serialize;

use crate::Component;

pub fn crd()
-> k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition {
    Component::crd()
}

/// YAML that kubectl reads back as the same value.
pub fn to_yaml(value: &impl Serialize) -> Result<String, serde_saphyr::ser::Error> {
    serde_saphyr::to_string(value)
}

//! The part of a spec that says how a Helm chart is rendered.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::KeyReference;
use crate::schema::{DNS_SUBDOMAIN, any_mapping};

/// How a chart is rendered.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmRelease {
    /// The Helm release name, which templates see as .Release.Name. Defaults to the Component's
    /// name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 53), regex(pattern = *DNS_SUBDOMAIN))]
    pub name: Option<String>,

    /// Values for the chart. These values override the values from `valuesFrom`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_mapping")]
    pub values: Map<String, Value>,

    /// Values files from Secrets and ConfigMaps. A later file overrides an earlier file. A change
    /// to a file takes effect at once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub values_from: Vec<ValuesSource>,
}

/// One values file. Set exactly one of `secretRef` and `configMapRef`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.secretRef) != has(self.configMapRef)").message("set exactly one of secretRef and configMapRef"))]
#[serde(rename_all = "camelCase")]
pub struct ValuesSource {
    /// The Secret, and its key, that holds the values file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<KeyReference>,

    /// The ConfigMap, and its key, that holds the values file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_ref: Option<KeyReference>,
}

//! The part of a spec that says when objects are healthy.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::Selector;

const NEEDS_CONTENT: &str = "a Secret or a ConfigMap cannot have a health rule, \
    because Freshet watches only the metadata of these kinds";

/// How the health of the objects is judged.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthChecks {
    /// Rules in CEL, as in Flux's healthCheckExprs. A rule replaces Freshet's own rule for its kind,
    /// for the Component's objects and for the objects of `dependsOn`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub rules: Vec<HealthRule>,

    /// Objects that count as healthy once they are applied, whatever they report. An object must
    /// match every field that an entry sets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub ignore: Vec<Selector>,
}

/// The health of one kind. Each top-level field of an object, such as `status`, is a variable. The
/// first true expression of `inProgress`, `failed` and `current` decides. If none is true, the
/// object is in progress.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new(
    "self.apiVersion != 'v1' || !has(self.kind) || !(self.kind in ['Secret', 'ConfigMap'])"
).message(NEEDS_CONTENT))]
#[serde(rename_all = "camelCase")]
pub struct HealthRule {
    /// The API version of the objects, such as cert-manager.io/v1. The rule applies to every
    /// version of that group.
    #[schemars(length(max = 320), regex(pattern = r"^([^/]+/[^/]+|v[0-9][a-z0-9]*)$"))]
    pub api_version: String,

    /// The kind of the objects. By default, the rule applies to each kind of the group that has no
    /// rule of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub kind: Option<String>,

    /// An expression that is true when the object is healthy, such as `status.phase == 'Up'`.
    #[schemars(length(min = 1, max = 4096))]
    pub current: String,

    /// An expression that is true while the object is in progress.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub in_progress: Option<String>,

    /// An expression that is true when the object has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub failed: Option<String>,
}

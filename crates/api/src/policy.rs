//! The parts of a spec that say what Freshet may do.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Drift {
    /// Repair, or only Report in the Drifted condition.
    pub mode: DriftMode,
    /// Remove or Keep what a person added with kubectl edit, patch, apply, replace or set.
    pub added_fields: AddedFields,
    /// Fields that are sent at creation, and then left to others.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub ignore: Vec<IgnoreRule>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DriftMode {
    #[default]
    Repair,
    Report,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AddedFields {
    #[default]
    Remove,
    Keep,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IgnoreRule {
    /// The objects that match each part that is set.
    #[serde(default)]
    pub target: Selector,
    /// JSON pointers, such as /spec/replicas.
    #[schemars(
        length(min = 1, max = 100),
        inner(length(max = 512), regex(pattern = "^(/[^/]+)+$"))
    )]
    pub paths: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Selector {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Prune {
    /// Whether objects that leave the source are deleted.
    pub enabled: bool,
    /// Deleting more than this share of the objects, and more than five, waits for approval.
    #[schemars(range(min = 0, max = 100))]
    pub max_percent: u8,
}

impl Default for Prune {
    fn default() -> Self {
        Self { enabled: true, max_percent: 50 }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Orphan,
    Delete,
}

/// A Component; or, with `apiVersion` and `kind`, any object.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.apiVersion) == has(self.kind)").message("set both apiVersion and kind, or neither"))]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^([a-z0-9][-.a-z0-9]*/)?[a-z0-9]+$"))]
    pub api_version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[schemars(regex(pattern = "^[^./%][^/%]*$"))]
    pub name: String,
    /// Defaults to the Component's. Only a Component in a trusted namespace may name another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *crate::spec::DNS_LABEL))]
    pub namespace: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeliveryTool {
    #[serde(rename = "ArgoCD")]
    ArgoCd,
    #[serde(rename = "ClusterAPIOperator")]
    Operator,
    Crossplane,
    Flux,
    Helm,
}

impl DeliveryTool {
    /// As messages call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::ArgoCd => "Argo CD",
            Self::Operator => "Cluster API Operator",
            Self::Crossplane => "Crossplane",
            Self::Flux => "Flux",
            Self::Helm => "Helm",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Revisions {
    /// Follow applies new bytes at once. With Approve each new digest, the first too, waits for
    /// freshet approve.
    pub policy: RevisionPolicy,
    /// Exactly this digest, whatever the source has by now. It needs no approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^sha256:[0-9a-f]{64}$"))]
    pub pin: Option<String>,
    /// Go back to the last healthy revision when a new one is not healthy within `timeout`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rollback_on_failure: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RevisionPolicy {
    #[default]
    Follow,
    Approve,
}

//! The parts of a spec that say what Freshet may do.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What to do when an object in the cluster differs from its manifest.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Drift {
    /// Repair reverts drift. Report only shows it in the Drifted condition.
    pub mode: DriftMode,
    /// Whether to Remove or Keep fields that someone added with kubectl edit, patch, apply, replace
    /// or set.
    pub added_fields: AddedFields,
    /// Fields that Freshet sets when it creates an object, and then leaves to others.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub ignore: Vec<IgnoreRule>,
}

/// Whether drift is repaired.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DriftMode {
    /// Revert the change.
    #[default]
    Repair,
    /// Show the change in the Drifted condition, and leave it.
    Report,
}

/// What happens to fields that someone added with kubectl.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AddedFields {
    /// They are drift, and a repair removes them.
    #[default]
    Remove,
    /// They are not drift.
    Keep,
}

/// Fields whose drift is ignored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IgnoreRule {
    /// Selects the objects that match every field that is set.
    #[serde(default)]
    pub target: Selector,
    /// JSON pointers, such as /spec/replicas.
    #[schemars(
        length(min = 1, max = 100),
        inner(length(max = 512), regex(pattern = "^(/[^/]+)+$"))
    )]
    pub paths: Vec<String>,
}

/// Selects the objects that match every field that is set, exactly.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Selector {
    /// The API group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The object's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The object's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// What to do about objects that leave the source.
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

/// What happens to a Component's objects when the Component is deleted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    /// The objects stay in the cluster.
    #[default]
    Orphan,
    /// The objects are deleted.
    Delete,
}

/// An object that must be healthy first. It is a Component, unless `apiVersion` and `kind` are set.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.apiVersion) == has(self.kind)").message("set both apiVersion and kind, or neither"))]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    /// The object's apiVersion. Set it together with `kind`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^([a-z0-9][-.a-z0-9]*/)?[a-z0-9]+$"))]
    pub api_version: Option<String>,
    /// The object's kind. Set it together with `apiVersion`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The object's name.
    #[schemars(regex(pattern = "^[^./%][^/%]*$"))]
    pub name: String,
    /// Defaults to the Component's namespace. Only a Component in a trusted namespace may name
    /// another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *crate::schema::DNS_LABEL))]
    pub namespace: Option<String>,
}

/// The tool to take objects over from. Only its fields are taken. The fields of kubectl and of other
/// tools stay.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeliveryTool {
    /// Argo CD.
    #[serde(rename = "ArgoCD")]
    ArgoCd,
    /// Cluster API Operator.
    #[serde(rename = "ClusterAPIOperator")]
    Operator,
    /// Crossplane.
    Crossplane,
    /// Flux.
    Flux,
    /// Helm.
    Helm,
}

impl DeliveryTool {
    /// The tool's name in messages.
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

/// Which revisions are applied.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Revisions {
    /// Follow applies new content at once. With Approve, each new digest waits for `freshet
    /// approve`, including the first.
    pub policy: RevisionPolicy,
    /// Applies exactly this digest, whatever the source has now. A pinned digest needs no approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^sha256:[0-9a-f]{64}$"))]
    pub pin: Option<String>,
    /// Rolls back to the last healthy revision when a new revision is not healthy within `timeout`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rollback_on_failure: bool,
}

/// When a new revision is applied.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RevisionPolicy {
    /// At once.
    #[default]
    Follow,
    /// After `freshet approve`.
    Approve,
}

//! The parts of a spec that say what Freshet may do.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Follow, Window};

/// What to do when an object in the cluster differs from its manifest.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Drift {
    /// Repair reverts each change to an object. Report only shows the change in the Drifted
    /// condition. New revisions are applied in both modes.
    pub mode: DriftMode,
    /// What happens to a field that is not in the manifest, and that someone added with kubectl
    /// edit, patch, apply, replace or set. Remove treats the field as drift. Keep leaves the field.
    pub added_fields: AddedFields,
    /// Fields that Freshet sets only when it creates an object. Afterwards the fields keep their
    /// live values, also through new revisions. Use this for fields that an autoscaler sets.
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
    /// The objects that the rule applies to. An object must match every field that is set. By
    /// default, the rule applies to all objects.
    #[serde(default)]
    pub target: Selector,
    /// The fields to ignore, as JSON pointers such as /spec/replicas.
    #[schemars(
        length(min = 1, max = 100),
        inner(length(max = 512), regex(pattern = "^(/[^/]+)+$"))
    )]
    pub paths: Vec<String>,
}

/// Selects the objects that match every field that is set, exactly.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Selector {
    /// The exact API group of the objects, such as apps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The exact kind of the objects, such as Deployment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The exact namespace of the objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The exact name of the objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// What to do about objects that leave the source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Prune {
    /// If true, Freshet deletes objects that were removed from the source.
    pub enabled: bool,
    /// A percentage, from 0 to 100. If a revision would delete more than this share of the objects,
    /// and also more than five objects, the deletions wait for `freshet approve --prune`.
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

/// An object that must be ready first. The object is a Component, unless `apiVersion` and `kind`
/// are set.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.apiVersion) == has(self.kind)").message("set both apiVersion and kind, or neither"))]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    /// The apiVersion of the dependency, such as apps/v1. Leave out `apiVersion` and `kind` to
    /// depend on a Component.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^([a-z0-9][-.a-z0-9]*/)?[a-z0-9]+$"))]
    pub api_version: Option<String>,
    /// The kind of the dependency, such as Deployment. Defaults to Component. A Component must be
    /// Ready for its current generation. Any other object must be healthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The name of the dependency.
    #[schemars(regex(pattern = "^[^./%][^/%]*$"))]
    pub name: String,
    /// The namespace of the dependency. Defaults to the Component's namespace. Only a Component in
    /// a trusted namespace may name another namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *crate::schema::DNS_LABEL))]
    pub namespace: Option<String>,
}

/// Limits a takeover to the fields that this tool set. Fields that kubectl or another tool set are
/// kept. By default, Freshet takes over the fields of kubectl and of all these tools.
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
    /// Follow applies new content at once. Approve makes each new digest wait for `freshet
    /// approve`, including the first digest.
    pub policy: RevisionPolicy,
    /// A full digest, as sha256: and 64 hex digits. Freshet applies the content with this digest,
    /// even if the source has newer content. A pinned digest needs no approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^sha256:[0-9a-f]{64}$"))]
    pub pin: Option<String>,
    /// If true, Freshet rolls back to the last healthy revision when a new revision does not become
    /// healthy within `timeout`. Defaults to false.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rollback_on_failure: bool,
    /// Applies new content only after it has been healthy in another Component. A pin overrides this
    /// field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follow: Option<Follow>,
    /// The times at which a new revision may begin. Repairs and rollbacks do not wait for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub windows: Vec<Window>,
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

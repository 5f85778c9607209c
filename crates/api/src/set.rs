//! The spec of a ComponentSet.

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::schema::{DNS_LABEL, DNS_SUBDOMAIN, DURATION, any_mapping};
use crate::{ComponentSetStatus, Interval, LabelSelector, MemberTemplate, Source};

/// Which Components there are, and how a change moves through them.
#[derive(CustomResource, Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[kube(
    group = "freshet.dev",
    version = "v1alpha1",
    kind = "ComponentSet",
    namespaced,
    status = "ComponentSetStatus",
    category = "freshet",
    doc = "A ComponentSet makes one Component from a template for each entry of a list, each cluster or each folder, and moves a change through them wave by wave.",
    validation = Rule::new("size(self.metadata.name) <= 63").message("the name must have at most 63 characters, because it is the value of a label"),
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Members", "type": "integer", "jsonPath": ".status.members"}"#,
    printcolumn = r#"{"name": "Status", "type": "string", "jsonPath": ".status.summary"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ComponentSetSpec {
    /// Where the entries come from. Each entry gives one Component, a member of the set.
    pub for_each: ForEach,

    /// The Component to make for each entry. `{{name}}` stands for the entry's field `name`.
    pub template: MemberTemplate,

    /// The order in which a change reaches the members. By default, it reaches all at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<SetRollout>,

    /// What happens to a member whose entry is gone. By default, the member stays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prune: Option<SetPrune>,

    /// The ServiceAccount that lists the clusters, or reads the credentials of `folders.source`.
    /// Defaults to the `serviceAccountName` of the template, unless that has a placeholder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub service_account_name: Option<String>,

    /// If true, the set creates, changes and deletes no member, and promotes nothing. The members
    /// still repair drift, and those of the first wave still follow their sources. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

/// A generator of entries. Set exactly one field.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new(
    "[has(self.list), has(self.clusters), has(self.folders)].filter(it, it).size() == 1"
).message("set exactly one of list, clusters and folders"))]
pub struct ForEach {
    /// The entries themselves. An entry may have any fields.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "entries")]
    pub list: Option<Vec<Map<String, Value>>>,

    /// One entry for each Cluster of Cluster API, and for each Secret with a kubeconfig.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<ClustersGenerator>,

    /// One entry for each folder of a source that matches a pattern.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folders: Option<FoldersGenerator>,
}

fn entries(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "array", "maxItems": 5000, "items": any_mapping(generator)})
}

/// Which clusters get a member.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClustersGenerator {
    /// The labels of the Clusters or Secrets. By default, all are selected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,

    /// Lists only this kind. By default, Freshet lists both kinds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<ClusterKind>,

    /// The namespace of the Clusters or Secrets. Defaults to the set's namespace. Only a set in a
    /// trusted namespace may name another namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub namespace: Option<String>,
}

/// A kind of object that stands for a cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ClusterKind {
    /// A Cluster of Cluster API.
    Cluster,
    /// A Secret with a kubeconfig.
    Secret,
}

/// Which folders get a member.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FoldersGenerator {
    /// The repository or archive, written as the `source` of a Component.
    pub source: Source,

    /// The folders, such as `apps/*`. `*` matches within one name, and `**` any number of folders.
    #[schemars(length(min = 1, max = 1024))]
    pub glob: String,

    /// Patterns like `glob`, for folders to leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(max = 1024)))]
    pub exclude: Vec<String>,
}

/// The order of a rollout.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SetRollout {
    /// A member belongs to the first wave that selects it. Members that no wave selects come last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub waves: Vec<Wave>,
}

/// Members that get a change together.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Wave {
    /// Matches the fields of the entry, the labels of its cluster, and the labels of the member. A
    /// wave with no selector has all the remaining members.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,

    /// How long every member of this wave must be healthy without a break before the next wave
    /// begins, such as 10m. By default, the next wave begins as soon as all are healthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub healthy_for: Option<Interval>,

    /// How many members may be changing or not ready at one time: a number, or a percentage such as
    /// 25%. A percentage is rounded down, but not below 1. By default, all change at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "number_or_percentage")]
    pub max_unavailable: Option<k8s_openapi::apimachinery::pkg::util::intstr::IntOrString>,
}

fn number_or_percentage(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({
        "x-kubernetes-int-or-string": true,
        "minimum": 1,
        "pattern": "^[1-9][0-9]{0,3}%?$",
    })
}

/// Whether a set deletes members.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SetPrune {
    /// If true, Freshet deletes a member whose entry is gone. The member's `deletionPolicy` says
    /// whether its objects go too. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enabled: bool,

    /// A percentage, from 0 to 100. If more than this share of the members would be deleted, the
    /// deletions wait for `freshet approve --prune`. Defaults to 50.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub max_percent: Option<u8>,
}

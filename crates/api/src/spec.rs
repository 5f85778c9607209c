use std::time::Duration;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ComponentStatus, DeletionPolicy, Dependency, Drift, HelmRelease, Prune, Source};

pub(crate) const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
pub(crate) const DNS_SUBDOMAIN: &str =
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

/// Where the objects come from, and how they are applied.
#[derive(CustomResource, Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[kube(
    group = "freshet.dev",
    version = "v1alpha1",
    kind = "Component",
    namespaced,
    status = "ComponentStatus",
    category = "freshet",
    doc = "A set of objects that Freshet keeps equal to what a source says now.",
    printcolumn = r#"{"name": "Fetched", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Fetched\")].status"}"#,
    printcolumn = r#"{"name": "Applied", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Applied\")].status"}"#,
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Objects", "type": "integer", "jsonPath": ".status.objects"}"#,
    printcolumn = r#"{"name": "Status", "type": "string", "jsonPath": ".status.summary"}"#,
    printcolumn = r#"{"name": "Digest", "type": "string", "priority": 1, "jsonPath": ".status.appliedRevision.digest"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ComponentSpec {
    pub source: Source,

    /// The folder or the file to use, inside an archive or a repository. Defaults to its root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub path: Option<String>,

    /// How a chart is rendered. A folder with a Chart.yaml is a chart, with this or without.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm_release: Option<HelmRelease>,

    /// The namespace of objects that name none. Defaults to the Component's own. It must exist, or
    /// be among the source's objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub target_namespace: Option<String>,

    /// The ServiceAccount, in the Component's namespace, to act as. Without one, a Component in a
    /// trusted namespace acts as the reconciler, and any other as `default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub service_account_name: Option<String>,

    /// What is done about changes in the cluster.
    #[serde(default)]
    pub drift: Drift,

    /// What is done about objects that leave the source.
    #[serde(default)]
    pub prune: Prune,

    /// Whether deleting the Component leaves its objects (Orphan) or deletes them (Delete).
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,

    /// Take objects that Helm, Flux, Argo CD, Crossplane or Cluster API Operator has marked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,

    /// What must be healthy before a new revision is applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub depends_on: Vec<Dependency>,

    /// How long objects may take to become healthy, or to be deleted with the Component.
    #[serde(default = "Interval::default_timeout")]
    #[schemars(length(max = 32), regex(pattern = r"^([0-9]{1,6}(ms|s|m|h))+$"))]
    pub timeout: Interval,

    /// Stops every write to the objects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    /// The object's name.
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub name: String,

    /// Defaults to the Component's. Only a Component in a trusted namespace may name another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub namespace: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval(pub String);

impl ComponentSpec {
    /// Those rules of the CRD that bear on what is rendered, for use without a cluster.
    pub fn check(&self) -> Result<(), String> {
        self.source.check()?;
        let is_label = |text: &str| {
            (1..=63).contains(&text.len())
                && text.trim_matches('-') == text
                && text.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        if self.target_namespace.as_deref().is_none_or(is_label) {
            Ok(())
        } else {
            Err("spec.targetNamespace: must be the name of a namespace".into())
        }
    }
}

impl Interval {
    pub fn default_timeout() -> Self {
        Self("5m".into())
    }

    pub fn duration(&self) -> Option<Duration> {
        humantime::parse_duration(&self.0).ok()
    }
}

impl Default for Interval {
    fn default() -> Self {
        Self("1m".into())
    }
}

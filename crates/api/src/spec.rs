use std::time::Duration;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ClusterApi, ComponentStatus, DeletionPolicy, DeliveryTool, Dependency, Drift, HelmRelease,
    Image, KeyReference, Kustomize, Patch, Prune, Revisions, Source, Variables,
};

const NEEDS_FILES: &str = "github needs assets, and gitlab files, unless clusterAPI is set";
const NEEDS_TARGET: &str = "forceNamespace needs targetNamespace";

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
#[x_kube(
    validation = Rule::new(
        "has(self.clusterAPI) || (!has(self.source.github) || has(self.source.github.assets)) \
         && (!has(self.source.gitlab) || has(self.source.gitlab.files))"
    ).message(NEEDS_FILES),
    validation = Rule::new("!has(self.forceNamespace) || !self.forceNamespace || has(self.targetNamespace)").message(NEEDS_TARGET)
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

    /// Has `path` built by kustomize, with this merged into its kustomization first, as Flux does. A
    /// folder that has none gets one for its .yaml and .yml files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kustomize: Option<Kustomize>,

    /// Turns on `${NAME}` in the manifests and the patches, with these values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variables: Option<Variables>,

    /// The namespace of objects that name none. Defaults to the Component's own. If the source
    /// declares one Namespace, that moves here with its objects; otherwise this must exist.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub target_namespace: Option<String>,

    /// Put every object into `targetNamespace`, wherever its manifest has it, as clusterctl does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force_namespace: bool,

    /// Changes to the source's objects, made in this order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub patches: Vec<Patch>,

    /// Other registries, names or versions for images. The longest `from` that fits is used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub images: Vec<Image>,

    /// Installs the source as a Cluster API provider. It turns variables on.
    #[serde(default, rename = "clusterAPI", skip_serializing_if = "Option::is_none")]
    pub cluster_api: Option<ClusterApi>,

    /// The ServiceAccount, in the Component's namespace, to act as. Without one, a Component in a
    /// trusted namespace acts as the reconciler, and any other as `default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub service_account_name: Option<String>,

    /// Delivers to another cluster, with the rights of that kubeconfig.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kube_config: Option<KubeConfig>,

    /// Which revisions are applied.
    #[serde(default)]
    pub revision: Revisions,

    /// What is done about changes in the cluster.
    #[serde(default)]
    pub drift: Drift,

    /// What is done about objects that leave the source.
    #[serde(default)]
    pub prune: Prune,

    /// Whether deleting the Component leaves its objects (Orphan) or deletes them (Delete).
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,

    /// Take objects that Helm, Flux, Argo CD, Crossplane, Cluster API Operator or clusterctl has marked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,

    /// On taking an object, take only this tool's fields, and leave those of kubectl and the others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopt_from: Option<DeliveryTool>,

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
#[serde(rename_all = "camelCase")]
pub struct KubeConfig {
    /// The Secret that has it.
    pub secret_ref: KeyReference,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval(pub String);

impl ComponentSpec {
    /// Those rules of the CRD that bear on what is rendered, for use without a cluster.
    pub fn validate(&self) -> Result<(), String> {
        self.source.validate()?;
        let is_label = |text: &str| {
            (1..=63).contains(&text.len())
                && text.trim_matches('-') == text
                && text.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        if !self.target_namespace.as_deref().is_none_or(is_label) {
            Err("spec.targetNamespace: must be the name of a namespace".into())
        } else if self.force_namespace && self.target_namespace.is_none() {
            Err(format!("spec: {NEEDS_TARGET}"))
        } else if self.cluster_api.is_none() && self.source.files().is_some_and(<[_]>::is_empty) {
            Err(format!("spec: {NEEDS_FILES}"))
        } else {
            Ok(())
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

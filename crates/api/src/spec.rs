//! The top level of a Component's spec. Each larger field has a module of its own.

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::{DNS_LABEL, DNS_SUBDOMAIN};
use crate::{
    ClusterApi, ComponentStatus, DeletionPolicy, DeliveryTool, Dependency, Drift, HelmRelease,
    Image, Interval, KeyReference, Kustomize, Patch, Prune, Revisions, Source, Variables,
};

const NEEDS_FILES: &str = "github needs assets, and gitlab files, unless clusterAPI is set";
const NEEDS_TARGET: &str = "forceNamespace needs targetNamespace";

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
    /// Where the manifests come from. Set exactly one kind of source.
    pub source: Source,

    /// The folder or file to use inside an archive or a repository. Defaults to the root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub path: Option<String>,

    /// How a chart is rendered. A folder with a Chart.yaml is rendered as a chart even without this
    /// field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm_release: Option<HelmRelease>,

    /// Builds `path` with kustomize, after merging these fields into its kustomization, as Flux
    /// does. If the folder has no kustomization, one is generated for its .yaml and .yml files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kustomize: Option<Kustomize>,

    /// Turns on `${NAME}` in the manifests and the patches, with these values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variables: Option<Variables>,

    /// The namespace for objects that name none. Defaults to the Component's namespace. If the
    /// source declares exactly one Namespace, that Namespace is renamed to this, and its objects
    /// move with it. Otherwise this namespace must exist.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub target_namespace: Option<String>,

    /// Puts every namespaced object into `targetNamespace`, whatever its manifest says, as
    /// clusterctl does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force_namespace: bool,

    /// Patches for the source's objects, applied in this order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub patches: Vec<Patch>,

    /// Rewrites the registry, name or version of images. The matching rule with the longest `from`
    /// is used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub images: Vec<Image>,

    /// Installs the source as a Cluster API provider. This also turns on variables.
    #[serde(default, rename = "clusterAPI", skip_serializing_if = "Option::is_none")]
    pub cluster_api: Option<ClusterApi>,

    /// The ServiceAccount to act as, in the Component's namespace. If unset, a Component in a
    /// trusted namespace acts as the reconciler, and any other Component acts as `default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub service_account_name: Option<String>,

    /// Delivers to another cluster, with the rights of that kubeconfig.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kube_config: Option<KubeConfig>,

    /// Which revisions are applied.
    #[serde(default)]
    pub revision: Revisions,

    /// What to do when an object in the cluster differs from its manifest.
    #[serde(default)]
    pub drift: Drift,

    /// What to do about objects that leave the source.
    #[serde(default)]
    pub prune: Prune,

    /// Whether deleting the Component leaves its objects (Orphan) or deletes them (Delete).
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,

    /// Takes over objects that Helm, Flux, Argo CD, Crossplane, Cluster API Operator or clusterctl
    /// has marked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,

    /// When an object is taken over, takes only this tool's fields. The fields of kubectl and of
    /// other tools stay.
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

/// The kubeconfig of another cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubeConfig {
    /// The Secret that holds the kubeconfig.
    pub secret_ref: KeyReference,
}

impl ComponentSpec {
    /// Checks the CRD's rules that affect rendering, for use without a cluster.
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

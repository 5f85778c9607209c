//! The top level of a Component's spec. Each larger field has a module of its own.

// On the module, because a derive makes a copy of the struct.
#![allow(clippy::struct_excessive_bools, reason = "each is a field of the CRD")]

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::{DNS_LABEL, DNS_SUBDOMAIN};
use crate::{
    ClusterApi, ComponentStatus, Decryption, DeletionPolicy, DeliveryTool, Dependency, Drift,
    HealthChecks, HelmRelease, Image, Interval, KeyReference, Kustomize, Patch, Prune, Revisions,
    Schedule, Source, ValuesFileSource, Variables,
};

const NEEDS_FILES: &str =
    "source.github needs assets and source.gitlab needs files, unless clusterAPI is set";
const NEEDS_TARGET: &str = "forceNamespace needs targetNamespace";

/// Where the manifests come from, and how Freshet applies them.
#[derive(CustomResource, Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[kube(
    group = "freshet.dev",
    version = "v1alpha1",
    kind = "Component",
    namespaced,
    status = "ComponentStatus",
    category = "freshet",
    doc = "A Component names a source of manifests. Freshet applies the manifests, follows changes to the source, and repairs drift.",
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

    /// The folder or file to use inside an archive or a repository, such as deploy/production.
    /// Defaults to the root of the source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub path: Option<String>,

    /// Files and folders under `path` that Freshet does not read, as patterns of a .gitignore file,
    /// such as `tests/` or `*.tmpl.yaml`. A file that a kustomization names is still read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200), inner(length(max = 512)))]
    pub exclude: Vec<String>,

    /// The name of a file in the source with more patterns, such as .sourceignore. As with
    /// .gitignore, a file of this name counts for its own folder and the folders below.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub exclude_file: Option<String>,

    /// Decrypts the files of the source that are encrypted. Without this field, Freshet refuses an
    /// encrypted Secret, generator input or values file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decryption: Option<Decryption>,

    /// The release name and the values for a Helm chart. A folder with a Chart.yaml is rendered as
    /// a chart even without this field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm_release: Option<HelmRelease>,

    /// Fields to merge into the kustomization at `path` before kustomize builds it, as in Flux. If
    /// the folder has no kustomization, Freshet generates a kustomization from its .yaml and .yml
    /// files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kustomize: Option<Kustomize>,

    /// Values for `${NAME}` placeholders in the manifests and the patches. Placeholders are
    /// replaced only if `variables` or `clusterAPI` is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variables: Option<Variables>,

    /// The namespace for objects whose manifest names no namespace. Defaults to the Component's
    /// namespace. The namespace must exist, unless the source declares it or `createNamespace` is
    /// set. If the source is not a chart and declares exactly one Namespace, Freshet renames that
    /// Namespace to `targetNamespace` and moves its objects too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub target_namespace: Option<String>,

    /// If true, Freshet creates `targetNamespace` when that namespace does not exist. Freshet never
    /// changes or deletes a namespace for this field. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub create_namespace: bool,

    /// If true, every namespaced object is put into `targetNamespace`, even if its manifest names
    /// another namespace. clusterctl does the same. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force_namespace: bool,

    /// If true, `targetNamespace` is only the default for objects that name no namespace, as in Argo
    /// CD. A Namespace that the source declares is then not renamed. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keep_namespaces: bool,

    /// If true, Freshet finds hooks as Argo CD does. Helm's hooks for an install or an upgrade then also
    /// run outside a chart, and a chart is read as with `helmRelease.argoAnnotations`. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub argo_hooks: bool,

    /// Patches for the source's objects. Freshet applies the patches in this order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub patches: Vec<Patch>,

    /// Rules that change the registry, name, tag or digest of container images. If several rules
    /// match an image, the rule with the longest `from` is used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub images: Vec<Image>,

    /// Installs the source as a Cluster API provider, as Cluster API Operator would. Setting this
    /// field also turns on `${NAME}` placeholders.
    #[serde(default, rename = "clusterAPI", skip_serializing_if = "Option::is_none")]
    pub cluster_api: Option<ClusterApi>,

    /// The ServiceAccount that Freshet impersonates for this Component. It must be in the
    /// Component's namespace. By default, a Component in a trusted namespace has the reconciler's
    /// own permissions, and any other Component uses the ServiceAccount `default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub service_account_name: Option<String>,

    /// Applies the objects to another cluster, with the permissions of a kubeconfig. By default,
    /// the objects are applied to the cluster that Freshet runs in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kube_config: Option<KubeConfig>,

    /// Controls which revision is applied: approval, promotion, windows, pinning and automatic
    /// rollback. By default, Freshet applies each new revision at once.
    #[serde(default)]
    pub revision: Revisions,

    /// What Freshet does when an object in the cluster differs from its manifest. By default,
    /// Freshet repairs the object.
    #[serde(default)]
    pub drift: Drift,

    /// What Freshet does with objects that were removed from the source. By default, Freshet
    /// deletes them.
    #[serde(default)]
    pub prune: Prune,

    /// What happens to the objects when the Component is deleted. Orphan leaves the objects in the
    /// cluster. Delete deletes them, except for protected kinds and objects that are annotated to
    /// be kept.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,

    /// If true, Freshet takes over existing objects that Helm, Flux, Argo CD, Crossplane, Cluster
    /// API Operator or clusterctl manages. Fields that these tools or kubectl set, and that the
    /// manifest does not have, are then removed. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,

    /// Limits a takeover to the fields that this tool set. Fields that kubectl or another tool set
    /// are kept. By default, Freshet takes over the fields of kubectl and of all these tools.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopt_from: Option<DeliveryTool>,

    /// Rules for the health of custom resources, and objects whose health does not count. A change
    /// starts no revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<HealthChecks>,

    /// Components or other objects that must be ready before Freshet applies a new revision. While
    /// a new revision waits, Freshet still repairs drift. Of Components that are deleted
    /// together, a Component goes before those that it depends on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub depends_on: Vec<Dependency>,

    /// How long the objects may take to become healthy, such as 90s or 10m. Each revision gets the
    /// whole time. The same limit applies to each hook, to the finalizers of a deleted object, and
    /// to deleting the objects together with the Component.
    #[serde(default = "Interval::default_timeout")]
    #[schemars(length(max = 32), regex(pattern = r"^([0-9]{1,6}(ms|s|m|h))+$"))]
    pub timeout: Interval,

    /// If true, Freshet stops all writes to the Component's objects. The source is still fetched,
    /// and only the Fetched condition is kept current. Drifted is Unknown. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

/// The kubeconfig of another cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubeConfig {
    /// The Secret that holds the kubeconfig. Freshet uses the kubeconfig's current context.
    pub secret_ref: KeyReference,
}

impl ComponentSpec {
    /// The other sources that a chart's values come from.
    pub fn values_sources(&self) -> impl Iterator<Item = &ValuesFileSource> {
        let entries = self.helm_release.iter().flat_map(|release| &release.values_from);
        entries.filter_map(|entry| entry.source.as_ref())
    }

    /// Where a Helm release to adopt may be stored, beside its own namespace. `own` is the
    /// Component's namespace.
    pub fn helm_storage_namespace<'a>(&'a self, own: &'a str) -> &'a str {
        self.helm_release.as_ref().and_then(|it| it.storage_namespace.as_deref()).unwrap_or(own)
    }

    /// Checks the CRD's rules that affect rendering, for use without a cluster.
    pub fn validate(&self) -> Result<(), String> {
        self.source.validate("spec.source")?;
        Schedule::validate(&self.revision.windows)?;
        for (index, entry) in self.helm_release.iter().flat_map(|it| &it.values_from).enumerate() {
            entry.validate(&format!("spec.helmRelease.valuesFrom[{index}]"))?;
        }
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

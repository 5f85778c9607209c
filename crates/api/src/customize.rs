//! The parts of a spec that change the source's objects: variables, patches, images and kustomize.

use std::collections::BTreeMap;

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Reference;

/// An image name with no tag or digest: a colon may come only before a registry's port.
const UNTAGGED: &str = r"^([^\s@/]+/)*[^\s@:/]*$|^[^\s@/]+:[0-9]+$";

/// The values for `${NAME}` placeholders.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Variables {
    /// Variables, as a map from name to value. These values override the values from `from`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, String>,

    /// Secrets and ConfigMaps in which every key is a variable. A later entry overrides an earlier
    /// entry. A change to a Secret or ConfigMap takes effect at once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub from: Vec<VariablesSource>,

    /// If true, a variable with no value and no default is empty, as in Flux. If false, such a
    /// variable is an error. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_unset: bool,

    /// If true, line breaks are removed from every value, as in Flux. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strip_newlines: bool,

    /// If true, quotes around a placeholder in the input of kustomize do not count, as in Flux. So
    /// `"${N}"` can become a number. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_quotes: bool,
}

/// An object whose keys are variables. Set exactly one of `secretRef` and `configMapRef`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.secretRef) != has(self.configMapRef)").message("set exactly one of secretRef and configMapRef"))]
#[serde(rename_all = "camelCase")]
pub struct VariablesSource {
    /// A Secret in which every key is a variable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<Reference>,

    /// A ConfigMap in which every key is a variable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_ref: Option<Reference>,

    /// If true, the Secret or ConfigMap does not have to exist. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// A JSON patch or a merge patch for the source's objects.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// The objects to patch. An object must match every field that is set. Without a target, a
    /// merge patch applies to the object that has the patch's own apiVersion, kind, name and
    /// namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<PatchTarget>,

    /// The patch, as YAML or JSON text. A list is a JSON patch (RFC 6902). A mapping is a merge
    /// patch.
    #[schemars(length(min = 1))]
    pub patch: String,

    /// How a merge patch treats lists. Strategic merges list items by key, as kustomize does. Merge
    /// replaces the whole list, as in RFC 7396. Defaults to Strategic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#type: Option<PatchType>,

    /// If true, Freshet does not warn when the patch matches no object. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// How a merge patch treats lists. Strategic merges list items by key, as kustomize does. Merge
/// replaces the whole list, as in RFC 7396. Defaults to Strategic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PatchType {
    /// Merge list items by key, as kustomize does.
    Strategic,
    /// Replace lists, as RFC 7396 does.
    Merge,
}

/// Selects objects. Group, version, kind, name and namespace are regular expressions that must
/// match the whole value.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PatchTarget {
    /// A regular expression that must match the whole API group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// A regular expression that must match the whole API version, without the group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// A regular expression that must match the whole kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// A regular expression that must match the whole name of the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A regular expression that must match the whole namespace of the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// A label selector, as in `kubectl get -l`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<String>,
    /// A selector for annotations, in the syntax of `labelSelector`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotation_selector: Option<String>,
}

/// Gives the images that match `from` another name, tag or digest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.to) || has(self.tag) || has(self.digest)").message("set to, tag or digest"))]
pub struct Image {
    /// The start of the image names to match, such as registry.k8s.io/, without a tag. A leading */
    /// matches everything up to the last slash.
    #[schemars(length(min = 1, max = 512), regex(pattern = *UNTAGGED))]
    pub from: String,

    /// The text that replaces `from` in the image name, such as mirror.example.com/k8s/.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512), regex(pattern = *UNTAGGED))]
    pub to: Option<String>,

    /// The new tag of the image. Setting `tag` or `digest` removes the image's original tag and
    /// digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub tag: Option<String>,

    /// The new digest of the image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub digest: Option<String>,
}

/// Fields to merge into a kustomization. Lists are appended. An entry of `images` or `replicas`
/// replaces the kustomization's entry of the same name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kustomize {
    /// Sets `namespace` in the kustomization.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Sets `namePrefix` in the kustomization.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_prefix: Option<String>,
    /// Sets `nameSuffix` in the kustomization.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_suffix: Option<String>,
    /// Paths of kustomize components, which are appended to the kustomization's `components`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<String>,
    /// Patches that are appended to the kustomization's `patches`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<KustomizePatch>,
    /// Entries for the kustomization's `images`. Each entry replaces an existing entry of the same
    /// name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<KustomizeImage>,
    /// Entries that are appended to the kustomization's `labels`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<KustomizeLabels>,
    /// Annotations that are added to the kustomization's `commonAnnotations`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub common_annotations: BTreeMap<String, String>,
    /// Entries for the kustomization's `replicas`. Each entry replaces an existing entry of the same
    /// name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replicas: Vec<KustomizeReplicas>,
}

/// An entry of a kustomization's `labels`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KustomizeLabels {
    /// The labels to add to every object.
    pub pairs: BTreeMap<String, String>,
    /// If true, the labels are also added to selectors and to pod templates. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub include_selectors: bool,
    /// If true, the labels are also added to pod templates. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub include_templates: bool,
}

/// An entry of a kustomization's `replicas`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KustomizeReplicas {
    /// The name of the workload.
    pub name: String,
    /// The number of replicas.
    pub count: u16,
}

/// An entry of a kustomization's `patches`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KustomizePatch {
    /// The objects to patch. An object must match every field that is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<PatchTarget>,
    /// A strategic merge patch or a JSON patch, as YAML or JSON.
    pub patch: String,
}

/// An entry of a kustomization's `images`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KustomizeImage {
    /// The name of the image to change.
    pub name: String,
    /// The new name of the image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_name: Option<String>,
    /// The new tag of the image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_tag: Option<String>,
    /// The new digest of the image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

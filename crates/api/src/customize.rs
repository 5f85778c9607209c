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
    /// Variables by name. They override those of `from`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, String>,

    /// Secrets and ConfigMaps in which every key is a variable. A later entry overrides an earlier
    /// one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub from: Vec<VariablesSource>,

    /// Treats a variable with no value and no default as empty, as Flux does. Otherwise it is an
    /// error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_unset: bool,

    /// Removes line breaks from every value, as Flux does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strip_newlines: bool,
}

/// An object whose keys are variables. Set exactly one of `secretRef` and `configMapRef`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.secretRef) != has(self.configMapRef)").message("set exactly one of secretRef and configMapRef"))]
#[serde(rename_all = "camelCase")]
pub struct VariablesSource {
    /// A Secret with variables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<Reference>,

    /// A ConfigMap with variables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_ref: Option<Reference>,

    /// Allows the object to be missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// A JSON patch or a merge patch for the source's objects.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// Selects the objects that match every field that is set. Without a target, a merge patch
    /// selects objects by its own apiVersion, kind, name and namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<PatchTarget>,

    /// YAML or JSON: a sequence of RFC 6902 operations, or a mapping to merge.
    #[schemars(length(min = 1))]
    pub patch: String,

    /// How a mapping is merged. Strategic, the default, merges lists by key as kustomize does.
    /// Merge replaces them, as RFC 7396 does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#type: Option<PatchType>,
}

/// How a merge patch treats lists. Strategic, the default, merges them by key as kustomize does.
/// Merge replaces them, as RFC 7396 does.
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
    /// A regular expression for the API group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// A regular expression for the version, without the group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// A regular expression for the kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// A regular expression for the name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A regular expression for the namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// A label selector, as for `kubectl -l`.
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
    /// The prefix of the image names to match, such as registry.k8s.io/, with no tag. A leading */
    /// matches everything up to the last slash.
    #[schemars(length(min = 1, max = 512), regex(pattern = *UNTAGGED))]
    pub from: String,

    /// The replacement for that prefix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512), regex(pattern = *UNTAGGED))]
    pub to: Option<String>,

    /// The new tag. Setting `tag` or `digest` drops the image's own tag and digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub tag: Option<String>,

    /// The new digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub digest: Option<String>,
}

/// Fields to merge into a kustomization. Lists are appended. An image replaces the kustomization's
/// image of the same name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kustomize {
    /// The kustomization's `namespace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The kustomization's `namePrefix`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_prefix: Option<String>,
    /// The kustomization's `nameSuffix`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_suffix: Option<String>,
    /// Paths that are appended to the kustomization's `components`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<String>,
    /// Patches that are appended to the kustomization's `patches`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<KustomizePatch>,
    /// Entries for the kustomization's `images`. Each replaces an entry of the same name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<KustomizeImage>,
}

/// An entry of a kustomization's `patches`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KustomizePatch {
    /// Selects the objects to patch. Group, version, kind, name and namespace are regular
    /// expressions that must match the whole value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<PatchTarget>,
    /// A strategic merge patch or a JSON patch, as YAML or JSON.
    pub patch: String,
}

/// An entry of a kustomization's `images`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KustomizeImage {
    /// The image name to match.
    pub name: String,
    /// The new name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_name: Option<String>,
    /// The new tag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_tag: Option<String>,
    /// The new digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

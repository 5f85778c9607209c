//! Inputs: all that turns a source's bytes into objects, and says where the objects go.
//!
//! Inputs are the relevant parts of a spec, with the content of the Secrets and ConfigMaps that it
//! names. They are stored with each revision, so the bytes of an earlier revision are never
//! rendered or applied as a later spec says. Any change to the inputs starts a new revision. So a
//! field that only says how a revision is kept, such as `drift`, does not belong here.
//!
//! Records store these types, so keep their serde names.

use std::collections::BTreeMap;
use std::fmt;

use freshet_api::{ClusterApi, Image, KeyReference, Kustomize, Patch};
use freshet_apply::Redactor;
use freshet_manifest::Variable;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::age_keys::AgeKeys;
use crate::values::{self, ValuesLayer};

/// All that turns a source's bytes into objects. Its `Debug` output has no values.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Inputs {
    /// `spec.targetNamespace`, or else the Component's namespace.
    pub target_namespace: String,
    /// The ServiceAccount that the Component acts as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// The Secret with the kubeconfig of another cluster. Its namespace is always set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kube_config: Option<KeyReference>,
    /// The file or folder to render. Empty for the whole source.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// Files that do not look like manifests, but are read because the user named them.
    #[serde(rename = "named", skip_serializing_if = "Vec::is_empty")]
    pub named_files: Vec<String>,
    /// From `spec.exclude`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// From `spec.excludeFile`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exclude_file: Option<String>,
    /// Whether `spec.source.git.submodules` is false.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skips_submodules: bool,
    /// The keys in the Secret that `spec.decryption` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) age_keys: Option<AgeKeys>,
    /// From `spec.helmRelease`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
    /// From `spec.helmRelease.argoAnnotations` or `spec.argoHooks`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub argo_annotations: bool,
    /// The Component's name, which is the default name of a Helm release.
    pub name: String,
    /// The changes to make to the source's text and objects.
    #[serde(rename = "tailoring", skip_serializing_if = "Customization::is_default")]
    pub customization: Customization,
}

impl Inputs {
    /// A redactor for the chart's values that came from Secrets.
    ///
    /// It does not cover variables. A placeholder can transform a variable, so only a render knows
    /// all forms of its value. Nor does it cover what a render decrypts.
    pub fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        let layers = self.release.iter().flat_map(|release| &release.layers);
        for layer in layers.filter(|layer| layer.is_secret) {
            layer.documents().flat_map(|it| it.values()).for_each(|value| redactor.add(value));
            layer.text.iter().for_each(|text| redactor.add(&text.as_str().into()));
            layer.single_value().iter().for_each(|(_, value)| redactor.add(value));
        }
        redactor
    }

    /// The values of the variables that came from Secrets.
    pub fn secret_variables(&self) -> impl Iterator<Item = &str> {
        let variables = self.customization.variables.iter().flat_map(BTreeMap::values);
        variables.filter(|variable| variable.is_secret).map(|variable| &*variable.value)
    }

    /// Whether a render with these inputs can decrypt files.
    pub fn can_decrypt(&self) -> bool {
        self.age_keys.is_some()
    }

    /// The name of a chart's release.
    pub fn release_name(&self) -> &str {
        self.release.as_ref().and_then(|it| it.name.as_ref()).unwrap_or(&self.name)
    }

    /// Whether the Component is a Cluster API provider.
    pub fn is_provider(&self) -> bool {
        self.customization.provider.is_some()
    }

    /// These inputs, made fit for the bytes that `other` was gathered for. The named files depend
    /// on the keys of a ConfigMap source, so they must stay with the bytes.
    #[must_use]
    pub fn with_named_files_of(self, other: &Self) -> Self {
        Self { named_files: other.named_files.clone(), ..self }
    }
}

/// An empty release is the same as none, because a chart is rendered in the same way for both.
impl PartialEq for Inputs {
    fn eq(&self, other: &Self) -> bool {
        let Self {
            target_namespace,
            service_account_name,
            kube_config,
            path,
            named_files,
            exclude,
            exclude_file,
            skips_submodules,
            age_keys,
            release,
            argo_annotations,
            name,
            customization,
        } = self;
        let empty = Release::empty();
        *target_namespace == other.target_namespace
            && *service_account_name == other.service_account_name
            && *kube_config == other.kube_config
            && *path == other.path
            && *named_files == other.named_files
            && *exclude == other.exclude
            && *exclude_file == other.exclude_file
            && *skips_submodules == other.skips_submodules
            && *age_keys == other.age_keys
            && release.as_ref().unwrap_or(&empty) == other.release.as_ref().unwrap_or(&empty)
            && *argo_annotations == other.argo_annotations
            && *name == other.name
            && *customization == other.customization
    }
}

/// The changes that a spec makes to the source's text and objects.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "each is a field of the spec")]
pub struct Customization {
    /// Fields to add to the kustomization at `path`.
    pub kustomize: Option<Box<Kustomize>>,
    /// The variables by name. `None` turns substitution off, and an empty map does not.
    pub variables: Option<BTreeMap<String, Variable>>,
    /// Whether a placeholder may name a variable that has no value.
    pub allow_unset: bool,
    /// From `spec.variables.ignoreQuotes`.
    #[serde(rename = "ignoreQuotes", skip_serializing_if = "std::ops::Not::not")]
    pub ignores_quotes: bool,
    /// Whether the spec sets `targetNamespace`, and not `keepNamespaces`.
    #[serde(rename = "hasTarget")]
    pub has_target_namespace: bool,
    /// Whether every namespaced object moves to the target namespace.
    pub force_namespace: bool,
    /// From `spec.patches`.
    pub patches: Vec<Patch>,
    /// From `spec.images`.
    pub images: Vec<Image>,
    /// From `spec.clusterAPI`.
    pub provider: Option<Box<Provider>>,
}

impl Customization {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// Shows no field, because variables may be secret.
impl fmt::Debug for Customization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Customization")
    }
}

/// The inputs of a Cluster API provider.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Provider {
    /// `spec.clusterAPI`. If that has no version, the version is taken from the source's URL.
    pub spec: ClusterApi,
    /// The files that a GitHub or GitLab source names.
    pub files: Vec<String>,
    /// The text of the ConfigMap that `additionalManifests` names.
    pub additional_manifests: String,
}

/// The inputs of a Helm release.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Release {
    /// The release's name. The default is the Component's name.
    pub name: Option<String>,
    /// The values. A later layer overrides an earlier one.
    pub layers: Vec<ValuesLayer>,
    /// From `spec.helmRelease.exactIntegers`.
    #[serde(default, rename = "exactIntegers", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_exact_integers: bool,
}

impl Release {
    /// What `helmRelease: {}` gives.
    pub(crate) fn empty() -> Self {
        Self { layers: vec![ValuesLayer::default()], ..Self::default() }
    }

    /// All layers, merged as Helm merges several values files. A null is kept, so that it removes
    /// the chart's default. A file of a source, or an encrypted one, counts only inside a render.
    pub fn values(&self) -> Value {
        values::merged(&self.layers).into()
    }
}

/// Shows only the name, because values may be secret.
impl fmt::Debug for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

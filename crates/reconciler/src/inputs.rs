//! The parts of a spec that are kept with the bytes, so that bytes from an earlier source are never
//! rendered or applied as a later spec says.

mod gather;

use std::collections::BTreeMap;

use freshet_api::{ClusterApi, Image, KeyReference, Kustomize, Patch};
use freshet_apply::Hidden;
use freshet_manifest::Variable;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::gather::Referents;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Inputs {
    pub(crate) target_namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) service_account_name: Option<String>,
    /// The Secret that names its cluster, with its namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kube_config: Option<KeyReference>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) path: String,
    /// Files that the user has named, and that are read though their names do not look like manifests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) named: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) release: Option<Release>,
    /// The Component's.
    pub(crate) name: String,
    #[serde(skip_serializing_if = "Tailoring::is_none")]
    pub(crate) tailoring: Tailoring,
}

/// What is done to the source's text and objects.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Tailoring {
    pub kustomize: Option<Box<Kustomize>>,
    /// `None` while they are off.
    pub variables: Option<BTreeMap<String, Variable>>,
    pub allow_unset: bool,
    /// Whether the spec names the target namespace.
    pub has_target: bool,
    pub force_namespace: bool,
    pub patches: Vec<Patch>,
    pub images: Vec<Image>,
    pub provider: Option<Box<Provider>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Provider {
    pub spec: ClusterApi,
    /// Those that the source names.
    pub files: Vec<String>,
    pub additional_manifests: String,
}

impl Tailoring {
    fn is_none(&self) -> bool {
        *self == Self::default()
    }
}

impl std::fmt::Debug for Tailoring {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Tailoring")
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub name: Option<String>,
    /// Each over those before it.
    pub layers: Vec<Layer>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layer {
    pub values: Map<String, Value>,
    pub is_secret: bool,
}

impl std::fmt::Debug for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.name.fmt(f)
    }
}

impl Release {
    /// As Helm merges several files. A null stays, so that it removes the chart's default.
    pub fn values(&self) -> Value {
        fn merge(base: &mut Map<String, Value>, over: &Map<String, Value>) {
            for (key, value) in over {
                match (base.get_mut(key), value) {
                    (Some(Value::Object(base)), Value::Object(over)) => merge(base, over),
                    _ => drop(base.insert(key.clone(), value.clone())),
                }
            }
        }
        let mut all = Map::new();
        self.layers.iter().for_each(|layer| merge(&mut all, &layer.values));
        all.into()
    }
}

impl Inputs {
    /// What a chart has from Secrets.
    pub(crate) fn hidden(&self) -> Hidden {
        let (mut hidden, layers) =
            (Hidden::default(), self.release.iter().flat_map(|release| &release.layers));
        layers
            .filter(|layer| layer.is_secret)
            .flat_map(|layer| layer.values.values())
            .for_each(|value| hidden.add(value));
        hidden
    }
}

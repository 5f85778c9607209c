//! A revision: which bytes, and all that turns them into objects.

use freshet_api::{ComponentSpec, RevisionStatus};
use freshet_apply::Hidden;
use freshet_proto::Digest;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The parts of a spec that are kept with the bytes, so that bytes from an earlier source are never
/// rendered or applied as a later spec says.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Inputs {
    pub(crate) target_namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) service_account_name: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) path: String,
    /// Files that the user has named, and that are read though their names do not look like manifests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) named: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) release: Option<Release>,
    /// The Component's, which never changes.
    pub(crate) name: String,
}

impl PartialEq for Inputs {
    fn eq(&self, other: &Self) -> bool {
        let Self { target_namespace, service_account_name, path, named, release, name: _ } = self;
        (target_namespace, service_account_name, path, named, release)
            == (
                &other.target_namespace,
                &other.service_account_name,
                &other.path,
                &other.named,
                &other.release,
            )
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
    /// `layers` are those of `valuesFrom`, and `keys` the plain files of a ConfigMap.
    pub fn new(
        spec: &ComponentSpec,
        (namespace, name): (&str, &str),
        mut layers: Vec<Layer>,
        keys: &[String],
    ) -> Self {
        let (github, gitlab) = (
            spec.source.github.iter().flat_map(|it| &it.assets),
            spec.source.gitlab.iter().flat_map(|it| &it.files),
        );
        let named = keys
            .iter()
            .chain(github)
            .chain(gitlab)
            .filter(|name| name.starts_with('.') || !freshet_manifest::is_manifest(name));
        Self {
            target_namespace: spec.target_namespace.as_deref().unwrap_or(namespace).into(),
            service_account_name: spec.service_account_name.clone(),
            path: spec.path.clone().unwrap_or_default(),
            named: named.cloned().collect(),
            release: spec.helm_release.as_ref().map(|release| {
                layers.push(Layer { values: release.values.clone(), is_secret: false });
                Release { name: release.name.clone(), layers }
            }),
            name: name.into(),
        }
    }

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

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub source_id: String,
    pub digest: Digest,
    pub inputs: Inputs,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub etag: String,
}

/// A new ETag or version on the same bytes is the same revision.
impl PartialEq for Revision {
    fn eq(&self, other: &Self) -> bool {
        (&self.source_id, self.digest, &self.inputs)
            == (&other.source_id, other.digest, &other.inputs)
    }
}

impl Revision {
    pub fn to_status(&self) -> RevisionStatus {
        let some = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        RevisionStatus {
            digest: self.digest.to_string(),
            version: some(&self.version),
            etag: some(&self.etag),
        }
    }

    /// Tells it from any other revision of its Component.
    pub fn key(&self) -> Digest {
        Digest::of(serde_json::json!([self.source_id, self.digest, self.inputs]).to_string())
    }

    /// Whether only the source's bytes differ from `before`.
    pub fn follows(&self, before: &Self) -> bool {
        (&self.source_id, &self.inputs) == (&before.source_id, &before.inputs)
    }

    /// Enough of the digest to tell revisions apart in a message.
    pub fn short(&self) -> String {
        format!("sha256:{}", &self.digest.hex()[..12])
    }
}

//! What is made of the Secrets and ConfigMaps that a spec names. No I/O.

use std::collections::BTreeMap;

use bytes::Bytes;
use freshet_manifest::{Content, Limits};
use freshet_proto::Digest;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use crate::Problem;
use crate::render::provider::parse_version;

const VERSION_LABEL: &str = "provider.cluster.x-k8s.io/version";

pub trait Keys: k8s_openapi::Resource + Sized {
    fn into_keys(self) -> BTreeMap<String, Bytes>;

    /// `name` is the object's.
    fn into_key(self, name: &str, key: &str) -> Result<Bytes, Problem> {
        let missing =
            || Problem::new("NotFound", format!("{} {name} has no key {key}", Self::KIND));
        self.into_keys().remove(key).ok_or_else(missing)
    }
}

impl Keys for Secret {
    fn into_keys(self) -> BTreeMap<String, Bytes> {
        let text = self.string_data.into_iter().flatten().map(|(key, text)| (key, text.into()));
        self.data
            .into_iter()
            .flatten()
            .map(|(key, bytes)| (key, bytes.0.into()))
            .chain(text)
            .collect()
    }
}

impl Keys for ConfigMap {
    fn into_keys(self) -> BTreeMap<String, Bytes> {
        let text = self.data.into_iter().flatten().map(|(key, text)| (key, text.into()));
        self.binary_data
            .into_iter()
            .flatten()
            .map(|(key, bytes)| (key, bytes.0.into()))
            .chain(text)
            .collect()
    }
}

/// The content of a source that passes through no cache.
#[derive(Clone)]
pub struct Local {
    pub blob: Bytes,
    pub digest: Digest,
    /// Of several, those that are no archives.
    pub keys: Vec<String>,
    /// Empty, unless a ConfigMap has one as Cluster API Operator writes it.
    pub version: String,
}

impl Local {
    pub fn inline(text: &str) -> Self {
        Self {
            blob: text.to_owned().into(),
            digest: Digest::of(text),
            keys: Vec::new(),
            version: String::new(),
        }
    }

    /// All keys, or `key` alone.
    pub fn of(map: ConfigMap, key: Option<&str>, limits: &Limits) -> Result<Self, Problem> {
        let name = map.metadata.name.clone().unwrap_or_default();
        let label = map.metadata.labels.as_ref().and_then(|labels| labels.get(VERSION_LABEL));
        // A label cannot have the + of a version.
        let version = Some(label.map_or(name.clone(), |label| label.replace('_', "+")))
            .filter(|version| parse_version(version).is_some())
            .unwrap_or_default();
        let files: Vec<_> = map
            .into_keys()
            .into_iter()
            .filter(|(name, _)| key.is_none_or(|key| key == name))
            .collect();
        if let Some(key) = key.filter(|_| files.is_empty()) {
            return Err(Problem::new("NotFound", format!("ConfigMap {name} has no key {key}")));
        }
        let keys = files
            .iter()
            .filter(|(_, bytes)| files.len() > 1 && !freshet_manifest::is_archive(bytes))
            .map(|file| file.0.clone())
            .collect();
        let blob = Content::gather(files, limits)?.into_blob();
        Ok(Self { digest: Digest::of(&blob), blob, keys, version })
    }
}

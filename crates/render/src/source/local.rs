//! Packs an inline or ConfigMap source into one blob, as the fetcher does for a remote source.

use bytes::Bytes;
use freshet_manifest::{Content, Limits};
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use k8s_openapi::api::core::v1::ConfigMap;

use crate::keys::Keys;
use crate::provider::parse_version;

const VERSION_LABEL: &str = "provider.cluster.x-k8s.io/version";

/// The content of a source that passes through no cache.
#[derive(Clone)]
#[non_exhaustive]
pub struct LocalSource {
    /// The bytes to render.
    pub blob: Bytes,
    /// The digest of `blob`.
    pub digest: Digest,
    /// The ConfigMap's keys that are not archives. Empty if only one key is read.
    pub keys: Vec<String>,
    /// The version in the ConfigMap's label or name, where Cluster API Operator has it. Else empty.
    pub version: String,
}

impl LocalSource {
    /// The content of `spec.source.inline`.
    pub fn inline(text: &str) -> Self {
        Self {
            blob: text.to_owned().into(),
            digest: Digest::of(text),
            keys: Vec::new(),
            version: String::new(),
        }
    }

    /// The content of `key`, or else of all keys. It unpacks archives, so it may block for a while.
    pub fn from_config_map(
        map: ConfigMap,
        key: Option<&str>,
        limits: &Limits,
    ) -> Result<Self, Fault> {
        let name = map.metadata.name.clone().unwrap_or_default();
        let label = map.metadata.labels.as_ref().and_then(|labels| labels.get(VERSION_LABEL));
        // A label cannot hold a `+`, so the label has `_` in its place.
        let version = Some(label.map_or(name.clone(), |label| label.replace('_', "+")))
            .filter(|version| parse_version(version).is_some())
            .unwrap_or_default();
        let files: Vec<_> = map
            .into_keys()
            .into_iter()
            .filter(|(name, _)| key.is_none_or(|key| key == name))
            .collect();
        if let Some(key) = key.filter(|_| files.is_empty()) {
            return Err(Fault::new(Reason::NotFound, format!("ConfigMap {name} has no key {key}")));
        }
        let keys = files
            .iter()
            .filter(|(_, bytes)| files.len() > 1 && !freshet_manifest::is_archive(bytes))
            .map(|(name, _)| name.clone())
            .collect();
        let blob = Content::from_files(files, limits)?.into_blob();
        Ok(Self { digest: Digest::of(&blob), blob, keys, version })
    }
}

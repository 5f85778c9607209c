//! What is made of the Secrets and ConfigMaps that a spec names. No I/O.

use std::collections::BTreeMap;

use bytes::Bytes;
use freshet_api::KeyReference;
use freshet_manifest::{Content, Limits};
use freshet_proto::Digest;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::Value;

use crate::Problem;
use crate::revision::Layer;

/// Values are kept in the record, for two revisions, and that is one Secret.
const MAX_VALUES_BYTES: usize = 128 << 10;

pub trait Keys: k8s_openapi::Resource {
    fn into_keys(self) -> BTreeMap<String, Bytes>;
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
}

impl Local {
    pub fn inline(text: &str) -> Self {
        Self { blob: text.to_owned().into(), digest: Digest::of(text), keys: Vec::new() }
    }

    /// All keys, or `key` alone.
    pub fn of(map: ConfigMap, key: Option<&str>, limits: &Limits) -> Result<Self, Problem> {
        let name = map.metadata.name.clone().unwrap_or_default();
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
        Ok(Self { digest: Digest::of(&blob), blob, keys })
    }
}

/// One entry of `valuesFrom`.
pub fn layer_of<K: Keys>(object: K, reference: &KeyReference) -> Result<Layer, Problem> {
    let (key, place) = (
        reference.key.as_deref().unwrap_or("values.yaml"),
        format!("{} {}", K::KIND, reference.name),
    );
    let bytes = object
        .into_keys()
        .remove(key)
        .ok_or_else(|| Problem::new("NotFound", format!("{place} has no key {key}")))?;
    let invalid = |why: &dyn ToString| {
        Problem::new("InvalidValues", format!("{key} of {place}: {}", why.to_string()))
    };
    let values = match freshet_manifest::parse(
        &bytes,
        &Limits { alias_bytes: MAX_VALUES_BYTES, ..Limits::default() },
    )
    .map_err(|error| invalid(&error))?
    {
        values if values.to_string().len() > MAX_VALUES_BYTES => {
            return Err(invalid(&"it has more than 128 KiB of values"));
        }
        Value::Object(values) => values,
        Value::Null => serde_json::Map::new(),
        _ => return Err(invalid(&"it is not a mapping")),
    };
    Ok(Layer { values, is_secret: K::KIND == "Secret" })
}

//! The files of a source.

use std::collections::BTreeMap;
use std::fmt::Write;

use bytes::Bytes;
use freshet_manifest::File;
use freshet_proto::Digest;
use k8s_openapi::api::core::v1::ConfigMap;
use prost::Message;

use crate::Problem;

/// Files by name. The name of an only file does not count.
#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub struct Content {
    #[prost(btree_map = "string, bytes", tag = "1")]
    files: BTreeMap<String, Bytes>,
}

impl Content {
    pub fn single(bytes: impl Into<Bytes>) -> Self {
        Self { files: [(String::new(), bytes.into())].into() }
    }

    /// All keys, or `key` alone.
    pub fn from_config_map(map: ConfigMap, key: Option<&str>) -> Result<Self, Problem> {
        let text = map.data.into_iter().flatten().map(|(name, text)| (name, text.into()));
        let binary =
            map.binary_data.into_iter().flatten().map(|(name, bytes)| (name, bytes.0.into()));
        let files: BTreeMap<_, _> =
            text.chain(binary).filter(|(name, _)| key.is_none_or(|key| key == name)).collect();
        match key {
            Some(key) if files.is_empty() => {
                let name = map.metadata.name.unwrap_or_default();
                Err(Problem::new("NotFound", format!("ConfigMap {name} has no key {key}")))
            }
            _ => Ok(Self { files }),
        }
    }

    /// Of one file, its `sha256sum`. Of several, that of what `sha256sum` prints for them by name.
    pub fn digest(&self) -> Digest {
        if let (1, Some(only)) = (self.files.len(), self.files.values().next()) {
            return Digest::of(only);
        }
        Digest::of(self.files.iter().fold(String::new(), |mut listing, (name, bytes)| {
            let _ = writeln!(listing, "{}  {name}", Digest::of(bytes).hex());
            listing
        }))
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = File<'_>> {
        self.files
            .iter()
            .map(|(name, bytes)| File { name: (self.files.len() > 1).then_some(name), bytes })
    }
}

impl std::fmt::Debug for Content {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.digest().fmt(f)
    }
}

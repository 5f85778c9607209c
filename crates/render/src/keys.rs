//! Reads the keys of a Secret or a ConfigMap as bytes, whichever field holds them. No I/O.

use std::collections::BTreeMap;

use bytes::Bytes;
use freshet_api::KeyReference;
use freshet_reason::{Fault, Reason};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};

/// The kubeconfig in `secret`. The default key is `value`, where Cluster API puts it.
pub fn kubeconfig_in(secret: Secret, reference: &KeyReference) -> Result<Bytes, Fault> {
    secret.into_key(&reference.name, reference.key.as_deref().unwrap_or("value"))
}

/// A Secret or a ConfigMap.
pub trait Keys: k8s_openapi::Resource + Sized {
    /// Whether the values must be kept out of messages.
    const IS_SECRET: bool;

    fn into_keys(self) -> BTreeMap<String, Bytes>;

    /// The value of `key`. `name` is the object's name, for the message.
    fn into_key(self, name: &str, key: &str) -> Result<Bytes, Fault> {
        self.into_keys().remove(key).ok_or_else(|| {
            Fault::new(Reason::NotFound, format!("{} {name} has no key {key}", Self::KIND))
        })
    }
}

impl Keys for Secret {
    const IS_SECRET: bool = true;

    fn into_keys(self) -> BTreeMap<String, Bytes> {
        merge(self.data, self.string_data)
    }
}

impl Keys for ConfigMap {
    const IS_SECRET: bool = false;

    fn into_keys(self) -> BTreeMap<String, Bytes> {
        merge(self.binary_data, self.data)
    }
}

/// If both have a key, the text counts.
fn merge(
    binary: Option<BTreeMap<String, ByteString>>,
    text: Option<BTreeMap<String, String>>,
) -> BTreeMap<String, Bytes> {
    let binary = binary.into_iter().flatten().map(|(key, bytes)| (key, bytes.0.into()));
    let text = text.into_iter().flatten().map(|(key, text)| (key, text.into()));
    binary.chain(text).collect()
}

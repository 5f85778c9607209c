//! The part of a spec that says how encrypted files are decrypted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Reference;

/// How encrypted files are decrypted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decryption {
    /// Decrypts manifests, generator inputs and values files that SOPS has encrypted.
    pub sops: Sops,
}

/// The keys for SOPS.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sops {
    /// A Secret with age private keys. Freshet uses every entry whose name ends in .agekey.
    pub secret_ref: Reference,
}

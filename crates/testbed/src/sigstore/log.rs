//! The key of a transparency log.

use anyhow::Result;
use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use serde_json::{Value, json};

/// When the keys and the authorities of a trusted root became valid.
pub const SINCE: &str = "2020-01-01T00:00:00Z";

pub struct LogKey(KeyPair);

pub fn sha256(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    digest(&SHA256, bytes.as_ref()).as_ref().into()
}

impl LogKey {
    pub fn new() -> Result<Self> {
        Ok(Self(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?))
    }

    pub fn id(&self) -> Vec<u8> {
        sha256(self.0.subject_public_key_info())
    }

    pub fn sign(&self, message: impl AsRef<[u8]>) -> Result<Vec<u8>> {
        Ok(self.0.sign(message.as_ref())?)
    }

    /// The log's entry in a trusted root.
    pub fn describe(&self, url: &str) -> Value {
        let key = json!({
            "rawBytes": BASE64_STANDARD.encode(self.0.subject_public_key_info()),
            "keyDetails": "PKIX_ECDSA_P256_SHA_256",
            "validFor": {"start": SINCE},
        });
        let id = json!({"keyId": BASE64_STANDARD.encode(self.id())});
        json!({"baseUrl": url, "hashAlgorithm": "SHA2_256", "publicKey": key, "logId": id})
    }
}

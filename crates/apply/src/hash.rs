use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The first 128 bits of a SHA-256.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hash(#[serde(with = "hex")] [u8; 16]);

impl Hash {
    pub fn of_all(parts: &[String]) -> Option<Self> {
        (!parts.is_empty()).then(|| Self::of(parts.join("\0").as_bytes()))
    }

    pub fn short(self) -> String {
        hex::encode(&self.0[..6])
    }

    pub fn of(bytes: &[u8]) -> Self {
        let whole = Sha256::digest(bytes);
        Self(std::array::from_fn(|index| whole[index]))
    }
}

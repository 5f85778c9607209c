//! The short hash that the inventory stores. Changing it would have every object written again.

use serde::ser::Error;
use serde::{Deserialize, Serialize, Serializer};
use sha2::{Digest, Sha256};

/// The first 128 bits of a SHA-256.
#[derive(Debug, Clone, Copy, PartialEq, Eq, std::hash::Hash, Deserialize)]
pub struct Hash(#[serde(with = "hex")] [u8; 16]);

impl Hash {
    /// The hash of a list, or `None` for an empty list.
    pub fn of_all(parts: &[String]) -> Option<Self> {
        (!parts.is_empty()).then(|| Self::of(parts.join("\0").as_bytes()))
    }

    pub fn short(self) -> String {
        hex::encode(&self.0[..6])
    }

    /// Tells nearly all hashes apart.
    pub fn prefix(self) -> u32 {
        u32::from_le_bytes(std::array::from_fn(|index| self.0[index]))
    }

    pub fn of(bytes: &[u8]) -> Self {
        let whole = Sha256::digest(bytes);
        Self(std::array::from_fn(|index| whole[index]))
    }
}

/// Writes hex without allocating: an inventory has three hashes for each object, and is serialised
/// before objects are written.
impl Serialize for Hash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut text = [0; 32];
        hex::encode_to_slice(self.0, &mut text).map_err(S::Error::custom)?;
        serializer.serialize_str(str::from_utf8(&text).map_err(S::Error::custom)?)
    }
}

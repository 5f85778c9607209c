use std::collections::BTreeMap;

use freshet_manifest::ObjectId;
use itertools::{EitherOrBoth, merge_join_by};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::hash::Hash;

/// Every object that one owner has written, or was about to.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Inventory(pub(crate) BTreeMap<ObjectId, Entry>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The API version that it was last written in, without the group.
    pub version: String,
    /// Unset until a write is known to have succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Of what the object is known to hold. Unset while a write is under way, since a crash
    /// would leave it holding either.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent: Option<Hash>,
    /// Of the server's answer, as the watch reduces it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Hash>,
    /// Of our fields in that answer, less the ignored ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ours: Option<Hash>,
    /// Of the paths that were ignored then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignored: Option<Hash>,
    /// It is a Job that failed, which must be known after its TTL has removed it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// Added since the last prune, so not part of the whole that deletions are a share of.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fresh: bool,
}

impl Inventory {
    /// Each object, with the version of its API.
    pub fn objects(&self) -> impl Iterator<Item = (&ObjectId, &str)> {
        self.0.iter().map(|(id, entry)| (id, entry.version.as_str()))
    }
}

/// Two maps side by side, with no search for each key.
pub(crate) fn beside<'a, 'b, A, B>(
    left: impl IntoIterator<Item = (&'a ObjectId, A)>,
    right: impl IntoIterator<Item = (&'b ObjectId, B)>,
) -> impl Iterator<Item = EitherOrBoth<(&'a ObjectId, A), (&'b ObjectId, B)>> {
    merge_join_by(left, right, |left, right| left.0.cmp(right.0))
}

impl Entry {
    pub fn fresh() -> Self {
        Self { fresh: true, ..Self::default() }
    }
}

impl Serialize for Inventory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.0)
    }
}

impl<'de> Deserialize<'de> for Inventory {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Vec::<(ObjectId, Entry)>::deserialize(deserializer)?.into_iter().collect()))
    }
}

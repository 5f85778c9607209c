//! A revision: which bytes, and all that turns them into objects.
//!
//! Records store this type, so keep its serde names.

use freshet_api::RevisionStatus;
use freshet_proto::Digest;
use serde::{Deserialize, Serialize};

use crate::inputs::Inputs;

/// One state of a source, with the inputs to render it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// The id of the source that the bytes came from.
    pub source_id: String,
    /// The digest of the bytes.
    pub digest: Digest,
    /// All that turns the bytes into objects.
    pub inputs: Box<Inputs>,
    /// The origin's name for the bytes, such as a tag. It may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// The origin's ETag for the bytes. It may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub etag: String,
}

/// A new ETag or version on the same bytes is the same revision.
impl PartialEq for Revision {
    fn eq(&self, other: &Self) -> bool {
        (&self.source_id, self.digest, &self.inputs)
            == (&other.source_id, other.digest, &other.inputs)
    }
}

impl Revision {
    /// The revision as a Component's status shows it.
    pub fn to_status(&self) -> RevisionStatus {
        let some = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        RevisionStatus {
            digest: self.digest.to_string(),
            version: some(&self.version),
            etag: some(&self.etag),
            ..RevisionStatus::default()
        }
    }

    /// Whether the source and the inputs are those of `before`, so that only the bytes can differ.
    pub fn follows(&self, before: &Self) -> bool {
        (&self.source_id, &self.inputs) == (&before.source_id, &before.inputs)
    }

    /// Enough of the digest to tell revisions apart in a message.
    pub fn short(&self) -> String {
        format!("sha256:{}", &self.digest.hex()[..12])
    }
}

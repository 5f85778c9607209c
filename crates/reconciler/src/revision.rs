//! A revision: which bytes, and all that turns them into objects.

use freshet_api::RevisionStatus;
use freshet_proto::Digest;
use serde::{Deserialize, Serialize};

use crate::Inputs;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub source_id: String,
    pub digest: Digest,
    pub inputs: Box<Inputs>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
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
    pub fn to_status(&self) -> RevisionStatus {
        let some = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        RevisionStatus {
            digest: self.digest.to_string(),
            version: some(&self.version),
            etag: some(&self.etag),
        }
    }

    /// Tells it from any other revision of its Component.
    pub fn key(&self) -> Digest {
        Digest::of(serde_json::json!([self.source_id, self.digest, self.inputs]).to_string())
    }

    /// Whether only the source's bytes differ from `before`.
    pub fn follows(&self, before: &Self) -> bool {
        (&self.source_id, &self.inputs) == (&before.source_id, &before.inputs)
    }

    /// Enough of the digest to tell revisions apart in a message.
    pub fn short(&self) -> String {
        format!("sha256:{}", &self.digest.hex()[..12])
    }
}

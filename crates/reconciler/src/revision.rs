//! A revision: which bytes, and all that turns them into objects.

use freshet_api::{ComponentSpec, RevisionStatus};
use freshet_manifest::{Limits, Object};
use freshet_proto::Digest;
use serde::{Deserialize, Serialize};

use crate::{Content, Problem};

/// The parts of a spec that are kept with the bytes, so that bytes from an earlier source are never
/// rendered or applied as a later spec says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    pub(crate) target_namespace: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) service_account_name: Option<String>,
}

impl Inputs {
    /// `namespace` is the Component's own.
    pub fn new(spec: &ComponentSpec, namespace: &str) -> Self {
        Self {
            target_namespace: spec.target_namespace.as_deref().unwrap_or(namespace).into(),
            service_account_name: spec.service_account_name.clone(),
        }
    }

    pub fn render(&self, content: &Content, limits: &Limits) -> Result<Vec<Object>, Problem> {
        let mut objects = freshet_manifest::read_files(content.files(), limits)?;
        freshet_manifest::place(&mut objects, &self.target_namespace)?;
        Ok(objects)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub source_id: String,
    pub digest: Digest,
    pub inputs: Inputs,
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

    /// Whether only the source's bytes differ from `before`.
    pub fn follows(&self, before: &Self) -> bool {
        (&self.source_id, &self.inputs) == (&before.source_id, &before.inputs)
    }

    /// Enough of the digest to tell revisions apart in a message.
    pub fn short(&self) -> String {
        format!("sha256:{}", &self.digest.hex()[..12])
    }
}

//! A revision: which bytes, and all that turns them into objects.
//!
//! Records store this type, so keep its serde names.

use std::collections::BTreeMap;

use freshet_api::{Commit, IncludeStatus, RevisionStatus};
use freshet_proto::Digest;
use serde::{Deserialize, Serialize};

use crate::inputs::Inputs;

/// What a render reads from one state of a source, with the inputs to render it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Revision {
    /// The id of the source that the bytes came from.
    pub source_id: String,
    /// The digest of the whole source that the bytes were read from.
    pub digest: Digest,
    /// All that turns the bytes into objects.
    pub inputs: Box<Inputs>,
    /// The origin's name for the bytes, such as a tag. It may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// The origin's ETag for the bytes. It may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub etag: String,
    /// The commit of a Git source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// The commit of each submodule of the source, by path. `digest` does not cover them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub submodules: BTreeMap<String, String>,
    /// The includes that the read set has files from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub includes: Vec<IncludedSource>,
    /// Which bytes stand for the revision.
    #[serde(default, skip_serializing_if = "RevisionContent::is_whole_source")]
    pub content: RevisionContent,
    /// How often these bytes and inputs were rolled out again, because what a chart had read from
    /// the cluster changed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub repeat: u32,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// An include as a revision has it. Records store it, so keep the field names.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IncludedSource {
    /// The result of [`Include::key`](crate::Include::key).
    pub key: Digest,
    /// The include, for people.
    pub url: String,
    /// The digest of the whole include.
    pub digest: Digest,
    /// See [`SourceFiles::commit`](crate::SourceFiles::commit).
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub commit: String,
    /// See [`SourceFiles::submodules`](crate::SourceFiles::submodules).
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub submodules: BTreeMap<String, String>,
}

/// Which bytes stand for a revision. Records store it, so keep the names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum RevisionContent {
    /// The whole source, whose read set is not known. The first release stored revisions so.
    #[default]
    WholeSource,
    /// The whole source, as the first release stored it, whose read set has this digest.
    Migrated(Digest),
    /// The read set with this digest.
    ReadSet(Digest),
}

impl RevisionContent {
    fn is_whole_source(&self) -> bool {
        *self == Self::WholeSource
    }
}

/// Another commit, ETag or version with the same read set is the same revision.
impl PartialEq for Revision {
    fn eq(&self, other: &Self) -> bool {
        self.repeats(other) && self.repeat == other.repeat
    }
}

impl Revision {
    /// A revision of the whole source with this digest, whose read set is not known yet.
    pub fn new(source_id: String, digest: Digest, inputs: Inputs) -> Self {
        Self {
            source_id,
            digest,
            inputs: inputs.into(),
            version: String::new(),
            etag: String::new(),
            commit: None,
            submodules: BTreeMap::new(),
            includes: Vec::new(),
            content: RevisionContent::WholeSource,
            repeat: 0,
        }
    }

    /// The digest of the read set, or of the whole source while the read set is not known.
    pub fn content_digest(&self) -> Digest {
        match self.content {
            RevisionContent::WholeSource => self.digest,
            RevisionContent::Migrated(digest) | RevisionContent::ReadSet(digest) => digest,
        }
    }

    /// The digest of the bytes that are rendered, and that the record keeps.
    pub fn blob_digest(&self) -> Digest {
        match self.content {
            RevisionContent::WholeSource | RevisionContent::Migrated(_) => self.digest,
            RevisionContent::ReadSet(digest) => digest,
        }
    }

    /// Whether `digest` is that of the whole source, or that of the read set.
    pub fn has_digest(&self, digest: Digest) -> bool {
        digest == self.digest || digest == self.content_digest()
    }

    /// For a revision from a record: whether it must be rendered by the rules of the first release.
    pub fn is_from_first_release(&self) -> bool {
        !matches!(self.content, RevisionContent::ReadSet(_))
    }

    /// The revision as a Component's status shows it.
    pub fn to_status(&self) -> RevisionStatus {
        let some = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let include = |it: &IncludedSource| IncludeStatus {
            url: it.url.clone(),
            digest: it.digest.to_string(),
        };
        RevisionStatus {
            digest: self.digest.to_string(),
            content_digest: (!self.content.is_whole_source())
                .then(|| self.content_digest().to_string()),
            commit: self.commit.clone(),
            includes: self.includes.iter().map(include).collect(),
            version: some(&self.version),
            etag: some(&self.etag),
        }
    }

    /// Whether the source and the inputs are those of `before`, so that only the bytes can differ.
    pub fn follows(&self, before: &Self) -> bool {
        (&self.source_id, &self.inputs) == (&before.source_id, &before.inputs)
    }

    /// Whether the bytes and the inputs are those of `other`.
    pub fn repeats(&self, other: &Self) -> bool {
        self.content_digest() == other.content_digest() && self.follows(other)
    }

    /// The next revision with these bytes and inputs.
    #[must_use]
    pub fn repeated(&self) -> Self {
        Self { repeat: self.repeat.wrapping_add(1), ..self.clone() }
    }

    /// Enough of the digest, and of the commit, to tell revisions apart in a message.
    pub fn short(&self) -> String {
        let commit = self.commit.as_ref().map(|it| format!(" at commit {}", it.short_id()));
        // Two revisions may differ in an include alone.
        let content = (!self.includes.is_empty())
            .then(|| format!(" (content sha256:{})", &self.content_digest().hex()[..12]));
        let (commit, content) = (commit.unwrap_or_default(), content.unwrap_or_default());
        format!("sha256:{}{commit}{content}", &self.digest.hex()[..12])
    }
}

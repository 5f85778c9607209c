//! One state of a source or of an include, opened for choosing the files that a render reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use freshet_manifest::{Content, Limits, Listing};
use freshet_proto::Digest;
use freshet_reason::Fault;

/// What a source or an include has. Clones share the files.
#[derive(Clone)]
#[non_exhaustive]
pub struct SourceFiles {
    pub(crate) content: SourceContent,
    /// The digest of the whole source.
    pub digest: Digest,
    /// The origin's name for the content, such as a tag. It may be empty.
    pub version: String,
    /// The URL of a Git source, which the relative URL of a submodule starts from. Else empty.
    pub git_url: String,
    /// The id of the Git commit. Else empty.
    pub commit: String,
    /// The commit of each submodule, by path.
    pub submodules: BTreeMap<String, String>,
}

#[derive(Clone)]
pub(crate) enum SourceContent {
    File(Bytes),
    Listing(Arc<Listing>),
}

impl SourceFiles {
    /// Opens a blob of the cache, or an archive. That may block for a while.
    pub fn from_blob(blob: Bytes, digest: Digest, limits: &Limits) -> Result<Self, Fault> {
        Ok(Self::new(SourceContent::from_blob(blob, limits)?, digest))
    }

    /// A source with these entries. Deferred files are asked for with
    /// [`Include::Objects`](crate::Include::Objects).
    pub fn from_listing(listing: Listing, digest: Digest) -> Self {
        Self::new(SourceContent::Listing(listing.into()), digest)
    }

    /// Stands for an optional include that does not exist. It has no files, and no blob.
    pub fn absent() -> Self {
        Self::from_listing(Listing::default(), Digest::of("freshet: an absent include"))
    }

    pub(crate) fn new(content: SourceContent, digest: Digest) -> Self {
        Self {
            content,
            digest,
            version: String::new(),
            git_url: String::new(),
            commit: String::new(),
            submodules: BTreeMap::new(),
        }
    }

    /// Whether the source is one file, which is then its own read set.
    pub fn is_single_file(&self) -> bool {
        matches!(self.content, SourceContent::File(_))
    }

    /// The entries. `None` for a single file.
    pub fn listing(&self) -> Option<&Arc<Listing>> {
        match &self.content {
            SourceContent::File(_) => None,
            SourceContent::Listing(listing) => Some(listing),
        }
    }
}

impl SourceContent {
    pub fn from_blob(blob: Bytes, limits: &Limits) -> Result<Self, Fault> {
        if let Some(listing) = Listing::from_index(&blob) {
            return Ok(Self::Listing(listing?.into()));
        }
        // Only what a render reads counts against the limits. They still bound what an archive may
        // expand to.
        let unpacked_bytes = limits.unpacked_bytes.saturating_add(blob.len().saturating_mul(4));
        let limits = Limits { files: limits.files.max(blob.len()), unpacked_bytes, ..*limits };
        Ok(match Content::from_blob(blob, &limits)? {
            Content::File(bytes) => Self::File(bytes),
            Content::Tree(tree) => Self::Listing(Listing::from(tree).into()),
        })
    }
}

//! Notices new bytes under an old version. Freshet applies them, and warns: an attack looks the same.

use freshet_api::Source;
use freshet_proto::Digest;
use freshet_reason::Reason;
use freshet_render::Revision;
use freshet_render::provider::{parse_version, version_in_url};
use serde::{Deserialize, Serialize};

use crate::event::Event;

/// What a source had under an exact version. Records store it, so keep the field names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PublishedVersion {
    source_id: String,
    version: String,
    digest: Digest,
}

impl PublishedVersion {
    /// `None` for a branch, and for a URL with no version in it. Those are meant to change.
    pub(crate) fn of(source: &Source, offered: &Revision) -> Option<Self> {
        let is_branch = source.git.is_some() && parse_version(&offered.version).is_none();
        let tag = Some(&*offered.version).filter(|version| !version.is_empty() && !is_branch);
        Some(Self {
            source_id: offered.source_id.clone(),
            version: version_in_url(source).or(tag)?.into(),
            digest: offered.digest,
        })
    }

    pub(crate) fn is_other_version_than(&self, other: &Self) -> bool {
        self.version != other.version
    }

    /// A warning, if `before` is the same version with other bytes.
    pub(crate) fn republication_of(&self, before: &Self) -> Option<Event> {
        let Self { source_id, version, digest } = self;
        let is_same_version = (source_id, version) == (&before.source_id, &before.version);
        (is_same_version && *digest != before.digest).then(|| {
            let message = format!(
                "{version} was republished with different content: the digest was {}, \
                    and is now {digest}",
                before.digest
            );
            Event::warning(Reason::Republished, message)
        })
    }
}

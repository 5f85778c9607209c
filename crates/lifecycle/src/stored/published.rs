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

/// The version under which content is not meant to change. `given` is the source's own word for its
/// version. `None` for a branch, and for a URL with no version in it.
#[doc(hidden)]
pub fn exact_version<'a>(source: &'a Source, given: &'a str) -> Option<&'a str> {
    let is_branch = source.git.is_some() && parse_version(given).is_none();
    version_in_url(source).or(Some(given).filter(|version| !version.is_empty() && !is_branch))
}

impl PublishedVersion {
    /// `None` if the source has no [exact version](exact_version).
    pub(crate) fn of(source: &Source, offered: &Revision) -> Option<Self> {
        Some(Self {
            source_id: offered.source_id.clone(),
            version: exact_version(source, &offered.version)?.into(),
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

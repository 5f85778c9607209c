//! New bytes under an old version: what Freshet is for, and also what an attack looks like.

use freshet_api::Source;
use freshet_proto::Digest;
use serde::{Deserialize, Serialize};

use super::Delivery;
use crate::record::Header;
use crate::render::provider::{parse_version, version_in_url};
use crate::revision::Revision;
use crate::status::Event;

/// What a source last had under an exact version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Republication {
    source_id: String,
    version: String,
    digest: Digest,
}

/// A branch, and a URL with no version in it, are meant to change.
fn exact_version<'a>(source: &'a Source, offered: &'a Revision) -> Option<&'a str> {
    let is_branch = source.git.is_some() && parse_version(&offered.version).is_none();
    version_in_url(source).or(Some(&*offered.version).filter(|it| !it.is_empty() && !is_branch))
}

impl Delivery {
    pub(super) fn note_republication(&mut self, source: &Source, header: &mut Header) {
        let Some(offered) = &self.progress.offered else { return };
        let now = exact_version(source, offered).map(|version| Republication {
            source_id: offered.source_id.clone(),
            version: version.into(),
            digest: offered.digest,
        });
        if let (Some(then), Some(now)) = (&header.republication, &now)
            && (&then.source_id, &then.version) == (&now.source_id, &now.version)
            && then.digest != now.digest
        {
            self.meter.count_republished();
            let message = format!(
                "{} has new bytes: it was {}, and is {}",
                now.version, then.digest, now.digest
            );
            self.events.push(Event::new(true, "Republished", message));
        }
        header.republication = now;
    }
}

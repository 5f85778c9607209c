//! What the status says of a revision while the source changes elsewhere.
//!
//! A commit that touches none of a revision's files is no new revision, but the status still shows
//! that commit and the digest of the whole source. That costs the status write and nothing more: the
//! record gets the digest whenever it is next saved, and until then a restart takes it from the status.

use freshet_api::{ComponentStatus, RevisionStatus};
use freshet_proto::Digest;
use freshet_render::Revision;

use crate::observation::Observation;
use crate::select::Selection;
use crate::state::State;

impl State {
    /// Lets the newest entry of the history follow the source, or the pin.
    pub(crate) fn follow_source(&mut self, selection: &Selection, observation: &Observation) {
        let Some(current) = self.stored.current().cloned() else { return };
        if selection.wanted.revision() != Some(&current) {
            return;
        }
        let offered = observation.source.offered.as_ref();
        let pin = observation.component.revisions().pin.and_then(|pin| pin.parse::<Digest>().ok());
        if let Some(offered) = offered.filter(|it| it.repeats(&current) && selection.hold.is_none())
        {
            let (shown, now) = (self.status_of(&current), offered.to_status());
            // A new ETag or commit on the same bytes is no change.
            if (&shown.digest, &shown.includes) != (&now.digest, &now.includes) {
                self.stored.history.follow(&now.digest, now.version.clone());
                self.followed.retain(|it| it.content_digest != now.content_digest);
                self.followed.truncate(1);
                self.followed.insert(0, now);
            }
        } else if let Some(pin) = pin.filter(|pin| *pin != current.content_digest()) {
            let version = self.status_of(&current).version;
            self.stored.history.follow(&pin.to_string(), version);
        }
    }

    /// Takes from the status what the record was not saved for.
    ///
    /// Whoever may write a status can forge this. So a followed digest only ever names a revision
    /// of the record, and no content is read by it.
    pub(crate) fn resume_following(&mut self, shown: &ComponentStatus) {
        let both = self.stored.history.newest().zip(shown.history.first());
        if let Some((_, entry)) = both.filter(|(own, shown)| {
            own.content_digest.is_some()
                && (own.revision, &own.content_digest) == (shown.revision, &shown.content_digest)
        }) {
            self.stored.history.follow(&entry.digest, entry.version.clone());
        }
        self.followed = Vec::from_iter(shown.applied_revision.clone());
    }

    /// A revision of the history, as the status shows it.
    pub(crate) fn status_of(&self, revision: &Revision) -> RevisionStatus {
        let own = revision.to_status();
        let Some(entry) = self.stored.entry_of(revision) else { return own };
        let followed = self.followed.iter().find(|it| {
            own.content_digest.is_some()
                && (&it.digest, &it.content_digest) == (&entry.digest, &own.content_digest)
        });
        followed.cloned().unwrap_or_else(|| RevisionStatus {
            digest: entry.digest.clone(),
            version: entry.version.clone(),
            ..own
        })
    }
}

//! All that the life cycle knows about one Component.
//!
//! [`State::stored`] outlives the process. Everything else can be found out again, so a new `State`
//! continues where a crashed one stopped. [`Pass`] lasts for one pass only.

mod captures;
mod health_clock;
mod pass;
mod rechecks;

use std::sync::Arc;
use std::time::Instant;

use freshet_api::{Opening, PendingRevision, RevisionStatus};
use freshet_apply::{ChangeSet, ObjectStatuses, WaveProgress};
use freshet_proto::Digest;
use freshet_reason::Fault;
use freshet_render::Revision;
use jiff::Timestamp;

pub(crate) use self::captures::{Captures, Subject};
pub(crate) use self::health_clock::HealthClock;
pub(crate) use self::pass::{Pass, Save, Stage};
pub(crate) use self::rechecks::{Rechecks, Repeat};
use crate::observation::{Head, Now};
use crate::outcome::{ContentCopy, PruneResult};
use crate::rendered::{RenderOutput, RenderedRevision};
use crate::step::{HookCleanup, PinRequest};
use crate::stored::Stored;
use crate::timer::Setback;

/// All that the life cycle knows about one Component. The default is the state after a restart.
#[derive(Default)]
pub struct State {
    pub(crate) record: RecordState,
    /// Valid only while the record is open.
    pub(crate) stored: Stored,
    /// The objects of the current revision.
    pub(crate) current_objects: CurrentObjects,
    /// A render that waits for cert-manager or for its pre-hooks.
    pub(crate) staged: Option<RenderOutput>,
    /// The last render of a held revision.
    pub(crate) preview: Option<Box<Preview>>,
    /// What the cache last said about a pinned digest.
    pub(crate) pin: Option<(PinRequest, Result<Head, Setback>)>,
    pub(crate) captures: Captures,
    /// `None` if the spec has no windows.
    pub(crate) windows: Option<WindowCheck>,
    /// The last revisions whose read sets were asked for, each with the answer.
    pub(crate) read_sets: Vec<(Arc<Revision>, Arc<Revision>)>,
    /// What the source last had with the content of the current revision, and of the one before.
    pub(crate) followed: Vec<RevisionStatus>,
    /// The digests that the source has had with the content that waits now, each with that content.
    pub(crate) offered_digests: Vec<(Digest, Digest)>,
    pub(crate) setbacks: Setbacks,
    pub(crate) rechecks: Rechecks,
    /// How the current revision's objects stand.
    pub(crate) live: Live,
    pub(crate) health_clock: HealthClock,
    /// The number of the last revision for which an automatic rollback was tried. A restart allows
    /// one more try.
    pub(crate) gave_up_on: Option<i64>,
    /// A refresh has come, and the failed hooks in the record are not released yet.
    pub(crate) must_retry_hooks: bool,
    /// When the deletion of the Component last waited for finalizers or for its dependents.
    pub(crate) deletion_waited_at: Option<Timestamp>,
    /// Whether the deletion is done with the dependents, and does not look for them again.
    pub(crate) is_past_dependents: bool,
    /// The resourceVersion at which the finalizer was last changed.
    pub(crate) finalizer_changed_at: Option<String>,
    /// The revision that the source and the spec ask for, and since when.
    pub(crate) wanted_since: Option<(Arc<Revision>, Timestamp)>,
    /// Since when nothing is known about the source, and for which generation.
    pub(crate) source_unknown_since: Option<(Instant, i64)>,
    /// The revision for which objects were changed before it began, to get past admission.
    pub(crate) unblocked_for: Option<Arc<Revision>>,
    /// The clean-up of a hook whose end could not be saved yet.
    pub(crate) deferred_cleanup: Option<Box<HookCleanup>>,
    /// After the record was lost: the digest that was applied, if no other objects were left then.
    pub(crate) tidy_digest: Option<String>,
    pub(crate) pass: Pass,
}

impl State {
    /// What the record should have.
    pub fn stored(&self) -> &Stored {
        &self.stored
    }

    /// Why the record cannot be written now. The current revision is still repaired.
    pub(crate) fn unwritable(&self) -> Option<&Fault> {
        self.setbacks.write.as_ref().filter(|it| it.stands()).map(|it| &it.fault)
    }

    /// Whether the last apply left no object of the current revision unwritten.
    pub(crate) fn is_written(&self) -> bool {
        self.has_no_failed_write() && self.live.waves.waiting.is_none()
    }

    /// Whether the last apply wrote all that did not wait for its wave.
    pub(crate) fn has_no_failed_write(&self) -> bool {
        let has_no_failure = self.live.statuses.as_ref().is_some_and(|it| it.failed.is_empty());
        has_no_failure && !self.pass.is_interrupted
    }

    pub(crate) fn loaded(&self) -> Option<&Arc<RenderedRevision>> {
        match &self.current_objects {
            CurrentObjects::Loaded { rendered, .. } => Some(rendered),
            CurrentObjects::Unread | CurrentObjects::NotInRecord => None,
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) enum RecordState {
    #[default]
    Unread,
    Open,
    /// The record is open, and may lack something: a Secret may have been deleted, or a write has failed.
    InDoubt,
    /// The Component has had a record, and waits for it or for a person.
    Lost(Wait),
    /// Nothing is done until the retry, or until the spec has another generation.
    Failed {
        generation: i64,
    },
}

/// The wait for a record, or for a person.
#[derive(Debug, PartialEq)]
pub(crate) struct Wait {
    pub status: freshet_api::LostRecord,
    /// There is a record, but it is from before the newest revision that the status shows.
    pub is_outdated: bool,
}

#[derive(Default)]
pub(crate) enum CurrentObjects {
    #[default]
    Unread,
    /// The record is from an earlier release, or the objects were too large for it. The revision
    /// is rendered again.
    NotInRecord,
    /// The objects are in memory, so a repair needs neither the cache nor a render.
    Loaded { rendered: Arc<RenderedRevision>, content: ContentCopy },
}

/// What the windows of one generation of the spec said at one second.
#[derive(Clone, Copy)]
pub(crate) struct WindowCheck {
    pub generation: i64,
    pub second: i64,
    /// `None` while revisions may begin.
    pub opening: Option<Opening>,
}

/// What a held revision would change.
pub(crate) struct Preview {
    pub revision: Arc<Revision>,
    /// The revision that it was compared with.
    pub base: Option<Arc<Revision>>,
    pub result: Result<PendingRevision, Setback>,
}

/// How the objects in the cluster stand.
#[derive(Default)]
pub(crate) struct Live {
    /// `None` while the objects are not watched.
    pub statuses: Option<ObjectStatuses>,
    /// Valid while `statuses` is.
    pub waves: WaveProgress,
    /// The result of the last write of new content, with all waves of a revision.
    pub changes: ChangeSet,
    /// The result of the last prune.
    pub pruned: Option<PruneResult>,
}

/// The work that has failed or waits, and when to try it again.
#[derive(Default)]
pub(crate) struct Setbacks {
    /// Loading the record.
    pub record: Option<Setback>,
    /// Writing the record.
    pub write: Option<Setback>,
    pub finalizer: Option<Setback>,
    /// At most one for each revision that may be applied.
    pub revisions: Vec<(Arc<Revision>, Setback)>,
}

impl Setbacks {
    /// The setback that keeps `revision` from being worked on now.
    pub fn of(&self, revision: &Revision) -> Option<&Setback> {
        let found = self.revisions.iter().find(|(other, _)| **other == *revision);
        found.map(|(_, setback)| setback).filter(|setback| setback.stands())
    }

    pub fn add(&mut self, revision: &Arc<Revision>, fault: Fault, now: Now) {
        let earlier = self.remove(revision);
        self.revisions.push((revision.clone(), Setback::after(earlier.as_ref(), fault, now)));
    }

    pub fn remove(&mut self, revision: &Revision) -> Option<Setback> {
        let at = self.revisions.iter().position(|(other, _)| **other == *revision)?;
        Some(self.revisions.swap_remove(at).1)
    }
}

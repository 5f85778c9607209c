//! What the status of one Component tells another that follows it: which bytes it has had, and for how
//! long they were healthy.

use std::sync::Arc;
use std::time::Duration;

use freshet_api::{HEALTHY, HistoryEntry, IncludeStatus, RevisionStatus};
use jiff::Timestamp;

use crate::component::ObservedComponent;
use crate::entry_words::{APPLIED, ROLLBACK, ROLLED_BACK};

/// The objects of a large Git repository are includes with this URL. The source's digest covers them.
const OWN_FILES: &str = "the files of the source";
/// A longer `healthyFor` counts as this, so that no time overflows.
const LONGEST_WAIT: Duration = Duration::from_hours(24 * 365 * 100);

/// The Component that another follows.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Leader {
    pub component: Arc<ObservedComponent>,
    /// False while the status may be out of date, as just after a restart.
    pub is_checked: bool,
}

impl Leader {
    pub fn new(component: Arc<ObservedComponent>, is_checked: bool) -> Self {
        Self { component, is_checked }
    }

    /// Newest first.
    pub(crate) fn history(&self) -> &[HistoryEntry] {
        &self.component.status.history
    }

    pub(crate) fn entry(&self, number: i64) -> Option<&HistoryEntry> {
        self.history().iter().find(|entry| entry.revision == number)
    }

    pub(crate) fn is_newest(&self, number: i64) -> bool {
        self.history().first().is_some_and(|entry| entry.revision == number)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.component.status.condition(HEALTHY).is_some_and(|it| it.status == "False")
    }

    /// Whether a rollback has left the revision with this number, or has gone back past it.
    pub(crate) fn has_withdrawn(&self, number: i64) -> bool {
        let history = self.history();
        let passes_over = |(at, rollback): (usize, &HistoryEntry)| {
            let is_target = |it: &&HistoryEntry| {
                it.outcome != ROLLED_BACK && content_of(it) == content_of(rollback)
            };
            rollback.cause == ROLLBACK
                && rollback.revision > number
                && history[at + 1..].iter().find(is_target).is_none_or(|it| it.revision < number)
        };
        // While the hooks of a rollback run, the rejected revision is still the newest.
        let is_leaving = |entry: &HistoryEntry| {
            let rejected = self.component.status.rejected_revision.as_ref();
            self.is_newest(number)
                && rejected.is_some_and(|it| shows(it, entry))
                && entry.cause != ROLLBACK
        };
        self.entry(number).is_some_and(|it| it.outcome == ROLLED_BACK || is_leaving(it))
            || history.iter().enumerate().any(passes_over)
    }

    /// The includes of the revision of `entry`, if the status shows them.
    pub(crate) fn includes_of(&self, entry: &HistoryEntry) -> Option<&[IncludeStatus]> {
        let status = &self.component.status;
        let mut shown =
            [&status.applied_revision, &status.available_revision].into_iter().flatten();
        shown.find(|it| it.digest == entry.digest && shows(it, entry)).map(|it| &*it.includes)
    }
}

pub(crate) fn content_of(entry: &HistoryEntry) -> &str {
    entry.content_digest.as_ref().unwrap_or(&entry.digest)
}

fn shows(revision: &RevisionStatus, entry: &HistoryEntry) -> bool {
    revision.content_digest.as_ref().unwrap_or(&revision.digest) == content_of(entry)
}

/// Whether each include that both revisions have is the same in both.
#[doc(hidden)]
pub fn includes_agree(own: &[IncludeStatus], other: &[IncludeStatus]) -> bool {
    // The objects of a large include are listed under its URL too.
    let is_shared = |url: &str| own.iter().any(|it| it.url == url && other.contains(it));
    own.iter().all(|it| {
        it.url == OWN_FILES || other.iter().all(|other| other.url != it.url) || is_shared(&it.url)
    })
}

impl ObservedComponent {
    /// Since when the newest revision has been applied and healthy without a break.
    #[doc(hidden)]
    pub fn healthy_since(&self) -> Option<Timestamp> {
        let status = &self.status;
        let entry = status.history.first().filter(|it| it.outcome == APPLIED && it.healthy)?;
        let healthy = status.condition(HEALTHY).filter(|it| it.status == "True")?;
        let is_watched = !self.is_suspended() && self.deleted_at.is_none();
        (is_watched && status.progress.is_none() && status.failures.is_empty())
            .then(|| healthy.last_transition_time.0.max(entry.time.0))
    }

    /// When the newest revision will have been healthy for `period`. `None` if it is not healthy now.
    #[doc(hidden)]
    pub fn earns_at(&self, period: Duration) -> Option<Timestamp> {
        // The times of a status are rounded down to the second.
        let rounding = Duration::from_secs((!period.is_zero()).into());
        self.healthy_since()?.checked_add(period.min(LONGEST_WAIT) + rounding).ok()
    }
}

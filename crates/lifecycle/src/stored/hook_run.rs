//! How far a list of hooks has come. Hooks run one after another, and once for a revision.

use freshet_proto::Digest;
use freshet_render::{Chart, Revision};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The hooks that run after a rollout. Records store it, so keep the field names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LaterHooks {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tests: Option<HookRun>,
    /// Whether deleting the objects runs hooks. If not, the deletion needs only the inventory.
    pub(crate) has_delete_hooks: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pre_delete: Option<HookRun>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) post_delete: Option<HookRun>,
    /// When a delete hook last started or succeeded, or was released by a refresh. Or about when the
    /// deletion last waited for finalizers or dependents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deletion_advanced_at: Option<Timestamp>,
}

impl LaterHooks {
    pub(crate) fn of(chart: &Chart) -> Self {
        let count = chart.pre_delete_hooks.len() + chart.post_delete_hooks.len();
        Self { has_delete_hooks: count > 0, ..Self::default() }
    }

    /// Whether there is nothing to store.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// How far one list of a revision's hooks has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredRun", into = "StoredRun")]
pub struct HookRun {
    /// The key of the revision.
    revision: Digest,
    /// Marks the objects of this run, so that they can be told from those of an earlier run.
    pub(crate) id: String,
    /// The number of hooks that this run has behind it.
    pub(crate) done: usize,
    /// The number of hooks that had succeeded before a refresh began this run.
    pub(crate) done_before: usize,
    /// The state of the hook after those.
    pub(crate) progress: HookProgress,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum HookProgress {
    NotStarted,
    /// The hook's object was seen. If it is gone now, the hook must not be created again.
    Running,
    /// Only a refresh runs the hook again.
    Failed(String),
}

impl HookRun {
    pub(crate) fn new(revision: &Revision, now: Timestamp) -> Self {
        let revision = revision.key();
        let id = next_id(&revision.to_string(), now);
        Self { revision, id, done: 0, done_before: 0, progress: HookProgress::NotStarted }
    }

    pub(crate) fn is_for(&self, revision: &Revision) -> bool {
        revision.has_key(self.revision)
    }

    /// Marks the object of the hook at `index`. Two hooks may be the same object.
    pub(crate) fn mark(&self, index: usize) -> String {
        format!("{}-{index}", self.id)
    }

    /// Lets a hook that has failed run again. Returns whether there was one.
    pub(crate) fn retry(&mut self, now: Timestamp) -> bool {
        let has_failed = matches!(self.progress, HookProgress::Failed(_));
        if has_failed {
            self.id = next_id(&self.id, now);
            self.done_before = self.done_before.max(std::mem::take(&mut self.done));
            self.progress = HookProgress::NotStarted;
        }
        has_failed
    }
}

fn next_id(seed: &str, now: Timestamp) -> String {
    Digest::of(format!("{seed} {}", now.as_nanosecond())).hex()[..16].into()
}

/// The form that records have, so keep the field names.
#[derive(Serialize, Deserialize)]
struct StoredRun {
    revision: Digest,
    id: String,
    done: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    done_before: Option<usize>,
    has_started: bool,
    failure: Option<String>,
}

impl From<StoredRun> for HookRun {
    fn from(
        StoredRun { revision, id, done, done_before, has_started, failure }: StoredRun,
    ) -> Self {
        let progress = match failure {
            Some(message) => HookProgress::Failed(message),
            None if has_started => HookProgress::Running,
            None => HookProgress::NotStarted,
        };
        Self { revision, id, done, done_before: done_before.unwrap_or(0), progress }
    }
}

impl From<HookRun> for StoredRun {
    fn from(HookRun { revision, id, done, done_before, progress }: HookRun) -> Self {
        let has_started = progress == HookProgress::Running;
        let failure = match progress {
            HookProgress::Failed(message) => Some(message),
            HookProgress::NotStarted | HookProgress::Running => None,
        };
        let done_before = Some(done_before).filter(|count| *count > 0);
        Self { revision, id, done, done_before, has_started, failure }
    }
}

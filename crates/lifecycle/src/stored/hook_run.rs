//! How far a list of hooks has come. Hooks run one after another, and once for a revision.

use freshet_proto::Digest;
use freshet_render::Revision;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// How far the pre-hooks or the post-hooks of a revision have come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredRun", into = "StoredRun")]
pub struct HookRun {
    /// The key of the revision.
    revision: Digest,
    /// Marks the objects of this run, so that they can be told from those of an earlier run.
    pub(crate) id: String,
    /// The number of hooks that have succeeded.
    pub(crate) done: usize,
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
        Self { revision, id, done: 0, progress: HookProgress::NotStarted }
    }

    pub(crate) fn is_for(&self, revision: &Revision) -> bool {
        revision.has_key(self.revision)
    }

    /// Lets a hook that has failed run again. Returns whether there was one.
    pub(crate) fn retry(&mut self, now: Timestamp) -> bool {
        let has_failed = matches!(self.progress, HookProgress::Failed(_));
        if has_failed {
            self.id = next_id(&self.id, now);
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
    has_started: bool,
    failure: Option<String>,
}

impl From<StoredRun> for HookRun {
    fn from(StoredRun { revision, id, done, has_started, failure }: StoredRun) -> Self {
        let progress = match failure {
            Some(message) => HookProgress::Failed(message),
            None if has_started => HookProgress::Running,
            None => HookProgress::NotStarted,
        };
        Self { revision, id, done, progress }
    }
}

impl From<HookRun> for StoredRun {
    fn from(HookRun { revision, id, done, progress }: HookRun) -> Self {
        let has_started = progress == HookProgress::Running;
        let failure = match progress {
            HookProgress::Failed(message) => Some(message),
            HookProgress::NotStarted | HookProgress::Running => None,
        };
        Self { revision, id, done, has_started, failure }
    }
}

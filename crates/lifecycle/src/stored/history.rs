//! The recent revisions, and what came of each.

use freshet_api::HistoryEntry;
use freshet_apply::ChangeSet;
use freshet_proto::Digest;
use freshet_render::Revision;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::entry_words::{
    APPLIED, APPLYING, FAILED, LOOKUP_CHANGED, ROLLBACK, ROLLED_BACK, SUPERSEDED,
};
use crate::observation::api_time;

const LENGTH: usize = 10;

/// How far the newest revision has come.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Progress {
    Applying,
    /// A write or a post-hook has failed. A retry may still complete the revision.
    Failed,
    Applied,
}

/// Which revision a rollback should go back to.
#[derive(Debug, Clone, Copy)]
pub(crate) enum RollbackTarget<'a> {
    Previous,
    LastHealthy,
    /// A number, or the beginning of a digest.
    Named(&'a str),
}

/// The recent revisions, newest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History(pub(crate) Vec<HistoryEntry>);

impl History {
    pub(crate) fn newest(&self) -> Option<&HistoryEntry> {
        self.0.first()
    }

    pub(crate) fn has(&self, number: i64) -> bool {
        self.0.iter().any(|entry| entry.revision == number)
    }

    /// The number of the newest entry that shows `digest`.
    pub(crate) fn number_of(&self, digest: &str) -> Option<i64> {
        self.0.iter().find(|entry| entry.digest == digest).map(|entry| entry.revision)
    }

    /// The source has this digest and version now, and still the content of the newest entry.
    pub(crate) fn follow(&mut self, digest: &str, version: Option<String>) {
        if let Some(entry) = self.0.first_mut() {
            entry.digest = digest.into();
            entry.version = version;
        }
    }

    pub(crate) fn set_content_digest(&mut self, number: i64, digest: Digest) {
        for entry in self.0.iter_mut().filter(|entry| entry.revision == number) {
            entry.content_digest = Some(digest.to_string());
        }
    }

    /// Whether a rollback began the newest revision.
    pub(crate) fn is_at_rollback(&self) -> bool {
        self.newest().is_some_and(|entry| entry.cause == ROLLBACK)
    }

    /// If the newest `count` entries are all repeats, the oldest of those.
    pub(crate) fn oldest_of_repeats(&self, count: usize) -> Option<&HistoryEntry> {
        let repeats = self.0.iter().take_while(|entry| entry.cause == LOOKUP_CHANGED);
        repeats.take(count).nth(count - 1)
    }

    /// The number under which `digest` was last rolled back.
    pub(crate) fn number_of_rejected(&self, digest: &str) -> Option<i64> {
        let is_it = |entry: &&HistoryEntry| entry.outcome == ROLLED_BACK && entry.digest == digest;
        self.0.iter().find(is_it).map(|entry| entry.revision)
    }

    /// Of the entries before the newest, the last that was healthy, or else the last that was
    /// applied.
    pub(crate) fn last_good(&self) -> Option<&HistoryEntry> {
        let applied = || self.0.iter().skip(1).filter(|entry| entry.outcome == APPLIED);
        applied().find(|entry| entry.healthy).or_else(|| applied().next())
    }

    /// Adds an entry, and returns its number.
    pub(crate) fn begin(
        &mut self,
        before: Option<&Revision>,
        revision: &Revision,
        now: Timestamp,
        trace_id: Option<String>,
        is_rollback: bool,
    ) -> i64 {
        match self.0.first_mut() {
            Some(last) if is_rollback => last.outcome = ROLLED_BACK.into(),
            Some(last) if last.outcome == APPLYING => last.outcome = SUPERSEDED.into(),
            _ => {}
        }
        let number = self.newest().map_or(0, |last| last.revision) + 1;
        let cause = match before {
            _ if is_rollback => ROLLBACK,
            None => "Installed",
            Some(before) if before == revision => "ClusterChanged",
            Some(before) if revision.repeats(before) => LOOKUP_CHANGED,
            Some(before) if revision.follows(before) => "SourceChanged",
            Some(_) => "SpecChanged",
        };
        let status = revision.to_status();
        let entry = HistoryEntry {
            revision: number,
            healthy: false,
            healthy_seconds: None,
            digest: status.digest,
            content_digest: status.content_digest,
            commit: status.commit,
            version: status.version,
            time: api_time(now),
            cause: cause.into(),
            outcome: APPLYING.into(),
            created: 0,
            configured: 0,
            deleted: 0,
            trace_id,
        };
        self.0.insert(0, entry);
        // The last good revision stays, however many fail after it.
        let good = self.last_good().map(|entry| entry.revision);
        if let Some(at) = self.0.iter().skip(LENGTH).position(|it| Some(it.revision) == good) {
            self.0.swap(LENGTH + at, LENGTH - 1);
        }
        self.0.truncate(LENGTH);
        self.0.shrink_to_fit();
        number
    }

    /// The newest entry, until it is applied. Later writes are drift repair, and not history.
    fn unfinished(&mut self) -> Option<&mut HistoryEntry> {
        self.0.first_mut().filter(|entry| entry.outcome != APPLIED)
    }

    pub(crate) fn count_writes(&mut self, changes: &ChangeSet) {
        if let Some(entry) = self.unfinished() {
            add(&mut entry.created, changes.created);
            add(&mut entry.configured, changes.configured);
        }
    }

    pub(crate) fn count_deletions(&mut self, objects: usize) {
        if let Some(entry) = self.0.first_mut() {
            add(&mut entry.deleted, objects);
        }
    }

    pub(crate) fn set_progress(&mut self, progress: Progress) {
        if let Some(entry) = self.unfinished() {
            let outcome = match progress {
                Progress::Applying => APPLYING,
                Progress::Failed => FAILED,
                Progress::Applied => APPLIED,
            };
            entry.outcome = outcome.into();
        }
    }

    pub(crate) fn set_healthy(&mut self) {
        if let Some(entry) = self.0.first_mut() {
            entry.healthy = true;
        }
    }

    /// Does nothing unless `number` is that of the newest entry.
    pub(crate) fn set_healthy_seconds(&mut self, number: i64, seconds: u64) {
        if let Some(entry) = self.0.first_mut().filter(|entry| entry.revision == number) {
            entry.healthy_seconds = seconds.try_into().ok();
        }
    }

    /// The entry that `target` means, or why there is none. `is_same` tells whether two numbers are
    /// the same revision, and `is_named` whether a number has a name that its entry does not show.
    pub(crate) fn find(
        &self,
        target: RollbackTarget<'_>,
        is_same: impl Fn(i64, i64) -> bool,
        is_named: impl Fn(i64, &str) -> bool,
    ) -> Result<&HistoryEntry, String> {
        let is_current = |entry: &HistoryEntry| {
            self.newest().is_some_and(|newest| is_same(entry.revision, newest.revision))
        };
        // A revision that was rolled back is chosen only by name, under any of its numbers.
        let was_rejected = |entry: &HistoryEntry| {
            let mut later = self.0.iter().filter(|it| it.revision > entry.revision);
            later.any(|it| it.outcome == ROLLED_BACK && is_same(it.revision, entry.revision))
        };
        let is_good = |entry: &&HistoryEntry| {
            entry.outcome == APPLIED && !is_current(entry) && !was_rejected(entry)
        };
        let mut good = self.0.iter().filter(is_good);
        match target {
            RollbackTarget::Previous => {
                good.next().ok_or("the history has no earlier revision that was applied".into())
            }
            RollbackTarget::LastHealthy => {
                good.find(|entry| entry.healthy).ok_or("no earlier revision was healthy".into())
            }
            RollbackTarget::Named(name) => {
                let named = || {
                    self.0
                        .iter()
                        .filter(|entry| entry.matches_name(name) || is_named(entry.revision, name))
                };
                let first = named().next().ok_or(format!("the history has no revision {name}"))?;
                if named().any(|entry| {
                    entry.digest != first.digest
                        && (entry.content_digest.is_none()
                            || entry.content_digest != first.content_digest)
                }) {
                    return Err(format!("several digests begin with {name}; give a longer prefix"));
                }
                let earlier = named().find(is_good).or_else(|| named().find(|it| !is_current(it)));
                earlier.ok_or(format!("{name} is already the current revision"))
            }
        }
    }
}

fn add(count: &mut i64, more: usize) {
    *count = count.saturating_add(more.try_into().unwrap_or(i64::MAX));
}

#[cfg(test)]
mod tests {
    use freshet_render::Inputs;

    use super::*;

    fn revision(content: usize, namespace: &str) -> Revision {
        let mut inputs = Inputs::default();
        inputs.target_namespace = namespace.into();
        Revision::new("a".into(), Digest::of(content.to_le_bytes()), inputs)
    }

    fn begin(history: &mut History, before: Option<&Revision>, revision: &Revision) {
        history.begin(before, revision, Timestamp::UNIX_EPOCH, None, false);
    }

    #[test]
    fn each_revision_has_its_cause_and_its_outcome() {
        let (one, two, moved) = (revision(1, "a"), revision(2, "a"), revision(2, "b"));
        let mut history = History::default();
        begin(&mut history, None, &one);
        for (created, progress) in
            [(2, Progress::Failed), (1, Progress::Applied), (7, Progress::Failed)]
        {
            history.count_writes(&ChangeSet { created, ..ChangeSet::default() });
            history.set_progress(progress);
        }
        begin(&mut history, Some(&one), &two);
        begin(&mut history, Some(&two), &moved);
        history.set_progress(Progress::Failed);
        let entries: Vec<_> =
            history.0.iter().map(|entry| (&*entry.cause, &*entry.outcome, entry.created)).collect();
        assert_eq!(
            entries,
            [
                ("SpecChanged", "Failed", 0),
                ("SourceChanged", "Superseded", 0),
                ("Installed", "Applied", 3)
            ]
        );
    }

    #[test]
    fn a_rollback_passes_over_what_failed_or_was_rolled_back() {
        // By number: the content, and whether it was applied. The fifth is a rollback to the second.
        let contents = [(1, true), (2, true), (3, false), (4, true), (2, true)];
        let mut history = History::default();
        for (index, (content, is_applied)) in contents.into_iter().enumerate() {
            history.begin(None, &revision(content, "a"), Timestamp::UNIX_EPOCH, None, index == 4);
            history.set_progress(if is_applied { Progress::Applied } else { Progress::Failed });
        }
        let content = |number: i64| contents[usize::try_from(number).unwrap() - 1].0;
        let find = |target| {
            history
                .find(target, |a, b| content(a) == content(b), |_, _| false)
                .map(|it| it.revision)
        };
        assert_eq!(find(RollbackTarget::Previous), Ok(1));
        assert_eq!(find(RollbackTarget::Named("3")), Ok(3));
        assert_eq!(find(RollbackTarget::Named(&history.0[1].digest[7..15])), Ok(4));
        assert_eq!(
            find(RollbackTarget::Named("2")),
            Err("2 is already the current revision".into())
        );
        assert_eq!(find(RollbackTarget::Named("9")), Err("the history has no revision 9".into()));
        assert!(find(RollbackTarget::LastHealthy).is_err());
    }

    #[test]
    fn the_last_good_revision_outlasts_ten_that_fail() {
        let mut history = History::default();
        begin(&mut history, None, &revision(0, "a"));
        history.set_progress(Progress::Applied);
        (1..15).for_each(|content| begin(&mut history, None, &revision(content, "a")));
        let numbers: Vec<_> = history.0.iter().map(|entry| entry.revision).collect();
        assert_eq!(numbers, [15, 14, 13, 12, 11, 10, 9, 8, 7, 1]);
    }

    #[test]
    fn the_newest_ten_stay() {
        let mut history = History::default();
        (0..12).for_each(|content| begin(&mut history, None, &revision(content, "a")));
        assert_eq!(history.0.len(), 10);
        assert_eq!(history.0[9].digest, revision(2, "a").digest.to_string());
    }
}

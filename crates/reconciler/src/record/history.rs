//! The recent revisions, and what came of each. No I/O.

use freshet_api::HistoryEntry;
use freshet_apply::ChangeSet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

use crate::revision::Revision;

const LENGTH: usize = 10;
const APPLYING: &str = "Applying";
const APPLIED: &str = "Applied";
const ROLLED_BACK: &str = "RolledBack";
const ROLLBACK: &str = "Rollback";

#[derive(Clone, Copy)]
pub enum Target<'a> {
    Previous,
    Healthy,
    /// By a number or a digest.
    Named(&'a str),
}

/// Newest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History(pub Vec<HistoryEntry>);

impl History {
    /// Returns the revision's number.
    pub fn begin(
        &mut self,
        before: Option<&Revision>,
        revision: &Revision,
        time: Time,
        trace_id: Option<String>,
        is_rollback: bool,
    ) -> i64 {
        match self.0.first_mut() {
            Some(last) if is_rollback => last.outcome = ROLLED_BACK.into(),
            Some(last) if last.outcome == APPLYING => last.outcome = "Superseded".into(),
            _ => {}
        }
        let number = self.0.first().map_or(0, |last| last.revision) + 1;
        let cause = match before {
            _ if is_rollback => ROLLBACK,
            None => "Installed",
            Some(before) if before == revision => "ClusterChanged",
            Some(before) if revision.follows(before) => "SourceChanged",
            Some(_) => "SpecChanged",
        };
        let status = revision.to_status();
        let (digest, version, cause, outcome) =
            (status.digest, status.version, cause.into(), APPLYING.into());
        self.0.insert(
            0,
            HistoryEntry {
                revision: number,
                healthy: false,
                digest,
                version,
                time,
                cause,
                outcome,
                created: 0,
                configured: 0,
                deleted: 0,
                trace_id,
            },
        );
        // However many fail after it, the last good one stays within reach.
        if let Some(at) = self.last_good().filter(|&at| at >= LENGTH) {
            self.0.swap(at, LENGTH - 1);
        }
        self.0.truncate(LENGTH);
        number
    }

    /// Its place. It is the newest before the latest that was healthy, or else applied.
    pub fn last_good(&self) -> Option<usize> {
        let earlier = || self.0.iter().enumerate().skip(1).filter(|(_, it)| it.outcome == APPLIED);
        earlier().find(|(_, it)| it.healthy).or_else(|| earlier().next()).map(|(at, _)| at)
    }

    pub fn is_at_rollback(&self) -> bool {
        self.0.first().is_some_and(|entry| entry.cause == ROLLBACK)
    }

    pub fn note_healthy(&mut self) {
        self.0.iter_mut().take(1).for_each(|entry| entry.healthy = true);
    }

    /// The entry that a rollback to `target` means. `is_same` compares two revisions by number.
    pub fn find(
        &self,
        target: Target<'_>,
        is_same: impl Fn(i64, i64) -> bool,
    ) -> Result<&HistoryEntry, String> {
        let is_latest = |entry: &HistoryEntry| is_same(entry.revision, self.0[0].revision);
        // One that was left by a rollback is not gone back to unasked, under any of its numbers.
        let is_good = |entry: &&HistoryEntry| {
            let mut later = self
                .0
                .iter()
                .filter(|it| it.revision > entry.revision && it.outcome == ROLLED_BACK);
            entry.outcome == APPLIED
                && !is_latest(entry)
                && !later.any(|it| is_same(it.revision, entry.revision))
        };
        let mut good = self.0.iter().filter(is_good);
        let name = match target {
            Target::Previous => {
                return good
                    .next()
                    .ok_or("the history has no earlier revision that was applied".into());
            }
            Target::Healthy => {
                return good.find(|it| it.healthy).ok_or("no earlier revision was healthy".into());
            }
            Target::Named(name) => name,
        };
        let named: Vec<_> = self.0.iter().filter(|it| it.is_called(name)).collect();
        match named.first() {
            None => Err(format!("the history has no revision {name}")),
            Some(first) if named.iter().any(|it| it.digest != first.digest) => {
                Err(format!("several digests begin with {name}"))
            }
            Some(_) => {
                let others = named.iter().copied().filter(|it| !is_latest(it));
                others
                    .clone()
                    .find(is_good)
                    .or(others.clone().next())
                    .ok_or(format!("{name} is the present revision"))
            }
        }
    }

    /// What happens to the objects of a revision that was once whole is drift, and no history.
    pub fn note_pass(&mut self, changes: &ChangeSet, has_failures: bool, is_whole: bool) {
        if let Some(entry) = self.0.first_mut().filter(|entry| entry.outcome != APPLIED) {
            add(&mut entry.created, changes.created);
            add(&mut entry.configured, changes.configured);
            entry.outcome = match (has_failures, is_whole) {
                (true, _) => "Failed",
                (false, true) => APPLIED,
                (false, false) => APPLYING,
            }
            .into();
        }
    }

    pub fn note_deleted(&mut self, objects: usize) {
        self.0.iter_mut().take(1).for_each(|entry| add(&mut entry.deleted, objects));
    }
}

fn add(count: &mut i64, more: usize) {
    *count = count.saturating_add(more.try_into().unwrap_or(i64::MAX));
}

#[cfg(test)]
mod tests {
    use freshet_proto::Digest;

    use super::*;
    use crate::Inputs;

    fn revision(content: usize, namespace: &str) -> Revision {
        let inputs = Inputs { target_namespace: namespace.into(), ..Inputs::default() };
        Revision {
            source_id: "a".into(),
            digest: Digest::of([content.to_le_bytes()].concat()),
            inputs: Box::new(inputs),
            version: String::new(),
            etag: String::new(),
        }
    }

    fn begin(history: &mut History, before: Option<&Revision>, revision: &Revision) {
        history.begin(before, revision, Time(jiff::Timestamp::UNIX_EPOCH), None, false);
    }

    #[test]
    fn each_revision_has_its_cause_and_its_outcome() {
        let (one, two, moved) = (revision(1, "a"), revision(2, "a"), revision(2, "b"));
        let mut history = History::default();
        begin(&mut history, None, &one);
        history.note_pass(&ChangeSet { created: 2, ..ChangeSet::default() }, true, false);
        history.note_pass(&ChangeSet { created: 1, ..ChangeSet::default() }, false, true);
        history.note_pass(&ChangeSet { created: 7, ..ChangeSet::default() }, true, false);
        begin(&mut history, Some(&one), &two);
        history.note_pass(&ChangeSet::default(), false, false);
        begin(&mut history, Some(&two), &moved);
        history.note_pass(&ChangeSet::default(), true, false);
        let told: Vec<_> =
            history.0.iter().map(|entry| (&*entry.cause, &*entry.outcome, entry.created)).collect();
        assert_eq!(
            told,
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
            history.begin(
                None,
                &revision(content, "a"),
                Time(jiff::Timestamp::UNIX_EPOCH),
                None,
                index == 4,
            );
            history.note_pass(&ChangeSet::default(), !is_applied, is_applied);
        }
        let content = |number: i64| contents[usize::try_from(number).unwrap() - 1].0;
        let find =
            |target| history.find(target, |a, b| content(a) == content(b)).map(|it| it.revision);
        assert_eq!(find(Target::Previous), Ok(1));
        assert_eq!(find(Target::Named("3")), Ok(3));
        assert_eq!(find(Target::Named(&history.0[1].digest[7..15])), Ok(4));
        assert_eq!(find(Target::Named("2")), Err("2 is the present revision".into()));
        assert!(find(Target::Named("9")).is_err() && find(Target::Healthy).is_err());
    }

    #[test]
    fn the_last_good_one_outlasts_ten_that_fail() {
        let mut history = History::default();
        begin(&mut history, None, &revision(0, "a"));
        history.note_pass(&ChangeSet::default(), false, true);
        (1..15).for_each(|content| begin(&mut history, None, &revision(content, "a")));
        let numbers: Vec<_> = history.0.iter().map(|entry| entry.revision).collect();
        assert_eq!(numbers, [15, 14, 13, 12, 11, 10, 9, 8, 7, 1]);
    }

    #[test]
    fn the_newest_ten_stay() {
        let mut history = History::default();
        (0..12).for_each(|content| begin(&mut history, None, &revision(content, "a")));
        assert_eq!(
            (history.0.len(), &history.0[9].digest),
            (10, &revision(2, "a").digest.to_string())
        );
    }
}

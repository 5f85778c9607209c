//! The recent revisions, and what came of each. No I/O.

use freshet_api::HistoryEntry;
use freshet_apply::ChangeSet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

use crate::revision::Revision;

const LENGTH: usize = 10;
const APPLYING: &str = "Applying";
const APPLIED: &str = "Applied";

/// Newest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History(pub Vec<HistoryEntry>);

impl History {
    pub fn begin(
        &mut self,
        before: Option<&Revision>,
        revision: &Revision,
        time: Time,
        trace_id: Option<String>,
    ) {
        if let Some(last) = self.0.first_mut().filter(|last| last.outcome == APPLYING) {
            last.outcome = "Superseded".into();
        }
        let cause = match before {
            None => "Installed",
            Some(before) if revision.follows(before) => "SourceChanged",
            Some(_) => "SpecChanged",
        };
        let status = revision.to_status();
        let (digest, version, cause, outcome) =
            (status.digest, status.version, cause.into(), APPLYING.into());
        self.0.insert(
            0,
            HistoryEntry {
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
        self.0.truncate(LENGTH);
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
            inputs,
            version: String::new(),
            etag: String::new(),
        }
    }

    fn begin(history: &mut History, before: Option<&Revision>, revision: &Revision) {
        history.begin(before, revision, Time(jiff::Timestamp::UNIX_EPOCH), None);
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
    fn the_newest_ten_stay() {
        let mut history = History::default();
        (0..12).for_each(|content| begin(&mut history, None, &revision(content, "a")));
        assert_eq!(
            (history.0.len(), &history.0[9].digest),
            (10, &revision(2, "a").digest.to_string())
        );
    }
}

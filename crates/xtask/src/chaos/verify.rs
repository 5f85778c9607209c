//! Whether every write was right when it was made, by the audit log and the origin's log. No I/O.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use freshet_testbed::AuditEntry;

use crate::ha_stack::{Intent, PASSWORD, Release, Timeline};

const IN_FLIGHT: Duration = Duration::from_secs(1);
const CREATED: u64 = 201;

#[derive(Debug, Default, PartialEq)]
pub struct WriteCounts {
    applies: usize,
    deletes: usize,
    terms: usize,
    /// Applies by a reconciler after another had taken the Lease.
    late: usize,
    hooks: usize,
}

/// `logs` has each reconciler's requests.
///
/// A reconciler that has lost the Lease may still have applies on their way when it is heard again.
/// Those may be old, and convergence shows that they were repaired. A late delete is judged as any other.
pub fn history(
    timelines: &BTreeMap<String, Timeline>,
    logs: &[Vec<AuditEntry>],
) -> Result<WriteCounts> {
    let each = logs
        .iter()
        .enumerate()
        .flat_map(|(writer, log)| log.iter().map(move |entry| (writer, entry)));
    let mut requests: Vec<_> = each.collect();
    requests.sort_by_key(|(_, entry)| entry.received);
    // When each was first heard since it last renewed the Lease, and another has had it.
    let mut deposed = HashMap::new();
    let (mut counts, mut leader) = (WriteCounts::default(), None);
    let mut writes = HashMap::<&str, Writes>::new();
    for (writer, entry) in requests {
        if leader.is_some_and(|leader| leader != writer) {
            deposed.entry(writer).or_insert(entry.received);
        }
        if !entry.is_write() || entry.code >= 300 {
            continue;
        }
        if entry.resource == "leases" {
            deposed.remove(&writer);
            counts.terms += usize::from(leader.replace(writer) != Some(writer));
        }
        counts.hooks += usize::from(entry.resource == "jobs" && entry.code == CREATED);
        ensure!(counts.hooks <= 1, "the pre-install hook ran again");
        let (object, time) = (&*entry.name, entry.received);
        let Some((name, part)) = object.split_once('.').filter(|_| entry.resource == "configmaps")
        else {
            continue;
        };
        let timeline =
            timelines.get(name).with_context(|| format!("{object} is of no Component"))?;
        let writes = writes.entry(name).or_default();
        writes.undo(timeline, time);
        let data = &entry.body["data"];
        if entry.verb == "delete" {
            counts.deletes += 1;
            let reached = writes.newest(None);
            let has_left = allowed(timeline, time)
                .any(|(number, it)| number >= reached && !it.objects.contains_key(part));
            ensure!(
                has_left || timeline.intent_at(time) == Intent::Absent,
                "{object} was deleted while it was wanted, at revision {reached}"
            );
        } else if let Some(number) = data["revision"].as_str().and_then(|it| it.parse().ok()) {
            counts.applies += 1;
            if let Intent::Hold(hold, held) = timeline.intent_at(time) {
                ensure!(number <= held, "{object} got revision {number}, despite {hold:?}");
            }
            ensure!(
                allowed(timeline, time).any(|(_, it)| it.objects.get(part) == Some(&number)),
                "{object} got revision {number}, which the origin had not served"
            );
            if let Some(password) = data[PASSWORD].as_str() {
                let first = *writes.password.get_or_insert(password);
                ensure!(password == first, "{object} got a new random value");
            }
            if leader == Some(writer) {
                let before = writes.newest(Some(part));
                ensure!(number >= before, "{object} went back from revision {before} to {number}");
                writes.applies.push((time, part, number));
            } else {
                let is_late = deposed.get(&writer).is_some_and(|heard| time <= *heard + IN_FLIGHT);
                ensure!(is_late, "{object} was written by a reconciler that does not lead");
                counts.late += 1;
            }
        }
    }
    ensure!(counts.applies > counts.late, "the audit log shows no apply by a leader");
    Ok(counts)
}

/// The releases that the origin had served at `time`, and that no hold kept back.
fn allowed(timeline: &Timeline, time: SystemTime) -> impl Iterator<Item = (usize, &Release)> {
    let count = match timeline.intent_at(time) {
        Intent::Hold(_, number) => number + 1,
        Intent::Absent | Intent::Follow => timeline.releases.len(),
    };
    let releases = timeline.releases.iter().take(count).enumerate();
    releases.filter(move |(_, it)| it.served().is_some_and(|served| served <= time))
}

/// What leaders have written to the objects of one Component.
#[derive(Default)]
struct Writes<'a> {
    /// Those that nothing has undone: the time, the part and the revision.
    applies: Vec<(SystemTime, &'a str, usize)>,
    /// How many of the timeline's changes have been seen.
    changes: usize,
    password: Option<&'a str>,
}

impl Writes<'_> {
    /// Forgets what a restore or a rollback has undone by `now`.
    fn undo(&mut self, timeline: &Timeline, now: SystemTime) {
        for change in timeline.changes.iter().skip(self.changes).take_while(|it| it.at <= now) {
            self.applies.retain(|(time, ..)| change.undoes.is_none_or(|from| *time < from));
            self.changes += 1;
        }
    }

    /// The newest revision that was written to one part, or to any.
    fn newest(&self, part: Option<&str>) -> usize {
        let applies = self.applies.iter().filter(|it| part.is_none_or(|part| it.1 == part));
        applies.map(|it| it.2).max().unwrap_or_default()
    }
}

impl fmt::Display for WriteCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { applies, deletes, terms, late, .. } = self;
        write!(
            f,
            "{applies} applies ({late} late) and {deletes} deletes, by {terms} leaders in turn"
        )
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use serde_json::json;

    use super::*;
    use crate::ha_stack::{Change, Hold};

    /// A writer, a verb, a part and a revision. The first is made in second 3, the next in second 4.
    type Write<'a> = (usize, &'a str, &'a str, usize);

    fn second(number: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(number)
    }

    fn logs(writes: &[Write]) -> Vec<Vec<AuditEntry>> {
        let mut logs = vec![Vec::new(); 2];
        for (time, &(writer, verb, part, number)) in
            (1..).zip([(0, "update", "", 0), (0, "patch", "a", 0)].iter().chain(writes))
        {
            let resource = match part {
                "" => "leases",
                "hook" => "jobs",
                _ => "configmaps",
            };
            logs[writer].push(AuditEntry {
                verb: verb.into(),
                uri: String::new(),
                resource: resource.into(),
                name: format!("app.{part}"),
                impersonated: None,
                code: CREATED,
                received: second(time),
                body: json!({"data": {"revision": number.to_string(), PASSWORD: "first"}}),
            });
        }
        logs
    }

    /// Revision 1 drops `b`, 2 has it again, and 3 is not served.
    fn verify(changes: &[Change], logs: &[Vec<AuditEntry>]) -> Result<WriteCounts, String> {
        let contents: [&[_]; 4] =
            [&[("a", 0), ("b", 0)], &[("a", 1)], &[("a", 2), ("b", 2)], &[("b", 3)]];
        let releases = contents.iter().enumerate().map(|(number, objects)| Release {
            objects: objects.iter().map(|&(part, number)| (part.into(), number)).collect(),
            served: Mutex::new((number < 3).then_some(second(0))).into(),
            ..Release::default()
        });
        let created = Change { at: second(0), intent: Intent::Follow, undoes: None };
        let timeline = Timeline {
            releases: releases.collect(),
            changes: [&[created], changes].concat(),
            is_chart: true,
        };
        history(&[("app".into(), timeline)].into(), logs).map_err(|it| it.to_string())
    }

    #[test]
    fn each_wrong_write_is_found_and_a_late_one_is_counted() {
        let fine = [
            (0, "delete", "b", 0),
            (0, "patch", "hook", 0),
            (1, "update", "", 0),
            (1, "patch", "a", 2),
            (0, "patch", "a", 1),
        ];
        let counts = WriteCounts { applies: 3, deletes: 1, terms: 2, late: 1, hooks: 1 };
        assert_eq!(verify(&[], &logs(&fine)), Ok(counts));
        for (writes, words) in [
            (&[(0, "patch", "a", 2), (0, "patch", "a", 1)][..], "went back from revision 2 to 1"),
            (&[(0, "patch", "a", 2), (1, "delete", "b", 0)], "deleted while it was wanted"),
            (&[(0, "delete", "a", 0)], "deleted while it was wanted"),
            (&[(0, "patch", "b", 3)], "had not served"),
            (&[(1, "get", "", 0), (0, "update", "", 0), (1, "patch", "a", 1)], "does not lead"),
            (&[(0, "patch", "hook", 0), (0, "patch", "hook", 0)], "hook ran again"),
        ] {
            assert!(verify(&[], &logs(writes)).unwrap_err().contains(words), "{writes:?}");
        }
    }

    #[test]
    fn a_restore_undoes_only_the_writes_since_its_backup() {
        let restore = [Change { at: second(5), intent: Intent::Follow, undoes: Some(second(4)) }];
        let then = |write| {
            verify(&restore, &logs(&[(0, "patch", "a", 1), (0, "patch", "a", 2), write])).map(drop)
        };
        assert_eq!(then((0, "patch", "a", 1)), Ok(()));
        assert_eq!(then((0, "delete", "b", 0)), Ok(()));
        assert!(then((0, "patch", "a", 0)).unwrap_err().contains("went back from revision 1"));
    }

    #[test]
    fn a_hold_allows_no_write_and_no_delete_of_a_later_revision() {
        let hold = [Change { at: second(3), intent: Intent::Hold(Hold::Pinned, 0), undoes: None }];
        let then = |write| verify(&hold, &logs(&[write])).map(drop);
        assert_eq!(then((0, "patch", "b", 0)), Ok(()));
        assert!(then((0, "patch", "a", 1)).unwrap_err().contains("despite Pinned"));
        assert!(then((0, "delete", "b", 0)).unwrap_err().contains("deleted while it was wanted"));
    }

    #[test]
    fn a_random_value_must_stay() {
        let mut logs = logs(&[(0, "patch", "a", 1)]);
        logs[0][2].body["data"][PASSWORD] = "second".into();
        assert!(verify(&[], &logs).unwrap_err().contains("a new random value"));
    }
}

//! Whether every write was right when it was made, by the audit log and the origin's log. No I/O.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshet_testbed::AuditEntry;

use crate::ha_stack::Timeline;

const IN_FLIGHT: Duration = Duration::from_secs(1);

#[derive(Debug, Default, PartialEq)]
pub struct WriteCounts {
    applies: usize,
    deletes: usize,
    terms: usize,
    /// Applies by a reconciler after another had taken the Lease.
    late: usize,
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
    // The newest revision that was written: to each object, and to any of each Component.
    let (mut of_objects, mut of_stories) =
        (HashMap::<&str, usize>::new(), HashMap::<&str, usize>::new());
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
        let (object, time) = (&*entry.name, entry.received);
        let Some((name, part)) = object.split_once('.').filter(|_| entry.resource == "configmaps")
        else {
            continue;
        };
        let (timeline, reached) = (
            timelines.get(name).with_context(|| format!("{object} is of no Component"))?,
            of_stories.entry(name).or_default(),
        );
        let mut known = timeline
            .releases
            .iter()
            .enumerate()
            .filter(|(_, it)| it.served().is_some_and(|served| served <= time));
        if entry.verb == "delete" {
            counts.deletes += 1;
            let has_left =
                known.any(|(number, it)| number >= *reached && !it.objects.contains_key(part));
            ensure!(
                has_left || timeline.deleted.is_some_and(|at| at <= time),
                "{object} was deleted while it was wanted, at revision {reached}"
            );
        } else if let Some(number) =
            entry.body["data"]["revision"].as_str().and_then(|it| it.parse::<usize>().ok())
        {
            counts.applies += 1;
            ensure!(
                known.any(|(_, it)| it.objects.get(part) == Some(&number)),
                "{object} got revision {number}, which the origin had not served"
            );
            if leader == Some(writer) {
                let before = of_objects.insert(object, number).unwrap_or_default();
                ensure!(number >= before, "{object} went back from revision {before} to {number}");
                *reached = number.max(*reached);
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

impl fmt::Display for WriteCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { applies, deletes, terms, late } = self;
        write!(
            f,
            "{applies} applies ({late} late) and {deletes} deletes, by {terms} leaders in turn"
        )
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;
    use std::time::SystemTime;

    use serde_json::json;

    use super::*;
    use crate::ha_stack::Release;

    /// Each write is a writer, a verb, a part and a revision. Revision 1 drops `b`, 2 has it again, and 3 is not served.
    fn verify(writes: &[(usize, &str, &str, usize)]) -> Result<WriteCounts, String> {
        let contents: [&[_]; 4] =
            [&[("a", 0), ("b", 0)], &[("a", 1)], &[("a", 2), ("b", 2)], &[("b", 3)]];
        let releases = contents.iter().enumerate().map(|(number, objects)| Release {
            objects: objects.iter().map(|&(part, number)| (part.into(), number)).collect(),
            served: Mutex::new((number < 3).then_some(SystemTime::UNIX_EPOCH)).into(),
        });
        let mut logs = vec![Vec::new(); 2];
        for (second, &(writer, verb, part, number)) in
            (1..).zip([(0, "update", "", 0), (0, "patch", "a", 0)].iter().chain(writes))
        {
            logs[writer].push(AuditEntry {
                verb: verb.into(),
                uri: String::new(),
                resource: if part.is_empty() { "leases" } else { "configmaps" }.into(),
                name: format!("app.{part}"),
                impersonated: None,
                code: 200,
                received: SystemTime::UNIX_EPOCH + Duration::from_secs(second),
                body: json!({"data": {"revision": number.to_string()}}),
            });
        }
        history(
            &[("app".into(), Timeline { releases: releases.collect(), ..Timeline::default() })]
                .into(),
            &logs,
        )
        .map_err(|it| it.to_string())
    }

    #[test]
    fn each_wrong_write_is_found_and_a_late_one_is_counted() {
        let fine = [
            (0, "delete", "b", 0),
            (1, "update", "", 0),
            (1, "patch", "a", 2),
            (0, "patch", "a", 1),
        ];
        assert_eq!(verify(&fine), Ok(WriteCounts { applies: 3, deletes: 1, terms: 2, late: 1 }));
        for (writes, words) in [
            (&[(0, "patch", "a", 2), (0, "patch", "a", 1)][..], "went back from revision 2 to 1"),
            (&[(0, "patch", "a", 2), (1, "delete", "b", 0)], "deleted while it was wanted"),
            (&[(0, "delete", "a", 0)], "deleted while it was wanted"),
            (&[(0, "patch", "b", 3)], "had not served"),
            (&[(1, "get", "", 0), (0, "update", "", 0), (1, "patch", "a", 1)], "does not lead"),
        ] {
            assert!(verify(writes).unwrap_err().contains(words), "{writes:?}");
        }
    }
}

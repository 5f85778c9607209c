//! A Component's last ten revisions, which its status lists.

use freshet_api::{HistoryEntry, Source};
use freshet_lifecycle::exact_version;

use crate::session::{Session, SessionError};

/// How the rollout of a revision ended, or that it has not ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RevisionOutcome {
    /// The revision is being written.
    Applying,
    /// Every object was written.
    Applied,
    /// Some objects could not be written.
    Failed,
    /// A rollback left this revision.
    RolledBack,
    /// A later revision began before every object was written.
    Superseded,
}

impl RevisionOutcome {
    /// `None` if the entry has an outcome from a later release.
    pub fn of(entry: &HistoryEntry) -> Option<Self> {
        match &*entry.outcome {
            "Applying" => Some(Self::Applying),
            "Applied" => Some(Self::Applied),
            "Failed" => Some(Self::Failed),
            "RolledBack" => Some(Self::RolledBack),
            "Superseded" => Some(Self::Superseded),
            _ => None,
        }
    }
}

/// The revisions of one Component, newest first.
pub async fn read(session: &Session, name: &str) -> Result<Vec<HistoryEntry>, SessionError> {
    Ok(session.component(name).await?.status.history)
}

/// The numbers of the revisions whose bytes changed under the same version. `history` is newest first.
pub(crate) fn republished(source: &Source, history: &[HistoryEntry]) -> Vec<i64> {
    let version = |entry: &HistoryEntry| {
        exact_version(source, entry.version.as_deref().unwrap_or_default()).map(str::to_owned)
    };
    // Before a change of the spec, the same version may have been that of another source.
    let runs = history.split_inclusive(|entry| entry.cause == "SpecChanged");
    let marked = runs.flat_map(|run| {
        run.iter().enumerate().filter(|(at, entry)| {
            let own = version(entry).filter(|_| entry.cause == "SourceChanged");
            let before = run[at + 1..].iter().find(|it| own.is_some() && version(it) == own);
            before.is_some_and(|before| before.digest != entry.digest)
        })
    });
    marked.map(|(_, entry)| entry.revision).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixture::history_entry;

    /// Each revision is its digest's digit, its version and its cause, oldest first.
    fn marked(source: Value, revisions: &[(char, &str, &str)]) -> Vec<i64> {
        let entries = (1..).zip(revisions).map(|(number, (digit, version, cause))| {
            let mut entry = history_entry(number, *digit, "Applied");
            entry["version"] = (*version).into();
            entry["cause"] = (*cause).into();
            serde_json::from_value(entry).unwrap()
        });
        let mut history: Vec<_> = entries.collect();
        history.reverse();
        republished(&serde_json::from_value(source).unwrap(), &history)
    }

    #[test]
    fn other_bytes_under_an_exact_version_are_marked() {
        let revisions = [
            ('a', "1.0.0", "Installed"),
            ('b', "1.0.0", "SourceChanged"),
            ('c', "2.0.0", "SourceChanged"),
            ('b', "1.0.0", "Rollback"),
            ('d', "2.0.0", "SourceChanged"),
            ('e', "2.0.0", "SpecChanged"),
            ('f', "2.0.0", "SourceChanged"),
        ];
        let chart = json!({"helm": {"repository": "https://a.test", "chart": "app"}});
        assert_eq!(marked(chart, &revisions), [7, 5, 2]);
    }

    #[test]
    fn a_branch_and_a_url_with_no_version_are_meant_to_change() {
        let twice = |version| [('a', version, "Installed"), ('b', version, "SourceChanged")];
        let (git, http) = (json!({"git": {"url": "u"}}), |url| json!({"http": {"url": url}}));
        assert!(marked(git.clone(), &twice("main")).is_empty());
        assert_eq!(marked(git, &twice("v1.0.0")), [2]);
        assert!(marked(http("https://a.test/app.yaml"), &twice("")).is_empty());
        assert_eq!(marked(http("https://a.test/v1.0.0/app.yaml"), &twice("")), [2]);
    }
}

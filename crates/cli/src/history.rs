//! `freshet history`: lists a Component's last ten revisions.

use anyhow::Result;
use freshet_api::{Commit, HistoryEntry};
use freshet_ops::history::{self, RevisionOutcome};
use freshet_ops::short_digest;
use serde_json::json;

use crate::output::{self, BAD, Cell, FAINT, GOOD, PLAIN, Page, WARNING, age, shorten};
use crate::session;

const HEADINGS: &str =
    "REVISION DIGEST CONTENT VERSION COMMIT AGE CAUSE OBJECTS OUTCOME TRACE AUTHOR SUBJECT";
const MAX_SUBJECT_CHARS: usize = 72;

/// The flags of `freshet history`.
#[derive(clap::Args)]
pub struct Args {
    /// The Component, as NAME or NAMESPACE/NAME
    name: String,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let entries = history::read(&self.session.open().await?, &self.name).await?;
        self.output.show(&json!(entries), |page| {
            if entries.is_empty() {
                page.line(PLAIN, format!("{} has no revisions yet", self.name));
            } else {
                write_table(page, &entries);
            }
        })
    }
}

/// A column that would tell nothing about these entries is left out.
fn write_table(page: &mut Page, entries: &[HistoryEntry]) {
    let has_commits = entries.iter().any(|entry| entry.commit.is_some());
    let differs_only_in_content = |one: &HistoryEntry, other: &HistoryEntry| {
        let contents = one.content_digest.as_ref().zip(other.content_digest.as_ref());
        one.digest == other.digest && contents.is_some_and(|(one, other)| one != other)
    };
    let needs_content =
        entries.iter().any(|one| entries.iter().any(|other| differs_only_in_content(one, other)));
    let is_shown = |heading: &str| match heading {
        "CONTENT" => needs_content,
        "COMMIT" | "AUTHOR" | "SUBJECT" => has_commits,
        _ => true,
    };
    let headings: Vec<_> = HEADINGS.split(' ').filter(|heading| is_shown(heading)).collect();
    let rows = entries.iter().map(|entry| {
        let cells = HEADINGS.split(' ').zip(row(entry));
        cells.filter(|(heading, _)| is_shown(heading)).map(|(_, cell)| cell).collect()
    });
    page.table(&headings.join(" "), rows);
}

/// A cell for each of [`HEADINGS`].
fn row(entry: &HistoryEntry) -> Vec<Cell> {
    let commit = entry.commit.as_ref();
    let outcome = match RevisionOutcome::of(entry) {
        Some(RevisionOutcome::Applied) if entry.healthy => (GOOD, "Healthy".into()),
        Some(RevisionOutcome::Failed | RevisionOutcome::RolledBack) => (BAD, entry.outcome.clone()),
        _ => (WARNING, entry.outcome.clone()),
    };
    vec![
        (PLAIN, entry.revision.to_string()),
        (PLAIN, short_digest(&entry.digest).into()),
        (PLAIN, entry.content_digest.as_deref().map_or("-", short_digest).into()),
        (PLAIN, entry.version.clone().unwrap_or("-".into())),
        (PLAIN, commit.map_or("-", Commit::short_id).into()),
        (PLAIN, age(entry.time.0)),
        (PLAIN, entry.cause.clone()),
        (PLAIN, format!("+{} ~{} -{}", entry.created, entry.configured, entry.deleted)),
        outcome,
        (FAINT, entry.trace_id.clone().unwrap_or("-".into())),
        (PLAIN, commit.map_or("-".into(), |commit| commit.author.clone())),
        (PLAIN, commit.map_or("-".into(), |commit| shorten(&commit.subject, MAX_SUBJECT_CHARS))),
    ]
}

//! `freshet history`: lists a Component's last ten revisions.

use anyhow::Result;
use freshet_api::HistoryEntry;
use freshet_ops::history::{self, RevisionOutcome};
use freshet_ops::short_digest;
use serde_json::json;

use crate::output::{self, BAD, Cell, FAINT, GOOD, PLAIN, WARNING, age};
use crate::session;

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
                let headings = "REVISION DIGEST VERSION AGE CAUSE OBJECTS OUTCOME TRACE";
                page.table(headings, entries.iter().map(row));
            }
        })
    }
}

fn row(entry: &HistoryEntry) -> Vec<Cell> {
    let outcome = match RevisionOutcome::of(entry) {
        Some(RevisionOutcome::Applied) if entry.healthy => (GOOD, "Healthy".into()),
        Some(RevisionOutcome::Failed | RevisionOutcome::RolledBack) => (BAD, entry.outcome.clone()),
        _ => (WARNING, entry.outcome.clone()),
    };
    vec![
        (PLAIN, entry.revision.to_string()),
        (PLAIN, short_digest(&entry.digest).into()),
        (PLAIN, entry.version.clone().unwrap_or("-".into())),
        (PLAIN, age(entry.time.0)),
        (PLAIN, entry.cause.clone()),
        (PLAIN, format!("+{} ~{} -{}", entry.created, entry.configured, entry.deleted)),
        outcome,
        (FAINT, entry.trace_id.clone().unwrap_or("-".into())),
    ]
}

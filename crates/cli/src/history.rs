//! `freshet history`.

use anyhow::Result;
use serde_json::json;

use crate::output::{self, BAD, FAINT, GOOD, PLAIN, WARY, age, short};
use crate::session;

#[derive(clap::Args)]
pub struct Args {
    /// The Component
    name: String,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let status = self.session.open().await?.component(&self.name).await?.status;
        let rows = status.history.iter().map(|entry| {
            let outcome = match &*entry.outcome {
                "Applied" if entry.healthy => (GOOD, "Healthy".into()),
                "Failed" | "RolledBack" => (BAD, entry.outcome.clone()),
                _ => (WARY, entry.outcome.clone()),
            };
            vec![
                (PLAIN, entry.revision.to_string()),
                (PLAIN, short(&entry.digest).into()),
                (PLAIN, entry.version.clone().unwrap_or("-".into())),
                (PLAIN, age(entry.time.0)),
                (PLAIN, entry.cause.clone()),
                (PLAIN, format!("+{} ~{} -{}", entry.created, entry.configured, entry.deleted)),
                outcome,
                (FAINT, entry.trace_id.clone().unwrap_or("-".into())),
            ]
        });
        self.output.show(&json!(status.history), |page| {
            if status.history.is_empty() {
                page.line(PLAIN, format!("{} has had no revision yet", self.name));
            } else {
                page.table("REVISION DIGEST VERSION AGE CAUSE OBJECTS OUTCOME TRACE", rows);
            }
        })
    }
}

//! `freshet rollback`: goes back to an earlier revision.

use anyhow::Result;
use freshet_ops::rollback::{BegunRollback, RollbackEnd, roll_back};
use freshet_ops::short_digest;
use serde_json::json;

use crate::output::{self, FAINT, PLAIN, Page};
use crate::session;
use crate::wait::{self, ProgressPrinter};

/// The flags of `freshet rollback`.
#[derive(clap::Args)]
pub struct Args {
    /// The Component, as NAME or NAMESPACE/NAME
    name: String,

    /// The revision to roll back to: a digest, a prefix of a digest, or a number from `freshet
    /// history` [default: the last revision that was applied before the current revision]
    #[arg(long, value_name = "REVISION", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    to: Option<String>,

    #[command(flatten)]
    waiting: wait::Args,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let session = self.session.open().await?;
        let deadline = self.waiting.deadline();
        let rollback = roll_back(&session, &self.name, self.to.as_deref(), deadline).await?;
        self.output.show(&json!(rollback.entry), |page| write_rollback(page, &rollback))?;
        if !self.waiting.wait {
            return Ok(rollback.detach()?);
        }
        let mut printer = ProgressPrinter::new(&self.output);
        let result = rollback.wait(|progress| printer.show(&progress)).await;
        printer.finish(result).map(drop)
    }
}

fn write_rollback(page: &mut Page, rollback: &BegunRollback<'_>) {
    let entry = &rollback.entry;
    let verb = if rollback.is_written() { "rolled" } else { "rolling" };
    let digest = short_digest(&entry.digest);
    let version = entry.version.as_ref().map(|version| format!(" ({version})")).unwrap_or_default();
    page.line(PLAIN, format!("{verb} back to {digest}{version}, as revision {}", entry.revision));
    let Some(end) = rollback.ends else { return };
    let or_approve = match end {
        RollbackEnd::OnChangeOrApproval => {
            format!(". To end it sooner: freshet approve {}", rollback.component.arguments())
        }
        _ => String::new(),
    };
    page.line(
        FAINT,
        format!("The rollback lasts until the source or the spec changes{or_approve}"),
    );
}

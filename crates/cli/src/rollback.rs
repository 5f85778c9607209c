//! `freshet rollback`.

use anyhow::{Context, Result, bail};
use freshet_api::ROLLBACK_ANNOTATION;
use freshet_reconciler::Observed;
use serde_json::json;

use crate::output::{self, FAINT, PLAIN, short};
use crate::session::{self, anew, latest_number, refuse_if_suspended, words_for};
use crate::wait::{self, Follower};

#[derive(clap::Args)]
pub struct Args {
    /// The Component
    name: String,

    /// A digest, its start, or a number from freshet history [default: the last one that was applied before]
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
    pub async fn run(self) -> Result<()> {
        let session = self.session.open().await?;
        let component = session.component(&self.name).await?;
        refuse_if_suspended(&component)?;
        let (words, before) = (words_for(&component), latest_number(&component));
        let request = anew(self.to.as_deref().unwrap_or("previous"));
        session.annotate(&component, ROLLBACK_ANNOTATION, &request).await?;

        let mut follower =
            Follower::new(&session, component, &self.output, self.waiting.deadline());
        follower.until(|it| it.status.last_handled_rollback.as_ref() == Some(&request)).await?;
        if let Some(why) = &follower.component.status.rollback_error {
            bail!("cannot roll back: {why}; see freshet history {words}");
        }
        // A chart's hooks may come first.
        let has_begun = |it: &Observed| latest_number(it) != before;
        follower.until(has_begun).await.context("the rollback is taken, and has not begun")?;
        let entry =
            follower.component.status.history.first().cloned().context("the history is gone")?;
        self.output.show(&json!(entry), |page| {
            let version = entry.version.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
            let verb = if entry.outcome == "Applied" { "rolled" } else { "rolling" };
            page.line(
                PLAIN,
                format!(
                    "{verb} back to {}{version}, as revision {}",
                    short(&entry.digest),
                    entry.revision
                ),
            );
            if follower.component.status.rejected_revision.is_some() {
                let is_pinned = follower.component.revisions().pin.is_some();
                let or = if is_pinned {
                    String::new()
                } else {
                    format!(", or: freshet approve {words}")
                };
                page.line(FAINT, format!("It stays until the source or the spec changes{or}"));
            }
        })?;
        if self.waiting.wait {
            follower.see_through(&entry.digest, before).await?;
        } else if entry.outcome == "Failed" {
            bail!("not all of it could be written; see freshet status {words}");
        }
        Ok(())
    }
}

//! `freshet rollback`.

use anyhow::{Context, Result, bail};
use freshet_api::ROLLBACK_ANNOTATION;
use freshet_reconciler::Observed;
use serde_json::json;

use crate::output::{self, FAINT, PLAIN, short};
use crate::session::{self, anew, refuse_if_suspended, words_for};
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
        let (words, before) =
            (words_for(&component), component.status.history.first().map(|it| it.revision));
        let last =
            component.rollback_to.as_ref().or(component.status.last_handled_rollback.as_ref());
        let request = anew(self.to.as_deref().unwrap_or("previous"), last);
        session.annotate(&component, ROLLBACK_ANNOTATION, &request).await?;

        let mut follower =
            Follower::new(&session, component, &self.output, self.waiting.deadline());
        follower.until(|it| it.status.last_handled_rollback.as_ref() == Some(&request)).await?;
        if let Some(why) = &follower.component.status.rollback_error {
            bail!("cannot roll back: {why}; see freshet history {words}");
        }
        // A chart's hooks may come first.
        let has_begun = |it: &Observed| it.status.history.first().map(|it| it.revision) != before;
        follower.until(has_begun).await.context("the rollback is taken, and has not begun")?;
        let entry =
            follower.component.status.history.first().cloned().context("the history is gone")?;
        self.output.show(&json!(entry), |page| {
            let version = entry.version.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
            page.line(PLAIN, format!("rolled back to {}{version}", short(&entry.digest)));
            if follower.component.status.rejected_revision.is_some() {
                page.line(
                    FAINT,
                    format!(
                        "It stays until the source or the spec changes, or: freshet approve {words}"
                    ),
                );
            }
        })?;
        if self.waiting.wait {
            follower.see_through(&entry.digest).await?;
        }
        Ok(())
    }
}

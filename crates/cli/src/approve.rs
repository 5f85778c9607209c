//! `freshet approve`.

use anyhow::{Context, Result, bail, ensure};
use freshet_api::{APPROVE_ANNOTATION, APPROVE_PRUNE_ANNOTATION, is_short_for};
use freshet_proto::Digest;
use freshet_reconciler::Observed;
use serde_json::json;

use crate::output::{self, PLAIN, short};
use crate::session::{self, Session, anew, latest_number, refuse_if_suspended, words_for};
use crate::wait::{self, Follower};

#[derive(clap::Args)]
pub struct Args {
    /// The Component
    name: String,

    /// The digest that you have looked at, or its start; with --prune, the id [default: what waits now]
    digest: Option<String>,

    /// Approve the deletions that are held, instead
    #[arg(long, conflicts_with = "wait")]
    prune: bool,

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
        if self.prune {
            return self.approve_prune(&session, &component).await;
        }
        let digest = self.choose(&component)?;
        let (status, mut before) = (&component.status, latest_number(&component));
        let remark = match &status.pending_revision {
            Some(pending) if pending.digest == digest => format!(": it will {}", pending.effect()),
            _ if status.history.first().is_some_and(|it| it.digest == digest) => {
                before -= 1;
                ", which it has already".into()
            }
            // A pipeline may approve what it is about to publish.
            Some(other) => format!(" for when it comes; what waits is {}", short(&other.digest)),
            None => " for when it comes".into(),
        };
        if before == latest_number(&component) {
            session.annotate(&component, APPROVE_ANNOTATION, &anew(&digest)).await?;
        }
        self.output.show(&json!({"approved": digest}), |page| {
            page.line(PLAIN, format!("approved {}{remark}", short(&digest)));
        })?;
        if self.waiting.wait {
            Follower::new(&session, component, &self.output, self.waiting.deadline())
                .see_through(&digest, before)
                .await?;
        }
        Ok(())
    }

    fn choose(&self, component: &Observed) -> Result<String> {
        let (name, words, status) = (&component.name, words_for(component), &component.status);
        ensure!(
            component.revisions().pin.is_none(),
            "{name} is pinned; change spec.revision.pin instead"
        );
        let is_meant =
            |digest: &str| self.digest.as_ref().is_none_or(|it| is_short_for(it, digest));
        let latest =
            status.history.first().filter(|it| self.digest.is_some() && is_meant(&it.digest));
        let whole = self.digest.as_ref().filter(|it| it.parse::<Digest>().is_ok());
        match (&status.pending_revision, latest, whole) {
            (Some(pending), ..) if is_meant(&pending.digest) => Ok(pending.digest.clone()),
            (_, Some(latest), _) => Ok(latest.digest.clone()),
            (pending, _, Some(whole)) if pending.is_none() || !self.waiting.wait => {
                Ok(whole.clone())
            }
            (Some(pending), ..) => bail!(
                "what waits is {}, and not that; see it with freshet diff {words}",
                short(&pending.digest)
            ),
            (None, ..) => match &status.rejected_revision {
                Some(rejected) => bail!(
                    "nothing waits while the source does not answer. To let the rejected revision in when it does: freshet approve {words} {}",
                    rejected.digest
                ),
                None => bail!("no revision of {name} awaits approval; see freshet status {words}"),
            },
        }
    }

    async fn approve_prune(&self, session: &Session, component: &Observed) -> Result<()> {
        let held = component
            .status
            .held_prune
            .as_ref()
            .with_context(|| format!("no deletion of {} awaits approval", self.name))?;
        ensure!(
            self.digest.as_ref().is_none_or(|id| *id == held.id),
            "the deletions that wait have the id {}; see freshet status {}",
            held.id,
            words_for(component)
        );
        session.annotate(component, APPROVE_PRUNE_ANNOTATION, &held.id).await?;
        self.output.show(&json!({"approved": held.id}), |page| {
            page.line(PLAIN, format!("approved the deletion of {} objects", held.objects));
        })
    }
}

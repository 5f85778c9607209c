//! `freshet approve`.

use anyhow::{Context, Result, bail, ensure};
use freshet_api::{APPROVE_ANNOTATION, APPROVE_PRUNE_ANNOTATION, is_short_for};
use freshet_proto::Digest;
use freshet_reconciler::Observed;
use serde_json::json;

use crate::output::{self, PLAIN, short};
use crate::session::{self, Session, anew, refuse_if_suspended, words_for};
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
        let (digest, summary) = self.choose(&component)?;
        session
            .annotate(&component, APPROVE_ANNOTATION, &anew(&digest, component.approval.as_ref()))
            .await?;
        self.output.show(&json!({"approved": digest}), |page| {
            page.line(PLAIN, format!("approved {}{summary}", short(&digest)));
        })?;
        if self.waiting.wait {
            Follower::new(&session, component, &self.output, self.waiting.deadline())
                .see_through(&digest)
                .await?;
        }
        Ok(())
    }

    /// With words on what it does.
    fn choose(&self, component: &Observed) -> Result<(String, String)> {
        let (name, words) = (&component.name, words_for(component));
        ensure!(
            component.revisions().pin.is_none(),
            "{name} is pinned; change spec.revision.pin instead"
        );
        let Some(pending) = &component.status.pending_revision else {
            // A pipeline may approve what it is about to publish.
            return match self.digest.as_ref().and_then(|digest| digest.parse::<Digest>().ok()) {
                Some(digest)
                    if component
                        .status
                        .history
                        .first()
                        .is_some_and(|it| it.digest == digest.to_string()) =>
                {
                    bail!("{name} has that revision already")
                }
                Some(digest) => {
                    Ok((digest.to_string(), ", which does not wait yet, for when it comes".into()))
                }
                None => bail!("no revision of {name} awaits approval; see freshet status {words}"),
            };
        };
        if let Some(other) = self.digest.as_ref().filter(|it| !is_short_for(it, &pending.digest)) {
            bail!(
                "what waits is {}, and not {other}; see it with freshet diff {words}",
                short(&pending.digest)
            );
        }
        Ok((
            pending.digest.clone(),
            format!(
                ": it creates {}, changes {} and removes {}",
                pending.created, pending.configured, pending.deleted
            ),
        ))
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

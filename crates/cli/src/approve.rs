//! `freshet approve`: lets a waiting revision, or held deletions, go ahead.

use anyhow::Result;
use freshet_ops::approve::{ApprovalEffect, IfAnotherWaits, approve_deletions, approve_revision};
use freshet_ops::{Session, short_digest};
use serde_json::json;

use crate::output::{self, PLAIN};
use crate::session;
use crate::wait::{self, ProgressPrinter};

/// The flags of `freshet approve`.
#[derive(clap::Args)]
pub struct Args {
    /// The Component, as NAME or NAMESPACE/NAME
    name: String,

    /// The digest to approve, or a prefix of it. With --prune, the id of the held deletions
    /// [default: whatever awaits approval now]
    digest: Option<String>,

    /// Approve the held deletions instead of a revision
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
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let session = self.session.open().await?;
        if self.prune {
            self.deletions(&session).await
        } else {
            Box::pin(self.revision(&session)).await
        }
    }

    async fn revision(&self, session: &Session) -> Result<()> {
        let if_another_waits = if self.waiting.wait {
            IfAnotherWaits::Refuse
        } else {
            IfAnotherWaits::ApproveInAdvance
        };
        let approval =
            approve_revision(session, &self.name, self.digest.as_deref(), if_another_waits).await?;
        self.output.show(&json!({"approved": approval.digest}), |page| {
            let digest = short_digest(&approval.digest);
            page.line(PLAIN, format!("approved {digest}{}", describe(&approval.effect)));
        })?;
        if !self.waiting.wait {
            return Ok(());
        }
        let mut printer = ProgressPrinter::new(&self.output);
        let result =
            Box::pin(approval.wait(session, self.waiting.deadline(), |it| printer.show(&it))).await;
        printer.finish(result).map(drop)
    }

    async fn deletions(&self, session: &Session) -> Result<()> {
        let held = approve_deletions(session, &self.name, self.digest.as_deref()).await?;
        self.output.show(&json!({"approved": held.id}), |page| {
            page.line(PLAIN, format!("approved the deletion of {} objects", held.objects));
        })
    }
}

/// The end of the sentence that begins with "approved" and the digest.
fn describe(effect: &ApprovalEffect) -> String {
    match effect {
        ApprovalEffect::Releases(pending) => {
            format!(": Freshet will {}", pending.describe_changes())
        }
        ApprovalEffect::EndsWaitForRecord => ": Freshet will go on without the lost record".into(),
        ApprovalEffect::AlreadyBegun => ", but its rollout has already begun".into(),
        ApprovalEffect::InAdvance { waiting: Some(waiting) } => {
            format!(" in advance; the revision that awaits approval is {}", short_digest(waiting))
        }
        ApprovalEffect::InAdvance { waiting: None } => {
            " in advance; Freshet will apply it when the source has this digest".into()
        }
        _ => String::new(),
    }
}

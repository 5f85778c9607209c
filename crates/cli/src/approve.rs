//! `freshet approve`: lets a waiting revision, or held deletions, go ahead.

use anyhow::Result;
use freshet_ops::approve::{
    Approval, ApprovalEffect, IfAnotherWaits, WindowEffect, approve_prune, approve_revision,
    approve_revision_in_window,
};
use freshet_ops::{Session, short_digest};
use serde_json::json;

use crate::output::{self, PLAIN};
use crate::session;
use crate::wait::{self, ProgressPrinter};

/// The flags of `freshet approve`.
#[derive(clap::Args)]
pub struct Args {
    /// The Component, as NAME or NAMESPACE/NAME. With --prune, it may be a ComponentSet
    name: String,

    /// The digest to approve, or a prefix of it. With --prune, the id of the held deletions
    /// [default: whatever awaits approval now]
    digest: Option<String>,

    /// Approve the held deletions instead of a revision
    #[arg(long, conflicts_with = "wait")]
    prune: bool,

    /// Keep the approved revision waiting until a window is open. Without this flag, an approval lets
    /// the revision through a closed window, unless the revision still awaits promotion
    #[arg(long, conflicts_with = "prune")]
    in_window: bool,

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
        let (name, digest) = (&self.name, self.digest.as_deref());
        let approval = if self.in_window {
            approve_revision_in_window(session, name, digest, if_another_waits).await?
        } else {
            approve_revision(session, name, digest, if_another_waits).await?
        };
        self.output.show(&json!({"approved": approval.digest}), |page| {
            let digest = short_digest(&approval.digest);
            page.line(PLAIN, format!("approved {digest}{}", describe(&approval.effect)));
            for sentence in describe_holds(&approval) {
                page.line(PLAIN, sentence);
            }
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
        let approved = approve_prune(session, &self.name, self.digest.as_deref()).await?;
        let held = approved.held;
        let noun = match (approved.are_members, held.objects) {
            (true, 1) => "member",
            (true, _) => "members",
            (false, _) => "objects",
        };
        self.output.show(&json!({"approved": held.id}), |page| {
            page.line(PLAIN, format!("approved the deletion of {} {noun}", held.objects));
        })
    }
}

/// What the revision still waits for, and what it no longer waits for.
fn describe_holds(approval: &Approval) -> impl Iterator<Item = String> {
    let promotion = approval.awaits_promotion.then(|| "The revision still awaits promotion".into());
    let window = approval.window.map(|window| match window {
        WindowEffect::LetThrough => {
            "The approval lets the revision through the closed window".into()
        }
        WindowEffect::Kept { opens: Some(time) } => {
            format!(
                "The revision still waits for the window that opens at {}",
                output::moment(time)
            )
        }
        WindowEffect::Kept { opens: None } => "The revision begins only within a window".into(),
        _ => "The revision begins even if no window is open, because you did not pass --in-window"
            .into(),
    });
    promotion.into_iter().chain(window)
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

//! `freshet suspend` and `freshet resume`: stop and restart the writes to a Component's objects.

use anyhow::Result;
use freshet_ops::suspend::{SuspendEffect, set_suspended};
use serde_json::json;

use crate::{output, session};

/// The flags of `freshet suspend` and `freshet resume`.
#[derive(clap::Args)]
pub struct Args {
    /// The Components, each as NAME or NAMESPACE/NAME
    #[arg(required_unless_present = "all")]
    names: Vec<String>,

    /// Select every Component in the namespace
    #[arg(long, conflicts_with = "names")]
    all: bool,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,
}

impl Args {
    /// Runs `freshet suspend`, or `freshet resume` if `suspend` is false.
    pub async fn run(self, suspend: bool) -> Result<()> {
        let session = self.session.open().await?;
        let names = (!self.all).then_some(&self.names[..]);
        let mut done = Vec::new();
        let mut printed = Ok(());
        set_suspended(&session, names, suspend, |component, effect| {
            if self.output.format.is_none() && printed.is_ok() {
                printed = output::print(&format!("{component} {}\n", describe(effect)));
            }
            done.push(component.to_string());
        })
        .await?;
        printed?;
        let key = if suspend { "suspended" } else { "resumed" };
        self.output.show(&json!({key: done}), |_| {})
    }
}

fn describe(effect: SuspendEffect) -> &'static str {
    match effect {
        SuspendEffect::Suspended => "suspended: nothing is applied, repaired or pruned",
        SuspendEffect::Resumed => "resumed",
        SuspendEffect::AlreadySuspended => "is already suspended",
        SuspendEffect::AlreadyRunning => "is not suspended",
    }
}

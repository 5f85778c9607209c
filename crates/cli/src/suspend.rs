//! `freshet suspend` and `freshet resume`.

use anyhow::Result;
use serde_json::json;

use crate::{output, session};

#[derive(clap::Args)]
pub struct Args {
    /// The Components
    #[arg(required_unless_present = "all")]
    names: Vec<String>,

    /// Every Component of the namespace
    #[arg(long, conflicts_with = "names")]
    all: bool,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,
}

impl Args {
    pub async fn run(self, suspend: bool) -> Result<()> {
        let session = self.session.open().await?;
        let mut all =
            if self.all { session.list(Some(&session.namespace)).await? } else { Vec::new() };
        for name in &self.names {
            all.push(session.get(name).await?);
        }
        anyhow::ensure!(!all.is_empty(), "{} has no Components", session.namespace);
        let mut names = Vec::new();
        for component in all.iter().map(freshet_reconciler::Observed::new) {
            session
                .patch(&component, json!({"spec": {"suspend": suspend.then_some(true)}}))
                .await?;
            let done = match (component.is_suspended(), suspend) {
                (false, true) => "suspended: nothing is applied, repaired or pruned",
                (true, false) => "resumed",
                (true, true) => "is suspended already",
                (false, false) => "is not suspended",
            };
            if self.output.format.is_none() {
                output::print(&format!("{} {done}\n", component.owner().name))?;
            }
            names.push(component.owner().name);
        }
        self.output.show(&json!({if suspend { "suspended" } else { "resumed" }: names}), |_| {})
    }
}

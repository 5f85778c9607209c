//! `freshet takeover`: deletes the objects of other tools that imported Components replace.

use anyhow::{Context, Result, ensure};
use freshet_migrate::Takeover;

use crate::output;

/// The flags of `freshet takeover`.
#[derive(clap::Args)]
#[group(id = "takeover")]
pub struct Args {
    /// The Components whose old objects to delete, as NAME or NAMESPACE/NAME. Each must come from
    /// `freshet import`, and its Applied condition must be True
    #[arg(required_unless_present = "all")]
    names: Vec<String>,

    /// Select every imported Component in the namespace
    #[arg(long, conflicts_with = "names")]
    all: bool,

    /// Run the checks and print the steps, but change nothing
    #[arg(long)]
    dry_run: bool,

    /// The namespace of the imported Components
    #[arg(short, long, default_value = "freshet-system")]
    namespace: String,

    #[command(flatten)]
    cluster: crate::session::ClusterArgs,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let cluster = self.cluster.open().await?;
        let takeover = Takeover::prepare(&cluster, self.dry_run)
            .await
            .context("cannot list all kinds in the cluster to look for ownerReferences")?;
        let names = if self.all { takeover.imported(&self.namespace).await? } else { self.names };
        ensure!(!names.is_empty(), "namespace {} has no imported Component", self.namespace);
        let suffix = if self.dry_run { " (dry run)" } else { "" };
        let mut failed = 0;
        for name in &names {
            // A closed pipe must not leave a takeover half done.
            let mut print_step = |line| drop(output::print(&format!("{line}{suffix}\n")));
            let (namespace, bare_name) = name.split_once('/').unwrap_or((&self.namespace, name));
            if let Err(error) = takeover.run(namespace, bare_name, &mut print_step).await {
                eprintln!("error: Component {name}: {}", freshet_service::with_causes(&error));
                failed += 1;
            }
        }
        ensure!(failed == 0, "the takeover failed for {failed} of {} Components", names.len());
        Ok(())
    }
}

//! `freshet takeover`: deletes the objects of other tools that imported Components replace.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use freshet_migrate::{Takeover, TakeoverOptions};

use crate::output;

/// The flags of `freshet takeover`.
#[derive(clap::Args)]
#[group(id = "takeover")]
pub struct Args {
    /// The Components whose old objects to delete, as NAME or NAMESPACE/NAME. Each must come from
    /// `freshet import`, and its Applied condition must be True. A ComponentSet stands for its members
    #[arg(required_unless_present = "all")]
    names: Vec<String>,

    /// Select every imported Component in the namespace
    #[arg(long, conflicts_with = "names")]
    all: bool,

    /// Run the checks and print the steps, but change nothing
    #[arg(long)]
    dry_run: bool,

    /// Also take over a Component that is suspended or not applied. The Component stays as it is
    #[arg(long)]
    force: bool,

    /// The file that gets a copy of the old objects and of Helm's release Secrets. An existing file
    /// is added to [default: a new file in the present folder]
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,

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
        let names = if self.all {
            takeover.imported(&self.namespace).await?
        } else {
            takeover.with_members(&self.namespace, &self.names).await?
        };
        ensure!(!names.is_empty(), "namespace {} has no imported Component", self.namespace);
        let suffix = if self.dry_run { " (dry run)" } else { "" };
        let mut options = TakeoverOptions::default();
        options.is_forced = self.force;
        options.backup = self.backup;
        // A closed pipe must not leave a takeover half done.
        let mut print_step = |line: String| {
            drop(output::print(&format!("{}{suffix}\n", output::escape_controls(&line))));
        };
        let components =
            names.iter().map(|name| name.split_once('/').unwrap_or((&self.namespace, name)));
        let components: Vec<_> = components.collect();
        let failures = Box::pin(takeover.run_all(&components, &options, &mut print_step)).await;
        for (at, error) in &failures {
            let why = output::escape_controls(&freshet_service::with_causes(error));
            eprintln!("error: Component {}: {why}", names[*at]);
        }
        let failed = failures.len();
        ensure!(failed == 0, "the takeover failed for {failed} of {} Components", names.len());
        Ok(())
    }
}

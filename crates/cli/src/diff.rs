//! `freshet diff`: shows what a revision or a file would change.
//!
//! The exit codes are those of `kubectl diff`: 0 for no difference, 1 for a difference, and 2 for
//! an error.

mod text;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use freshet_ops::diff::{self, Comparison};
use serde_json::json;

use crate::exit::{DIFF_FAILED, DIFFERENT, Exit};
use crate::render::{RendererArgs, print_warning};
use crate::{input, output, session};

/// The flags of `freshet diff`.
#[derive(clap::Args)]
pub struct Args {
    /// The Component, as NAME or NAMESPACE/NAME. Shows what its waiting revision would change. If
    /// no revision is waiting, shows how the cluster has drifted
    #[arg(required_unless_present = "filename")]
    name: Option<String>,

    /// The old side of the comparison: a digest, a prefix of a digest, or a revision number
    /// [default: the objects in the cluster]
    #[arg(long, value_name = "REVISION")]
    from: Option<String>,

    /// The new side of the comparison: a digest, a prefix of a digest, or a revision number
    /// [default: the waiting revision, or else the latest revision]
    #[arg(long, value_name = "REVISION")]
    to: Option<String>,

    /// Show what the Components in this file would change in the cluster. Use - for standard input
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["name", "from", "to"])]
    filename: Option<PathBuf>,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,

    #[command(flatten)]
    renderer: RendererArgs,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        match Box::pin(self.compare()).await.and_then(|comparisons| self.print(&comparisons)) {
            Ok(0) => Ok(()),
            Ok(_) => Err(Exit::silent(DIFFERENT).into()),
            Err(error) => Err(Exit::with_error(DIFF_FAILED, error).into()),
        }
    }

    async fn compare(&self) -> Result<Vec<Comparison>> {
        let session = self.session.open().await?;
        let renderer = self.renderer.renderer();
        if let Some(path) = &self.filename {
            let file = input::read_component_file(path, session.namespace())?;
            return Ok(diff::of_file(&session, &renderer, &file, print_warning).await?);
        }
        let name = self.name.as_deref().unwrap_or_default();
        let from = self.from.as_deref();
        let to = self.to.as_deref();
        Ok(vec![diff::of_component(&session, &renderer, name, from, to, print_warning).await?])
    }

    /// Returns the number of changes. Fails if an object could not be compared.
    fn print(&self, comparisons: &[Comparison]) -> Result<usize> {
        let (unchanged, changed): (Vec<_>, Vec<_>) =
            comparisons.iter().partition(|comparison| comparison.changes.is_empty());
        let changes: Vec<_> = changed.iter().flat_map(|comparison| &comparison.changes).collect();
        self.output.show(&json!(changes), |page| {
            for comparison in changed {
                text::write_comparison(page, comparison);
            }
        })?;
        let failures = comparisons.iter().flat_map(|comparison| &comparison.failures);
        let failures: Vec<_> = failures.map(ToString::to_string).collect();
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        // This goes to standard error, so that no difference means no output, as with kubectl.
        for comparison in unchanged {
            eprintln!("no difference: {}", text::title(comparison));
        }
        Ok(changes.len())
    }
}

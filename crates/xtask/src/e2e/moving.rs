//! Follows docs/guides/backup.md word for word: from the cluster that the tutorial leaves, to a new one.
//!
//! The two clusters run one after the other. The reader's home folder, with the backup, lies beside the
//! archive of the images, and so outlasts the first.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use freshet_testbed::{ControlPlane, node};

use super::notes::Terminal;
use super::shell::Shell;
use super::{images, show_state, tutorial};
use crate::heading;
use crate::transcript::{self, Step};

const PAGE: &str = "docs/guides/backup.md";

pub async fn leave(archive: &Path) -> Result<()> {
    let plane = tutorial::run(archive).await?;
    heading("Following the backup guide in the old cluster");
    follow(&plane, archive, steps()?.0).await
}

pub async fn arrive(archive: &Path) -> Result<()> {
    heading("Following the backup guide in a new cluster");
    let plane = node::start(archive).await?;
    images::tag_as_upstream().await?;
    follow(&plane, archive, steps()?.1).await?;
    let hello = "/apis/freshet.dev/v1alpha1/namespaces/freshet-system/components/hello";
    let status = plane.admin()?.get(hello).await?["status"].take();
    let is_as_before =
        status["rejectedRevision"].is_object() && status["history"][0]["revision"] == 3;
    ensure!(is_as_before, "the rollback or the history is lost: {status:#}");
    Ok(())
}

/// The steps in the old cluster, and those in the new one.
fn steps() -> Result<(Vec<Step>, Vec<Step>)> {
    let mut old = transcript::read(PAGE)?;
    let install = old.iter().position(|step| step.commands.starts_with("helm install"));
    let new = old.split_off(install.context("no step installs Freshet")?);
    Ok((old, new))
}

async fn follow(plane: &ControlPlane, archive: &Path, steps: Vec<Step>) -> Result<()> {
    let terminal = Terminal::new(plane.admin()?.kubeconfig().into())?;
    let mut shell = Shell::start(&terminal)?;
    let home = format!("HOME='{}'", archive.with_file_name("").display());
    let home = Step { line: 0, commands: home, output: String::new(), is_repeated: false };
    for step in [home].into_iter().chain(steps) {
        print!("\n{}", step.commands);
        let printed = shell.follow(&step).await;
        if printed.is_err() {
            show_state(plane, &plane.admin()?).await;
        }
        print!("{}", printed.with_context(|| format!("{PAGE}:{}", step.line))?);
    }
    Ok(())
}

//! `freshet check`: tells what is wrong with an installation, or releases what an uninstall left.

use anyhow::{Result, ensure};
use freshet_ops::check::{self, Finding, Level};
use serde_json::json;

use crate::output::{self, BAD, FAINT, GOOD, PLAIN, Page, WARNING};
use crate::{cache_access, session};

/// The flags of `freshet check`.
#[derive(clap::Args)]
pub struct Args {
    /// Clean up after an uninstall: remove Freshet's finalizer from every Component, and delete the
    /// records of deleted Components. Deletes no managed object, and fails while a reconciler runs
    #[arg(long)]
    release: bool,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,

    #[command(flatten)]
    cache: cache_access::Args,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let session = self.session.open().await?;
        let cache = self.cache.locator();
        let findings = if self.release {
            check::release(&session, &cache).await?
        } else {
            check::inspect(&session, &cache).await?
        };
        self.output.show(&json!(findings), |page| write_findings(page, &findings))?;
        let problems = findings.iter().filter(|finding| finding.level == Level::Problem).count();
        ensure!(problems == 0, "problems found: {problems}");
        Ok(())
    }
}

fn write_findings(page: &mut Page, findings: &[Finding]) {
    for Finding { level, message, advice, .. } in findings {
        let style = match level {
            Level::Ok => GOOD,
            Level::Warning => WARNING,
            Level::Problem => BAD,
        };
        page.push(style, format!("{level:9}")).line(PLAIN, message);
        if let Some(advice) = advice {
            page.line(FAINT, format!("{:9}{advice}", ""));
        }
    }
}

//! `freshet suspend` and `freshet resume`: stop and restart the writes to a Component's objects.

use std::collections::BTreeSet;

use anyhow::Result;
use freshet_ops::suspend::{SuspendEffect, Suspension, suspend_or_resume};
use serde_json::json;

use crate::{output, session};

/// The flags of `freshet suspend` and `freshet resume`.
#[derive(clap::Args)]
pub struct Args {
    /// The Components or ComponentSets, each as NAME or NAMESPACE/NAME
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
        let (mut done, mut sets) = (Vec::new(), BTreeSet::new());
        let mut printed = Ok(());
        suspend_or_resume(&session, names, suspend, |it| {
            if self.output.format.is_none() && printed.is_ok() {
                let kind = if it.is_set { "ComponentSet " } else { "" };
                printed = output::print(&format!("{kind}{} {}\n", it.name, describe(&it)));
            }
            if let Some(set) = it.member_of.filter(|set| sets.insert(set.clone())) {
                eprintln!(
                    "warning: {} is a member of the ComponentSet {set}, which owns the fields of \
                     its template. If the template has spec.suspend, change it there",
                    it.name
                );
            }
            done.push(it.name.to_string());
        })
        .await?;
        printed?;
        let key = if suspend { "suspended" } else { "resumed" };
        self.output.show(&json!({key: done}), |_| {})
    }
}

fn describe(done: &Suspension) -> &'static str {
    match done.effect {
        SuspendEffect::Suspended if done.is_set => {
            "suspended: no member is created, changed or deleted. The members still repair drift, \
             and those of the first wave still follow their sources"
        }
        SuspendEffect::Suspended => "suspended: nothing is applied, repaired or pruned",
        SuspendEffect::Resumed => "resumed",
        SuspendEffect::AlreadySuspended => "is already suspended",
        SuspendEffect::AlreadyRunning => "is not suspended",
    }
}

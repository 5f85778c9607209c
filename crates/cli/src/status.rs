//! `freshet status`: tables of Components and ComponentSets, or the details of one.

mod cells;
mod detail;
mod sets;

use anyhow::Result;
use freshet_ops::Session;
use freshet_ops::status::{self, Scope, Snapshot, SourceSummary, StatusReport};
use serde_json::{Value, json};

use crate::output::{self, Format, PLAIN, Page};
use crate::{cache_access, session};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

/// The flags of `freshet status`.
#[derive(clap::Args)]
pub struct Args {
    /// The Component or the ComponentSet to show in detail, as NAME or NAMESPACE/NAME [default: list
    /// those of the namespace]
    name: Option<String>,

    /// List the Components of all namespaces
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,

    /// Keep running, and print the status again when it changes
    #[arg(short, long)]
    watch: bool,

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
        let scope = match &self.name {
            Some(name) => Scope::Component(name),
            None if self.all_namespaces => Scope::AllNamespaces,
            None => Scope::Namespace,
        };
        let changes = self.watch.then(|| status::watch(&session, scope));
        // A terminal is redrawn even without a change, so that the ages stay current.
        let redraws = self.watch && self.output.format.is_none() && output::is_terminal();
        let mut shown = None;
        loop {
            // Without redraws, a watch would keep a table that is behind until the next change.
            let snapshot = if self.output.format.is_none() && (redraws || !self.watch) {
                status::read_for_table(&session, scope).await?
            } else {
                status::read_with_sets(&session, scope).await?
            };
            if redraws || shown.as_ref() != Some(&snapshot) {
                let separator = match self.output.format {
                    _ if redraws => CLEAR_SCREEN,
                    _ if shown.is_none() => "",
                    Some(Format::Yaml) => "---\n",
                    Some(Format::Json) => "",
                    None => "\n",
                };
                self.show(&session, &snapshot, separator).await?;
            }
            let Some(changes) = &changes else { return Ok(()) };
            shown = Some(snapshot);
            changes.next().await;
        }
    }

    async fn show(&self, session: &Session, snapshot: &Snapshot, separator: &str) -> Result<()> {
        let sets = snapshot.set_reports();
        if let (Some(_), [set]) = (&self.name, &sets[..]) {
            output::print(separator)?;
            return self.output.show(&json!(set), |page| sets::write_report(page, set));
        }
        let (Some(_), [component]) = (&self.name, &snapshot.components[..]) else {
            output::print(separator)?;
            // Scripts take every item to be a Component.
            let items = if self.output.format.is_some() { &snapshot.components[..] } else { &[] };
            let mut list = output::list(items);
            if !sets.is_empty() {
                list["componentSets"] = json!(sets);
            }
            return self.output.show(&list, |page| {
                self.write_table(page, session, &snapshot.components);
                if !sets.is_empty() {
                    page.line(PLAIN, "");
                    sets::write_table(page, &sets, self.all_namespaces);
                }
            });
        };
        let report = StatusReport::of(component);
        let is_remote = report.source.as_ref().is_some_and(SourceSummary::is_remote);
        let confirmed = if is_remote && self.output.format.is_none() {
            Some(status::last_confirmed(session, &self.cache.locator(), &report.name).await)
        } else {
            None
        };
        // The screen is cleared only now, because the call to the cache can take seconds.
        output::print(separator)?;
        self.output.show(component, |page| detail::write_report(page, &report, confirmed))
    }

    fn write_table(&self, page: &mut Page, session: &Session, components: &[Value]) {
        if components.is_empty() && self.all_namespaces {
            return page.line(PLAIN, "there are no Components; create one with freshet create");
        }
        if components.is_empty() {
            let namespace = session.namespace();
            let hint =
                format!("namespace {namespace} has no Components; use -A to list all namespaces");
            return page.line(PLAIN, hint);
        }
        let reports: Vec<_> = components.iter().map(StatusReport::of).collect();
        let commit_of = |report: &StatusReport| {
            Some(report.applied.as_ref()?.commit.as_ref()?.short_id().to_owned())
        };
        let has_commits = reports.iter().any(|report| commit_of(report).is_some());
        let rows = reports.into_iter().map(|report| {
            let commit = has_commits.then(|| (PLAIN, commit_of(&report).unwrap_or("-".into())));
            let cells = [
                self.all_namespaces.then_some((PLAIN, report.name.namespace)),
                Some((PLAIN, report.name.name)),
                Some(cells::readiness(&report.readiness)),
                Some((PLAIN, report.applied.as_ref().map_or("-".into(), cells::revision))),
                commit,
                Some((PLAIN, report.objects.map_or("-".into(), |count| count.to_string()))),
                Some((PLAIN, report.summary.unwrap_or("not reconciled yet".into()))),
            ];
            cells.into_iter().flatten().collect()
        });
        let namespace = if self.all_namespaces { "NAMESPACE " } else { "" };
        let commit = if has_commits { "COMMIT " } else { "" };
        page.table(&format!("{namespace}NAME READY REVISION {commit}OBJECTS STATUS"), rows);
    }
}

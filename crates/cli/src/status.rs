//! `freshet status`.

mod detail;

use std::time::Duration;

use anyhow::{Context, Result};
use freshet_api::{READY, RevisionStatus};
use freshet_proto::CacheClient;
use freshet_reconciler::Observed;
use jiff::Timestamp;
use serde_json::Value;

use crate::output::{self, BAD, Cell, Format, GOOD, PLAIN, Page, WARY, short};
use crate::session::{self, Session};
use crate::stack;

/// The rest of the answer is worth having without the cache.
const CACHE_PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// One Component, to see why it is not ready and how fresh it is [default: a table of all]
    name: Option<String>,

    /// Those of every namespace
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,

    /// Go on showing it as it changes
    #[arg(short, long)]
    watch: bool,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,

    #[command(flatten)]
    stack: stack::Args,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let session = self.session.open().await?;
        let (namespace, name) = match &self.name {
            Some(name) => Some(session.split(name)).unzip(),
            None => ((!self.all_namespaces).then_some(&*session.namespace), None),
        };
        let (changes, mut shown) = (self.watch.then(|| session.changes(namespace, name)), None);
        let is_live = self.watch && self.output.format.is_none() && output::is_terminal();
        loop {
            let all = match &self.name {
                Some(name) => vec![session.get(name).await?],
                None => session.list(namespace).await?,
            };
            // On a terminal the ages move too.
            if is_live || shown.as_ref() != Some(&all) {
                let separator = match self.output.format {
                    _ if is_live => "\x1b[H\x1b[2J",
                    _ if shown.is_none() => "",
                    Some(Format::Yaml) => "---\n",
                    Some(Format::Json) => "",
                    None => "\n",
                };
                self.show(&session, &all, separator).await?;
            }
            let Some(changes) = &changes else { return Ok(()) };
            shown = Some(all);
            changes.next().await;
        }
    }

    async fn show(&self, session: &Session, all: &[Value], separator: &str) -> Result<()> {
        let components: Vec<_> = all.iter().map(Observed::new).collect();
        if let (Some(_), [one]) = (&self.name, &components[..]) {
            let is_wanted = self.output.format.is_none() && detail::is_remote(one);
            let asked = if is_wanted { Some(self.last_asked(session, one).await) } else { None };
            output::print(separator)?;
            return self.output.show(&all[0], |page| detail::draw(page, one, asked));
        }
        output::print(separator)?;
        self.output.show(&output::list(all), |page| self.table(page, session, &components))
    }

    /// When the origin last confirmed the source. Only the cache knows, since a status is silent.
    async fn last_asked(&self, session: &Session, component: &Observed) -> Result<Timestamp> {
        let ask = async {
            let link = self.stack.link(Some(session)).await?;
            let sources = CacheClient::new(&link.endpoint)
                .list_sources()
                .await
                .map_err(|it| link.explain(&it))?;
            let own =
                sources.into_iter().find(|it| it.components.contains(&component.owner().name));
            let checked = own
                .and_then(|it| it.head?.checked_at)
                .context("the origin has not answered yet")?;
            Ok(Timestamp::from_second(checked.seconds)?)
        };
        tokio::time::timeout(CACHE_PATIENCE, ask).await.context("the cache does not answer")?
    }

    fn table(&self, page: &mut Page, session: &Session, components: &[Observed]) {
        if components.is_empty() {
            let words = format!(
                "{} has no Components; -A shows those of every namespace",
                session.namespace
            );
            return page.line(
                PLAIN,
                if self.all_namespaces {
                    "there are no Components; freshet create makes one"
                } else {
                    &words
                },
            );
        }
        let skipped = usize::from(!self.all_namespaces);
        let rows = components.iter().map(|it| {
            let cells = [
                (PLAIN, it.namespace.clone()),
                (PLAIN, it.name.clone()),
                readiness(it),
                (PLAIN, it.status.applied_revision.as_ref().map_or("-".into(), revision)),
                (PLAIN, it.status.objects.map_or("-".into(), |count| count.to_string())),
                (
                    PLAIN,
                    it.status
                        .summary
                        .clone()
                        .filter(|_| is_answered(it))
                        .unwrap_or("Freshet has not answered yet".into()),
                ),
            ];
            cells[skipped..].to_vec()
        });
        page.table(
            ["NAMESPACE NAME READY REVISION OBJECTS STATUS", "NAME READY REVISION OBJECTS STATUS"]
                [skipped],
            rows,
        );
    }
}

pub fn is_answered(component: &Observed) -> bool {
    component.status.observed_generation == Some(component.generation)
        || component.status.progress.is_some()
}

fn readiness(component: &Observed) -> Cell {
    match component.status.condition(READY).filter(|_| is_answered(component)) {
        _ if component.is_suspended() => (WARY, "Suspended".into()),
        Some(ready) if ready.status == "True" => (GOOD, "True".into()),
        Some(_) => (BAD, "False".into()),
        None => (WARY, "Unknown".into()),
    }
}

fn revision(revision: &RevisionStatus) -> String {
    let digest = short(&revision.digest);
    revision.version.as_ref().map_or(digest.into(), |version| format!("{version}@{digest}"))
}

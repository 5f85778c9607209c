//! The page that compares two revisions, or a revision with the cluster.

pub mod changes;

use std::sync::Arc;

use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Response;
use freshet_ops::ComponentName;
use freshet_ops::diff::{self, Comparison, DiffError, Side};
use freshet_ops::overview::{ComponentDetail, Offer};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{failure, heading, stale};
use crate::app::App;
use crate::links::{self, Subject};
use crate::page::{Page, Tab};
use crate::visit::Visit;
use crate::widgets;

/// The two sides, as `freshet diff` takes them. An empty one has the command's default.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sides {
    #[serde(skip_serializing_if = "String::is_empty")]
    from: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    to: String,
}

impl Sides {
    pub fn between(from: i64, to: impl ToString + Copy) -> Self {
        Self { from: from.to_string(), to: to.to_string() }
    }

    pub fn against_cluster(to: impl ToString + Copy) -> Self {
        Self { from: String::new(), to: to.to_string() }
    }

    fn given(&self) -> [Option<&str>; 2] {
        [&self.from, &self.to].map(|side| Some(side.as_str()).filter(|it| !it.is_empty()))
    }

    pub async fn compare(&self, app: &App, name: &ComponentName) -> Result<Comparison, DiffError> {
        let ([from, to], name) = (self.given(), name.to_string());
        Box::pin(diff::of_component(&app.session, &app.renderer, &name, from, to, |_| {})).await
    }

    pub fn command(&self, app: &App, name: &ComponentName) -> String {
        let flags = ["--from", "--to"].into_iter().zip(self.given());
        let flags = flags.filter_map(|(flag, side)| Some([flag, side?])).flatten();
        let words: Vec<_> =
            ["diff", &name.name, "-n", &name.namespace].into_iter().chain(flags).collect();
        app.actor.flags.command(&words)
    }
}

pub async fn page(visit: Visit, Subject(name): Subject, Query(sides): Query<Sides>) -> Response {
    let summary = match visit.app.overview.find(&name).await {
        Ok(summary) => summary,
        Err(error) => return visit.show(failure::page(StatusCode::NOT_FOUND, "No diff", &error)),
    };
    let title = html! {
        (widgets::crumbs(&name))
        header.title {
            h1 { "Diff" }
            div.buttons { (heading::offers(&summary, |offer| offer == Offer::Approve)) }
        }
        @if let Some(detail) = summary.component() { (form(&name, detail, &sides)) }
    };
    let page = Page::new(format!("Diff of {name}"), Tab::Components);
    let page = stale::watch(page, &name, summary.fingerprint.clone()).markup("title", title);
    let app = visit.app.clone();
    visit.show(page.slow("diff", async || comparison(app, name, sides).await))
}

async fn comparison(app: Arc<App>, name: ComponentName, sides: Sides) -> Markup {
    html! {
        @match sides.compare(&app, &name).await {
            Ok(it) => {
                h2 { "From " (side(&sides.from, &it.from)) " to " (side(&sides.to, &it.to)) }
                (changes::show(&it))
            }
            Err(error) => (widgets::left_out("The diff", &error)),
        }
        h2 { "The same as a command" }
        (widgets::command(&sides.command(&app, &name)))
    }
}

/// Two revisions with other values have the same digest, so the number comes first.
fn side(asked: &str, side: &Side) -> String {
    asked.parse::<u16>().map_or(side.to_string(), |number| format!("revision {number} ({side})"))
}

/// The form for choosing any two sides.
pub fn form(name: &ComponentName, detail: &ComponentDetail, chosen: &Sides) -> Markup {
    let revisions = |chosen: &str| {
        html! {
            @for entry in &detail.history {
                @let number = entry.revision.to_string();
                option value=(number) selected[number == chosen] {
                    "Revision " (number)
                }
            }
        }
    };
    html! {
        form #compare action=(links::below(name, "diff", ())) {
            label { "From" select name="from" { option value="" { "The cluster" } (revisions(&chosen.from)) } }
            label {
                "To"
                select name="to" {
                    option value="" { @if detail.report.pending.is_some() { "The waiting revision" } @else { "The newest" } }
                    (revisions(&chosen.to))
                }
            }
            button { "Compare" }
        }
    }
}

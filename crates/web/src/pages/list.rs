//! The first page: is anything wrong? Failures come first, then what waits for a person, then the rest.

use std::sync::Arc;

use axum::extract::Query;
use axum::response::Response;
use freshet_ops::overview::{Confirmed, Filter, Offer, Problem, StageState, State, Summary};
use freshet_ops::with_commas;
use maud::{Markup, html};
use serde::Deserialize;

use super::{filters, heading};
use crate::app::App;
use crate::page::{Content, Page, Tab};
use crate::visit::Visit;
use crate::widgets::{self, Tone, count, sentence, shorten};
use crate::{frame, links};

const ROWS_PER_PAGE: usize = 100;
/// Enough for the revision, the workload, its pod and the cause.
const MAX_CAUSE_CHARS: usize = 360;

#[derive(Deserialize)]
pub struct Paging {
    /// Counted from 1.
    page: Option<usize>,
}

pub async fn page(
    visit: Visit,
    Query(filter): Query<Filter>,
    Query(paging): Query<Paging>,
) -> Response {
    let input = (filter, paging.page.unwrap_or(1));
    visit.show(Page::new("Components", Tab::Components).live("list", input, list))
}

async fn list(app: Arc<App>, (filter, page): (Filter, usize)) -> Content {
    let confirmed = app.confirmations.read().await;
    let all = app.overview.all();
    let is_known = app.overview.problems().iter().all(|it| *it == Problem::WatchForbidden);
    // The headline counts what matches in any state, and the rows are those of the chosen state.
    let any_state = Filter { state: String::new(), ..filter.clone() };
    let only_state = Filter { state: filter.state.clone(), ..Filter::default() };
    let matches = any_state.matcher();
    let is_counted = |it: &&Summary| matches.as_ref().ok().is_none_or(|matches| matches(it));
    let counted: Vec<_> = all.iter().map(|it| &**it).filter(is_counted).collect();
    let markup = html! {
        @if all.is_empty() {
            (empty(&app, is_known))
        } @else {
            (headline(&counted, all.len(), &filter, is_known))
            (frame::scope_note(&app))
            (filters::form("/", &filter, &all))
            @match (only_state.matcher(), &matches) {
                (Ok(is_in_state), Ok(_)) => {
                    @let found = counted.iter().copied().filter(|it| is_in_state(it)).collect();
                    (results(found, &filter, page, &confirmed))
                }
                (Err(error), _) => p.note.bad role="alert" { (error) },
                (_, Err(error)) => p.note.bad role="alert" { (error) },
            }
            @if let Some(why) = &confirmed.error {
                (widgets::note(&format!("It is not known when the sources were last confirmed: {why}")))
            }
        }
    };
    let triggers =
        [app.overview.on_any_change(), app.overview.on_problems(), app.confirmations.on_answer()];
    (markup, triggers.into())
}

fn empty(app: &App, is_known: bool) -> Markup {
    // A Component should be made where this page will show it.
    let namespace = app
        .overview
        .scope()
        .namespaces()
        .map_or(Some("freshet-system"), |them| them.first().copied());
    let namespace = namespace.filter(|_| is_known);
    html! {
        h1 { @if namespace.is_some() { "No Components yet" } @else { "No Components to show" } }
        (frame::scope_note(app))
        @if let Some(namespace) = namespace {
            @let create = ["create", "app", "https://example.com/v1.0.0/app.yaml", "-n", namespace, "--wait"];
            section.card.prose {
                p { "A Component tells Freshet what to deliver. To make one from a URL, run:" }
                (widgets::command(&app.actor.flags.command(&create)))
                p { "Or apply one with kubectl. This one installs a Helm chart:" }
                (widgets::command(&example(namespace)))
                p { "The new Component appears here at once." }
            }
        }
    }
}

fn example(namespace: &str) -> String {
    format!(
        "apiVersion: freshet.dev/v1alpha1
kind: Component
metadata: {{name: app, namespace: {namespace}}}
spec:
  source:
    helm: {{repository: \"https://charts.example.com\", chart: app, semver: 1.x}}"
    )
}

/// `total` is the number before any filter.
fn headline(counted: &[&Summary], total: usize, filter: &Filter, is_known: bool) -> Markup {
    let in_state = |state: String| Filter { state, ..filter.clone() };
    let number = |state| counted.iter().filter(|it| it.state == state).count();
    let (failed, waiting) = (number(State::Failed), number(State::Waiting));
    let approvals = format!("{} waiting for you", with_commas(&waiting));
    let (tone, words) = match (failed, waiting) {
        _ if counted.is_empty() => (Tone::Idle, "Nothing matches".into()),
        (0, 0) if !is_known => (Tone::Unknown, "The present state is not known".into()),
        (0, 0) if number(State::Ready) == counted.len() => {
            (Tone::Good, "Everything is ready".into())
        }
        (0, 0) => (Tone::Busy, "Nothing has failed, but not everything is ready".into()),
        (0, _) => (Tone::Waiting, format!("No failures, {approvals}")),
        (_, 0) => (Tone::Bad, count(failed, "failure")),
        _ => (Tone::Bad, format!("{}, {approvals}", count(failed, "failure"))),
    };
    html! {
        header.headline {
            h1 aria-live="polite" {
                (widgets::sign(tone)) " " (words)
                @if !counted.is_empty() && counted.len() < total { span.faint { " (filtered)" } }
            }
            nav.counts aria-label="States" {
                a #count-all href=(links::with_query("/", in_state(String::new()))) { (with_commas(&counted.len())) " in all" }
                @for state in State::ALL.into_iter().filter(|state| number(*state) > 0) {
                    @let word = state.word().to_lowercase();
                    a id={ "count-" (word) } href=(links::with_query("/", in_state(word.clone()))) {
                        (widgets::sign(Tone::of(state))) " " (with_commas(&number(state))) " " (word)
                    }
                }
            }
        }
    }
}

/// The id and the heading of the group that a state is in.
fn group_of(state: State) -> (&'static str, &'static str) {
    match state {
        State::Failed => ("failed", "Failures"),
        State::Waiting => ("waiting", "Waiting for a person"),
        _ => ("rest", "Everything else"),
    }
}

fn results(
    mut found: Vec<&Summary>,
    filter: &Filter,
    page: usize,
    confirmed: &Confirmed,
) -> Markup {
    found.sort_by_key(|summary| summary.state);
    let pages = found.len().div_ceil(ROWS_PER_PAGE).max(1);
    let page = page.clamp(1, pages);
    let shown = found.chunks(ROWS_PER_PAGE).nth(page - 1).unwrap_or_default();
    let to_page =
        |number: usize| links::with_query(&links::with_query("/", filter), [("page", number)]);
    let is_all_rest = found.first().is_some_and(|it| it.state > State::Waiting);
    html! {
        @if found.is_empty() {
            p.note { "Nothing matches these filters. " a href="/" { "Show everything" } "." }
        }
        @for rows in shown.chunk_by(|one, other| group_of(one.state) == group_of(other.state)) {
            @let group @ (id, title) = group_of(rows[0].state);
            section id=(id) {
                h2 {
                    @if is_all_rest { "Components" } @else { (title) } " "
                    span.faint { (with_commas(&found.iter().filter(|it| group_of(it.state) == group).count())) }
                }
                table.rows {
                    thead { tr {
                        th.state { "State" } th { "Component" } th.revision { "Revision" }
                        th.health { "Health" } th.confirmed { "Source confirmed" }
                    } }
                    @for summary in rows { tbody id={ "row-" (summary.uid) } { (row(summary, confirmed)) (cause_row(summary)) } }
                }
            }
        }
        @if pages > 1 {
            nav #pages aria-label="Pages" {
                @if page > 1 { a.button #previous href=(to_page(page - 1)) rel="prev" { "Previous" } }
                span { "Page " (page) " of " (pages) }
                @if page < pages { a.button #next href=(to_page(page + 1)) rel="next" { "Next" } }
            }
        }
    }
}

fn row(summary: &Summary, confirmed: &Confirmed) -> Markup {
    let detail = summary.component();
    let applied = detail.and_then(|it| it.report.applied.as_ref());
    html! {
        tr {
            td.state { (widgets::state(summary.state)) }
            td {
                p.line {
                    a.name href=(links::subject(&summary.name)) { (summary.own_name()) }
                    span.faint { (summary.name.namespace) }
                    @if detail.is_none() { span.tag { "ComponentSet" } }
                    @if let Some(cluster) = &summary.cluster { span.tag { "cluster " (cluster) } }
                }
            }
            td.revision data-label=[detail.and(Some("Revision"))] {
                @match applied {
                    Some(applied) => {
                        @if let Some(version) = detail.and_then(|it| it.version.as_ref()) { span.version { (version) } " " }
                        @match &applied.commit {
                            Some(commit) => code.digest title=(commit.subject) { (commit.short_id()) },
                            None => (widgets::digest(&applied.digest)),
                        }
                    }
                    None if detail.is_some() => span.faint { "none applied" },
                    None => {}
                }
            }
            td.health data-label=[detail.and(Some("Health"))] {
                @match detail.map(|it| it.stages[3].state) {
                    Some(StageState::Done) => "Healthy",
                    Some(StageState::Failed) => strong { "Unhealthy" },
                    Some(StageState::Running | StageState::Held) => "Progressing",
                    Some(StageState::NotReached) => span.faint { "not checked" },
                    None => {}
                }
            }
            td.confirmed data-label=[detail.and(Some("Source confirmed"))] { (widgets::confirmed(summary, confirmed)) }
        }
    }
}

fn cause_row(summary: &Summary) -> Markup {
    html! {
        @if summary.state != State::Ready || summary.reason.is_some() {
            tr.why {
                td.state {}
                td colspan="4" {
                    div.why {
                        p.cause { (short_cause(&summary.cause)) }
                        @if summary.state <= State::Waiting { (heading::offers(summary, |offer| offer != Offer::RollBack)) }
                    }
                }
            }
        }
    }
}

/// A cause of several lines ends with a log, whose last line is the likeliest to say what is wrong.
fn short_cause(cause: &str) -> String {
    let Some((start, last_line)) =
        cause.split_once('\n').zip(cause.rsplit_once('\n')).map(|(a, b)| (a.0, b.1))
    else {
        return sentence(&shorten(cause, MAX_CAUSE_CHARS));
    };
    sentence(&[start, last_line].map(|line| shorten(line, MAX_CAUSE_CHARS / 2)).join("\n"))
}

//! ComponentSets, each as a grid of its members by wave.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;
use freshet_ops::overview::{Detail, State, Summary};
use freshet_ops::status::{SetReport, WaveReport};
use freshet_ops::{ComponentName, with_commas};
use maud::{Markup, html};

use super::heading;
use crate::app::App;
use crate::frame;
use crate::links::{self, Subject};
use crate::page::{Content, Page, Tab};
use crate::visit::Visit;
use crate::widgets::{self, Tone, count, sentence, shorten};

/// On the page of all sets. The page of one set shows every member.
const MAX_CELLS_PER_WAVE: usize = 24;
const MAX_GRIDS: usize = 50;
const MAX_CAUSE_CHARS: usize = 240;

/// The members of each set, by the set's namespace and name. Those that need attention come first.
type Members<'a> = HashMap<(&'a str, &'a str), Vec<&'a Summary>>;

pub async fn all(visit: Visit) -> Response {
    visit.show(Page::new("Fleets", Tab::Fleets).live("fleets", (), all_part))
}

pub async fn one(visit: Visit, Subject(name): Subject) -> Response {
    let page = match visit.app.overview.find(&name).await {
        Ok(set) => Page::new(format!("{}/{}", name.namespace, set.own_name()), Tab::Fleets),
        Err(_) => Page { status: StatusCode::NOT_FOUND, ..Page::new("Not found", Tab::Fleets) },
    };
    visit.show(page.live("fleet", name, one_part))
}

fn members_of(all: &[Arc<Summary>]) -> Members<'_> {
    let mut members = Members::new();
    for summary in all {
        if let Some(set) = summary.component().and_then(|it| it.report.set.as_deref()) {
            members.entry((&summary.name.namespace, set)).or_default().push(summary);
        }
    }
    for them in members.values_mut() {
        them.sort_by_key(|member| member.state);
    }
    members
}

fn report_of(summary: &Summary) -> Option<&SetReport> {
    match &summary.detail {
        Detail::Set(report) => Some(report),
        Detail::Component(_) => None,
    }
}

async fn all_part(app: Arc<App>, (): ()) -> Content {
    let all = app.overview.all();
    let members = members_of(&all);
    let mut sets: Vec<_> = all.iter().filter_map(|it| Some((it, report_of(it)?))).collect();
    sets.sort_by_key(|(set, _)| set.state);
    let markup = html! {
        h1 { "Fleets" }
        (frame::scope_note(&app))
        @if sets.is_empty() {
            section.card.prose {
                p { "There is no ComponentSet to show." }
                p {
                    "A ComponentSet makes a Component for each cluster, folder or entry of a list, "
                    "and rolls a change out to them wave by wave. "
                    code { "kubectl explain componentset.spec" } " lists its fields."
                }
            }
        }
        @for (at, (set, report)) in sets.iter().enumerate() {
            section.card id={ "set-" (set.uid) } {
                h2.line {
                    a href=(links::subject(&set.name)) { (report.name) }
                    span.faint { (report.namespace) }
                    (widgets::state(set.state))
                }
                p.cause { (sentence(&shorten(&set.cause, MAX_CAUSE_CHARS))) }
                @if at < MAX_GRIDS { (grid(set, report, &members, MAX_CELLS_PER_WAVE)) }
            }
        }
    };
    (markup, vec![app.overview.on_any_change()])
}

async fn one_part(app: Arc<App>, name: ComponentName) -> Content {
    let set = match app.overview.find(&name).await {
        Ok(set) => set,
        Err(error) => {
            return (heading::absence(&name, &error), vec![app.overview.on_change_of(&name)]);
        }
    };
    let all = app.overview.all();
    let markup = html! {
        (heading::heading(&set))
        @if let Some(report) = report_of(&set) {
            section #grid .card { (grid(&set, report, &members_of(&all), usize::MAX)) }
        }
    };
    (markup, vec![app.overview.on_any_change()])
}

fn grid(set: &Summary, report: &SetReport, members: &Members<'_>, limit: usize) -> Markup {
    let members = members.get(&(&*report.namespace, &*report.name)).map_or(&[][..], Vec::as_slice);
    let (left_over, members): (Vec<&Summary>, Vec<_>) =
        members.iter().partition(|it| report.left_over.contains(&it.name.name));
    let in_wave = |number| -> Vec<_> {
        let is_in = |it: &&Summary| it.component().is_some_and(|it| it.report.wave == Some(number));
        members.iter().copied().filter(is_in).collect()
    };
    html! {
        @if report.waves.is_empty() && left_over.is_empty() { p.faint { "The set has no members." } }
        @for wave in &report.waves {
            div.wave {
                (wave_heading(wave))
                div {
                    @if let Some(message) = wave.message.as_ref().filter(|it| !set.cause.contains(*it)) {
                        p.message title=(message) { (sentence(&shorten(message, MAX_CAUSE_CHARS))) }
                    }
                    (cells(set, &in_wave(wave.number), limit))
                }
            }
        }
        @if !left_over.is_empty() {
            div.wave {
                div { h3 { "Left over" } p.faint { "Their entries are gone." } }
                (cells(set, &left_over, limit))
            }
        }
    }
}

fn wave_heading(wave: &WaveReport) -> Markup {
    let tone = match &*wave.state {
        _ if wave.has_failed() => Tone::Bad,
        _ if wave.is_done() => Tone::Good,
        "Waiting" => Tone::Idle,
        _ => Tone::Busy,
    };
    html! {
        div {
            h3.line { "Wave " (wave.number) (widgets::badge(tone, &wave.state)) }
            p.faint { (count(wave.total, "member")) ": " (wave.updated) " updated, " (wave.ready) " ready" }
            @if let Some(until) = &wave.until { p.faint { "Done if it stays healthy: " (widgets::time(until.0)) } }
        }
    }
}

fn cells(set: &Summary, members: &[&Summary], limit: usize) -> Markup {
    let prefix = format!("{}-", set.own_name());
    html! {
        ul.cells {
            @for member in members.iter().take(limit) {
                @let tone = Tone::of(member.state);
                @let applied = member.component().and_then(|it| it.report.applied.as_ref());
                li id={ "member-" (member.uid) } {
                    a class=(tone.class()) href=(links::subject(&member.name))
                        title={ (member.name.name) ": " (shorten(&member.cause, MAX_CAUSE_CHARS)) } {
                        strong { (member.name.name.strip_prefix(&prefix).unwrap_or(&member.name.name)) }
                        span {
                            (widgets::state(member.state))
                            @if member.state == State::Ready && member.reason.is_some() { span.faint { ", held" } }
                        }
                        @if let Some(applied) = applied {
                            span.faint {
                                @match (&applied.commit, member.component().and_then(|it| it.version.as_ref())) {
                                    (Some(commit), _) => code { (commit.short_id()) },
                                    (None, Some(version)) => (version),
                                    (None, None) => code { (freshet_ops::short_digest(&applied.digest)) },
                                }
                            }
                        }
                    }
                }
            }
            @if members.len() > limit {
                li { a.more href=(links::subject(&set.name)) {
                    "and " (with_commas(&(members.len() - limit))) " more"
                    @if members[limit].state == State::Ready { ", all ready" }
                } }
            }
        }
    }
}

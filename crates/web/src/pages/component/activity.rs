//! A Component's drift, and its other Events.

use std::sync::Arc;

use freshet_ops::ComponentName;
use freshet_ops::inspect::{EventLine, component_events};
use freshet_ops::overview::ComponentDetail;
use maud::{Markup, html};

use crate::app::App;
use crate::links;
use crate::page::Content;
use crate::pages::diff::Sides;
use crate::widgets::{self, Tone};

const OPEN_EVENTS: usize = 5;

pub async fn part(app: Arc<App>, name: ComponentName) -> Content {
    let mut triggers = vec![app.overview.on_change_of(&name)];
    let Ok(summary) = app.overview.find(&name).await else { return (html! {}, triggers) };
    let Some(detail) = summary.component() else { return (html! {}, triggers) };
    let events = component_events(&app.session, &summary, &mut triggers).await;
    let (repairs, others): (Vec<_>, Vec<_>) =
        events.iter().flatten().partition(|it| it.is_repair());
    let markup = html! {
        section #drift .card {
            h2 { "Drift" }
            (present_drift(&name, detail))
            @match &events {
                Err(error) => (widgets::unreadable("Repairs and other Events", error, &mut triggers)),
                Ok(_) if repairs.is_empty() => p.faint {
                    "No recent repair. Repairs are Events, which Kubernetes keeps for an hour by default."
                },
                Ok(_) => (folded(&app, &repairs)),
            }
        }
        @if events.is_ok() {
            section #events .card {
                h2 { "Events" }
                @if others.is_empty() { p.faint { "No recent Event." } } @else { (folded(&app, &others)) }
            }
        }
    };
    (markup, triggers)
}

fn present_drift(name: &ComponentName, detail: &ComponentDetail) -> Markup {
    html! {
        @if let Some(drift) = &detail.report.drift {
            p { (widgets::badge(Tone::Odd, "Not repaired")) " " (drift) }
        }
        @for paused in &detail.report.paused {
            p { (widgets::badge(Tone::Idle, "Paused")) " " (paused.object) ". The pause ends " (widgets::time(paused.until.0)) "." }
        }
        @if let Some(newest) = detail.history.first() {
            p { a href=(links::below(name, "diff", Sides::against_cluster(newest.revision))) { "Compare with the cluster" } }
        }
    }
}

fn folded(app: &App, events: &[&EventLine]) -> Markup {
    let (newest, older) = events.split_at(events.len().min(OPEN_EVENTS));
    html! {
        (widgets::events(app, newest.iter().copied()))
        @if !older.is_empty() {
            details { summary { (older.len()) " older" } (widgets::events(app, older.iter().copied())) }
        }
    }
}

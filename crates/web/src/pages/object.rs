//! The pages of one object: its Events and its YAML, and for a pod, its logs.

use std::sync::Arc;

use axum::extract::Query;
use axum::response::Response;
use freshet_ops::ComponentName;
use freshet_ops::action::Action;
use freshet_ops::inspect::{Inspection, LOG_LINES, Log, ObjectRef, ObjectView};
use freshet_ops::trigger::Trigger;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::heading::button;
use crate::app::App;
use crate::links::{self, DEFAULT_PAUSE, Subject};
use crate::page::{Content, Page, Tab};
use crate::visit::Visit;
use crate::widgets::{self, Tone};

#[derive(Clone, Serialize, Deserialize)]
pub struct LogChoice {
    container: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    previous: bool,
}

pub async fn details(
    visit: Visit,
    Subject(name): Subject,
    Query(object): Query<ObjectRef>,
) -> Response {
    visit.show(titled(&name, &object, "object").live("details", (name, object), details_part))
}

pub async fn logs(
    visit: Visit,
    Subject(name): Subject,
    Query(object): Query<ObjectRef>,
    Query(choice): Query<LogChoice>,
) -> Response {
    visit.show(titled(&name, &object, "logs").live("logs", (name, object, choice), log_part))
}

fn titled(name: &ComponentName, object: &ObjectRef, current: &str) -> Page {
    let title = html! {
        (widgets::crumbs(name))
        header.title {
            h1 { span.faint { (object.kind) } " " (object.name) }
            @if let Some(namespace) = &object.namespace { span.tag { "namespace " (namespace) } }
        }
        @if object.is_pod() {
            nav.tabs aria-label="Views of the pod" {
                @for (page, label) in [("object", "Events and YAML"), ("logs", "Logs")] {
                    a href=(links::below(name, page, object)) aria-current=[(page == current).then_some("page")] { (label) }
                }
            }
        }
    };
    Page::new(format!("{} {}", object.kind, object.name), Tab::Components).markup("title", title)
}

async fn details_part(app: Arc<App>, (name, object): (ComponentName, ObjectRef)) -> Content {
    let mut triggers = vec![app.overview.on_change_of(&name)];
    let read =
        async { Inspection::open(&app.session, &name).await?.object(&object, &mut triggers).await };
    let markup = match Box::pin(read).await {
        Ok(view) => show_details(&app, &name, &object, &view, &mut triggers),
        Err(error) => widgets::unreadable("The object", &error, &mut triggers),
    };
    (markup, triggers)
}

fn show_details(
    app: &App,
    name: &ComponentName,
    object: &ObjectRef,
    view: &ObjectView,
    triggers: &mut Vec<Trigger>,
) -> Markup {
    html! {
        @if view.is_managed {
            p #pause .line {
                @match view.paused_until {
                    Some(until) => {
                        (button(name, &Action::Pause(object.clone(), None), "End the pause"))
                        span { (widgets::badge(Tone::Idle, "Paused")) " The pause ends " (widgets::time(until)) "." }
                    }
                    None => {
                        (button(name, &Action::Pause(object.clone(), Some(DEFAULT_PAUSE)), "Pause"))
                        span.faint { "A pause lets a manual change to this object stay for a while." }
                    }
                }
            }
        }
        section #events .card {
            h2 { "Events" }
            @match &view.events {
                Ok(events) if events.is_empty() => p.faint { "No recent Event." },
                Ok(events) => (widgets::events(app, events.iter())),
                Err(error) => (widgets::unreadable("The Events", error, triggers)),
            }
        }
        section #yaml .card {
            h2 { "YAML " span.faint { "with secret values masked" } }
            @if view.is_wholly_masked {
                (widgets::note("Every value is masked, because the Component's secrets cannot be read or decrypted here."))
            }
            pre.text { (view.yaml) }
        }
    }
}

async fn log_part(
    app: Arc<App>,
    (name, pod, choice): (ComponentName, ObjectRef, LogChoice),
) -> Content {
    let mut triggers = vec![app.overview.on_change_of(&name)];
    let read = async {
        let mut inspection = Inspection::open(&app.session, &name).await?;
        inspection.log(&pod, choice.container, choice.previous, &mut triggers).await
    };
    let markup = match Box::pin(read).await {
        Ok(log) => {
            show_log(&links::below(&name, "logs", &pod), &log, choice.previous, &mut triggers)
        }
        Err(error) => widgets::unreadable("The log", &error, &mut triggers),
    };
    (markup, triggers)
}

fn show_log(page: &str, log: &Log, previous: bool, triggers: &mut Vec<Trigger>) -> Markup {
    let link = |container, previous| {
        links::with_query(page, LogChoice { container: Some(container), previous })
    };
    html! {
        nav #containers .choices aria-label="Containers" {
            "Container: "
            @for (index, name) in log.containers.iter().enumerate() {
                a href=(link(index, false)) aria-current=[(index == log.container).then_some("true")] { (name) }
            }
        }
        @if log.has_restarted {
            nav #runs .choices aria-label="Runs" {
                "Run: "
                @for (is_previous, label) in [(false, "latest"), (true, "before the last restart")] {
                    a href=(link(log.container, is_previous)) aria-current=[(is_previous == previous).then_some("true")] { (label) }
                }
            }
        }
        section #log .card {
            h2 { "Log " span.faint { "the last " (LOG_LINES) " lines, with secret values masked" } }
            @match &log.text {
                Ok(text) if text.is_empty() => p.faint { "The log is empty." },
                Ok(text) => div.tail tabindex="0" role="region" aria-label="Log" { pre.text { (text) } },
                Err(error) => (widgets::unreadable("The log", error, triggers)),
            }
        }
    }
}

//! The page that says what an action will do, and the request that then takes the action.

use std::sync::Arc;
use std::time::Duration;

use axum::Form;
use axum::extract::{Path, RawQuery};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use freshet_apply::ChangeKind;
use freshet_ops::ComponentName;
use freshet_ops::action::{Action, ActionError, Plan, Preview};
use maud::{Markup, html};
use serde::Deserialize;

use super::diff::{Sides, changes};
use super::failure;
use super::stale::{self, Seen};
use crate::app::App;
use crate::links::{self, Subject};
use crate::page::{Page, Tab};
use crate::visit::Visit;
use crate::widgets;

const PAUSES: [(&str, Duration); 4] = [
    ("15 minutes", Duration::from_mins(15)),
    ("1 hour", Duration::from_hours(1)),
    ("4 hours", Duration::from_hours(4)),
    ("1 day", Duration::from_hours(24)),
];

#[derive(Deserialize)]
pub struct Verb {
    verb: String,
}

pub async fn review(
    visit: Visit,
    Subject(name): Subject,
    Path(Verb { verb }): Path<Verb>,
    RawQuery(query): RawQuery,
) -> Response {
    let action = match links::parse_action(&verb, &query.unwrap_or_default()) {
        Ok(action) => action,
        Err(why) => {
            return visit.show(failure::with_words(
                StatusCode::BAD_REQUEST,
                "No such action",
                &why,
            ));
        }
    };
    let page = match Box::pin(visit.app.actor.plan(&name, &action)).await {
        Ok(plan) => plan_page(&visit.app, &name, &action, plan),
        Err(error) => {
            let page = failure::page(StatusCode::CONFLICT, "This cannot be done now", &error);
            page.markup("back", html! { p { (back(&name)) } })
        }
    };
    visit.show(page)
}

pub async fn perform(
    visit: Visit,
    Subject(name): Subject,
    Path(Verb { verb }): Path<Verb>,
    RawQuery(query): RawQuery,
    Form(Seen { seen }): Form<Seen>,
) -> Response {
    let action = match links::parse_action(&verb, &query.unwrap_or_default()) {
        Ok(action) => action,
        Err(why) => {
            return visit.show(failure::with_words(
                StatusCode::BAD_REQUEST,
                "No such action",
                &why,
            ));
        }
    };
    let error = match Box::pin(visit.app.actor.perform(&name, &action, &seen)).await {
        Ok(sentence) => {
            let outcome = [("done", visit.app.keep_outcome(sentence))];
            return Redirect::to(&links::with_query(&links::subject(&name), outcome))
                .into_response();
        }
        Err(error) => error,
    };
    let (status, title) = match error {
        ActionError::Changed => (StatusCode::CONFLICT, "Refused"),
        _ => (StatusCode::UNPROCESSABLE_ENTITY, "The action failed"),
    };
    let again = html! {
        p.buttons { a.button.primary href=(links::action(&name, &action)) { "Review it again" } (back(&name)) }
    };
    visit.show(failure::page(status, title, &error).markup("back", again))
}

fn back(name: &ComponentName) -> Markup {
    html! { a.button href=(links::subject(name)) { "Back" } }
}

/// The button comes after the diff, so it appears only when the diff has.
fn plan_page(app: &Arc<App>, name: &ComponentName, action: &Action, plan: Plan) -> Page {
    let intent = html! {
        (widgets::crumbs(name))
        h1 { (plan.title) }
        section.card.prose {
            h2 { "What this will do" }
            @for effect in &plan.effects { p { (effect) } }
            @for warning in &plan.warnings { p.note.warn { strong { "Note: " } (warning) } }
            (alternatives(name, action, &plan))
        }
    };
    let confirmation = html! {
        form.card method="post" action=(links::action(name, action)) {
            input type="hidden" name="seen" value=(plan.fingerprint);
            h2 { "The same as a command" }
            (widgets::command(&plan.command))
            p.buttons { button.primary { (plan.title) } a.button href=(links::subject(name)) { "Cancel" } }
        }
    };
    let page = Page::new(format!("{}: {name}", plan.title), Tab::Components);
    let (app, subject) = (app.clone(), name.clone());
    stale::watch(page, name, plan.fingerprint)
        .markup("intent", intent)
        .slow("preview", async || preview(app, subject, plan.preview, plan.objects).await)
        .markup("confirm", confirmation)
}

fn alternatives(name: &ComponentName, action: &Action, plan: &Plan) -> Markup {
    html! {
        @if plan.passes_windows {
            p { a href=(links::action(name, &Action::Approve { in_window: true })) { "Approve it for the next window instead" } }
        }
        @if let Action::Pause(object, Some(chosen)) = action {
            nav.choices aria-label="Length of the pause" {
                "Pause for: "
                @for (label, time) in PAUSES {
                    a href=(links::action(name, &Action::Pause(object.clone(), Some(time))))
                        aria-current=[(time == *chosen).then_some("true")] { (label) }
                }
            }
        }
    }
}

/// `named` are the objects that the status names. They are shown where the diff cannot be.
async fn preview(
    app: Arc<App>,
    name: ComponentName,
    preview: Option<Preview>,
    named: Vec<String>,
) -> Markup {
    let named = html! { @if !named.is_empty() { ul.card.named { @for object in named { li { (object) } } } } };
    let Some(Preview { revision, only_deletions }) = preview else { return named };
    let mut comparison = match Sides::against_cluster(&revision).compare(&app, &name).await {
        Ok(comparison) => comparison,
        Err(error) => return html! { (widgets::left_out("The diff", &error)) (named) },
    };
    if only_deletions {
        comparison.changes.retain(|change| change.verb == ChangeKind::Delete);
        comparison.failures.clear();
    }
    let newest =
        app.overview.get(&name).and_then(|it| Some(it.component()?.history.first()?.revision));
    html! {
        h2 { "What changes in the cluster" }
        @if only_deletions && comparison.changes.is_empty() { (named) } @else { (changes::show(&comparison)) }
        // A dry run needs the right to write, and a comparison of two revisions does not.
        @if let Some(newest) = newest.filter(|_| !comparison.failures.is_empty()) {
            p { a href=(links::below(&name, "diff", Sides::between(newest, &revision))) { "Compare with revision " (newest) " instead" } }
        }
    }
}

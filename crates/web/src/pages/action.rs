//! The page that says what an action will do, and the request that then takes the action.

use std::sync::Arc;
use std::time::Duration;

use axum::Form;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use freshet_ops::ComponentName;
use freshet_ops::action::{Action, ActionError, Effects, Plan, Preview};
use maud::{Markup, html};
use serde::Deserialize;

use super::diff::{Sides, changes};
use super::{failure, stale};
use crate::app::App;
use crate::links::{self, NamedAction, Subject};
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
pub struct Confirmation {
    /// The seal of the plan that the person has read.
    seen: String,
}

pub async fn review(
    visit: Visit,
    Subject(name): Subject,
    NamedAction(action): NamedAction,
) -> Response {
    let page = match Box::pin(visit.app.actor.plan(&name, action)).await {
        Ok(plan) => plan_page(&visit.app, &name, plan),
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
    NamedAction(action): NamedAction,
    Form(Confirmation { seen }): Form<Confirmation>,
) -> Response {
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
fn plan_page(app: &Arc<App>, name: &ComponentName, plan: Plan) -> Page {
    let Plan { action, effects, command, fingerprint, seal } = plan;
    let intent = html! {
        (widgets::crumbs(name))
        h1 { (effects.title) }
        section.card.prose {
            h2 { "What this will do" }
            @for effect in &effects.sentences { p { (effect) } }
            @for warning in &effects.warnings { p.note.warn { strong { "Note: " } (warning) } }
            (alternatives(name, &action, &effects))
        }
    };
    let confirmation = html! {
        form.card method="post" action=(links::action(name, &action)) {
            input type="hidden" name="seen" value=(seal);
            h2 { "The same as a command" }
            (widgets::command(&command))
            p.buttons { button.primary { (effects.title) } a.button href=(links::subject(name)) { "Cancel" } }
        }
    };
    let page = Page::new(format!("{}: {name}", effects.title), Tab::Components);
    let page = stale::watch(page, name, fingerprint).markup("intent", intent);
    let named = html! {
        @if !effects.objects.is_empty() { ul.card.named { @for object in &effects.objects { li { (object) } } } }
    };
    let (app, name) = (app.clone(), name.clone());
    let page = match effects.preview {
        Some(wanted) => page.slow("preview", async || preview(app, name, wanted, named).await),
        None => page.markup("preview", named),
    };
    page.markup("confirm", confirmation)
}

fn alternatives(name: &ComponentName, action: &Action, effects: &Effects) -> Markup {
    html! {
        @if effects.passes_windows {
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
async fn preview(app: Arc<App>, name: ComponentName, preview: Preview, named: Markup) -> Markup {
    let revision = &preview.revision;
    let comparison = match Sides::against_cluster(revision).compare(&app, &name).await {
        Ok(comparison) => comparison,
        Err(error) => return html! { (widgets::left_out("The diff", &error)) (named) },
    };
    let Some(comparison) = preview.narrow(comparison) else { return named };
    let newest =
        app.overview.get(&name).and_then(|it| Some(it.component()?.history.first()?.revision));
    html! {
        h2 { "What changes in the cluster" }
        (changes::show(&comparison))
        // A dry run needs the right to write, and a comparison of two revisions does not.
        @if let Some(newest) = newest.filter(|_| !comparison.failures.is_empty()) {
            p { a href=(links::below(&name, "diff", Sides::between(newest, revision))) { "Compare with revision " (newest) " instead" } }
        }
    }
}

//! The top of the page of a Component or a set: its name, its state, and what can be done to it.

use freshet_ops::action::Action;
use freshet_ops::overview::{Offer, State, Summary};
use freshet_ops::{ComponentName, SessionError};
use freshet_service::with_causes;
use maud::{Markup, html};

use crate::links;
use crate::widgets::{self, Tone, sentence};

pub fn button(name: &ComponentName, action: &Action, label: &str) -> Markup {
    html! { a.button href=(links::action(name, action)) { (label) } }
}

/// A button for each offer that `wanted` accepts. Only what a person is asked for stands out.
pub fn offers(summary: &Summary, wanted: impl Fn(Offer) -> bool) -> Markup {
    let approve = Action::Approve { in_window: false };
    html! {
        @for offer in summary.offers.iter().filter(|offer| wanted(**offer)) {
            @let (action, label, is_asked) = match offer {
                Offer::Approve => (&approve, "Review and approve", true),
                Offer::PassWindow => (&approve, "Approve outside the window", false),
                Offer::EndRollback => (&approve, "End the rollback", false),
                Offer::ApproveDeletions => (&Action::ApproveDeletions, "Review the deletions", true),
                Offer::RetryHook => (&Action::RetryHook, "Run the hook again", false),
                Offer::RollBack => (&Action::RollBack(None), "Roll back", false),
            };
            a.button.primary[is_asked] href=(links::action(&summary.name, action)) { (label) }
        }
    }
}

/// `RolledBack` adds nothing to a cause that begins with "rolled back".
fn reason_to_show(summary: &Summary) -> Option<&String> {
    let start: String = summary.cause.split(' ').take(2).collect();
    let is_said =
        |reason: &str| reason == summary.state.word() || start.starts_with(&reason.to_lowercase());
    summary.reason.as_ref().filter(|reason| !is_said(reason))
}

pub fn heading(summary: &Summary) -> Markup {
    let name = &summary.name;
    let tone = Tone::of(summary.state);
    html! {
        nav.crumbs aria-label="Breadcrumb" {
            a href=(links::with_query("/", [("namespace", &name.namespace)])) { (name.namespace) }
            " / " @if summary.component().is_some() { "Component" } @else { "ComponentSet" }
        }
        header.title {
            h1 { (summary.own_name()) }
            (widgets::state(summary.state))
            div.buttons {
                (offers(summary, |_| true))
                @if summary.state == State::Suspended {
                    (button(name, &Action::Resume, "Resume"))
                } @else {
                    (button(name, &Action::Invalidate, "Invalidate"))
                    (button(name, &Action::Suspend, "Suspend"))
                }
            }
        }
        p #cause class={ "note " (tone.class()) } role="status" {
            @if let Some(reason) = reason_to_show(summary) { strong { (reason) ". " } }
            // A message about several objects has a semicolon between them.
            (sentence(&summary.cause).replace("; ", ";\n"))
        }
    }
}

/// In place of [`heading`], for something that is gone or may not be read.
pub fn absence(name: &ComponentName, error: &SessionError) -> Markup {
    html! {
        h1 { (name) }
        p.note.bad role="alert" { (sentence(&with_causes(error))) }
    }
}

pub fn labels(summary: &Summary) -> Markup {
    html! {
        @for (key, value) in summary.labels.iter().filter(|(key, _)| !key.starts_with("freshet.dev/")) {
            @let label = format!("{key}={value}");
            a.tag href=(links::with_query("/", [("label", &label)])) { (label) } " "
        }
    }
}

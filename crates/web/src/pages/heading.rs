//! The top of the page of a Component or a set: its name, its state, and what can be done to it.

use freshet_ops::action::Action;
use freshet_ops::overview::{Detail, State, Summary};
use freshet_ops::status::NextStep;
use freshet_ops::{ComponentName, SessionError};
use freshet_service::with_causes;
use maud::{Markup, html};

use crate::links;
use crate::widgets::{self, Tone, sentence};

pub fn button(name: &ComponentName, action: &Action, label: &str) -> Markup {
    html! { a.button href=(links::action(name, action)) { (label) } }
}

/// A button for each approval that is asked for.
pub fn approvals(summary: &Summary) -> Vec<Markup> {
    let (revision, deletions) = match &summary.detail {
        Detail::Component(detail) => {
            let has = |test: fn(&NextStep) -> bool| detail.report.next_steps.iter().any(test);
            (
                has(|it| matches!(it, NextStep::ApproveRevision(_) | NextStep::PassWindow(_)))
                    || detail.awaits_lost_record,
                has(|it| matches!(it, NextStep::ApproveDeletions(_))),
            )
        }
        Detail::Set(set) => (false, set.held_prune.is_some() && summary.state != State::Suspended),
    };
    let is_rolled_back = summary.component().is_some_and(|it| it.is_rolled_back);
    let (name, approve) = (&summary.name, Action::Approve { in_window: false });
    let primary =
        |action, label| html! { a.button.primary href=(links::action(name, action)) { (label) } };
    let offers = [
        (revision && is_rolled_back).then(|| button(name, &approve, "End the rollback")),
        (revision && !is_rolled_back).then(|| primary(&approve, "Review and approve")),
        deletions.then(|| primary(&Action::ApproveDeletions, "Review the deletions")),
    ];
    offers.into_iter().flatten().collect()
}

pub fn heading(summary: &Summary) -> Markup {
    let name = &summary.name;
    let has_earlier = summary.component().is_some_and(|it| it.history.len() > 1);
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
                @for approval in approvals(summary) { (approval) }
                @if summary.state == State::Suspended {
                    (button(name, &Action::Resume, "Resume"))
                } @else {
                    @if has_earlier { (button(name, &Action::RollBack(None), "Roll back")) }
                    (button(name, &Action::Invalidate, "Invalidate"))
                    (button(name, &Action::Suspend, "Suspend"))
                }
            }
        }
        p #cause class={ "note " (tone.class()) } role="status" {
            @if let Some(reason) = summary.reason.as_ref().filter(|it| *it != summary.state.word()) { strong { (reason) ". " } }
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

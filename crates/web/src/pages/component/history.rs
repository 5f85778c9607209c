//! A Component's revisions as a timeline, and the form for comparing two of them.

use std::sync::Arc;

use freshet_api::HistoryEntry;
use freshet_ops::ComponentName;
use freshet_ops::action::Action;
use freshet_ops::history::RevisionOutcome;
use freshet_ops::overview::ComponentDetail;
use freshet_ops::status::Readiness;
use maud::{Markup, html};

use crate::app::App;
use crate::links;
use crate::page::Content;
use crate::pages::diff::{self, Sides};
use crate::widgets::{self, Tone};

pub async fn part(app: Arc<App>, name: ComponentName) -> Content {
    let summary = app.overview.find(&name).await.ok();
    let markup = html! {
        @if let Some(detail) = summary.as_ref().and_then(|it| it.component()) {
            section.card {
                h2 { "History" }
                @if detail.history.is_empty() { p.faint { "No revision has been applied yet." } }
                ol.timeline {
                    @for at in 0..detail.history.len() { (entry(&app, &name, detail, at)) }
                }
                @if let [newest, before, ..] = &detail.history[..] {
                    (diff::form(&name, detail, &Sides::between(before.revision, newest.revision)))
                }
            }
        }
    };
    (markup, vec![app.overview.on_change_of(&name)])
}

fn outcome(entry: &HistoryEntry) -> (Tone, &str) {
    match RevisionOutcome::of(entry) {
        Some(RevisionOutcome::Applied) if entry.healthy => (Tone::Good, "Healthy"),
        Some(RevisionOutcome::Applied) => (Tone::Unknown, "Applied, not healthy"),
        Some(RevisionOutcome::Applying) => (Tone::Busy, "Applying"),
        Some(RevisionOutcome::Failed) => (Tone::Bad, "Failed"),
        Some(RevisionOutcome::RolledBack) => (Tone::Bad, "Rolled back"),
        _ => (Tone::Idle, &entry.outcome),
    }
}

fn cause(entry: &HistoryEntry) -> &str {
    match &*entry.cause {
        "SourceChanged" => "The source changed",
        "SpecChanged" => "The spec or its values changed",
        "ClusterChanged" => "The cluster changed",
        "LookupChanged" => "A lookup changed",
        "Rollback" => "A rollback",
        other => other,
    }
}

fn entry(app: &App, name: &ComponentName, detail: &ComponentDetail, at: usize) -> Markup {
    let entry = &detail.history[at];
    let (tone, word) = outcome(entry);
    html! {
        li id={ "revision-" (entry.revision) } class=(tone.class()) {
            p.line {
                strong { "Revision " (entry.revision) }
                (widgets::badge(tone, word))
                span.faint { (widgets::time(entry.time.0)) }
            }
            p {
                @if let Some(version) = &entry.version { span.version { (version) } " " }
                (widgets::digest(&entry.digest))
            }
            @if let Some(commit) = &entry.commit { p { (widgets::commit(commit)) } }
            @if detail.republished.contains(&entry.revision) {
                p { (widgets::badge(Tone::Odd, "Republished")) " The bytes changed under the same version." }
            }
            p.faint {
                (cause(entry)) ": " (entry.created) " created, " (entry.configured) " changed, " (entry.deleted) " deleted"
            }
            p.line {
                @if let Some(before) = detail.history.get(at + 1) {
                    a href=(links::below(name, "diff", Sides::between(before.revision, entry.revision))) {
                        "Diff from " (before.revision)
                    }
                }
                (widgets::trace_link(app, entry.trace_id.as_ref()))
                @if at > 0 && detail.report.readiness != Readiness::Suspended {
                    a href=(links::action(name, &Action::RollBack(Some(entry.revision)))) { "Roll back to " (entry.revision) }
                }
            }
        }
    }
}

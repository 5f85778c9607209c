//! How a Component stands: its path from source to health, and the facts of `freshet status`.

use std::sync::Arc;

use freshet_ops::ComponentName;
use freshet_ops::overview::{
    ComponentDetail, Confirmed, Relation, Stage, StageKind, StageState, Summary, set_name,
};
use freshet_ops::status::{Freshness, NextStep, StatusReport};
use maud::{Markup, html};

use crate::app::App;
use crate::links;
use crate::page::Content;
use crate::pages::heading;
use crate::widgets::{self, Tone, sentence, shorten};

/// The heading has the whole message of the step that matters most.
const MAX_STAGE_CHARS: usize = 110;
const MAX_FAILURES: usize = 20;

pub async fn part(app: Arc<App>, name: ComponentName) -> Content {
    let mut triggers = vec![app.overview.on_change_of(&name)];
    let summary = match app.overview.find(&name).await {
        Ok(summary) => summary,
        Err(error) => return (heading::absence(&name, &error), triggers),
    };
    let confirmed = app.confirmations.read().await;
    // Without a watch, each rendering costs a request.
    triggers.extend(app.overview.get(&name).map(|_| app.confirmations.on_answer()));
    let markup = html! {
        (heading::heading(&summary))
        @if !app.overview.scope().has(&name.namespace) {
            (widgets::note("You may not list the Components of this namespace, so reload the page to see a change."))
        }
        @if let Some(detail) = summary.component() {
            (path(&detail.stages))
            dl #facts .card {
                (source_facts(&summary, detail, &confirmed))
                (relations(&summary, detail))
                (warnings(&detail.report, &summary.cause))
            }
        }
    };
    (markup, triggers)
}

fn path(stages: &[Stage]) -> Markup {
    let current = stages.iter().position(|stage| stage.state != StageState::Done);
    html! {
        ol #path aria-label="From source to health" {
            @for (at, stage) in stages.iter().enumerate() {
                @let (tone, word) = match stage.state {
                    StageState::Done => (Tone::Good, "Done"),
                    StageState::Running => (Tone::Busy, "In progress"),
                    StageState::Held => (Tone::Waiting, "Held"),
                    StageState::Failed => (Tone::Bad, "Failed"),
                    StageState::NotReached => (Tone::Idle, "Not reached"),
                };
                li class=(tone.class()) aria-current=[(current == Some(at)).then_some("step")] {
                    p.line {
                        strong {
                            (at + 1) ". "
                            @match stage.kind {
                                StageKind::Source => "Source",
                                StageKind::Release => "Release",
                                StageKind::Apply => "Apply",
                                StageKind::Health => "Health",
                            }
                        }
                        (widgets::badge(tone, word))
                    }
                    p.message title=(stage.message) { (sentence(&shorten(&stage.message, MAX_STAGE_CHARS))) }
                }
            }
        }
    }
}

fn fact(label: &str, value: &Markup) -> Markup {
    html! { dt { (label) } dd { (value) } }
}

fn revision(
    digest: &str,
    version: Option<&String>,
    commit: Option<&freshet_api::Commit>,
) -> Markup {
    html! {
        @if let Some(version) = version { span.version { (version) } " " }
        (widgets::digest(digest))
        @if let Some(commit) = commit { br; (widgets::commit(commit)) }
    }
}

fn source_facts(summary: &Summary, detail: &ComponentDetail, confirmed: &Confirmed) -> Markup {
    let report = &detail.report;
    html! {
        @if let Some(source) = &report.source {
            (fact("Source", &html! { span.tag { (source.kind) } " " (source.location.join(" ")) }))
            @if let Some(interval) = &source.interval {
                (fact("Confirmed", &html! {
                    (widgets::confirmed(summary, confirmed))
                    span.faint {
                        ", polled every " (interval)
                        @if let Some(why) = &confirmed.error { ". " (sentence(why)) }
                    }
                }))
            }
        }
        @if let Some(it) = &report.applied {
            (fact("Applied", &revision(&it.digest, detail.version.as_ref(), it.commit.as_ref())))
            @if !it.includes.is_empty() {
                (fact("Includes", &html! { @for include in &it.includes { p { (widgets::digest(&include.digest)) " " (include.url) } } }))
            }
        }
        @if let Some(it) = &report.pending {
            (fact("Not applied", &html! {
                (revision(&it.digest, it.version.as_ref(), it.commit.as_ref()))
                p {
                    "It would " (it.describe_changes())
                    @if let Some(until) = &it.held_until { ". The next window opens " (widgets::time(until.0)) }
                    ". " a href=(links::below(&summary.name, "diff", ())) { "Read the diff" }
                }
            }))
        } @else if let Some(Freshness::Behind(it)) = &report.freshness {
            (fact("Not applied", &html! {
                (revision(&it.digest, it.version.as_ref(), it.commit.as_ref()))
                p { a href=(links::below(&summary.name, "diff", ())) { "Read the diff" } }
            }))
        }
    }
}

fn relations(summary: &Summary, detail: &ComponentDetail) -> Markup {
    let report = &detail.report;
    let labels = heading::labels(summary);
    html! {
        @if let Some(cluster) = &summary.cluster {
            (fact("Cluster", &html! { a href=(links::with_query("/", [("cluster", cluster)])) { (cluster) } }))
        }
        @if let Some(set) = &report.set {
            (fact("Member of", &html! {
                a href=(links::subject(&set_name(&summary.name.namespace, set))) { (set) }
                @if let Some(wave) = report.wave { ", in wave " (wave) }
            }))
        }
        @for (relation, label) in [(Relation::Dependency, "Depends on"), (Relation::Promotion, "Follows")] {
            @let upstream: Vec<_> = detail.upstream.iter().filter(|it| it.relation == relation).collect();
            @if !upstream.is_empty() {
                (fact(label, &html! {
                    @for (at, it) in upstream.iter().enumerate() {
                        @if at > 0 { ", " }
                        @match &it.kind {
                            Some(kind) => { (kind) " " (it.name) }
                            None => a href=(links::subject(&it.name)) { (it.name) },
                        }
                    }
                }))
            }
        }
        @if !report.candidates.is_empty() {
            (fact("Candidates", &html! {
                @for candidate in &report.candidates {
                    p {
                        (widgets::digest(&candidate.digest))
                        @match &candidate.healthy_since {
                            _ if candidate.earned => " has earned promotion",
                            Some(since) => { " became healthy " (widgets::time(since.0)) }
                            None => " is not healthy yet",
                        }
                    }
                }
            }))
        }
        @if !labels.0.is_empty() { (fact("Labels", &labels)) }
    }
}

/// Leaves out a message that the heading has.
fn warnings(report: &StatusReport, cause: &str) -> Markup {
    let messages = [
        ("Held back", &report.held_back),
        ("Deletions", &report.deletions),
        ("Kept", &report.kept),
        ("Patches", &report.unmatched_patches),
        ("Ignored", &report.unsupported),
    ];
    // The other steps are buttons and links of this page.
    let advice = report.next_steps.iter().filter_map(|step| match step {
        NextStep::CheckInstallation => {
            Some(html! { "Run " code { (step.instruction(&report.name)) } })
        }
        NextStep::GrantRights => Some(html! { (sentence(&step.instruction(&report.name))) }),
        _ => None,
    });
    html! {
        @if !report.failures.is_empty() {
            (fact("Not written", &html! {
                @for it in report.failures.iter().take(MAX_FAILURES) {
                    p { strong { (it.kind) " " (it.name) } " (" (it.reason) "): " (it.message) }
                }
                @if report.failures.len() > MAX_FAILURES { p { "The list of objects has the others." } }
            }))
        }
        @for (label, message) in messages {
            @if let Some(message) = message.as_ref().filter(|it| !it.starts_with(cause)) { (fact(label, &html! { (sentence(message)) })) }
        }
        @if !report.skipped_files.is_empty() { (fact("Skipped", &html! { (report.skipped_files.join(", ")) })) }
        @for step in advice { (fact("Next", &step)) }
    }
}

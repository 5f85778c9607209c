//! One Component as labelled rows: why it is not ready, how fresh it is, and what to do next.

use anstyle::Style;
use freshet_api::ObjectFailure;
use freshet_ops::status::{Freshness, LastConfirmedError, Readiness, SourceSummary, StatusReport};
use jiff::Timestamp;

use super::cells;
use crate::output::{BAD, BOLD, GOOD, PLAIN, Page, WARNING, age};

/// When the origin last confirmed the source. `None` for a source in the cluster.
type Confirmed = Option<Result<Timestamp, LastConfirmedError>>;

/// Writes every row that has something to say.
pub fn write_report(page: &mut Page, report: &StatusReport, confirmed: Confirmed) {
    row(page, "Component", PLAIN, report.name.to_string());
    if let Some(since) = report.deleted_at {
        let finalizers = report.finalizers.join(", ");
        row(page, "Deleting", WARNING, format!("for {}, waiting for {finalizers}", age(since)));
    }
    write_readiness(page, report);
    for (index, (condition, reason)) in report.reasons.iter().enumerate() {
        let text = format!("{reason}, in the condition {condition}");
        row(page, if index == 0 { "Reason" } else { "" }, PLAIN, text);
    }
    if let Some(applied) = &report.applied {
        let entry = report.applied_entry.as_ref();
        let when = entry.map(|it| format!(", as revision {}, {} ago", it.revision, age(it.time.0)));
        row(page, "Applied", PLAIN, cells::revision(applied) + &when.unwrap_or_default());
    }
    if let Some(source) = &report.source {
        row(page, "Source", PLAIN, describe_source(source));
    }
    if let Some(freshness) = &report.freshness {
        write_freshness(page, freshness, confirmed);
    }
    write_warnings(page, report);
    for (index, step) in report.next_steps.iter().enumerate() {
        row(page, if index == 0 { "Next" } else { "" }, PLAIN, step.instruction(&report.name));
    }
}

fn row(page: &mut Page, label: &str, style: Style, text: impl AsRef<str>) {
    page.push(BOLD, format!("{label:12}")).line(style, text);
}

fn write_readiness(page: &mut Page, report: &StatusReport) {
    let (style, word) = cells::readiness(&report.readiness);
    let text = match &report.readiness {
        Readiness::Suspended => format!("{word}: nothing is applied, repaired or pruned"),
        Readiness::NotAnswered => {
            format!("{word}: Freshet has not reconciled the current spec yet")
        }
        Readiness::NotReady(message) => format!("{word}: {message}"),
        Readiness::WritesFailed => format!("{word}: these objects could not be applied"),
        Readiness::ReadyWithEarlierSpec => format!("{word}, but with an earlier spec"),
        _ => word,
    };
    row(page, "Ready", style, text);
    for failure in &report.failures {
        let namespace = failure.namespace.as_ref().map(|it| format!("{it}/")).unwrap_or_default();
        let ObjectFailure { kind, name, reason, message, .. } = failure;
        row(page, "", BAD, format!("{kind} {namespace}{name} ({reason}): {message}"));
    }
}

fn describe_source(source: &SourceSummary) -> String {
    // The URL of an HTTP source already shows its kind.
    let kind = Some(source.kind).filter(|kind| *kind != "http");
    let words: Vec<_> =
        kind.into_iter().chain(source.location.iter().map(String::as_str)).collect();
    let interval = source.interval.as_ref().map(|interval| format!(", polled every {interval}"));
    words.join(" ") + &interval.unwrap_or_default()
}

fn write_freshness(page: &mut Page, freshness: &Freshness, confirmed: Confirmed) {
    let confirmed = match confirmed {
        Some(Ok(time)) => format!("last checked {} ago", age(time)),
        Some(Err(error)) => format!("the time of the last check is not known: {error}"),
        None => "Freshet watches the source for changes".into(),
    };
    let (style, text) = match freshness {
        Freshness::Current => {
            (GOOD, format!("yes: the applied revision matches the source; {confirmed}"))
        }
        Freshness::Behind(available) => {
            let available = cells::revision(available);
            (WARNING, format!("no: the source's {available} is not applied; {confirmed}"))
        }
        Freshness::NotFetched { since, message } => {
            (BAD, format!("no, failing for {}: {message}", age(*since)))
        }
    };
    row(page, "Fresh", style, text);
}

fn write_warnings(page: &mut Page, report: &StatusReport) {
    if let Some(message) = &report.held_back {
        row(page, "Held back", WARNING, message);
    }
    for object in report.pending.iter().flat_map(|pending| &pending.objects) {
        row(page, "", PLAIN, object);
    }
    for (label, message) in [
        ("Drifted", &report.drift),
        ("Deletions", &report.deletions),
        ("Kept", &report.kept),
        ("Patches", &report.unmatched_patches),
        ("Ignored", &report.unsupported),
    ] {
        if let Some(message) = message {
            row(page, label, WARNING, message);
        }
    }
    for paused in &report.paused {
        let text = format!("{}, for another {}", paused.object, age(paused.until.0));
        row(page, "Paused", WARNING, text);
    }
}

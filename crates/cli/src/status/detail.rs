//! One Component as labelled rows: why it is not ready, how fresh it is, and what to do next.

use anstyle::Style;
use freshet_api::{CandidateStatus, Commit, ObjectFailure, RevisionStatus};
use freshet_ops::short_digest;
use freshet_ops::status::{Freshness, LastConfirmedError, Readiness, SourceSummary, StatusReport};
use jiff::Timestamp;

use super::cells;
use crate::output::{BAD, BOLD, GOOD, PLAIN, Page, WARNING, age, moment};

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
    let reasons = report.reasons.iter();
    rows(
        page,
        "Reason",
        PLAIN,
        reasons.map(|(condition, reason)| format!("{reason}, in the condition {condition}")),
    );
    if let Some(applied) = &report.applied {
        let entry = report.applied_entry.as_ref();
        let when = entry.map(|it| format!(", as revision {}, {} ago", it.revision, age(it.time.0)));
        row(page, "Applied", PLAIN, cells::revision(applied) + &when.unwrap_or_default());
        write_content(page, applied);
    }
    if let Some(source) = &report.source {
        row(page, "Source", PLAIN, describe_source(source));
    }
    if let Some(freshness) = &report.freshness {
        write_freshness(page, freshness, report.applied.as_ref(), confirmed);
    }
    write_promotion(page, report);
    write_warnings(page, report);
    rows(page, "Next", PLAIN, report.next_steps.iter().map(|step| step.instruction(&report.name)));
}

pub fn row(page: &mut Page, label: &str, style: Style, text: impl AsRef<str>) {
    page.push(BOLD, format!("{label:12}")).line(style, text);
}

/// One row for each of `texts`, with the label on the first.
pub fn rows(
    page: &mut Page,
    label: &str,
    style: Style,
    texts: impl Iterator<Item = impl AsRef<str>>,
) {
    for (index, text) in texts.enumerate() {
        row(page, if index == 0 { label } else { "" }, style, text);
    }
}

fn write_content(page: &mut Page, applied: &RevisionStatus) {
    rows(page, "Commit", PLAIN, applied.commit.iter().map(describe_commit));
    // With no commits and no includes, the digest above is enough to tell revisions apart.
    if applied.commit.is_some() || !applied.includes.is_empty() {
        rows(page, "Content", PLAIN, applied.content_digest.iter().map(|it| short_digest(it)));
    }
    let includes = applied.includes.iter();
    rows(
        page,
        "Includes",
        PLAIN,
        includes.map(|it| format!("{} {}", short_digest(&it.digest), it.url)),
    );
}

fn describe_commit(commit: &Commit) -> String {
    let author = (!commit.author.is_empty()).then(|| format!(" ({})", commit.author));
    format!("{} {}", commit.short_id(), commit.subject).trim_end().to_owned()
        + &author.unwrap_or_default()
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

fn write_freshness(
    page: &mut Page,
    freshness: &Freshness,
    applied: Option<&RevisionStatus>,
    confirmed: Confirmed,
) {
    let confirmed = match confirmed {
        Some(Ok(time)) => format!("last checked {} ago", age(time)),
        Some(Err(error)) => format!("the time of the last check is not known: {error}"),
        None => "Freshet watches the source for changes".into(),
    };
    let (style, text) = match freshness {
        Freshness::Current => {
            (GOOD, format!("yes: the applied revision matches the source; {confirmed}"))
        }
        Freshness::Behind(available)
            if applied.is_some_and(|it| {
                it.digest == available.digest && it.includes != available.includes
            }) =>
        {
            (WARNING, format!("no: a change to an include is not applied; {confirmed}"))
        }
        Freshness::Behind(available) => {
            let commit = available.commit.as_ref().map(|it| format!(" (commit {})", it.short_id()));
            let available = cells::revision(available) + &commit.unwrap_or_default();
            (WARNING, format!("no: the source's {available} is not applied; {confirmed}"))
        }
        Freshness::NotFetched { since, message } => {
            (BAD, format!("no, failing for {}: {message}", age(*since)))
        }
    };
    row(page, "Fresh", style, text);
}

fn write_promotion(page: &mut Page, report: &StatusReport) {
    if let Some(set) = &report.set {
        let wave = report.wave.map(|wave| format!(", in wave {wave}"));
        row(page, "Member of", PLAIN, format!("ComponentSet {set}{}", wave.unwrap_or_default()));
    }
    if let Some(follow) = &report.follows {
        let namespace = follow.namespace.as_deref().unwrap_or_default();
        let time =
            follow.healthy_for.as_ref().map(|it| format!(" for {}", it.0)).unwrap_or_default();
        let text =
            format!("{namespace}/{}, once a revision is healthy there{time}", follow.component);
        row(page, "Follows", PLAIN, text);
    }
    rows(page, "Candidates", PLAIN, report.candidates.iter().map(describe_candidate));
}

fn describe_candidate(candidate: &CandidateStatus) -> String {
    let state = match &candidate.healthy_since {
        _ if candidate.earned => "has earned promotion".into(),
        Some(since) => format!("healthy for {}", age(since.0)),
        None => "not healthy yet".into(),
    };
    format!("{}: {state}", short_digest(&candidate.digest))
}

fn write_warnings(page: &mut Page, report: &StatusReport) {
    if let Some(message) = &report.held_back {
        row(page, "Held back", WARNING, message);
    }
    if let Some(until) = report.pending.as_ref().and_then(|pending| pending.held_until.as_ref()) {
        row(page, "Held until", WARNING, moment(until.0));
    }
    if let Some(commit) = report.pending.as_ref().and_then(|pending| pending.commit.as_ref()) {
        row(page, "", PLAIN, format!("commit {}", describe_commit(commit)));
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
    rows(page, "Skipped", PLAIN, report.skipped_files.iter());
    for paused in &report.paused {
        let text = format!("{}, for another {}", paused.object, age(paused.until.0));
        row(page, "Paused", WARNING, text);
    }
}

//! From what a pass found to a status, and from two statuses to Events. No I/O.
//!
//! The same findings always give the same status, so that writing only differences is silence.

pub mod events;
pub mod reporter;
mod rights;
mod verdicts;

use std::time::Duration;

use freshet_api::{
    APPLIED, ComponentStatus, DRIFTED, FETCHED, HEALTHY, HeldPrune, ObjectFailure, PATCHED, PRUNED,
    PausedObject, READY, RevisionStatus, SUPPORTED, UP_TO_DATE, WriteProgress,
};
use freshet_apply::Failed;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

pub use self::events::Event;
use self::verdicts::Verdict;
use crate::component::Observed;
use crate::delivery::Progress;
use crate::feed::Health;
use crate::revision::Revision;

const LISTED_FAILURES: usize = 200;
const FAILURE_CHARS: usize = 1024;
const MESSAGE_CHARS: usize = 8192;
const SUMMARY_CHARS: usize = 160;

pub struct Findings<'a> {
    pub component: &'a Observed,
    /// `None` leaves `Fetched` as it is.
    pub health: Option<&'a Health>,
    pub progress: &'a Progress,
    pub handled_refresh: Option<&'a String>,
    pub record_namespace: &'a str,
}

pub fn next(previous: &ComponentStatus, findings: &Findings<'_>, now: &Time) -> ComponentStatus {
    let Findings { component, health, progress, handled_refresh, record_namespace } = *findings;
    let mut status = previous.clone();
    if let Some(health) = health {
        set(&mut status, FETCHED, verdicts::fetched(health, progress), component.generation, now);
    }
    if !component.is_suspended() {
        set_delivery(&mut status, component, progress, now);
    }
    let order = [FETCHED, APPLIED, HEALTHY, DRIFTED, PRUNED, SUPPORTED, PATCHED, UP_TO_DATE, READY];
    status.conditions.retain(|condition| order.contains(&&*condition.type_));
    status
        .conditions
        .sort_by_key(|condition| order.iter().position(|name| condition.type_ == *name));

    let wrong = [
        (FETCHED, "True"),
        (PRUNED, "True"),
        (READY, "True"),
        (DRIFTED, "False"),
        (UP_TO_DATE, "True"),
        (PATCHED, "True"),
    ];
    let wrong =
        wrong.iter().find_map(|(name, good)| status.condition(name).filter(|c| c.status != *good));
    let summary = wrong
        .or(status.condition(READY))
        .map(|condition| truncate(&condition.message, SUMMARY_CHARS));
    let is_said = wrong.is_some_and(|condition| condition.reason == "Paused");
    let paused = (!status.paused.is_empty() && !is_said)
        .then(|| format!("; {} paused", status.paused.len()));
    let summary = summary.map(|summary| summary + &paused.unwrap_or_default());
    status.summary = if component.is_suspended() { Some("suspended".into()) } else { summary };
    (status.progress, status.record_namespace) = (None, Some(record_namespace.into()));
    status.observed_generation = Some(component.generation);
    status.last_handled_refresh = handled_refresh.cloned();
    status.available_revision =
        keep_if_same(previous.available_revision.as_ref(), progress.available.clone());
    if let Some(header) = &progress.header {
        status.applied_revision = header.applied.as_ref().map(Revision::to_status);
        status.rejected_revision = header.rollback.as_ref().map(|it| it.rejected.clone());
        let (request, error) = header.handled_rollback.clone().unzip();
        (status.last_handled_rollback, status.rollback_error) =
            (request, error.flatten().map(|it| truncate(&it, FAILURE_CHARS)));
        status.history.clone_from(&header.history.0);
        status.objects = header.latest().and_then(|_| header.objects.try_into().ok());
    }
    status
}

fn set_delivery(
    status: &mut ComponentStatus,
    component: &Observed,
    progress: &Progress,
    now: &Time,
) {
    let latest = progress.header.as_ref().and_then(|header| header.latest());
    // A revision from an earlier spec keeps that spec's generation, so that `kubectl wait` waits.
    let earlier =
        status.condition(APPLIED).and_then(|applied| applied.observed_generation).unwrap_or(0);
    let generation =
        if !progress.current && latest.is_some() { earlier } else { component.generation };
    let applied = verdicts::applied(progress);
    let mut healthy = None;
    if let Some((survey, revision)) = progress.survey.as_ref().zip(latest.map(Revision::short)) {
        // The time runs anew for each revision.
        status.conditions.retain(|c| {
            c.type_ != HEALTHY || c.status == "True" || c.message.starts_with(&revision)
        });
        let is_overdue =
            status.condition(HEALTHY).is_some_and(|healthy| healthy.reason == "Timeout")
                || time_left(status, component.timeout(), now) == Some(Duration::ZERO);
        let verdict = healthy.insert(verdicts::healthy(survey, &revision, is_overdue));
        set(status, HEALTHY, verdict.clone(), generation, now);
        let paused = survey.paused.iter().take(LISTED_FAILURES).map(|(id, until)| PausedObject {
            object: truncate(&id.to_string(), FAILURE_CHARS),
            // As the server gives it back.
            until: Time(jiff::Timestamp::from_second(until.as_second()).unwrap_or(*until)),
        });
        status.paused = paused.collect();
        set(status, DRIFTED, verdicts::drifted(survey), generation, now);
    }
    for (name, verdict) in [
        (SUPPORTED, verdicts::supported(&progress.remarks)),
        (PATCHED, verdicts::patched(&progress.remarks)),
    ] {
        match verdict {
            Some(verdict) => set(status, name, verdict, generation, now),
            None if progress.survey.is_some() => status.conditions.retain(|it| it.type_ != name),
            None => {}
        }
    }
    // While the source has not answered, it is not known what is held back.
    if progress.offered.is_some() || progress.hold.is_some() || !component.holds_back() {
        if progress.offered.is_some() || progress.hold.is_none() {
            status.pending_revision.clone_from(&progress.pending);
        }
        match verdicts::up_to_date(progress) {
            Some(verdict) => set(status, UP_TO_DATE, verdict, component.generation, now),
            None => status.conditions.retain(|it| it.type_ != UP_TO_DATE),
        }
    }
    if let Some(pruning) = &progress.pruning {
        set(status, PRUNED, verdicts::pruned(pruning), generation, now);
        status.held_prune = pruning.held.as_ref().map(|held| HeldPrune {
            id: held.id.clone(),
            objects: held.objects.len().try_into().unwrap_or(i64::MAX),
        });
    }
    status.failures = progress
        .survey
        .iter()
        .flat_map(|survey| &survey.failed)
        .take(LISTED_FAILURES)
        .map(to_listed)
        .collect();
    set(status, READY, verdicts::ready(&applied, healthy.as_ref()), generation, now);
    set(status, APPLIED, applied, generation, now);
}

/// How long objects that are in progress have left. The status is the clock, so it outlasts a restart.
pub fn time_left(status: &ComponentStatus, timeout: Duration, now: &Time) -> Option<Duration> {
    let since = &status
        .condition(HEALTHY)
        .filter(|healthy| healthy.reason == "Progressing")?
        .last_transition_time;
    Some(timeout.saturating_sub(now.0.duration_since(since.0).try_into().unwrap_or_default()))
}

fn set(
    status: &mut ComponentStatus,
    name: &str,
    Verdict(value, problem): Verdict,
    generation: i64,
    now: &Time,
) {
    let before = status.condition(name).filter(|before| before.status == value);
    let verbs = if name == FETCHED || problem.reason == "DependencyNotReady" {
        "get"
    } else {
        rights::TO_DELIVER
    };
    let advice = rights::advice([&*problem.message].into_iter(), verbs).map(|it| format!(". {it}"));
    let condition = Condition {
        type_: name.into(),
        status: value.into(),
        reason: problem.reason,
        message: truncate(&problem.message, MESSAGE_CHARS) + &advice.unwrap_or_default(),
        observed_generation: Some(generation),
        last_transition_time: before.map_or(now, |before| &before.last_transition_time).clone(),
    };
    status.conditions.retain(|condition| condition.type_ != name);
    status.conditions.push(condition);
}

/// For a pass that takes long over a new revision.
pub fn applying(
    previous: &ComponentStatus,
    generation: i64,
    progress: WriteProgress,
    now: &Time,
) -> ComponentStatus {
    let mut status = previous.clone();
    let message = format!(
        "applying {}: {} of {} objects",
        &progress.digest[..19],
        progress.written,
        progress.total
    );
    status.progress = Some(progress);
    status.summary = Some(message.clone());
    for name in [APPLIED, READY] {
        set(
            &mut status,
            name,
            Verdict("False", crate::Problem::new("Applying", &message)),
            generation,
            now,
        );
    }
    status
}

/// A new ETag on the same bytes is no change.
fn keep_if_same(
    before: Option<&RevisionStatus>,
    now: Option<RevisionStatus>,
) -> Option<RevisionStatus> {
    match (before, now) {
        (Some(before), Some(now)) if before.digest != now.digest => Some(now),
        (before, now) => before.cloned().or(now),
    }
}

fn to_listed(Failed { id, api_version, failure }: &Failed) -> ObjectFailure {
    let (namespace, name) = id.shown();
    ObjectFailure {
        api_version: truncate(api_version, FAILURE_CHARS),
        kind: truncate(&id.kind, FAILURE_CHARS),
        namespace: namespace.map(|namespace| truncate(namespace, FAILURE_CHARS)),
        name: truncate(name, FAILURE_CHARS),
        reason: failure.reason.into(),
        message: truncate(&failure.message, FAILURE_CHARS),
    }
}

fn truncate(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

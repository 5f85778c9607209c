//! From what a pass found to a status, and from two statuses to Events. No I/O.
//!
//! The same findings always give the same status, so that writing only differences is silence.

pub mod reporter;

use freshet_api::{APPLIED, ComponentStatus, FETCHED, ObjectFailure, RevisionStatus};
use freshet_apply::Failed;
use freshet_proto::Digest;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use crate::Problem;
use crate::delivery::Progress;
use crate::feed::Health;
use crate::revision::Revision;

const LISTED_FAILURES: usize = 200;
const FAILURES_IN_MESSAGE: usize = 10;
const FAILURE_CHARS: usize = 1024;
const MESSAGE_CHARS: usize = 8192;
const SUMMARY_CHARS: usize = 160;

pub struct Findings<'a> {
    pub generation: i64,
    /// `None` leaves `Fetched` as it is.
    pub health: Option<&'a Health>,
    pub progress: &'a Progress,
    pub handled_refresh: Option<&'a String>,
}

pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

/// A condition's status, reason and message.
struct Verdict(&'static str, Problem);

pub fn next(previous: &ComponentStatus, findings: &Findings<'_>, now: &Time) -> ComponentStatus {
    let Findings { generation, health, progress, handled_refresh } = *findings;
    let condition = |name: &str, Verdict(status, problem): Verdict, generation: i64| {
        let before = previous.condition(name).filter(|before| before.status == status);
        Condition {
            type_: name.into(),
            status: status.into(),
            reason: problem.reason,
            message: truncate(&problem.message, MESSAGE_CHARS),
            observed_generation: Some(generation),
            last_transition_time: before.map_or(now, |before| &before.last_transition_time).clone(),
        }
    };
    let fetched = match health {
        Some(health) => Some(condition(FETCHED, fetched(health, progress), generation)),
        None => previous.condition(FETCHED).cloned(),
    };
    // A revision from an earlier spec keeps that spec's generation, so that `kubectl wait` waits.
    let is_earlier =
        !progress.current && progress.header.as_ref().is_some_and(|h| h.latest().is_some());
    let earlier = previous.condition(APPLIED).and_then(|applied| applied.observed_generation);
    let applied_generation = if is_earlier { earlier.unwrap_or(0) } else { generation };
    let applied = condition(APPLIED, applied(progress), applied_generation);

    let trouble = fetched.as_ref().filter(|fetched| fetched.status != "True");
    let header = progress.header.as_ref();
    let applied_revision = header.map(|header| header.applied.as_ref().map(Revision::to_status));
    let available = progress.offered.as_ref().map(Revision::to_status);
    ComponentStatus {
        observed_generation: Some(generation),
        summary: Some(truncate(&trouble.unwrap_or(&applied).message, SUMMARY_CHARS)),
        applied_revision: applied_revision.unwrap_or_else(|| previous.applied_revision.clone()),
        available_revision: keep_if_same(previous.available_revision.as_ref(), available),
        last_handled_refresh: handled_refresh.cloned(),
        objects: header
            .map_or(previous.objects, |h| h.latest().and_then(|_| h.objects.try_into().ok())),
        failures: progress.changes.failed.iter().take(LISTED_FAILURES).map(to_listed).collect(),
        conditions: fetched.into_iter().chain([applied]).collect(),
    }
}

/// For a pass that takes long. `None` if `digest` is no news, as in a retry or after a restart.
pub fn applying(
    previous: &ComponentStatus,
    generation: i64,
    digest: Digest,
    now: Time,
) -> Option<ComponentStatus> {
    let digest = digest.to_string();
    let is_known = previous.available_revision.as_ref().is_some_and(|known| known.digest == digest);
    if is_known && previous.observed_generation == Some(generation) {
        return None;
    }
    let mut status = previous.clone();
    let message = format!("applying {}", &digest[..19]);
    status.summary = Some(message.clone());
    status.conditions.retain(|condition| condition.type_ != APPLIED);
    status.conditions.push(Condition {
        type_: APPLIED.into(),
        status: "False".into(),
        reason: "Applying".into(),
        message,
        observed_generation: Some(generation),
        last_transition_time: now,
    });
    Some(status)
}

/// An Event for each condition that says something new.
pub fn events(
    before: &ComponentStatus,
    after: &ComponentStatus,
    progress: &Progress,
) -> Vec<Event> {
    let mut events = Vec::new();
    for now in &after.conditions {
        let was = before.condition(&now.type_);
        if was.is_some_and(|was| (&was.reason, &was.message) == (&now.reason, &now.message)) {
            continue;
        }
        let mut event = Event {
            warning: now.status != "True",
            reason: now.reason.clone(),
            message: now.message.clone(),
        };
        match now.reason.as_str() {
            "Fetching" | "NoRevision" => continue,
            "Fetched" if was.is_none_or(|was| was.reason == "Fetching") => continue,
            "Applied" if progress.changes.to_string().is_empty() => {}
            "Applied" => event.message = format!("{}: {}", event.message, progress.changes),
            _ => {}
        }
        events.push(event);
        if now.reason == "Applied" && progress.unkept {
            let message = "the source is too large to keep in the cluster (--max-kept-size), so the cache has the only copy";
            events.push(Event {
                warning: true,
                reason: "ContentNotKept".into(),
                message: message.into(),
            });
        }
    }
    events
}

fn fetched(health: &Health, progress: &Progress) -> Verdict {
    match (health, &progress.unusable) {
        (Health::Failing(problem), _) | (Health::Fine, Some(problem)) => {
            Verdict("False", problem.clone())
        }
        (Health::Unknown(problem), _) => Verdict("Unknown", problem.clone()),
        (Health::Fine, None) => {
            Verdict("True", Problem::new("Fetched", "the source gave a usable revision"))
        }
    }
}

fn applied(progress: &Progress) -> Verdict {
    if let Some(obstacle) = &progress.obstacle {
        return Verdict("False", obstacle.clone());
    }
    let Some((header, latest)) =
        progress.header.as_ref().and_then(|header| Some((header, header.latest()?)))
    else {
        return Verdict(
            "False",
            Problem::new("NoRevision", "the source has given no usable revision yet"),
        );
    };
    let (digest, total, failed) = (latest.short(), header.objects, &progress.changes.failed);
    let objects = if total == 1 { "1 object".into() } else { format!("{total} objects") };
    if header.attempt.is_none() {
        return Verdict("True", Problem::new("Applied", format!("applied {objects} of {digest}")));
    }
    let mut listed: Vec<_> = failed
        .iter()
        .take(FAILURES_IN_MESSAGE)
        .map(|f| format!("{}: {}", f.id, truncate(&f.failure.message, FAILURE_CHARS / 2)))
        .collect();
    if failed.len() > listed.len() {
        listed.push("see status.failures for more".into());
    }
    let message =
        format!("{} of {objects} of {digest} failed: {}", failed.len(), listed.join("; "));
    Verdict("False", Problem::new("ApplyFailed", message))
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
    ObjectFailure {
        api_version: truncate(api_version, FAILURE_CHARS),
        kind: truncate(&id.kind, FAILURE_CHARS),
        namespace: id.namespace.as_deref().map(|namespace| truncate(namespace, FAILURE_CHARS)),
        name: truncate(&id.name, FAILURE_CHARS),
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

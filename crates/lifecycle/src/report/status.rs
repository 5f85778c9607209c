//! Builds a Component's status.
//!
//! The status that the API server has is the starting point. It gives the transition times, and
//! whatever this pass could not find out stays as it is.

use freshet_api::{
    APPLIED, ComponentStatus, DRIFTED, FETCHED, HEALTHY, HeldPrune, HistoryEntry, ObjectFailure,
    PATCHED, PRUNED, PausedObject, READY, RevisionStatus, SUPPORTED, UP_TO_DATE, WriteProgress,
};
use freshet_apply::{FailedObject, ObjectStatuses};
use freshet_reason::{Fault, Reason};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::conditions::{self, Verdict};
use super::findings::Findings;
use super::{health, rights};
use crate::component::ObservedComponent;
use crate::event::Event;
use crate::hold::may_hold;
use crate::observation::{Now, Observation, api_time};
use crate::promotion;
use crate::situation::Situation;
use crate::state::{HealthClock, RecordState, State};
use crate::text::{short_digest, truncate};

const ORDER: [&str; 9] =
    [FETCHED, APPLIED, HEALTHY, DRIFTED, PRUNED, SUPPORTED, PATCHED, UP_TO_DATE, READY];
const MAX_LISTED_OBJECTS: usize = 200;
const MAX_FIELD_CHARS: usize = 1024;
const MAX_MESSAGE_CHARS: usize = 8192;
const MAX_SUMMARY_CHARS: usize = 160;

/// With `is_patient`, the source has not answered for a short while, and `Fetched` stays as it is.
pub fn derive(
    shown: &ComponentStatus,
    findings: &Findings,
    is_patient: bool,
    observation: &Observation,
    situation: Situation<'_>,
) -> ComponentStatus {
    let Situation { state, stored, component, source, now, .. } = situation;
    let mut draft = Draft { status: shown.clone(), generation: component.generation, now };
    if !is_patient {
        draft.set(FETCHED, conditions::fetched(&source.health, findings));
    }
    if component.is_suspended() {
        draft.set_unchecked(DRIFTED, "the Component is suspended");
    } else {
        // After a restart, a newer revision is unknown until the source answers, and so is whatever
        // held or blocked it. What the status says of that stays meanwhile.
        let awaits_source =
            is_patient && source.offered.is_none() && shown.history == stored.history.0;
        if !awaits_source {
            draft.set_hold(findings, situation);
        }
        draft.set_delivery(findings, awaits_source, situation);
    }
    let mut status = draft.finish();
    status.summary =
        if component.is_suspended() { Some("suspended".into()) } else { summary(&status) };
    if let Some(summary) = status.summary.as_mut().filter(|_| findings.selection.hold.is_none()) {
        summary.extend(promotion::missing_leader(situation));
    }
    status.progress = None;
    status.observed_generation = Some(component.generation);
    status.record_namespace = Some(observation.record_namespace.clone());
    status.last_handled_refresh.clone_from(&observation.handled_refresh);
    status.available_revision = available(status.available_revision.take(), situation);
    match &state.record {
        RecordState::Open => {
            copy_stored(&mut status, state);
            status.candidates = promotion::candidates(&shown.candidates, situation);
        }
        RecordState::Lost(wait) => {
            status.lost_record = Some(wait.status.clone());
            status.record.take_if(|_| wait.is_over(observation));
        }
        RecordState::Unread | RecordState::InDoubt | RecordState::Failed { .. } => {}
    }
    status
}

/// The status to show while a new revision takes long to write.
pub fn applying_status(
    shown: &ComponentStatus,
    generation: i64,
    progress: WriteProgress,
    now: Now,
) -> ComponentStatus {
    let WriteProgress { digest, written, total } = &progress;
    let message = format!("applying {}: {written} of {total} objects", short_digest(digest));
    let mut draft = Draft { status: shown.clone(), generation, now };
    for name in [APPLIED, READY] {
        draft.set(name, Verdict::new(false, Reason::Applying, &message));
    }
    ComponentStatus { progress: Some(progress), summary: Some(message), ..draft.finish() }
}

/// The status of a deleted Component that another finalizer keeps.
pub fn terminating(shown: &ComponentStatus, generation: i64, now: Now) -> ComponentStatus {
    let message = "the Component is being deleted, and Freshet no longer writes its objects";
    not_ready(shown, generation, Reason::Terminating, message, now)
}

/// The status of a deleted Component that waits for a hook, for finalizers or for its dependents.
pub fn awaiting_deletion(
    shown: &ComponentStatus,
    fault: &Fault,
    observation: &Observation,
    now: Now,
) -> ComponentStatus {
    let generation = observation.component.generation;
    ComponentStatus {
        summary: Some(truncate(&fault.message, MAX_SUMMARY_CHARS)),
        last_handled_refresh: observation.handled_refresh.clone(),
        ..not_ready(shown, generation, fault.reason, &fault.message, now)
    }
}

/// The status and the Event for a Component whose worker has panicked. The panic's own message is left
/// out, because it might quote a secret.
pub fn panic_report(component: &ObservedComponent, now: Now) -> (ComponentStatus, Event) {
    let message = "the reconciler had an internal error on this Component, and will retry; \
        please report this as a bug";
    let reason = Reason::InternalError;
    let status = not_ready(&component.status, component.generation, reason, message, now);
    (status, Event::warning(reason, message))
}

/// The status and the Event for a Component that is not reconciled at all, because of `fault`. `None` if
/// the status that is `shown` already says so.
pub fn refusal_report(
    shown: &ComponentStatus,
    generation: i64,
    fault: &Fault,
    now: Now,
) -> Option<(ComponentStatus, Event)> {
    let mut draft = Draft { status: shown.clone(), generation, now };
    draft.set(APPLIED, Verdict::new(false, fault.reason, &fault.message));
    let status = not_ready(&draft.status, generation, fault.reason, &fault.message, now);
    (status != *shown).then(|| (status, Event::warning(fault.reason, &fault.message)))
}

fn not_ready(
    shown: &ComponentStatus,
    generation: i64,
    reason: Reason,
    message: &str,
    now: Now,
) -> ComponentStatus {
    let mut draft = Draft { status: shown.clone(), generation, now };
    draft.set(READY, Verdict::new(false, reason, message));
    ComponentStatus {
        progress: None,
        summary: Some(message.into()),
        observed_generation: Some(generation),
        ..draft.finish()
    }
}

struct Draft {
    status: ComponentStatus,
    /// The `observedGeneration` of the conditions that are set.
    generation: i64,
    now: Now,
}

impl Draft {
    fn set_hold(&mut self, findings: &Findings, situation: Situation<'_>) {
        let Situation { state, stored, component, source, .. } = situation;
        let is_held = findings.selection.hold.is_some();
        let has_answer = source.offered.is_some() || findings.selection.held.is_some();
        let has_begun = self.status.pending_revision.as_ref().is_some_and(|shown| {
            let content = shown.content_digest.as_ref().unwrap_or(&shown.digest);
            stored.pending.is_none()
                && stored.current().is_some_and(|it| it.content_digest().to_string() == *content)
        });
        // Until the source answers, it is not known whether the spec holds its revision.
        let is_unknown = !has_answer && !is_held && may_hold(component) && !has_begun;
        if is_unknown || state.record != RecordState::Open {
            return;
        }
        if has_answer || !is_held {
            self.status.pending_revision = findings.preview.clone().and_then(Result::ok);
        }
        self.set_or_remove(UP_TO_DATE, conditions::up_to_date(findings, situation));
    }

    fn set_delivery(&mut self, findings: &Findings, awaits_source: bool, situation: Situation<'_>) {
        let Situation { state, stored, .. } = situation;
        // The revision of an earlier spec keeps that spec's generation, so `kubectl wait` waits.
        if (awaits_source || !findings.is_for_present_spec) && stored.current().is_some() {
            let applied = self.status.condition(APPLIED);
            self.generation = applied.and_then(|it| it.observed_generation).unwrap_or(0);
        }
        let mut healthy = None;
        if let Some((statuses, rendered)) = state.live.statuses.as_ref().zip(state.loaded()) {
            let verdict = health::healthy(statuses, &rendered.revision, state.health_clock);
            let verdict = conditions::with_waves(verdict, state.live.waves.waiting);
            let verdict = conditions::tested(verdict, rendered, situation);
            self.set_healthy(healthy.insert(verdict).clone(), statuses, state);
            self.set(DRIFTED, conditions::drifted(statuses));
            self.set_or_remove(SUPPORTED, conditions::supported(&rendered.warnings));
            self.set_or_remove(PATCHED, conditions::patched(&rendered.warnings));
            let skipped = rendered.warnings.skipped.iter().take(MAX_LISTED_OBJECTS);
            self.status.skipped_files = skipped.map(|it| truncate(it, MAX_FIELD_CHARS)).collect();
            self.status.paused = paused_objects(statuses);
        } else {
            for name in [HEALTHY, DRIFTED] {
                self.set_unchecked(
                    name,
                    "the objects are not watched now; the Applied condition says why",
                );
            }
        }
        if let Some(pruned) = &state.live.pruned {
            self.set(PRUNED, conditions::pruned(pruned));
            self.status.held_prune = pruned.outcome.held.as_ref().map(|held| HeldPrune {
                id: held.id.clone(),
                objects: held.objects.len().try_into().unwrap_or(i64::MAX),
            });
        }
        let failed = state.live.statuses.iter().flat_map(|statuses| &statuses.failed);
        self.status.failures = failed.take(MAX_LISTED_OBJECTS).map(object_failure).collect();
        let is_as_before = state.record == RecordState::Open && self.status.lost_record.is_none();
        if awaits_source
            && is_as_before
            && self.status.condition(APPLIED).is_some_and(|it| it.status == "False")
        {
            return;
        }
        let applied = conditions::applied(findings, situation);
        self.set(READY, conditions::ready(&applied, healthy.as_ref()));
        self.set(APPLIED, applied);
    }

    /// Withdraws what a condition says about objects that are no longer watched.
    fn set_unchecked(&mut self, name: &str, why: &str) {
        if self.status.condition(name).is_some() {
            self.set(name, Verdict::unknown(Reason::NotChecked, why));
        }
    }

    /// While objects are in progress, the transition time is when the timeout began. While they are
    /// healthy, it is since when the newest revision is known to be so without a break.
    fn set_healthy(&mut self, verdict: Verdict, statuses: &ObjectStatuses, state: &State) {
        let stand = |entry: &HistoryEntry| (entry.revision, entry.healthy);
        let is_afresh = verdict.is_true == Some(true)
            && (self.status.history.first().map(stand) != state.stored.history.newest().map(stand)
                || !self.status.failures.is_empty() && statuses.failed.is_empty()
                || self
                    .status
                    .condition(DRIFTED)
                    .is_some_and(|it| it.reason == Reason::NotChecked));
        let now = self.now.timestamp;
        let condition = self.set(HEALTHY, verdict);
        if let HealthClock::Running { since } = state.health_clock {
            condition.last_transition_time = api_time(since);
        } else if is_afresh {
            condition.last_transition_time = api_time(now);
        }
    }

    fn set_or_remove(&mut self, name: &str, verdict: Option<Verdict>) {
        match verdict {
            Some(verdict) => drop(self.set(name, verdict)),
            None => self.status.conditions.retain(|condition| condition.type_ != name),
        }
    }

    fn set(&mut self, name: &str, Verdict { is_true, reason, message }: Verdict) -> &mut Condition {
        let value = is_true.map_or("Unknown", |is_true| if is_true { "True" } else { "False" });
        let before = self.status.condition(name).filter(|before| before.status == value);
        let only_reads =
            name == FETCHED || matches!(reason, Reason::DependencyNotReady | Reason::Forbidden);
        let verbs = if only_reads { rights::to_read(&message) } else { rights::TO_DELIVER };
        // A refusal in a hook's log is of the hook's own account.
        let has_log = matches!(reason, Reason::HookFailed | Reason::TestFailed);
        let refusals = (!has_log).then_some(&*message);
        let advice = rights::advice(refusals.into_iter(), verbs).map(|it| format!(". {it}"));
        let condition = Condition {
            type_: name.into(),
            status: value.into(),
            reason: reason.to_string(),
            message: truncate(&message, MAX_MESSAGE_CHARS) + &advice.unwrap_or_default(),
            observed_generation: Some(self.generation),
            last_transition_time: before
                .map_or(api_time(self.now.timestamp), |it| it.last_transition_time.clone()),
        };
        self.status.conditions.retain(|condition| condition.type_ != name);
        self.status.conditions.push_mut(condition)
    }

    fn finish(mut self) -> ComponentStatus {
        let position = |it: &Condition| ORDER.iter().position(|name| it.type_ == *name);
        self.status.conditions.retain(|condition| position(condition).is_some());
        self.status.conditions.sort_by_key(position);
        self.status
    }
}

/// The message of the first condition that is not as it should be, or else that of `Ready`.
fn summary(status: &ComponentStatus) -> Option<String> {
    let expected = [
        (FETCHED, "True"),
        (PRUNED, "True"),
        (READY, "True"),
        (DRIFTED, "False"),
        (UP_TO_DATE, "True"),
        (PATCHED, "True"),
    ];
    // A deletion that waits for a rollout says less than the state of that rollout.
    let wrong = expected
        .iter()
        .filter_map(|(name, good)| status.condition(name).filter(|it| it.status != *good))
        .min_by_key(|it| it.reason == Reason::InUse || it.reason == Reason::Finalizing);
    let message = truncate(&wrong.or(status.condition(READY))?.message, MAX_SUMMARY_CHARS);
    let names_pause = wrong.is_some_and(|condition| condition.reason == Reason::Paused);
    Some(match status.paused.len() {
        paused if paused > 0 && !names_pause => format!("{message}; {paused} paused"),
        _ => message,
    })
}

/// The source's head. What is `shown` stays while the head, or what is read from it, is not known.
fn available(shown: Option<RevisionStatus>, situation: Situation<'_>) -> Option<RevisionStatus> {
    let Some(head) = situation.source.available() else { return shown };
    let read = situation.source.offered.as_ref().map(|offered| {
        // The source may count as a revision of the first release, which has no includes.
        let known = situation.as_known(offered);
        if known.repeats(offered) { offered.to_status() } else { known.to_status() }
    });
    // A new ETag on the same bytes is no change.
    let same = shown.filter(|shown| shown.digest == head.digest);
    let has_new_includes =
        |shown: &RevisionStatus| read.as_ref().is_some_and(|it| it.includes != shown.includes);
    let mut available = same.filter(|shown| !has_new_includes(shown)).unwrap_or(head);
    if let Some(read) = read {
        available.content_digest = read.content_digest;
        available.includes = read.includes;
    }
    Some(available)
}

fn copy_stored(status: &mut ComponentStatus, state: &State) {
    let stored = &state.stored;
    let (token, refusal) = stored.last_rollback_request.clone().unzip();
    status.applied_revision = stored.applied().map(|revision| state.status_of(revision));
    status.rejected_revision = stored.rollback.as_ref().map(|it| it.rejected.clone());
    status.lost_record = None;
    status.last_handled_rollback = token;
    status.rollback_error = refusal.flatten().map(|why| truncate(&why, MAX_FIELD_CHARS));
    status.history.clone_from(&stored.history.0);
    status.objects = stored.current().and_then(|_| stored.objects.try_into().ok());
}

fn paused_objects(statuses: &ObjectStatuses) -> Vec<PausedObject> {
    let listed = statuses.paused.iter().take(MAX_LISTED_OBJECTS);
    let to_status = |(id, until): &(freshet_manifest::ObjectId, _)| PausedObject {
        object: truncate(&id.to_string(), MAX_FIELD_CHARS),
        until: api_time(*until),
    };
    listed.map(to_status).collect()
}

fn object_failure(FailedObject { id, api_version, failure }: &FailedObject) -> ObjectFailure {
    let (namespace, name) = id.redacted_parts();
    ObjectFailure {
        api_version: truncate(api_version, MAX_FIELD_CHARS),
        kind: truncate(&id.kind, MAX_FIELD_CHARS),
        namespace: namespace.map(|namespace| truncate(namespace, MAX_FIELD_CHARS)),
        name: truncate(name, MAX_FIELD_CHARS),
        reason: failure.reason.into(),
        message: truncate(&failure.message, MAX_FIELD_CHARS),
    }
}

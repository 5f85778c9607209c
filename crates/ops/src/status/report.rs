//! What a Component's spec and status mean to a person. No I/O.

use freshet_api::{
    APPLIED, CandidateStatus, DRIFTED, FETCHED, Follow, HEALTHY, HistoryEntry, ObjectFailure,
    PATCHED, PRUNED, PausedObject, PendingRevision, READY, RevisionStatus, SET_LABEL, SUPPORTED,
    UP_TO_DATE,
};
use freshet_lifecycle::ObservedComponent;
use freshet_reason::Reason;
use jiff::Timestamp;
use serde_json::Value;

use super::next_step::{NextStep, next_steps};
use super::source::SourceSummary;
use crate::component::{ComponentName, is_answered, reason_of};
use crate::digests::Digests;

/// Enough for the revision, the workload, its pod and the cause.
const MAX_HEALTH_SUMMARY_CHARS: usize = 320;

/// How one Component stands.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StatusReport {
    /// The Component.
    pub name: ComponentName,
    /// Whether the Component is ready, and why not.
    pub readiness: Readiness,
    /// The name and the reason of each condition that reports a problem or a wait.
    pub reasons: Vec<(String, String)>,
    /// Since when the Component is being deleted.
    pub deleted_at: Option<Timestamp>,
    /// The finalizers that a deletion of the Component waits for.
    pub finalizers: Vec<String>,
    /// The reconciler's one line. `None` until the reconciler has answered the present spec.
    pub summary: Option<String>,
    /// How many objects the wanted revision has.
    pub objects: Option<i64>,
    /// The objects that could not be written.
    pub failures: Vec<ObjectFailure>,
    /// The last revision of which every object was written.
    pub applied: Option<RevisionStatus>,
    /// The newest entry of the history that has the applied content.
    pub applied_entry: Option<HistoryEntry>,
    /// `None` if the spec cannot be read.
    pub source: Option<SourceSummary>,
    /// `None` until the source has been asked.
    pub freshness: Option<Freshness>,
    /// Why the source's revision is held back.
    pub held_back: Option<String>,
    /// What the revision that is held back would do.
    pub pending: Option<PendingRevision>,
    /// The Component whose revisions are promoted to this one. Its namespace is always set.
    pub follows: Option<Follow>,
    /// The content that may be promoted to this Component, oldest first.
    pub candidates: Vec<CandidateStatus>,
    /// The ComponentSet that the Component is a member of.
    pub set: Option<String>,
    /// The Component's wave in that set, counted from 1.
    pub wave: Option<usize>,
    /// The drift that is not repaired.
    pub drift: Option<String>,
    /// The deletions that wait for approval, or have failed.
    pub deletions: Option<String>,
    /// The objects that have left the source, and are not deleted on purpose.
    pub kept: Option<String>,
    /// The patches and overrides that match no object.
    pub unmatched_patches: Option<String>,
    /// What the source uses and Freshet ignores.
    pub unsupported: Option<String>,
    /// The files that were skipped, because they are not manifests.
    pub skipped_files: Vec<String>,
    /// The objects that Freshet leaves alone for now.
    pub paused: Vec<PausedObject>,
    /// What a person can do next, in the order to try it.
    pub next_steps: Vec<NextStep>,
}

/// Whether a Component is ready.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Readiness {
    /// Every object is written and healthy.
    Ready,
    /// The Component is ready, but the present spec is not in force yet.
    ReadyWithEarlierSpec,
    /// The objects in [`StatusReport::failures`] cannot be written.
    WritesFailed,
    /// The Component is not ready, and this message says why.
    NotReady(String),
    /// Nothing is applied, repaired or pruned.
    Suspended,
    /// No reconciler has answered the present spec.
    NotAnswered,
    /// The status has no `Ready` condition yet.
    Unknown,
}

impl Readiness {
    /// `True`, `False`, `Suspended` or `Unknown`.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Ready | Self::ReadyWithEarlierSpec => "True",
            Self::WritesFailed | Self::NotReady(_) => "False",
            Self::Suspended => "Suspended",
            Self::NotAnswered | Self::Unknown => "Unknown",
        }
    }
}

/// How the applied revision compares with the source.
#[derive(Debug, Clone, PartialEq)]
pub enum Freshness {
    /// The source has what is applied.
    Current,
    /// The source has this revision, which is not applied.
    Behind(RevisionStatus),
    /// The source gives no usable revision.
    NotFetched {
        /// When the source stopped giving one.
        since: Timestamp,
        /// Why.
        message: String,
    },
}

impl StatusReport {
    /// Interprets a Component as the API server gave it.
    pub fn of(object: &Value) -> Self {
        Self::of_parsed(object, &ObservedComponent::new(object))
    }

    /// For a caller that has already read `component` from `object`.
    pub(crate) fn of_parsed(object: &Value, component: &ObservedComponent) -> Self {
        let status = &component.status;
        let message_if = |name, value: &str| {
            let condition = status.condition(name).filter(|condition| condition.status == value);
            condition.map(|condition| condition.message.clone())
        };
        let applied = status.applied_revision.as_ref();
        let applied_entry = applied.and_then(|applied| {
            status.history.iter().find(|entry| Digests::from(applied).is_same(*entry))
        });
        Self {
            name: ComponentName::of(component),
            readiness: readiness(component),
            reasons: reasons(component),
            deleted_at: component.deleted_at,
            finalizers: component.finalizers.clone(),
            summary: summary(component),
            objects: status.objects,
            failures: status.failures.clone(),
            applied: applied.cloned(),
            applied_entry: applied_entry.cloned(),
            source: component.spec.as_ref().ok().map(|spec| SourceSummary::of(&spec.source)),
            freshness: freshness(component),
            held_back: message_if(UP_TO_DATE, "False"),
            pending: status.pending_revision.clone(),
            follows: component.revisions().follow.map(|mut follow| {
                follow.namespace.get_or_insert_with(|| component.namespace.clone());
                follow
            }),
            candidates: status.candidates.clone(),
            set: component.labels.get(SET_LABEL).cloned(),
            wave: wave_number(object),
            drift: message_if(DRIFTED, "True"),
            deletions: message_if(PRUNED, "False"),
            kept: message_if(PRUNED, "True")
                .filter(|_| reason_of(component, PRUNED) == Some(Reason::Kept)),
            unmatched_patches: message_if(PATCHED, "False"),
            unsupported: message_if(SUPPORTED, "False"),
            skipped_files: status.skipped_files.clone(),
            paused: status.paused.clone(),
            next_steps: next_steps(component),
        }
    }
}

/// The status cuts its summary short for `kubectl get`. A summary of unhealthy objects may then lack the
/// cause, so more of that message is taken from the condition.
fn summary(component: &ObservedComponent) -> Option<String> {
    let summary = component.status.summary.as_ref().filter(|_| is_answered(component))?;
    let health = component.status.condition(HEALTHY).map_or("", |healthy| &healthy.message);
    let cut = summary.rsplit_once('…').filter(|(kept, _)| health.starts_with(kept));
    Some(match (cut, health.char_indices().nth(MAX_HEALTH_SUMMARY_CHARS)) {
        (None, _) => summary.clone(),
        // A message can have an ellipsis of its own.
        _ if summary.starts_with(health) => summary.clone(),
        (Some((_, suffix)), None) => format!("{health}{suffix}"),
        (Some((_, suffix)), Some((end, _))) => format!("{}…{suffix}", &health[..end]),
    })
}

fn readiness(component: &ObservedComponent) -> Readiness {
    let status = &component.status;
    match status.condition(READY) {
        _ if component.is_suspended() => Readiness::Suspended,
        _ if !is_answered(component) => Readiness::NotAnswered,
        None => Readiness::Unknown,
        Some(ready) if ready.status != "True" && status.failures.is_empty() => {
            Readiness::NotReady(ready.message.clone())
        }
        Some(ready) if ready.status != "True" => Readiness::WritesFailed,
        Some(ready) if ready.observed_generation != Some(component.generation) => {
            Readiness::ReadyWithEarlierSpec
        }
        Some(_) => Readiness::Ready,
    }
}

/// `Healthy` and `Ready` are left out where they only repeat a reason from the rollout.
fn reasons(component: &ObservedComponent) -> Vec<(String, String)> {
    let mut reasons: Vec<(String, String)> = Vec::new();
    for name in [FETCHED, APPLIED, HEALTHY, READY, UP_TO_DATE, DRIFTED, PRUNED, PATCHED, SUPPORTED]
    {
        let problem = component.status.condition(name).filter(|condition| {
            if name == DRIFTED { condition.status == "True" } else { condition.status != "True" }
        });
        let Some(problem) = problem else { continue };
        let is_repeated = [HEALTHY, READY].contains(&name)
            && reasons
                .iter()
                .any(|(earlier, reason)| earlier != FETCHED && *reason == problem.reason);
        if !is_repeated {
            reasons.push((name.into(), problem.reason.clone()));
        }
    }
    reasons
}

fn freshness(component: &ObservedComponent) -> Option<Freshness> {
    let status = &component.status;
    let fetched = status.condition(FETCHED)?;
    if fetched.status != "True" {
        let since = fetched.last_transition_time.0;
        return Some(Freshness::NotFetched { since, message: fetched.message.clone() });
    }
    let available = status.available_revision.as_ref()?;
    let is_applied = status
        .applied_revision
        .as_ref()
        .is_some_and(|applied| Digests::from(applied).is_same(available));
    Some(if is_applied { Freshness::Current } else { Freshness::Behind(available.clone()) })
}

/// The wave of a member, counted from 1.
pub fn wave_number(member: &Value) -> Option<usize> {
    member["metadata"]["labels"][freshet_api::SET_WAVE_LABEL].as_str()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::{condition, digest, failure, object, revision, with_content};

    #[test]
    fn readiness_counts_only_an_answer_to_the_present_spec() {
        let ready = condition(READY, "True", Reason::Ready);
        let not_ready = condition(READY, "False", Reason::ApplyFailed);
        let mut earlier = ready.clone();
        earlier["observedGeneration"] = 1.into();
        let cases = [
            (json!({"conditions": [ready]}), Readiness::Ready),
            (json!({"conditions": [earlier]}), Readiness::ReadyWithEarlierSpec),
            (json!({"conditions": [ready], "observedGeneration": 1}), Readiness::NotAnswered),
            (json!({}), Readiness::Unknown),
            (json!({"conditions": [not_ready]}), Readiness::NotReady("why".into())),
            (
                json!({"conditions": [not_ready], "failures": [failure(Reason::Invalid)]}),
                Readiness::WritesFailed,
            ),
        ];
        for (status, expected) in cases {
            assert_eq!(StatusReport::of(&object(&json!({}), &status)).readiness, expected);
            let suspended = object(&json!({"suspend": true}), &status);
            assert_eq!(StatusReport::of(&suspended).readiness, Readiness::Suspended);
        }
    }

    #[test]
    fn a_summary_that_was_cut_before_the_cause_is_continued() {
        let summary = |message: &str, summary: &str| {
            let mut healthy = condition(HEALTHY, "False", Reason::Timeout);
            healthy["message"] = message.into();
            let status = json!({"conditions": [healthy], "summary": summary});
            StatusReport::of(&object(&json!({}), &status)).summary.unwrap()
        };
        assert_eq!(summary("pod a crashed", "pod a…"), "pod a crashed");
        assert_eq!(summary("pod a crashed", "pod a…; 2 paused"), "pod a crashed; 2 paused");
        assert_eq!(summary("pod a crashed", "cannot fetch…"), "cannot fetch…");
        assert_eq!(summary("dial …: refused", "dial …: refused"), "dial …: refused");
        assert_eq!(summary(&"é".repeat(999), "é…"), "é".repeat(MAX_HEALTH_SUMMARY_CHARS) + "…");
    }

    #[test]
    fn each_reason_for_a_problem_is_listed_once() {
        let conditions = [
            condition(READY, "False", Reason::ApplyFailed),
            condition(APPLIED, "False", Reason::ApplyFailed),
            condition(FETCHED, "False", Reason::NotFound),
            condition(DRIFTED, "False", Reason::Ready),
            condition(PRUNED, "True", Reason::Kept),
        ];
        let report = StatusReport::of(&object(&json!({}), &json!({"conditions": conditions})));
        let expected = [(FETCHED, "NotFound"), (APPLIED, "ApplyFailed")];
        assert_eq!(report.reasons, expected.map(|(name, reason)| (name.into(), reason.into())));
        assert_eq!(report.kept.as_deref(), Some("why"));
    }

    #[test]
    fn one_word_for_two_problems_is_listed_twice() {
        let conditions =
            [FETCHED, HEALTHY, READY].map(|it| condition(it, "False", Reason::Timeout));
        let report = StatusReport::of(&object(&json!({}), &json!({"conditions": conditions})));
        assert_eq!(report.reasons, [FETCHED, HEALTHY].map(|it| (it.into(), "Timeout".into())));
    }

    #[test]
    fn a_source_that_fails_is_not_fresh_even_with_the_applied_digest() {
        let freshness = |fetched: Value, available| {
            let status = json!({
                "conditions": [fetched],
                "appliedRevision": revision('a'),
                "availableRevision": revision(available),
            });
            StatusReport::of(&object(&json!({}), &status)).freshness.unwrap()
        };
        let fetched = || condition(FETCHED, "True", Reason::Fetched);
        assert_eq!(freshness(fetched(), 'a'), Freshness::Current);
        assert!(
            matches!(freshness(fetched(), 'b'), Freshness::Behind(it) if it.digest == digest('b'))
        );
        let failing = condition(FETCHED, "False", Reason::Unreachable);
        assert!(matches!(freshness(failing, 'a'), Freshness::NotFetched { .. }));
    }

    #[test]
    fn freshness_goes_by_the_content_where_both_revisions_have_its_digest() {
        let is_current = |applied: Value, available: Value| {
            let status = json!({
                "conditions": [condition(FETCHED, "True", Reason::Fetched)],
                "appliedRevision": applied,
                "availableRevision": available,
            });
            StatusReport::of(&object(&json!({}), &status)).freshness == Some(Freshness::Current)
        };
        let at = |source, content| with_content(revision(source), content);
        assert!(is_current(at('a', '1'), at('b', '1')));
        assert!(!is_current(at('a', '1'), at('a', '2')));
        assert!(is_current(revision('a'), at('a', '2')));
    }
}

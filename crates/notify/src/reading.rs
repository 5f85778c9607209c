//! Reduces a Component or a ComponentSet to what a Notifier can report.

use std::collections::BTreeMap;

use freshet_api::{
    APPLIED, ComponentSetStatus, ComponentSpec, ComponentStatus, DRIFTED, FETCHED, HEALTHY,
    HistoryEntry, PRUNED, READY, UP_TO_DATE,
};
use freshet_lifecycle::faults_in;
use freshet_reason::{Reason, Retry};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use crate::change::{Finding, Revision, SET_PREFIX};
use crate::repository::Repository;
use crate::text::line;

/// One Component or ComponentSet at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reading {
    pub(crate) name: String,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) repository: Option<Repository>,
    pub(crate) state: State,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct State {
    /// The status is not kept current, because the Component is suspended or is being deleted.
    pub is_frozen: bool,
    pub has_history: bool,
    pub failure: Option<Finding>,
    /// The first failure for which a revision is to blame, and not an origin that is down.
    pub revision_failure: Option<Finding>,
    /// Present while `Fetched`, `Applied` and `Healthy` are all true.
    pub health: Option<Finding>,
    /// The newest revision, once it is applied.
    pub applied: Option<Milestone>,
    /// The revision that `rollbackOnFailure` has replaced.
    pub rollback: Option<Milestone>,
    pub drift: Option<Finding>,
    /// With the content digest of the revision that waits.
    pub approval: Option<(String, Finding)>,
}

/// Something that has happened to one revision of the history.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Milestone {
    pub number: i64,
    pub time: Timestamp,
    pub finding: Finding,
}

impl Reading {
    /// `spec` is `None` if the spec cannot be read.
    pub fn new(
        name: &str,
        labels: &BTreeMap<String, String>,
        spec: Option<&ComponentSpec>,
        status: &ComponentStatus,
        is_deleted: bool,
    ) -> Self {
        let git = spec.and_then(|spec| spec.source.git.as_ref());
        let rolls_back = spec.is_some_and(|spec| spec.revision.rollback_on_failure);
        let state = State {
            is_frozen: is_deleted || spec.is_some_and(|spec| spec.suspend),
            has_history: !status.history.is_empty(),
            failure: faults_in(status).next().map(|it| failure(it, status)),
            revision_failure: faults_in(status)
                .find(|it| blames_revision(it, status))
                .map(|it| failure(it, status)),
            health: health(status),
            applied: applied(status),
            rollback: rollback(status).filter(|_| rolls_back),
            drift: if_true(status, DRIFTED).map(|it| Finding {
                revision: status.history.first().map(Revision::of_entry),
                ..finding(it)
            }),
            approval: approval(status),
        };
        Self {
            name: name.into(),
            labels: labels.clone(),
            repository: git.and_then(|git| Repository::of_git_url(&git.url)),
            state,
        }
    }

    /// A set reports only its own failures, since each member reports for itself. `is_frozen` is true of
    /// a set that is suspended or is being deleted.
    pub fn of_set(
        name: &str,
        labels: &BTreeMap<String, String>,
        status: &ComponentSetStatus,
        is_frozen: bool,
    ) -> Self {
        let mut state = State { is_frozen, ..State::default() };
        let has_stranded = status.condition(PRUNED).is_some_and(|it| it.reason != Reason::Pruned);
        if let Some(ready) = status.condition(READY) {
            match Reason::parse(&ready.reason) {
                // These say nothing about the set's own work.
                Some(Reason::CacheUnavailable | Reason::FetcherUnavailable | Reason::Suspended) => {
                }
                Some(Reason::NoEntries) if has_stranded => state.failure = Some(finding(ready)),
                Some(
                    Reason::Ready | Reason::RollingOut | Reason::WaveFailed | Reason::NoEntries,
                ) => {
                    state.health = Some(finding(ready));
                }
                _ => state.failure = Some(finding(ready)),
            }
        }
        Self {
            name: format!("{SET_PREFIX}{name}"),
            labels: labels.clone(),
            repository: None,
            state,
        }
    }

    /// Whether it is of a ComponentSet.
    pub fn is_of_set(&self) -> bool {
        self.name.starts_with(SET_PREFIX)
    }

    /// The name of the Component.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether both say the same about the Component's state.
    pub fn has_state_of(&self, other: &Self) -> bool {
        self.state == other.state
    }

    /// Whether a Notifier may have something to report when the Component goes from `before` to this.
    pub fn is_news_after(&self, before: &Self) -> bool {
        let outline = |it: &State| {
            let commit = it.revision_failure.as_ref().and_then(Finding::commit_id);
            (
                [it.failure.is_some(), it.health.is_some(), it.drift.is_some()],
                [&it.applied, &it.rollback].map(|it| it.as_ref().map(|it| it.number)),
                (commit.map(str::to_owned), it.approval.as_ref().map(|(digest, _)| digest.clone())),
            )
        };
        outline(&self.state) != outline(&before.state)
    }
}

fn if_true<'a>(status: &'a ComponentStatus, name: &str) -> Option<&'a Condition> {
    status.condition(name).filter(|it| it.status == "True")
}

fn finding(condition: &Condition) -> Finding {
    let Condition { type_, reason, message, .. } = condition;
    Finding { condition: Some(type_.clone()), ..Finding::new(reason, message) }
}

fn trace_of(entry: &HistoryEntry) -> Option<String> {
    entry.trace_id.as_deref().map(|id| line(id, 32))
}

fn blames_revision(condition: &Condition, status: &ComponentStatus) -> bool {
    let [available, applied] = [&status.available_revision, &status.applied_revision]
        .map(|revision| revision.as_ref().map(|it| &it.digest));
    // `NotFound` is also the reason for a path that a new commit lacks.
    let is_missing_in_new = condition.reason == Reason::NotFound && available != applied;
    condition.type_ != FETCHED
        || is_missing_in_new
        || Reason::parse(&condition.reason).is_some_and(|it| it.retry() == Retry::OnRefresh)
}

fn failure(condition: &Condition, status: &ComponentStatus) -> Finding {
    let is_of_current = match condition.type_.as_str() {
        FETCHED => false,
        APPLIED => {
            condition.reason == Reason::ApplyFailed || status.condition(UP_TO_DATE).is_some()
        }
        _ => true,
    };
    let available = status.available_revision.as_ref();
    let is_available = |entry: &HistoryEntry| {
        condition.type_ != FETCHED && available.is_some_and(|it| it.digest == entry.digest)
    };
    match status.history.first().filter(|it| is_of_current || is_available(it)) {
        Some(entry) => Finding {
            revision: Some(Revision::of_entry(entry)),
            trace_id: trace_of(entry),
            ..finding(condition)
        },
        None => Finding { revision: available.map(Revision::of_status), ..finding(condition) },
    }
}

fn health(status: &ComponentStatus) -> Option<Finding> {
    for name in [FETCHED, APPLIED, HEALTHY] {
        if_true(status, name)?;
    }
    // The message of `Applied` names the commit that began the revision, which may be an earlier one.
    let message = match status.condition(UP_TO_DATE).filter(|it| it.reason == Reason::RolledBack) {
        Some(hold) => format!("every object is applied and healthy; {}", hold.message),
        None => "every object is applied and healthy".into(),
    };
    Some(Finding {
        revision: status.applied_revision.as_ref().map(Revision::of_status),
        ..Finding::new(Reason::Ready.as_str(), &message)
    })
}

fn applied(status: &ComponentStatus) -> Option<Milestone> {
    let entry = status.history.first().filter(|it| it.outcome == "Applied")?;
    let HistoryEntry { revision, created, configured, deleted, .. } = entry;
    let message =
        format!("revision {revision}: {created} created, {configured} changed, {deleted} deleted");
    let finding = Finding {
        revision: Some(Revision::of_entry(entry)),
        trace_id: trace_of(entry),
        ..Finding::new(&entry.cause, &message)
    };
    Some(Milestone { number: *revision, time: entry.time.0, finding })
}

/// One pass can find that a revision has timed out and replace it, so no condition may ever be false.
fn rollback(status: &ComponentStatus) -> Option<Milestone> {
    let [current, rejected, ..] = &status.history[..] else { return None };
    let message = format!(
        "revision {} did not become healthy, and Freshet has rolled it back",
        rejected.revision
    );
    (rejected.outcome == "RolledBack" && !rejected.healthy).then(|| Milestone {
        number: rejected.revision,
        time: current.time.0,
        finding: Finding {
            revision: Some(Revision::of_entry(rejected)),
            trace_id: trace_of(rejected),
            ..Finding::new(Reason::RolledBack.as_str(), &message)
        },
    })
}

fn approval(status: &ComponentStatus) -> Option<(String, Finding)> {
    let hold = status.condition(UP_TO_DATE).filter(|it| it.reason == Reason::AwaitingApproval)?;
    let pending = status.pending_revision.as_ref()?;
    let revision =
        Revision::new(&pending.digest, pending.version.as_deref(), pending.commit.as_ref());
    let content = line(pending.content_digest.as_ref().unwrap_or(&pending.digest), 24);
    Some((content, Finding { revision: Some(revision), ..finding(hold) }))
}

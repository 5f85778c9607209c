//! One Component or ComponentSet in a word and a sentence: whether it needs a person, and why. No I/O.

use std::collections::BTreeMap;

use freshet_api::{ComponentSetStatus, DRIFTED, FETCHED, HistoryEntry, PRUNED, READY, UP_TO_DATE};
use freshet_lifecycle::{ObservedComponent, exact_version, faults_in};
use freshet_proto::Digest;
use freshet_reason::Reason;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::Deserialize;
use serde_json::{Value, json};

use super::stages::{Stage, stages_of};
use crate::component::{ComponentName, is_answered, is_rolled_back_revision_waiting};
use crate::digests::Digests;
use crate::history::republished;
use crate::session::name_of_set;
use crate::status::{Freshness, NextStep, Readiness, SetReport, StatusReport};
use crate::text::without_advice;

const NOT_ANSWERED: &str = "Freshet has not reconciled the current spec yet";

/// How a Component or a set stands. The states are in the order in which they need attention.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Something is wrong.
    Failed,
    /// A revision or a deletion waits for approval.
    Waiting,
    /// No reconciler has answered the present spec.
    Unknown,
    /// Freshet is at work, or waits for something other than a person.
    Progressing,
    /// It is ready, and some drift is left on purpose.
    Drifted,
    /// A person has suspended it.
    Suspended,
    /// Every object is written and healthy.
    Ready,
}

impl State {
    /// Every state, in order.
    pub const ALL: [Self; 7] = [
        Self::Failed,
        Self::Waiting,
        Self::Unknown,
        Self::Progressing,
        Self::Drifted,
        Self::Suspended,
        Self::Ready,
    ];

    /// The state's name.
    pub fn word(self) -> &'static str {
        match self {
            Self::Failed => "Failed",
            Self::Waiting => "Waiting",
            Self::Unknown => "Unknown",
            Self::Progressing => "Progressing",
            Self::Drifted => "Drifted",
            Self::Suspended => "Suspended",
            Self::Ready => "Ready",
        }
    }
}

/// What there is to know about one Component or set without a further request.
#[derive(Debug)]
pub struct Summary {
    /// The name that every operation takes. That of a set begins with `componentset:`.
    pub name: ComponentName,
    /// `metadata.uid`.
    pub uid: String,
    /// `metadata.labels`.
    pub labels: BTreeMap<String, String>,
    /// How it stands.
    pub state: State,
    /// Why it stands so.
    pub cause: String,
    /// The reason of the condition that `cause` is from, if that condition reports a fault or a wait.
    pub reason: Option<String>,
    /// The other cluster that a Component delivers to, named after its kubeconfig Secret.
    pub cluster: Option<String>,
    /// Changes with the spec, and with the revision or the deletions that an action would be about.
    pub fingerprint: String,
    /// What only a Component has, or only a set.
    pub detail: Detail,
    pub(super) resource_version: String,
}

/// The part of a [`Summary`] that depends on the kind.
#[derive(Debug)]
pub enum Detail {
    /// A Component's.
    Component(Box<ComponentDetail>),
    /// A set's. Its waves list no members: each member has a summary of its own.
    Set(Box<SetReport>),
}

/// The part of a [`Summary`] that only a Component has.
#[derive(Debug)]
pub struct ComponentDetail {
    /// What `freshet status` shows.
    pub report: StatusReport,
    /// The applied revision's version, as its source gives it or as the source's URL has it.
    pub version: Option<String>,
    /// The path from the source to health.
    pub stages: [Stage; 4],
    /// The last ten revisions, newest first.
    pub history: Vec<HistoryEntry>,
    /// The numbers of the revisions whose bytes changed under the same version.
    pub republished: Vec<i64>,
    /// What the Component depends on or follows.
    pub upstream: Vec<Upstream>,
    /// Whether the revision that waits is the one that was rolled back.
    pub is_rolled_back: bool,
    /// Whether the Component waits for its lost record, or for an approval to go on without it.
    pub awaits_lost_record: bool,
}

/// Something that goes before a Component.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upstream {
    /// Its namespace and name.
    pub name: ComponentName,
    /// Its kind, unless it is a Component.
    pub kind: Option<String>,
    /// Why it goes before.
    pub relation: Relation,
}

/// Why one thing goes before a Component.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// `spec.dependsOn`.
    Dependency,
    /// `spec.revision.follow`.
    Promotion,
}

/// A state, its reason and its cause.
type StateWithCause = (State, Option<String>, String);

impl Summary {
    pub(super) fn of_component(object: &Value) -> Self {
        let component = ObservedComponent::new(object);
        let report = StatusReport::of(object);
        let (state, reason, cause) = judge_component(&component, &report);
        let spec = component.spec.as_ref().ok();
        let secret = spec.and_then(|spec| Some(&*spec.kube_config.as_ref()?.secret_ref.name));
        let history = component.status.history.clone();
        let detail = ComponentDetail {
            version: version_of(&component, &report),
            stages: stages_of(&component),
            republished: spec.map(|it| republished(&it.source, &history)).unwrap_or_default(),
            upstream: upstream_of(&component),
            is_rolled_back: is_rolled_back_revision_waiting(&component),
            awaits_lost_record: component.status.lost_record.is_some(),
            history,
            report,
        };
        Self {
            name: ComponentName::of(&component),
            // Cluster API gives this suffix to the Secret of each cluster.
            cluster: secret.map(|name| name.strip_suffix("-kubeconfig").unwrap_or(name).into()),
            fingerprint: fingerprint(object),
            detail: Detail::Component(detail.into()),
            uid: component.uid,
            labels: component.labels,
            resource_version: component.resource_version,
            state,
            cause,
            reason,
        }
    }

    pub(super) fn of_set(set: &Value) -> Self {
        let report = SetReport::of(set, &[]);
        let status = ComponentSetStatus::deserialize(&set["status"]).unwrap_or_default();
        let (state, reason, cause) = judge_set(&status, &report);
        let text = |field: &str| set["metadata"][field].as_str().unwrap_or_default().to_owned();
        Self {
            name: name_of_set(set),
            uid: text("uid"),
            labels: BTreeMap::deserialize(&set["metadata"]["labels"]).unwrap_or_default(),
            cluster: None,
            fingerprint: fingerprint(set),
            detail: Detail::Set(report.into()),
            resource_version: text("resourceVersion"),
            state,
            cause,
            reason,
        }
    }

    /// `None` for a set.
    pub fn component(&self) -> Option<&ComponentDetail> {
        match &self.detail {
            Detail::Component(detail) => Some(detail),
            Detail::Set(_) => None,
        }
    }

    /// `metadata.name`.
    pub fn own_name(&self) -> &str {
        match &self.detail {
            Detail::Component(_) => &self.name.name,
            Detail::Set(set) => &set.name,
        }
    }
}

/// See [`Summary::fingerprint`]. A commit that changes nothing that the Component reads leaves it as it is.
pub fn fingerprint(object: &Value) -> String {
    let status = freshet_api::ComponentStatus::deserialize(&object["status"]).unwrap_or_default();
    let offered = status.lost_record.as_ref().and(status.available_revision.as_ref());
    let parts = json!([
        object["metadata"]["uid"],
        object["metadata"]["generation"],
        object["status"]["heldPrune"]["id"],
        status.history.first().map(|it| (it.revision, Digests::from(it).exact().to_owned())),
        status.pending_revision.as_ref().map(|it| Digests::from(it).exact().to_owned()),
        status.pending_revision.as_ref().and(status.condition(UP_TO_DATE)).map(|it| &it.reason),
        offered.map(|it| &it.digest),
    ]);
    Digest::of(parts.to_string()).to_string()
}

/// The URL says nothing of a revision that may have come from an earlier URL.
fn version_of(component: &ObservedComponent, report: &StatusReport) -> Option<String> {
    let is_current = is_answered(component) && report.freshness == Some(Freshness::Current);
    let spec = component.spec.as_ref().ok().filter(|_| is_current);
    let in_url = spec.and_then(|spec| exact_version(&spec.source, ""));
    report.applied.as_ref()?.version.clone().or(in_url.map(Into::into))
}

fn because(state: State, condition: &Condition) -> StateWithCause {
    let lead =
        if condition.type_ == FETCHED { "the source gives no usable revision: " } else { "" };
    let is_held = condition.reason == Reason::Held;
    let message = if is_held { without_advice(&condition.message) } else { &condition.message };
    (state, Some(condition.reason.clone()), format!("{lead}{message}"))
}

fn judge_component(component: &ObservedComponent, report: &StatusReport) -> StateWithCause {
    let status = &component.status;
    let with_reason = |name, reasons: &[Reason]| {
        status.condition(name).filter(|it| reasons.iter().any(|reason| it.reason == *reason))
    };
    let unasked = status.condition(FETCHED).filter(|it| it.status == "Unknown");
    let fault = faults_in(status)
        .next()
        .or(unasked.filter(|it| it.reason != Reason::Fetching))
        .or(with_reason(READY, &[Reason::InternalError]))
        .or(with_reason(PRUNED, &[Reason::DeleteFailed]))
        .or(with_reason(DRIFTED, &[Reason::RepairFailed, Reason::Contested]));
    let wait = report.next_steps.iter().find_map(|step| match step {
        NextStep::ApproveRevision(_) => status.condition(UP_TO_DATE),
        NextStep::ApproveDeletions(_) => status.condition(PRUNED),
        _ => None,
    });
    let plain = |state, cause: &str| (state, None, cause.to_owned());
    let summary = report.summary.as_deref().unwrap_or_default();
    match &report.readiness {
        Readiness::Suspended => plain(State::Suspended, "nothing is applied, repaired or pruned"),
        _ if let Some(fault) = fault => because(State::Failed, fault),
        _ if let Some(hold) = automatic_rollback(component) => {
            let cause = format!("the source's revision did not become healthy: {}", hold.message);
            (State::Failed, Some(hold.reason.clone()), cause)
        }
        _ if let Some(wait) = wait => because(State::Waiting, wait),
        _ if report.deleted_at.is_some() => {
            let finalizers = report.finalizers.join(", ");
            plain(State::Progressing, &format!("being deleted, and waiting for {finalizers}"))
        }
        Readiness::NotAnswered | Readiness::Unknown => plain(State::Unknown, NOT_ANSWERED),
        Readiness::ReadyWithEarlierSpec => {
            plain(State::Progressing, "ready, but with an earlier spec")
        }
        Readiness::Ready => match (report.drift.as_ref(), status.condition(UP_TO_DATE)) {
            (Some(drift), _) => plain(State::Drifted, drift),
            (None, Some(hold)) => because(State::Ready, hold),
            (None, None) => plain(State::Ready, summary),
        },
        Readiness::NotReady(_) | Readiness::WritesFailed => status
            .condition(READY)
            .map_or(plain(State::Progressing, summary), |it| because(State::Progressing, it)),
    }
}

/// The hold on a revision that `rollbackOnFailure` has given up on. Nobody has looked at that failure yet.
fn automatic_rollback(component: &ObservedComponent) -> Option<&Condition> {
    let status = &component.status;
    let rejected = Digests::from(status.rejected_revision.as_ref()?);
    let entry = status.history.iter().skip(1).find(|entry| rejected.is_same(*entry))?;
    let is_automatic = component.revisions().rollback_on_failure && !entry.healthy;
    status.condition(UP_TO_DATE).filter(|hold| is_automatic && hold.reason == Reason::RolledBack)
}

fn judge_set(status: &ComponentSetStatus, report: &SetReport) -> StateWithCause {
    let pruned = status.condition(PRUNED).filter(|it| it.status == "False");
    let Some(ready) =
        status.condition(READY).filter(|_| report.readiness != Readiness::NotAnswered)
    else {
        return (State::Unknown, None, NOT_ANSWERED.into());
    };
    let is_wait = [Reason::RollingOut, Reason::NoEntries, Reason::Fetching, Reason::Suspended]
        .iter()
        .any(|reason| ready.reason == *reason);
    match pruned {
        _ if report.readiness == Readiness::Suspended => {
            (State::Suspended, None, "no member is created, changed or deleted".into())
        }
        _ if ready.status != "True" && !is_wait => because(State::Failed, ready),
        Some(held) if held.reason == Reason::Held => because(State::Waiting, held),
        Some(failure) => because(State::Failed, failure),
        None if is_wait => because(State::Progressing, ready),
        None => (State::Ready, None, ready.message.clone()),
    }
}

fn upstream_of(component: &ObservedComponent) -> Vec<Upstream> {
    let Ok(spec) = &component.spec else { return Vec::new() };
    let name = |namespace: &Option<String>, name: &str| ComponentName {
        namespace: namespace.as_ref().unwrap_or(&component.namespace).clone(),
        name: name.into(),
    };
    let dependencies = spec.depends_on.iter().map(|it| {
        let is_ours = it.api_version.as_ref().is_none_or(|it| it.starts_with("freshet.dev/"));
        Upstream {
            name: name(&it.namespace, &it.name),
            kind: it.kind.clone().filter(|kind| kind != "Component" || !is_ours),
            relation: Relation::Dependency,
        }
    });
    let followed = spec.revision.follow.iter().map(|it| Upstream {
        name: name(&it.namespace, &it.component),
        kind: None,
        relation: Relation::Promotion,
    });
    dependencies.chain(followed).collect()
}

#[cfg(test)]
mod tests;

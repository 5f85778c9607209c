//! What there is to know about one Component or ComponentSet from the object alone. No I/O.

use std::collections::BTreeMap;

use freshet_api::{ComponentSetStatus, ComponentStatus, HistoryEntry, UP_TO_DATE};
use freshet_lifecycle::{ObservedComponent, exact_version};
use freshet_proto::Digest;
use serde::Deserialize;
use serde_json::{Value, json};

use super::offers::{Offer, offers_for};
use super::stages::{Stage, stages_of};
use super::state::{State, judge_component, judge_set};
use crate::component::{ComponentName, is_answered};
use crate::digests::Digests;
use crate::history::republished;
use crate::session::name_of_set;
use crate::status::{Freshness, SetReport, StatusReport};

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
    /// The actions that make sense now, besides those that always do.
    pub offers: Vec<Offer>,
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

impl Summary {
    pub(super) fn of_component(object: &Value) -> Self {
        let component = ObservedComponent::new(object);
        let report = StatusReport::of_parsed(object, &component);
        let (state, reason, cause) = judge_component(&component, &report);
        let spec = component.spec.as_ref().ok();
        let secret = spec.and_then(|spec| Some(&*spec.kube_config.as_ref()?.secret_ref.name));
        let (history, offers) =
            (component.status.history.clone(), offers_for(&component, &report.next_steps));
        let detail = ComponentDetail {
            version: version_of(&component, &report),
            stages: stages_of(&component),
            republished: spec.map(|it| republished(&it.source, &history)).unwrap_or_default(),
            upstream: upstream_of(&component),
            history,
            report,
        };
        Self {
            name: ComponentName::of(&component),
            // Cluster API gives this suffix to the Secret of each cluster.
            cluster: secret.map(|name| name.strip_suffix("-kubeconfig").unwrap_or(name).into()),
            fingerprint: fingerprint_with(object, &component.status),
            detail: Detail::Component(detail.into()),
            offers,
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
        let is_held = report.held_prune.is_some() && state != State::Suspended;
        let text = |field: &str| set["metadata"][field].as_str().unwrap_or_default().to_owned();
        Self {
            name: name_of_set(set),
            uid: text("uid"),
            labels: BTreeMap::deserialize(&set["metadata"]["labels"]).unwrap_or_default(),
            cluster: None,
            offers: Vec::from_iter(is_held.then_some(Offer::ApproveDeletions)),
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
    fingerprint_with(object, &ComponentStatus::deserialize(&object["status"]).unwrap_or_default())
}

fn fingerprint_with(object: &Value, status: &ComponentStatus) -> String {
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

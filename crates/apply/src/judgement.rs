//! Judges one object that the caller has read, as an applier judges the objects that it watches.

use std::time::Duration;

use freshet_health::{Health, Inconclusive};
use freshet_manifest::{Object, ObjectId};
use jiff::Timestamp;
use serde_json::Value;

use crate::{Cluster, HealthPolicy, Resource};

pub(crate) const IGNORED: &str = "its health is ignored";
const NEVER_REPORTED: &str = "it has reported no status, and counts as healthy";
pub(crate) const AWAITS_CONSUMER: &str = "the claim will be bound when a pod uses it";
const AWAITS_STATUS: &str = "it has no status yet";

/// The verdict on one object.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Judgement {
    /// The verdict.
    pub health: Health,
    /// Why an object counts as healthy that has not shown it.
    pub note: Option<&'static str>,
    /// The time after which the object counts as healthy, if it has not reported by then.
    pub healthy_in: Option<Duration>,
}

/// Where to find an object's CRD or storage class.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Surroundings<'a> {
    /// In the object's cluster, with the process's own rights, as discovery is.
    Cluster(&'a Cluster),
    /// Among these objects.
    Objects(&'a [Object]),
}

impl Judgement {
    pub(crate) fn of(health: Health) -> Self {
        Self { health, note: None, healthy_in: None }
    }

    pub(crate) fn healthy_because(note: &'static str) -> Self {
        Self { note: Some(note), ..Self::of(Health::Current) }
    }

    /// The verdict on an object with no status, whose CRD declares conditions.
    pub(crate) fn unreported(wait_left: Duration) -> Self {
        if wait_left.is_zero() {
            return Self::healthy_because(NEVER_REPORTED);
        }
        Self { healthy_in: Some(wait_left), ..Self::of(Health::InProgress(AWAITS_STATUS.into())) }
    }
}

impl HealthPolicy {
    /// Judges `object`, which was read in the API version `version` of its group.
    pub async fn judge(
        &self,
        id: &ObjectId,
        version: &str,
        object: &Value,
        surroundings: Surroundings<'_>,
    ) -> Judgement {
        if self.ignores(id) {
            return Judgement::healthy_because(IGNORED);
        } else if let Some(rule) = self.rule_for(id) {
            return Judgement::of(rule.clone().judge(id, version, object.clone()).await);
        }
        match Inconclusive::of(&id.group, &id.kind, object) {
            Some(Inconclusive::NoStatus { created }) => {
                match surroundings.declares_conditions(id, version).await {
                    Some(false) => Judgement::of(Health::Current),
                    Some(true) if !self.was_healthy => Judgement::unreported(
                        Inconclusive::wait_left(created, self.status_wait(), Timestamp::now()),
                    ),
                    Some(true) | None => Judgement::healthy_because(NEVER_REPORTED),
                }
            }
            Some(Inconclusive::UnusedClaim { class })
                if surroundings.waits_for_consumer(&class).await =>
            {
                Judgement::healthy_because(AWAITS_CONSUMER)
            }
            _ => Judgement::of(Health::of(&id.group, &id.kind, object)),
        }
    }
}

impl Surroundings<'_> {
    /// `None` if the CRD is not among the objects.
    async fn declares_conditions(self, id: &ObjectId, version: &str) -> Option<bool> {
        match self {
            Self::Cluster(cluster) => {
                let api_version = format!("{}/{version}", id.group);
                Some(match cluster.resource_of(&api_version, &id.kind).await {
                    Ok(resource) => cluster.discovery.may_report_conditions(&resource).await,
                    Err(_) => true,
                })
            }
            Self::Objects(objects) => {
                let mut crds = objects.iter().filter(|it| it.id().is_crd()).map(Object::body);
                crds.find(|it| {
                    it["spec"]["group"] == id.group && it["spec"]["names"]["kind"] == id.kind
                })
                .map(|crd| Inconclusive::declares_conditions(crd, version))
            }
        }
    }

    async fn waits_for_consumer(self, class: &str) -> bool {
        match self {
            Self::Cluster(cluster) => {
                let class =
                    cluster.client().get(&Resource::STORAGE_CLASSES.object(None, class)).await;
                class.ok().flatten().is_some_and(|it: Value| Inconclusive::waits_for_consumer(&it))
            }
            Self::Objects(objects) => objects.iter().any(|it| {
                it.id().is("storage.k8s.io", "StorageClass")
                    && it.id().name == class
                    && Inconclusive::waits_for_consumer(it.body())
            }),
        }
    }
}

//! A small summary of a live object. Watches keep these summaries, and never whole objects.

use std::sync::Arc;

use freshet_health::{Health, Inconclusive, has_rolled_out, job_has_finished};
use freshet_manifest::ObjectId;
use jiff::Timestamp;
use serde_json::Value;

use crate::at_risk::AtRisk;
use crate::hash::Hash;
use crate::{Owner, managed_fields};

/// A live object's state at one resourceVersion.
#[derive(Debug, Clone, PartialEq)]
pub struct LiveSnapshot {
    /// The resourceVersion, or 0 if it is not a number.
    pub version: u64,
    pub state: Arc<LiveState>,
}

/// The parts of a live object that matter. A change that leaves these equal starts no pass.
#[derive(Debug, Clone, PartialEq)]
pub struct LiveState {
    pub uid: String,
    /// The UID in the owner mark.
    pub owner: Option<String>,
    /// The hash of our fields. If only the kind's metadata is watched, the hash of the UID and
    /// resourceVersion.
    pub fingerprint: Hash,
    /// The hash of the set of fields that were written by hand, with kubectl.
    pub manual_fields: Option<Hash>,
    pub health: Health,
    /// Set if another object may overrule `health`.
    pub inconclusive: Option<Box<Inconclusive>>,
    /// No pod of an earlier template is left.
    pub has_rolled_out: bool,
    pub deleting: bool,
    pub at_risk: Option<Arc<AtRisk>>,
    pub finished: bool,
    pub paused_until: Option<Timestamp>,
}

/// What the watches know about one object.
#[derive(Debug, Clone, PartialEq)]
pub enum LiveView {
    /// No watch is running, or the watch cannot be trusted.
    Unknown,
    /// The object does not exist, or has lost its owner label. A deleted Job comes with its last
    /// state.
    Absent(Option<Arc<LiveState>>),
    Present(Arc<LiveState>),
}

impl LiveState {
    /// Whether the two differ in nothing but Freshet's own verdict.
    pub fn is_same_but_for_health(&self, other: &Self) -> bool {
        let (health, inconclusive) = (other.health.clone(), other.inconclusive.clone());
        Self { health, inconclusive, ..self.clone() } == *other
    }
}

impl LiveState {
    /// Whether the object is a Job that has completed.
    pub(crate) fn has_succeeded(&self) -> bool {
        self.finished && self.health == Health::Current
    }
}

impl LiveView {
    /// The end of the object's pause, if that is after `time`.
    pub fn paused_until(&self, time: Timestamp) -> Option<Timestamp> {
        let Self::Present(state) = self else { return None };
        state.paused_until.filter(|until| *until > time)
    }
}

/// Whether only the kind's metadata is watched. This keeps large or secret data out of the watch,
/// and costs one read whenever someone else changes an object.
pub fn is_watched_by_metadata(group: &str, kind: &str) -> bool {
    group.is_empty() && matches!(kind, "Secret" | "ConfigMap")
}

pub fn version_of(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().and_then(|text| text.parse().ok()).unwrap_or(0)
}

pub fn refuse_if_paused(live: &Value) -> Result<(), crate::Failure> {
    let until = paused_until(live).filter(|until| *until > Timestamp::now());
    until.map_or(Ok(()), |until| Err(crate::Failure::paused(until)))
}

fn paused_until(object: &Value) -> Option<Timestamp> {
    object["metadata"]["annotations"]["freshet.dev/pause-until"].as_str()?.parse().ok()
}

impl LiveSnapshot {
    pub fn of(id @ ObjectId { group, kind, .. }: &ObjectId, live: &Value) -> Self {
        let metadata = &live["metadata"];
        let state = LiveState {
            uid: metadata["uid"].as_str().unwrap_or_default().into(),
            owner: Owner::of(live).map(|owner| owner.uid),
            fingerprint: if is_watched_by_metadata(group, kind) {
                Hash::of(format!("{}{}", metadata["uid"], metadata["resourceVersion"]).as_bytes())
            } else {
                managed_fields::fingerprint(live, &[])
            },
            manual_fields: managed_fields::manual_fingerprint(live),
            health: Health::of(group, kind, live),
            inconclusive: Inconclusive::of(group, kind, live).map(Box::new),
            has_rolled_out: has_rolled_out(group, kind, live),
            deleting: metadata["deletionTimestamp"].is_string(),
            at_risk: AtRisk::of(id, live),
            finished: kind == "Job" && job_has_finished(live),
            paused_until: paused_until(live),
        };
        Self { version: version_of(live), state: state.into() }
    }
}

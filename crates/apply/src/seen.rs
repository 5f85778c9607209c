//! A live object, reduced to what is needed of it, so that none is held.

use freshet_manifest::{Health, ObjectId, job_has_finished};
use jiff::Timestamp;
use serde_json::Value;

use crate::hash::Hash;
use crate::{Owner, fields};

#[derive(Debug, Clone, PartialEq)]
pub struct Seen {
    /// The resourceVersion, or 0 where that is no number.
    pub version: u64,
    pub state: State,
}

/// What a change must touch to be worth a look.
#[derive(Debug, Clone, PartialEq)]
pub struct State {
    pub uid: String,
    pub owner: Option<String>,
    /// Of our fields. For a kind of which only metadata is watched, of the resourceVersion.
    pub fingerprint: Hash,
    /// Of the fields that people own.
    pub people: Option<Hash>,
    pub health: Health,
    pub deleting: bool,
    pub finished: bool,
    pub paused_until: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum View {
    /// No watch can tell.
    Unknown,
    /// With how it was last seen, if it was.
    Absent(Option<State>),
    Present(State),
}

impl View {
    /// The end of a pause that lasts beyond `time`.
    pub fn paused_until(&self, time: Timestamp) -> Option<Timestamp> {
        let Self::Present(state) = self else { return None };
        state.paused_until.filter(|until| *until > time)
    }
}

/// Their contents stay off the wire, at the price of one read for each change by another.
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

impl Seen {
    pub fn of(ObjectId { group, kind, .. }: &ObjectId, live: &Value) -> Self {
        let metadata = &live["metadata"];
        let state = State {
            uid: metadata["uid"].as_str().unwrap_or_default().into(),
            owner: Owner::of(live).map(|owner| owner.uid),
            fingerprint: if is_watched_by_metadata(group, kind) {
                Hash::of(format!("{}{}", metadata["uid"], metadata["resourceVersion"]).as_bytes())
            } else {
                fields::fingerprint(live, &[])
            },
            people: fields::people_fingerprint(live),
            health: Health::of(group, kind, live),
            deleting: metadata["deletionTimestamp"].is_string(),
            finished: kind == "Job" && job_has_finished(live),
            paused_until: paused_until(live),
        };
        Self { version: version_of(live), state }
    }
}

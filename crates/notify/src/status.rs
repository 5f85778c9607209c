//! Derives a Notifier's status from the entries of all shards.

use freshet_api::{NotifierShard, NotifierStatus, READY};
use freshet_reason::Reason;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

/// `shown` with another entry for the shard `name`, or without one.
///
/// Entries of an earlier generation do not count for `Ready`, because their shards may no longer run.
pub fn with_shard(
    shown: &NotifierStatus,
    name: &str,
    entry: Option<NotifierShard>,
    generation: i64,
    now: Timestamp,
) -> NotifierStatus {
    let others = shown.shards.iter().filter(|it| it.name != name).cloned();
    let mut shards: Vec<_> = others.chain(entry).collect();
    shards.sort_by(|a, b| a.name.cmp(&b.name));
    let current = shards.iter().filter(|it| it.observed_generation == generation);
    let (status, reason, message) = match current.min_by_key(|it| it.reason == Reason::Ready) {
        Some(it) if it.reason == Reason::Ready => ("True", &*it.reason, &*it.message),
        Some(it) => ("False", &*it.reason, &*it.message),
        None => ("Unknown", Reason::NotChecked.as_str(), "the namespace has no Component"),
    };
    let before = shown.conditions.iter().find(|it| it.type_ == READY && it.status == status);
    let ready = Condition {
        type_: READY.into(),
        status: status.into(),
        reason: reason.into(),
        message: message.into(),
        observed_generation: Some(generation),
        last_transition_time: before.map_or(Time(now), |it| it.last_transition_time.clone()),
    };
    NotifierStatus { observed_generation: Some(generation), conditions: vec![ready], shards }
}

//! Whether the members whose entries are gone are deleted.

use freshet_api::{HeldPrune, PRUNED};
use serde_json::Value;

use crate::fleet::Fleet;
use crate::live::LiveMember;
use crate::member::{Member, short_hash};

const DEFAULT_MAX_PERCENT: u8 = 50;

#[derive(Debug, PartialEq)]
pub(crate) enum Pruning {
    /// The members stay, for this reason.
    Keep(&'static str),
    /// More than this percentage of the members would go.
    Hold(HeldPrune, u8),
    Delete,
}

pub(crate) fn decide(fleet: Fleet<'_>, members: &[Member], left_over: &[&LiveMember]) -> Pruning {
    let Some(rules) = fleet.spec.prune.as_ref().filter(|it| it.enabled) else {
        return Pruning::Keep("spec.prune.enabled is not set");
    };
    // The entry that cannot be read may be that of a member.
    if members.iter().any(|it| it.component.is_err()) {
        return Pruning::Keep("an entry gives no Component");
    }
    // New members do not count, also once they run. Otherwise, replacing all entries would pass as
    // deleting half of them.
    let held = fleet.shown.condition(PRUNED).filter(|_| fleet.shown.held_prune.is_some());
    let staying = members.iter().filter_map(|it| fleet.live.get(&it.name)).filter(|it| {
        it.component.status.applied_revision.is_some()
            && it.component.deleted_at.is_none()
            && held.is_none_or(|held| it.created_at < Some(held.last_transition_time.0))
    });
    let all = staying.count() + left_over.len();
    let limit = rules.max_percent.unwrap_or(DEFAULT_MAX_PERCENT);
    let id = short_hash(&left_over.iter().map(|it| &*it.component.uid).collect::<Value>());
    if left_over.len() * 100 <= all * usize::from(limit) || fleet.approved_prune == Some(&id) {
        return Pruning::Delete;
    }
    Pruning::Hold(HeldPrune { id, objects: left_over.len().try_into().unwrap_or(i64::MAX) }, limit)
}

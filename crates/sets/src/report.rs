//! The status of a set. The same members always give the same status.

use freshet_api::{ComponentSetStatus, PRUNED, READY, WaveTemplate};
use freshet_reason::{Fault, Reason};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde_json::json;

use crate::fleet::Fleet;
use crate::live::LiveMember;
use crate::member::short_hash;
use crate::progress::{DONE, FAILED, VERIFYING, WaveProgress};
use crate::prune::Pruning;

const MAX_LEFT_OVER: usize = 200;
const MAX_NAMED: usize = 10;
/// The present template, and those that members still have.
const MAX_TEMPLATES: usize = 4;
const MAX_MESSAGE_CHARS: usize = 2048;
const MAX_SUMMARY_CHARS: usize = 160;

pub(crate) fn status(
    fleet: Fleet<'_>,
    progress: Vec<WaveProgress>,
    left_over: &[&LiveMember],
    pruning: &Pruning,
) -> ComponentSetStatus {
    let refused = progress.iter().position(|it| it.has_refusal);
    let mut waves: Vec<_> = progress.into_iter().map(|it| it.status).collect();
    // `healthyFor` matters only while a later wave waits for it.
    for wave in waves.iter_mut().rev().take_while(|it| it.state == DONE || it.state == VERIFYING) {
        if wave.until.take().is_some() {
            (wave.state, wave.message) = (DONE.into(), None);
        }
    }
    let members = waves.iter().map(|it| it.members).sum();
    // No member's own status shows a refusal, so that comes first.
    let failed = refused.or_else(|| waves.iter().position(|it| it.state == FAILED));
    let (reason, message) = match failed.or_else(|| waves.iter().position(|it| it.state != DONE)) {
        _ if fleet.spec.suspend => (Reason::Suspended, "the set is suspended".into()),
        _ if members == 0 => (Reason::NoEntries, "the generator gives no entries".into()),
        Some(at) => {
            let reason = match (refused, failed) {
                (Some(_), _) => Reason::MemberRefused,
                (None, Some(_)) => Reason::WaveFailed,
                (None, None) => Reason::RollingOut,
            };
            let why = waves[at].message.as_deref().unwrap_or_default();
            (reason, format!("wave {} of {}: {why}", at + 1, waves.len()))
        }
        None if members == 1 => (Reason::Ready, "the member is up to date and healthy".into()),
        None => (Reason::Ready, format!("all {members} members are up to date and healthy")),
    };
    let condition = |name, is_true, reason, message: &str| {
        condition(
            fleet.shown,
            (name, is_true),
            &Fault::new(reason, message),
            fleet.generation,
            fleet.now,
        )
    };
    let ready = condition(READY, reason == Reason::Ready, reason, &message);

    let names: Vec<_> = left_over.iter().map(|it| it.name().to_owned()).collect();
    let more = Some(names.len().saturating_sub(MAX_NAMED)).filter(|it| *it > 0);
    let more = more.map(|it| format!(" and {it} more")).unwrap_or_default();
    let named = names[..names.len().min(MAX_NAMED)].join(", ") + &more;
    let refusal = names.iter().find_map(|name| Some((name, fleet.refused.get(name)?)));
    let pruned = match (pruning, refusal) {
        (Pruning::Keep(why), _) if !names.is_empty() => {
            let message = format!("these members have no entry, and stay because {why}: {named}");
            condition(PRUNED, true, Reason::Kept, &message)
        }
        (Pruning::Hold(held, limit), _) => {
            let message = format!(
                "more than {limit}% of the members would be deleted. To approve, annotate the \
                 ComponentSet with freshet.dev/approve-prune={}. Members to delete: {named}",
                held.id
            );
            condition(PRUNED, false, Reason::Held, &message)
        }
        (_, Some((name, why))) => {
            condition(PRUNED, false, Reason::DeleteFailed, &format!("{name}: {why}"))
        }
        _ => condition(PRUNED, true, Reason::Pruned, "nothing waits to be deleted"),
    };
    let shows_pruning = pruned.status == "False" && failed.is_none();
    ComponentSetStatus {
        observed_generation: Some(fleet.generation),
        summary: Some(summary(if shows_pruning { &pruned } else { &ready })),
        members,
        waves,
        left_over: names.into_iter().take(MAX_LEFT_OVER).collect(),
        held_prune: if let Pruning::Hold(held, _) = pruning { Some(held.clone()) } else { None },
        templates: templates(fleet),
        conditions: vec![pruned, ready],
    }
}

/// The status of a set whose spec or generator has failed. Its members stay as they are.
pub fn failed_status(
    shown: &ComponentSetStatus,
    fault: &Fault,
    generation: i64,
    now: Timestamp,
) -> ComponentSetStatus {
    let ready = condition(shown, (READY, false), fault, generation, now);
    ComponentSetStatus {
        observed_generation: Some(generation),
        summary: Some(summary(&ready)),
        conditions: shown.condition(PRUNED).cloned().into_iter().chain([ready]).collect(),
        ..shown.clone()
    }
}

fn summary(condition: &Condition) -> String {
    condition.message.chars().take(MAX_SUMMARY_CHARS).collect()
}

fn condition(
    shown: &ComponentSetStatus,
    (name, is_true): (&str, bool),
    cause: &Fault,
    generation: i64,
    now: Timestamp,
) -> Condition {
    let status = if is_true { "True" } else { "False" };
    let before = shown.condition(name).filter(|it| it.status == status);
    let now = Time(Timestamp::from_second(now.as_second()).unwrap_or(now));
    Condition {
        type_: name.into(),
        status: status.into(),
        reason: cause.reason.to_string(),
        message: cause.message.chars().take(MAX_MESSAGE_CHARS).collect(),
        observed_generation: Some(generation),
        last_transition_time: before.map_or(now, |it| it.last_transition_time.clone()),
    }
}

/// Without waves, every member has the present template.
fn templates(fleet: Fleet<'_>) -> Vec<WaveTemplate> {
    if fleet.spec.rollout.as_ref().is_none_or(|it| it.waves.is_empty()) {
        return Vec::new();
    }
    let template = fleet.spec.template.clone();
    let present = WaveTemplate { id: short_hash(&json!(template)), template };
    let is_in_use = |known: &&WaveTemplate| {
        known.id != present.id && fleet.live.values().any(|it| it.template() == known.id)
    };
    let earlier: Vec<_> = fleet.shown.templates.iter().filter(is_in_use).cloned().collect();
    // The last waves have the oldest, and keep them longest.
    earlier.into_iter().take(MAX_TEMPLATES - 1).chain([present]).collect()
}

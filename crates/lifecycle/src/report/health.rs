//! What the objects make of the condition `Healthy`.

use freshet_apply::ObjectStatuses;
use freshet_health::Health;
use freshet_reason::Reason;
use freshet_render::Revision;

use super::conditions::{Verdict, pairs};
use crate::state::HealthClock;

pub fn healthy(statuses: &ObjectStatuses, current: &Revision, clock: HealthClock) -> Verdict {
    let mut failed = Vec::new();
    let mut waiting = Vec::new();
    for (id, health) in &statuses.unhealthy {
        match health {
            Health::Failed(why) => failed.push((id.clone(), why)),
            Health::InProgress(why) => waiting.push((id.clone(), why)),
            Health::Current => {}
        }
    }
    let digest = current.short();
    if !failed.is_empty() {
        Verdict::new(false, Reason::Unhealthy, format!("{digest} has failed: {}", pairs(&failed)))
    } else if waiting.is_empty() {
        Verdict::new(true, Reason::Healthy, all_healthy(statuses))
    } else if clock == HealthClock::Overdue {
        let message =
            format!("{digest} did not become healthy within the timeout: {}", pairs(&waiting));
        Verdict::new(false, Reason::Timeout, message)
    } else {
        Verdict::unknown(
            Reason::Progressing,
            format!("{digest} is waiting for {}", pairs(&waiting)),
        )
    }
}

/// A rule can be invalid here only if it judges no object.
fn all_healthy(statuses: &ObjectStatuses) -> String {
    let notes = Some(&statuses.health_notes).filter(|it| !it.is_empty()).map(|it| pairs(it));
    let parts = ["every object is healthy".to_owned()].into_iter();
    parts.chain(statuses.invalid_rules.iter().cloned()).chain(notes).collect::<Vec<_>>().join("; ")
}

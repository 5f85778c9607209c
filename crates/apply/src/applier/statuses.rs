//! Reports on the desired objects from the watches and the inventory, with no request.

use freshet_health::Health;
use freshet_reason::Reason;
use tokio::time::Instant;

use super::Applier;
use super::health::NOT_JUDGED;
use crate::inventory::join_by_id;
use crate::live::LiveView;
use crate::{Drift, Failure, Inventory, ObjectStatuses};

impl Applier {
    /// Which objects have failed, drifted, are unhealthy or are paused. Makes no request.
    pub fn statuses(&self, inventory: &Inventory) -> ObjectStatuses {
        let is_partial = self
            .kinds
            .iter()
            .filter_map(|kind| kind.watch.as_ref())
            .any(|watch| watch.is_starting());
        let mut statuses = ObjectStatuses {
            failed: self.duplicates.clone(),
            awaits_restore: self.restore_wait.wake_at().is_some(),
            ..ObjectStatuses::default()
        };
        statuses.invalid_rules.clone_from(&self.health.mistakes);
        for pair in join_by_id(&self.objects, &inventory.0) {
            let (Some((id, tracked)), entry) = pair.map_right(|(_, entry)| entry).left_and_right()
            else {
                continue;
            };
            if self.has_no_status(tracked, entry) {
                continue;
            }
            if tracked.is_left {
                let failure = tracked.failure().cloned();
                let failure = failure.or_else(|| tracked.memory.drift.as_ref().map(reported));
                if let Some(failure) = failure {
                    statuses.drifted.push((id.clone(), failure));
                }
                continue;
            }
            statuses.paused.extend(tracked.paused_until.map(|until| (id.clone(), until)));
            let failure = tracked
                .paused_until
                .filter(|_| tracked.is_blocked_by_pause || tracked.memory.drift.is_some())
                .map(Failure::paused)
                .or_else(|| tracked.failure().cloned());
            if entry.is_none_or(|entry| entry.sent != Some(tracked.desired.hash)) {
                statuses
                    .failed
                    .extend(failure.map(|failure| tracked.desired.failed(id.clone(), failure)));
                statuses.unhealthy.push((id.clone(), Health::InProgress("not applied yet".into())));
                continue;
            }
            let contested_drift = tracked.memory.contested_drift(Instant::now()).map(|drift| {
                Failure::with_reason(
                    Reason::Contested,
                    format!(
                        "the object keeps being changed, so Freshet repairs it less often: {drift}"
                    ),
                )
            });
            let reported = tracked.memory.drift.as_ref().map(reported);
            statuses
                .drifted
                .extend(failure.or(contested_drift).or(reported).map(|drift| (id.clone(), drift)));
            statuses.is_partial |= is_partial && tracked.view(id, &self.kinds) == LiveView::Unknown;
            let judgement = self.judgement_of(id, tracked, entry);
            statuses.is_partial |= judgement.is_none();
            let note = judgement.as_ref().and_then(|it| it.note);
            statuses.health_notes.extend(note.map(|note| (id.clone(), note)));
            let health = judgement.map_or(NOT_JUDGED, |it| it.health);
            statuses.unhealthy.extend((health != Health::Current).then(|| (id.clone(), health)));
        }
        statuses
    }
}

fn reported(drift: &Drift) -> Failure {
    Failure::with_reason(Reason::Reported, drift.to_string())
}

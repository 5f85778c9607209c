//! How the wanted objects stand, from what is already known.

use freshet_manifest::Health;
use freshet_reason::Reason;
use tokio::time::Instant;

use super::Applier;
use crate::inventory::beside;
use crate::seen::View;
use crate::{Failure, Inventory, ObjectStatuses};

impl Applier {
    pub fn statuses(&self, inventory: &Inventory) -> ObjectStatuses {
        let is_partial = self
            .kinds
            .iter()
            .filter_map(|kind| kind.watch.as_ref())
            .any(|watch| watch.is_starting());
        let mut survey =
            ObjectStatuses { failed: self.duplicates.clone(), ..ObjectStatuses::default() };
        for pair in beside(&self.slots, &inventory.0) {
            let (Some((id, slot)), entry) = pair.map_right(|(_, entry)| entry).left_and_right()
            else {
                continue;
            };
            survey.paused.extend(slot.paused_until.map(|until| (id.clone(), until)));
            let failure = slot
                .paused_until
                .filter(|_| slot.is_held_up || slot.memo.drift.is_some())
                .map(Failure::paused)
                .or_else(|| slot.failure().cloned());
            if entry.is_none_or(|entry| entry.sent != Some(slot.wanted.hash)) {
                survey
                    .failed
                    .extend(failure.map(|failure| slot.wanted.failed(id.clone(), failure)));
                survey.unhealthy.push((id.clone(), Health::InProgress("it is not written")));
                continue;
            }
            let contest = slot.memo.contest(Instant::now()).map(|drift| {
                Failure::with_reason(Reason::Contested, format!("repairs are slowed: {drift}"))
            });
            let reported = slot
                .memo
                .drift
                .as_ref()
                .map(|drift| Failure::with_reason(Reason::Reported, drift.to_string()));
            survey
                .drifted
                .extend(failure.or(contest).or(reported).map(|drift| (id.clone(), drift)));
            let health = match slot.view(id, &self.kinds) {
                View::Present(state) => state.health,
                View::Absent(_) if entry.is_some_and(|entry| entry.failed) => {
                    Health::Failed("it has failed")
                }
                View::Absent(_) if slot.wanted.expires => Health::Current,
                View::Absent(_) => Health::InProgress("it does not exist"),
                View::Unknown => {
                    survey.is_partial |= is_partial;
                    Health::InProgress("it cannot be watched")
                }
            };
            survey.unhealthy.extend((health != Health::Current).then(|| (id.clone(), health)));
        }
        survey
    }
}

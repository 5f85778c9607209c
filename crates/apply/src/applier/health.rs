//! Judges the written objects by the owner's rules.

use freshet_health::Health;
use freshet_manifest::ObjectId;
use tokio::time::Instant;

use super::{Applier, TrackedObject};
use crate::inventory::Entry;
use crate::live::LiveView;
use crate::{HealthPolicy, Inventory};

/// What judging remembers between passes.
#[derive(Default)]
pub(super) struct HealthTracker {
    policy: HealthPolicy,
}

impl HealthTracker {
    /// When a verdict changes by time alone.
    pub fn wake_at(&self) -> Option<Instant> {
        None
    }
}

impl Applier {
    /// Sets how the objects are judged.
    pub fn set_health_policy(&mut self, policy: HealthPolicy) {
        self.health.policy = policy;
    }

    /// Reads what [`Self::health_of`] needs and no watch has. It runs before and after the writes.
    pub(super) async fn prepare_health(&mut self, _inventory: &Inventory) {}

    /// The verdict on an object whose content is written. Makes no request.
    pub(super) fn health_of(
        &self,
        id: &ObjectId,
        tracked: &TrackedObject,
        entry: Option<&Entry>,
    ) -> Health {
        match tracked.view(id, &self.kinds) {
            LiveView::Present(state) => state.health,
            LiveView::Absent(_) if entry.is_some_and(|entry| entry.failed) => {
                Health::Failed("the object has failed".into())
            }
            LiveView::Absent(_) if tracked.desired.expires => Health::Current,
            LiveView::Absent(_) => Health::InProgress("the object does not exist".into()),
            LiveView::Unknown => Health::InProgress("Freshet cannot watch the object".into()),
        }
    }
}

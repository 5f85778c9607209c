//! Holds back the new content of a wave until all lower waves are written and healthy.
//!
//! Nothing is stored: each plan finds the first wave that is not done. Repairs never wait.

use freshet_health::Health;

use super::Applier;
use crate::Inventory;
use crate::inventory::join_by_id;

/// How far the waves of a bundle have come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WaveProgress {
    /// The first wave whose new content the last plan held back.
    pub waiting: Option<i32>,
    /// The first wave with an object that is not written or not healthy. It is known only if the
    /// bundle has several waves, or a last wave is set.
    pub unfinished: Option<i32>,
    /// Whether another plan would write the waiting wave.
    pub can_go_on: bool,
}

impl Applier {
    /// Holds back the new content of all waves after this one.
    pub fn set_last_wave(&mut self, wave: Option<i32>) {
        self.last_wave = wave;
    }

    /// How far the waves have come. Makes no request.
    pub fn waves(&self, inventory: &Inventory) -> WaveProgress {
        let waiting = self.objects.values().filter(|tracked| tracked.awaits_wave);
        let waiting = waiting.map(|tracked| tracked.desired.directives.wave).min();
        let unfinished = self.first_unfinished_wave(inventory);
        let can_go_on = waiting.is_some_and(|wave| wave <= self.open_wave(unfinished));
        WaveProgress { waiting, unfinished, can_go_on }
    }

    /// The last wave that may be written.
    pub(super) fn open_wave(&self, unfinished: Option<i32>) -> i32 {
        unfinished.into_iter().chain(self.last_wave).min().unwrap_or(i32::MAX)
    }

    pub(super) fn first_unfinished_wave(&self, inventory: &Inventory) -> Option<i32> {
        let mut waves = self.objects.values().map(|tracked| tracked.desired.directives.wave);
        let first = waves.next()?;
        if self.last_wave.is_none() && waves.all(|wave| wave == first) {
            return None;
        }
        let unfinished = join_by_id(&self.objects, &inventory.0).filter_map(|pair| {
            let (tracked, entry) = pair.map_right(|(_, entry)| entry).left_and_right();
            let (id, tracked) = tracked.filter(|(_, it)| !self.crds.skips(&it.desired.id))?;
            let is_done = entry.is_some_and(|it| {
                it.left.is_some()
                    || it.is_left_alone(tracked.desired.hash)
                    || it.sent == Some(tracked.desired.hash)
                        && self.health_of(id, tracked, entry) == Health::Current
            });
            (!is_done).then_some(tracked.desired.directives.wave)
        });
        unfinished.min()
    }
}

//! What is remembered about one object between passes: the last write, inspection, failure and
//! repairs.
//!
//! None of it is stored. Losing it costs a few requests, and is always safe. When something keeps
//! reverting our repairs, they are slowed down after the first ten.

use std::time::Duration;

use freshet_service::Backoff;
use tokio::time::Instant;

use crate::Failure;
use crate::change::Drift;
use crate::client::{Account, Charge, footprint};
use crate::failure::backoff_for;
use crate::hash::Hash;
use crate::live::{LiveSnapshot, LiveView};

const FIRST_REPAIR_DELAY: Duration = Duration::from_secs(2);
/// This many repairs in a row happen without delay.
const QUICK_REPAIRS: u32 = 10;
/// A streak of repairs ends once no repair was needed for this long.
const STREAK_ENDS_AFTER: Duration = Duration::from_mins(1);
const LONGEST_REPAIR_DELAY: Duration = Duration::from_mins(5);

/// The hashes of our fields and of the manually written fields. `None` for an absent object.
type FieldHashes = Option<(Hash, Option<Hash>)>;

#[derive(Default)]
pub struct ObjectMemory {
    /// The server's response to our last write.
    pub written: Option<LiveSnapshot>,
    /// Drift that was found and not repaired.
    pub drift: Option<Drift>,
    /// The object is from a chart's `crds/` folder, and was left as it is for another Component.
    pub is_left_to_peer: bool,
    /// For an object that is not ours and is not written now. `None` until it has been read.
    pub has_other_owner: Option<bool>,
    inspected: Option<FieldHashes>,
    failed_write: Option<Box<FailedWrite>>,
    streak: Option<Box<RepairStreak>>,
    charge: Charge,
}

struct FailedWrite {
    /// The content that failed. Other content does not wait for the retry.
    hash: Hash,
    failure: Failure,
    /// `None` if no timer retries a failure of this reason.
    retry_at: Option<Instant>,
    backoff: Option<Backoff>,
}

/// Repairs of one object that follow each other closely.
struct RepairStreak {
    repairs: u32,
    /// The next repair waits until this time.
    next_repair_at: Instant,
    last: Drift,
}

fn field_hashes(view: &LiveView) -> FieldHashes {
    match view {
        LiveView::Present(state) => Some((state.fingerprint, state.manual_fields)),
        LiveView::Absent(_) | LiveView::Unknown => None,
    }
}

impl ObjectMemory {
    /// Charges what is kept of the server's answers. Call it after each write or inspection.
    pub fn charge_to(&mut self, account: &Account) {
        let failure = self.failed_write.as_ref().map(|it| &it.failure);
        let repaired = self.streak.as_ref().map(|it| &it.last);
        self.charge =
            account.charge(|| footprint(&(&self.written, &self.drift, failure, repaired)));
    }

    pub fn has_inspected(&self, view: &LiveView) -> bool {
        self.inspected == Some(field_hashes(view))
    }

    pub fn is_waiting(&self, hash: Hash, is_repair: bool, now: Instant) -> bool {
        self.failed_write.as_ref().is_some_and(|failed_write| {
            failed_write.hash == hash && failed_write.retry_at.is_none_or(|at| now < at)
        }) || is_repair && self.streak.as_ref().is_some_and(|streak| now < streak.next_repair_at)
    }

    pub fn failure(&self, hash: Hash) -> Option<&Failure> {
        self.failed_write
            .as_ref()
            .filter(|failed_write| failed_write.hash == hash)
            .map(|failed_write| &failed_write.failure)
    }

    /// The latest drift, while repairs are being slowed.
    pub fn contested_drift(&self, now: Instant) -> Option<&Drift> {
        self.streak
            .as_ref()
            .filter(|streak| {
                streak.repairs >= QUICK_REPAIRS && now < streak.next_repair_at + STREAK_ENDS_AFTER
            })
            .map(|streak| &streak.last)
    }

    /// The first time after `since` at which a retry or a slowed repair is due, or a streak ends.
    pub fn wake_at(&self, since: Instant) -> Option<Instant> {
        let streak =
            self.streak.iter().filter(|streak| streak.repairs >= QUICK_REPAIRS).flat_map(
                |streak| [streak.next_repair_at, streak.next_repair_at + STREAK_ENDS_AFTER],
            );
        streak
            .chain(self.failed_write.as_ref().and_then(|failed_write| failed_write.retry_at))
            .filter(|at| *at > since)
            .min()
    }

    pub fn retry_now(&mut self, now: Instant) {
        if let Some(failed_write) = &mut self.failed_write {
            failed_write.retry_at = Some(now);
            failed_write.backoff.iter_mut().for_each(Backoff::reset);
        }
    }

    /// Forgets the last inspection and the repair streak, because the policy or the pause has
    /// changed.
    pub fn reset_drift_checks(&mut self) {
        self.inspected = None;
        self.streak = None;
    }

    /// Has the next pass inspect the object again.
    pub fn forget_inspection(&mut self) {
        self.inspected = None;
    }

    pub fn on_intact(&mut self) {
        self.is_left_to_peer = false;
        self.failed_write = None;
        self.drift = None;
        self.inspected = None;
    }

    pub fn on_inspected(&mut self, view: &LiveView, drift: Option<Drift>) {
        self.failed_write = None;
        self.drift = drift;
        self.inspected = Some(field_hashes(view));
    }

    /// Counts a repair. Returns true for the first ten of a streak, which are each reported.
    pub fn on_repaired(&mut self, drift: &Drift, now: Instant) -> bool {
        let before = self
            .streak
            .take()
            .filter(|streak| now < streak.next_repair_at + STREAK_ENDS_AFTER)
            .map_or(0, |streak| streak.repairs);
        let repairs = before.saturating_add(1);
        let delay = repairs
            .checked_sub(QUICK_REPAIRS)
            .map(|over| (FIRST_REPAIR_DELAY * (1 << over.min(10))).min(LONGEST_REPAIR_DELAY));
        self.streak = Some(Box::new(RepairStreak {
            repairs,
            next_repair_at: now + delay.unwrap_or_default(),
            last: drift.clone(),
        }));
        repairs <= QUICK_REPAIRS
    }

    /// Records a failure and schedules the retry. Returns true if the failure is new, and so worth
    /// logging.
    ///
    /// When a manifest has several mistakes, the server names a random one each time. So the first
    /// message of a permanent failure is kept.
    pub fn on_failed(&mut self, hash: Hash, failure: Failure, now: Instant) -> bool {
        let reason = failure.typed_reason();
        let earlier = self
            .failed_write
            .take()
            .filter(|earlier| earlier.hash == hash && earlier.failure.typed_reason() == reason);
        let is_new = earlier
            .as_ref()
            .is_none_or(|earlier| !failure.is_permanent() && earlier.failure != failure);
        let (failure, mut backoff) = match earlier {
            Some(earlier) => (if is_new { failure } else { earlier.failure }, earlier.backoff),
            None => (failure, backoff_for(reason)),
        };
        let retry_at = backoff.as_mut().map(|backoff| now + backoff.next_delay());
        self.failed_write = Some(Box::new(FailedWrite { hash, failure, retry_at, backoff }));
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repairs_are_slowed_after_ten_until_one_has_lasted() {
        let mut memory = ObjectMemory::default();
        let now = Instant::now();
        let hash = Hash::of(b"content");
        for _ in 0..10 {
            assert!(!memory.is_waiting(hash, true, now) && memory.contested_drift(now).is_none());
            memory.on_repaired(&Drift::Deleted, now);
        }
        assert!(memory.is_waiting(hash, true, now) && memory.contested_drift(now).is_some());
        assert!(!memory.is_waiting(hash, false, now), "new content does not wait");
        assert!(memory.contested_drift(now + Duration::from_mins(2)).is_none());
    }
}

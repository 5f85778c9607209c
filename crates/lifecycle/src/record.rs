//! How the state follows the record: what is done when it is loaded, and when it cannot be used.
//!
//! | The record | Then |
//! |---|---|
//! | Cannot be read | Nothing is done until a retry |
//! | Cannot be written | The current revision is repaired and pruned. No revision begins, and no hook starts |
//! | Refuses a revision that has just begun | It is loaded again, so the revision before is the current one |
//! | Is gone | See `lost.rs` |

use freshet_reason::{Fault, Reason};

use crate::observation::{Now, Observation, Signal};
use crate::state::{CurrentObjects, HealthClock, Pass, Rechecks, RecordState, State};
use crate::stored::Stored;
use crate::timer::{Setback, Trigger};

impl State {
    /// At the start of a pass, once the timers have fired.
    pub(crate) fn retry_record(&mut self, observation: &Observation) {
        let has = |signal| observation.signals.contains(&signal);
        let may_load = has(Signal::RecordArrived)
            || !self.setbacks.record.as_ref().is_some_and(Setback::stands);
        let may_write = self.setbacks.write.is_some() && self.unwritable().is_none();
        match self.record {
            RecordState::Failed { generation }
                if may_load || generation != observation.component.generation =>
            {
                self.record = RecordState::Unread;
            }
            RecordState::Lost(_) if has(Signal::RecordArrived) || has(Signal::Refreshed) => {
                self.record = RecordState::Unread;
            }
            RecordState::Open if has(Signal::RecordDeleted) || may_write => {
                self.record = RecordState::InDoubt;
            }
            _ => {}
        }
    }

    pub(crate) fn on_record_loaded(
        &mut self,
        stored: Stored,
        is_copy: bool,
        observation: &Observation,
    ) {
        if let (HealthClock::Stopped, Some(entry)) = (self.health_clock, stored.history.newest()) {
            self.health_clock = HealthClock::resume(&observation.component.status, entry);
        }
        self.stored = stored;
        self.resume_following(&observation.component.status);
        self.record = RecordState::Open;
        self.wait_if_outdated(&observation.component, is_copy);
    }

    /// The setback stays until the end of the pass, so that another failure lengthens the delay.
    pub(crate) fn on_record_checked(&mut self) {
        self.record = RecordState::Open;
        let waiting = self.setbacks.revisions.iter_mut().map(|(_, setback)| setback);
        let waiting = waiting.filter(|it| it.fault.reason == Reason::RecordUnavailable);
        waiting
            .chain(&mut self.setbacks.write)
            .for_each(|setback| setback.fire(Trigger::Reconnect));
        self.pass.hook_cleanup = self.deferred_cleanup.take();
    }

    pub(crate) fn on_record_not_saved(
        &mut self,
        fault: Fault,
        observation: &Observation,
        now: Now,
    ) {
        if observation.component.deleted_at.is_some() {
            return self.on_record_failed(fault, observation, now);
        }
        self.record = RecordState::Open;
        self.setbacks.write = Some(Setback::after(self.setbacks.write.as_ref(), fault, now));
        if let Some(cleanup) = self.pass.hook_cleanup.take() {
            self.deferred_cleanup = Some(cleanup);
        }
    }

    /// The state may now have what the record lacks, so the life cycle starts again from the record.
    pub(crate) fn on_record_failed(&mut self, fault: Fault, observation: &Observation, now: Now) {
        let component = &observation.component;
        if self.record == RecordState::Unread
            || self.pass.has_reloaded
            || component.deleted_at.is_some()
        {
            self.record = RecordState::Failed { generation: component.generation };
            self.setbacks.record = Some(Setback::after(self.setbacks.record.as_ref(), fault, now));
        } else {
            self.record = RecordState::Unread;
            self.setbacks.write = Some(Setback::after(self.setbacks.write.as_ref(), fault, now));
            self.pass = Pass { has_reloaded: true, ..Pass::default() };
        }
        self.current_objects = CurrentObjects::Unread;
        self.staged = None;
        self.deferred_cleanup = None;
        self.rechecks = Rechecks::default();
        self.preview = None;
        self.captures.forget_answers();
        self.gave_up_on = None;
        self.live.statuses = None;
    }
}

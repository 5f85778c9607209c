//! Of Components that are deleted together, those that depend on another go first.

use std::time::Duration;

use freshet_reason::{Fault, Reason};

use crate::component::ObservedComponent;
use crate::event::Event;
use crate::observation::Now;
use crate::outcome::Dependents;
use crate::state::{Save, State};
use crate::text::list;

/// How long after its own deletion a Component expects that of its dependents. kubectl deletes one
/// Component after another, and the time of a deletion is rounded down to the second.
const TOGETHER: Duration = Duration::from_secs(4);

impl State {
    pub(crate) fn on_dependents_checked(
        &mut self,
        dependents: &Dependents,
        component: &ObservedComponent,
        now: Now,
    ) -> Option<Event> {
        self.pass.has_checked_dependents = true;
        let is_within =
            |period| component.deleted_at.and_then(|at| now.end_of(at, period)).is_some();
        let names = list(dependents.deleted.iter());
        let has_deleted = !dependents.deleted.is_empty();
        let expects_more = dependents.is_partial || dependents.has_others && is_within(TOGETHER);
        if (has_deleted || expects_more) && is_within(component.timeout()) {
            let message = if has_deleted {
                format!(
                    "waiting for the deletion of the Components that depend on this one: {names}"
                )
            } else {
                "waiting to see whether the Components that depend on this one are deleted too"
                    .into()
            };
            self.wait_with_deletion(Some(Fault::new(Reason::Terminating, message)), component, now);
            return None;
        }
        self.is_past_dependents = true;
        has_deleted.then(|| {
            // The timeout has passed with no fault of this Component, so its deletion gets its own.
            self.restart_deletion_timeout(component, now);
            let message =
                format!("these dependent Components did not go within the timeout: {names}");
            Event::warning(Reason::DeletionOverdue, message)
        })
    }

    /// A wait has a limit of its own. What comes after it gets the whole timeout.
    pub(crate) fn wait_with_deletion(
        &mut self,
        wait: Option<Fault>,
        component: &ObservedComponent,
        now: Now,
    ) {
        if wait.is_some() {
            self.restart_deletion_timeout(component, now);
        }
        self.pass.deletion_wait = wait;
    }

    /// The record gets the time only now and then, so that at least half is left after a restart.
    fn restart_deletion_timeout(&mut self, component: &ObservedComponent, now: Now) {
        self.deletion_waited_at = Some(now.timestamp);
        let stored = &mut self.stored.later_hooks.deletion_advanced_at;
        if stored.or(component.deleted_at).is_some_and(|at| now.since(at) > component.timeout() / 2)
        {
            *stored = Some(now.timestamp);
            self.pass.save = Save::Now;
        }
    }
}

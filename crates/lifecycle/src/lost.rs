//! A Component that has had a record, and finds none.
//!
//! The evidence is the Component's own annotations and status, which can be forged. So it may stop the
//! Component, and it never leads to a deletion: a new record starts with an empty inventory.
//!
//! If a hold or a rollback may have been in force, nothing is written until the record is restored or a
//! person approves. The wait writes no record, because a restore passes over a Secret that exists.

use freshet_api::{LostRecord, PRUNED, UP_TO_DATE};
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};

use crate::component::ObservedComponent;
use crate::event::Event;
use crate::hold::may_hold;
use crate::observation::Observation;
use crate::situation::Situation;
use crate::state::{RecordState, Stage, State, Wait};
use crate::step::Step;
use crate::stored::{Loss, Stored};
use crate::text::{list, short_digest};

impl Wait {
    fn new(component: &ObservedComponent, is_outdated: bool) -> Self {
        let new = || LostRecord { earlier_approval: component.approval.clone() };
        Self { status: component.status.lost_record.clone().unwrap_or_else(new), is_outdated }
    }

    /// Whether a person has approved, since the wait began, what would be applied.
    pub fn is_over(&self, Observation { component, source, .. }: &Observation) -> bool {
        let token = component
            .approval
            .as_ref()
            .filter(|it| Some(*it) != self.status.earlier_approval.as_ref());
        let named = token.and_then(|it| it.split_whitespace().next()?.parse::<Digest>().ok());
        let pin = component.revisions().pin.and_then(|pin| pin.parse().ok());
        let is_wanted = |named| match pin {
            Some(_) => pin == Some(named),
            None => source.offered.as_ref().is_some_and(|it| it.has_digest(named)),
        };
        named.is_some_and(is_wanted) && !component.is_suspended() && component.deleted_at.is_none()
    }

    pub fn fault(&self, component: &ObservedComponent) -> Fault {
        let ObservedComponent { namespace, name, .. } = component;
        let secret = format!("freshet-{}", component.owner().uid);
        let what = if self.is_outdated {
            let newest =
                if component.status.rejected_revision.is_some() { "rollback" } else { "revision" };
            format!(
                "the record in Secret {secret} is from before the {newest} that the status shows"
            )
        } else if component.is_restored() {
            format!(
                "the Component is a copy from a backup, and its record, Secret {secret}, is not restored; \
                 without that record it is a first install"
            )
        } else {
            describe(component)
        };
        let message = format!(
            "{what}. A hold or a rollback may have been in force, so nothing is applied or repaired. \
             Restore the record, or apply what the spec asks for now: freshet approve -n {namespace} {name}"
        );
        Fault::new(Reason::RecordLost, message)
    }
}

/// What was lost, as far as the status tells.
fn describe(component: &ObservedComponent) -> String {
    let status = &component.status;
    let applied = status
        .applied_revision
        .iter()
        .map(|it| format!(", the copy of {}", short_digest(&it.digest)));
    let rejected = status
        .rejected_revision
        .iter()
        .map(|it| format!(", the rollback from {}", short_digest(&it.digest)));
    format!(
        "the Component's record is lost, and with it the history{} and the list of objects to prune",
        applied.chain(rejected).collect::<String>()
    )
}

fn may_have_been_held(component: &ObservedComponent) -> bool {
    let status = &component.status;
    component.is_restored()
        || may_hold(component)
        || component.rollback_to.is_some()
        || status.observed_generation.is_none()
        || status.lost_record.is_some()
        || status.rejected_revision.is_some()
        || status.condition(UP_TO_DATE).is_some()
}

/// Looks for the objects that the lost record had and the applied revision has not.
pub fn step(Situation { state, stored, .. }: Situation<'_>) -> Option<Step> {
    stored.loss.filter(|_| state.pass.stage == Stage::Pruned)?;
    let rendered = state.loaded().filter(|_| stored.applied().is_some())?;
    let is_reachable =
        state.pass.destinations.iter().any(|(_, it)| it.as_ref() == Ok(&rendered.cluster));
    is_reachable.then(|| Step::FindOrphans(rendered.clone()))
}

impl State {
    pub(crate) fn on_record_absent(&mut self, component: &ObservedComponent) -> Option<Event> {
        let status = &component.status;
        self.stored = Stored::default();
        self.record = RecordState::Open;
        if component.record_uid().is_none()
            && status.history.is_empty()
            && status.lost_record.is_none()
        {
            return None;
        } else if may_have_been_held(component) || component.deleted_at.is_some() {
            self.record = RecordState::Lost(Wait::new(component, false));
            return None;
        }
        let is_tidy = status.observed_generation == Some(component.generation)
            && status.condition(PRUNED).is_some_and(|it| it.reason == Reason::Pruned)
            && status.applied_revision.as_ref().map(|it| &it.digest)
                == status.history.first().map(|it| &it.digest);
        self.start_afresh(component);
        self.tidy_digest =
            status.applied_revision.as_ref().filter(|_| is_tidy).map(|it| it.digest.clone());
        let message = format!(
            "{}. No hold or rollback was in force, so Freshet goes on",
            describe(component)
        );
        Some(Event::warning(Reason::RecordLost, message))
    }

    /// A record that is restored from an older backup than its Component must not end a rollback, and must
    /// not take the objects back to its own revision.
    ///
    /// A record that is no copy has gone back with etcd, and so have the objects. A status that was written
    /// just then can still be ahead, which matters only for a rollback.
    pub(crate) fn wait_if_outdated(&mut self, component: &ObservedComponent, is_copy: bool) {
        let status = &component.status;
        if !is_copy && status.rejected_revision.is_none() {
            return;
        }
        let (shown, recorded) = (status.history.first(), self.stored.history.newest());
        // The record that follows a lost one counts from 1 again, and has the later time.
        if shown.is_some_and(|shown| {
            recorded.is_none_or(|it| shown.revision > it.revision && shown.time >= it.time)
        }) && (recorded.is_some() || self.stored.loss.is_none())
        {
            self.record = RecordState::Lost(Wait::new(component, true));
        }
    }

    /// Ends the wait if a person has approved. A restored Component must first give up its earlier UID, which
    /// no record vouches for.
    pub(crate) fn settle_loss(&mut self, observation: &Observation) {
        let component = &observation.component;
        if let RecordState::Lost(wait) = &self.record
            && wait.is_over(observation)
            && (wait.is_outdated || !component.is_restored())
        {
            if wait.is_outdated {
                self.pass_over_rollback_request(component);
            } else {
                self.start_afresh(component);
            }
            self.record = RecordState::Open;
        }
        // The same revision as before leaves no objects, so the search for them can be saved.
        let is_applied = |digest: &String| {
            self.stored.applied().is_some_and(|it| it.digest.to_string() == *digest)
        };
        if self.tidy_digest.as_ref().is_some_and(is_applied) {
            self.stored.loss = None;
        }
    }

    /// Whether the Component must stop naming the record that it came with.
    pub(crate) fn must_disown_record(&self, observation: &Observation) -> bool {
        matches!(&self.record, RecordState::Lost(wait) if wait.is_over(observation))
    }

    pub(crate) fn on_orphans_found(
        &mut self,
        objects: &[String],
        is_complete: bool,
        component: &ObservedComponent,
    ) -> Option<Event> {
        self.stored.loss = None;
        let start =
            "the record was lost, so Freshet deletes no object that the applied revision lacks";
        let found =
            (!objects.is_empty()).then(|| format!("; these are left: {}", list(objects.iter())));
        let label = component.owner().selector();
        let more = (!is_complete)
            .then(|| format!("; not every kind could be searched for the label {label}"));
        let details: String = found.into_iter().chain(more).collect();
        (!details.is_empty()).then(|| Event::warning(Reason::Orphaned, format!("{start}{details}")))
    }

    fn start_afresh(&mut self, component: &ObservedComponent) {
        let was_applied = component.status.applied_revision.is_some();
        self.stored.loss = Some(Loss { was_applied });
        self.pass_over_rollback_request(component);
    }

    /// The annotation was meant for the history that is lost.
    fn pass_over_rollback_request(&mut self, component: &ObservedComponent) {
        if let Some(token) = &component.rollback_to {
            self.stored.handled_rollbacks.insert(token);
        }
    }
}

//! The end of a pass: what to tell people and other Components, and when to run the next pass.
//!
//! The same state always gives the same status, so writing only a status that differs is enough to
//! stay silent.

mod conditions;
mod events;
mod findings;
mod health;
mod rights;
mod status;

use std::time::{Duration, Instant};

use freshet_api::{ComponentStatus, FETCHED};
use freshet_proto::{Digest, SourceId};
use freshet_reason::Reason;

use self::findings::Findings;
pub use self::status::{applying_status, panic_report, refusal_report};
use crate::component::ObservedComponent;
use crate::event::Event;
use crate::observation::{Now, Observation};
use crate::situation::{OUTAGE_PATIENCE, Situation};
use crate::state::{RecordState, State};
use crate::timer::Setback;
use crate::{promotion, removal, rollback};

/// How long a new spec goes without a status while its first fetch runs.
const FIRST_FETCH_PATIENCE: Duration = Duration::from_secs(2);

/// What the reconciler does at the end of a pass.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The status to write. `None` if the present status stays.
    pub status: Option<ComponentStatus>,
    /// The Events to write once the status is written.
    pub events: Vec<Event>,
    /// When to run the next pass if nothing else happens.
    pub wake_at: Option<Instant>,
    /// What other Components should know before they delete objects. `None` if nothing is new.
    pub claims: Option<Claims>,
    /// What to keep watching. `None` if the pass did not get that far: the watches then stay, and
    /// their retries wait.
    pub watches: Option<Watches>,
    /// The content that the cache should keep. `None` if the record is not open.
    pub retained: Option<Vec<Digest>>,
    /// Whether to remove the annotation that names a record, once the status is written. The Component
    /// then starts afresh under its own UID.
    pub disowns_record: bool,
    /// Whether a change is still under way, so that the next pass continues this trace.
    pub is_unfinished: bool,
    /// Whether the status, once it is written, says what this process has seen itself.
    #[doc(hidden)]
    pub is_checked: bool,
}

/// Whether a Component has told the engine which objects it wants.
///
/// A new Component may be a renamed one, or be about to take another's objects. Until it has made its
/// claims, those objects must not be deleted.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Claims {
    /// Its source has not answered, so it may want any object.
    Unknown,
    /// It has applied nothing of this source, and is not about to.
    NotApplied(SourceId),
    /// The cluster of this kubeconfig Secret does not answer, so it has made no claims there.
    Unreachable(String),
    /// It has made all of its claims.
    Complete,
}

/// What is worth watching until the next pass.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Watches {
    /// The objects of the current revision.
    pub objects: bool,
    /// The objects of `dependsOn`.
    pub dependencies: bool,
    /// The destinations, and their kubeconfigs.
    pub destinations: bool,
}

impl State {
    /// Ends a pass, after [`Step::Rest`](crate::Step::Rest). `shown` is the status that the API
    /// server has.
    pub fn end_pass(
        &mut self,
        observation: &Observation,
        shown: &ComponentStatus,
        now: Now,
    ) -> Report {
        let situation = Situation::new(self, observation, now);
        let component = &observation.component;
        if removal::has_wrong_finalizer(situation) || component.deleted_at.is_some() {
            return report_removal(shown, observation, situation);
        }
        if situation.in_force().is_none() {
            self.live.statuses = None;
        }
        if matches!(self.record, RecordState::Open | RecordState::Lost(_)) {
            self.setbacks.record = None;
            self.setbacks.write.take_if(|setback| !setback.stands());
        }
        // The watch that has not answered yet starts a pass when it does.
        let is_partial = self.live.statuses.as_ref().is_some_and(|statuses| statuses.is_partial);
        let is_reliable = !is_partial && !self.pass.is_interrupted;
        let statuses = self.live.statuses.as_ref().filter(|_| is_reliable);
        let mut timeout_at = None;
        if let Some(statuses) = statuses {
            self.health_clock = self.health_clock.tick(statuses, component.timeout(), now);
            timeout_at = self.health_clock.runs_out_at(component.timeout(), now);
        }
        let answered = shown.condition(FETCHED).and_then(|fetched| fetched.observed_generation);
        let is_new_spec = answered != Some(component.generation);
        let patient_until = self.patient_until(observation, is_new_spec, now);

        let situation = Situation::new(self, observation, now);
        let findings = Findings::of(situation);
        let mut report = Report {
            wake_at: [retry_at(&findings, situation), timeout_at, patient_until]
                .into_iter()
                .flatten()
                .min(),
            claims: Some(claims(&findings, situation)),
            is_unfinished: !is_reliable || findings.is_rolling_out(situation),
            ..Report::default()
        };
        if self.record == RecordState::Open {
            report.watches = Some(Watches {
                objects: self.live.statuses.is_some(),
                dependencies: matches!(self.pass.dependencies, Some(Err(_))),
                destinations: !self.pass.destinations.is_empty(),
            });
            report.retained = Some(self.stored.source_digests());
        }
        if is_reliable && !(is_new_spec && patient_until.is_some()) {
            let is_patient = patient_until.is_some();
            let status = status::derive(shown, &findings, is_patient, observation, situation);
            report.events = events::between(shown, &status, &findings, self);
            report.status = Some(status).filter(|status| status != shown);
            report.is_checked = true;
            report.disowns_record = self.must_disown_record(observation);
            // An upgrade adds this field only to a status that is written anyway.
            if let Some(status) = report.status.as_mut().filter(|_| self.has_own_record()) {
                status.record = Some(ObservedComponent::record_mark(&component.owner()));
            }
        }
        report
    }

    fn has_own_record(&self) -> bool {
        self.record == RecordState::Open && self.stored.current().is_some()
    }

    /// Until when it goes unreported that nothing is known about the source.
    fn patient_until(
        &mut self,
        observation: &Observation,
        is_new_spec: bool,
        now: Now,
    ) -> Option<Instant> {
        let generation = observation.component.generation;
        let earlier = self.source_unknown_since.take().filter(|(_, of)| *of == generation);
        if !observation.source.health.is_unknown() {
            return None;
        }
        let (since, _) =
            *self.source_unknown_since.insert(earlier.unwrap_or((now.instant, generation)));
        let patience = if is_new_spec { FIRST_FETCH_PATIENCE } else { OUTAGE_PATIENCE };
        Some(since + patience).filter(|until| now.instant < *until)
    }
}

fn report_removal(
    shown: &ComponentStatus,
    observation: &Observation,
    situation: Situation<'_>,
) -> Report {
    let Situation { state, component, now, .. } = situation;
    let claims = component.deleted_at.map(|_| Claims::Complete);
    if removal::has_wrong_finalizer(situation) {
        let retry_at = state.setbacks.finalizer.as_ref().and_then(Setback::retry_at);
        let wake_at = retry_at.or_else(|| removal::retry_at(situation));
        let status = state
            .pass
            .deletion_wait
            .clone()
            .or_else(|| removal::hook_fault(situation))
            .map(|fault| status::awaiting_deletion(shown, &fault, observation, now))
            .filter(|status| status != shown);
        return Report { status, wake_at, claims, ..Report::default() };
    }
    let status = status::terminating(shown, component.generation, now);
    Report {
        status: Some(status).filter(|status| status != shown),
        watches: Some(Watches::default()),
        claims,
        ..Report::default()
    }
}

fn retry_at(findings: &Findings, situation: Situation<'_>) -> Option<Instant> {
    let Situation { state, component, now, .. } = situation;
    let write_at = state.setbacks.write.as_ref().and_then(Setback::retry_at);
    if state.record != RecordState::Open {
        return state.setbacks.record.as_ref().and_then(Setback::retry_at);
    } else if component.is_suspended() {
        return write_at.into_iter().chain(promotion::wake_at(situation)).min();
    } else if state.pass.is_interrupted {
        return Some(now.instant);
    }
    let revisions = state.setbacks.revisions.iter().map(|(_, setback)| setback);
    let preview = state.preview.as_ref().and_then(|preview| preview.result.as_ref().err());
    let pin = state.pin.as_ref().and_then(|(_, answer)| answer.as_ref().err());
    let retries = revisions.chain(preview).chain(pin).filter_map(Setback::retry_at);
    let hold_ends_at = findings.selection.hold.and_then(|hold| hold.ends_at(situation));
    retries
        .chain(write_at)
        .chain(hold_ends_at)
        .chain(promotion::wake_at(situation))
        .chain(rollback::deadline(&findings.selection, situation))
        .min()
}

fn claims(findings: &Findings, situation: Situation<'_>) -> Claims {
    let Situation { state, component, source, .. } = situation;
    let obstacle = findings.obstacle.as_ref().map(|fault| fault.reason);
    let has_claimed = findings.is_for_present_spec
        && obstacle.is_none()
        && state.live.statuses.is_some()
        && !state.pass.is_interrupted;
    if has_claimed {
        Claims::Complete
    } else if source.health.is_unknown() && !component.is_suspended() {
        Claims::Unknown
    } else if matches!(obstacle, Some(Reason::ClusterUnreachable | Reason::ClusterForbidden)) {
        Claims::Unreachable(component.destination())
    } else {
        source.id.clone().map_or(Claims::Complete, Claims::NotApplied)
    }
}

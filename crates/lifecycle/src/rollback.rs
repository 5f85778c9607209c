//! When a rollback begins, and when it ends.
//!
//! A person asks for a rollback with an annotation, or `rollbackOnFailure` calls for one. It stays in
//! force until the spec changes, or until a newer revision from the source begins.

use std::sync::Arc;
use std::time::{Duration, Instant};

use freshet_api::is_digest_prefix;
use freshet_reason::{Fault, Reason};
use freshet_render::{Revision, stable_hash};

use crate::blocker::{Blocker, blocker_of};
use crate::event::Event;
use crate::hold::Hold;
use crate::observation::{Now, Observation};
use crate::pin::wanted;
use crate::select::{Selection, select_revision};
use crate::situation::Situation;
use crate::state::State;
use crate::step::{RollbackRequest, Step};
use crate::stored::{Rollback, RollbackTarget, Rollout};

/// The rollback that the annotation asks for, unless its value was acted on before.
pub fn requested(situation: Situation<'_>) -> Option<Step> {
    let token = situation.component.rollback_to.as_ref()?;
    if situation.stored.handled_rollbacks.contains(token) {
        return None;
    }
    let target = match token.split_whitespace().next() {
        None | Some("previous") => RollbackTarget::Previous,
        Some(name) => RollbackTarget::Named(name),
    };
    let target = find(target, situation);
    Some(Step::PrepareRollback(RollbackRequest { token: Some(token.clone()), target }))
}

/// The rollback that `rollbackOnFailure` calls for now.
pub fn automatic(selection: &Selection, situation: Situation<'_>) -> Option<Step> {
    (deadline(selection, situation)? <= situation.now.instant).then(|| {
        let target = find(RollbackTarget::LastHealthy, situation);
        Step::PrepareRollback(RollbackRequest { token: None, target })
    })
}

/// When `rollbackOnFailure` gives up on the current revision. `None` if it does not apply.
pub fn deadline(selection: &Selection, situation: Situation<'_>) -> Option<Instant> {
    let Situation { state, stored, component, now, .. } = situation;
    let entry = stored.history.newest()?;
    let statuses = state.live.statuses.as_ref()?;
    let first = selection.first()?;
    // Going back is pointless while a newer revision is on its way, or may be.
    let is_last = stored.is_current(first)
        || matches!(blocker_of(first, selection, situation), Some(Blocker::Unusable(_)));
    let applies = component.revisions().rollback_on_failure
        && stored.rollout() != Some(&Rollout::Settled)
        && is_last
        && !situation.expects_source()
        && !statuses.is_partial
        && statuses.paused.is_empty()
        && !stored.history.is_at_rollback()
        && stored.rollback.is_none()
        && state.gave_up_on != Some(entry.revision);
    // The entry's time is rounded down to the second.
    let allowed = component.timeout() + Duration::from_secs(1);
    applies.then(|| now.end_of(entry.time.0, allowed).unwrap_or(now.instant))
}

/// Whether the rollback that is in force has ended.
pub fn is_over(selection: &Selection, situation: Situation<'_>) -> bool {
    let Situation { stored, component, source, .. } = situation;
    let Some(rollback) = &stored.rollback else { return false };
    // Until the target has begun, the current revision is still the rejected one.
    let has_moved_on = selection.wanted.revision().is_some_and(|wanted| stored.is_current(wanted))
        && (rollback.to.is_none() || !selection.stays_rolled_back);
    let has_new_spec =
        component.spec.as_ref().is_ok_and(|spec| !stable_hash::is_of_spec(rollback.spec, spec));
    let has_new_inputs =
        rollback.inputs.zip(source.wanted_inputs()).is_some_and(|(then, (source_id, inputs))| {
            !stable_hash::is_of_inputs(then, source_id, inputs)
        });
    has_moved_on || has_new_spec || has_new_inputs
}

fn find(
    target: RollbackTarget<'_>,
    situation: Situation<'_>,
) -> Result<(i64, Arc<Revision>), String> {
    let Situation { stored, component, .. } = situation;
    component.spec.as_ref().map_err(ToString::to_string)?;
    let revision = |number| stored.revisions.get(&number);
    // A name may be the digest that a revision had before its entry followed the source.
    let is_named = |number, name: &str| {
        revision(number).is_some_and(|it| is_digest_prefix(name, &it.digest.to_string()))
    };
    let number = stored.history.find(target, |a, b| revision(a) == revision(b), is_named)?.revision;
    let (to, from) = revision(number)
        .zip(stored.current())
        .ok_or("the Component's record no longer has that revision")?;
    if to.inputs.kube_config != from.inputs.kube_config {
        return Err(format!(
            "revision {number} has a different spec.kubeConfig; change the spec instead"
        ));
    }
    Ok((number, to.clone()))
}

/// The rollback to revision `number`, and words that describe it.
fn begin(
    (number, to): (i64, &Revision),
    is_automatic: bool,
    situation: Situation<'_>,
) -> Option<(Rollback, String)> {
    let Situation { state, stored, component, source, .. } = situation;
    let earlier = stored.rollback.as_ref();
    // The content of the head is not known while an include is failing.
    let rules = component.revisions();
    let offered = if rules.pin.is_some() || rules.follow.is_some() {
        wanted(situation).revision().map(|it| (it.digest, Some(it.content_digest())))
    } else {
        source.head.as_ref().map(|it| (it.digest, it.content.as_ref().map(|it| it.digest)))
    };
    // What only waits for its time may be the cure.
    let is_on_its_way =
        matches!(select_revision(situation).hold, Some(Hold::Window(_) | Hold::Wave));
    let offered = offered.filter(|_| !(is_automatic && is_on_its_way));
    let offered = offered.or(earlier.and_then(|it| Some((it.offered?, it.offered_content))));
    let from = stored.current()?;
    let (source_id, inputs) = source.wanted_inputs().unwrap_or((&from.source_id, &from.inputs));
    let changes_only_bytes =
        to.follows(from) && (source_id, inputs) == (&*to.source_id, &*to.inputs);
    let rollback = Rollback {
        to: Some(number),
        rejected: earlier.map_or_else(|| state.status_of(from), |it| it.rejected.clone()),
        offered: offered.map(|(digest, _)| digest),
        offered_content: offered.and_then(|(_, content)| content),
        spec: stable_hash::of_spec(component.spec.as_ref().ok()?),
        inputs: (!changes_only_bytes).then(|| stable_hash::of_inputs(source_id, inputs)),
    };
    let present = stored.history.newest()?.revision;
    let (from, to) = (from.short(), to.short());
    Some((
        rollback,
        format!("rolling back from revision {present} ({from}) to revision {number} ({to})"),
    ))
}

impl State {
    /// Begins the rollback, or records why not. Either way there is an Event.
    pub(crate) fn on_rollback_prepared(
        &mut self,
        RollbackRequest { token, target }: RollbackRequest,
        content: Result<(), Fault>,
        observation: &Observation,
        now: Now,
    ) -> Event {
        let situation = Situation::new(self, observation, now);
        let begun = target.and_then(|(number, to)| {
            content.map_err(|fault| fault.message)?;
            begin((number, &to), token.is_none(), situation)
                .ok_or("the Component's record no longer has that revision".into())
        });
        let cause = if let Some(token) = token {
            self.stored.handled_rollbacks.insert(&token);
            self.stored.last_rollback_request = Some((token, begun.as_ref().err().cloned()));
            "as requested"
        } else {
            self.gave_up_on = self.stored.history.newest().map(|entry| entry.revision);
            "because the newer revision did not become healthy within the timeout"
        };
        match begun {
            Ok((rollback, words)) => {
                self.set_rollback(Some(rollback));
                // An approval from before the rollback must not undo it.
                if let Some(approval) = &observation.component.approval {
                    self.stored.handled_approvals.insert(approval);
                }
                Event::warning(Reason::RolledBack, format!("{words}, {cause}"))
            }
            Err(why) => Event::warning(Reason::RollbackRefused, format!("cannot roll back: {why}")),
        }
    }

    /// A rollback renders its target with other hooks, and may take a revision that was refused. So
    /// earlier renders no longer count when one begins or ends.
    pub(crate) fn set_rollback(&mut self, rollback: Option<Rollback>) {
        self.stored.rollback = rollback;
        self.setbacks.revisions.clear();
        self.staged = None;
    }
}

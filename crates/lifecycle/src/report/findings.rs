//! What a pass has found, in the terms of the conditions. All of it is derived from the state.

use freshet_api::PendingRevision;
use freshet_reason::Fault;

use crate::blocker::{Blocker, blocker_of};
use crate::hold::Hold;
use crate::pin::Wanted;
use crate::select::{Selection, select_revision};
use crate::situation::Situation;
use crate::state::RecordState;
use crate::{preview, promotion, waves};

pub struct Findings {
    pub selection: Selection,
    /// Why the best revision is not applied now.
    pub obstacle: Option<Fault>,
    /// Why the best revision, or the held one, gives no objects.
    pub unusable: Option<Fault>,
    /// What the held revision would change, or why it gives no objects.
    pub preview: Option<Result<PendingRevision, Fault>>,
    /// False while the findings are about a revision of an earlier spec.
    pub is_for_present_spec: bool,
}

impl Findings {
    pub fn of(situation: Situation<'_>) -> Self {
        let Situation { state, component, source, .. } = situation;
        let selection = select_revision(situation);
        let blocker = selection.first().and_then(|first| blocker_of(first, &selection, situation));
        let (waiting, unusable) = match blocker {
            Some(Blocker::Waiting(fault)) => (Some(fault), None),
            Some(Blocker::Unusable(fault)) => (None, Some(fault)),
            None => (None, None),
        };
        let preview = preview::result(&selection, situation);
        let missing_pin = match &selection.wanted {
            Wanted::PinMissing(fault) if !selection.stays_rolled_back => Some(fault.clone()),
            _ => None,
        };
        let in_force = situation.in_force().map(|rendered| &rendered.revision);
        let subject = if waiting.is_some() { selection.first() } else { in_force };
        let is_for_present_spec = state.record != RecordState::Open
            || selection.stays_rolled_back
            || missing_pin.is_some()
            || subject.is_some_and(|revision| source.has_inputs_of(revision));
        let obstacle = if let RecordState::Lost(wait) = &state.record {
            Some(wait.fault(component))
        } else if state.record != RecordState::Open {
            state.setbacks.record.as_ref().map(|setback| setback.fault.clone())
        } else if component.is_suspended() {
            None
        } else {
            missing_pin
                .or_else(|| promotion::refusal(situation))
                .or(waiting)
                .or_else(|| state.unwritable().cloned())
                .or_else(|| waves::obstacle(situation))
        };
        let is_proven = !selection.hold.is_some_and(Hold::is_for_unproven);
        Self {
            obstacle,
            unusable: unusable.or_else(|| preview.clone()?.err().filter(|_| is_proven)),
            preview,
            is_for_present_spec,
            selection,
        }
    }

    /// Whether a revision that can be used is not completely written yet.
    pub fn is_rolling_out(&self, situation: Situation<'_>) -> bool {
        let stored = situation.stored;
        let is_behind_source = situation.offered().is_some_and(|it| !stored.is_current(&it));
        stored.attempted().is_some()
            || is_behind_source && self.unusable.is_none() && self.selection.hold.is_none()
    }
}

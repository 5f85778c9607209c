//! Which revisions may be applied, best first.
//!
//! The first candidate that can be used is applied. So a bad revision from the source neither stops
//! a change of the spec, nor the repair of the current revision.

use std::sync::Arc;

use freshet_render::Revision;

use crate::hold::{Hold, hold_on, window_hold};
use crate::pin::{Wanted, wanted};
use crate::promotion;
use crate::situation::Situation;

pub struct Selection {
    pub wanted: Wanted,
    /// In this order, each if there is one:
    ///
    /// 1. the wanted revision, unless it is held;
    /// 2. the revision that a rollback goes back to;
    /// 3. the current bytes, with the inputs of the present spec, unless a window holds them;
    /// 4. the current revision.
    pub candidates: Vec<Arc<Revision>>,
    /// Why a newer revision is not applied.
    pub hold: Option<Hold>,
    /// That revision. A rollback holds even while the source has not answered.
    pub held: Option<Arc<Revision>>,
    /// A rollback is in force, and no newer revision is tried.
    pub stays_rolled_back: bool,
}

pub fn select_revision(situation: Situation<'_>) -> Selection {
    let Situation { stored, component, source, .. } = situation;
    let wanted = wanted(situation);
    let hold_on_wanted = wanted.revision().and_then(|revision| hold_on(revision, true, situation));
    let allowed = wanted.revision().filter(|_| hold_on_wanted.is_none());
    let stays_rolled_back = stored.rollback.is_some() && allowed.is_none();
    let respecified = respecified(situation);
    let hold_on_spec = respecified.as_ref().and_then(|it| window_hold(it, situation));
    // After a restart, the source may be about to offer what was held before.
    let awaits_source = source.offered.is_none() && source.health.is_unknown();
    let follows = component.revisions().follow.is_some();

    let (hold, held) = match (hold_on_wanted, hold_on_spec) {
        (Some(hold @ Hold::Window(_)), _) => (Some(hold), wanted.revision().cloned()),
        (_, Some(hold)) if allowed.is_none() && !awaits_source => (Some(hold), respecified.clone()),
        (Some(Hold::Rollback), _) if !follows => (Some(Hold::Rollback), source.offered.clone()),
        (Some(hold), _) => (Some(hold), wanted.revision().cloned()),
        (None, _) if stays_rolled_back => (Some(Hold::Rollback), source.offered.clone()),
        (None, _) => hold_on_unwanted(&wanted, situation).unzip(),
    };
    let respecified = respecified.filter(|_| hold_on_spec.is_none());
    let all = [allowed, stored.rollback_target(), respecified.as_ref(), stored.current()];
    let mut candidates: Vec<_> = all.into_iter().flatten().cloned().collect();
    candidates.dedup();
    Selection { wanted, candidates, hold, held, stays_rolled_back }
}

/// The newer revision that a pin or a promotion keeps out.
fn hold_on_unwanted(wanted: &Wanted, situation: Situation<'_>) -> Option<(Hold, Arc<Revision>)> {
    let (rules, wanted) = (situation.component.revisions(), wanted.revision());
    if rules.follow.is_some() && rules.pin.is_none() {
        let upcoming = promotion::upcoming(wanted.map(AsRef::as_ref), situation)?;
        return Some((hold_on(&upcoming, false, situation)?, upcoming));
    }
    let head = situation.source.offered.clone()?;
    let is_named =
        rules.pin.and_then(|pin| pin.parse().ok()).is_none_or(|pin| head.has_digest(pin));
    let offered = situation.as_known(&head);
    Some((hold_on(&offered, is_named && wanted == Some(&offered), situation)?, head))
}

/// The current bytes with the inputs of the present spec.
fn respecified(situation: Situation<'_>) -> Option<Arc<Revision>> {
    let Situation { stored, component, source, .. } = situation;
    let is_allowed = match &stored.rollback {
        Some(rollback) => rollback.follows_inputs(),
        // With a pin, the wanted revision already has the present inputs.
        None => component.revisions().pin.is_none(),
    };
    // After a restart, the pre-hooks in the record may be for bytes that the source is about to
    // offer again. Another revision must not begin in between.
    let awaits_source = source.health.is_unknown() && stored.pre_hooks.is_some();
    let current = stored.current().filter(|_| is_allowed && !awaits_source)?;
    Some(situation.as_known(&source.with_present_inputs(current)?))
}

impl Selection {
    pub fn first(&self) -> Option<&Arc<Revision>> {
        self.candidates.first()
    }

    /// Whether `dependsOn` must be healthy first. A repair and a rollback never wait for it.
    pub fn needs_dependencies(&self, situation: Situation<'_>) -> bool {
        !self.stays_rolled_back && self.first() != situation.stored.current()
    }
}

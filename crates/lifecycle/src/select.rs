//! Which revisions may be applied, best first.
//!
//! The first candidate that can be used is applied. So a bad revision from the source neither stops
//! a change of the spec, nor the repair of the current revision.

use std::sync::Arc;

use freshet_render::Revision;

use crate::hold::{Hold, hold_on};
use crate::pin::{Wanted, wanted};
use crate::situation::Situation;

pub struct Selection {
    pub wanted: Wanted,
    /// In this order, each if there is one:
    ///
    /// 1. the wanted revision, unless it is held;
    /// 2. the revision that a rollback goes back to;
    /// 3. the current bytes, with the inputs of the present spec;
    /// 4. the current revision.
    pub candidates: Vec<Arc<Revision>>,
    /// Why the source's revision is not applied.
    pub hold: Option<Hold>,
    /// A rollback is in force, and no newer revision is tried.
    pub stays_rolled_back: bool,
}

pub fn select_revision(situation: Situation<'_>) -> Selection {
    let Situation { stored, source, .. } = situation;
    let wanted = wanted(situation);
    let hold_on_wanted = wanted.revision().and_then(|revision| hold_on(revision, true, situation));
    let allowed = wanted.revision().filter(|_| hold_on_wanted.is_none());
    let stays_rolled_back = stored.rollback.is_some() && allowed.is_none();
    let hold = hold_on_wanted.or(stays_rolled_back.then_some(Hold::Rollback)).or_else(|| {
        let pin = situation.component.revisions().pin.and_then(|pin| pin.parse().ok());
        let is_named = pin.is_none_or(|pin| source.offered.iter().any(|it| it.has_digest(pin)));
        let offered = situation.offered()?;
        hold_on(&offered, is_named && wanted.revision() == Some(&offered), situation)
    });

    let respecified = respecified(situation);
    let all = [allowed, stored.rollback_target(), respecified.as_ref(), stored.current()];
    let mut candidates: Vec<_> = all.into_iter().flatten().cloned().collect();
    candidates.dedup();
    Selection { wanted, candidates, hold, stays_rolled_back }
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

    /// The source's revision, if it is held.
    pub fn held<'a>(&self, situation: Situation<'a>) -> Option<&'a Arc<Revision>> {
        situation.source.offered.as_ref().filter(|_| self.hold.is_some())
    }
}

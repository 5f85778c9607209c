//! Lets a revision past a webhook or an admission policy that the Component itself has delivered.
//!
//! Such a rule can refuse the record, a hook or an object of the very revision that would mend it. The
//! engine then makes that one change first, and the revision is tried again at once.

use std::sync::Arc;

use freshet_apply::AdmissionRefusal;
use freshet_manifest::ObjectId;
use freshet_reason::Reason;

use crate::event::Event;
use crate::rendered::RenderedRevision;
use crate::situation::Situation;
use crate::state::{RecordState, Stage, State};
use crate::step::{Step, UnblockRequest};
use crate::text::list;

/// For a revision that is rendered, and cannot begin.
pub fn staged(situation: Situation<'_>) -> Option<Step> {
    step(&situation.state.staged.as_ref()?.rendered, [].into_iter(), situation)
}

/// For the current revision, while it is not applied.
pub fn attempted(situation: Situation<'_>) -> Option<Step> {
    let Situation { state, stored, .. } = situation;
    let rendered = situation.in_force().filter(|_| stored.attempted().is_some())?;
    let failed = state.live.statuses.iter().flat_map(|statuses| &statuses.failed);
    step(rendered, failed.map(|it| &*it.failure.message), situation)
}

fn step<'a>(
    rendered: &Arc<RenderedRevision>,
    failures: impl Iterator<Item = &'a str>,
    situation @ Situation { state, stored, .. }: Situation<'a>,
) -> Option<Step> {
    // The inventory is of the current revision's cluster.
    situation.cluster_of(&rendered.revision)?.ok().filter(|it| *it == stored.cluster)?;
    let faults = state
        .unwritable()
        .into_iter()
        .chain(state.setbacks.of(&rendered.revision).map(|it| &it.fault));
    let mut refusals =
        faults.map(|it| &*it.message).chain(failures).filter_map(AdmissionRefusal::in_message);
    let refusal = refusals.find(|refusal| {
        !state
            .pass
            .unblocked
            .iter()
            .any(|it| it.refusal == *refusal && Arc::ptr_eq(&it.rendered, rendered))
    })?;
    Some(Step::Unblock(UnblockRequest { rendered: rendered.clone(), refusal }))
}

impl State {
    pub(crate) fn on_unblocked(
        &mut self,
        request: UnblockRequest,
        changed: &[ObjectId],
    ) -> Option<Event> {
        let revision = request.rendered.revision.clone();
        self.pass.unblocked.push(request);
        let has_begun = self.stored.is_current(&revision);
        if !has_begun {
            self.unblocked_for = Some(revision.clone());
        }
        if changed.is_empty() {
            return None;
        }
        self.setbacks.remove(&revision);
        if self.setbacks.write.take().is_some() {
            self.record = RecordState::InDoubt;
        }
        if has_begun {
            self.pass.stage = Stage::Begun;
        }
        let message = format!(
            "admission refused a write for {}, so this was changed first: {}",
            revision.short(),
            list(changed.iter())
        );
        Some(Event::warning(Reason::Unblocked, message))
    }
}

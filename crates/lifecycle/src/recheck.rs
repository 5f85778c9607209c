//! What happens when the cluster no longer has what a chart has read from it.
//!
//! The chart is rendered again as it was then, with only the changed answers. If that gives the same
//! objects, nothing happens. Otherwise the revision is *repeated*: the same bytes and inputs become a
//! new revision, which is rolled out as a change of values is.

use std::sync::Arc;
use std::time::Duration;

use freshet_reason::{Fault, Reason};
use freshet_render::Revision;

use crate::hooks;
use crate::observation::Now;
use crate::rendered::RenderedRevision;
use crate::situation::Situation;
use crate::state::{Repeat, State};
use crate::step::{HookPhase, RecheckRequest, Step};
use crate::stored::Stored;
use crate::timer::Trigger;

/// With this many repeats within `QUICK`, a chart with hooks is taken to be in a loop.
const MAX_QUICK_REPEATS: usize = 5;
const QUICK: Duration = Duration::from_mins(15);

/// The check that a change in the cluster calls for.
pub fn step(situation: Situation<'_>) -> Option<Step> {
    let Situation { state, stored, .. } = situation;
    let staged = state.staged.as_ref().map(|output| &output.rendered).filter(|it| {
        state.rechecks.staged
            && !it.reads.is_empty()
            && situation.cluster_of(&it.revision) == Some(Ok(&it.cluster))
            && hooks::failure(HookPhase::Pre, &it.revision, stored).is_some()
    });
    let in_force =
        situation.in_force().filter(|it| state.rechecks.in_force && !it.reads.is_empty());
    staged.or(in_force).map(|it| request(it, situation))
}

/// If `revision` is a repeat whose check has failed, that check again.
pub fn retry(revision: &Revision, situation: Situation<'_>) -> Option<Step> {
    let repeat = situation.state.rechecks.repeat.as_ref();
    repeat.filter(|it| !it.is_confirmed && *it.revision == *revision)?;
    Some(request(situation.in_force()?, situation))
}

fn request(earlier: &Arc<RenderedRevision>, situation: Situation<'_>) -> Step {
    let render = situation.render_request(&earlier.revision, &earlier.cluster);
    let has_failed = |phase| hooks::failure(phase, &earlier.revision, situation.stored).is_some();
    let has_failed_hook = has_failed(HookPhase::Pre) || has_failed(HookPhase::Post);
    Step::Recheck(RecheckRequest { render, earlier: earlier.clone(), has_failed_hook })
}

impl RecheckRequest {
    /// Whether `new` has other objects than the earlier render, or other hooks that are yet to run.
    pub fn differs_from(&self, new: &RenderedRevision) -> bool {
        let [old_hooks, new_hooks] = [&self.earlier.chart, &new.chart].map(|chart| {
            let done = if self.has_failed_hook { 0 } else { chart.hooks().count() };
            chart.all_hooks().skip(done).map(|hook| hook.object.body())
        });
        !new.bundle.changes_from(Some(&self.earlier.bundle)).is_empty() || !old_hooks.eq(new_hooks)
    }
}

/// The fault of a chart whose hooks seem to change what it looks up, each time they run.
fn loop_fault(in_force: &RenderedRevision, stored: &Stored, now: Now) -> Option<Fault> {
    let runs_programs = in_force.chart.hooks().any(|it| matches!(&*it.id().kind, "Job" | "Pod"));
    let oldest = stored.history.oldest_of_repeats(MAX_QUICK_REPEATS)?;
    let message = format!(
        "{MAX_QUICK_REPEATS} revisions in a row began because an object that the chart looks up \
         changed, so the chart's hooks may be changing it; to apply the next one, refresh the Component"
    );
    (runs_programs && now.since(oldest.time.0) < QUICK)
        .then(|| Fault::new(Reason::LimitExceeded, message))
}

impl State {
    /// A render that has failed may succeed now, and one that has succeeded may differ.
    pub(crate) fn on_lookup_changed(&mut self) {
        self.rechecks.in_force = true;
        self.rechecks.staged = true;
        self.setbacks.revisions.iter_mut().for_each(|(_, setback)| setback.fire(Trigger::Refresh));
    }

    /// `result` says whether the render differs now.
    pub(crate) fn on_rechecked(
        &mut self,
        earlier: &RenderedRevision,
        result: Result<bool, Fault>,
        now: Now,
    ) {
        if !self.stored.has_begun(&earlier.revision, &earlier.cluster) {
            self.rechecks.staged = false;
            if result == Ok(true) {
                self.staged = None;
                self.stored.pre_hooks = None;
            }
            return;
        }
        self.rechecks.in_force = false;
        let revision = Arc::new(earlier.revision.repeated());
        if result == Ok(false) {
            self.rechecks.repeat = None;
            self.stored.pre_hooks.take_if(|run| run.is_for(&revision));
            return;
        }
        let is_confirmed = result.is_ok();
        if let Some(fault) = result.err().or_else(|| loop_fault(earlier, &self.stored, now)) {
            self.setbacks.add(&revision, fault, now);
        }
        self.rechecks.repeat = Some(Repeat { revision, is_confirmed });
    }
}

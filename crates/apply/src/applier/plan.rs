//! Decides which objects a pass writes or inspects, and notes that in the inventory.

use freshet_health::Health;
use freshet_manifest::{ApplyMode, ObjectId};
use itertools::EitherOrBoth;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{Applier, TrackedObject, WatchedResource};
use crate::context::ApplyContext;
use crate::crds::LeftCopy;
use crate::decision::{Decision, DecisionInput, Precondition};
use crate::hash::Hash;
use crate::inventory::{Entry, join_by_id};
use crate::live::LiveView;
use crate::write::{CrdStep, Restored, WriteStep};
use crate::{Bundle, CrdMode, Inventory};

/// The objects that a pass will write or inspect, in the order of their stages.
pub struct Plan(pub(super) Vec<WriteStep>);

impl Plan {
    /// Whether the plan writes new content. If so, store the inventory before applying the plan.
    pub fn has_new_content(&self) -> bool {
        self.0.iter().any(|step| step.inspection.is_none())
    }

    /// Whether there is nothing to write or inspect.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Applier {
    /// Decides what to write, and notes that in `inventory`.
    ///
    /// Store the inventory before [`Self::apply`], so that a crash cannot leave an unrecorded
    /// object.
    pub async fn plan(&mut self, bundle: &Bundle, inventory: &mut Inventory) -> Plan {
        if self.peer.take_retry_request() {
            self.retry_failures();
        }
        self.planned_at = Instant::now();
        self.resolve(bundle, inventory).await;
        self.update_watches(inventory);
        self.watch_foreign_objects(inventory);
        self.prepare_health(inventory).await;
        self.admit_open_waves(inventory);
        let planner = Planner {
            context: &self.context,
            kinds: &self.kinds,
            now: self.planned_at,
            time: Timestamp::now(),
        };
        // Taken first: an object that changes after this plan has looked at it is kept for the next.
        let mut earlier = self.peer.sightings.take();
        let mut steps = Vec::new();
        for pair in join_by_id(&mut self.objects, &mut inventory.0) {
            match pair {
                EitherOrBoth::Both((id, tracked), (_, entry)) => {
                    let mode = self.crds.mode_of(&tracked.desired.id);
                    steps.extend(planner.step(id, tracked, entry, mode));
                }
                EitherOrBoth::Left(_) => {}
                // An object that has left the source is not repaired, so its content is unknown if
                // it returns.
                EitherOrBoth::Right((_, entry)) => {
                    entry.sent = None;
                    entry.awaits_wave = false;
                }
            }
        }
        let is_missing = |step: &WriteStep| {
            step.restored.is_some() && matches!(step.inspection, Some((LiveView::Absent(_), _)))
        };
        let missing = steps.iter().filter(|step| is_missing(step)).count();
        let last_arrival = &self.context.cluster.peers.last_restored_at;
        if self.restore_wait.holds(missing, last_arrival, self.planned_at) {
            steps.retain(|step| !is_missing(step));
        }
        // The watch has the process's rights, and a report must show only what the owner may read.
        if !self.context.policy.drift.report_only {
            for WriteStep { id, inspection, sighting, .. } in &mut steps {
                let Some((view, _)) = inspection else { continue };
                let both = [self.peer.sightings.remove(id), earlier.remove(id)];
                *sighting = both.into_iter().flatten().find(|it| it.shows(view));
            }
        }
        steps.sort_by_key(|step| step.desired.stage);
        Plan(steps)
    }

    /// Marks the objects whose new content must wait for its wave, and gives each object an entry.
    fn admit_open_waves(&mut self, inventory: &mut Inventory) {
        let open = self.open_wave(self.first_unfinished_wave(inventory));
        let mut new = Vec::new();
        for pair in join_by_id(&mut self.objects, &inventory.0) {
            let (Some((id, tracked)), entry) = pair.left_and_right() else { continue };
            let desired = &tracked.desired;
            let is_skipped = self.crds.skips(&desired.id);
            let is_delivered = |it: &Entry| it.sent == Some(desired.hash) || it.left.is_some();
            tracked.awaits_wave = desired.directives.wave > open
                && !is_skipped
                && !entry.is_some_and(|(_, entry)| is_delivered(entry));
            if entry.is_none() && tracked.kind.is_some() && !is_skipped {
                new.push((
                    id.clone(),
                    Entry { version: desired.version.clone(), ..Entry::fresh() },
                ));
            }
        }
        inventory.0.extend(new);
    }
}

struct Planner<'a> {
    context: &'a ApplyContext,
    kinds: &'a [WatchedResource],
    now: Instant,
    time: Timestamp,
}

impl Planner<'_> {
    /// `mode` is set for an object of a chart's `crds/` folder.
    fn step(
        &self,
        id: &ObjectId,
        tracked: &mut TrackedObject,
        entry: &mut Entry,
        mode: Option<CrdMode>,
    ) -> Option<WriteStep> {
        let desired = tracked.desired.clone();
        entry.kept = None;
        entry.approved = false;
        entry.wave = desired.directives.wave;
        entry.awaits_wave = tracked.awaits_wave;
        entry.outlives_manifest = desired.directives.outlives_manifest;
        entry.outlives_owner = desired.directives.outlives_owner;
        let copy = mode.map(|mode| LeftCopy::new(desired.hash, mode));
        tracked.is_left = entry.left.is_some() && entry.left == copy;
        if mode == Some(CrdMode::Skip) || tracked.awaits_wave || entry.is_left_alone(desired.hash) {
            tracked.paused_until = None;
            return None;
        }
        let resource = &self.kinds[tracked.kind?].resource;
        let view = tracked.view(id, self.kinds);
        note_live_state(tracked, &view, entry);
        let was_paused =
            std::mem::replace(&mut tracked.paused_until, view.paused_until(self.time)).is_some();
        if was_paused && tracked.paused_until.is_none() {
            tracked.memory.reset_drift_checks();
        }
        tracked.is_blocked_by_pause = false;
        if desired.directives.apply == ApplyMode::IfNotPresent
            && let LiveView::Present(state) = &view
            && state.owner.as_ref() == Some(&self.context.owner.uid)
            && !state.deleting
        {
            entry.sent = Some(desired.hash);
            tracked.memory.on_intact();
            return None;
        }

        let ignored = self.context.policy.ignored(id);
        let ignored_hash = Hash::of_all(&ignored);
        let same_rules = entry.ignored == ignored_hash;
        let input = DecisionInput {
            ignored: ignored_hash,
            hash: desired.hash,
            expires: desired.expires,
            owner: &self.context.owner.uid,
            entry,
            view: &view,
            memory: &tracked.memory,
        };
        let decision = if tracked.is_left {
            input.decide_for_left(self.now)
        } else {
            input.decide(self.now, self.time)
        };
        let at_risk = match &view {
            LiveView::Present(state) => state.at_risk.clone(),
            LiveView::Absent(_) | LiveView::Unknown => None,
        };
        let (precondition, inspection) = match decision {
            Decision::Nothing => return None,
            Decision::Intact => {
                entry.restored = false;
                tracked.memory.on_intact();
                return None;
            }
            Decision::Paused(_) => {
                tracked.is_blocked_by_pause = entry.sent != Some(desired.hash);
                return None;
            }
            Decision::Send(precondition) => {
                entry.sent = None;
                entry.version.clone_from(&desired.version);
                let must_read = mode.is_some()
                    || entry.restored
                    || desired.directives.apply == ApplyMode::IfNotPresent;
                (if must_read { Precondition::Unknown } else { precondition }, None)
            }
            Decision::Inspect => {
                (Precondition::Unknown, Some((view, entry.ours.filter(|_| same_rules))))
            }
        };
        let has_changed = entry.left.is_some() && !tracked.is_left;
        Some(WriteStep {
            id: id.clone(),
            desired,
            resource: resource.clone(),
            ignored,
            precondition,
            at_risk,
            inspection,
            sighting: None,
            crd: mode.map(|mode| CrdStep { mode, has_changed }),
            restored: Restored::of(id, entry),
        })
    }
}

/// Notes what must still be known once the watch no longer shows it.
fn note_live_state(tracked: &TrackedObject, view: &LiveView, entry: &mut Entry) {
    let desired = &tracked.desired;
    if let LiveView::Present(last) | LiveView::Absent(Some(last)) = view {
        entry.failed = desired.expires && matches!(last.health, Health::Failed(_));
        entry.unfinished = desired.id.is("batch", "Job") && !last.has_succeeded();
    }
    if entry.uses == desired.uses {
        return;
    }
    let has_rolled_out = match view {
        LiveView::Present(state) => state.has_rolled_out,
        LiveView::Absent(_) => true,
        LiveView::Unknown => false,
    };
    // An object that is left alone keeps the pods that it was created with.
    let is_updated = desired.directives.apply != ApplyMode::IfNotPresent;
    if has_rolled_out && is_updated && entry.sent == Some(desired.hash) {
        entry.uses.clear();
    }
    entry.uses.extend(desired.uses.iter().cloned());
}

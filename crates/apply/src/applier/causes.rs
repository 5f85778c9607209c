//! Adds the cause to the verdict on each workload that is not healthy.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use freshet_health::Health;
use freshet_health::pod::Workload;
use freshet_manifest::ObjectId;
use tokio::time::Instant;

use super::{Applier, TrackedObject};
use crate::causes::{CauseWatch, Start};
use crate::hash::Hash;
use crate::live::{LiveState, LiveView};
use crate::{Identity, ObjectStatuses, Redactor};

/// A condition names this many objects. While fewer workloads are watched, more are added.
const ENOUGH_WATCHED: usize = 10;
/// Workloads are added up to this number, so that a large rollout needs few new watches.
const REFILL_TO: usize = 20;
/// Beyond that number, there is room only for workloads that have failed.
const MAX_WATCHED: usize = 30;
/// How long a pass waits for the first lists. If they take longer, they start another pass.
const LIST_PATIENCE: Duration = Duration::from_secs(5);
const MAX_REDACTORS: usize = 4;

/// What is known about the pods of the workloads that are not healthy.
#[derive(Default)]
pub(super) struct Causes {
    watched: BTreeMap<ObjectId, Watched>,
    /// Whether a pass has seen every object. Until then, the status may have an earlier process's causes.
    has_looked: bool,
    /// Those of the last few revisions, because a pod may be of an earlier template.
    redactors: VecDeque<Redactor>,
}

struct Watched {
    /// The watch starts again if one of these changes: the account, the UID and the manifest.
    basis: (Identity, String, Hash),
    /// Shared by workloads that became unhealthy together, and that select by the same labels.
    watch: Arc<CauseWatch>,
}

impl Causes {
    fn note_redactor(&mut self, redactor: &Redactor) {
        if self.redactors.front() != Some(redactor) {
            self.redactors.push_front(redactor.clone());
            self.redactors.truncate(MAX_REDACTORS);
        }
    }
}

impl Applier {
    /// Names the pod and its cause in the verdicts of `statuses`, and moves those verdicts to the
    /// front. Makes no request while all objects are healthy.
    pub async fn explain(&mut self, statuses: &mut ObjectStatuses) {
        self.causes.note_redactor(&self.context.policy.hidden);
        let had_cause = self.release_workloads(statuses);
        self.watch_workloads(statuses, &had_cause);
        self.causes.has_looked |= !statuses.is_partial;
        if self.causes.watched.is_empty() {
            return;
        }
        let deadline = Instant::now() + LIST_PATIENCE;
        for Watched { watch, .. } in self.causes.watched.values() {
            watch.first_report(deadline).await;
        }

        let mut redactor = Redactor::default();
        self.causes.redactors.iter().for_each(|it| redactor.extend(it));
        let identity = self.context.client.identity();
        let mut explained = Vec::new();
        for (id, verdict) in &mut statuses.unhealthy {
            let Some(Watched { watch, .. }) = self.causes.watched.get(id) else { continue };
            let report = watch.report(id);
            let is_builtin = self.live_workload(id).is_some_and(|(_, it)| it.health == *verdict);
            *verdict = report.explain(verdict.clone(), is_builtin, id, identity, &redactor);
            explained.extend(report.cause.map(|_| id.clone()));
        }
        statuses.unhealthy.sort_by_key(|(id, _)| !explained.contains(id));
    }

    /// Stops watching the workloads that are healthy, gone or changed. Returns those that had a cause.
    fn release_workloads(&mut self, statuses: &ObjectStatuses) -> BTreeSet<ObjectId> {
        let mut earlier = std::mem::take(&mut self.causes.watched);
        for (id, _) in &statuses.unhealthy {
            if earlier.get(id).is_some_and(|it| self.basis_of(id).as_ref() == Some(&it.basis)) {
                self.causes.watched.extend(earlier.remove_entry(id));
            }
        }
        for (id, Watched { watch, .. }) in &earlier {
            watch.release(id);
        }
        earlier.retain(|id, it| it.watch.report(id).cause.is_some());
        earlier.into_keys().collect()
    }

    /// Starts watching the first few unhealthy workloads, failed ones first.
    fn watch_workloads(&mut self, statuses: &ObjectStatuses, had_cause: &BTreeSet<ObjectId>) {
        let watched = &self.causes.watched;
        let (failed, waiting): (Vec<_>, Vec<_>) = statuses
            .unhealthy
            .iter()
            .partition(|(_, verdict)| matches!(verdict, Health::Failed(_)));
        let is_new = |id: &&ObjectId| !watched.contains_key(id) && self.live_workload(id).is_some();
        let watched_failures = failed.iter().filter(|(id, _)| watched.contains_key(id)).count();
        let room = ENOUGH_WATCHED.saturating_sub(watched_failures);
        let room = room.min(MAX_WATCHED.saturating_sub(watched.len()));
        let failed: Vec<_> = failed.iter().map(|it| &it.0).filter(is_new).take(room).collect();
        let count = watched.len() + failed.len();
        let room = if count < ENOUGH_WATCHED { REFILL_TO - count } else { 0 };
        let waiting = waiting.iter().map(|it| &it.0).filter(is_new).take(room);

        let mut groups = BTreeMap::<_, (bool, Vec<_>)>::new();
        for id in failed.iter().copied().chain(waiting) {
            let Some((tracked, live)) = self.live_workload(id) else { continue };
            let body = tracked.desired.body();
            let Some(workload) = Workload::of(&id.group, &id.kind, &live.uid, &body) else {
                continue;
            };
            let namespace = id.namespace.as_deref().unwrap_or_default();
            let (needs_list, members) =
                groups.entry((namespace, workload.label_keys())).or_default();
            // A list keeps a cause from leaving the status for a moment, and gives the first report
            // of a failure its cause. A rollout needs neither.
            let is_restart = !self.causes.has_looked && tracked.memory.written.is_none();
            *needs_list |= is_restart || had_cause.contains(id) || failed.contains(&id);
            members.push((id.clone(), workload));
        }
        for ((namespace, _), (needs_list, members)) in groups {
            let start = if needs_list { Start::Listing } else { Start::Watching };
            let ids: Vec<_> = members.iter().map(|(id, _)| id.clone()).collect();
            let peer = self.peer.clone();
            let watch = Arc::new(CauseWatch::start(&self.context, peer, namespace, members, start));
            for id in ids {
                let watched =
                    self.basis_of(&id).map(|basis| Watched { basis, watch: watch.clone() });
                self.causes.watched.extend(watched.map(|watched| (id, watched)));
            }
        }
    }

    fn basis_of(&self, id: &ObjectId) -> Option<(Identity, String, Hash)> {
        let (tracked, live) = self.live_workload(id)?;
        Some((self.context.client.identity().clone(), live.uid.clone(), tracked.desired.hash))
    }

    /// A workload whose pods may explain its verdict.
    fn live_workload(&self, id: &ObjectId) -> Option<(&TrackedObject, Arc<LiveState>)> {
        let tracked = self.objects.get(id).filter(|_| Workload::is_kind(&id.group, &id.kind))?;
        let LiveView::Present(live) = tracked.view(id, &self.kinds) else { return None };
        (live.health != Health::Current && !live.deleting).then_some((tracked, live))
    }
}

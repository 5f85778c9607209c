//! Adds the cause to the verdict on each workload that is not healthy.

use std::collections::{BTreeMap, VecDeque};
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

/// The most workloads of one owner whose pods are watched. A condition names no more objects.
const MAX_WATCHED: usize = 10;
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
    watch: CauseWatch,
}

impl Causes {
    /// When to look again if no watch reports a change. The watches keep their own time.
    #[expect(clippy::unused_self)]
    pub fn wake_at(&self) -> Option<Instant> {
        None
    }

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
        self.update_cause_watches(statuses);
        self.causes.has_looked |= !statuses.is_partial;
        if self.causes.watched.is_empty() {
            return;
        }
        let deadline = Instant::now() + LIST_PATIENCE;
        for Watched { watch, .. } in self.causes.watched.values_mut() {
            watch.first_report(deadline).await;
        }

        let mut redactor = Redactor::default();
        self.causes.redactors.iter().for_each(|it| redactor.extend(it));
        let identity = self.context.client.identity();
        let mut explained = Vec::new();
        for (id, verdict) in &mut statuses.unhealthy {
            let Some(Watched { watch, .. }) = self.causes.watched.get(id) else { continue };
            let report = watch.report();
            let is_builtin = self.live_workload(id).is_some_and(|(_, it)| it.health == *verdict);
            *verdict = report.explain(verdict.clone(), is_builtin, id, identity, &redactor);
            explained.extend(report.cause.map(|_| id.clone()));
        }
        statuses.unhealthy.sort_by_key(|(id, _)| !explained.contains(id));
    }

    /// Watches the first few unhealthy workloads, failed ones first, and drops all other watches.
    fn update_cause_watches(&mut self, statuses: &ObjectStatuses) {
        let mut earlier = std::mem::take(&mut self.causes.watched);
        let has_failed = |(_, verdict): &&(ObjectId, Health)| matches!(verdict, Health::Failed(_));
        let unhealthy = statuses.unhealthy.iter();
        let failed_first =
            unhealthy.clone().filter(has_failed).chain(unhealthy.filter(|it| !has_failed(it)));
        let watched = failed_first.filter_map(|entry @ (id, _)| {
            let (tracked, live) = self.live_workload(id)?;
            let basis = (self.context.client.identity().clone(), live.uid, tracked.desired.hash);
            let earlier = earlier.remove(id);
            let had_cause = earlier.as_ref().is_some_and(|it| it.watch.report().cause.is_some());
            if let Some(same) = earlier.filter(|it| it.basis == basis) {
                return Some((id.clone(), same));
            }
            // A list keeps a cause from leaving the status for a moment, and gives the first report
            // of a failure its cause. A rollout needs neither.
            let is_restart = !self.causes.has_looked && tracked.memory.written.is_none();
            let needs_list = is_restart || had_cause || has_failed(&entry);
            let start = if needs_list { Start::Listing } else { Start::Watching };
            let workload = Workload::of(&id.group, &id.kind, &basis.1, &tracked.desired.body())?;
            let watch = CauseWatch::start(&self.context, self.peer.clone(), id, workload, start);
            Some((id.clone(), Watched { basis, watch }))
        });
        self.causes.watched = watched.take(MAX_WATCHED).collect();
    }

    /// A workload whose pods may explain its verdict.
    fn live_workload(&self, id: &ObjectId) -> Option<(&TrackedObject, LiveState)> {
        let tracked = self.objects.get(id).filter(|_| Workload::is_kind(&id.group, &id.kind))?;
        let LiveView::Present(live) = tracked.view(id, &self.kinds) else { return None };
        (live.health != Health::Current && !live.deleting).then_some((tracked, live))
    }
}

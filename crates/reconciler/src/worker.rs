//! The task of one Component. It runs a pass, and then sleeps until something wakes it.
//!
//! A worker that panics is reported in the log, in an Event and in `Ready`. It then starts again from
//! the record, as after a restart. Other Components are not affected.

mod admission;

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use freshet_api::ComponentStatus;
use freshet_lifecycle::{Claims, ObservedComponent, panic_report};
use freshet_record::{FoundRecord, RecordStore};
use freshet_service::Backoff;
use freshet_service::sync::lock;
use futures::FutureExt;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::budgets::ComponentClaim;
use crate::context::Context;
use crate::events::EventWriter;
use crate::prune_barrier::BarrierMember;
use crate::reconcile::{Reconciler, SLOW_PASS};
use crate::status::{StatusWriter, now};
use crate::trust::Trust;

/// How many first installs of one namespace run at once, not counting slow ones. More would only take
/// memory, and queue at the API server.
const CONCURRENT_INSTALLS: usize = 32;
/// How many passes of one namespace start before other tasks have run.
const CONCURRENT_STARTS: usize = 4;
/// A wake-up time that has already passed must not make a busy loop.
const SHORTEST_SLEEP: Duration = Duration::from_millis(100);

pub struct Worker {
    pub context: Arc<Context>,
    pub updates: watch::Receiver<Arc<ObservedComponent>>,
    pub barrier: Arc<BarrierMember>,
}

impl Worker {
    /// Runs until the Component is gone. `found` is its record, if that was there at the start.
    /// `starting` is dropped once its source is tracked.
    pub fn run(self, found: FoundRecord, starting: TaskTrackerToken) -> impl Future<Output = ()> {
        let component = self.updates.borrow().clone();
        let ObservedComponent { namespace, uid, .. } = &*component;
        let trust = Trust::of(namespace, &self.context.args);
        // Before the task runs, so that the budgets know every Component when the list ends.
        let budgets = (!trust.trusted).then_some(&self.context.budgets);
        let claim = budgets.map(|it| {
            it.claim_component(namespace, !found.names.is_empty(), Arc::downgrade(&self.barrier))
        });
        let record =
            budgets.filter(|_| !found.names.is_empty()).map(|it| it.expect_record(namespace, uid));
        trust.request_queue().run(async move {
            let _record = record;
            let mut starting = Some(starting);
            if let Some(claim) = &claim {
                Box::pin(self.wait_for_admission(claim, &mut starting)).await;
            }
            let backoff = Backoff::new(Duration::from_secs(1), Duration::from_mins(5));
            let claim = Mutex::new(claim);
            let (names, mut found) = (found.names.clone(), Some(found));
            let work = || self.run_passes((names.clone(), found.take()), starting.take(), &claim);
            restart_on_panic(work, || Box::pin(self.report_panic()), backoff).await;
        })
    }

    /// After a panic, only the names of the record's Secrets are left of what was found.
    async fn run_passes(
        &self,
        (names, found): (BTreeSet<String>, Option<FoundRecord>),
        mut starting: Option<TaskTrackerToken>,
        claim: &Mutex<Option<ComponentClaim>>,
    ) {
        let context = &self.context;
        let mut updates = self.updates.clone();
        let wake = Arc::new(Notify::new());
        let namespace = updates.borrow().namespace.clone();
        let mut reconciler = self.new_reconciler(names, found, &wake);
        let mut reachability = context.cluster.client().reachability();
        let mut reconnected_at = None;
        let mut was_slow = false;
        loop {
            // Tracking a source, and looking after applied objects, never wait for this permit.
            let is_install = starting.is_none()
                && !was_slow
                && updates.borrow().status.applied_revision.is_none();
            let permit = if is_install {
                Some(context.installs.acquire(&namespace, CONCURRENT_INSTALLS).await)
            } else {
                None
            };
            // One change can wake a thousand workers. All other tasks run between their passes.
            let turn = context.pass_starts.acquire(&namespace, CONCURRENT_STARTS).await;
            tokio::task::yield_now().await;
            drop(turn);
            let Some(drain_guard) = context.host.drain_guard() else { break };
            let component = updates.borrow_and_update().clone();
            lock(claim).take_if(|_| component.deleted_at.is_some());
            let is_reconnected = reconnected_at.take_if(|at| *at <= Instant::now()).is_some();
            // On the heap, so that a sleeping worker does not keep the room for a pass.
            let mut pass =
                Box::pin(reconciler.reconcile(component, is_reconnected, starting.take()));
            let in_time = timeout(SLOW_PASS, &mut pass).await;
            drop(permit);
            was_slow |= in_time.is_err();
            let wake_at = match in_time {
                Ok(wake_at) => wake_at,
                Err(_) => pass.as_mut().await,
            };
            drop((pass, drain_guard));

            let wake_at = wake_at.into_iter().chain(reconnected_at).min();
            let wake_at = wake_at.map(|at| at.max(Instant::now() + SHORTEST_SLEEP));
            tokio::select! {
                () = wake.notified() => {}
                // Only a worker that waits for a retry has missed the API server. The pause spreads
                // the workers out, and keeps a request that never gets an answer from looping.
                Ok(()) = reachability.changed(), if wake_at.is_some() => {
                    if *reachability.borrow_and_update() {
                        let pause = Duration::from_millis(rand::random_range(500..1500));
                        reconnected_at.get_or_insert(Instant::now() + pause);
                    }
                }
                changed = updates.changed() => if changed.is_err() { return },
                () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            }
        }
        // The source stays tracked for the passes and invalidations that are still ending.
        context.host.shutdown().cancelled().await;
    }

    /// On the heap, because a future would keep room for more than one copy.
    fn new_reconciler(
        &self,
        names: BTreeSet<String>,
        found: Option<FoundRecord>,
        wake: &Arc<Notify>,
    ) -> Box<Reconciler> {
        let Self { context, updates, barrier } = self;
        let (client, component) = (context.cluster.client().clone(), updates.borrow().clone());
        let mut record =
            RecordStore::new(client, context.args.namespace.clone(), component.owner(), names)
                .with_index(&context.records, wake.clone());
        if let Some(found) = found {
            let is_new =
                component.record.is_none() && component.status == ComponentStatus::default();
            record = record.expecting(found, is_new);
        }
        Reconciler::new(context.clone(), updates.clone(), record, barrier.clone(), wake).into()
    }

    async fn report_panic(&self) {
        // The worker's claims ended with it, so other Components must wait before they prune.
        self.barrier.set(Claims::Unknown);
        let component = self.updates.borrow().clone();
        let client = self.context.cluster.client();
        let (status, event) = panic_report(&component, now());
        EventWriter::new(client.clone()).write(&component, event).await;
        if status != component.status
            && let Err(error) = StatusWriter::new(client.clone()).write(&component, status).await
        {
            tracing::warn!(component = component.owner().name, "cannot write the status: {error}");
        }
    }
}

/// Runs `work` until it ends with no panic. After each panic it runs `report`, and waits.
pub async fn restart_on_panic<W: Future<Output = ()>, R: Future<Output = ()>>(
    mut work: impl FnMut() -> W,
    report: impl Fn() -> R,
    mut backoff: Backoff,
) {
    while AssertUnwindSafe(work()).catch_unwind().await.is_err() {
        // The bug may be in the reporting too.
        let _ = AssertUnwindSafe(report()).catch_unwind().await;
        backoff.wait().await;
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[tokio::test]
    async fn each_panic_is_reported_and_the_work_starts_again() {
        let log = RefCell::new(Vec::new());
        let work = || async {
            log.borrow_mut().push("work");
            assert!(log.borrow().len() > 4, "a bug in the worker");
        };
        let report = || async {
            log.borrow_mut().push("report");
            assert!(log.borrow().len() > 2, "a bug in the report");
        };
        restart_on_panic(work, report, Backoff::new(Duration::ZERO, Duration::ZERO)).await;
        assert_eq!(*log.borrow(), ["work", "report", "work", "report", "work"]);
    }
}

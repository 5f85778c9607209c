//! The task of one Component: look at the source, deliver, report, and sleep until woken.

use std::sync::Arc;
use std::time::Duration;

use freshet_api::{DeletionPolicy, FETCHED};
use freshet_service::Backoff;
use freshet_service::trace::TraceContext;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::component::Observed;
use crate::context::Context;
use crate::delivery::{Delivery, Gauge, Pass};
use crate::feed::Health;
use crate::neighbours::Neighbour;
use crate::place::Places;
use crate::record::vault::Vault;
use crate::source::{Look, Lookout};
use crate::status::reporter::Reporter;
use crate::status::{Event, Findings};
use crate::thread::{self, Thread};
use crate::{finalizer, status};

/// How long a new spec goes without a status while its first fetch runs.
const FIRST_FETCH_PATIENCE: Duration = Duration::from_secs(2);
/// How long `Fetched` stands unconfirmed, so that the restart of a service writes no status.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(30);

/// A pass that takes longer says so in the status, and gives way to a newer revision.
const SLOW_PASS: Duration = Duration::from_secs(2);
/// New Components of one namespace that are at work, not counting slow ones. More would only take
/// memory, and queue at the server.
const CONCURRENT_NEWCOMERS: usize = 32;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// A deadline that has passed already must not make a busy loop.
const SHORTEST_SLEEP: Duration = Duration::from_millis(100);

struct Worker {
    updates: watch::Receiver<Arc<Observed>>,
    context: Arc<Context>,
    lookout: Lookout,
    delivery: Delivery,
    reporter: Reporter,
    thread: Thread,
    /// Since when nothing is known of the source, and for which generation.
    unknown_since: Option<(Instant, i64)>,
    report_retries: Backoff,
}

/// `starting` is dropped once the source is tracked.
pub async fn run(
    context: Arc<Context>,
    mut updates: watch::Receiver<Arc<Observed>>,
    vault: Vault,
    neighbour: Neighbour,
    starting: TaskTrackerToken,
) {
    let wake = Arc::new(Notify::new());
    let handled_refresh = updates.borrow().status.last_handled_refresh.clone();
    let (host, meter) = (context.host.clone(), context.meters.of(updates.borrow().clone()));
    let mut worker = Worker {
        lookout: Lookout::new(context.clone(), wake.clone(), handled_refresh),
        reporter: Reporter::new(context.cluster.client().clone()),
        context: context.clone(),
        delivery: Delivery::new(context, vault, neighbour, meter, wake.clone()),
        thread: Thread::default(),
        updates: updates.clone(),
        unknown_since: None,
        report_retries: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
    };
    let (mut starting, mut reachability, mut resume_at) =
        (Some(starting), worker.context.cluster.client().reachability(), None);
    let (namespace, mut was_slow) = (updates.borrow().namespace.clone(), false);
    loop {
        // Neither the tracking of a source nor the care of what is applied ever waits here.
        let is_newcomer =
            starting.is_none() && !was_slow && updates.borrow().status.applied_revision.is_none();
        let turn = if is_newcomer {
            Some(worker.context.newcomers.enter(&namespace, CONCURRENT_NEWCOMERS).await)
        } else {
            None
        };
        let Some(busy) = host.busy() else { break };
        let component = updates.borrow_and_update().clone();
        worker.delivery.meter.show(component.clone());
        if resume_at.take_if(|at| *at <= Instant::now()).is_some() {
            worker.lookout.hurry();
            worker.delivery.resume();
        }
        // On the heap, so that a worker at rest does not hold the room for it.
        let mut pass = Box::pin(worker.pass(&component, starting.take()));
        let ended = timeout(SLOW_PASS, &mut pass).await;
        drop(turn);
        was_slow |= ended.is_err();
        let again = match ended {
            Ok(again) => again,
            Err(_) => pass.as_mut().await,
        };
        drop((pass, busy));
        let again = again
            .into_iter()
            .chain(resume_at)
            .min()
            .map(|again| again.max(Instant::now() + SHORTEST_SLEEP));
        tokio::select! {
            () = wake.notified() => {}
            // Only what waits for a retry has missed the API server. The pause spreads the workers,
            // and keeps a request that never gets an answer from making a busy loop.
            Ok(()) = reachability.changed(), if again.is_some() => {
                if *reachability.borrow_and_update() {
                    let pause = Duration::from_millis(rand::random_range(500..1500));
                    resume_at.get_or_insert(Instant::now() + pause);
                }
            }
            changed = updates.changed() => if changed.is_err() { return },
            () = sleep_until(again.unwrap_or_else(Instant::now)), if again.is_some() => {}
        }
    }
    // The sources stay tracked for the passes and the invalidations that are ending.
    host.shutdown().cancelled().await;
}

impl Worker {
    /// Returns when to look again even if nothing happens.
    async fn pass(
        &mut self,
        component: &Observed,
        starting: Option<TaskTrackerToken>,
    ) -> Option<Instant> {
        let deletes =
            component.spec.as_ref().map(|spec| spec.deletion_policy == DeletionPolicy::Delete);
        if let Some(since) = component.deleted_at.filter(|_| finalizer::is_set(component)) {
            drop(starting);
            let span = thread::span("remove", &TraceContext::default(), component);
            return span.run(self.finalize(component, since, deletes == Ok(true))).await;
        }
        if let (Ok(deletes), None) = (deletes, component.deleted_at)
            && deletes != finalizer::is_set(component)
        {
            // The watch brings the result, and with it the next pass.
            return self
                .set_finalizer(component, deletes)
                .await
                .or(Some(Instant::now() + SLOW_PASS));
        }
        let handled_before = self.lookout.handled_refresh().cloned();
        let look = self.lookout.look(component).await;
        drop(starting);
        if self.lookout.handled_refresh() != handled_before.as_ref() {
            self.delivery.hurry();
        }
        if self.unknown_since.is_some() && !matches!(look.health, Health::Unknown(_)) {
            self.delivery.resume();
        }
        self.thread.span(component, &look).run(self.act(component, &look)).await
    }

    async fn act(&mut self, component: &Observed, look: &Look) -> Option<Instant> {
        self.deliver(component, look).await;
        self.emit_events(component).await;
        let progress = &self.delivery.progress;
        let is_partial = progress.survey.as_ref().is_some_and(|survey| survey.is_partial);
        let is_told = !(progress.interrupted || is_partial || progress.is_waiting());
        let again = if progress.interrupted {
            Some(Instant::now())
        } else if is_partial {
            // The watch that has not answered yet wakes this worker when it does.
            self.delivery.retry_at()
        } else {
            self.report(component, look).await
        };
        self.thread.end(is_told);
        again
    }

    async fn report(&mut self, component: &Observed, look: &Look) -> Option<Instant> {
        let answered =
            self.reporter.current(component).condition(FETCHED).and_then(|c| c.observed_generation);
        let is_new = answered != Some(component.generation);
        let patient_until = self.patient_until(&look.health, component.generation, is_new);
        let findings = Findings {
            component,
            health: patient_until.is_none().then_some(&look.health),
            progress: &self.delivery.progress,
            record_namespace: &self.context.args.namespace,
            handled_refresh: self.lookout.handled_refresh(),
        };
        let mut report_again = None;
        let is_new_and_silent = is_new && patient_until.is_some();
        if !is_new_and_silent {
            match self.reporter.report(component, &findings).await {
                Ok(()) => self.report_retries.reset(),
                Err(error) => {
                    tracing::warn!(
                        component = component.owner().name,
                        "cannot write the status: {error}"
                    );
                    report_again = Some(Instant::now() + self.report_retries.next_delay());
                }
            }
        }
        let time_left = status::time_left(
            self.reporter.current(component),
            component.timeout(),
            &status::reporter::now(),
        );
        let is_judged =
            self.delivery.progress.survey.is_some() && report_again.is_none() && !is_new_and_silent;
        let overdue = time_left.filter(|_| is_judged).map(|left| Instant::now() + left);
        [overdue, patient_until, report_again, self.lookout.retry_at(), self.delivery.retry_at()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Deletes the objects, or gives up on them after `timeout`, and lets the Component go.
    async fn finalize(
        &mut self,
        component: &Observed,
        since: jiff::Timestamp,
        deletes: bool,
    ) -> Option<Instant> {
        if deletes && !component.is_suspended() {
            let outcome = Box::pin(self.delivery.remove(component)).await;
            let waited =
                jiff::Timestamp::now().duration_since(since).try_into().unwrap_or_default();
            let left = component.timeout().saturating_sub(waited);
            if let (Err(why), true) = (&outcome, left.is_zero()) {
                self.delivery.events.push(Event::new(
                    true,
                    "Orphaned",
                    format!("objects are left in the cluster: {why}"),
                ));
            }
            self.emit_events(component).await;
            if outcome.is_err() && !left.is_zero() {
                return Some(Instant::now() + left.min(SLOW_PASS));
            }
        } else if deletes || component.spec.is_err() {
            let why = "objects are left in the cluster: the Component is suspended, or its spec is unreadable";
            self.reporter.emit(component, Event::new(true, "Orphaned", why)).await;
        }
        self.set_finalizer(component, false).await
    }

    /// Returns when to try again, if it failed.
    async fn set_finalizer(&mut self, component: &Observed, wanted: bool) -> Option<Instant> {
        let error = finalizer::set(self.context.cluster.client(), component, wanted).await.err()?;
        if !matches!(error.code(), Some(404 | 409)) {
            tracing::warn!(
                component = component.owner().name,
                "cannot change the finalizer: {error}"
            );
        }
        Some(Instant::now() + self.report_retries.next_delay())
    }

    async fn emit_events(&mut self, component: &Observed) {
        for event in std::mem::take(&mut self.delivery.events) {
            event.trace.clone().carry(self.reporter.emit(component, event)).await;
        }
    }

    async fn deliver(&mut self, component: &Observed, look: &Look) {
        let slow_at = Instant::now() + SLOW_PASS;
        let superseded = || {
            Instant::now() > slow_at
                && (self.updates.borrow().generation != component.generation
                    || self.lookout.has_moved_on(look))
        };
        let gauge = Gauge::default();
        let pass = Pass {
            places: &Places::default(),
            gauge: &gauge,
            component,
            look,
            subscription: self.lookout.subscription(),
            superseded: &superseded,
        };
        let ended = CancellationToken::new();
        let run = async {
            Box::pin(self.delivery.run(pass)).await;
            ended.cancel();
        };
        let show = async {
            ended.run_until_cancelled(sleep_until(slow_at)).await;
            while let Some(turn) = ended.run_until_cancelled(self.context.progress.acquire()).await
            {
                let has_written = match gauge.read() {
                    Some(progress) => self.reporter.report_applying(component, progress).await,
                    None => false,
                };
                let _turn = turn.ok().filter(|_| has_written);
                ended.run_until_cancelled(sleep(PROGRESS_INTERVAL)).await;
            }
        };
        tokio::join!(run, show);
    }

    /// Until when it goes unreported that nothing is known of the source.
    fn patient_until(&mut self, health: &Health, generation: i64, is_new: bool) -> Option<Instant> {
        let unknown = matches!(health, Health::Unknown(_));
        self.unknown_since.take_if(|(_, of)| !unknown || *of != generation);
        if !unknown {
            return None;
        }
        let (since, _) = *self.unknown_since.get_or_insert((Instant::now(), generation));
        Some(since + if is_new { FIRST_FETCH_PATIENCE } else { OUTAGE_PATIENCE })
            .filter(|until| Instant::now() < *until)
    }
}

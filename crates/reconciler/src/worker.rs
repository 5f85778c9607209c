//! The task of one Component: look at the source, deliver, report, and sleep until woken.

use std::sync::Arc;
use std::time::Duration;

use freshet_api::FETCHED;
use freshet_service::Backoff;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::component::Observed;
use crate::context::Context;
use crate::delivery::{Delivery, Pass};
use crate::feed::Health;
use crate::record::vault::Vault;
use crate::source::{Look, Lookout};
use crate::status::Findings;
use crate::status::reporter::Reporter;

/// How long a new spec goes without a status while its first fetch runs.
const FIRST_FETCH_PATIENCE: Duration = Duration::from_secs(2);
/// How long `Fetched` stands unconfirmed, so that the restart of a service writes no status.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(30);

/// A pass that takes longer says so in the status, and gives way to a newer revision.
const SLOW_PASS: Duration = Duration::from_secs(2);
/// A deadline that has passed already must not make a busy loop.
const SHORTEST_SLEEP: Duration = Duration::from_millis(100);

struct Worker {
    updates: watch::Receiver<Arc<Observed>>,
    lookout: Lookout,
    delivery: Delivery,
    reporter: Reporter,
    /// Since when nothing is known of the source, and for which generation.
    unknown_since: Option<(Instant, i64)>,
    report_retries: Backoff,
}

/// `starting` is dropped once the source is tracked.
pub async fn run(
    context: Arc<Context>,
    mut updates: watch::Receiver<Arc<Observed>>,
    vault: Vault,
    starting: TaskTrackerToken,
) {
    let wake = Arc::new(Notify::new());
    let handled_refresh = updates.borrow().status.last_handled_refresh.clone();
    let mut worker = Worker {
        lookout: Lookout::new(context.clone(), wake.clone(), handled_refresh),
        reporter: Reporter::new(context.cluster.client().clone()),
        delivery: Delivery::new(context, vault, wake.clone()),
        updates: updates.clone(),
        unknown_since: None,
        report_retries: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
    };
    let mut starting = Some(starting);
    loop {
        let component = updates.borrow_and_update().clone();
        let again = worker.pass(&component, starting.take()).await;
        let again = again.map(|again| again.max(Instant::now() + SHORTEST_SLEEP));
        tokio::select! {
            () = wake.notified() => {}
            changed = updates.changed() => if changed.is_err() { return },
            () = sleep_until(again.unwrap_or_else(Instant::now)), if again.is_some() => {}
        }
    }
}

impl Worker {
    /// Returns when to look again even if nothing happens.
    async fn pass(
        &mut self,
        component: &Observed,
        starting: Option<TaskTrackerToken>,
    ) -> Option<Instant> {
        let handled_before = self.lookout.handled_refresh().cloned();
        let look = self.lookout.look(component).await;
        drop(starting);
        if self.lookout.handled_refresh() != handled_before.as_ref() {
            self.delivery.hurry();
        }
        self.deliver(component, &look).await;
        if self.delivery.progress.changes.postponed > 0 {
            return Some(Instant::now());
        }

        let answered =
            self.reporter.current(component).condition(FETCHED).and_then(|c| c.observed_generation);
        let is_new = answered != Some(component.generation);
        let patient_until = self.patient_until(&look.health, component.generation, is_new);
        let findings = Findings {
            generation: component.generation,
            health: patient_until.is_none().then_some(&look.health),
            progress: &self.delivery.progress,
            handled_refresh: self.lookout.handled_refresh(),
        };
        let mut report_again = None;
        if !(is_new && patient_until.is_some()) {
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
        [patient_until, report_again, self.lookout.retry_at(), self.delivery.retry_at()]
            .into_iter()
            .flatten()
            .min()
    }

    async fn deliver(&mut self, component: &Observed, look: &Look) {
        let slow_at = Instant::now() + SLOW_PASS;
        let superseded = || {
            Instant::now() > slow_at
                && (self.updates.borrow().generation != component.generation
                    || self.lookout.has_moved_on(look))
        };
        let pass = Pass {
            component,
            look,
            subscription: self.lookout.subscription(),
            superseded: &superseded,
        };
        let mut run = std::pin::pin!(self.delivery.run(pass));
        if tokio::time::timeout_at(slow_at, &mut run).await.is_err() {
            tokio::join!(run, self.reporter.report_applying(component, look.offer.as_ref()));
        }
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

//! The state that the services of one process share: readiness, metrics, tasks and shutdown.

mod admin;

use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::listen;
use crate::metrics::catalog::{READY, REFUSED_CALLS};
use crate::metrics::{Metrics, Outcomes, Sample};
use crate::sync::lock;

/// A handle to the process in which one or more services run.
///
/// The process stops in two steps. First it drains: it reports not ready and gives out no new
/// [`DrainGuard`], but keeps serving the work that holds a guard. Then it shuts down, and all
/// remaining tasks are dropped.
#[derive(Clone)]
pub struct ServiceHost {
    draining: CancellationToken,
    shutdown: CancellationToken,
    busy: TaskTracker,
    gates: Arc<Mutex<Vec<ReadinessGate>>>,
    has_panicked: Arc<AtomicBool>,
    metrics: Metrics,
    /// Counts refused gRPC calls, for all listeners together.
    pub(crate) refusals: Outcomes,
}

/// Marks work in progress. A drain waits until every guard is dropped.
pub type DrainGuard = TaskTrackerToken;

impl Default for ServiceHost {
    fn default() -> Self {
        let (shutdown, metrics) = (CancellationToken::new(), Metrics::default());
        let gates = Arc::<Mutex<Vec<ReadinessGate>>>::default();
        let shown = gates.clone();
        metrics.gauges(READY.name, READY.help, move || {
            let sample =
                |gate: &ReadinessGate| Sample::flag([("check", gate.name)], gate.is_open());
            lock(&shown).iter().map(sample).collect()
        });
        Self {
            draining: shutdown.child_token(),
            shutdown,
            busy: TaskTracker::new(),
            gates,
            has_panicked: Arc::default(),
            refusals: metrics.outcomes(REFUSED_CALLS.name, REFUSED_CALLS.help),
            metrics,
        }
    }
}

impl ServiceHost {
    /// Cancelled when the process is asked to stop.
    pub fn draining(&self) -> &CancellationToken {
        &self.draining
    }

    /// Cancelled when the drain is over.
    pub fn shutdown(&self) -> &CancellationToken {
        &self.shutdown
    }

    /// Take a guard before work that a shutdown should not interrupt. `None` once the drain has
    /// begun: do not start the work then.
    pub fn drain_guard(&self) -> Option<DrainGuard> {
        Some(self.busy.token()).filter(|_| !self.draining.is_cancelled())
    }

    /// Waits up to `timeout` for every [`DrainGuard`] to be dropped, then shuts down.
    pub async fn drain(&self, timeout: Duration) {
        self.draining.cancel();
        self.busy.close();
        if tokio::time::timeout(timeout, self.busy.wait()).await.is_err() {
            tracing::warn!("work is still under way after {timeout:?} (--drain-timeout)");
        }
        self.shutdown.cancel();
    }

    /// Runs `task` in the background until it ends or the host shuts down.
    ///
    /// If the task panics, the service no longer does all its work. `/healthz` and `/readyz` then
    /// fail, so that the kubelet restarts the container.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let has_panicked = self.has_panicked.clone();
        let task = AssertUnwindSafe(task).catch_unwind().map(move |result| {
            if result.is_err() {
                has_panicked.store(true, Ordering::Relaxed);
                // The panic's own message might quote a secret.
                tracing::error!("a background task panicked: restart Freshet, and report the bug");
            }
        });
        tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(task));
    }

    fn has_panicked(&self) -> bool {
        self.has_panicked.load(Ordering::Relaxed)
    }

    /// Adds a gate, which is closed at first. `/readyz` fails while any gate is closed, and names
    /// it.
    pub fn readiness_gate(&self, name: &'static str) -> ReadinessGate {
        let gate = ReadinessGate { name, open: watch::Sender::new(false) };
        lock(&self.gates).push(gate.clone());
        gate
    }

    /// The registry that `/metrics` serves.
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// Serves `/healthz`, `/readyz` and `/metrics` in the background.
    pub async fn serve_admin(&self, address: SocketAddr) -> Result<(), listen::Error> {
        tokio::spawn(admin::serve(listen::bind(address).await?, self.clone()));
        Ok(())
    }

    fn waiting_for(&self) -> Vec<&'static str> {
        let gates = lock(&self.gates);
        if gates.is_empty() {
            return vec!["the service to start"];
        }
        gates.iter().filter(|gate| !gate.is_open()).map(|gate| gate.name).collect()
    }
}

/// One condition that must hold for the service to be ready, such as a connection to the store.
#[derive(Clone)]
pub struct ReadinessGate {
    name: &'static str,
    open: watch::Sender<bool>,
}

impl ReadinessGate {
    /// Opens or closes the gate. Returns whether the state changed, so that the caller can log a
    /// change once.
    pub fn set(&self, open: bool) -> bool {
        self.open.send_if_modified(|was| std::mem::replace(was, open) != open)
    }

    fn is_open(&self) -> bool {
        *self.open.borrow()
    }

    /// Watches whether the gate is open.
    pub fn subscribe(&self) -> watch::Receiver<bool> {
        self.open.subscribe()
    }
}

/// Keeps a gate open while a count is above zero, such as the count of connected peers.
pub struct ReadinessCounter(ReadinessGate, Mutex<usize>);

impl ReadinessCounter {
    /// A counter at zero that controls `gate`.
    pub fn new(gate: ReadinessGate) -> Self {
        Self(gate, Mutex::new(0))
    }

    /// Adds one to the count until the returned value is dropped.
    pub fn add(self: &Arc<Self>) -> impl Drop + use<> {
        struct Counted(Arc<ReadinessCounter>);
        impl Drop for Counted {
            fn drop(&mut self) {
                self.0.count(-1);
            }
        }
        self.count(1);
        Counted(self.clone())
    }

    fn count(&self, more: isize) {
        let mut count = lock(&self.1);
        *count = count.saturating_add_signed(more);
        self.0.set(*count > 0);
    }
}

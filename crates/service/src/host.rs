use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::metrics::{Metrics, Outcomes, Sample};
use crate::sync::lock;
use crate::{admin, listen};

/// The process that one or more services run in: its readiness, its metrics and its end.
///
/// It ends in two steps. While it drains, it is not ready and begins nothing [`Busy`], but still
/// serves what such work needs. Then it shuts down, and whatever is left is dropped.
#[derive(Clone)]
pub struct Host {
    draining: CancellationToken,
    shutdown: CancellationToken,
    busy: TaskTracker,
    gates: Arc<Mutex<Vec<Gate>>>,
    metrics: Metrics,
    /// Of all listeners together.
    pub(crate) refusals: Outcomes,
}

/// A drain waits for as long as this lives.
pub type Busy = TaskTrackerToken;

impl Default for Host {
    fn default() -> Self {
        let (shutdown, metrics) = (CancellationToken::new(), Metrics::default());
        let gates = Arc::<Mutex<Vec<Gate>>>::default();
        let shown = gates.clone();
        metrics.gauges(
            "freshet_ready",
            "1 for each thing that readiness does not wait for",
            move || {
                let sample = |gate: &Gate| Sample::flag([("check", gate.name)], gate.is_open());
                lock(&shown).iter().map(sample).collect()
            },
        );
        Self {
            draining: shutdown.child_token(),
            shutdown,
            busy: TaskTracker::new(),
            gates,
            refusals: metrics
                .outcomes("freshet_refused_calls", "gRPC calls that were refused for their token"),
            metrics,
        }
    }
}

impl Host {
    /// Cancelled when the process is asked to stop.
    pub fn draining(&self) -> &CancellationToken {
        &self.draining
    }

    /// Cancelled when the drain is over.
    pub fn shutdown(&self) -> &CancellationToken {
        &self.shutdown
    }

    /// Leave to begin work that should not be cut short. `None` once the drain has begun.
    pub fn busy(&self) -> Option<Busy> {
        Some(self.busy.token()).filter(|_| !self.draining.is_cancelled())
    }

    /// Lets busy work end, for at most `patience`, and shuts down.
    pub async fn drain(&self, patience: Duration) {
        self.draining.cancel();
        self.busy.close();
        if tokio::time::timeout(patience, self.busy.wait()).await.is_err() {
            tracing::warn!("work is still under way after {patience:?} (--drain-timeout)");
        }
        self.shutdown.cancel();
    }

    /// Runs `task` in the background until it ends or the host shuts down.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(task));
    }

    /// A condition of readiness, closed at first. `/readyz` names those that are closed.
    pub fn gate(&self, name: &'static str) -> Gate {
        let gate = Gate { name, open: watch::Sender::new(false) };
        lock(&self.gates).push(gate.clone());
        gate
    }

    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// Serves `/healthz`, `/readyz` and `/metrics` in the background.
    pub async fn serve_admin(&self, address: SocketAddr) -> Result<(), listen::Error> {
        tokio::spawn(admin::serve(listen::bind(address).await?, self.clone()));
        Ok(())
    }

    pub(crate) fn waiting_for(&self) -> Vec<&'static str> {
        let gates = lock(&self.gates);
        if gates.is_empty() {
            return vec!["the service to start"];
        }
        gates.iter().filter(|gate| !gate.is_open()).map(|gate| gate.name).collect()
    }
}

/// One thing that a service waits for before it is ready.
#[derive(Clone)]
pub struct Gate {
    name: &'static str,
    open: watch::Sender<bool>,
}

impl Gate {
    /// True if that changed it, so that a lasting state is logged once.
    pub fn set(&self, open: bool) -> bool {
        self.open.send_if_modified(|was| std::mem::replace(was, open) != open)
    }

    fn is_open(&self) -> bool {
        *self.open.borrow()
    }

    pub fn subscribe(&self) -> watch::Receiver<bool> {
        self.open.subscribe()
    }
}

/// Holds a gate open while it counts anything.
pub struct Tally(Gate, Mutex<usize>);

impl Tally {
    pub fn new(gate: Gate) -> Self {
        Self(gate, Mutex::new(0))
    }

    /// One more, for as long as the result lives.
    pub fn add(self: &Arc<Self>) -> impl Drop + use<> {
        struct Counted(Arc<Tally>);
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

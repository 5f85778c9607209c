use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::sync::lock;
use crate::{ListenError, admin, listen};

/// The process that one or more services run in: its readiness, its metrics and its end.
#[derive(Clone, Default)]
pub struct Host {
    shutdown: CancellationToken,
    gates: Arc<Mutex<Vec<Gate>>>,
    registry: Arc<Mutex<Registry>>,
}

impl Host {
    /// Cancelled when the process is asked to stop.
    pub fn shutdown(&self) -> &CancellationToken {
        &self.shutdown
    }

    /// Runs `task` in the background until it ends or the process is asked to stop.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(task));
    }

    /// A condition of readiness, closed at first. `/readyz` names those that are closed.
    pub fn gate(&self, name: &'static str) -> Gate {
        let gate = Gate { name, open: watch::Sender::new(false) };
        lock(&self.gates).push(gate.clone());
        gate
    }

    /// The counter `<name>_total`, with the label `outcome`.
    pub fn outcomes(&self, name: &str, help: &str) -> Outcomes {
        let outcomes = Outcomes::default();
        lock(&self.registry).register(name, help, outcomes.0.clone());
        outcomes
    }

    /// Serves `/healthz`, `/readyz` and `/metrics` in the background.
    pub async fn serve_admin(&self, address: SocketAddr) -> Result<(), ListenError> {
        tokio::spawn(admin::serve(listen::bind(address).await?, self.clone()));
        Ok(())
    }

    pub(crate) fn waiting_for(&self) -> Vec<&'static str> {
        let gates = lock(&self.gates);
        if gates.is_empty() {
            return vec!["the service to start"];
        }
        gates.iter().filter(|gate| !*gate.open.borrow()).map(|gate| gate.name).collect()
    }

    pub(crate) fn metrics(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &lock(&self.registry))?;
        Ok(text)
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

    pub(crate) fn subscribe(&self) -> watch::Receiver<bool> {
        self.open.subscribe()
    }
}

/// Counts by outcome. Outcomes are static, so the label is bounded.
#[derive(Clone, Default)]
pub struct Outcomes(Family<[(&'static str, &'static str); 1], Counter>);

impl Outcomes {
    pub fn count(&self, outcome: &'static str, times: usize) {
        self.0.get_or_create(&[("outcome", outcome)]).inc_by(times as u64);
    }
}

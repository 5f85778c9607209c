//! The process around a service: telemetry, the admin port, and shutdown.
//!
//! The first SIGTERM or SIGINT starts a drain, in which work that has begun may finish. A second
//! signal, or the end of `--drain-timeout`, stops the service.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use freshet_service::telemetry::{LogArgs, LogFormat, Traces};
use freshet_service::{ServiceHost, flag, with_causes};
use tokio::signal::unix::{SignalKind, signal};

use crate::exit::{Exit, FAILURE};

/// How long connections get to close after the drain.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// The flags that every service has.
#[derive(clap::Args)]
#[command(next_help_heading = "Process")]
#[group(id = "process")]
pub struct Args {
    /// The address on which to serve /healthz, /readyz and /metrics [default: not served]
    #[arg(long, env = "FRESHET_ADMIN_LISTEN", value_name = "ADDR")]
    admin_listen: Option<SocketAddr>,

    /// How long to let running work finish after SIGTERM or SIGINT. A second signal stops the
    /// process sooner
    #[arg(long, env = "FRESHET_DRAIN_TIMEOUT", default_value = "10s", value_name = "DURATION", value_parser = flag::duration)]
    drain_timeout: Duration,

    #[command(flatten)]
    logs: LogArgs,
}

impl Args {
    /// Runs `service` until it returns or a signal stops it. `name` is its name in logs and traces.
    pub async fn run_service(
        &self,
        name: &'static str,
        service: impl AsyncFnOnce(ServiceHost) -> Result<()>,
    ) -> Result<()> {
        // By default the allocator keeps freed memory for seconds. A service frees large buffers
        // faster than that, and the container's limit would count them all.
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
        self.logs.start(name);
        match self.run_until_signal(name, service).await {
            Err(error) if self.logs.log_format == LogFormat::Json => {
                tracing::error!("{}", with_causes(error.as_ref()));
                Err(Exit::silent(FAILURE).into())
            }
            result => result,
        }
    }

    async fn run_until_signal(
        &self,
        name: &'static str,
        service: impl AsyncFnOnce(ServiceHost) -> Result<()>,
    ) -> Result<()> {
        let host = ServiceHost::default();
        let traces = Traces::start(name, host.metrics())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut signalled = async || {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        if let Some(address) = self.admin_listen {
            host.serve_admin(address).await?;
        }
        let stop = async {
            signalled().await;
            tracing::info!("shutting down");
            tokio::select! {
                () = host.drain(self.drain_timeout) => {}
                () = signalled() => host.shutdown().cancel(),
            }
            tokio::time::sleep(CLOSE_TIMEOUT).await;
        };
        let result = tokio::select! {
            result = Box::pin(service(host.clone())) => result,
            () = stop => Ok(()),
        };
        host.shutdown().cancel();
        traces.flush().await;
        result
    }
}

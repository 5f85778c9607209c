//! The life of a service's process: telemetry, the admin port, signals, and a drain.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use freshet_service::telemetry::{LogArgs, LogFormat, Traces};
use freshet_service::{Host, flag, with_causes};
use tokio::signal::unix::{SignalKind, signal};

use crate::exit::Exit;

/// How long connections get to close after the drain.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(next_help_heading = "Process")]
#[group(id = "process")]
pub struct Args {
    /// Where to serve /healthz, /readyz and /metrics [default: nowhere]
    #[arg(long, env = "FRESHET_ADMIN_LISTEN", value_name = "ADDR")]
    admin_listen: Option<SocketAddr>,

    /// How long work under way may take to end after SIGTERM or SIGINT; a second signal cuts it short
    #[arg(long, env = "FRESHET_DRAIN_TIMEOUT", default_value = "10s", value_name = "DURATION", value_parser = flag::duration)]
    drain_timeout: Duration,

    #[command(flatten)]
    logs: LogArgs,
}

impl Args {
    pub async fn host(
        &self,
        name: &'static str,
        service: impl AsyncFnOnce(Host) -> Result<()>,
    ) -> Result<()> {
        self.logs.start(name);
        match self.run(name, service).await {
            Err(error) if self.logs.log_format == LogFormat::Json => {
                tracing::error!("{}", with_causes(error.as_ref()));
                Err(Exit(1, None).into())
            }
            result => result,
        }
    }

    async fn run(
        &self,
        name: &'static str,
        service: impl AsyncFnOnce(Host) -> Result<()>,
    ) -> Result<()> {
        let host = Host::default();
        let traces = Traces::start(name, host.metrics())?;
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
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

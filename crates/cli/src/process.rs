//! The life of a service's process: telemetry, the admin port, signals, and a drain.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use freshet_service::Host;
use freshet_service::telemetry::Telemetry;
use tokio::signal::unix::{SignalKind, signal};

/// How long calls under way may take to end after a signal.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[group(id = "process")]
pub struct Args {
    /// Where to serve /healthz, /readyz and /metrics [default: nowhere]
    #[arg(long, env = "FRESHET_ADMIN_LISTEN", value_name = "ADDR")]
    admin_listen: Option<SocketAddr>,

    /// error, warn, info or debug
    #[arg(long, env = "FRESHET_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    log_level: tracing::Level,
}

impl Args {
    pub async fn host(
        &self,
        name: &'static str,
        service: impl AsyncFnOnce(Host) -> Result<()>,
    ) -> Result<()> {
        let telemetry = Telemetry::start(name, self.log_level)?;
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let host = Host::default();
        if let Some(address) = self.admin_listen {
            host.serve_admin(address).await?;
        }
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            tracing::info!("shutting down");
            host.shutdown().cancel();
            tokio::time::sleep(DRAIN_TIMEOUT).await;
        };
        let result = tokio::select! {
            result = service(host.clone()) => result,
            () = stop => Ok(()),
        };
        host.shutdown().cancel();
        telemetry.flush().await;
        result
    }
}

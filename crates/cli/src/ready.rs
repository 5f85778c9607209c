//! `freshet ready`: checks that all the services work, or that one service is ready.
//!
//! A container's health check and `helm test` use this command, because the image has no curl.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshet_service::{Backoff, flag, root_cause};
use tokio::time::Instant;

use crate::{cache_access, output};

const CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// The flags of `freshet ready`.
#[derive(clap::Args)]
pub struct Args {
    /// Check only one service, by calling /readyz on this admin address
    #[arg(long, env = "FRESHET_ADMIN_LISTEN", value_name = "ADDR")]
    admin: Option<SocketAddr>,

    /// Retry for this long until the check passes [default: check once]
    #[arg(long, value_name = "DURATION", value_parser = flag::duration)]
    wait: Option<Duration>,

    #[command(flatten)]
    cache: cache_access::Args,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let deadline = Instant::now() + self.wait.unwrap_or_default();
        let mut backoff = Backoff::reconnect();
        loop {
            let answer = match self.admin {
                Some(address) => probe_admin_port(address).await,
                None => self.cache.locator().connect(None).await?.probe().await.map_err(Into::into),
            };
            if answer.is_ok() || Instant::now() >= deadline {
                return answer.and_then(|()| output::print("ready\n"));
            }
            backoff.wait().await;
        }
    }
}

async fn probe_admin_port(mut address: SocketAddr) -> Result<()> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let client =
        reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(CALL_TIMEOUT).build()?;
    let response = client.get(format!("http://{address}/readyz")).send().await;
    let response = response
        .map_err(|error| anyhow::anyhow!("{}", root_cause(&error)))
        .with_context(|| format!("cannot reach {address}"))?;
    ensure!(response.status().is_success(), "{}", response.text().await?.trim());
    Ok(())
}

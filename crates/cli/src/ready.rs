//! `freshet ready`: for a container's health check and for `helm test`, since the image has no curl.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshet_proto::CacheClient;
use freshet_proto::v1::InvalidateRequest;
use freshet_proto::v1::invalidate_request::Target;
use freshet_service::{Backoff, flag, root_cause};
use tokio::time::Instant;

use crate::output;
use crate::stack::{self, Link};

const CALL_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// Ask this admin port about its one service, instead
    #[arg(long, env = "FRESHET_ADMIN_LISTEN", value_name = "ADDR")]
    admin: Option<SocketAddr>,

    /// Go on asking for this long [default: ask once]
    #[arg(long, value_name = "DURATION", value_parser = flag::duration)]
    wait: Option<Duration>,

    #[command(flatten)]
    stack: stack::Args,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let (deadline, mut backoff) =
            (Instant::now() + self.wait.unwrap_or_default(), Backoff::reconnect());
        loop {
            let answer = match self.admin {
                Some(address) => ask_service(address).await,
                None => ask_stack(&self.stack.link(None).await?).await,
            };
            if answer.is_ok() || Instant::now() >= deadline {
                return answer.and_then(|()| output::print("ready\n"));
            }
            backoff.wait().await;
        }
    }
}

/// The cache can call a source unknown only once a reconciler has told a fetcher all of them.
pub async fn ask_stack(link: &Link) -> Result<()> {
    let (client, source) = (CacheClient::new(&link.endpoint), "no-such-source");
    let request =
        InvalidateRequest { target: Some(Target::SourceId(source.into())), ..Default::default() };
    // This one needs the store.
    client.get_head(&source.parse()?).await.map_err(|status| link.explain(&status))?;
    match client.invalidate(request, CALL_TIMEOUT).await {
        Err(status) if status.code() != tonic::Code::NotFound => Err(link.explain(&status)),
        _ => Ok(()),
    }
}

async fn ask_service(mut address: SocketAddr) -> Result<()> {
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

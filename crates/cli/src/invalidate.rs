//! `freshet invalidate`.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use freshet_apply::Cluster;
use freshet_proto::v1::invalidate_request::Target;
use freshet_proto::v1::{InvalidateRequest, InvalidateResult};
use freshet_proto::{CacheClient, Digest, describe};
use freshet_service::{Backoff, flag};
use tokio::time::Instant;
use tonic::Code;

use crate::output;
use crate::services::CacheUrl;

/// How long a stack that is starting gets to become available.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    what: What,

    /// The Component's namespace [default: that of the kubeconfig's context]
    #[arg(short, long)]
    namespace: Option<String>,

    /// Fetch again and again until this digest arrives
    #[arg(long, value_name = "DIGEST", conflicts_with = "all")]
    expect: Option<Digest>,

    /// How long to wait for the answer
    #[arg(long, default_value = "1m", value_name = "DURATION", value_parser = flag::duration)]
    timeout: Duration,

    #[command(flatten)]
    cache: CacheUrl,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct What {
    /// The Component, as NAME or NAMESPACE/NAME
    name: Option<String>,

    /// Every source with this URL
    #[arg(long)]
    url: Option<String>,

    /// One source, by its id
    #[arg(long, value_name = "ID")]
    source_id: Option<String>,

    /// Every source
    #[arg(long)]
    all: bool,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let expected_digest = self.expect.map(|digest| digest.to_string()).unwrap_or_default();
        let request = InvalidateRequest { target: Some(self.target().await), expected_digest };
        let results = self.call(request).await?;
        output::print(&results.iter().map(line).collect::<String>())?;
        let failed = results.iter().filter(|result| !result.error.is_empty()).count();
        ensure!(failed == 0, "{failed} of {} fetches failed", results.len());
        if results.is_empty() {
            output::print("no source is tracked\n")?;
        }
        Ok(())
    }

    async fn target(&self) -> Target {
        let What { name, url, source_id, all } = &self.what;
        match (name.clone(), url.clone(), source_id.clone()) {
            (Some(name), ..) if name.contains('/') => Target::Component(name),
            (Some(name), ..) => Target::Component(format!("{}/{name}", self.namespace().await)),
            (_, Some(url), _) => Target::Url(url),
            (.., Some(id)) => Target::SourceId(id),
            _ => Target::All(*all),
        }
    }

    async fn namespace(&self) -> String {
        if let Some(namespace) = &self.namespace {
            return namespace.clone();
        }
        let cluster = Cluster::from_environment(None).await;
        cluster.as_ref().map_or("default", Cluster::default_namespace).into()
    }

    async fn call(&self, request: InvalidateRequest) -> Result<Vec<InvalidateResult>> {
        let (url, began) = (&self.cache.cache_url, Instant::now());
        let (client, mut backoff) = (CacheClient::new(url), Backoff::reconnect());
        loop {
            let status = match client
                .invalidate(request.clone(), self.timeout.saturating_sub(began.elapsed()))
                .await
            {
                Ok(response) => return Ok(response.results),
                Err(status) => status,
            };
            let delay = backoff.next_delay();
            match status.code() {
                Code::Unavailable if began.elapsed() + delay < PATIENCE.min(self.timeout) => {
                    tokio::time::sleep(delay).await;
                }
                Code::Unavailable => {
                    return Err(anyhow!(
                        "cannot use the cache at {url} (--cache-url): {}",
                        describe(&status)
                    ));
                }
                Code::NotFound if self.what.name.is_some() && self.namespace.is_none() => {
                    return Err(anyhow!(
                        "{}. If it is in another namespace, pass -n",
                        describe(&status)
                    ));
                }
                _ => return Err(anyhow!(describe(&status))),
            }
        }
    }
}

fn line(
    InvalidateResult { source_id, previous_digest, digest, changed, error }: &InvalidateResult,
) -> String {
    match (changed, previous_digest.as_str()) {
        _ if !error.is_empty() => format!("{source_id} failed: {error}\n"),
        (false, _) => format!("{source_id} unchanged: {digest}\n"),
        (true, "") => format!("{source_id} changed: {digest}\n"),
        (true, previous) => format!("{source_id} changed: {digest}, was {previous}\n"),
    }
}

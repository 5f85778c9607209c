//! `freshet invalidate`.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use freshet_apply::Cluster;
use freshet_proto::v1::invalidate_request::Target;
use freshet_proto::v1::{InvalidateRequest, InvalidateResponse, InvalidateResult};
use freshet_proto::{CacheClient, Digest, Endpoint, describe};
use freshet_service::trace::TraceContext;
use freshet_service::{Backoff, flag};
use tokio::time::Instant;
use tonic::{Code, Status};

use crate::output;
use crate::services::CacheAccess;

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
    cache: CacheAccess,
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
        let InvalidateResponse { results, trace_id } =
            TraceContext::from_environment().carry(self.call(request)).await?;
        output::print(&results.iter().map(line).collect::<String>())?;
        if results.is_empty() {
            output::print("no source is tracked\n")?;
        }
        output::print(&format!("trace: {trace_id}\n"))?;
        let failed = results.iter().filter(|result| !result.error.is_empty()).count();
        ensure!(failed == 0, "{failed} of {} fetches failed", results.len());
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

    async fn call(&self, request: InvalidateRequest) -> Result<InvalidateResponse> {
        let (cache, deadline) = (self.cache.endpoint()?, Instant::now() + self.timeout);
        let (client, mut backoff, mut patient_until) =
            (CacheClient::new(&cache), Backoff::reconnect(), deadline);
        loop {
            let asked = Instant::now();
            let status = match client
                .invalidate(request.clone(), deadline.saturating_duration_since(asked))
                .await
            {
                Ok(response) => return Ok(response),
                Err(status) => status,
            };
            // A call that was taken, and then cut short by a restart, renews the patience.
            if patient_until == deadline || asked.elapsed() > PATIENCE {
                patient_until = deadline.min(Instant::now() + PATIENCE);
            }
            let again = Instant::now() + backoff.next_delay();
            match status.code() {
                Code::Unavailable if again < patient_until => tokio::time::sleep_until(again).await,
                Code::NotFound if self.what.name.is_some() && self.namespace.is_none() => {
                    bail!("{}. If it is in another namespace, pass -n", describe(&status));
                }
                _ => return Err(explain(&cache, &status)),
            }
        }
    }
}

/// Why a call failed, and what to do about it.
pub fn explain(cache: &Endpoint, status: &Status) -> anyhow::Error {
    let (why, is_transport) = (describe(status), std::error::Error::source(status).is_some());
    match status.code() {
        Code::Unauthenticated => anyhow!(
            "the cache at {cache} refuses the call: {why}. Set --token-file or FRESHET_TOKEN"
        ),
        Code::Unavailable => anyhow!("cannot use the cache at {cache} (--cache-url): {why}"),
        _ if is_transport && !cache.is_encrypted() => anyhow!(
            "cannot use the cache at {cache}: {why}. If it has TLS, use https:// and --ca-file"
        ),
        _ => anyhow!(why),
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

//! `freshet invalidate`.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use freshet_api::{FETCHED, REFRESH_ANNOTATION};
use freshet_proto::v1::invalidate_request::Target;
use freshet_proto::v1::{InvalidateRequest, InvalidateResponse, InvalidateResult};
use freshet_proto::{CacheClient, Digest, describe};
use freshet_reconciler::Observed;
use freshet_service::Backoff;
use freshet_service::trace::TraceContext;
use serde_json::{Value, json};
use tokio::time::Instant;
use tonic::Code;

use crate::output::{self, FAINT, PLAIN, short};
use crate::session::{self, Session};
use crate::stack::{self, Link};
use crate::wait::{self, Follower};

/// How long a stack that is starting gets to become available.
const PATIENCE: Duration = Duration::from_secs(5);
/// A little over how long a pass may write before its status says so.
const UNTOLD: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    what: What,

    /// Fetch again and again until this digest arrives
    #[arg(long, value_name = "DIGEST", conflicts_with = "all")]
    expect: Option<Digest>,

    #[command(flatten)]
    waiting: wait::Args,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,

    #[command(flatten)]
    stack: stack::Args,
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
        TraceContext::from_environment()
            .carry(async {
                let deadline = self.waiting.deadline();
                if self.waiting.wait {
                    Box::pin(self.wait(&self.session.open().await?, deadline)).await
                } else {
                    Box::pin(self.fetch(deadline)).await
                }
            })
            .await
    }

    /// It needs no cluster if the flags say where the cache is.
    async fn fetch(&self, deadline: Instant) -> Result<()> {
        let session = match self.session.open().await {
            Err(error) if self.session.cluster.is_given() => return Err(error),
            session => session.ok(),
        };
        let namespace =
            self.session.namespace.as_ref().or(session.as_ref().map(|it| &it.namespace));
        let link = self.stack.link(session.as_ref()).await?;
        let answer = self
            .call(&link, self.target(namespace.map_or("default", String::as_str)), deadline)
            .await?;
        self.output.show(&to_json(&answer), |page| {
            for result in &answer.results {
                page.line(PLAIN, line(result).trim_end());
            }
            if answer.results.is_empty() {
                page.line(PLAIN, "no source is tracked");
            }
            page.line(FAINT, format!("trace: {}", answer.trace_id));
        })?;
        let failed = answer.results.iter().filter(|result| !result.error.is_empty()).count();
        ensure!(failed == 0, "{failed} of {} fetches failed", answer.results.len());
        Ok(())
    }

    async fn wait(&self, session: &Session, deadline: Instant) -> Result<()> {
        let mut names = Vec::from_iter(self.what.name.clone());
        if names.is_empty() {
            let link = self.stack.link(Some(session)).await?;
            let results =
                self.call(&link, self.target(&session.namespace), deadline).await?.results;
            let mut sources = CacheClient::new(&link.endpoint)
                .list_sources()
                .await
                .map_err(|it| link.explain(&it))?;
            sources
                .retain(|source| results.iter().any(|result| result.source_id == source.source_id));
            names.extend(sources.into_iter().flat_map(|source| source.components));
            ensure!(!names.is_empty(), "no Component has such a source");
        }
        let mut done = Vec::new();
        for name in &names {
            let mut follower =
                Follower::new(session, session.component(name).await?, &self.output, deadline);
            loop {
                let digest = self.fetch_for(&mut follower, session, deadline).await?;
                if follower.until_healthy(&digest, None).await? {
                    done.push(
                        json!({"component": follower.component.owner().name, "digest": digest}),
                    );
                    break;
                }
            }
        }
        self.output.format.map_or(Ok(()), |format| format.print(&json!({"healthy": done})))
    }

    /// The digest that the source has, by a fetch that begins now.
    async fn fetch_for(
        &self,
        follower: &mut Follower<'_>,
        session: &Session,
        deadline: Instant,
    ) -> Result<String> {
        // Before that, the name still stands for the source of the earlier spec.
        follower.until_fetched().await?;
        let is_local = follower
            .component
            .spec
            .as_ref()
            .is_ok_and(|it| it.source.inline.is_some() || it.source.config_map.is_some());
        if is_local {
            return self.read_again(follower, session).await;
        }
        let link = self.stack.link(Some(session)).await?;
        let mut answer = match self
            .call(&link, Target::Component(follower.component.owner().name), deadline)
            .await
        {
            Ok(answer) => answer,
            // A source whose Secret cannot be read is not even tracked.
            Err(error) => {
                return Err(fault_of(&follower.component)
                    .into_iter()
                    .fold(error, anyhow::Error::context));
            }
        };
        let Some(InvalidateResult { digest, changed, error, .. }) = answer.results.pop() else {
            bail!("nothing was fetched")
        };
        ensure!(error.is_empty(), "the fetch failed: {error}");
        let news = if changed { "new" } else { "unchanged" };
        follower.say(
            PLAIN,
            format!("fetched {} ({news}; trace {})", short(&digest), answer.trace_id),
        )?;
        // The source has gone back to what is applied, and what it had between may be half written.
        if changed
            && follower
                .component
                .status
                .applied_revision
                .as_ref()
                .is_some_and(|it| it.digest == digest)
        {
            tokio::time::sleep(UNTOLD).await;
        }
        follower.refresh().await?;
        Ok(digest)
    }

    /// A source in the cluster passes through no cache.
    async fn read_again(&self, follower: &mut Follower<'_>, session: &Session) -> Result<String> {
        let token = format!("{:016x}", rand::random::<u64>());
        session.annotate(&follower.component, REFRESH_ANNOTATION, &token).await?;
        follower.until(|it| it.status.last_handled_refresh.as_ref() == Some(&token)).await?;
        let digest = match (
            fault_of(&follower.component),
            follower.component.status.available_revision.clone(),
        ) {
            (None, Some(available)) => available.digest,
            (fault, _) => bail!("{}", fault.unwrap_or("the source has nothing".into())),
        };
        ensure!(
            self.expect.is_none_or(|it| it.to_string() == digest),
            "the source has {digest}, which is not what was expected"
        );
        follower.say(PLAIN, format!("read {}", short(&digest)))?;
        Ok(digest)
    }

    fn target(&self, namespace: &str) -> Target {
        let What { name, url, source_id, all } = &self.what;
        match (name.clone(), url.clone(), source_id.clone()) {
            (Some(name), ..) if name.contains('/') => Target::Component(name),
            (Some(name), ..) => Target::Component(format!("{namespace}/{name}")),
            (_, Some(url), _) => Target::Url(url),
            (.., Some(id)) => Target::SourceId(id),
            _ => Target::All(*all),
        }
    }

    async fn call(
        &self,
        link: &Link,
        target: Target,
        deadline: Instant,
    ) -> Result<InvalidateResponse> {
        let expected_digest = self.expect.map(|digest| digest.to_string()).unwrap_or_default();
        let request = InvalidateRequest { target: Some(target), expected_digest };
        let (client, mut backoff, mut patient_until) =
            (CacheClient::new(&link.endpoint), Backoff::reconnect(), deadline);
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
                Code::NotFound if self.what.name.is_some() && self.session.namespace.is_none() => {
                    bail!("{}. If it is in another namespace, pass -n", describe(&status));
                }
                _ => return Err(link.explain(&status)),
            }
        }
    }
}

fn fault_of(component: &Observed) -> Option<String> {
    component
        .status
        .condition(FETCHED)
        .filter(|it| it.status == "False")
        .map(|it| it.message.clone())
}

/// As grpcurl prints it.
fn to_json(InvalidateResponse { results, trace_id }: &InvalidateResponse) -> Value {
    let results = results.iter().map(|it| {
        json!({"sourceId": it.source_id, "previousDigest": it.previous_digest, "digest": it.digest, "changed": it.changed, "error": it.error})
    });
    json!({"results": results.collect::<Vec<_>>(), "traceId": trace_id})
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

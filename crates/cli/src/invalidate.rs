//! `freshet invalidate`: fetches sources again now, and can wait until they are rolled out.

use anyhow::{Result, ensure};
use freshet_ops::invalidate::{InvalidateError, Invalidation, Sources};
use freshet_proto::Digest;
use freshet_proto::v1::{InvalidateResponse, InvalidateResult};
use freshet_service::trace::TraceContext;
use serde_json::{Value, json};

use crate::output::{self, FAINT, PLAIN};
use crate::wait::{self, ProgressPrinter};
use crate::{cache_access, session};

/// The flags of `freshet invalidate`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,

    /// Repeat the fetch until the source has this digest, or until --timeout. `freshet digest`
    /// computes the digest from local files
    #[arg(long, value_name = "DIGEST", conflicts_with = "all")]
    expect: Option<Digest>,

    #[command(flatten)]
    waiting: wait::Args,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,

    #[command(flatten)]
    cache: cache_access::Args,
}

/// Which sources to fetch.
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct SourceArgs {
    /// The Component or the ComponentSet whose sources to fetch, as NAME or NAMESPACE/NAME
    name: Option<String>,

    /// Fetch every source that has this URL
    #[arg(long)]
    url: Option<String>,

    /// Fetch the source that has this id
    #[arg(long, value_name = "ID")]
    source_id: Option<String>,

    /// Fetch every source
    #[arg(long)]
    all: bool,
}

impl SourceArgs {
    fn sources(&self) -> Sources {
        match self {
            Self { name: Some(name), .. } => Sources::OfComponent(name.clone()),
            Self { url: Some(url), .. } => Sources::WithUrl(url.clone()),
            Self { source_id: Some(id), .. } => Sources::WithId(id.clone()),
            // clap requires exactly one of the four, so this is `--all`.
            _ => Sources::All,
        }
    }
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let mut request =
            Invalidation::new(self.source.sources(), self.cache.locator(), self.waiting.deadline());
        request.expected = self.expect;
        request.namespace.clone_from(&self.session.namespace);
        let trace = TraceContext::from_environment();
        if self.waiting.wait {
            trace.in_scope(Box::pin(self.fetch_and_wait(&request))).await
        } else {
            trace.in_scope(Box::pin(self.fetch(&request))).await
        }
    }

    async fn fetch(&self, request: &Invalidation) -> Result<()> {
        // A kubeconfig is optional here, because the cache may be reachable without the cluster.
        let session = match self.session.open().await {
            Err(error) if self.session.cluster.is_given() => return Err(error),
            session => session.ok(),
        };
        let response = request.fetch(session.as_ref()).await?;
        self.output.show(&to_json(&response), |page| {
            for result in &response.results {
                page.line(PLAIN, describe(result).trim_end());
            }
            if response.results.is_empty() {
                page.line(
                    PLAIN,
                    "nothing to fetch: Freshet tracks no remote source; see freshet status -A",
                );
            }
            page.line(FAINT, format!("trace: {}", response.trace_id));
        })?;
        let failed = response.results.iter().filter(|result| !result.error.is_empty()).count();
        ensure!(failed == 0, "{failed} of {} fetches failed", response.results.len());
        Ok(())
    }

    async fn fetch_and_wait(&self, request: &Invalidation) -> Result<()> {
        let session = self.session.open().await?;
        let mut done = Vec::new();
        for name in request.components(&session).await? {
            let mut printer = ProgressPrinter::new(&self.output);
            let result = match request.fetch_and_wait(&session, &name, |it| printer.show(&it)).await
            {
                Ok(healthy) => Ok(healthy),
                Err(InvalidateError::Wait(error)) => Err(error),
                Err(error) => return Err(error.into()),
            };
            let healthy = printer.finish(result)?;
            done.push(
                json!({"component": healthy.component.to_string(), "digest": healthy.digest}),
            );
        }
        self.output.format.map_or(Ok(()), |format| format.print(&json!({"healthy": done})))
    }
}

/// The response with the field names that grpcurl prints.
fn to_json(InvalidateResponse { results, trace_id }: &InvalidateResponse) -> Value {
    let results = results.iter().map(|result| {
        let mut fields = json!({
            "sourceId": result.source_id,
            "previousDigest": result.previous_digest,
            "digest": result.digest,
            "changed": result.changed,
            "error": result.error,
        });
        if result.include {
            fields["include"] = true.into();
        }
        fields
    });
    json!({"results": results.collect::<Vec<_>>(), "traceId": trace_id})
}

fn describe(result: &InvalidateResult) -> String {
    let InvalidateResult { source_id, previous_digest, digest, changed, error, include } = result;
    let source = if *include { format!("{source_id} (include)") } else { source_id.clone() };
    match (changed, previous_digest.as_str()) {
        _ if !error.is_empty() => format!("{source} failed: {error}"),
        (false, _) => format!("{source} unchanged: {digest}"),
        (true, "") => format!("{source} changed: {digest}"),
        (true, previous) if previous == digest => format!("{source} changed a submodule: {digest}"),
        (true, previous) => format!("{source} changed: {digest}, was {previous}"),
    }
}

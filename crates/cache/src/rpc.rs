//! What all calls share: the roles that may make each call, and its span.

use freshet_proto::v1::cache_service_server::SERVICE_NAME;
use freshet_service::auth::Rights;
use freshet_service::auth::Role::{Ci, Fetcher, Reconciler};
use freshet_service::trace::{self, Span, SpanKind, TraceContext};
use tonic::{Code, Request, Response, Status};

/// The roles of each method. They are narrow: `Publish` controls what is applied to the cluster, a
/// blob may hold Secrets, and `Attach` can fake the result of an invalidation.
pub const RIGHTS: Rights = &[
    ("Invalidate", &[Ci]),
    ("ListSources", &[Ci]),
    ("ListRevisions", &[Ci, Reconciler]),
    ("Watch", &[Ci, Reconciler]),
    ("GetHead", &[Ci, Fetcher, Reconciler]),
    ("ReadBlob", &[Reconciler]),
    ("Retain", &[Reconciler]),
    ("PutBlob", &[Reconciler]),
    ("Publish", &[Fetcher]),
    ("Attach", &[Fetcher]),
];

pub type CallResult<T> = Result<Response<T>, Status>;

/// Runs `work` in a server span if the caller sent a trace context. Only `Invalidate` starts a new
/// trace. Otherwise every poll would create traces.
pub async fn traced<R, T, F>(
    method: &'static str,
    request: Request<R>,
    work: impl FnOnce(R) -> F,
) -> CallResult<T>
where
    F: Future<Output = Result<T, Status>>,
{
    let (caller, peer) = (TraceContext::from_metadata(request.metadata()), request.remote_addr());
    let work = work(request.into_inner());
    if caller.is_empty() && method != "Invalidate" {
        return work.await.map(Response::new);
    }
    // The conventions suggest the full name, but trace viewers cut it off before the method.
    let span = Span::with_parent(method, &caller).kind(SpanKind::Server);
    let work = async {
        if let Some(peer) = peer {
            trace::set("network.peer.address", peer.ip().to_canonical().to_string());
        }
        let answer = work.await;
        let code = name_of(answer.as_ref().map_or_else(Status::code, |_| Code::Ok));
        trace::set("rpc.response.status_code", &code);
        answer.inspect_err(|status| trace::fail(&code, &status.message()))
    };
    span.with("rpc.system.name", "grpc")
        .with("rpc.method", format!("{SERVICE_NAME}/{method}"))
        .run(work)
        .await
        .map(Response::new)
}

/// The name of a status code, such as `NOT_FOUND`.
fn name_of(code: Code) -> String {
    let camel = format!("{code:?}");
    let parts =
        camel.char_indices().map(|(at, c)| (if at > 0 && c.is_uppercase() { "_" } else { "" }, c));
    parts.flat_map(|(gap, c)| gap.chars().chain([c.to_ascii_uppercase()])).collect()
}

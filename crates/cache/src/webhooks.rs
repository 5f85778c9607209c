//! The HTTP receiver that turns webhooks into invalidations.
//!
//! A webhook only causes a fetch, so replaying a webhook gains an attacker nothing.

mod sender;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use freshet_proto::SourceId;
use freshet_service::metrics::Outcomes;
use freshet_service::metrics::catalog::WEBHOOKS;
use freshet_service::reload::{self, Reloaded};
use freshet_service::sync::lock;
use freshet_service::trace::{self, Span, SpanKind, TraceContext};
use freshet_service::{Backoff, DrainGuard, ServiceHost, auth};
use tokio::time::Instant;
use tonic::Code;

use self::sender::Sender;
use crate::fetchers::Fetchers;

/// GitHub sends up to 25 MB for a push with many commits. Such a webhook is refused, and the next
/// poll finds the change.
const MAX_BODY_BYTES: usize = 4 << 20;
/// How long an accepted webhook waits for a fetcher.
const FETCHER_TIMEOUT: Duration = Duration::from_mins(5);

#[derive(Clone)]
struct Receiver {
    secrets: Arc<Reloaded<Vec<String>>>,
    fetchers: Fetchers,
    /// The sources that are being fetched. The value is set if another webhook arrived after that
    /// fetch began.
    open: Arc<Mutex<HashMap<SourceId, Option<TraceContext>>>>,
    outcomes: Outcomes,
    host: ServiceHost,
}

pub fn routes(
    secret_file: PathBuf,
    fetchers: Fetchers,
    host: &ServiceHost,
) -> Result<Router, reload::Error> {
    let receiver = Receiver {
        secrets: auth::secrets(secret_file)?.into(),
        fetchers,
        open: Arc::default(),
        outcomes: host.metrics().outcomes(WEBHOOKS.name, WEBHOOKS.help),
        host: host.clone(),
    };
    Ok(Router::new()
        .route("/hooks/{sender}", post(receive))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(receiver))
}

async fn receive(
    State(receiver): State<Receiver>,
    Path(sender): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, String) {
    let (status, outcome, text) = match Sender::named(&sender) {
        None => (
            StatusCode::NOT_FOUND,
            "Malformed",
            "the path must end in github, gitlab, registry or generic".into(),
        ),
        Some(sender)
            if !receiver
                .secrets
                .get()
                .iter()
                .any(|secret| sender.is_authentic(secret, &headers, &body)) =>
        {
            (
                StatusCode::UNAUTHORIZED,
                "Refused",
                "the signature or the token is missing or wrong".into(),
            )
        }
        Some(known) => {
            let span = Span::with_parent("webhook", &TraceContext::default())
                .tentative()
                .kind(SpanKind::Server)
                .with("freshet.sender", sender);
            match span.run(async { receiver.accept(known, &headers, &body) }).await {
                Ok(0) => (StatusCode::OK, "Ignored", "the webhook matches no source".into()),
                Ok(sources) => {
                    (StatusCode::ACCEPTED, "Accepted", format!("sources to be fetched: {sources}"))
                }
                Err(status) if status.code() == Code::Unavailable => {
                    (StatusCode::SERVICE_UNAVAILABLE, "Unavailable", status.message().into())
                }
                Err(status) if status.code() == Code::NotFound => {
                    (StatusCode::NOT_FOUND, "Ignored", status.message().into())
                }
                Err(status) => (StatusCode::BAD_REQUEST, "Malformed", status.message().into()),
            }
        }
    };
    receiver.outcomes.count(outcome, 1);
    (status, text + "\n")
}

impl Receiver {
    fn accept(
        &self,
        sender: Sender,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<usize, tonic::Status> {
        let Some(selector) = sender.selector(headers, body)? else { return Ok(0) };
        let busy = self.host.drain_guard().ok_or_else(freshet_service::grpc::shutting_down)?;
        let selection = selector.resolve(&self.fetchers)?;
        let sources = [selection.targets, selection.includes].concat();
        for source in &sources {
            trace::keep();
            if lock(&self.open).insert(source.clone(), Some(TraceContext::current())).is_none() {
                self.host.spawn(self.clone().fetch(source.clone(), busy.clone()));
            }
        }
        Ok(sources.len())
    }

    /// Fetches `source`. All webhooks that arrive during a fetch cause one more fetch.
    async fn fetch(self, source: SourceId, _busy: DrainGuard) {
        while let Some(trace) = self.next(&source) {
            let (deadline, mut backoff) = (Instant::now() + FETCHER_TIMEOUT, Backoff::reconnect());
            let order = async {
                // The fetcher itself tries again after a fetch that failed.
                while self.fetchers.order(&source).await.is_err() {
                    backoff.wait().await;
                }
            };
            if tokio::time::timeout_at(deadline, trace.in_scope(order)).await.is_err() {
                tracing::warn!(%source, "no fetcher answered the request of a webhook");
            }
        }
    }

    fn next(&self, source: &SourceId) -> Option<TraceContext> {
        let mut open = lock(&self.open);
        let next = open.get_mut(source).and_then(Option::take);
        if next.is_none() {
            open.remove(source);
        }
        next
    }
}

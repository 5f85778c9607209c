//! The fetcher's `Attach` stream to each replica of the cache.
//!
//! The fetcher sends its table of tracked sources. The cache sends its epoch, and an order to fetch
//! for each invalidation.

use std::future::ready;
use std::sync::Arc;

use freshet_proto::v1::attach_request::Message as Up;
use freshet_proto::v1::attach_response::Message as Down;
use freshet_proto::v1::{AttachRequest, Order, OrderResult};
use freshet_proto::{Endpoint, Replicas, status_message};
use freshet_reason::{Fault, Reason};
use freshet_service::replication::Edit;
use freshet_service::trace::TraceContext;
use freshet_service::{Backoff, ReadinessCounter, ReadinessGate, ServiceHost};
use futures::StreamExt;
use futures::stream::{self, FuturesUnordered};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use crate::sources::Sources;

/// The most orders in progress. At this limit, the stream is not read.
const MAX_ORDERS: usize = 8192;

pub async fn run(caches: Replicas, sources: Sources, attached: ReadinessGate, host: ServiceHost) {
    let attached = Arc::new(ReadinessCounter::new(attached));
    let each = |cache| {
        CacheSession {
            cache,
            sources: sources.clone(),
            attached: attached.clone(),
            host: host.clone(),
            backoff: Backoff::reconnect(),
            is_reported: false,
        }
        .run()
    };
    caches.run_each(each).await;
}

struct CacheSession {
    cache: Endpoint,
    sources: Sources,
    attached: Arc<ReadinessCounter>,
    host: ServiceHost,
    backoff: Backoff,
    /// Whether the current failure has been logged.
    is_reported: bool,
}

impl CacheSession {
    /// Reconnects after every failure. Returns once a drain has begun and all accepted orders are
    /// answered.
    async fn run(mut self) {
        while let Err(status) = self.attach().await {
            if !std::mem::replace(&mut self.is_reported, true) {
                tracing::warn!(cache = %self.cache, "no session with the cache: {}", status_message(&status));
            }
            self.backoff.wait().await;
        }
    }

    async fn attach(&mut self) -> Result<(), Status> {
        let tracking = self.sources.tracked().edits().map(|edit| match edit {
            Edit::Put(_, source) => Up::Put(source),
            Edit::Drop(id) => Up::Drop(id.to_string()),
            Edit::Complete(complete) => Up::Complete(complete),
        });
        let (results, finished) = mpsc::channel(64);
        // The request stream ends after the last result.
        let finished =
            ReceiverStream::new(finished).map(Up::Result).map(Some).chain(stream::iter([None]));
        let up = stream::select(tracking.map(Some), finished)
            .take_while(|message| ready(message.is_some()));
        let mut down = freshet_proto::open_attach_stream(
            &self.cache,
            up.map(|message| AttachRequest { message }),
        )
        .await?;
        let Some(_busy) = self.host.drain_guard() else { return Ok(()) };
        let _counted = self.attached.add();
        self.is_reported = false;
        tracing::info!(cache = %self.cache, "attached to the cache");

        let mut orders = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(()) = orders.next() => {}
                () = self.host.draining().cancelled(), if orders.is_empty() => break,
                message = down.message(), if orders.len() < MAX_ORDERS => {
                    match message?.ok_or_else(|| Status::unavailable("the cache closed the \
                        session"))?.message {
                        // Ignore orders during a drain. The cache handles them when the session
                        // ends.
                        Some(Down::Order(_)) if self.host.draining().is_cancelled() => {}
                        Some(Down::Order(order)) => orders.push(execute_order(order, self.sources.clone(), results.clone())),
                        Some(Down::Epoch(epoch)) => self.on_epoch(&epoch),
                        None => {}
                    }
                }
            }
        }
        // Wait for the cache to close the stream, which shows that it has read every result.
        drop(results);
        while let Ok(Some(_)) = down.message().await {}
        Ok(())
    }

    fn on_epoch(&mut self, epoch: &str) {
        self.backoff.reset();
        self.sources.inboxes().iter().for_each(|inbox| inbox.poll_for_epoch(epoch));
    }
}

async fn execute_order(order: Order, sources: Sources, results: mpsc::Sender<OrderResult>) {
    let Order { order_id, source_id, traceparent, tracestate } = order;
    let inbox = source_id.parse().ok().and_then(|id| sources.inbox(&id));
    let outcome = match inbox.map(|inbox| inbox.order(TraceContext { traceparent, tracestate })) {
        Some(outcome) => outcome.await.ok(),
        None => None,
    };
    let mut result = OrderResult { order_id, ..OrderResult::default() };
    let (outcome, trace) = outcome.unzip();
    result.traceparent = trace.unwrap_or_default().traceparent;
    match outcome {
        Some(Ok(fetched)) => {
            result.changed = fetched.changed;
            (result.previous_digest, result.digest) = (fetched.previous_digest, fetched.digest);
        }
        Some(Err(failure)) => result.failure = Some(failure),
        None => {
            result.failure =
                Some(Fault::new(Reason::NotTracked, "the source is no longer tracked").into());
        }
    }
    // This fails only if the session has ended.
    let _ = results.send(result).await;
}

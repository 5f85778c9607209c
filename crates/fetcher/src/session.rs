//! The fetcher's session with the cache: tracking goes up, orders and epochs come down.

use std::future::ready;
use std::time::Duration;

use freshet_proto::v1::attach_request::Message as Up;
use freshet_proto::v1::attach_response::Message as Down;
use freshet_proto::v1::{AttachRequest, Failure, Order, OrderResult};
use freshet_proto::{CacheClient, Endpoint, describe};
use freshet_service::mirror::{self, Edit};
use freshet_service::trace::TraceContext;
use freshet_service::{Backoff, Gate, Host};
use futures::StreamExt;
use futures::stream::{self, FuturesUnordered};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use crate::sources::Sources;

/// Orders that may be open at once. Beyond that, no more are read.
const MAX_ORDERS: usize = 8192;
/// The pause between two sources when all are fetched again.
const REFILL_PACE: Duration = Duration::from_millis(5);

/// Returns once a drain has begun and the orders that were taken are answered.
pub async fn run(cache: CacheClient, url: Endpoint, sources: Sources, attached: Gate, host: Host) {
    let mut session = Session {
        cache,
        sources,
        attached,
        host,
        backoff: Backoff::reconnect(),
        epoch: None,
        refill: None,
    };
    let mut first = true;
    while let Err(status) = session.attach().await {
        if session.attached.set(false) || std::mem::take(&mut first) {
            tracing::warn!(cache = %url, "no session with the cache: {}", describe(&status));
        }
        session.backoff.wait().await;
    }
}

struct Session {
    cache: CacheClient,
    sources: Sources,
    attached: Gate,
    host: Host,
    backoff: Backoff,
    epoch: Option<String>,
    refill: Option<AbortOnDropHandle<()>>,
}

impl Session {
    async fn attach(&mut self) -> Result<(), Status> {
        let tracking = mirror::edits(self.sources.tracked()).map(|edit| match edit {
            Edit::Put(_, source) => Up::Put(source),
            Edit::Drop(id) => Up::Drop(id.to_string()),
            Edit::Complete(complete) => Up::Complete(complete),
        });
        let (results, finished) = mpsc::channel(64);
        // It ends after the last result.
        let finished =
            ReceiverStream::new(finished).map(Up::Result).map(Some).chain(stream::iter([None]));
        let up = stream::select(tracking.map(Some), finished)
            .take_while(|message| ready(message.is_some()));
        let mut down = self.cache.attach(up.map(|message| AttachRequest { message })).await?;
        let Some(_busy) = self.host.busy() else { return Ok(()) };
        self.attached.set(true);
        tracing::info!("attached to the cache");

        let mut orders = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(()) = orders.next() => {}
                () = self.host.draining().cancelled(), if orders.is_empty() => break,
                message = down.message(), if orders.len() < MAX_ORDERS => {
                    match message?.ok_or_else(|| Status::unavailable("the cache ended it"))?.message {
                        // The cache answers it as unavailable when the session ends.
                        Some(Down::Order(_)) if self.host.draining().is_cancelled() => {}
                        Some(Down::Order(order)) => orders.push(carry_out(order, self.sources.clone(), results.clone())),
                        Some(Down::Epoch(epoch)) => self.on_epoch(epoch),
                        None => {}
                    }
                }
            }
        }
        // The cache ends its side once it has read all of ours.
        drop(results);
        while let Ok(Some(_)) = down.message().await {}
        Ok(())
    }

    /// In a new epoch, heads are gone or unproven until each has been fetched again.
    fn on_epoch(&mut self, epoch: String) {
        self.backoff.reset();
        if self.epoch.as_ref() == Some(&epoch) {
            return;
        }
        self.epoch = Some(epoch);
        let inboxes = self.sources.inboxes();
        self.refill = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            for inbox in inboxes {
                inbox.poll();
                tokio::time::sleep(REFILL_PACE).await;
            }
        })));
    }
}

async fn carry_out(order: Order, sources: Sources, results: mpsc::Sender<OrderResult>) {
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
            (result.previous_digest, result.digest) = (fetched.previous_digest, fetched.digest);
        }
        Some(Err(failure)) => result.failure = Some(failure),
        None => result.failure = Some(Failure::new("NotTracked", "the source is tracked no more")),
    }
    // It fails only when the session is over.
    let _ = results.send(result).await;
}

//! The fetchers that are attached to this process: the sources that each tracks, and its open
//! orders. An *order* tells a fetcher to fetch one source now.
//!
//! This state is kept in memory, so emptying the store does not lose it. A fetcher sends its
//! sources again each time it attaches.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use freshet_proto::SourceId;
use freshet_proto::v1::attach_request::Message;
use freshet_proto::v1::{AttachRequest, Order, OrderResult, TrackedSource};
use freshet_service::ServiceHost;
use freshet_service::replication::{Edit, Table};
use freshet_service::sync::lock;
use freshet_service::trace::{self, TraceContext};
use futures::Stream;
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};

/// The most unanswered orders for one fetcher.
const MAX_ORDERS: usize = 4096;

pub type Tracked = Table<SourceId, Arc<TrackedSource>>;

#[derive(Clone, Default)]
pub struct Fetchers(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Oldest first.
    sessions: BTreeMap<u64, Session>,
    last_id: u64,
}

struct Session {
    tracked: Tracked,
    orders: mpsc::Sender<Order>,
    waiting: HashMap<u64, oneshot::Sender<OrderResult>>,
}

impl State {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

impl Fetchers {
    /// Registers a fetcher until its `messages` end. Returns the stream of orders for it.
    pub fn attach(
        &self,
        mut messages: Streaming<AttachRequest>,
        host: &ServiceHost,
    ) -> impl Stream<Item = Order> + use<> {
        let (orders, stream) = mpsc::channel(MAX_ORDERS);
        let mut state = lock(&self.0);
        let id = state.next_id();
        let session =
            Session { tracked: Table::default(), orders: orders.clone(), waiting: HashMap::new() };
        state.sessions.insert(id, session);
        let fetchers = self.clone();
        host.spawn(async move {
            let listen = async {
                while let Ok(Some(AttachRequest { message })) = messages.message().await {
                    if let Some(message) = message {
                        fetchers.handle_message(id, message)?;
                    }
                }
                Ok::<_, freshet_proto::Invalid>(())
            };
            tokio::select! {
                result = listen => if let Err(error) = result {
                    tracing::warn!(%error, "disconnecting a fetcher that sent an invalid message");
                },
                () = orders.closed() => {}
            }
            lock(&fetchers.0).sessions.remove(&id);
        });
        ReceiverStream::new(stream)
    }

    fn handle_message(&self, id: u64, message: Message) -> Result<(), freshet_proto::Invalid> {
        let mut state = lock(&self.0);
        let Some(session) = state.sessions.get_mut(&id) else { return Ok(()) };
        match message {
            Message::Put(source) => {
                session.tracked.apply(Edit::Put(source.source_id.parse()?, source.into()));
            }
            Message::Drop(source) => session.tracked.apply(Edit::Drop(source.parse()?)),
            Message::Complete(complete) => session.tracked.apply(Edit::Complete(complete)),
            Message::Result(result) => {
                if let Some(caller) = session.waiting.remove(&result.order_id) {
                    // The caller may have given up.
                    let _ = caller.send(result);
                }
            }
        }
        Ok(())
    }

    pub fn any_attached(&self) -> bool {
        !lock(&self.0).sessions.is_empty()
    }

    /// The sources that any fetcher tracks. Every fetcher is sent every source, so the table is
    /// complete if one fetcher's table is.
    pub fn tracked(&self) -> Tracked {
        let state = lock(&self.0);
        let tables = || state.sessions.values().map(|session| &session.tracked);
        Table {
            rows: tables().flat_map(|table| table.rows.clone()).collect(),
            complete: tables().any(|table| table.complete),
        }
    }

    /// Orders a fetch of `source`, and waits for the result. If the fetcher leaves, another fetcher
    /// gets the order. The caller must set a deadline.
    pub async fn order(&self, source: &SourceId) -> Result<OrderResult, Status> {
        loop {
            if let Ok(result) = self.give_order(source)?.await {
                trace::link(&result.traceparent.clone().into());
                return Ok(result);
            }
        }
    }

    fn give_order(&self, source: &SourceId) -> Result<oneshot::Receiver<OrderResult>, Status> {
        let mut state = lock(&self.0);
        let order_id = state.next_id();
        // Prefer the newest session that polls the source: an older session may already be dead.
        let candidates = state
            .sessions
            .values_mut()
            .filter(|it| !it.orders.is_closed() && it.tracked.rows.contains_key(source));
        let session =
            candidates.max_by_key(|it| it.tracked.rows.get(source).is_some_and(|row| !row.standby));
        let session = session.ok_or_else(|| {
            Status::unavailable(format!("the fetcher of {source} disconnected; try again"))
        })?;
        if session.waiting.len() >= MAX_ORDERS {
            session.waiting.retain(|_, caller| !caller.is_closed());
        }
        let TraceContext { traceparent, tracestate } = TraceContext::current();
        let order = Order { order_id, source_id: source.to_string(), traceparent, tracestate };
        if session.waiting.len() >= MAX_ORDERS || session.orders.try_send(order).is_err() {
            return Err(Status::resource_exhausted(
                "too many invalidations are in progress; try again later",
            ));
        }
        let (caller, result) = oneshot::channel();
        session.waiting.insert(order_id, caller);
        Ok(result)
    }
}

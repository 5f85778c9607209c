//! The pending requests for one source: subscriptions from reconcilers, and orders from the cache.
//!
//! The poller takes all pending requests at the start of a fetch. So a burst of requests costs one
//! fetch, and no request is answered by a fetch that began before the request.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use freshet_proto::{SourceId, v1};
use freshet_service::replication::SharedTable;
use freshet_service::sync::lock;
use freshet_service::trace::TraceContext;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use crate::fetch::Fetched;

pub type Outcome = Result<Fetched, v1::Failure>;
/// The answer to an order, and the trace that contains the fetch.
type Reply = (Outcome, TraceContext);
/// The answers to one `Track` stream.
pub type Reports = SharedTable<SourceId, v1::TrackResponse>;
pub type StreamId = u64;

/// The strongest request since the last fetch began.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    #[default]
    Nothing,
    /// Ask the origin now, with a conditional request.
    Poll,
    /// Download from the origin now, without validators.
    Refetch,
}

#[derive(Default)]
pub struct Inbox {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// The source as each `Track` stream has sent it, oldest stream first.
    subscriptions: BTreeMap<StreamId, (Arc<v1::Source>, Reports)>,
    urgency: Urgency,
    orders: Vec<oneshot::Sender<Reply>>,
    trace: TraceContext,
    /// When the origin last confirmed the source. Before that, when polling began.
    confirmed_at: Option<Instant>,
    /// The cache's epoch at the last confirmation.
    epoch: String,
}

impl State {
    /// The subscriptions that this fetcher polls for. Another fetcher polls the standby ones.
    fn polled(&self) -> impl Iterator<Item = (&StreamId, &Arc<v1::Source>)> {
        self.subscriptions
            .iter()
            .map(|(stream, (source, _))| (stream, source))
            .filter(|(_, it)| !it.standby)
    }
}

/// The requests that one fetch answers.
pub struct Job {
    pub source: Arc<v1::Source>,
    pub urgency: Urgency,
    pub trace: TraceContext,
    orders: Vec<oneshot::Sender<Reply>>,
    generations: Vec<(StreamId, u64)>,
}

impl Inbox {
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut lock(&self.state));
        self.changed.notify_one();
        result
    }

    pub fn put(&self, stream: StreamId, source: v1::Source, reports: Reports) {
        self.update(|state| {
            let before =
                state.subscriptions.get(&stream).map(|(before, _)| before).filter(|it| !it.standby);
            let urgency = match before {
                _ if source.standby => Urgency::Nothing,
                None if source.refresh > 0 => Urgency::Refetch,
                None => Urgency::Poll,
                Some(before) if source.refresh > before.refresh => Urgency::Refetch,
                Some(before) if source.generation > before.generation => Urgency::Poll,
                Some(_) => Urgency::Nothing,
            };
            state.urgency = state.urgency.max(urgency);
            if state.polled().next().is_none() {
                state.confirmed_at = Some(Instant::now());
            }
            state.subscriptions.insert(stream, (source.into(), reports));
        });
    }

    pub fn remove(&self, stream: StreamId, id: &SourceId) {
        if let Some((_, reports)) = self.update(|state| state.subscriptions.remove(&stream)) {
            reports.set(id, None);
        }
    }

    /// Requests a poll if `epoch` is new. After a change of epoch, the head may be lost or
    /// outdated.
    pub fn poll_for_epoch(&self, epoch: &str) {
        self.update(|state| {
            if state.epoch != epoch && state.polled().next().is_some() {
                state.urgency = state.urgency.max(Urgency::Poll);
            }
        });
    }

    pub fn is_standby(&self) -> bool {
        lock(&self.state).polled().next().is_none()
    }

    pub fn has_orders(&self) -> bool {
        !lock(&self.state).orders.is_empty()
    }

    /// Requests a download without validators. The cache session limits the number of open orders.
    pub fn order(&self, trace: TraceContext) -> oneshot::Receiver<Reply> {
        let (order, outcome) = oneshot::channel();
        self.update(|state| {
            state.orders.retain(|order| !order.is_closed());
            state.orders.push(order);
            (state.urgency, state.trace) = (Urgency::Refetch, trace);
        });
        outcome
    }

    /// The source as each stream has sent it, oldest stream first.
    pub fn subscriptions(&self) -> Vec<Arc<v1::Source>> {
        lock(&self.state).subscriptions.values().map(|(source, _)| source.clone()).collect()
    }

    pub fn interval(&self) -> Duration {
        let shortest = self.subscriptions().iter().map(|source| source.interval_millis).min();
        Duration::from_millis(shortest.unwrap_or(u64::MAX).min(u32::MAX.into()))
    }

    pub fn age(&self) -> Duration {
        lock(&self.state).confirmed_at.map(|at| at.elapsed()).unwrap_or_default()
    }

    pub fn urgency(&self) -> Urgency {
        lock(&self.state).urgency
    }

    /// Waits for a new request. Only the poller may call this, because one waiter is woken.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Takes all pending requests. `None` if no stream tracks the source any more.
    pub fn take(&self) -> Option<Job> {
        let mut state = lock(&self.state);
        Some(Job {
            // The newest stream has the newest credentials.
            source: state.subscriptions.last_key_value()?.1.0.clone(),
            generations: state
                .polled()
                .map(|(stream, source)| (*stream, source.generation))
                .collect(),
            urgency: std::mem::take(&mut state.urgency),
            trace: std::mem::take(&mut state.trace),
            orders: std::mem::take(&mut state.orders),
        })
    }

    /// Sends the outcome of a fetch to every stream and order of `job`.
    pub fn answer(&self, id: &SourceId, job: Job, outcome: &Outcome) {
        let report = match outcome {
            Ok(fetched) => v1::track_response::Outcome::Confirmed(fetched.position.clone()),
            Err(failure) => v1::track_response::Outcome::Failure(failure.clone()),
        };
        let mut state = lock(&self.state);
        if let Ok(fetched) = outcome {
            (state.confirmed_at, state.epoch) =
                (Some(Instant::now()), fetched.position.epoch.clone());
        }
        for (stream, generation) in job.generations {
            let Some((_, reports)) = state.subscriptions.get(&stream) else { continue };
            let response = v1::TrackResponse {
                source_id: id.to_string(),
                generation,
                outcome: Some(report.clone()),
            };
            reports.set(id, Some(response));
        }
        for order in job.orders {
            // The session may have ended.
            let _ = order.send((outcome.clone(), job.trace.clone()));
        }
    }
}

//! What others want of one source. Its poller takes all of it at the start of a fetch, so a burst
//! costs one fetch, and nobody is answered by a fetch that began before they asked.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use freshet_proto::{SourceId, v1};
use freshet_service::replication::Table;
use freshet_service::sync::lock;
use freshet_service::trace::TraceContext;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::Instant;

use crate::fetch::Fetched;

pub type Outcome = Result<Fetched, v1::Failure>;
/// Also names the trace that has the fetch.
type Reply = (Outcome, TraceContext);
/// The answers to one `Track` stream.
pub type Reports = watch::Sender<Table<SourceId, v1::TrackResponse>>;
pub type StreamId = u64;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    #[default]
    Nothing,
    /// Ask the origin now.
    Poll,
    /// Ask it now, with no validators.
    Refetch,
}

#[derive(Default)]
pub struct Inbox {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// Oldest stream first.
    wants: BTreeMap<StreamId, (Arc<v1::Source>, Reports)>,
    demand: Demand,
    orders: Vec<oneshot::Sender<Reply>>,
    trace: TraceContext,
    /// When the origin last confirmed the source, or when it was first wanted.
    confirmed_at: Option<Instant>,
    /// In which it did.
    epoch: String,
}

impl State {
    /// The wants that are this fetcher's to answer.
    fn polled(&self) -> impl Iterator<Item = (&StreamId, &Arc<v1::Source>)> {
        self.wants
            .iter()
            .map(|(stream, (source, _))| (stream, source))
            .filter(|(_, it)| !it.standby)
    }
}

/// One fetch's worth of demands.
pub struct Job {
    pub source: Arc<v1::Source>,
    pub demand: Demand,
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
                state.wants.get(&stream).map(|(before, _)| before).filter(|it| !it.standby);
            let demand = match before {
                _ if source.standby => Demand::Nothing,
                None if source.refresh > 0 => Demand::Refetch,
                None => Demand::Poll,
                Some(before) if source.refresh > before.refresh => Demand::Refetch,
                Some(before) if source.generation > before.generation => Demand::Poll,
                Some(_) => Demand::Nothing,
            };
            state.demand = state.demand.max(demand);
            if state.polled().next().is_none() {
                state.confirmed_at = Some(Instant::now());
            }
            state.wants.insert(stream, (source.into(), reports));
        });
    }

    pub fn remove(&self, stream: StreamId, id: &SourceId) {
        if let Some((_, reports)) = self.update(|state| state.wants.remove(&stream)) {
            reports.send_if_modified(|table| table.rows.remove(id).is_some());
        }
    }

    /// In a new epoch, a head is gone or unproven until it has been fetched again.
    pub fn confirm_in(&self, epoch: &str) {
        self.update(|state| {
            if state.epoch != epoch && state.polled().next().is_some() {
                state.demand = state.demand.max(Demand::Poll);
            }
        });
    }

    pub fn is_standby(&self) -> bool {
        lock(&self.state).polled().next().is_none()
    }

    pub fn has_orders(&self) -> bool {
        !lock(&self.state).orders.is_empty()
    }

    /// The session bounds how many are open.
    pub fn order(&self, trace: TraceContext) -> oneshot::Receiver<Reply> {
        let (order, outcome) = oneshot::channel();
        self.update(|state| {
            state.orders.retain(|order| !order.is_closed());
            state.orders.push(order);
            (state.demand, state.trace) = (Demand::Refetch, trace);
        });
        outcome
    }

    /// The source as each stream wants it.
    pub fn wants(&self) -> Vec<Arc<v1::Source>> {
        lock(&self.state).wants.values().map(|(source, _)| source.clone()).collect()
    }

    pub fn interval(&self) -> Duration {
        let shortest = self.wants().iter().map(|source| source.interval_millis).min();
        Duration::from_millis(shortest.unwrap_or(u64::MAX).min(u32::MAX.into()))
    }

    pub fn age(&self) -> Duration {
        lock(&self.state).confirmed_at.map(|at| at.elapsed()).unwrap_or_default()
    }

    pub fn demand(&self) -> Demand {
        lock(&self.state).demand
    }

    /// For the poller alone.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// `None` if nobody wants the source any more.
    pub fn take(&self) -> Option<Job> {
        let mut state = lock(&self.state);
        Some(Job {
            // The newest stream has the newest credentials.
            source: state.wants.last_key_value()?.1.0.clone(),
            generations: state
                .polled()
                .map(|(stream, source)| (*stream, source.generation))
                .collect(),
            demand: std::mem::take(&mut state.demand),
            trace: std::mem::take(&mut state.trace),
            orders: std::mem::take(&mut state.orders),
        })
    }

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
            let Some((_, reports)) = state.wants.get(&stream) else { continue };
            let response = v1::TrackResponse {
                source_id: id.to_string(),
                generation,
                outcome: Some(report.clone()),
            };
            reports.send_if_modified(|table| {
                table.rows.insert(id.clone(), response.clone()) != Some(response)
            });
        }
        for order in job.orders {
            // The session may have ended.
            let _ = order.send((outcome.clone(), job.trace.clone()));
        }
    }
}

//! The sources that all `Track` streams want together, each with its poller.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use freshet_proto::{SourceId, v1};
use freshet_service::ServiceHost;
use freshet_service::replication::Table;
use freshet_service::sync::lock;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::inbox::{Inbox, Reports, StreamId};
use crate::origin;
use crate::poller::{Context, Poller};

pub type Tracked = Table<SourceId, v1::TrackedSource>;

#[derive(Clone)]
pub struct Sources {
    state: Arc<Mutex<State>>,
    /// What the cache is told.
    tracked: watch::Sender<Tracked>,
    context: Arc<Context>,
    host: ServiceHost,
}

#[derive(Default)]
struct State {
    pollers: HashMap<SourceId, (Arc<Inbox>, DropGuard)>,
    /// Of each open stream: its shard, and whether it has sent all of its sources.
    streams: HashMap<StreamId, (String, bool)>,
    last_stream: StreamId,
}

/// One `Track` stream's claim on sources. Dropping it lets them go.
pub struct Claim {
    sources: Sources,
    stream: StreamId,
    reports: Reports,
}

impl Sources {
    pub fn new(context: Context, host: ServiceHost) -> Self {
        Self {
            state: Arc::default(),
            tracked: watch::Sender::default(),
            context: context.into(),
            host,
        }
    }

    pub fn tracked(&self) -> watch::Receiver<Tracked> {
        self.tracked.subscribe()
    }

    pub fn inbox(&self, id: &SourceId) -> Option<Arc<Inbox>> {
        lock(&self.state).pollers.get(id).map(|(inbox, _)| inbox.clone())
    }

    pub fn inboxes(&self) -> Vec<Arc<Inbox>> {
        lock(&self.state).pollers.values().map(|(inbox, _)| inbox.clone()).collect()
    }

    pub fn claim(&self, reports: Reports, shard: Option<String>) -> Claim {
        let mut state = lock(&self.state);
        state.last_stream += 1;
        let stream = state.last_stream;
        state.streams.insert(stream, (shard.unwrap_or_else(|| format!("#{stream}")), false));
        self.settle_completeness(&state);
        Claim { sources: self.clone(), stream, reports }
    }

    fn settle_completeness(&self, state: &State) {
        let is_led = |shard: &String| {
            state.streams.values().any(|(other, complete)| other == shard && *complete)
        };
        let all =
            !state.streams.is_empty() && state.streams.values().all(|(shard, _)| is_led(shard));
        self.tracked.send_modify(|table| table.complete = all);
    }

    fn release(&self, state: &mut State, stream: StreamId, id: &SourceId) {
        if let Some((inbox, _)) = state.pollers.get(id) {
            inbox.remove(stream, id);
            self.settle(state, id);
        }
    }

    /// Brings the cache's view of a source up to date, and ends its poller if nobody wants it.
    fn settle(&self, state: &mut State, id: &SourceId) {
        let wants = state.pollers.get(id).map(|(inbox, _)| inbox.wants()).unwrap_or_default();
        let Some(newest) = wants.last() else {
            state.pollers.remove(id);
            self.tracked.send_modify(|table| drop(table.rows.remove(id)));
            return;
        };
        let (url, url_digest) = origin::url_of(newest);
        let components: BTreeSet<_> = wants.iter().flat_map(|source| &source.components).collect();
        let tracked = v1::TrackedSource {
            source_id: id.to_string(),
            url,
            url_digest,
            components: components.into_iter().cloned().collect(),
            standby: wants.iter().all(|source| source.standby),
        };
        self.tracked.send_modify(|table| drop(table.rows.insert(id.clone(), tracked)));
    }
}

impl Claim {
    pub fn put(&self, id: &SourceId, source: v1::Source) {
        let Self { sources, stream, reports } = self;
        let mut state = lock(&sources.state);
        if let Some((inbox, _)) = state.pollers.get(id) {
            inbox.put(*stream, source, reports.clone());
        } else {
            let (inbox, stop) = (Arc::new(Inbox::default()), CancellationToken::new());
            inbox.put(*stream, source, reports.clone());
            let poller = Poller::new(id.clone(), inbox.clone(), sources.context.clone());
            let running = stop.clone().run_until_cancelled_owned(poller.run());
            sources.host.spawn(futures::FutureExt::map(Box::pin(running), drop));
            state.pollers.insert(id.clone(), (inbox, stop.drop_guard()));
        }
        sources.settle(&mut state, id);
    }

    pub fn release(&self, id: &SourceId) {
        self.sources.release(&mut lock(&self.sources.state), self.stream, id);
    }

    pub fn set_complete(&self, complete: bool) {
        let mut state = lock(&self.sources.state);
        state.streams.entry(self.stream).and_modify(|stream| stream.1 = complete);
        self.sources.settle_completeness(&state);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut state = lock(&self.sources.state);
        state.streams.remove(&self.stream);
        self.sources.settle_completeness(&state);
        for id in state.pollers.keys().cloned().collect::<Vec<_>>() {
            self.sources.release(&mut state, self.stream, &id);
        }
    }
}

//! The set of sources that any `Track` stream tracks, with one poller for each.
//!
//! A poller starts when the first stream adds its source, and stops when the last stream releases
//! it.

mod gauges;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use freshet_proto::{SourceId, v1};
use freshet_service::ServiceHost;
use freshet_service::replication::SharedTable;
use freshet_service::sync::lock;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::gauges::register_gauges;
use crate::inbox::{Inbox, Reports, StreamId};
use crate::origin;
use crate::poller::{Poller, PollerContext};

pub type Tracked = SharedTable<SourceId, v1::TrackedSource>;

#[derive(Clone)]
pub struct Sources {
    state: Arc<Mutex<State>>,
    /// The table that is replicated to each cache.
    tracked: Tracked,
    context: Arc<PollerContext>,
    host: ServiceHost,
}

#[derive(Default)]
struct State {
    pollers: HashMap<SourceId, (Arc<Inbox>, DropGuard)>,
    /// For each open stream: its shard, and whether it has sent all its sources.
    streams: HashMap<StreamId, (String, bool)>,
    last_stream: StreamId,
}

/// The sources of one `Track` stream. Dropping this releases them.
pub struct TrackedSet {
    sources: Sources,
    stream: StreamId,
    reports: Reports,
}

impl Sources {
    pub fn new(context: PollerContext, host: ServiceHost) -> Self {
        Self { state: Arc::default(), tracked: Tracked::default(), context: context.into(), host }
    }

    pub fn tracked(&self) -> &Tracked {
        &self.tracked
    }

    pub fn inbox(&self, id: &SourceId) -> Option<Arc<Inbox>> {
        lock(&self.state).pollers.get(id).map(|(inbox, _)| inbox.clone())
    }

    pub fn inboxes(&self) -> Vec<Arc<Inbox>> {
        lock(&self.state).pollers.values().map(|(inbox, _)| inbox.clone()).collect()
    }

    pub fn open_stream(&self, reports: Reports, shard: Option<String>) -> TrackedSet {
        let mut state = lock(&self.state);
        state.last_stream += 1;
        let stream = state.last_stream;
        state.streams.insert(stream, (shard.unwrap_or_else(|| format!("#{stream}")), false));
        self.update_completeness(&state);
        TrackedSet { sources: self.clone(), stream, reports }
    }

    /// The table is complete once each shard has a stream that has sent all its sources.
    fn update_completeness(&self, state: &State) {
        let is_complete = |shard: &String| {
            state.streams.values().any(|(other, complete)| other == shard && *complete)
        };
        let all = !state.streams.is_empty()
            && state.streams.values().all(|(shard, _)| is_complete(shard));
        self.tracked.set_complete(all);
    }

    fn release(&self, state: &mut State, stream: StreamId, id: &SourceId) {
        if let Some((inbox, _)) = state.pollers.get(id) {
            inbox.remove(stream, id);
            self.update_tracked(state, id);
        }
    }

    /// Updates a source's row in the table, and stops its poller if no stream tracks it.
    fn update_tracked(&self, state: &mut State, id: &SourceId) {
        let subscriptions =
            state.pollers.get(id).map(|(inbox, _)| inbox.subscriptions()).unwrap_or_default();
        let Some(newest) = subscriptions.last() else {
            state.pollers.remove(id);
            self.tracked.set(id, None);
            return;
        };
        let (url, url_digest) = origin::url_of(newest);
        let components: BTreeSet<_> =
            subscriptions.iter().flat_map(|source| &source.components).collect();
        let included_by: BTreeSet<_> =
            subscriptions.iter().flat_map(|source| &source.included_by).collect();
        let tracked = v1::TrackedSource {
            source_id: id.to_string(),
            url,
            url_digest,
            components: components.into_iter().cloned().collect(),
            standby: subscriptions.iter().all(|source| source.standby),
            included_by: included_by.into_iter().cloned().collect(),
            immutable: newest.is_immutable(),
        };
        self.tracked.set(id, Some(tracked));
    }
}

impl TrackedSet {
    pub fn put(&self, id: &SourceId, source: v1::Source) {
        let Self { sources, stream, reports } = self;
        let mut state = lock(&sources.state);
        if let Some((inbox, _)) = state.pollers.get(id) {
            inbox.put(*stream, source, reports.clone());
        } else {
            let (inbox, stop) = (Arc::new(Inbox::default()), CancellationToken::new());
            inbox.put(*stream, source, reports.clone());
            let poller = Poller::new(id.clone(), inbox.clone(), sources.context.clone());
            let running = stop.clone().run_until_cancelled_owned(Box::new(poller).run());
            sources.host.spawn(futures::FutureExt::map(Box::pin(running), drop));
            state.pollers.insert(id.clone(), (inbox, stop.drop_guard()));
        }
        sources.update_tracked(&mut state, id);
    }

    pub fn release(&self, id: &SourceId) {
        self.sources.release(&mut lock(&self.sources.state), self.stream, id);
    }

    pub fn set_complete(&self, complete: bool) {
        let mut state = lock(&self.sources.state);
        state.streams.entry(self.stream).and_modify(|stream| stream.1 = complete);
        self.sources.update_completeness(&state);
    }
}

impl Drop for TrackedSet {
    fn drop(&mut self) {
        let mut state = lock(&self.sources.state);
        state.streams.remove(&self.stream);
        self.sources.update_completeness(&state);
        for id in state.pollers.keys().cloned().collect::<Vec<_>>() {
            self.sources.release(&mut state, self.stream, &id);
        }
    }
}

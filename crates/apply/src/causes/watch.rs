//! Keeps the causes of some unhealthy workloads in one namespace up to date, and wakes their owner
//! when a cause changes.
//!
//! One watch has the pods of all those workloads. The Events are watched only once the pods have left
//! the question open for a while.

use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use freshet_health::pod::{Diagnosis, Evidence, Workload};
use freshet_manifest::ObjectId;
use freshet_service::KeyedSemaphore;
use freshet_service::sync::lock;
use futures::FutureExt;
use jiff::Timestamp;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::report::Report;
use super::source::Source;
use crate::Identity;
use crate::client::{Meter, json_footprint};
use crate::context::ApplyContext;
use crate::list_watch::{ListWatch, WatchEvent};
use crate::peers::Peer;

/// Each watch takes a connection, so the process has at most 256 pod watches.
static PERMITS: LazyLock<KeyedSemaphore> = LazyLock::new(|| KeyedSemaphore::new(256));
/// The share of those in one cluster for the process's own identity.
const TRUSTED_SHARE: usize = 192;
/// The share for the accounts and the clusters of one namespace.
const TENANT_SHARE: usize = 48;
/// An ordinary pod has its volumes and its network within this time, so its Events are never read.
const EVENTS_DELAY: Duration = Duration::from_secs(3);
/// Changes that come together, as the pods that exist do, give one report.
const DEBOUNCE: Duration = Duration::from_millis(200);

/// How a watch begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// With lists, so that the first report is complete. The caller can wait for that report.
    Listing,
    /// With no request but the watch. The cause follows a moment later.
    Watching,
}

/// The watches for some workloads. Dropping this ends them.
pub struct CauseWatch {
    follower: Arc<Follower>,
    _task: AbortOnDropHandle<Infallible>,
}

/// What the watches have delivered.
struct Observed {
    evidence: BTreeMap<ObjectId, Evidence>,
    pods: Access,
    events: Access,
    meter: Meter,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    /// The first list is awaited.
    Pending,
    Allowed,
    Forbidden,
}

struct Follower {
    stream: ListWatch,
    start: Start,
    observed: Mutex<Observed>,
    changed: Notify,
    events_wanted: Notify,
    /// `None` until the first report.
    reports: watch::Sender<Option<BTreeMap<ObjectId, Report>>>,
    peer: Arc<Peer>,
}

impl CauseWatch {
    pub fn start(
        context: &ApplyContext,
        peer: Arc<Peer>,
        namespace: &str,
        workloads: Vec<(ObjectId, Workload)>,
        start: Start,
    ) -> Self {
        let pods = Source::pods(namespace, &workloads.iter().map(|it| &it.1).collect::<Vec<_>>());
        let events = Source::events(namespace);
        let account = &context.client.account;
        let (key, share) = match (context.client.identity(), account.tenant()) {
            (Identity::ServiceAccount { namespace, .. }, _) => (namespace.clone(), TENANT_SHARE),
            (Identity::Own, Some(tenant)) => (tenant.to_owned(), TENANT_SHARE),
            (Identity::Own, None) => (context.cluster.url().to_owned(), TRUSTED_SHARE),
        };
        let access = if start == Start::Listing { Access::Pending } else { Access::Allowed };
        let evidence = workloads.into_iter().map(|(id, it)| (id, Evidence::new(it))).collect();
        let observed =
            Observed { evidence, pods: access, events: access, meter: Meter::new(account) };
        let own_stream = context.cluster.list_watch(String::new(), false);
        let follower = Arc::new(Follower {
            stream: ListWatch { client: context.client.clone(), ..own_stream },
            start,
            observed: observed.into(),
            changed: Notify::new(),
            events_wanted: Notify::new(),
            reports: watch::Sender::new((start == Start::Watching).then(BTreeMap::new)),
            peer,
        });
        let shared = follower.clone();
        let task = tokio::spawn(async move {
            let _permit = if let Some(permit) = PERMITS.acquire(&key, share).now_or_never() {
                permit
            } else {
                follower.publish(BTreeMap::new());
                PERMITS.acquire(&key, share).await
            };
            tokio::select! {
                never = follower.follow_pods(&pods) => never,
                never = follower.follow_events(&events) => never,
                never = follower.diagnose() => never,
            }
        });
        Self { follower: shared, _task: AbortOnDropHandle::new(task) }
    }

    /// Waits for the first report, at most until `deadline`.
    pub async fn first_report(&self, deadline: Instant) {
        drop(
            timeout_at(deadline, self.follower.reports.subscribe().wait_for(Option::is_some)).await,
        );
    }

    pub fn report(&self, id: &ObjectId) -> Report {
        self.follower.report(id)
    }

    /// Stops looking for the cause of one workload.
    pub fn release(&self, id: &ObjectId) {
        lock(&self.follower.observed).evidence.remove(id);
    }
}

impl Follower {
    async fn follow_pods(&self, source: &Source) -> Infallible {
        let name = |pod: &serde_json::Value| pod["metadata"]["name"].as_str().map(str::to_owned);
        let mut listed = HashSet::new();
        let mut listed_meter = Meter::new(&self.stream.client.account);
        let on_event = |event: WatchEvent<'_>| {
            let Observed { evidence, pods: access, meter, .. } = &mut *lock(&self.observed);
            access.update(&event);
            match event {
                WatchEvent::Listing => listed.clear(),
                WatchEvent::Listed(pod) => listed.extend(name(pod)),
                _ => {}
            }
            for evidence in evidence.values_mut() {
                match event {
                    WatchEvent::Listed(pod) | WatchEvent::Changed(pod) => evidence.add_pod(pod),
                    WatchEvent::Deleted(pod) => evidence.remove_pod(&name(pod).unwrap_or_default()),
                    WatchEvent::ListDone(_) => evidence.retain_pods(|name| listed.contains(name)),
                    WatchEvent::Listing | WatchEvent::Failed(_) => {}
                }
            }
            let size = || event.object().map_or(0, json_footprint);
            listed_meter.update(size, &listed);
            meter.update(|| size() * evidence.len(), evidence);
            self.changed.notify_one();
        };
        source.follow(&self.stream, self.start == Start::Listing, on_event).await
    }

    async fn follow_events(&self, source: &Source) -> Infallible {
        self.events_wanted.notified().await;
        let on_event = |event: WatchEvent<'_>| {
            let mut observed = lock(&self.observed);
            observed.events.update(&event);
            if let WatchEvent::Listed(event) | WatchEvent::Changed(event) = event {
                let Observed { evidence, meter, .. } = &mut *observed;
                for evidence in evidence.values_mut() {
                    evidence.add_event(event);
                }
                meter.update(|| json_footprint(event) * evidence.len(), evidence);
            }
            self.changed.notify_one();
        };
        let lists_first = lock(&self.observed).events == Access::Pending;
        source.follow(&self.stream, lists_first, on_event).await
    }

    async fn diagnose(&self) -> Infallible {
        let mut events_due = None;
        loop {
            let is_first = self.reports.borrow().is_none();
            let now = Timestamp::now();
            let (diagnoses, pods, events) = {
                let Observed { evidence, pods, events, .. } = &*lock(&self.observed);
                let diagnoses = evidence.iter().map(|(id, it)| (id.clone(), it.diagnose(now)));
                (diagnoses.collect::<Vec<_>>(), *pods, *events)
            };
            let next_change = diagnoses.iter().filter_map(|(_, it)| it.changes_at).min();
            let needs_events =
                pods == Access::Allowed && diagnoses.iter().any(|(_, it)| it.needs_events);
            let delay = if is_first { Duration::ZERO } else { EVENTS_DELAY };
            events_due = needs_events.then(|| events_due.unwrap_or(Instant::now() + delay));
            let events_at = events_due.filter(|due| *due > Instant::now());
            if needs_events && events_at.is_none() {
                self.events_wanted.notify_one();
            }
            let is_waiting = pods == Access::Pending || needs_events && events == Access::Pending;
            if !(is_first && is_waiting) {
                let report = |diagnosis: Diagnosis| Report {
                    // Without a watch, what is known of the pods goes stale.
                    cause: diagnosis.cause.filter(|_| pods != Access::Forbidden),
                    is_forbidden: pods == Access::Forbidden
                        || diagnosis.needs_events && events == Access::Forbidden,
                };
                self.publish(diagnoses.into_iter().map(|(id, it)| (id, report(it))).collect());
            }

            let left = next_change.and_then(|at| now.duration_until(at).try_into().ok());
            let changes_at = left.and_then(|left| Instant::now().checked_add(left));
            match changes_at.into_iter().chain(events_at).min() {
                Some(due) => drop(timeout_at(due, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
            if !is_first {
                sleep(DEBOUNCE).await;
            }
        }
    }

    fn report(&self, id: &ObjectId) -> Report {
        self.reports.borrow().as_ref().and_then(|all| all.get(id).cloned()).unwrap_or_default()
    }

    fn publish(&self, reports: BTreeMap<ObjectId, Report>) {
        let has_changed = reports.iter().any(|(id, report)| self.report(id) != *report);
        self.reports.send_replace(Some(reports));
        if has_changed {
            self.peer.wake();
        }
    }
}

impl Access {
    fn update(&mut self, event: &WatchEvent<'_>) {
        match event {
            WatchEvent::Failed(error) if error.code() == Some(403) => *self = Self::Forbidden,
            WatchEvent::ListDone(_) => *self = Self::Allowed,
            // Nobody should wait for a server that fails.
            WatchEvent::Failed(_) if *self == Self::Pending => *self = Self::Allowed,
            _ => {}
        }
    }
}

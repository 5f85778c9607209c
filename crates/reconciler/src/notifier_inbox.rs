//! What the watches of Components and sets, and the workers, tell the Notifiers.
//!
//! The watch gives each Component's states, in order. A pass adds only what the status lacks: its trace,
//! and some Events. Nothing here waits, and no Component is kept for a namespace without a Notifier.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use freshet_api::ComponentStatus;
use freshet_lifecycle::{Event, ObservedComponent};
use freshet_notify::{Ledger, Reading};
use freshet_service::sync::lock;
use freshet_service::trace;
use tokio::sync::Notify;
use tokio::time::Instant;

/// The watch can show a status before the pass that wrote it has named its trace.
const TRACE_DELAY: Duration = Duration::from_millis(200);
const TRACES_PER_COMPONENT: usize = 3;
/// A Notifier that falls this far behind skips to the present state.
const MAX_INPUTS: usize = 10_000;
const MAX_EARLY_REPORTS: usize = 256;

#[derive(Default)]
pub struct NotifierInbox {
    shared: Arc<Mutex<Shared>>,
    needs_replay: Notify,
}

#[derive(Default)]
struct Shared {
    is_listed: bool,
    /// What passes report before the Notifiers are listed, with the namespace and the UID.
    early: Option<Vec<(String, String, Report)>>,
    namespaces: HashMap<String, Namespace>,
    /// Every set of this shard, by UID, with its namespace.
    sets: HashMap<String, (String, Arc<Reading>)>,
    has_all_sets: bool,
    last_id: u64,
}

#[derive(Default)]
struct Namespace {
    /// Whether the Components from before its first Notifier are in `readings`.
    is_replayed: bool,
    /// By UID.
    readings: HashMap<String, Arc<Reading>>,
    /// By UID: the last states that were news, each with the trace of its pass.
    traces: HashMap<String, VecDeque<Report>>,
    mailboxes: HashMap<u64, Mailbox>,
}

struct Mailbox {
    inputs: VecDeque<(Instant, String, Report)>,
    wake: Arc<Notify>,
}

/// One state of a Component, or one Event in that state.
#[derive(Clone)]
pub struct Report {
    pub reading: Arc<Reading>,
    pub event: Option<Arc<Event>>,
    pub trace_id: Option<Arc<str>>,
}

fn reading(component: &ObservedComponent, status: &ComponentStatus) -> Arc<Reading> {
    let ObservedComponent { name, labels, spec, deleted_at, .. } = component;
    Arc::new(Reading::new(name, labels, spec.as_ref().ok(), status, deleted_at.is_some()))
}

impl NotifierInbox {
    /// The watch of Components has shown a Component.
    pub fn on_component(&self, component: &Arc<ObservedComponent>) {
        if let Some(namespace) = lock(&self.shared).namespaces.get_mut(&component.namespace) {
            namespace.update(component);
        }
    }

    /// The watch of ComponentSets has shown a set.
    pub fn on_set(&self, namespace: &str, uid: &str, reading: Reading) {
        let (mut shared, reading) = (lock(&self.shared), Arc::new(reading));
        shared.sets.insert(uid.into(), (namespace.into(), reading.clone()));
        if let Some(namespace) = shared.namespaces.get_mut(namespace) {
            namespace.note(uid, &reading);
        }
    }

    /// The UIDs of all sets, or `None` at the end of a term.
    pub fn on_sets_listed(&self, listed: Option<&HashSet<String>>) {
        let mut shared = lock(&self.shared);
        shared.has_all_sets = listed.is_some();
        let is_gone = |uid: &&String| listed.is_none_or(|all| !all.contains(*uid));
        for uid in shared.sets.keys().filter(is_gone).cloned().collect::<Vec<_>>() {
            shared.forget(&uid);
        }
        shared.namespaces.values().for_each(Namespace::wake_all);
    }

    /// The Component or set with this UID is gone, or has left this shard.
    pub fn on_gone(&self, uid: &str) {
        lock(&self.shared).forget(uid);
    }

    /// Whether the watch has shown every Component in this term.
    pub fn set_listed(&self, is_listed: bool) {
        let mut shared = lock(&self.shared);
        shared.is_listed = is_listed;
        shared.namespaces.values().for_each(Namespace::wake_all);
    }

    /// A pass has ended, and the API server has `status`. It is called inside the trace of the pass.
    pub fn on_pass(&self, component: &ObservedComponent, status: &ComponentStatus) {
        if self.listens_to(component) && *status != component.status {
            let after = reading(component, status);
            if after.is_news_after(&reading(component, &component.status)) {
                self.report(component, after, None);
            }
        }
    }

    /// A pass has an Event. It is called inside the trace of the pass.
    pub fn on_event(&self, component: &ObservedComponent, event: &Event) {
        if Ledger::event_for(event.reason).is_some() && self.listens_to(component) {
            self.report(component, reading(component, &component.status), Some(event.clone()));
        }
    }

    fn listens_to(&self, component: &ObservedComponent) -> bool {
        let shared = lock(&self.shared);
        shared.namespaces.contains_key(&component.namespace)
            || shared.early.as_ref().is_some_and(|early| early.len() < MAX_EARLY_REPORTS)
    }

    fn report(&self, component: &ObservedComponent, reading: Arc<Reading>, event: Option<Event>) {
        let report =
            Report { reading, event: event.map(Arc::new), trace_id: trace::id().map(Arc::from) };
        let Shared { early, namespaces, .. } = &mut *lock(&self.shared);
        if let Some(early) = early.as_mut().filter(|early| early.len() < MAX_EARLY_REPORTS) {
            early.push((component.namespace.clone(), component.uid.clone(), report));
        } else if let Some(namespace) = namespaces.get_mut(&component.namespace) {
            namespace.add(&component.uid, report);
        }
    }

    /// Keeps the reports of passes until [`Self::on_notifiers_listed`].
    pub fn await_notifiers(&self) {
        lock(&self.shared).early = Some(Vec::new());
    }

    /// Every Notifier has its subscription.
    pub fn on_notifiers_listed(&self) {
        let mut shared = lock(&self.shared);
        for (namespace, uid, report) in shared.early.take().into_iter().flatten() {
            if let Some(namespace) = shared.namespaces.get_mut(&namespace) {
                namespace.add(&uid, report);
            }
        }
    }

    /// Gives each namespace that gets its first Notifier the Components that the watch has shown so far.
    /// It must run in the task of that watch, so that `shown` is never behind [`Self::on_component`].
    pub async fn replay(&self, shown: impl Fn() -> Vec<Arc<ObservedComponent>>) {
        loop {
            self.needs_replay.notified().await;
            let components = shown();
            let namespaces = &mut lock(&self.shared).namespaces;
            for component in components {
                let namespace = namespaces.get_mut(&component.namespace);
                if let Some(namespace) = namespace.filter(|it| !it.is_replayed) {
                    namespace.update(&component);
                }
            }
            for namespace in namespaces.values_mut().filter(|it| !it.is_replayed) {
                namespace.is_replayed = true;
                namespace.wake_all();
            }
        }
    }

    /// Notifies `wake` whenever there may be something to take for the Components of `namespace`.
    pub fn subscribe(&self, namespace: &str, wake: Arc<Notify>) -> Subscription {
        let mut shared = lock(&self.shared);
        shared.last_id += 1;
        let id = shared.last_id;
        let Shared { namespaces, sets, .. } = &mut *shared;
        let own = namespaces.entry(namespace.into()).or_default();
        let sets = sets.iter().filter(|(_, (home, _))| home == namespace);
        own.readings.extend(sets.map(|(uid, (_, reading))| (uid.clone(), reading.clone())));
        let inputs = own.readings.iter().take(MAX_INPUTS);
        let inputs = inputs.map(|(uid, it)| (Instant::now(), uid.clone(), Report::of_state(it)));
        own.mailboxes.insert(id, Mailbox { inputs: inputs.collect(), wake });
        if !own.is_replayed {
            self.needs_replay.notify_one();
        }
        Subscription { shared: self.shared.clone(), namespace: namespace.into(), id }
    }
}

impl Shared {
    fn forget(&mut self, uid: &str) {
        self.sets.remove(uid);
        for namespace in self.namespaces.values_mut() {
            namespace.traces.remove(uid);
            if namespace.readings.remove(uid).is_some() {
                namespace.wake_all();
            }
        }
    }
}

impl Report {
    fn of_state(reading: &Arc<Reading>) -> Self {
        Self { reading: reading.clone(), event: None, trace_id: None }
    }
}

impl Namespace {
    fn update(&mut self, component: &ObservedComponent) {
        self.note(&component.uid, &reading(component, &component.status));
    }

    fn note(&mut self, uid: &str, reading: &Arc<Reading>) {
        if self.readings.insert(uid.into(), reading.clone()).as_ref() != Some(reading) {
            self.post(uid, &Report::of_state(reading));
        }
    }

    /// Takes in what a pass has reported.
    fn add(&mut self, uid: &str, report: Report) {
        if report.event.is_some() {
            return self.post(uid, &report);
        } else if self.is_replayed && !self.readings.contains_key(uid) {
            return;
        }
        let traces = self.traces.entry(uid.into()).or_default();
        // While the watch lags, the next pass takes the same state for news.
        if traces.front().is_none_or(|last| !last.reading.has_state_of(&report.reading)) {
            traces.push_front(report);
            traces.truncate(TRACES_PER_COMPONENT);
        }
    }

    fn post(&mut self, uid: &str, report: &Report) {
        for Mailbox { inputs, wake } in self.mailboxes.values_mut() {
            if inputs.len() >= MAX_INPUTS {
                inputs.pop_front();
            }
            inputs.push_back((Instant::now(), uid.into(), report.clone()));
            wake.notify_one();
        }
    }

    fn wake_all(&self) {
        self.mailboxes.values().for_each(|mailbox| mailbox.wake.notify_one());
    }

    fn with_trace(&self, uid: &str, mut report: Report) -> Report {
        if report.event.is_none() {
            let mut traces = self.traces.get(uid).into_iter().flatten();
            let pass = traces.find(|it| it.reading.has_state_of(&report.reading));
            report.trace_id = pass.and_then(|it| it.trace_id.clone());
        }
        report
    }
}

/// One Notifier's place in the inbox.
pub struct Subscription {
    shared: Arc<Mutex<Shared>>,
    namespace: String,
    id: u64,
}

/// What a Notifier takes from the inbox.
pub struct Delivery {
    /// What has happened, in order, and then the present state of each Component.
    pub reports: Vec<Report>,
    /// Every Component and set that this shard has in the namespace.
    pub components: Vec<Arc<Reading>>,
    /// False until the sets are listed.
    pub has_all_sets: bool,
    /// When there will be more to take.
    pub more_at: Option<Instant>,
}

impl Subscription {
    /// `None` until all Components are known.
    pub fn take(&self) -> Option<Delivery> {
        let mut shared = lock(&self.shared);
        let Shared { is_listed, has_all_sets, .. } = *shared;
        let namespace = shared.namespaces.get_mut(&self.namespace);
        let namespace = namespace.filter(|it| is_listed && it.is_replayed)?;
        let inputs = &mut namespace.mailboxes.get_mut(&self.id)?.inputs;
        let ripe = inputs.partition_point(|(at, ..)| at.elapsed() >= TRACE_DELAY);
        let taken: Vec<_> = inputs.drain(..ripe).map(|(_, uid, report)| (uid, report)).collect();
        let more_at = inputs.front().map(|(at, ..)| *at + TRACE_DELAY);
        let behind: HashSet<_> = inputs.iter().map(|(_, uid, _)| uid.clone()).collect();

        let present = namespace.readings.iter().filter(|(uid, _)| !behind.contains(*uid));
        let present = present.map(|(uid, it)| namespace.with_trace(uid, Report::of_state(it)));
        let past = taken.into_iter().map(|(uid, report)| namespace.with_trace(&uid, report));
        Some(Delivery {
            reports: past.chain(present).collect(),
            components: namespace.readings.values().cloned().collect(),
            has_all_sets,
            more_at,
        })
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let namespaces = &mut lock(&self.shared).namespaces;
        if let Some(namespace) = namespaces.get_mut(&self.namespace) {
            namespace.mailboxes.remove(&self.id);
            if namespace.mailboxes.is_empty() {
                namespaces.remove(&self.namespace);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::json;

    use super::*;

    fn component(namespace: &str, label: &str) -> Arc<ObservedComponent> {
        let metadata = json!({"uid": namespace, "namespace": namespace, "name": "app", "labels": {"a": label}});
        Arc::new(ObservedComponent::new(&json!({"metadata": metadata})))
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_namespace_with_a_notifier_takes_memory_and_its_queue_is_bounded() {
        let inbox = NotifierInbox::default();
        let shown = [component("shop", "x"), component("other", "x")];
        for component in &shown {
            inbox.on_component(component);
        }
        inbox.set_listed(true);
        assert!(lock(&inbox.shared).namespaces.is_empty());

        let subscription = inbox.subscribe("shop", Arc::default());
        assert!(subscription.take().is_none(), "an unknown namespace must not look empty");
        assert_eq!(inbox.replay(|| shown.to_vec()).now_or_never(), None);
        assert_eq!(subscription.take().unwrap().components.len(), 1);

        (0..=MAX_INPUTS).for_each(|n| inbox.on_component(&component("shop", &n.to_string())));
        assert!(subscription.take().unwrap().reports.is_empty());
        tokio::time::advance(TRACE_DELAY).await;
        assert_eq!(subscription.take().unwrap().reports.len(), MAX_INPUTS + 1);

        drop(subscription);
        assert!(lock(&inbox.shared).namespaces.is_empty());
    }
}

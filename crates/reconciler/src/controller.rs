//! Watches Components, and keeps a worker running for each.
//!
//! When a Component is gone, the controller stops its worker and deletes its record.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use freshet_apply::Owner;
use freshet_apply::watch::WatchEvent;
use freshet_lifecycle::{COMPONENTS, ObservedComponent};
use freshet_record::{FoundRecord, list_with_roots, mark_component};
use freshet_service::ReadinessGate;
use freshet_service::sync::lock;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::context::{Context, until_it_works};
use crate::discard::{discard, discard_unclaimed};
use crate::worker::Worker;
use crate::{early_starts, notifiers, sets};

struct WorkerHandle {
    owner: Owner,
    updates: watch::Sender<Arc<ObservedComponent>>,
    task: JoinHandle<Option<()>>,
}

struct Controller {
    context: Arc<Context>,
    /// Cancelled when this reconciler no longer leads.
    term: CancellationToken,
    tasks: TaskTracker,
    watching: ReadinessGate,
    /// By the `metadata.uid` of the Component.
    workers: HashMap<String, WorkerHandle>,
    /// The Components that the present list has returned so far.
    listed: HashSet<String>,
    /// Cancelled when the first list has ended.
    is_listed: CancellationToken,
    /// Records that were there at the start, until a worker takes them.
    found: HashMap<Owner, FoundRecord>,
    /// The resourceVersion of the Components before the records were listed.
    found_after: u64,
    /// Workers that have not tracked their source yet.
    starting: TaskTracker,
}

/// Runs until `end`. No worker outlasts this call.
pub async fn run(context: Arc<Context>, watching: ReadinessGate, end: impl Future<Output = ()>) {
    let Context { cluster, args, feed, core_providers, dependents, .. } = &*context;
    let mut controller = Controller {
        context: context.clone(),
        term: CancellationToken::new(),
        tasks: TaskTracker::new(),
        watching,
        workers: HashMap::new(),
        listed: HashSet::new(),
        is_listed: CancellationToken::new(),
        found: HashMap::new(),
        found_after: 0,
        starting: TaskTracker::new(),
    };
    controller.spawn(Box::pin(notifiers::run(context.clone())));
    controller.spawn(Box::pin(sets::run(
        context.clone(),
        controller.term.clone(),
        controller.tasks.clone(),
    )));
    let control = async {
        let client = cluster.client();
        // If this fails, so will the watch, which says why.
        controller.found_after = client.version_of(&COMPONENTS.collection(None)).await.unwrap_or(0);
        controller.found =
            until_it_works("list the records", || list_with_roots(client, &args.namespace)).await;
        let is_listed = controller.is_listed.clone();
        let (controller, selector) = (Mutex::new(&mut controller), args.election.selector());
        let on_event = |event: WatchEvent<'_>| lock(&controller).on_event(&event);
        let shown =
            || lock(&controller).workers.values().map(|it| it.updates.borrow().clone()).collect();
        let replay = context.notifier_inbox.replay(shown);
        let is_awaited = |owner: &Owner| lock(&controller).found.contains_key(owner);
        let start = |object: &Value| lock(&controller).start_early(ObservedComponent::new(object));
        let early = is_listed.run_until_cancelled(early_starts::run(&context, is_awaited, start));
        let components = COMPONENTS;
        tokio::join!(cluster.watch(&components, &selector, false, on_event), replay, early);
    };
    tokio::select! {
        biased;
        () = end => {}
        () = control => {}
    }
    // This comes first. Otherwise the cache would take each source that a stopping worker drops
    // for one that no Component uses.
    feed.set_complete(false);
    context.prune_barrier.set_listed(false);
    context.budgets.set_listed(false);
    context.checked.set_listed(false);
    context.notifier_inbox.set_listed(false);
    controller.term.cancel();
    controller.tasks.close();
    controller.tasks.wait().await;
    feed.set_complete(false);
    context.notifier_inbox.on_sets_listed(None);
    dependents.set_listed(false);
    for (uid, worker) in &controller.workers {
        core_providers.remove(uid);
        context.checked.forget(uid);
        context.notifier_inbox.on_gone(uid);
        dependents.remove(&Owner { uid: uid.clone(), ..worker.owner.clone() });
    }
}

impl Controller {
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<Option<()>> {
        self.tasks.spawn(self.term.clone().run_until_cancelled_owned(task))
    }

    fn on_event(&mut self, event: &WatchEvent<'_>) {
        match event {
            WatchEvent::Changed(object) => self.update(ObservedComponent::new(object)),
            WatchEvent::Deleted(object) => self.retire(&ObservedComponent::new(object).uid),
            WatchEvent::Listing => self.listed.clear(),
            WatchEvent::Listed(object) => {
                let component = ObservedComponent::new(object);
                self.listed.insert(component.uid.clone());
                self.update(component);
            }
            WatchEvent::ListDone(_) => self.on_listed(),
            WatchEvent::Failed(_) => {}
        }
    }

    fn on_listed(&mut self) {
        self.is_listed.cancel();
        let listed = std::mem::take(&mut self.listed);
        for gone in
            self.workers.keys().filter(|uid| !listed.contains(*uid)).cloned().collect::<Vec<_>>()
        {
            self.retire(&gone);
        }
        let unclaimed: Vec<_> = std::mem::take(&mut self.found).into_keys().collect();
        if !unclaimed.is_empty() {
            self.spawn(discard_unclaimed(self.context.clone(), unclaimed));
        }
        self.context.dependents.set_listed(true);
        self.context.prune_barrier.set_listed(true);
        self.context.budgets.set_listed(true);
        self.context.checked.set_listed(true);
        self.context.notifier_inbox.set_listed(true);
        if self.starting.close() {
            tracing::info!(
                cluster = self.context.cluster.url(),
                components = listed.len(),
                "watching Components"
            );
            let starting = self.starting.clone();
            let feed = self.context.feed.clone();
            let watching = self.watching.clone();
            self.spawn(async move {
                starting.wait().await;
                feed.set_complete(true);
                watching.set(true);
            });
        }
    }

    /// Whether the Component was as it is now before the records, and so the Components, were listed.
    fn is_unchanged(&self, component: &ObservedComponent) -> bool {
        component.resource_version.parse().is_ok_and(|version: u64| version <= self.found_after)
    }

    /// A Component that has changed is left to the list, which must not bring an earlier state of it.
    fn start_early(&mut self, component: ObservedComponent) {
        if self.found.contains_key(&component.owner()) && self.is_unchanged(&component) {
            self.update(component);
        }
    }

    fn update(&mut self, component: ObservedComponent) {
        let (uid, owner) = (component.uid.clone(), component.owner());
        // A Component gets another owner UID when it finds its restored record, or gives that record up.
        if self.workers.get(&uid).is_some_and(|worker| worker.owner != owner) {
            self.retire(&uid);
        }
        let component = Arc::new(component);
        self.context.core_providers.update(&component);
        self.context.dependents.update(&component);
        self.context.notifier_inbox.on_component(&component);
        if let Some(worker) = self.workers.get(&uid).filter(|worker| !worker.task.is_finished()) {
            worker.updates.send_replace(component);
            return;
        }
        let context = self.context.clone();
        context.checked.doubt(&component);
        let mut found = self.found.remove(&owner);
        // The Component may have come from another shard, which has written the record since the list.
        if !self.is_unchanged(&component) {
            found.iter_mut().for_each(FoundRecord::forget_root);
        }
        let earlier = context.unheld_records.owner_of(&component).filter(|_| found.is_none());
        let barrier = context.prune_barrier.join(&component).into();
        let (updates, receiver) = watch::channel(component.clone());
        let worker = Worker { context, updates: receiver, barrier };
        let task = match earlier {
            None => {
                self.spawn(Box::pin(worker.run(found.unwrap_or_default(), self.starting.token())))
            }
            Some(earlier) => self.spawn(Box::pin(async move {
                let client = worker.context.cluster.client();
                until_it_works("give a Component its record", || {
                    mark_component(client, &component, Some(&earlier))
                })
                .await;
                // The watch shows the annotation, and another worker takes this one's place.
                std::future::pending::<()>().await;
            })),
        };
        self.workers.insert(uid, WorkerHandle { owner, updates, task });
    }

    /// The Component's objects stay. Its record is deleted, unless it has only left the selector.
    fn retire(&mut self, uid: &str) {
        let Some(WorkerHandle { owner, task, .. }) = self.workers.remove(uid) else { return };
        self.context.core_providers.remove(uid);
        self.context.checked.forget(uid);
        self.context.dependents.remove(&Owner { uid: uid.into(), ..owner.clone() });
        self.context.notifier_inbox.on_gone(uid);
        task.abort();
        self.spawn(discard(self.context.clone(), Some(task), owner));
    }
}

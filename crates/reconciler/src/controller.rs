//! Watches Components, and keeps a worker running for each.
//!
//! When a Component is gone, the controller stops its worker and deletes its record.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use freshet_api::CRD_NAME;
use freshet_apply::watch::WatchEvent;
use freshet_apply::{ApiError, Client, Owner, Resource};
use freshet_lifecycle::{COMPONENTS, ObservedComponent};
use freshet_record::{discard_record_unless_awaited, list_records, mark_component};
use freshet_service::ReadinessGate;
use freshet_service::sync::lock;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::context::{Context, until_it_works};
use crate::trust::Trust;
use crate::worker::Worker;
use crate::{notifiers, sets};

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
    /// Records that were there at the start, until a worker takes them.
    found: HashMap<Owner, BTreeSet<String>>,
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
        found: HashMap::new(),
        starting: TaskTracker::new(),
    };
    controller.spawn(Box::pin(notifiers::run(context.clone())));
    controller.spawn(Box::pin(sets::run(
        context.clone(),
        controller.term.clone(),
        controller.tasks.clone(),
    )));
    let control = async {
        controller.found = until_it_works("list the records", || {
            list_records(cluster.client(), &args.namespace, None)
        })
        .await;
        let (controller, selector) = (Mutex::new(&mut controller), args.election.selector());
        let on_event = |event: WatchEvent<'_>| lock(&controller).on_event(&event);
        let shown =
            || lock(&controller).workers.values().map(|it| it.updates.borrow().clone()).collect();
        let replay = context.notifier_inbox.replay(shown);
        futures::future::join(cluster.watch(&COMPONENTS, &selector, false, on_event), replay).await;
    };
    tokio::select! {
        biased;
        () = end => {}
        () = control => {}
    }
    // This comes first. Otherwise the cache would take each source that a stopping worker drops
    // for one that no Component uses.
    feed.set_complete(false);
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
        let listed = std::mem::take(&mut self.listed);
        for gone in
            self.workers.keys().filter(|uid| !listed.contains(*uid)).cloned().collect::<Vec<_>>()
        {
            self.retire(&gone);
        }
        for owner in std::mem::take(&mut self.found).into_keys() {
            self.discard_after(None, owner);
        }
        self.context.dependents.set_listed(true);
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
        let found = self.found.remove(&owner);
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
        self.discard_after(Some(task), owner);
    }

    fn discard_after(&self, task: Option<JoinHandle<Option<()>>>, owner: Owner) {
        let context = self.context.clone();
        let namespace = owner.name.split('/').next().unwrap_or_default();
        let queue = Trust::of(namespace, &context.args).request_queue();
        self.spawn(queue.run(async move {
            let was_seen = task.is_some();
            if let Some(task) = task {
                let _ = task.await;
            }
            let discard = || async {
                if context.owners.exists_by_name(&owner).await? {
                    return Ok(None);
                }
                context.remote_clusters.on_owner_gone();
                let (client, namespace) = (context.cluster.client(), &context.args.namespace);
                let crd_created_at = if was_seen { None } else { crd_created_at(client).await? };
                discard_record_unless_awaited(client, namespace, &owner, crd_created_at).await
            };
            while let Some(wait) = until_it_works("delete the record of a Component", discard).await
            {
                tokio::time::sleep(wait).await;
            }
        }));
    }
}

/// `None` if the reconciler may not read the CRD of Components.
async fn crd_created_at(client: &Client) -> Result<Option<Timestamp>, ApiError> {
    match client.get_metadata(&Resource::CRDS.object(None, CRD_NAME)).await {
        Err(error) if error.code() == Some(403) => Ok(None),
        crd => Ok(crd?.and_then(|it| it["creationTimestamp"].as_str()?.parse().ok())),
    }
}

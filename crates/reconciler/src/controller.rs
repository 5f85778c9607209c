//! Watches Components, and keeps a worker running for each.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use freshet_apply::Owner;
use freshet_apply::watch::News;
use freshet_service::Gate;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::component::{COMPONENTS, Observed};
use crate::context::{Context, until_it_works};
use crate::record::vault::{self, Vault};
use crate::worker;

struct Running {
    updates: watch::Sender<Arc<Observed>>,
    task: JoinHandle<Option<()>>,
}

struct Controller {
    context: Arc<Context>,
    /// Cancelled when this reconciler no longer leads.
    term: CancellationToken,
    tasks: TaskTracker,
    watching: Gate,
    workers: HashMap<Owner, Running>,
    /// The Components that the list under way has brought.
    listed: HashSet<Owner>,
    /// Records that were there at the start, until a worker takes them.
    found: HashMap<Owner, BTreeSet<String>>,
    /// Workers that have not tracked their source yet.
    starting: TaskTracker,
}

/// Nothing that it began outlasts `end`.
pub async fn run(context: Arc<Context>, watching: Gate, end: impl Future<Output = ()>) {
    let Context { cluster, args, feed, cores, .. } = &*context;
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
    let control = async {
        controller.found = until_it_works("list the records", || {
            vault::survey(cluster.client(), &args.namespace, None)
        })
        .await;
        cluster
            .watch(&COMPONENTS, &args.election.selector(), false, |news| controller.on_news(&news))
            .await;
    };
    tokio::select! {
        biased;
        () = end => {}
        () = control => {}
    }
    // First, or the cache would call the sources unknown as they go.
    feed.set_complete(false);
    controller.term.cancel();
    controller.tasks.close();
    controller.tasks.wait().await;
    feed.set_complete(false);
    controller.workers.keys().for_each(|owner| cores.forget(&owner.uid));
}

impl Controller {
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<Option<()>> {
        self.tasks.spawn(self.term.clone().run_until_cancelled_owned(task))
    }

    fn on_news(&mut self, news: &News<'_>) {
        match news {
            News::Changed(object) => self.update(Observed::new(object)),
            News::Deleted(object) => self.retire(Observed::new(object).owner()),
            News::Listing => self.listed.clear(),
            News::Listed(object) => {
                let component = Observed::new(object);
                self.listed.insert(component.owner());
                self.update(component);
            }
            News::ListDone(_) => self.on_listed(),
            News::Failed(_) => {}
        }
    }

    fn on_listed(&mut self) {
        let listed = std::mem::take(&mut self.listed);
        let known = self.workers.keys().chain(self.found.keys());
        for gone in known.filter(|owner| !listed.contains(owner)).cloned().collect::<Vec<_>>() {
            self.retire(gone);
        }
        if self.starting.close() {
            tracing::info!(
                cluster = self.context.cluster.url(),
                components = listed.len(),
                "watching Components"
            );
            let (starting, feed, watching) =
                (self.starting.clone(), self.context.feed.clone(), self.watching.clone());
            self.spawn(async move {
                starting.wait().await;
                feed.set_complete(true);
                watching.set(true);
            });
        }
    }

    fn update(&mut self, component: Observed) {
        let owner = component.owner();
        self.context.cores.note(&component);
        if let Some(running) =
            self.workers.get(&owner).filter(|running| !running.task.is_finished())
        {
            running.updates.send_replace(component.into());
            return;
        }
        let context = self.context.clone();
        let found = self.found.remove(&owner).unwrap_or_default();
        let vault = Vault::new(
            context.cluster.client().clone(),
            context.args.namespace.clone(),
            owner.clone(),
            found,
        );
        let neighbour = context.neighbours.join(&component);
        let (updates, receiver) = watch::channel(component.into());
        let work =
            Box::pin(worker::run(context, receiver, vault, neighbour, self.starting.token()));
        let task = self.spawn(work);
        self.workers.insert(owner, Running { updates, task });
    }

    /// Its objects stay. Its record goes, unless it has only left the selector.
    fn retire(&mut self, owner: Owner) {
        self.found.remove(&owner);
        self.context.cores.forget(&owner.uid);
        let task = self.workers.remove(&owner).map(|running| running.task);
        task.iter().for_each(JoinHandle::abort);
        let context = self.context.clone();
        self.spawn(async move {
            if let Some(task) = task {
                let _ = task.await;
            }
            until_it_works("delete the record of a Component", || async {
                if context.owners.has_its_name(&owner).await? {
                    return Ok(());
                }
                context.remotes.on_owner_gone();
                vault::discard(context.cluster.client(), &context.args.namespace, &owner).await
            })
            .await;
        });
    }
}

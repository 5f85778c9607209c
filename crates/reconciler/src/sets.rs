//! Watches ComponentSets, and keeps a worker running for each. The `freshet-sets` crate makes all
//! decisions.
//!
//! A set belongs to the reconciler whose selector matches it. When a set is deleted, Kubernetes deletes
//! its members.

mod clusters;
mod folders;
mod generator;
mod members;
mod observed;
mod worker;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use freshet_apply::Resource;
use freshet_apply::watch::WatchEvent;
use freshet_notify::Reading;
use freshet_sets::SetIdentity;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use self::observed::ObservedSet;
use crate::context::Context;
use crate::served::until_served;
use crate::trust::Trust;

const SETS: Resource = Resource::from_static("freshet.dev", "v1alpha1", "componentsets", true);

/// Runs for one `term` of leadership. The workers are among `tasks`, and end with the term.
pub async fn run(context: Arc<Context>, term: CancellationToken, tasks: TaskTracker) {
    until_served(&context.cluster, &SETS, "ComponentSet").await;
    let selector = context.args.election.selector();
    let mut workers: HashMap<String, (watch::Sender<Arc<ObservedSet>>, DropGuard)> = HashMap::new();
    let (inbox, mut listed) = (&context.notifier_inbox, HashSet::new());
    let uid_of = |object: &Value| object["metadata"]["uid"].as_str().unwrap_or_default().to_owned();
    let on_event = |event: WatchEvent<'_>| {
        let object: &Value = match &event {
            WatchEvent::Changed(object) => object,
            WatchEvent::Listed(object) => {
                listed.insert(uid_of(object));
                object
            }
            WatchEvent::Deleted(object) => {
                inbox.on_gone(&uid_of(object));
                return drop(workers.remove(&uid_of(object)));
            }
            WatchEvent::Listing => return listed.clear(),
            WatchEvent::ListDone(_) => {
                inbox.on_sets_listed(Some(&listed));
                return workers.retain(|uid, _| listed.contains(uid));
            }
            WatchEvent::Failed(_) => return,
        };
        let set = Arc::new(ObservedSet::new(object, &selector));
        let SetIdentity { namespace, name, .. } = &set.identity;
        let is_frozen = set.is_deleted || set.spec.as_ref().is_ok_and(|it| it.suspend);
        inbox.on_set(
            namespace,
            &set.uid,
            Reading::of_set(name, &set.labels, &set.status, is_frozen),
        );
        // The garbage collector is deleting the members, or is taking their references away.
        if set.is_deleted {
            workers.remove(&set.uid);
        } else if let Some((updates, _)) = workers.get(&set.uid) {
            updates.send_replace(set);
        } else {
            let ((updates, receiver), stop) = (watch::channel(set.clone()), term.child_token());
            let queue = Trust::of(namespace, &context.args).request_queue();
            let work = Box::pin(queue.run(worker::run(context.clone(), receiver)));
            tasks.spawn(stop.clone().run_until_cancelled_owned(work));
            workers.insert(set.uid.clone(), (updates, stop.drop_guard()));
        }
    };
    context.cluster.watch(&SETS, &selector, false, on_event).await;
}

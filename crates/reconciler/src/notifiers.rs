//! Watches Notifiers, and keeps a task running for each.
//!
//! Every shard serves every Notifier, for its own Components. The `freshet-notify` crate decides what to
//! say. The tasks share nothing with the workers but the inbox, so no receiver can delay a Component.

mod courier;
mod notifier;
mod store;
mod task;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use freshet_apply::watch::WatchEvent;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::notifier::{MAX_PER_NAMESPACE, NOTIFIERS, ObservedNotifier};
use crate::context::Context;
use crate::served::until_served;
use crate::trust::Trust;

struct Handle {
    updates: watch::Sender<ObservedNotifier>,
    task: AbortOnDropHandle<()>,
}

struct Notifiers {
    context: Arc<Context>,
    /// By namespace, and then by UID.
    handles: HashMap<String, HashMap<String, Handle>>,
    /// The UIDs that the present list has returned so far.
    listed: HashSet<String>,
}

/// Runs for one term of leadership, and is dropped at its end.
pub async fn run(context: Arc<Context>) {
    context.notifier_inbox.await_notifiers();
    until_served(&context.cluster, &NOTIFIERS, "Notifier").await;
    let mut notifiers =
        Notifiers { context: context.clone(), handles: HashMap::new(), listed: HashSet::new() };
    context.cluster.watch(&NOTIFIERS, "", false, |event| notifiers.on_event(&event)).await;
}

impl Notifiers {
    fn on_event(&mut self, event: &WatchEvent<'_>) {
        match event {
            WatchEvent::Changed(object) => self.update(ObservedNotifier::new(object)),
            WatchEvent::Deleted(object) => {
                let gone = ObservedNotifier::new(object);
                self.retain_in(&gone.namespace, |uid| *uid != gone.uid);
            }
            WatchEvent::Listing => self.listed.clear(),
            WatchEvent::Listed(object) => {
                let notifier = ObservedNotifier::new(object);
                self.listed.insert(notifier.uid.clone());
                self.update(notifier);
            }
            WatchEvent::ListDone(_) => {
                let listed = std::mem::take(&mut self.listed);
                for namespace in self.handles.keys().cloned().collect::<Vec<_>>() {
                    self.retain_in(&namespace, |uid| listed.contains(uid));
                }
                self.context.notifier_inbox.on_notifiers_listed();
            }
            WatchEvent::Failed(_) => {}
        }
    }

    fn update(&mut self, mut notifier: ObservedNotifier) {
        let (namespace, uid) = (notifier.namespace.clone(), notifier.uid.clone());
        let handles = self.handles.entry(namespace.clone()).or_default();
        if let Some(handle) = handles.get(&uid).filter(|it| !it.task.is_finished()) {
            notifier.is_over_limit = handle.updates.borrow().is_over_limit;
            handle.updates.send_replace(notifier);
            return;
        }
        let trust = Trust::of(&namespace, &self.context.args);
        notifier.is_over_limit = !trust.trusted && handles.len() >= MAX_PER_NAMESPACE;
        let (updates, receiver) = watch::channel(notifier);
        let work = trust.request_queue().run(task::Task::new(self.context.clone(), receiver).run());
        let task = AbortOnDropHandle::new(tokio::spawn(Box::pin(work)));
        handles.insert(uid, Handle { updates, task });
    }

    /// Stops the Notifiers of `namespace` that `keeps` refuses, and lets the oldest of the others work.
    fn retain_in(&mut self, namespace: &str, keeps: impl Fn(&String) -> bool) {
        let Some(handles) = self.handles.get_mut(namespace) else { return };
        handles.retain(|uid, _| keeps(uid));
        if handles.is_empty() {
            self.handles.remove(namespace);
        } else if !Trust::of(namespace, &self.context.args).trusted {
            let mut by_age: Vec<_> = handles.values().map(|it| &it.updates).collect();
            by_age.sort_by_cached_key(|it| {
                let notifier = it.borrow();
                (notifier.created, notifier.name.clone())
            });
            for (rank, updates) in by_age.into_iter().enumerate() {
                let is_over = rank >= MAX_PER_NAMESPACE;
                updates.send_if_modified(|it| {
                    std::mem::replace(&mut it.is_over_limit, is_over) != is_over
                });
            }
        }
    }
}

//! The summaries that the watches keep current, and what is wrong with those watches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use freshet_apply::watch::WatchEvent;
use freshet_apply::{ApiError, Cluster, Resource};
use serde_json::Value;
use tokio::sync::watch;

use super::summary::{Detail, Summary};
use crate::component::ComponentName;
use crate::session::COMPONENT_SETS;

/// Why an overview may be out of date or incomplete.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    /// The API server does not answer, or no longer accepts the user's login.
    Unreachable,
    /// The first lists are not complete.
    Loading,
    /// The cluster lacks Freshet's CRDs.
    NotInstalled,
    /// A list failed, with this message.
    ListFailed(String),
    /// The user may list and may not watch. So the list is repeated every ten seconds.
    WatchForbidden,
}

#[derive(Default)]
pub struct Index {
    pub summaries: BTreeMap<ComponentName, Arc<Summary>>,
    /// Counts the changes to `summaries`.
    pub changes: u64,
    pub is_unreachable: bool,
    /// The number of collections whose first list has not ended.
    unlisted: usize,
    /// By the path of the collection.
    problems: BTreeMap<String, Problem>,
}

impl Index {
    pub fn expecting(collections: usize) -> Self {
        Self { unlisted: collections, ..Self::default() }
    }

    pub fn is_loaded(&self) -> bool {
        self.unlisted == 0
    }

    pub fn problems(&self) -> Vec<Problem> {
        let own = [
            self.is_unreachable.then_some(Problem::Unreachable),
            (!self.is_loaded()).then_some(Problem::Loading),
        ];
        let all = own.into_iter().flatten().chain(self.problems.values().cloned());
        all.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

pub async fn follow_reachability(cluster: Cluster, index: watch::Sender<Index>) {
    let mut is_reachable = cluster.client().reachability();
    loop {
        let is_unreachable = !*is_reachable.borrow_and_update();
        index.send_modify(|index| index.is_unreachable = is_unreachable);
        if is_reachable.changed().await.is_err() {
            return;
        }
    }
}

/// The Components or the sets, of one namespace or of all.
pub struct Collection {
    pub resource: Resource,
    pub namespace: Option<String>,
}

impl Collection {
    pub async fn follow(self, cluster: Cluster, index: watch::Sender<Index>) {
        let path =
            format!("{}?labelSelector=", self.resource.collection(self.namespace.as_deref()));
        let mut follower =
            Follower { collection: self, path: path.clone(), listed: None, is_first_list: true };
        cluster.watch_path(path, false, |event| follower.on_event(&event, &index)).await;
    }

    fn has_sets(&self) -> bool {
        self.resource.plural == COMPONENT_SETS.plural
    }

    fn summarize(&self, object: &Value) -> Arc<Summary> {
        Arc::new(if self.has_sets() {
            Summary::of_set(object)
        } else {
            Summary::of_component(object)
        })
    }

    fn contains(&self, summary: &Summary) -> bool {
        matches!(summary.detail, Detail::Set(_)) == self.has_sets()
            && self.namespace.as_ref().is_none_or(|it| *it == summary.name.namespace)
    }
}

struct Follower {
    collection: Collection,
    path: String,
    /// What the list under way has given so far. A reader never sees half of a list.
    listed: Option<Vec<Arc<Summary>>>,
    is_first_list: bool,
}

impl Follower {
    fn on_event(&mut self, event: &WatchEvent<'_>, index: &watch::Sender<Index>) {
        match *event {
            WatchEvent::Listing => self.listed = Some(Vec::new()),
            WatchEvent::Listed(object) => {
                self.listed.get_or_insert_default().push(self.collection.summarize(object));
            }
            WatchEvent::ListDone(_) => index.send_modify(|index| {
                self.end_list(index);
                index
                    .problems
                    .retain(|path, it| *path != self.path || *it == Problem::WatchForbidden);
            }),
            WatchEvent::Changed(object) | WatchEvent::Deleted(object) => {
                let summary = self.collection.summarize(object);
                index.send_modify(|index| {
                    if matches!(event, WatchEvent::Deleted(_)) {
                        index.summaries.remove(&summary.name);
                    } else {
                        index.summaries.insert(summary.name.clone(), summary);
                    }
                    index.changes += 1;
                    index.problems.remove(&self.path);
                });
            }
            WatchEvent::Failed(error) => index.send_modify(|index| self.on_error(error, index)),
        }
    }

    fn end_list(&mut self, index: &mut Index) {
        let listed = self.listed.take().unwrap_or_default();
        index.summaries.retain(|_, summary| !self.collection.contains(summary));
        index.summaries.extend(listed.into_iter().map(|it| (it.name.clone(), it)));
        index.changes += 1;
        index.unlisted -= usize::from(std::mem::take(&mut self.is_first_list));
    }

    /// Most errors of a watch are followed by a list, which then succeeds or fails in its turn.
    fn on_error(&mut self, error: &ApiError, index: &mut Index) {
        let was_list = self.listed.take().is_some();
        let problem = match (was_list, error.code()) {
            (false, Some(403)) => Problem::WatchForbidden,
            (false, _) | (true, Some(410)) => return,
            (true, _) if matches!(error, ApiError::Transport(_) | ApiError::Timeout(_)) => return,
            (true, Some(404)) => Problem::NotInstalled,
            (true, _) => Problem::ListFailed(error.to_string()),
        };
        // What is gone, or no longer the user's to see, must not stay on show.
        if was_list && matches!(error.code(), Some(403 | 404)) {
            self.end_list(index);
        }
        index.problems.insert(self.path.clone(), problem);
    }
}

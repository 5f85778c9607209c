//! Gives a set's members, and makes them again only when the spec or the entries have changed.

use std::sync::Arc;

use freshet_reason::{Fault, Reason};
use freshet_sets::{Entry, Member, SetIdentity, members};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::clusters::ClusterLister;
use super::folders::FolderLister;
use super::observed::ObservedSet;
use crate::context::Context;
use crate::open_sources::blocking;

/// The generation, the labels and the entries.
type MadeFor = (i64, SetIdentity, Arc<[Entry]>);
type Members = Result<Arc<[Member]>, Fault>;

pub struct Generator {
    context: Arc<Context>,
    wake: Arc<Notify>,
    clusters: Option<ClusterLister>,
    folders: Option<FolderLister>,
    made: Option<(MadeFor, Members)>,
}

impl Generator {
    pub fn new(context: Arc<Context>, wake: Arc<Notify>) -> Self {
        Self { context, wake, clusters: None, folders: None, made: None }
    }

    pub fn retry_at(&self) -> Option<Instant> {
        let clusters = self.clusters.as_ref().and_then(ClusterLister::retry_at);
        clusters.or(self.folders.as_ref().and_then(FolderLister::retry_at))
    }

    /// `None` while a source has not answered.
    pub async fn members(&mut self, set: &Arc<ObservedSet>) -> Option<Members> {
        let entries = match Box::pin(self.entries(set)).await? {
            Ok(entries) => entries,
            Err(fault) => return Some(Err(fault)),
        };
        let key = (set.generation, set.identity.clone(), entries);
        if let Some((_, same)) = self.made.as_ref().filter(|(known, _)| *known == key) {
            return Some(same.clone());
        }
        let (set, entries) = (set.clone(), key.2.to_vec());
        let make = move || {
            let made = members(&set.identity, set.spec.as_ref().map_err(Fault::clone)?, entries);
            made.map(Arc::from).map_err(|why| Fault::new(Reason::InvalidSpec, why))
        };
        Some(self.made.insert((key, blocking(make).await.flatten())).1.clone())
    }

    async fn entries(&mut self, set: &ObservedSet) -> Option<Result<Arc<[Entry]>, Fault>> {
        let Self { context, wake, .. } = self;
        let (clusters, folders) = (self.clusters.take(), self.folders.take());
        let for_each = match &set.spec {
            Ok(spec) => &spec.for_each,
            Err(fault) => return Some(Err(fault.clone())),
        };
        if let Some(wanted) = &for_each.clusters {
            let lister = match clusters.filter(|it| it.is_for(wanted, set)) {
                Some(same) => same,
                None => match ClusterLister::start(context, wanted, set, wake) {
                    Ok(lister) => lister,
                    Err(fault) => return Some(Err(fault)),
                },
            };
            Some(self.clusters.insert(lister).entries(context, set).await)
        } else if let Some(wanted) = &for_each.folders {
            let lister = folders.unwrap_or_else(|| FolderLister::new(context, set, wake));
            self.folders.insert(lister).entries(wanted, set).await
        } else {
            Some(Ok(for_each.list.iter().flatten().cloned().map(Entry::new).collect()))
        }
    }
}

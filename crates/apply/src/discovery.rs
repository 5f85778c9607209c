//! A cache from kinds to resources, filled one group version at a time.
//!
//! Discovering all groups at once would make every bundle depend on the least healthy APIService.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use freshet_health::Inconclusive;
use freshet_service::sync::lock;
use serde::Deserialize;
use tokio::sync::{OnceCell, broadcast};
use tokio::time::Instant;

use crate::client::{Charge, footprint};
use crate::resource::{api_root, escape};
use crate::storage_classes::StorageClasses;
use crate::{ApiError, Client, Resource};

/// How many versions of a group are searched for a kind.
const MAX_VERSIONS: usize = 32;
/// A version is a DNS label.
const LONGEST_VERSION: usize = 63;

pub struct Discovery {
    client: Client,
    /// The key is a group and a version.
    served: Mutex<HashMap<(String, String), CacheEntry>>,
    /// The answers of [`Self::may_report_conditions`].
    conditions: Mutex<HashMap<Resource, Arc<OnceCell<bool>>>>,
    pub storage_classes: StorageClasses,
    generation: AtomicU64,
    /// Announces each group whose APIs may have changed. `None` stands for all groups.
    pub changes: broadcast::Sender<Option<String>>,
}

type CacheEntry = Arc<tokio::sync::Mutex<Option<GroupVersion>>>;

/// The server's answer for one group version.
struct GroupVersion {
    requested_at: Instant,
    kinds: Result<HashMap<String, Resource>, ApiError>,
    _charge: Charge,
}

#[derive(Deserialize)]
struct ResourceList {
    resources: Option<Vec<ListedResource>>,
}

#[derive(Deserialize)]
struct ListedResource {
    name: String,
    kind: String,
    namespaced: bool,
}

impl Discovery {
    pub fn new(client: Client) -> Self {
        Self {
            client: client.for_discovery(),
            served: Mutex::default(),
            conditions: Mutex::default(),
            storage_classes: StorageClasses::default(),
            generation: 0.into(),
            changes: broadcast::Sender::new(64),
        }
    }

    /// A counter that grows whenever the cache changes. While it is the same, resolved resources
    /// are still valid.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::SeqCst)
    }

    /// Finds a kind's resource.
    ///
    /// A cached "no such kind" or error counts only if it was requested at or after `since`. With
    /// the start of the pass as `since`, one request serves all objects of that pass.
    pub async fn resolve(
        &self,
        group: &str,
        version: &str,
        kind: &str,
        since: Instant,
    ) -> Result<Option<Resource>, ApiError> {
        let entry = lock(&self.served).entry((group.into(), version.into())).or_default().clone();
        let mut entry = entry.lock().await;
        let served = match entry.take() {
            Some(served)
                if served.requested_at >= since
                    || served.kinds.as_ref().is_ok_and(|k| k.contains_key(kind)) =>
            {
                served
            }
            _ => {
                self.generation.fetch_add(1, Ordering::SeqCst);
                let requested_at = Instant::now();
                let kinds = self.fetch(group, version).await;
                let charge = self.client.account.charge(|| footprint(&(group, version, &kinds)));
                GroupVersion { requested_at, kinds, _charge: charge }
            }
        };
        Ok(entry.insert(served).kinds.as_ref().map_err(Clone::clone)?.get(kind).cloned())
    }

    /// As [`Self::resolve`], but tries the group's other versions if `version` is no longer served.
    pub async fn resolve_any(
        &self,
        group: &str,
        version: &str,
        kind: &str,
        since: Instant,
    ) -> Result<Option<Resource>, ApiError> {
        let found = self.resolve(group, version, kind, since).await?;
        if found.is_none() && !group.is_empty() {
            for other in self.versions_of(group).await? {
                if let Some(found) = self.resolve(group, &other, kind, since).await? {
                    return Ok(Some(found));
                }
            }
        }
        Ok(found)
    }

    async fn versions_of(&self, group: &str) -> Result<Vec<String>, ApiError> {
        let listed: serde_json::Value =
            self.client.get(&format!("/apis/{}", escape(group))).await?.unwrap_or_default();
        let all = listed["versions"].as_array().into_iter().flatten();
        let names = all.filter_map(|it| it["version"].as_str());
        Ok(names
            .filter(|it| it.len() <= LONGEST_VERSION)
            .take(MAX_VERSIONS)
            .map(Into::into)
            .collect())
    }

    /// Whether the resource's CRD declares `status.conditions`, or cannot be read. The CRD is read
    /// once, and again after its group has changed.
    pub async fn may_report_conditions(&self, resource: &Resource) -> bool {
        let answer = lock(&self.conditions).entry(resource.clone()).or_default().clone();
        let read = async || {
            let name = format!("{}.{}", resource.plural, resource.group);
            match self.client.get(&Resource::CRDS.object(None, &name)).await {
                Ok(crd) => Ok(crd.is_some_and(|crd: serde_json::Value| {
                    Inconclusive::declares_conditions(&crd, &resource.version)
                })),
                Err(error) if error.code() == Some(403) => Ok(true),
                Err(error) => Err(error),
            }
        };
        answer.get_or_try_init(read).await.map_or(true, |it| *it)
    }

    /// Clears the cache for one group, or for all groups with `None`.
    pub fn forget(&self, group: Option<&str>) {
        lock(&self.served).retain(|(known, _), _| group.is_some_and(|group| group != known));
        lock(&self.conditions).retain(|known, _| group.is_some_and(|group| group != known.group));
        self.generation.fetch_add(1, Ordering::SeqCst);
        // This fails only if nobody listens.
        let _ = self.changes.send(group.map(Into::into));
    }

    async fn fetch(
        &self,
        group: &str,
        version: &str,
    ) -> Result<HashMap<String, Resource>, ApiError> {
        let list: Option<ResourceList> = self.client.get(&api_root(group, version)).await?;
        let listed = list.and_then(|list| list.resources).unwrap_or_default();
        // Each kind gets a copy of both names.
        let _copies = self.client.account.charge(|| listed.len() * (group.len() + version.len()));
        self.client.account.check()?;
        let kinds = listed.into_iter().filter(|listed| !listed.name.contains('/')).map(|listed| {
            let group = group.to_owned().into();
            let version = version.to_owned().into();
            (
                listed.kind,
                Resource {
                    group,
                    version,
                    plural: listed.name.into(),
                    namespaced: listed.namespaced,
                },
            )
        });
        Ok(kinds.collect())
    }
}

//! Kinds to resources, asked of the server one group version at a time.
//!
//! Asking for all would make every bundle depend on the least healthy APIService.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use freshet_service::sync::lock;
use serde::Deserialize;
use tokio::time::Instant;

use crate::resource::{api_root, escape};
use crate::{ApiError, Client, Resource};

pub struct Discovery {
    client: Client,
    /// By group and version.
    served: Mutex<HashMap<(String, String), Slot>>,
    changes: AtomicU64,
}

type Slot = Arc<tokio::sync::Mutex<Option<Served>>>;

struct Served {
    asked: Instant,
    kinds: Result<HashMap<String, Resource>, ApiError>,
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
        Self { client, served: Mutex::default(), changes: 0.into() }
    }

    /// While this stays the same, so does each resource that was found.
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::SeqCst)
    }

    /// "No such kind" is believed only from an answer that was asked for after `since`. So one
    /// request serves all the objects of a pass.
    pub async fn resolve(
        &self,
        group: &str,
        version: &str,
        kind: &str,
        since: Instant,
    ) -> Result<Option<Resource>, ApiError> {
        let slot = lock(&self.served).entry((group.into(), version.into())).or_default().clone();
        let mut slot = slot.lock().await;
        let served = match slot.take() {
            Some(served)
                if served.asked >= since
                    || served.kinds.as_ref().is_ok_and(|k| k.contains_key(kind)) =>
            {
                served
            }
            _ => {
                self.changes.fetch_add(1, Ordering::SeqCst);
                Served { asked: Instant::now(), kinds: self.ask(group, version).await }
            }
        };
        Ok(slot.insert(served).kinds.as_ref().map_err(Clone::clone)?.get(kind).cloned())
    }

    /// In `version` if that is still served, else in any other.
    pub async fn resolve_any(
        &self,
        group: &str,
        version: &str,
        kind: &str,
        since: Instant,
    ) -> Result<Option<Resource>, ApiError> {
        let found = self.resolve(group, version, kind, since).await?;
        if found.is_none() && !group.is_empty() {
            let listed: serde_json::Value =
                self.client.get(&format!("/apis/{}", escape(group))).await?.unwrap_or_default();
            for other in listed["versions"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|v| v["version"].as_str())
            {
                if let Some(found) = self.resolve(group, other, kind, since).await? {
                    return Ok(Some(found));
                }
            }
        }
        Ok(found)
    }

    /// `None` for all groups.
    pub fn forget(&self, group: Option<&str>) {
        lock(&self.served).retain(|(known, _), _| group.is_some_and(|group| group != known));
        self.changes.fetch_add(1, Ordering::SeqCst);
    }

    async fn ask(&self, group: &str, version: &str) -> Result<HashMap<String, Resource>, ApiError> {
        let list: Option<ResourceList> = self.client.get(&api_root(group, version)).await?;
        let listed = list.and_then(|list| list.resources).unwrap_or_default();
        let kinds = listed.into_iter().filter(|listed| !listed.name.contains('/')).map(|listed| {
            let (group, version) = (group.to_owned().into(), version.to_owned().into());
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

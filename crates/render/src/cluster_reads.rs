//! What a chart has read from the cluster, and whether the cluster would still answer the same.
//!
//! The answers have two parts. What the Component itself has put into the cluster is its *own*, and
//! all else is *foreign*. Only a change of the foreign part counts. A render that checks such a change
//! gets the own part as it was, so Freshet's writes never start another revision.

mod apis;
mod own;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use freshet_apply::{ApiError, Client, Cluster, Resource};
use freshet_proto::Digest;
use freshet_service::sync::lock;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::apis::Apis;
pub(crate) use self::own::OwnObjects;
use crate::stable_hash::json::StableJson;

/// With more lookups than this, whole resources are watched in place of single objects.
const MAX_NAMED_WATCHES: usize = 16;

/// What one render of a chart read from the cluster. It has no `Debug`, because it may hold Secrets.
///
/// Records store it, so keep the field names.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterReads {
    lookups: Vec<Lookup>,
    /// The API groups that the chart may have asked for.
    groups: BTreeSet<String>,
    /// The kinds that were served in those groups, as `group/version/Kind`.
    served: BTreeSet<String>,
    own: OwnObjects,
}

/// One call of `lookup`, and its answer.
#[derive(Clone, Serialize, Deserialize)]
struct Lookup {
    query: Query,
    /// The digest of the foreign objects.
    foreign: Digest,
    /// The own objects. Each is JSON text, because it may nest deeper than `serde_json` reads.
    own: Vec<String>,
}

/// The objects that a call of `lookup` asks for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Query {
    pub group: String,
    pub version: String,
    pub plural: String,
    pub kind: String,
    /// `None` for all namespaces, and for a cluster-scoped kind.
    pub namespace: Option<String>,
    /// `None` for a list.
    pub name: Option<String>,
}

impl Query {
    fn resource(&self) -> Resource {
        Resource {
            group: self.group.clone().into(),
            version: self.version.clone().into(),
            plural: self.plural.clone().into(),
            namespaced: true,
        }
    }

    /// The objects that the cluster has now.
    pub async fn read(&self, client: &Client) -> Result<Vec<Value>, ApiError> {
        let namespace = self.namespace.as_deref();
        if let Some(name) = &self.name {
            return Ok(Vec::from_iter(client.get(&self.resource().object(namespace, name)).await?));
        }
        match client.list_objects(&self.resource().collection(namespace), "").await {
            Err(error) if error.code() == Some(404) => Ok(Vec::new()),
            objects => objects,
        }
    }
}

impl ClusterReads {
    /// The reads of a render that got these `answers`, and may have asked `apis` for `groups`.
    pub(crate) fn new<'a>(
        answers: impl IntoIterator<Item = (&'a Query, &'a Vec<Value>)>,
        groups: BTreeSet<String>,
        apis: &Apis,
        own: OwnObjects,
    ) -> Self {
        let lookups = answers.into_iter().map(|(query, objects)| Lookup {
            query: query.clone(),
            foreign: foreign_digest(query, objects, &own),
            own: objects.iter().filter(|it| own.has(query, it)).map(Value::to_string).collect(),
        });
        let lookups: Vec<_> = lookups.collect();
        if lookups.is_empty() && groups.is_empty() {
            return Self::default();
        }
        let served = apis.kinds().filter(|kind| groups.contains(kind.group));
        let served = served.map(|kind| kind.to_string()).collect();
        let own = own.of_kinds(&lookups.iter().map(|lookup| &*lookup.query.kind).collect());
        Self { lookups, groups, served, own }
    }

    /// Whether nothing in the cluster can change the render.
    pub fn is_empty(&self) -> bool {
        self.lookups.is_empty() && self.groups.is_empty()
    }

    /// Whether a foreign object has changed, or an API has come that the chart may ask for.
    ///
    /// An API that has gone does not count, so that no fault of an API removes objects.
    pub async fn have_changed(&self, cluster: &Cluster, client: &Client) -> Result<bool, ApiError> {
        for Lookup { query, foreign, .. } in self.foreign_lookups() {
            if foreign_digest(query, &query.read(client).await?, &self.own) != *foreign {
                return Ok(true);
            }
        }
        if self.groups.is_empty() {
            return Ok(false);
        }
        let mut apis = Apis::read(cluster.client()).await?;
        self.restore_own_apis(&mut apis);
        let mut asked = apis.kinds().filter(|kind| self.groups.contains(kind.group));
        Ok(asked.any(|kind| !self.served.contains(&kind.to_string())))
    }

    /// Calls `on_change` once the watches have started, and then whenever [`Self::have_changed`]
    /// may have another answer. Never returns.
    pub async fn watch(&self, cluster: &Cluster, on_change: impl Fn() + Send + Sync) {
        let is_few = self.foreign_lookups().count() <= MAX_NAMED_WATCHES;
        let targets = self.foreign_lookups().map(|Lookup { query, .. }| {
            let namespace = query.namespace.as_deref().filter(|_| is_few);
            (query.resource().collection(namespace), query.name.clone().filter(|_| is_few))
        });
        let objects = targets.collect::<BTreeSet<_>>().into_iter().map(|(collection, name)| {
            cluster.clone().watch_for_changes(collection, name, &on_change)
        });
        let apis = async {
            if !self.groups.is_empty() {
                cluster.clone().watch_api_groups(self.groups.clone(), &on_change).await;
            }
            std::future::pending::<()>().await;
        };
        futures::future::join(futures::future::join_all(objects), apis).await;
    }

    pub(crate) fn own_objects(&self) -> OwnObjects {
        self.own.clone()
    }

    /// The lookups that can find a foreign object.
    fn foreign_lookups(&self) -> impl Iterator<Item = &Lookup> {
        self.lookups.iter().filter(|lookup| !self.own.is_named_by(&lookup.query))
    }

    /// `objects`, which the cluster has for `query` now, with the own ones as they were.
    pub(crate) fn restore_own_objects(&self, query: &Query, objects: &mut Vec<Value>) {
        let Some(lookup) = self.lookups.iter().find(|it| it.query == *query) else { return };
        objects.retain(|object| !self.own.has(query, object));
        objects.extend(lookup.own.iter().filter_map(|json| serde_json::from_str(json).ok()));
        objects.sort_by_cached_key(|object| {
            ["namespace", "name"].map(|it| object["metadata"][it].as_str().unwrap_or("")).join("/")
        });
    }

    /// Takes out of `apis` the own kinds that were not served then.
    pub(crate) fn restore_own_apis(&self, apis: &mut Apis) {
        apis.retain(|kind| {
            !self.groups.contains(kind.group)
                || !self.own.defines(kind.group, kind.name)
                || self.served.contains(&kind.to_string())
        });
    }
}

/// Leaves out what changes with every write.
fn foreign_digest(query: &Query, objects: &[Value], own: &OwnObjects) -> Digest {
    let texts = objects.iter().filter(|object| !own.has(query, object)).map(|object| {
        let mut object = object.clone();
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.retain(|key, _| !matches!(&**key, "resourceVersion" | "managedFields"));
        }
        object.stable_json()
    });
    Digest::of(texts.collect::<String>())
}

/// Where a render leaves its [`ClusterReads`], even if it fails. Clones share them.
#[derive(Clone, Default)]
pub struct ReadLog(Arc<Mutex<ClusterReads>>);

impl ReadLog {
    /// What the render has read.
    pub fn get(&self) -> ClusterReads {
        lock(&self.0).clone()
    }

    pub(crate) fn set(&self, reads: ClusterReads) {
        *lock(&self.0) = reads;
    }
}

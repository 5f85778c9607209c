//! Lists the live objects of an inventory, kind by kind.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use freshet_apply::{ApiError, Cluster, Failure, Inventory};
use freshet_manifest::ObjectId;
use freshet_reason::Reason;
use futures::{StreamExt, stream};
use serde_json::{Value, json};

const CONCURRENT_LISTS: usize = 8;

/// The objects of one kind and version.
#[derive(Default)]
pub struct Listing {
    pub api_version: String,
    pub version: String,
    /// Those that the inventory has.
    pub ids: Vec<ObjectId>,
    /// The paths of the collections that could be listed.
    pub collections: Vec<String>,
    /// By namespace and name.
    live: HashMap<(Option<String>, String), Value>,
    /// By namespace. `None` stands for all.
    failures: HashMap<Option<String>, Failure>,
}

/// Sorted by kind. `selector` selects the owner's objects.
pub async fn list_kinds(cluster: &Cluster, inventory: &Inventory, selector: &str) -> Vec<Listing> {
    let mut kinds = BTreeMap::<_, Listing>::new();
    for (id, version) in inventory.objects() {
        let api_version = format!("{}/{version}", id.group).trim_start_matches('/').to_owned();
        let listing = kinds.entry((id.kind.clone(), api_version.clone())).or_default();
        (listing.api_version, listing.version) = (api_version, version.into());
        listing.ids.push(id.clone());
    }
    let lists: Vec<_> = kinds
        .into_iter()
        .map(|((kind, _), listing)| listing.fill(cluster, kind, selector))
        .collect();
    stream::iter(lists).buffered(CONCURRENT_LISTS).collect().await
}

impl Listing {
    /// `None` if the cluster has no such object with the owner's label.
    pub fn get(&self, id: &ObjectId) -> Result<Option<&Value>, &Failure> {
        match self.failures.get(&id.namespace).or(self.failures.get(&None)) {
            Some(failure) => Err(failure),
            None => Ok(self.live.get(&(id.namespace.clone(), id.name.clone()))),
        }
    }

    pub fn has_transient_failure(&self) -> bool {
        self.failures.values().any(|failure| failure.typed_reason() == Reason::ServerError)
    }

    async fn fill(mut self, cluster: &Cluster, kind: String, selector: &str) -> Self {
        let resource = match cluster.resource_of(&self.api_version, &kind).await {
            Ok(resource) => resource,
            Err(failure) => {
                self.failures.insert(None, failure);
                return self;
            }
        };
        match self.list(cluster, &kind, resource.collection(None), selector).await {
            Ok(()) => {}
            Err(error) if error.code() == Some(403) && resource.namespaced => {
                let namespaces: BTreeSet<_> =
                    self.ids.iter().map(|id| id.namespace.clone()).collect();
                for namespace in namespaces {
                    let collection = resource.collection(namespace.as_deref());
                    if let Err(error) = self.list(cluster, &kind, collection, selector).await {
                        // The refusal names the namespace, which may be made from a secret value.
                        let own = self.ids.iter().filter(|id| id.namespace == namespace);
                        self.failures.insert(
                            namespace.clone(),
                            own.fold(error.into(), Failure::redact_name),
                        );
                    }
                }
            }
            Err(error) => drop(self.failures.insert(None, error.into())),
        }
        self
    }

    async fn list(
        &mut self,
        cluster: &Cluster,
        kind: &str,
        collection: String,
        selector: &str,
    ) -> Result<(), ApiError> {
        // These kinds have no status, and their data may be large or secret.
        let all = if self.api_version == "v1" && matches!(kind, "Secret" | "ConfigMap") {
            let all = cluster.client().list_metadata(&collection, selector).await?;
            all.iter().map(|metadata| json!({"metadata": metadata})).collect()
        } else {
            cluster.client().list_objects(&collection, selector).await?
        };
        for object in all {
            let text = |field: &str| object["metadata"][field].as_str().map(str::to_owned);
            self.live.insert((text("namespace"), text("name").unwrap_or_default()), object);
        }
        self.collections.push(collection);
        Ok(())
    }
}

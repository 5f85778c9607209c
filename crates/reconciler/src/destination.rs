//! Finds the cluster that a revision goes to: Freshet's own, or the cluster of a kubeconfig.

use std::sync::Arc;

use freshet_apply::{Client, Cluster, Identity, Owner};
use freshet_lifecycle::{DestinationKey, ObservedComponent};
use freshet_reason::{Fault, Reason};
use freshet_render::{Revision, kubeconfig_in};
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::context::Context;
use crate::references::Readers;
use crate::remote_clusters::RemoteCluster;
use crate::trust::Trust;

/// A cluster, and the account that a Component has there.
#[derive(Clone)]
pub struct Destination {
    pub cluster: Cluster,
    /// The UID of `kube-system`. An inventory is valid only for the cluster with this id.
    pub id: String,
    pub identity: Identity,
    /// The id of Freshet's own cluster, if this is another cluster.
    home: Option<String>,
}

impl Destination {
    pub fn owner(&self, component: &ObservedComponent) -> Owner {
        component.owner().with_home_cluster(self.home.as_deref())
    }

    pub fn client(&self) -> Client {
        self.cluster.client_as(self.identity.clone())
    }
}

/// Finds one Component's destinations, and wakes its worker when one may have changed.
pub struct DestinationResolver {
    context: Arc<Context>,
    wake: Arc<Notify>,
    secrets: Readers<Secret>,
    /// Keeps the connections to other clusters open, also to those that do not answer.
    remotes: Vec<Arc<RemoteCluster>>,
    found: Vec<(DestinationKey, Destination)>,
}

impl DestinationResolver {
    pub fn new(context: Arc<Context>, wake: Arc<Notify>) -> Self {
        Self { context, wake, secrets: Readers::default(), remotes: Vec::new(), found: Vec::new() }
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.secrets.retry_at()
    }

    /// Returns the id of each cluster, and lets go of all other clusters. `namespace` is the
    /// Component's.
    pub async fn resolve(
        &mut self,
        namespace: &str,
        keys: Vec<DestinationKey>,
    ) -> Vec<(DestinationKey, Result<String, Fault>)> {
        // A connection that is still needed must not close in between.
        let _earlier = std::mem::take(&mut self.remotes);
        self.found = Vec::with_capacity(keys.len());
        let mut ids = Vec::new();
        for key in keys {
            let destination = self.resolve_one(namespace, &key).await;
            ids.push((key.clone(), destination.clone().map(|destination| destination.id)));
            self.found.extend(destination.map(|destination| (key, destination)));
        }
        self.secrets.drop_unused();
        ids
    }

    pub fn release(&mut self) {
        self.secrets = Readers::default();
        self.remotes.clear();
        self.found.clear();
    }

    /// A destination that the last [`Self::resolve`] found.
    pub fn get(&self, key: &DestinationKey) -> Result<Destination, Fault> {
        let found = self.found.iter().find(|(other, _)| other == key);
        let missing = || {
            Fault::new(
                Reason::InternalError,
                "the reconciler did not look up the Component's cluster; \
                 please report this as a bug",
            )
        };
        found.map(|(_, destination)| destination.clone()).ok_or_else(missing)
    }

    pub fn of(&self, revision: &Revision) -> Result<Destination, Fault> {
        self.get(&DestinationKey::of(&revision.inputs))
    }

    async fn resolve_one(
        &mut self,
        namespace: &str,
        key: &DestinationKey,
    ) -> Result<Destination, Fault> {
        let context = &*self.context;
        let trust = Trust::of(namespace, &context.args);
        let identity = trust.identity(key.service_account_name.as_deref());
        let Some(reference) = &key.kube_config else {
            let (cluster, id) = (context.cluster.clone(), context.cluster_id.clone());
            return Ok(Destination { cluster, id, identity, home: None });
        };
        let secret = reference.reference();
        let name = (trust.namespace_of(&secret)?, &*secret.name);
        let reader = self.secrets.reader(&context.references, name, identity, &self.wake);
        let kubeconfig = kubeconfig_in(reader.read(&context.cluster, false).await?, reference)?;
        let tenant = (!trust.trusted).then(|| namespace.into());
        let remote = context.remote_clusters.get(&kubeconfig, tenant).await?;
        self.remotes.push(remote.clone());
        let (id, cluster) = remote.connect(&self.wake).await?;
        let home = Some(context.cluster_id.clone()).filter(|home| *home != id);
        Ok(Destination { cluster, id, identity: Identity::Own, home })
    }
}

//! The cluster that a revision goes to: Freshet's own, or the one of a kubeconfig.

mod remote;

use std::sync::Arc;

use freshet_api::KeyReference;
use freshet_apply::{Client, Cluster, Identity, Owner};
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::Notify;
use tokio::time::Instant;

use self::remote::Remote;
pub use self::remote::{AWAY, Remotes};
use crate::component::Observed;
use crate::context::Context;
use crate::references::Readers;
use crate::source::named::Keys;
use crate::trust::Trust;
use crate::{Inputs, Problem};

pub fn kubeconfig_in(secret: Secret, reference: &KeyReference) -> Result<bytes::Bytes, Problem> {
    secret.into_key(&reference.name, reference.key.as_deref().unwrap_or("value"))
}

#[derive(Clone)]
pub struct Place {
    pub cluster: Cluster,
    /// What an inventory is bound to.
    pub id: String,
    /// Whom the Component acts as there.
    pub identity: Identity,
    /// The id of Freshet's own cluster, if this is another.
    pub home: Option<String>,
}

impl Place {
    pub fn owner(&self, component: &Observed) -> Owner {
        component.owner().from(self.home.as_deref())
    }

    pub fn client(&self) -> Client {
        self.cluster.client_as(self.identity.clone())
    }
}

/// The part of the inputs that says where they go, and as whom.
type Address = (Option<KeyReference>, Option<String>);

fn address_of(inputs: &Inputs) -> Address {
    (inputs.kube_config.clone(), inputs.service_account_name.clone())
}

/// Those of the revisions that one pass may deal with.
#[derive(Default)]
pub struct Places(Vec<(Address, Result<Place, Problem>)>);

impl Places {
    pub fn of(&self, inputs: &Inputs) -> Result<&Place, Problem> {
        let address = address_of(inputs);
        let found = self.0.iter().find(|(known, _)| *known == address);
        found.map_or(
            Err(Problem::new("InternalError", "its cluster was not looked for")),
            |(_, place)| place.as_ref().map_err(Clone::clone),
        )
    }
}

/// Finds one Component's places, and wakes its worker when one may have changed.
pub struct Guide {
    context: Arc<Context>,
    wake: Arc<Notify>,
    secrets: Readers<Secret>,
    remotes: Vec<Arc<Remote>>,
}

impl Guide {
    pub fn new(context: Arc<Context>, wake: Arc<Notify>) -> Self {
        Self { context, wake, secrets: Readers::default(), remotes: Vec::new() }
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.secrets.retry_at()
    }

    /// It lets go of all others. `namespace` is the Component's.
    pub async fn find(&mut self, namespace: &str, all: &[&Inputs]) -> Places {
        let (mut places, _in_use) = (Places::default(), std::mem::take(&mut self.remotes));
        for address in all.iter().copied().map(address_of) {
            if places.0.iter().all(|(known, _)| *known != address) {
                let place = self.find_one(namespace, &address).await;
                places.0.push((address, place));
            }
        }
        self.secrets.sweep();
        places
    }

    async fn find_one(
        &mut self,
        namespace: &str,
        (reference, account): &Address,
    ) -> Result<Place, Problem> {
        let context = &*self.context;
        let trust = Trust::of(namespace, &context.args);
        let identity = trust.identity(account.as_deref());
        let Some(reference) = reference else {
            return Ok(Place {
                cluster: context.cluster.clone(),
                id: context.cluster_id.clone(),
                home: None,
                identity,
            });
        };
        let name = reference.reference();
        let reader = self.secrets.reader(
            &context.references,
            (trust.namespace_of(&name)?, &name.name),
            identity,
            &self.wake,
        );
        let kubeconfig = kubeconfig_in(reader.read(&context.cluster, false).await?, reference)?;
        let remote =
            context.remotes.get(&kubeconfig, (!trust.trusted).then(|| namespace.into())).await?;
        self.remotes.push(remote.clone());
        let (id, cluster) = remote.reach(&self.wake).await?;
        Ok(Place {
            home: Some(context.cluster_id.clone()).filter(|home| *home != id),
            id,
            cluster,
            identity: Identity::Own,
        })
    }
}

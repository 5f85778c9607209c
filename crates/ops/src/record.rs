//! Opening a Component's record, and the cluster that holds the Component's objects.
//!
//! The record is in Secrets in Freshet's namespace. The objects are in the session's cluster, unless
//! `spec.kubeConfig` names another. Both are read with the user's rights.

use freshet_api::KeyReference;
use freshet_apply::{ApiError, Cluster, Failure, Resource};
use freshet_lifecycle::ObservedComponent;
use freshet_reason::Fault;
use freshet_record::RecordReader;
use freshet_render::kubeconfig_in;
use freshet_service::address_guard::{self, AddressGuard};
use k8s_openapi::api::core::v1::Secret;

use crate::component::ComponentName;
use crate::session::Session;

/// Why a Component's record could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    /// No reconciler has said where the record is.
    #[error(
        "Freshet has not reconciled {} yet; run freshet check to see whether Freshet is running",
        .0.name
    )]
    NotAnswered(ComponentName),
    /// The user may not read the record, or the record is damaged.
    #[error("cannot read the Component's record, which is a Secret in namespace {namespace}")]
    Unreadable {
        /// Where the record is.
        namespace: String,
        /// Why it could not be read.
        source: Fault,
    },
}

/// Why the cluster that `spec.kubeConfig` names could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DestinationError {
    /// The Secret could not be read.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// The Secret, given as `namespace/name`, does not exist.
    #[error("the Component's kubeconfig Secret {0} does not exist")]
    NoSecret(String),
    /// The Secret lacks the key.
    #[error(transparent)]
    NoKey(Fault),
    /// The kubeconfig cannot be used.
    #[error(transparent)]
    InvalidKubeConfig(Failure),
}

/// Reads the record from the namespace that the status names.
pub async fn open_record(
    session: &Session,
    component: &ObservedComponent,
) -> Result<RecordReader, RecordError> {
    let Some(namespace) = &component.status.record_namespace else {
        return Err(RecordError::NotAnswered(ComponentName::of(component)));
    };
    let record = RecordReader::open(&session.cluster, namespace, component.owner()).await;
    record.map_err(|source| RecordError::Unreadable { namespace: namespace.clone(), source })
}

/// The cluster that has the objects of the record's current revision.
pub async fn open_current_destination(
    session: &Session,
    component: &ObservedComponent,
    record: &RecordReader,
) -> Result<Cluster, DestinationError> {
    let secret = record.current().and_then(|revision| revision.inputs.kube_config.as_ref());
    open_destination(session, secret, &component.namespace).await
}

/// The cluster of the kubeconfig in `secret`, or else the session's. `namespace` is the Component's.
pub async fn open_destination(
    session: &Session,
    secret: Option<&KeyReference>,
    namespace: &str,
) -> Result<Cluster, DestinationError> {
    let Some(reference) = secret else { return Ok(session.cluster.clone()) };
    let namespace = reference.namespace.as_deref().unwrap_or(namespace);
    let path = Resource::SECRETS.object(Some(namespace), &reference.name);
    let Some(secret) = session.client().get(&path).await? else {
        return Err(DestinationError::NoSecret(format!("{namespace}/{}", reference.name)));
    };
    open_kubeconfig(&session.cluster, secret, reference).await
}

/// The cluster of the kubeconfig in `secret`.
pub async fn open_kubeconfig(
    home: &Cluster,
    secret: Secret,
    reference: &KeyReference,
) -> Result<Cluster, DestinationError> {
    let kubeconfig = kubeconfig_in(secret, reference).map_err(DestinationError::NoKey)?;
    let guard = AddressGuard::new(address_guard::loopback().collect(), true);
    home.remote(&kubeconfig, guard).await.map_err(DestinationError::InvalidKubeConfig)
}

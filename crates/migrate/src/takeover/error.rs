//! Why a takeover stops.

use freshet_apply::ApiError;
use freshet_ops::diff::DiffError;

use crate::kind::IMPORTED_FROM;

pub const OPERATOR_LABEL: &str = "clusterctl.cluster.x-k8s.io/core=capi-operator";

/// Why a takeover stopped. It can be run again once the cause is fixed.
#[derive(Debug, thiserror::Error)]
pub enum TakeoverError {
    /// The Component does not exist.
    #[error(
        "there is no such Component; first create the Components that freshet import prints, \
         then run freshet takeover with the name of one"
    )]
    NoComponent,
    /// The Component has no valid `freshet.dev/imported-from` annotation.
    #[error(
        "the Component lacks the annotation {IMPORTED_FROM}, \
         which freshet import writes to name the object that the Component replaces"
    )]
    NotImported,
    /// The Component's current generation is not applied. Holds the summary from its status.
    #[error("the Component has not applied its objects yet: {0}")]
    NotApplied(String),
    /// Cluster API Operator has not been scaled to zero.
    #[error(
        "Cluster API Operator is still running, and would undo the takeover; stop it: \
         kubectl -n {namespace} scale deployment {name} --replicas=0"
    )]
    OperatorRuns {
        /// The namespace of the operator's Deployment.
        namespace: String,
        /// The name of that Deployment.
        name: String,
    },
    /// The operator is stopped, but its admission webhooks are still registered.
    #[error(
        "the stopped operator's webhooks refuse every change to a provider; remove them: kubectl delete mutatingwebhookconfiguration,validatingwebhookconfiguration -l {OPERATOR_LABEL}"
    )]
    OperatorWebhook(#[source] ApiError),
    /// Every write to the named object met a conflict.
    #[error("{0} keeps changing, so it was not deleted; is its controller still reconciling it?")]
    Contested(String),
    /// A request to the API server failed.
    #[error(transparent)]
    Api(#[from] ApiError),
}

/// Why the takeover of one Component stopped. It can be run again once the cause is fixed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TakeoverFailure {
    /// A step was refused, or failed.
    #[error(transparent)]
    Step(#[from] TakeoverError),
    /// The import has suspended the Component, for this reason.
    #[error(
        "the import has suspended the Component: {0}. Fix that, or accept it with \
         freshet resume NAME -n NAMESPACE. With --force, the old object is removed and the Component \
         stays suspended"
    )]
    Suspended(String),
    /// The named Component delivers the old object, and would undo the takeover.
    #[error(
        "the Component {0} delivers the old object, and would enable its cleanup again; \
         first give that Component a patch that annotates the object with freshet.dev/apply: Ignore"
    )]
    Delivered(String),
    /// The named HelmRelease delivers the provider, and may delete its namespace.
    #[error(
        "{0} delivers the provider, and may delete its namespace; import that, and take it over first"
    )]
    HeldByHelmRelease(String),
    /// Helm is working on the release.
    #[error("Helm is changing the release; wait until that has ended, and import it again")]
    ReleaseIsChanging,
    /// The old object became several Components, and the named one is not ready for the takeover.
    #[error("the Component {0} replaces the same object")]
    Sibling(String, #[source] Box<TakeoverFailure>),
    /// The cluster that the Component delivers to could not be opened.
    #[error(transparent)]
    Destination(Box<DiffError>),
    /// The backup could not be written to this file, so nothing was removed.
    #[error("cannot write the backup {0}; name another file with --backup")]
    Backup(String, #[source] std::io::Error),
}

impl From<ApiError> for TakeoverFailure {
    fn from(error: ApiError) -> Self {
        Self::Step(error.into())
    }
}

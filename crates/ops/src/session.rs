//! The user's cluster, and the Components in it.
//!
//! A [`Session`] is a cluster and a default namespace. Every request is made with the rights of the
//! user's kubeconfig. An operation takes a Component as `NAME` or as `NAMESPACE/NAME`.

mod sets;

use std::sync::Arc;
use std::time::Duration;

use freshet_apply::{ApiError, Client, Cluster};
use freshet_lifecycle::{COMPONENTS, ObservedComponent};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

pub use self::sets::set_name;
pub(crate) use self::sets::{COMPONENT_SETS, NOTIFIERS, Named, SET_PREFIX, name_of_set};
use crate::component::ComponentName;
use crate::redactors::Redactors;

/// A user may have the right to read a Component and not to watch it. Then polling finds changes.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// A cluster, and the namespace of every name that has none.
pub struct Session {
    pub(crate) cluster: Cluster,
    namespace: String,
    pub(crate) redactors: Arc<Redactors>,
}

/// Why a Component could not be read or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// The cluster does not serve Components.
    #[error("this cluster does not have the Component CRD; install Freshet, or check --context")]
    NotInstalled,
    /// The API server gave no answer.
    #[error("{0}; check KUBECONFIG and --context")]
    Unreachable(ApiError),
    /// The API server refused the request.
    #[error(transparent)]
    Refused(ApiError),
    /// The name is empty.
    #[error("a Component's name cannot be empty")]
    EmptyName,
    /// No Component has this name, in any namespace that the user can see.
    #[error(
        "namespace {} has no Component {}; to list all Components: freshet status -A",
        .0.namespace, .0.name
    )]
    NotFound(ComponentName),
    /// Only another namespace has a Component of this name.
    #[error(
        "namespace {} has no Component {}, but namespace {found_in} does; pass -n {found_in}",
        .asked.namespace, .asked.name
    )]
    InAnotherNamespace {
        /// The Component that was asked for.
        asked: ComponentName,
        /// The namespace that has a Component of that name.
        found_in: String,
    },
    /// No ComponentSet has this name.
    #[error("namespace {} has no ComponentSet {}", .0.namespace, .0.name)]
    NoSet(ComponentName),
    /// The name is that of a ComponentSet, and the operation is for one Component.
    #[error(
        "{} is a ComponentSet; name one of its members, which this lists: freshet status {}",
        .0.name, .0.arguments()
    )]
    IsSet(ComponentName),
}

impl SessionError {
    /// For a failed request about Components.
    pub(crate) fn of(error: ApiError) -> Self {
        match error.code() {
            Some(404) => Self::NotInstalled,
            Some(_) => Self::Refused(error),
            None => Self::Unreachable(error),
        }
    }
}

impl Session {
    /// With no `namespace`, the default is that of the kubeconfig's context.
    pub fn new(cluster: Cluster, namespace: Option<String>) -> Self {
        let namespace = namespace.unwrap_or_else(|| cluster.default_namespace().into());
        Self { cluster, namespace, redactors: Arc::default() }
    }

    /// The default namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub(crate) fn client(&self) -> &Client {
        self.cluster.client()
    }

    /// Reads `NAME` or `NAMESPACE/NAME`.
    pub(crate) fn resolve(&self, name: &str) -> ComponentName {
        let (namespace, name) = name.split_once('/').unwrap_or((&self.namespace, name));
        ComponentName { namespace: namespace.into(), name: name.into() }
    }

    /// The Components of one namespace, or of all.
    pub(crate) async fn list(&self, namespace: Option<&str>) -> Result<Vec<Value>, SessionError> {
        let collection = COMPONENTS.collection(namespace);
        self.client().list_objects(&collection, "").await.map_err(SessionError::of)
    }

    /// A Component as the API server has it.
    pub(crate) async fn get(&self, name: &str) -> Result<Value, SessionError> {
        match self.get_named(name).await? {
            Named::Component(component) => Ok(component),
            Named::Set(set) => Err(SessionError::IsSet(ComponentName::of_object(&set))),
        }
    }

    async fn explain_absence(&self, asked: ComponentName) -> SessionError {
        let all = match self.client().list_metadata(&COMPONENTS.collection(None), "").await {
            Err(error) if error.code() == Some(404) => return SessionError::NotInstalled,
            all => all.unwrap_or_default(),
        };
        let same_name = all.iter().find(|metadata| metadata["name"] == *asked.name);
        match same_name.and_then(|metadata| metadata["namespace"].as_str()) {
            Some(other) => SessionError::InAnotherNamespace { asked, found_in: other.into() },
            None => SessionError::NotFound(asked),
        }
    }

    pub(crate) async fn component(&self, name: &str) -> Result<ObservedComponent, SessionError> {
        Ok(ObservedComponent::new(&self.get(name).await?))
    }

    pub(crate) async fn patch(
        &self,
        component: &ObservedComponent,
        mut patch: Value,
    ) -> Result<(), SessionError> {
        // With the UID, the patch fails if the Component was deleted and created again meanwhile.
        patch["metadata"]["uid"] = component.uid.as_str().into();
        let patched = self.client().merge_patch::<Value>(&component.path(), &patch).await;
        patched.map(drop).map_err(SessionError::of)
    }

    pub(crate) async fn annotate(
        &self,
        component: &ObservedComponent,
        key: &str,
        value: &str,
    ) -> Result<(), SessionError> {
        self.patch(component, json!({"metadata": {"annotations": {key: value}}})).await
    }

    /// Watches the Components of one namespace or of all, or only the one called `name`.
    pub(crate) fn watch(&self, namespace: Option<&str>, name: Option<&str>) -> Changes {
        let changed = Arc::new(Notify::new());
        let sender = changed.clone();
        let watch = self.cluster.clone().watch_for_changes(
            COMPONENTS.collection(namespace),
            name.map(Into::into),
            move || sender.notify_one(),
        );
        Changes { changed, _watch: AbortOnDropHandle::new(tokio::spawn(watch)) }
    }
}

/// A watch on Components, which ends when this value is dropped.
pub struct Changes {
    changed: Arc<Notify>,
    _watch: AbortOnDropHandle<()>,
}

impl Changes {
    /// Returns when the Components should be read again: after a change, or after two seconds.
    pub async fn next(&self) {
        let _ = tokio::time::timeout(POLL_INTERVAL, self.changed.notified()).await;
    }
}

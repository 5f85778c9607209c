//! A close look at a Component's objects: what they own, and their YAML, Events and logs.
//!
//! An [`Inspection`] shows only the Component's own objects and hooks, and what those own, because its record
//! says what to mask in those and in no others. Each read also gives the [`Trigger`]s that tell when
//! to read again.

mod descendants;
mod events;
mod hooks;
mod logs;

use std::sync::Arc;

use freshet_apply::{ApiError, Client, Cluster, Failure, Redactor, Resource, pod_log};
use freshet_lifecycle::ObservedComponent;
use freshet_reason::Reason;
use freshet_record::RecordReader;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::descendants::{Forest, Node};
pub use self::events::{EventLine, component_events};
pub use self::logs::{LOG_LINES, Log};
use crate::component::ComponentName;
use crate::diff::fields::masked;
use crate::record::{
    DestinationError, RecordError, open_current_destination, open_destination, open_record,
};
use crate::redactors::Redactors;
use crate::session::{Session, SessionError};
use crate::tree::paused_until;
use crate::trigger::{Trigger, selected};

/// From a pod to the custom resource of an operator, there are rarely more than four owners.
const MAX_OWNERS: usize = 6;

/// Names one object in the cluster that a Component delivers to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRef {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// `None` for a cluster-scoped object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

impl ObjectRef {
    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Whether the object has logs.
    pub fn is_pod(&self) -> bool {
        self.api_version == "v1" && self.kind == "Pod"
    }
}

/// Why something cannot be shown.
#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    /// The Component could not be read.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// Its record could not be read.
    #[error(transparent)]
    Record(#[from] RecordError),
    /// The user may not read the Secrets of this namespace.
    #[error("you may not get the Secrets in namespace {0}, which hold the Component's record")]
    RecordForbidden(String),
    /// The cluster with its objects could not be opened.
    #[error(transparent)]
    Destination(#[from] DestinationError),
    /// A request failed.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// The kind could not be looked up.
    #[error(transparent)]
    Kind(#[from] Failure),
    /// The cluster has no such object.
    #[error("the object does not exist")]
    Missing,
    /// The object is absent, or neither it nor an owner of it is in the inventory or is a hook.
    #[error("the object is gone, or does not belong to this Component")]
    Foreign,
    /// A log was asked of another kind, or of a container that the pod lacks.
    #[error("there is no such container")]
    NoContainer,
    /// The redactor is incomplete.
    #[error(
        "the Component's secrets cannot be read or decrypted here, so they could not be masked"
    )]
    CannotMask,
    /// A Secret that a pod names could not be read.
    #[error(
        "what a pod prints may hold the values of its Secrets, and those could not be read to mask them"
    )]
    PodSecrets(#[source] ApiError),
}

impl InspectError {
    /// Whether the same read may succeed later, although no object has changed.
    pub fn is_transient(&self) -> bool {
        let may_pass =
            |error: &ApiError| error.code().is_none_or(|code| code == 429 || code >= 500);
        match self {
            Self::Session(SessionError::Unreachable(error) | SessionError::Refused(error))
            | Self::Destination(DestinationError::Api(error))
            | Self::Api(error)
            | Self::PodSecrets(error) => may_pass(error),
            Self::Record(RecordError::Unreadable { source, .. }) => {
                source.reason == Reason::RecordUnavailable
            }
            Self::Kind(failure) => failure.typed_reason() == Reason::ServerError,
            _ => false,
        }
    }

    pub(crate) fn of_record(error: RecordError) -> Self {
        match error {
            // The fault has the API server's words, and not its status.
            RecordError::Unreadable { namespace, source }
                if source.message.contains("is forbidden") =>
            {
                Self::RecordForbidden(namespace)
            }
            other => Self::Record(other),
        }
    }
}

/// One live object, as it may be shown.
#[derive(Debug)]
pub struct ObjectView {
    /// The object, with secret values masked.
    pub yaml: String,
    /// Whether every value is masked, because the secret ones are not known.
    pub is_wholly_masked: bool,
    /// Whether Freshet writes the object. Otherwise one of Freshet's objects owns it.
    pub is_managed: bool,
    /// The end of the object's pause.
    pub paused_until: Option<Timestamp>,
    /// The object's Events, newest first.
    pub events: Result<Vec<EventLine>, InspectError>,
}

/// By what an object belongs to the Component.
#[derive(PartialEq, Eq)]
enum Root {
    /// The inventory has the object, or one of its owners.
    Managed,
    /// The object, or one of its owners, is a hook.
    Hook,
}

/// A Component with its record, and the cluster that has its objects.
pub struct Inspection {
    component: ObservedComponent,
    record: RecordReader,
    pub(crate) cluster: Cluster,
    /// For the cluster that the Component is in.
    home: Client,
    redactors: Arc<Redactors>,
}

impl Inspection {
    /// Reads the Component and its record.
    pub async fn open(session: &Session, name: &ComponentName) -> Result<Self, InspectError> {
        let component = session.component(&name.to_string()).await?;
        let record =
            Box::pin(open_record(session, &component)).await.map_err(InspectError::of_record)?;
        let cluster = if record.current().is_some() {
            open_current_destination(session, &component, &record).await?
        } else {
            // The pre-hooks of the first revision run there.
            let named = component.spec.as_ref().ok().and_then(|spec| spec.kube_config.as_ref());
            open_destination(session, named.map(|it| &it.secret_ref), &component.namespace).await?
        };
        let (home, redactors) = (session.client().clone(), session.redactors.clone());
        Ok(Self { component, record, cluster, home, redactors })
    }

    /// One object with its Events.
    pub async fn object(
        &mut self,
        reference: &ObjectRef,
        triggers: &mut Vec<Trigger>,
    ) -> Result<ObjectView, InspectError> {
        let (mut live, mut redactor) = self.read(reference, triggers).await?;
        let mut pod_secrets = Ok(());
        if live["apiVersion"] == "v1" && live["kind"] == "Secret" {
            // Some tools copy a Secret's data into its annotations.
            pod_log::add_secret(&mut redactor, &live);
        } else if live["apiVersion"] == "v1" && live["kind"] == "Pod" {
            // An Event can quote the output of a probe.
            pod_secrets =
                pod_log::add_secrets_of(self.cluster.client(), &live, &mut redactor).await;
            logs::mask_termination_messages(&mut live["status"]);
        }
        Ok(ObjectView {
            events: match pod_secrets {
                Ok(()) => events::of_object(&self.cluster, &live, &redactor, triggers).await,
                Err(error) => Err(InspectError::PodSecrets(error)),
            },
            is_wholly_masked: redactor.is_incomplete(),
            is_managed: self.manages(reference),
            paused_until: paused_until(&live),
            yaml: freshet_manifest::to_yaml(&masked(live, &redactor)),
        })
    }

    /// An object whose name is made from a secret value does not count, so no guess is confirmed.
    pub(crate) fn manages(&self, object: &ObjectRef) -> bool {
        self.record.inventory().objects().any(|(id, _)| {
            id.is(object.group(), &object.kind)
                && (&id.namespace, &id.name) == (&object.namespace, &object.name)
                && !id.concealed.0
        })
    }

    /// The live object with nothing masked, and what to mask in it.
    async fn read(
        &mut self,
        reference: &ObjectRef,
        triggers: &mut Vec<Trigger>,
    ) -> Result<(Value, Redactor), InspectError> {
        let resource = self.cluster.resource_of(&reference.api_version, &reference.kind).await?;
        let live = self.get(&resource, reference).await?;
        let collection = resource.collection(reference.namespace.as_deref());
        let name = reference.name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        let path = selected(&collection, "fieldSelector", &format!("metadata.name={name}"));
        triggers.push(Trigger::on_objects(&self.cluster, path));
        let (live, root) = match live {
            live if self.manages(reference) => (live.ok_or(InspectError::Missing)?, Root::Managed),
            Some(live) if let Some(root) = self.root_of(&live).await? => (live, root),
            _ => return Err(InspectError::Foreign),
        };
        let mut redactor = self.redactors.of(&mut self.record, &self.cluster).await;
        if root == Root::Hook {
            redactor.extend(&self.hook_redactor().await);
            hooks::add_literals(&mut redactor, &live);
        }
        Ok((live, redactor))
    }

    async fn get(&self, resource: &Resource, it: &ObjectRef) -> Result<Option<Value>, ApiError> {
        self.cluster.client().get(&resource.object(it.namespace.as_deref(), &it.name)).await
    }

    /// Looks at the owners, then at the owners of those, and so on.
    async fn root_of(&self, object: &Value) -> Result<Option<Root>, InspectError> {
        if self.shows_hook(object) {
            return Ok(Some(Root::Hook));
        }
        let namespace = object["metadata"]["namespace"].as_str();
        let owners_of = |it: &Value| it["metadata"]["ownerReferences"].as_array().cloned();
        let mut queue = owners_of(object).unwrap_or_default();
        for at in 0..MAX_OWNERS {
            let Some(mut owner) = queue.get(at).and_then(|it| ObjectRef::deserialize(it).ok())
            else {
                break;
            };
            let resource = self.cluster.resource_of(&owner.api_version, &owner.kind).await?;
            owner.namespace = namespace.filter(|_| resource.namespaced).map(Into::into);
            if self.manages(&owner) {
                return Ok(Some(Root::Managed));
            }
            let live = self.get(&resource, &owner).await?;
            if live.as_ref().is_some_and(|it| self.shows_hook(it)) {
                return Ok(Some(Root::Hook));
            }
            queue.extend(live.as_ref().and_then(owners_of).unwrap_or_default());
        }
        Ok(None)
    }
}

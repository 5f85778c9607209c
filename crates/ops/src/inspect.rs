//! A close look at a Component's objects: what they own, and their YAML, Events and logs.
//!
//! An [`Inspection`] shows only the Component's own objects and what those own, because its record
//! says what to mask in those and in no others. Each read also gives the [`Trigger`]s that tell when
//! to read again.

mod descendants;
mod events;
mod logs;

use std::sync::Arc;

use freshet_apply::{ApiError, Cluster, Failure, Redactor, Resource, pod_log};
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
use crate::record::{DestinationError, RecordError, open_current_destination, open_record};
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
    /// The object is not in the inventory, and is absent or has no owner that is.
    #[error("the object is gone, or does not belong to this Component")]
    Foreign,
    /// A log was asked of another kind, or of a container that the pod lacks.
    #[error("there is no such container")]
    NoContainer,
    /// The redactor is incomplete.
    #[error("the Component's secrets cannot be decrypted here, so they could not be masked")]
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
                source.reason == Reason::RecordUnavailable && !self.is_refusal()
            }
            Self::Kind(failure) => failure.typed_reason() == Reason::ServerError,
            _ => false,
        }
    }

    /// The record's fault has the API server's words, and not its status.
    fn is_refusal(&self) -> bool {
        freshet_service::with_causes(self).contains("is forbidden")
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

/// A Component with its record, and the cluster that has its objects.
pub struct Inspection {
    component: ObservedComponent,
    record: RecordReader,
    pub(crate) cluster: Cluster,
    redactors: Arc<Redactors>,
}

impl Inspection {
    /// Reads the Component and its record.
    pub async fn open(session: &Session, name: &ComponentName) -> Result<Self, InspectError> {
        let component = session.component(&name.to_string()).await?;
        let record = Box::pin(open_record(session, &component)).await?;
        let cluster = open_current_destination(session, &component, &record).await?;
        Ok(Self { component, record, cluster, redactors: session.redactors.clone() })
    }

    /// One object with its Events.
    pub async fn object(
        &mut self,
        reference: &ObjectRef,
        triggers: &mut Vec<Trigger>,
    ) -> Result<ObjectView, InspectError> {
        let mut live = self.read(reference, triggers).await?;
        let mut redactor = self.redactor().await;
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

    async fn redactor(&mut self) -> Redactor {
        self.redactors.of(&mut self.record, &self.cluster).await
    }

    /// An object whose name is made from a secret value does not count, so no guess is confirmed.
    pub(crate) fn manages(&self, object: &ObjectRef) -> bool {
        self.record.inventory().objects().any(|(id, _)| {
            id.is(object.group(), &object.kind)
                && (&id.namespace, &id.name) == (&object.namespace, &object.name)
                && !id.concealed.0
        })
    }

    /// The live object, with nothing masked.
    async fn read(
        &self,
        reference: &ObjectRef,
        triggers: &mut Vec<Trigger>,
    ) -> Result<Value, InspectError> {
        let resource = self.cluster.resource_of(&reference.api_version, &reference.kind).await?;
        let live = self.get(&resource, reference).await?;
        let collection = resource.collection(reference.namespace.as_deref());
        let name = reference.name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        let path = selected(&collection, "fieldSelector", &format!("metadata.name={name}"));
        triggers.push(Trigger::on_objects(&self.cluster, path));
        match live {
            live if self.manages(reference) => live.ok_or(InspectError::Missing),
            Some(live) if self.manages_an_owner_of(&live).await? => Ok(live),
            _ => Err(InspectError::Foreign),
        }
    }

    async fn get(&self, resource: &Resource, it: &ObjectRef) -> Result<Option<Value>, ApiError> {
        self.cluster.client().get(&resource.object(it.namespace.as_deref(), &it.name)).await
    }

    /// Looks at the owners, then at the owners of those, and so on.
    async fn manages_an_owner_of(&self, object: &Value) -> Result<bool, InspectError> {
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
                return Ok(true);
            }
            let live = self.get(&resource, &owner).await?;
            queue.extend(live.as_ref().and_then(owners_of).unwrap_or_default());
        }
        Ok(false)
    }
}

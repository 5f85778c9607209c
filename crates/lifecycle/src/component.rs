//! A Component as the API server last showed it.

use std::collections::BTreeMap;
use std::time::Duration;

use freshet_api::{
    APPROVE_ANNOTATION, APPROVE_PRUNE_ANNOTATION, ComponentSpec, ComponentStatus,
    PROMOTED_ANNOTATION, RECORD_ANNOTATION, REFRESH_ANNOTATION, ROLLBACK_ANNOTATION, Revisions,
    SKIP_DELETE_HOOKS_ANNOTATION, START_FROM_ANNOTATION,
};
use freshet_apply::{Owner, Resource};
use freshet_reason::{Fault, Reason};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

/// The API resource of Components.
pub const COMPONENTS: Resource =
    Resource::from_static("freshet.dev", "v1alpha1", "components", true);

/// The finalizer that a Component has while its `deletionPolicy` is `Delete`.
pub const FINALIZER: &str = "freshet.dev/delete-objects";

/// The fault of a spec, of any of Freshet's kinds, that does not fit the Rust types.
#[doc(hidden)]
pub fn unreadable_spec() -> Fault {
    let message = "the spec does not match the CRD that this reconciler expects; \
        update the CRD: freshet crds | kubectl apply --server-side -f -";
    Fault::new(Reason::InvalidSpec, message)
}

/// A Component as the API server last showed it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ObservedComponent {
    /// `metadata.uid`.
    pub uid: String,
    /// `metadata.namespace`.
    pub namespace: String,
    /// `metadata.name`.
    pub name: String,
    /// `metadata.generation`.
    pub generation: i64,
    /// `metadata.resourceVersion`.
    pub resource_version: String,
    /// `metadata.labels`.
    pub labels: BTreeMap<String, String>,
    /// The annotation `freshet.dev/refresh`.
    pub refresh: Option<String>,
    /// The annotation `freshet.dev/approve-prune`.
    pub approved_prune: Option<String>,
    /// The annotation `freshet.dev/approve`.
    pub approval: Option<String>,
    /// The annotation `freshet.dev/rollback-to`.
    pub rollback_to: Option<String>,
    /// The annotation `freshet.dev/record`.
    pub record: Option<String>,
    /// The annotation `freshet.dev/promoted`.
    pub promoted: Option<String>,
    /// The annotation `freshet.dev/start-from`.
    pub start_from: Option<String>,
    /// Whether the annotation `freshet.dev/skip-delete-hooks` is `true`.
    pub(crate) skips_delete_hooks: bool,
    /// Whether the Component has an owner mark, because another Component delivers it.
    pub is_managed: bool,
    /// `metadata.finalizers`.
    pub finalizers: Vec<String>,
    /// `metadata.deletionTimestamp`.
    pub deleted_at: Option<jiff::Timestamp>,
    /// The spec, or why it cannot be read. An unreadable spec stops no other Component.
    pub spec: Result<ComponentSpec, Fault>,
    /// The status. Whoever may write a status can forge it, so the record decides what is applied.
    pub status: ComponentStatus,
}

impl ObservedComponent {
    /// Reads a Component from its JSON.
    pub fn new(object: &Value) -> Self {
        let metadata = ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default();
        let mut status = ComponentStatus::deserialize(&object["status"]).unwrap_or_default();
        status.conditions.shrink_to_fit();
        status.history.shrink_to_fit();
        let mut annotations = metadata.annotations.unwrap_or_default();
        Self {
            uid: metadata.uid.unwrap_or_default(),
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            promoted: annotations.remove(PROMOTED_ANNOTATION),
            start_from: annotations.remove(START_FROM_ANNOTATION),
            refresh: annotations.remove(REFRESH_ANNOTATION),
            approved_prune: annotations.remove(APPROVE_PRUNE_ANNOTATION),
            approval: annotations.remove(APPROVE_ANNOTATION),
            rollback_to: annotations.remove(ROLLBACK_ANNOTATION),
            record: annotations.remove(RECORD_ANNOTATION),
            skips_delete_hooks: annotations
                .remove(SKIP_DELETE_HOOKS_ANNOTATION)
                .is_some_and(|value| value == "true"),
            is_managed: Owner::of(object).is_some(),
            finalizers: metadata.finalizers.unwrap_or_default(),
            deleted_at: metadata.deletion_timestamp.map(|time| time.0),
            spec: ComponentSpec::deserialize(&object["spec"]).map_err(|_| unreadable_spec()),
            status,
        }
    }

    /// Whether `spec.suspend` is set.
    pub fn is_suspended(&self) -> bool {
        self.spec.as_ref().is_ok_and(|spec| spec.suspend)
    }

    /// Whether the Component has Freshet's [`FINALIZER`].
    pub fn has_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
    }

    /// `spec.revision`, or its defaults if the spec cannot be read.
    pub fn revisions(&self) -> Revisions {
        self.spec.as_ref().map(|spec| spec.revision.clone()).unwrap_or_default()
    }

    /// The `namespace/name` of the Secret with the destination's kubeconfig. Empty if the objects go
    /// to Freshet's own cluster.
    pub fn destination(&self) -> String {
        let kube_config = self.spec.as_ref().ok().and_then(|spec| spec.kube_config.as_ref());
        let Some(secret) = kube_config.map(|it| &it.secret_ref) else { return String::new() };
        format!("{}/{}", secret.namespace.as_ref().unwrap_or(&self.namespace), secret.name)
    }

    /// `spec.timeout`. Zero if the spec cannot be read.
    pub fn timeout(&self) -> Duration {
        self.spec.as_ref().ok().and_then(|spec| spec.timeout.duration()).unwrap_or_default()
    }

    /// How the Component's objects and record are marked. A restored Component has the UID that it had
    /// in the backup.
    ///
    /// Anyone who can write a Component can name any UID. So nothing is done under an earlier UID unless
    /// a record has both that UID and this name.
    pub fn owner(&self) -> Owner {
        let uid = self.record_uid().unwrap_or(&self.uid).into();
        Owner { uid, name: format!("{}/{}", self.namespace, self.name) }
    }

    /// The UID of the record that the Component names. A copy with another name names none.
    pub fn record_uid(&self) -> Option<&str> {
        let is_uid = |text: &&str| {
            (1..=36).contains(&text.len())
                && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
        };
        let prefix = format!("{}/{}/", self.namespace, self.name);
        let mut named = [&self.status.record, &self.record].into_iter().flatten();
        named.find_map(|it| it.strip_prefix(&prefix).filter(is_uid))
    }

    /// Whether the Component says that it had another UID before a restore.
    pub fn is_restored(&self) -> bool {
        self.owner().uid != self.uid
    }

    /// The value of the annotation `freshet.dev/record` that names the record of `owner`.
    pub fn record_mark(owner: &Owner) -> String {
        format!("{}/{}", owner.name, owner.uid)
    }

    /// The Component's path on the API server.
    pub fn path(&self) -> String {
        COMPONENTS.object(Some(&self.namespace), &self.name)
    }
}

//! A Component as the watch last showed it.

use async_trait::async_trait;
use freshet_api::{
    APPROVE_ANNOTATION, APPROVE_PRUNE_ANNOTATION, ComponentSpec, ComponentStatus,
    REFRESH_ANNOTATION, ROLLBACK_ANNOTATION, RevisionPolicy, Revisions,
};
use freshet_apply::{ApiError, Client, Owner, Owners, Resource};
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use crate::Problem;

pub const COMPONENTS: Resource = Resource::fixed("freshet.dev", "v1alpha1", "components", true);

#[derive(Debug, Clone, PartialEq)]
pub struct Observed {
    pub uid: String,
    pub namespace: String,
    pub name: String,
    pub generation: i64,
    pub resource_version: String,
    pub refresh: Option<String>,
    pub approved_prune: Option<String>,
    pub approval: Option<String>,
    pub rollback_to: Option<String>,
    pub finalizers: Vec<String>,
    pub deleted_at: Option<jiff::Timestamp>,
    /// One that cannot be read is reported, and stops no other.
    pub spec: Result<ComponentSpec, Problem>,
    /// For comparison alone. Whoever may write a status can forge it, so the record is the truth.
    pub status: ComponentStatus,
}

impl Observed {
    pub fn new(object: &Value) -> Self {
        let metadata = ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default();
        let mut annotations = metadata.annotations.unwrap_or_default();
        let unfit = "the spec does not fit this reconciler's CRD; apply `freshet crds`";
        Self {
            uid: metadata.uid.unwrap_or_default(),
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            refresh: annotations.remove(REFRESH_ANNOTATION),
            approved_prune: annotations.remove(APPROVE_PRUNE_ANNOTATION),
            approval: annotations.remove(APPROVE_ANNOTATION),
            rollback_to: annotations.remove(ROLLBACK_ANNOTATION),
            finalizers: metadata.finalizers.unwrap_or_default(),
            deleted_at: metadata.deletion_timestamp.map(|time| time.0),
            spec: ComponentSpec::deserialize(&object["spec"])
                .map_err(|_| Problem::new("InvalidSpec", unfit)),
            status: ComponentStatus::deserialize(&object["status"]).unwrap_or_default(),
        }
    }

    pub fn is_suspended(&self) -> bool {
        self.spec.as_ref().is_ok_and(|spec| spec.suspend)
    }

    pub fn revisions(&self) -> Revisions {
        self.spec.as_ref().map(|spec| spec.revision.clone()).unwrap_or_default()
    }

    /// Whether its spec may keep the source's revision waiting.
    pub fn holds_back(&self) -> bool {
        let rules = self.revisions();
        rules.policy == RevisionPolicy::Approve || rules.pin.is_some()
    }

    /// The Secret that names its cluster. Empty for Freshet's own.
    pub fn destination(&self) -> String {
        let secret = self
            .spec
            .as_ref()
            .ok()
            .and_then(|spec| spec.kube_config.as_ref())
            .map(|it| &it.secret_ref);
        secret
            .map(|it| format!("{}/{}", it.namespace.as_ref().unwrap_or(&self.namespace), it.name))
            .unwrap_or_default()
    }

    pub fn timeout(&self) -> std::time::Duration {
        self.spec.as_ref().ok().and_then(|spec| spec.timeout.duration()).unwrap_or_default()
    }

    pub fn owner(&self) -> Owner {
        Owner { uid: self.uid.clone(), name: format!("{}/{}", self.namespace, self.name) }
    }

    pub fn path(&self) -> String {
        COMPONENTS.object(Some(&self.namespace), &self.name)
    }
}

/// Asks the server, since the watch may lag or leave out what the selector does not match.
pub struct LiveComponents(pub Client);

impl LiveComponents {
    /// For an owner whose name is known to be its own.
    pub async fn has_its_name(&self, owner: &Owner) -> Result<bool, ApiError> {
        let is_sound = |(namespace, name): &(&str, &str)| {
            [namespace, name].iter().all(|part| !part.trim_matches('.').is_empty())
        };
        let Some((namespace, name)) = owner.name.split_once('/').filter(is_sound) else {
            return self.is_listed(owner).await;
        };
        let found: Option<Value> = self
            .0
            .get(&COMPONENTS.object(Some(namespace), name.split('@').next().unwrap_or(name)))
            .await?;
        Ok(found.is_some_and(|component| component["metadata"]["uid"] == *owner.uid))
    }

    async fn is_listed(&self, owner: &Owner) -> Result<bool, ApiError> {
        let all = self.0.list_metadata(&COMPONENTS.collection(None), "").await?;
        Ok(all.iter().any(|metadata| metadata["uid"] == *owner.uid))
    }
}

#[async_trait]
impl Owners for LiveComponents {
    /// Someone may have changed the name in the mark, so only the UID shows that it is gone.
    async fn exists(&self, owner: &Owner) -> Result<bool, ApiError> {
        Ok(self.has_its_name(owner).await? || self.is_listed(owner).await?)
    }
}

//! A Component as the watch last showed it.

use async_trait::async_trait;
use freshet_api::{ComponentSpec, ComponentStatus, REFRESH_ANNOTATION};
use freshet_apply::{ApiError, Client, Owner, Owners, Resource};
use kube::ResourceExt;
use kube::api::DynamicObject;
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
    /// One that cannot be read is reported, and stops no other.
    pub spec: Result<ComponentSpec, Problem>,
    /// For comparison alone. Whoever may write a status can forge it, so the record is the truth.
    pub status: ComponentStatus,
}

impl Observed {
    pub fn new(mut object: DynamicObject) -> Self {
        let mut part = |name| object.data.get_mut(name).map(Value::take).unwrap_or_default();
        let spec = serde_json::from_value(part("spec")).map_err(|_| {
            Problem::new(
                "InvalidSpec",
                "the spec does not fit this reconciler's CRD; apply `freshet crds`",
            )
        });
        let status = serde_json::from_value(part("status")).unwrap_or_default();
        Self {
            uid: object.uid().unwrap_or_default(),
            namespace: object.namespace().unwrap_or_default(),
            name: object.name_any(),
            generation: object.metadata.generation.unwrap_or_default(),
            resource_version: object.resource_version().unwrap_or_default(),
            refresh: object.annotations().get(REFRESH_ANNOTATION).cloned(),
            spec,
            status,
        }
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

#[async_trait]
impl Owners for LiveComponents {
    async fn exists(&self, owner: &Owner) -> Result<bool, ApiError> {
        let uids: Vec<Value> = match owner.name.split_once('/') {
            Some((namespace, name))
                if [namespace, name].iter().all(|part| !part.trim_matches('.').is_empty()) =>
            {
                let found: Option<Value> =
                    self.0.get(&COMPONENTS.object(Some(namespace), name)).await?;
                found.iter().map(|component| component["metadata"]["uid"].clone()).collect()
            }
            // Someone removed the name from the mark.
            _ => {
                let all = self.0.list_metadata(&COMPONENTS.collection(None), "").await?;
                all.iter().map(|metadata| metadata["uid"].clone()).collect()
            }
        };
        Ok(uids.iter().any(|uid| *uid == owner.uid))
    }
}

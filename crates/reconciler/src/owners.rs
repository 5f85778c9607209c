//! Tells whether the Component that an owner mark names still exists.

use async_trait::async_trait;
use freshet_apply::{ApiError, Client, Owner, Owners};
use freshet_lifecycle::COMPONENTS;
use serde_json::Value;

/// Asks the API server, because the watch may lag, and leaves out what the selector does not match.
pub struct LiveComponents(pub Client);

impl LiveComponents {
    /// Looks the owner up by its name. Use it only if nobody else can have changed that name.
    pub async fn exists_by_name(&self, owner: &Owner) -> Result<bool, ApiError> {
        let is_valid = |(namespace, name): &(&str, &str)| {
            [namespace, name].iter().all(|part| !part.trim_matches('.').is_empty())
        };
        let Some((namespace, name)) = owner.name.split_once('/').filter(is_valid) else {
            return self.is_listed(owner).await;
        };
        let path = COMPONENTS.object(Some(namespace), name.split('@').next().unwrap_or(name));
        let found: Option<Value> = self.0.get(&path).await?;
        Ok(found.is_some_and(|component| owner.is(&component)))
    }

    async fn is_listed(&self, owner: &Owner) -> Result<bool, ApiError> {
        let all = self.0.list_metadata(&COMPONENTS.collection(None), "").await?;
        Ok(all.iter().any(|metadata| metadata["uid"] == *owner.uid))
    }
}

#[async_trait]
impl Owners for LiveComponents {
    /// Someone may have changed the name in the mark, so only the UID shows that the owner is gone.
    async fn exists(&self, owner: &Owner) -> Result<bool, ApiError> {
        Ok(self.exists_by_name(owner).await? || self.is_listed(owner).await?)
    }
}

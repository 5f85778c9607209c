//! Requests for single objects.

use http::{Method, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ApiError, Body, Client, FIELD_MANAGER, JSON, decode};
use crate::json;

impl Client {
    /// Reads `path`. Returns `None` for a 404.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        absent_as_none(self.send(Method::GET, path, JSON, None).await)
    }

    /// Reads `path` as plain text.
    pub(crate) async fn get_text(&self, path: &str) -> Result<String, ApiError> {
        let (_, bytes) = self.exchange(Method::GET, path, "*/*", None).await?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Aggregated discovery: every group under `root` (`/api` or `/apis`), with its versions and
    /// kinds.
    pub async fn discover(&self, root: &str) -> Result<Value, ApiError> {
        self.send(
            Method::GET,
            root,
            "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList",
            None,
        )
        .await
    }

    /// Server-side apply, with `force`. Returns the object, and whether it was created.
    pub async fn apply<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<(T, bool), ApiError> {
        self.apply_with(path, "", body).await
    }

    /// Returns the object as an apply would leave it.
    pub(crate) async fn dry_run_apply(&self, path: &str, body: &Value) -> Result<Value, ApiError> {
        Ok(self.apply_with(path, "&dryRun=All", body).await?.0)
    }

    /// Returns the object as a JSON patch would leave it.
    pub(crate) async fn dry_run_patch(&self, path: &str, patch: &Value) -> Result<Value, ApiError> {
        let path = format!("{path}?fieldManager={FIELD_MANAGER}&dryRun=All&fieldValidation=Strict");
        let body = Some(("application/json-patch+json", patch.to_string().into()));
        self.send(Method::PATCH, &path, JSON, body).await
    }

    pub(crate) async fn dry_run_create(
        &self,
        collection: &str,
        body: &Value,
    ) -> Result<(), ApiError> {
        let path = format!("{collection}?dryRun=All&fieldValidation=Strict");
        self.exchange(Method::POST, &path, JSON, Some((JSON, body.to_string().into())))
            .await
            .map(drop)
    }

    /// The `UserInfo` with which the server sees this client.
    pub(crate) async fn user(&self) -> Result<Value, ApiError> {
        let review = serde_json::json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let reviews = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let review: Value = self.create(reviews, &review).await?;
        Ok(review["status"]["userInfo"].clone())
    }

    /// Deletes the object only if it has the UID and resourceVersion of `metadata`.
    pub async fn delete_if_unchanged(&self, path: &str, metadata: &Value) -> Result<(), ApiError> {
        let preconditions = serde_json::json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]});
        // By default, deleting a Job leaves its pods.
        let options =
            serde_json::json!({"preconditions": preconditions, "propagationPolicy": "Background"});
        match self
            .exchange(Method::DELETE, path, JSON, Some((JSON, options.to_string().into())))
            .await
        {
            Err(error) if error.code() != Some(404) || error.is_unknown_path() => Err(error),
            _ => Ok(()),
        }
    }

    async fn apply_with<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &str,
        body: &impl Serialize,
    ) -> Result<(T, bool), ApiError> {
        let path =
            format!("{path}?fieldManager={FIELD_MANAGER}&force=true&fieldValidation=Strict{query}");
        let body = Some((
            "application/apply-patch+yaml",
            json::for_apply(body).ok_or(ApiError::Malformed)?,
        ));
        let (code, answer) = self.exchange(Method::PATCH, &path, JSON, body).await?;
        Ok((decode(&answer)?, code == StatusCode::CREATED))
    }

    /// Creates an object in `collection`.
    pub async fn create<T: DeserializeOwned>(
        &self,
        collection: &str,
        body: &impl Serialize,
    ) -> Result<T, ApiError> {
        self.write(Method::POST, collection, JSON, body).await
    }

    /// Creates an object as the field manager `freshet-create`. Under [`FIELD_MANAGER`], an owner
    /// that later applies the object would treat its fields as drift.
    pub(crate) async fn create_unmanaged(
        &self,
        collection: &str,
        body: &Value,
    ) -> Result<(), ApiError> {
        let path = format!("{collection}?fieldManager=freshet-create");
        self.exchange(Method::POST, &path, JSON, Some((JSON, body.to_string().into())))
            .await
            .map(drop)
    }

    /// Replaces the object at `path`.
    pub async fn replace<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, ApiError> {
        self.write(Method::PUT, path, JSON, body).await
    }

    /// Applies a JSON patch (RFC 6902).
    pub async fn json_patch<T: DeserializeOwned>(
        &self,
        path: &str,
        patch: &Value,
    ) -> Result<T, ApiError> {
        self.write(Method::PATCH, path, "application/json-patch+json", patch).await
    }

    /// Applies a merge patch (RFC 7396) as the field manager `freshet-cli`. Under
    /// [`FIELD_MANAGER`], the engine would treat the change as drift.
    pub async fn merge_patch<T: DeserializeOwned>(
        &self,
        path: &str,
        patch: &Value,
    ) -> Result<T, ApiError> {
        self.merge_patch_as("freshet-cli", path, patch).await
    }

    /// Applies a merge patch as the field manager `manager`.
    pub async fn merge_patch_as<T: DeserializeOwned>(
        &self,
        manager: &'static str,
        path: &str,
        patch: &Value,
    ) -> Result<T, ApiError> {
        let body = Some(("application/merge-patch+json", patch.to_string().into()));
        self.send(Method::PATCH, &format!("{path}?fieldManager={manager}"), JSON, body).await
    }

    /// Applies one JSON patch operation. Fails with a conflict unless the object is at
    /// `resource_version`.
    pub async fn patch_if_unchanged<T: DeserializeOwned>(
        &self,
        path: &str,
        resource_version: &Value,
        operation: Value,
    ) -> Result<T, ApiError> {
        let precondition = serde_json::json!({"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version});
        self.json_patch(path, &Value::Array(vec![precondition, operation])).await
    }

    /// Deletes the object at `path`. An object that does not exist is not an error.
    pub async fn delete(&self, path: &str) -> Result<(), ApiError> {
        absent_as_none(self.exchange(Method::DELETE, path, JSON, None).await).map(drop)
    }

    async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        content_type: &'static str,
        body: &impl Serialize,
    ) -> Result<T, ApiError> {
        let body = serde_json::to_vec(body).map_err(|_| ApiError::Malformed)?;
        let path = format!("{path}?fieldManager={FIELD_MANAGER}");
        self.send(method, &path, JSON, Some((content_type, body.into()))).await
    }

    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Body,
    ) -> Result<T, ApiError> {
        decode(&self.exchange(method, path, accept, body).await?.1)
    }
}

fn absent_as_none<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.code() == Some(404) => Ok(None),
        result => result.map(Some),
    }
}

//! Requests for one object that bring back only its metadata.

use http::Method;
use serde_json::{Value, json};

use super::{ApiError, Body, Client};

pub(super) const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

impl Client {
    /// The metadata of the object at `path`. `None` if there is no such object.
    pub async fn get_metadata(&self, path: &str) -> Result<Option<Value>, ApiError> {
        self.send_for_metadata(Method::GET, path, None).await
    }

    /// Sets or removes one annotation, as the field manager `freshet-annotate`. Returns the metadata
    /// after that, or `None` if there is no such object.
    pub async fn annotate(
        &self,
        path: &str,
        key: &str,
        value: Option<&str>,
    ) -> Result<Option<Value>, ApiError> {
        let patch = json!({"metadata": {"annotations": {key: value}}});
        let body = Some(("application/merge-patch+json", patch.to_string().into()));
        let path = format!("{path}?fieldManager=freshet-annotate");
        self.send_for_metadata(Method::PATCH, &path, body).await
    }

    async fn send_for_metadata(
        &self,
        method: Method,
        path: &str,
        body: Body,
    ) -> Result<Option<Value>, ApiError> {
        match self.send::<Value>(method, path, METADATA, body).await {
            Ok(mut object) => {
                object.get_mut("metadata").map(|it| Some(it.take())).ok_or(ApiError::Malformed)
            }
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

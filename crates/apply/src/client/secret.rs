//! Writes Secrets as protobuf. The API server reads large data in that form many times faster than in JSON.

use std::collections::BTreeMap;

use http::Method;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use prost::Message;
use serde::Deserialize;

use super::metadata::METADATA;
use super::{ApiError, Client, FIELD_MANAGER};

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const MAGIC: &[u8] = b"k8s\0";

/// Kubernetes' `runtime.Unknown`.
#[derive(Message)]
struct Envelope {
    #[prost(message, required, tag = "1")]
    type_meta: TypeMeta,
    #[prost(message, required, tag = "2")]
    object: WireSecret,
}

#[derive(Message)]
struct TypeMeta {
    #[prost(string, tag = "1")]
    api_version: String,
    #[prost(string, tag = "2")]
    kind: String,
}

#[derive(Message)]
struct WireSecret {
    #[prost(message, required, tag = "1")]
    metadata: WireMeta,
    #[prost(btree_map = "string, bytes", tag = "2")]
    data: BTreeMap<String, Vec<u8>>,
    #[prost(string, optional, tag = "3")]
    kind: Option<String>,
}

#[derive(Message)]
struct WireMeta {
    #[prost(string, optional, tag = "1")]
    name: Option<String>,
    #[prost(string, optional, tag = "6")]
    resource_version: Option<String>,
    #[prost(btree_map = "string, string", tag = "11")]
    labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = "12")]
    annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Written {
    metadata: ObjectMeta,
}

impl Client {
    /// Creates a Secret in `collection`, and returns its metadata. Only the name, the resourceVersion, the
    /// labels, the annotations, the type and the data are sent.
    #[doc(hidden)]
    pub async fn create_secret(
        &self,
        collection: &str,
        secret: &Secret,
    ) -> Result<ObjectMeta, ApiError> {
        self.write_secret(Method::POST, collection, secret).await
    }

    /// As [`Self::create_secret`], to replace the Secret at `path`.
    #[doc(hidden)]
    pub async fn replace_secret(
        &self,
        path: &str,
        secret: &Secret,
    ) -> Result<ObjectMeta, ApiError> {
        self.write_secret(Method::PUT, path, secret).await
    }

    async fn write_secret(
        &self,
        method: Method,
        path: &str,
        secret: &Secret,
    ) -> Result<ObjectMeta, ApiError> {
        let (path, body) = (format!("{path}?fieldManager={FIELD_MANAGER}"), encode(secret.clone()));
        let written: Written =
            self.send(method, &path, METADATA, Some((PROTOBUF, body.into()))).await?;
        Ok(written.metadata)
    }
}

fn encode(Secret { metadata, data, type_, .. }: Secret) -> Vec<u8> {
    let metadata = WireMeta {
        name: metadata.name,
        resource_version: metadata.resource_version,
        labels: metadata.labels.unwrap_or_default(),
        annotations: metadata.annotations.unwrap_or_default(),
    };
    let data = data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).collect();
    let envelope = Envelope {
        type_meta: TypeMeta { api_version: "v1".into(), kind: "Secret".into() },
        object: WireSecret { metadata, data, kind: type_ },
    };
    [MAGIC, &envelope.encode_to_vec()].concat()
}

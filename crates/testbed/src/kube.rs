//! A small Kubernetes client for tests, which works on JSON values.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap};
use reqwest::{Certificate, Client, Method};
use serde_json::Value;

use crate::{Output, run, tools};

/// An administrator's client that shares no code with the product.
#[derive(Clone)]
pub struct Kube {
    client: Client,
    server: String,
    kubeconfig: PathBuf,
}

pub struct Watch {
    client: Client,
    collection: String,
    version: String,
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Watch {
    /// The object of the next event.
    pub async fn next(&mut self) -> Result<Value> {
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let mut event: Value = serde_json::from_slice(&self.unread[..end])?;
                self.unread.drain(..=end);
                ensure!(event["type"] != "ERROR", "the watch failed: {event}");
                self.version = version_of(&event["object"])?;
                return Ok(event["object"].take());
            }
            if let Some(bytes) = self.response.chunk().await? {
                self.unread.extend(bytes);
            } else {
                // The server ends a watch that lags.
                let Self { client, collection, version, .. } = self;
                *self = Self::open(client.clone(), collection.clone(), version.clone()).await?;
            }
        }
    }

    async fn open(client: Client, collection: String, version: String) -> Result<Self> {
        let request = client.get(format!("{collection}?watch=true&resourceVersion={version}"));
        let response = request.timeout(Duration::from_mins(10)).send().await?.error_for_status()?;
        Ok(Self { client, collection, version, response, unread: Vec::new() })
    }
}

fn version_of(object: &Value) -> Result<String> {
    Ok(object["metadata"]["resourceVersion"].as_str().context("it has no version")?.into())
}

impl Kube {
    pub(crate) fn new(
        server: String,
        authority: &str,
        token: &str,
        kubeconfig: PathBuf,
    ) -> Result<Self> {
        let client = Client::builder()
            .http1_only()
            .no_proxy()
            .timeout(Duration::from_secs(30))
            .tls_certs_only([Certificate::from_pem(authority.as_bytes())?])
            .default_headers(HeaderMap::from_iter([(
                AUTHORIZATION,
                format!("Bearer {token}").parse()?,
            )]))
            .build()?;
        Ok(Self { client, server, kubeconfig })
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub async fn kubectl(&self, args: &[&str], input: &str) -> Result<Output> {
        let mut kubectl = Command::new(tools::path("kubectl")?);
        kubectl
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.kubeconfig.with_file_name("kubectl"));
        kubectl.args(args);
        run(kubectl, input).await
    }

    pub async fn text(&self, path: &str) -> Result<String> {
        self.send(Method::GET, path, "application/json", String::new()).await
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.text(path).await?)?)
    }

    /// An error other than 404 is an error.
    pub async fn exists(&self, path: &str) -> Result<bool> {
        let response = self.client.get(format!("{}{path}", self.server)).send().await?;
        Ok(response.status() != 404 && response.error_for_status()?.status().is_success())
    }

    /// Server-side apply.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let answer = self.apply_text(&Self::path_of(object)?, object.to_string()).await?;
        Ok(serde_json::from_str(&answer)?)
    }

    pub async fn apply_text(&self, path: &str, body: String) -> Result<String> {
        let path = format!("{path}?fieldManager=test&force=true&fieldValidation=Strict");
        self.send(Method::PATCH, &path, "application/apply-patch+yaml", body).await
    }

    /// Creates an object as the field manager `manager`. It is `false` if the object exists.
    pub async fn create(&self, object: &Value, manager: &str) -> Result<bool> {
        let path = Self::path_of(object)?;
        let (collection, _) = path.rsplit_once('/').context("it has no collection")?;
        let request =
            self.client.post(format!("{}{collection}?fieldManager={manager}", self.server));
        let request = request.header(CONTENT_TYPE, "application/json").body(object.to_string());
        let response = request.send().await?;
        let (status, text) = (response.status(), response.text().await?);
        let exists = status == 409 && text.contains("AlreadyExists");
        ensure!(status.is_success() || exists, "{path}: {status}: {text}");
        Ok(!exists)
    }

    /// The changes from now on, for up to ten minutes.
    pub async fn watch(&self, collection: &str) -> Result<Watch> {
        let version = version_of(&self.get(&format!("{collection}?limit=1")).await?)?;
        Watch::open(self.client.clone(), format!("{}{collection}", self.server), version).await
    }

    /// A merge patch, as the field manager `manager`.
    pub async fn patch(&self, path: &str, manager: &str, patch: &Value) -> Result<Value> {
        let path = format!("{path}?fieldManager={manager}");
        let answer = self
            .send(Method::PATCH, &path, "application/merge-patch+json", patch.to_string())
            .await?;
        Ok(serde_json::from_str(&answer)?)
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        self.send(Method::DELETE, path, "application/json", String::new()).await.map(drop)
    }

    /// Guesses the plural, and takes an object with no namespace to be cluster-scoped.
    pub fn path_of(object: &Value) -> Result<String> {
        let text = |pointer| {
            object.pointer(pointer).and_then(Value::as_str).with_context(|| format!("no {pointer}"))
        };
        let (version, kind) = (text("/apiVersion")?, text("/kind")?.to_lowercase());
        let root = if version.contains('/') { "apis" } else { "api" };
        let scope = text("/metadata/namespace")
            .map(|namespace| format!("namespaces/{namespace}/"))
            .unwrap_or_default();
        let plural = match kind.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None if kind.ends_with('s') => format!("{kind}es"),
            None => format!("{kind}s"),
        };
        Ok(format!("/{root}/{version}/{scope}{plural}/{}", text("/metadata/name")?))
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: String,
    ) -> Result<String> {
        let request = self.client.request(method, format!("{}{path}", self.server));
        let response = request.header(CONTENT_TYPE, content_type).body(body).send().await?;
        let (status, text) = (response.status(), response.text().await?);
        ensure!(status.is_success(), "{path}: {status}: {text}");
        Ok(text)
    }
}

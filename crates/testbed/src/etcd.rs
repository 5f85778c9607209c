//! The storage behind an API server. An object that is written here keeps its UID, its status and
//! its managed fields, all of which the API server would replace.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::Client;
use serde_json::{Value, json};

/// A client of etcd's JSON gateway.
pub struct Etcd {
    client: Client,
    address: SocketAddr,
}

impl Etcd {
    pub(crate) fn new(address: SocketAddr) -> Result<Self> {
        let client = Client::builder().no_proxy().tls_certs_only([]);
        Ok(Self { client: client.timeout(Duration::from_secs(30)).build()?, address })
    }

    /// Every object with its key. It fails unless the API server stores JSON.
    pub async fn objects(&self) -> Result<Vec<(String, Value)>> {
        let [first, end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
        let answer = self.call("range", &json!({"key": first, "range_end": end})).await?;
        let rows = answer["kvs"].as_array().context("etcd is empty")?;
        let read = |row: &Value| {
            let key = String::from_utf8(decode(&row["key"])?)?;
            let object = serde_json::from_slice(&decode(&row["value"])?)
                .with_context(|| format!("{key} is not stored as JSON"))?;
            Ok((key, object))
        };
        rows.iter().map(read).collect()
    }

    /// Stores JSON, which an API server reads whatever format it writes itself.
    pub async fn put(&self, key: &str, object: &Value) -> Result<()> {
        let [key, value] = [key, &object.to_string()].map(|text| BASE64_STANDARD.encode(text));
        self.call("put", &json!({"key": key, "value": value})).await.map(drop)
    }

    /// The size of all keys and values that were put since etcd started.
    pub async fn written_bytes(&self) -> Result<f64> {
        let request = self.client.get(format!("http://{}/metrics", self.address));
        let metrics = request.send().await?.error_for_status()?.text().await?;
        let name = "etcd_debugging_mvcc_total_put_size_in_bytes ";
        let value = metrics.lines().find_map(|line| line.strip_prefix(name));
        Ok(value.context("etcd has no such metric")?.parse()?)
    }

    async fn call(&self, method: &str, request: &Value) -> Result<Value> {
        let request = self
            .client
            .post(format!("http://{}/v3/kv/{method}", self.address))
            .body(request.to_string());
        Ok(serde_json::from_slice(&request.send().await?.error_for_status()?.bytes().await?)?)
    }
}

fn decode(field: &Value) -> Result<Vec<u8>> {
    Ok(BASE64_STANDARD.decode(field.as_str().context("etcd's answer lacks a field")?)?)
}

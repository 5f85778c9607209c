//! The storage behind an API server. An object that is written here keeps its UID, its status and
//! its managed fields, all of which the API server would replace.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::Client;
use serde_json::{Value, json};

/// A client of etcd's JSON gateway.
pub struct Etcd {
    client: Client,
    address: SocketAddr,
}

/// Every change below `/registry/`, in the order in which etcd stored them.
pub struct EtcdWatch {
    /// etcd's revision when the watch began.
    pub began: u64,
    response: reqwest::Response,
    unread: Vec<u8>,
    events: VecDeque<Value>,
}

/// A key was written or deleted.
pub struct EtcdChange {
    pub key: String,
    /// The revision that created the key. It is 0 for a deletion.
    pub created: u64,
    value: Value,
}

impl EtcdChange {
    /// `None` for a deletion. It fails unless the API server stores JSON.
    pub fn object(&self) -> Result<Option<Value>> {
        if self.created == 0 {
            return Ok(None);
        }
        serde_json::from_slice(&decode(&self.value)?)
            .with_context(|| format!("{} is not stored as JSON", self.key))
    }
}

impl EtcdWatch {
    pub async fn next(&mut self) -> Result<EtcdChange> {
        loop {
            if let Some(mut event) = self.events.pop_front() {
                let row = &mut event["kv"];
                return Ok(EtcdChange {
                    key: String::from_utf8(decode(&row["key"])?)?,
                    created: row["create_revision"].as_str().map_or(Ok(0), str::parse)?,
                    value: row["value"].take(),
                });
            }
            if let Value::Array(events) = self.message().await?["events"].take() {
                self.events = events.into();
            }
        }
    }

    async fn message(&mut self) -> Result<Value> {
        let mut searched = 0;
        while !self.unread[searched..].contains(&b'\n') {
            searched = self.unread.len();
            let chunk = self.response.chunk().await?.context("etcd ended the watch")?;
            self.unread.extend_from_slice(&chunk);
        }
        let rest = self.unread[searched..].iter().take_while(|&&byte| byte != b'\n');
        let end = searched + rest.count();
        let mut message: Value = serde_json::from_slice(&self.unread[..end])?;
        self.unread.drain(..=end);
        let is_alive = message["result"].is_object() && message["result"]["canceled"] != true;
        ensure!(is_alive, "the watch of etcd failed: {message}");
        Ok(message["result"].take())
    }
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

    /// The revision of the last write.
    pub async fn revision(&self) -> Result<u64> {
        let answer = self.call("range", &json!({"key": BASE64_STANDARD.encode("/")})).await?;
        Ok(answer["header"]["revision"].as_str().context("etcd named no revision")?.parse()?)
    }

    /// Stores JSON, which an API server reads whatever format it writes itself.
    pub async fn put(&self, key: &str, object: &Value) -> Result<()> {
        let [key, value] = [key, &object.to_string()].map(|text| BASE64_STANDARD.encode(text));
        self.call("put", &json!({"key": key, "value": value})).await.map(drop)
    }

    /// Removes an object at once, whatever its finalizers.
    pub async fn delete(&self, key: &str) -> Result<()> {
        self.call("deleterange", &json!({"key": BASE64_STANDARD.encode(key)})).await.map(drop)
    }

    /// The changes from now on, for up to a day.
    pub async fn watch(&self) -> Result<EtcdWatch> {
        let [first, end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
        let request = self
            .client
            .post(format!("http://{}/v3/watch", self.address))
            .timeout(Duration::from_hours(24))
            .body(json!({"create_request": {"key": first, "range_end": end}}).to_string());
        let response = request.send().await?.error_for_status()?;
        let mut watch =
            EtcdWatch { began: 0, response, unread: Vec::new(), events: VecDeque::new() };
        let header = watch.message().await?["header"].take();
        watch.began = header["revision"].as_str().context("etcd named no revision")?.parse()?;
        Ok(watch)
    }

    /// The size of the present values whose keys begin with `prefix`.
    pub async fn stored_bytes(&self, prefix: &str) -> Result<usize> {
        let (mut key, end) =
            (prefix.as_bytes().to_vec(), BASE64_STANDARD.encode(format!("{prefix}~")));
        let mut bytes = 0;
        loop {
            let request =
                json!({"key": BASE64_STANDARD.encode(&key), "range_end": end, "limit": 100});
            let answer = self.call("range", &request).await?;
            let Some(page) = answer["kvs"].as_array() else { return Ok(bytes) };
            for entry in page {
                bytes += decode(&entry["value"])?.len();
                key = [decode(&entry["key"])?, vec![0]].concat();
            }
        }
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

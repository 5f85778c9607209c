//! A real S3 server, which checks the signature of each request.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{Port, Process, Scratch, tools};

/// One bucket of `SeaweedFS`. Anyone may write to it, and only the holder of the keys may read it.
pub struct S3Server {
    client: reqwest::Client,
    /// The last is that of the S3 API.
    ports: Vec<Port>,
    _process: Process,
}

impl S3Server {
    pub const BUCKET: &str = "manifests";
    pub const ACCESS_KEY: &str = "reader";
    pub const SECRET_KEY: &str = "hunter2/secret+key";

    pub async fn start() -> Result<Self> {
        let scratch = Scratch::new()?;
        let keys = json!([{"accessKey": Self::ACCESS_KEY, "secretKey": Self::SECRET_KEY}]);
        let identities = json!({"identities": [
            {"name": "anonymous", "actions": ["Write"]},
            {"name": "reader", "credentials": keys, "actions": ["Read", "List"]},
        ]});
        let mut server = Command::new(tools::path("weed")?);
        server.args([
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3",
            "-s3.port.iceberg=0",
        ]);
        server.args([
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=16",
            "-volume.max=16",
            "-volume.minFreeSpace=0",
        ]);
        server.args([
            "-master.electionTimeout=500ms",
            "-master.heartbeatInterval=50ms",
            "-master.peers=none",
        ]);
        server.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
        server.arg(format!(
            "-s3.config={}",
            scratch.write("s3.json", identities.to_string())?.display()
        ));
        let mut ports = Vec::new();
        for service in ["master", "volume", "filer", "s3"] {
            for flag in ["port.grpc", "port"] {
                server.arg(format!(
                    "-{service}.{flag}={}",
                    ports.push_mut(Port::reserve()?).number()
                ));
            }
        }
        let mut process = Process::start(&scratch, "seaweedfs", server)?;
        let client = reqwest::Client::builder().no_proxy().build()?;
        let (filer, s3) = (&ports[5], &ports[7]);
        let is_writable = async || {
            client.post(format!("http://{filer}/buckets/{}/", Self::BUCKET)).send().await?;
            let written =
                client.put(format!("http://{s3}/{}/ready", Self::BUCKET)).body("1").send().await?;
            ensure!(written.status().is_success(), "{}", written.text().await?);
            Ok(())
        };
        process.wait_until(is_writable).await?;
        Ok(Self { client, ports, _process: process })
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}", self.ports[7])
    }

    pub async fn put(&self, key: &str, content: impl Into<Vec<u8>>) -> Result<()> {
        self.client.put(self.url_of(key)).body(content.into()).send().await?.error_for_status()?;
        Ok(())
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        self.client.delete(self.url_of(key)).send().await?.error_for_status()?;
        Ok(())
    }

    fn url_of(&self, key: &str) -> String {
        let key: String = url::form_urlencoded::byte_serialize(key.as_bytes()).collect();
        format!(
            "{}/{}/{}",
            self.endpoint(),
            Self::BUCKET,
            key.replace('+', "%20").replace("%2F", "/")
        )
    }
}

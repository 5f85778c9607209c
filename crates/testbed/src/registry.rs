//! A real OCI registry, and the clients that push to it.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use crate::{Port, Process, Scratch, run, tools};

/// The reference OCI registry, with no TLS.
pub struct Registry {
    process: Process,
    pub scratch: Scratch,
    pub port: Port,
}

impl Registry {
    /// `more` is added to its configuration. Paths in it are relative to `scratch`.
    pub async fn start(scratch: Scratch, more: Value) -> Result<Self> {
        let (port, mut config) = (Port::reserve()?, more);
        config["version"] = "0.1".into();
        config["log"] = json!({"level": "error"});
        config["storage"] =
            json!({"filesystem": {"rootdirectory": scratch.path().join("registry")}});
        config["http"] = json!({"addr": port.to_string()});
        let mut server = Command::new(tools::path("docker-registry")?);
        server.arg("serve").arg(scratch.write("registry.yaml", config.to_string())?);
        let mut process = Process::start(&scratch, "registry", server)?;
        process
            .wait_until(async || {
                Ok(tokio::net::TcpStream::connect(port.address()).await.map(drop)?)
            })
            .await?;
        Ok(Self { process, scratch, port })
    }

    /// Runs a client in `scratch`. `words` are split at spaces, and HOST in them is the registry.
    pub async fn client(&self, program: &str, words: &str) -> Result<String> {
        let mut client = Command::new(tools::path(program)?);
        client
            .args(words.replace("HOST", &self.port.to_string()).split(' '))
            .current_dir(self.scratch.path());
        // The proxy keeps cosign from asking any public service.
        client
            .env("HOME", self.scratch.path())
            .env("COSIGN_PASSWORD", "")
            .env("HTTPS_PROXY", "http://127.0.0.1:0");
        run(client, "").await?.success()
    }

    /// "METHOD path" of each request that Freshet has made.
    pub fn requests(&self) -> Vec<String> {
        let log = self.process.log();
        let lines =
            log.lines().filter(|line| line.contains(r#""freshet/"#) && !line.contains("level="));
        lines.filter_map(|line| Some(line.split('"').nth(1)?.rsplit_once(' ')?.0.into())).collect()
    }

    /// Where it keeps a blob.
    pub fn file_of(&self, hex: &str) -> PathBuf {
        self.scratch
            .path()
            .join(format!("registry/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }
}

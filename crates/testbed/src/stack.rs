//! Redis and one process of each Freshet service.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use freshet_proto::{Endpoint, ServiceUrl};
use freshet_service::dial::Dialer;

use crate::{Port, Process, Redis, Scratch};

/// One process of the `freshet` binary.
pub struct Service {
    pub process: Process,
    /// Unused by the reconciler.
    pub grpc: Port,
    pub admin: Port,
}

impl Service {
    /// `command` is the binary with its subcommand and flags, less those of the listeners.
    pub fn start(name: &str, mut command: Command) -> Result<Self> {
        let (grpc, admin) = (Port::reserve()?, Port::reserve()?);
        command.arg(format!("--admin-listen={admin}"));
        if name != "reconciler" {
            command.arg(format!("--listen={grpc}"));
        }
        Ok(Self { process: Process::start(&Scratch::new()?, name, command)?, grpc, admin })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.grpc)
    }

    /// In plain text, with no token.
    pub fn endpoint(&self) -> Result<Endpoint> {
        Ok(self.url().parse::<ServiceUrl>()?.with_dialer(Dialer::default()))
    }

    /// The status and the body at a path of the admin port.
    pub async fn admin(&self, path: &str) -> Result<(u16, String)> {
        get(&self.admin, path).await
    }

    pub async fn wait_ready(&mut self) -> Result<()> {
        let ready = async || {
            let (status, body) = get(&self.admin, "/readyz").await?;
            ensure!(status == 200, "{body}");
            Ok(())
        };
        self.process.wait_until(ready).await
    }

    /// Kills it first if it runs.
    pub async fn restart(&mut self) -> Result<()> {
        self.process.restart()?;
        self.wait_ready().await
    }
}

async fn get(port: &Port, path: &str) -> Result<(u16, String)> {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(Duration::from_secs(5))
        .build()?;
    let response = client.get(format!("http://{port}{path}")).send().await?;
    Ok((response.status().as_u16(), response.text().await?))
}

/// More flags for each service, and variables for all.
#[derive(Debug, Clone, Default)]
pub struct StackOptions {
    pub cache: Vec<String>,
    pub fetcher: Vec<String>,
    pub reconciler: Vec<String>,
    pub variables: Vec<(String, String)>,
}

impl StackOptions {
    /// For the service `name`, with `own` before its flags.
    pub fn command(&self, binary: &Path, name: &str, own: &[String]) -> Command {
        let more = match name {
            "cache" => &self.cache,
            "fetcher" => &self.fetcher,
            _ => &self.reconciler,
        };
        let mut command = Command::new(binary);
        command.arg(name).args(own).args(more).envs(self.variables.iter().cloned());
        command
    }
}

/// Redis and the three services, each a process.
pub struct Stack {
    pub reconciler: Service,
    pub fetcher: Service,
    pub cache: Service,
    pub redis: Redis,
}

impl Stack {
    pub async fn start(binary: &Path, kubeconfig: &Path, options: &StackOptions) -> Result<Self> {
        let redis = Redis::start().await?;
        let mut cache = Service::start(
            "cache",
            options.command(binary, "cache", &[format!("--redis-url={}", redis.url())]),
        )?;
        cache.wait_ready().await?;

        let cache_url = format!("--cache-url={}", cache.grpc);
        let mut fetcher = Service::start(
            "fetcher",
            options.command(binary, "fetcher", std::slice::from_ref(&cache_url)),
        )?;
        fetcher.wait_ready().await?;

        let mut reconciler = options.command(
            binary,
            "reconciler",
            &[cache_url, format!("--fetcher-url={}", fetcher.grpc)],
        );
        reconciler.env("KUBECONFIG", kubeconfig);
        let mut reconciler = Service::start("reconciler", reconciler)?;
        reconciler.wait_ready().await?;
        Ok(Self { reconciler, fetcher, cache, redis })
    }
}

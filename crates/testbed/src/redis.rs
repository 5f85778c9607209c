//! One Redis server. `group` builds Sentinel and Cluster setups out of several.

mod group;

use std::process::Command;

use anyhow::{Result, ensure};

pub use self::group::{RedisGroup, Topology};
use crate::{Port, Process, Scratch, run, tools};

/// A Redis that saves only when told to, and loads what it saved.
pub struct Redis {
    pub process: Process,
    port: Port,
}

impl Redis {
    pub async fn start() -> Result<Self> {
        Self::start_with("", &[]).await
    }

    /// `program` is `redis-server` or `valkey-server`. The [user](Self::managed_url) `managed` lacks
    /// every command that Redis Cloud refuses, be it only in scripts.
    pub async fn start_managed(program: &str) -> Result<Self> {
        let user = "user managed on >secret ~* &* +@all -@admin -@dangerous -info -role -wait -select \
            -reset -readonly -readwrite -cluster -script|debug\n";
        Self::start_program(program, user, &[]).await
    }

    pub fn managed_url(&self) -> String {
        format!("redis://managed:secret@{}", self.port)
    }

    /// `settings` are lines of its file, which it rewrites as its role changes.
    async fn start_with(settings: &str, flags: &[&str]) -> Result<Self> {
        Self::start_program("redis-server", settings, flags).await
    }

    async fn start_program(program: &str, settings: &str, flags: &[&str]) -> Result<Self> {
        let (port, scratch) = (Port::reserve()?, Scratch::new()?);
        let file = scratch
            .write("redis.conf", format!("bind 127.0.0.1\nport {}\n{settings}", port.number()))?;
        let mut server = Command::new(tools::path(program)?);
        server.arg(file).args(if flags.is_empty() {
            &["--save", "", "--repl-diskless-sync-delay", "0"]
        } else {
            flags
        });
        let mut redis = Self { process: Process::start(&scratch, "redis", server)?, port };
        redis.wait_ready().await?;
        Ok(redis)
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.port)
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// It comes back with what it last saved, or empty.
    pub async fn restart(&mut self) -> Result<()> {
        self.process.restart()?;
        self.wait_ready().await
    }

    /// What `redis-cli` prints for a command.
    pub async fn command(&self, args: &[&str]) -> Result<String> {
        cli(&self.port, args).await
    }

    async fn wait_ready(&mut self) -> Result<()> {
        let ping = async || {
            ensure!(cli(&self.port, &["PING"]).await? == "PONG", "it is loading");
            Ok(())
        };
        self.process.wait_until(ping).await
    }
}

async fn cli(port: &Port, args: &[&str]) -> Result<String> {
    let mut cli = Command::new(tools::path("redis-cli")?);
    cli.args(["-e", "-h", "127.0.0.1", "-p", &port.number().to_string()]).args(args);
    Ok(run(cli, "").await?.success()?.trim().into())
}

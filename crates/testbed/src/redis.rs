use std::process::Command;

use anyhow::{Result, ensure};

use crate::{Port, Process, Scratch, run, tools};

/// A Redis that saves only when told to, and loads what it saved.
pub struct Redis {
    pub process: Process,
    port: Port,
}

impl Redis {
    pub async fn start() -> Result<Self> {
        let port = Port::reserve()?;
        let mut server = Command::new(tools::path("redis-server")?);
        server.args([
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--repl-diskless-sync-delay",
            "0",
            "--port",
        ]);
        server.arg(port.number().to_string());
        let mut redis = Self { process: Process::start(&Scratch::new()?, "redis", server)?, port };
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

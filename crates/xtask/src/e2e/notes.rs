//! Runs the commands that the chart's notes print, word for word.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use freshet_testbed::{Process, Scratch, wait_for};

use super::{path_with_freshet, succeed};

/// A terminal of someone who has a kubeconfig and the notes.
pub struct Terminal {
    scratch: Scratch,
    kubeconfig: PathBuf,
}

/// The indented lines of the paragraph that has `word`.
pub fn commands<'a>(notes: &'a str, word: &str) -> Result<&'a str> {
    let block = notes.split("\n\n").find(|block| block.starts_with("  ") && block.contains(word));
    block.with_context(|| format!("the notes have no command with {word}: {notes}"))
}

impl Terminal {
    pub fn new(kubeconfig: PathBuf) -> Result<Self> {
        Ok(Self { scratch: Scratch::new()?, kubeconfig })
    }

    /// Starts the line of `commands` that ends in `&`, and waits for its port.
    pub async fn forward(&self, commands: &str) -> Result<Process> {
        let line = commands
            .lines()
            .find_map(|line| line.strip_suffix('&'))
            .context("no line ends in &")?;
        let process =
            Process::start(&Scratch::new()?, "port-forward", self.shell(&format!("exec {line}"))?)?;
        let is_open = async || {
            let log = process.log();
            ensure!(log.contains("Forwarding from"), "it says: {log}");
            Ok(())
        };
        wait_for("kubectl port-forward", is_open).await?;
        Ok(process)
    }

    /// What the other lines print.
    pub async fn run(&self, commands: &str) -> Result<String> {
        let lines: Vec<_> = commands.lines().filter(|line| !line.ends_with('&')).collect();
        succeed(self.shell(&lines.join("\n"))?).await
    }

    /// Both, again and again until they succeed.
    pub async fn run_all(&self, commands: &str) -> Result<String> {
        wait_for("the commands of the notes", async || {
            let _forwarding = self.forward(commands).await?;
            self.run(commands).await
        })
        .await
    }

    /// Bash, with the kubeconfig and the programs that the manual uses.
    pub fn shell(&self, script: &str) -> Result<Command> {
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", script]).current_dir(self.scratch.path());
        bash.env("PATH", path_with_freshet(&["kubectl", "grpcurl", "helm"])?)
            .env("KUBECONFIG", &self.kubeconfig)
            .env("HOME", self.scratch.path())
            .env("KUBECACHEDIR", self.scratch.path());
        Ok(bash)
    }
}

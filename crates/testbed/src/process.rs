//! Child processes: servers with a log file, and commands that run to their end.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;

use crate::{Scratch, wait_for};

const RUN_TIMEOUT: Duration = Duration::from_mins(5);
const TAIL_LINES: usize = 40;

/// A server that can be stopped and started again. If a test fails, its log is shown.
pub struct Process {
    name: String,
    command: Command,
    child: Option<Child>,
    log: PathBuf,
    _scratch: Scratch,
}

impl Process {
    pub fn start(scratch: &Scratch, name: &str, mut command: Command) -> Result<Self> {
        let log = scratch.path().join(format!("{name}.log"));
        let file = File::options().create(true).append(true).open(&log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        command.current_dir(scratch.path()).process_group(scratch.group()?);
        isolate(&mut command);
        let mut process =
            Self { name: name.into(), command, child: None, log, _scratch: scratch.clone() };
        process.restart()?;
        Ok(process)
    }

    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        self.child =
            Some(self.command.spawn().with_context(|| format!("cannot start {}", self.name))?);
        Ok(())
    }

    /// Sends SIGKILL, to imitate a crash.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// `name` is as `kill -s` takes it.
    pub fn signal(&self, name: &str) -> Result<()> {
        let id = self.id().context("it is not running")?.to_string();
        let sent =
            Command::new("sh").args(["-c", r#"kill -s "$1" "$2""#, "kill", name, &id]).status()?;
        ensure!(sent.success(), "cannot signal {}", self.name);
        Ok(())
    }

    pub async fn terminate(&mut self) -> Result<ExitStatus> {
        self.signal("TERM")?;
        self.ended().await
    }

    pub async fn ended(&mut self) -> Result<ExitStatus> {
        let mut child = self.child.take().context("it is not running")?;
        wait_for("the process to end", async || child.try_wait()?.context("it still runs")).await
    }

    pub fn id(&self) -> Option<u32> {
        self.child.as_ref().map(Child::id)
    }

    /// The output of the process, across all restarts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Waits for `ready`, but not for a process that has ended.
    pub async fn wait_until(&mut self, mut ready: impl AsyncFnMut() -> Result<()>) -> Result<()> {
        let child = self.child.as_mut().context("it is not running")?;
        let ended = wait_for(&self.name, async || match child.try_wait()? {
            None => ready().await.map(|()| None),
            ended => Ok(ended),
        });
        let ended = ended.await.with_context(|| self.tail())?;
        ensure!(ended.is_none(), "{} ended at its start\n{}", self.name, self.tail());
        Ok(())
    }

    pub fn tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        format!(
            "--- the log of {} ends:\n{}",
            self.name,
            lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
        )
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("{}", self.tail());
        }
    }
}

/// Removes the variables that name the developer's cluster, proxy and collector, unless the command sets them.
fn isolate(command: &mut Command) {
    let own: Vec<_> = command.get_envs().map(|(name, _)| name.to_owned()).collect();
    for (name, _) in std::env::vars_os().filter(|(name, _)| !own.contains(name)) {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.ends_with("_PROXY")
            || ["FRESHET_", "OTEL_", "KUBE", "ETCD"].iter().any(|p| upper.starts_with(p))
        {
            command.env_remove(name);
        }
    }
    if !own.iter().any(|name| name == "KUBECONFIG") {
        command.env("KUBECONFIG", "/nonexistent");
    }
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Standard output, if the command succeeded.
    pub fn success(self) -> Result<String> {
        ensure!(self.code == Some(0), "exit code {:?}: {}{}", self.code, self.stdout, self.stderr);
        Ok(self.stdout)
    }
}

/// Runs a command to its end.
pub async fn run(mut command: Command, input: impl AsRef<[u8]>) -> Result<Output> {
    isolate(&mut command);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = tokio::process::Command::from(command).kill_on_drop(true).spawn()?;
    let mut stdin = child.stdin.take().context("no standard input")?;
    // A command may end without reading.
    let feed = async move { stdin.write_all(input.as_ref()).await.ok() };
    let both = async { tokio::join!(feed, child.wait_with_output()).1 };
    let output =
        tokio::time::timeout(RUN_TIMEOUT, both).await.context("the command did not end")??;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(Output {
        code: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    })
}

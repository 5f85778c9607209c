//! Starts a program in its own folder and process group, and enforces its limits.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::confine;
use super::error::{Error, RunError};
use super::memory::{self, Excess};

const MAX_STDERR_BYTES: usize = 64 << 10;
/// Past this size, the buffer for the output gets its whole limit, so that it is not copied again.
const LARGE_OUTPUT_BYTES: usize = 4 << 20;

/// An executable and its temporary working folder. Dropping this value deletes the folder.
pub struct Program {
    name: &'static str,
    path: PathBuf,
    folder: tempfile::TempDir,
    variables: Vec<(String, String)>,
    timeout: Duration,
    /// In bytes. Set only for a confined program.
    memory_limit: Option<usize>,
    /// The other executables that a confined program may start.
    children: Vec<PathBuf>,
    /// The TCP port that a confined program may connect to.
    port: Option<u16>,
}

impl Program {
    /// Finds `name` on the `PATH` and creates its folder. Each run may take up to `timeout`.
    pub fn find(name: &'static str, timeout: Duration) -> Result<Self, Error> {
        let path = locate(name)?;
        let folder = tempfile::Builder::new()
            .prefix("freshet-")
            .tempdir()
            .map_err(|error| Error::Io(name, error.kind()))?;
        Ok(Self {
            name,
            path,
            folder,
            variables: Vec::new(),
            timeout,
            memory_limit: None,
            children: Vec::new(),
            port: None,
        })
    }

    /// Limits the program to `memory` bytes. If the kernel has Landlock, the program also cannot
    /// use TCP, or files outside its folder.
    ///
    /// All confined programs together get a quarter more than `memory`. To keep that limit, a run
    /// may be killed and started again, so it must be safe to repeat.
    #[must_use]
    pub fn confined(mut self, memory: usize) -> Self {
        self.memory_limit = Some(memory);
        // Without Landlock, a proxy that does not exist keeps Go programs off the network.
        for proxy in ["HTTP_PROXY", "HTTPS_PROXY"] {
            self.set(proxy, "http://127.0.0.1:0");
        }
        // A short run then spends less time collecting garbage. Near the limit it collects as often as it must.
        self.set("GOGC", "200");
        self.set("GOMEMLIMIT", (memory / 2).to_string());
        self
    }

    /// Lets a confined program start the executable `name`, under the same limits. Returns its path.
    pub fn allow_child(&mut self, name: &'static str) -> Result<PathBuf, Error> {
        Ok(self.children.push_mut(locate(name)?).clone())
    }

    /// Lets a confined program connect to this TCP port.
    pub fn allow_port(&mut self, port: u16) {
        self.port = Some(port);
    }

    /// Sets an environment variable for every later run.
    pub fn set(&mut self, variable: &str, value: impl Into<String>) {
        self.variables.push((variable.into(), value.into()));
    }

    /// The working folder, which is also `HOME` and `TMPDIR`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file into the folder, readable by this user only. The caller must make sure that
    /// `path` is relative and has no `..`.
    pub fn write(&self, path: &str, bytes: &[u8]) -> Result<(), Error> {
        use std::os::unix::fs::OpenOptionsExt;
        let path = self.folder().join(path);
        let write = || {
            path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            let mut file = std::fs::File::options()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(&path)?;
            io::Write::write_all(&mut file, bytes)
        };
        write().map_err(|error| Error::Io(self.name, error.kind()))
    }

    /// Runs the program with `input` on standard input, and returns its standard output.
    ///
    /// Dropping the future kills the program and every process that it started.
    pub async fn output(
        &self,
        args: &[impl AsRef<OsStr>],
        input: &[u8],
        max_output: usize,
    ) -> Result<Vec<u8>, RunError> {
        let mut priority = None;
        loop {
            if let Some(output) = self.attempt(args, input, max_output, priority.is_some()).await? {
                return Ok(output);
            }
            tracing::debug!(program = self.name, "running a program again when there is memory");
            priority = Some(memory::priority().await);
        }
    }

    /// `None` if the run was evicted to leave memory for other runs.
    async fn attempt(
        &self,
        args: &[impl AsRef<OsStr>],
        input: &[u8],
        max_output: usize,
        has_priority: bool,
    ) -> Result<Option<Vec<u8>>, RunError> {
        let failed = |error: io::Error| Error::Io(self.name, error.kind());
        let mut command = Command::new(&self.path);
        command.args(args).current_dir(self.folder()).process_group(0).kill_on_drop(true);
        command
            .env_clear()
            .env("HOME", self.folder())
            .env("TMPDIR", self.folder())
            .env("LC_ALL", "C")
            .envs(self.variables.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = match self.memory_limit {
            Some(_) => {
                let programs = [std::slice::from_ref(&self.path), &self.children].concat();
                confine::spawn(command, &programs, self.folder(), self.port)
            }
            None => command.spawn(),
        }
        .map_err(failed)?;
        let excess = memory::watch(child.id(), self.memory_limit, has_priority);
        let mut group = ProcessGroup(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(Error::Io(self.name, io::ErrorKind::BrokenPipe).into());
        };
        // The program may exit without reading its input, so a broken pipe is no error.
        let feed = async move { Ok(stdin.write_all(input).await.is_ok()) };
        let output = async {
            let output = read(stdout, max_output.saturating_add(1)).await.map_err(failed)?;
            if output.len() > max_output {
                Err(Error::TooLarge(self.name, max_output))
            } else {
                Ok(output)
            }
        };
        let errors = async {
            let start = read(&mut stderr, MAX_STDERR_BYTES).await.map_err(failed)?;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink())
                .await
                .map(|_| start)
                .map_err(failed)
        };
        let all = async {
            let (_, output, errors) = tokio::try_join!(feed, output, errors)?;
            let status = child.wait().await.map_err(failed)?;
            // The process id can be reused from now on, so it must not be signalled.
            group.0 = None;
            let errors = String::from_utf8_lossy(&errors)
                .replace(&format!("{}/", self.folder().display()), "");
            if status.success() {
                Ok(output)
            } else {
                Err(RunError::from_status(self.name, status, errors))
            }
        };
        tokio::select! {
            outcome = all => outcome.map(Some),
            excess = excess => match excess {
                Excess::Own => Err(Error::Memory(self.name).into()),
                Excess::Shared => Ok(None),
            },
            () = tokio::time::sleep(self.timeout) => Err(Error::Timeout(self.name, self.timeout).into()),
        }
    }
}

/// Returns the absolute path of the executable `name` on the `PATH`.
pub fn locate(name: &'static str) -> Result<PathBuf, Error> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let found =
        std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    found.and_then(|path| std::path::absolute(path).ok()).ok_or(Error::Missing(name))
}

async fn read(from: impl AsyncRead + Unpin, limit: usize) -> io::Result<Vec<u8>> {
    let (mut from, mut bytes) = (from.take(limit as u64), Vec::new());
    while from.read_buf(&mut bytes).await? > 0 {
        if bytes.len() >= LARGE_OUTPUT_BYTES {
            // The unused part takes no memory. If the system refuses, the buffer grows as usual.
            let _ = bytes.try_reserve_exact(limit - bytes.len());
        }
    }
    Ok(bytes)
}

/// Kills the process group when dropped.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // This fails only if every process has already ended.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

#[cfg(test)]
mod tests {
    use freshet_reason::Reason;

    use super::*;

    async fn bash(program: &Program, script: &str) -> Result<String, RunError> {
        let output = program.output(&["-c", script], b"given", 1000).await?;
        Ok(String::from_utf8(output).unwrap())
    }

    /// The message of a script that fails by itself.
    async fn failure(program: &Program, script: &str) -> String {
        match bash(program, script).await {
            Err(RunError::Failed(exit)) => exit.message(),
            other => panic!("`{script}` did not fail by itself: {other:?}"),
        }
    }

    #[tokio::test]
    async fn a_signal_is_named_and_retried_even_behind_a_wrapper_script() {
        let program = Program::find("bash", Duration::from_mins(1)).unwrap();
        for (script, signal) in [
            ("kill -KILL $$", "9 (SIGKILL)"),
            ("echo working >&2; kill -TERM $$", "15 (SIGTERM)"),
            ("(kill -KILL $BASHPID); exit $?", "9 (SIGKILL)"),
            ("exit 129", "1 (SIGHUP)"),
            ("exit 168", "40"),
        ] {
            let error = bash(&program, script).await.unwrap_err();
            assert_eq!(error.to_string(), format!("bash was killed by signal {signal}"));
            assert_eq!(error.reason(), Reason::ProgramKilled);
            assert!(error.reason().retry().delays().is_some());
        }
    }

    #[tokio::test]
    async fn a_failure_gives_its_stderr_or_else_its_exit_code() {
        let program = Program::find("bash", Duration::from_mins(1)).unwrap();
        for (script, message) in [
            ("echo $PWD/file >&2; exit 1", "file\n"),
            ("echo >&2; exit 3", "exit code 3, with no message"),
            ("exit 128", "exit code 128, with no message"),
            ("exit 255", "exit code 255, with no message"),
            ("echo usage: git >&2; exit 129", "usage: git\n"),
        ] {
            assert_eq!(failure(&program, script).await, message);
        }
    }

    #[tokio::test]
    async fn an_error_does_not_quote_stderr() {
        let program = Program::find("bash", Duration::from_mins(1)).unwrap();
        let error = bash(&program, "echo hunter2 >&2; exit 1").await.unwrap_err();
        assert_eq!(error.to_string(), "bash failed with exit code 1");
        assert!(!format!("{error:?}").contains("hunter2"));
    }

    #[tokio::test]
    async fn a_program_gets_its_input_and_a_clean_environment_and_is_held_to_limits() {
        let program = Program::find("bash", Duration::from_mins(1)).unwrap();
        assert_eq!(bash(&program, "read -r a; printf %s \"$a$CARGO\"").await.unwrap(), "given");
        assert!(matches!(
            bash(&program, "while echo more; do :; done").await,
            Err(RunError::Aborted(Error::TooLarge("bash", 1000)))
        ));
        let impatient = Program::find("bash", Duration::from_millis(50)).unwrap();
        assert!(matches!(
            bash(&impatient, "while :; do :; done").await,
            Err(RunError::Aborted(Error::Timeout(..)))
        ));
        assert!(matches!(Program::find("no-such-program", Duration::ZERO), Err(Error::Missing(_))));
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn runs_that_hold_too_much_together_start_again_and_all_succeed() {
        let confined =
            |_| Program::find("bash", Duration::from_mins(1)).unwrap().confined(32 << 20);
        let programs: Vec<_> = (0..8).map(confined).collect();
        // Each holds its memory until the test lets it end. A second start leaves a file.
        let script = "[ -e first ] && : >again; : >first; printf -v text %6000000s; \
            until [ -e end ]; do :; done; echo done";
        let runs = futures::future::join_all(programs.iter().map(|it| bash(it, script)));
        let end = async {
            while !programs.iter().any(|it| it.folder().join("again").exists()) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            programs.iter().try_for_each(|it| it.write("end", b"")).unwrap();
        };
        let (outputs, _) = tokio::join!(runs, tokio::time::timeout(Duration::from_mins(1), end));
        assert!(outputs.into_iter().all(|output| output.unwrap() == "done\n"));
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_confined_program_reaches_neither_other_files_nor_the_network() {
        let (secret, server) = (
            tempfile::NamedTempFile::new().unwrap(),
            std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
        );
        let scripts = [
            format!(": <{}", secret.path().display()),
            format!(": </dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port()),
        ];
        let find = || Program::find("bash", Duration::from_mins(1)).unwrap();
        let (free, confined) = (find(), find().confined(1 << 30));
        bash(&confined, "echo own >file; : <file").await.unwrap();
        for script in scripts {
            // This needs Landlock, as Linux 6.7 has it.
            let refusal = failure(&confined, &script).await;
            assert!(refusal.contains("Permission denied"), "{refusal}");
            bash(&free, &script).await.unwrap();
        }
    }
}

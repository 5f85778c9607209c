//! Runs another program on what a user gave: in a folder of its own, with a cleared environment, a
//! time limit and an output cap.

mod confine;

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

const MAX_COMPLAINT_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the program {0} is not installed, or not on the PATH")]
    Missing(&'static str),
    #[error("{0} did not end within {1:?}")]
    Timeout(&'static str, Duration),
    #[error("{0} gave more than {1} bytes")]
    TooLarge(&'static str, usize),
    #[error("{0} needs more memory than --max-render-memory")]
    Memory(&'static str),
    /// The kind alone, since the text may have the name of a temporary folder.
    #[error("cannot run {0}: {1}")]
    Io(&'static str, io::ErrorKind),
}

impl Error {
    /// A condition's reason.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Missing(_) => "ProgramMissing",
            Self::Timeout(..) => "Timeout",
            Self::TooLarge(..) | Self::Memory(_) => "LimitExceeded",
            Self::Io(..) => "InternalError",
        }
    }
}

/// A program, and the folder that it works in, which goes with this.
pub struct Program {
    name: &'static str,
    path: PathBuf,
    folder: tempfile::TempDir,
    variables: Vec<(String, String)>,
    timeout: Duration,
    /// The memory of one that is confined.
    confined: Option<usize>,
}

/// What a program that failed wrote to standard error, less the name of its folder.
pub struct Complaint(pub String);

impl Program {
    pub fn find(name: &'static str, timeout: Duration) -> Result<Self, Error> {
        let path = locate(name)?;
        let folder = tempfile::Builder::new()
            .prefix("freshet-")
            .tempdir()
            .map_err(|error| Error::Io(name, error.kind()))?;
        Ok(Self { name, path, folder, variables: Vec::new(), timeout, confined: None })
    }

    /// Keeps it to `memory` bytes and, where the kernel has Landlock, to its folder and off TCP.
    #[must_use]
    pub fn confined(mut self, memory: usize) -> Self {
        self.confined = Some(memory);
        // For a kernel without: Go programs honour these.
        for proxy in ["HTTP_PROXY", "HTTPS_PROXY"] {
            self.set(proxy, "http://127.0.0.1:0");
        }
        self.set("GOMEMLIMIT", (memory / 2).to_string());
        self
    }

    pub fn set(&mut self, variable: &str, value: impl Into<String>) {
        self.variables.push((variable.into(), value.into()));
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file that only this user can read. `path` is relative, and has no `..`.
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

    /// Its standard output. Dropping the future kills it, and all that it has started.
    pub async fn run(
        &self,
        args: &[impl AsRef<OsStr>],
        input: &[u8],
        max_output: usize,
    ) -> Result<Result<Vec<u8>, Complaint>, Error> {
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
        let mut child = match self.confined {
            Some(_) => confine::spawn(command, &self.path, self.folder()),
            None => command.spawn(),
        }
        .map_err(failed)?;
        let outgrown = confine::outgrows(child.id(), self.confined);
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(Error::Io(self.name, io::ErrorKind::BrokenPipe));
        };
        // It may end without reading.
        let feed = async move { Ok(stdin.write_all(input).await.is_ok()) };
        let output = async {
            let output = read(stdout, max_output.saturating_add(1)).await.map_err(failed)?;
            if output.len() > max_output {
                Err(Error::TooLarge(self.name, max_output))
            } else {
                Ok(output)
            }
        };
        let complaint = async {
            let start = read(&mut stderr, MAX_COMPLAINT_BYTES).await.map_err(failed)?;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink())
                .await
                .map(|_| start)
                .map_err(failed)
        };
        let all = async {
            let (_, output, complaint) = tokio::try_join!(feed, output, complaint)?;
            let status = child.wait().await.map_err(failed)?;
            // Its id may be another's from now on.
            group.0 = None;
            let complaint = String::from_utf8_lossy(&complaint)
                .replace(&format!("{}/", self.folder().display()), "");
            Ok(if status.success() { Ok(output) } else { Err(Complaint(complaint)) })
        };
        tokio::select! {
            outcome = all => outcome,
            () = outgrown => Err(Error::Memory(self.name)),
            () = tokio::time::sleep(self.timeout) => Err(Error::Timeout(self.name, self.timeout)),
        }
    }
}

pub fn locate(name: &'static str) -> Result<PathBuf, Error> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let found =
        std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    found.and_then(|path| std::path::absolute(path).ok()).ok_or(Error::Missing(name))
}

async fn read(from: impl AsyncRead + Unpin, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    from.take(limit as u64).read_to_end(&mut bytes).await.map(|_| bytes)
}

struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // It fails only if they have all ended.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn bash(program: &Program, script: &str) -> Result<Result<String, String>, Error> {
        let outcome = program.run(&["-c", script], b"given", 1000).await?;
        Ok(outcome
            .map(|output| String::from_utf8(output).unwrap())
            .map_err(|complaint| complaint.0))
    }

    #[tokio::test]
    async fn it_has_its_input_and_none_of_our_variables_and_is_held_to_its_limits() {
        let program = Program::find("bash", Duration::from_mins(1)).unwrap();
        assert_eq!(
            bash(&program, "read -r a; printf %s \"$a$CARGO\"").await.unwrap().unwrap(),
            "given"
        );
        assert_eq!(
            bash(&program, "echo $PWD/file >&2; exit 1").await.unwrap().unwrap_err(),
            "file\n"
        );
        assert!(matches!(
            bash(&program, "while echo more; do :; done").await,
            Err(Error::TooLarge("bash", 1000))
        ));
        let hurried = Program::find("bash", Duration::from_millis(50)).unwrap();
        assert!(matches!(bash(&hurried, "while :; do :; done").await, Err(Error::Timeout(..))));
        assert!(matches!(Program::find("no-such-program", Duration::ZERO), Err(Error::Missing(_))));
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_confined_one_reaches_neither_other_files_nor_the_network() {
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
        bash(&confined, "echo own >file; : <file").await.unwrap().unwrap();
        for script in scripts {
            let refusal = bash(&confined, &script)
                .await
                .unwrap()
                .expect_err("this test needs Landlock, as Linux 6.7 has it");
            assert!(refusal.contains("Permission denied"), "{refusal}");
            bash(&free, &script).await.unwrap().unwrap();
        }
    }
}

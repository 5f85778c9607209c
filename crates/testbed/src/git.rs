//! A Git repository, served by Git's own `http-backend` and by OpenSSH.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::{Origin, Port, Process, Reply, Request, Scratch, run, tools};

pub struct Repository(Scratch);

impl Repository {
    pub async fn new() -> Result<Self> {
        let repository = Self(Scratch::new()?);
        repository.git("init --quiet --initial-branch=main").await?;
        Ok(repository)
    }

    /// The work tree.
    pub fn path(&self) -> PathBuf {
        self.0.path().into()
    }

    /// `words` are split at spaces.
    pub async fn git(&self, words: &str) -> Result<String> {
        Ok(self.git_with_input(words, "").await?.trim().into())
    }

    /// The whole history as text, from which [`Self::import`] makes the same commits.
    pub async fn export(&self) -> Result<String> {
        self.git_with_input("fast-export --all", "").await
    }

    pub async fn import(&self, history: &str) -> Result<()> {
        self.git_with_input("fast-import --quiet", history).await?;
        self.git("reset --hard").await.map(drop)
    }

    async fn git_with_input(&self, words: &str, input: &str) -> Result<String> {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
            .args(words.split(' '));
        git.current_dir(self.path())
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        run(git, input).await?.success()
    }

    /// Returns the commit.
    pub async fn commit(&self, files: &[(&str, &str)]) -> Result<String> {
        for (name, content) in files {
            self.0.write(name, content)?;
        }
        self.git("add --all").await?;
        self.git("commit --quiet --allow-empty --message=change").await?;
        self.git("rev-parse HEAD").await
    }

    /// Serves the repository at `/app.git`. A request must have exactly this `Authorization` header.
    pub fn serve(&self, origin: &Origin, authorization: Option<&'static str>) {
        self.serve_at(origin, "/app.git", authorization);
    }

    /// As [`Self::serve`], at a path such as `/name.git`. One origin can serve many repositories.
    pub fn serve_at(&self, origin: &Origin, at: &str, authorization: Option<&'static str>) {
        self.serve_if(origin, at, move |header| header == authorization);
    }

    /// As [`Self::serve_at`], for the requests whose `Authorization` header `allows` accepts.
    pub fn serve_if(
        &self,
        origin: &Origin,
        at: &str,
        allows: impl Fn(Option<&str>) -> bool + Clone + Send + Sync + 'static,
    ) {
        for path in ["/info/refs", "/git-upload-pack"] {
            let (root, allows) = (self.path(), allows.clone());
            origin.handle(&format!("{at}{path}"), move |request| {
                if !allows(request.header("authorization")) {
                    return Reply::status(401).header("WWW-Authenticate", "Basic realm=git");
                }
                backend(root.clone(), path, request).unwrap_or_else(|_| Reply::status(500))
            });
        }
    }
}

fn backend(root: PathBuf, path: &str, request: &Request) -> Result<Reply> {
    let mut git = Command::new("git");
    git.arg("http-backend")
        .env("GIT_PROJECT_ROOT", root)
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("PATH_INFO", format!("/.git{path}"));
    git.env("REQUEST_METHOD", if request.body.is_empty() { "GET" } else { "POST" });
    git.env("QUERY_STRING", request.target.split_once('?').map_or("", |(_, query)| query));
    for (variable, header) in [
        ("CONTENT_TYPE", "content-type"),
        ("HTTP_CONTENT_ENCODING", "content-encoding"),
        ("GIT_PROTOCOL", "git-protocol"),
    ] {
        git.env(variable, request.header(header).unwrap_or_default());
    }
    let mut child =
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    child.stdin.take().context("no input")?.write_all(&request.body)?;
    let mut output = child.wait_with_output()?.stdout;
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").context("no headers")?;
    let headers = String::from_utf8_lossy(&output[..end]);
    let kind =
        headers.lines().find_map(|line| line.strip_prefix("Content-Type: ")).context("no type")?;
    let kind = kind.to_owned();
    // A pack can be large, so it is not copied.
    output.drain(..end + 4);
    Ok(Reply::ok(output).header("Content-Type", kind))
}

/// Lets the user `git` in with one key.
pub struct SshServer {
    pub port: Port,
    pub identity: String,
    pub known_hosts: String,
    _process: Process,
}

impl SshServer {
    pub async fn start() -> Result<Self> {
        let (scratch, port) = (Scratch::new()?, Port::reserve()?);
        for name in ["host", "client"] {
            let mut generate = Command::new(tools::path("ssh-keygen")?);
            generate.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(scratch.path().join(name));
            run(generate, "").await?.success()?;
        }
        let (folder, path) = (scratch.path().display(), std::env::var("PATH")?);
        scratch.write("passwd", format!("git:x:1000:1000::{folder}:/bin/sh\n"))?;
        let settings = format!(
            "ListenAddress {port}\nHostKey {folder}/host\nAuthorizedKeysFile client.pub\nStrictModes no\nPidFile none\nPerSourcePenalties no\nSetEnv PATH={path}\n"
        );
        scratch.write("sshd_config", settings)?;
        // In namespaces of its own it has that user, and needs no account of the machine.
        let script = r#"mount --bind passwd /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$0" -D -e -f "$PWD/sshd_config""#;
        let mut server = Command::new("unshare");
        server.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(tools::path("sshd")?);
        let mut process = Process::start(&scratch, "sshd", server)?;
        process
            .wait_until(async || {
                Ok(tokio::net::TcpStream::connect(port.address()).await.map(drop)?)
            })
            .await?;
        let read = |name| std::fs::read_to_string(scratch.path().join(name));
        let known_hosts = format!("[127.0.0.1]:{} {}", port.number(), read("host.pub")?);
        Ok(Self { port, identity: read("client")?, known_hosts, _process: process })
    }
}

//! Runs `git` for one remote. Git connects only to addresses that the address guard has allowed.

use std::ffi::OsStr;
use std::net::IpAddr;
use std::path::Path;

use freshet_proto::OriginUrl;
use freshet_service::program::{self, FailedExit, Program, RunError};
use freshet_service::trace::{Span, SpanKind};
use http::HeaderMap;

use super::command;
use super::remote::Remote;
use crate::error::Error;
use crate::origin::{FetchContext, join_url, namespace_of};
use crate::web::{Access, basic_auth, credential};

pub struct GitClient<'a> {
    context: &'a FetchContext<'a>,
    git: Program,
    remote: Remote,
    /// The URL that is passed to `git`.
    url: String,
}

impl<'a> GitClient<'a> {
    pub async fn open(context: &'a FetchContext<'a>, remote: Remote) -> Result<Self, Error> {
        let token = context.access.authorization().and_then(|it| it.strip_prefix(b"Bearer "));
        let user = credential(context.source, "username").or(remote.https_user());
        // Git servers take a token as a password.
        let access = match token {
            Some(token) => context
                .access
                .with_authorization(&basic_auth(user.unwrap_or(b"x-access-token"), token))?,
            None => context.access.clone(),
        };
        Self::with(context, remote, &access).await
    }

    async fn with(
        context: &'a FetchContext<'a>,
        remote: Remote,
        access: &Access,
    ) -> Result<Self, Error> {
        let mut git = command::program(context.web.args.fetch_timeout)?;
        let mut settings = Vec::new();
        let url = match &remote {
            Remote::Https { url, .. } => {
                settings.extend(https(context, &mut git, url, access).await?);
                url.to_string()
            }
            Remote::Ssh { user, host, port, path } => {
                ssh(context, &mut git, host, *port).await?;
                format!("{user}@origin:{path}")
            }
        };
        command::configure(&mut git, settings);
        Ok(Self { context, git, remote, url })
    }

    pub async fn list(&mut self, flags: &[&str], patterns: &[String]) -> Result<String, Error> {
        let patterns: Vec<_> = patterns.iter().map(String::as_str).collect();
        let limit = self.context.web.args.fetch_timeout;
        // With a repository that does not exist, Git does not search the parent folders for one.
        let listing = self.call(Path::new("none"), "ls-remote", flags, &patterns);
        Ok(String::from_utf8_lossy(&command::within(limit, listing).await?).into())
    }

    /// Fetches the commit of `name` into `clone`, as its `FETCH_HEAD`. The server leaves out the
    /// objects of the commits that the clone has.
    pub async fn fetch(&mut self, clone: &Path, name: &str) -> Result<(), Error> {
        let flags = ["--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules"];
        self.call(clone, "fetch", &flags, &[name]).await.map(drop)
    }

    /// Runs a command against the remote. After a redirect, runs it again at the new URL.
    async fn call(
        &mut self,
        clone: &Path,
        verb: &str,
        flags: &[&str],
        refs: &[&str],
    ) -> Result<Vec<u8>, Error> {
        let span = Span::child(format!("git {verb}")).kind(SpanKind::Client);
        let call = async {
            let mut outcome = self.run(clone, verb, flags, refs).await?;
            if let (Err(exit), Remote::Https { url, .. }) = (&outcome, &self.remote)
                && exit.message().contains("returned error: 30")
            {
                *self = self.follow(url).await?;
                outcome = self.run(clone, verb, flags, refs).await?;
            }
            outcome.map_err(|exit| classify(&exit.message(), exit.code(), self.shown()))
        };
        span.try_run(call, |error| error.reason().as_str()).await
    }

    async fn run(
        &self,
        clone: &Path,
        verb: &str,
        flags: &[&str],
        refs: &[&str],
    ) -> Result<Result<Vec<u8>, FailedExit>, Error> {
        let words = [&[verb], flags, &["--", &self.url], refs].concat();
        let mut args = vec![OsStr::new("--git-dir"), clone.as_os_str()];
        args.extend(words.into_iter().map(OsStr::new));
        split_failure(self.git.output(&args, b"", self.context.web.args.max_download_size).await)
    }

    async fn follow(&self, from: &OriginUrl) -> Result<Self, Error> {
        let probe = join_url(&from.to_string(), "info/refs?service=git-upload-pack")?;
        // A turn for a large answer must end here: this fetch later waits for Git's permits.
        let web = self.context.web.for_fetch(namespace_of(self.context.source));
        let last = web
            .get(&probe, &self.context.access.without_authorization(), HeaderMap::new())
            .await?
            .last
            .to_string();
        let elsewhere = || Error::Redirect {
            url: from.to_string(),
            why: "the target is not a Git repository".into(),
        };
        let to: OriginUrl = last.strip_suffix("/info/refs").ok_or_else(elsewhere)?.parse()?;
        if to.expose().origin() == from.expose().origin() {
            let user = self.remote.https_user().unwrap_or_default().into();
            Self::open(self.context, Remote::Https { url: to, user }).await
        } else {
            let access = self.context.access.for_url(from, &to);
            Self::with(self.context, Remote::Https { url: to, user: Vec::new() }, &access).await
        }
    }

    fn shown(&self) -> String {
        match &self.remote {
            Remote::Https { url, .. } => url.to_string(),
            Remote::Ssh { host, path, .. } => format!("{host}:{path}"),
        }
    }
}

/// Separates a failure of `git` itself, which the caller classifies, from every other error.
fn split_failure(result: Result<Vec<u8>, RunError>) -> Result<Result<Vec<u8>, FailedExit>, Error> {
    match result {
        Err(RunError::Failed(exit)) => Ok(Err(exit)),
        result => Ok(Ok(result?)),
    }
}

async fn https(
    context: &FetchContext<'_>,
    git: &mut Program,
    url: &OriginUrl,
    access: &Access,
) -> Result<Vec<(&'static str, String)>, Error> {
    let mut settings = Vec::new();
    if context.web.uses_proxy(url, access).await? {
        let proxy = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
        settings.extend(proxy.map(|proxy| ("http.proxy", proxy)));
    } else if let Some(host) = url.expose().domain() {
        let bracketed = |address: &IpAddr| {
            if address.is_ipv6() { format!("[{address}]") } else { address.to_string() }
        };
        let addresses: Vec<_> =
            context.web.addresses(host, access).await?.iter().map(bracketed).collect();
        settings.push((
            "http.curloptResolve",
            format!("{host}:{}:{}", url.expose().port().unwrap_or(443), addresses.join(",")),
        ));
    }
    if let Some(header) = access.authorization() {
        settings.push((
            "http.extraHeader",
            format!("Authorization: {}", String::from_utf8_lossy(header)),
        ));
    }
    let (authorities, identity) = access.certificates();
    for (key, pem) in
        [("http.sslCAInfo", authorities), ("http.sslCert", identity), ("http.sslKey", identity)]
    {
        if let Some(pem) = pem {
            git.write(key, pem)?;
            settings.push((key, git.folder().join(key).display().to_string()));
        }
    }
    Ok(settings)
}

/// Writes an SSH configuration that pins the connection to an allowed address. The URL's host is
/// then only a placeholder.
async fn ssh(
    context: &FetchContext<'_>,
    git: &mut Program,
    host: &str,
    port: u16,
) -> Result<(), Error> {
    program::locate("ssh")?;
    for key in ["identity", "known_hosts"] {
        let text = credential(context.source, key)
            .ok_or(Error::Credentials("needs identity and known_hosts for SSH"))?;
        git.write(
            key,
            format!("{}\n", String::from_utf8_lossy(text).replace('\r', "")).as_bytes(),
        )?;
    }
    let addresses = context.web.addresses(host, &context.access).await?;
    let address = addresses.iter().min().ok_or_else(|| Error::Unreachable {
        url: host.into(),
        cause: "the host name resolves to no address".into(),
    })?;
    let (alias, folder) =
        (if port == 22 { host.into() } else { format!("[{host}]:{port}") }, git.folder().display());
    let config = format!(
        "HostName {address}\nPort {port}\nHostKeyAlias {alias}\nStrictHostKeyChecking yes\nCheckHostIP no\nUpdateHostKeys no\n\
         UserKnownHostsFile \"{folder}/known_hosts\"\nGlobalKnownHostsFile /dev/null\nIdentityFile \"{folder}/identity\"\n\
         IdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\nConnectTimeout 10\n"
    );
    git.write("ssh_config", config.as_bytes())?;
    git.set("GIT_SSH_COMMAND", r#"ssh -F "$HOME/ssh_config""#);
    Ok(())
}

/// Turns Git's standard error into Freshet's own message, because the server controls part of that
/// text.
fn classify(stderr: &str, code: i32, url: String) -> Error {
    let says = |words: &[&str]| words.iter().any(|words| stderr.to_lowercase().contains(words));
    if let Some(signal) = signal_of_child(stderr) {
        Error::GitChildKilled(signal)
    } else if stderr.lines().any(|line| line.starts_with("fatal: ") && is_disk_full(line)) {
        Error::Disk(std::io::ErrorKind::StorageFull)
    } else if says(&["host key verification failed"]) {
        Error::Tls { url, cause: "the server's SSH host key is not in known_hosts".into() }
    } else if says(&["load key"]) {
        Error::Credentials("has an identity that is not a private key, or that needs a passphrase")
    } else if says(&[
        "could not read username",
        "authentication failed",
        "permission denied",
        "returned error: 401",
        "returned error: 403",
    ]) {
        Error::Denied(format!(
            "{url} rejected the credentials, or requires credentials; check source.secretRef"
        ))
    } else if says(&["returned error: 429"]) {
        Error::Status { url, status: http::StatusCode::TOO_MANY_REQUESTS, retry_after: None }
    } else if says(&["certificate", "ssl"]) {
        Error::Tls {
            url,
            cause: "the server's certificate is not trusted; \
                put its CA in the key ca.crt of the Secret of secretRef"
                .into(),
        }
    } else if says(&["not our ref", "unadvertised object", "couldn't find remote ref"]) {
        Error::Missing(format!(
            "{url} does not have that commit, or does not allow fetching a commit by its id"
        ))
    } else if says(&["not found", "does not appear to be a git repository"]) {
        Error::Missing(format!(
            "{url} is not a Git repository, or the credentials have no access to it"
        ))
    } else if says(&["connect", "timed out", "could not resolve"]) {
        Error::Unreachable { url, cause: "the connection failed".into() }
    } else {
        Error::Protocol(format!(
            "git failed on {url} with exit code {code}; run git ls-remote with that URL to see why"
        ))
    }
}

fn is_disk_full(line: &str) -> bool {
    !line.contains("remote error") && line.ends_with("No space left on device")
}

/// Git exits with 128 when a signal ends one of its helpers, such as `index-pack`. Lines from the
/// server begin with `remote:`, and do not count.
fn signal_of_child(stderr: &str) -> Option<u8> {
    let mut own_lines = stderr.lines().filter_map(|line| line.strip_prefix("error: "));
    own_lines.find_map(|line| line.rsplit_once(" died of signal ")?.1.parse().ok())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use freshet_reason::Reason;

    use super::*;

    #[tokio::test]
    async fn a_killed_git_is_not_blamed_on_the_origin() {
        let program = Program::find("bash", Duration::from_mins(1)).unwrap();
        let killed = program.output(&["-c", "kill -KILL $$"], b"", 100).await;
        let error = split_failure(killed).unwrap_err();
        assert_eq!(error.reason(), Reason::ProgramKilled);
        assert_eq!(error.to_string(), "bash was killed by signal 9 (SIGKILL)");
    }

    #[test]
    fn a_killed_helper_of_git_is_told_from_a_killed_process_of_the_server() {
        let error = |stderr| classify(stderr, 128, "https://a.test/b".into());
        let local = error("error: index-pack died of signal 9\nfatal: index-pack failed\n");
        assert_eq!(local.reason(), Reason::ProgramKilled);
        assert!(local.to_string().ends_with("killed by signal 9"));
        let remote = error("remote: error: pack-objects died of signal 9\n");
        assert_eq!(remote.reason(), Reason::OriginError);
        assert!(remote.to_string().contains("exit code 128"));
    }
}

//! The pinned programs, installed from conda-forge on first use.

use std::env;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

/// A package, its version, and the programs that are used of it.
const PINS: [(&str, &str, &[&str]); 22] = [
    ("actionlint", "1.7.12", &["actionlint"]),
    ("age", "1.3.1", &["age-keygen"]),
    ("buf", "1.66.0", &["buf"]),
    ("cargo-deny", "0.19.0", &["cargo-deny"]),
    ("coredns", "1.8.4", &["coredns"]),
    ("cosign", "3.0.4", &["cosign"]),
    ("docker-compose", "2.40.1", &["docker-compose"]),
    ("etcd", "3.4.16", &["etcd", "etcdctl"]),
    ("go-sops", "3.13.1", &["sops"]),
    ("grpcurl", "1.9.3", &["grpcurl"]),
    ("jaeger", "1.31.0", &["jaeger-all-in-one"]),
    ("kubernetes-client", "1.34.3", &["kubectl"]),
    ("kubernetes-helm", "4.2.0", &["helm"]),
    (
        "kubernetes-server",
        "1.34.3",
        &["kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler", "kubelet"],
    ),
    ("kustomize", "5.8.1", &["kustomize"]),
    ("openssh", "10.5p1", &["sshd", "ssh-keygen"]),
    ("openssl", "3.5.4", &["openssl"]),
    ("oras", "1.2.3", &["oras"]),
    ("redis-server", "8.8.0", &["redis-server", "redis-cli"]),
    ("seaweedfs", "4.18", &["weed"]),
    ("shellcheck", "0.11.0", &["shellcheck"]),
    ("valkey-server", "9.1.0", &["valkey-server"]),
];
/// Programs that conda-forge lacks, each with the Debian packages that may have it.
const DEBIAN: [(&str, &[&str]); 2] =
    [("docker-registry", &["docker-registry"]), ("promtool", &["promtool", "prometheus"])];
const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];

/// The path of `program`: in `FRESHET_TOOLS` if that is set, else in the cache folder. One that
/// is not pinned comes from the `PATH`, or else from Debian.
pub fn path(program: &str) -> Result<PathBuf> {
    let Some((package, version, _)) = PINS.iter().find(|pin| pin.2.contains(&program)) else {
        return on_path(program).or_else(|missing| unpack(program)?.ok_or(missing));
    };
    if let Some(folder) = variable("FRESHET_TOOLS") {
        let found = [folder.join(program), folder.join("bin").join(program)]
            .into_iter()
            .find(|path| path.is_file());
        let found = found
            .with_context(|| format!("FRESHET_TOOLS ({}) has no {program}", folder.display()))?;
        return Ok(std::path::absolute(found)?);
    }
    Ok(install(&folder()?, package, version)?.join("bin").join(program))
}

/// The `PATH`, after the folders of `programs`.
pub fn search_path(programs: &[&str]) -> Result<String> {
    let own = programs
        .iter()
        .map(|program| Ok(path(program)?.with_file_name("")))
        .collect::<Result<Vec<_>>>()?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths(own.into_iter().chain(env::split_paths(&inherited)))?
        .to_string_lossy()
        .into())
}

fn folder() -> Result<PathBuf> {
    let caches = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(caches.context("there is no home folder: set FRESHET_TOOLS")?.join("freshet/tools"))
}

/// From Debian's package, which is not installed, since that would start a server.
fn unpack(program: &str) -> Result<Option<PathBuf>> {
    let Some((_, packages)) = DEBIAN.iter().find(|known| known.0 == program) else {
        return Ok(None);
    };
    let (tools, script) =
        (folder()?, r#"apt-get download -qq "$1" && dpkg-deb --extract ./*.deb ."#);
    fs::create_dir_all(&tools)?;
    for package in packages.iter().take_while(|_| !tools.join(program).exists()) {
        let work = tempfile::tempdir_in(&tools)?;
        if Command::new("sh")
            .args(["-c", script, "sh", package])
            .current_dir(&work)
            .output()?
            .status
            .success()
        {
            fs::rename(work.path().join("usr/bin").join(program), tools.join(program))?;
        }
    }
    Ok(Some(tools.join(program)).filter(|path| path.exists()))
}

fn on_path(program: &str) -> Result<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found =
        env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file());
    found.with_context(|| {
        format!("{program} is not on the PATH; docs/development.md names its package")
    })
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// A folder for each package, so that a new pin installs that one alone.
fn install(tools: &Path, package: &str, version: &str) -> Result<PathBuf> {
    let prefix = tools.join(format!("{package}-{version}"));
    let done = prefix.join(".installed");
    if done.exists() {
        return Ok(prefix);
    }
    fs::create_dir_all(tools)?;
    let lock = File::create(tools.join(".lock"))?;
    lock.lock()?;
    if done.exists() {
        return Ok(prefix);
    }
    if prefix.exists() {
        fs::remove_dir_all(&prefix).context("cannot clear an unfinished installation")?;
    }
    for installer in INSTALLERS {
        let mut create = Command::new(installer);
        create.args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ]);
        let output = match create.arg(&prefix).arg(format!("{package}={version}")).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            output => output?,
        };
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "{installer} could not install {package} {version}: {complaint}"
        );
        File::create(done)?;
        // Past the test harness's capture, to explain the wait.
        writeln!(std::io::stderr(), "installed {package} {version} into {}", tools.display())?;
        return Ok(prefix);
    }
    let programs: Vec<_> = PINS.iter().flat_map(|pin| pin.2.iter().copied()).collect();
    bail!(
        "install micromamba, mamba or conda, or set FRESHET_TOOLS to a folder with {}",
        programs.join(", ")
    )
}

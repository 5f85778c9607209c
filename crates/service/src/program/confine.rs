//! Confines a program: Landlock limits its files and network, and polling limits its memory.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::process::{Child, Command};

const MEMORY_CHECK: Duration = Duration::from_millis(20);

/// Returns once process `id`, or a process that it has started, holds more than `limit` bytes.
///
/// This polls, because no rlimit stops a single large allocation in a Go program.
pub async fn exceeds_memory(id: Option<u32>, limit: Option<usize>) {
    let Some((id, limit)) = id.zip(limit) else { return std::future::pending().await };
    while !family_of(id).into_iter().filter_map(held_kibibytes).any(|held| held > limit / 1024) {
        tokio::time::sleep(MEMORY_CHECK).await;
    }
}

fn held_kibibytes(id: u32) -> Option<usize> {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse().ok()
}

/// Process `id`, and the children of each of its threads.
fn family_of(id: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|it| std::fs::read_to_string(it.path().join("children")).ok());
    let children = lists.collect::<Vec<_>>().join(" ");
    children.split_whitespace().filter_map(|child| child.parse().ok()).chain([id]).collect()
}

/// Starts the program from a new thread, because Landlock restricts the calling thread for good.
#[cfg(target_os = "linux")]
pub fn spawn(
    mut command: Command,
    programs: &[PathBuf],
    folder: &Path,
    port: Option<u16>,
) -> io::Result<Child> {
    let runtime = tokio::runtime::Handle::current();
    let start = || {
        let _runtime = runtime.enter();
        restrict(programs, folder, port).map_err(io::Error::other)?;
        command.spawn()
    };
    std::thread::scope(|scope| scope.spawn(start).join()).map_err(|_| io::ErrorKind::Other)?
}

#[cfg(target_os = "linux")]
fn restrict(
    programs: &[PathBuf],
    folder: &Path,
    port: Option<u16>,
) -> Result<(), landlock::RulesetError> {
    use landlock::{
        ABI, Access, AccessFs, AccessNet, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr,
        RulesetStatus, Scope, path_beneath_rules,
    };

    const ABI: ABI = ABI::V6;
    static WARNING: std::sync::Once = std::sync::Once::new();
    let libraries =
        ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/usr/share/zoneinfo"]
            .map(Path::new);
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(ABI))?
        .handle_access(AccessNet::from_all(ABI))?
        .scope(Scope::from_all(ABI))?
        .create()?
        .add_rules(path_beneath_rules(
            libraries.into_iter().chain(programs.iter().map(PathBuf::as_path)),
            AccessFs::from_read(ABI),
        ))?
        .add_rules(path_beneath_rules(
            [folder, Path::new("/dev/null")],
            AccessFs::from_all(ABI) & !AccessFs::Execute,
        ))?
        .add_rules(port.map(|port| {
            Ok::<_, landlock::RulesetError>(NetPort::new(port, AccessNet::ConnectTcp))
        }))?
        .restrict_self()?;
    if status.ruleset == RulesetStatus::NotEnforced {
        WARNING.call_once(|| {
            tracing::warn!(
                "this kernel has no Landlock, so Helm and kustomize run without the Landlock \
                 sandbox"
            );
        });
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn spawn(mut command: Command, _: &[PathBuf], _: &Path, _: Option<u16>) -> io::Result<Child> {
    command.spawn()
}

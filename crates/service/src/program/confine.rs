//! Confines a program: Landlock limits its files and network.

use std::io;
use std::path::{Path, PathBuf};

use tokio::process::{Child, Command};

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

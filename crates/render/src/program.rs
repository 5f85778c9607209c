//! Runs Helm and kustomize, and other work that would block the async runtime.
//!
//! A program works on a copy of the source's files, in a temporary folder, and is confined to that
//! folder. A program that exits with an error has refused its input, and would refuse it again. Any
//! other failure, such as a signal or a timeout, keeps its own reason, and so its own retry rule.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::sync::Arc;

use bytes::Bytes;
use freshet_manifest::Tree;
use freshet_reason::{Fault, Reason};
use freshet_service::program::{Program, RunError};

use crate::limits::LimitArgs;

/// Finds the program `name`, and copies the files of `folders` to `source/` in its working folder.
pub async fn prepare(
    name: &'static str,
    tree: &Arc<Tree>,
    folders: BTreeSet<String>,
    args: &LimitArgs,
) -> Result<Program, Fault> {
    let program = Program::find(name, args.render_timeout)?.confined(args.max_render_memory);
    let tree = tree.clone();
    blocking(move || {
        let mut files = folders.iter().flat_map(|folder| tree.files_under(folder));
        files.try_for_each(|(path, bytes)| program.write(&format!("source/{path}"), bytes))?;
        Ok(program)
    })
    .await
}

/// Runs the program, and returns its standard output. If the program refuses its input, `refused`
/// makes the fault from the program's standard error.
pub async fn run(
    program: &Program,
    arguments: &[impl AsRef<OsStr>],
    input: &[u8],
    limits: &LimitArgs,
    refused: impl FnOnce(&str) -> Fault,
) -> Result<Bytes, Fault> {
    match program.output(arguments, input, limits.unpack.max_unpacked_size).await {
        Ok(output) => Ok(output.into()),
        Err(RunError::Failed(exit)) => Err(refused(&exit.message())),
        Err(error) => Err(error.into()),
    }
}

/// Runs `work` on a thread that may block.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.map_err(|_| panicked())?
}

/// The fault for a panic. It leaves out the panic's message, which might quote a secret.
pub fn panicked() -> Fault {
    let message =
        "the reconciler had an internal error on this content; please report this as a bug";
    Fault::new(Reason::InternalError, message)
}

/// The error in a program's standard error: on one line, and without the warnings before it.
pub fn error_line(stderr: &str) -> String {
    let error = stderr
        .split_once("Error: ")
        .map_or(stderr, |(_, error)| error)
        .split("\nUse --debug")
        .next()
        .unwrap_or_default();
    error.split_whitespace().collect::<Vec<_>>().join(" ").replace("source/", "")
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::testing::default_limits;

    async fn fault_of(script: &str, timeout: Duration) -> Fault {
        let bash = Program::find("bash", timeout).unwrap();
        let refused = |stderr: &str| Fault::new(Reason::HelmFailed, error_line(stderr));
        run(&bash, &["-c", script], b"", &default_limits(), refused).await.unwrap_err()
    }

    #[tokio::test]
    async fn a_program_that_was_killed_or_too_slow_is_tried_again() {
        let killed = fault_of("kill -KILL $$", Duration::from_mins(1)).await;
        assert_eq!(killed.reason, Reason::ProgramKilled);
        assert!(killed.message.contains("SIGKILL"), "{killed}");
        let slow = fault_of("while :; do :; done", Duration::from_millis(20)).await;
        assert_eq!(slow.reason, Reason::Timeout);
        assert!([killed, slow].iter().all(|fault| fault.reason.retry().delays().is_some()));
    }

    #[tokio::test]
    async fn a_program_that_refuses_its_input_gives_its_error_on_one_line() {
        let script = r"printf 'warning\nError: source/a.yaml:\n  bad\nUse --debug' >&2; exit 1";
        let fault = fault_of(script, Duration::from_mins(1)).await;
        assert_eq!(fault, Fault::new(Reason::HelmFailed, "a.yaml: bad"));
    }
}

//! What `freshet` does as process 1 of a container.
//!
//! Process 1 inherits every process whose parent has died, such as the helpers of a `git` that was
//! killed, and must reap them. A process that reaps any child would also take the exit status of the
//! children that it runs itself. So process 1 runs the command in a child, and only passes signals
//! on, reaps, and exits as that child does.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use rustix::termios::{tcgetpgrp, tcsetpgrp};
use tokio::signal::unix::{SignalKind, signal};

/// A shell reports the end by a signal as this number plus the signal's.
const SIGNAL_BASE: i32 = 128;

pub fn is_process_one() -> bool {
    std::process::id() == 1
}

/// Runs this process's command in a child, and returns the child's exit code.
#[tokio::main(flavor = "current_thread")]
pub async fn supervise() -> Result<ExitCode> {
    let mut ended = signal(SignalKind::child())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let child = start().context("cannot start the command from process 1")?;
    loop {
        let received = tokio::select! {
            _ = terminate.recv() => Signal::TERM,
            _ = interrupt.recv() => Signal::INT,
            _ = ended.recv() => match reap(child) {
                Some(code) => return Ok(code),
                None => continue,
            },
        };
        // The child has not been reaped, so the id is still the child's.
        kill_process(child, received)?;
    }
}

/// The child gets its own process group. A signal to a shared group, such as Ctrl-C, would reach
/// the child twice, and a second signal ends the drain.
fn start() -> Result<Pid> {
    let mut words = std::env::args_os();
    let name = words.next().unwrap_or_default();
    let mut command = Command::new(std::env::current_exe().unwrap_or_else(|_| name.clone().into()));
    command.arg0(name).args(words);
    let terminal = File::open("/dev/tty").ok();
    // A terminal that belongs to a group outside the container could not be handed back.
    if terminal.as_ref().is_some_and(|terminal| tcgetpgrp(terminal) != Ok(Pid::INIT)) {
        return Ok(Pid::from_child(&command.spawn()?));
    }
    let child = Pid::from_child(&command.process_group(0).spawn()?);
    // This fails if the child has ended already.
    if terminal.is_some_and(|terminal| tcsetpgrp(terminal, child).is_ok()) {
        // The child was stopped if it read from the terminal before it had the terminal.
        kill_process(child, Signal::CONT)?;
    }
    Ok(child)
}

/// Reaps every process that has ended. Returns the exit code of `child` if it is among them.
fn reap(child: Pid) -> Option<ExitCode> {
    let mut ended = std::iter::from_fn(|| wait(WaitOptions::NOHANG).ok().flatten());
    let (_, status) = ended.find(|(id, _)| *id == child)?;
    let code = status.exit_status().or(status.terminating_signal().map(|it| SIGNAL_BASE + it));
    Some(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

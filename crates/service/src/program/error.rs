//! The ways in which running a program can fail.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;
use std::{fmt, io};

use freshet_reason::{Fault, Reason};
use rustix::process::Signal;

/// A shell exits with this code plus `n` when signal `n` ended its last command.
const SHELL_SIGNAL_BASE: i32 = 128;
const LAST_SIGNAL: i32 = 64;

/// Why Freshet could not start a program, or stopped it. The first field is the program's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The program is not on the `PATH`.
    #[error("the program {0} is not installed, or not on the PATH")]
    Missing(&'static str),
    /// The program ran for longer than this.
    #[error("{0} did not finish within {1:?}")]
    Timeout(&'static str, Duration),
    /// The program wrote more than this many bytes to standard output.
    #[error("{0} produced more than {1} bytes of output")]
    TooLarge(&'static str, usize),
    /// A confined program went over its memory limit.
    #[error("{0} needs more memory than --max-render-memory")]
    Memory(&'static str),
    /// A system call failed. Only the kind is kept: the text may name the temporary folder, and
    /// would then differ at every try.
    #[error("cannot run {0}: {1}")]
    Io(&'static str, io::ErrorKind),
}

impl Error {
    pub(crate) fn category(&self) -> Reason {
        match self {
            Self::Missing(_) => Reason::ProgramMissing,
            Self::Timeout(..) => Reason::Timeout,
            Self::TooLarge(..) | Self::Memory(_) => Reason::LimitExceeded,
            Self::Io(..) => Reason::InternalError,
        }
    }
}

/// Why a run gave no output. The message never quotes what the program wrote.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// Freshet could not start the program, or stopped the program at a limit.
    #[error(transparent)]
    Aborted(#[from] Error),
    /// A signal that Freshet did not send ended the program, as from the OOM killer. The input is
    /// not at fault, so the work is worth another try.
    #[error("{program} was killed by signal {signal}{}", signal_suffix(*.signal))]
    #[non_exhaustive]
    Killed {
        /// The name of the program.
        program: &'static str,
        /// The number of the signal.
        signal: i32,
    },
    /// The program exited with an error, usually because it refuses its input.
    #[error("{} failed with exit code {}", .0.program, .0.code)]
    Failed(FailedExit),
}

impl RunError {
    /// Classifies an exit status other than success.
    pub(super) fn from_status(program: &'static str, status: ExitStatus, stderr: String) -> Self {
        let code = status.code().unwrap_or_default();
        // Git exits with 129 when it does not know a flag. That is not SIGHUP.
        let is_usage_error = code == SHELL_SIGNAL_BASE + 1 && stderr.contains("usage:");
        let from_wrapper = Some(code - SHELL_SIGNAL_BASE)
            .filter(|signal| (1..=LAST_SIGNAL).contains(signal) && !is_usage_error);
        match status.signal().or(from_wrapper) {
            Some(signal) => Self::Killed { program, signal },
            None => Self::Failed(FailedExit { program, code, stderr }),
        }
    }

    /// The reason to report. Only the caller knows what [`Self::Failed`] means for its program. If
    /// the caller does not handle that variant, it counts as an internal error.
    pub fn reason(&self) -> Reason {
        match self {
            Self::Aborted(error) => error.category(),
            Self::Killed { .. } => Reason::ProgramKilled,
            Self::Failed(_) => Reason::InternalError,
        }
    }
}

impl From<RunError> for Fault {
    fn from(error: RunError) -> Self {
        Self::new(error.reason(), error.to_string())
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        RunError::from(error).into()
    }
}

/// The exit code and the standard error of a program that failed by itself.
pub struct FailedExit {
    program: &'static str,
    code: i32,
    pub(crate) stderr: String,
}

impl FailedExit {
    /// The exit code.
    pub fn code(&self) -> i32 {
        self.code
    }

    /// What the program wrote to standard error, or its exit code if it wrote nothing.
    ///
    /// The text may quote the program's input. Redact secrets before showing it.
    pub fn message(&self) -> String {
        if self.stderr.trim().is_empty() {
            format!("exit code {}, with no message", self.code)
        } else {
            self.stderr.clone()
        }
    }
}

/// Leaves out standard error, which may quote a secret.
impl fmt::Debug for FailedExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FailedExit")
            .field("program", &self.program)
            .field("code", &self.code)
            .finish_non_exhaustive()
    }
}

/// ` (SIGKILL)` for 9. Empty for a signal that rarely ends a program.
fn signal_suffix(number: i32) -> String {
    let names = [
        (Signal::HUP, "HUP"),
        (Signal::INT, "INT"),
        (Signal::QUIT, "QUIT"),
        (Signal::ILL, "ILL"),
        (Signal::TRAP, "TRAP"),
        (Signal::ABORT, "ABRT"),
        (Signal::BUS, "BUS"),
        (Signal::FPE, "FPE"),
        (Signal::KILL, "KILL"),
        (Signal::USR1, "USR1"),
        (Signal::SEGV, "SEGV"),
        (Signal::USR2, "USR2"),
        (Signal::PIPE, "PIPE"),
        (Signal::ALARM, "ALRM"),
        (Signal::TERM, "TERM"),
        (Signal::XCPU, "XCPU"),
        (Signal::XFSZ, "XFSZ"),
        (Signal::SYS, "SYS"),
    ];
    let known = names.into_iter().find(|(signal, _)| signal.as_raw() == number);
    known.map(|(_, name)| format!(" (SIG{name})")).unwrap_or_default()
}

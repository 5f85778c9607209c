//! Exit codes.
//!
//! An error ends the process with [`FAILURE`], unless it is an [`Exit`] with another code. For wrong
//! usage, clap exits with 2.

/// Any error that has no code of its own.
pub const FAILURE: u8 = 1;
/// `freshet diff` found a difference.
pub const DIFFERENT: u8 = 1;
/// `freshet diff` failed. As with `kubectl diff`, the code is 2 because 1 means a difference.
pub const DIFF_FAILED: u8 = 2;
/// `freshet health` found an object that is not healthy.
pub const UNHEALTHY: u8 = 1;
/// `freshet health` could not judge its input.
pub const NOT_JUDGED: u8 = 2;
/// The revision that a command waited for needs an approval, or a window that opens too late.
pub const AWAITS_APPROVAL: u8 = 3;
/// SIGINT ended a render. A shell reports the same code for a process that the signal kills.
pub const INTERRUPTED: u8 = 130;
/// SIGTERM ended a render.
pub const TERMINATED: u8 = 143;

/// An error that says how the process exits.
#[derive(Debug, thiserror::Error)]
#[error("exit code {code}")]
pub struct Exit {
    /// The exit code.
    pub code: u8,
    /// What to print. `None` if the command has already printed everything.
    pub error: Option<anyhow::Error>,
}

impl Exit {
    /// Exits with `code`, and prints nothing more.
    pub fn silent(code: u8) -> Self {
        Self { code, error: None }
    }

    /// Prints `error`, and exits with `code`.
    pub fn with_error(code: u8, error: impl Into<anyhow::Error>) -> Self {
        Self { code, error: Some(error.into()) }
    }

    /// How to exit after a command has returned `error`.
    pub fn of(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::with_error(FAILURE, error))
    }
}

//! Exit codes. clap gives 2 for wrong usage, and any other error is 1.

pub const DIFFERENT: u8 = 1;
/// As with kubectl diff, whose 1 is taken.
pub const DIFF_FAILED: u8 = 2;
pub const AWAITS_APPROVAL: u8 = 3;

/// An end with a code of its own, and with an error unless all is said.
#[derive(Debug, thiserror::Error)]
#[error("exit code {0}")]
pub struct Exit(pub u8, pub Option<anyhow::Error>);

//! Runs Helm, kustomize, sops or Git on input from a user.
//!
//! A [`Program`] has a temporary folder of its own, a cleared environment, a time limit and a limit
//! on its output. Write the input files, then call [`Program::output`]. A [`RunError`] tells three
//! cases apart: Freshet stopped the program, something else killed it, or it failed by itself.

mod confine;
mod error;
mod memory;
mod runner;

pub use self::error::{Error, FailedExit, RunError};
pub use self::runner::{Program, locate};
#[allow(deprecated)]
pub use crate::compat::Complaint;

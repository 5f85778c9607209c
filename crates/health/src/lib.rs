//! Whether a live object has reached the state that its spec asks for. No I/O.
//!
//! - [`Health::of`] judges an object by Freshet's own rules.
//! - [`expression`] has the rules that users write.
//! - [`pod`] says why the pods of a workload are not ready.
//! - [`has_rolled_out`] says whether a workload still has pods of an earlier template.

#![warn(missing_docs)]

mod builtin;
mod custom;
pub mod expression;
mod health;
mod inconclusive;
mod judge;
mod object;
pub mod pod;
mod rollout;
#[cfg(test)]
mod testing;

pub use builtin::{is_builtin, job_has_finished};
pub use health::Health;
pub use inconclusive::Inconclusive;
pub use judge::{has_undated_status, is_unreported};
pub use rollout::has_rolled_out;

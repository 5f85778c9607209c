//! Why the pods of a workload are not ready.
//!
//! A [`Workload`] says which pods to read. [`Evidence`] takes those pods and the namespace's warning
//! Events, and gives a [`Diagnosis`] with one [`Cause`].
//!
//! A cause is written to a status, so it must not change while the problem stays the same. It has no
//! counts, times or addresses, and the same pods and Events always give the same cause.

mod cause;
mod container;
mod evidence;
mod message;
mod selector;
mod summary;
#[cfg(test)]
mod tests;
mod warning;
mod workload;

pub use cause::Cause;
pub use evidence::{Diagnosis, Evidence};
#[doc(hidden)]
pub use warning::last_seen;
pub use workload::Workload;

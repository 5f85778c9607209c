//! What every Freshet service needs while it runs.
//!
//! | Need | Where |
//! |---|---|
//! | Readiness, background tasks and shutdown | [`ServiceHost`] |
//! | Serving gRPC | [`listen`], [`auth`], [`grpc`] |
//! | Calling another service | [`dial`], [`replication`], [`Backoff`] |
//! | Logs, metrics and traces | [`telemetry`], [`metrics`], [`trace`] |
//! | Limits on what a tenant can cause | [`address_guard`], [`program`], [`KeyedSemaphore`], [`MemoryBudget`] |
//! | Configuration | [`flag`], [`reload`] |

#![warn(missing_docs)]

pub mod address_guard;
pub mod auth;
mod backoff;
mod cause;
mod compat;
pub mod dial;
pub mod flag;
pub mod grpc;
mod host;
mod keyed_semaphore;
pub mod listen;
mod memory_budget;
pub mod metrics;
pub mod program;
pub mod reload;
pub mod replication;
#[doc(hidden)]
pub mod slowed;
pub mod sync;
pub mod telemetry;
mod tls_config;
pub mod trace;

pub use backoff::Backoff;
pub use cause::{innermost_cause, root_cause, with_causes};
#[allow(deprecated)]
pub use compat::{Busy, Gate, Host, Lanes, Tally, guard, mirror, tls};
pub use host::{DrainGuard, ReadinessCounter, ReadinessGate, ServiceHost};
pub use keyed_semaphore::{KeyedPermit, KeyedSemaphore};
pub use memory_budget::{MemoryBudget, Reservation};

//! What every Freshet service needs: telemetry, TLS, tokens, an admin port and shutdown.

mod admin;
pub mod auth;
mod backoff;
mod cause;
pub mod dial;
pub mod flag;
pub mod grpc;
pub mod guard;
mod host;
mod lanes;
pub mod listen;
pub mod metrics;
pub mod mirror;
pub mod program;
pub mod reload;
pub mod sync;
pub mod telemetry;
pub mod tls;
pub mod trace;

pub use backoff::Backoff;
pub use cause::{root_cause, with_causes};
pub use host::{Busy, Gate, Host, Tally};
pub use lanes::Lanes;

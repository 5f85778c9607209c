//! What every Freshet service needs: telemetry, listeners, an admin port and shutdown.

mod admin;
mod backoff;
mod cause;
pub mod flag;
pub mod grpc;
mod host;
mod listen;
pub mod mirror;
pub mod sync;
pub mod telemetry;
pub mod trace;

pub use backoff::Backoff;
pub use cause::{root_cause, with_causes};
pub use host::{Gate, Host, Outcomes};
pub use listen::{ListenError, bind_grpc};

//! The Kubernetes engine. It knows nothing of Components, sources or gRPC.
//!
//! A [`Bundle`] is what is wanted and an [`Inventory`] is what was done. [`Target::plan`] compares
//! the two, the caller stores the inventory, and [`Target::apply`] sends the difference.

mod bundle;
mod change;
mod client;
mod cluster;
mod discovery;
mod establish;
mod hash;
mod inventory;
mod json;
mod owner;
mod plan;
mod redact;
mod resource;
mod target;
pub mod watch;
mod write;

pub use bundle::Bundle;
pub use change::{Action, ChangeSet, Failed, Failure};
pub use client::{ApiError, Client, FIELD_MANAGER, Identity};
pub use cluster::{Cluster, ConnectError};
pub use inventory::Inventory;
pub use owner::{Owner, Owners};
pub use plan::Plan;
pub use resource::Resource;
pub use target::Target;

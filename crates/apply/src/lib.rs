//! The Kubernetes engine. It knows nothing of Components, sources or gRPC.
//!
//! A [`Bundle`] is what is wanted, an [`Inventory`] is what was done, and shared watches say what
//! is. A [`Target`] compares the three, and sends, repairs or prunes the difference.

mod bundle;
mod change;
mod client;
mod cluster;
mod diff;
mod discovery;
mod establish;
mod fields;
mod hash;
mod hook;
mod inventory;
mod json;
mod kubeconfig;
mod owner;
mod peers;
mod plan;
mod policy;
mod prune;
mod redact;
mod rehearse;
mod resource;
mod seen;
mod spans;
mod target;
pub mod watch;
mod watches;
mod write;

pub use bundle::Bundle;
pub use change::{ChangeSet, Drift, Failed, Failure, Survey, Verb};
pub use client::{ApiError, Client, FIELD_MANAGER, Fence, Identity};
pub use cluster::{Capabilities, Cluster, ConnectError, Served};
pub use hook::{HookState, Hooks};
pub use inventory::Inventory;
pub use owner::{Owner, Owners};
pub use peers::Peers;
pub use policy::{DriftPolicy, Ignore, Policy, PrunePolicy};
pub use prune::{Held, Pruning, Scope};
pub use redact::Hidden;
pub use rehearse::Rehearsed;
pub use resource::Resource;
pub use target::{Plan, Target};
pub use write::adopt::{marking_tool, without_tool};

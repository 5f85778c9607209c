//! The Kubernetes engine. It knows nothing of Components, sources or gRPC.
//!
//! A [`Bundle`] is what is wanted, an [`Inventory`] is what was done, and shared watches say what
//! is. A [`Applier`] compares the three, and sends, repairs or prunes the difference.

mod bundle;
mod change;
mod client;
mod cluster;
mod compat;
mod diff;
mod discovery;
mod dry_run;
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
mod resource;
mod seen;
mod spans;
mod target;
pub mod watch;
mod watches;
mod write;

pub use bundle::{Bundle, restore_object};
pub use change::{ChangeKind, ChangeSet, Drift, FailedObject, Failure, ObjectStatuses};
pub use client::{ApiError, Client, FIELD_MANAGER, Fence, Identity};
pub use cluster::{Capabilities, Cluster, ConnectError, ServedKind};
pub use compat::*;
pub use dry_run::DryRunResult;
pub use hook::{HookState, Hooks};
pub use inventory::Inventory;
pub use owner::{Owner, Owners};
pub use peers::Peers;
pub use policy::{DriftPolicy, IgnoredFields, Policy, PrunePolicy};
pub use prune::{HeldDeletions, PruneOutcome, PruneScope};
pub use redact::Redactor;
pub use resource::Resource;
pub use target::{Applier, Plan};
pub use write::adopt::{managed_fields_without_tool, marking_tool};

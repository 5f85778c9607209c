//! Freshet's Kubernetes engine. It knows nothing of Components, sources or gRPC.
//!
//! The engine compares three views of one [`Owner`]'s objects:
//!
//! - the [`Bundle`] has the desired objects of one revision;
//! - the [`Inventory`] has what was written, and the caller stores it;
//! - watches, which all owners of a [`Cluster`] share, have the live state.
//!
//! An [`Applier`] runs a *pass* over them. It writes new content with server-side apply, repairs
//! drift, and prunes objects that have left the bundle. If nothing differs, a pass makes no request.

#![warn(missing_docs)]

mod admission;
mod applier;
mod at_risk;
mod bundle;
pub mod causes;
mod change;
mod checked_claims;
mod claim;
mod client;
mod cluster;
mod compat;
mod context;
mod crd_mode;
mod crds;
mod decision;
mod deletion;
mod discovery;
mod dry_run;
mod echoes;
mod establish;
mod failure;
mod field_path;
mod hash;
mod health_policy;
mod hook;
mod inventory;
mod json;
mod judgement;
mod kubeconfig;
mod list_watch;
mod live;
mod managed_fields;
mod memory;
mod namespace;
mod owner;
mod peers;
#[doc(hidden)]
pub mod pod_log;
mod pointer;
mod policy;
mod prune;
mod redact;
mod resource;
mod restore;
mod rule_verdicts;
mod sightings;
mod spans;
mod statuses;
mod storage_classes;
mod uses;
pub mod watch;
mod watch_cache;
mod workload;
mod write;

pub use admission::AdmissionRefusal;
pub use applier::{Applier, Plan, WaveProgress};
pub use bundle::{Bundle, restore_object};
pub use change::{ChangeKind, ChangeSet, Drift};
pub use client::{
    ApiError, Client, CutOff, FIELD_MANAGER, Fence, Identity, RemoteMemory, Replay, RequestQueue,
};
pub use cluster::{Capabilities, Cluster, ConnectError, ServedKind};
pub use compat::*;
pub use crd_mode::{ChartCrds, CrdMode};
pub use crds::is_older_crd;
pub use deletion::{DeletionRules, PendingDeletions};
pub use dry_run::DryRunResult;
pub use failure::{FailedObject, Failure};
pub use health_policy::HealthPolicy;
pub use hook::{HookState, Hooks};
pub use inventory::{Inventory, InventoryChecksum};
pub use json::escape_for_yaml;
pub use judgement::{Judgement, Surroundings};
pub use namespace::NamespaceNotCreated;
pub use owner::{Owner, Owners};
pub use peers::Peers;
pub use policy::{DriftPolicy, IgnoredFields, Policy, PrunePolicy};
pub use prune::{HeldDeletions, PruneOutcome, PruneScope};
pub use redact::Redactor;
pub use resource::Resource;
pub use statuses::ObjectStatuses;
pub use write::adopt::{managed_fields_without_tool, marking_tool};

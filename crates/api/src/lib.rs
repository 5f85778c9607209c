//! The Component resource, and its CRD.
//!
//! The doc comments of the types are the text of `kubectl explain`.

mod compat;
mod crd;
mod helm;
mod policy;
mod provider;
mod source;
mod spec;
mod status;
mod tailoring;

pub use compat::*;
pub use crd::{CRD_NAME, crd};
pub use helm::{HelmRelease, KeyReference, ValuesSource};
pub use policy::{
    AddedFields, DeletionPolicy, DeliveryTool, Dependency, Drift, DriftMode, IgnoreRule, Prune,
    RevisionPolicy, Revisions, Selector,
};
pub use provider::{
    AdditionalDeployment, ClusterApi, ContainerOverrides, Controller as ManagerController,
    DeploymentOverrides, Health as ManagerHealth, LeaderElection, Manager,
    Metrics as ManagerMetrics, PodPart, ProviderType, Webhook as ManagerWebhook,
};
pub use source::{
    ConfigMapSource, GitSource, GithubSource, GitlabSource, HelmSource, HttpSource, OciSource,
    Source, Verify,
};
pub use spec::{Component, ComponentSpec, Interval, KubeConfig, Reference};
pub use status::{
    APPLIED, ComponentStatus, DRIFTED, FETCHED, HEALTHY, HeldPrune, HistoryEntry, ObjectFailure,
    PATCHED, PRUNED, PausedObject, PendingRevision, READY, RevisionStatus, SUPPORTED, UP_TO_DATE,
    WriteProgress, is_digest_prefix,
};
pub use tailoring::{
    Image, Kustomize, KustomizeImage, KustomizePatch, Patch, PatchTarget, PatchType, Variables,
    VariablesSource,
};

/// On a Component: any new value has its source fetched again, with no validators.
pub const REFRESH_ANNOTATION: &str = "freshet.dev/refresh";

/// On a Component: `status.heldPrune.id` releases exactly those deletions.
pub const APPROVE_PRUNE_ANNOTATION: &str = "freshet.dev/approve-prune";

/// On a Component: a digest, which releases that revision once. Words after it make it a new approval.
pub const APPROVE_ANNOTATION: &str = "freshet.dev/approve";

/// On a Component: `previous`, or a digest or a number from the history. Words after it make it a
/// new request.
pub const ROLLBACK_ANNOTATION: &str = "freshet.dev/rollback-to";

/// On a live object: the time, in RFC 3339, until which it is left alone.
pub const PAUSE_ANNOTATION: &str = "freshet.dev/pause-until";

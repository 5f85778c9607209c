//! The Component resource, and its CRD.
//!
//! The doc comments of the types are the text of `kubectl explain`.

mod crd;
mod helm;
mod policy;
mod provider;
mod source;
mod spec;
mod status;
mod tailoring;

pub use crd::{CRD_NAME, crd};
pub use helm::{HelmRelease, KeyReference, ValuesSource};
pub use policy::{
    AddedFields, DeletionPolicy, DeliveryTool, Dependency, Drift, DriftMode, IgnoreRule, Prune,
    Selector,
};
pub use provider::{
    AdditionalDeployment, ClusterApi, ContainerOverrides, DeploymentOverrides, Manager,
    ProviderType,
};
pub use source::{
    ConfigMapSource, GitSource, GithubSource, GitlabSource, HelmSource, HttpSource, OciSource,
    Source, Verify,
};
pub use spec::{Component, ComponentSpec, Interval, Reference};
pub use status::{
    APPLIED, ComponentStatus, DRIFTED, FETCHED, HEALTHY, HeldPrune, HistoryEntry, ObjectFailure,
    PATCHED, PRUNED, READY, RevisionStatus, SUPPORTED,
};
pub use tailoring::{
    Image, Kustomize, KustomizeImage, KustomizePatch, Patch, PatchTarget, PatchType, Variables,
    VariablesSource,
};

/// On a Component: any new value has its source fetched again, with no validators.
pub const REFRESH_ANNOTATION: &str = "freshet.dev/refresh";

/// On a Component: `status.heldPrune.id` releases exactly those deletions.
pub const APPROVE_PRUNE_ANNOTATION: &str = "freshet.dev/approve-prune";

//! The Component resource, and its CRD.
//!
//! [`ComponentSpec`] is what a user writes, and [`ComponentStatus`] is what the reconciler reports.
//! The doc comments of these types become the text of `kubectl explain`, so run `cargo xtask
//! generate` after changing one.

#![warn(missing_docs)]

mod compat;
mod crd;
mod customize;
mod decryption;
mod health;
mod helm;
mod interval;
mod login;
mod policy;
mod provider;
mod reference;
mod schema;
mod source;
mod spec;
mod status;
mod values;
mod verify;

pub use compat::*;
pub use crd::{CRD_NAME, crd};
pub use customize::{
    Image, Kustomize, KustomizeImage, KustomizeLabels, KustomizePatch, KustomizeReplicas, Patch,
    PatchTarget, PatchType, Variables, VariablesSource,
};
pub use decryption::{Decryption, Sops};
pub use health::*;
pub use helm::{CrdPolicy, HelmRelease};
pub use interval::Interval;
pub use login::{CloudProvider, IncludeCredentials, Login, WorkloadIdentity};
pub use policy::{
    AddedFields, DeletionPolicy, DeliveryTool, Dependency, Drift, DriftMode, IgnoreRule, Prune,
    RevisionPolicy, Revisions, Selector,
};
pub use provider::{
    AdditionalDeployment, ClusterApi, ContainerOverrides, Controller as ManagerController,
    DeploymentOverrides, Health as ManagerHealth, LeaderElection, Manager,
    Metrics as ManagerMetrics, PodPart, ProviderType, Webhook as ManagerWebhook,
};
pub use reference::{KeyReference, Reference};
pub use source::{
    BucketSource, ConfigMapSource, GitSource, GithubSource, GitlabSource, HelmSource, HttpSource,
    OciSource, Source,
};
pub use spec::{Component, ComponentSpec, KubeConfig};
pub use status::{
    APPLIED, Commit, ComponentStatus, DRIFTED, FETCHED, HEALTHY, HeldPrune, HistoryEntry,
    IncludeStatus, LostRecord, ObjectFailure, PATCHED, PRUNED, PausedObject, PendingRevision,
    READY, RevisionStatus, SUPPORTED, UP_TO_DATE, WriteProgress, is_digest_prefix,
};
pub use values::{ValuesFileSource, ValuesSource};
pub use verify::{KeylessSigner, SignedGitObject, Verify};

/// On a Component: each new value makes Freshet fetch the source again, without a conditional
/// request.
pub const REFRESH_ANNOTATION: &str = "freshet.dev/refresh";

/// On a Component: the value of `status.heldPrune.id`, which approves exactly those deletions.
pub const APPROVE_PRUNE_ANNOTATION: &str = "freshet.dev/approve-prune";

/// On a Component: a digest, which approves that revision once. To approve it again, add a space
/// and any suffix.
pub const APPROVE_ANNOTATION: &str = "freshet.dev/approve";

/// On a Component: `previous`, or a digest or a number from the history. Each value triggers one
/// rollback. To repeat it, add a suffix: `previous 2`.
pub const ROLLBACK_ANNOTATION: &str = "freshet.dev/rollback-to";

/// On a Component: with `true`, deleting the Component runs none of its chart's delete hooks.
pub const SKIP_DELETE_HOOKS_ANNOTATION: &str = "freshet.dev/skip-delete-hooks";

/// On a Component, set by Freshet: `namespace/name/uid`, which names the Component's record. A restored
/// Component has a new UID, and finds its record by this annotation.
pub const RECORD_ANNOTATION: &str = "freshet.dev/record";

/// On a managed object: an RFC 3339 time. Freshet does not write to the object until then.
pub const PAUSE_ANNOTATION: &str = "freshet.dev/pause-until";

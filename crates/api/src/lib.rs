//! The resources Component, ComponentSet and Notifier, and their CRDs.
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
mod label_selector;
mod login;
mod notifier;
mod policy;
mod promotion;
mod provider;
mod reference;
mod schedule;
mod schema;
mod set;
mod set_status;
mod set_template;
mod source;
mod spec;
mod status;
mod values;
mod verify;

pub use compat::*;
pub use crd::{CRD_NAME, crd, crds};
pub use customize::{
    Image, Kustomize, KustomizeImage, KustomizeLabels, KustomizePatch, KustomizeReplicas, Patch,
    PatchTarget, PatchType, Variables, VariablesSource,
};
pub use decryption::{Decryption, Sops};
pub use health::*;
pub use helm::{CrdPolicy, HelmRelease};
pub use interval::Interval;
pub use label_selector::{LabelOperator, LabelRequirement, LabelSelector};
pub use login::{CloudProvider, IncludeCredentials, Login, WorkloadIdentity};
pub use notifier::{
    CommitStatusReceiver, Notifier, NotifierEvent, NotifierShard, NotifierSpec, NotifierStatus,
    ReceiverSecret, UrlReceiver,
};
pub use policy::{
    AddedFields, DeletionPolicy, DeliveryTool, Dependency, Drift, DriftMode, IgnoreRule, Prune,
    RevisionPolicy, Revisions, Selector,
};
pub use promotion::{CandidateStatus, Follow, Window, WindowKind};
pub use provider::{
    AdditionalDeployment, ClusterApi, ContainerOverrides, Controller as ManagerController,
    DeploymentOverrides, Health as ManagerHealth, LeaderElection, Manager,
    Metrics as ManagerMetrics, PodPart, ProviderType, Webhook as ManagerWebhook,
};
pub use reference::{KeyReference, Reference};
#[doc(hidden)]
pub use schedule::{Opening, Schedule};
pub use set::{
    ClusterKind, ClustersGenerator, ComponentSet, ComponentSetSpec, FoldersGenerator, ForEach,
    SetPrune, SetRollout, Wave,
};
pub use set_status::{ComponentSetStatus, WaveStatus, WaveTemplate};
pub use set_template::{MemberMetadata, MemberTemplate};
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

/// A word in the value of [`APPROVE_ANNOTATION`]. The approved revision then still waits for a window.
pub const APPROVE_IN_WINDOW: &str = "in-window";

/// On a Component: `previous`, or a digest or a number from the history. Each value triggers one
/// rollback. To repeat it, add a suffix: `previous 2`.
pub const ROLLBACK_ANNOTATION: &str = "freshet.dev/rollback-to";

/// On a Component: with `true`, deleting the Component runs none of its chart's delete hooks.
pub const SKIP_DELETE_HOOKS_ANNOTATION: &str = "freshet.dev/skip-delete-hooks";

/// On a Component, set by Freshet: `namespace/name/uid`, which names the Component's record. A restored
/// Component has a new UID, and finds its record by this annotation.
pub const RECORD_ANNOTATION: &str = "freshet.dev/record";

/// On a Component, set by Freshet: the name of the ComponentSet that the Component is a member of.
pub const SET_LABEL: &str = "freshet.dev/set";

/// On a member of a ComponentSet, set by Freshet: the number of its wave, counted from 1.
pub const SET_WAVE_LABEL: &str = "freshet.dev/set-wave";

/// On a member of a ComponentSet, set by Freshet: identifies the template and the entry that the member
/// was made from.
pub const TEMPLATE_ANNOTATION: &str = "freshet.dev/template";

/// On a member of a ComponentSet, set by Freshet: the digests that the set has promoted to the member.
/// Any other new content waits.
pub const PROMOTED_ANNOTATION: &str = "freshet.dev/promoted";

/// On a member that joins a ComponentSet, set by Freshet: the member whose content it begins with.
pub const START_FROM_ANNOTATION: &str = "freshet.dev/start-from";

/// On a managed object: an RFC 3339 time. Freshet does not write to the object until then.
pub const PAUSE_ANNOTATION: &str = "freshet.dev/pause-until";

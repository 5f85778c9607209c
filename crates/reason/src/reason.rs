//! The table of all reasons. The names are part of Freshet's API: add to them, and change none.

use std::fmt;

use crate::Retry;

/// Each row is `Variant: retry`. With `Variant as Name`, users see `Name`.
macro_rules! reasons {
    (@name $variant:ident) => { stringify!($variant) };
    (@name $variant:ident $name:ident) => { stringify!($name) };
    ($($(#[$doc:meta])+ $variant:ident $(as $name:ident)?: $retry:ident,)+) => {
        /// The reason of a condition, of an Event, or of an entry in `status.failures`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Reason {
            $($(#[$doc])+ $variant,)+
        }

        impl Reason {
            const ALL: &[Self] = &[$(Self::$variant,)+];

            /// The name that users see.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => reasons!(@name $variant $($name)?),)+
                }
            }

            /// Whether and when work that failed for this reason is tried again.
            ///
            /// The fetcher is the exception: it asks an origin again whatever the reason was,
            /// since the origin may have changed.
            pub const fn retry(self) -> Retry {
                match self {
                    $(Self::$variant => Retry::$retry,)+
                }
            }
        }
    };
}

reasons! {
    // Fetching a source.
    /// The address guard does not allow the address of the origin or the cluster.
    AddressRefused: Soon,
    /// The cache, or its store, does not answer.
    CacheUnavailable: Soon,
    /// The bytes are not what a listing, a digest or `verify` says.
    ChecksumMismatch: Soon,
    /// No fetcher answers.
    FetcherUnavailable: Soon,
    /// The origin has not answered yet.
    Fetching: NotNeeded,
    /// A download was cut off or damaged.
    IncompleteBody: Soon,
    /// The Secret of `secretRef` cannot be used.
    InvalidCredentials: Soon,
    /// The origin gave a redirect that cannot be followed.
    InvalidRedirect: Soon,
    /// The signature is missing or wrong.
    InvalidSignature: Soon,
    /// The fetcher cannot use the source as it is written.
    InvalidSource: Soon,
    /// A URL, a version, a Secret, a ConfigMap, a key or a namespace does not exist.
    NotFound: Soon,
    /// An invalidation reached a fetcher that no longer tracks the source.
    NotTracked: Soon,
    /// The origin gave an error, or an answer that its protocol does not allow.
    OriginError: Soon,
    /// The origin has asked Freshet to wait.
    RateLimited: Soon,
    /// A request, a program or a rollout took too long.
    Timeout: Soon,
    /// TLS with the origin failed.
    TlsError: Soon,
    /// The origin refused the credentials.
    Unauthorized: Soon,
    /// The connection to the origin failed.
    Unreachable: Soon,
    /// The source gave a usable revision.
    Fetched: NotNeeded,

    // Reading the spec, and rendering.
    /// The provider is of an earlier minor version than the one that is installed.
    Downgrade: OnRefresh,
    /// The source defines one object twice.
    DuplicateObject: OnRefresh,
    /// The source has no objects.
    EmptySource: OnRefresh,
    /// Helm refused the chart or its values.
    HelmFailed: OnRefresh,
    /// Freshet itself failed.
    InternalError: Soon,
    /// An archive cannot be unpacked.
    InvalidArchive: OnRefresh,
    /// A provider's `metadata.yaml` cannot be used.
    InvalidMetadata: OnRefresh,
    /// An object lacks a field that identifies it, or has a wrong one.
    InvalidObject: OnRefresh,
    /// A `${…}` cannot be read.
    InvalidPlaceholder: OnRefresh,
    /// The Component's spec cannot be used.
    InvalidSpec: OnRefresh,
    /// A file is not valid YAML or JSON.
    InvalidSyntax: OnRefresh,
    /// A Secret or a ConfigMap with values cannot be used.
    InvalidValues: OnRefresh,
    /// kustomize refused the kustomization.
    KustomizeFailed: OnRefresh,
    /// The input is past a limit. The message names the flag.
    LimitExceeded: OnRefresh,
    /// The source uses variables that have no value.
    MissingVariables: OnRefresh,
    /// A file holds something other than Kubernetes objects.
    NotAManifest: OnRefresh,
    /// The source's bytes lack the path, the chart or the file that the spec names.
    NotInSource as NotFound: OnRefresh,
    /// A patch cannot be read or applied.
    PatchFailed: OnRefresh,
    /// A signal ended Helm, kustomize or Git, as when the node runs out of memory.
    ProgramKilled: Soon,
    /// Helm, kustomize, Git or SSH is not installed.
    ProgramMissing: Soon,
    /// A Component outside the trusted namespaces refers to another namespace.
    ReferenceNotAllowed: OnRefresh,
    /// The provider's Cluster API contract is not supported.
    UnsupportedContract: OnRefresh,
    /// A patch or an override matches no object.
    NoMatch: NotNeeded,
    /// The source uses something that Freshet does not honour.
    PartlySupported: NotNeeded,

    // What a new revision waits for.
    /// The source's revision waits for `freshet approve`.
    AwaitingApproval: NotNeeded,
    /// The provider needs cert-manager, which is not installed.
    CertManagerMissing: Poll,
    /// The other cluster refuses the kubeconfig's user.
    ClusterForbidden: Soon,
    /// The other cluster does not answer.
    ClusterUnreachable: Soon,
    /// Neither the record nor the cache has the revision's bytes.
    ContentUnavailable: Soon,
    /// `dependsOn` leads back to this Component.
    DependencyCycle: UntilMended,
    /// An object of `dependsOn` is not healthy yet.
    DependencyNotReady: Soon,
    /// A hook has failed, or was deleted before it ended.
    HookFailed: OnRefresh,
    /// A hook has not ended.
    HookRunning: Poll,
    /// A hook cannot be created.
    HookWaiting: Poll,
    /// The kubeconfig of the other cluster cannot be used.
    InvalidKubeConfig: Soon,
    /// The source has given nothing usable yet.
    NoRevision: NotNeeded,
    /// `revision.pin` holds the source's revision back.
    Pinned: NotNeeded,
    /// The API server does not let Freshet read or write the Component's record.
    RecordUnavailable: Soon,
    /// The Component's record is damaged, or of a later format.
    RecordUnreadable: UntilMended,
    /// A rollback holds the source's revision back.
    RolledBack: NotNeeded,

    // Writing one object.
    /// Another object has the name of a hook.
    AlreadyExists: Soon,
    /// The object changed while Freshet wrote it.
    Conflict: Soon,
    /// The Component's account lacks a right.
    Forbidden: UntilMended,
    /// The manifest changes a field that cannot be changed.
    Immutable: Seldom,
    /// The API server refuses the manifest.
    Invalid: Seldom,
    /// The API server does not serve a CRD yet.
    NotEstablished: Soon,
    /// Another Component owns the object.
    OwnedByAnother: Soon,
    /// Another delivery tool has marked the object, and `adopt` is not set.
    OwnedByAnotherTool: UntilMended,
    /// The object is paused.
    Paused: UntilMended,
    /// The API server failed, or did not answer.
    ServerError: Soon,
    /// The object, or the Component, is being deleted.
    Terminating: Soon,
    /// The cluster does not serve the object's kind.
    UnknownKind: Soon,

    // How the revision in force stands.
    /// Every object is written.
    Applied: NotNeeded,
    /// Some objects could not be written. `status.failures` lists them.
    ApplyFailed: Soon,
    /// A new revision is being written.
    Applying: NotNeeded,
    /// Something keeps changing an object back, so repairs are slowed.
    Contested: NotNeeded,
    /// An object that has left the source could not be deleted.
    DeleteFailed: Soon,
    /// Every object is healthy.
    Healthy: NotNeeded,
    /// Deletions wait for approval.
    Held: NotNeeded,
    /// No drift is left.
    InSync: NotNeeded,
    /// Objects that have left the source are kept on purpose.
    Kept: NotNeeded,
    /// Some objects are not healthy yet.
    Progressing: NotNeeded,
    /// Nothing waits to be deleted.
    Pruned: NotNeeded,
    /// Every object is written and healthy.
    Ready: NotNeeded,
    /// Drift could not be repaired.
    RepairFailed: Soon,
    /// There is drift, and `drift.mode` is `Report`.
    Reported: NotNeeded,
    /// An object has failed.
    Unhealthy: NotNeeded,

    // Events alone.
    /// The source is too large to keep in the record.
    ContentNotKept: NotNeeded,
    /// Objects were deleted.
    Deleted: NotNeeded,
    /// Objects are left in a cluster, and nothing looks after them.
    Orphaned: NotNeeded,
    /// Drift was repaired.
    Repaired: NotNeeded,
    /// The source has new bytes under the same exact version.
    Republished: NotNeeded,
    /// A rollback could not begin.
    RollbackRefused: NotNeeded,
}

impl Reason {
    /// Reads a name from a status or from another service. `None` if this build does not know it.
    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|reason| reason.as_str() == name)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// For the types that hold a reason as text, such as a condition.
impl PartialEq<Reason> for String {
    fn eq(&self, reason: &Reason) -> bool {
        self == reason.as_str()
    }
}

impl PartialEq<Reason> for &str {
    fn eq(&self, reason: &Reason) -> bool {
        *self == reason.as_str()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_is_read_back_as_a_reason_of_that_name() {
        for reason in Reason::ALL {
            assert_eq!(Reason::parse(reason.as_str()).map(Reason::as_str), Some(reason.as_str()));
        }
        assert_eq!(Reason::parse("FromALaterRelease"), None);
    }

    #[test]
    fn a_missing_path_is_shown_as_not_found_and_has_no_timer() {
        assert_eq!(Reason::NotInSource.as_str(), "NotFound");
        assert_eq!(Reason::NotInSource.retry().delays(), None);
        assert_eq!(Reason::parse("NotFound"), Some(Reason::NotFound));
        assert!(Reason::NotFound.retry().delays().is_some());
    }
}

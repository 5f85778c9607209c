//! The table of all reasons. The names are part of Freshet's API: add to them, and change none.
//!
//! docs/reference/reasons.md is made from this table, so run `cargo xtask generate` after a change.

use std::fmt;

use crate::Retry;
use crate::catalog::{Entry, Group, Place};

/// Each group has a title. Each row is `Variant: retry in [places]`. With `Variant as Name`, users
/// see `Name`.
macro_rules! reasons {
    (@name $variant:ident) => { stringify!($variant) };
    (@name $variant:ident $name:ident) => { stringify!($name) };
    ($($title:literal {$(
        $(#[doc = $doc:literal])+
        $variant:ident $(as $name:ident)?: $retry:ident in [$($place:ident),+],
    )+})+) => {
        /// The reason of a condition, of an Event, or of an entry in `status.failures`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Reason {
            $($($(#[doc = $doc])+ $variant,)+)+
        }

        impl Reason {
            const ALL: &[Self] = &[$($(Self::$variant,)+)+];

            /// Every reason with its description, for the manual.
            #[doc(hidden)]
            pub const CATALOG: &[Group] = &[$(Group {
                title: $title,
                entries: &[$(Entry {
                    name: Self::$variant.as_str(),
                    retry: Retry::$retry,
                    places: &[$(Place::$place),+],
                    description: concat!($($doc),+),
                },)+],
            },)+];

            /// The name that users see.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $($(Self::$variant => reasons!(@name $variant $($name)?),)+)+
                }
            }

            /// Whether and when work that failed for this reason is tried again.
            ///
            /// The fetcher is the exception: it asks an origin again whatever the reason was,
            /// since the origin may have changed.
            pub const fn retry(self) -> Retry {
                match self {
                    $($(Self::$variant => Retry::$retry,)+)+
                }
            }
        }
    };
}

reasons! {
    "Fetching a source" {
        /// The address guard does not allow the address of the origin, or of the other cluster. To
        /// allow the address, add its range to `--allow-cidr`.
        AddressRefused: Soon in [Fetched, Applied, Notifier],
        /// The cache or its store does not answer. `Fetched` is `Unknown` after 30 seconds without
        /// an answer, or after 2 seconds if the spec is new. Run `freshet check`.
        CacheUnavailable: Soon in [Fetched],
        /// The downloaded bytes do not match the origin's listing, an OCI digest or the checksums
        /// of `source.verify`. An upload may still be in progress.
        ChecksumMismatch: Soon in [Fetched],
        /// No fetcher answers. `Fetched` is `Unknown` after 30 seconds without an answer, or after
        /// 2 seconds if the spec is new. Run `freshet check`.
        FetcherUnavailable: Soon in [Fetched],
        /// The origin has not answered yet. `Fetched` is `Unknown` after 30 seconds without an
        /// answer, or after 2 seconds if the spec is new.
        Fetching: NotNeeded in [Fetched],
        /// A download or a bucket's listing was cut off or damaged, or a bucket kept changing while
        /// it was read.
        IncompleteBody: Soon in [Fetched],
        /// The Secret of `source.secretRef` cannot be used, or the ServiceAccount of `source.identity`
        /// lacks an annotation. The message says what is wrong.
        InvalidCredentials: Soon in [Fetched, Notifier],
        /// The origin answered with a redirect that Freshet does not follow, such as a redirect
        /// from https to http.
        InvalidRedirect: Soon in [Fetched],
        /// The signature is missing, or is not by a key or a signer that `source.verify` names.
        InvalidSignature: Soon in [Fetched],
        /// The fetcher cannot use `spec.source` as it is written. The message says what to fix.
        InvalidSource: Soon in [Fetched],
        /// The origin answered HTTP 404 or 410, or does not have the version, asset or chart. Or a
        /// Secret, ConfigMap or key that the spec names does not exist. In `status.failures`: the
        /// API server answered 404, usually because the object's namespace does not exist.
        NotFound: Soon in [Fetched, Applied, Failures, ComponentSet, Notifier],
        /// An invalidation reached a fetcher that no longer tracks the source. Check that a
        /// Component still uses the source, and invalidate again.
        NotTracked: Soon in [Invalidate],
        /// The origin answered with an HTTP error that has no reason of its own, such as 500, or
        /// gave an answer that its protocol does not allow.
        OriginError: Soon in [Fetched],
        /// The origin answered HTTP 429, a GitHub rate limit is used up, or a cloud throttles logins.
        /// Freshet waits as the origin asks. Add a token with `source.secretRef`, or increase `source.interval`.
        RateLimited: Soon in [Fetched],
        /// In `Fetched`: a download took too long (`--fetch-timeout`). In `Applied`: Helm or
        /// kustomize took too long (`--render-timeout`). In `Healthy`: the objects did not become
        /// healthy within `spec.timeout`. `Healthy` still becomes `True` if the objects recover.
        Timeout: Soon in [Fetched, Applied, Healthy],
        /// The TLS connection to the origin failed. If the origin has a private CA, put `ca.crt`
        /// into the Secret of `source.secretRef`.
        TlsError: Soon in [Fetched],
        /// The origin answered HTTP 401, 403 or 407, or refused the credentials in another way.
        /// Or a cloud or GitHub refused to give a token. Check `source.secretRef` or `source.identity`.
        Unauthorized: Soon in [Fetched],
        /// The fetcher cannot connect to the origin. Check the URL, DNS and the fetcher's proxy
        /// settings.
        Unreachable: Soon in [Fetched],
        /// `Fetched` is `True`: the last fetch gave a usable revision.
        Fetched: NotNeeded in [Fetched],
    }

    "Reading the spec and rendering" {
        /// A file is encrypted with SOPS, and `spec.decryption` is not set, or has no key for the
        /// file, or the file was changed after it was encrypted. The message names the file.
        DecryptionFailed: OnRefresh in [Fetched],
        /// The Cluster API provider has a lower minor version than the installed provider. A lower
        /// patch version is allowed.
        Downgrade: OnRefresh in [Fetched],
        /// The source defines the same object twice. The message names the document and the line.
        /// In `status.failures`: a cluster-scoped object appears twice, with different namespaces.
        DuplicateObject: OnRefresh in [Fetched, Failures],
        /// The source has no objects. Freshet deletes nothing. Check `spec.path`.
        EmptySource: OnRefresh in [Fetched],
        /// Helm cannot render the chart with these values. The message has Helm's error.
        HelmFailed: OnRefresh in [Fetched],
        /// The fetcher or the reconciler itself failed. Please report this as a bug. If the
        /// reconciler panicked on the Component, only `Ready` changes, and the retry delay grows to
        /// 5 minutes.
        InternalError: Soon in [Fetched, Applied, Ready],
        /// An archive cannot be unpacked, or has an unsafe path or link. The message names the
        /// file.
        InvalidArchive: OnRefresh in [Fetched],
        /// A remote base, a chart's dependency or a submodule cannot be used as it is written, or
        /// the includes form a circle. The message names the file that has the include.
        InvalidInclude: OnRefresh in [Fetched],
        /// The `metadata.yaml` of a Cluster API provider cannot be read, or does not list the
        /// release series of the provider's version.
        InvalidMetadata: OnRefresh in [Fetched],
        /// A field that identifies an object, such as `kind` or `metadata.name`, is missing or
        /// invalid, or an annotation such as `freshet.dev/wave` has a wrong value. The message names the document and the line.
        InvalidObject: OnRefresh in [Fetched],
        /// A `${…}` placeholder has invalid syntax. To keep a literal `$`, write `$$`.
        InvalidPlaceholder: OnRefresh in [Fetched],
        /// The Component's spec cannot be used. The message says what to fix.
        InvalidSpec: OnRefresh in [Fetched, ComponentSet, Notifier],
        /// A file is not valid YAML or JSON. The message names the document and the line.
        InvalidSyntax: OnRefresh in [Fetched],
        /// A Secret or ConfigMap with Helm values or variables cannot be used. The message says
        /// why.
        InvalidValues: OnRefresh in [Fetched],
        /// kustomize cannot build the kustomization. The message has kustomize's error.
        KustomizeFailed: OnRefresh in [Fetched],
        /// The source exceeds a limit, such as a size or a number of objects. If a flag sets the
        /// limit, the message names the flag.
        LimitExceeded: OnRefresh in [Fetched, Notifier],
        /// The source uses variables that have no value. The message lists the variables. Add them
        /// to `spec.variables`, or set `variables.allowUnset`.
        MissingVariables: OnRefresh in [Fetched],
        /// A file has something other than Kubernetes objects, such as an HTML page, a JSON error
        /// or plain text. Check that the URL gives the raw file.
        NotAManifest: OnRefresh in [Fetched],
        /// The source was fetched, but does not contain the path, chart or file that the spec
        /// names. In an archive, `spec.path` must include the archive's top folder.
        NotInSource as NotFound: OnRefresh in [Fetched],
        /// A patch cannot be parsed or applied. A JSON patch fails if it replaces a path that does
        /// not exist.
        PatchFailed: OnRefresh in [Fetched],
        /// A signal ended Git (in `Fetched`), or Helm, kustomize or sops (in `Applied`). The message
        /// names the signal. If `SIGKILL` repeats, check the pod's memory limit.
        ProgramKilled: Soon in [Fetched, Applied],
        /// `git`, `ssh`, `ssh-keygen` or `gpg` (in `Fetched`), or `helm`, `kustomize` or `sops` (in
        /// `Applied`), is not on the `PATH`. Install the program. Freshet's image has them all.
        ProgramMissing: Soon in [Fetched, Applied],
        /// The Component refers to an object in another namespace, but the Component is not in a
        /// trusted namespace (`--trusted-namespaces`). Put the object into the Component's
        /// namespace.
        ReferenceNotAllowed: OnRefresh in [Fetched, Applied, ComponentSet, Notifier],
        /// The provider's Cluster API contract is neither v1beta1 nor v1beta2.
        UnsupportedContract: OnRefresh in [Fetched],
        /// The Component reads Jsonnet, or a file that is stored in Git LFS. Freshet supports
        /// neither. The message names the file.
        UnsupportedFile: OnRefresh in [Fetched],
        /// A patch or a provider override matches no object. The revision is still applied. The
        /// message names the patch or override.
        NoMatch: NotNeeded in [Patched],
        /// The source uses a feature that Freshet does not support, such as Jsonnet or Flux's
        /// annotation `reconcile: disabled`. The revision is still applied. The message names the
        /// feature.
        PartlySupported: NotNeeded in [Supported],
    }

    "Waiting to apply a revision" {
        /// `revision.policy` is `Approve`, and the source has a new digest. Review the change with
        /// `freshet diff`, then run `freshet approve`. `Applied` has this reason only for the first
        /// revision.
        AwaitingApproval: NotNeeded in [UpToDate, Applied],
        /// A wave waits for the lower waves to be healthy, or a hook waits for the objects. `Healthy`
        /// names the objects, and `Ready` has its reason.
        AwaitingHealth: NotNeeded in [Applied],
        /// The revision has not earned promotion in the Component of `revision.follow`, or the rollout of
        /// the ComponentSet has not reached this member. The message says what it waits for. `Applied`
        /// has this reason only for the first revision.
        AwaitingPromotion: NotNeeded in [UpToDate, Applied],
        /// The Component's namespace has used up one of its budgets. The message names the budget
        /// and its flag. What is applied is still repaired, and Freshet continues when there is room.
        BudgetExceeded: Soon in [Fetched, Applied],
        /// The Cluster API provider has Certificates, but cert-manager's CRDs are not installed.
        /// Install cert-manager, and Freshet continues.
        CertManagerMissing: Poll in [Applied],
        /// The other cluster refuses the user of the kubeconfig. Check the user's credentials and
        /// permissions.
        ClusterForbidden: Soon in [Applied],
        /// The other cluster, which `spec.kubeConfig` names, does not answer.
        ClusterUnreachable: Soon in [Applied],
        /// Neither the Component's record nor the cache has the content of the revision. The
        /// objects stay as they are. If `revision.pin` is set, check the digest.
        ContentUnavailable: Soon in [Applied],
        /// The dependencies in `dependsOn` lead back to this Component. Remove one dependency of
        /// the cycle.
        DependencyCycle: UntilMended in [Applied],
        /// A new revision waits for an object in `dependsOn`, or a Cluster API provider waits for
        /// the core provider. The message names the object. Freshet continues as soon as the object
        /// is ready.
        DependencyNotReady: Soon in [Applied],
        /// A hook failed, or was deleted before it finished. Only a refresh runs the failed
        /// hook again: a timer, a restart or an invalidation does not. A new revision runs its own
        /// hooks. The message has the end of the hook's log. In `Ready` alone: a pre-delete hook
        /// failed, so Freshet deletes no object.
        HookFailed: OnRefresh in [Applied, Ready],
        /// A hook has not finished yet. For a test, `Healthy` is `Unknown`.
        HookRunning: Poll in [Applied, Healthy, Ready],
        /// A hook cannot be created, or an object that is not this Component's has the hook's
        /// name. To replace a hook that Helm left behind, set `spec.adopt`.
        HookWaiting: Poll in [Applied, Healthy, Ready],
        /// The kubeconfig of the other cluster is invalid, or uses a feature that Freshet refuses,
        /// such as an exec plugin or a file path.
        InvalidKubeConfig: Soon in [Applied],
        /// The source has not given a usable revision yet. The `Fetched` condition says why.
        NoRevision: NotNeeded in [Applied],
        /// `revision.windows` let no revision begin now. The message says until when. To apply the
        /// revision now, run `freshet approve`. `Applied` has this reason only for the first revision.
        OutsideWindow: NotNeeded in [UpToDate, Applied],
        /// The source has another digest than `revision.pin`. To follow the source again, remove
        /// the pin.
        Pinned: NotNeeded in [UpToDate],
        /// `revision.follow` leads back to this Component, so nothing is promoted. Remove `follow` from
        /// one Component of the circle.
        PromotionCycle: UntilMended in [Applied],
        /// The Component's record is being restored, and some of its Secrets have not arrived yet.
        RecordIncomplete: Poll in [Applied],
        /// The Component had a record, and that record is gone or is older than the status. In
        /// `Applied`: a hold or a rollback may have been in force, so nothing is applied. Restore the
        /// record, or run `freshet approve` to go on without it.
        RecordLost: NotNeeded in [Applied, Event],
        /// Freshet cannot read or write the Secrets of the Component's record, so no new revision
        /// begins and no hook starts. If the record can be read, drift is still repaired. The message
        /// has the API server's error.
        RecordUnavailable: Soon in [Applied],
        /// The Component's record is damaged, or a newer Freshet wrote the record. Nothing is
        /// applied. The message says what to do.
        RecordUnreadable: UntilMended in [Applied],
        /// The Component was rolled back, so the source's revision is not applied. To end the
        /// rollback, publish new content, change the spec or run `freshet approve`.
        RolledBack: NotNeeded in [UpToDate, Event],
    }

    "Writing one object" {
        /// An object that is not this Component's has the name of a hook.
        AlreadyExists: Soon in [HookMessage],
        /// The API server answered HTTP 409, usually because the object changed while Freshet wrote
        /// it.
        Conflict: Soon in [Failures],
        /// The API server answered HTTP 401 or 403: the Component's ServiceAccount lacks a
        /// permission. The condition's message names the permission. In `Fetched` or `Applied`:
        /// Freshet cannot read a Secret or ConfigMap that the spec names, or an object that a chart
        /// looks up.
        Forbidden: UntilMended in [Failures, Fetched, Applied, ComponentSet, Notifier],
        /// The manifest changes an immutable field. To let Freshet delete the object and create it
        /// again, add the annotation `freshet.dev/replace: "true"` to the manifest.
        Immutable: Seldom in [Failures],
        /// The API server rejects the manifest. The message has the server's answer, without any
        /// values of a Secret.
        Invalid: Seldom in [Failures],
        /// The API server does not serve a CRD after 30 seconds, or the CRD's names conflict with
        /// another CRD.
        NotEstablished: Soon in [Failures],
        /// Another Component owns the object. The message names that Component. Freshet takes the
        /// object over when the other Component releases it.
        OwnedByAnother: Soon in [Failures],
        /// Another tool manages the object, such as Helm, Flux, Argo CD or the Freshet of another
        /// cluster. To take the object over, set `spec.adopt`.
        OwnedByAnotherTool: UntilMended in [Failures],
        /// The object has the annotation `freshet.dev/pause-until`, so Freshet does not apply a
        /// change to it (in `status.failures`) or repair it (in `Drifted`). To end the pause early,
        /// run `freshet pause` with `--end`.
        Paused: UntilMended in [Failures, Drifted],
        /// The API server failed or did not answer. In `Fetched` or `Applied`: Freshet cannot read
        /// something that it needs to render the revision, such as a Secret.
        ServerError: Soon in [Failures, Fetched, Applied, ComponentSet, Notifier],
        /// In `status.failures`: the object is being deleted, and Freshet creates it again
        /// afterwards. In `Ready`: the Component is being deleted, and waits for the Components that
        /// depend on it, or another finalizer keeps it. Freshet no longer writes its objects.
        Terminating: Soon in [Failures, Ready],
        /// The cluster does not serve the object's kind. Install the CRD, and Freshet applies the
        /// object.
        UnknownKind: Soon in [Failures, ComponentSet],
    }

    "The state of the current revision" {
        /// `Applied` is `True`: Freshet wrote every object of the revision.
        Applied: NotNeeded in [Applied],
        /// Freshet could not write some objects, and wrote the others. `status.failures` has the
        /// reason for each failed object.
        ApplyFailed: Soon in [Applied],
        /// Freshet has been writing a new revision for more than 2 seconds. `status.progress`
        /// counts the objects.
        Applying: NotNeeded in [Applied],
        /// Another controller or person keeps changing an object, so Freshet repairs the object
        /// less often. The message names the other field manager. Stop that manager, or add the
        /// path to `drift.ignore`.
        Contested: NotNeeded in [Drifted],
        /// Freshet could not delete an object that was removed from the source.
        DeleteFailed: Soon in [Pruned, ComponentSet],
        /// Freshet has deleted objects, and waits for their finalizers before it deletes more. The wait
        /// ends after `spec.timeout`. In `Ready`: the same while the Component is being deleted.
        Finalizing: NotNeeded in [Pruned, Ready],
        /// `Healthy` is `True`: every object is healthy.
        Healthy: NotNeeded in [Healthy],
        /// Deletions wait for approval, because they exceed `prune.maxPercent`, or because a CRD
        /// must be replaced. The message lists the objects. To approve, run `freshet approve` with
        /// `--prune`.
        Held: NotNeeded in [Pruned, ComponentSet],
        /// `Drifted` is `False`: no object has drift that is not repaired.
        InSync: NotNeeded in [Drifted],
        /// `Drifted` or `Healthy` is `Unknown`, because Freshet does not watch the objects now. `Applied`
        /// says why.
        NotChecked: NotNeeded in [Drifted, Healthy, Notifier],
        /// An object has left the source, and the old pods of a workload still need it. Freshet deletes
        /// the object when the workload's rollout is complete.
        InUse: NotNeeded in [Pruned],
        /// `Pruned` is `True`, but Freshet keeps some objects that were removed from the source,
        /// such as objects of a protected kind. The message lists the objects and says why.
        Kept: NotNeeded in [Pruned, ComponentSet],
        /// `Healthy` is `Unknown`: some objects are not healthy yet. The message names the objects.
        Progressing: NotNeeded in [Healthy],
        /// `Pruned` is `True`: no object waits to be deleted.
        Pruned: NotNeeded in [Pruned, ComponentSet],
        /// `Ready` is `True`: every object is written and healthy.
        Ready: NotNeeded in [Ready, ComponentSet, Notifier],
        /// The API server refused a repair, or no longer serves the object's kind.
        RepairFailed: Soon in [Drifted],
        /// An object has drift. Freshet does not repair the drift, because `drift.mode` is
        /// `Report`.
        Reported: NotNeeded in [Drifted],
        /// One of the chart's tests failed. The message has the end of its log. Only a refresh runs
        /// the test again.
        TestFailed: OnRefresh in [Healthy],
        /// An object has failed: for example a failed Job, a Deployment past its progress deadline,
        /// or a pod in a crash loop. The message names the object.
        Unhealthy: NotNeeded in [Healthy],
    }

    "ComponentSets and Notifiers" {
        /// An entry of a ComponentSet gives no valid Component, or that Component cannot be written.
        /// Later waves get no change. The message names the entry or the member, and the cause.
        MemberRefused: Soon in [ComponentSet],
        /// The generator of a ComponentSet gave no entries. The members stay, unless `prune` lets all
        /// of them go.
        NoEntries: NotNeeded in [ComponentSet],
        /// A change is moving through the waves of a ComponentSet. The message says where it is.
        RollingOut: NotNeeded in [ComponentSet],
        /// The ComponentSet has `spec.suspend`.
        Suspended: NotNeeded in [ComponentSet],
        /// A member of a ComponentSet has failed. Later waves get no change. The message names the
        /// member and the cause.
        WaveFailed: NotNeeded in [ComponentSet],
        /// The receiver of a Notifier does not answer, or refuses a message. The message has the cause.
        DeliveryFailed: Soon in [Notifier],
    }

    "Events only" {
        /// A chart has annotations of Argo CD, which do not count. To honour them, set
        /// `helmRelease.argoAnnotations`.
        AnnotationsIgnored: NotNeeded in [Event],
        /// The revision is applied, but the source is larger than `--max-kept-size`. The record
        /// does not have the content, so the cache has the only copy.
        ContentNotKept: NotNeeded in [Event],
        /// Freshet left a CRD of a chart's `crds/` folder as it is, for example because someone else
        /// made it. The message says why. See `helmRelease.crds`.
        CrdNotWritten: NotNeeded in [Event],
        /// Freshet deleted objects. The message lists the objects.
        Deleted: NotNeeded in [Event],
        /// A deletion has waited `spec.timeout` for finalizers or for dependent Components, and goes on
        /// without them. The message names them.
        DeletionOverdue: NotNeeded in [Event],
        /// The Component was deleted without its delete hooks. The message says why.
        HooksSkipped: NotNeeded in [Event],
        /// Freshet left objects in a cluster and no longer manages them. The Component was deleted and
        /// the objects could not be deleted, or it now delivers to another cluster, or its record was
        /// lost.
        Orphaned: NotNeeded in [Event],
        /// The Component was restored from a backup, and goes on from its record.
        Restored: NotNeeded in [Event],
        /// A webhook or an admission policy of the Component refused the new revision, which drops,
        /// relaxes or repairs it. Freshet made that change first.
        Unblocked: NotNeeded in [Event],
        /// Freshet repaired drift. The message names the object, the paths and the field managers.
        Repaired: NotNeeded in [Event],
        /// The source has new bytes under the same exact version, such as v1.2.3. Freshet treats
        /// the new bytes like any new revision.
        Republished: NotNeeded in [Event],
        /// A rollback could not begin, for example because there is no earlier revision. The
        /// message says why.
        RollbackRefused: NotNeeded in [Event],
    }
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

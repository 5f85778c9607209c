//! Names from earlier releases. Each is deprecated, and forwards to its new name.
//!
//! Enums are re-exported, because `use Alias::Variant` does not compile with a type alias. The
//! compiler gives no warning for a deprecated re-export.

use std::time::Duration;

use freshet_manifest::{Object, ObjectId};
use freshet_service::metrics::Metrics;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    ApiError, Applier, Bundle, Client, Cluster, DryRunResult, Failure, Hooks, Inventory,
    ObjectStatuses, Owner, Plan, Policy, Redactor, Resource, ServedKind,
};

/// The old name of [`crate::FailedObject`].
#[deprecated(note = "use `FailedObject`")]
pub type Failed = crate::FailedObject;

/// The old name of [`crate::HeldDeletions`].
#[deprecated(note = "use `HeldDeletions`")]
pub type Held = crate::HeldDeletions;

/// The old name of [`crate::Redactor`].
#[deprecated(note = "use `Redactor`")]
pub type Hidden = crate::Redactor;

/// The old name of [`crate::IgnoredFields`].
#[deprecated(note = "use `IgnoredFields`")]
pub type Ignore = crate::IgnoredFields;

/// The old name of [`crate::PruneOutcome`].
#[deprecated(note = "use `PruneOutcome`")]
pub type Pruning = crate::PruneOutcome;

/// The old name of [`crate::DryRunResult`].
#[deprecated(note = "use `DryRunResult`")]
pub type Rehearsed = crate::DryRunResult;

/// The old name of [`crate::PruneScope`].
#[deprecated(note = "use `PruneScope`")]
pub use crate::PruneScope as Scope;

/// The old name of [`crate::ServedKind`].
#[deprecated(note = "use `ServedKind`")]
pub type Served = crate::ServedKind;

/// [`crate::ObjectStatuses`] with fixed messages. Use that type, whose messages name the cause.
#[derive(Debug, Clone, Default)]
pub struct Survey {
    /// Objects whose new content could not be written.
    pub failed: Vec<crate::FailedObject>,
    /// Objects whose drift is not repaired, each with the cause.
    pub drifted: Vec<(ObjectId, Failure)>,
    /// Objects that are not written, are still progressing, or have failed.
    pub unhealthy: Vec<(ObjectId, freshet_manifest::Health)>,
    /// Paused objects, each with the end of its pause.
    pub paused: Vec<(ObjectId, jiff::Timestamp)>,
    /// A watch has not finished its first list.
    pub is_partial: bool,
}

/// The old name of [`crate::Applier`].
#[deprecated(note = "use `Applier`")]
pub type Target = crate::Applier;

/// The old name of [`crate::ChangeKind`].
#[deprecated(note = "use `ChangeKind`")]
pub use crate::ChangeKind as Verb;

/// The old names of the `watch` module.
pub(crate) mod watch_names {
    /// The old name of `WatchEvent`.
    #[deprecated(note = "use `watch::WatchEvent`")]
    pub use crate::list_watch::WatchEvent as News;
}

/// The old name of [`crate::managed_fields_without_tool`].
#[deprecated(note = "use `managed_fields_without_tool`")]
pub fn without_tool(live: &Value, tool: &str) -> Option<Value> {
    crate::managed_fields_without_tool(live, tool)
}

impl ApiError {
    /// The name of [`Self::typed_reason`].
    #[deprecated(note = "use `typed_reason`")]
    pub fn reason(&self) -> &'static str {
        self.typed_reason().as_str()
    }
}

impl Applier {
    /// The old name of [`Self::retry_all`].
    #[deprecated(note = "use `retry_all`")]
    pub fn hurry(&mut self) {
        self.retry_all();
    }

    /// The old name of [`Self::statuses`].
    #[deprecated(note = "use `statuses`")]
    pub fn survey(&self, inventory: &Inventory) -> Survey {
        let ObjectStatuses { failed, drifted, unhealthy, paused, is_partial, .. } =
            self.statuses(inventory);
        let unhealthy = unhealthy.into_iter().map(|(id, health)| (id, health.into())).collect();
        Survey { failed, drifted, unhealthy, paused, is_partial }
    }

    /// The old name of [`Self::has_unread_candidates`].
    #[deprecated(note = "use `has_unread_candidates`")]
    pub fn has_unjudged(&self, inventory: &Inventory) -> bool {
        self.has_unread_candidates(inventory)
    }
}

impl Client {
    /// The old name of [`Self::kube_client`].
    #[deprecated(note = "use `kube_client`")]
    pub fn connections(&self) -> kube::Client {
        self.kube_client()
    }

    /// The old name of [`Self::on_timeout`].
    #[deprecated(note = "use `on_timeout`")]
    pub fn timed_out(&self, after: Duration) -> ApiError {
        self.on_timeout(after)
    }

    /// The old name of [`Self::delete_if_unchanged`].
    #[deprecated(note = "use `delete_if_unchanged`")]
    pub async fn delete_exactly(&self, path: &str, metadata: &Value) -> Result<(), ApiError> {
        self.delete_if_unchanged(path, metadata).await
    }

    /// The old name of [`Self::patch_if_unchanged`].
    #[deprecated(note = "use `patch_if_unchanged`")]
    pub async fn patch_exactly<T: DeserializeOwned>(
        &self,
        path: &str,
        resource_version: &Value,
        operation: Value,
    ) -> Result<T, ApiError> {
        self.patch_if_unchanged(path, resource_version, operation).await
    }
}

impl Cluster {
    /// The old name of [`Self::shares_connections_with`].
    #[deprecated(note = "use `shares_connections_with`")]
    pub fn is(&self, other: &Self) -> bool {
        self.shares_connections_with(other)
    }

    /// The old name of [`Self::register_metrics`].
    #[deprecated(note = "use `register_metrics`")]
    pub fn show_requests(&self, metrics: &Metrics) {
        self.register_metrics(metrics);
    }

    /// The old name of [`Self::served_kinds`].
    #[deprecated(note = "use `served_kinds`")]
    pub async fn served(&self) -> Result<Vec<ServedKind>, ApiError> {
        self.served_kinds().await
    }

    /// The old name of [`Self::apply_unowned`].
    #[deprecated(note = "use `apply_unowned`")]
    pub async fn put(&self, object: Object, known: Option<Resource>) -> Result<(), Failure> {
        self.apply_unowned(object, known).await
    }

    /// The old name of [`Self::dry_run`].
    #[deprecated(note = "use `dry_run`")]
    pub async fn rehearse(&self, bundle: &Bundle, policy: &Policy) -> Vec<DryRunResult> {
        self.dry_run(bundle, policy).await
    }
}

impl Failure {
    /// As [`Self::with_reason`], with the reason as text.
    #[deprecated(note = "use `with_reason`")]
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    /// The old name of [`Self::redact_name`].
    #[deprecated(note = "use `redact_name`")]
    #[must_use]
    pub fn about(self, id: &ObjectId) -> Self {
        self.redact_name(id)
    }
}

impl Hooks<'_> {
    /// Whether another owner claims objects of `inventory`. It does not check that owner's rights.
    #[deprecated(note = "use `check_handover`")]
    pub fn is_handed_over(&self, inventory: &Inventory) -> bool {
        self.claims_on(inventory).iter().any(|claim| !claim.is_refused())
    }

    /// The old name of [`Self::restore_ttl`].
    #[deprecated(note = "use `restore_ttl`")]
    pub async fn release(&self, hook: &Object) -> Result<(), Failure> {
        self.restore_ttl(hook).await
    }

    /// The old name of [`Self::create_prerequisite`].
    #[deprecated(note = "use `create_prerequisite`")]
    pub async fn provide(&self, object: &Object) -> Result<(), Failure> {
        self.create_prerequisite(object).await
    }
}

impl Owner {
    /// The old name of [`Self::with_home_cluster`].
    #[deprecated(note = "use `with_home_cluster`")]
    #[must_use]
    pub fn from(self, home: Option<&str>) -> Self {
        self.with_home_cluster(home)
    }
}

impl Plan {
    /// The old name of [`Self::has_new_content`].
    #[deprecated(note = "use `has_new_content`")]
    pub fn sends(&self) -> bool {
        self.has_new_content()
    }
}

impl Redactor {
    /// The old name of [`Self::redact`].
    #[deprecated(note = "use `redact`")]
    pub fn scrub(&self, message: &str) -> String {
        self.redact(message)
    }
}

impl Resource {
    /// The old name of [`Self::from_static`].
    #[deprecated(note = "use `from_static`")]
    pub const fn fixed(
        group: &'static str,
        version: &'static str,
        plural: &'static str,
        namespaced: bool,
    ) -> Self {
        Self::from_static(group, version, plural, namespaced)
    }
}

#[cfg(test)]
#[allow(deprecated)]
mod tests {
    use freshet_reason::Reason;

    use crate::watch::News;
    use crate::{
        ApiError, Client, Cluster, Failed, Failure, Held, Hidden, Hooks, Ignore, Inventory, Owner,
        Plan, Pruning, Rehearsed, Resource, Scope, Served, Survey, Target, Verb, without_tool,
    };

    #[test]
    fn a_reason_can_still_be_text() {
        assert_eq!(Failure::new("Invalid", "no"), Failure::with_reason(Reason::Invalid, "no"));
        let unknown = Failure { reason: "FromACaller", message: "no".into() };
        assert_eq!(unknown.typed_reason(), Reason::InternalError);
        assert_eq!(ApiError::Fenced.reason(), "ServerError");
    }

    #[test]
    fn the_old_names_still_compile() {
        const JOBS: Resource = Resource::fixed("batch", "v1", "jobs", true);
        assert_eq!(JOBS.collection(None), "/apis/batch/v1/jobs");

        let _: Option<(Failed, Held, Ignore, Pruning, Rehearsed, Served, Verb)> = None;
        let _: fn(&Target, &Inventory) -> Survey = Target::survey;
        let _ = (Scope::Everything, News::Listing, without_tool);
        let _ = (Target::hurry, Target::has_unjudged, Plan::sends);
        let _ = (Client::connections, Client::timed_out);
        let _ = (Client::delete_exactly, Client::patch_exactly::<()>);
        let _ = (Cluster::is, Cluster::show_requests, Cluster::served);
        let _ = (Cluster::put, Cluster::rehearse, Hooks::release, Hooks::provide);
        let _ = (Failure::about, Hidden::scrub, Owner::from);
    }
}

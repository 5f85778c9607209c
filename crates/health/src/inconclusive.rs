//! The objects whose health depends on another object: their CRD, or their storage class.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::is_unreported;

/// Why an object alone does not tell its health.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Inconclusive {
    /// A custom resource has no status. Its controller may be about to write one, or may never.
    NoStatus {
        /// `metadata.creationTimestamp`.
        created: Option<Timestamp>,
    },
    /// A claim is pending, and no pod has asked for it. Its storage class may be waiting for a pod.
    UnusedClaim {
        /// `spec.storageClassName`.
        class: String,
    },
}

impl Inconclusive {
    /// How long an object gets to report, if its CRD declares conditions.
    pub const STATUS_WAIT: Duration = Duration::from_secs(30);

    /// Whether [`Self::of`] can be `Some` for an object of this kind.
    pub fn is_possible(group: &str, kind: &str) -> bool {
        kind == "PersistentVolumeClaim" || is_unreported(group, kind, &Value::Null)
    }

    /// `None` if [`crate::Health::of`] has the last word on the object.
    pub fn of(group: &str, kind: &str, object: &Value) -> Option<Self> {
        let metadata = &object["metadata"];
        if !metadata["deletionTimestamp"].is_null() {
            None
        } else if (group, kind) == ("", "PersistentVolumeClaim") {
            // The scheduler sets the annotation once it has found a node for the claim's first pod.
            let is_unused = object["status"]["phase"].as_str().is_none_or(|it| it == "Pending")
                && object["spec"]["volumeName"].as_str().is_none_or(str::is_empty)
                && metadata["annotations"]["volume.kubernetes.io/selected-node"].is_null();
            let class = metadata["annotations"]["volume.beta.kubernetes.io/storage-class"].as_str();
            let class = class.or(object["spec"]["storageClassName"].as_str())?;
            (is_unused && !class.is_empty()).then(|| Self::UnusedClaim { class: class.into() })
        } else {
            let created = || metadata["creationTimestamp"].as_str()?.parse().ok();
            is_unreported(group, kind, object).then(|| Self::NoStatus { created: created() })
        }
    }

    /// What is left at `now` of the time `wait` for an object's first status.
    pub fn wait_left(created: Option<Timestamp>, wait: Duration, now: Timestamp) -> Duration {
        // The creation time is rounded down to a second, and comes from another clock.
        let age = created.and_then(|it| Duration::try_from(now.duration_since(it)).ok());
        wait.saturating_sub(age.unwrap_or_default().saturating_sub(Duration::from_secs(1)))
    }

    /// Whether this version of a CRD has `status.conditions` in its schema.
    pub fn declares_conditions(crd: &Value, version: &str) -> bool {
        let mut versions = crd["spec"]["versions"].as_array().into_iter().flatten();
        let conditions = "/schema/openAPIV3Schema/properties/status/properties/conditions";
        versions.any(|it| it["name"] == version && it.pointer(conditions).is_some())
    }

    /// Whether a storage class binds a claim only once a pod uses it.
    pub fn waits_for_consumer(class: &Value) -> bool {
        class["volumeBindingMode"] == "WaitForFirstConsumer"
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_pending_claim_that_no_pod_has_asked_for_depends_on_its_class() {
        let depends = |pointer: &str, value: Value| {
            let mut claim = json!({
                "metadata": {"annotations": {}, "deletionTimestamp": null},
                "spec": {"storageClassName": "local", "volumeName": ""},
                "status": {"phase": "Pending"},
            });
            *claim.pointer_mut(pointer).unwrap() = value;
            Inconclusive::of("", "PersistentVolumeClaim", &claim).is_some()
        };
        assert!(depends("/status/phase", "Pending".into()));
        assert!(!depends("/status/phase", "Lost".into()));
        assert!(!depends("/spec/volumeName", "volume".into()));
        assert!(!depends("/spec/storageClassName", "".into()));
        assert!(!depends("/metadata/deletionTimestamp", "2026-01-01T00:00:00Z".into()));
        assert!(!depends(
            "/metadata/annotations",
            json!({"volume.kubernetes.io/selected-node": "a"})
        ));
    }

    #[test]
    fn the_wait_counts_from_creation_and_no_clock_makes_it_longer() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let left =
            |now| Inconclusive::wait_left(Some(at(1000)), Inconclusive::STATUS_WAIT, at(now));
        assert_eq!([0, 1000, 1011, 1031, 5000].map(|now| left(now).as_secs()), [30, 30, 20, 0, 0]);
    }
}

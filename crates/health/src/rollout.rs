//! Whether a workload has replaced all pods of its earlier templates.
//!
//! This differs from health. A workload that is paused, or is updated by hand, may be healthy while its
//! old pods run. A workload whose new pods have all started may be unhealthy later.

use serde_json::{Value, json};

use crate::Health;

/// Whether the status of `object` says that no pod of an earlier template is left. For a kind that
/// does not say so, the answer is whether the object is healthy.
pub fn has_rolled_out(group: &str, kind: &str, object: &Value) -> bool {
    let status = &object["status"];
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    let is_observed = status["observedGeneration"].is_i64()
        && status["observedGeneration"] == object["metadata"]["generation"];
    let replicas = object["spec"]["replicas"].as_i64().unwrap_or(1);
    let is_replaced = || count("updatedReplicas") >= count("replicas").max(replicas);
    match (group, kind) {
        ("apps", "Deployment") => {
            is_observed && is_replaced() && count("availableReplicas") >= replicas
        }
        ("apps", "StatefulSet") => {
            let is_on_revision = status["updateRevision"].is_string()
                && status["currentRevision"] == status["updateRevision"];
            is_observed && (is_on_revision || is_replaced()) && count("readyReplicas") >= replicas
        }
        ("apps", "DaemonSet") => {
            let desired = count("desiredNumberScheduled");
            is_observed && count("updatedNumberScheduled").min(count("numberAvailable")) >= desired
        }
        // A Job that runs may be from the earlier template.
        ("batch", "CronJob") => status["active"].is_null() || status["active"] == json!([]),
        // A custom resource that is paused counts as healthy in the middle of its rollout.
        _ => {
            object["spec"]["paused"] != true
                && (status["updatedReplicas"].is_null()
                    || count("updatedReplicas") >= count("replicas"))
                && Health::of(group, kind, object) == Health::Current
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(kind: &str, spec: &Value, status: &Value) -> bool {
        let object = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
        has_rolled_out(if kind == "CronJob" { "batch" } else { "apps" }, kind, &object)
    }

    #[test]
    fn a_deployment_has_rolled_out_once_only_new_pods_are_left() {
        let status = |generation: i64, all: i64, updated: i64, available: i64| {
            json!({
                "observedGeneration": generation,
                "replicas": all,
                "updatedReplicas": updated,
                "availableReplicas": available,
            })
        };
        let spec = json!({"replicas": 2});
        assert!(check("Deployment", &spec, &status(2, 2, 2, 2)));
        assert!(!check("Deployment", &spec, &status(1, 2, 2, 2)), "the status is of the old spec");
        assert!(!check("Deployment", &spec, &status(2, 3, 2, 3)), "an old pod is left");
        assert!(!check("Deployment", &spec, &status(2, 2, 2, 1)));
        assert!(!check("Deployment", &json!({"replicas": 2, "paused": true}), &status(2, 2, 0, 2)));
        assert!(!check("Deployment", &spec, &Value::Null));
        assert!(check("Deployment", &json!({"replicas": 0}), &status(2, 0, 0, 0)));
    }

    #[test]
    fn a_custom_resource_that_is_paused_or_has_old_pods_has_not_rolled_out() {
        let check = |paused: bool, updated: i64| {
            let status = json!({"replicas": 2, "updatedReplicas": updated});
            has_rolled_out(
                "a.test",
                "Fleet",
                &json!({"spec": {"paused": paused}, "status": status}),
            )
        };
        assert_eq!([check(false, 2), check(true, 2), check(false, 1)], [true, false, false]);
    }

    #[test]
    fn a_stateful_set_that_is_updated_by_hand_keeps_its_old_pods() {
        let spec = json!({"replicas": 2, "updateStrategy": {"type": "OnDelete"}});
        let status = |updated: i64| {
            json!({
                "observedGeneration": 2,
                "replicas": 2,
                "readyReplicas": 2,
                "updatedReplicas": updated,
                "currentRevision": "a",
                "updateRevision": "b",
            })
        };
        assert!(!check("StatefulSet", &spec, &status(1)));
        assert!(check("StatefulSet", &spec, &status(2)));
    }

    #[test]
    fn a_daemon_set_needs_every_node_and_a_cron_job_needs_its_jobs_to_end() {
        let status = |updated: i64| {
            json!({
                "observedGeneration": 2,
                "desiredNumberScheduled": 3,
                "numberAvailable": 3,
                "updatedNumberScheduled": updated,
            })
        };
        assert!(!check("DaemonSet", &json!({}), &status(2)));
        assert!(check("DaemonSet", &json!({}), &status(3)));
        assert!(!check("CronJob", &json!({}), &json!({"active": [{"name": "a"}]})));
        assert!(check("CronJob", &json!({}), &Value::Null));
    }
}

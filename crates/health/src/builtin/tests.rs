use jiff::Timestamp;
use serde_json::{Value, json};

use crate::testing::Is::{Failed, Healthy, Waiting};
use crate::testing::{check, conditions, judge, object, verdict, with};
use crate::{Health, is_unreported};

fn pods(all: i64, updated: i64, ready: i64) -> Value {
    json!({
        "observedGeneration": 2,
        "replicas": all,
        "fullyLabeledReplicas": all,
        "updatedReplicas": updated,
        "readyReplicas": ready,
        "availableReplicas": ready,
    })
}

#[test]
fn a_job_counts_only_when_it_is_complete() {
    let running = json!({"startTime": "2024-04-01T10:00:00Z", "active": 1});
    let rows = [
        (Waiting, json!({})),
        (Waiting, running.clone()),
        (Waiting, conditions("SuccessCriteriaMet=True")),
        (Waiting, conditions("Suspended=True")),
        (Healthy, conditions("Complete=True")),
        (Failed, conditions("FailureTarget=True")),
        (Failed, conditions("Failed=True")),
    ];
    check("Job.batch", &json!({}), &rows);
    let rows = [
        (Healthy, json!({})),
        (Healthy, conditions("Suspended=True")),
        (Waiting, running),
        (Failed, conditions("Failed=True")),
    ];
    check("Job.batch", &json!({"suspend": true}), &rows);
    check("Job.batch", &json!({"parallelism": 0}), &rows);

    let mut queued = object(&json!({"suspend": true}), &conditions("Suspended=True"));
    queued["metadata"]["labels"] = json!({"kueue.x-k8s.io/queue-name": "batch"});
    assert_eq!(verdict("Job.batch", &queued), Waiting);
}

#[test]
fn an_expired_job_keeps_its_result_while_it_is_deleted() {
    let deleted = |spec: Value, status| {
        let mut job = object(&spec, &conditions(status));
        job["metadata"]["deletionTimestamp"] = "2024-04-01T10:00:00Z".into();
        verdict("Job.batch", &job)
    };
    assert_eq!(deleted(json!({"ttlSecondsAfterFinished": 0}), "Failed=True"), Failed);
    assert_eq!(deleted(json!({"ttlSecondsAfterFinished": 0}), "Complete=True"), Healthy);
    assert_eq!(deleted(json!({"ttlSecondsAfterFinished": 0}), ""), Waiting);
    assert_eq!(deleted(json!({}), "Complete=True"), Waiting);
}

#[test]
fn a_deployment_needs_its_new_pods_unless_it_is_paused_or_scaled_to_zero() {
    let done = "Available=True Progressing=True:NewReplicaSetAvailable";
    let late = "Available=True Progressing=False:ProgressDeadlineExceeded";
    let rows = [
        (Waiting, json!({})),
        (Healthy, with(pods(2, 2, 2), done)),
        (Waiting, with(pods(3, 2, 3), done)),
        (Waiting, with(pods(2, 2, 1), done)),
        (Waiting, with(pods(2, 2, 2), "Available=True Progressing=True:ReplicaSetUpdated")),
        (Failed, with(pods(3, 1, 2), late)),
    ];
    check("Deployment.apps", &json!({"replicas": 2, "progressDeadlineSeconds": 600}), &rows);
    let rows = [
        (Waiting, json!({})),
        (Healthy, with(pods(2, 0, 2), "Available=True Progressing=Unknown:DeploymentPaused")),
        (Healthy, with(pods(0, 0, 0), "Available=False Progressing=Unknown:DeploymentPaused")),
        (Waiting, with(pods(2, 2, 0), "Available=False Progressing=Unknown:DeploymentPaused")),
    ];
    check("Deployment.apps", &json!({"replicas": 2, "paused": true}), &rows);
    let rows = [(Healthy, with(pods(0, 0, 0), late)), (Waiting, with(pods(1, 1, 1), done))];
    check("Deployment.apps", &json!({"replicas": 0}), &rows);
}

#[test]
fn a_replica_failure_is_named() {
    for kind in ["Deployment.apps", "ReplicaSet.apps", "ReplicationController"] {
        let rows = [(Healthy, with(pods(1, 1, 1), "Available=True")), (Waiting, pods(1, 1, 0))];
        check(kind, &json!({}), &rows);
        let status = with(pods(1, 1, 1), "Available=True ReplicaFailure=True:FailedCreate");
        assert_eq!(
            judge(kind, &object(&json!({}), &status)),
            Health::InProgress("its ReplicaFailure condition is True (FailedCreate)".into())
        );
    }
}

#[test]
fn a_stateful_set_is_updated_as_far_as_its_strategy_goes() {
    let at = |revision: &str, current: i64, mut status: Value| {
        status["currentRevision"] = revision.into();
        status["updateRevision"] = "new".into();
        status["currentReplicas"] = current.into();
        status
    };
    let rows = [
        (Healthy, at("new", 3, pods(3, 3, 3))),
        (Waiting, at("new", 2, pods(3, 3, 3))),
        (Waiting, at("old", 3, pods(3, 0, 3))),
        (Waiting, at("new", 4, pods(4, 4, 4))),
    ];
    check("StatefulSet.apps", &json!({"replicas": 3}), &rows);
    let spec = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}});
    let rows = [(Healthy, at("old", 2, pods(3, 1, 3))), (Waiting, at("old", 3, pods(3, 0, 3)))];
    check("StatefulSet.apps", &spec, &rows);
    let spec = json!({"replicas": 3, "updateStrategy": {"type": "OnDelete"}});
    let rows = [(Healthy, at("old", 3, pods(3, 0, 3))), (Waiting, at("new", 3, pods(3, 3, 2)))];
    check("StatefulSet.apps", &spec, &rows);
    check("StatefulSet.apps", &json!({"replicas": 0}), &[(Healthy, at("old", 0, pods(0, 0, 0)))]);

    let mut just_ready = at("new", 1, pods(1, 1, 1));
    just_ready["availableReplicas"] = 0.into();
    check("StatefulSet.apps", &json!({"minReadySeconds": 30}), &[(Waiting, just_ready)]);
}

#[test]
fn a_daemon_set_needs_every_node_that_it_selects() {
    let nodes = |desired: i64, updated: i64, ready: i64| {
        json!({
            "observedGeneration": 2,
            "desiredNumberScheduled": desired,
            "currentNumberScheduled": desired,
            "updatedNumberScheduled": updated,
            "numberAvailable": ready,
            "numberReady": ready,
        })
    };
    let rows = [
        (Waiting, json!({"desiredNumberScheduled": 0})),
        (Waiting, json!({"observedGeneration": 2})),
        (Healthy, nodes(0, 0, 0)),
        (Healthy, nodes(2, 2, 2)),
        (Waiting, nodes(2, 1, 2)),
    ];
    check("DaemonSet.apps", &json!({}), &rows);
    let rows = [(Healthy, nodes(2, 0, 2)), (Waiting, nodes(2, 2, 1))];
    check("DaemonSet.apps", &json!({"updateStrategy": {"type": "OnDelete"}}), &rows);
}

#[test]
fn a_status_is_stale_only_beside_a_generation() {
    let status = json!({"observedGeneration": 1});
    check("PodDisruptionBudget.policy", &json!({}), &[(Waiting, status.clone())]);
    assert_eq!(verdict("PodDisruptionBudget.policy", &json!({"status": status})), Healthy);
}

#[test]
fn a_pod_must_be_ready_or_have_succeeded() {
    let waiting =
        |list: &str, reason: &str| json!({list: [{"state": {"waiting": {"reason": reason}}}]});
    let rows = [
        (Waiting, json!({"phase": "Pending"})),
        (Healthy, with(json!({"phase": "Running"}), "Ready=True")),
        (Healthy, with(json!({"phase": "Succeeded"}), "Ready=False")),
        (Failed, json!({"phase": "Failed"})),
        (Failed, waiting("containerStatuses", "CrashLoopBackOff")),
        (Failed, waiting("initContainerStatuses", "CrashLoopBackOff")),
        (Failed, waiting("containerStatuses", "InvalidImageName")),
        (Waiting, waiting("containerStatuses", "ImagePullBackOff")),
    ];
    check("Pod", &json!({}), &rows);

    let mut pod = object(&json!({}), &conditions("PodScheduled=False:Unschedulable"));
    pod["metadata"]["creationTimestamp"] = Timestamp::now().to_string().into();
    assert_eq!(judge("Pod", &pod), Health::InProgress("the Pod cannot be scheduled".into()));
    pod["metadata"]["creationTimestamp"] = "2024-04-01T10:00:00Z".into();
    assert_eq!(verdict("Pod", &pod), Failed);
}

#[test]
fn other_kinds_wait_only_for_what_every_cluster_has() {
    let crd = "CustomResourceDefinition.apiextensions.k8s.io";
    let autoscaler = "HorizontalPodAutoscaler.autoscaling";
    let budget = "PodDisruptionBudget.policy";
    let api = "APIService.apiregistration.k8s.io";
    for (kind, expected, status) in [
        (crd, Waiting, conditions("NamesAccepted=True Established=False:Installing")),
        (crd, Failed, conditions("Established=False:NotAccepted")),
        (crd, Failed, conditions("NamesAccepted=False Established=True")),
        (crd, Healthy, conditions("NamesAccepted=True Established=True")),
        (api, Waiting, json!({})),
        (api, Waiting, conditions("Available=False:MissingEndpoints")),
        (api, Healthy, conditions("Available=True")),
        (autoscaler, Healthy, json!({})),
        (autoscaler, Healthy, conditions("ScalingActive=False:FailedGetResourceMetric")),
        (autoscaler, Waiting, conditions("ScalingActive=False:AmbiguousSelector")),
        (autoscaler, Waiting, conditions("AbleToScale=False:FailedGetScale")),
        (budget, Healthy, conditions("DisruptionAllowed=False:InsufficientPods")),
        (
            budget,
            Healthy,
            with(json!({"observedGeneration": 1}), "DisruptionAllowed=False:SyncFailed"),
        ),
        ("PersistentVolumeClaim", Waiting, json!({"phase": "Pending"})),
        ("PersistentVolumeClaim", Healthy, json!({"phase": "Bound"})),
        ("PersistentVolumeClaim", Failed, json!({"phase": "Lost"})),
        ("PersistentVolume", Healthy, json!({"phase": "Pending"})),
        ("PersistentVolume", Failed, json!({"phase": "Failed"})),
        ("Namespace", Waiting, json!({"phase": "Terminating"})),
        ("Node", Waiting, conditions("Ready=Unknown")),
        ("Ingress.networking.k8s.io", Healthy, json!({"loadBalancer": {}})),
        ("CronJob.batch", Healthy, json!({"active": [{}]})),
        ("CertificateSigningRequest.certificates.k8s.io", Failed, conditions("Denied=True")),
        ("FlowSchema.flowcontrol.apiserver.k8s.io", Waiting, conditions("Dangling=True")),
    ] {
        check(kind, &json!({}), &[(expected, status)]);
    }
    let spec = json!({"type": "LoadBalancer", "clusterIP": "10.0.0.1"});
    check("Service", &spec, &[(Healthy, json!({"loadBalancer": {}}))]);
}

#[test]
fn a_builtin_kind_is_never_unreported() {
    assert!(!is_unreported("", "ConfigMap", &json!({})));
    assert!(!is_unreported("rbac.authorization.k8s.io", "Role", &json!({})));
    assert!(is_unreported("example.k8s.io", "Widget", &json!({})));
}

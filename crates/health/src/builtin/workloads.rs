//! The kinds that keep pods running.

use crate::Health;
use crate::object::{Object, ROLLING_OUT, current_if};

fn desired_replicas(workload: Object) -> i64 {
    workload.spec("replicas").as_i64().unwrap_or(1)
}

/// Whether there are as many pods as the spec asks for, and each counter includes all of them.
fn has_replicas(workload: Object, counters: &[&str]) -> bool {
    let desired = desired_replicas(workload);
    workload.count("replicas") == desired
        && counters.iter().all(|counter| workload.count(counter) >= desired)
}

pub fn deployment(deployment: Object) -> Health {
    let progress = deployment.condition("Progressing").reason();
    let failure = deployment.condition("ReplicaFailure");
    let is_available = deployment.condition("Available").is_true();
    let is_observed = deployment.status("observedGeneration").is_i64();
    let has_no_pods = is_observed && deployment.count("replicas") == 0;
    if has_no_pods && desired_replicas(deployment) == 0 {
        Health::Current
    } else if progress == "ProgressDeadlineExceeded" {
        Health::Failed("its progress deadline has passed".into())
    } else if failure.is_true() {
        failure.in_progress()
    } else if deployment.spec("paused") == true {
        // No pod is updated, and a Deployment that was created paused never gets one.
        current_if(is_available || has_no_pods, ROLLING_OUT)
    } else {
        // Without a deadline, the controller sets no Progressing condition.
        let deadline = deployment.spec("progressDeadlineSeconds").as_i64();
        let has_deadline = deadline.is_some_and(|seconds| seconds < i32::MAX.into());
        let counters = ["updatedReplicas", "availableReplicas", "readyReplicas"];
        current_if(
            (!has_deadline || progress == "NewReplicaSetAvailable")
                && is_available
                && has_replicas(deployment, &counters),
            ROLLING_OUT,
        )
    }
}

pub fn replica_set(set: Object) -> Health {
    let failure = set.condition("ReplicaFailure");
    if failure.is_true() {
        return failure.in_progress();
    }
    let counters = ["fullyLabeledReplicas", "availableReplicas", "readyReplicas"];
    current_if(has_replicas(set, &counters), ROLLING_OUT)
}

pub fn stateful_set(set: Object) -> Health {
    let desired = desired_replicas(set);
    let strategy = set.spec("updateStrategy");
    let is_updated = if strategy["type"] == "OnDelete" || desired == 0 {
        true
    } else if let Some(partition) = strategy["rollingUpdate"]["partition"].as_i64() {
        set.count("updatedReplicas") >= desired.saturating_sub(partition)
    } else {
        set.count("currentReplicas") >= desired
            && set.status("currentRevision") == set.status("updateRevision")
    };
    let must_stay_ready = set.spec("minReadySeconds").as_i64().is_some_and(|seconds| seconds > 0);
    let ready = if must_stay_ready { "availableReplicas" } else { "readyReplicas" };
    current_if(is_updated && has_replicas(set, &[ready]), ROLLING_OUT)
}

pub fn daemon_set(set: Object) -> Health {
    // All counters are 0 before the controller has seen the object.
    let is_observed = set.generation().is_some() && set.status("observedGeneration").is_i64();
    let desired = set.status("desiredNumberScheduled").as_i64();
    let covers_nodes = |counter| desired.is_some_and(|desired| set.count(counter) >= desired);
    let is_updated =
        set.spec("updateStrategy")["type"] == "OnDelete" || covers_nodes("updatedNumberScheduled");
    let is_ready =
        ["currentNumberScheduled", "numberAvailable", "numberReady"].into_iter().all(covers_nodes);
    current_if(is_observed && is_updated && is_ready, ROLLING_OUT)
}

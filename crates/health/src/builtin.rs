//! The kinds that Kubernetes itself serves.
//!
//! The rules follow kstatus, except where kstatus calls an object healthy that does not work, or waits
//! for an object that will not change. A kind waits only for what every cluster has, so nothing waits for
//! a load balancer, an ingress controller or metrics.

#[cfg(test)]
mod tests;
mod workloads;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::Health;
use crate::object::{Condition, NOT_OBSERVED, Object, current_if, items};

/// How long a Pod may be unschedulable before it has failed. An autoscaler needs minutes to add a node.
const SCHEDULING_TIME: SignedDuration = SignedDuration::from_mins(5);

/// Whether Kubernetes serves the group. CRDs use other groups that end in `k8s.io`.
pub fn is_builtin(group: &str) -> bool {
    matches!(group, "" | "apps" | "autoscaling" | "batch" | "extensions" | "policy")
        || matches!(
            group.strip_suffix(".k8s.io"),
            Some(
                "admissionregistration"
                    | "apiextensions"
                    | "apiregistration"
                    | "authentication"
                    | "authorization"
                    | "certificates"
                    | "coordination"
                    | "discovery"
                    | "events"
                    | "flowcontrol.apiserver"
                    | "internal.apiserver"
                    | "networking"
                    | "node"
                    | "rbac.authorization"
                    | "resource"
                    | "scheduling"
                    | "storage"
                    | "storagemigration"
            )
        )
}

pub fn judge(group: &str, kind: &str, object: Object) -> Health {
    // The controller of a budget leaves the generation behind if the pods' owner cannot be scaled.
    let stays_stale = kind == "PodDisruptionBudget"
        && object.condition("DisruptionAllowed").reason() == "SyncFailed";
    if object.is_status_stale() && !stays_stale {
        return Health::InProgress(NOT_OBSERVED.into());
    }
    match (group, kind) {
        ("apps", "Deployment") => workloads::deployment(object),
        ("apps", "StatefulSet") => workloads::stateful_set(object),
        ("apps", "DaemonSet") => workloads::daemon_set(object),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workloads::replica_set(object),
        ("batch", "Job") => job(object),
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") if object.status("phase") == "Lost" => {
            Health::Failed("the claim has lost its volume".into())
        }
        ("", "PersistentVolumeClaim") => {
            current_if(object.status("phase") == "Bound", "the claim is not bound")
        }
        ("", "PersistentVolume") if object.status("phase") == "Failed" => {
            Health::Failed("the volume could not be reclaimed".into())
        }
        ("", "Namespace") => {
            current_if(object.status("phase") != "Terminating", "the object is being deleted")
        }
        ("", "Service") => current_if(
            object.spec("type") != "LoadBalancer"
                || object.spec("clusterIP").as_str().is_some_and(|address| !address.is_empty()),
            "the Service has no address",
        ),
        ("autoscaling", "HorizontalPodAutoscaler") => autoscaler(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(object),
        ("apiregistration.k8s.io", "APIService") => match object.condition("Available") {
            available if available.is_true() => Health::Current,
            available if available.exists() => available.in_progress(),
            _ => Health::InProgress("the API is not available".into()),
        },
        ("certificates.k8s.io", "CertificateSigningRequest") => ["Denied", "Failed"]
            .map(|name| object.condition(name))
            .into_iter()
            .find(|condition| condition.is_true())
            .map_or(Health::Current, Condition::failed),
        ("flowcontrol.apiserver.k8s.io", "FlowSchema")
            if object.condition("Dangling").is_true() =>
        {
            object.condition("Dangling").in_progress()
        }
        _ => match object.condition("Ready") {
            ready if ready.exists() && !ready.is_true() => ready.in_progress(),
            _ => Health::Current,
        },
    }
}

/// Whether a Job has completed or failed.
pub fn job_has_finished(job: &Value) -> bool {
    Object(job).condition("Complete").is_true() || Object(job).condition("Failed").is_true()
}

fn job(job: Object) -> Health {
    let is_suspended =
        (job.spec("suspend") == true && !job.is_queued()) || job.spec("parallelism") == 0;
    // FailureTarget is final. Failed follows once the pods have ended.
    if job.condition("Failed").is_true() || job.condition("FailureTarget").is_true() {
        Health::Failed("the Job has failed".into())
    } else {
        current_if(
            job.condition("Complete").is_true() || (is_suspended && job.count("active") == 0),
            "the Job has not completed",
        )
    }
}

fn pod(pod: Object) -> Health {
    let is_waiting_for = |reason: &str| {
        let lists = ["initContainerStatuses", "containerStatuses"];
        let mut containers = lists.into_iter().flat_map(|list| items(pod.status(list)));
        containers.any(|container| container["state"]["waiting"]["reason"] == reason)
    };
    let scheduled = pod.condition("PodScheduled");
    if pod.status("phase") == "Failed" {
        Health::Failed("the Pod has failed".into())
    } else if pod.status("phase") == "Succeeded" || pod.condition("Ready").is_true() {
        Health::Current
    } else if is_waiting_for("CrashLoopBackOff") {
        Health::Failed("a container keeps crashing".into())
    } else if is_waiting_for("InvalidImageName") {
        Health::Failed("the name of an image is invalid".into())
    } else if scheduled.is_false() && scheduled.reason() == "Unschedulable" {
        let created = pod.0["metadata"]["creationTimestamp"].as_str().map(str::parse::<Timestamp>);
        let why = "the Pod cannot be scheduled".into();
        match created {
            Some(Ok(time)) if time.duration_until(Timestamp::now()) > SCHEDULING_TIME => {
                Health::Failed(why)
            }
            _ => Health::InProgress(why),
        }
    } else {
        Health::InProgress("not ready".into())
    }
}

/// An autoscaler without metrics leaves its target running. One that cannot reach its target is wrong.
fn autoscaler(autoscaler: Object) -> Health {
    let able = autoscaler.condition("AbleToScale");
    let active = autoscaler.condition("ScalingActive");
    if able.is_false() && able.reason() == "FailedGetScale" {
        able.in_progress()
    } else if active.is_false()
        && matches!(active.reason(), "InvalidSelector" | "AmbiguousSelector")
    {
        active.in_progress()
    } else {
        Health::Current
    }
}

fn definition(crd: Object) -> Health {
    let established = crd.condition("Established");
    if crd.condition("NamesAccepted").is_false() {
        Health::Failed("the CRD's names are not accepted".into())
    } else if established.is_false() && established.reason() != "Installing" {
        established.failed()
    } else {
        current_if(established.is_true(), "the CRD is not established")
    }
}

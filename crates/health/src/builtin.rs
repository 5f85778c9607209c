//! Whether a live object has reached the state that its spec asks for, by the rules of kstatus.
//!
//! The generic checks come first: deletion, `observedGeneration`, and the `Reconciling` and
//! `Stalled` conditions. Then a known kind has its own rule, and any other kind is judged by its
//! `Ready` condition.

use serde_json::Value;

use crate::Health;

impl Health {
    /// Judges `object`. The group and kind are passed in, because the items of a list do not have
    /// them.
    pub fn of(group: &str, kind: &str, object: &Value) -> Self {
        let live = Live(object);
        let observed = &object["status"]["observedGeneration"];
        if !object["metadata"]["deletionTimestamp"].is_null() {
            return Self::InProgress("the object is being deleted".into());
        } else if observed.is_i64() && *observed != object["metadata"]["generation"] {
            return Self::InProgress("its controller has not seen the latest spec".into());
        } else if live.has_condition("Reconciling", "True") {
            return Self::InProgress("its Reconciling condition is True".into());
        } else if live.has_condition("Stalled", "True") {
            return Self::Failed("its Stalled condition is True".into());
        }
        match (group, kind) {
            ("apps", "Deployment") => live.deployment(),
            ("apps", "StatefulSet") => live.stateful_set(),
            ("apps", "DaemonSet") => live.daemon_set(),
            ("apps", "ReplicaSet") => {
                live.replicas(&["fullyLabeledReplicas", "availableReplicas", "readyReplicas"])
            }
            ("batch", "Job") if live.has_condition("Failed", "True") => {
                Self::Failed("the Job has failed".into())
            }
            ("batch", "Job") => current_if(
                live.has_condition("Complete", "True") || live.status("startTime").is_string(),
                "the Job has not started",
            ),
            ("", "Pod") => live.pod(),
            ("", "PersistentVolumeClaim") => {
                current_if(live.status("phase") == "Bound", "the claim is not bound")
            }
            ("", "Service") => current_if(
                object["spec"]["type"] != "LoadBalancer" || object["spec"]["clusterIP"].is_string(),
                "the Service has no address",
            ),
            ("apiextensions.k8s.io", "CustomResourceDefinition")
                if live.has_condition("NamesAccepted", "False") =>
            {
                Self::Failed("the CRD's names are not accepted".into())
            }
            ("apiextensions.k8s.io", "CustomResourceDefinition") => {
                current_if(live.has_condition("Established", "True"), "the CRD is not established")
            }
            ("freshet.dev", "Component") => {
                let ready = live.condition("Ready");
                current_if(
                    ready["status"] == "True"
                        && ready["observedGeneration"] == object["metadata"]["generation"],
                    "not ready",
                )
            }
            _ => current_if(
                !live.has_condition("Ready", "False") && !live.has_condition("Ready", "Unknown"),
                "not ready",
            ),
        }
    }
}

/// Whether a Job has completed or failed.
pub fn job_has_finished(job: &Value) -> bool {
    Live(job).has_condition("Complete", "True") || Live(job).has_condition("Failed", "True")
}

fn current_if(done: bool, otherwise: &'static str) -> Health {
    if done { Health::Current } else { Health::InProgress(otherwise.into()) }
}

#[derive(Clone, Copy)]
struct Live<'a>(&'a Value);

const ROLLING_OUT: &str = "not all of its pods are updated and ready";

impl<'a> Live<'a> {
    fn status(self, field: &str) -> &'a Value {
        &self.0["status"][field]
    }

    fn count(self, field: &str) -> i64 {
        self.status(field).as_i64().unwrap_or(0)
    }

    fn desired_replicas(self) -> i64 {
        self.0["spec"]["replicas"].as_i64().unwrap_or(1)
    }

    fn condition(self, name: &str) -> &'a Value {
        let mut conditions = self.status("conditions").as_array().into_iter().flatten();
        conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
    }

    fn has_condition(self, name: &str, status: &str) -> bool {
        self.condition(name)["status"] == status
    }

    fn replicas(self, counts: &[&str]) -> Health {
        let enough = counts.iter().all(|field| self.count(field) >= self.desired_replicas());
        current_if(enough && self.count("replicas") == self.desired_replicas(), ROLLING_OUT)
    }

    fn deployment(self) -> Health {
        let progress = &self.condition("Progressing")["reason"];
        let has_deadline =
            self.0["spec"]["progressDeadlineSeconds"].as_i64().is_some_and(|s| s < i32::MAX.into());
        if progress == "ProgressDeadlineExceeded" {
            Health::Failed("its progress deadline has passed".into())
        } else if (has_deadline && progress != "NewReplicaSetAvailable")
            || !self.has_condition("Available", "True")
        {
            Health::InProgress(ROLLING_OUT.into())
        } else {
            self.replicas(&["updatedReplicas", "availableReplicas", "readyReplicas"])
        }
    }

    fn stateful_set(self) -> Health {
        let strategy = &self.0["spec"]["updateStrategy"];
        let updated = match strategy["rollingUpdate"]["partition"].as_i64() {
            Some(partition) => self.count("updatedReplicas") >= self.desired_replicas() - partition,
            None => self.status("currentRevision") == self.status("updateRevision"),
        };
        match (strategy["type"] == "OnDelete", updated) {
            (true, _) => Health::Current,
            (false, true) => self.replicas(&["readyReplicas"]),
            (false, false) => Health::InProgress(ROLLING_OUT.into()),
        }
    }

    fn daemon_set(self) -> Health {
        let counts =
            ["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady"];
        let enough =
            counts.iter().all(|field| self.count(field) >= self.count("desiredNumberScheduled"));
        current_if(self.status("observedGeneration").is_i64() && enough, ROLLING_OUT)
    }

    fn pod(self) -> Health {
        let mut containers = self.status("containerStatuses").as_array().into_iter().flatten();
        if self.has_condition("Ready", "True")
            || matches!(self.status("phase").as_str(), Some("Succeeded" | "Failed"))
        {
            Health::Current
        } else if containers
            .any(|container| container["state"]["waiting"]["reason"] == "CrashLoopBackOff")
        {
            Health::Failed("a container keeps crashing".into())
        } else {
            Health::InProgress("not ready".into())
        }
    }
}

/// Whether the object has no status, and no rule says what to make of that.
pub fn is_unreported(_group: &str, _kind: &str, object: &Value) -> bool {
    object["status"].is_null()
}

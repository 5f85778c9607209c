//! Whether a live object has become what its spec asks, by the rules of kstatus.

use serde_json::Value;

/// The texts name no counts, so that progress does not change them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Current,
    InProgress(&'static str),
    Failed(&'static str),
}

impl Health {
    pub fn of(group: &str, kind: &str, object: &Value) -> Self {
        let live = Live(object);
        let observed = &object["status"]["observedGeneration"];
        if !object["metadata"]["deletionTimestamp"].is_null() {
            return Self::InProgress("it is being deleted");
        } else if observed.is_i64() && *observed != object["metadata"]["generation"] {
            return Self::InProgress("its controller has not seen the latest spec");
        } else if live.says("Reconciling", "True") {
            return Self::InProgress("it is reconciling");
        } else if live.says("Stalled", "True") {
            return Self::Failed("it is stalled");
        }
        match (group, kind) {
            ("apps", "Deployment") => live.deployment(),
            ("apps", "StatefulSet") => live.stateful_set(),
            ("apps", "DaemonSet") => live.daemon_set(),
            ("apps", "ReplicaSet") => {
                live.replicas(&["fullyLabeledReplicas", "availableReplicas", "readyReplicas"])
            }
            ("batch", "Job") if live.says("Failed", "True") => Self::Failed("it has failed"),
            ("batch", "Job") => once(
                live.says("Complete", "True") || live.status("startTime").is_string(),
                "it has not started",
            ),
            ("", "Pod") => live.pod(),
            ("", "PersistentVolumeClaim") => {
                once(live.status("phase") == "Bound", "it is not bound")
            }
            ("", "Service") => once(
                object["spec"]["type"] != "LoadBalancer" || object["spec"]["clusterIP"].is_string(),
                "it has no address",
            ),
            ("apiextensions.k8s.io", "CustomResourceDefinition")
                if live.says("NamesAccepted", "False") =>
            {
                Self::Failed("its names are not accepted")
            }
            ("apiextensions.k8s.io", "CustomResourceDefinition") => {
                once(live.says("Established", "True"), "it is not established")
            }
            ("freshet.dev", "Component") => {
                let ready = live.condition("Ready");
                once(
                    ready["status"] == "True"
                        && ready["observedGeneration"] == object["metadata"]["generation"],
                    "it is not ready",
                )
            }
            _ => once(
                !live.says("Ready", "False") && !live.says("Ready", "Unknown"),
                "it is not ready",
            ),
        }
    }
}

/// Whether a Job has run to its end, well or badly.
pub fn job_has_finished(job: &Value) -> bool {
    Live(job).says("Complete", "True") || Live(job).says("Failed", "True")
}

fn once(done: bool, otherwise: &'static str) -> Health {
    if done { Health::Current } else { Health::InProgress(otherwise) }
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

    fn wanted(self) -> i64 {
        self.0["spec"]["replicas"].as_i64().unwrap_or(1)
    }

    fn condition(self, name: &str) -> &'a Value {
        let mut conditions = self.status("conditions").as_array().into_iter().flatten();
        conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
    }

    fn says(self, name: &str, status: &str) -> bool {
        self.condition(name)["status"] == status
    }

    fn replicas(self, counts: &[&str]) -> Health {
        let enough = counts.iter().all(|field| self.count(field) >= self.wanted());
        once(enough && self.count("replicas") == self.wanted(), ROLLING_OUT)
    }

    fn deployment(self) -> Health {
        let progress = &self.condition("Progressing")["reason"];
        let has_deadline =
            self.0["spec"]["progressDeadlineSeconds"].as_i64().is_some_and(|s| s < i32::MAX.into());
        if progress == "ProgressDeadlineExceeded" {
            Health::Failed("its progress deadline has passed")
        } else if (has_deadline && progress != "NewReplicaSetAvailable")
            || !self.says("Available", "True")
        {
            Health::InProgress(ROLLING_OUT)
        } else {
            self.replicas(&["updatedReplicas", "availableReplicas", "readyReplicas"])
        }
    }

    fn stateful_set(self) -> Health {
        let strategy = &self.0["spec"]["updateStrategy"];
        let updated = match strategy["rollingUpdate"]["partition"].as_i64() {
            Some(partition) => self.count("updatedReplicas") >= self.wanted() - partition,
            None => self.status("currentRevision") == self.status("updateRevision"),
        };
        match (strategy["type"] == "OnDelete", updated) {
            (true, _) => Health::Current,
            (false, true) => self.replicas(&["readyReplicas"]),
            (false, false) => Health::InProgress(ROLLING_OUT),
        }
    }

    fn daemon_set(self) -> Health {
        let counts =
            ["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady"];
        let enough =
            counts.iter().all(|field| self.count(field) >= self.count("desiredNumberScheduled"));
        once(self.status("observedGeneration").is_i64() && enough, ROLLING_OUT)
    }

    fn pod(self) -> Health {
        let mut containers = self.status("containerStatuses").as_array().into_iter().flatten();
        if self.says("Ready", "True")
            || matches!(self.status("phase").as_str(), Some("Succeeded" | "Failed"))
        {
            Health::Current
        } else if containers
            .any(|container| container["state"]["waiting"]["reason"] == "CrashLoopBackOff")
        {
            Health::Failed("a container keeps crashing")
        } else {
            Health::InProgress("it is not ready")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_has_its_rule() {
        let available = "conditions: [{type: Available, status: 'True'}], replicas: 2, readyReplicas: 2, availableReplicas: 2";
        let cases = [
            ("v1 ConfigMap", String::new(), "Current"),
            ("a.b/v1 Widget", "status: {observedGeneration: 1}".into(), "InProgress"),
            (
                "a.b/v1 Widget",
                "status: {conditions: [{type: Ready, status: 'False'}]}".into(),
                "InProgress",
            ),
            (
                "a.b/v1 Widget",
                "status: {conditions: [{type: Stalled, status: 'True'}]}".into(),
                "Failed",
            ),
            ("apps/v1 Deployment", String::new(), "InProgress"),
            (
                "apps/v1 Deployment",
                format!("spec: {{replicas: 2}}, status: {{{available}, updatedReplicas: 1}}"),
                "InProgress",
            ),
            (
                "apps/v1 Deployment",
                format!("spec: {{replicas: 2}}, status: {{{available}, updatedReplicas: 2}}"),
                "Current",
            ),
            (
                "apps/v1 Deployment",
                "status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}"
                    .into(),
                "Failed",
            ),
            (
                "apps/v1 StatefulSet",
                "status: {replicas: 1, readyReplicas: 1, currentRevision: a, updateRevision: b}"
                    .into(),
                "InProgress",
            ),
            (
                "apps/v1 StatefulSet",
                "status: {replicas: 1, readyReplicas: 1, currentRevision: b, updateRevision: b}"
                    .into(),
                "Current",
            ),
            ("apps/v1 DaemonSet", "status: {desiredNumberScheduled: 0}".into(), "InProgress"),
            (
                "apps/v1 DaemonSet",
                "status: {observedGeneration: 2, desiredNumberScheduled: 0}".into(),
                "Current",
            ),
            ("batch/v1 Job", "status: {startTime: x}".into(), "Current"),
            (
                "batch/v1 Job",
                "status: {startTime: x, conditions: [{type: Failed, status: 'True'}]}".into(),
                "Failed",
            ),
            (
                "v1 Pod",
                "status: {containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]}"
                    .into(),
                "Failed",
            ),
            ("v1 PersistentVolumeClaim", "status: {phase: Pending}".into(), "InProgress"),
            (
                "freshet.dev/v1 Component",
                "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}"
                    .into(),
                "InProgress",
            ),
        ];
        for (kind, rest, expected) in cases {
            let (version, kind) = kind.split_once(' ').unwrap();
            let text = format!(
                "{{apiVersion: {version}, kind: {kind}, metadata: {{name: a, generation: 2}}, {rest}}}"
            );
            let object = crate::read(text.as_bytes(), &crate::Limits::default()).unwrap().remove(0);
            let health = Health::of(&object.id().group, kind, object.body());
            assert!(format!("{health:?}").starts_with(expected), "{health:?} for {text}");
        }
    }
}

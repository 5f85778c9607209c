//! What the status of one container says.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::cause::{Container, Exit, ExitKind, Finding, Problem};
use super::message;

/// A container has stopped crashing once it has run this much longer than the last time.
const RECOVERY: SignedDuration = SignedDuration::from_secs(30);
/// The kubelet forgets its back-off after a run of this length.
const LONGEST_CRASH_LOOP: SignedDuration = SignedDuration::from_mins(10);

/// One container of a pod.
#[derive(Clone, Copy)]
pub struct LiveContainer<'a> {
    pub spec: &'a Value,
    pub status: &'a Value,
    pub is_init: bool,
    /// The pod's `restartPolicy`.
    pub restart_policy: &'a str,
}

impl LiveContainer<'_> {
    pub fn findings(self) -> Vec<Finding> {
        let state = &self.status["state"];
        let last = &self.status["lastState"]["terminated"];
        if state["waiting"].is_object() {
            self.waiting(&state["waiting"], last).map(Finding::from).into_iter().collect()
        } else if state["terminated"].is_object() {
            self.ended(&state["terminated"]).map(Finding::from).into_iter().collect()
        } else {
            let started = time(&state["running"]["startedAt"]);
            self.restarted(started, last).into_iter().chain(self.probe(started)).collect()
        }
    }

    /// Whether the kubelet stops the container if a probe fails.
    pub fn has_fatal_probe(self) -> bool {
        self.spec["livenessProbe"].is_object() || self.spec["startupProbe"].is_object()
    }

    fn id(self) -> Container {
        Container { is_init: self.is_init, name: text(&self.status["name"]).into() }
    }

    fn waiting(self, waiting: &Value, last: &Value) -> Option<Problem> {
        let (reason, message) = (text(&waiting["reason"]), text(&waiting["message"]));
        let pull = |reason: Option<&str>| {
            let image = self.spec["image"].as_str().unwrap_or(text(&self.status["image"]));
            let detail = message::pull_error(message, image);
            Problem::Pull { image: image.into(), reason: reason.map(Into::into), detail }
        };
        let stuck =
            |detail| Problem::Waiting { container: self.id(), reason: reason.into(), detail };
        match reason {
            "" | "ContainerCreating" | "PodInitializing" => self.ended(last),
            "ErrImagePull"
            | "ImagePullBackOff"
            | "RegistryUnavailable"
            | "SignatureValidationFailed" => Some(pull(None)),
            "InvalidImageName" | "ErrImageNeverPull" | "ImageInspectError" => {
                Some(pull(Some(reason)))
            }
            "CreateContainerConfigError" | "CreateContainerError" => {
                Some(stuck(message::runtime_error(message)))
            }
            "CrashLoopBackOff" => Some(self.crash(exit_of(last))),
            // The message of any other reason may have the output of a hook.
            _ => self.ended(last).or_else(|| Some(stuck(String::new()))),
        }
    }

    fn ended(self, terminated: &Value) -> Option<Problem> {
        let exit = exit_of(terminated)?;
        let default = match self.restart_policy {
            "Always" if self.is_init => "OnFailure",
            policy => policy,
        };
        match (self.spec["restartPolicy"].as_str().unwrap_or(default), exit.code) {
            ("Never" | "OnFailure", 0) => None,
            ("Never", _) => Some(Problem::Failed { container: self.id(), exit }),
            _ => Some(self.crash(Some(exit))),
        }
    }

    fn crash(self, exit: Option<Exit>) -> Problem {
        Problem::Crash { container: self.id(), exit, failed_probe: None }
    }

    /// A container in a crash loop runs for a while each time, and may even be ready.
    fn restarted(self, started: Option<Timestamp>, last: &Value) -> Option<Finding> {
        let problem = self.ended(last)?;
        let last_run = time(&last["finishedAt"]).zip(time(&last["startedAt"]));
        let last_run = last_run.map(|(end, start)| end.duration_since(start)).unwrap_or_default();
        let proof = last_run.clamp(SignedDuration::ZERO, LONGEST_CRASH_LOOP) + RECOVERY;
        let can_recover = self.status["ready"] == true || self.pending_probe().is_some();
        let until = started.filter(|_| can_recover).and_then(|it| it.checked_add(proof).ok());
        Some(Finding { problem, from: None, until })
    }

    fn pending_probe(&self) -> Option<(&'static str, &Value)> {
        let (name, probe) = match &self.spec["startupProbe"] {
            probe if probe.is_object() && self.status["started"] != true => ("startup", probe),
            _ => ("readiness", &self.spec["readinessProbe"]),
        };
        (probe.is_object() && self.status["ready"] != true).then_some((name, probe))
    }

    /// Every new container is unready at first. The probe is the cause only once it has had all of its
    /// attempts, so that an ordinary rollout does not change the status.
    fn probe(self, started: Option<Timestamp>) -> Option<Finding> {
        let (name, probe) = self.pending_probe()?;
        let number = |field: &str, default| probe[field].as_i64().unwrap_or(default);
        let attempts = number("periodSeconds", 10).saturating_mul(number("failureThreshold", 3));
        let patience = attempts.saturating_add(number("initialDelaySeconds", 0));
        let from = started.and_then(|it| it.checked_add(SignedDuration::from_secs(patience)).ok());
        let problem = Problem::Probe { container: self.id(), probe: name, target: target(probe) };
        Some(Finding { problem, from, until: None })
    }
}

/// What a probe asks. A command and a query are left out, because they may have a password.
fn target(probe: &Value) -> String {
    let port = |action: &str| match &probe[action]["port"] {
        Value::Null => None,
        Value::String(name) => Some(format!("port {name}")),
        number => Some(format!("port {number}")),
    };
    let path = probe["httpGet"]["path"].as_str().and_then(|path| path.split('?').next());
    let get = port("httpGet").map(|port| format!("GET {} on {port}", path.unwrap_or("/")));
    get.or_else(|| port("tcpSocket")).or_else(|| port("grpc")).unwrap_or_default()
}

/// The termination message is never shown, because it can be the end of the container's log.
fn exit_of(terminated: &Value) -> Option<Exit> {
    let message = text(&terminated["message"]);
    let is_missing = ["executable file not found", "no such file or directory"]
        .iter()
        .any(|words| message.contains("exec: ") && message.contains(words));
    let kind = match text(&terminated["reason"]) {
        "OOMKilled" => ExitKind::OutOfMemory,
        "StartError" | "ContainerCannotRun" if is_missing => ExitKind::NoSuchCommand,
        "StartError" | "ContainerCannotRun" => ExitKind::NotStarted,
        _ => ExitKind::Exited,
    };
    Some(Exit { code: terminated["exitCode"].as_i64()?, kind })
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

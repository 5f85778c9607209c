//! The little that is kept of one pod.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::cause::{Finding, Problem};
use super::container::{LiveContainer, items, text, time};
use super::message;
use super::workload::Workload;

/// How long a load balancer may take to open a readiness gate in an ordinary rollout.
const GATE_PATIENCE: SignedDuration = SignedDuration::from_mins(1);

#[derive(Debug, Clone)]
pub struct PodSummary {
    pub uid: String,
    pub created: Option<Timestamp>,
    /// The hash that the controller gave the pod's template.
    pub revision: String,
    pub has_template: bool,
    /// False for a pod that only matches the selector.
    pub is_controlled: bool,
    pub stage: Stage,
    /// The containers that the kubelet stops if a probe fails.
    pub probed: Vec<String>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The pod waits for its volumes or its network. Only Events say why.
    SettingUp,
    Unready,
    Ready,
    Ended,
}

impl PodSummary {
    /// `None` for a pod of another workload, and for a pod that is on its way out.
    pub fn of(pod: &Value, workload: &Workload) -> Option<Self> {
        if !workload.selects(pod) {
            return None;
        }
        let (metadata, status) = (&pod["metadata"], &pod["status"]);
        let owners = || items(&metadata["ownerReferences"]);
        let is_controlled = workload.kind == "Pod" || owners().any(|it| workload.is_controller(it));
        let has_ended = matches!(text(&status["phase"]), "Succeeded" | "Failed");
        // An evicted pod of a Deployment stays for long, but another pod has taken its place.
        let is_replaced = has_ended && !matches!(&*workload.kind, "Job" | "Pod");
        let is_foreign = !is_controlled && owners().any(|it| it["controller"] == true);
        if is_foreign || is_replaced || metadata["deletionTimestamp"].is_string() {
            return None;
        }
        let is_waiting = |it: LiveContainer<'_>| {
            let reason = text(&it.status["state"]["waiting"]["reason"]);
            matches!(reason, "ContainerCreating" | "PodInitializing")
        };
        let stage = if has_ended {
            Stage::Ended
        } else if condition(pod, "Ready")["status"] == "True" {
            Stage::Ready
        } else if condition(pod, "PodReadyToStartContainers")["status"] != "True"
            && containers(pod).all(is_waiting)
        {
            Stage::SettingUp
        } else {
            Stage::Unready
        };
        let labels = &metadata["labels"];
        let revision = labels["pod-template-hash"].as_str();
        let probed = containers(pod).filter(|it| it.has_fatal_probe());
        Some(Self {
            uid: text(&metadata["uid"]).into(),
            created: time(&metadata["creationTimestamp"]),
            revision: revision.unwrap_or(text(&labels["controller-revision-hash"])).into(),
            has_template: workload.has_template_of(pod),
            is_controlled,
            stage,
            probed: probed.map(|it| text(&it.status["name"]).into()).collect(),
            findings: findings(pod),
        })
    }

    /// Before Kubernetes 1.32, `ImagePullBackOff` does not repeat the error of `ErrImagePull`.
    pub fn keep_pull_errors_of(&mut self, earlier: &Self) {
        for finding in &mut self.findings {
            if let Problem::Pull { image, detail, .. } = &mut finding.problem
                && detail.is_empty()
            {
                let known = earlier.findings.iter().find_map(|it| match &it.problem {
                    Problem::Pull { image: same, detail, .. } if same == image => Some(detail),
                    _ => None,
                });
                *detail = known.cloned().unwrap_or_default();
            }
        }
    }
}

fn findings(pod: &Value) -> Vec<Finding> {
    let status = &pod["status"];
    let scheduled = condition(pod, "PodScheduled");
    let problem = match (text(&status["phase"]), text(&scheduled["reason"])) {
        ("Succeeded", _) => return Vec::new(),
        // Such as `Evicted`. The exit codes then only say that the containers were killed.
        ("Failed", _) if status["reason"].is_string() => {
            Problem::Stopped { reason: text(&status["reason"]).into() }
        }
        (_, "SchedulingGated") => {
            let gates = items(&pod["spec"]["schedulingGates"]).map(|gate| text(&gate["name"]));
            Problem::Gated { gates: gates.collect::<Vec<_>>().join(", ") }
        }
        _ if scheduled["status"] == "False" => Problem::Unschedulable {
            detail: message::scheduling_error(text(&scheduled["message"])),
        },
        (phase, _) => {
            let has_ended = phase == "Failed";
            let found = containers(pod).flat_map(LiveContainer::findings).chain(closed_gate(pod));
            // The sidecars of a pod that has ended were stopped, and did not crash.
            let is_stale = |it: &Finding| has_ended && matches!(it.problem, Problem::Crash { .. });
            let (stale, found): (Vec<_>, Vec<_>) = found.partition(is_stale);
            return if found.is_empty() { stale } else { found };
        }
    };
    vec![problem.into()]
}

fn closed_gate(pod: &Value) -> Option<Finding> {
    let containers = Some(condition(pod, "ContainersReady")).filter(|it| it["status"] == "True")?;
    let mut gates = items(&pod["spec"]["readinessGates"]).map(|it| text(&it["conditionType"]));
    let closed = gates.find(|gate| condition(pod, gate)["status"] != "True")?;
    Some(Finding {
        problem: Problem::ReadinessGate { condition: closed.into() },
        from: time(&containers["lastTransitionTime"])
            .and_then(|it| it.checked_add(GATE_PATIENCE).ok()),
        until: None,
    })
}

fn condition<'a>(pod: &'a Value, name: &str) -> &'a Value {
    items(&pod["status"]["conditions"]).find(|it| it["type"] == name).unwrap_or(&Value::Null)
}

fn containers(pod: &Value) -> impl Iterator<Item = LiveContainer<'_>> {
    let restart_policy = pod["spec"]["restartPolicy"].as_str().unwrap_or("Always");
    let lists = [
        (true, "initContainers", "initContainerStatuses"),
        (false, "containers", "containerStatuses"),
    ];
    lists.into_iter().flat_map(move |(is_init, specs, statuses)| {
        items(&pod["status"][statuses]).map(move |status| {
            let spec = items(&pod["spec"][specs]).find(|spec| spec["name"] == status["name"]);
            LiveContainer { spec: spec.unwrap_or(&Value::Null), status, is_init, restart_policy }
        })
    })
}

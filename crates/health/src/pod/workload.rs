//! Which pods belong to a workload, and which of them are of its present template.

use serde_json::{Value, json};

use super::container::{items, text};
use super::selector::Selector;

/// Kubernetes shortens a Deployment's name to this, to make the name of a `ReplicaSet`.
const MAX_REPLICA_SET_PREFIX: usize = 242;

/// An object that runs pods, such as a Deployment or a Job, or a Pod by itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Workload {
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) uid: String,
    /// How many pods should run, if the spec says so.
    pub(super) replicas: Option<usize>,
    selector: Selector,
    /// The image of each container of the template, by name.
    images: Vec<(Value, Value)>,
    annotations: Value,
}

impl Workload {
    /// Whether objects of this kind run pods.
    pub fn is_kind(group: &str, kind: &str) -> bool {
        matches!(
            (group, kind),
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
                | ("batch", "Job")
                | ("", "Pod" | "ReplicationController")
        )
    }

    /// `object` is the live object or its manifest, and `uid` is that of the live object. `None` for
    /// an object that selects no pods.
    pub fn of(group: &str, kind: &str, uid: &str, object: &Value) -> Option<Self> {
        let spec = &object["spec"];
        let template = if kind == "Pod" { object } else { &spec["template"] };
        let name = text(&object["metadata"]["name"]);
        let selector = match kind {
            _ if !Self::is_kind(group, kind) => return None,
            "Pod" => Selector::of_labels(&object["metadata"]["labels"]),
            "Job" if spec["manualSelector"] != true => {
                Selector::of_labels(&json!({"batch.kubernetes.io/controller-uid": uid}))
            }
            "ReplicationController" if spec["selector"].is_object() => {
                Selector::of_labels(&spec["selector"])
            }
            "ReplicationController" => Selector::of_labels(&template["metadata"]["labels"]),
            _ => Selector::of(&spec["selector"]),
        };
        let replicas = match kind {
            "Pod" => Some(0),
            "Job" if spec["suspend"] == true => Some(0),
            "Job" => spec["parallelism"]
                .as_u64()
                .unwrap_or(1)
                .min(spec["completions"].as_u64().unwrap_or(u64::MAX))
                .into(),
            _ => spec["replicas"].as_u64(),
        };
        let images = containers(template).map(|it| (it["name"].clone(), it["image"].clone()));
        (kind == "Pod" || selector != Selector::default()).then(|| Self {
            kind: kind.into(),
            name: name.into(),
            uid: uid.into(),
            replicas: replicas.and_then(|count| count.try_into().ok()),
            selector,
            images: images.collect(),
            annotations: template["metadata"]["annotations"].clone(),
        })
    }

    /// The name and the value of one query parameter that lists the pods of all `workloads`. For
    /// several workloads it may list other pods too.
    pub fn query(workloads: &[&Self]) -> (&'static str, String) {
        match workloads {
            [pod] if pod.kind == "Pod" => ("fieldSelector", format!("metadata.name={}", pod.name)),
            _ => {
                let selectors: Vec<_> = workloads.iter().map(|it| &it.selector).collect();
                ("labelSelector", Selector::covering(&selectors))
            }
        }
    }

    /// The labels by which the workload selects. Workloads with the same keys share a narrow query.
    pub fn label_keys(&self) -> Vec<String> {
        self.selector.labels.keys().cloned().collect()
    }

    pub(super) fn selects(&self, pod: &Value) -> bool {
        match &*self.kind {
            "Pod" => pod["metadata"]["name"] == *self.name,
            _ => self.selector.matches(&pod["metadata"]["labels"]),
        }
    }

    /// Whether `reference` names the controller that creates the workload's pods.
    pub(super) fn is_controller(&self, reference: &Value) -> bool {
        let name = text(&reference["name"]);
        if self.kind == "Deployment" && reference["kind"] == "ReplicaSet" {
            let prefix = self.name.get(..MAX_REPLICA_SET_PREFIX).unwrap_or(&self.name);
            return name.rsplit_once('-').is_some_and(|(deployment, _)| deployment == prefix);
        }
        reference["kind"] == *self.kind && name == self.name
    }

    /// A hint only: an admission webhook may have changed the pod's images.
    pub(super) fn has_template_of(&self, pod: &Value) -> bool {
        let has_image = |(name, image): &(Value, Value)| {
            containers(pod).any(|it| it["name"] == *name && it["image"] == *image)
        };
        let mut annotations = self.annotations.as_object().into_iter().flatten();
        self.images.iter().all(has_image)
            && annotations.all(|(key, value)| pod["metadata"]["annotations"][key] == *value)
    }
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["spec"]["initContainers"]).chain(items(&pod["spec"]["containers"]))
}

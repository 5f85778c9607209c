//! An object without what the API server or the tool added, so that two clusters can be compared.

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::kept;

/// The labels that the API server adds to a Job.
const JOB_LABELS: [&str; 4] = [
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Id {
    pub fn is_crd(&self) -> bool {
        self.kind == "CustomResourceDefinition"
    }

    pub fn is_protected(&self) -> bool {
        kept::is_protected(&self.group, &self.kind)
    }

    pub fn runs_to_completion(&self) -> bool {
        matches!((&*self.group, &*self.kind), ("batch", "Job") | ("", "Pod"))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{separator}{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Debug)]
pub struct Object {
    /// With `generateName`, the name is that prefix and a `*`.
    pub id: Id,
    pub uid: String,
    pub is_hook: bool,
    /// A Secret's data is decoded.
    pub body: Value,
}

/// What happened in a cluster.
#[derive(Debug, Clone)]
pub enum Event {
    HookCreated(Arc<Object>),
    HookEnded(Arc<Object>),
    HookDeleted(Arc<Object>),
    /// An object that is not a hook was created or changed.
    Written(Arc<Object>),
    /// An object that is not a hook was deleted.
    Deleted(Arc<Object>),
}

/// A cluster after a step.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    /// The oldest first.
    pub objects: Vec<Arc<Object>>,
    /// What happened in the step.
    pub events: Vec<Event>,
}

impl Object {
    /// Takes an object of a cluster, or of a render.
    pub fn new(mut body: Value) -> Self {
        let mut metadata = body["metadata"].take();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let version = text(&body["apiVersion"]);
        let prefix = metadata["generateName"].as_str();
        let id = Id {
            group: version.split_once('/').map_or("", |(group, _)| group).into(),
            kind: text(&body["kind"]),
            namespace: text(&metadata["namespace"]),
            name: prefix.map_or_else(|| text(&metadata["name"]), |prefix| format!("{prefix}*")),
        };
        let is_hook = metadata["annotations"]["helm.sh/hook"].is_string();
        body["metadata"] = json!({});
        for field in ["labels", "annotations"] {
            let mut map = metadata[field].as_object().cloned().unwrap_or_default();
            map.retain(|key, _| !kept::is_mark(key));
            body["metadata"][field] = map.into();
        }
        for field in ["finalizers", "ownerReferences"] {
            body["metadata"][field] = metadata[field].take();
        }
        remove(&mut body, "", &["status"]);
        match (&*id.group, &*id.kind) {
            ("", "Secret") => decode_secret(&mut body),
            ("", "Service") => forget_allocations(&mut body),
            ("apps", "DaemonSet") => {
                let counter = ["deprecated.daemonset.template.generation"];
                remove(&mut body, "/metadata/annotations", &counter);
            }
            ("batch", "Job") => {
                for labels in ["/metadata", "/spec/template/metadata"] {
                    remove(&mut body, &format!("{labels}/labels"), &JOB_LABELS);
                }
                remove(&mut body, "/spec/selector/matchLabels", &JOB_LABELS);
                if is_hook {
                    kept::forget_time_to_live(&mut body);
                }
            }
            _ => {}
        }
        Self { id, uid: text(&metadata["uid"]), is_hook, body }
    }
}

fn remove(body: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(Value::Object(map)) = body.pointer_mut(pointer) {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

fn decode_secret(body: &mut Value) {
    let mut data = body["data"].as_object().cloned().unwrap_or_default();
    for value in data.values_mut() {
        let bytes = value.as_str().and_then(|text| BASE64_STANDARD.decode(text.trim()).ok());
        if let Some(text) = bytes.and_then(|bytes| String::from_utf8(bytes).ok()) {
            *value = text.into();
        }
    }
    data.extend(body["stringData"].as_object().cloned().unwrap_or_default());
    remove(body, "", &["stringData"]);
    body["data"] = data.into();
}

/// Removes the addresses and the node ports, which the API server chooses at random unless the
/// chart names them. Only a Service without an address can be told from the others.
fn forget_allocations(service: &mut Value) {
    if service["spec"]["clusterIP"] != "None" {
        remove(service, "/spec", &["clusterIP", "clusterIPs", "healthCheckNodePort"]);
    }
    let ports = service.pointer_mut("/spec/ports").and_then(Value::as_array_mut);
    for port in ports.into_iter().flatten() {
        remove(port, "", &["nodePort"]);
    }
}

/// Calls `found` with the JSON pointer of each innermost field in which `a` and `b` differ. A
/// field that one of them lacks is null.
pub fn each_difference<'a>(
    pointer: &str,
    [a, b]: [&'a Value; 2],
    found: &mut impl FnMut(&str, [&'a Value; 2]),
) {
    match (a, b) {
        _ if a == b => {}
        (Value::Object(left), Value::Object(right)) => {
            for key in left.keys().chain(right.keys().filter(|key| !left.contains_key(*key))) {
                let step = key.replace('~', "~0").replace('/', "~1");
                each_difference(&format!("{pointer}/{step}"), [&a[key], &b[key]], found);
            }
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            // A template that ranges over `keys` has another order in each render.
            let count = |list: &[Value], item| list.iter().filter(|&other| other == item).count();
            if left.iter().all(|item| count(left, item) == count(right, item)) {
                return;
            }
            for (index, (a, b)) in left.iter().zip(right).enumerate() {
                each_difference(&format!("{pointer}/{index}"), [a, b], found);
            }
        }
        _ => found(pointer, [a, b]),
    }
}

/// A string as it is, and any other value as JSON.
pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

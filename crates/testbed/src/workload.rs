//! The objects of the benchmark, and of the tests that count its requests.

use std::ops::Range;

use serde_json::{Value, json};

/// In turn a ConfigMap of 1 KiB, a Service, a Deployment, a ServiceAccount and a Role.
pub const KINDS: usize = 5;

pub fn name(number: usize) -> String {
    format!("o{number}")
}

pub fn objects(namespace: &str, numbers: Range<usize>) -> Vec<Value> {
    numbers.map(|number| object(namespace, number)).collect()
}

/// Only ConfigMaps, each of a few bytes.
pub fn config_maps(namespace: &str, numbers: Range<usize>) -> Vec<Value> {
    let map = |number| {
        let metadata = json!({"name": name(number), "namespace": namespace});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"revision": "0"}})
    };
    numbers.map(map).collect()
}

pub fn manifest(objects: &[Value]) -> String {
    objects.iter().map(freshet_manifest::to_yaml).collect::<Vec<_>>().join("---\n")
}

/// Gives a ConfigMap another `data.revision`.
pub fn revise(config_map: &mut Value, revision: usize) {
    config_map["data"]["revision"] = revision.to_string().into();
}

fn object(namespace: &str, number: usize) -> Value {
    let labels = json!({"app": name(number)});
    let mut object = match number % KINDS {
        0 => {
            // Unlike any other's, so that compression has no unfair share in the figures.
            let part = |part| freshet_proto::Digest::of(format!("{number} {part}")).hex();
            let data = json!({"revision": "0", "text": (0..16).map(part).collect::<String>()});
            json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data})
        }
        1 => {
            let spec = json!({"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]});
            json!({"apiVersion": "v1", "kind": "Service", "spec": spec})
        }
        2 => {
            let container = json!({
                "name": "app",
                "image": "example.com/app:1.0.0",
                "ports": [{"containerPort": 8080}],
                "env": [{"name": "MODE", "value": "production"}],
                "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}},
            });
            let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
            let spec = json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": pod});
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec})
        }
        3 => json!({"apiVersion": "v1", "kind": "ServiceAccount"}),
        _ => {
            let rule = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"]});
            json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "rules": [rule]})
        }
    };
    object["metadata"] = json!({"name": name(number), "namespace": namespace, "labels": labels});
    object
}

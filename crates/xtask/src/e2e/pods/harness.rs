//! What the cases share: Components, workloads, and gates that hold a pod back.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use freshet_testbed::{Kube, Scratch, Ui, wait_for, workload};
use serde_json::{Value, json};

use crate::e2e::{NAMESPACE, images, succeed};

pub struct Harness {
    pub kube: Kube,
    binary: PathBuf,
    /// Every pod has this folder at `/gates`. A file in it is an open gate.
    gates: Scratch,
}

impl Harness {
    pub fn new(kube: Kube, binary: &Path) -> Result<Self> {
        Ok(Self { kube, binary: binary.into(), gates: Scratch::new()? })
    }

    pub fn open_gate(&self, name: &str) -> Result<()> {
        self.gates.write(name, "").map(drop)
    }

    /// A workload whose pods run `script`, and have the label `app: <name>`.
    pub fn workload(&self, kind: &str, name: &str, script: &str) -> Value {
        let container = json!({
            "name": "main",
            "image": images::name("busybox"),
            "command": ["sh", "-c", script],
            "volumeMounts": [{"name": "gates", "mountPath": "/gates"}],
        });
        let labels = json!({"app": name});
        let mut template = json!({
            "metadata": {"labels": labels},
            "spec": {
                "terminationGracePeriodSeconds": 1,
                "containers": [container],
                "volumes": [{"name": "gates", "hostPath": {"path": self.gates.path()}}],
            },
        });
        let (version, spec) = if kind == "Job" {
            template["spec"]["restartPolicy"] = "Never".into();
            ("batch/v1", json!({"template": template}))
        } else {
            ("apps/v1", json!({"selector": {"matchLabels": labels}, "template": template}))
        };
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
    }

    /// A Deployment whose pods only stay alive.
    pub fn deployment(&self, name: &str) -> Value {
        self.workload("Deployment", name, "exec sleep 3600")
    }

    /// Creates or changes the Component `name`, which delivers to the namespace `name`.
    pub async fn deliver(&self, name: &str, objects: &[Value]) -> Result<()> {
        self.deliver_with(name, objects, json!({})).await
    }

    pub async fn deliver_with(&self, name: &str, objects: &[Value], mut spec: Value) -> Result<()> {
        spec["source"] = json!({"inline": workload::manifest(objects)});
        spec["targetNamespace"] = name.into();
        spec["createNamespace"] = true.into();
        let component = json!({
            "apiVersion": "freshet.dev/v1alpha1",
            "kind": "Component",
            "metadata": {"name": name, "namespace": NAMESPACE},
            "spec": spec,
        });
        self.kube.apply(&component).await.map(drop)
    }

    /// The condition `kind` of a Component, if that is about the present spec.
    pub async fn condition(&self, name: &str, kind: &str) -> Result<Value> {
        let component = self.kube.get(&component_path(name)).await?;
        let mut all = component["status"]["conditions"].as_array().into_iter().flatten();
        let found = all.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null);
        ensure!(
            found["observedGeneration"] == component["metadata"]["generation"],
            "{kind} is {found}"
        );
        Ok(found.clone())
    }

    pub async fn has_reason(&self, name: &str, kind: &str, reason: &str) -> Result<()> {
        let check = async || {
            let condition = self.condition(name, kind).await?;
            ensure!(condition["reason"] == reason, "it is {condition}");
            Ok(())
        };
        wait_for(&format!("{kind} of {name} to be {reason}"), check).await
    }

    pub async fn ready(&self, name: &str) -> Result<()> {
        self.has_reason(name, "Ready", "Ready").await
    }

    /// Waits for a whole pass, so that whatever Freshet would do by now is done.
    pub async fn settle(&self, name: &str) -> Result<()> {
        let path = component_path(name);
        let token = self.kube.get(&path).await?["metadata"]["resourceVersion"].take();
        let patch = json!({"metadata": {"annotations": {"freshet.dev/refresh": token}}});
        self.kube.patch(&path, "kubectl-annotate", &patch).await?;
        let is_handled = async || {
            let status = self.kube.get(&path).await?["status"].take();
            ensure!(status["lastHandledRefresh"] == token, "the status is {status}");
            Ok(())
        };
        wait_for("a refresh", is_handled).await
    }

    pub async fn pods(&self, namespace: &str) -> Result<Vec<Value>> {
        let mut list = self.kube.get(&format!("/api/v1/namespaces/{namespace}/pods")).await?;
        Ok(serde_json::from_value(list["items"].take())?)
    }

    /// Waits until this many pods of the namespace run, whether or not they are ready.
    pub async fn running(&self, namespace: &str, count: usize) -> Result<()> {
        let check = async || {
            let pods = self.pods(namespace).await?;
            let running = pods.iter().filter(|pod| pod["status"]["phase"] == "Running").count();
            ensure!(running == count, "{running} run");
            Ok(())
        };
        wait_for(&format!("{count} pods in {namespace}"), check).await
    }

    pub async fn gone(&self, path: &str) -> Result<()> {
        let check = async || {
            ensure!(!self.kube.exists(path).await?, "it exists");
            Ok(())
        };
        wait_for(&format!("{path} to go"), check).await
    }

    pub async fn ui(&self) -> Result<Ui> {
        let mut command = Command::new(&self.binary);
        command.args(["ui", "--no-open"]).env("KUBECONFIG", self.kube.kubeconfig());
        Ui::start(command).await
    }

    /// What `freshet` prints for these arguments.
    pub async fn freshet(&self, args: &[&str]) -> Result<String> {
        let mut command = Command::new(&self.binary);
        command.args(args).args(["-n", NAMESPACE]).env("KUBECONFIG", self.kube.kubeconfig());
        succeed(command).await
    }
}

pub fn component_path(name: &str) -> String {
    format!("/apis/freshet.dev/v1alpha1/namespaces/{NAMESPACE}/components/{name}")
}

pub fn pod_spec(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]
}

pub fn container(workload: &mut Value) -> &mut Value {
    &mut pod_spec(workload)["containers"][0]
}

/// A probe that passes once the shell's `condition` holds.
pub fn probe(condition: &str) -> Value {
    json!({"exec": {"command": ["sh", "-c", condition]}, "periodSeconds": 1, "timeoutSeconds": 10})
}

pub fn config_map(name: &str, data: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

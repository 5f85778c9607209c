//! A control plane without nodes, and all that a tool has done to it.
//!
//! The objects are followed in etcd. Unlike the audit log, that has every kind in one order, the
//! name that `generateName` gave, and the body of a hook that was deleted at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshet_testbed::{ControlPlane, Etcd, EtcdChange, EtcdWatch, Kube, wait_for};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::kept;
use super::object::{Event, Object, Snapshot};

/// The namespace of every release.
pub const NAMESPACE: &str = "compare";
pub const FRESHET_NAMESPACE: &str = "freshet-system";

/// No pod answers a webhook, and no controller makes a ServiceAccount or removes a finalizer.
/// Policies and quotas take effect after a delay, which would differ between the clusters.
const NO_ADMISSION: &str = "--disable-admission-plugins=MutatingAdmissionWebhook,\
    ValidatingAdmissionWebhook,ValidatingAdmissionPolicy,ResourceQuota,ServiceAccount,\
    StorageObjectInUseProtection";
/// A key that no API server reads. A write of it shows how far the watch has come.
const BARRIER: &str = "/registry/compare-helm";
/// Long enough that a tool which does not wait for a hook is seen to go on.
const HOOK_DURATION: Duration = Duration::from_millis(50);

pub struct Cluster {
    pub plane: ControlPlane,
    pub kube: Kube,
    etcd: Etcd,
    /// The API groups of the empty cluster.
    groups: BTreeSet<String>,
    seen: Arc<Mutex<Seen>>,
    follower: JoinHandle<()>,
}

#[derive(Default)]
struct Seen {
    /// Every key to delete between two lives.
    keys: BTreeSet<String>,
    objects: BTreeMap<String, Stored>,
    events: Vec<Event>,
    barriers: u64,
    failure: Option<String>,
}

struct Stored {
    created: u64,
    has_ended: bool,
    object: Arc<Object>,
}

impl Cluster {
    pub async fn start() -> Result<Self> {
        // All but the first only save processor time.
        let flags = [
            NO_ADMISSION,
            "--enable-priority-and-fairness=false",
            "--feature-gates=APIResponseCompression=false",
        ];
        let plane = ControlPlane::start_storing_json_with(&flags, &[("GOGC", "400")]).await?;
        // Some charts look this UID up.
        plane.set_cluster_id("00000000-0000-4000-8000-000000000000").await?;
        plane.install_crd().await?;
        let (kube, etcd) = (plane.admin()?, plane.etcd()?);
        for name in [NAMESPACE, FRESHET_NAMESPACE] {
            let metadata = json!({"name": name});
            kube.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
                .await?;
        }
        let groups = wait_for("Freshet's API group", async || {
            Some(groups(&kube).await?).filter(|all| all.contains("freshet.dev")).context("absent")
        })
        .await?;
        let seen = Arc::default();
        let follower = tokio::spawn(follow(etcd.watch().await?, kube.clone(), Arc::clone(&seen)));
        Ok(Self { plane, kube, etcd, groups, seen, follower })
    }

    /// Creates objects, and waits until each CRD among them is served.
    pub async fn create(&self, objects: &[Value]) -> Result<()> {
        for object in objects {
            self.kube.apply(object).await?;
        }
        for crd in objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition") {
            let path = Kube::path_of(crd)?;
            wait_for(&path, async || {
                let status = self.kube.get(&path).await?["status"].take();
                ensure!(has_condition(&status, "Established"), "it is not established");
                Ok(())
            })
            .await?;
        }
        Ok(())
    }

    /// The objects now, and what happened since the last snapshot.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        self.catch_up().await?;
        let mut seen = lock(&self.seen);
        let mut objects: Vec<_> = seen.objects.values().collect();
        objects.sort_by_key(|stored| stored.created);
        let objects = objects.into_iter().map(|stored| stored.object.clone()).collect();
        Ok(Snapshot { objects, events: std::mem::take(&mut seen.events) })
    }

    /// Removes all that was created since the start.
    pub async fn reset(&self) -> Result<()> {
        self.catch_up().await?;
        let keys = std::mem::take(&mut lock(&self.seen).keys);
        // Only the API server frees a Service's address and ports.
        for service in keys.iter().filter_map(|key| key.strip_prefix("/registry/services/specs/")) {
            let (namespace, name) = service.split_once('/').context("a Service has no name")?;
            self.kube.delete(&format!("/api/v1/namespaces/{namespace}/services/{name}")).await?;
        }
        for key in &keys {
            self.etcd.delete(key).await?;
        }
        wait_for("the chart's APIs to go", async || {
            ensure!(groups(&self.kube).await? == self.groups, "some are still there");
            Ok(())
        })
        .await?;
        ensure!(self.snapshot().await?.objects.is_empty(), "the cluster is not empty");
        Ok(())
    }

    async fn catch_up(&self) -> Result<()> {
        let passed = lock(&self.seen).barriers;
        self.etcd.put(BARRIER, &Value::Null).await?;
        let failure = wait_for("the watch of etcd", async || {
            let seen = lock(&self.seen);
            ensure!(seen.barriers > passed || seen.failure.is_some(), "it lags");
            Ok(seen.failure.clone())
        });
        failure.await?.map_or(Ok(()), |failure| Err(anyhow::Error::msg(failure)))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.follower.abort();
    }
}

fn lock(seen: &Mutex<Seen>) -> MutexGuard<'_, Seen> {
    seen.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn groups(kube: &Kube) -> Result<BTreeSet<String>> {
    let list = kube.get("/apis").await?;
    let groups = list["groups"].as_array().into_iter().flatten();
    Ok(groups.filter_map(|group| Some(group["name"].as_str()?.to_owned())).collect())
}

async fn follow(mut watch: EtcdWatch, kube: Kube, seen: Arc<Mutex<Seen>>) {
    let began = watch.began;
    let error = loop {
        match watch.next().await.and_then(|change| lock(&seen).record(change, began)) {
            Ok(Some(hook)) => drop(tokio::spawn(end_hook(kube.clone(), hook))),
            Ok(None) => {}
            Err(error) => break error,
        }
    };
    lock(&seen).failure = Some(format!("{error:#}"));
}

impl Seen {
    /// Returns a Job or a Pod that was just created as a hook.
    fn record(&mut self, change: EtcdChange, began: u64) -> Result<Option<Value>> {
        let key = &change.key;
        if key == BARRIER {
            self.barriers += 1;
            return Ok(None);
        }
        if change.created == 0 {
            self.keys.remove(key);
            self.remove(key);
            return Ok(None);
        }
        if change.created <= began || key.starts_with("/registry/masterleases/") {
            return Ok(None);
        }
        if kept::is_release_secret(key)
            || key.starts_with("/registry/events/")
            || key.contains(&format!("/{FRESHET_NAMESPACE}/"))
        {
            self.keys.insert(change.key);
            return Ok(None);
        }
        let Some(live) = change.object()?.filter(is_from_a_client) else { return Ok(None) };
        self.keys.insert(key.clone());
        // No controller finishes the deletion of a Namespace, or of an object with a finalizer.
        if live["metadata"]["deletionTimestamp"].is_string() {
            self.remove(key);
            return Ok(None);
        }
        let status = &live["status"];
        let has_ended = ["Complete", "Failed"].iter().any(|name| has_condition(status, name))
            || matches!(status["phase"].as_str(), Some("Succeeded" | "Failed"));
        let may_run = matches!(live["kind"].as_str(), Some("Job" | "Pod")).then(|| live.clone());
        let object = Arc::new(Object::new(live));
        let stored = Stored { created: change.created, has_ended, object: object.clone() };
        match self.objects.insert(change.key, stored) {
            None if object.is_hook => {
                self.events.push(Event::HookCreated(object.clone()));
                return Ok(may_run.filter(|_| object.id.runs_to_completion()));
            }
            Some(old) if object.is_hook => {
                if has_ended && !old.has_ended {
                    self.events.push(Event::HookEnded(object));
                }
            }
            Some(old) if old.object.body == object.body => {}
            _ => self.events.push(Event::Written(object)),
        }
        Ok(None)
    }

    fn remove(&mut self, key: &str) {
        if let Some(Stored { object, .. }) = self.objects.remove(key) {
            let event = if object.is_hook { Event::HookDeleted } else { Event::Deleted };
            self.events.push(event(object));
        }
    }
}

/// The API server makes objects of its own, such as an APIService for each CRD.
fn is_from_a_client(object: &Value) -> bool {
    let managers = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    let mut names = managers.filter_map(|entry| entry["manager"].as_str());
    names.any(|name| matches!(name, "helm" | "test") || name.starts_with("freshet"))
}

fn has_condition(status: &Value, name: &str) -> bool {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == name && condition["status"] == "True")
}

/// Does the work of a kubelet. The hook fails if its command is `false`.
async fn end_hook(kube: Kube, hook: Value) -> Result<()> {
    tokio::time::sleep(HOOK_DURATION).await;
    let is_job = hook["kind"] == "Job";
    let pod = if is_job { &hook["spec"]["template"] } else { &hook };
    let succeeds = pod["spec"]["containers"][0]["command"] != json!(["false"]);
    let status = if is_job {
        let time = &hook["metadata"]["creationTimestamp"];
        let kinds =
            if succeeds { ["SuccessCriteriaMet", "Complete"] } else { ["FailureTarget", "Failed"] };
        json!({
            "startTime": time,
            "completionTime": succeeds.then_some(time),
            "conditions": kinds.map(|kind| json!({"type": kind, "status": "True"})),
        })
    } else {
        json!({"phase": if succeeds { "Succeeded" } else { "Failed" }})
    };
    let path = format!("{}/status", Kube::path_of(&hook)?);
    kube.patch(&path, "kubelet", &json!({"status": status})).await.map(drop)
}

//! A backup and a restore as Velero makes them: through the API, so that each object is created
//! anew. No label of a backup tool is added.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::Kube;

const MANAGER: &str = "velero";
const KEPT_METADATA: [&str; 5] = ["name", "namespace", "labels", "annotations", "finalizers"];

/// Objects as they were read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Backup {
    /// Each with its `apiVersion` and `kind`, in the order of the restore. Filter and sort at will.
    pub objects: Vec<Value>,
    /// Whether a restore patches `managedFields` back after it has created an object, as newer
    /// versions of Velero do. Otherwise the manager `velero` owns every field.
    pub restores_managed_fields: bool,
}

impl Backup {
    /// Reads `collections`, such as `/api/v1/namespaces/shop/configmaps`. A path may have a query,
    /// and may name one object. Objects that are being deleted are left out.
    pub async fn take(kube: &Kube, collections: &[impl AsRef<str>]) -> Result<Self> {
        let mut objects = Vec::new();
        for collection in collections {
            let mut list = kube.get(collection.as_ref()).await?;
            let Some(Value::Array(items)) = list.get_mut("items").map(Value::take) else {
                objects.push(list);
                continue;
            };
            let kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
            let kind = kind.context("the list has no kind")?;
            for mut object in items {
                object["apiVersion"] = list["apiVersion"].clone();
                object["kind"] = kind.into();
                objects.push(object);
            }
        }
        objects.retain(|object| object["metadata"]["deletionTimestamp"].is_null());
        Ok(Self { objects, restores_managed_fields: false })
    }

    /// Creates the objects in their order, in any cluster.
    pub async fn restore(&self, kube: &Kube) -> Result<()> {
        for object in &self.objects {
            self.restore_object(kube, object).await?;
        }
        Ok(())
    }

    /// Creates one object, and its namespace if that is missing. An object that exists is left as
    /// it is, and the result is then `false`.
    pub async fn restore_object(&self, kube: &Kube, object: &Value) -> Result<bool> {
        if let Some(name) = object["metadata"]["namespace"].as_str()
            && !kube.exists(&format!("/api/v1/namespaces/{name}")).await?
        {
            let saved = self
                .objects
                .iter()
                .find(|saved| saved["kind"] == "Namespace" && saved["metadata"]["name"] == name);
            let bare = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            self.create(kube, saved.unwrap_or(&bare)).await?;
        }
        self.create(kube, object).await
    }

    async fn create(&self, kube: &Kube, object: &Value) -> Result<bool> {
        let is_created = kube.create(&as_new(object), MANAGER).await?;
        let managers = &object["metadata"]["managedFields"];
        if is_created && self.restores_managed_fields && managers.is_array() {
            let path = Kube::path_of(object)?;
            let patch = json!({"metadata": {"managedFields": managers}});
            // A controller may have deleted the object already.
            if let Err(error) = kube.patch(&path, MANAGER, &patch).await
                && kube.exists(&path).await?
            {
                return Err(error);
            }
        }
        Ok(is_created)
    }
}

/// Without what the API server gave the object.
fn as_new(object: &Value) -> Value {
    let mut new = object.clone();
    if let Some(metadata) = new["metadata"].as_object_mut() {
        metadata.retain(|key, _| KEPT_METADATA.contains(&key.as_str()));
    }
    remove(&mut new, "", &["status"]);
    if object["kind"] == "Service" && object["spec"]["clusterIP"] != "None" {
        remove(&mut new, "/spec", &["clusterIP", "clusterIPs"]);
    }
    if object["kind"] == "Job" {
        for labels in
            ["/metadata/labels", "/spec/selector/matchLabels", "/spec/template/metadata/labels"]
        {
            remove(&mut new, labels, &["controller-uid", "batch.kubernetes.io/controller-uid"]);
        }
    }
    new
}

fn remove(object: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(fields) = object.pointer_mut(pointer).and_then(Value::as_object_mut) {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

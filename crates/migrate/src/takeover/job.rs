//! Finds the old object of a Component, and checks that it may be taken over.

use std::sync::Arc;

use freshet_api::APPLIED;
use freshet_apply::{Cluster, Owner};
use freshet_manifest::ObjectId;
use freshet_ops::preview::destination_of;
use serde_json::Value;

use super::Run;
use super::error::{OPERATOR_LABEL, TakeoverError, TakeoverFailure};
use crate::fields::{annotation, items, object, object_id, text};
use crate::kind::{IMPORTED_AS, IMPORTED_FROM, OldKind, SUSPENDED_BECAUSE, parse_imported_from};
use crate::live::{self, DEPLOYMENTS};
use crate::scan::{ScannedObject, scan_cluster};

/// The takeover of one old object.
pub struct Job {
    pub kind: OldKind,
    pub id: ObjectId,
    /// The API path and the content of the old object. `None` if it is gone, or is a Helm release.
    pub old: Option<(String, Value)>,
    /// There is at least one.
    pub components: Vec<Value>,
    /// False only in a forced takeover.
    pub is_applied: bool,
    /// The cluster that has the objects, and what a scan has found there.
    pub destination: Cluster,
    pub objects: Arc<[ScannedObject]>,
}

impl Job {
    /// Whether one of the Components owns the object.
    pub fn owns(&self, scanned: &ScannedObject) -> bool {
        self.components.iter().any(|component| {
            let metadata = &component["metadata"];
            let name = format!("{}/{}", text(&metadata["namespace"]), text(&metadata["name"]));
            scanned.component.clone().is_some_and(|uid| Owner { uid, name }.is(component))
        })
    }
}

impl Run<'_> {
    pub(super) async fn prepare_job(
        &mut self,
        namespace: &str,
        name: &str,
    ) -> Result<Job, TakeoverFailure> {
        let component = self.component(namespace, name).await?;
        let origin = annotation(&component, IMPORTED_FROM).and_then(parse_imported_from);
        let (kind, id) = origin.ok_or(TakeoverError::NotImported)?;
        let mut is_applied = self.require_applied(&component)?;
        let mut components = vec![component.clone()];
        for other in
            annotation(&component, IMPORTED_AS).unwrap_or(name).split(',').filter(|it| *it != name)
        {
            let found = self.component(namespace, other).await;
            let checked = found.and_then(|it| Ok((self.require_applied(&it)?, it)));
            let (is_too, sibling) =
                checked.map_err(|why| TakeoverFailure::Sibling(other.into(), why.into()))?;
            is_applied &= is_too;
            components.push(sibling);
        }
        if matches!(kind, OldKind::Provider(_)) {
            self.require_operator_stopped().await?;
        }
        let (destination, objects) = self.open_destination(&component).await?;
        let old = self.get(&id).await?;
        Ok(Job { kind, id, old, components, is_applied, destination, objects })
    }

    /// Reads an object of the Components' cluster, and returns its API path too.
    pub(super) async fn get(
        &self,
        id: &ObjectId,
    ) -> Result<Option<(String, Value)>, TakeoverFailure> {
        Ok(live::get(self.takeover.cluster, &self.takeover.kinds, id).await?)
    }

    async fn component(&self, namespace: &str, name: &str) -> Result<Value, TakeoverFailure> {
        let found = self.get(&object_id("freshet.dev", "Component", Some(namespace), name)).await?;
        Ok(found.ok_or(TakeoverError::NoComponent)?.1)
    }

    /// Fails unless the Component is applied or the takeover is forced. Returns whether it is applied.
    fn require_applied(&self, component: &Value) -> Result<bool, TakeoverFailure> {
        let is_applied = items(&component["status"]["conditions"]).iter().any(|it| {
            it["type"] == APPLIED
                && it["status"] == "True"
                && it["observedGeneration"] == component["metadata"]["generation"]
        });
        let hold = annotation(component, SUSPENDED_BECAUSE)
            .filter(|_| component["spec"]["suspend"] == true);
        let summary = component["status"]["summary"]
            .as_str()
            .unwrap_or("Freshet has not reconciled the Component");
        match hold {
            _ if is_applied || self.is_forced => Ok(is_applied),
            Some(why) => Err(TakeoverFailure::Suspended(why.into())),
            None => Err(TakeoverError::NotApplied(summary.into()).into()),
        }
    }

    async fn require_operator_stopped(&self) -> Result<(), TakeoverError> {
        let client = self.takeover.cluster.client();
        let all = client.list_objects(&DEPLOYMENTS.collection(None), OPERATOR_LABEL).await?;
        let runs = |it: &&Value| {
            ["spec", "status"].iter().any(|part| it[part]["replicas"].as_u64() > Some(0))
        };
        all.iter().find(runs).map_or(Ok(()), |operator| {
            let field = |name: &str| text(&operator["metadata"][name]).into();
            Err(TakeoverError::OperatorRuns { namespace: field("namespace"), name: field("name") })
        })
    }

    async fn open_destination(
        &mut self,
        component: &Value,
    ) -> Result<(Cluster, Arc<[ScannedObject]>), TakeoverFailure> {
        let (home, kube_config) = (self.takeover.cluster, &component["spec"]["kubeConfig"]);
        let Some(component) = object(component.clone()).filter(|_| kube_config.is_object()) else {
            return Ok((home.clone(), self.takeover.objects.clone()));
        };
        let cluster = destination_of(home, &component, &[])
            .await
            .map_err(|it| TakeoverFailure::Destination(it.into()))?;
        let key = format!("{:?} {kube_config}", component.id().namespace);
        if !self.remote_objects.contains_key(&key) {
            let objects = scan_cluster(&cluster, &live::kinds(&cluster).await?).await?;
            self.remote_objects.insert(key.clone(), objects.into());
        }
        Ok((cluster, self.remote_objects[&key].clone()))
    }
}

//! Deletes an old object without deleting what it installed.
//!
//! Deleting an old object would delete its objects in two ways: its controller acts on its
//! finalizer, and the garbage collector follows ownerReferences. A takeover disables both first.
//! Every step is safe to repeat.

use freshet_api::APPLIED;
use freshet_apply::{
    ApiError, Cluster, Owner, ServedKind, managed_fields_without_tool, marking_tool,
};
use freshet_manifest::{Location, Object, ObjectId};
use serde_json::{Value, json};

use crate::Tool;
use crate::live::{DEPLOYMENTS, kinds};
use crate::scan::{self, ScannedObject};
use crate::tool::{IMPORTED_FROM, parse_imported_from};

const OPERATOR_LABEL: &str = "clusterctl.cluster.x-k8s.io/core=capi-operator";
/// How many times a step is tried while its object keeps changing.
const ATTEMPTS: usize = 5;

/// Why a takeover stopped. It can be run again once the cause is fixed.
#[derive(Debug, thiserror::Error)]
pub enum TakeoverError {
    /// The Component does not exist.
    #[error(
        "there is no such Component; first create the Components that freshet import prints, \
         then run freshet takeover with the name of one"
    )]
    NoComponent,
    /// The Component has no valid `freshet.dev/imported-from` annotation.
    #[error(
        "the Component lacks the annotation {IMPORTED_FROM}, \
         which freshet import writes to name the object that the Component replaces"
    )]
    NotImported,
    /// The Component's current generation is not applied. Holds the summary from its status.
    #[error("the Component has not applied its objects yet: {0}")]
    NotApplied(String),
    /// Cluster API Operator has not been scaled to zero.
    #[error(
        "Cluster API Operator is still running, and would undo the takeover; stop it: \
         kubectl -n {namespace} scale deployment {name} --replicas=0"
    )]
    OperatorRuns {
        /// The namespace of the operator's Deployment.
        namespace: String,
        /// The name of that Deployment.
        name: String,
    },
    /// The operator is stopped, but its admission webhooks are still registered.
    #[error(
        "the stopped operator's webhooks refuse every change to a provider; remove them: kubectl delete mutatingwebhookconfiguration,validatingwebhookconfiguration -l {OPERATOR_LABEL}"
    )]
    OperatorWebhook(#[source] ApiError),
    /// Every write to the named object met a conflict.
    #[error("{0} keeps changing, so it was not deleted; is its controller still reconciling it?")]
    Contested(String),
    /// A request to the API server failed.
    #[error(transparent)]
    Api(#[from] ApiError),
}

/// Takes over old objects in one cluster. Prepare it once, and run it for each Component.
pub struct Takeover<'a> {
    cluster: &'a Cluster,
    kinds: Vec<ServedKind>,
    objects: Vec<ScannedObject>,
    is_dry_run: bool,
}

impl<'a> Takeover<'a> {
    /// Scans the cluster for the objects that a takeover may change. With `is_dry_run`,
    /// [`Self::run`] reports its steps and writes nothing.
    pub async fn prepare(cluster: &'a Cluster, is_dry_run: bool) -> Result<Self, ApiError> {
        let kinds = kinds(cluster).await?;
        Ok(Self { objects: scan::scan_cluster(cluster, &kinds).await?, cluster, kinds, is_dry_run })
    }

    /// The names of the Components in `namespace` that were imported.
    pub async fn imported(&self, namespace: &str) -> Result<Vec<String>, ApiError> {
        let Some(served) = self.served("freshet.dev", "Component") else { return Ok(Vec::new()) };
        let all = self
            .cluster
            .client()
            .list_metadata(&served.resource.collection(Some(namespace)), "")
            .await?;
        let imported = all.iter().filter(|it| it["annotations"][IMPORTED_FROM].is_string());
        Ok(imported.filter_map(|it| it["name"].as_str().map(Into::into)).collect())
    }

    /// Takes over the old object that one Component replaces. `say` gets a line for each step.
    pub async fn run(
        &self,
        namespace: &str,
        name: &str,
        say: &mut impl FnMut(String),
    ) -> Result<(), TakeoverError> {
        let component = self.get("freshet.dev", "Component", Some(namespace), name).await?;
        let (_, component) = component.ok_or(TakeoverError::NoComponent)?;
        let origin = component["metadata"]["annotations"][IMPORTED_FROM].as_str();
        let (tool, id) = origin.and_then(parse_imported_from).ok_or(TakeoverError::NotImported)?;
        require_applied(&component)?;
        if matches!(tool, Tool::Operator(_)) {
            self.require_operator_stopped().await?;
        }
        let old = self.get(&id.group, &id.kind, id.namespace.as_deref(), &id.name).await?;
        let old_uid = old.as_ref().map(|(_, old)| &old["metadata"]["uid"]);
        if let Some((path, _)) = &old {
            self.change(path, &id, |old| disable_deletion(tool, old), AfterEdit::Keep).await?;
            say(format!("{id}: cleanup disabled, so deleting this object deletes nothing else"));
        }
        let is_ours = |it: &ScannedObject| {
            let name = format!("{namespace}/{name}");
            it.component.clone().is_some_and(|uid| Owner { uid, name }.is(&component))
        };
        for scanned in &self.objects {
            let is_owned = old_uid.is_some_and(|uid| scanned.old_owners.contains(uid));
            if is_owned || is_ours(scanned) && scanned.tools.contains(&tool.delivery_tool()) {
                self.release(scanned, old_uid, is_ours(scanned).then_some(tool)).await?;
                let fate = if is_ours(scanned) {
                    ""
                } else {
                    "; the Component does not manage this object, so it stays in the cluster"
                };
                say(format!("{}: released{fate}", scanned.id));
            }
        }
        let Some((path, old)) = &old else {
            say(format!("{id}: already deleted"));
            return Ok(());
        };
        let is_managed = |id: &ObjectId| {
            // A manifest may name a namespace for a cluster-scoped object.
            let wide = ObjectId { namespace: None, ..id.clone() };
            self.objects.iter().any(|it| it.component.is_some() && (it.id == *id || it.id == wide))
        };
        for left in flux_inventory(old).chain(crossplane_observed(old)).filter(|id| !is_managed(id))
        {
            say(format!("{left}: no Component manages this object, so it stays in the cluster"));
        }
        if let Some(manager) = manager_of(old) {
            say(format!(
                "{id}: not deleted, because {manager} would create it again. \
                 Remove the object there. Until then, do not resume the object or its controller, \
                 because that would enable its cleanup again"
            ));
        } else {
            self.change(path, &id, |old| disable_deletion(tool, old), AfterEdit::Delete).await?;
            say(format!("{id}: deleted"));
        }
        Ok(())
    }

    fn served(&self, group: &str, kind: &str) -> Option<&ServedKind> {
        self.kinds.iter().find(|it| it.resource.group == group && it.kind == kind)
    }

    /// Reads an object, and returns its API path too.
    async fn get(
        &self,
        group: &str,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<(String, Value)>, ApiError> {
        let Some(served) = self.served(group, kind) else { return Ok(None) };
        let path = served.resource.object(namespace, name);
        Ok(self.cluster.client().get(&path).await?.map(|found| (path, found)))
    }

    async fn require_operator_stopped(&self) -> Result<(), TakeoverError> {
        let all = self
            .cluster
            .client()
            .list_objects(&DEPLOYMENTS.collection(None), OPERATOR_LABEL)
            .await?;
        let runs = |it: &&Value| {
            ["spec", "status"].iter().any(|part| it[part]["replicas"].as_u64() > Some(0))
        };
        all.iter().find(runs).map_or(Ok(()), |operator| {
            let text =
                |field: &str| operator["metadata"][field].as_str().unwrap_or_default().into();
            Err(TakeoverError::OperatorRuns { namespace: text("namespace"), name: text("name") })
        })
    }

    /// Removes the ownerReference to the old object, and transfers `tool`'s fields to Freshet.
    async fn release(
        &self,
        scanned: &ScannedObject,
        old_uid: Option<&Value>,
        tool: Option<Tool>,
    ) -> Result<(), TakeoverError> {
        let cut = |live: &mut Value| {
            if let Some(entries) =
                tool.and_then(|tool| managed_fields_without_tool(live, tool.delivery_tool().name()))
            {
                live["metadata"]["managedFields"] = entries;
            }
            if let Some(Value::Array(owners)) = live["metadata"].get_mut("ownerReferences") {
                owners.retain(|owner| Some(&owner["uid"]) != old_uid);
            }
        };
        self.change(&scanned.path, &scanned.id, cut, AfterEdit::Keep).await
    }

    /// Edits an object, and may then delete it. Each write has the last resourceVersion as a
    /// precondition.
    async fn change(
        &self,
        path: &str,
        id: &ObjectId,
        edit: impl Fn(&mut Value),
        then: AfterEdit,
    ) -> Result<(), TakeoverError> {
        let client = self.cluster.client();
        let attempt = async || {
            let Some(live) = client.get::<Value>(path).await? else { return Ok(()) };
            let mut edited = live.clone();
            edit(&mut edited);
            if edited != live {
                edited = client.replace(path, &edited).await?;
            }
            match then {
                AfterEdit::Delete => client.delete_if_unchanged(path, &edited["metadata"]).await,
                AfterEdit::Keep => Ok(()),
            }
        };
        if self.is_dry_run {
            return Ok(());
        }
        for _ in 0..ATTEMPTS {
            match attempt().await {
                Err(error) if error.code() == Some(409) => {}
                Err(error)
                    if id.kind.ends_with("Provider")
                        && error.to_string().contains("failed calling webhook") =>
                {
                    return Err(TakeoverError::OperatorWebhook(error));
                }
                outcome => return Ok(outcome?),
            }
        }
        Err(TakeoverError::Contested(id.to_string()))
    }
}

#[derive(Clone, Copy)]
enum AfterEdit {
    Keep,
    Delete,
}

fn require_applied(component: &Value) -> Result<(), TakeoverError> {
    let mut conditions = component["status"]["conditions"].as_array().into_iter().flatten();
    let is_applied = conditions.any(|it| {
        it["type"] == APPLIED
            && it["status"] == "True"
            && it["observedGeneration"] == component["metadata"]["generation"]
    });
    let summary = component["status"]["summary"]
        .as_str()
        .unwrap_or("Freshet has not reconciled the Component");
    if is_applied { Ok(()) } else { Err(TakeoverError::NotApplied(summary.into())) }
}

/// Removes the tool's finalizer. A running controller may add it again, so the spec is also set to
/// delete nothing.
fn disable_deletion(tool: Tool, old: &mut Value) {
    let finalizer = match tool {
        Tool::Operator(_) => "provider.cluster.x-k8s.io",
        Tool::Flux => {
            (old["spec"]["suspend"], old["spec"]["prune"]) = (true.into(), false.into());
            if old["spec"]["deletionPolicy"].is_string() {
                old["spec"]["deletionPolicy"] = "Orphan".into();
            }
            "finalizers.fluxcd.io"
        }
        Tool::Crossplane => {
            old["metadata"]["annotations"]["crossplane.io/paused"] = "true".into();
            old["spec"]["deletionPolicy"] = "Orphan".into();
            // `Delete` in managementPolicies would override deletionPolicy.
            if let Some(Value::Array(actions)) = old["spec"].get_mut("managementPolicies")
                && actions.contains(&json!("Delete"))
            {
                *actions = vec![json!("Observe")];
            }
            "crossplane.io"
        }
    };
    if let Some(Value::Array(all)) = old["metadata"].get_mut("finalizers") {
        all.retain(|name| name.as_str().is_none_or(|name| !name.contains(finalizer)));
    }
}

/// The inventory of a Kustomization. Its ids are `namespace_name_group_kind`.
fn flux_inventory(old: &Value) -> impl Iterator<Item = ObjectId> {
    old["status"]["inventory"]["entries"].as_array().into_iter().flatten().filter_map(|entry| {
        let (namespace, rest) = entry["id"].as_str()?.split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        let namespace = Some(namespace).filter(|it| !it.is_empty());
        serde_json::from_value(json!({"group": group, "kind": kind, "namespace": namespace, "name": name.replace("__", ":")})).ok()
    })
}

/// The object that a Crossplane `Object` last observed.
fn crossplane_observed(old: &Value) -> Option<ObjectId> {
    let seen = Object::new(old["status"]["atProvider"]["manifest"].clone(), Location::default());
    Some(seen.ok()?.id().clone())
}

/// Names whatever would create the old object again after its deletion.
fn manager_of(old: &Value) -> Option<String> {
    let component = Owner::of(old).map(|owner| format!("the Component {}", owner.name));
    let owner =
        old["metadata"]["ownerReferences"][0]["kind"].as_str().map(|kind| format!("its {kind}"));
    component.or(owner).or_else(|| marking_tool(old, &Value::Null).map(Into::into))
}

//! Reads an [`ImportInput`] from a cluster.

use std::collections::BTreeSet;

use freshet_apply::{ApiError, Cluster, Resource, ServedKind};
use freshet_manifest::{Location, Object};
use serde_json::{Value, json};

use crate::tool::{CROSSPLANE, FLUX_SOURCE_KINDS, FLUX_SOURCES};
use crate::{ImportInput, Tool};

pub(crate) const DEPLOYMENTS: Resource = Resource::from_static("apps", "v1", "deployments", true);

/// Each kind once, in its preferred version.
pub(crate) async fn kinds(cluster: &Cluster) -> Result<Vec<ServedKind>, ApiError> {
    let (mut all, mut seen) = (cluster.served_kinds().await?, BTreeSet::new());
    all.retain(|served| seen.insert((served.resource.group.clone(), served.kind.clone())));
    Ok(all)
}

/// Reads the old objects of the `wanted` tools from all namespaces, and the objects that they refer
/// to.
pub async fn read_cluster(
    cluster: &Cluster,
    wanted: impl Fn(Tool) -> bool,
) -> Result<ImportInput, ApiError> {
    let (client, mut bodies) = (cluster.client(), Vec::new());
    for ServedKind { kind, resource, .. } in kinds(cluster).await? {
        let is_wanted = match (&*resource.group, &*kind) {
            // Namespaced Objects are read too, so that the user is told that they are not imported.
            (CROSSPLANE, "ProviderConfig") | ("kubernetes.m.crossplane.io", "Object") => {
                wanted(Tool::Crossplane)
            }
            (FLUX_SOURCES, kind) if FLUX_SOURCE_KINDS.contains(&kind) => wanted(Tool::Flux),
            ("freshet.dev", "Component") => true,
            (group, kind) => Tool::of(group, kind).is_some_and(&wanted),
        };
        if is_wanted {
            bodies.extend(client.list_objects(&resource.collection(None), "").await?);
        }
    }
    let (mut provider_namespaces, mut secrets) = (BTreeSet::new(), BTreeSet::new());
    for body in &bodies {
        let text = |pointer: &str| body.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let home = text("/metadata/namespace");
        provider_namespaces.extend(
            home.clone().filter(|_| text("/kind").is_some_and(|kind| kind.ends_with("Provider"))),
        );
        secrets.extend(
            text("/spec/configSecret/namespace")
                .or(home.clone())
                .zip(text("/spec/configSecret/name")),
        );
        secrets.extend(home.zip(text("/spec/secretRef/name")));
    }
    for home in &provider_namespaces {
        let maps = client.list_metadata(&Resource::CONFIG_MAPS.collection(Some(home)), "").await?;
        bodies.extend(
            maps.iter().map(|it| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": it})),
        );
        for mut deployment in client
            .list_objects(&DEPLOYMENTS.collection(Some(home)), "cluster.x-k8s.io/provider")
            .await?
        {
            (deployment["apiVersion"], deployment["kind"]) =
                ("apps/v1".into(), "Deployment".into());
            bodies.push(deployment);
        }
    }
    for (namespace, name) in &secrets {
        match client.get(&Resource::SECRETS.object(Some(namespace), name)).await {
            // Only the names of the Secret's keys are used, and the import works without them.
            Err(error) if error.code() == Some(403) => {}
            secret => bodies.extend(secret?),
        }
    }
    let objects = bodies.into_iter().map(|body| Object::new(body, Location::default()));
    let objects = objects.collect::<Result<_, _>>().map_err(|_| ApiError::Malformed)?;
    Ok(ImportInput { objects, is_live: true })
}

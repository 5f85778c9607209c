//! Reading a stock from a cluster.

use std::collections::BTreeSet;

use freshet_apply::{ApiError, Cluster, Resource, Served};
use freshet_manifest::{Location, Object};
use serde_json::{Value, json};

use crate::tool::{CROSSPLANE, FLUX_SOURCES};
use crate::{Stock, Tool};

pub(crate) const DEPLOYMENTS: Resource = Resource::fixed("apps", "v1", "deployments", true);

/// Each kind once, in its preferred version.
pub(crate) async fn kinds(cluster: &Cluster) -> Result<Vec<Served>, ApiError> {
    let (mut all, mut seen) = (cluster.served().await?, BTreeSet::new());
    all.retain(|served| seen.insert((served.resource.group.clone(), served.kind.clone())));
    Ok(all)
}

/// The old objects of the `wanted` tools, in all namespaces, and what their conversion looks into.
pub async fn read_cluster(
    cluster: &Cluster,
    wanted: impl Fn(Tool) -> bool,
) -> Result<Stock, ApiError> {
    let (client, mut bodies) = (cluster.client(), Vec::new());
    for Served { kind, resource, .. } in kinds(cluster).await? {
        let is_wanted = match (&*resource.group, &*kind) {
            // So that it is said of the namespaced ones that they are not imported.
            (CROSSPLANE, "ProviderConfig") | ("kubernetes.m.crossplane.io", "Object") => {
                wanted(Tool::Crossplane)
            }
            (FLUX_SOURCES, "GitRepository" | "OCIRepository") => wanted(Tool::Flux),
            ("freshet.dev", "Component") => true,
            (group, kind) => Tool::of(group, kind).is_some_and(&wanted),
        };
        if is_wanted {
            bodies.extend(client.list_objects(&resource.collection(None), "").await?);
        }
    }
    let (mut homes, mut secrets) = (BTreeSet::new(), BTreeSet::new());
    for body in &bodies {
        let text = |pointer: &str| body.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let home = text("/metadata/namespace");
        homes.extend(
            home.clone().filter(|_| text("/kind").is_some_and(|kind| kind.ends_with("Provider"))),
        );
        secrets.extend(
            text("/spec/configSecret/namespace")
                .or(home.clone())
                .zip(text("/spec/configSecret/name")),
        );
        secrets.extend(home.zip(text("/spec/secretRef/name")));
    }
    for home in &homes {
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
            // Only the names of its keys are of use, and a conversion can do without.
            Err(error) if error.code() == Some(403) => {}
            secret => bodies.extend(secret?),
        }
    }
    let objects = bodies.into_iter().map(|body| Object::new(body, Location::default()));
    let objects = objects.collect::<Result<_, _>>().map_err(|_| ApiError::Malformed)?;
    Ok(Stock { objects, is_live: true })
}

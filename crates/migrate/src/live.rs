//! Reads an [`ImportInput`] from a cluster.

use std::collections::BTreeSet;

use freshet_apply::{ApiError, Client, Cluster, Resource, ServedKind};
use freshet_manifest::{Location, Object, ObjectId};
use serde_json::{Value, json};

use crate::fields::with_type;
use crate::input::ImportInput;
use crate::kind::{ARGO, FLUX_EXTENSIONS, OldKind};
use crate::release;
use crate::tool::{CROSSPLANE, FLUX_SOURCE_KINDS, FLUX_SOURCES, Tool};

/// The fields that name a Secret whose keys decide how an old object is converted.
const SECRET_FIELDS: [&str; 3] = ["/spec", "/spec/decryption", "/spec/kubeConfig"];
const ARGO_SETTINGS: [&str; 2] = ["argocd-ssh-known-hosts-cm", "argocd-tls-certs-cm"];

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
    read(cluster, |kind| kind.tool().is_some_and(&wanted)).await
}

pub(crate) async fn read(
    cluster: &Cluster,
    wanted: impl Fn(OldKind) -> bool,
) -> Result<ImportInput, ApiError> {
    let (client, mut bodies) = (cluster.client(), Vec::new());
    for ServedKind { kind, resource, .. } in kinds(cluster).await? {
        let is_wanted = match (&*resource.group, &*kind) {
            // Namespaced Objects are read too, so that the user is told that they are not imported.
            (CROSSPLANE, "ProviderConfig") | ("kubernetes.m.crossplane.io", "Object") => {
                wanted(OldKind::CrossplaneObject)
            }
            (FLUX_SOURCES, kind) if FLUX_SOURCE_KINDS.contains(&kind) => {
                wanted(OldKind::Kustomization)
            }
            (FLUX_EXTENSIONS, "ArtifactGenerator") => wanted(OldKind::Kustomization),
            (ARGO, "AppProject") => wanted(OldKind::Application),
            (ARGO, "ApplicationSet") if wanted(OldKind::Application) => {
                match client.list_objects(&resource.collection(None), "").await {
                    // Its Applications are then imported one by one, each with a note.
                    Err(error) if error.code() == Some(403) => {}
                    sets => bodies.extend(sets?),
                }
                continue;
            }
            ("freshet.dev", "Component") => true,
            // The release of a HelmRelease is not imported by itself.
            (group, kind) => OldKind::named(group, kind).is_some_and(|kind| {
                wanted(kind) || kind == OldKind::HelmRelease && wanted(OldKind::Release)
            }),
        };
        if is_wanted {
            bodies.extend(client.list_objects(&resource.collection(None), "").await?);
        }
    }
    match settings_of_tools(client, &bodies).await {
        // A conversion says which credentials it has not found.
        Err(error) if error.code() == Some(403) => {}
        settings => bodies.extend(settings?),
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
        let names = SECRET_FIELDS.iter().filter_map(|it| text(&format!("{it}/secretRef/name")));
        secrets.extend(names.filter_map(|name| Some((home.clone()?, name))));
    }
    for home in &provider_namespaces {
        let maps = client.list_metadata(&Resource::CONFIG_MAPS.collection(Some(home)), "").await?;
        bodies.extend(
            maps.iter().map(|it| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": it})),
        );
        let deployments = DEPLOYMENTS.collection(Some(home));
        let deployments = client.list_objects(&deployments, "cluster.x-k8s.io/provider").await?;
        bodies.extend(with_type("apps/v1", "Deployment", deployments));
    }
    for (namespace, name) in &secrets {
        match client.get(&Resource::SECRETS.object(Some(namespace), name)).await {
            // Only the names of the Secret's keys are used, and the import works without them.
            Err(error) if error.code() == Some(403) => {}
            secret => bodies.extend(secret?),
        }
    }
    let objects = bodies.into_iter().map(|body| Object::new(body, Location::default()));
    let mut objects: Vec<_> = objects.collect::<Result<_, _>>().map_err(|_| ApiError::Malformed)?;
    if wanted(OldKind::Release) {
        objects.extend(release::read_all(client).await?);
    }
    Ok(ImportInput::new(objects, true))
}

/// Flux's controllers, and Argo CD's repositories and clusters, if `bodies` have objects of that tool.
async fn settings_of_tools(client: &Client, bodies: &[Value]) -> Result<Vec<Value>, ApiError> {
    let mut all = Vec::new();
    if bodies.iter().any(|it| it["kind"] == "Kustomization" || it["kind"] == "HelmRelease") {
        let (collection, selector) =
            (DEPLOYMENTS.collection(None), "app.kubernetes.io/part-of=flux");
        all.extend(with_type(
            "apps/v1",
            "Deployment",
            client.list_objects(&collection, selector).await?,
        ));
    }
    let of_argo =
        bodies.iter().filter(|it| it["kind"] == "Application" || it["kind"] == "AppProject");
    let homes: BTreeSet<_> = of_argo.map(|it| it["metadata"]["namespace"].as_str()).collect();
    for home in homes {
        let (collection, selector) =
            (Resource::SECRETS.collection(home), "argocd.argoproj.io/secret-type");
        all.extend(with_type("v1", "Secret", client.list_objects(&collection, selector).await?));
        for name in ARGO_SETTINGS {
            all.extend(client.get::<Value>(&Resource::CONFIG_MAPS.object(home, name)).await?);
        }
    }
    Ok(all)
}

/// Reads an object of any kind, and returns its API path too. `kinds` are those of `cluster`.
pub(crate) async fn get(
    cluster: &Cluster,
    kinds: &[ServedKind],
    id: &ObjectId,
) -> Result<Option<(String, Value)>, ApiError> {
    let served = kinds.iter().find(|it| it.resource.group == id.group && it.kind == id.kind);
    let Some(ServedKind { resource, .. }) = served else { return Ok(None) };
    let path = resource.object(id.namespace.as_deref().filter(|_| resource.namespaced), &id.name);
    Ok(cluster.client().get(&path).await?.map(|found| (path, found)))
}

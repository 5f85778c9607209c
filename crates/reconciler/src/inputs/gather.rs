//! From a spec, and the Secrets and ConfigMaps that it names, to inputs.

use std::collections::BTreeMap;

use freshet_api::{ClusterApi, ComponentSpec, KeyReference, Reference, Variables};
use freshet_manifest::{Limits, Variable, is_variable_name};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::Value;

use super::{Inputs, Layer, Provider, Release, Tailoring};
use crate::Problem;
use crate::render::provider::version_in_url;
use crate::source::named::Keys;

/// Inputs are kept in the record, for two revisions, and that is one Secret.
const MAX_BYTES: usize = 128 << 10;

/// Where named objects are found. One that does not exist is `NotFound`.
pub trait Referents {
    fn secret(&mut self, name: &Reference) -> impl Future<Output = Result<Secret, Problem>> + Send;
    fn config_map(
        &mut self,
        name: &Reference,
    ) -> impl Future<Output = Result<ConfigMap, Problem>> + Send;
}

impl Inputs {
    /// `keys` are the plain files of a ConfigMap that is the source.
    pub async fn gather(
        spec: &ComponentSpec,
        (namespace, name): (&str, &str),
        keys: &[String],
        referents: &mut impl Referents,
    ) -> Result<Self, Problem> {
        let named = keys
            .iter()
            .chain(spec.source.files().unwrap_or_default())
            .filter(|name| name.starts_with('.') || !freshet_manifest::is_manifest(name));
        Ok(Self {
            target_namespace: spec.target_namespace.as_deref().unwrap_or(namespace).into(),
            service_account_name: spec.service_account_name.clone(),
            kube_config: spec.kube_config.clone().map(|it| KeyReference {
                namespace: it.secret_ref.namespace.or(Some(namespace.into())),
                ..it.secret_ref
            }),
            path: spec.path.clone().unwrap_or_default(),
            named: named.cloned().collect(),
            release: release(spec, referents).await?,
            name: name.into(),
            tailoring: tailoring(spec, referents).await?,
        })
    }
}

async fn release(
    spec: &ComponentSpec,
    referents: &mut impl Referents,
) -> Result<Option<Release>, Problem> {
    let Some(release) = &spec.helm_release else { return Ok(None) };
    let mut layers = Vec::new();
    for source in &release.values_from {
        if let Some(secret) = &source.secret_ref {
            layers.push(layer_of(referents.secret(&secret.reference()).await?, secret)?);
        } else if let Some(map) = &source.config_map_ref {
            layers.push(layer_of(referents.config_map(&map.reference()).await?, map)?);
        }
    }
    layers.push(Layer { values: release.values.clone(), is_secret: false });
    Ok(Some(Release { name: release.name.clone(), layers }))
}

fn layer_of<K: Keys>(object: K, reference: &KeyReference) -> Result<Layer, Problem> {
    let key = reference.key.as_deref().unwrap_or("values.yaml");
    let bytes = object.into_key(&reference.name, key)?;
    let invalid = |why: &dyn ToString| invalid::<K>(&reference.name, key, &why.to_string());
    let limits = Limits { alias_bytes: MAX_BYTES, ..Limits::default() };
    let values = match freshet_manifest::parse(&bytes, &limits).map_err(|error| invalid(&error))? {
        values if values.to_string().len() > MAX_BYTES => {
            return Err(invalid(&"it has more than 128 KiB of values"));
        }
        Value::Object(values) => values,
        Value::Null => serde_json::Map::new(),
        _ => return Err(invalid(&"it is not a mapping")),
    };
    Ok(Layer { values, is_secret: K::KIND == "Secret" })
}

async fn tailoring(
    spec: &ComponentSpec,
    referents: &mut impl Referents,
) -> Result<Tailoring, Problem> {
    let mut tailoring = Tailoring {
        kustomize: spec.kustomize.clone().map(Box::new),
        has_target: spec.target_namespace.is_some(),
        force_namespace: spec.force_namespace,
        patches: spec.patches.clone(),
        images: spec.images.clone(),
        ..Tailoring::default()
    };
    if let Some(cluster_api) = &spec.cluster_api {
        tailoring.provider = Some(provider(spec, cluster_api.clone(), referents).await?.into());
        tailoring.variables = Some(BTreeMap::new());
    }
    if let Some(wanted) = &spec.variables {
        tailoring.variables = Some(variables(wanted, referents).await?);
        tailoring.allow_unset = wanted.allow_unset;
    }
    if serde_json::json!(tailoring).to_string().len() > MAX_BYTES {
        let why =
            "variables, patches, images, kustomize and clusterAPI have more than 128 KiB together";
        return Err(Problem::new("LimitExceeded", why));
    }
    Ok(tailoring)
}

async fn provider(
    spec: &ComponentSpec,
    mut cluster_api: ClusterApi,
    referents: &mut impl Referents,
) -> Result<Provider, Problem> {
    let mut additional_manifests = String::new();
    if let Some(map) = &cluster_api.additional_manifests {
        let bytes = referents.config_map(map).await?.into_key(&map.name, "manifests")?;
        additional_manifests = text_of::<ConfigMap>(&map.name, "manifests", &bytes)?;
    }
    cluster_api.version = cluster_api.version.or(version_in_url(&spec.source).map(Into::into));
    let files = spec.source.files().unwrap_or_default().to_vec();
    Ok(Provider { spec: cluster_api, files, additional_manifests })
}

async fn variables(
    wanted: &Variables,
    referents: &mut impl Referents,
) -> Result<BTreeMap<String, Variable>, Problem> {
    let mut all = BTreeMap::new();
    for source in &wanted.from {
        let found = match (&source.secret_ref, &source.config_map_ref) {
            (Some(name), _) => referents.secret(name).await.and_then(|it| variables_of(it, name)),
            (_, Some(name)) => {
                referents.config_map(name).await.and_then(|it| variables_of(it, name))
            }
            _ => Err(Problem::new("InvalidSpec", "variables.from needs secretRef or configMapRef")),
        };
        match found {
            Err(problem) if source.optional && problem.reason == "NotFound" => {}
            found => all.extend(found?),
        }
    }
    for (name, value) in &wanted.values {
        if !is_variable_name(name) {
            let why = format!("variables.values: {name:?} must have only letters, digits and _");
            return Err(Problem::new("InvalidSpec", why));
        }
        all.insert(name.clone(), Variable { value: value.clone(), is_secret: false });
    }
    if wanted.strip_newlines {
        for variable in all.values_mut() {
            variable.value.retain(|c| c != '\n');
        }
    }
    Ok(all)
}

/// No placeholder can name a key such as `ca.crt`.
fn variables_of<K: Keys>(
    object: K,
    reference: &Reference,
) -> Result<Vec<(String, Variable)>, Problem> {
    let keys = object.into_keys().into_iter().filter(|(key, _)| is_variable_name(key));
    keys.map(|(key, bytes)| {
        let value = text_of::<K>(&reference.name, &key, &bytes)?;
        Ok((key, Variable { value, is_secret: K::KIND == "Secret" }))
    })
    .collect()
}

fn text_of<K: Keys>(name: &str, key: &str, bytes: &[u8]) -> Result<String, Problem> {
    str::from_utf8(bytes)
        .map(Into::into)
        .map_err(|_| invalid::<K>(name, key, "it is not UTF-8 text"))
}

fn invalid<K: Keys>(name: &str, key: &str, why: &str) -> Problem {
    Problem::new("InvalidValues", format!("{key} of {} {name}: {why}", K::KIND))
}

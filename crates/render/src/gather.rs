//! Makes [`Inputs`] from a spec, and from the Secrets and ConfigMaps that the spec names.
//!
//! The caller supplies the [`ReferenceReader`], and so decides where those objects are read, and
//! with whose rights.

mod release;

use std::collections::BTreeMap;

use freshet_api::{ClusterApi, ComponentSpec, KeyReference, Reference, Variables};
use freshet_manifest::{Variable, is_variable_name};
use freshet_reason::{Fault, Reason};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use crate::age_keys::AgeKeys;
use crate::inputs::{Customization, Inputs, Provider};
use crate::keys::Keys;
use crate::provider::version_in_url;

/// The limit for one layer of values, and for the customization. Inputs are stored in the record,
/// and a Secret holds at most 1 MiB.
const MAX_BYTES: usize = 128 << 10;

/// Reads the Secrets and ConfigMaps that a spec names.
pub trait ReferenceReader {
    /// Reads a Secret. If it does not exist, the reason must be [`Reason::NotFound`].
    fn secret(&mut self, name: &Reference) -> impl Future<Output = Result<Secret, Fault>> + Send;

    /// Reads a ConfigMap. If it does not exist, the reason must be [`Reason::NotFound`].
    fn config_map(
        &mut self,
        name: &Reference,
    ) -> impl Future<Output = Result<ConfigMap, Fault>> + Send;
}

/// The inputs of the Component with this namespace and name.
///
/// `source_keys` is [`LocalSource::keys`](crate::LocalSource::keys), or empty for a remote source.
pub async fn gather_inputs(
    spec: &ComponentSpec,
    (namespace, name): (&str, &str),
    source_keys: &[String],
    reader: &mut impl ReferenceReader,
) -> Result<Inputs, Fault> {
    freshet_api::Schedule::validate(&spec.revision.windows)
        .map_err(|why| Fault::new(Reason::InvalidSpec, why))?;
    let named_files = source_keys
        .iter()
        .chain(spec.source.files().unwrap_or_default())
        .filter(|name| name.starts_with('.') || !freshet_manifest::is_manifest(name));
    Ok(Inputs {
        target_namespace: spec.target_namespace.as_deref().unwrap_or(namespace).into(),
        service_account_name: spec.service_account_name.clone(),
        kube_config: spec.kube_config.clone().map(|it| KeyReference {
            namespace: it.secret_ref.namespace.or(Some(namespace.into())),
            ..it.secret_ref
        }),
        path: spec.path.clone().unwrap_or_default(),
        named_files: named_files.cloned().collect(),
        exclude: spec.exclude.clone(),
        exclude_file: spec.exclude_file.clone(),
        argo_annotations: spec.argo_hooks
            || spec.helm_release.as_ref().is_some_and(|it| it.argo_annotations),
        skips_submodules: spec.source.git.as_ref().is_some_and(|git| git.submodules == Some(false)),
        age_keys: age_keys(spec, reader).await?,
        release: release::of(spec, reader).await?,
        name: name.into(),
        customization: customization(spec, reader).await?,
    })
}

async fn age_keys(
    spec: &ComponentSpec,
    reader: &mut impl ReferenceReader,
) -> Result<Option<AgeKeys>, Fault> {
    let Some(decryption) = &spec.decryption else { return Ok(None) };
    let reference = &decryption.sops.secret_ref;
    AgeKeys::of(reader.secret(reference).await?, &reference.name).map(Some)
}

async fn customization(
    spec: &ComponentSpec,
    reader: &mut impl ReferenceReader,
) -> Result<Customization, Fault> {
    let mut customization = Customization {
        kustomize: spec.kustomize.clone().map(Box::new),
        has_target_namespace: spec.target_namespace.is_some() && !spec.keep_namespaces,
        force_namespace: spec.force_namespace,
        patches: spec.patches.clone(),
        images: spec.images.clone(),
        ..Customization::default()
    };
    if let Some(cluster_api) = &spec.cluster_api {
        customization.provider = Some(provider(spec, cluster_api.clone(), reader).await?.into());
        customization.variables = Some(BTreeMap::new());
    }
    if let Some(wanted) = &spec.variables {
        customization.variables = Some(variables(wanted, reader).await?);
        customization.allow_unset = wanted.allow_unset;
        customization.ignores_quotes = wanted.ignore_quotes;
    }
    if serde_json::json!(customization).to_string().len() > MAX_BYTES {
        let why =
            "variables, patches, images, kustomize and clusterAPI are together larger than 128 KiB";
        return Err(Fault::new(Reason::LimitExceeded, why));
    }
    Ok(customization)
}

async fn provider(
    spec: &ComponentSpec,
    mut cluster_api: ClusterApi,
    reader: &mut impl ReferenceReader,
) -> Result<Provider, Fault> {
    let mut additional_manifests = String::new();
    if let Some(map) = &cluster_api.additional_manifests {
        let bytes = reader.config_map(map).await?.into_key(&map.name, "manifests")?;
        additional_manifests = text_of::<ConfigMap>(&map.name, "manifests", &bytes)?;
    }
    cluster_api.version = cluster_api.version.or(version_in_url(&spec.source).map(Into::into));
    let files = spec.source.files().unwrap_or_default().to_vec();
    Ok(Provider { spec: cluster_api, files, additional_manifests })
}

/// A later entry of `from` overrides an earlier one, and `values` overrides them all.
async fn variables(
    wanted: &Variables,
    reader: &mut impl ReferenceReader,
) -> Result<BTreeMap<String, Variable>, Fault> {
    let mut all = BTreeMap::new();
    for source in &wanted.from {
        let found = match (&source.secret_ref, &source.config_map_ref) {
            (Some(name), _) => reader.secret(name).await.and_then(|it| variables_of(it, name)),
            (_, Some(name)) => reader.config_map(name).await.and_then(|it| variables_of(it, name)),
            _ => Err(Fault::new(
                Reason::InvalidSpec,
                "variables.from needs secretRef or configMapRef",
            )),
        };
        match found {
            Err(Fault { reason: Reason::NotFound, .. }) if source.optional => {}
            found => all.extend(found?),
        }
    }
    for (name, value) in &wanted.values {
        if !is_variable_name(name) {
            let why =
                format!("variables.values: the name {name:?} must have only letters, digits and _");
            return Err(Fault::new(Reason::InvalidSpec, why));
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

/// Skips a key such as `ca.crt`, which no placeholder can name.
fn variables_of<K: Keys>(
    object: K,
    reference: &Reference,
) -> Result<Vec<(String, Variable)>, Fault> {
    let keys = object.into_keys().into_iter().filter(|(key, _)| is_variable_name(key));
    keys.map(|(key, bytes)| {
        let value = text_of::<K>(&reference.name, &key, &bytes)?;
        Ok((key, Variable { value, is_secret: K::IS_SECRET }))
    })
    .collect()
}

fn text_of<K: Keys>(name: &str, key: &str, bytes: &[u8]) -> Result<String, Fault> {
    str::from_utf8(bytes)
        .map(Into::into)
        .map_err(|_| invalid::<K>(name, key, "the value is not UTF-8 text"))
}

fn invalid<K: Keys>(name: &str, key: &str, why: &str) -> Fault {
    Fault::new(Reason::InvalidValues, format!("key {key} of {} {name}: {why}", K::KIND))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::stable_hash;
    use crate::testing::{FakeReader, spec, yaml};

    async fn gather(text: &str) -> Result<Inputs, Fault> {
        let objects = yaml(
            r#"
            secrets:
              a:
                metadata: {}
                stringData:
                  values.yaml: "db: {password: hunter2, user: secret-user}"
                  list: "[hunter2]"
                  FIRST: hunter2
                  SECOND: hunter2
                  ca.crt: skipped
            "#,
        );
        FakeReader(objects).gather(&spec(text)).await
    }

    #[tokio::test]
    async fn the_values_of_the_spec_override_those_of_a_secret_which_are_never_shown() {
        let text =
            "helmRelease: {values: {db: {user: null}}, valuesFrom: [{secretRef: {name: a}}]}";
        let inputs = gather(text).await.unwrap();
        let values = inputs.release.as_ref().unwrap().values();
        assert_eq!(values, json!({"db": {"password": "hunter2", "user": null}}));
        assert_eq!(inputs.redactor().redact("bad: hunter2"), "bad: ***");
        assert!(!format!("{inputs:?}").contains("hunter2"));
    }

    #[tokio::test]
    async fn the_variables_of_the_spec_override_those_of_a_secret_which_are_never_shown() {
        let text = "variables: {values: {SECOND: plain}, from: [{secretRef: {name: a}}]}";
        let inputs = gather(text).await.unwrap();
        let variables = inputs.customization.variables.as_ref().unwrap();
        assert_eq!(variables.keys().collect::<Vec<_>>(), ["FIRST", "SECOND", "list"]);
        assert_eq!(variables["SECOND"].value, "plain");
        assert_eq!(inputs.secret_variables().collect::<Vec<_>>(), ["hunter2", "[hunter2]"]);
        assert!(!format!("{inputs:?}").contains("hunter2"));
    }

    #[tokio::test]
    async fn encrypted_values_without_decryption_are_the_inputs_that_the_first_release_stored() {
        let values = json!({"sops": {"mac": "ENC[AES256_GCM,data:a]"}});
        let map = json!({"metadata": {}, "data": {"values.yaml": values.to_string()}});
        let spec = spec("helmRelease: {valuesFrom: [{configMapRef: {name: a}}]}");
        let inputs = FakeReader(json!({"configMaps": {"a": map}})).gather(&spec).await.unwrap();
        let layers = [values, json!({})].map(|values| json!({"values": values, "isSecret": false}));
        let stored =
            json!({"targetNamespace": "team", "name": "shop", "release": {"layers": layers}});
        let stored: Inputs = serde_json::from_value(stored).unwrap();
        assert_eq!(inputs, stored);
        assert_eq!(stable_hash::of_inputs("", &inputs), stable_hash::of_inputs("", &stored));
    }

    #[tokio::test]
    async fn later_documents_start_a_revision_but_not_after_one_of_the_first_release() {
        let gather = async |text: &str| {
            let map = json!({"metadata": {}, "data": {"values.yaml": text}});
            let spec = spec("helmRelease: {valuesFrom: [{configMapRef: {name: a}}]}");
            FakeReader(json!({"configMaps": {"a": map}})).gather(&spec).await.unwrap()
        };
        let layers =
            [json!({"a": 1}), json!({})].map(|it| json!({"values": it, "isSecret": false}));
        let stored =
            json!({"targetNamespace": "team", "name": "shop", "release": {"layers": layers}});
        let stored: Inputs = serde_json::from_value(stored).unwrap();
        let hash = |inputs| stable_hash::of_inputs("", inputs);
        let (one, two) = (gather("a: 1\n---\n").await, gather("a: 1\n---\nb: 2").await);
        assert_eq!(hash(&one), hash(&stored));
        assert_eq!(two, stored);
        assert!(stable_hash::is_of_inputs(hash(&stored), "", &two));
        assert_ne!(two, serde_json::from_value(json!(one)).unwrap());
        assert_ne!(hash(&two), hash(&one));
    }

    #[tokio::test]
    async fn optional_excuses_an_absent_object_and_not_an_unreadable_object() {
        for (entry, reason) in [
            ("secretRef: {name: absent}, optional: true", None),
            ("secretRef: {name: absent}", Some(Reason::NotFound)),
            ("configMapRef: {name: forbidden}, optional: true", Some(Reason::Forbidden)),
        ] {
            for list in ["variables: {from", "helmRelease: {valuesFrom"] {
                let result = gather(&format!("{list}: [{{{entry}}}]}}")).await;
                assert_eq!(result.err().map(|fault| fault.reason), reason, "{list}: {entry}");
            }
        }
    }

    #[tokio::test]
    async fn unusable_inputs_are_refused_without_quoting_a_secret() {
        let large = format!("patches: [{{patch: {}}}]", "a".repeat(MAX_BYTES));
        for (text, reason) in [
            (
                "helmRelease: {valuesFrom: [{secretRef: {name: a, key: list}}]}",
                Reason::InvalidValues,
            ),
            ("helmRelease: {valuesFrom: [{secretRef: {name: a, key: absent}}]}", Reason::NotFound),
            (
                "helmRelease: {valuesFrom: [{secretRef: {name: a, key: list}, optional: true}]}",
                Reason::InvalidValues,
            ),
            (
                "helmRelease: {valuesFrom: [{secretRef: {name: b}, optional: true, targetPath: a.}]}",
                Reason::InvalidSpec,
            ),
            (
                "helmRelease: {valuesFrom: [{source: {http: {url: a}, verify: {checksums: b}}}, \
                 {source: {http: {url: a}, verify: {checksums: c}}}]}",
                Reason::InvalidSpec,
            ),
            ("variables: {values: {a-b: c}}", Reason::InvalidSpec),
            (&large, Reason::LimitExceeded),
        ] {
            let fault = gather(text).await.unwrap_err();
            assert_eq!(fault.reason, reason, "{fault}");
            assert!(!fault.message.contains("hunter2"));
        }
    }
}

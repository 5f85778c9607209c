//! Makes the layers of a chart's values from `spec.helmRelease`.

use freshet_api::{ComponentSpec, KeyReference, ValuesSource};
use freshet_manifest::Limits;
use freshet_reason::{Fault, Reason};

use super::{MAX_BYTES, ReferenceReader, invalid, text_of};
use crate::inputs::Release;
use crate::keys::Keys;
use crate::sops;
use crate::stable_hash::has_only_policies;
use crate::values::{TargetPath, ValuesFile, ValuesLayer, ValuesOrigin};

/// The key of a Secret or a ConfigMap, and the file of a source, if the spec names none.
const DEFAULT_NAME: &str = "values.yaml";

pub async fn of(
    spec: &ComponentSpec,
    reader: &mut impl ReferenceReader,
) -> Result<Option<Release>, Fault> {
    let release = spec.helm_release.as_ref().filter(|it| !has_only_policies(it));
    let Some(release) = release else { return Ok(None) };
    let mut layers = Vec::new();
    for path in &release.values_files {
        let file = ValuesFile { origin: None, path: path.clone(), optional: false };
        layers.push(ValuesLayer { file: Some(file), ..ValuesLayer::default() });
    }
    for entry in &release.values_from {
        match layer_of(entry, spec, reader).await {
            Err(Fault { reason: Reason::NotFound, .. }) if entry.optional => {}
            layer => layers.push(layer?),
        }
    }
    layers.push(ValuesLayer { values: release.values.clone(), ..ValuesLayer::default() });
    Ok(Some(Release {
        name: release.name.clone(),
        layers,
        has_exact_integers: release.exact_integers,
    }))
}

async fn layer_of(
    entry: &ValuesSource,
    spec: &ComponentSpec,
    reader: &mut impl ReferenceReader,
) -> Result<ValuesLayer, Fault> {
    let invalid_spec =
        |why: &str| Fault::new(Reason::InvalidSpec, format!("helmRelease.valuesFrom: {why}"));
    if let Some(path) = &entry.target_path {
        path.parse::<TargetPath>()
            .map_err(|why| invalid_spec(&format!("the targetPath {path} {why}")))?;
    }
    let (target_path, is_typed) = (entry.target_path.clone(), entry.typed);
    let layer = ValuesLayer { target_path, is_typed, ..ValuesLayer::default() };
    let can_decrypt = spec.decryption.is_some();
    if let Some(secret) = &entry.secret_ref {
        with_key(layer, reader.secret(&secret.reference()).await?, secret, can_decrypt)
    } else if let Some(map) = &entry.config_map_ref {
        with_key(layer, reader.config_map(&map.reference()).await?, map, can_decrypt)
    } else if let Some(source) = &entry.source {
        let origin = ValuesOrigin::of(source);
        if origin.has_conflicting_settings_in(spec) {
            let why = format!("the entries for {origin} differ in secretRef, identity or verify");
            return Err(invalid_spec(&why));
        }
        let path = entry.path.as_deref().unwrap_or(DEFAULT_NAME).into();
        let file = ValuesFile { origin: Some(origin), path, optional: entry.optional };
        Ok(ValuesLayer { file: Some(file), ..layer })
    } else {
        Err(invalid_spec("an entry needs secretRef, configMapRef or source"))
    }
}

/// An encrypted file is decrypted or refused by the render, and not here. So a revision that the
/// first release began keeps its inputs.
fn with_key<K: Keys>(
    mut layer: ValuesLayer,
    object: K,
    reference: &KeyReference,
    can_decrypt: bool,
) -> Result<ValuesLayer, Fault> {
    let key = reference.key.as_deref().unwrap_or(DEFAULT_NAME);
    let bytes = object.into_key(&reference.name, key)?;
    let invalid = |why: &str| invalid::<K>(&reference.name, key, why);
    let limits = Limits { alias_bytes: MAX_BYTES, ..Limits::default() };
    layer.is_secret = K::IS_SECRET;
    if sops::is_encrypted(&bytes, &limits) {
        layer.origin = Some(format!("key {key} of {} {}", K::KIND, reference.name));
        if can_decrypt && bytes.len() > MAX_BYTES {
            return Err(invalid("the encrypted values are larger than 128 KiB"));
        } else if can_decrypt {
            layer.ciphertext = Some(text_of::<K>(&reference.name, key, &bytes)?);
            return Ok(layer);
        }
    }
    layer.read(&bytes, &limits).map_err(|why| invalid(&why))?;
    let documents = layer.documents().map(|it| serde_json::json!(it).to_string().len());
    if layer.text.as_ref().map_or_else(|| documents.sum(), String::len) > MAX_BYTES {
        return Err(invalid("the values are larger than 128 KiB"));
    }
    Ok(layer)
}

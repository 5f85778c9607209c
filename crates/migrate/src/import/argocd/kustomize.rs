//! Converts the kustomize settings of a source to `spec.kustomize`.

use std::collections::BTreeMap;

use freshet_api::{Kustomize, KustomizeImage, KustomizeLabels, KustomizeReplicas};
use serde_json::{Value, json};

use super::Application;
use crate::fields::text;
use crate::spec_reader::{Refusal, SpecReader};

/// Null if the source changes nothing in its kustomization.
pub(super) fn of(
    application: &Application<'_>,
    source: &Value,
    outer: &mut SpecReader,
) -> Result<Value, Refusal> {
    let mut reader = outer.nested("kustomize");
    for index in 0..reader.count("patches") {
        if reader.has(&format!("patches.{index}.path")) {
            return Err(reader.note_for(&format!("patches.{index}.path"), "write the patch inline"));
        }
    }
    let expands_annotations = reader.flag("commonAnnotationsEnvsubst")?;
    let mut map = |field: &str, expands: bool| -> Result<_, Refusal> {
        let mut map = reader.take::<BTreeMap<String, String>>(field)?.unwrap_or_default();
        for value in map.values_mut().filter(|_| expands) {
            *value = application.expand(value, source, field, &mut reader);
        }
        Ok(map)
    };
    let pairs = map("commonLabels", true)?;
    let common_annotations = map("commonAnnotations", expands_annotations)?;
    let labels = KustomizeLabels {
        pairs,
        include_selectors: !reader.flag("labelWithoutSelector")?,
        include_templates: reader.flag("labelIncludeTemplates")?,
    };
    let mut images = Vec::new();
    for image in reader.take::<Vec<String>>("images")?.unwrap_or_default() {
        images.push(image_of(&application.expand(&image, source, "images", &mut reader)));
    }
    let mut replicas = Vec::new();
    for index in 0..reader.count("replicas") {
        let at = format!("replicas.{index}.count");
        let count = reader.discard(&at);
        let count = count.as_u64().and_then(|it| it.try_into().ok()).or(text(&count).parse().ok());
        let count = count.ok_or_else(|| reader.note_for(&at, "must be a number"))?;
        replicas.push(KustomizeReplicas {
            name: reader.required(&format!("replicas.{index}.name"))?,
            count,
        });
    }
    let kustomize = Kustomize {
        namespace: reader.text("namespace")?,
        name_prefix: reader.text("namePrefix")?,
        name_suffix: reader.text("nameSuffix")?,
        components: reader.take("components")?.unwrap_or_default(),
        patches: reader.take("patches")?.unwrap_or_default(),
        labels: Vec::from_iter(Some(labels).filter(|it| !it.pairs.is_empty())),
        images,
        common_annotations,
        replicas,
    };
    for field in ["forceCommonLabels", "forceCommonAnnotations"] {
        reader.discard(field);
    }
    outer.absorb(reader);
    Ok(if kustomize == Kustomize::default() { Value::Null } else { json!(kustomize) })
}

/// Reads `[NAME=]IMAGE[:TAG][@DIGEST]`.
fn image_of(text: &str) -> KustomizeImage {
    let (old, image) = text.split_once('=').map_or((None, text), |(old, new)| (Some(old), new));
    let (image, digest) =
        image.split_once('@').map_or((image, None), |(it, digest)| (it, Some(digest)));
    let tagged = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let (image, tag) = tagged.map_or((image, None), |(it, tag)| (it, Some(tag)));
    KustomizeImage {
        name: old.unwrap_or(image).into(),
        new_name: old.map(|_| image.into()),
        new_tag: tag.map(Into::into),
        digest: digest.map(Into::into),
    }
}

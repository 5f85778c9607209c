//! Converts the post-renderers of a HelmRelease to `spec.patches` and `spec.images`.

use freshet_api::{KustomizeImage, KustomizePatch};
use freshet_manifest::{Limits, to_yaml};
use serde_json::{Value, json};

use crate::fields::{items, text};
use crate::spec_reader::{Refusal, SpecReader};

pub(super) fn of(reader: &mut SpecReader) -> Result<(Vec<Value>, Vec<Value>), Refusal> {
    let (mut patches, mut images) = (Vec::new(), Vec::new());
    for index in 0..reader.count("postRenderers") {
        let at = |field: &str| format!("postRenderers.{index}.kustomize.{field}");
        for patch in items(&reader.discard(&at("patchesStrategicMerge"))) {
            patches.push(json!({"patch": to_yaml(patch)}));
        }
        for it in reader.take::<Vec<KustomizePatch>>(&at("patches"))?.unwrap_or_default() {
            patches.push(json!({"target": it.target, "patch": lenient(it.patch)}));
        }
        for it in items(&reader.discard(&at("patchesJson6902"))) {
            patches.push(json!({"target": it["target"], "patch": lenient(to_yaml(&it["patch"]))}));
        }
        for it in reader.take::<Vec<KustomizeImage>>(&at("images"))?.unwrap_or_default() {
            let (from, to, tag, digest) = (it.name, it.new_name, it.new_tag, it.digest);
            images.push(json!({"from": from, "to": to, "tag": tag, "digest": digest}));
        }
    }
    Ok((patches, images))
}

/// In kustomize, `replace` also sets a key that does not exist. In Freshet, that takes `add`.
fn lenient(patch: String) -> String {
    let Ok(Value::Array(mut operations)) =
        freshet_manifest::parse(patch.as_bytes(), &Limits::default())
    else {
        return patch;
    };
    let mut has_changed = false;
    for operation in &mut operations {
        let key = text(&operation["path"]).rsplit('/').next().unwrap_or_default();
        if operation["op"] == "replace" && key != "-" && key.parse::<i64>().is_err() {
            operation["op"] = "add".into();
            has_changed = true;
        }
    }
    if has_changed { to_yaml(&operations.into()) } else { patch }
}

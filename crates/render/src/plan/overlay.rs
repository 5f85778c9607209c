//! `spec.kustomize`: fields that are added to the kustomization at `spec.path`.
//!
//! An outer kustomization would not do: its patches would see names with their prefix and hash.

use freshet_api::Kustomize;
use freshet_reason::Reason;
use serde_json::{Map, Value, json};

use super::kustomization::NAMES;
use super::{Part, Walked, Walker, below, child, refuse};

impl Walker<'_> {
    /// A folder with no kustomization gets one that lists its YAML files.
    pub(super) fn kustomization_with_overlay(
        &mut self,
        folder: &str,
        overlay: &Kustomize,
    ) -> Walked<()> {
        let (file, own) = if let Some(file) = self.kustomization_in(folder)? {
            let bytes = self.read_for_kustomize(&file)?;
            (file, freshet_manifest::parse(&bytes, self.limits).unwrap_or_default())
        } else {
            let is_yaml = |name: &str| matches!(name.rsplit('.').next(), Some("yaml" | "yml"));
            let parts = self.parts_under(folder, is_yaml)?;
            let paths = parts.iter().map(|(Part::Manifest(path) | Part::Kustomization(path))| path);
            let mut resources: Vec<_> = paths.filter_map(|path| below(folder, path)).collect();
            resources.sort_unstable();
            (child(folder, NAMES[0]), json!({"resources": resources}))
        };
        let (Value::Object(own), Value::Object(added)) = (own, json!(overlay)) else {
            let message = format!("the kustomization in ./{folder} is not a YAML mapping");
            return refuse(Reason::KustomizeFailed, message);
        };
        self.kustomize.inputs.extend(overlay.patches.iter().map(|it| it.patch.clone().into()));
        self.follow_kustomization(&file, merged(own, added).into(), None, None)
    }
}

/// Lists and mappings are joined, but an image or a count replaces the entry of the same name.
fn merged(mut fields: Map<String, Value>, overlay: Map<String, Value>) -> Map<String, Value> {
    for (key, added) in overlay {
        let is_by_name = ["images", "replicas"].contains(&&*key);
        match (fields.get_mut(&key), added) {
            (Some(Value::Object(own)), Value::Object(added)) => own.extend(added),
            (Some(Value::Array(own)), Value::Array(added)) => {
                for item in added {
                    match own.iter_mut().find(|own| is_by_name && own["name"] == item["name"]) {
                        Some(same) => *same = item,
                        None => own.push(item),
                    }
                }
            }
            (_, added) => drop(fields.insert(key, added)),
        }
    }
    fields
}

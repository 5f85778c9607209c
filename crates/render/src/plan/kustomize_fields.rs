//! The fields of a kustomization, and of kustomize's built-in plugins, that name files and folders.

use std::fmt::Write;

use serde_json::Value;

use super::FileRole;

/// The fields whose entries are manifests or kustomizations.
pub const RESOURCES: [&str; 3] = ["resources", "bases", "components"];
/// The fields whose entries are, or build, the configurations of plugins.
pub const PLUGINS: [&str; 3] = ["generators", "transformers", "validators"];
/// The fields that can change any field of an object.
pub const EDITS: [&str; 5] =
    ["patches", "patchesStrategicMerge", "patchesJson6902", "replacements", "components"];

/// The fields that name a file, as the keys that lead to them. Lists on the way are entered.
pub type FileFields = [(&'static [&'static str], Option<FileRole>)];
pub const IN_KUSTOMIZATION: &FileFields = &[
    (&["crds"], None),
    (&["configurations"], None),
    (&["openapi", "path"], None),
    (&["replacements", "path"], None),
    (&["patches", "path"], Some(FileRole::Patch)),
    (&["patchesJson6902", "path"], Some(FileRole::Patch)),
    (&["patchesStrategicMerge"], Some(FileRole::Patch)),
];
pub const IN_GENERATOR: &FileFields = &[
    (&["files"], Some(FileRole::GeneratorInput)),
    (&["envs"], Some(FileRole::GeneratorInput)),
    (&["env"], Some(FileRole::GeneratorInput)),
];
pub const IN_TRANSFORMER: &FileFields = &[
    (&["path"], Some(FileRole::Patch)),
    (&["paths"], Some(FileRole::Patch)),
    (&["replacements", "path"], None),
    (&["targetFilePath"], None),
];

/// The values that `keys` lead to. kustomize ignores the case of a key.
pub fn values_at<'a>(value: &'a mut Value, keys: &[&str]) -> Vec<&'a mut Value> {
    match (value, keys) {
        (Value::Array(items), _) => items.iter_mut().flat_map(|it| values_at(it, keys)).collect(),
        (value, []) => vec![value],
        (Value::Object(fields), [key, rest @ ..]) => {
            let named = fields.iter_mut().filter(|(own, _)| own.eq_ignore_ascii_case(key));
            named.flat_map(|(_, value)| values_at(value, rest)).collect()
        }
        _ => Vec::new(),
    }
}

pub fn texts_at<'a>(
    value: &'a mut Value,
    keys: &[&str],
) -> impl Iterator<Item = &'a mut String> + use<'a> {
    values_at(value, keys).into_iter().filter_map(|value| match value {
        Value::String(text) if !text.is_empty() => Some(text),
        _ => None,
    })
}

/// JSON that is YAML too. YAML allows these characters only as escapes.
pub fn to_json(value: &Value) -> String {
    let mut text = String::new();
    for character in value.to_string().chars() {
        if character.is_control()
            || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
        {
            let _ = write!(text, "\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text
}

/// Whether an entry is YAML or JSON itself, and not a path.
pub fn is_inline(entry: &str) -> bool {
    entry.contains('\n') || entry.starts_with(['{', '['])
}

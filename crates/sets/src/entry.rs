//! The entries that each generator gives.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use freshet_api::FoldersGenerator;
use freshet_manifest::Listing;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde_json::{Map, Value, json};

pub const MAX_ENTRIES: usize = 5000;
/// Selects the Secrets but Freshet's records and Helm's releases, which are large and change often.
pub const NO_BOOKKEEPING: &str = "!freshet.dev/record-of,owner!=helm";
/// The keys under which Cluster API, Flux, Crossplane and vcluster keep a kubeconfig.
const KUBECONFIG_KEYS: [&str; 4] = ["value", "value.yaml", "kubeconfig", "config"];
/// kubectl and kapp copy the whole object into these annotations, with the data of a Secret.
const COPIES: [&str; 2] =
    ["kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original"];

/// What one member is made from.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Entry {
    /// What the placeholders stand for.
    pub fields: Map<String, Value>,
    /// The fields of the member's spec that the template may leave out.
    pub(crate) defaults: Map<String, Value>,
}

impl Entry {
    /// The entry of a list.
    pub fn new(fields: Map<String, Value>) -> Self {
        Self { fields, defaults: Map::new() }
    }

    /// The entries for Cluster API's `clusters` and for the `secrets` that have a kubeconfig. Both are
    /// whole objects. `home` is the set's namespace.
    pub fn of_clusters(clusters: &[Value], secrets: &[Value], home: &str) -> Vec<Self> {
        let name_of = |it: &Value| it["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let secret_of = |cluster: &Value| format!("{}-kubeconfig", name_of(cluster));
        let taken: BTreeSet<_> = clusters.iter().map(secret_of).collect();
        let clusters = clusters.iter().map(|it| (it, secret_of(it), "value"));
        // Cluster API keeps the bootstrap data of each machine under the key `value` too.
        let is_other = |it: &Value| {
            it["type"] == "cluster.x-k8s.io/secret" && !name_of(it).ends_with("-kubeconfig")
        };
        let secrets = secrets.iter().filter(|it| !taken.contains(&name_of(it)) && !is_other(it));
        let secrets = secrets.filter_map(|it| {
            let key = KUBECONFIG_KEYS.into_iter().find(|key| it["data"][key].is_string())?;
            Some((it, name_of(it), key))
        });
        let mut entries: Vec<_> = clusters
            .chain(secrets)
            .filter(|(it, ..)| it["metadata"]["deletionTimestamp"].is_null())
            .map(|(it, secret, key)| Self::of_cluster(&it["metadata"], &secret, key, home))
            .collect();
        entries.sort_by_cached_key(Self::name);
        entries
    }

    fn of_cluster(metadata: &Value, secret: &str, key: &str, home: &str) -> Self {
        let labels = metadata["labels"].as_object().cloned().unwrap_or_default();
        let mut annotations = metadata["annotations"].as_object().cloned().unwrap_or_default();
        annotations.retain(|key, _| !COPIES.contains(&key.as_str()));
        let mut fields = labels.clone();
        fields.extend(mapping(json!({
            "name": metadata["name"],
            "namespace": metadata["namespace"],
            "secretName": secret,
            "secretKey": key,
            "labels": labels,
            "annotations": annotations,
        })));
        let mut reference = json!({"name": secret, "key": key});
        if metadata["namespace"] != home {
            reference["namespace"] = metadata["namespace"].clone();
        }
        Self { fields, defaults: mapping(json!({"kubeConfig": {"secretRef": reference}})) }
    }

    /// The entries for the folders of `listing`. A folder whose name begins with a dot matches no
    /// wildcard.
    pub fn of_folders(
        generator: &FoldersGenerator,
        listing: &Listing,
    ) -> Result<Vec<Self>, String> {
        let wanted = patterns(std::slice::from_ref(&generator.glob), "glob")?;
        let excluded = patterns(&generator.exclude, "exclude")?;
        let mut folders = BTreeSet::new();
        for (path, entry) in listing.entries_under("") {
            folders.extend(path.match_indices('/').map(|(at, _)| &path[..at]));
            if matches!(entry, freshet_manifest::ListingEntry::Submodule(_)) {
                folders.insert(path);
            }
        }
        let is_named = |part: &str| generator.glob.split(['/', '{', ',', '}']).any(|it| it == part);
        let is_hidden = |part: &str| part.starts_with('.') && !is_named(part);
        let is_wanted = |path: &&str| {
            wanted.is_match(path) && !excluded.is_match(path) && !path.split('/').any(is_hidden)
        };
        let entry = |path: &str| {
            let folder = path.rsplit('/').next().unwrap_or(path);
            let segments: Vec<_> = path.split('/').collect();
            Self {
                fields: mapping(json!({
                    "name": as_name(folder), "folder": folder, "path": path, "segments": segments,
                })),
                defaults: mapping(json!({"source": generator.source, "path": path})),
            }
        };
        Ok(folders.into_iter().filter(is_wanted).map(entry).collect())
    }

    pub(crate) fn name(&self) -> Option<String> {
        self.fields.get("name").and_then(as_text)
    }

    /// What a wave's selector sees of the entry.
    pub(crate) fn labels(&self) -> BTreeMap<String, String> {
        let nested = self.fields.get("labels").and_then(Value::as_object).into_iter().flatten();
        let all = self.fields.iter().chain(nested);
        all.filter_map(|(key, value)| Some((key.clone(), as_text(value)?))).collect()
    }
}

/// `None` for a list, a mapping or null.
pub(crate) fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

fn mapping(value: Value) -> Map<String, Value> {
    if let Value::Object(fields) = value { fields } else { Map::new() }
}

/// The name of a folder, with only the characters that the name of an object may have.
fn as_name(folder: &str) -> String {
    let is_other = |c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-';
    folder.to_ascii_lowercase().replace(is_other, "-").trim_matches(['-', '.']).into()
}

fn patterns(texts: &[String], field: &str) -> Result<GlobSet, String> {
    let refusal = |error: globset::Error| format!("spec.forEach.folders.{field}: {error}");
    let mut all = GlobSetBuilder::new();
    for text in texts {
        let text = text.trim_start_matches("./").trim_matches('/');
        all.add(GlobBuilder::new(text).literal_separator(true).build().map_err(refusal)?);
    }
    all.build().map_err(refusal)
}

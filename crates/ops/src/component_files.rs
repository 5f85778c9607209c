//! Finds the Components in a folder, and the Secrets and ConfigMaps that they name.
//!
//! The folder may be a whole repository, so only a file that mentions the right kind is parsed. A
//! file that mentions a Component, or an object that one names, and cannot be parsed is reported,
//! and never taken as empty.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use freshet_manifest::{
    File, Limits, Object, assign_namespaces, is_manifest, join_path, read_partial,
};
use serde_json::Value;

use crate::checkout::CheckoutError;
use crate::spec::{is_component, is_set};

/// A larger file is data, and holds no Component.
const MAX_FILE_BYTES: u64 = 32 << 20;

/// The Components and the ComponentSets of a file or a folder, with the Secrets and ConfigMaps that they name.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ComponentFiles {
    /// The objects, each with the path of its file from the folder.
    pub objects: Vec<(String, Object)>,
    /// The files that mention such an object and cannot be parsed, each with the error.
    pub unreadable: Vec<(String, freshet_manifest::Error)>,
}

impl ComponentFiles {
    /// The objects of one file.
    pub fn of(objects: Vec<Object>) -> Self {
        let objects = objects.into_iter().map(|object| (String::new(), object)).collect();
        Self { objects, unreadable: Vec::new() }
    }

    /// Reads a file, or searches a folder. An object with no namespace gets `namespace`. Hidden
    /// files, the templates of charts, the patches of kustomizations, links to folders and the folder
    /// `other` are left out.
    pub fn read(path: &Path, other: Option<&Path>, namespace: &str) -> Result<Self, CheckoutError> {
        let other = other.and_then(|other| other.canonicalize().ok());
        let path = path.canonicalize().map_err(CheckoutError::at(path))?;
        let mut found = Self::default();
        let mut with_references = Vec::new();
        for (name, file) in manifests_at(&path, other.as_deref())? {
            let bytes = fs::read(&file).map_err(CheckoutError::at(&file))?;
            let text = searchable(&bytes);
            if text.contains("freshet.dev/v1") && text.contains("Component") {
                match parse(&bytes, namespace) {
                    Ok(objects) => found.add(&name, objects, |it| is_component(it) || is_set(it)),
                    Err(error) => found.unreadable.push((name.clone(), error)),
                }
            }
            if text.contains("Secret") || text.contains("ConfigMap") {
                with_references.push((name, file));
            }
        }
        let mut names = BTreeSet::new();
        found.objects.iter().for_each(|(_, it)| collect_names(&it.body()["spec"], &mut names));
        let is_named = |object: &Object| {
            let id = object.id();
            (id.is("", "Secret") || id.is("", "ConfigMap")) && names.contains(&id.name)
        };
        for (name, file) in with_references {
            let bytes = fs::read(&file).map_err(CheckoutError::at(&file))?;
            let is_reported = found.unreadable.iter().any(|(other, _)| *other == name);
            match parse(&bytes, namespace) {
                Ok(objects) => found.add(&name, objects, is_named),
                Err(error) if !is_reported && seems_to_define(&searchable(&bytes), &names) => {
                    found.unreadable.push((name, error));
                }
                Err(_) => {}
            }
        }
        Ok(found)
    }

    /// Each Component, with its file.
    pub fn components(&self) -> impl Iterator<Item = (&str, &Object)> {
        let components = self.objects.iter().filter(|(_, object)| is_component(object));
        components.map(|(file, object)| (&**file, object))
    }

    /// Each ComponentSet, with its file.
    pub fn sets(&self) -> impl Iterator<Item = (&str, &Object)> {
        self.objects.iter().filter(|(_, it)| is_set(it)).map(|(file, set)| (&**file, set))
    }

    /// Whether the entries of a set come from a cluster.
    pub fn needs_cluster(&self) -> bool {
        self.sets().any(|(_, set)| set.body()["spec"]["forEach"]["clusters"].is_object())
    }

    /// The other objects, those nearest to `file` first. A folder for each cluster may have a
    /// ConfigMap of the same name.
    pub(crate) fn references_near(&self, file: &str) -> Vec<&Object> {
        let mut others: Vec<_> = self.objects.iter().filter(|(_, it)| !is_component(it)).collect();
        others.sort_by_key(|(other, _)| {
            let shared = file.split('/').zip(other.split('/')).take_while(|(a, b)| a == b);
            std::cmp::Reverse(shared.count())
        });
        others.into_iter().map(|(_, object)| object).collect()
    }

    fn add(&mut self, file: &str, objects: Vec<Object>, is_wanted: impl Fn(&Object) -> bool) {
        let wanted = objects.into_iter().filter(is_wanted);
        self.objects.extend(wanted.map(|object| (file.to_owned(), object)));
    }
}

fn parse(bytes: &[u8], namespace: &str) -> Result<Vec<Object>, freshet_manifest::Error> {
    let mut objects = read_partial([File { name: None, bytes }], &Limits::default())?;
    assign_namespaces(&mut objects, namespace);
    Ok(objects)
}

/// Without its zero bytes, the ASCII text of a file in UTF-16 can be searched too.
fn searchable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "")
}

/// Whether text that cannot be parsed has a document with the kind Secret or ConfigMap, and with
/// one of `names`.
fn seems_to_define(text: &str, names: &BTreeSet<String>) -> bool {
    text.split("\n---").any(|document| {
        let words = document.split(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        words.windows(2).any(|pair| matches!(pair, ["kind", "Secret" | "ConfigMap"]))
            && words.windows(2).any(|pair| matches!(pair, ["name", name] if names.contains(*name)))
    })
}

/// The files that the kustomization `file` names as patches, as it writes them. A patch looks like
/// an object, and is only a part of one.
fn patches_of(file: &Path) -> Vec<String> {
    let bytes = is_small_file(file).then(|| fs::read(file).ok()).flatten().unwrap_or_default();
    let kustomization = freshet_manifest::parse(&bytes, &Limits::default()).unwrap_or_default();
    let lists = ["patches", "patchesStrategicMerge", "patchesJson6902"];
    let entries = lists.iter().filter_map(|list| kustomization[list].as_array()).flatten();
    entries.filter_map(|it| it.as_str().or(it["path"].as_str())).map(Into::into).collect()
}

/// Every reference in a spec has a field `name`.
fn collect_names(value: &Value, names: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => {
            names.extend(value["name"].as_str().map(Into::into));
            fields.values().for_each(|field| collect_names(field, names));
        }
        Value::Array(items) => items.iter().for_each(|item| collect_names(item, names)),
        _ => {}
    }
}

/// The files to look at, each with its path from `top`, in order.
pub(crate) fn manifests_at(
    top: &Path,
    other: Option<&Path>,
) -> Result<Vec<(String, PathBuf)>, CheckoutError> {
    if !top.is_dir() {
        return Ok(vec![(
            top.file_name().unwrap_or_default().to_string_lossy().into(),
            top.into(),
        )]);
    }
    let mut files = Vec::new();
    let mut patches = BTreeSet::new();
    let mut folders = vec![(String::new(), top.to_owned())];
    while let Some((prefix, folder)) = folders.pop() {
        for entry in fs::read_dir(&folder).map_err(CheckoutError::at(&folder))? {
            let entry = entry.map_err(CheckoutError::at(&folder))?;
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_template = name == "templates" && folder.join("Chart.yaml").exists();
            // A kustomization may mention a Component in a patch.
            if name.starts_with("kustomization.") || name == "Kustomization" {
                let folder = prefix.trim_end_matches('/');
                patches.extend(patches_of(&path).iter().filter_map(|it| join_path(folder, it)));
                continue;
            }
            if name.starts_with('.') || is_template {
                continue;
            }
            if entry.file_type().map_err(CheckoutError::at(&path))?.is_dir() {
                folders.extend((Some(&*path) != other).then(|| (format!("{prefix}{name}/"), path)));
            } else if is_manifest(&name) && is_small_file(&path) {
                files.push((format!("{prefix}{name}"), path));
            }
        }
    }
    files.retain(|(name, _)| !patches.contains(name));
    files.sort();
    Ok(files)
}

fn is_small_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES)
}

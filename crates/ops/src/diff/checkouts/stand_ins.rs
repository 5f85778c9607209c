//! Lets a Component render without the Secrets and ConfigMaps that only its cluster has. No I/O.
//!
//! | Absent | Stand-in |
//! |---|---|
//! | Values | None. The chart gets its other values |
//! | Variables | A placeholder with no value stays as it is written |
//! | Age keys | An encrypted value becomes one of the same type, made from its ciphertext |
//! | Public keys | The signature is not checked |

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use freshet_api::{ComponentSpec, KeyReference, Reference};
use freshet_manifest::{Content, Limits, Variable, is_variable_name};
use freshet_reason::Fault;
use freshet_render::{Inputs, without_ciphertext};
use serde_json::Value;

use crate::render::FileThenCluster;

/// What one side of a Component lacks.
#[derive(Default)]
pub struct StandIns {
    /// The Secrets and ConfigMaps that the spec names, and that were found.
    pub found: Vec<Value>,
    absent: BTreeSet<String>,
    /// Those of the absent objects that are in a file, but encrypted.
    encrypted: BTreeMap<String, Value>,
    lacks_variables: bool,
    lacks_age_keys: bool,
}

impl StandIns {
    /// Removes from `spec` each reference that `references` cannot answer. Credentials stay,
    /// because most renders never need them.
    pub fn take_from(spec: &mut ComponentSpec, references: FileThenCluster<'_>) -> Self {
        let mut own = Self::default();
        let mut has = |secret: Option<&Reference>, map: Option<&Reference>| {
            let named = secret.map(|it| ("Secret", it)).or(map.map(|it| ("ConfigMap", it)));
            let Some((kind, reference)) = named else { return true };
            let object = references.in_file(kind, reference);
            if let Some(object) = object {
                own.found.push(object.body().clone());
            } else {
                let name = format!("{kind} {}", reference.name);
                let encrypted = references.encrypted_in_file(kind, reference);
                own.encrypted.extend(encrypted.map(|it| (name.clone(), it.body().clone())));
                own.absent.insert(name);
            }
            object.is_some()
        };
        if let Some(release) = &mut spec.helm_release {
            let whole = |key: &Option<KeyReference>| key.as_ref().map(KeyReference::reference);
            release.values_from.retain(|it| {
                has(whole(&it.secret_ref).as_ref(), whole(&it.config_map_ref).as_ref())
            });
            for source in release.values_from.iter_mut().filter_map(|it| it.source.as_mut()) {
                source.verify.take_if(|verify| !has(verify.secret_ref(), None));
            }
        }
        let mut lacks_variables = false;
        if let Some(variables) = &mut spec.variables {
            let before = variables.from.len();
            variables.from.retain(|it| has(it.secret_ref.as_ref(), it.config_map_ref.as_ref()));
            lacks_variables = variables.from.len() < before;
        }
        if let Some(provider) = &mut spec.cluster_api {
            provider.additional_manifests.take_if(|map| !has(None, Some(map)));
        }
        if let Some(source) = &spec.source.config_map {
            has(None, Some(&source.reference()));
        }
        spec.source.verify.take_if(|verify| !has(verify.secret_ref(), None));
        let lacks_age_keys =
            spec.decryption.take_if(|it| !has(Some(&it.sops.secret_ref), None)).is_some();
        Self { lacks_variables, lacks_age_keys, ..own }
    }

    /// Tells a reviewer that the render is not exactly that of the cluster.
    pub fn note(&self) -> Option<String> {
        let absent: Vec<_> = self.absent.iter().map(String::as_str).collect();
        (!absent.is_empty()).then(|| format!("rendered without {}", absent.join(", ")))
    }

    /// Names the encrypted Secrets and ConfigMaps that differ from those of `base`.
    pub fn note_on_references(&self, base: &Self) -> Option<String> {
        let names = differing([&base.encrypted, &self.encrypted])?;
        Some(format!("the ciphertext of {names} changes, and its effect is not shown"))
    }

    /// Names the encrypted files that differ between two blobs, if those are not decrypted.
    pub fn note_on_files(
        &self,
        [old, new]: [Bytes; 2],
        limits: &Limits,
    ) -> Result<Option<String>, Fault> {
        if !self.lacks_age_keys {
            return Ok(None);
        }
        let names = differing([&encrypted_files(old, limits)?, &encrypted_files(new, limits)?]);
        Ok(names
            .map(|it| format!("the ciphertext of {it} changes, and stand-ins replace its values")))
    }

    /// Returns the blob to render, and adds the variables that are missing to `inputs`.
    pub fn fill_in(
        &self,
        blob: Bytes,
        inputs: &mut Inputs,
        limits: &Limits,
    ) -> Result<Bytes, Fault> {
        if self.lacks_variables {
            let spec = serde_json::json!([inputs.release, inputs.customization]).to_string();
            let files = String::from_utf8_lossy(&blob);
            let variables = inputs.customization.variables.get_or_insert_default();
            for name in placeholders(&files).chain(placeholders(&spec)) {
                let as_written = || Variable { value: format!("${{{name}}}"), is_secret: false };
                variables.entry(name.into()).or_insert_with(as_written);
            }
            inputs.customization.allow_unset = true;
        }
        if !self.lacks_age_keys {
            return Ok(blob);
        }
        let plain =
            |bytes: &Bytes| without_ciphertext(bytes, limits).unwrap_or_else(|| bytes.clone());
        let content = match Content::from_blob(blob, limits)? {
            Content::File(bytes) => Content::File(plain(&bytes)),
            Content::Tree(tree) => {
                let files = tree.files_under("");
                let files = files.map(|(path, bytes)| (path.clone(), plain(bytes)));
                Content::of_folder(files.collect(), &[], limits)?
            }
        };
        Ok(content.into_blob())
    }
}

/// The name in each `${NAME}`. A placeholder with a default keeps its default.
fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    let names = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.trim()));
    names.filter(|name| is_variable_name(name))
}

/// The files of a blob that SOPS has encrypted, by path.
fn encrypted_files(blob: Bytes, limits: &Limits) -> Result<BTreeMap<String, Bytes>, Fault> {
    let mut files: BTreeMap<_, _> = match Content::from_blob(blob, limits)? {
        Content::File(bytes) => [("the source".to_owned(), bytes)].into(),
        Content::Tree(tree) => {
            tree.files_under("").map(|(path, bytes)| (path.clone(), bytes.clone())).collect()
        }
    };
    files.retain(|_, bytes| without_ciphertext(bytes, limits).is_some());
    Ok(files)
}

/// The names that only one side has, or whose values differ.
fn differing<T: PartialEq>([old, new]: [&BTreeMap<String, T>; 2]) -> Option<String> {
    let names = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name));
    let names: BTreeSet<_> = names.map(String::as_str).collect();
    (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_placeholder_with_no_default_gets_a_stand_in() {
        let names: Vec<_> = placeholders("${A} ${ B } ${C:=c} $D ${E").collect();
        assert_eq!(names, ["A", "B"]);
    }
}

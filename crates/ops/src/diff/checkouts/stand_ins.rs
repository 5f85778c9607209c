//! Lets a Component render without the Secrets and ConfigMaps that only its cluster has. No I/O.
//!
//! | Absent | Stand-in |
//! |---|---|
//! | Values | None. The chart gets its other values |
//! | Variables | A placeholder with no value stays as it is written |
//! | Age keys | An encrypted value becomes a word that changes whenever its ciphertext does |
//! | Public keys | The signature is not checked |

use std::collections::BTreeSet;

use bytes::Bytes;
use freshet_api::{ComponentSpec, KeyReference, Reference};
use freshet_manifest::{Content, Limits, Variable, is_variable_name};
use freshet_proto::Digest;
use freshet_reason::Fault;
use freshet_render::Inputs;
use serde_json::Value;

use crate::render::FileThenCluster;

/// Begins each value that SOPS has encrypted. The value ends at the next `]`.
const ENCRYPTED: &str = "ENC[AES256_GCM,";

/// What one side of a Component lacks.
#[derive(Default)]
pub struct StandIns {
    /// The Secrets and ConfigMaps that the spec names, and that were found.
    pub found: Vec<Value>,
    absent: BTreeSet<String>,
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
            match object {
                Some(object) => own.found.push(object.body().clone()),
                None => _ = own.absent.insert(format!("{kind} {}", reference.name)),
            }
            object.is_some()
        };
        if let Some(release) = &mut spec.helm_release {
            let whole = |key: &Option<KeyReference>| key.as_ref().map(KeyReference::reference);
            release.values_from.retain(|it| {
                has(whole(&it.secret_ref).as_ref(), whole(&it.config_map_ref).as_ref())
            });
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
        spec.source.verify.take_if(|verify| !has(verify.public_key_secret_ref.as_ref(), None));
        let lacks_age_keys =
            spec.decryption.take_if(|it| !has(Some(&it.sops.secret_ref), None)).is_some();
        Self { lacks_variables, lacks_age_keys, ..own }
    }

    /// Tells a reviewer that the render is not exactly that of the cluster.
    pub fn note(&self) -> Option<String> {
        let absent: Vec<_> = self.absent.iter().map(String::as_str).collect();
        (!absent.is_empty()).then(|| format!("rendered without {}", absent.join(", ")))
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
        let content = match Content::from_blob(blob, limits)? {
            Content::File(bytes) => Content::File(without_ciphertext(&bytes)),
            Content::Tree(tree) => {
                let files = tree.files_under("");
                let files = files.map(|(path, bytes)| (path.clone(), without_ciphertext(bytes)));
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

/// The file without the metadata of SOPS, and with a stand-in for each encrypted value. SOPS keeps
/// the ciphertext of a value that an edit leaves alone, so the stand-ins show which values change.
fn without_ciphertext(bytes: &Bytes) -> Bytes {
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| text.contains(ENCRYPTED)) else {
        return bytes.clone();
    };
    let text = without_metadata(text);
    let mut pieces = text.split(ENCRYPTED);
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (ciphertext, rest) = piece.split_once(']').unwrap_or(("", piece));
        // The 20 characters are also valid as base64, and as a name.
        plain.extend(["encrypted", &Digest::of(ciphertext).hex()[..11], rest]);
    }
    plain.into()
}

/// For each format of SOPS: JSON, YAML, dotenv and INI.
fn without_metadata(text: &str) -> String {
    if let Ok(Value::Object(mut fields)) = serde_json::from_str(text) {
        fields.remove("sops");
        return Value::Object(fields).to_string();
    }
    let mut section = None;
    let is_content = |line: &&str| {
        let has_ended = match section {
            Some("sops:") => !line.starts_with(char::is_whitespace),
            _ => line.starts_with('['),
        };
        let begins = ["sops:", "[sops]"].into_iter().find(|start| line.trim_end() == *start);
        section = begins.or(section.filter(|_| !has_ended));
        section.is_none() && !line.starts_with("sops_")
    };
    text.split_inclusive('\n').filter(is_content).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_encrypted_file_keeps_its_keys_in_every_format() {
        let word = format!("encrypted{}", &Digest::of("data:a").hex()[..11]);
        for (encrypted, expected) in [
            ("a: @\nsops:\n  mac: @\n\n  age: []\n---\nb: c\n", "a: @\n---\nb: c\n"),
            (r#"{"a": "@", "sops": {"mac": "@"}}"#, r#"{"a":"@"}"#),
            ("A=@\nsops_mac=@\n", "A=@\n"),
            ("[a]\nb = @\n[sops]\nmac = @\n", "[a]\nb = @\n"),
            ("sops:\n  enabled: true\n", "sops:\n  enabled: true\n"),
        ] {
            let bytes = encrypted.replace('@', "ENC[AES256_GCM,data:a]").into();
            assert_eq!(without_ciphertext(&bytes), expected.replace('@', &word));
        }
    }

    #[test]
    fn only_a_placeholder_with_no_default_gets_a_stand_in() {
        let names: Vec<_> = placeholders("${A} ${ B } ${C:=c} $D ${E").collect();
        assert_eq!(names, ["A", "B"]);
    }
}

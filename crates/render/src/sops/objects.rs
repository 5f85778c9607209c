//! The last look at a render's objects: nothing may still be encrypted by mistake, and no name may
//! show a decrypted value.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_manifest::Object;
use freshet_reason::{Fault, Reason};
use freshet_service::sync::lock;
use serde_json::Value;

use super::ciphertext::may_be_encrypted;
use super::file::{File, refusal};
use super::metadata::{CIPHERTEXT_PREFIX, Metadata};
use super::policy::{Usage, opts_out};
use super::{Decryptor, NO_KEYS};

/// A shorter value is in too many names by chance, and the redactor does not mask it either.
const MIN_CONCEALED_BYTES: usize = 3;

impl Decryptor {
    /// Refuses ciphertext that no file's decryption has removed, decrypts the encrypted files inside
    /// Secrets, and conceals the names that have a decrypted value.
    pub async fn finish(&self, mut objects: Vec<Object>) -> Result<Vec<Object>, Fault> {
        if self.0.is_off {
            return Ok(objects);
        }
        // First, because the messages below name objects.
        self.conceal_names(&mut objects);
        objects.iter().try_for_each(|object| self.refuse_ciphertext(object))?;
        if self.0.keys.is_some() {
            objects = self.decrypt_files_in_secrets(objects).await?;
        }
        Ok(objects)
    }

    fn refuse_ciphertext(&self, object: &Object) -> Result<(), Fault> {
        let (body, has_keys) = (object.body(), self.0.keys.is_some());
        let name = || format!("{} in {}", object.id(), object.location());
        if Metadata::is_in(&body["sops"]) {
            let cause = "its MAC cannot be checked there; Freshet decrypts a file only as sops \
                wrote it: not compressed, not an item of a List, and not from a chart in helmCharts";
            return if Usage::Manifest.keeps_encrypted(body, has_keys) {
                Ok(())
            } else {
                Err(refusal(&name(), if has_keys { cause } else { NO_KEYS }))
            };
        }
        let encrypted = entries(object, "data")
            .chain(entries(object, "stringData"))
            .chain(config_map_entries(object))
            .find(|(_, bytes)| is_one_encrypted_value(bytes));
        encrypted.map_or(Ok(()), |(key, _)| {
            let message = format!(
                "key {key} of {} is a value that SOPS has encrypted, without the metadata that \
                 is needed to decrypt it",
                name()
            );
            Err(Fault::new(Reason::DecryptionFailed, message))
        })
    }

    /// Flux does this too, so a repository may rely on it.
    async fn decrypt_files_in_secrets(&self, objects: Vec<Object>) -> Result<Vec<Object>, Fault> {
        let (mut places, mut files) = (Vec::new(), Vec::new());
        for (index, object) in objects.iter().enumerate() {
            for (key, bytes) in entries(object, "data").filter(|it| may_be_encrypted(&it.1)) {
                let name = format!("in {}, key {key}", object.id());
                files.push(File { name, bytes: bytes.into(), usage: Usage::Data });
                places.push((index, key.to_owned()));
            }
        }
        let mut decrypted = places.into_iter().zip(self.decrypt(files).await?).peekable();
        let edited = objects.into_iter().enumerate().map(|(index, mut object)| {
            while let Some(((_, key), plaintext)) = decrypted.next_if(|it| it.0.0 == index) {
                if let Some(text) = plaintext.map(|bytes| BASE64_STANDARD.encode(bytes)) {
                    object = object.edited(|body| body["data"][key] = text.into())?;
                }
            }
            Ok(object)
        });
        edited.collect()
    }

    fn conceal_names(&self, objects: &mut [Object]) {
        let secrets = lock(&self.0.secrets);
        let has = |object: &Object, value: &str| {
            let id = object.id();
            id.namespace.iter().chain([&id.name]).any(|name| name.contains(value))
        };
        for value in secrets.values.iter().filter(|value| value.len() >= MIN_CONCEALED_BYTES) {
            if objects.iter().any(|object| has(object, value)) && !self.is_public(value) {
                objects.iter_mut().filter(|object| has(object, value)).for_each(Object::conceal);
            }
        }
    }
}

/// The decoded entries in `field` of a Secret. None of another kind, or of a Secret that opts out.
fn entries<'a>(object: &'a Object, field: &'a str) -> impl Iterator<Item = (&'a str, Vec<u8>)> {
    let applies = object.id().is("", "Secret") && !opts_out(object.body());
    let all = object.body()[field].as_object().filter(|_| applies).into_iter().flatten();
    all.filter_map(move |(key, value): (&String, &Value)| {
        let text = value.as_str()?;
        let bytes = if field == "data" && !text.starts_with(CIPHERTEXT_PREFIX) {
            BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")).ok()?
        } else {
            text.into()
        };
        Some((key.as_str(), bytes))
    })
}

/// The entries in `data` of a ConfigMap. None of another kind, or of a ConfigMap that opts out.
fn config_map_entries(object: &Object) -> impl Iterator<Item = (&str, Vec<u8>)> {
    let applies = object.id().is("", "ConfigMap") && !opts_out(object.body());
    let all = object.body()["data"].as_object().filter(|_| applies).into_iter().flatten();
    all.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?.into())))
}

/// Whether `bytes` are exactly what SOPS writes for one value, with an IV and a tag of full length.
fn is_one_encrypted_value(bytes: &[u8]) -> bool {
    let text = str::from_utf8(bytes).unwrap_or_default().trim_end();
    let fields = text.strip_prefix(CIPHERTEXT_PREFIX).and_then(|rest| rest.strip_suffix(']'));
    let fields: Vec<_> = fields.unwrap_or_default().splitn(5, ',').collect();
    matches!(fields[..], [_, iv, tag, _] if iv.len() == "iv:".len() + 44 && tag.len() == "tag:".len() + 24)
}

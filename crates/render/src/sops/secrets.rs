//! The values that a render has decrypted, and all that keeps them from being shown. No I/O.
//!
//! Only what was encrypted counts. A field that `encrypted_regex` left readable stays readable.

use std::collections::{BTreeSet, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_apply::Redactor;
use freshet_manifest::Limits;
use serde_json::Value;

use super::ciphertext::{Ciphertext, Format, split_documents};
use super::metadata::CIPHERTEXT_PREFIX;
use super::policy::Usage;

/// A shorter word of a program's error is shown, even if it is a part of a value.
const MIN_FRAGMENT_BYTES: usize = 4;
/// The length of the lines in which kustomize writes base64.
const KUSTOMIZE_BASE64_WIDTH: usize = 70;
const MASK: &str = "***";

/// Decrypted text. It has no `Debug`.
#[derive(Default)]
pub struct Secrets {
    /// The values of the fields that were encrypted.
    pub values: BTreeSet<String>,
    /// Those of the values that come from a generator's input or from a chart's values or files.
    pub data_values: BTreeSet<String>,
    /// Comments, and encodings of the values. Their single words are not masked.
    phrases: BTreeSet<String>,
}

impl Secrets {
    /// What `plaintext` has, and `ciphertext` does not show.
    pub fn of(ciphertext: &Ciphertext, plaintext: &[u8], usage: Usage, limits: &Limits) -> Self {
        let mut secrets = Self::default();
        match (ciphertext.format, str::from_utf8(plaintext)) {
            (_, Err(_)) => secrets.add_binary(plaintext),
            (Format::Binary, Ok(text)) => {
                let is_parsed = secrets.add_documents(text, None, usage, limits);
                if !is_parsed || !usage.has_objects() {
                    secrets.add_lines(text, "");
                }
            }
            (Format::Yaml | Format::Json, Ok(text)) => {
                if !secrets.add_documents(text, Some(&ciphertext.documents), usage, limits) {
                    secrets.add_lines(text, &ciphertext.body);
                }
                secrets.add_comments(text, &ciphertext.body);
            }
            (Format::Dotenv | Format::Ini, Ok(text)) => secrets.add_lines(text, &ciphertext.body),
        }
        if !usage.has_objects() {
            secrets.data_values = secrets.values.clone();
            let escaped = secrets.values.iter().flat_map(|it| Redactor::escaped_forms(it));
            for form in escaped.chain(secrets.values.iter().cloned()) {
                secrets.phrases.extend(base64_inside(&form));
            }
        }
        secrets
    }

    pub fn extend(&mut self, other: Self) {
        self.values.extend(other.values);
        self.data_values.extend(other.data_values);
        self.phrases.extend(other.phrases);
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.phrases.is_empty()
    }

    fn add_binary(&mut self, bytes: &[u8]) {
        let encoded = BASE64_STANDARD.encode(bytes);
        let lines = encoded.as_bytes().chunks(KUSTOMIZE_BASE64_WIDTH).map(String::from_utf8_lossy);
        self.phrases.insert(lines.collect::<Vec<_>>().join("\n"));
        // The file may be text in another encoding.
        let readable = bytes.utf8_chunks().map(|chunk| chunk.valid()).filter(|it| it.len() > 7);
        self.phrases.extend(readable.map(Into::into));
    }

    /// Adds the fields that are encrypted in `encrypted`, or else all fields. Returns whether `text`
    /// could be parsed.
    fn add_documents(
        &mut self,
        text: &str,
        encrypted: Option<&[Value]>,
        usage: Usage,
        limits: &Limits,
    ) -> bool {
        // Fields are matched without list indices, because sops stores a comment as a list item.
        let mut paths = HashSet::new();
        for document in encrypted.unwrap_or_default() {
            for_each_scalar(document, &mut Vec::new(), &mut |path, scalar| {
                if scalar.as_str().is_some_and(|text| text.starts_with(CIPHERTEXT_PREFIX)) {
                    paths.insert(path.to_vec());
                }
            });
        }
        for text in split_documents(text) {
            let Ok(document) = freshet_manifest::parse(text.as_bytes(), limits) else {
                return false;
            };
            let is_secret = document["kind"] == "Secret";
            for_each_scalar(&document, &mut Vec::new(), &mut |path, scalar| {
                // The status must show these.
                let is_type = usage.has_objects() && matches!(path, ["apiVersion" | "kind"]);
                if !is_type && (encrypted.is_none() || paths.contains(path)) {
                    self.add_scalar(scalar, is_secret && path.first() == Some(&"data"));
                }
            });
        }
        true
    }

    fn add_scalar(&mut self, scalar: &Value, is_base64: bool) {
        match scalar {
            Value::String(text) => {
                let decoded = is_base64.then(|| BASE64_STANDARD.decode(text.replace('\n', "")));
                self.values.extend(decoded.and_then(|it| String::from_utf8(it.ok()?).ok()));
                self.values.insert(text.clone());
            }
            Value::Number(number) => {
                self.values.insert(number.to_string());
                // A template prints 12345678 as 1.2345678e+07.
                let large = number.as_f64().filter(|it| it.abs() >= 1e6);
                let scientific = large.map(|it| format!("{it:e}")).unwrap_or_default();
                self.phrases.extend(scientific.split_once('e').map(|it| it.0.to_owned()));
            }
            _ => {}
        }
    }

    /// Adds the lines of `text` that `visible` lacks. Of `NAME=value`, a visible name is left out.
    fn add_lines(&mut self, text: &str, visible: &str) {
        fn entry(line: &str) -> (&str, &str) {
            line.split_once('=').map_or(("", line.trim()), |it| (it.0.trim(), it.1.trim()))
        }
        let entries: HashSet<_> = visible.lines().map(entry).collect();
        let names: HashSet<_> = entries.iter().map(|(name, _)| *name).collect();
        for line in text.lines().filter(|line| !entries.contains(&entry(line))) {
            let (name, value) = entry(line);
            if !visible.is_empty() && line.starts_with(['#', ';']) {
                self.phrases.insert(line[1..].into());
                continue;
            } else if !names.contains(name) {
                self.values.insert(line.trim().into());
            }
            self.values.insert(value.into());
            // dotenv has `\n` for a line break.
            self.values.extend(value.split("\\n").map(Into::into));
        }
    }

    fn add_comments(&mut self, text: &str, visible: &str) {
        let visible: HashSet<_> = visible.lines().map(str::trim).collect();
        let lines = text.lines().map(str::trim).filter(|line| !visible.contains(line));
        let comments = lines.filter_map(|line| line.strip_prefix('#').or(line.split(" #").nth(1)));
        self.phrases.extend(comments.map(Into::into));
    }

    pub fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        self.values.iter().for_each(|value| redactor.add(&value.as_str().into()));
        self.phrases.iter().for_each(|phrase| redactor.add_phrase(phrase));
        redactor
    }

    /// Masks what Helm or kustomize made of a value in an error: a part of the value, the value in
    /// other case, or its bytes as numbers. The redactor knows whole words only.
    pub fn mask_fragments(&self, message: &str) -> String {
        let all: Vec<_> = self.values.iter().chain(&self.phrases).map(String::as_str).collect();
        let all = all.join("\n").to_lowercase();
        let is_byte_list = |text: &str| {
            let numbers: Vec<_> = text.split([' ', ',']).filter(|it| !it.is_empty()).collect();
            numbers.len() > 2
                && numbers.iter().all(|it| it.starts_with(|c: char| c.is_ascii_digit() || c == '*'))
        };
        let message = mask_between(message, ('[', "]"), is_byte_list);
        let message = mask_between(&message, ('{', "}"), is_byte_list);
        // Go's YAML parser quotes the first seven bytes of a long value.
        let message = mask_between(&message, ('`', "...`"), |start| start.chars().count() <= 7);
        let mask_word = |piece: &str| {
            let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
            let is_fragment =
                word.len() >= MIN_FRAGMENT_BYTES && all.contains(&word.to_lowercase());
            if is_fragment { format!("{MASK}{}", &piece[word.len()..]) } else { piece.into() }
        };
        message.split_inclusive(|c: char| !c.is_alphanumeric()).map(mask_word).collect()
    }
}

/// Masks each text between `open` and `close` for which `is_secret` holds.
fn mask_between(message: &str, (open, close): (char, &str), is_secret: fn(&str) -> bool) -> String {
    let mask = |piece: &str| match piece.split_once(close) {
        Some((inside, after)) if is_secret(inside) => format!("{MASK}{close}{after}"),
        _ => piece.into(),
    };
    message.split_inclusive(open).map(mask).collect()
}

/// What stands for `value` in the base64 of a longer text, for each of the three alignments.
fn base64_inside(value: &str) -> impl Iterator<Item = String> {
    let whole_groups = |skipped| {
        let bytes = value.as_bytes().get(skipped..).filter(|bytes| bytes.len() >= 6)?;
        Some(BASE64_STANDARD.encode(&bytes[..bytes.len() / 3 * 3]))
    };
    (0..3).filter_map(whole_groups)
}

/// Calls `visit` with each scalar, and the keys that lead to it.
fn for_each_scalar<'a>(
    value: &'a Value,
    path: &mut Vec<&'a str>,
    visit: &mut impl FnMut(&[&'a str], &Value),
) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                path.push(key);
                for_each_scalar(field, path, visit);
                path.pop();
            }
        }
        Value::Array(items) => items.iter().for_each(|item| for_each_scalar(item, path, visit)),
        scalar => visit(path, scalar),
    }
}

#[cfg(test)]
mod tests {
    use super::super::file::{EncryptedFile, File};
    use super::*;

    fn secrets_of(encrypted: &str, plaintext: &str, usage: Usage) -> Secrets {
        let bytes = encrypted.replace("ENC", "ENC[AES256_GCM,data:a]").into();
        let limits = Limits::default();
        let file = EncryptedFile::of(&File { name: "a".into(), bytes, usage }, true, &limits);
        Secrets::of(&file.unwrap().unwrap().ciphertexts[0].1, plaintext.as_bytes(), usage, &limits)
    }

    #[test]
    fn only_the_fields_that_were_encrypted_are_secret() {
        let secrets = secrets_of(
            "kind: ENC\nname: visible\ndata:\n  a: ENC\nlist:\n- ENC\n- ENC\nsops:\n  mac: ENC",
            "kind: Secret\nname: visible\ndata:\n  a: aHVudGVyMg==\nlist:\n# a remark\n- 5432",
            Usage::Manifest,
        );
        assert_eq!(Vec::from_iter(&secrets.values), ["5432", "aHVudGVyMg==", "hunter2"]);
        let redacted = secrets.redactor().redact("a Secret, a remark, another remark");
        assert_eq!(redacted, "a Secret, ***, another remark");

        let secrets = secrets_of("A=ENC\nB=open\nsops_mac=ENC", "A=x=y\nB=open\n", Usage::Data);
        assert_eq!(Vec::from_iter(&secrets.values), ["x=y"]);
    }

    #[test]
    fn what_a_program_makes_of_a_value_is_masked() {
        let plaintext = "a: correcthorse\nb: 12345678\nc: a-b-c-d-e-f";
        let secrets =
            secrets_of("a: ENC\nb: ENC\nc: ENC\nsops:\n  mac: ENC", plaintext, Usage::Data);
        let login = BASE64_STANDARD.encode("me:correcthorse!");
        for (message, masked) in [
            ("cannot unmarshal `a-b-c-d...` into int", "cannot unmarshal `***...` into int"),
            ("bad CORRECTH at items[0]", "bad *** at items[0]"),
            ("invalid bytes: [99 111 114 114]", "invalid bytes: [***]"),
            ("got 1.2345678e+07", "got ***e+07"),
            (&login, "bWU6***IQ=="),
        ] {
            assert_eq!(secrets.mask_fragments(&secrets.redactor().redact(message)), masked);
        }
    }
}

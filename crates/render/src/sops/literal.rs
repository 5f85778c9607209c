//! Keeps variable substitution away from decrypted values in the output of a program. No I/O.
//!
//! Variables are substituted in all that Helm or kustomize prints, so a password `pa$$word` from a
//! values file would lose a `$`. Each such `$` is replaced by a word before the output is parsed,
//! and is restored in the objects. Doubling the `$` would be wrong in an object that opts out.

use std::collections::BTreeSet;

use bytes::Bytes;
use freshet_manifest::Object;
use serde_json::Value;

const DOLLAR: &str = "freshetdollar5d0c7a91e3";

/// The parts of decrypted values that substitution would change, the longest first.
pub struct Literals(Vec<String>);

impl Literals {
    /// A part for which `is_public` holds is left out, because it may be a real placeholder there.
    pub fn new(values: &BTreeSet<String>, is_public: impl Fn(&str) -> bool) -> Self {
        // A program may escape these characters, or break a line at them.
        let is_boundary = |c: char| c.is_whitespace() || "\"'\\&<>".contains(c);
        let parts = values.iter().flat_map(|value| value.split(is_boundary));
        let parts = parts.filter(|part| part.contains("$$") || part.contains("${"));
        let mut parts: Vec<String> = parts.filter(|it| !is_public(it)).map(Into::into).collect();
        parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
        Self(parts)
    }

    pub fn protect(&self, output: Bytes) -> Bytes {
        match str::from_utf8(&output) {
            Ok(text) if !self.0.is_empty() => {
                let protect =
                    |text: String, it: &String| text.replace(it, &it.replace('$', DOLLAR));
                self.0.iter().fold(text.to_owned(), protect).into()
            }
            _ => output,
        }
    }

    pub fn restore(&self, objects: Vec<Object>) -> Result<Vec<Object>, freshet_manifest::Error> {
        if self.0.is_empty() {
            return Ok(objects);
        }
        objects.into_iter().map(|object| object.edited(restore)).collect()
    }
}

fn restore(value: &mut Value) {
    match value {
        Value::String(text) => *text = text.replace(DOLLAR, "$"),
        Value::Array(items) => items.iter_mut().for_each(restore),
        Value::Object(fields) => {
            fields.values_mut().for_each(restore);
            let entries = std::mem::take(fields).into_iter();
            *fields = entries.map(|(key, field)| (key.replace(DOLLAR, "$"), field)).collect();
        }
        _ => {}
    }
}

//! Keeps secret values out of error messages.
//!
//! The API server and webhooks quote the objects that they refuse. [`guard`] removes a Secret's own
//! values from the errors about that Secret. A [`Redactor`] removes values that came from a Secret
//! and were rendered into any object.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_manifest::ObjectId;
use freshet_reason::Reason;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::{Drift, Failure};

/// Shorter values are not masked: they occur in most messages, and reveal almost nothing.
const MIN_MASKED_BYTES: usize = 3;

/// Runs `write`, which sends `body`. If the object is a Secret, its values are removed from any
/// failure.
pub async fn guard<T>(
    id: &ObjectId,
    body: &Value,
    write: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    if !id.is("", "Secret") {
        return write.await;
    }
    check_shape(body)?;
    write.await.map_err(|failure| Failure { message: redact(&failure.message, body), ..failure })
}

/// Refuses a malformed Secret before it is sent, because the server's error would quote its values.
fn check_shape(secret: &Value) -> Result<(), Failure> {
    for field in ["data", "stringData"] {
        let invalid = |what: String| Err(Failure::with_reason(Reason::Invalid, what));
        let values = match &secret[field] {
            Value::Null => continue,
            Value::Object(values) => values,
            _ => return invalid(format!("{field} must be a mapping")),
        };
        for (key, value) in values {
            match value {
                Value::String(text) if field == "data" && decode(text).is_none() => {
                    return invalid(format!(
                        "data.{key} is not base64; put plain text in stringData"
                    ));
                }
                Value::String(_) | Value::Null => {}
                _ => return invalid(format!("{field}.{key} must be a string; put it in quotes")),
            }
        }
    }
    Ok(())
}

/// Removes the values of `secret` from `message`: plain or in base64, whole or line by line.
fn redact(message: &str, secret: &Value) -> String {
    // After ", got " the server prints a whole value of the wrong type, from anywhere in the
    // Secret.
    let message = message.split(", got ").next().unwrap_or_default();
    let texts = |field: &str| {
        secret[field].as_object().into_iter().flat_map(|map| map.values()).filter_map(Value::as_str)
    };
    let mut forms: Vec<String> =
        texts("data").chain(texts("stringData")).map(str::to_owned).collect();
    forms.extend(
        texts("data").filter_map(decode).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
    );
    forms.extend(texts("stringData").map(|text| BASE64_STANDARD.encode(text)));
    mask(message, &forms)
}

fn mask(message: &str, forms: &[String]) -> String {
    let may_have_escapes = message.contains(['\\', '%', '+']);
    let mut found = Vec::new();
    let mut look_for = |text: &str| {
        if text.len() >= MIN_MASKED_BYTES && message.contains(text) {
            found.push(text.to_owned());
        }
    };
    for form in forms {
        // Go escapes quotes, backslashes and control characters, so match the pieces between them.
        let pieces = form.split(|c: char| c.is_control() || c == '"' || c == '\\').map(str::trim);
        let has_short_piece = pieces.clone().any(|it| (1..MIN_MASKED_BYTES).contains(&it.len()));
        for text in pieces.chain(has_short_piece.then_some(form.trim())) {
            look_for(text);
            if may_have_escapes {
                for escaped in Redactor::escaped_forms(text) {
                    look_for(&escaped);
                }
            }
        }
    }
    found.sort_by_key(|text| std::cmp::Reverse(text.len()));
    found.into_iter().fold(message.to_owned(), |message, text| message.replace(&text, "***"))
}

/// A set of secret values, which it removes from messages. Its `Debug` output shows none of them.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Redactor {
    values: Arc<Vec<String>>,
    is_incomplete: bool,
}

impl Redactor {
    /// Adds every string and number in `values`. Strings are also added in base64.
    pub fn add(&mut self, values: &Value) {
        match values {
            Value::Object(map) => map.values().for_each(|value| self.add(value)),
            Value::Array(list) => list.iter().for_each(|value| self.add(value)),
            Value::String(text) => {
                // A parser's error may quote only part of a value, such as the word after a `*`.
                let words = text.split(|c: char| !c.is_alphanumeric()).map(Into::into);
                Arc::make_mut(&mut self.values)
                    .extend([text.clone(), BASE64_STANDARD.encode(text)].into_iter().chain(words));
            }
            Value::Number(number) => Arc::make_mut(&mut self.values).push(number.to_string()),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Adds `text` as a whole. Unlike with [`Self::add`], its single words are not masked.
    pub fn add_phrase(&mut self, text: &str) {
        Arc::make_mut(&mut self.values).push(text.into());
    }

    /// How `text` is written inside a JSON string, with and without Go's escapes for HTML, and inside
    /// a URL. A redactor masks these forms of each of its values.
    pub fn escaped_forms(text: &str) -> Vec<String> {
        let is_unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte);
        if text.bytes().all(is_unreserved) {
            return Vec::new();
        }
        let quoted = Value::from(text).to_string();
        let json = &quoted[1..quoted.len() - 1];
        let for_html = |c| match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => format!("\\u{:04x}", u32::from(c)),
            _ => c.into(),
        };
        let for_url = |byte| {
            if is_unreserved(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }
        };
        let url: String = text.bytes().map(for_url).collect();
        vec![json.into(), json.chars().map(for_html).collect(), url.replace("%20", "+"), url]
    }

    /// Adds the values of `other`.
    pub fn extend(&mut self, other: &Self) {
        Arc::make_mut(&mut self.values).extend(other.values.iter().cloned());
        self.is_incomplete |= other.is_incomplete;
    }

    /// Notes that live objects may have secret values that this redactor lacks. The note is not
    /// stored.
    pub fn mark_incomplete(&mut self) {
        self.is_incomplete = true;
    }

    /// Whether no value of a live object may be shown. See [`Self::mark_incomplete`].
    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }

    /// Returns `message` with each secret value replaced by `***`.
    pub fn redact(&self, message: &str) -> String {
        mask(message, &self.values)
    }

    pub(crate) fn redact_failure(&self, failure: &Failure) -> Failure {
        Failure { reason: failure.reason, message: self.redact(&failure.message) }
    }

    /// Redacts the paths, because a mapping key in a path can be a secret value.
    pub(crate) fn redact_drift(&self, drift: &mut Drift) {
        if let Drift::Changed { paths, .. } = drift {
            *paths = paths.iter().map(|path| self.redact(path)).collect();
        }
    }
}

impl Failure {
    /// Removes the name and namespace of `id` from the message, if they are concealed.
    #[must_use]
    pub fn redact_name(self, id: &ObjectId) -> Self {
        let names = id.namespace.iter().chain([&id.name]).filter(|_| id.concealed.0);
        Self { message: mask(&self.message, &names.cloned().collect::<Vec<_>>()), ..self }
    }
}

/// Stored as a list of strings. The list holds secret values, so store it only in a Secret.
impl Serialize for Redactor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.values.as_slice().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Redactor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The deserializer's own error could quote a value.
        let values = Vec::deserialize(deserializer).map_err(|_| {
            serde::de::Error::custom("the values to redact are not a list of strings")
        })?;
        Ok(Self { values: Arc::new(values), is_incomplete: false })
    }
}

impl std::fmt::Debug for Redactor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Redactor")
    }
}

/// Decodes base64 as leniently as the API server does.
fn decode(text: &str) -> Option<Vec<u8>> {
    let config = base64::engine::GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, config)
        .decode(text.replace(['\n', '\r'], ""))
        .ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stored_redactor_keeps_its_layout_and_shows_no_value() {
        let mut redactor = Redactor::default();
        redactor.add(&json!({"password": "hunter2"}));
        let stored = json!(["hunter2", "aHVudGVyMg==", "hunter2"]);
        assert_eq!(json!(redactor), stored);

        let restored: Redactor = serde_json::from_value(stored).unwrap();
        assert_eq!(restored, redactor);
        assert_eq!(restored.redact("bad value hunter2"), "bad value ***");
        assert_eq!(format!("{restored:?}"), "Redactor");
        let error = serde_json::from_value::<Redactor>(json!("hunter2")).unwrap_err();
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }

    #[test]
    fn values_go_in_every_form() {
        let secret = json!({"data": {"a": "aHVudGVyMg=="}, "stringData": {"b": "first\nsecond", "c": "swordfish"}});
        let message = r#"denied: aHVudGVyMg== hunter2 "first\nsecond" c3dvcmRmaXNo"#;
        assert_eq!(redact(message, &secret), r#"denied: *** *** "***\n***" ***"#);
    }

    #[test]
    fn a_value_is_masked_in_json_and_in_a_url() {
        let mut redactor = Redactor::default();
        redactor.add(&json!(["p@ss w0rd/+<x>", "a\"b&c"]));
        for escaped in [
            "p@ss w0rd/+\\u003cx\\u003e",
            "p%40ss+w0rd%2F%2B%3Cx%3E",
            "p%40ss%20w0rd%2F%2B%3Cx%3E",
            "a\\\"b\\u0026c",
            "a%22b%26c",
        ] {
            assert_eq!(redactor.redact(&format!("u:{escaped}@db")), "u:***@db");
        }
    }
}

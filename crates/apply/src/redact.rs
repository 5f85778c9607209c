//! Keeps a Secret's values out of the errors about it.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_manifest::ObjectId;
use serde_json::Value;

use crate::{Drift, Failure};

/// A shorter piece is in every sentence, and gives nothing away.
const SHORTEST: usize = 3;

/// Runs `write`, a write of `body`, so that no failure of it quotes a Secret.
pub async fn guard<T>(
    id: &ObjectId,
    body: &Value,
    write: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    if !id.is("", "Secret") {
        return write.await;
    }
    check_shape(body)?;
    write.await.map_err(|failure| Failure { message: scrub(&failure.message, body), ..failure })
}

/// Refuses a Secret whose shape the server's error would quote values to explain.
fn check_shape(secret: &Value) -> Result<(), Failure> {
    for field in ["data", "stringData"] {
        let invalid = |what: String| Err(Failure::new("Invalid", what));
        let values = match &secret[field] {
            Value::Null => continue,
            Value::Object(values) => values,
            _ => return invalid(format!("{field} must be a mapping")),
        };
        for (key, value) in values {
            match value {
                Value::String(text) if field == "data" && decode(text).is_none() => {
                    return invalid(format!(
                        "data.{key} is not base64; plain text goes in stringData"
                    ));
                }
                Value::String(_) | Value::Null => {}
                _ => return invalid(format!("{field}.{key} must be a string; put it in quotes")),
            }
        }
    }
    Ok(())
}

/// `message` without any value of `secret`, plain or in base64, whole or by line.
fn scrub(message: &str, secret: &Value) -> String {
    // A value of the wrong type is printed whole, wherever in the Secret it stands.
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
    // Go quotes with backslashes, so split where an escape could stand.
    let pieces =
        forms.iter().flat_map(|form| form.split(|c: char| c.is_control() || c == '"' || c == '\\'));
    let mut pieces: Vec<_> =
        pieces.map(str::trim).filter(|piece| piece.len() >= SHORTEST).collect();
    pieces.sort_by_key(|piece| std::cmp::Reverse(piece.len()));
    pieces.into_iter().fold(message.to_owned(), |message, piece| message.replace(piece, "***"))
}

/// Values that came from a Secret, and may stand in any object.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Hidden(Arc<Vec<String>>);

impl Hidden {
    /// Every string and number in `values`, plain and in base64.
    pub fn add(&mut self, values: &Value) {
        match values {
            Value::Object(map) => map.values().for_each(|value| self.add(value)),
            Value::Array(list) => list.iter().for_each(|value| self.add(value)),
            Value::String(text) => {
                // A parser's error may quote a part, such as what follows a `*`.
                let words = text.split(|c: char| !c.is_alphanumeric()).map(Into::into);
                Arc::make_mut(&mut self.0)
                    .extend([text.clone(), BASE64_STANDARD.encode(text)].into_iter().chain(words));
            }
            Value::Number(number) => Arc::make_mut(&mut self.0).push(number.to_string()),
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub fn extend(&mut self, other: &Self) {
        Arc::make_mut(&mut self.0).extend(other.0.iter().cloned());
    }

    pub fn scrub(&self, message: &str) -> String {
        mask(message, &self.0)
    }

    pub(crate) fn scrub_failure(&self, failure: &Failure) -> Failure {
        Failure::new(failure.reason, self.scrub(&failure.message))
    }

    /// A path has the keys of mappings in it.
    pub(crate) fn scrub_drift(&self, drift: &mut Drift) {
        if let Drift::Changed { paths, .. } = drift {
            *paths = paths.iter().map(|path| self.scrub(path)).collect();
        }
    }
}

impl Failure {
    /// Less the name of `id`, if that is concealed.
    #[must_use]
    pub fn about(self, id: &ObjectId) -> Self {
        let names = id.namespace.iter().chain([&id.name]).filter(|_| id.concealed.0);
        Self { message: mask(&self.message, &names.cloned().collect::<Vec<_>>()), ..self }
    }
}

impl std::fmt::Debug for Hidden {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Hidden")
    }
}

/// As leniently as the server does.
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
    fn values_go_in_every_form() {
        let secret = json!({"data": {"a": "aHVudGVyMg=="}, "stringData": {"b": "first\nsecond", "c": "swordfish"}});
        let message = r#"denied: aHVudGVyMg== hunter2 "first\nsecond" c3dvcmRmaXNo"#;
        assert_eq!(scrub(message, &secret), r#"denied: *** *** "***\n***" ***"#);
    }
}

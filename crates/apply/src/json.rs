//! Encodes and decodes the JSON of requests and responses.

use std::fmt::Write;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::de::SliceRead;

/// Enough for the deepest allowed manifest, and for its `managedFields`.
const MAX_DEPTH: usize = 512;

/// Parses JSON that nests up to `MAX_DEPTH` levels.
///
/// `serde_json` stops at 128 levels, which is fewer than a manifest may have. Its limit cannot be
/// raised, only disabled, so the depth is checked here first.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    serde_json::from_slice(bytes).ok().or_else(|| T::deserialize(&mut parser(bytes)?).ok())
}

/// A parser for `bytes`, unless they nest deeper than `MAX_DEPTH`.
pub fn parser(bytes: &[u8]) -> Option<serde_json::Deserializer<SliceRead<'_>>> {
    let mut parser = serde_json::Deserializer::from_slice(bytes);
    parser.disable_recursion_limit();
    (depth(bytes) <= MAX_DEPTH).then_some(parser)
}

fn depth(json: &[u8]) -> usize {
    let mut depth = 0_usize;
    let mut deepest = 0;
    let mut in_string = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Encodes the body of an apply, which the server parses as YAML.
pub fn for_apply(body: &impl Serialize) -> Option<Bytes> {
    Some(escape_for_yaml(serde_json::to_string(body).ok()?).into())
}

/// `json` for a program that parses it as YAML, as the API server and Helm do. YAML refuses some
/// characters that JSON allows, and reads others as line breaks. Those characters are escaped.
pub fn escape_for_yaml(json: String) -> String {
    if json.is_ascii() && !json.contains('\u{7f}') {
        return json;
    }
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                let _ = write!(safe, "\\u{:04x}", u32::from(c));
            }
            _ => safe.push(c),
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn nesting_is_bounded_by_our_limit_and_strings_do_not_count() {
        let nested = |n: usize| format!(r#"{}"\"[[[["{}"#, "[".repeat(n), "]".repeat(n));
        assert!(parse::<Value>(nested(MAX_DEPTH).as_bytes()).is_some());
        assert!(parse::<Value>(nested(MAX_DEPTH + 1).as_bytes()).is_none());
    }
}

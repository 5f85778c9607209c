//! What an encrypted file is taken for where its keys are absent, as in a pull request. No I/O.
//!
//! SOPS keeps the ciphertext of a value that an edit leaves alone, so stand-ins that are made from
//! the ciphertext show which values change. The MAC cannot be checked.

use bytes::Bytes;
use freshet_manifest::Limits;
use freshet_proto::Digest;
use serde_json::Value;

use super::ciphertext::{Content, Document, Format};
use super::metadata::CIPHERTEXT_PREFIX;

/// The largest stand-in for a number. It is valid as a port.
const MAX_NUMBER: u32 = 9999;

/// The file without the metadata of SOPS, and with a stand-in of the same type for each encrypted
/// value. `None` for a file that no key could decrypt: a plain one, or a damaged one.
pub fn without_ciphertext(bytes: &[u8], limits: &Limits) -> Option<Bytes> {
    let text = match Content::of(bytes, true, limits) {
        Content::Plain | Content::Damaged(_) => return None,
        Content::Whole(file) if file.format == Format::Json => {
            with_stand_ins(&format!("{{{}}}", file.body.trim_end_matches(',')))
        }
        Content::Whole(file) => with_stand_ins(&file.body),
        Content::Documents(documents) => {
            let text: String = documents.into_iter().map(of_document).collect();
            text.strip_prefix("---\n").unwrap_or(&text).into()
        }
    };
    Some(text.into())
}

/// Edits the text where it can, because variables are substituted in text.
fn of_document(Document { text, encrypted }: Document) -> String {
    let Some((_, Value::Object(mut fields))) = encrypted else { return text };
    if !text.contains("\nsops:") {
        fields.remove("sops");
        return with_stand_ins(&format!("---\n{}\n", Value::Object(fields)));
    }
    let mut is_metadata = false;
    let is_content = |line: &&str| {
        is_metadata =
            line.starts_with("sops:") || is_metadata && line.starts_with(char::is_whitespace);
        // In a list, sops stores a comment as an item.
        let is_comment =
            line.trim_start().starts_with("- ENC[") && line.ends_with(",type:comment]\n");
        !is_metadata && !is_comment
    };
    with_stand_ins(&text.split_inclusive('\n').filter(is_content).collect::<String>())
}

fn with_stand_ins(text: &str) -> String {
    let mut pieces = text.split(CIPHERTEXT_PREFIX);
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (fields, mut rest) = piece.split_once(']').unwrap_or(("", piece));
        let hex = Digest::of(fields).hex();
        let Some(scalar) = number_or_boolean(fields, &hex) else {
            // The 20 characters are also valid as base64, and as a name.
            plain.extend(["encrypted", &hex[..11], rest]);
            continue;
        };
        if plain.ends_with(['"', '\'']) && rest.starts_with(['"', '\'']) {
            plain.pop();
            rest = &rest[1..];
        }
        plain.extend([&scalar, rest]);
    }
    plain
}

/// `fields` are `data:…,iv:…,tag:…,type:…`, and `hex` is their digest.
fn number_or_boolean(fields: &str, hex: &str) -> Option<String> {
    match fields.rsplit_once(",type:")?.1 {
        // sops calls every number of JSON a float, and a whole number fits either type.
        "int" | "float" => {
            Some((1 + u32::from_str_radix(&hex[..8], 16).ok()? % MAX_NUMBER).to_string())
        }
        // A ciphertext is as long as its plaintext. The base64 of four bytes ends in two pads.
        "bool" => Some(fields.split(',').next()?.ends_with("==").to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(text: &str) -> Option<Bytes> {
        without_ciphertext(
            text.replace('@', "ENC[AES256_GCM,data:a]").as_bytes(),
            &Limits::default(),
        )
    }

    #[test]
    fn an_encrypted_file_keeps_its_keys_in_every_format() {
        let word = format!("encrypted{}", &Digest::of("data:a").hex()[..11]);
        for (encrypted, expected) in [
            ("a: @\nsops:\n  mac: @\n\n  age: []\n---\nb: c\n", "a: @\n---\nb: c\n"),
            ("a:\n- ENC[AES256_GCM,type:comment]\n- @\nsops:\n  mac: @\n", "a:\n- @\n"),
            ("\u{feff}{\"a\": \"@\", \"sops\": {\"mac\": \"@\"}}", r#"{"a": "@"}"#),
            ("A=@\nsops_mac=@\n", "A=@\n"),
            ("[a]\nb = @\n[sops]\nmac = @\n", "[a]\nb = @\n"),
        ] {
            assert_eq!(plain(encrypted).unwrap(), expected.replace('@', &word));
        }
        assert_eq!(plain("a: @\nsops:\n  enabled: true\n"), None);
    }

    #[test]
    fn a_number_or_a_boolean_in_json_loses_its_quotes() {
        let text = r#"{"n": "ENC[AES256_GCM,data:a,type:float]",
            "b": "ENC[AES256_GCM,data:AAAAAAA=,type:bool]", "sops": {"mac": "@"}}"#;
        let value: Value = serde_json::from_slice(&plain(text).unwrap()).unwrap();
        assert!(value["n"].is_u64() && value["b"] == false, "{value}");
    }
}

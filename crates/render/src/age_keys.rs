//! The age private keys of a Component, read from the Secret that `spec.decryption` names. No I/O.

use std::collections::BTreeSet;
use std::fmt;

use freshet_reason::{Fault, Reason};
use k8s_openapi::api::core::v1::Secret;
use serde::{Deserialize, Serialize};

use crate::keys::Keys;

/// Keys are stored with each revision of the history.
const MAX_KEYS: usize = 100;
/// What comes before the separator `1` in a classic key, and in a post-quantum key.
const KEY_PREFIXES: [&str; 2] = ["AGE-SECRET-KEY-", "AGE-SECRET-KEY-PQ-"];

/// Private keys, sorted and without their comments, so that only another set of keys starts a new
/// revision. Records store this type. Its `Debug` output shows no key.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AgeKeys {
    pub keys: Vec<String>,
}

impl AgeKeys {
    /// The keys in the entries of `secret` that end in `.agekey`. `name` is for messages.
    pub fn of(secret: Secret, name: &str) -> Result<Self, Fault> {
        let refuse = |why: String| Fault::new(Reason::DecryptionFailed, why);
        let mut keys = BTreeSet::new();
        for (entry, bytes) in secret.into_keys() {
            if entry.ends_with(".agekey") {
                let found = keys_in(&String::from_utf8_lossy(&bytes))
                    .map_err(|why| refuse(format!("key {entry} of Secret {name}: {why}")))?;
                keys.extend(found);
            }
        }
        if keys.is_empty() {
            return Err(refuse(format!(
                "Secret {name} has no key whose name ends in .agekey; Freshet decrypts with age only"
            )));
        } else if keys.len() > MAX_KEYS {
            return Err(refuse(format!("Secret {name} has more than {MAX_KEYS} age keys")));
        }
        Ok(Self { keys: keys.into_iter().collect() })
    }
}

impl fmt::Debug for AgeKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AgeKeys")
    }
}

/// Each key is checked here, because sops ignores all keys if one is damaged.
fn keys_in(text: &str) -> Result<Vec<String>, String> {
    let mut keys = Vec::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let words = line.split('#').next().unwrap_or_default().split_whitespace();
        for word in words.filter(|word| word.starts_with("AGE-")) {
            if word.starts_with("AGE-PLUGIN-") {
                return Err(format!("line {number} needs an age plugin, which is not supported"));
            } else if !is_key(word) {
                return Err(format!("the age key on line {number} is damaged or incomplete"));
            }
            keys.push(word.to_owned());
        }
    }
    if keys.is_empty() {
        return Err("no line begins with AGE-SECRET-KEY-; \
            store the private key as age-keygen wrote it, in UTF-8 and with no passphrase"
            .into());
    }
    Ok(keys)
}

/// Whether `word` has the prefix and the length of a key, and a right Bech32 checksum (BIP 173).
fn is_key(word: &str) -> bool {
    const ALPHABET: &[u8] = b"QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L";
    const GENERATORS: [u32; 5] = [0x3b6a_57b2, 0x2650_8e6d, 0x1ea1_19fa, 0x3d42_33dd, 0x2a14_62b3];
    const DATA_LENGTH: usize = 58;
    let Some((prefix, data)) = word.rsplit_once('1') else { return false };
    let value_of = |letter| (0..).zip(ALPHABET).find(|it| *it.1 == letter).map(|it| it.0);
    let Some(data) = data.bytes().map(value_of).collect::<Option<Vec<u8>>>() else { return false };
    let lower = || prefix.bytes().map(|letter| letter.to_ascii_lowercase());
    let expanded = lower().map(|it| it >> 5).chain([0]).chain(lower().map(|it| it & 31));
    let checksum = expanded.chain(data.iter().copied()).fold(1, |sum: u32, value| {
        let shifted = ((sum & 0x01ff_ffff) << 5) ^ u32::from(value);
        let selected = (25..).zip(GENERATORS).filter(|(bit, _)| (sum >> bit) & 1 == 1);
        selected.fold(shifted, |sum, (_, generator)| sum ^ generator)
    });
    KEY_PREFIXES.contains(&prefix) && data.len() == DATA_LENGTH && checksum == 1
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The key whose 32 bytes are all 0x42. It protects nothing.
    const KEY: &str = "AGE-SECRET-KEY-1GFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPQ4EGAEX";

    fn keys_of(entries: &Value) -> Result<AgeKeys, Fault> {
        let secret = serde_json::from_value(json!({"metadata": {}, "stringData": entries}));
        AgeKeys::of(secret.unwrap(), "sops")
    }

    #[test]
    fn comments_line_ends_and_other_entries_make_no_difference() {
        let saved = format!("\u{feff}# created: today\r\n# AGE-SECRET-KEY-1OLD\r\n {KEY} # a\r\n");
        let keys = keys_of(&json!({"a.agekey": saved, "b.agekey": KEY, "c.asc": "AGE-"})).unwrap();
        assert_eq!(keys.keys, [KEY]);
        assert_eq!(format!("{keys:?}"), "AgeKeys");
    }

    #[test]
    fn an_unusable_entry_is_named_and_not_quoted() {
        for (entries, words) in [
            (json!({"keys.txt": KEY}), "no key whose name ends in .agekey"),
            (json!({"a.agekey": "age1public"}), "key a.agekey of Secret sops: no line begins"),
            (json!({"a.agekey": format!("{KEY}\n{}", &KEY[..70])}), "on line 2 is damaged"),
            (json!({"a.agekey": KEY.replace("EGAEX", "EGAEQ")}), "on line 1 is damaged"),
            (json!({"a.agekey": "AGE-PLUGIN-YUBIKEY-1GFPYYSJZ"}), "needs an age plugin"),
        ] {
            let Fault { reason, message, .. } = keys_of(&entries).unwrap_err();
            assert_eq!(reason, Reason::DecryptionFailed);
            assert!(message.contains(words) && !message.contains("GFPYYSJZ"), "{message}");
        }
    }
}

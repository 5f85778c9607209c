//! The metadata that SOPS adds to a file, reduced to what decrypting with age needs. No I/O.
//!
//! If no age key fits, sops tries every other key that the metadata names, and so connects to a KMS
//! or to a Vault address that the file's author chose. No flag prevents that. So sops gets only the
//! fields that are kept here. The MAC covers the values of a file, and not its metadata.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

/// How every encrypted value begins.
pub const CIPHERTEXT_PREFIX: &str = "ENC[AES256_GCM,";

/// The fields that say which values are encrypted, and how they are checked.
const SETTINGS: [&str; 11] = [
    "encrypted_comment_regex",
    "encrypted_regex",
    "encrypted_suffix",
    "lastmodified",
    "mac",
    "mac_only_encrypted",
    "shamir_threshold",
    "unencrypted_comment_regex",
    "unencrypted_regex",
    "unencrypted_suffix",
    "version",
];
const MAX_RECIPIENTS_SHOWN: usize = 3;

/// The settings of one encrypted file, and its data key for each age recipient.
#[derive(Clone, PartialEq)]
pub struct Metadata {
    settings: Map<String, Value>,
    /// The key groups that have an age recipient.
    groups: Vec<Vec<Recipient>>,
}

#[derive(Clone, Default, PartialEq)]
struct Recipient {
    public_key: String,
    encrypted_data_key: String,
}

impl Metadata {
    /// Whether the value of a top-level field `sops` is metadata. A chart's values may have such a
    /// field for another purpose. A file whose MAC was deleted still counts as encrypted.
    pub fn is_in(sops: &Value) -> bool {
        sops["mac"].as_str().is_some_and(|mac| mac.starts_with(CIPHERTEXT_PREFIX))
            || !sops["lastmodified"].is_null() && !sops["version"].is_null()
    }

    /// From the field `sops` of YAML or JSON.
    pub fn from_value(sops: &Value) -> Option<Self> {
        let recipients = |group: &Value| -> Vec<_> {
            let recipient = |entry: &Value| Recipient {
                public_key: entry["recipient"].as_str().unwrap_or_default().into(),
                encrypted_data_key: entry["enc"].as_str().unwrap_or_default().into(),
            };
            group["age"].as_array().into_iter().flatten().map(recipient).collect()
        };
        let groups = match sops["key_groups"].as_array().filter(|groups| !groups.is_empty()) {
            Some(groups) => groups.iter().map(recipients).collect(),
            None => vec![recipients(sops)],
        };
        Self::new(sops, groups)
    }

    /// From the entries of dotenv or INI, whose names are paths such as `age__list_0__map_enc`.
    pub fn from_flat<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        let mut settings = Map::new();
        let mut groups = BTreeMap::<&str, BTreeMap<&str, Recipient>>::new();
        for (name, value) in entries {
            let Some((group, rest)) = name.split_once("age__list_") else {
                settings.insert(name.into(), value.into());
                continue;
            };
            let Some((index, field)) = rest.split_once("__map_") else { continue };
            let recipient = groups.entry(group).or_default().entry(index).or_default();
            match field {
                "recipient" => recipient.public_key = value.into(),
                "enc" => recipient.encrypted_data_key = value.replace("\\n", "\n"),
                _ => {}
            }
        }
        let groups = groups.into_values().map(|group| group.into_values().collect());
        Self::new(&settings.into(), groups.collect())
    }

    fn new(sops: &Value, mut groups: Vec<Vec<Recipient>>) -> Option<Self> {
        // Other characters could end the value early when the metadata is written again.
        let is_armor = |text: &str| {
            text.bytes().all(|it| it.is_ascii_alphanumeric() || b"+/=- \r\n".contains(&it))
        };
        for group in &mut groups {
            group.retain(|it| is_armor(&it.public_key) && is_armor(&it.encrypted_data_key));
        }
        groups.retain(|group| !group.is_empty());
        let settings =
            SETTINGS.iter().filter_map(|&name| Some((name.into(), sops.get(name)?.clone())));
        Self::is_in(sops).then(|| Self { settings: settings.collect(), groups })
    }

    /// Whether age keys alone can open the file.
    pub fn has_enough_age_groups(&self) -> bool {
        let threshold = self.settings.get("shamir_threshold").and_then(|it| text(it).parse().ok());
        self.groups.len() >= threshold.unwrap_or(1).max(1)
    }

    /// The first public keys, for a message.
    pub fn recipients(&self) -> String {
        let all: Vec<_> = self.groups.iter().flatten().map(|it| &it.public_key).collect();
        let shown = all.iter().take(MAX_RECIPIENTS_SHOWN).map(|key| format!("{key:.62}"));
        let more = (all.len() > MAX_RECIPIENTS_SHOWN).then(|| "and others".into());
        shown.chain(more).collect::<Vec<_>>().join(", ")
    }

    /// The field `sops` for YAML or JSON.
    pub fn to_value(&self) -> Value {
        let list = |group: &[Recipient]| -> Value {
            let entry =
                |it: &Recipient| json!({"recipient": it.public_key, "enc": it.encrypted_data_key});
            group.iter().map(entry).collect()
        };
        let mut sops = Value::Object(self.settings.clone());
        match &self.groups[..] {
            [only] => sops["age"] = list(only),
            all => sops["key_groups"] = all.iter().map(|it| json!({"age": list(it)})).collect(),
        }
        sops
    }

    /// The entries for dotenv or INI.
    pub fn to_flat(&self) -> Vec<(String, String)> {
        fn flatten(path: String, value: &Value, entries: &mut Vec<(String, String)>) {
            match value {
                Value::Object(fields) => {
                    let prefix = if path.is_empty() { path } else { path + "__map_" };
                    for (name, field) in fields {
                        flatten(format!("{prefix}{name}"), field, entries);
                    }
                }
                Value::Array(items) => {
                    for (index, item) in items.iter().enumerate() {
                        flatten(format!("{path}__list_{index}"), item, entries);
                    }
                }
                scalar => entries.push((path, text(scalar))),
            }
        }
        let mut entries = Vec::new();
        flatten(String::new(), &self.to_value(), &mut entries);
        entries
    }
}

fn text(scalar: &Value) -> String {
    scalar.as_str().map_or_else(|| scalar.to_string(), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn only_age_recipients_and_settings_are_kept_in_either_layout() {
        let metadata = Metadata::from_value(&yaml(
            "{lastmodified: then, version: 3.9.0, shamir_threshold: '2', later_kms: [{url: a}],
              key_groups: [
                {age: [{recipient: age1a, enc: A}], hc_vault: [{vault_address: a}]},
                {kms: [{arn: a}]},
                {age: [{recipient: age1b, enc: B}]}]}",
        ));
        let metadata = metadata.unwrap();
        let expected: Value = yaml(
            "{lastmodified: then, version: 3.9.0, shamir_threshold: '2', key_groups: [
                {age: [{recipient: age1a, enc: A}]}, {age: [{recipient: age1b, enc: B}]}]}",
        );
        assert_eq!(metadata.to_value(), expected);
        assert!(metadata.has_enough_age_groups());

        let flat = metadata.to_flat();
        let entries = flat.iter().map(|(name, value)| (&**name, &**value));
        let again = Metadata::from_flat(entries.chain([("kms__list_0__map_arn", "a")]));
        assert_eq!(again.unwrap().to_value(), expected);
    }

    #[test]
    fn a_file_can_need_more_than_age() {
        for keys in [
            "pgp: [{fp: a}]",
            "shamir_threshold: 2, key_groups: [{age: [{recipient: a, enc: A}]}, {pgp: [{fp: a}]}]",
        ] {
            let sops = yaml(&format!("{{lastmodified: then, version: 3.9.0, {keys}}}"));
            assert!(!Metadata::from_value(&sops).unwrap().has_enough_age_groups(), "{keys}");
        }
    }
}

//! Keeps the values that a chart generates at random, such as passwords. No I/O.
//!
//! A chart with `randAlphaNum` gives a new password at each render. Freshet renders the chart twice
//! and compares the results. A field that differs is generated, and gets back the value that it had
//! in the previous revision or, failing that, in the cluster.
//!
//! In a text of several lines, only the lines that differ are kept. So a configuration file with a
//! password in it still takes new settings.

mod field;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::field::Field;
use self::text::{is_outdated_hash, merge_lines};
use crate::stable_hash::json::StableJson;

/// A shorter generated value could be part of another value by chance.
const SHORTEST_SHARED: usize = 8;

/// The values that a chart has generated. `Debug` shows where they are, and not the values.
///
/// Records store this, so the field names, the keys and the digest must stay as they are.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GeneratedValues {
    /// The key names the object and the field: `"Secret" "shop" "db" 0 /data/password`.
    values: BTreeMap<String, Value>,
    /// The digest of the data of all Secrets and ConfigMaps that have a generated field.
    #[serde(rename = "basis")]
    config_digest: Option<Digest>,
}

impl GeneratedValues {
    /// Adds the values of a later render. A value that `later` lacks is kept, in case a future
    /// revision has the field again.
    pub fn extend(&mut self, later: Self) {
        self.values.extend(later.values);
        self.config_digest = later.config_digest.or(self.config_digest);
    }

    /// Whether the chart has generated nothing.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }
}

impl fmt::Debug for GeneratedValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}

/// The bodies from two renders of the same input.
pub struct RenderPair {
    first: Vec<Value>,
    second: Vec<Value>,
    /// For each object, its generated fields, each with its key in [`GeneratedValues`].
    fields: Vec<Vec<(String, Field)>>,
}

impl RenderPair {
    /// Fails unless both renders have the same kinds of object in the same order.
    pub fn new(first: Vec<Value>, second: Vec<Value>) -> Result<Self, Fault> {
        if !first.iter().map(|body| &body["kind"]).eq(second.iter().map(|body| &body["kind"])) {
            let message = "the chart produces a different set of objects each time it is rendered";
            return Err(Fault::new(Reason::HelmFailed, message));
        }
        let mut seen = HashMap::<String, usize>::new();
        let fields = first.iter().zip(&second).map(|(one, other)| {
            let name = &one["metadata"]["name"];
            let name = if *name == other["metadata"]["name"] { name } else { &Value::Null };
            let object = [&one["kind"], &one["metadata"]["namespace"], name];
            let object = object.map(Value::stable_json).join(" ");
            // Objects with a random name, and hooks that share a name, are told apart by order.
            let ordinal = seen.entry(object.clone()).and_modify(|count| *count += 1).or_default();
            Field::differing(one, other)
                .into_iter()
                .map(|field| (format!("{object} {ordinal} {field}"), field))
                .collect()
        });
        Ok(Self { fields: fields.collect(), first, second })
    }

    /// The index of each object with a generated field that `known` has no value for.
    pub fn objects_unknown_to(&self, known: &GeneratedValues) -> Vec<usize> {
        let lacks_value = |index: &usize| {
            self.fields[*index].iter().any(|(key, _)| !known.values.contains_key(key))
        };
        (0..self.first.len()).filter(lacks_value).collect()
    }

    /// Adds to `known` the values that it lacks, from the live state of the object at `index`.
    pub fn learn_from_live(&self, index: usize, live: &Value, known: &mut GeneratedValues) {
        for (key, field) in &self.fields[index] {
            // The API server stores a Secret's stringData as data.
            let stored = field
                .pointer()
                .strip_prefix("/stringData")
                .and_then(|key| decode(live["data"].pointer(key)?.as_str()?));
            if let Some(value) = field.find(live).cloned().or(stored.map(Value::from)) {
                known.values.entry(key.clone()).or_insert(value);
            }
        }
    }

    /// Puts the values of `previous` into the first render. Returns that render, and all the
    /// generated values that it then has.
    pub fn resolve(
        mut self,
        previous: &GeneratedValues,
        chart_values: &Value,
    ) -> (Vec<Value>, GeneratedValues) {
        // A generated annotation of a pod is most often the checksum of a Secret or a ConfigMap. It
        // must change when their data changes, or the pod would not be restarted.
        let is_checksum =
            |field: &Field| field.pointer().contains("/template/metadata/annotations/");
        let mut values = self.restore(previous, chart_values, |field| !is_checksum(field));
        let digest = self.config_digest();
        let is_same = previous.config_digest.is_none_or(|before| before == digest);
        let checksums = if is_same { previous } else { &GeneratedValues::default() };
        values.extend(self.restore(checksums, chart_values, is_checksum));
        (self.first, GeneratedValues { values, config_digest: Some(digest) })
    }

    fn config_digest(&self) -> Digest {
        let configs = self.first.iter().zip(&self.fields).filter(|(body, fields)| {
            !fields.is_empty() && matches!(body["kind"].as_str(), Some("Secret" | "ConfigMap"))
        });
        let data = configs.flat_map(|(body, _)| [&body["data"], &body["stringData"]]);
        Digest::of(data.map(Value::stable_json).collect::<String>())
    }

    /// Restores the selected fields in the first render, and returns their values by key.
    fn restore(
        &mut self,
        previous: &GeneratedValues,
        chart_values: &Value,
        is_selected: impl Fn(&Field) -> bool,
    ) -> BTreeMap<String, Value> {
        let mut values = BTreeMap::new();
        let mut replacements = Replacements::default();
        // Known fields go first, because a new field may hold the same value as a known field.
        for is_known in [true, false] {
            let objects = self.first.iter_mut().zip(&self.second).zip(&self.fields);
            for ((body, other), fields) in objects {
                for (key, field) in fields {
                    let old = previous.values.get(key);
                    if !is_selected(field) || old.is_some() != is_known {
                        continue;
                    }
                    let is_base64 =
                        body["kind"] == "Secret" && field.pointer().starts_with("/data/");
                    let Some(value) = body.pointer_mut(field.pointer()) else { continue };
                    let texts = [Some(&*value), other.pointer(field.pointer()), old].map(|value| {
                        let text = value?.as_str()?;
                        if is_base64 { decode(text) } else { Some(text.into()) }
                    });
                    let text = match texts {
                        [Some(new), _, Some(old)] if is_outdated_hash(&new, &old, chart_values) => {
                            Some(new)
                        }
                        [Some(new), Some(other), Some(old)] => {
                            let kept = merge_lines(&new, &other, &old).unwrap_or(old);
                            replacements.add(new, &kept);
                            Some(kept)
                        }
                        [Some(new), ..] if !is_known => Some(replacements.apply(new)),
                        _ => None,
                    };
                    let encode = |text| if is_base64 { BASE64_STANDARD.encode(text) } else { text };
                    if let Some(kept) = text.map(encode).map(Value::from).or(old.cloned()) {
                        *value = kept;
                    }
                    values.insert(key.clone(), value.clone());
                }
            }
        }
        values
    }
}

/// Each value that this render generated, with the earlier value that took its place.
#[derive(Default)]
struct Replacements(Vec<(String, String)>);

impl Replacements {
    fn add(&mut self, new: String, kept: &str) {
        self.0.push((BASE64_STANDARD.encode(&new), BASE64_STANDARD.encode(kept)));
        self.0.push((new, kept.into()));
    }

    fn apply(&self, text: String) -> String {
        let shared = self.0.iter().filter(|(new, _)| new.len() >= SHORTEST_SHARED);
        shared.fold(text, |text, (new, kept)| text.replace(new, kept))
    }
}

fn decode(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
}

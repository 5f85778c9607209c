//! Completes the templates for a list, so that they give each Component exactly. No I/O.
//!
//! All the entries of a list are known. So whatever a template cannot compute, such as the result of a
//! function or the Secret of a cluster, becomes one more field of each entry.

use std::collections::BTreeSet;

use freshet_sets::Entry;
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::draft::Draft;
use super::marks::{escaped, has_mark};
use crate::fields::{entries, text};
use crate::repository::with_strings;

/// Down to this many steps from a template's root, every key is a field of the CRD, which an entry can
/// leave out.
const DEPTH_OF_OPTIONAL_FIELDS: usize = 3;

/// One place, in the draft and in each Component.
struct Place<'a> {
    /// The last key on the way here.
    key: &'a str,
    depth: usize,
    drafted: &'a Value,
    /// What the draft gives for each entry.
    filled: Vec<&'a Value>,
    wanted: Vec<&'a Value>,
}

/// `wanted` has the templates' results for each of `entries`. Those that cannot share a template with
/// `model` are not considered.
pub fn complete(
    mut draft: Draft,
    model: &[Value],
    wanted: &[Option<Vec<Value>>],
    entries: &mut [Option<Entry>],
) -> Draft {
    let pairs =
        entries.iter_mut().zip(wanted).filter_map(|(entry, it)| entry.as_mut().zip(it.as_ref()));
    let (mut entries, wanted): (Vec<_>, Vec<_>) =
        pairs.filter(|(_, it)| keys_of(it) == keys_of(model)).unzip();
    draft.templates.resize(model.len(), Value::Null);
    for (part, template) in draft.templates.iter_mut().enumerate() {
        let filled: Vec<_> = entries.iter().map(|entry| filled(template, entry)).collect();
        let wanted = wanted.iter().map(|it| &it[part]).collect();
        let root =
            Place { key: "", depth: 0, drafted: template, filled: filled.iter().collect(), wanted };
        *template = root.template(&mut entries);
    }
    draft
}

/// An entry cannot leave out a label or an annotation.
fn keys_of(templates: &[Value]) -> Vec<BTreeSet<&String>> {
    let maps =
        templates.iter().flat_map(|it| ["labels", "annotations"].map(|key| &it["metadata"][key]));
    maps.map(|map| entries(map).map(|(key, _)| key).collect()).collect()
}

fn filled(template: &Value, entry: &Entry) -> Value {
    let metadata =
        with_strings(&template["metadata"], &mut |it| entry.fill_text(it).unwrap_or_default());
    let spec = template["spec"].is_object().then(|| entry.fill_spec(&template["spec"]).ok());
    json!({"metadata": metadata, "spec": spec.flatten()})
}

impl<'a> Place<'a> {
    fn template(&self, entries: &mut [&mut Entry]) -> Value {
        let Some(first) = self.wanted.first() else { return Value::Null };
        if self.filled == self.wanted && !has_mark(&self.drafted.to_string()) {
            return self.drafted.clone();
        }
        let keys = |it: &'a Value| it.as_object().map(|it| it.keys().collect::<BTreeSet<_>>());
        let all_keys: Option<Vec<_>> = self.wanted.iter().map(|it| keys(it)).collect();
        let can_differ = self.depth < DEPTH_OF_OPTIONAL_FIELDS;
        if let Some(all) = all_keys.filter(|all| can_differ || all.iter().all_equal()) {
            let mut fields = Map::new();
            for key in all.into_iter().flatten().unique() {
                let place = self.below(key, |it| &it[key]);
                fields.insert(escaped(key), place.template(entries));
            }
            return fields.into();
        }
        let length = first.as_array().map(Vec::len);
        if let Some(length) = length
            && self.wanted.iter().all(|it| it.as_array().is_some_and(|it| it.len() == length))
        {
            return (0..length)
                .map(|at| self.below(self.key, |it| &it[at]).template(entries))
                .collect();
        } else if self.wanted.iter().all_equal() {
            return first.as_str().map_or_else(|| (*first).clone(), |it| escaped(it).into());
        }
        self.placeholder(entries).into()
    }

    fn below(&self, key: &'a str, step: impl Fn(&'a Value) -> &'a Value) -> Self {
        Self {
            key,
            depth: self.depth + 1,
            drafted: step(self.drafted),
            filled: self.filled.iter().map(|it| step(it)).collect(),
            wanted: self.wanted.iter().map(|it| step(it)).collect(),
        }
    }

    /// Names a field that has the wanted value in each entry, and adds one if there is none.
    fn placeholder(&self, entries: &mut [&mut Entry]) -> String {
        let is_word = |it: &str| {
            it.starts_with(|it: char| it.is_ascii_alphabetic())
                && it.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        let has_it = |name: &&String| {
            let mut pairs = entries.iter().zip(&self.wanted);
            is_word(name) && pairs.all(|(entry, wanted)| entry.fields.get(*name) == Some(wanted))
        };
        if let Some(name) = entries.first().and_then(|it| it.fields.keys().find(has_it)) {
            return format!("{{{{{name}}}}}");
        }
        let is_origin =
            self.wanted.iter().all(|it| text(it).starts_with("Application.argoproj.io/"));
        let stem = match self.key {
            _ if is_origin => "importedFrom",
            key if is_word(key) => key,
            _ => "value",
        };
        let (mut name, mut number) = (stem.to_owned(), 1);
        while entries.iter().any(|entry| entry.fields.contains_key(&name)) {
            number += 1;
            name = format!("{stem}{number}");
        }
        for (entry, wanted) in entries.iter_mut().zip(&self.wanted) {
            entry.fields.insert(name.clone(), (*wanted).clone());
        }
        format!("{{{{{name}}}}}")
    }
}

//! Puts a ComponentSet in place of the Components that were written for an ApplicationSet.

use std::collections::BTreeMap;

use freshet_manifest::{Limits, to_yaml};
use serde_json::Value;

use super::drafts::FOR_THE_PARENT;
use crate::fields::{annotation, entries};
use crate::repository::{Estate, Repository, split_documents};
use crate::sets::ImportedSet;

/// The rewritten files of a repository.
pub struct SetWriter<'a> {
    pub repository: &'a Repository,
    pub estates: &'a [Estate],
    pub files: &'a mut BTreeMap<String, Option<String>>,
}

impl SetWriter<'_> {
    /// Fails, and changes nothing, unless the file has exactly the Components that `set` stands in for.
    pub fn write(
        &mut self,
        cluster: usize,
        set: &ImportedSet,
        replaced: &[&Value],
    ) -> Result<(), String> {
        let estate = &self.estates[cluster];
        let declared = estate.origins.get(&set.from).and_then(|origin| origin.document);
        let at = declared.ok_or("no file of this repository declares it")?;
        let origins = self.estates.iter().flat_map(|it| &it.origins);
        if origins.filter(|(id, it)| it.document == Some(at) && id.kind == set.from.kind).count()
            > 1
        {
            return Err("several clusters or overlays share its declaration".into());
        }
        let file = &self.repository.documents[at].file;
        let text = self.files.get(file).cloned().flatten().unwrap_or_default();
        let is_replaced = |document: &&str| {
            let written = freshet_manifest::parse(document.as_bytes(), &Limits::default());
            written.is_ok_and(|written| replaced.iter().any(|it| is_same(it, &written)))
        };
        let mut documents = split_documents(&text);
        let first = documents.iter().position(is_replaced);
        let count = documents.iter().copied().filter(is_replaced).count();
        let Some(first) = first.filter(|_| count == replaced.len()) else {
            return Err(format!("{file} does not have the Components as they are printed"));
        };
        let old = estate.input.get(&set.from).map_or(&Value::Null, |it| it.body());
        let sets = set.sets.iter().map(|set| {
            let mut set = set.clone();
            for (key, value) in
                FOR_THE_PARENT.iter().filter_map(|key| Some((key, annotation(old, key)?)))
            {
                set["metadata"]["annotations"][key] = value.into();
            }
            format!("---\n{}", to_yaml(&set))
        });
        let (mut sets, comments) = (sets.collect::<String>(), leading_comments(documents[first]));
        sets.insert_str("---\n".len(), &comments);
        if text.contains("\r\n") {
            sets = sets.replace('\n', "\r\n");
        }
        documents.retain(|it| !is_replaced(it));
        documents.insert(first, &sets);
        self.files.insert(file.clone(), Some(documents.concat()));
        Ok(())
    }
}

fn leading_comments(document: &str) -> String {
    let lines = document.trim_start_matches('\u{feff}').lines().filter(|it| it.trim_end() != "---");
    lines.take_while(|line| line.starts_with('#')).flat_map(|line| [line, "\n"]).collect()
}

/// The written Component may have more annotations, for its parent.
fn is_same(printed: &Value, written: &Value) -> bool {
    let (own, other) = (&printed["metadata"], &written["metadata"]);
    printed["spec"] == written["spec"]
        && ["name", "namespace", "labels"].iter().all(|field| own[field] == other[field])
        && entries(&own["annotations"]).all(|(key, it)| other["annotations"][key] == *it)
}

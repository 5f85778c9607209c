//! The YAML documents of a repository, and which of them an object of a render comes from.

use std::collections::BTreeSet;

use freshet_manifest::{File, Limits, Object, ObjectId, join_path};
use serde_json::Value;

use super::Repository;
use crate::fields::{clean_path, entries, given, items, parent, text};
use crate::kind::{OldKind, is_application_set};

/// The fields of a kustomization that list patches.
pub const PATCH_LISTS: [&str; 3] = ["patches", "patchesStrategicMerge", "patchesJson6902"];

/// One object, as its file has it.
pub struct Document {
    pub file: String,
    /// The number of the YAML document in the file. The items of a List share one.
    pub index: usize,
    pub object: Object,
    /// Whether a kustomization uses the file as a patch.
    pub is_patch: bool,
}

impl Document {
    /// Whether this declares an old object, or an ApplicationSet.
    pub fn is_old(&self) -> bool {
        let id = self.object.id();
        !self.is_patch && (OldKind::of(id).is_some() || is_application_set(id))
    }

    pub fn is_encrypted(&self) -> bool {
        self.object.body()["sops"].is_object()
    }

    /// The paths that the object reads from its sources.
    pub fn paths(&self) -> Vec<String> {
        let spec = &self.object.body()["spec"];
        let sources =
            [spec, &spec["source"], &spec["sync"]].into_iter().chain(items(&spec["sources"]));
        let copies = items(&spec["artifacts"]).iter().flat_map(|it| items(&it["copy"]));
        let copied = copies
            .filter_map(|it| Some(text(&it["from"]).split_once('/')?.1.trim_end_matches('*')));
        sources.filter_map(|it| given(&it["path"])).chain(copied).map(clean_path).collect()
    }
}

pub fn mentions_old_tool(text: &str) -> bool {
    text.contains(".fluxcd.io/v") || text.contains("argoproj.io/v1alpha1")
}

/// Whether a file may have an old object, or something that an import reads beside those.
pub(super) fn may_matter(text: &str) -> bool {
    let words =
        ["fluxcd.controlplane.io/", "operator.cluster.x-k8s.io/", "kubernetes.crossplane.io/"];
    let kinds = ["HelmRelease", "Kustomization", "ConfigMap", "Secret", "source-controller"];
    mentions_old_tool(text) || words.iter().chain(&kinds).any(|it| text.contains(it))
}

/// Splits a file before each line that begins a document. The parts together are the whole text.
pub fn split_documents(text: &str) -> Vec<&str> {
    let (mut starts, mut offset) = (vec![0], 0);
    for line in text.split_inclusive('\n') {
        let is_start = line
            .strip_prefix("---")
            .is_some_and(|it| it.chars().next().is_none_or(char::is_whitespace));
        starts.extend((is_start && offset > 0).then_some(offset));
        offset += line.len();
    }
    starts.push(text.len());
    starts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

/// Whether a text that cannot be parsed begins an old object on a line of its own.
fn seems_to_declare(text: &str) -> bool {
    let kinds = ["Kustomization", "HelmRelease", "Application", "ApplicationSet"];
    let mut named = text.lines().filter_map(|line| line.strip_prefix("kind:"));
    mentions_old_tool(text) && named.any(|it| kinds.contains(&it.trim().trim_matches(['"', '\''])))
}

impl Repository {
    pub(super) fn read_documents(&mut self) {
        let mut patches = BTreeSet::new();
        for (folder, (_, content)) in &self.kustomizations {
            let all = PATCH_LISTS.iter().flat_map(|list| items(&content[list]));
            patches.extend(
                all.filter_map(|it| join_path(folder, it.as_str().or(it["path"].as_str())?)),
            );
        }
        let (mut documents, mut charts, mut unreadable) = (Vec::new(), BTreeSet::new(), Vec::new());
        for (file, content) in &self.texts {
            let is_hidden = file.split('/').any(|name| name.starts_with('.'));
            if is_hidden
                || self.kustomizations.get(parent(file)).is_some_and(|(own, _)| own == file)
            {
                continue;
            }
            if let Some(chart) = self.chart_of(file) {
                charts.extend(seems_to_declare(content).then(|| chart.to_owned()));
                continue;
            }
            let is_patch = patches.contains(file);
            let mut next_line = 1;
            for (index, part) in split_documents(content).into_iter().enumerate() {
                let line = next_line;
                next_line += part.lines().count();
                match freshet_manifest::read_partial(
                    [File { name: None, bytes: part.as_bytes() }],
                    &Limits::default(),
                ) {
                    Ok(objects) => documents.extend(objects.into_iter().map(|object| Document {
                        file: file.clone(),
                        index,
                        object,
                        is_patch,
                    })),
                    Err(error) if !is_patch && seems_to_declare(part) => {
                        unreadable.push((
                            file.clone(),
                            format!("in the document at line {line}: {error}"),
                        ));
                    }
                    Err(_) => {}
                }
            }
        }
        (self.documents, self.charts, self.unreadable) = (documents, charts, unreadable);
    }

    /// Whether one of `files` is an encrypted patch that may be for the object `id`.
    pub fn has_encrypted_patch(&self, id: &ObjectId, files: &BTreeSet<String>) -> bool {
        let alike = self
            .documents
            .iter()
            .filter(|it| it.object.id().kind == id.kind && files.contains(&it.file));
        let names = |it: &Document| id.name.contains(&it.object.id().name);
        // A patch with a target may have any name.
        let names_another = |patch: &Document| {
            alike.clone().any(|it| !it.is_patch && it.object.id().name == patch.object.id().name)
        };
        alike
            .clone()
            .any(|it| it.is_patch && it.is_encrypted() && (names(it) || !names_another(it)))
    }

    /// The number of the document that `object` comes from, in a render that has read `files`.
    ///
    /// kustomize may have changed the name, the namespace and any other field. So this is the
    /// document that is most like the object.
    pub fn declaration_of(&self, object: &Object, files: &BTreeSet<String>) -> Option<usize> {
        let id = object.id();
        let score = |document: &Document| {
            let own = document.object.id();
            if document.is_patch || !own.is(&id.group, &id.kind) || !files.contains(&document.file)
            {
                return None;
            }
            let mut fixed_parts =
                own.name.split("${").map(|it| it.split_once('}').map_or(it, |it| it.1));
            fixed_parts
                .all(|part| id.name.contains(part))
                .then(|| (own.name == id.name, likeness(document.object.body(), object.body())))
        };
        let scored =
            self.documents.iter().enumerate().filter_map(|(at, it)| Some((score(it)?, at)));
        scored.max().map(|(_, at)| at)
    }
}

/// The fields of `written` that `rendered` has too, less those that it has not.
fn likeness(written: &Value, rendered: &Value) -> i64 {
    match written {
        Value::Object(_) => entries(written).map(|(key, it)| likeness(it, &rendered[key])).sum(),
        _ if written == rendered => 1,
        _ => -1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_split_only_where_a_document_begins() {
        let text = "# a\r\n--- # b\r\nc: |\n  ---\n----: 1\n---";
        assert_eq!(split_documents(text), ["# a\r\n", "--- # b\r\nc: |\n  ---\n----: 1\n", "---"]);
    }
}

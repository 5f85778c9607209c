//! Collects the changes to a repository's files, and puts the new files together.

use std::collections::{BTreeMap, BTreeSet};

use freshet_manifest::{Limits, ObjectId, to_yaml};
use serde_json::{Value, json};

use super::drafts::{Draft, Place};
use crate::conversion::Conversion;
use crate::fields::{below, child, given, group_of, label, object_id, text};
use crate::kind::{ARGO, FLUX_EXTENSIONS, OldKind};
use crate::repository::{Document, Estate, Repository, split_documents};
use crate::tool::FLUX_SOURCES;

pub struct Edits<'a> {
    pub repository: &'a Repository,
    /// The files that the rewritten clusters read.
    pub read: BTreeSet<&'a String>,
    /// The tools of which no old object stays, as [`family_of`] names them.
    finished: BTreeSet<String>,
    /// The text in place of each document, by its number. Empty for one that is removed.
    pub documents: BTreeMap<usize, String>,
    /// Whole files. `None` for one that is removed.
    pub files: BTreeMap<String, Option<String>>,
    /// The new target of each patch file that now patches a Component.
    pub patch_targets: BTreeMap<String, Value>,
    /// Each replaced declaration, with the name of a Component in its place.
    pub written_names: Vec<(ObjectId, String)>,
    pub warnings: Vec<String>,
}

impl<'a> Edits<'a> {
    /// Begins with the removal of all that `drafts` replace.
    pub fn new(
        repository: &'a Repository,
        estates: &'a [Estate],
        conversions: &[Vec<Conversion>],
        drafts: &[Draft],
    ) -> Self {
        let mut staying = BTreeSet::new();
        for (cluster, estate) in estates.iter().enumerate() {
            let written: BTreeSet<_> =
                drafts.iter().filter(|it| it.cluster == cluster).map(|it| &it.from).collect();
            let old = estate.origins.keys().filter(|id| OldKind::of(id).is_some());
            let refused =
                conversions[cluster].iter().filter(|it| it.refusal.is_some()).map(|it| &it.from);
            let own = old.filter(|id| !written.contains(id)).chain(refused);
            // What could not be rendered may have old objects that need the sources.
            let is_followed = |id: &ObjectId| {
                estate.deliveries.iter().any(|it| it.by.as_ref().is_some_and(|by| by.0 == *id))
            };
            let unfollowed = written.iter().copied().filter(|id| {
                id.kind == "Kustomization" && !is_followed(id) && !estate.leaves.contains(id)
            });
            staying.extend(own.chain(unfollowed).map(|id| family_of(&id.group)));
        }
        let finished = drafts.iter().map(|it| family_of(&it.from.group));
        let finished = finished.filter(|family| !staying.contains(family)).map(Into::into);
        let mut edits = Self {
            repository,
            read: estates.iter().flat_map(Estate::files).collect(),
            finished: finished.collect(),
            documents: BTreeMap::new(),
            files: BTreeMap::new(),
            patch_targets: BTreeMap::new(),
            written_names: Vec::new(),
            warnings: Vec::new(),
        };
        for (at, document) in repository.documents.iter().enumerate() {
            let is_replaced = drafts.iter().any(|it| it.place == Place::Document(at));
            let is_used_up = OldKind::of(document.object.id()).is_none()
                && edits.is_obsolete(document.object.id());
            let is_flux = label(document.object.body(), "app.kubernetes.io/part-of")
                == Some("flux")
                && edits.finished.contains("flux");
            if is_replaced
                || (is_used_up || is_flux)
                    && !document.is_patch
                    && edits.read.contains(&document.file)
            {
                edits.documents.insert(at, String::new());
            }
        }
        for chart in drafts
            .iter()
            .filter_map(|it| if let Place::Chart(chart) = &it.place { Some(chart) } else { None })
        {
            edits.remove_templates(chart);
        }
        edits
    }

    /// Whether no object of this kind is left in the files.
    pub fn is_obsolete(&self, id: &ObjectId) -> bool {
        let is_read =
            [FLUX_SOURCES, FLUX_EXTENSIONS].contains(&&*id.group) || id.is(ARGO, "ApplicationSet");
        (is_read || OldKind::of(id).is_some()) && self.finished.contains(family_of(&id.group))
    }

    /// Removes the templates of `chart` that give only Applications.
    fn remove_templates(&mut self, chart: &str) {
        let folder = child(chart, "templates");
        for (file, text) in
            self.repository.texts.iter().filter(|(file, _)| below(&folder, file).is_some())
        {
            let mut kinds = text
                .lines()
                .filter_map(|line| line.strip_prefix("kind:"))
                .map(str::trim)
                .peekable();
            let is_old = kinds.peek().is_some()
                && kinds.all(|it| ["Application", "ApplicationSet"].contains(&it));
            if is_old
                && self.finished.contains(ARGO)
                && self.files.insert(file.clone(), None).is_none()
            {
                self.warnings.push(format!(
                    "{file} is removed. templates/components has what it gives today, \
                     and the chart's values no longer change that"
                ));
            }
        }
    }

    /// Puts the files whose documents change into `files`.
    pub fn assemble_files(&mut self) {
        let documents = &self.repository.documents;
        let changed: BTreeSet<_> = self.documents.keys().map(|at| &documents[*at].file).collect();
        for file in changed {
            let text = self.assemble(file);
            let content = freshet_manifest::parse_documents(text.as_bytes(), &Limits::default());
            let objects: Option<Vec<_>> =
                content.ok().map(|all| all.into_iter().filter(|it| !it.is_null()).collect());
            let is_empty = objects.as_ref().is_some_and(Vec::is_empty);
            let text = match objects.filter(|_| file.rsplit('.').next() == Some("json")).as_deref()
            {
                Some([one]) => format!("{one:#}\n"),
                Some(all) => {
                    format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": all}))
                }
                None => text,
            };
            self.files.insert(file.clone(), (!is_empty).then_some(text));
        }
    }

    /// The new files, with the line ends that they had.
    pub fn finish(mut self) -> BTreeMap<String, Option<String>> {
        for (file, text) in &mut self.files {
            if self.repository.texts.get(file).is_some_and(|old| old.contains("\r\n")) {
                *text = text.as_ref().map(|it| it.replace("\r\n", "\n").replace('\n', "\r\n"));
            }
        }
        self.files
    }

    /// The text of `file`, with its documents replaced. All else stays as it is.
    fn assemble(&self, file: &str) -> String {
        let own = self.repository.documents.iter().enumerate().filter(|(_, it)| it.file == file);
        let mut result = String::new();
        for (index, part) in split_documents(&self.repository.texts[file]).into_iter().enumerate() {
            let objects: Vec<_> = own.clone().filter(|(_, it)| it.index == index).collect();
            if !objects.iter().any(|(at, _)| self.documents.contains_key(at)) {
                result.push_str(part);
                continue;
            }
            let text_of = |(at, it): &(usize, &Document)| {
                self.documents.get(at).cloned().unwrap_or_else(|| to_yaml(it.object.body()))
            };
            let texts: Vec<_> = objects.iter().map(text_of).filter(|it| !it.is_empty()).collect();
            if !texts.is_empty() {
                result.push_str(&header_of(part));
                result.push_str(&texts.join("---\n"));
            }
        }
        result
    }
}

/// Whether a kustomize patch is for objects that `is_gone` names.
pub fn patches_only(
    patch: &Value,
    contents: &[Value],
    is_gone: impl Fn(&ObjectId) -> bool,
) -> bool {
    let target = &patch["target"];
    let is_about = |content: &Value| {
        let kind = given(&target["kind"]).unwrap_or(text(&content["kind"]));
        let group = given(&target["group"]).unwrap_or(group_of(text(&content["apiVersion"])));
        let mut known = KINDS.iter().filter(|(own, name)| {
            (kind.is_empty() || kind == *name)
                && (group == *own || group.is_empty() && !kind.is_empty())
        });
        known.any(|(group, kind)| is_gone(&object_id(group, kind, None, "")))
    };
    if contents.is_empty() { is_about(&Value::Null) } else { contents.iter().all(is_about) }
}

/// The kinds that a rewrite may remove.
const KINDS: [(&str, &str); 8] = [
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    (FLUX_SOURCES, "GitRepository"),
    (FLUX_SOURCES, "OCIRepository"),
    (FLUX_SOURCES, "HelmRepository"),
    (FLUX_SOURCES, "HelmChart"),
    (ARGO, "Application"),
    (ARGO, "ApplicationSet"),
];

fn family_of(group: &str) -> &str {
    if group.ends_with(".fluxcd.io") { "flux" } else { group }
}

/// The separator and the comments before a document, other than the schema for editors.
fn header_of(document: &str) -> String {
    let lines = document.split_inclusive('\n');
    let header =
        lines.take_while(|it| it.starts_with('#') || it.trim().is_empty() || it.starts_with("---"));
    let header = header.filter(|it| !it.contains("yaml-language-server:"));
    header.map(|it| if it.starts_with("---") && !it.contains('#') { "---\n" } else { it }).collect()
}

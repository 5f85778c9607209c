//! Decides what is written where, when one declaration serves several Components.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use freshet_manifest::to_yaml;
use freshet_ops::spec::read_spec;
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::drafts::{Draft, Place};
use super::edits::Edits;
use super::parents::Parents;
use super::print;
use crate::estate::target_of;
use crate::fields::{child, difference, entries, object, object_id, text};
use crate::repository::{Document, split_documents};

/// Writes every draft, children before their parents.
pub fn place(
    drafts: &mut [Draft],
    parents: &mut Parents,
    edits: &mut Edits<'_>,
    errors: &mut Vec<String>,
) {
    let mut groups = BTreeMap::<_, Vec<&mut Draft>>::new();
    for draft in drafts {
        let own = match &draft.place {
            Place::Document(_) if draft.origin.set.is_none() => String::new(),
            Place::Document(_) => draft.name.clone(),
            _ => format!("{} {}", draft.name, draft.cluster),
        };
        groups.entry((draft.place.clone(), own, draft.part)).or_default().push(draft);
    }
    let depth = |group: &[&mut Draft]| group.iter().map(|it| it.origin.depth).max();
    for ((place, ..), mut group) in
        groups.into_iter().sorted_by_key(|(_, group)| Reverse(depth(group)))
    {
        for draft in &mut group {
            parents.complete(draft);
        }
        let group: Vec<&Draft> = group.into_iter().map(|it| &*it).collect();
        match place {
            Place::Document(at) => {
                let text = Declaration { document: &edits.repository.documents[at], group }
                    .write(parents, edits, errors);
                add_document(edits.documents.entry(at).or_default(), &text);
            }
            Place::File(file) => drop(edits.files.insert(file, Some(to_yaml(&group[0].component)))),
            Place::Chart(folder) => write_template(&folder, group[0], edits),
        }
    }
}

fn add_document(all: &mut String, text: &str) {
    all.extend([if all.is_empty() { "" } else { "---\n" }, text]);
}

/// A chart may serve several parents, so each gets a template that only its release renders.
fn write_template(folder: &str, draft: &Draft, edits: &mut Edits<'_>) {
    let delivery = &draft.origin.delivery;
    let spec =
        delivery.component.as_ref().filter(|_| delivery.by.is_some()).map(|it| &it.body()["spec"]);
    let release = spec.and_then(|it| it["helmRelease"]["name"].as_str());
    let own = to_yaml(&draft.component).replace("{{", r#"{{ "{{" }}"#);
    let text = match release {
        Some(name) => {
            format!("{{{{- if eq .Release.Name {} }}}}\n{own}{{{{- end }}}}\n", json!(name))
        }
        None => own,
    };
    let file = child(folder, &format!("templates/components/{}.yaml", draft.name));
    add_document(edits.files.entry(file).or_default().get_or_insert_default(), &text);
}

/// One document of the repository, and the Components that it leads to.
struct Declaration<'a> {
    document: &'a Document,
    group: Vec<&'a Draft>,
}

impl Declaration<'_> {
    /// Returns the text in place of the document. What single Components have more goes into patches.
    fn write(
        &self,
        parents: &mut Parents,
        edits: &mut Edits<'_>,
        errors: &mut Vec<String>,
    ) -> String {
        let (declared, first) = (self.document.object.id(), self.group[0]);
        let mut base =
            self.group.iter().fold(first.component.clone(), |all, it| common(&all, &it.component));
        let is_renamed = base["metadata"]["name"].is_null()
            || self.group.iter().any(|it| {
                it.origin.set.is_none()
                    && it.origin.delivery.by.is_some()
                    && it.old_name != declared.name
            });
        if is_renamed {
            base["metadata"]["name"] = declared.name.as_str().into();
        }
        if self.group.len() > 1 && object(base.clone()).is_none_or(|it| read_spec(&it).is_err()) {
            base["spec"]["source"] = first.component["spec"]["source"].clone();
        }
        // kustomize tells objects apart, and fills in generated names, by their namespace.
        let home = text(&first.component["metadata"]["namespace"]);
        let keeps_namespace = is_renamed || self.group.iter().any(|it| it.names_generated);
        if keeps_namespace {
            json_patch::merge(&mut base, &json!({"metadata": {"namespace": declared.namespace}}));
        }
        let texts = &edits.repository.texts;
        let original = split_documents(&texts[&self.document.file])[self.document.index];
        for draft in &self.group {
            let rest = Self::rest(&base, draft);
            let overlay =
                self.overlay_of(draft, &base, edits).filter(|_| !is_renamed && rest != json!({}));
            if let Some(file) = overlay {
                let mut patch = json!({"apiVersion": base["apiVersion"], "kind": "Component"});
                patch["metadata"] = json!({"name": base["metadata"]["name"], "namespace": base["metadata"]["namespace"]});
                patch = with_fields(patch, &rest);
                edits.files.insert(file.clone(), Some(print::component(&patch, &texts[file])));
                edits
                    .patch_targets
                    .insert(file.clone(), component_target(text(&base["metadata"]["name"]), None));
                continue;
            }
            let target = if is_renamed {
                component_target(&draft.from.name, draft.from.namespace.as_deref())
            } else {
                component_target(&draft.name, None)
            };
            let merge = (rest != json!({})).then(|| print::with_open_placeholders(&rest));
            let merge = merge.map(
                |it| json!({"target": target, "patch": it, "type": "Merge", "optional": true}),
            );
            let rename = json!([{"op": "replace", "path": "/metadata/name", "value": draft.name}])
                .to_string();
            let rename =
                is_renamed.then(|| json!({"target": target, "patch": rename, "optional": true}));
            let patches: Vec<_> = merge.into_iter().chain(rename).collect();
            let is_needed = !patches.is_empty();
            if !parents.add_patches(draft, patches, keeps_namespace.then_some(home)) && is_needed {
                let (from, file) = (&draft.from, &self.document.file);
                errors.push(format!("{from}: {file} has only what it shares with other clusters; commit the printed Component"));
            }
        }
        edits.written_names.push((declared.clone(), text(&base["metadata"]["name"]).into()));
        print::component(&base, original)
    }

    /// The merge patch that makes `base` into `draft`, apart from its name and its namespace.
    fn rest(base: &Value, draft: &Draft) -> Value {
        let mut wanted = draft.component.clone();
        let place =
            json!({"name": base["metadata"]["name"], "namespace": base["metadata"]["namespace"]});
        json_patch::merge(&mut wanted["metadata"], &place);
        difference(base, &wanted)
    }

    /// The file that patched the old object of `draft`, if all who read that file need the same patch.
    fn overlay_of<'r>(&self, draft: &Draft, base: &Value, edits: &Edits<'r>) -> Option<&'r String> {
        let (declared, documents) = (self.document.object.id(), &edits.repository.documents);
        let is_for_it = |it: &&Document| {
            let id = it.object.id();
            it.is_patch && id.is(&declared.group, &declared.kind) && id.name == declared.name
        };
        let files = documents.iter().filter(is_for_it).map(|it| &it.file);
        files.filter(|file| draft.part == 0 && draft.origin.delivery.files.contains(*file)).find(
            |file| {
                let mut readers =
                    self.group.iter().filter(|it| it.origin.delivery.files.contains(*file));
                documents.iter().filter(|it| it.file == **file).count() == 1
                    && readers.all(|it| Self::rest(base, it) == Self::rest(base, draft))
            },
        )
    }
}

fn component_target(name: &str, namespace: Option<&str>) -> Value {
    target_of(&[&object_id("freshet.dev", "Component", namespace, name)])
}

/// `patch` with the fields of `rest`, whose nulls stay.
fn with_fields(mut patch: Value, rest: &Value) -> Value {
    let metadata = patch["metadata"].take();
    let metadata =
        entries(&metadata).filter(|(_, it)| !it.is_null()).chain(entries(&rest["metadata"]));
    patch["metadata"] = metadata.map(|(key, it)| (key.clone(), it.clone())).collect();
    for (key, value) in entries(rest).filter(|(key, _)| *key != "metadata") {
        patch[key] = value.clone();
    }
    patch
}

/// The fields that two mappings have with the same value.
fn common(a: &Value, b: &Value) -> Value {
    let shared = entries(a).filter_map(|(key, own)| match b.get(key)? {
        other if own == other => Some((key.clone(), own.clone())),
        other if own.is_object() && other.is_object() => Some((key.clone(), common(own, other))),
        _ => None,
    });
    shared.collect::<Map<_, _>>().into()
}

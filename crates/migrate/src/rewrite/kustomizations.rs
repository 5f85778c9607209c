//! Updates the kustomizations that name what a rewrite has removed, added or changed.

use freshet_manifest::{Limits, join_path, parse_documents, to_yaml};
use regex::Regex;
use serde_json::{Value, json};

use super::edits::{Edits, patches_only};
use super::print::with_list;
use crate::fields::{given, items, parent, text};
use crate::repository::PATCH_LISTS;

/// Where a Component has what `nameReference` finds at these paths of an old object.
const REFERENCES: [(&str, &str); 2] = [
    ("spec/valuesFrom/name", "spec/helmRelease/valuesFrom"),
    ("spec/postBuild/substituteFrom/name", "spec/variables/from"),
];

pub fn update(edits: &mut Edits<'_>) {
    let repository = edits.repository;
    let is_new = |file: &&String| !repository.has(file) && edits.files[*file].is_some();
    let added: Vec<_> = edits.files.keys().filter(is_new).cloned().collect();
    for (folder, (file, content)) in &repository.kustomizations {
        let mut lists = Vec::new();
        let is_removed = |entry: &Value| {
            join_path(folder, text(entry)).is_some_and(|it| edits.files.get(&it) == Some(&None))
        };
        let kept =
            items(&content["resources"]).iter().map(|it| (!is_removed(it)).then(|| it.clone()));
        let new = added
            .iter()
            .filter(|it| parent(it) == folder)
            .map(|it| it.rsplit('/').next().map(Value::from));
        lists.push(("resources", kept.chain(new).collect::<Vec<_>>()));
        if edits.read.contains(file) {
            for list in PATCH_LISTS {
                lists.push((
                    list,
                    items(&content[list]).iter().map(|it| patch_entry(it, folder, edits)).collect(),
                ));
            }
            for config in items(&content["configurations"])
                .iter()
                .filter_map(|it| join_path(folder, text(it)))
            {
                update_name_references(&config, edits);
            }
        }
        let replacements = content["replacements"].to_string();
        if edits.read.contains(file)
            && ["HelmRelease", "Kustomization", "Application"]
                .iter()
                .any(|it| replacements.contains(&format!("\"{it}\"")))
        {
            edits.warnings.push(format!("{file}: the Components have today's result of its replacements, and do not follow those"));
        }
        let mut new_text = repository.texts[file].clone();
        for (list, entries) in lists {
            if !entries.iter().map(Option::as_ref).eq(items(&content[list]).iter().map(Some)) {
                new_text = with_list(&new_text, list, &entries);
                edits.files.insert(file.clone(), Some(new_text.clone()));
            }
        }
    }
}

/// What takes the place of one patch. The file of a patch that goes is removed too.
fn patch_entry(entry: &Value, folder: &str, edits: &mut Edits<'_>) -> Option<Value> {
    let written = given(&entry["path"]).or(entry.as_str());
    let file = written.and_then(|it| join_path(folder, it)).filter(|it| edits.repository.has(it));
    if let Some(target) = file.as_ref().and_then(|it| edits.patch_targets.get(it)) {
        return Some(if entry.is_string() {
            entry.clone()
        } else {
            json!({"path": written, "target": target})
        });
    }
    let inline = given(&entry["patch"]).or(entry.as_str()).unwrap_or_default();
    let own = file
        .as_ref()
        .map_or(inline, |it| edits.repository.texts.get(it).map_or("", String::as_str));
    let mut contents = parse_documents(own.as_bytes(), &Limits::default()).unwrap_or_default();
    contents.retain(Value::is_object);
    // A patch with no target fails once its object is gone, even if others of the kind stay.
    let is_replaced = |content: &Value| {
        let mut replaced =
            edits.documents.keys().map(|at| edits.repository.documents[*at].object.id());
        replaced.any(|id| content["kind"] == *id.kind && content["metadata"]["name"] == *id.name)
    };
    let has_lost_object =
        entry["target"].is_null() && !contents.is_empty() && contents.iter().all(is_replaced);
    if !has_lost_object && !patches_only(entry, &contents, |id| edits.is_obsolete(id)) {
        return Some(entry.clone());
    }
    let deletion = deletion_for(entry, &contents, edits).filter(|_| entry.is_object());
    if let Some(file) =
        file.filter(|it| edits.files.insert(it.clone(), None).is_none() && deletion.is_none())
    {
        edits.warnings.push(format!(
            "{file} is removed. What it sets is now in the Components, or in their parent's patches"
        ));
    }
    deletion
}

/// For a patch that deletes old objects, one that deletes their Components.
fn deletion_for(entry: &Value, contents: &[Value], edits: &Edits<'_>) -> Option<Value> {
    let mut names = Vec::new();
    for content in contents.iter().filter(|it| it["$patch"] == "delete") {
        let kind = given(&entry["target"]["kind"]).unwrap_or(text(&content["kind"]));
        let name = if entry["target"].is_null() {
            &content["metadata"]["name"]
        } else {
            &entry["target"]["name"]
        };
        let name = Regex::new(&format!("^(?:{})$", given(name)?)).ok()?;
        let deleted =
            edits.written_names.iter().filter(|(id, _)| id.kind == kind && name.is_match(&id.name));
        names.extend(deleted.map(|(_, name)| regex::escape(name).replace(r"\-", "-")));
    }
    let patch = "$patch: delete\napiVersion: freshet.dev/v1alpha1\nkind: Component\nmetadata: {name: any}\n";
    let target = json!({"group": "freshet.dev", "kind": "Component", "name": names.join("|")});
    (!names.is_empty()).then(|| json!({"target": target, "patch": patch}))
}

/// Has kustomize put the names of what it generates into Components, as it did into old objects.
fn update_name_references(file: &str, edits: &mut Edits<'_>) {
    let parsed = edits
        .repository
        .texts
        .get(file)
        .map(|it| freshet_manifest::parse(it.as_bytes(), &Limits::default()));
    let Some(Ok(mut config)) = parsed else { return };
    let before = config.clone();
    for reference in
        config.get_mut("nameReference").and_then(Value::as_array_mut).into_iter().flatten()
    {
        let field = if reference["kind"] == "Secret" { "secretRef" } else { "configMapRef" };
        let mut specs = Vec::new();
        for spec in items(&reference["fieldSpecs"]) {
            let place = REFERENCES.iter().find(|(old, _)| spec["path"] == *old);
            let is_gone = patches_only(&json!({"target": spec}), &[], |id| edits.is_obsolete(id));
            specs.extend((place.is_none() || !is_gone).then(|| spec.clone()));
            specs.extend(place.map(
                |(_, list)| json!({"kind": "Component", "path": format!("{list}/{field}/name")}),
            ));
        }
        reference["fieldSpecs"] = specs.into();
    }
    if config != before {
        edits.files.insert(file.into(), Some(to_yaml(&config)));
    }
}

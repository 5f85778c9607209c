//! Converts one source of an Application. Argo CD decides by the files whether a source is a chart,
//! a kustomization or a folder, unless the source has the settings of one of those.

use freshet_render::KUSTOMIZATION_NAMES;
use serde_json::{Value, json};

use super::{Application, directory, helm, kustomize, repository};
use crate::fields::{clean_path, entries, given};
use crate::import::Converted;
use crate::input::Folder;
use crate::spec_reader::{Refusal, SpecReader};

/// How often Argo CD polls a repository by default.
pub(super) const INTERVAL: &str = "3m";

#[derive(PartialEq)]
enum SourceType {
    Helm,
    Kustomize,
    Directory,
    Plugin,
    Unknown,
}

pub(super) fn of(
    application: &Application<'_>,
    index: usize,
    reader: &mut SpecReader,
    converted: &mut Converted,
) -> Result<Value, Refusal> {
    let folder = application.context.input.folder(application.object.id(), index);
    for patch in folder.iter().flat_map(|it| &it.overrides) {
        let settings = entries(patch).filter(|(key, _)| {
            ["helm", "kustomize", "directory", "plugin"].contains(&key.as_str())
        });
        reader.merge(&settings.map(|(key, value)| (key.clone(), value.clone())).collect());
        reader.note(
            "path",
            "the Component has today's settings of .argocd-source, and does not follow that file",
        );
    }
    let source_type = type_of(application, index, folder, reader);
    if source_type == SourceType::Plugin {
        let why = "Freshet runs no plugin; render the manifests in CI, and deliver the result";
        return Err(reader.note_for("plugin", why));
    }
    let own: Value = ["repoURL", "targetRevision", "chart", "path"]
        .map(|key| (key, reader.discard(key)))
        .into_iter()
        .collect();
    for field in ["ref", "name"] {
        reader.discard(field);
    }
    let mut source = repository::of(application, &own, reader, converted)?;
    let path = given(&own["path"])
        .filter(|_| source["helm"].is_null())
        .map(clean_path)
        .unwrap_or_default();
    let mut spec = json!({
        "path": Some(&path).filter(|it| !it.is_empty()),
        "argoHooks": source_type != SourceType::Helm,
    });
    match source_type {
        SourceType::Helm => {
            let chart = helm::Chart { application, own: &own, source: &source, path: &path };
            spec["helmRelease"] = chart.convert(reader, converted)?;
        }
        SourceType::Kustomize => spec["kustomize"] = kustomize::of(application, &own, reader)?,
        SourceType::Directory => {
            spec["exclude"] = directory::exclusions(&path, folder, reader)?.into();
        }
        SourceType::Plugin | SourceType::Unknown => {
            spec["exclude"] = json!(directory::UNLESS_CHART);
            let text = "the files were not read. If they are a chart, remove exclude, \
                and set helmRelease.name to the Application's name";
            reader.note("path", text);
        }
    }
    source["interval"] = INTERVAL.into();
    spec["source"] = source;
    Ok(spec)
}

fn type_of(
    application: &Application<'_>,
    index: usize,
    folder: Option<&Folder>,
    reader: &SpecReader,
) -> SourceType {
    let status = &application.object.body()["status"];
    let reported = given(&status["sourceTypes"][index]).or(given(&status["sourceType"]));
    let is = |name: &str| is_set(reader.peek(&name.to_lowercase())) || reported == Some(name);
    let has = |file: &str| folder.is_some_and(|it| it.names.contains(file));
    if is("Plugin") || reader.peek("plugin").is_object() {
        SourceType::Plugin
    } else if is("Helm") || reader.has("chart") {
        SourceType::Helm
    } else if is("Kustomize") {
        SourceType::Kustomize
    } else if is("Directory") || reported.is_some() {
        SourceType::Directory
    } else if has("Chart.yaml") {
        SourceType::Helm
    } else if KUSTOMIZATION_NAMES.into_iter().any(has) {
        SourceType::Kustomize
    } else if folder.is_some() {
        SourceType::Directory
    } else {
        SourceType::Unknown
    }
}

/// Argo CD drops settings in which nothing is set.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(is_on) => *is_on,
        Value::Number(_) => true,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(is_set),
    }
}

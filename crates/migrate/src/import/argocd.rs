//! Converts an Application of Argo CD. Each source that gives manifests becomes a Component.

mod destination;
mod directory;
mod environment;
mod generator;
mod helm;
mod kustomize;
mod policy;
mod project;
mod repository;
mod source;

use freshet_manifest::Object;
use serde_json::Value;

pub use self::generator::GeneratorSource;
use super::{Converted, ImportContext};
use crate::fields::{entries, given, items, label, secret_text};
use crate::kind::ARGO;
use crate::spec_reader::{Refusal, SpecReader};

/// The Application that is being converted.
struct Application<'a> {
    object: &'a Object,
    context: &'a ImportContext<'a>,
}

pub(super) fn convert(
    object: &Object,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Converted, Refusal> {
    if reader.has("sourceHydrator") {
        let why = "Freshet does not hydrate; write a Component for the branch of syncSource";
        return Err(reader.note_for("sourceHydrator", why));
    }
    let application = Application { object, context };
    let mut converted = Converted::default();
    let mut shared = destination::of(&application, reader, &mut converted)?;
    json_patch::merge(&mut shared, &policy::of(object, reader)?);
    project::warn(&application, reader)?;
    reader.drop_all_because(&["info", "revisionHistoryLimit"], "they concern Argo CD's own pages");

    let count = reader.count("sources");
    let mut fields: Vec<_> = (0..count).map(|index| format!("sources.{index}")).collect();
    if fields.is_empty() {
        fields.push("source".into());
    } else {
        reader.discard("source");
    }
    for (index, field) in fields.iter().enumerate() {
        let mut own = reader.nested(field);
        let only_has_values = own.has("ref") && !own.has("path") && !own.has("chart");
        if !only_has_values {
            let mut spec = source::of(&application, index, &mut own, &mut converted)?;
            // A merge patch would drop the nulls among a chart's values.
            for (key, value) in entries(&shared) {
                spec[key] = value.clone();
            }
            converted.specs.push((index, spec));
            reader.absorb(own);
        }
    }
    if converted.specs.is_empty() {
        return Err(reader.note_for("sources", "no source has a path or a chart"));
    }
    Ok(converted)
}

impl<'a> Application<'a> {
    fn spec(&self) -> &'a Value {
        &self.object.body()["spec"]
    }

    /// The source that `$name` stands for in the path of a values file.
    fn source_named(&self, name: &str) -> Option<&'a Value> {
        items(&self.spec()["sources"]).iter().find(|it| given(&it["ref"]) == Some(name))
    }

    /// Argo CD's own objects of a core kind. They are beside its AppProjects, where no tenant writes.
    fn settings(&self, kind: &'a str) -> impl Iterator<Item = &'a Object> {
        let input = self.context.input;
        let mut homes: Vec<_> =
            input.of_kind(ARGO, "AppProject").map(|it| &it.id().namespace).collect();
        if homes.is_empty() {
            homes.push(&self.object.id().namespace);
        }
        input.of_kind("", kind).filter(move |it| homes.contains(&&it.id().namespace))
    }

    /// The Secrets of this type that the Application's project may use.
    fn secrets(&self, secret_type: &'a str) -> impl Iterator<Item = &'a Object> {
        let project = &self.spec()["project"];
        self.settings("Secret").filter(move |it| {
            label(it.body(), "argocd.argoproj.io/secret-type") == Some(secret_type)
                && secret_text(it.body(), "project").is_none_or(|own| *project == own)
        })
    }
}

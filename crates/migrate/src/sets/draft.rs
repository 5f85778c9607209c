//! Converts the template of an ApplicationSet as if it were one Application. No I/O.

use std::collections::BTreeMap;

use freshet_manifest::Object;
use serde_json::{Value, json};

use super::Generated;
use super::clusters::field_for;
use super::for_each::{ForEach, GeneratorKind};
use super::marks::{Marks, as_url, has_mark};
use super::policy::Policy;
use crate::conversion::Conversion;
use crate::fields::{given, object, text};
use crate::import::{GeneratorSource, ImportContext, Names, Options, convert, metadata_of};
use crate::input::{Folder, ImportInput};
use crate::kind::OldKind;
use crate::spec_reader::{Note, Refusal};

/// The templates for one ApplicationSet.
#[derive(Default)]
pub struct Draft {
    /// One for each source with manifests.
    pub templates: Vec<Value>,
    pub notes: Vec<Note>,
}

pub struct Drafter<'a> {
    set: &'a Object,
    input: &'a ImportInput,
    options: &'a Options,
}

fn refusal(text: impl Into<String>) -> Refusal {
    Note { field: "spec.template".into(), text: text.into() }
}

fn cannot_express(action: &str) -> Refusal {
    let action: String = action.split_whitespace().collect::<Vec<_>>().join(" ");
    let action: String = action.chars().take(80).collect();
    refusal(format!("a set cannot compute {action}"))
}

impl<'a> Drafter<'a> {
    pub fn new(set: &'a Object, input: &'a ImportInput, options: &'a Options) -> Self {
        Self { set, input, options }
    }

    /// The metadata of the ComponentSet, without a name.
    pub fn metadata(&self) -> (Value, Vec<Note>) {
        self.in_context(self.input, |context| metadata_of(self.set, context))
    }

    fn in_context<T>(&self, input: &ImportInput, run: impl FnOnce(&ImportContext<'_>) -> T) -> T {
        let (options, names, repositories) = (self.options, &Names::default(), &BTreeMap::new());
        run(&ImportContext { input, options, names, repositories, has_placeholders: false })
    }

    /// The sources have the type of those of `model`. `parameters` are those of each Application.
    pub(super) fn draft(
        &self,
        for_each: &ForEach<'_>,
        policy: &Policy,
        model: Option<&Generated<'_>>,
        parameters: &[&Value],
    ) -> Result<Draft, Refusal> {
        let spec = &self.set.body()["spec"];
        // For a list, the entries make up for all that the draft lacks.
        let must_be_exact = for_each.kind != GeneratorKind::List || model.is_none();
        if must_be_exact && given(&spec["templatePatch"]).is_some() {
            let text = "a set cannot patch its template".into();
            return Err(Note { field: "spec.templatePatch".into(), text });
        }
        let mut marks = Marks::new(for_each, parameters, spec["goTemplate"] == true);
        let mut body = marks.mark(&spec["template"]);
        if !body["spec"]["destination"].is_object() || !body["metadata"].is_object() {
            return Err(refusal("the template has no name or no destination"));
        }
        set_destination(&mut body["spec"]["destination"], for_each, &marks, model)?;
        for source in sources_of(&mut body) {
            source["repoURL"] = as_url(text(&source["repoURL"])).into();
        }
        let Conversion { components, holds, notes, .. } =
            self.convert(body, model).map_err(|why| {
                let text = marks.unmark_text(&why.to_string());
                marks.any_unsupported().map_or_else(|| refusal(text), cannot_express)
            })?;
        let mut draft = Draft::default();
        for (part, component) in components.iter().enumerate() {
            let mut template = policy.template_of(component);
            if let Some(action) = marks.unsupported(&template).filter(|_| must_be_exact) {
                return Err(cannot_express(action));
            }
            let known = model.and_then(|it| it.components()?.get(part));
            choose_version_field(&mut template, known);
            template = marks.unmark(&template);
            if for_each.kind == GeneratorKind::Clusters {
                template["spec"]["kubeConfig"] = json!({"secretRef": {"name": "{{secretName}}"}});
            }
            draft.templates.push(template);
        }
        let holds = holds.into_iter().map(|it| (it, ". The members are suspended"));
        let notes = notes.into_iter().filter(|it| !policy.replaces(it)).map(|it| (it, ""));
        draft.notes.extend(holds.chain(notes).map(|(note, end)| Note {
            field: marks.unmark_text(&format!("spec.template.{}", note.field)),
            text: marks.unmark_text(&note.text) + end,
        }));
        Ok(draft)
    }

    /// `body` has the metadata and the spec of an Application.
    fn convert(
        &self,
        mut body: Value,
        model: Option<&Generated<'_>>,
    ) -> Result<Conversion, Refusal> {
        let model = model.map(|it| &it.application);
        (body["apiVersion"], body["kind"]) = (self.set.api_version().into(), "Application".into());
        body["metadata"]["namespace"] = json!(self.set.id().namespace);
        body["status"] = model.map(|it| it.body()["status"].clone()).unwrap_or_default();
        let application = object(body).ok_or_else(|| refusal("the result is no Application"))?;
        let is_setting =
            |it: &&Object| ["Secret", "ConfigMap", "AppProject"].contains(&&*it.id().kind);
        let settings = self.input.objects.iter().filter(is_setting).cloned().collect();
        let mut input = ImportInput::new(settings, self.input.is_live);
        for ((id, source), folder) in &self.input.folders {
            if model.is_some_and(|it| it.id() == id) {
                let folder = Folder { overrides: Vec::new(), ..folder.clone() };
                input.folders.insert((application.id().clone(), *source), folder);
            }
        }
        let mut conversion =
            self.in_context(&input, |it| convert(&application, OldKind::Application, it));
        conversion.refusal.take().map_or(Ok(conversion), Err)
    }

    /// The source for the repository of a Git generator.
    pub fn source_of(&self, generator: &Value) -> Result<GeneratorSource, Refusal> {
        GeneratorSource::of(self.set, generator, self.input, &self.options.namespace)
    }
}

/// A member reaches its cluster through a Secret, and not by a URL.
fn set_destination(
    destination: &mut Value,
    for_each: &ForEach<'_>,
    marks: &Marks<'_>,
    model: Option<&Generated<'_>>,
) -> Result<(), Refusal> {
    let fields = ["server", "name"];
    let is_marked = fields.iter().any(|field| has_mark(text(&destination[field])));
    let is_generated = |field: &&str| {
        marks
            .field_of(text(&destination[field]))
            .is_some_and(|it| Some(it) == field_for(field).as_deref())
    };
    let known = match (for_each.kind, model) {
        (GeneratorKind::Clusters, _) if fields.iter().any(is_generated) => {
            &json!({"name": "in-cluster"})
        }
        (GeneratorKind::Clusters, _) => {
            return Err(refusal("the destination is not the cluster that the generator gives"));
        }
        _ if !is_marked => return Ok(()),
        (GeneratorKind::List, Some(model)) => &model.application.body()["spec"]["destination"],
        _ => return Err(refusal("a set cannot find the Secret of a cluster by a parameter")),
    };
    for field in fields {
        destination[field] = known[field].clone();
    }
    Ok(())
}

fn sources_of(application: &mut Value) -> impl Iterator<Item = &mut Value> {
    let fields = application["spec"].as_object_mut().into_iter().flatten();
    let all = fields.flat_map(|(key, value)| match (key.as_str(), value) {
        ("sources", Value::Array(sources)) => sources.iter_mut().collect(),
        ("source", source) => vec![source],
        _ => Vec::new(),
    });
    all.filter(|source| source.is_object())
}

/// A mark does not tell whether a chart's version is exact or a range. The Component `known` does.
fn choose_version_field(template: &mut Value, known: Option<&Value>) {
    let is_exact = known.is_some_and(|it| it["spec"]["source"]["helm"]["version"].is_string());
    if let Some(Value::Object(chart)) =
        template.pointer_mut("/spec/source/helm").filter(|_| is_exact)
        && let Some(version) = chart.remove("semver")
    {
        chart.insert("version".into(), version);
    }
}

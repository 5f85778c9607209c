//! Makes a ComponentSet from an ApplicationSet.
//!
//! The Applications are converted and dry-run one by one first. The set then stands in for those
//! Components that it would make *exactly*, so that their dry run holds for its members. Every other
//! Application keeps its own Component, and the set leaves its entry out.

mod attempt;
mod clusters;
mod draft;
mod for_each;
mod generalize;
mod marks;
mod policy;

use std::collections::BTreeSet;

use freshet_api::{SET_LABEL, SET_WAVE_LABEL, TEMPLATE_ANNOTATION};
use freshet_manifest::{Object, ObjectId};
use itertools::Itertools;
use serde_json::{Value, json};

use self::attempt::{Attempt, Subject};
use self::draft::Drafter;
use self::for_each::{ForEach, GeneratorKind};
use self::policy::Policy;
use crate::conversion::{Conversion, append};
use crate::estate::ignoring_each;
use crate::fields::{entries, items, label, text};
use crate::import::{Options, default_name};
use crate::input::ImportInput;
use crate::relations::application_set_of;
use crate::repository::{Generator, with_one_template};
use crate::spec_reader::{Note, Refusal, SpecReader};

const MAX_NAMES_IN_NOTE: usize = 10;
const MAX_SET_NAME: usize = 63;

/// The result for one ApplicationSet. It has no `Debug`, because `secrets` has values.
#[derive(Clone)]
#[non_exhaustive]
pub struct ImportedSet {
    /// The ApplicationSet.
    pub from: ObjectId,
    /// The ComponentSets. A template with several sources has several.
    pub sets: Vec<Value>,
    /// The Secrets that must be created with the sets, beside those of the members.
    pub secrets: Vec<Value>,
    /// The Applications whose Components the sets make.
    pub members: Vec<ObjectId>,
    /// How the sets differ from the ApplicationSet.
    pub notes: Vec<Note>,
}

impl ImportedSet {
    /// The names of the ComponentSets.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.sets.iter().map(|it| text(&it["metadata"]["name"]))
    }
}

/// One Application of the ApplicationSet.
struct Generated<'a> {
    /// Null if the generator does not give the Application.
    parameters: Value,
    /// As the input has it, or else as it is generated.
    application: Object,
    /// `None` if the input lacks the Application, or it does not import.
    conversion: Option<&'a Conversion>,
    /// Whether it cannot be a member: it has no entry, or an earlier import has made its Component.
    is_single: bool,
}

/// Has the last word on a set. It gets the Components that the set stands in for.
pub type Accept<'a> = &'a mut dyn FnMut(&ImportedSet, &[&Value]) -> Result<(), String>;

pub struct SetImporter<'a> {
    pub generator: Generator<'a>,
    pub input: &'a ImportInput,
    pub options: &'a Options,
    /// Whether the Components were dry-run.
    pub is_checked: bool,
    /// Whether the ApplicationSets leave their repository.
    pub is_written: bool,
}

impl SetImporter<'_> {
    /// Marks the `conversions` that become members. `warnings` gets the reason for each of `all` that
    /// gives no set.
    pub async fn run(
        &self,
        all: Vec<&Object>,
        conversions: &mut Vec<Conversion>,
        accept: Accept<'_>,
        warnings: &mut Vec<String>,
    ) -> Vec<ImportedSet> {
        let mut imported: Vec<ImportedSet> = Vec::new();
        for set in all {
            let set = &with_one_template(set);
            let taken = imported.iter().flat_map(ImportedSet::names).map(Into::into).collect();
            match Box::pin(self.import(set, &taken, conversions, accept)).await {
                Ok(made) => imported.push(made),
                Err(why) => {
                    let is_own =
                        |it: &Conversion| self.is_from(set, &it.from) && it.refusal.is_none();
                    let rest = conversions.iter().any(is_own);
                    let rest = if rest { ". Its Applications are imported one by one" } else { "" };
                    warnings.push(format!("{}: no ComponentSet: {why}{rest}", set.id()));
                }
            }
        }
        imported
    }

    fn is_from(&self, set: &Object, application: &ObjectId) -> bool {
        let owner = self.input.get(application).and_then(application_set_of);
        owner.as_ref() == Some(set.id())
    }

    fn is_single(&self, component: &str) -> bool {
        let found =
            self.input.find("freshet.dev", "Component", Some(&self.options.namespace), component);
        found.is_some_and(|it| label(it.body(), SET_LABEL).is_none())
    }

    async fn import(
        &self,
        set: &Object,
        taken: &BTreeSet<String>,
        conversions: &mut Vec<Conversion>,
        accept: Accept<'_>,
    ) -> Result<ImportedSet, Refusal> {
        let mut reader = SpecReader::of(set, "");
        let for_each = ForEach::of(set, &mut reader)?;
        let generated = self.generate(set, &for_each, conversions).await?;
        if generated.is_none() {
            reader.note("generators", for_each.unread_note());
        }
        let generated = generated.unwrap_or_default();
        let policy = Policy::of(set, &generated, &mut reader)?;
        let namespace = &self.options.namespace;
        let subject =
            Subject { for_each: &for_each, policy: &policy, generated: &generated, namespace };
        let drafter = Drafter::new(set, self.input, self.options);
        let Attempt { draft, entries } = subject.best_attempt(&drafter)?;

        let mut made = ImportedSet {
            from: set.id().clone(),
            sets: Vec::new(),
            secrets: Vec::new(),
            members: Vec::new(),
            notes: Vec::new(),
        };
        let (mut replaced, mut left_out) = (Vec::new(), Vec::new());
        for (one, entry) in generated.iter().zip(&entries) {
            match one.conversion.filter(|_| entry.is_some()) {
                Some(conversion) => {
                    made.members.push(conversion.from.clone());
                    replaced.extend(&conversion.components);
                }
                None => left_out.push(one),
            }
        }
        let (metadata, notes) = drafter.metadata();
        for (part, template) in draft.templates.iter().enumerate() {
            let entries: Vec<_> = entries.iter().flatten().collect();
            let written = for_each.written(
                template,
                &entries,
                &left_out,
                |it| drafter.source_of(it),
                &mut made,
            )?;
            let mut metadata = metadata.clone();
            metadata["name"] = name_of(set.id(), part, taken)?.into();
            made.sets.push(json!({
                "apiVersion": "freshet.dev/v1alpha1",
                "kind": "ComponentSet",
                "metadata": metadata,
                "spec": policy.spec(written, template),
            }));
        }
        for_each.note_differences(&mut reader);
        note_others(&left_out, &mut reader);
        made.notes.extend([notes, reader.finish(), draft.notes].concat());
        accept(&made, &replaced).map_err(|text| Note { field: "files".into(), text })?;

        let fitting = generated.iter().zip(&entries).filter(|(_, entry)| entry.is_some());
        let marked = fitting.filter(|_| for_each.kind == GeneratorKind::Clusters);
        let marked = marked.filter_map(|(one, _)| clusters::secret_metadata(one, &made.sets));
        let marked: Vec<_> = marked.collect();
        update(conversions, &made, &policy, &marked);
        for parent in conversions.iter_mut().filter(|it| it.sets.is_empty() && !self.is_written) {
            leave_out(parent, &made.from);
        }
        Ok(made)
    }

    /// `None` if that is not known, and need not be.
    async fn generate<'c>(
        &self,
        set: &Object,
        for_each: &ForEach<'_>,
        conversions: &'c [Conversion],
    ) -> Result<Option<Vec<Generated<'c>>>, Refusal> {
        let has_own = conversions.iter().any(|it| self.is_from(set, &it.from));
        let must_be_read = self.is_checked || self.is_written || self.input.is_live || has_own;
        let may_be_unread = !must_be_read && for_each.kind != GeneratorKind::List;
        let parameters = match Box::pin(self.generator.parameters_of(set)).await {
            Err(_) if may_be_unread => return Ok(None),
            parameters => parameters?,
        };
        let applications = Box::pin(self.generator.applications_for(set, &parameters)).await?;
        let each = parameters.into_iter().zip(applications).map(|(parameters, application)| {
            let id = application.id();
            let is_it = |it: &&Conversion| it.from == *id && it.refusal.is_none();
            let conversion = conversions.iter().find(is_it).filter(|_| self.is_from(set, id));
            let application = self.input.get(id).cloned().unwrap_or(application);
            let is_single =
                conversion.is_some_and(|it| it.names().any(|name| self.is_single(name)));
            Generated { parameters, application, conversion, is_single }
        });
        let mut all: Vec<_> = each.collect();
        // An Application may outlive its entry, or come from a submodule, which the generator does not read.
        for conversion in conversions.iter().filter(|it| it.refusal.is_none()) {
            let application =
                self.input.get(&conversion.from).filter(|it| self.is_from(set, it.id()));
            if let Some(application) = application.cloned()
                && all.iter().all(|it| it.application.id() != application.id())
            {
                all.push(Generated {
                    parameters: Value::Null,
                    application,
                    conversion: Some(conversion),
                    is_single: true,
                });
            }
        }
        Ok(Some(all))
    }
}

/// Names the Applications that do not become members.
fn note_others(left_out: &[&Generated<'_>], reader: &mut SpecReader) {
    for (has_components, why) in
        [(true, "keep their own Components"), (false, "do not exist or do not import")]
    {
        let own = left_out.iter().filter(|it| it.conversion.is_some() == has_components);
        let mut names = own.map(|it| &*it.application.id().name).collect_vec();
        if names.len() > MAX_NAMES_IN_NOTE {
            names.truncate(MAX_NAMES_IN_NOTE);
            names.push("…");
        }
        if !names.is_empty() {
            let names = names.join(", ");
            reader.note(
                "generators",
                format!("the set leaves out the Applications that {why}: {names}"),
            );
        }
    }
}

impl Generated<'_> {
    /// The Components, unless they are suspended. A suspended Component needs a person's attention, and
    /// so stays by itself.
    fn components(&self) -> Option<&[Value]> {
        Some(&self.conversion.filter(|it| !it.is_suspended() && !self.is_single)?.components)
    }
}

/// The parts of a Component that a template gives.
fn as_template(component: &Value) -> Value {
    let mut metadata = json!({"name": component["metadata"]["name"]});
    for field in ["labels", "annotations"] {
        for (key, value) in entries(&component["metadata"][field]) {
            if ![SET_LABEL, SET_WAVE_LABEL, TEMPLATE_ANNOTATION].contains(&key.as_str()) {
                metadata[field][key] = value.clone();
            }
        }
    }
    json!({"metadata": metadata, "spec": component["spec"]})
}

fn name_of(id: &ObjectId, part: usize, taken: &BTreeSet<String>) -> Result<String, Refusal> {
    let suffix = if part == 0 { String::new() } else { format!("-{}", part + 1) };
    let name = default_name(id) + &suffix;
    let why = match name.len() {
        _ if taken.contains(&name) => "another ComponentSet has it",
        0..=MAX_SET_NAME => return Ok(name),
        _ => "it has more than 63 characters",
    };
    Err(Note { field: "metadata.name".into(), text: format!("cannot use the name {name}: {why}") })
}

/// Makes `conversions` agree with a set. `marked` has the metadata of its clusters' Secrets.
fn update(
    conversions: &mut Vec<Conversion>,
    made: &ImportedSet,
    policy: &Policy,
    marked: &[Value],
) {
    conversions.retain(|it| it.from != made.from);
    for conversion in conversions {
        for secret in &mut conversion.secrets {
            if let Some(more) = marked.iter().find(|it| it["name"] == secret["metadata"]["name"]) {
                json_patch::merge(&mut secret["metadata"], more);
            }
        }
        if made.members.contains(&conversion.from) {
            conversion.sets = made.names().map(Into::into).collect();
            conversion.notes.retain(|note| !policy.replaces(note));
            for component in &mut conversion.components {
                component["spec"] = policy.template_of(component)["spec"].take();
            }
        }
    }
}

/// Keeps a Component from delivering the ApplicationSet `id`, which would come back after the takeover.
fn leave_out(conversion: &mut Conversion, id: &ObjectId) {
    let is_ignored = |patch: &Value| text(&patch["target"]["kind"]).contains("ApplicationSet|");
    for (part, _) in conversion.applied.iter().filter(|(_, objects)| objects.contains(id)) {
        if let Some(parent) = conversion.components.get_mut(*part)
            && !items(&parent["spec"]["patches"]).iter().any(is_ignored)
        {
            append(parent, "patches", ignoring_each(&[id]));
        }
    }
}

fn generator_refusal(text: impl Into<String>) -> crate::spec_reader::Refusal {
    crate::spec_reader::Note { field: "spec.generators".into(), text: text.into() }
}

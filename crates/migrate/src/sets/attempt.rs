//! Finds the templates that give the Components of the most Applications exactly. No I/O.

use freshet_api::ComponentSetSpec;
use freshet_sets::{Entry, SetIdentity, members};
use serde::Deserialize;
use serde_json::{Value, json};

use super::draft::{Draft, Drafter};
use super::for_each::{ForEach, GeneratorKind};
use super::policy::Policy;
use super::{Generated, as_template, generalize};
use crate::spec_reader::{Note, Refusal};

/// How many Applications are tried as the model for the template.
const MAX_MODELS: usize = 8;

/// One ApplicationSet that is being imported.
pub(super) struct Subject<'a> {
    pub for_each: &'a ForEach<'a>,
    pub policy: &'a Policy,
    pub generated: &'a [Generated<'a>],
    pub namespace: &'a str,
}

/// The templates that one Application leads to.
pub(super) struct Attempt {
    pub draft: Draft,
    /// The entry of each generated Application that the templates give exactly.
    pub entries: Vec<Option<Entry>>,
}

impl Subject<'_> {
    /// Argo CD finds the type of each folder by itself, and a template has one type. So the template is
    /// modelled on the Application that has the most others like it.
    pub fn best_attempt(&self, drafter: &Drafter<'_>) -> Result<Attempt, Refusal> {
        if self.generated.is_empty() {
            let draft = drafter.draft(self.for_each, self.policy, None, &[])?;
            return Ok(Attempt { draft, entries: Vec::new() });
        }
        let mut attempts: Vec<Attempt> = Vec::new();
        for (at, model) in self.generated.iter().enumerate() {
            let is_covered = attempts.iter().any(|it| it.entries[at].is_some());
            if !is_covered && model.components().is_some() && attempts.len() < MAX_MODELS {
                attempts.push(self.attempt(drafter, model)?);
            }
        }
        let why = if attempts.is_empty() {
            "each of its Applications is absent, does not import, is suspended, or has a Component already"
        } else if self.for_each.kind == GeneratorKind::Clusters {
            "the template gives the Component of none of its Applications in other clusters"
        } else {
            "the template gives the Component of none of its Applications"
        };
        let count = |attempt: &Attempt| attempt.entries.iter().flatten().count();
        let best = attempts.into_iter().rev().max_by_key(count).filter(|it| count(it) > 0);
        best.ok_or_else(|| Note { field: "spec.template".into(), text: why.into() })
    }

    fn attempt(&self, drafter: &Drafter<'_>, model: &Generated<'_>) -> Result<Attempt, Refusal> {
        let parameters = self.generated.iter().map(|it| &it.parameters);
        let parameters: Vec<_> = parameters.filter(|it| !it.is_null()).collect();
        let draft = drafter.draft(self.for_each, self.policy, Some(model), &parameters);
        let wanted: Vec<_> = self.generated.iter().map(|it| self.wanted(it)).collect();
        let mut entries: Vec<_> = self.generated.iter().map(|it| self.for_each.entry(it)).collect();
        let mut draft = if self.for_each.kind == GeneratorKind::List {
            let model = self.wanted(model).unwrap_or_default();
            generalize::complete(draft.unwrap_or_default(), &model, &wanted, &mut entries)
        } else {
            draft?
        };
        // The members have said the same.
        draft.notes.clear();
        for ((entry, wanted), one) in entries.iter_mut().zip(&wanted).zip(self.generated) {
            let wave = self.policy.wave_of(&one.application);
            entry.take_if(|entry| {
                let made = draft.templates.iter().map(|it| self.member(it, entry.clone(), wave));
                wanted.is_none() || made.collect::<Option<Vec<_>>>() != *wanted
            });
        }
        Ok(Attempt { draft, entries })
    }

    /// What the members for one Application must be.
    fn wanted(&self, one: &Generated<'_>) -> Option<Vec<Value>> {
        Some(one.components()?.iter().map(|it| self.policy.template_of(it)).collect())
    }

    /// The member for `entry`, in the form of a template. `None` unless it is valid and in `wave`.
    fn member(&self, template: &Value, entry: Entry, wave: usize) -> Option<Value> {
        let spec = ComponentSetSpec::deserialize(self.policy.spec(json!({}), template)).ok()?;
        let set = SetIdentity { namespace: self.namespace.into(), ..SetIdentity::default() };
        let member = members(&set, &spec, vec![entry]).ok()?.pop().filter(|it| it.wave == wave)?;
        Some(as_template(&member.component.ok()?))
    }
}

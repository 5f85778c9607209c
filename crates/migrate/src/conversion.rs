//! What an import has made of one old object, and all that the user must know about it.

use std::collections::{BTreeMap, BTreeSet};

use freshet_manifest::{Object, ObjectId};
use itertools::Itertools;
use serde_json::Value;

use crate::fields::{object, text};
use crate::kind::SUSPENDED_BECAUSE;
use crate::spec_reader::Note;

/// The longest value of the annotation that says why a Component is suspended.
const MAX_REASON_CHARS: usize = 1000;

/// The result for one old object. It has no `Debug`, because `secrets` has values.
#[derive(Clone)]
#[non_exhaustive]
pub struct Conversion {
    /// The old object.
    pub from: ObjectId,
    /// The Components. An Application with several sources has several.
    pub components: Vec<Value>,
    /// The Secrets that must be created with the Components.
    pub secrets: Vec<Value>,
    /// Why there is no Component.
    pub refusal: Option<Note>,
    /// Why the Components are suspended.
    pub holds: Vec<Note>,
    /// How the Components differ from the old object.
    pub notes: Vec<Note>,
    /// Whether the Components were rendered in full.
    pub is_rendered: bool,
    /// What applying the Components would change, a line for each object. The lines name fields, and
    /// have no values. `None` if there was no dry run.
    pub changes: Option<Vec<String>>,
    /// The ComponentSets that make these Components. If there are any, create those in their place.
    pub sets: Vec<String>,
    /// For each Component, the number of the old object's source that it is for.
    pub(crate) sources: Vec<usize>,
    /// The objects that each Component applies, by its number, where that is known.
    pub(crate) applied: BTreeMap<usize, BTreeSet<ObjectId>>,
    /// The patches by which the Components leave the old tool's own objects alone.
    pub(crate) handover: Vec<Value>,
}

impl Conversion {
    pub(crate) fn of(from: &ObjectId) -> Self {
        Self {
            from: from.clone(),
            components: Vec::new(),
            secrets: Vec::new(),
            refusal: None,
            holds: Vec::new(),
            notes: Vec::new(),
            is_rendered: false,
            changes: None,
            sets: Vec::new(),
            sources: Vec::new(),
            applied: BTreeMap::new(),
            handover: Vec::new(),
        }
    }

    pub(crate) fn refused(from: &ObjectId, why: Note) -> Self {
        Self { refusal: Some(why), ..Self::of(from) }
    }

    /// The names of the Components.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.components.iter().map(|it| text(&it["metadata"]["name"]))
    }

    /// Whether the Components are suspended.
    pub fn is_suspended(&self) -> bool {
        self.components.iter().any(|it| it["spec"]["suspend"] == true)
    }

    pub(crate) fn note(&mut self, field: &str, text: impl Into<String>) {
        self.notes.push(Note { field: field.into(), text: text.into() });
    }

    /// Suspends the Components.
    pub(crate) fn hold(&mut self, why: Note) {
        self.holds.push(why);
        let reason: String = self.holds.iter().join("; ").chars().take(MAX_REASON_CHARS).collect();
        for component in &mut self.components {
            component["spec"]["suspend"] = true.into();
            component["metadata"]["annotations"][SUSPENDED_BECAUSE] = reason.as_str().into();
        }
    }

    /// The Components as objects, each with the number of its source.
    pub(crate) fn objects(&self) -> Vec<(usize, Object)> {
        let parts = self.sources.iter().zip(&self.components);
        parts.filter_map(|(source, body)| Some((*source, object(body.clone())?))).collect()
    }

    /// Gives the Components the patches of `handover`.
    pub(crate) fn hand_over(&mut self) {
        for component in &mut self.components {
            append(component, "patches", self.handover.iter().cloned());
        }
    }

    pub(crate) fn secret_objects(&self) -> Vec<Object> {
        self.secrets.iter().cloned().filter_map(object).collect()
    }
}

/// Appends to a list of a Component's spec.
pub fn append(component: &mut Value, field: &str, more: impl IntoIterator<Item = Value>) {
    for item in more {
        match &mut component["spec"][field] {
            Value::Array(list) if list.contains(&item) => {}
            Value::Array(list) => list.push(item),
            absent => *absent = vec![item].into(),
        }
    }
}

//! Compares the renders of one input, to find its generated fields and their probes. No I/O.

use std::collections::HashMap;

use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use serde_json::{Value, json};

use super::GeneratedValues;
use super::encoding::decode;
use super::field::Field;
use crate::stable_hash::json::StableJson;

/// The objects of a render, and those of their fields that differ in a second render.
pub struct RenderPair {
    pub(super) bodies: Vec<Value>,
    pub(super) fields: Vec<GeneratedField>,
    /// Stands for the patches and images that are applied to the objects afterwards.
    pub later_changes: Option<Digest>,
}

/// One field that differs.
pub(super) struct GeneratedField {
    /// The index of its object.
    pub object: usize,
    /// Its key in [`GeneratedValues`].
    pub key: String,
    pub field: Field,
    pub role: Role,
    pub first: Value,
    pub second: Value,
    /// `None` if the probe has failed, or is itself random.
    pub probe: Option<Value>,
}

/// What a generated field is for. That says when it needs a new value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// An annotation of a pod, such as a checksum. It restarts the pod when its configuration changes.
    PodAnnotation,
    /// The name of an object that cannot be changed, such as a Job. Another name makes a new object.
    ImmutableName,
    Other,
}

impl Role {
    fn of(field: &Field, body: &Value) -> Self {
        let is_immutable =
            matches!(body["kind"].as_str(), Some("Job" | "Pod")) || body["immutable"] == true;
        match field.pointer() {
            "/metadata/name" if is_immutable => Self::ImmutableName,
            pointer if !is_immutable && pointer.contains("/template/metadata/annotations/") => {
                Self::PodAnnotation
            }
            _ => Self::Other,
        }
    }
}

impl RenderPair {
    /// Fails unless both renders have the same kinds of object in the same order.
    pub fn new(first: Vec<Value>, second: &[Value]) -> Result<Self, Fault> {
        if !has_same_kinds(&first, second) {
            let message = "the chart produces a different set of objects each time it is rendered";
            return Err(Fault::new(Reason::HelmFailed, message));
        }
        let mut seen = HashMap::<String, usize>::new();
        let mut fields = Vec::new();
        for (object, (one, other)) in first.iter().zip(second).enumerate() {
            let name = &one["metadata"]["name"];
            let name = if *name == other["metadata"]["name"] { name } else { &Value::Null };
            let id = [&one["kind"], &one["metadata"]["namespace"], name];
            let id = id.map(Value::stable_json).join(" ");
            // Objects with a random name, and hooks that share a name, are told apart by order.
            let ordinal = seen.entry(id.clone()).and_modify(|count| *count += 1).or_default();
            fields.extend(Field::differing(one, other).into_iter().map(|field| {
                let [first, second] =
                    [one, other].map(|it| it.pointer(field.pointer()).cloned().unwrap_or_default());
                let (key, role) = (format!("{id} {ordinal} {field}"), Role::of(&field, one));
                GeneratedField { object, key, field, role, first, second, probe: None }
            }));
        }
        Ok(Self { bodies: first, fields, later_changes: None })
    }

    /// Whether no field is generated.
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// Takes the probe of each field from the objects of the probe.
    pub fn add_probe(&mut self, probe: &[Value]) {
        if has_same_kinds(&self.bodies, probe) {
            self.fields
                .iter_mut()
                .for_each(|field| field.probe = field.find_probe(probe, self.later_changes));
        }
    }

    /// Whether a field has another probe than in `known`.
    pub fn has_changed_probe(&self, known: &GeneratedValues) -> bool {
        self.fields.iter().filter(|field| field.role != Role::PodAnnotation).any(|field| {
            known.probes.get(&field.key).zip(field.probe.as_ref()).is_some_and(|(a, b)| a != b)
        })
    }

    /// Drops the probe of each field that a second probe gives otherwise. Some randomness has no
    /// stand-in, such as that of a template which is put together from parts.
    pub fn confirm_probe(&mut self, second: &[Value]) {
        for field in &mut self.fields {
            let again = field.find_probe(second, self.later_changes);
            field.probe.take_if(|probe| Some(&*probe) != again.as_ref());
        }
    }

    /// The index of each object with a generated field that `known` has no value for.
    pub fn objects_unknown_to(&self, known: &GeneratedValues) -> Vec<usize> {
        let unknown = self.fields.iter().filter(|field| !known.values.contains_key(&field.key));
        let mut objects: Vec<_> = unknown.map(|field| field.object).collect();
        objects.dedup();
        objects
    }

    /// Adds to `known` the values that it lacks, from the live state of the object at `index`.
    ///
    /// `is_change` says that the live object was made from other inputs. Its pods' annotations are
    /// then not taken, because nothing tells whether the pods must restart.
    pub fn learn_from_live(
        &self,
        index: usize,
        live: &Value,
        is_change: bool,
        known: &mut GeneratedValues,
    ) {
        for GeneratedField { object, key, field, role, .. } in &self.fields {
            if *object != index || is_change && *role == Role::PodAnnotation {
                continue;
            }
            // The API server stores a Secret's stringData as data.
            let stored = field
                .pointer()
                .strip_prefix("/stringData")
                .and_then(|key| decode(live["data"].pointer(key)?.as_str()?));
            if let Some(value) = field.find(live).cloned().or(stored.map(Value::from)) {
                known.values.entry(key.clone()).or_insert(value);
            }
        }
    }
}

impl GeneratedField {
    fn find_probe(&self, probe: &[Value], later_changes: Option<Digest>) -> Option<Value> {
        let body = probe.get(self.object)?;
        let value = body.pointer(self.field.pointer())?;
        Some(match self.role {
            Role::ImmutableName => json!([
                Digest::of(body.stable_json()),
                config_of(probe, self.object),
                later_changes
            ]),
            Role::PodAnnotation | Role::Other => value.clone(),
        })
    }
}

fn has_same_kinds(one: &[Value], other: &[Value]) -> bool {
    one.iter().map(|body| &body["kind"]).eq(other.iter().map(|body| &body["kind"]))
}

/// The digest of the Secrets and ConfigMaps that the object at `index` names.
pub(super) fn config_of(bodies: &[Value], index: usize) -> Digest {
    let spec = bodies[index]["spec"].to_string();
    data_digest(bodies.iter().filter(|body| spec.contains(&body["metadata"]["name"].to_string())))
}

pub(super) fn data_digest<'a>(bodies: impl Iterator<Item = &'a Value>) -> Digest {
    let configs =
        bodies.filter(|body| matches!(body["kind"].as_str(), Some("Secret" | "ConfigMap")));
    let data = configs.flat_map(|body| [&body["data"], &body["stringData"]]);
    Digest::of(data.map(Value::stable_json).collect::<String>())
}

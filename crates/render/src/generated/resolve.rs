//! Decides for each generated field of a render what it keeps of its earlier value. No I/O.

use std::collections::BTreeSet;

use freshet_proto::Digest;
use serde_json::{Value, json};

use super::bcrypt_hash::hashes_in;
use super::encoding::{Replacements, reveal};
use super::merge::{Merger, Texts};
use super::pair::{GeneratedField, RenderPair, Role, config_of, data_digest};
use super::{GeneratedValues, certificates};

/// What a field had in an earlier revision.
#[derive(Clone, Copy)]
struct Earlier<'a> {
    value: &'a Value,
    probe: Option<&'a Value>,
}

impl RenderPair {
    /// Puts into the first render what it keeps of `previous`. Returns that render, and all the
    /// generated values that it then has.
    pub fn resolve(
        mut self,
        previous: &GeneratedValues,
        chart_values: &Value,
    ) -> (Vec<Value>, GeneratedValues) {
        let earlier = self.earlier_values(previous);
        let (mut values, mut replacements) = self.merge(&earlier, chart_values, false);
        let has_new_certificates = self.needs_new_certificates(&values, &earlier);
        if has_new_certificates {
            (values, replacements) = self.merge(&earlier, chart_values, true);
        }
        self.write(&values);

        // The annotations of pods come last, because they follow the data of other objects.
        let config_digest = self.config_digest();
        let has_same_config = previous.config_digest.is_none_or(|before| before == config_digest);
        for ((field, earlier), value) in self.fields.iter_mut().zip(earlier).zip(&mut values) {
            if field.role == Role::PodAnnotation {
                field.probe = Some(json!([field.probe, config_of(&self.bodies, field.object)]));
                let is_same = |it: &Earlier<'_>| {
                    it.probe.map_or(has_same_config, |it| Some(it) == field.probe.as_ref())
                };
                *value = earlier
                    .filter(is_same)
                    .map_or_else(|| replaced(&field.first, &replacements), |it| it.value.clone());
            }
        }
        let (bodies, generated) = self.finish(values);
        (bodies, GeneratedValues { has_new_certificates, ..generated })
    }

    /// As [`Self::resolve`], for the very input that `previous` came from: every value stays whole.
    pub fn restore(self, previous: &GeneratedValues) -> (Vec<Value>, GeneratedValues) {
        let value_of =
            |it: &GeneratedField| previous.values.get(&it.key).unwrap_or(&it.first).clone();
        let values = self.fields.iter().map(value_of).collect();
        self.finish(values)
    }

    fn earlier_values<'a>(&self, previous: &'a GeneratedValues) -> Vec<Option<Earlier<'a>>> {
        let mut used: BTreeSet<&str> = self.fields.iter().map(|field| &*field.key).collect();
        let earlier = self.fields.iter().map(|field| {
            // An element that has no name gets another key when its list grows.
            let has_moved = |(key, probe): &(&'a String, &Value)| {
                Some(*probe) == field.probe.as_ref()
                    && without_positions(key) == without_positions(&field.key)
                    && used.insert(key)
            };
            let is_known = previous.probes.contains_key(&field.key);
            let moved = previous.probes.iter().filter(|_| !is_known).find(has_moved);
            let key = moved.map_or(&field.key, |(key, _)| key);
            Some(Earlier { value: previous.values.get(key)?, probe: previous.probes.get(key) })
        });
        earlier.collect()
    }

    /// The value of each field. Those of pod annotations are not decided yet.
    fn merge(
        &self,
        earlier: &[Option<Earlier<'_>>],
        chart_values: &Value,
        renews_certificates: bool,
    ) -> (Vec<Value>, Replacements) {
        let fields = || self.fields.iter().zip(earlier);
        let is_new_name = |field: &GeneratedField, earlier: &Option<Earlier<'_>>| {
            field.role == Role::ImmutableName
                && earlier.and_then(|it| it.probe).is_none_or(|it| Some(it) != field.probe.as_ref())
        };
        let new_names = fields().filter(|(field, earlier)| is_new_name(field, earlier));
        let new_names: Vec<_> = new_names.filter_map(|(field, _)| field.first.as_str()).collect();
        let texts = self.fields.iter().filter_map(|field| field.first.as_str());
        let renewed: Vec<_> =
            texts.filter(|_| renews_certificates).flat_map(certificates::all_in).collect();
        let must_renew = |fresh: &str| {
            // What refers to a new name must follow it.
            fresh.len() > 2 && new_names.iter().any(|name| name.contains(fresh))
                || renews_certificates && certificates::belongs_to(fresh, &renewed)
        };
        let mut merger =
            Merger { chart_values, must_renew: &must_renew, replacements: Replacements::default() };
        let values = fields().map(|(field, earlier)| match (field.role, earlier) {
            (Role::Other, Some(earlier)) => merge_field(field, *earlier, &mut merger),
            (Role::ImmutableName, Some(kept)) if !is_new_name(field, earlier) => {
                if let (Some(new), Some(kept)) = (field.first.as_str(), kept.value.as_str()) {
                    merger.replacements.add(new, kept);
                }
                kept.value.clone()
            }
            _ => field.first.clone(),
        });
        let values: Vec<_> = values.collect();
        for (field, value) in self.fields.iter().zip(&values) {
            let [fresh, merged] = [&field.first, value].map(|it| reveal(it.as_str().unwrap_or("")));
            for hash in hashes_in(&fresh).into_iter().filter(|hash| merged.contains(hash)) {
                merger.replacements.add_hash(hash);
            }
        }
        // A part that is new may be another use of a value that is kept.
        let values = values.iter().map(|value| replaced(value, &merger.replacements)).collect();
        (values, merger.replacements)
    }

    /// Whether `values` have a certificate of this render, or a kept one with the wrong CA or names.
    fn needs_new_certificates(&self, values: &[Value], earlier: &[Option<Earlier<'_>>]) -> bool {
        self.fields.iter().zip(values).zip(earlier).any(|((field, value), earlier)| {
            let [Some(first), Some(second), Some(value)] =
                [&field.first, &field.second, value].map(Value::as_str)
            else {
                return false;
            };
            let [one, other, kept] = [first, second, value].map(certificates::all_in);
            let is_probed = field.probe.is_some() && earlier.is_some_and(|it| it.probe.is_some());
            one.iter().any(|it| !other.contains(it) && kept.contains(it))
                || certificates::lacks_issuer(value, [first, second])
                || !is_probed && certificates::lacks_names(value, [first, second])
        })
    }

    fn write(&mut self, values: &[Value]) {
        for (field, value) in self.fields.iter().zip(values) {
            if let Some(place) = self.bodies[field.object].pointer_mut(field.field.pointer()) {
                place.clone_from(value);
            }
        }
    }

    fn config_digest(&self) -> Digest {
        let objects: BTreeSet<_> = self.fields.iter().map(|field| field.object).collect();
        data_digest(objects.into_iter().map(|index| &self.bodies[index]))
    }

    fn finish(mut self, values: Vec<Value>) -> (Vec<Value>, GeneratedValues) {
        self.write(&values);
        let config_digest = Some(self.config_digest());
        let mut generated = GeneratedValues { config_digest, ..GeneratedValues::default() };
        for (field, value) in self.fields.into_iter().zip(values) {
            generated.probes.extend(field.probe.map(|probe| (field.key.clone(), probe)));
            generated.values.insert(field.key, value);
        }
        (self.bodies, generated)
    }
}

fn merge_field(field: &GeneratedField, earlier: Earlier<'_>, merger: &mut Merger<'_>) -> Value {
    let probe = field.probe.as_ref();
    let old_probe = probe.and(earlier.probe);
    let model = probe.unwrap_or(&field.second);
    if let [Some(new), Some(probe), Some(old)] =
        [&field.first, model, earlier.value].map(Value::as_str)
    {
        let old_probe = old_probe.and_then(Value::as_str);
        return merger.merge(Texts { new, probe, old, old_probe }).into();
    }
    let is_same = match (old_probe, &field.first, earlier.value) {
        (Some(_), ..) => old_probe == probe,
        (None, Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().all(|it| old.contains(it))
        }
        (None, new, old) => new.is_number() && old.is_number(),
    };
    if is_same { earlier.value } else { &field.first }.clone()
}

fn replaced(value: &Value, replacements: &Replacements) -> Value {
    value.as_str().map_or_else(|| value.clone(), |text| replacements.apply(text).into())
}

/// `key` with `[]` in place of each `[2 of 5]`.
fn without_positions(key: &str) -> String {
    let is_position =
        |step: &str| step.split_once(" of ").is_some_and(|it| it.0.parse::<usize>().is_ok());
    key.split(['[', ']']).filter(|step| !is_position(step)).collect::<Vec<_>>().join("[")
}

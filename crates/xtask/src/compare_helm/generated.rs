//! Which names and fields a chart generates. Two renders by Helm show that, so the answer does not
//! depend on what Freshet takes for generated.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::object::{Id, Object, each_difference, text_of};

#[derive(Default)]
pub struct Generated {
    /// The kind, the fixed beginning and the length of each random name.
    names: BTreeSet<(String, String, usize)>,
    /// For a kind, a name and a JSON pointer, the values in each pair of renders.
    fields: BTreeMap<(String, String, String), Vec<[String; 2]>>,
}

impl Generated {
    /// Takes two renders of the same input.
    pub fn learn(&mut self, first: &[Object], second: &[Object]) {
        let is_in = |render: &[Object], id: &Id| render.iter().any(|other| other.id == *id);
        let mut renamed = second.iter().filter(|object| !is_in(first, &object.id));
        for a in first {
            let twin = second.iter().find(|b| b.id == a.id);
            let Some(b) = twin.or_else(|| renamed.next()) else { continue };
            if a.id != b.id {
                let pairs = a.id.name.chars().zip(b.id.name.chars());
                let common: String = pairs.take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
                let prefix = &common[..common.rfind('-').map_or(0, |dash| dash + 1)];
                self.names.insert((a.id.kind.clone(), prefix.into(), a.id.name.len()));
            }
            let Id { kind, name, .. } = self.id_of(a);
            let name = name.trim_end_matches('*');
            each_difference("", [&a.body, &b.body], &mut |pointer, values| {
                let key = (kind.clone(), name.into(), pointer.into());
                self.fields.entry(key).or_default().push(values.map(text_of));
            });
        }
    }

    /// The object's id, with a `*` for the random end of its name.
    pub fn id_of(&self, object: &Object) -> Id {
        let id = object.id.clone();
        let random = self.names.iter().rfind(|(kind, prefix, length)| {
            *kind == id.kind && id.name.starts_with(prefix) && id.name.len() == *length
        });
        match random {
            Some((_, prefix, _)) => Id { name: format!("{prefix}*"), ..id },
            None => id,
        }
    }

    /// The objects by their ids. Several objects with one random name get a `*` more for each.
    pub fn index<'a>(&self, objects: &'a [Arc<Object>]) -> BTreeMap<Id, &'a Object> {
        let mut index = BTreeMap::new();
        for object in objects {
            let mut id = self.id_of(object);
            while index.contains_key(&id) {
                id.name.push('*');
            }
            index.insert(id, &**object);
        }
        index
    }

    /// The values of a field in pairs of renders. Empty unless the field is generated.
    pub fn samples(&self, id: &Id, pointer: &str) -> &[[String; 2]] {
        // The API server stores a CRD in an older version than charts have.
        let pointer = pointer.replace("/webhookClientConfig/", "/webhook/clientConfig/");
        let key = (id.kind.clone(), id.name.trim_end_matches('*').into(), pointer);
        self.fields.get(&key).map_or(&[], Vec::as_slice)
    }
}

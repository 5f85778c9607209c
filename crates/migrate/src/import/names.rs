//! Chooses a unique name for each Component. The old objects were in many namespaces, but the
//! Components share one.

use std::collections::{BTreeMap, BTreeSet};

use freshet_manifest::{Object, ObjectId};

use crate::tool::{IMPORTED_FROM, imported_from, provider_name};
use crate::{ImportInput, Tool};

/// Component names, by the value of the `freshet.dev/imported-from` annotation.
pub struct Names(BTreeMap<String, String>);

impl Names {
    /// Names every old object. An existing Component keeps its name, and no other Component gets
    /// that name.
    pub fn assign(old: &[(&Object, Tool)], input: &ImportInput, namespace: &str) -> Self {
        let (mut names, mut taken) = (BTreeMap::new(), BTreeSet::new());
        for component in input.all("freshet.dev", "Component", Some(namespace)) {
            let (name, origin) =
                (&component.id().name, &component.body()["metadata"]["annotations"][IMPORTED_FROM]);
            names.extend(origin.as_str().map(|origin| (origin.to_owned(), name.clone())));
            taken.insert(name.clone());
        }
        for (object, tool) in old {
            let wanted = match tool {
                Tool::Operator(kind) => kind.label(provider_name(object)),
                Tool::Crossplane | Tool::Flux => default_name(object.id()),
            };
            names.entry(imported_from(object.id())).or_insert_with(|| {
                let (mut name, mut number) = (wanted.clone(), 1);
                while !taken.insert(name.clone()) {
                    number += 1;
                    name = format!("{wanted}-{number}");
                }
                name
            });
        }
        Self(names)
    }

    /// The Component name for an old object. If the object is not in the input, this is the name
    /// that a later import would most likely give it.
    pub fn of(&self, id: &ObjectId) -> String {
        self.0.get(&imported_from(id)).cloned().unwrap_or_else(|| default_name(id))
    }

    pub fn has(&self, id: &ObjectId) -> bool {
        self.0.contains_key(&imported_from(id))
    }
}

fn default_name(id: &ObjectId) -> String {
    match id.namespace.as_deref() {
        None | Some("flux-system") => id.name.clone(),
        Some(namespace) => format!("{namespace}-{}", id.name),
    }
}

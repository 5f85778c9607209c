//! What each Component is called. All are in one namespace, where the old objects were in many.

use std::collections::{BTreeMap, BTreeSet};

use freshet_manifest::{Object, ObjectId};

use super::operator::provider_name;
use crate::tool::{IMPORTED_FROM, origin_of};
use crate::{Stock, Tool};

/// By origin.
pub struct Names(BTreeMap<String, String>);

impl Names {
    /// A Component that exists keeps its name, and no other gets that.
    pub fn assign(old: &[(&Object, Tool)], stock: &Stock, namespace: &str) -> Self {
        let (mut names, mut taken) = (BTreeMap::new(), BTreeSet::new());
        for component in stock.all("freshet.dev", "Component", Some(namespace)) {
            let (name, origin) =
                (&component.id().name, &component.body()["metadata"]["annotations"][IMPORTED_FROM]);
            names.extend(origin.as_str().map(|origin| (origin.to_owned(), name.clone())));
            taken.insert(name.clone());
        }
        for (object, tool) in old {
            let wanted = match tool {
                Tool::Operator(kind) => kind.label(provider_name(object)),
                Tool::Crossplane | Tool::Flux => usual(object.id()),
            };
            names.entry(origin_of(object.id())).or_insert_with(|| {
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

    /// For one that is not in the stock, the name that importing it would most likely give.
    pub fn of(&self, id: &ObjectId) -> String {
        self.0.get(&origin_of(id)).cloned().unwrap_or_else(|| usual(id))
    }

    pub fn has(&self, id: &ObjectId) -> bool {
        self.0.contains_key(&origin_of(id))
    }
}

fn usual(id: &ObjectId) -> String {
    match id.namespace.as_deref() {
        None | Some("flux-system") => id.name.clone(),
        Some(namespace) => format!("{namespace}-{}", id.name),
    }
}

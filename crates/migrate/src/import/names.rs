//! Chooses a unique name for each Component. The old objects were in many namespaces, but the
//! Components share one.

use std::collections::{BTreeMap, BTreeSet};

use freshet_manifest::{Object, ObjectId};
use itertools::Itertools;

use super::old_objects;
use crate::fields::{annotation, items};
use crate::input::ImportInput;
use crate::kind::{ARGO, IMPORTED_FROM, OldKind, imported_from};
use crate::tool::provider_name;

/// Component names, by the value of the `freshet.dev/imported-from` annotation.
#[derive(Default)]
pub struct Names(BTreeMap<String, Vec<String>>);

impl Names {
    /// Names every old object. An existing Component keeps its name, and no other Component gets
    /// that name.
    pub fn assign(input: &ImportInput, namespace: &str) -> Self {
        let (mut names, mut taken) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        let existing = input.all("freshet.dev", "Component", Some(namespace));
        for component in existing.sorted_by_key(|it| (it.id().name.len(), &it.id().name)) {
            let name = &component.id().name;
            if let Some(origin) = annotation(component.body(), IMPORTED_FROM) {
                names.entry(origin.to_owned()).or_default().push(name.clone());
            }
            taken.insert(name.clone());
        }
        // A Kustomization often has the name of the HelmRelease that it delivers.
        let old: Vec<_> =
            old_objects(input).sorted_by_key(|(_, kind)| kind.tool().is_none()).collect();
        let most = old.iter().map(|(object, _)| count_of(object)).max().unwrap_or(0);
        for part in 0..most {
            for (object, kind) in old.iter().filter(|(object, _)| part < count_of(object)) {
                let own = names.entry(imported_from(object.id())).or_default();
                if own.len() > part {
                    continue;
                }
                let mut wanted = match kind {
                    OldKind::Provider(kind) => kind.label(provider_name(object)),
                    _ => default_name(object.id()),
                };
                if *kind == OldKind::HelmRelease && taken.contains(&wanted) {
                    wanted.push_str("-chart");
                }
                let (mut name, mut number) = (wanted.clone(), 1);
                while !taken.insert(name.clone()) {
                    number += 1;
                    name = format!("{wanted}-{number}");
                }
                own.push(name);
            }
        }
        Self(names)
    }

    /// Gives the Components of `id` these names.
    pub fn set(&mut self, id: &ObjectId, names: Vec<String>) {
        self.0.insert(imported_from(id), names);
    }

    /// The Component name for an old object. If the object is not in the input, this is the name
    /// that a later import would most likely give it.
    pub fn of(&self, id: &ObjectId) -> String {
        self.of_part(id, 0)
    }

    /// The name of the Component with this number, among those of one old object.
    pub fn of_part(&self, id: &ObjectId, part: usize) -> String {
        match self.0.get(&imported_from(id)).and_then(|names| names.get(part)) {
            Some(name) => name.clone(),
            None if part == 0 => default_name(id),
            None => format!("{}-{}", default_name(id), part + 1),
        }
    }

    pub fn has(&self, id: &ObjectId) -> bool {
        self.0.contains_key(&imported_from(id))
    }
}

/// The most Components that an old object can become.
fn count_of(object: &Object) -> usize {
    items(&object.body()["spec"]["sources"]).len().max(1)
}

pub fn default_name(id: &ObjectId) -> String {
    let kind = OldKind::of(id);
    match id.namespace.as_deref() {
        None | Some("flux-system") => id.name.clone(),
        Some("argocd" | "openshift-gitops") if id.group == ARGO => id.name.clone(),
        Some(own) if own == id.name && kind.is_some_and(|it| it.tool().is_none()) => own.into(),
        Some(namespace) => format!("{namespace}-{}", id.name),
    }
}

//! Finds the Components that depend on one that is being deleted.
//!
//! Only Components whose objects go with them count. The answer comes from the watch of Components,
//! with no request.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use freshet_api::{Dependency, Reference};
use freshet_apply::Inventory;
use freshet_lifecycle::{Dependents, ObservedComponent};
use freshet_service::sync::lock;

use crate::args::Args;
use crate::core_providers::CoreProviders;
use crate::trust::Trust;

#[derive(Default)]
pub struct DependentIndex {
    /// The Components with our finalizer that may depend on another, by `namespace/name`.
    components: Mutex<BTreeMap<String, Arc<ObservedComponent>>>,
    is_listed: AtomicBool,
}

impl DependentIndex {
    pub fn update(&self, component: &Arc<ObservedComponent>) {
        let name = component.owner().name;
        let spec = component.spec.as_ref().ok().filter(|_| component.has_finalizer());
        if spec.is_some_and(|it| !it.depends_on.is_empty() || it.cluster_api.is_some()) {
            lock(&self.components).insert(name, component.clone());
        } else {
            lock(&self.components).remove(&name);
        }
    }

    pub fn remove(&self, owner: &freshet_apply::Owner) {
        let mut all = lock(&self.components);
        if all.get(&owner.name).is_some_and(|it| it.uid == owner.uid) {
            all.remove(&owner.name);
        }
    }

    /// Says whether every Component has been seen.
    pub fn set_listed(&self, is_listed: bool) {
        self.is_listed.store(is_listed, Ordering::SeqCst);
    }

    /// The Components that name `component` in `dependsOn`, or an object of its `inventory`.
    pub fn of(
        &self,
        component: &ObservedComponent,
        inventory: &Inventory,
        core_providers: &CoreProviders,
        args: &Args,
    ) -> Dependents {
        let mut dependents = Dependents::default();
        dependents.is_partial = !self.is_listed.load(Ordering::SeqCst);
        let all = lock(&self.components);
        let needs = |it: &ObservedComponent| dependencies(it, core_providers, args);

        // Components in a cycle would wait for each other.
        let own = component.owner().name;
        let mut below = HashSet::from([own.clone()]);
        let mut open = needs(component);
        while let Some(next) = open.pop() {
            if let Some(name) = component_name(&next).filter(|name| below.insert(name.clone())) {
                open.extend(all.get(&name).into_iter().flat_map(|it| needs(it)));
            }
        }

        let is_ours = |dependency: &Dependency| match component_name(dependency) {
            Some(name) => name == own,
            // A dependency is always in Freshet's own cluster.
            None => component.destination().is_empty() && has(inventory, dependency),
        };
        for (name, other) in all.iter().filter(|(name, _)| !below.contains(*name)) {
            if needs(other).iter().any(is_ours) {
                dependents.has_others |= other.deleted_at.is_none();
                dependents.deleted.extend(other.deleted_at.map(|_| name.clone()));
            }
        }
        dependents
    }
}

/// Those that the Component may name, each with its namespace. So a tenant holds up nobody else.
fn dependencies(
    component: &ObservedComponent,
    core_providers: &CoreProviders,
    args: &Args,
) -> Vec<Dependency> {
    let trust = Trust::of(&component.namespace, args);
    let named = component.spec.iter().flat_map(|spec| &spec.depends_on).filter_map(|it| {
        let reference = Reference { name: it.name.clone(), namespace: it.namespace.clone() };
        let namespace = trust.namespace_of(&reference).ok()?.to_owned();
        Some(Dependency { namespace: Some(namespace), ..it.clone() })
    });
    named.chain(core_providers.awaited_by(component, args)).collect()
}

/// `None` for an object of another kind.
fn component_name(
    Dependency { api_version, kind, name, namespace }: &Dependency,
) -> Option<String> {
    let is_component = kind.as_ref().is_none_or(|kind| kind == "Component")
        && api_version.as_ref().is_none_or(|version| version.starts_with("freshet.dev/"));
    is_component.then(|| format!("{}/{name}", namespace.as_deref().unwrap_or_default()))
}

fn has(inventory: &Inventory, dependency: &Dependency) -> bool {
    let version = dependency.api_version.as_deref().unwrap_or_default();
    let group = version.split_once('/').map_or("", |(group, _)| group);
    inventory.objects().any(|(id, _)| {
        id.name == dependency.name
            && dependency.kind.as_ref().is_some_and(|kind| id.is(group, kind))
            && (id.namespace.is_none() || id.namespace == dependency.namespace)
    })
}

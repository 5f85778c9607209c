//! The Components that are Cluster API's core provider. The other providers wait for them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use freshet_api::{Dependency, ProviderType};
use freshet_lifecycle::ObservedComponent;
use freshet_service::sync::lock;

use crate::args::Args;
use crate::trust::Trust;

/// By UID.
#[derive(Default)]
pub struct CoreProviders(Mutex<BTreeMap<String, CoreProvider>>);

struct CoreProvider {
    namespace: String,
    name: String,
    destination: String,
}

fn type_of(component: &ObservedComponent) -> Option<ProviderType> {
    Some(component.spec.as_ref().ok()?.cluster_api.as_ref()?.r#type)
}

impl CoreProviders {
    pub fn update(&self, component: &ObservedComponent) {
        if type_of(component) != Some(ProviderType::Core) {
            return self.remove(&component.uid);
        }
        let core = CoreProvider {
            namespace: component.namespace.clone(),
            name: component.name.clone(),
            destination: component.destination(),
        };
        lock(&self.0).insert(component.uid.clone(), core);
    }

    pub fn remove(&self, uid: &str) {
        lock(&self.0).remove(uid);
    }

    /// The core providers for the same cluster, in the Component's own namespace. A trusted Component
    /// also waits for those of other trusted namespaces. So a tenant holds up nobody else.
    pub fn awaited_by(&self, component: &ObservedComponent, args: &Args) -> Vec<Dependency> {
        if type_of(component).is_none_or(|own| own == ProviderType::Core) {
            return Vec::new();
        }
        let is_trusted = |namespace: &str| Trust::of(namespace, args).trusted;
        let is_awaited = |core: &&CoreProvider| {
            core.destination == component.destination()
                && (core.namespace == component.namespace
                    || is_trusted(&core.namespace) && is_trusted(&component.namespace))
        };
        let to_dependency = |core: &CoreProvider| Dependency {
            api_version: None,
            kind: None,
            name: core.name.clone(),
            namespace: Some(core.namespace.clone()),
        };
        lock(&self.0).values().filter(is_awaited).map(to_dependency).collect()
    }
}

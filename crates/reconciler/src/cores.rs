//! The Components that are Cluster API's core provider, for which the other providers wait.

use std::collections::BTreeMap;
use std::sync::Mutex;

use freshet_api::{Dependency, ProviderType};
use freshet_service::sync::lock;

use crate::Args;
use crate::component::Observed;
use crate::trust::Trust;

/// The namespace, the name and the destination, by UID.
#[derive(Default)]
pub struct Cores(Mutex<BTreeMap<String, (String, String, String)>>);

fn type_of(component: &Observed) -> Option<ProviderType> {
    Some(component.spec.as_ref().ok()?.cluster_api.as_ref()?.r#type)
}

impl Cores {
    pub fn note(&self, component: &Observed) {
        if type_of(component) == Some(ProviderType::Core) {
            let id = (component.namespace.clone(), component.name.clone(), component.destination());
            lock(&self.0).insert(component.uid.clone(), id);
        } else {
            self.forget(&component.uid);
        }
    }

    pub fn forget(&self, uid: &str) {
        lock(&self.0).remove(uid);
    }

    /// Those of its own namespace, or of any trusted one if it is trusted, so that a tenant holds
    /// up nobody else.
    pub fn awaited_by(&self, component: &Observed, args: &Args) -> Vec<Dependency> {
        if type_of(component).is_none_or(|own| own == ProviderType::Core) {
            return Vec::new();
        }
        let is_trusted = |namespace| Trust::of(namespace, args).trusted;
        let cores = lock(&self.0);
        let near = cores.values().filter(|(namespace, _, destination)| {
            *destination == component.destination()
                && (*namespace == component.namespace
                    || is_trusted(namespace) && is_trusted(&component.namespace))
        });
        near.cloned()
            .map(|(namespace, name, _)| Dependency {
                api_version: None,
                kind: None,
                name,
                namespace: Some(namespace),
            })
            .collect()
    }
}

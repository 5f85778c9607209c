//! Carries over what a Kustomization waits for.
//!
//! In Flux, a Kustomization is ready once its `healthChecks` pass, or with `wait` once the
//! HelmReleases that it delivers are. A Component is ready once its own objects are. So whatever
//! depends on the Kustomization must also depend on those others.

use std::collections::{BTreeMap, BTreeSet};

use freshet_manifest::ObjectId;
use serde_json::{Value, json};

use super::Delivered;
use crate::conversion::{Conversion, append};
use crate::fields::{given, group_of, items, object_id, text};
use crate::input::ImportInput;
use crate::kind::OldKind;

/// The limit of `spec.dependsOn`.
const MAX_DEPENDENCIES: usize = 50;

struct Estate<'a> {
    input: &'a ImportInput,
    delivered: &'a Delivered,
    /// The Component of each old object that has one.
    names: BTreeMap<ObjectId, String>,
}

pub(super) fn add_awaited(
    conversions: &mut [Conversion],
    input: &ImportInput,
    delivered: &Delivered,
) {
    let names =
        conversions.iter().filter_map(|it| Some((it.from.clone(), it.names().next()?.into())));
    let estate = Estate { input, delivered, names: names.collect() };
    for conversion in conversions.iter_mut().filter(|it| !it.components.is_empty()) {
        let from = conversion.from.clone();
        if OldKind::of(&from) != Some(OldKind::Kustomization) {
            continue;
        }
        let spec = estate.spec_of(&from);
        let (mut seen, mut awaited) = (BTreeSet::from([from.clone()]), Vec::new());
        for other in items(&spec["dependsOn"]) {
            let namespace = given(&other["namespace"]).or(from.namespace.as_deref());
            let other = object_id(&from.group, &from.kind, namespace, text(&other["name"]));
            estate.collect(&other, &mut seen, &mut awaited);
        }
        let room = MAX_DEPENDENCIES.saturating_sub(items(&spec["dependsOn"]).len());
        if awaited.len() > room {
            let text = "the Component cannot wait for all that its dependencies waited for";
            conversion.note("spec.dependsOn", text);
        }
        append(&mut conversion.components[0], "dependsOn", awaited.into_iter().take(room));
        if spec["wait"] != true && !items(&spec["healthChecks"]).is_empty() {
            let text = "Ready covers all of the Component's own objects. \
                The Components that depend on this one also wait for these objects";
            conversion.note("spec.healthChecks", text);
        }
    }
}

impl Estate<'_> {
    fn spec_of(&self, id: &ObjectId) -> &Value {
        self.input.get(id).map_or(&Value::Null, |it| &it.body()["spec"])
    }

    /// Adds the entries of `dependsOn` for what the Kustomization `id` waits for.
    fn collect(&self, id: &ObjectId, seen: &mut BTreeSet<ObjectId>, awaited: &mut Vec<Value>) {
        let spec = self.spec_of(id);
        let own = self.delivered.get(id);
        let mut checks: Vec<_> = own.into_iter().flatten().map(|it| (it.clone(), "")).collect();
        if spec["wait"] != true {
            let check = |it: &'_ Value| {
                let namespace = given(&it["namespace"]).or(id.namespace.as_deref());
                object_id(
                    group_of(text(&it["apiVersion"])),
                    text(&it["kind"]),
                    namespace,
                    text(&it["name"]),
                )
            };
            checks = items(&spec["healthChecks"])
                .iter()
                .map(|it| (check(it), text(&it["apiVersion"])))
                .collect();
        }
        for (other, api_version) in checks {
            let is_own = own.is_some_and(|own| own.contains(&other));
            if let Some(name) = self.names.get(&other) {
                if seen.insert(other.clone()) {
                    awaited.push(json!({"name": name}));
                    self.collect(&other, seen, awaited);
                }
            } else if !is_own && !api_version.is_empty() && spec["kubeConfig"].is_null() {
                let ObjectId { kind, namespace, name, .. } = other;
                awaited.push(json!({"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name}));
            }
        }
    }
}

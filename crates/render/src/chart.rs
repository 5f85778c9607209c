//! A source's hooks. In a chart, those are also the objects with the annotation `helm.sh/hook`.
//!
//! Hooks are taken out of the objects to apply. Of Helm's hooks, a revision keeps those of its own
//! event (install, upgrade or rollback), the delete hooks and the tests, each in Helm's order.

mod annotated;
mod hook;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;

use freshet_manifest::{ForeignAnnotations, Object, ObjectId};
use serde::{Deserialize, Serialize};

pub(crate) use self::annotated::{
    Annotated, HelmHooks, needs_argo_annotations, warn_as_first_release,
};
pub use self::hook::{Hook, HookTiming};
use crate::helm::install_rules::is_hook;
use crate::stored_object;

/// What a source has beside its objects. Records store it, so keep the field names.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Chart {
    /// The hooks that run before the objects are applied, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pre_hooks: Vec<Hook>,
    /// The hooks that run between the waves of the objects or after them, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub post_hooks: Vec<Hook>,
    /// The hooks that run before the objects are deleted with the Component, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pre_delete_hooks: Vec<Hook>,
    /// The hooks that run after the objects are deleted with the Component, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub post_delete_hooks: Vec<Hook>,
    /// The chart's tests, in order. They are kept whether or not the spec asks for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<Hook>,
    /// The Namespaces and CRDs, which must exist before a hook runs. They are among the objects too.
    /// Empty if every hook comes after all objects.
    #[serde(with = "stored_object::list", skip_serializing_if = "Vec::is_empty")]
    pub prerequisites: Vec<Object>,
    /// Which of the objects are from the `crds/` folder of the chart or of a subchart.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub crds: BTreeSet<ObjectId>,
    /// The objects that an annotation makes hooks or leaves out. If an earlier revision applied one,
    /// it is released, and not deleted.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unmanaged: BTreeSet<ObjectId>,
    /// Which annotations of other tools count in the objects.
    #[serde(skip_serializing_if = "has_no_foreign_annotations")]
    pub annotations: ForeignAnnotations,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "for serde")]
fn has_no_foreign_annotations(foreign: &ForeignAnnotations) -> bool {
    *foreign == ForeignAnnotations::None
}

impl Chart {
    /// The objects of the hooks that a rollout runs, in order.
    pub fn hooks(&self) -> impl Iterator<Item = &Object> {
        self.pre_hooks.iter().chain(&self.post_hooks).map(|hook| &hook.object)
    }

    /// The hooks of every list.
    pub fn all_hooks(&self) -> impl Iterator<Item = &Hook> {
        let on_deletion = self.pre_delete_hooks.iter().chain(&self.post_delete_hooks);
        self.pre_hooks.iter().chain(&self.post_hooks).chain(on_deletion).chain(&self.tests)
    }

    /// Splits Helm's output into the hooks for `event`, and the objects that are not hooks.
    /// `unsupported` gets the events that Helm does not know.
    pub(crate) fn split(
        all: Vec<Object>,
        event: &str,
        unsupported: &mut BTreeSet<String>,
    ) -> (Self, Vec<Object>) {
        let (mut hooks, objects) = partition(all);
        hooks.sort_by(Hook::cmp_as_helm);
        let mut chart = Self::default();
        for hook in hooks {
            if let Some(word) = hook::unknown_event(&hook.object) {
                unsupported.insert(format!("{word} hooks, which are not run"));
                continue;
            }
            for word in hook::events(&hook.object) {
                let list = match word.split_once('-').unwrap_or((&word, "")) {
                    ("pre", own) if own == event => &mut chart.pre_hooks,
                    ("post", own) if own == event => &mut chart.post_hooks,
                    ("pre", "delete") => &mut chart.pre_delete_hooks,
                    ("post", "delete") => &mut chart.post_delete_hooks,
                    ("test", _) => &mut chart.tests,
                    _ => continue,
                };
                list.push(hook.clone());
            }
        }
        (chart.with_prerequisites(&objects), objects)
    }

    /// As [`Self::split`], for a revision that the first release began. Its record counts the hooks
    /// that have run, so the lists must be the ones that the first release made. It ran no delete hook.
    pub(crate) fn split_as_first_release(
        all: Vec<Object>,
        event: &str,
        unsupported: &mut BTreeSet<String>,
    ) -> (Self, Vec<Object>) {
        let (mut hooks, objects) = partition(all);
        hooks.sort_by_key(|hook| {
            let mut weights = hook::words(&hook.object, hook::WEIGHT);
            let weight: i64 = weights.find_map(|weight| weight.parse().ok()).unwrap_or(0);
            (weight, hook.object.id().name.clone())
        });
        let mut chart = Self::default();
        for hook in hooks {
            for word in hook::words(&hook.object, hook::EVENTS) {
                match word.split_once('-').unwrap_or((word, "")) {
                    ("pre", own) if own == event => chart.pre_hooks.push(hook.clone()),
                    ("post", own) if own == event => chart.post_hooks.push(hook.clone()),
                    ("test", "" | "success") => chart.tests.push(hook.clone()),
                    ("pre" | "post", "install" | "upgrade" | "rollback") | ("test", _) => {}
                    _ => unsupported.extend([format!("{word} hooks, which are not run")]),
                }
            }
        }
        (chart.with_prerequisites(&objects), objects)
    }

    pub(crate) fn with_prerequisites(mut self, objects: &[Object]) -> Self {
        let is_in_wave = |hook: &Hook| matches!(hook.timing, HookTiming::InWave(_));
        if !self.pre_hooks.is_empty() || self.post_hooks.iter().any(is_in_wave) {
            let is_prerequisite =
                |object: &&Object| object.id().is_crd() || object.id().is("", "Namespace");
            self.prerequisites = objects.iter().filter(is_prerequisite).cloned().collect();
        }
        self
    }
}

/// The hooks, and all other objects.
fn partition(all: Vec<Object>) -> (Vec<Hook>, Vec<Object>) {
    let (hooks, objects): (Vec<_>, _) = all.into_iter().partition(is_hook);
    (hooks.into_iter().map(Hook::new).collect(), objects)
}

/// Shows only the names of the hooks.
impl fmt::Debug for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chart")
            .field("pre_hooks", &self.pre_hooks)
            .field("post_hooks", &self.post_hooks)
            .finish_non_exhaustive()
    }
}

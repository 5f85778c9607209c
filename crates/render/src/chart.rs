//! A chart's hooks: the objects with the annotation `helm.sh/hook`.
//!
//! Hooks are taken out of the objects to apply. Only the hooks of the present event (install,
//! upgrade or rollback) are kept, in the order in which Helm would run them.

use std::collections::BTreeSet;
use std::fmt;

use freshet_manifest::{Object, ObjectId};
use serde::{Deserialize, Serialize};

use crate::helm::install_rules::is_hook;
use crate::stored_object;

/// What a chart has beside its objects. Records store it, so keep the field names.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Chart {
    /// The hooks that run before the objects are applied, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pre_hooks: Vec<Hook>,
    /// The hooks that run after the objects are applied, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub post_hooks: Vec<Hook>,
    /// The chart's Namespaces and CRDs, which must exist before the pre-hooks run. They are among
    /// the objects too. Empty if there is no pre-hook.
    #[serde(with = "stored_object::list", skip_serializing_if = "Vec::is_empty")]
    pub prerequisites: Vec<Object>,
    /// Which of the objects are from the `crds/` folder of the chart or of a subchart.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub crds: BTreeSet<ObjectId>,
}

impl Chart {
    /// The objects of all hooks, in the order in which they run.
    pub fn hooks(&self) -> impl Iterator<Item = &Object> {
        self.pre_hooks.iter().chain(&self.post_hooks).map(|hook| &hook.object)
    }

    /// Splits Helm's output into the hooks of `event`, and the objects that are not hooks.
    /// `unsupported` gets the kinds of hook that Freshet never runs.
    pub(crate) fn split(
        all: Vec<Object>,
        event: &str,
        unsupported: &mut BTreeSet<String>,
    ) -> (Self, Vec<Object>) {
        let (hooks, objects): (Vec<_>, Vec<_>) = all.into_iter().partition(is_hook);
        let mut hooks: Vec<_> = hooks.into_iter().map(Hook::new).collect();
        hooks.sort_by_key(|hook| (hook.weight(), hook.object.id().name.clone()));
        let mut chart = Self::default();
        for hook in hooks {
            for word in hook.words("helm.sh/hook") {
                match word.split_once('-').unwrap_or((word, "")) {
                    ("pre", own) if own == event => chart.pre_hooks.push(hook.clone()),
                    ("post", own) if own == event => chart.post_hooks.push(hook.clone()),
                    ("pre" | "post", "install" | "upgrade" | "rollback") | ("test", _) => {}
                    _ => unsupported.extend([format!("{word} hooks, which are not run")]),
                }
            }
        }
        if !chart.pre_hooks.is_empty() {
            let is_prerequisite =
                |object: &&Object| object.id().is_crd() || object.id().is("", "Namespace");
            chart.prerequisites = objects.iter().filter(is_prerequisite).cloned().collect();
        }
        (chart, objects)
    }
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

/// An object that is created once for a revision. Records store it, so keep the field names.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hook {
    /// The object to create.
    #[serde(with = "stored_object")]
    pub object: Object,
}

impl Hook {
    /// The hook that creates `object`.
    pub fn new(object: Object) -> Self {
        Self { object }
    }

    /// Whether its delete policy has `hook-succeeded`.
    pub fn is_deleted_on_success(&self) -> bool {
        self.has_delete_policy("hook-succeeded")
    }

    /// Whether its delete policy has `hook-failed`.
    pub fn is_deleted_on_failure(&self) -> bool {
        self.has_delete_policy("hook-failed")
    }

    pub(crate) fn has_delete_policy(&self, policy: &str) -> bool {
        self.words("helm.sh/hook-delete-policy").any(|word| word == policy)
    }

    fn weight(&self) -> i64 {
        self.words("helm.sh/hook-weight").find_map(|weight| weight.parse().ok()).unwrap_or(0)
    }

    /// The entries of an annotation that is a list with commas.
    fn words(&self, annotation: &str) -> impl Iterator<Item = &str> {
        self.object.body()["metadata"]["annotations"][annotation]
            .as_str()
            .into_iter()
            .flat_map(|list| list.split(','))
            .map(str::trim)
    }
}

/// Shows only the name, because the body may hold secrets.
impl fmt::Debug for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Hook({})", self.object.id())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::object;

    fn hook(name: &str, events: &str, weight: &str) -> Object {
        let annotations = json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight});
        object("batch/v1", "Job", name, &annotations)
    }

    fn names<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Vec<&'a str> {
        objects.into_iter().map(|object| &*object.id().name).collect()
    }

    #[test]
    fn only_the_hooks_of_the_event_are_kept_by_weight_and_name() {
        let all = vec![
            hook("after", "post-upgrade", "-9"),
            hook("c", "pre-install, pre-upgrade", "10"),
            hook("b", "pre-upgrade", "9"),
            hook("a", "pre-upgrade", "9"),
            hook("install", "post-install,test", "0"),
            hook("delete", "pre-delete", "0"),
            object("v1", "Namespace", "shop", &Value::Null),
            object("v1", "Service", "web", &Value::Null),
        ];
        let mut unsupported = BTreeSet::new();
        let (chart, objects) = Chart::split(all.clone(), "upgrade", &mut unsupported);
        assert_eq!(names(chart.hooks()), ["a", "b", "c", "after"]);
        assert_eq!(names(&objects), ["shop", "web"]);
        assert_eq!(names(&chart.prerequisites), ["shop"]);
        assert_eq!(Vec::from_iter(&unsupported), ["pre-delete hooks, which are not run"]);

        let (chart, _) = Chart::split(all, "rollback", &mut unsupported);
        assert_eq!((chart.hooks().count(), chart.prerequisites.len()), (0, 0));
    }

    #[test]
    fn a_delete_policy_is_a_list() {
        let policy = json!({"helm.sh/hook-delete-policy": "before-hook-creation, hook-failed"});
        let hook = Hook::new(object("batch/v1", "Job", "a", &policy));
        assert_eq!((hook.is_deleted_on_success(), hook.is_deleted_on_failure()), (false, true));
    }

    #[test]
    fn a_stored_hook_keeps_a_deep_body_and_its_concealed_name() {
        let deep = (0..150).fold(json!("hunter2"), |inner, _| json!([inner]));
        let mut job = hook("hunter2", "pre-install", "0").edited(|it| it["spec"] = deep).unwrap();
        job.conceal();
        let chart = Chart { pre_hooks: vec![Hook::new(job.clone())], ..Chart::default() };
        let id = json!({"group": "batch", "kind": "Job", "name": "hunter2", "concealed": true});
        let stored = json!({"preHooks": [{"object": {"id": id, "body": job.body().to_string()}}]});
        assert_eq!(json!(chart), stored);

        let restored: Chart = serde_json::from_str(&stored.to_string()).unwrap();
        assert_eq!(restored.pre_hooks[0].object.body(), job.body());
        assert!(!format!("{restored:?}").contains("hunter2"));
    }
}

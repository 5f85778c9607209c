use freshet_manifest::{Location, assign_namespaces_checked};
use serde_json::{Value, json};

use super::*;
use crate::testing::object;

fn of_kind(kind: &str, name: &str, events: &str, weight: &str) -> Object {
    let annotations = json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight});
    object("batch/v1", kind, name, &annotations)
}

fn hook(name: &str, events: &str, weight: &str) -> Object {
    of_kind("Job", name, events, weight)
}

fn generated(prefix: &str) -> Object {
    let metadata = json!({"generateName": prefix, "annotations": {"helm.sh/hook": "pre-install"}});
    let body = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata});
    Object::new(body, Location::default()).unwrap()
}

fn names<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Vec<&'a str> {
    objects.into_iter().map(|object| &*object.id().name).collect()
}

fn hook_names(hooks: &[Hook]) -> Vec<&str> {
    names(hooks.iter().map(|hook| &hook.object))
}

fn sample() -> Vec<Object> {
    vec![
        hook("after", "post-upgrade", "-9"),
        hook("c", "pre-install, pre-upgrade", "10"),
        hook("b", "pre-upgrade", "9"),
        hook("a", "pre-upgrade", "9"),
        hook("loud", "Pre-Upgrade,post-rollback", "11"),
        hook("check", "post-install,test-success", "0"),
        hook("delete", "pre-delete,post-delete", "0"),
        object("v1", "Namespace", "shop", &Value::Null),
        object("v1", "Service", "web", &Value::Null),
    ]
}

#[test]
fn a_revision_keeps_the_hooks_of_its_event_the_delete_hooks_and_the_tests() {
    let mut unsupported = BTreeSet::new();
    let (chart, objects) = Chart::split(sample(), "upgrade", &mut unsupported);
    assert_eq!(names(chart.hooks()), ["a", "b", "c", "loud", "after"]);
    let later = [&chart.pre_delete_hooks, &chart.post_delete_hooks, &chart.tests];
    assert_eq!(later.map(|hooks| hook_names(hooks)), [["delete"], ["delete"], ["check"]]);
    assert_eq!(names(&objects), ["shop", "web"]);
    assert_eq!(names(&chart.prerequisites), ["shop"]);
    assert!(unsupported.is_empty());

    let (chart, _) = Chart::split(sample(), "rollback", &mut unsupported);
    assert_eq!((names(chart.hooks()), chart.prerequisites.len()), (vec!["loud"], 0));

    let (chart, _) =
        Chart::split(vec![hook("a", "pre-install,x", "0")], "install", &mut unsupported);
    assert_eq!(chart.all_hooks().count(), 0);
    assert_eq!(Vec::from_iter(&unsupported), ["x hooks, which are not run"]);
}

#[test]
fn a_revision_of_the_first_release_keeps_its_lists() {
    let mut unsupported = BTreeSet::new();
    let (chart, objects) = Chart::split_as_first_release(sample(), "upgrade", &mut unsupported);
    assert_eq!(names(chart.all_hooks().map(|it| &it.object)), ["a", "b", "c", "after", "check"]);
    assert_eq!(names(&objects), ["shop", "web"]);
    assert!(unsupported.contains("pre-delete hooks, which are not run"));
}

#[test]
fn the_order_is_by_weight_name_and_kind_whatever_the_output_has() {
    let hook = |kind, name, weight| of_kind(kind, name, "pre-install", weight);
    let ordered = [
        hook("Job", "z", "-1"),
        generated("y-"),
        hook("ServiceAccount", "a", "0"),
        hook("RoleBinding", "a", "1.5"),
        hook("Job", "a", " 7"),
        hook("Apple", "a", "7,8"),
        hook("Banana", "a", ""),
        hook("ServiceAccount", "b", "99999999999999999999"),
        hook("Job", "c", "+01"),
    ];
    let reversed = ordered.iter().rev().cloned().collect();
    let (chart, _) = Chart::split(reversed, "install", &mut BTreeSet::new());
    assert_eq!(
        chart.hooks().map(Object::id).collect::<Vec<_>>(),
        ordered.each_ref().map(Object::id)
    );
}

#[test]
fn a_delete_policy_is_a_list_in_any_case() {
    let policy = json!({"helm.sh/hook-delete-policy": "before-hook-creation, Hook-Failed"});
    let hook = Hook::new(object("batch/v1", "Job", "a", &policy));
    assert_eq!((hook.is_deleted_on_success(), hook.is_deleted_on_failure()), (false, true));
}

#[test]
fn a_generated_name_belongs_to_one_run_and_only_to_a_hook() {
    let stored = json!(Hook::new(generated(&"a".repeat(70))));
    let hook: Hook = serde_json::from_value(stored).unwrap();
    let [one, again, other] = ["1", "1", "2"].map(|mark| hook.object_for(mark).id().name.clone());
    assert_eq!((one.len(), &one), (63, &again));
    assert_ne!(one, other);

    let error = assign_namespaces_checked(&mut [hook.object], "shop").unwrap_err();
    assert!(error.to_string().contains("generateName is not supported"), "{error}");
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

//! What `helm install` does to a chart's objects, and `helm template` does not.

use std::collections::{BTreeSet, HashMap};

use freshet_apply::is_older_crd;
use freshet_manifest::{Error, Location, Object, ObjectId, assign_namespaces};
use serde_json::Value;

const HOOK: &str = "helm.sh/hook";
const RESOURCE_POLICY: &str = "helm.sh/resource-policy";
const PRUNE: &str = "freshet.dev/prune";

/// Whether `path`, which begins with the chart's name, is in the `crds/` folder of the chart or of
/// a subchart.
pub fn is_crds_path(path: &str) -> bool {
    let mut folders = path.split('/').skip(1).step_by(2);
    folders.find(|folder| *folder != "charts") == Some("crds")
}

/// Whether a chart's object is from a `crds/` folder. It may be of any kind.
pub fn is_from_crds(object: &Object) -> bool {
    object.location().file.as_deref().is_some_and(is_crds_path)
}

/// Whether a chart's object is a hook. Helm looks for hooks neither in `crds/` nor inside a List.
pub fn is_hook(object: &Object) -> bool {
    annotation(object, HOOK).is_some() && !is_from_crds(object) && object.location().item.is_none()
}

fn annotation<'a>(object: &'a Object, key: &str) -> Option<&'a str> {
    object.body()["metadata"]["annotations"][key].as_str()
}

/// Leaves one copy of each object, and protects from pruning what Helm never deletes.
pub fn follow_helm_rules(mut objects: Vec<Object>, namespace: &str) -> Result<Vec<Object>, Error> {
    assign_namespaces(&mut objects, namespace);
    let is_kept = |object: &Object| {
        let policy = annotation(object, RESOURCE_POLICY);
        // A CRD needs no annotation, because its kind is protected.
        let is_unmarked = !object.id().is_crd() && annotation(object, PRUNE).is_none();
        policy.is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
            || is_from_crds(object) && is_unmarked
    };
    let objects = without_duplicates(objects).into_iter();
    objects.map(|it| if is_kept(&it) { it.edited(prevent_pruning) } else { Ok(it) }).collect()
}

/// The rules of the first release: the first of two CRDs counts, and any object may be a hook.
pub fn follow_first_release_rules(mut objects: Vec<Object>) -> Result<Vec<Object>, Error> {
    let mut crds = BTreeSet::new();
    objects.retain(|object| !object.id().is_crd() || crds.insert(object.id().name.clone()));
    let follow = |mut object: Object| {
        if annotation(&object, HOOK).is_some() && !is_hook(&object) {
            let is_concealed = object.id().concealed.0;
            object = Object::new(object.into_body(), Location::default())?;
            if is_concealed {
                object.conceal();
            }
        }
        let is_kept = annotation(&object, RESOURCE_POLICY) == Some("keep");
        if is_kept { object.edited(prevent_pruning) } else { Ok(object) }
    };
    objects.into_iter().map(follow).collect()
}

fn prevent_pruning(body: &mut Value) {
    body["metadata"]["annotations"][PRUNE] = "false".into();
}

/// Helm applies each copy of an object in turn, so the last copy replaces the others whole. Here an
/// older copy of a CRD does not replace a copy from `crds/`. Each hook runs, whatever its name.
fn without_duplicates(objects: Vec<Object>) -> Vec<Object> {
    let mut places = HashMap::<ObjectId, usize>::new();
    let mut unique: Vec<Object> = Vec::new();
    for object in objects {
        let place = if is_hook(&object) {
            unique.len()
        } else {
            *places.entry(object.id().clone()).or_insert(unique.len())
        };
        match unique.get_mut(place) {
            None => unique.push(object),
            Some(first) if is_from_crds(first) && is_older_crd(object.body(), first.body()) => {}
            Some(first) => *first = object,
        }
    }
    unique
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(file: &str, kind: &str, metadata: &Value, spec: &Value) -> Object {
        let group = if kind == "Secret" { "" } else { "apiextensions.k8s.io/" };
        let body = json!({"apiVersion": format!("{group}v1"), "kind": kind, "metadata": metadata, "spec": spec});
        Object::new(body, Location { file: Some(file.into()), ..Location::default() }).unwrap()
    }

    fn secret(file: &str, annotations: &Value) -> Object {
        object(file, "Secret", &json!({"name": "a", "annotations": annotations}), &Value::Null)
    }

    fn crd(file: &str, versions: &[&str]) -> Object {
        let versions: Vec<_> = versions.iter().map(|name| json!({"name": name})).collect();
        let spec = json!({"versions": versions});
        object(file, "CustomResourceDefinition", &json!({"name": "a"}), &spec)
    }

    fn files(objects: Result<Vec<Object>, Error>) -> Vec<String> {
        objects.unwrap().iter().map(|object| object.location().to_string()).collect()
    }

    #[test]
    fn the_last_copy_of_an_object_counts_and_hooks_are_not_copies() {
        let named = |file, namespace| {
            object(file, "Secret", &json!({"name": "a", "namespace": namespace}), &Value::Null)
        };
        let hook = || secret("hook", &json!({HOOK: "pre-install"}));
        let all = vec![named("1", ""), named("other", "other"), named("2", "shop"), hook(), hook()];
        assert_eq!(files(follow_helm_rules(all, "shop")), ["2", "other", "hook", "hook"]);
    }

    #[test]
    fn the_last_copy_of_a_crd_counts_unless_it_is_older() {
        let [chart, subchart] = ["a/crds/a.yaml", "a/charts/b/crds/a.yaml"];
        for (later, winner) in [(&["v1"][..], chart), (&["v1", "v2"], subchart)] {
            let both = vec![crd(chart, &["v1", "v2"]), crd(subchart, later)];
            assert_eq!(files(follow_helm_rules(both.clone(), "shop")), [winner]);
            assert_eq!(files(follow_first_release_rules(both)), [chart]);
        }
    }

    #[test]
    fn what_helm_never_deletes_is_not_pruned() {
        for (object, now, at_first) in [
            (secret("a/templates/a", &json!({RESOURCE_POLICY: "keep"})), true, true),
            (secret("a/templates/a", &json!({RESOURCE_POLICY: " Keep"})), true, false),
            (secret("a/templates/crds/a", &Value::Null), false, false),
            (secret("a/crds/a", &Value::Null), true, false),
            (crd("a/crds/a", &[]), false, false),
        ] {
            let all = vec![object];
            let results = [follow_helm_rules(all.clone(), "a"), follow_first_release_rules(all)];
            let is_kept = results.map(|it| annotation(&it.unwrap()[0], PRUNE) == Some("false"));
            assert_eq!(is_kept, [now, at_first]);
        }
    }

    #[test]
    fn a_file_of_crds_is_a_hook_only_for_the_first_release() {
        let all = vec![secret("a/crds/a", &json!({HOOK: "crd-install"}))];
        let results = [follow_helm_rules(all.clone(), "a"), follow_first_release_rules(all)];
        assert_eq!(results.map(|it| is_hook(&it.unwrap()[0])), [false, true]);
    }
}

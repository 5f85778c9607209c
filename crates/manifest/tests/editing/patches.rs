use freshet_manifest::{Limits, ListStrategy, ObjectSelector, Patch, to_yaml};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{bodies, objects, seeded, yaml};

const BUNDLE: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: a, labels: {tier: front}}
spec:
  template:
    spec:
      containers:
      - name: app
        args: [one]
        env: [{name: A, value: a}, {name: B, value: b}]
        ports: [{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}]
      - {name: side}
      volumes: [{name: tmp, emptyDir: {}}]
---
apiVersion: example.com/v2
kind: Deployment
metadata: {name: web-2, namespace: b, annotations: {note: x}}
spec: {containers: [{name: app}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: a}}
";

fn apply(
    text: &str,
    patch: &str,
    target: Option<&ObjectSelector>,
    lists: ListStrategy,
) -> Result<(Vec<Value>, bool), String> {
    let limits = Limits::default();
    let patched = Patch::parse(patch, target, lists, &limits)
        .and_then(|patch| patch.apply(objects(text), &limits));
    patched
        .map(|(objects, has_matched)| (bodies(objects), has_matched))
        .map_err(|error| error.to_string())
}

#[test]
fn built_in_lists_merge_by_key_and_others_are_replaced() {
    let patch = "
kind: Deployment
apiVersion: apps/v1
spec:
  template:
    spec:
      containers:
      - {name: side, $patch: delete}
      - name: app
        args: [two]
        env: [{name: C, value: c}, {name: B, value: null, valueFrom: {}}]
        ports: [{containerPort: 53, protocol: UDP, name: dns}]
      volumes: [{$patch: replace}, {name: data}]
---
{kind: Deployment, metadata: {name: web-2}, spec: {containers: [{name: other}]}}
---
{kind: Namespace, $patch: delete}
";
    let (patched, has_matched) = apply(BUNDLE, patch, None, ListStrategy::Merge).unwrap();
    let pod = "
containers:
- name: app
  args: [two]
  env: [{name: C, value: c}, {name: B, valueFrom: {}}, {name: A, value: a}]
  ports: [{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP, name: dns}]
volumes: [{name: data}]";
    assert_eq!(patched[0]["spec"]["template"]["spec"], yaml(pod));
    assert_eq!(patched[1]["spec"], yaml("containers: [{name: other}]"));
    assert!(has_matched && patched.len() == 2);

    let patch =
        "{kind: Deployment, spec: {template: {spec: {containers: [{name: only}], volumes: null}}}}";
    let (patched, _) = apply(BUNDLE, patch, None, ListStrategy::Replace).unwrap();
    assert_eq!(patched[0]["spec"]["template"]["spec"], yaml("containers: [{name: only}]"));
}

#[test]
fn each_part_of_a_target_narrows_it() {
    let some = |text: &str| Some(text.to_owned());
    let all = ObjectSelector::default;
    let cases = [
        (all(), "web web-2 a"),
        (ObjectSelector { group: some("apps"), ..all() }, "web"),
        (ObjectSelector { version: some("v1"), ..all() }, "web a"),
        (ObjectSelector { kind: some("Deployment"), namespace: some("b"), ..all() }, "web-2"),
        (ObjectSelector { name: some("web"), ..all() }, "web"),
        (ObjectSelector { name: some("web.*|a"), kind: some("Deployment"), ..all() }, "web web-2"),
        (ObjectSelector { label_selector: some("tier notin (front)"), ..all() }, "web-2 a"),
        (ObjectSelector { annotation_selector: some("note=x"), ..all() }, "web-2"),
        (ObjectSelector { kind: some("Deploy"), ..all() }, ""),
    ];
    for (target, expected) in cases {
        let patch = "{kind: Ignored, metadata: {name: ignored}, hit: true}";
        let (patched, has_matched) =
            apply(BUNDLE, patch, Some(&target), ListStrategy::Merge).unwrap();
        let hit = patched
            .iter()
            .filter(|it| it["hit"] == true)
            .map(|it| it["metadata"]["name"].as_str().unwrap());
        assert_eq!(
            (&*hit.collect::<Vec<_>>().join(" "), has_matched),
            (expected, !expected.is_empty()),
            "{target:?}"
        );
    }
}

#[test]
fn a_bad_patch_is_refused_without_being_quoted() {
    let doubling =
        "- {op: copy, from: /spec, path: /spec/template/spec/containers/0/args/-}\n".repeat(40);
    let deepening = "- {op: add, path: /new, value: {}}\n- {op: move, from: /spec, path: /new/a}\n- {op: move, from: /new, path: /spec}\n".repeat(200);
    let cases = [
        ("", "the patch is empty"),
        ("hunter2", "a list of JSON patch operations, or a mapping"),
        ("[{op: hunter2, path: /a}]", "operation 1 is not a valid JSON patch operation"),
        (
            "[{op: test, path: /kind, value: Deployment}, {op: remove, path: /hunter2}]",
            "Deployment a/web: operation 2 fails: the object has no such path",
        ),
        (
            "[{op: test, path: /kind, value: hunter2}]",
            "differs from the value of the test operation",
        ),
        ("[{op: replace, path: /metadata/name, value: hunter2/..}]", "metadata.name must be"),
        ("metadata: {labels: hunter2}", "metadata.labels must be a mapping"),
        (
            "spec: {template: {spec: {containers: [{image: hunter2}]}}}",
            "an item of containers has no name",
        ),
        ("spec: {tolerations: [{key: hunter2, $patch: delete}]}", "replaced as a whole"),
        ("spec: {$patch: hunter2}", "$patch must be"),
        ("spec: {$retainKeys: [hunter2]}", "$retainKeys is not supported"),
        (&doubling, "--max-alias-size"),
        (&deepening, "--max-depth"),
    ];
    for (patch, words) in cases {
        let error = apply(BUNDLE, patch, Some(&ObjectSelector::default()), ListStrategy::Merge)
            .unwrap_err();
        assert!(error.contains(words) && !error.contains("hunter2"), "{words}: {error}");
    }
    assert!(
        apply(BUNDLE, "[]", None, ListStrategy::Merge)
            .unwrap_err()
            .contains("the patch needs a target")
    );
    let target = ObjectSelector { name: Some("(".into()), ..ObjectSelector::default() };
    assert_eq!(
        apply(BUNDLE, "[]", Some(&target), ListStrategy::Merge).unwrap_err(),
        "target.name is not a valid regular expression"
    );
}

fn tree() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![any::<i8>().prop_map(Value::from), "[a-c]{0,2}".prop_map(Value::from)];
    leaf.prop_recursive(3, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map("[ab~/]{1,2}", inner, 0..4).prop_map(|fields| json!(fields)),
        ]
    })
}

fn patched(api_version: &str, spec: &Value, patch: &Value, lists: ListStrategy) -> Value {
    let object =
        json!({"apiVersion": api_version, "kind": "Pod", "metadata": {"name": "a"}, "spec": spec});
    apply(&object.to_string(), &to_yaml(patch), Some(&ObjectSelector::default()), lists).unwrap().0
        [0]["spec"]
        .clone()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn operations_undo_one_another(spec in btree_map("[a-c]", tree(), 1..3), key in "[x~/]{1,3}", value in tree()) {
        let (spec, path) = (json!(spec), format!("/spec/{}", key.replace('~', "~0").replace('/', "~1")));
        let add = json!({"op": "add", "path": path, "value": value});
        prop_assert_eq!(&patched("v1", &spec, &json!([add]), ListStrategy::Merge)[&key], &value);
        let there_and_back = json!([
            add,
            {"op": "copy", "from": path, "path": "/copy"},
            {"op": "test", "path": "/copy", "value": value},
            {"op": "move", "from": "/spec", "path": "/copy"},
            {"op": "move", "from": "/copy", "path": "/spec"},
            {"op": "remove", "path": path},
        ]);
        prop_assert_eq!(patched("v1", &spec, &there_and_back, ListStrategy::Merge), spec);
    }

    #[test]
    fn with_no_keyed_list_a_merge_is_rfc_7396(spec in tree(), patch in tree(), dropped in "[ab]") {
        let patch = json!({"spec": {"a": patch, dropped: null}});
        let spec = json!({"a": spec, "b": 1});
        prop_assert_eq!(patched("v1", &spec, &patch, ListStrategy::Merge), patched("v1", &spec, &patch, ListStrategy::Replace));
    }

    #[test]
    fn a_keyed_merge_changes_what_it_names_keeps_the_rest_and_can_be_repeated(
        before in btree_map("[A-F]", "[a-c]", 0..6),
        changes in btree_map("[A-F]", prop::option::of("[x-z]"), 0..6),
    ) {
        let pod = |env: Vec<Value>| json!({"containers": [{"name": "app", "env": env}]});
        let spec = pod(before.iter().map(|(name, value)| json!({"name": name, "value": value})).collect());
        let items = changes.iter().map(|(name, value)| match value {
            Some(value) => json!({"name": name, "value": value}),
            None => json!({"name": name, "$patch": "delete"}),
        });
        let patch = json!({"spec": pod(items.collect())});
        let once = patched("v1", &spec, &patch, ListStrategy::Merge);

        let changed = changes.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let kept = before.iter().filter(|(name, _)| !changes.contains_key(*name));
        prop_assert_eq!(&once, &pod(changed.chain(kept).map(|(name, value)| json!({"name": name, "value": value})).collect()));
        prop_assert_eq!(patched("v1", &once, &patch, ListStrategy::Merge), once);
    }
}

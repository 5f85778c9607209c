//! Patches against kustomize, and variables against bash, on generated inputs.

use std::process::Command;

use freshet_manifest::{File, Limits, Lists, Object, Patch, Substitution, Variable};
use freshet_testbed::{Scratch, tools};
use proptest::collection::btree_map;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::kubectl_parity::{ours, samples};
use crate::support::manifest;

/// Items by `key`, in any order. Those of a patch may be deletions.
fn keyed(
    key: &'static str,
    is_patch: bool,
    fields: impl Strategy<Value = Value>,
) -> impl Strategy<Value = Value> {
    let items = btree_map(1..6, (fields, 0..6), 1..4).prop_map(move |items| {
        let item = |(number, (mut item, chance)): (i32, (Value, i32))| {
            if is_patch && chance == 0 {
                item = json!({"$patch": "delete"});
            }
            item[key] =
                if key.ends_with("ort") { number.into() } else { format!("n{number}").into() };
            if key.ends_with("ort") {
                item["protocol"] = "TCP".into();
            }
            item
        };
        items.into_iter().map(item).collect::<Vec<_>>()
    });
    items.prop_shuffle().prop_map(Value::from)
}

fn some_of(fields: Vec<(&'static str, BoxedStrategy<Value>)>) -> impl Strategy<Value = Value> {
    let each = fields.into_iter().map(|(key, value)| {
        prop::option::weighted(0.7, value.prop_map(move |value| (key.to_owned(), value)))
    });
    each.collect::<Vec<_>>()
        .prop_map(|fields| Value::Object(fields.into_iter().flatten().collect()))
}

fn pod(is_patch: bool) -> impl Strategy<Value = Value> {
    let word = || "w[a-c]".prop_map(Value::from).boxed();
    let list = |key, field| keyed(key, is_patch, some_of(vec![(field, word())])).boxed();
    let container = some_of(vec![
        ("image", word()),
        ("args", word().prop_map(|word| json!([word])).boxed()),
        ("env", list("name", "value")),
        ("ports", list("containerPort", "name")),
        ("volumeMounts", list("mountPath", "name")),
    ]);
    some_of(vec![
        ("containers", keyed("name", is_patch, container).boxed()),
        ("initContainers", list("name", "image")),
        ("volumes", list("name", "other")),
        ("imagePullSecrets", list("name", "other")),
        ("hostAliases", list("ip", "other")),
        ("tolerations", keyed("key", false, some_of(vec![("value", word())])).boxed()),
        ("nodeSelector", some_of(vec![("a", word()), ("b", word())]).boxed()),
    ])
}

fn objects(is_patch: bool) -> impl Strategy<Value = [Value; 3]> {
    let list = |key, is_patch| {
        keyed(key, is_patch, some_of(vec![("name", "w[a-c]".prop_map(Value::from).boxed())]))
    };
    (pod(is_patch), list("port", is_patch), list("key", false)).prop_map(|(pod, ports, custom)| {
        [
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": {"spec": pod}}}),
            json!({"apiVersion": "v1", "kind": "Service", "spec": {"ports": ports}}),
            json!({"apiVersion": "example.com/v1", "kind": "Custom", "spec": {"containers": custom}}),
        ]
    })
}

#[tokio::test]
async fn merge_patches_give_what_kustomize_gives() {
    let (mut bases, mut patches) = (Vec::new(), Vec::new());
    for (index, (base, patch)) in
        samples((objects(false), objects(true)), 40).into_iter().enumerate()
    {
        for (all, objects) in [(&mut bases, base), (&mut patches, patch)] {
            all.extend(objects.map(|mut object| {
                object["metadata"] = json!({"name": format!("case-{index}")});
                object
            }));
        }
    }
    let (scratch, limits) = (Scratch::new().unwrap(), Limits::default());
    scratch.write("base.yaml", manifest(&bases)).unwrap();
    scratch.write("patch.yaml", manifest(&patches)).unwrap();
    let kustomization =
        "{resources: [base.yaml], patches: [{path: patch.yaml}], sortOptions: {order: fifo}}";
    scratch.write("kustomization.yaml", kustomization).unwrap();
    let mut kustomize = Command::new(tools::path("kustomize").unwrap());
    kustomize.arg("build").arg(scratch.path());
    let theirs =
        ours(freshet_testbed::run(kustomize, "").await.unwrap().success().unwrap().as_bytes())
            .unwrap();

    let read = freshet_manifest::read(manifest(&bases).as_bytes(), &limits).unwrap();
    let patch = Patch::parse(&manifest(&patches), None, Lists::Merge, &limits).unwrap();
    let patched: Vec<_> =
        patch.apply(read, &limits).unwrap().0.into_iter().map(Object::into_body).collect();
    assert_eq!(patched.len(), theirs.len());
    for (index, (own, theirs)) in patched.iter().zip(&theirs).enumerate() {
        assert!(
            own == theirs,
            "base {}\npatch {}\nours {own}\ntheirs {theirs}",
            bases[index],
            patches[index]
        );
    }
}

#[tokio::test]
async fn the_forms_that_clusterctl_has_from_bash_give_what_bash_gives() {
    let form = prop_oneof![
        r"(#|##|%|%%)([ab.*?]|\[a-b\]|\[\^a\]){1,4}",
        r"(/|//|/#|/%)[ab.]{1,2}/[xy]{0,2}",
        r"(\^|\^\^|,|,,)",
        r":( -1|[0-9])(:[0-9])?",
        r":-[xy:]{0,2}(\$\{V%[ab]\})?",
    ];
    let cases = samples(("[abAB.]{1,8}|", form), 1000);
    let script = cases.iter().map(|(value, form)| format!("V='{value}'; echo \"${{V{form}}}\"\n"));
    let printed = freshet_testbed::run(Command::new("bash"), script.collect::<Vec<_>>().concat())
        .await
        .unwrap()
        .success()
        .unwrap();
    assert_eq!(printed.lines().count(), cases.len());
    for ((value, form), expected) in cases.iter().zip(printed.lines()) {
        let variables = [("V".into(), Variable { value: value.clone(), is_secret: false })];
        let text =
            format!("{{apiVersion: v1, kind: Thing, metadata: {{name: a}}, v: '${{V{form}}}'}}");
        let read = Substitution::new(variables.into(), false, &Limits::default())
            .read([File { name: None, bytes: text.as_bytes() }]);
        assert_eq!(read.unwrap()[0].body()["v"], expected, "V={value} ${{V{form}}}");
    }
}

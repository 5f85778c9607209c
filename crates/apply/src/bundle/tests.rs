//! Tests of how objects are prepared, and restored from the form in which they were sent.

use freshet_manifest::{Limits, assign_namespaces, read};
use serde_json::json;

use super::*;

const MANIFESTS: &str = "
{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {a: b},
 type: kubernetes.io/service-account-token}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {ttlSecondsAfterFinished: 5}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ws.a.test},
 spec: {group: a.test, names: {kind: W, plural: ws}, versions: [{name: v2, served: true}]}}
---
{apiVersion: a.test/v2, kind: W, metadata: {name: hunter2}, spec: {share: 0.1}}
";

fn owner(uid: &str) -> Owner {
    Owner { uid: uid.into(), name: "shop/web".into() }
}

fn objects() -> Vec<Object> {
    let mut objects = read(MANIFESTS.as_bytes(), &Limits::default()).unwrap();
    assign_namespaces(&mut objects, "shop");
    objects[3].conceal();
    objects
}

fn through_storage(bundle: &Bundle, owner: &Owner) -> Bundle {
    let stored = serde_json::to_string(&bundle.as_sent().collect::<Vec<_>>()).unwrap();
    let objects: Vec<(ObjectId, String)> = serde_json::from_str(&stored).unwrap();
    Bundle::from_sent(objects, owner, ForeignAnnotations::None).unwrap()
}

fn describe(bundle: &Bundle) -> Vec<String> {
    let describe = |desired: &Arc<DesiredObject>| {
        let DesiredObject { id, version, stage, hash, definition, expires, json, .. } = &**desired;
        format!("{id:?} {version} {stage:?} {hash:?} {definition:?} {expires} {json}")
    };
    bundle.objects.iter().chain(&bundle.definitions).map(describe).collect()
}

#[test]
fn a_stored_bundle_is_restored_as_it_was() {
    let bundle = Bundle::new(objects(), &owner("1"));
    assert_eq!(describe(&through_storage(&bundle, &owner("1"))), describe(&bundle));
}

#[test]
fn a_stored_bundle_gets_the_mark_of_a_new_owner() {
    let restored = through_storage(&Bundle::new(objects(), &owner("1")), &owner("2"));
    assert_eq!(describe(&restored), describe(&Bundle::new(objects(), &owner("2"))));
}

#[test]
fn a_stored_body_is_not_normalised_again() {
    let secret = objects().remove(0);
    let mut body = secret.body().clone();
    owner("1").mark(&mut body["metadata"]);
    let json = format!("{body:#}");
    let bundle = Bundle::from_sent(
        [(secret.id().clone(), json.as_str())],
        &owner("1"),
        ForeignAnnotations::None,
    )
    .unwrap();
    assert_eq!(bundle.as_sent().collect::<Vec<_>>(), [(secret.id(), json.as_str())]);
}

#[test]
fn a_deeply_nested_hook_is_restored_with_its_name_concealed() {
    let nested = (0..190).fold(json!(1), |inner, _| json!([inner]));
    let hook = objects().remove(3).edited(|body| body["spec"] = nested).unwrap();
    let restored = restore_object(hook.id(), &hook.body().to_string()).unwrap();
    assert_eq!((restored.id(), restored.body()), (hook.id(), hook.body()));
    assert_eq!(restored.id().to_string(), "W ***");
}

#[test]
fn a_damaged_body_is_refused_and_not_quoted() {
    let objects = objects();
    for json in ["", "\"hunter2\"", "{\"kind\": \"hunter2", &objects[0].body().to_string()] {
        let failure = restore_object(objects[3].id(), json).unwrap_err();
        assert_eq!(failure.message, "the stored manifest of W *** is damaged");
    }
}

#[test]
fn a_namespace_and_a_crd_are_in_the_first_wave_that_needs_them() {
    let text = "
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: other, annotations: {freshet.dev/wave: '3'}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.a.test}
spec: {group: a.test, names: {kind: Widget, plural: widgets}, versions: []}
---
{apiVersion: a.test/v1, kind: Widget, metadata: {name: a, annotations: {freshet.dev/wave: '-1'}}}
---
apiVersion: v1
kind: Secret
metadata: {name: a, namespace: shop, annotations: {freshet.dev/wave: '-2'}}
";
    let objects = freshet_manifest::read(text.as_bytes(), &freshet_manifest::Limits::default());
    let bundle = Bundle::new(objects.unwrap(), &owner("1"));
    let waves: Vec<_> = bundle.objects.iter().map(|it| it.directives.wave).collect();
    assert_eq!(waves, [-2, 3, -1, -1, -2]);
}

//! A claim on another Component's object counts only if the claimant could write the object.

use serde_json::{Value, json};

use crate::helm::chart;
use crate::helm_hooks::hook;
use crate::support::{World, archive_source, config_map, eventually, manifest};

const RBAC: &str = "rbac.authorization.k8s.io";

/// Gives the default account of `tenant` these verbs on the ConfigMaps of `namespace`.
async fn allow(world: &World, tenant: &str, namespace: &str, verbs: &[&str]) {
    let metadata = json!({"name": tenant, "namespace": namespace});
    let api = format!("{RBAC}/v1");
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}]);
    world
        .create(json!({"apiVersion": api, "kind": "Role", "metadata": metadata, "rules": rules}))
        .await;
    world
        .create(json!({
            "apiVersion": api,
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": tenant},
            "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": tenant}],
        }))
        .await;
    let account = format!("--as=system:serviceaccount:{tenant}:default");
    let code = i32::from(!verbs.contains(&"patch"));
    eventually("the role", async || {
        let can = async |verb| {
            let words = ["auth", "can-i", verb, "configmaps", "-n", namespace, &account];
            world.kube.kubectl(&words, "").await.unwrap().code
        };
        can("get").await == Some(0) && can("patch").await == Some(code)
    })
    .await;
}

fn map(namespace: &str, name: &str, annotations: &Value) -> Value {
    let mut map = config_map(name, "x");
    map["metadata"] = json!({"name": name, "namespace": namespace, "annotations": annotations});
    map
}

fn inline(objects: &[Value]) -> Value {
    json!({"source": {"inline": manifest(objects)}, "prune": {"maxPercent": 100}})
}

#[tokio::test]
async fn a_reader_keeps_no_object_from_being_deleted_and_no_delete_hook_from_running() {
    let world = World::new().await;
    let (shop, tenant) = (world.new_namespace("shop").await, world.new_namespace("reader").await);
    allow(&world, &tenant, &shop, &["get"]).await;
    let names = ["failing", "present", "later"];
    let drain = hook(config_map("drain", "x"), "pre-delete", 0, "");
    let objects = [&names.map(|name| config_map(name, "x"))[..], &[drain]].concat();
    let release = chart("1.0.0", &[("templates/all.yaml", &manifest(&objects))]);
    let mut spec = archive_source(&world.origin, release);
    (spec["targetNamespace"], spec["deletionPolicy"]) = (json!(shop), json!("Delete"));
    world.declare("owner", &spec).await;
    world.condition("owner", "Ready", "Ready").await;

    let claims = [
        map(&shop, "failing", &json!({})),
        map(&shop, "present", &json!({"freshet.dev/apply": "IfNotPresent"})),
        map(&shop, "later", &json!({"freshet.dev/wave": "1"})),
    ];
    let claimant = format!("{tenant}/app");
    world.declare(&claimant, &inline(&claims)).await;
    world.condition(&claimant, "Applied", "ApplyFailed").await;
    world.settle("owner").await;
    let requests = world.audit.requests().unwrap();
    assert!(!requests.iter().any(|it| it.contains("dryRun")), "{requests:?}");

    world.kube.delete(&world.component_path("owner")).await.unwrap();
    world.gone(&world.component_path("owner")).await;
    let left = world.kubectl(&format!("get configmaps -n {shop} -o name")).await;
    assert_eq!(left.trim(), "configmap/drain");
}

#[tokio::test]
async fn the_rights_that_count_are_those_at_the_time_of_the_deletion() {
    let world = World::new().await;
    let (shop, tenant) = (world.new_namespace("shop").await, world.new_namespace("heir").await);
    let plain = |name| map(&shop, name, &json!({}));
    world.declare("owner", &inline(&["a", "b", "stays"].map(plain))).await;
    world.condition("owner", "Ready", "Ready").await;
    let path = |name| world.path("configmaps", &format!("{shop}/{name}"));
    let uid = world.kube.get(&path("b")).await.unwrap()["metadata"]["uid"].take();

    allow(&world, &tenant, &shop, &["get", "patch"]).await;
    let claimant = format!("{tenant}/app");
    world.declare(&claimant, &inline(&["a", "b"].map(plain))).await;
    world.status_has(&claimant, "OwnedByAnother").await;

    allow(&world, &tenant, &shop, &["get"]).await;
    world.declare("owner", &inline(&["b", "stays"].map(plain))).await;
    world.gone(&path("a")).await;

    allow(&world, &tenant, &shop, &["get", "patch"]).await;
    world.declare("owner", &inline(&[plain("stays")])).await;
    let taken = |it: &Value| it["metadata"]["annotations"]["freshet.dev/owner"] == *claimant;
    assert_eq!(world.until(&path("b"), taken).await["metadata"]["uid"], uid);
}

#[tokio::test]
async fn a_claim_keeps_the_namespace_of_its_object_only_for_a_writer() {
    let world = World::new().await;
    let tenant = world.new_namespace("tenant").await;
    let places = [world.unique("read"), world.unique("written")];
    let namespaces = places.clone().map(|name| {
        let metadata = json!({"name": name, "annotations": {"freshet.dev/prune": "true"}});
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    });
    let stays = config_map("stays", "x");
    world
        .declare("owner", &inline(&[&namespaces[..], std::slice::from_ref(&stays)].concat()))
        .await;
    world.condition("owner", "Ready", "Ready").await;
    let maps = places.clone().map(|place| map(&place, "app", &json!({})));
    world.declare("third", &inline(&maps)).await;
    world.condition("third", "Ready", "Ready").await;
    allow(&world, &tenant, &places[0], &["get"]).await;
    allow(&world, &tenant, &places[1], &["get", "patch"]).await;
    let annotations = json!({"freshet.dev/apply": "IfNotPresent"});
    let claims = places.clone().map(|place| map(&place, "app", &annotations));
    let claimant = format!("{tenant}/app");
    world.declare(&claimant, &inline(&claims)).await;
    world.condition(&claimant, "Ready", "Ready").await;

    world.declare("owner", &inline(&[stays])).await;
    let [read, written] = places.map(|name| format!("/api/v1/namespaces/{name}"));
    world.until(&read, |it| it["metadata"]["deletionTimestamp"].is_string()).await;
    world.status_has("owner", "objects that must stay").await;
    assert!(world.kube.get(&written).await.unwrap()["metadata"]["deletionTimestamp"].is_null());
    let audit = world.settle("owner").await;
    world.annotate("owner", "note", "wakes the worker").await;
    world.refresh("third").await;
    let requests = audit.requests().unwrap();
    assert!(!requests.iter().any(|it| it.contains("dryRun")), "{requests:?}");
}

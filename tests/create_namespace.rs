//! `spec.createNamespace`.

use freshet_testbed::Audit;
use serde_json::{Value, json};

use crate::helm::chart;
use crate::helm_hooks::hook;
use crate::support::{World, archive_source, assert_has, config_map, manifest};
use crate::tenants::grant;

fn creating(namespace: &str, objects: &[Value]) -> Value {
    json!({"source": {"inline": manifest(objects)}, "targetNamespace": namespace, "createNamespace": true})
}

fn path_of(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}")
}

/// "verb code" of each request for a namespace, but not of those that Freshet reads at its start.
fn requests(audit: &Audit) -> Vec<String> {
    let entries = audit.entries().unwrap().into_iter();
    let entries = entries.filter(|it| {
        it.resource == "namespaces" && it.name != "kube-system" && !it.name.starts_with("world-")
    });
    entries.map(|entry| format!("{} {}", entry.verb, entry.code)).collect()
}

#[tokio::test]
async fn the_namespace_is_created_once_and_then_left_alone() {
    let mut world = World::new().await;
    let shop = world.unique("shop");
    let mut spec = creating(&shop, &[config_map("a", "one")]);
    spec["deletionPolicy"] = "Delete".into();
    let preview = world.freshet("diff -f -", &manifest(&[world.component("a", &spec)])).await;
    assert_eq!(preview.code, Some(1), "{preview:?}");
    assert_has(&preview.stdout, &format!("+ Namespace {shop}"));
    assert_has(&preview.stdout, &format!("+ ConfigMap {shop}/a"));

    let audit = world.audit.from_now();
    world.declare("a", &spec).await;
    world.condition("a", "Ready", "Ready").await;
    world.declare("b", &creating(&shop, &[config_map("b", "one")])).await;
    world.condition("b", "Ready", "Ready").await;
    let quiet = world.settle("b").await;
    assert_eq!(requests(&audit), ["get 404", "create 201", "get 200"]);
    assert_eq!(world.get("a").await["status"]["objects"], 1);
    let created = world.kube.get(&path_of(&shop)).await.unwrap();
    let preview = world.freshet("diff -f -", &manifest(&[world.component("a", &spec)])).await;
    assert_eq!(preview.code, Some(0), "{preview:?}");

    world.stack.reconciler.restart().await.unwrap();
    world.settle("a").await;
    world.kube.delete(&world.component_path("a")).await.unwrap();
    world.gone(&world.component_path("a")).await;
    world.settle("b").await;
    assert_eq!(requests(&quiet), [""; 0]);
    assert_eq!(world.kube.get(&path_of(&shop)).await.unwrap(), created);
}

#[tokio::test]
async fn the_field_mends_a_failing_component_and_a_deleted_namespace_returns() {
    let world = World::new().await;
    let shop = world.unique("shop");
    let mut spec = creating(&shop, &[config_map("app", "one")]);
    spec["createNamespace"] = false.into();
    world.declare("app", &spec).await;
    assert_has(world.condition("app", "Applied", "ApplyFailed").await, "not found");
    spec["createNamespace"] = true.into();
    world.declare("app", &spec).await;
    world.condition("app", "Ready", "Ready").await;
    assert_eq!(world.get("app").await["status"]["history"].as_array().unwrap().len(), 1);

    // No namespace controller runs here, so the test empties and finalizes the namespace.
    let map = world.path("configmaps", &format!("{shop}/app"));
    let before = world.kube.get(&path_of(&shop)).await.unwrap();
    world.kube.delete(&path_of(&shop)).await.unwrap();
    world.kube.delete(&map).await.unwrap();
    let mut ending = world.kube.get(&path_of(&shop)).await.unwrap();
    ending["spec"]["finalizers"] = json!([]);
    world.feed(&format!("replace --raw {}/finalize", path_of(&shop)), &ending.to_string()).await;
    world.until(&map, |map| map["data"]["value"] == "one").await;
    let after = world.kube.get(&path_of(&shop)).await.unwrap();
    assert_ne!(after["metadata"]["uid"], before["metadata"]["uid"]);
}

#[tokio::test]
async fn a_waiting_pre_hook_gets_the_namespace() {
    let world = World::new().await;
    let shop = world.unique("shop");
    let objects = [config_map("app", "one"), hook(config_map("first", "x"), "pre-install", 0, "")];
    let bytes = chart("1.0.0", &[("templates/all.yaml", &manifest(&objects))]);
    let mut spec = archive_source(&world.origin, bytes);
    spec["targetNamespace"] = shop.clone().into();
    world.declare("app", &spec).await;
    world.condition("app", "Applied", "HookWaiting").await;
    spec["createNamespace"] = true.into();
    world.declare("app", &spec).await;
    world.condition("app", "Ready", "Ready").await;
    assert_eq!(world.value(&format!("{shop}/first")).await, "x");
}

#[tokio::test]
async fn a_source_may_declare_the_namespace_from_the_start_or_later() {
    let world = World::new().await;
    for (name, is_declared_first) in [("early", true), ("late", false)] {
        let namespace = world.unique(name);
        if !is_declared_first {
            world.declare(name, &creating(&namespace, &[config_map("app", "one")])).await;
            world.condition(name, "Ready", "Ready").await;
        }
        let declared = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": {"team": "a"}}});
        world.declare(name, &creating(&namespace, &[declared, config_map("app", "one")])).await;
        world.until(&path_of(&namespace), |it| it["metadata"]["labels"]["team"] == "a").await;
        world.condition(name, "Ready", "Ready").await;
        let quiet = world.settle(name).await;
        world.settle(name).await;
        assert_eq!(quiet.managed_writes().unwrap(), [""; 0]);
    }
}

#[tokio::test]
async fn a_tenant_uses_a_namespace_that_exists_and_is_told_of_one_that_does_not() {
    let world = World::new().await;
    let tenant = world.new_namespace("tenant").await;
    let name = format!("{tenant}/app");
    let account = format!("system:serviceaccount:{tenant}:default");
    grant(&world, &tenant, "default", &["configmaps"]).await;
    let audit = world.audit.from_now();
    world.declare(&name, &creating(&tenant, &[config_map("app", "one")])).await;
    world.condition(&name, "Ready", "Ready").await;

    let absent = world.unique("absent");
    world.declare(&name, &creating(&absent, &[config_map("app", "one")])).await;
    let message = world.condition(&name, "Applied", "ApplyFailed").await;
    assert_has(&message, &format!("may not create the namespace {absent}"));

    let role = world.unique("maps");
    world.kubectl(&format!("create clusterrole {role} --verb=* --resource=configmaps")).await;
    world
        .kubectl(&format!("create clusterrolebinding {role} --clusterrole={role} --user={account}"))
        .await;
    let expected =
        format!("the namespace {absent} does not exist, and {account} may not create it");
    world.status_has(&name, &expected).await;
    assert!(!world.kube.exists(&path_of(&absent)).await.unwrap());
    let entries = audit.entries().unwrap();
    let mut asked = entries.iter().filter(|entry| entry.resource == "namespaces");
    assert!(asked.all(|entry| entry.impersonated.as_ref() == Some(&account)));
}

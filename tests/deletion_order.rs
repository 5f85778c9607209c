//! What a deletion waits for: a rollout, finalizers, and the Components that depend on another.

use serde_json::{Value, json};

use crate::support::{World, assert_has, config_map, crd, deployment, manifest};
use crate::waves::{declare, deployment_path, roll_out, writes};

fn using(settings: &str) -> [Value; 2] {
    let mut web = deployment("web");
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"configMapRef": {"name": settings}}]);
    [web, config_map(settings, "x")]
}

#[tokio::test]
async fn what_the_old_pods_need_stays_until_the_rollout_is_complete() {
    let mut world = World::new().await;
    let first = [&using("settings-1a1a")[..], &[config_map("unused", "x")]].concat();
    declare(&world, &first, &Value::Null).await;
    roll_out(&world, "web", 0).await;
    world.condition("app", "Ready", "Ready").await;

    world.applied("app", &world.origin.put("/app", manifest(&using("settings-2b2b")))).await;
    assert_has(world.condition("app", "Pruned", "InUse").await, "/settings-1a1a stays until");
    world.gone(&world.path("configmaps", "unused")).await;
    // The pods of both earlier templates may run, and a restart must still know that.
    world.applied("app", &world.origin.put("/app", manifest(&using("settings-3c3c")))).await;
    world.stack.reconciler.restart().await.unwrap();
    roll_out(&world, "web", 1).await;
    let old = world.path("configmaps", "settings-1a1a");
    let audit = world.settle("app").await;
    world.kube.patch(&old, "test", &json!({"data": {"value": "y"}})).await.unwrap();
    assert_has(world.get("app").await["status"]["summary"].to_string(), "is waiting for");
    assert_eq!(world.value("settings-2b2b").await, "x");

    roll_out(&world, "web", 0).await;
    world.condition("app", "Pruned", "Pruned").await;
    let mut deleted = writes(&audit);
    deleted.sort();
    assert_eq!(deleted, ["delete settings-1a1a", "delete settings-2b2b"]);
}

/// A custom resource with a finalizer, and its path. Its CRD belongs to no Component.
async fn database(world: &World) -> (Value, String) {
    let group = world.group();
    world.kube.apply(&crd(&group, "Database", "databases", "Namespaced")).await.unwrap();
    let metadata = json!({"name": "db", "finalizers": ["example.com/backup"]});
    let object =
        json!({"apiVersion": format!("{group}/v1"), "kind": "Database", "metadata": metadata});
    (object, format!("/apis/{group}/v1/namespaces/{}/databases/db", world.namespace))
}

async fn finalize(world: &World, path: &str) {
    world.until(path, |it| it["metadata"]["deletionTimestamp"].is_string()).await;
    world.kube.patch(path, "test", &json!({"metadata": {"finalizers": null}})).await.unwrap();
}

#[tokio::test]
async fn an_operator_is_pruned_after_the_finalizers_of_its_custom_resources() {
    let mut world = World::new().await;
    let (database, path) = database(&world).await;
    let mut objects = vec![config_map("app", "one"), database, deployment("operator")];
    objects.extend((0..6).map(|n| config_map(&format!("settings-{n}"), "x")));
    declare(&world, &objects, &Value::Null).await;
    world.delivers("app", "one").await;

    // One approval covers all turns of the deletion.
    world.origin.put("/app", manifest(&objects[..1]));
    world.condition("app", "Pruned", "Held").await;
    let audit = world.audit.from_now();
    world.approve_prune("app").await;
    assert_has(world.condition("app", "Pruned", "Finalizing").await, "/db: example.com/backup");
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    assert_eq!(writes(&audit), ["delete db"]);

    roll_out(&world, "operator", 0).await;
    finalize(&world, &path).await;
    world.condition("app", "Pruned", "Pruned").await;
    assert_eq!(writes(&audit)[..2], ["delete db", "delete operator"]);
    assert_eq!(writes(&audit).len(), 8, "no deletion was refused");
}

#[tokio::test]
async fn a_deletion_goes_on_once_finalizers_have_had_the_timeout() {
    let world = World::new().await;
    let (database, path) = database(&world).await;
    let objects = [config_map("app", "one"), database, deployment("operator")];
    declare(&world, &objects, &json!({"deletionPolicy": "Delete", "timeout": "3s"})).await;
    world.delivers("app", "one").await;
    world.kube.delete(&world.component_path("app")).await.unwrap();
    world.gone(&world.component_path("app")).await;
    assert!(!world.kube.exists(&deployment_path(&world, "operator")).await.unwrap());
    assert!(world.kube.exists(&path).await.unwrap());
    world.trace_of_event("app", "Warning DeletionOverdue: these finalizers did not end").await;
}

#[tokio::test]
async fn of_components_that_are_deleted_together_the_dependents_go_first() {
    let mut world = World::new().await;
    let (database, path) = database(&world).await;
    let account =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "operator"}});
    let on_map = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "base"}]);
    for (name, object, depends_on) in [
        ("base", config_map("base", "x"), json!([])),
        ("operator", account, on_map),
        ("data", database, json!([{"name": "operator"}])),
    ] {
        let source = json!({"inline": manifest(&[object])});
        let spec = json!({"source": source, "deletionPolicy": "Delete", "dependsOn": depends_on});
        world.declare(name, &spec).await;
    }
    world.condition("data", "Ready", "Ready").await;

    let audit = world.audit.from_now();
    world.kubectl("delete --wait=false components base operator data").await;
    assert_has(world.condition("data", "Ready", "Finalizing").await, "example.com/backup");
    world.stack.reconciler.restart().await.unwrap();
    for (name, dependent) in [("base", "/operator"), ("operator", "/data")] {
        let waits =
            |it: &Value| it["status"]["summary"].as_str().is_some_and(|it| it.ends_with(dependent));
        world.until(&world.component_path(name), waits).await;
    }
    finalize(&world, &path).await;
    world.gone(&world.component_path("base")).await;
    assert_eq!(writes(&audit), ["delete db", "delete operator", "delete base"]);
}

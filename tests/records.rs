//! What Freshet keeps in the cluster about each Component.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::support::{World, app, assert_has, config_map, eventually, manifest, noise};

async fn records(world: &World) -> Vec<String> {
    let list = world.kube.get(&world.path("secrets", "")).await.unwrap();
    list["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["metadata"]["name"].as_str().unwrap().into())
        .collect()
}

async fn root(world: &World, name: &str) -> String {
    world.path(
        "secrets",
        &format!("freshet-{}", world.get(name).await["metadata"]["uid"].as_str().unwrap()),
    )
}

async fn header(world: &World) -> Value {
    let stored = world.kube.get(&root(world, "app").await).await.unwrap();
    let json = BASE64_STANDARD.decode(stored["data"]["record.json"].as_str().unwrap()).unwrap();
    serde_json::from_slice(&json).unwrap()
}

/// Edits `record.json` while the reconciler is down.
async fn rewrite(world: &mut World, edit: impl FnOnce(&mut Value)) {
    world.stack.reconciler.process.kill();
    let path = root(world, "app").await;
    let mut header = header(world).await;
    edit(&mut header);
    world
        .kube
        .patch(&path, "test", &json!({"stringData": {"record.json": header.to_string()}}))
        .await
        .unwrap();
    world.stack.reconciler.restart().await.unwrap();
}

#[tokio::test]
async fn old_content_goes_and_so_does_the_record_but_not_the_objects() {
    let mut world = World::new().await;
    world.install("app", "1s", app(&noise(100_000))).await;
    let first = records(&world).await;
    for _ in 0..10 {
        let digest = world.origin.put("/app", app(&noise(100_000)));
        world.invalidate("app").await;
        world.applied("app", &digest).await;
    }
    // The root, and the bytes of each revision of the history.
    let later = records(&world).await;
    assert!(
        first.len() == 2 && later.len() == 11 && first[0] == later[0] && !later.contains(&first[1]),
        "{first:?} {later:?}"
    );

    world.install("unseen", "1h", manifest(&[config_map("unseen", "x")])).await;
    world.kube.delete(&world.component_path("app")).await.unwrap();
    eventually("one record to go", async || records(&world).await.len() == 1).await;
    world.stack.reconciler.process.kill();
    world.kube.delete(&world.component_path("unseen")).await.unwrap();
    world.stack.reconciler.restart().await.unwrap();
    eventually("the other to go", async || records(&world).await.is_empty()).await;
    assert!(world.value("unseen").await == "x" && !world.value("app").await.is_empty());
}

#[tokio::test]
async fn a_component_that_only_leaves_the_selector_keeps_its_record() {
    let world = World::new().await;
    let digest = world.install("app", "1h", app("one")).await;
    let audit = world.settle("app").await;
    let label = |value: &str| json!({"metadata": {"labels": {"world": value}}});

    world.kube.patch(&world.component_path("app"), "test", &label("none")).await.unwrap();
    eventually("a look at the Component", async || !audit.requests().unwrap().is_empty()).await;
    world.kube.patch(&world.component_path("app"), "test", &label(&world.namespace)).await.unwrap();

    assert_eq!(world.refresh("app").await["status"]["appliedRevision"]["digest"], *digest);
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_record_of_a_later_format_is_left_alone_and_nothing_is_applied() {
    let mut world = World::new().await;
    world.install("app", "1s", app("one")).await;
    rewrite(&mut world, |header| header["format"] = 2.into()).await;
    let digest = world.origin.put("/app", app("two"));

    assert_has(world.condition("app", "Applied", "RecordUnreadable").await, "has format 2");
    world.refresh("app").await;
    assert_eq!(world.value("app").await, "one");

    world.kube.delete(&root(&world, "app").await).await.unwrap();
    world.applied("app", &digest).await;
}

#[tokio::test]
async fn an_inventory_of_another_cluster_is_not_believed() {
    let mut world = World::new().await;
    world.install("app", "1h", app("one")).await;
    let audit = world.settle("app").await;
    rewrite(&mut world, |header| header["cluster"] = "another".into()).await;
    world.settle("app").await;
    assert!(audit.managed_writes().unwrap().contains(&"configmaps/app".into()));
}

#[tokio::test]
async fn a_record_that_is_deleted_under_a_running_reconciler_is_made_again() {
    let world = World::new().await;
    world.install("app", "1s", app("one")).await;
    let (path, audit) = (root(&world, "app").await, world.settle("app").await);
    let before = world.kube.get(&path).await.unwrap();
    world.kube.delete(&path).await.unwrap();
    world.until(&path, |again| again["data"] == before["data"]).await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_forged_status_is_put_right_and_moves_nothing() {
    let world = World::new().await;
    let digest = world.install("app", "1h", app("one")).await;
    let audit = world.settle("app").await;
    let forged = json!({"status": {"appliedRevision": {"digest": "sha256:forged"}}});
    world
        .kube
        .patch(&format!("{}/status", world.component_path("app")), "test", &forged)
        .await
        .unwrap();
    world.applied("app", &digest).await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
}

#[tokio::test]
async fn nothing_is_applied_without_a_record_and_trying_ends_with_the_offer() {
    let world = World::new().await;
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": {"hard": {"secrets": "0"}}});
    world.create(quota).await;
    // With no controller to count, the quota is enforced only once it has a status.
    let counted = json!({"status": {"hard": {"secrets": "0"}, "used": {"secrets": "0"}}});
    let status = format!("{}/status", world.path("resourcequotas", "none"));
    world.kube.patch(&status, "test", &counted).await.unwrap();
    let probe = ["-n", &world.namespace, "create", "secret", "generic", "a", "--dry-run=server"];
    eventually("the quota", async || world.kube.kubectl(&probe, "").await.unwrap().code != Some(0))
        .await;
    world.origin.put("/app", app("one"));
    world.declare("app", &world.http("/app", "1s")).await;
    world.condition("app", "Applied", "RecordUnavailable").await;

    world.declare("app", &world.http("/gone", "1s")).await;
    world.condition("app", "Applied", "NoRevision").await;
    let audit = world.settle("app").await;
    world.origin.next_requests("/gone", 1).await.unwrap();
    assert_eq!(audit.requests().unwrap(), [""; 0]);
    assert!(!world.kube.exists(&world.path("configmaps", "app")).await.unwrap());
}

#[tokio::test]
async fn an_inventory_that_fills_several_secrets_outlasts_a_restart() {
    let plane = crate::support::new_plane().await;
    let mut world = World::on(&plane, crate::support::Flags::default()).await;
    // Long names that do not compress fill the inventory with few objects. Objects are written in
    // order of name, so that each milestone is one.
    let noisy = |n| format!("{n:04}{}", noise(248).to_lowercase().replace(['+', '/'], "x"));
    let names: Vec<_> = (0..5000).map(noisy).collect();
    let maps: Vec<_> = names.iter().map(|name| config_map(name, "x")).collect();
    let digest = world.origin.put("/app", manifest(&maps));
    world.declare("app", &world.http("/app", "1s")).await;
    for milestone in names.iter().skip(999).step_by(1000) {
        world.until(&world.path("configmaps", milestone), |_| true).await;
    }
    world.applied("app", &digest).await;
    let audit = world.settle("app").await;
    let parts = header(&world).await["parts"]["inventory"]["count"].as_u64();
    assert!(parts > Some(1), "the inventory has {parts:?} parts");

    world.stack.reconciler.restart().await.unwrap();
    world.origin.put("/app", manifest(&maps[1..]));
    world.gone(&world.path("configmaps", &names[0])).await;
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [format!("configmaps/{}", names[0])]);
}

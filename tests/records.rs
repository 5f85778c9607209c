//! What Freshet keeps in the cluster about each Component.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::helm::{chart, showing};
use crate::support::{
    World, app, archive_source, assert_has, config_map, eventually, manifest, noise,
};

pub async fn records(world: &World) -> Vec<String> {
    let list = world.kube.get(&world.path("secrets", "")).await.unwrap();
    list["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["metadata"]["name"].as_str().unwrap().into())
        .collect()
}

pub async fn root(world: &World, name: &str) -> String {
    world.path(
        "secrets",
        &format!("freshet-{}", world.get(name).await["metadata"]["uid"].as_str().unwrap()),
    )
}

/// The Secrets that a backup of the records has.
pub async fn backup(world: &World) -> Vec<Value> {
    let path = world.path("secrets", "") + "?labelSelector=freshet.dev/record-of";
    serde_json::from_value(world.kube.get(&path).await.unwrap()["items"].take()).unwrap()
}

/// The bytes of the data of all records.
pub async fn stored_bytes(world: &World) -> usize {
    let secrets = backup(world).await;
    let data = secrets.iter().flat_map(|it| it["data"].as_object().unwrap().values());
    let size = |text: &str| text.trim_end_matches('=').len() * 3 / 4;
    data.map(|it| size(it.as_str().unwrap())).sum()
}

async fn header(world: &World) -> Value {
    header_of(world, "app").await
}

pub async fn header_of(world: &World, name: &str) -> Value {
    let stored = world.kube.get(&root(world, name).await).await.unwrap();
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
async fn large_values_are_upgraded_and_rolled_back_and_the_history_has_them_once() {
    let mut world = World::new().await;
    let mut from = Vec::new();
    for n in 0..5 {
        let values = format!("file{n}: {}", noise(110 << 10));
        world.secret(&format!("values{n}"), &json!({"values.yaml": values})).await;
        from.push(json!({"secretRef": {"name": format!("values{n}"), "key": "values.yaml"}}));
    }
    let template = showing(r#"printf "%s %d" .Values.word (len .Values.file4)"#);
    let mut spec =
        archive_source(&world.origin, chart("1.0.0", &[("templates/a.yaml", &template)]));
    let mut sizes = Vec::new();
    for word in ["one", "two", "three"] {
        spec["helmRelease"] = json!({"valuesFrom": from, "values": {"word": word}});
        world.declare("app", &spec).await;
        world.delivers("app", &format!("{word} 112640")).await;
        sizes.push(stored_bytes(&world).await);
    }
    assert!(sizes[2] < sizes[0] + (16 << 10), "{sizes:?}");
    assert_eq!(header(&world).await["format"], 2);

    let audit = world.settle("app").await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    assert!(!audit.entries().unwrap().iter().any(|it| it.is_write() && it.resource == "secrets"));
    world.says(0, "rollback app --to 1 --wait").await;
    assert_eq!(world.value("app").await, "one 112640");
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
    crate::unwritable_records::fill_secret_quota(&world).await;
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

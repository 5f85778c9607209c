//! Records that are deleted while their Components stay.

use serde_json::json;

use crate::helm::{chart, showing};
use crate::helm_hooks::hook;
use crate::restores::{back_up, destroy, restore, rolled_back};
use crate::support::{
    Flags, World, app, archive_source, assert_has, condition, config_map, eventually, manifest,
    noise,
};

async fn lose_records(world: &mut World) -> freshet_testbed::Backup {
    world.stack.reconciler.process.kill();
    let backup = back_up(world).await;
    destroy(world, &backup, &["Secret"]).await;
    backup
}

#[tokio::test]
async fn a_rollback_waits_for_its_record_or_for_a_person() {
    let mut world = World::new().await;
    let one = rolled_back(&world).await;
    let two = world.get("app").await["status"]["rejectedRevision"]["digest"].take();
    let backup = lose_records(&mut world).await;
    // An approval from before the loss ends nothing.
    world.annotate("app", "freshet.dev/approve", &one).await;
    let audit = world.audit.from_now();
    world.stack.reconciler.restart().await.unwrap();
    assert_has(world.condition("app", "Applied", "RecordLost").await, "the rollback from");
    world.condition("app", "Drifted", "NotChecked").await;
    world.trace_of_event("app", "Warning RecordLost").await;
    restore(&world, &backup, "Secret").await;
    world.applied("app", &one).await;

    lose_records(&mut world).await;
    world.annotate("app", "freshet.dev/approve", two.as_str().unwrap()).await;
    for _ in 0..2 {
        world.stack.reconciler.restart().await.unwrap();
        world.condition("app", "Applied", "RecordLost").await;
        world.settle("app").await;
    }
    assert_eq!(condition(&world.get("app").await, "Ready")["status"], "False");
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);

    assert_has(world.says(0, "approve app --wait").await, "without the lost record");
    assert_eq!(world.value("app").await, "two");
    world
        .trace_of_event("app", &format!("these are left: ConfigMap {}/extra", world.namespace))
        .await;
    assert!(world.kube.exists(&world.path("configmaps", "extra")).await.unwrap());
}

#[tokio::test]
async fn without_a_hold_a_chart_goes_on_as_an_upgrade_and_a_deleted_component_says_what_it_leaves()
{
    let mut world = World::new().await;
    let installs =
        manifest(&[hook(config_map("installs", "x"), "pre-install", 0, "hook-succeeded")]);
    let files = [("templates/app.yaml", &*showing("`one`")), ("templates/hook.yaml", &installs)];
    world.declare("app", &archive_source(&world.origin, chart("1.0.0", &files))).await;
    let digest = world.origin.put("/other", manifest(&[config_map("other", "x")]));
    let mut spec = world.http("/other", "1h");
    spec["deletionPolicy"] = "Delete".into();
    world.declare("other", &spec).await;
    world.applied("other", &digest).await;
    world.delivers("app", "one").await;
    let audit = world.settle("app").await;

    lose_records(&mut world).await;
    world.kube.delete(&world.component_path("other")).await.unwrap();
    world.stack.reconciler.restart().await.unwrap();
    world.trace_of_event("other", "Warning Orphaned: the Component's objects are left").await;
    world.gone(&world.component_path("other")).await;
    world.trace_of_event("app", "No hold or rollback was in force").await;
    world.settle("app").await;
    world.condition("app", "Ready", "Ready").await;
    assert!(audit.entries().unwrap().iter().all(|it| it.name != "installs" && it.verb != "delete"));
    assert_eq!(world.value("other").await, "x");
}

#[tokio::test]
async fn a_record_from_before_a_rollback_does_not_end_it() {
    let mut world = World::new().await;
    world
        .install("app", "1s", manifest(&[config_map("app", "one"), config_map("extra", "x")]))
        .await;
    world.applied("app", &world.origin.put("/app", app("two"))).await;
    world.settle("app").await;
    let older = back_up(&world).await;
    world.says(0, "rollback app --wait").await;
    let audit = world.settle("app").await;
    lose_records(&mut world).await;
    restore(&world, &older, "Secret").await;
    world.stack.reconciler.restart().await.unwrap();
    assert_has(world.condition("app", "Applied", "RecordLost").await, "from before the rollback");
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
}

#[tokio::test]
async fn an_older_record_takes_no_object_back() {
    let mut world = World::new().await;
    world.install("app", "1s", app("one")).await;
    world.settle("app").await;
    let older = back_up(&world).await;
    world.applied("app", &world.origin.put("/app", app("two"))).await;
    let audit = world.settle("app").await;
    lose_records(&mut world).await;
    restore(&world, &older, "Secret").await;
    world.stack.reconciler.restart().await.unwrap();
    assert_has(world.condition("app", "Applied", "RecordLost").await, "from before the revision");
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    world.says(0, "approve app --wait").await;
    assert_eq!(world.value("app").await, "two");
}

#[tokio::test]
async fn a_running_reconciler_writes_the_record_again_when_its_namespace_is_deleted() {
    let other = format!("apps-{}", rand::random::<u32>());
    let flags = [&*format!("--trusted-namespaces={other}")];
    let mut world = World::with(Flags { reconciler: &flags, ..Flags::default() }).await;
    world.kubectl(&format!("create namespace {other}")).await;
    let name = format!("{other}/app");
    let first = noise(200_000);
    let one = world.origin.put("/app", app(&first));
    world.declare(&name, &world.http("/app", "1s")).await;
    world.applied(&name, &one).await;
    world.applied(&name, &world.origin.put("/app", app(&noise(200_000)))).await;
    let audit = world.settle(&name).await;
    let secrets = world.path("secrets", "");
    let count = |list: &serde_json::Value| list["items"].as_array().unwrap().len();

    // As the namespace controller would: the Secrets go, and then the namespace.
    let namespace = format!("/api/v1/namespaces/{}", world.namespace);
    world.kube.delete(&namespace).await.unwrap();
    let probe = ["-n", &world.namespace, "create", "secret", "generic", "a", "--dry-run=server"];
    eventually("the refusal", async || {
        world.kube.kubectl(&probe, "").await.unwrap().code != Some(0)
    })
    .await;
    world.kube.delete(&secrets).await.unwrap();
    world.condition(&name, "Applied", "RecordUnavailable").await;
    let empty = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": world.namespace}, "spec": {"finalizers": []}});
    let finalize = ["replace", "--raw", &format!("{namespace}/finalize"), "-f", "-"];
    assert_eq!(world.kube.kubectl(&finalize, &empty.to_string()).await.unwrap().code, Some(0));
    world.refresh(&name).await;
    world.condition(&name, "Applied", "Applied").await;
    assert!(count(&world.kube.get(&secrets).await.unwrap()) >= 3);
    assert!(audit.managed_writes().unwrap().iter().all(|it| it.starts_with("namespaces/")));

    world.stack.redis.command(&["FLUSHALL"]).await.unwrap();
    world.stack.reconciler.restart().await.unwrap();
    world.annotate(&name, "freshet.dev/rollback-to", "previous").await;
    world.applied(&name, &one).await;
    assert!(world.value(&name).await == first);
}

//! Leaders and shards.

use freshet_testbed::{Fleet, Reply, Topology};
use serde_json::{Value, json};

use crate::support::{
    Flags, World, app, config_map, eventually, hooked, manifest, metric, shared_plane,
};

async fn led(duration: &str) -> World<Fleet> {
    let flags =
        Flags { reconciler: &[&format!("--lease-duration={duration}")], ..Flags::default() };
    let world = World::replicated(Topology::Alone, flags).await;
    world.install("app", "1s", app("one")).await;
    world
}

async fn leads(world: &World<Fleet>, index: usize, expected: bool) {
    let service = &world.stack.reconcilers[index].service;
    eventually("the leader's change", async || {
        metric(service, r#"freshet_leader{shard=""}"#).await == Some(u8::from(expected).into())
    })
    .await;
}

#[tokio::test]
async fn only_the_leader_writes_and_one_that_shuts_down_hands_over_at_once() {
    // Nothing here could wait for this Lease to run out.
    let mut world = led("1h").await;
    world.kubectl("delete configmap app").await;
    world.trace_of_event("app", "Repaired").await;
    assert!(world.stack.audits[1].entries().unwrap().iter().all(|it| !it.is_write()));

    world.audit = world.stack.audits[1].from_now();
    assert!(world.stack.reconcilers[0].service.process.terminate().await.unwrap().success());
    world.settle("app").await;
    assert_eq!(world.audit.managed_writes().unwrap(), [""; 0]);
    world.applied("app", &world.origin.put("/app", app("two"))).await;
}

#[tokio::test]
async fn a_leader_that_dies_or_is_cut_off_is_replaced_and_may_lead_again() {
    let mut world = led("6s").await;
    let first = world.stack.leader().await.unwrap();
    world.stack.reconcilers[first].link.partition();
    world.applied("app", &world.origin.put("/app", app("two"))).await;
    leads(&world, first, false).await;

    world.stack.reconcilers[first].link.cut();
    world.kubectl("delete leases --all").await;
    world.stack.reconcilers[1 - first].service.process.kill();
    world.applied("app", &world.origin.put("/app", app("three"))).await;
    leads(&world, first, true).await;
    assert!(!world.invalidate("app").await.changed);
}

#[tokio::test]
async fn a_frozen_leader_sends_nothing_more_when_it_wakes() {
    let world = led("6s").await;
    let first = world.stack.leader().await.unwrap();
    let frozen = &world.stack.reconcilers[first].service.process;
    // Each write waits at the webhook, so most of the revision is unsent when it freezes.
    let hook = world.webhook("Validating", 2, |_| Reply::never()).await;
    let release = |value: &str| {
        manifest(
            &(0..100).map(|n| hooked(config_map(&format!("map{n}"), value))).collect::<Vec<_>>(),
        )
    };
    let asked = hook.log("/hook").len();
    world.origin.put("/app", release("old"));
    eventually("the first write", async || hook.log("/hook").len() > asked).await;
    frozen.signal("STOP").unwrap();

    world.kubectl(&format!("delete validatingwebhookconfiguration {}", world.namespace)).await;
    world.applied("app", &world.origin.put("/app", release("new"))).await;
    let late = world.stack.audits[first].from_now();
    frozen.signal("CONT").unwrap();
    leads(&world, first, false).await;
    world.refresh("app").await;
    // Only those that it had handed to a connection can still go out.
    assert!(late.managed_writes().unwrap().len() <= 16);
    let is_new = |list: &Value| {
        list["items"].as_array().unwrap().iter().filter(|it| it["data"]["value"] == "new").count()
            == 100
    };
    world.until(&world.path("configmaps", ""), is_new).await;
}

#[tokio::test]
async fn a_late_write_under_freshets_own_name_is_repaired() {
    let world = World::new().await;
    world.install("app", "1h", app("new")).await;
    let mut late = world.kube.get(&world.path("configmaps", "app")).await.unwrap();
    late["metadata"]
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !matches!(&**key, "managedFields" | "resourceVersion"));
    late["data"]["value"] = "old".into();
    world.feed("apply --server-side --field-manager=freshet", &late.to_string()).await;
    world.trace_of_event("app", "Repaired").await;
    assert_eq!(world.value("app").await, "new");
}

#[tokio::test]
async fn each_shard_has_its_own_components_and_its_own_lease() {
    let flags = Flags { reconciler: &["--leader-elect"], ..Flags::default() };
    let (world, user) = (World::with(flags).await, shared_plane().await.new_user().unwrap());
    let _blue = world.start_reconciler(flags, &user, &["--shard=blue"]).await;

    world.install("app", "1s", app("one")).await;
    let digest = world.origin.put("/other", manifest(&[config_map("other", "x")]));
    let mut other = world.component("other", &world.http("/other", "1s"));
    other["metadata"]["labels"]["freshet.dev/shard"] = json!("blue");
    world.create(other).await;
    world.applied("other", &digest).await;
    assert_eq!(
        [&world.audit, &user.audit].map(|it| it.managed_writes().unwrap()),
        [["configmaps/app"], ["configmaps/other"]]
    );
    let leases = world.kubectl("get leases -o name").await;
    assert!(
        leases.lines().count() == 2 && leases.contains("/freshet-reconciler-blue-"),
        "{leases}"
    );

    // A Component that changes its shard keeps its record, so only what is new is written.
    world.kubectl("label component app freshet.dev/shard=blue").await;
    world.refresh("app").await;
    world.applied("app", &world.origin.put("/app", app("two"))).await;
    assert_eq!(user.audit.managed_writes().unwrap(), ["configmaps/other", "configmaps/app"]);
    assert_eq!(world.get("app").await["status"]["history"][0]["revision"], 2);
}

//! `revision.follow`.

use serde_json::{Value, json};

use crate::support::{World, app, assert_has, config_map, manifest, tgz};
use crate::tenants::grant;

/// A source with a folder for each stage. Both use a base, and a file that is fetched from `/remote`.
fn stages(world: &World, base: &str, production: &str) -> Vec<u8> {
    let remote = world.origin.url("/remote");
    let overlay =
        |stage| format!("namePrefix: {stage}-\nresources: [../base, own.yaml, '{remote}']\n");
    tgz(&[
        ("base/kustomization.yaml", "resources: [app.yaml]\n"),
        ("base/app.yaml", &app(base)),
        ("staging/kustomization.yaml", &overlay("staging")),
        ("staging/own.yaml", &manifest(&[config_map("own", "x")])),
        ("production/kustomization.yaml", &overlay("production")),
        ("production/own.yaml", &manifest(&[config_map("own", production)])),
    ])
}

fn publish(world: &World, base: &str, production: &str) {
    world.origin.put("/shop.tgz", stages(world, base, production));
}

fn spec(world: &World, stage: &str, revision: Value) -> Value {
    let mut spec = world.http("/shop.tgz", "1s");
    (spec["path"], spec["revision"]) = (stage.into(), revision);
    spec
}

fn follow(healthy_for: &str) -> Value {
    json!({"follow": {"component": "staging", "healthyFor": healthy_for}})
}

async fn has(world: &World, name: &str, value: &str) {
    world.until(&world.path("configmaps", name), |map| map["data"]["value"] == value).await;
}

async fn installed() -> World {
    let world = World::new().await;
    world.origin.put("/remote", manifest(&[config_map("remote", "one")]));
    publish(&world, "one", "one");
    world.declare("staging", &spec(&world, "staging", json!({}))).await;
    world.declare("production", &spec(&world, "production", follow("1s"))).await;
    world.condition("production", "Ready", "Ready").await;
    world
}

#[tokio::test]
async fn the_earned_bytes_are_applied_though_the_origin_and_redis_have_lost_them() {
    let mut world = installed().await;
    let mut waits = follow("1s");
    waits["policy"] = "Approve".into();
    world.declare("production", &spec(&world, "production", waits)).await;
    world.origin.put("/remote", manifest(&[config_map("remote", "two")]));
    has(&world, "staging-remote", "two").await;
    publish(&world, "two", "two");
    has(&world, "staging-app", "two").await;
    let digest = world.refresh("staging").await["status"]["appliedRevision"]["digest"].take();
    let is_earned = |it: &Value| {
        it["status"]["pendingRevision"]["digest"] == digest
            && it["status"].to_string().contains("AwaitingApproval")
    };
    world.until(&world.component_path("production"), is_earned).await;

    // The next revision never becomes healthy.
    let never = [config_map("remote", "three"), crate::support::deployment("never")];
    world.origin.put("/remote", manifest(&never));
    has(&world, "staging-remote", "three").await;
    publish(&world, "three", "three");
    has(&world, "staging-app", "three").await;
    world.stack.reconciler.process.kill();
    world.stack.redis.command(&["FLUSHALL"]).await.unwrap();
    world.stack.reconciler.restart().await.unwrap();

    world.says(0, "approve production").await;
    for name in ["app", "own", "remote"] {
        has(&world, &format!("production-{name}"), "two").await;
    }
    let message = world.condition("production", "UpToDate", "AwaitingPromotion").await;
    assert_has(message, "awaits promotion from staging");
}

#[tokio::test]
async fn a_waiting_follower_is_silent_and_never_gets_what_was_rolled_back() {
    let mut world = installed().await;
    // The leader has nothing to say about a file that only the follower reads.
    publish(&world, "one", "two");
    has(&world, "production-own", "two").await;

    world.declare("production", &spec(&world, "production", follow("1h"))).await;
    publish(&world, "two", "two");
    let waiting = world.status_has("production", "must stay healthy until").await;
    world.settle("staging").await;
    let audit = world.settle("production").await;
    world.origin.next_requests("/shop.tgz", 3).await.unwrap();
    assert_eq!(audit.requests().unwrap(), [""; 0]);
    world.stack.reconciler.restart().await.unwrap();
    world.origin.next_requests("/shop.tgz", 3).await.unwrap();
    assert!(audit.entries().unwrap().iter().all(|it| !it.is_write()), "{:?}", audit.requests());
    assert_eq!(
        world.get("production").await["status"]["candidates"],
        waiting["status"]["candidates"]
    );

    world.says(0, "rollback staging --wait").await;
    world.declare("production", &spec(&world, "production", follow("0s"))).await;
    world.status_has("production", "has rolled back from it").await;
    world.settle("production").await;
    assert_eq!(
        [world.value("production-app").await, world.value("production-own").await],
        ["one", "two"]
    );
}

#[tokio::test]
async fn a_new_follower_gets_what_the_other_runs_and_not_what_the_source_has() {
    let world = installed().await;
    world.declare("staging", &spec(&world, "staging", json!({"policy": "Approve"}))).await;
    world.condition("staging", "Ready", "Ready").await;
    world.origin.put("/remote", manifest(&[config_map("remote", "two")]));
    publish(&world, "two", "two");
    world.refresh("staging").await;
    let mut late = spec(&world, "production", follow("0s"));
    let elsewhere = world.new_namespace("elsewhere").await;
    late["targetNamespace"] = elsewhere.clone().into();
    world.declare("late", &late).await;
    world.condition("late", "Ready", "Ready").await;
    for name in ["app", "own", "remote"] {
        assert_eq!(world.value(&format!("{elsewhere}/production-{name}")).await, "one");
    }
}

#[tokio::test]
async fn a_circle_a_missing_component_and_another_source_are_named() {
    let world = World::new().await;
    let following = |path: &str, other: &str| {
        let mut spec = world.http(path, "1h");
        spec["revision"] = json!({"follow": {"component": other}});
        spec
    };
    world.origin.put("/a", manifest(&[config_map("a", "x")]));
    world.declare("a", &following("/a", "b")).await;
    assert_has(world.condition("a", "Ready", "AwaitingPromotion").await, "does not exist");
    world.declare("b", &following("/a", "c")).await;
    world.declare("c", &following("/a", "a")).await;
    for name in ["a", "b", "c"] {
        world.condition(name, "Ready", "PromotionCycle").await;
    }
    world.install("b", "1h", app("other")).await;
    world.status_has("a", "both must name the same source").await;
    assert!(!world.kube.exists(&world.path("configmaps", "a")).await.unwrap());
    world.declare("b", &following("/b", "nosuch")).await;
    world.status_has("b", "it follows nosuch, which does not exist").await;
}

#[tokio::test]
async fn a_tenant_follows_only_what_it_may_read() {
    let world = World::new().await;
    world.install("staging", "1s", app("one")).await;
    let tenant = world.new_namespace("tenant").await;
    grant(&world, &tenant, "default", &["configmaps"]).await;
    let (name, mut spec) = (format!("{tenant}/production"), world.http("/staging", "1m"));
    spec["revision"] = json!({"follow": {"component": "staging", "namespace": world.namespace}});
    world.declare(&name, &spec).await;
    assert_has(world.condition(&name, "Ready", "Forbidden").await, "cannot read Component");
    assert!(!world.kube.exists(&world.path("configmaps", &format!("{tenant}/app"))).await.unwrap());

    world.kubectl("create role reader --verb=get --resource=components.freshet.dev").await;
    world
        .kubectl(&format!(
            "create rolebinding reader --role=reader --serviceaccount={tenant}:default"
        ))
        .await;
    has(&world, &format!("{tenant}/app"), "one").await;
}

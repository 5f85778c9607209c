//! `revision.pin`.

use serde_json::{Value, json};

use crate::support::{World, app, assert_has, config_map, manifest};

fn pinned(world: &World, path: &str, digest: &str) -> Value {
    let mut spec = world.http(path, "1s");
    spec["revision"] = json!({"pin": digest});
    spec
}

#[tokio::test]
async fn a_pin_comes_from_the_cache_once_the_origin_has_moved_on_and_then_outlasts_it() {
    let mut world = World::new().await;
    let (one, mut suspended) = (world.origin.put("/app", app("one")), world.http("/app", "1s"));
    suspended["suspend"] = true.into();
    world.declare("app", &suspended).await;
    world.condition("app", "Fetched", "Fetched").await;
    let two = world.origin.put("/app", app("two"));
    world.invalidate("app").await;

    world.declare("app", &pinned(&world, "/app", &one)).await;
    world.applied("app", &one).await;
    assert_has(world.condition("app", "UpToDate", "Pinned").await, &two[..19]);
    assert_has(
        world.says(1, "invalidate app --wait").await,
        "pinned by spec.revision.pin; the source has",
    );

    world.stack.redis.command(&["FLUSHALL"]).await.unwrap();
    world.kubectl("delete configmap app").await;
    world.stack.reconciler.restart().await.unwrap();
    world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == "one").await;
    world.declare("app", &world.http("/app", "1s")).await;
    world.applied("app", &two).await;
}

#[tokio::test]
async fn a_pin_that_the_source_never_had_is_said_and_touches_nothing_until_it_comes() {
    let world = World::new().await;
    world.install("app", "1s", app("one")).await;
    // The cache has these bytes, but of another source.
    let text = manifest(&[config_map("theirs", "x")]);
    let theirs = world.install("other", "1s", text.clone()).await;
    world.kube.delete(&world.component_path("other")).await.unwrap();
    let audit = world.settle("app").await;

    world.declare("app", &pinned(&world, "/app", &theirs)).await;
    assert_has(
        world.condition("app", "Applied", "ContentUnavailable").await,
        "the cache does not have it either",
    );
    world.origin.put("/app", app("two"));
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);

    world.origin.put("/app", text);
    world.applied("app", &theirs).await;
}

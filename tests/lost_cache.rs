//! Redis may lose everything, or go back in time.

use freshet_testbed::{AuditEntry, Reply};

use crate::support::{
    Flags, World, app, assert_has, condition, config_map, eventually, manifest, noise,
};

async fn blobs(world: &World) -> Vec<String> {
    world
        .stack
        .redis
        .command(&["KEYS", "freshet:blob:*"])
        .await
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect()
}

#[tokio::test]
async fn an_emptied_redis_is_refilled_and_nothing_is_written() {
    let world = World::new().await;
    world.install("app", "1h", app("one")).await;
    let audit = world.settle("app").await;

    world.stack.redis.command(&["FLUSHALL"]).await.unwrap();
    eventually("the refill", async || blobs(&world).await.len() == 1).await;
    assert!(!world.invalidate("app").await.digest.is_empty());
    assert!(!audit.entries().unwrap().iter().any(AuditEntry::is_write));

    let digest = world.origin.put("/app", app("two"));
    world.invalidate("app").await;
    world.applied("app", &digest).await;
}

#[tokio::test]
async fn the_applied_bytes_outlive_redis_the_reconciler_and_the_origin() {
    let mut world = World::new().await;
    // Too large for the record's root, and for one part.
    let large = [
        config_map("large1", &noise(800_000)),
        config_map("large2", &noise(800_000)),
        config_map("app", "one"),
    ];
    let digest = world.install("app", "1s", manifest(&large)).await;
    let audit = world.settle("app").await;

    world.origin.stop().await;
    world.condition("app", "Fetched", "Unreachable").await;
    world.stack.redis.command(&["FLUSHALL"]).await.unwrap();
    world.stack.reconciler.restart().await.unwrap();
    let component = world.refresh("app").await;
    assert_eq!(condition(&component, "Applied")["status"], "True");
    assert_eq!(component["status"]["appliedRevision"]["digest"], *digest);
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);

    // Only the copy in the cluster can serve this.
    let mut spec = world.http("/app", "1s");
    let elsewhere = world.new_namespace("elsewhere").await;
    spec["targetNamespace"] = elsewhere.clone().into();
    world.declare("app", &spec).await;
    world.condition("app", "Applied", "Applied").await;
    assert_eq!(world.value(&format!("{elsewhere}/large2")).await, large[1]["data"]["value"]);

    world.origin.resume().await.unwrap();
    world.applied("app", &digest).await;
}

#[tokio::test]
async fn a_rewound_redis_moves_nothing_backwards() {
    let mut world = World::new().await;
    let old = world.install("app", "1s", app("old")).await;
    world.stack.redis.command(&["SAVE"]).await.unwrap();
    let new = world.origin.put("/app", app("new"));
    world.applied("app", &new).await;
    let source = world.invalidate("app").await.source_id.parse().unwrap();
    let audit = world.settle("app").await;

    world.origin.reply("/app", Reply::status(503));
    world.condition("app", "Fetched", "OriginError").await;
    world.stack.redis.restart().await.unwrap();
    let head = async || world.cache().get_head(&source).await.ok().and_then(|answer| answer.head);
    eventually("the old head", async || head().await.is_some_and(|head| head.digest == old)).await;
    world.refresh("app").await;
    world.stack.reconciler.restart().await.unwrap();
    world.refresh("app").await;

    world.origin.put("/app", app("new"));
    world.applied("app", &new).await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_blob_that_is_not_held_is_fetched_with_no_validators() {
    let world = World::new().await;
    world.install("app", "1s", app("one")).await;
    world.stack.redis.command(&["DEL", &blobs(&world).await[0]]).await.unwrap();

    eventually("the blob", async || blobs(&world).await.len() == 1).await;
    assert_eq!(
        world
            .origin
            .log("/app")
            .iter()
            .filter(|exchange| !exchange.request.is_conditional())
            .count(),
        2
    );
}

#[tokio::test]
async fn a_damaged_blob_is_never_applied_and_is_fetched_again() {
    let world = World::new().await;
    let digest = world.install("app", "1h", app("one")).await;
    world.stack.redis.command(&["HSET", &blobs(&world).await[0], "0", "garbage"]).await.unwrap();

    let mut spec = world.http("/app", "1h");
    spec["targetNamespace"] = world.new_namespace("second").await.into();
    world.declare("second", &spec).await;

    world.applied("second", &digest).await;
    assert_has(world.logs(), "dropping a damaged blob");
}

#[tokio::test]
async fn a_failed_read_of_a_blob_is_repeated_when_its_head_returns_in_a_new_epoch() {
    let world = World::new().await;
    let digest = world.install("app", "1h", app("one")).await;
    world.stack.redis.command(&["HSET", &blobs(&world).await[0], "0", "garbage"]).await.unwrap();
    // The origin confirms the head, and fails every download.
    world
        .origin
        .handle("/app", |request| Reply::status(if request.is_conditional() { 304 } else { 503 }));
    let mut spec = world.http("/app", "1h");
    spec["targetNamespace"] = world.new_namespace("second").await.into();
    world.declare("second", &spec).await;
    world.condition("second", "Fetched", "OriginError").await;

    // The reconciler puts the blob back once it has seen the new epoch, which has no head.
    world.stack.redis.command(&["FLUSHALL"]).await.unwrap();
    eventually("the blob", async || blobs(&world).await.len() == 1).await;
    world.origin.put("/app", app("one"));
    world.invalidate("app").await;
    world.applied("second", &digest).await;
}

#[tokio::test]
async fn bytes_that_are_nowhere_are_reported_and_no_others_stand_in() {
    let mut world =
        World::with(Flags { reconciler: &["--max-kept-size=1B"], ..Flags::default() }).await;
    let digest = world.install("app", "1s", app("one")).await;
    assert_has(&world.events("app", 2).await[1], "Warning ContentNotKept");
    world.origin.stop().await;
    world.condition("app", "Fetched", "Unreachable").await;
    world.stack.redis.command(&["FLUSHALL"]).await.unwrap();

    let mut spec = world.http("/app", "1s");
    spec["targetNamespace"] = world.new_namespace("elsewhere").await.into();
    world.declare("app", &spec).await;
    assert_has(world.condition("app", "Applied", "ContentUnavailable").await, &digest[..19]);

    world.origin.resume().await.unwrap();
    world.applied("app", &digest).await;
}

#[tokio::test]
async fn the_reconciler_puts_back_the_blobs_of_its_revisions_and_no_head() {
    let mut world = World::new().await;
    let one = world.install("app", "1s", app("one")).await;
    let two = world.origin.put("/app", app("two"));
    world.applied("app", &two).await;
    world.origin.stop().await;
    world.condition("app", "Fetched", "Unreachable").await;
    world.stack.redis.command(&["FLUSHALL"]).await.unwrap();
    eventually("the blobs", async || blobs(&world).await.len() == 2).await;
    for (digest, value) in [(one, "one"), (two, "two")] {
        let read = async || Ok(world.cache().read_blob(digest.parse()?).await?);
        assert_eq!(freshet_testbed::wait_for("the blob", read).await.unwrap(), app(value));
    }
    assert_eq!(world.cache().list_sources().await.unwrap()[0].head, None);
}

#[tokio::test]
async fn a_full_redis_is_named_and_is_refilled_once_it_has_room() {
    let world = World::new().await;
    world.install("app", "1s", app("one")).await;
    let set = async |name: &str, value: &str| {
        world.stack.redis.command(&["CONFIG", "SET", name, value]).await.unwrap()
    };
    set("maxmemory", "1").await;
    let two = world.origin.put("/app", app("two"));
    assert_has(world.invalidate("app").await.error, "Redis is full");

    // Now every key is evicted, that of the heads too.
    set("maxmemory-policy", "allkeys-random").await;
    eventually("the eviction", async || {
        world.stack.redis.command(&["DBSIZE"]).await.unwrap() == "0"
    })
    .await;
    world.kubectl("delete configmap app").await;
    world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == "one").await;
    set("maxmemory", "0").await;
    world.applied("app", &two).await;
    eventually("the blobs", async || blobs(&world).await.len() == 2).await;
}

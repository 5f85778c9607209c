//! Redis with Sentinel, and as a Cluster.

use freshet_testbed::{Fleet, Reply, Topology, wait_for};

use crate::support::{Flags, World, app, eventually};

async fn head(world: &World<Fleet>) -> Option<String> {
    Some(world.cache().list_sources().await.ok()?.pop()?.head?.digest)
}

async fn a_failover_that_loses_writes_moves_nothing_back_and_leaves_nothing_stale(
    topology: Topology,
) {
    let mut world = World::replicated(topology, Flags::default()).await;
    let old = world.install("app", "1h", app("old")).await;
    let redis = &world.stack.redis;
    let primary = redis.primary().await.unwrap();
    let replica = redis.replica_of(primary).await.unwrap();
    let has_head = async || {
        redis.servers[replica].command(&["INFO", "keyspace"]).await.unwrap().contains("keys=")
    };
    eventually("the replica", has_head).await;
    redis.servers[primary].command(&["WAIT", "1", "5000"]).await.unwrap();

    // The primary goes on taking writes that its replica does not get.
    redis.servers[primary]
        .command(&["ACL", "SETUSER", "default", "-psync", "-sync"])
        .await
        .unwrap();
    redis.servers[primary].command(&["CLIENT", "KILL", "TYPE", "replica"]).await.unwrap();
    let new = world.origin.put("/app", app("new"));
    world.invalidate("app").await;
    world.applied("app", &new).await;
    let audit = world.audit.from_now();
    world.origin.reply("/app", Reply::status(503));
    world.stack.redis.servers[primary].process.kill();
    eventually("the old head", async || head(&world).await.as_ref() == Some(&old)).await;
    world.condition("app", "Fetched", "OriginError").await;
    world.refresh("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    // The blob went with the primary, unless it lay on another.
    wait_for("the applied blob", async || Ok(world.cache().read_blob(new.parse()?).await?))
        .await
        .unwrap();

    // Nobody invalidates, and the interval is an hour.
    world.applied("app", &world.origin.put("/app", app("newest"))).await;
    assert_eq!(audit.managed_writes().unwrap(), ["configmaps/app"]);
}

#[tokio::test]
async fn with_sentinel() {
    a_failover_that_loses_writes_moves_nothing_back_and_leaves_nothing_stale(Topology::Sentinel)
        .await;
}

#[tokio::test]
async fn as_a_cluster() {
    a_failover_that_loses_writes_moves_nothing_back_and_leaves_nothing_stale(Topology::Cluster)
        .await;
}

#[tokio::test]
async fn a_primary_that_is_frozen_or_replaced_while_it_runs_is_left() {
    let world = World::replicated(Topology::Sentinel, Flags::default()).await;
    world.install("app", "1s", app("one")).await;
    let redis = &world.stack.redis;
    let frozen = &redis.servers[redis.primary().await.unwrap()].process;
    frozen.signal("STOP").unwrap();
    world.applied("app", &world.origin.put("/app", app("two"))).await;
    frozen.signal("CONT").unwrap();

    wait_for("the replica", async || redis.check_replication().await).await.unwrap();
    let before = redis.primary().await.unwrap();
    wait_for("a failover", async || redis.fail_over().await).await.unwrap();
    eventually("primary has changed", async || redis.primary().await.unwrap() != before).await;
    let three = world.origin.put("/app", app("three"));
    world.applied("app", &three).await;
    let state = ["HGETALL", "freshet:{heads}:state"];
    eventually("the head", async || {
        redis.servers[1 - before].command(&state).await.unwrap().contains(&three)
    })
    .await;
}

#[tokio::test]
async fn a_replica_is_not_read() {
    let world = World::new().await;
    world.install("app", "1h", app("one")).await;
    let elsewhere = freshet_testbed::Port::reserve().unwrap();
    world
        .stack
        .redis
        .command(&["REPLICAOF", "127.0.0.1", &elsewhere.number().to_string()])
        .await
        .unwrap();
    // The first call that fails closes the connection under the others, which must learn why. That can
    // be the cache's wait for changes, which Redis ends in its own words.
    let cache = world.cache();
    for answer in futures::future::join_all((0..50).map(|_| cache.list_sources())).await {
        let error = answer.unwrap_err();
        let causes = ["it is a replica", "instance state changed (master -> replica?)"];
        assert!(causes.iter().any(|it| error.message().contains(it)), "{error}");
    }
}

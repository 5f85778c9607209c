//! Several caches and several fetchers.

use freshet_proto::v1::invalidate_request::Target;
use freshet_proto::{CacheClient, v1};
use freshet_testbed::{Fleet, Proxy, Topology, wait_for};

use crate::support::{Flags, World, app, config_map, eventually, manifest, metric};

const SOURCES: usize = 24;

async fn with_sources(interval: &str) -> World<Fleet> {
    let world = World::replicated(Topology::Alone, Flags::default()).await;
    futures::future::join_all((0..SOURCES).map(async |n| {
        let name = format!("app{n}");
        world.install(&name, interval, manifest(&[config_map(&name, "one")])).await
    }))
    .await;
    world
}

/// How many sources each fetcher that runs polls.
async fn shares(world: &World<Fleet>) -> Vec<usize> {
    let mut shares = Vec::new();
    for fetcher in world.stack.fetchers.iter().filter(|it| it.service.process.id().is_some()) {
        shares.push(
            fetcher
                .service
                .admin("/metrics")
                .await
                .unwrap()
                .1
                .matches("\nfreshet_source_age_seconds{")
                .count(),
        );
    }
    shares
}

#[tokio::test]
async fn fetchers_share_the_sources_and_one_takes_over_from_another_that_dies() {
    let mut world = with_sources("1h").await;
    let before = shares(&world).await;
    assert!(before.iter().sum::<usize>() == SOURCES && !before.contains(&0), "{before:?}");
    let fetches = |world: &World<Fleet>| {
        (0..SOURCES).map(|n| world.origin.log(&format!("/app{n}")).len()).sum::<usize>()
    };
    assert_eq!(fetches(&world), SOURCES);

    let audit = world.settle("app0").await;
    let asked = fetches(&world);
    world.stack.fetchers[0].service.process.kill();
    eventually("the takeover", async || {
        shares(&world).await == [SOURCES] && fetches(&world) == asked + before[0]
    })
    .await;
    world.stack.fetchers[0].service.restart().await.unwrap();
    eventually("the return", async || {
        shares(&world).await.iter().all(|it| (1..SOURCES).contains(it))
    })
    .await;
    assert!(audit.entries().unwrap().iter().all(|it| !it.is_write() || it.resource == "leases"));
}

#[tokio::test]
async fn a_source_is_fetched_once_in_each_interval_and_past_a_fetcher_that_is_frozen_or_has_no_cache()
 {
    let world = World::replicated(Topology::Alone, Flags::default()).await;
    world.install("app", "1s", app("one")).await;
    let polls = world.origin.next_requests("/app", 4).await.unwrap();
    assert!(
        polls
            .windows(2)
            .all(|pair| (pair[1].request.received - pair[0].request.received).as_millis() >= 900)
    );

    let poller =
        &world.stack.fetchers[shares(&world).await.iter().position(|it| *it == 1).unwrap()];
    poller.uplinks.iter().for_each(Proxy::down);
    world.applied("app", &world.origin.put("/app", app("two"))).await;
    poller.uplinks.iter().for_each(Proxy::cut);
    eventually("its return", async || {
        poller.service.admin("/metrics").await.unwrap().1.contains("age_seconds{")
    })
    .await;

    poller.service.process.signal("STOP").unwrap();
    world.applied("app", &world.origin.put("/app", app("three"))).await;
    poller.service.process.signal("CONT").unwrap();
    world.applied("app", &world.origin.put("/app", app("four"))).await;
}

#[tokio::test]
async fn any_cache_serves_any_call_and_each_may_fail() {
    let mut world = World::replicated(Topology::Alone, Flags::default()).await;
    world.install("app", "1h", app("one")).await;
    let request = v1::InvalidateRequest {
        target: Some(Target::Component(format!("{}/app", world.namespace))),
        ..Default::default()
    };
    let clients: Vec<_> = world
        .stack
        .caches
        .iter()
        .map(|it| CacheClient::new(&it.service.endpoint().unwrap()))
        .collect();
    let publish = async |world: &World<Fleet>, through: usize, value: &str| {
        let digest = world.origin.put("/app", app(value));
        let call = async || {
            let answer = clients[through]
                .invalidate(request.clone(), std::time::Duration::from_mins(1))
                .await?;
            anyhow::ensure!(answer.results[0].digest == digest, "{answer:?}");
            Ok(())
        };
        wait_for("Invalidate", call).await.unwrap();
        world.applied("app", &digest).await;
        assert_eq!(clients[through].read_blob(digest.parse().unwrap()).await.unwrap(), app(value));
    };
    publish(&world, 0, "two").await;
    publish(&world, 1, "three").await;

    world.stack.caches[0].service.process.kill();
    publish(&world, 1, "four").await;
    world.stack.caches[0].service.restart().await.unwrap();
    world.stack.caches[1].link.partition();
    publish(&world, 0, "five").await;
    assert_eq!(world.audit.managed_writes().unwrap().len(), 5);
}

#[tokio::test]
async fn drift_is_repaired_with_cache_fetcher_and_origin_all_gone() {
    let mut world = World::new().await;
    world.install("app", "1s", app("one")).await;
    world.origin.stop().await;
    world.stack.redis.process.kill();
    world.stack.fetcher.process.kill();
    world.stack.cache.process.signal("STOP").unwrap();
    for is_restarted in [false, true] {
        if is_restarted {
            world.stack.reconciler.process.restart().unwrap();
        }
        for words in
            [r#"patch configmap app -p {"data":{"value":"by-hand"}}"#, "delete configmap app"]
        {
            world.kubectl(words).await;
            world
                .until(&world.path("configmaps", "app"), |map| map["data"]["value"] == "one")
                .await;
        }
    }
    assert_eq!(
        metric(&world.stack.reconciler, r#"freshet_ready{check="fetcher"}"#).await,
        Some(0.0)
    );
}

//! SIGTERM lets work under way end.

use std::time::Duration;

use freshet_testbed::{Reply, Service, Stack};

use crate::support::{
    Flags, World, app, assert_has, config_map, eventually, freshet, hooked, manifest,
};

const PATIENT: [&str; 1] = ["--drain-timeout=1h"];

async fn begin_drain(service: &Service) {
    service.process.signal("TERM").unwrap();
    let draining = (503, "shutting down\n".into());
    eventually("the drain", async || service.admin("/readyz").await.unwrap() == draining).await;
}

async fn answers_the_invalidation_under_way(service: fn(&mut Stack) -> &mut Service) {
    let mut world =
        World::with(Flags { cache: &PATIENT, fetcher: &PATIENT, ..Flags::default() }).await;
    world.install("app", "1h", app("one")).await;
    world.origin.reply("/app", Reply { delay: Duration::from_secs(3), ..Reply::ok(app("two")) });

    let (client, asked) = (world.cache(), world.origin.log("/app").len());
    let request = freshet_proto::v1::InvalidateRequest {
        target: Some(freshet_proto::v1::invalidate_request::Target::All(true)),
        ..Default::default()
    };
    let invalidate = || client.invalidate(request.clone(), Duration::from_mins(1));
    let (under_way, late) = tokio::join!(invalidate(), async {
        eventually("the fetch", async || world.origin.log("/app").len() > asked).await;
        begin_drain(service(&mut world.stack)).await;
        invalidate().await
    });
    assert!(under_way.unwrap().results[0].changed);
    assert_eq!(late.unwrap_err().code(), tonic::Code::Unavailable);
    assert!(service(&mut world.stack).process.ended().await.unwrap().success());
}

#[tokio::test]
async fn the_cache_answers_the_invalidation_under_way() {
    answers_the_invalidation_under_way(|stack| &mut stack.cache).await;
}

#[tokio::test]
async fn the_fetcher_answers_the_invalidation_under_way() {
    answers_the_invalidation_under_way(|stack| &mut stack.fetcher).await;
}

#[tokio::test]
async fn the_reconciler_ends_its_pass() {
    let mut world = World::with(Flags { reconciler: &PATIENT, ..Flags::default() }).await;
    let hook = world
        .webhook("Validating", 30, |request| {
            crate::overload::admit(request, Duration::from_secs(1))
        })
        .await;
    let asked = hook.log("/hook").len();
    let digest = world.origin.put(
        "/app",
        manifest(&(0..40).map(|n| hooked(config_map(&format!("map{n}"), "x"))).collect::<Vec<_>>()),
    );
    world.declare("app", &world.http("/app", "1h")).await;
    eventually("the first write", async || hook.log("/hook").len() > asked).await;

    begin_drain(&world.stack.reconciler).await;
    assert!(world.stack.reconciler.process.ended().await.unwrap().success());
    assert_eq!(world.get("app").await["status"]["appliedRevision"]["digest"], digest);
}

#[tokio::test]
async fn a_drain_ends_at_its_timeout_or_a_second_signal() {
    for (timeout, is_signalled_twice) in [("--drain-timeout=1s", false), (PATIENT[0], true)] {
        let mut world = World::with(Flags { cache: &[timeout], ..Flags::default() }).await;
        world.install("app", "1h", app("one")).await;
        world.origin.reply("/app", Reply::never());
        let (url, asked) = (world.stack.cache.url(), world.origin.log("/app").len());
        let args = ["invalidate", "--all", "--timeout=1h", "--cache-url", &url];
        let (output, ()) = tokio::join!(freshet(&args, ""), async {
            eventually("the fetch", async || world.origin.log("/app").len() > asked).await;
            let cache = &mut world.stack.cache;
            if is_signalled_twice {
                begin_drain(cache).await;
            }
            assert!(cache.process.terminate().await.unwrap().success());
        });
        assert_has(output.stderr, "cannot use the cache");
    }
}

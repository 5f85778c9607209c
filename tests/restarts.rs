//! Each service can be killed at any time.

use freshet_testbed::{Service, Stack};

use crate::support::{World, app, assert_has, config_map, eventually, manifest};

async fn restarts_silently_and_catches_up(service: fn(&mut Stack) -> &mut Service) {
    let mut world = World::new().await;
    world.install("app", "1s", app("one")).await;
    let audit = world.settle("app").await;

    service(&mut world.stack).restart().await.unwrap();
    world.origin.next_requests("/app", 3).await.unwrap();
    let writes: Vec<_> = audit
        .entries()
        .unwrap()
        .into_iter()
        .filter(freshet_testbed::AuditEntry::is_write)
        .collect();
    assert!(writes.is_empty(), "{writes:#?}");

    service(&mut world.stack).process.kill();
    let digest = world.origin.put("/app", app("two"));
    service(&mut world.stack).restart().await.unwrap();
    world.applied("app", &digest).await;
    assert_eq!(audit.managed_writes().unwrap(), ["configmaps/app"]);
    assert_eq!(world.invalidate("app").await.digest, digest);

    assert!(service(&mut world.stack).process.terminate().await.unwrap().success());
}

#[tokio::test]
async fn the_cache() {
    restarts_silently_and_catches_up(|stack| &mut stack.cache).await;
}

#[tokio::test]
async fn the_fetcher() {
    restarts_silently_and_catches_up(|stack| &mut stack.fetcher).await;
}

#[tokio::test]
async fn the_reconciler() {
    restarts_silently_and_catches_up(|stack| &mut stack.reconciler).await;
}

#[tokio::test]
async fn a_crash_in_the_middle_of_a_revision_that_is_then_withdrawn_leaves_none_of_it() {
    let mut world = World::new().await;
    let release = |value: &str| {
        manifest(&(0..300).map(|n| config_map(&format!("map{n}"), value)).collect::<Vec<_>>())
    };
    let first = world.install("app", "1s", release("A")).await;

    let audit = world.settle("app").await;
    world.origin.put("/app", release("B"));
    eventually("the first write", async || !audit.managed_writes().unwrap().is_empty()).await;
    world.stack.reconciler.process.kill();
    world.origin.put("/app", release("A"));
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;

    world.applied("app", &first).await;
    let maps = world.kube.get(&world.path("configmaps", "")).await.unwrap();
    let ours = maps["items"].as_array().unwrap().iter().filter(|map| map["data"]["value"] == "A");
    assert_eq!(ours.count(), 300);
}

#[tokio::test]
async fn a_missing_service_is_named_by_readiness_and_by_a_new_component() {
    let mut world = World::new().await;
    world.stack.fetcher.process.kill();
    let digest = world.origin.put("/app", app("one"));
    world.declare("app", &world.http("/app", "1h")).await;

    assert_has(
        world.condition("app", "Fetched", "FetcherUnavailable").await,
        &world.stack.fetcher.url(),
    );
    assert_eq!(
        world.stack.reconciler.admin("/readyz").await.unwrap(),
        (503, "waiting for: fetcher\n".into())
    );
    assert_eq!(world.stack.reconciler.admin("/healthz").await.unwrap().0, 200);

    world.stack.fetcher.restart().await.unwrap();
    world.applied("app", &digest).await;
    assert_has(
        world.stack.reconciler.admin("/metrics").await.unwrap().1,
        r#"freshet_objects_written_total{outcome="Created"} 1"#,
    );
}

//! New bytes at one URL reach the cluster, and no change costs nothing.

use std::sync::atomic::{AtomicUsize, Ordering};

use freshet_proto::Digest;
use freshet_testbed::Reply;

use crate::support::{Flags, World, app, config_map, manifest};

#[tokio::test]
async fn new_bytes_at_the_same_url_are_applied_and_only_what_changed_is_sent() {
    let world = World::new().await;
    let release = |value| manifest(&[config_map("same", "x"), config_map("app", value)]);
    world.install("app", "1s", release("one")).await;
    let audit = world.settle("app").await;

    let digest = world.origin.put("/app", release("two"));
    let component = world.applied("app", &digest).await;

    assert_eq!(world.value("app").await, "two");
    assert_eq!(component["status"]["objects"], 2);
    assert_eq!(audit.managed_writes().unwrap(), ["configmaps/app"]);
    let events = world.events("app", 2).await;
    assert_eq!(
        events[1],
        format!(
            "Normal Applied: applied 2 objects of {}: 1 configured, 1 unchanged",
            &digest[..19]
        )
    );
    assert!(audit.requests().unwrap().len() <= 8, "{:#?}", audit.requests());
}

#[tokio::test]
async fn an_unchanged_source_costs_a_304_and_no_kubernetes_request() {
    let world = World::new().await;
    world.install("app", "1s", app("one")).await;
    let audit = world.settle("app").await;

    let polls = world.origin.next_requests("/app", 4).await.unwrap();

    assert!(polls.iter().all(|poll| poll.status == 304), "{polls:?}");
    assert_eq!(audit.requests().unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_new_etag_on_the_same_bytes_is_no_change() {
    let world = World::new().await;
    world.install("app", "1s", app("one")).await;
    let audit = world.settle("app").await;

    let served = AtomicUsize::new(0);
    world.origin.handle("/app", move |request| {
        Reply::tagged(
            request,
            &format!("\"{}\"", served.fetch_add(1, Ordering::Relaxed)),
            app("one"),
        )
    });
    let polls = world.origin.next_requests("/app", 4).await.unwrap();

    assert!(
        polls[3].status == 200
            && polls[3].request.header("if-none-match") != polls[2].request.header("if-none-match")
    );
    assert_eq!(audit.requests().unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_then_b_then_a_is_three_head_moves_and_two_blobs() {
    let world = World::new().await;
    world.install("app", "1s", app("A")).await;
    for value in ["B", "A"] {
        world.applied("app", &world.origin.put("/app", app(value))).await;
        assert_eq!(world.value("app").await, value);
    }
    assert_eq!(world.stack.redis.command(&["XLEN", "freshet:{heads}:log"]).await.unwrap(), "3");
    assert_eq!(
        world.stack.redis.command(&["KEYS", "freshet:blob:*"]).await.unwrap().lines().count(),
        2
    );
}

#[tokio::test]
async fn without_an_etag_the_date_is_used_and_an_older_file_is_still_seen() {
    let world = World::new().await;
    let serve = |date: &'static str, value: &'static str| {
        world.origin.handle("/app", move |request| {
            // No date of this test is later than the first, so every conditional request gets 304.
            let reply =
                if request.is_conditional() { Reply::status(304) } else { Reply::ok(app(value)) };
            reply.header("Last-Modified", date)
        });
        Digest::of(app(value)).to_string()
    };
    let digest = serve("Tue, 02 Apr 2024 10:00:00 GMT", "newer");
    world.declare("app", &world.http("/app", "1s")).await;
    world.applied("app", &digest).await;
    let poll = world.origin.next_requests("/app", 1).await.unwrap().remove(0);
    assert_eq!(poll.request.header("if-modified-since"), Some("Tue, 02 Apr 2024 10:00:00 GMT"));

    world.applied("app", &serve("Mon, 01 Apr 2024 10:00:00 GMT", "older")).await;
}

#[tokio::test]
async fn the_periodic_refetch_beats_a_stuck_etag() {
    let world =
        World::with(Flags { fetcher: &["--refetch-interval=3s"], ..Flags::default() }).await;
    world.origin.handle("/app", |request| Reply::tagged(request, "\"stuck\"", app("one")));
    world.declare("app", &world.http("/app", "1s")).await;
    world.applied("app", &Digest::of(app("one")).to_string()).await;

    world.origin.handle("/app", |request| Reply::tagged(request, "\"stuck\"", app("two")));
    world.applied("app", &Digest::of(app("two")).to_string()).await;
}

#[tokio::test]
async fn a_slow_origin_delays_no_other() {
    let world = World::with(Flags { fetcher: &["--fetch-timeout=1h"], ..Flags::default() }).await;
    for n in 0..20 {
        world.origin.reply(&format!("/slow{n}"), Reply::never());
        world.declare(&format!("slow{n}"), &world.http(&format!("/slow{n}"), "1s")).await;
    }
    world.install("app", "1s", app("one")).await;
    world.applied("app", &world.origin.put("/app", app("two"))).await;

    world.condition("slow19", "Fetched", "Fetching").await;
    assert_eq!(world.origin.log("/slow0").len(), 1);
}

#[tokio::test]
async fn components_with_one_source_share_a_fetch_and_a_deleted_one_stops_it() {
    let world = World::new().await;
    let digest = world.install("app", "1h", app("one")).await;
    let mut spec = world.http("/app", "1h");
    spec["targetNamespace"] = world.new_namespace("second").await.into();
    world.declare("second", &spec).await;
    world.applied("second", &digest).await;

    let before = world.origin.log("/app").len();
    let digest = world.origin.put("/app", app("two"));
    let source = world.invalidate("app").await.source_id;
    world.applied("second", &digest).await;
    assert_eq!(world.origin.log("/app").len(), before + 1);

    for name in ["app", "second"] {
        world.kube.delete(&world.component_path(name)).await.unwrap();
    }
    let args = ["invalidate", "--source-id", &source, "--cache-url", &world.stack.cache.url()];
    crate::support::eventually("the source to go", async || {
        crate::support::freshet(&args, "").await.stderr.contains("is tracked")
    })
    .await;
}

#[tokio::test]
async fn a_limit_that_stretches_an_interval_is_named_in_a_metric_and_in_one_log_line() {
    let fetcher = ["--max-poll-rate=1", "--min-interval=2s"];
    let world = World::with(Flags { fetcher: &fetcher, ..Flags::default() }).await;
    let slowed = async |flag: &str, count: u32| {
        let series = format!("freshet_sources_slowed{{flag=\"{flag}\"}}");
        let shown = async || {
            crate::support::metric(&world.stack.fetcher, &series).await == Some(count.into())
        };
        crate::support::eventually(&series, shown).await;
    };
    let names = ["a", "b", "c", "d"];
    for name in names {
        world.install(name, "1s", manifest(&[config_map(name, "x")])).await;
    }
    slowed("--min-interval", 4).await;
    slowed("--max-poll-rate", 4).await;
    for name in names {
        world.declare(name, &world.http(&format!("/{name}"), "1h")).await;
    }
    for flag in ["--min-interval", "--max-poll-rate"] {
        slowed(flag, 0).await;
        assert_eq!(world.stack.fetcher.process.log().matches(flag).count(), 1, "{flag}");
    }
}

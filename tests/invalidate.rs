//! The three ways to force a fetch.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use freshet_proto::v1::invalidate_request::Target;
use freshet_proto::{Digest, v1};
use freshet_testbed::{Output, Port, Reply, Scratch};
use serde_json::{Value, json};

use crate::git_large::{Served, Tracker};
use crate::support::{LoneCache, World, app, assert_has, eventually, freshet, grpcurl};

const INVALIDATE: &str = "freshet.v1.CacheService/Invalidate";

fn serve_with_stuck_etag(world: &World, value: &'static str) -> String {
    world.origin.handle("/app", move |request| Reply::tagged(request, "\"stuck\"", app(value)));
    Digest::of(app(value)).to_string()
}

/// A cluster on "one", whose origin now holds "two" under the same ETag. Also the two digests.
async fn stuck_world(interval: &str) -> (World, String, String) {
    let world = World::new().await;
    let old = serve_with_stuck_etag(&world, "one");
    world.declare("app", &world.http("/app?token=hunter2", interval)).await;
    world.applied("app", &old).await;
    let new = serve_with_stuck_etag(&world, "two");
    (world, old, new)
}

async fn call(world: &World, request: Value, seconds: &str) -> Output {
    grpcurl(&world.stack.cache, &["-max-time", seconds, "-d", &request.to_string()], INVALIDATE)
        .await
}

async fn results(world: &World, request: Value) -> Value {
    serde_json::from_str::<Value>(&call(world, request, "60").await.success().unwrap()).unwrap()["results"].take()
}

#[tokio::test]
async fn grpcurl_beats_a_stuck_etag() {
    let (world, old, new) = stuck_world("1s").await;
    world.origin.next_requests("/app", 2).await.unwrap();
    assert_eq!(world.value("app").await, "one");

    let results = results(&world, json!({"component": format!("{}/app", world.namespace)})).await;

    let id = &results[0]["sourceId"];
    assert_eq!(
        results,
        json!([{"sourceId": id, "previousDigest": old, "digest": new, "changed": true, "error": "", "include": false}])
    );
    world.applied("app", &new).await;
    assert_eq!(world.value("app").await, "two");
    let log = world.origin.log("/app");
    let forced = &log.iter().rfind(|exchange| exchange.status == 200).unwrap().request;
    assert!(!forced.is_conditional() && forced.header("cache-control") == Some("no-cache"));
}

#[tokio::test]
async fn the_command_beats_a_stuck_etag_and_fails_with_its_fetch() {
    let (world, old, new) = stuck_world("1h").await;
    let args =
        ["invalidate", "-n", &world.namespace, "app", "--cache-url", &world.stack.cache.url()];

    assert_has(freshet(&args, "").await.success().unwrap(), &format!("changed: {new}, was {old}"));
    world.applied("app", &new).await;
    assert_has(freshet(&args, "").await.success().unwrap(), &format!("unchanged: {new}"));

    world.origin.reply("/app", Reply::status(404));
    let failed = freshet(&args, "").await;
    assert_eq!(failed.code, Some(1));
    assert_has(failed.stdout, "failed: NotFound:");
}

#[tokio::test]
async fn the_annotation_beats_a_stuck_etag_once_for_each_value() {
    let (mut world, _, new) = stuck_world("1h").await;

    let component = world.refresh("app").await;
    assert_eq!(component["status"]["appliedRevision"]["digest"], *new);

    let before = world.origin.log("/app").len();
    world.stack.reconciler.restart().await.unwrap();
    eventually("a fetch", async || world.origin.log("/app").len() > before).await;
    assert!(world.origin.log("/app")[before].request.is_conditional());
}

#[tokio::test]
async fn each_kind_of_target_finds_its_sources() {
    let (world, ..) = stuck_world("1h").await;
    world.origin.reply("/gone", Reply::status(404));
    world.declare("gone", &world.http("/gone", "1h")).await;
    world.condition("gone", "Fetched", "NotFound").await;

    let id = world.invalidate("app").await.source_id;
    let urls = ["/app?token=hunter2", "/app"].map(|path| json!({"url": world.origin.url(path)}));
    for target in urls.into_iter().chain([json!({"source_id": id})]) {
        let results = results(&world, target).await;
        assert_eq!((results.as_array().unwrap().len(), &results[0]["sourceId"]), (1, &json!(id)));
    }
    let all = results(&world, json!({"all": true})).await;
    let mut failed: Vec<_> =
        all.as_array().unwrap().iter().map(|result| result["error"] != "").collect();
    failed.sort_unstable();
    assert_eq!(failed, [false, true]);

    for (target, code) in [
        (json!({"component": "no/such"}), "NotFound"),
        (json!({"url": world.origin.url("/app?token=other")}), "NotFound"),
        (json!({"source_id": "http-0"}), "NotFound"),
        (json!({}), "InvalidArgument"),
        (json!({"component": "app"}), "InvalidArgument"),
        (json!({"source_id": id, "expected_digest": "latest"}), "InvalidArgument"),
    ] {
        assert_has(call(&world, target, "60").await.stderr, &format!("Code: {code}"));
    }
}

#[tokio::test]
async fn expected_digest_is_tried_until_it_arrives_or_the_deadline_passes() {
    let (world, old, new) = stuck_world("1h").await;
    let asked = AtomicUsize::new(0);
    world.origin.handle("/app", move |_| match asked.fetch_add(1, Ordering::Relaxed) {
        0 => Reply::ok(app("one")),
        1 => Reply::status(502),
        _ => Reply::ok(app("two")),
    });
    let request = |digest: &str| json!({"component": format!("{}/app", world.namespace), "expected_digest": digest});

    let result = &results(&world, request(&new)).await[0];
    assert_eq!((&result["previousDigest"], &result["digest"]), (&json!(old), &json!(new)));

    assert_has(call(&world, request(&old), "3").await.stderr, "Code: DeadlineExceeded");
}

#[tokio::test]
async fn an_answer_never_comes_from_a_fetch_that_began_before_the_call() {
    let (world, _, new) = stuck_world("1h").await;
    world.origin.reply("/app", Reply { delay: Duration::from_secs(2), ..Reply::ok(app("one")) });
    let before = world.origin.log("/app").len();
    let late = async {
        eventually("the first fetch", async || world.origin.log("/app").len() > before).await;
        world.origin.put("/app", app("two"));
        futures::future::join_all((0..20).map(|_| world.invalidate("app"))).await
    };
    let (_, late) = tokio::join!(world.invalidate("app"), late);

    assert!(late.iter().all(|result| result.digest == new), "{late:?}");
}

#[tokio::test]
async fn a_hanging_poll_gives_way() {
    let (world, _, new) = stuck_world("1s").await;
    world.origin.handle("/app", |request| {
        if request.is_conditional() { Reply::never() } else { Reply::ok(app("two")) }
    });
    eventually("a poll that hangs", async || {
        world.origin.log("/app").iter().any(|poll| poll.status == 500)
    })
    .await;

    assert_eq!(world.invalidate("app").await.digest, new);
}

#[tokio::test]
async fn it_is_unavailable_with_no_fetcher_and_while_tracking_is_rebuilt() {
    let cache = LoneCache::start(&[]).await;
    let refusal = grpcurl(&cache.service, &["-d", r#"{"all": true}"#], INVALIDATE).await.stderr;
    assert_has(refusal, "Code: Unavailable\n  Message: no fetcher");

    let (mut world, _, new) = stuck_world("1h").await;
    world.stack.reconciler.process.kill();
    let target = json!({"component": format!("{}/app", world.namespace)});
    serve_with_stuck_etag(&world, "one");
    eventually("a refusal", async || {
        let refusal = call(&world, target.clone(), "60").await.stderr;
        assert!(!refusal.contains("NotFound"), "{refusal}");
        refusal.contains("Code: Unavailable\n  Message: the list of sources is being rebuilt")
    })
    .await;

    serve_with_stuck_etag(&world, "two");
    world.stack.reconciler.restart().await.unwrap();
    assert_eq!(world.invalidate("app").await.digest, new);
}

#[tokio::test]
async fn the_includes_of_a_source_are_fetched_too_and_need_not_have_its_digest() {
    const SECRET: &str = "hunter2-hunter2-hunter2";
    let (port, scratch) = (Port::reserve().unwrap(), Scratch::new().unwrap());
    let listen = format!("--webhook-listen={port}");
    let file = scratch.write("secret", SECRET).unwrap();
    let secret = format!("--webhook-secret-file={}", file.display());
    let mut tracker = Tracker::start(&[&listen, &secret], &[]).await;
    let (main, base) = (Served::new("main").await, Served::new("base").await);
    let commit = main.commit(&[("app.yaml", "main")]).await;
    base.commit(&[("app.yaml", "base")]).await;
    let components = vec!["team/app".to_owned()];
    for include in [main.objects("objects", &commit, &["app.yaml"]).await, base.source.clone()] {
        let (components, included_by) = (components.clone(), vec!["main".into()]);
        tracker.poll(&v1::Source { components, included_by, ..include }).await.unwrap();
    }
    let source = v1::Source { components, ..main.source.clone() };
    let digest = tracker.poll(&source).await.unwrap().digest;

    let targets = [
        (Target::Component("team/app".into()), ""),
        (Target::Component("team/app".into()), &digest),
        (Target::Url(main.origin.url("/app.git")), &digest),
        (Target::SourceId("main".into()), &digest),
        (Target::All(true), ""),
    ];
    for (round, (target, expected)) in targets.into_iter().enumerate() {
        // This moves the head under the same digest.
        base.set_submodule("more", &(round + 1).to_string().repeat(40)).await;
        let results = tracker.invalidate(target, expected).await;
        let results: Vec<_> =
            results.iter().map(|it| (&*it.source_id, it.include, it.changed)).collect();
        assert_eq!(results, [("main", false, false), ("base", true, true)], "{round}");
    }

    let commit = base.commit(&[("app.yaml", "newer")]).await;
    let event = json!({"object_kind": "push", "project": {"web_url": main.origin.url("/app")}});
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let hook = client.post(format!("http://{port}/hooks/gitlab")).header("X-Gitlab-Token", SECRET);
    let answer = hook.body(event.to_string()).timeout(Duration::from_mins(1)).send().await;
    assert_eq!(answer.unwrap().text().await.unwrap(), "sources to be fetched: 2\n");
    eventually("the include's new commit", async || {
        let head = tracker.cache.client().get_head(&"base".parse().unwrap()).await.unwrap().head;
        head.unwrap().etag == commit
    })
    .await;
}

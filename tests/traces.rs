//! What is a trace, and what is in one.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use anyhow::ensure;
use freshet_testbed::{Collector, Reply, SpanRecord, wait_for};
use serde_json::json;

use crate::support::{BINARY, Flags, World, app, assert_has, config_map, grpcurl, manifest};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER: &str = "b7ad6b7169203331";

pub async fn traced_world() -> (World, Collector) {
    let collector = Collector::start().unwrap();
    (World::with(Flags { variables: &collector.variables(), ..Flags::default() }).await, collector)
}

#[derive(Debug)]
struct Trace(Vec<SpanRecord>);

impl Trace {
    /// Once it has a span of each name, and every parent but the caller.
    async fn with(collector: &Collector, id: &str, names: &[&str]) -> Self {
        let whole = async || {
            let spans: Vec<_> =
                collector.spans().into_iter().filter(|span| span.trace_id == id).collect();
            let seen: Vec<_> = spans.iter().map(|span| span.name.as_str()).collect();
            let has_parent = |span: &SpanRecord| {
                ["", CALLER].contains(&&*span.parent_id)
                    || spans.iter().any(|parent| parent.id == span.parent_id)
            };
            ensure!(
                names.iter().all(|name| seen.contains(name)) && spans.iter().all(has_parent),
                "it has {seen:?}"
            );
            Ok(Self(spans))
        };
        wait_for("the trace", whole).await.unwrap()
    }

    fn all(&self, name: &str) -> Vec<&SpanRecord> {
        self.0.iter().filter(|span| span.name == name).collect()
    }

    fn span(&self, name: &str) -> &SpanRecord {
        self.all(name)[0]
    }

    /// The names from the root down to a span.
    fn path(&self, name: &str) -> String {
        let up = std::iter::successors(Some(self.span(name)), |span| {
            self.0.iter().find(|parent| parent.id == span.parent_id)
        });
        let mut names: Vec<_> = up.map(|span| span.name.as_str()).collect();
        names.reverse();
        names.join(" > ")
    }
}

#[tokio::test]
async fn one_trace_runs_from_the_caller_to_each_changed_object() {
    let (world, collector) = traced_world().await;
    let release = |value, other| {
        manifest(&[
            config_map("app", value),
            config_map("same", "x"),
            config_map("too", "x"),
            config_map(other, "x"),
        ])
    };
    let before = world.install("app", "1h", release("one", "old")).await;
    let digest = world.origin.put("/app", release("two", "new"));

    // The caller does not sample it.
    let flags = ["-H", &format!("traceparent: 00-{TRACE}-{CALLER}-00"), "-d", r#"{"all": true}"#];
    let answer = grpcurl(&world.stack.cache, &flags, "freshet.v1.CacheService/Invalidate").await;
    assert_has(answer.success().unwrap(), &format!(r#""traceId": "{TRACE}""#));

    let trace =
        Trace::with(&collector, TRACE, &["GET", "ReadBlob", "write status", "delete ConfigMap"])
            .await;
    let reconcile = "Invalidate > fetch > Publish > append to change log > reconcile";
    assert_eq!(
        trace.path("configure ConfigMap"),
        format!("{reconcile} > write objects > configure ConfigMap")
    );
    assert_eq!(trace.path("render"), format!("{reconcile} > render"));
    assert_has(trace.path("ReadBlob"), "append to change log > find read set > ");
    assert_eq!(trace.span("Invalidate").parent_id, CALLER);
    let object = |name| format!("ConfigMap {}/{name}", world.namespace);
    let expected = [
        ("Invalidate", "service.name", "freshet-cache"),
        ("Invalidate", "rpc.system.name", "grpc"),
        ("Invalidate", "rpc.method", "freshet.v1.CacheService/Invalidate"),
        ("Invalidate", "rpc.response.status_code", "OK"),
        ("fetch", "service.name", "freshet-fetcher"),
        ("fetch", "freshet.previous_digest", &before),
        ("fetch", "freshet.digest", &digest),
        ("GET", "url.full", &world.origin.url("/app")),
        ("GET", "http.response.status_code", "200"),
        ("append to change log", "db.system.name", "redis"),
        ("reconcile", "service.name", "freshet-reconciler"),
        ("reconcile", "freshet.digest", &digest),
        ("write objects", "freshet.objects.unchanged", "2"),
        ("configure ConfigMap", "freshet.object", &object("app")),
        ("configure ConfigMap", "k8s.namespace.name", &world.namespace),
        ("create ConfigMap", "freshet.object", &object("new")),
        ("delete ConfigMap", "freshet.object", &object("old")),
    ];
    for (span, key, value) in expected {
        assert_eq!(trace.span(span).attribute(key), value, "{key} of {span}");
    }
    assert_eq!(trace.0.iter().filter(|span| span.name.ends_with(" ConfigMap")).count(), 3);
    assert!(trace.0.iter().all(|span| span.error.is_none()), "{trace:#?}");

    let mut entry = world.applied("app", &digest).await["status"]["history"][0].take();
    entry["time"].take();
    let counts = json!({"revision": 2, "healthy": true, "digest": digest, "contentDigest": digest, "time": null, "cause": "SourceChanged", "outcome": "Applied", "created": 1, "configured": 1, "deleted": 1, "traceId": TRACE});
    assert_eq!(entry, counts);
    assert_eq!(world.trace_of_event("app", &digest[..19]).await, TRACE);
    for service in [&world.stack.cache, &world.stack.fetcher, &world.stack.reconciler] {
        assert_has(service.process.log(), &format!("trace_id={TRACE}"));
    }
    let source = trace.span("fetch").attribute("freshet.source_id").parse().unwrap();
    assert_eq!(world.cache().get_head(&source).await.unwrap().head.unwrap().trace_id, TRACE);
}

#[tokio::test]
async fn the_command_continues_the_trace_of_its_pipeline_and_names_it() {
    let world = World::new().await;
    world.install("app", "1h", app("one")).await;
    for (traceparent, is_continued) in
        [(format!("00-{TRACE}-{CALLER}-01"), true), ("nonsense".into(), false)]
    {
        let mut command = Command::new(BINARY);
        command
            .args(["invalidate", "--all", "--cache-url", &world.stack.cache.url()])
            .env("TRACEPARENT", traceparent);
        let output = freshet_testbed::run(command, "").await.unwrap().success().unwrap();
        let id = output.lines().last().unwrap().strip_prefix("trace: ").unwrap();
        assert_eq!((id.len(), id == TRACE), (32, is_continued));
    }
}

#[tokio::test]
async fn only_a_poll_that_finds_something_new_is_a_trace() {
    let (mut world, collector) = traced_world().await;
    world.install("app", "1s", app("one")).await;
    let mut expected = BTreeSet::from([world.trace_of_event("app", "Applied").await]);
    world.origin.next_requests("/app", 3).await.unwrap();
    world.stack.reconciler.process.terminate().await.unwrap();
    world.stack.reconciler.restart().await.unwrap();

    let digest = world.origin.put("/app", app("two"));
    let changed = world.trace_of_event("app", &digest[..19]).await;
    let trace = Trace::with(&collector, &changed, &["GET", "configure ConfigMap"]).await;
    assert_has(trace.path("render"), "fetch > Publish > ");
    assert_eq!(
        (&*trace.span("fetch").parent_id, trace.span("fetch").attribute("freshet.trigger")),
        ("", "poll")
    );

    world.origin.reply("/app", Reply::status(404));
    let failed = world.trace_of_event("app", "NotFound").await;
    let trace = Trace::with(&collector, &failed, &["GET", "write status"]).await;
    assert_eq!(
        [trace.span("GET"), trace.span("fetch")].map(|span| span.attribute("error.type")),
        ["404", "NotFound"]
    );
    assert_has(trace.span("fetch").error.as_ref().unwrap(), "answered 404");
    world.origin.next_requests("/app", 2).await.unwrap();

    // Each flushes what it has.
    for service in [&mut world.stack.reconciler, &mut world.stack.fetcher, &mut world.stack.cache] {
        service.process.terminate().await.unwrap();
    }
    expected.extend([changed, failed]);
    let others: Vec<_> =
        collector.spans().into_iter().filter(|span| !expected.contains(&span.trace_id)).collect();
    assert!(others.is_empty(), "{others:#?}");
}

#[tokio::test]
async fn a_repair_is_a_trace() {
    let (world, collector) = traced_world().await;
    world
        .install("app", "1h", manifest(&[config_map("app", "one"), config_map("other", "x")]))
        .await;
    let installed = world.trace_of_event("app", "Applied").await;
    world
        .kube
        .patch(
            &world.path("configmaps", "app"),
            "kubectl-edit",
            &json!({"data": {"value": "edited"}}),
        )
        .await
        .unwrap();

    let repaired = world.trace_of_event("app", "Repaired").await;
    assert_ne!(repaired, installed);
    let trace = Trace::with(&collector, &repaired, &["repair ConfigMap"]).await;
    assert_eq!(trace.path("repair ConfigMap"), "repair drift > write objects > repair ConfigMap");
    assert_eq!(trace.all("repair ConfigMap").len(), 1);
    assert_eq!(
        trace.span("repair ConfigMap").attribute("freshet.drift"),
        "/data/value changed by kubectl-edit"
    );
    assert_eq!(trace.span("write objects").attribute("freshet.objects.unchanged"), "1");
    assert_eq!(world.get("app").await["status"]["history"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_write_that_succeeds_later_is_in_the_trace_of_its_change_and_a_repair_meanwhile_is_not() {
    let (world, collector) = traced_world().await;
    let mut homeless = config_map("late", "x");
    homeless["metadata"]["namespace"] = world.unique("absent").into();
    world.origin.put("/app", manifest(&[config_map("app", "one"), homeless]));
    world.declare("app", &world.http("/app", "1h")).await;
    let change = world.trace_of_event("app", "ApplyFailed").await;

    // One that falls into the same pass as a retry is a part of that.
    crate::support::eventually("a repair of its own", async || {
        world.kube.delete(&world.path("configmaps", "app")).await.ok();
        world.trace_of_event("app", "Repaired").await != change
    })
    .await;
    world.new_namespace("absent").await;
    assert_eq!(world.trace_of_event("app", "Normal Applied").await, change);
    crate::support::eventually("both creations", async || {
        collector
            .spans()
            .iter()
            .filter(|span| span.trace_id == change && span.name == "create ConfigMap")
            .count()
            == 2
    })
    .await;
}

#[tokio::test]
async fn a_large_apply_has_a_hundred_objects_and_its_failures() {
    let (world, collector) = traced_world().await;
    let mut objects: Vec<_> = (0..250).map(|n| config_map(&format!("map{n}"), "x")).collect();
    objects.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "z"}, "data": {"password": "hunter2!"}}));
    objects
        .push(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "bad"}}));
    world.declare("app", &json!({"source": {"inline": manifest(&objects)}})).await;

    let id = world.trace_of_event("app", "ApplyFailed").await;
    let trace = Trace::with(&collector, &id, &["write objects", "write status"]).await;
    assert_eq!(trace.all("create ConfigMap").len(), 100);
    let totals = ["created", "failed", "without_span"]
        .map(|what| trace.span("write objects").attribute(&format!("freshet.objects.{what}")));
    assert_eq!(totals, ["250", "2", "150"]);
    assert_eq!(trace.span("apply Deployment").attribute("error.type"), "Invalid");
    assert!(trace.span("apply Secret").error.is_some());
    assert!(!format!("{:?}", collector.spans()).contains("hunter2"));
    let entry = &world.get("app").await["status"]["history"][0];
    assert_eq!([&entry["outcome"], &entry["traceId"]], ["Failed", &id]);
}

#[tokio::test]
async fn content_that_cannot_be_read_fails_the_render() {
    let (world, collector) = traced_world().await;
    world.install("app", "1s", app("one")).await;
    world.origin.put("/app", "a: [");
    let trace = Trace::with(
        &collector,
        &world.trace_of_event("app", "Warning").await,
        &["fetch", "render"],
    )
    .await;
    assert_has(trace.span("render").error.as_ref().unwrap(), "line 1");
    assert_eq!(
        trace.span("reconcile").attribute("error.type"),
        trace.span("render").attribute("error.type")
    );
}

#[tokio::test]
async fn a_call_that_shares_a_fetch_links_to_the_trace_that_has_it() {
    let (world, collector) = traced_world().await;
    world.install("app", "1h", app("one")).await;
    // The first fetch is slow, so the calls that come meanwhile share the second.
    world.origin.reply("/app", Reply { delay: Duration::from_secs(2), ..Reply::ok(app("one")) });
    futures::future::join_all((0..4).map(|_| world.invalidate("app"))).await;

    let linked = async || {
        let spans = collector.spans();
        let calls: Vec<_> = spans.iter().filter(|span| span.name == "Invalidate").collect();
        let has_fetch = |trace: &[u8]| {
            spans.iter().any(|span| span.name == "fetch" && span.raw.trace_id == trace)
        };
        let leads_to_fetch = |call: &&SpanRecord| {
            has_fetch(call.raw.links.first().map_or(&call.raw.trace_id, |link| &link.trace_id))
        };
        ensure!(calls.len() == 4 && calls.iter().all(leads_to_fetch), "{calls:#?}");
        Ok(calls.iter().filter(|call| !call.raw.links.is_empty()).count())
    };
    assert!(wait_for("the four calls", linked).await.unwrap() > 0);
}

//! The standard variables decide where spans go and how.

use std::process::Command;

use freshet_testbed::{Authority, Collector, Origin, Redis, Reply, Scratch, Service, SpanRecord};

use crate::support::{BINARY, Flags, World, app, assert_has, eventually, freshet, metric};

/// The spans of one call to a cache that is then stopped. It would export no sooner.
async fn exported(collector: &Collector, variables: &[(&str, &str)]) -> Vec<SpanRecord> {
    let (redis, before) = (Redis::start().await.unwrap(), collector.spans().len());
    let mut command = Command::new(BINARY);
    command.args(["cache", "--redis-url", &redis.url()]).envs(collector.variables());
    command.env("OTEL_BSP_SCHEDULE_DELAY", "3600000").envs(variables.iter().copied());
    let mut cache = Service::start("cache", command).unwrap();
    cache.wait_ready().await.unwrap();
    let refused = freshet(&["invalidate", "--source-id=?", "--cache-url", &cache.url()], "").await;
    assert_eq!((refused.code, collector.spans().len()), (Some(1), before));
    assert!(cache.process.terminate().await.unwrap().success());
    collector.spans().split_off(before)
}

#[tokio::test]
async fn both_protocols_carry_headers_and_are_flushed_at_shutdown() {
    let collector = Collector::start().unwrap();
    for (protocol, content_type, encoding) in [
        ("grpc", "application/grpc", "grpc-encoding"),
        ("http/protobuf", "application/x-protobuf", "content-encoding"),
    ] {
        let variables = [
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b"),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
            ("OTEL_RESOURCE_ATTRIBUTES", "k8s.pod.name=one"),
        ];
        let [span] = &exported(&collector, &variables).await[..] else { panic!("{protocol}") };
        assert_eq!(
            ["content-type", "x-key", encoding].map(|name| &span.headers[name]),
            [content_type, "a b", "gzip"]
        );
        let attributes = ["service.name", "k8s.pod.name", "rpc.response.status_code"]
            .map(|key| span.attribute(key));
        assert_eq!(attributes, ["freshet-cache", "one", "INVALID_ARGUMENT"]);
    }
}

#[tokio::test]
async fn both_protocols_go_over_tls_with_a_client_certificate() {
    let (authority, scratch) = (Authority::new().unwrap(), Scratch::new().unwrap());
    let (collector, own) = (Collector::start_tls(&authority).unwrap(), authority.issue().unwrap());
    let [ca, certificate, key] =
        [("ca", authority.pem()), ("crt", own.certificate), ("key", own.key)]
            .map(|(name, pem)| scratch.write(name, pem).unwrap().display().to_string());
    for protocol in ["grpc", "http/protobuf"] {
        let variables = [
            ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", protocol),
            ("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", &certificate),
            ("OTEL_EXPORTER_OTLP_CLIENT_KEY", &key),
            ("OTEL_EXPORTER_OTLP_CERTIFICATE", &ca),
        ];
        assert_eq!(exported(&collector, &variables).await.len(), 1, "{protocol}");
        assert_eq!(
            exported(&collector, &variables[..3]).await.len(),
            0,
            "{protocol} trusted a stranger"
        );
    }
}

#[tokio::test]
async fn the_name_can_be_set_and_the_export_turned_off() {
    let collector = Collector::start().unwrap();
    for named in [("OTEL_SERVICE_NAME", "mine"), ("OTEL_RESOURCE_ATTRIBUTES", "service.name=mine")]
    {
        assert_eq!(exported(&collector, &[named]).await[0].service, "mine");
    }
    for off in [
        ("OTEL_SDK_DISABLED", "true"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_TRACES_SAMPLER", "always_off"),
    ] {
        assert_eq!(exported(&collector, &[off]).await.len(), 0, "{off:?}");
    }
}

#[tokio::test]
async fn a_collector_that_never_answers_holds_up_no_apply_and_no_shutdown() {
    let collector = Origin::start().await.unwrap();
    collector.reply("/v1/traces", Reply::never());
    // An export that anything waited for would outlast the test.
    let variables = [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*collector.url("/v1/traces")),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
        ("OTEL_BSP_SCHEDULE_DELAY", "10"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "4"),
    ]
    .map(|(name, value)| (name.into(), value.into()));
    let mut world = World::with(Flags { variables: &variables, ..Flags::default() }).await;
    world.install("app", "1h", app("one")).await;
    eventually("an export of each service", async || collector.log("/v1/traces").len() == 3).await;
    for value in ["two", "three", "four"] {
        let digest = world.origin.put("/app", app(value));
        world.invalidate("app").await;
        world.applied("app", &digest).await;
    }
    for service in [&mut world.stack.reconciler, &mut world.stack.fetcher, &mut world.stack.cache] {
        assert!(service.process.terminate().await.unwrap().success());
        assert!(!service.process.log().contains("panicked"));
    }
}

#[tokio::test]
async fn a_collector_that_refuses_is_logged_once_and_counted() {
    let collector = Origin::start().await.unwrap();
    let variables = [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*collector.url("/traces?key=hunter2")),
        ("OTEL_BSP_SCHEDULE_DELAY", "10"),
    ];
    let world = World::with(Flags {
        variables: &variables.map(|(name, value)| (name.into(), value.into())),
        ..Flags::default()
    })
    .await;
    world.install("app", "1h", app("one")).await;
    for _ in 0..2 {
        let lost =
            async || metric(&world.stack.fetcher, r#"freshet_spans_total{outcome="Lost"}"#).await;
        let before = lost().await;
        world.invalidate("app").await;
        eventually("more lost spans", async || lost().await > before).await;
    }
    assert_eq!(world.stack.fetcher.process.log().matches("spans are lost").count(), 1);
    assert!(!world.logs().contains("hunter2"));
}

#[tokio::test]
async fn variables_that_cannot_be_followed_stop_the_start() {
    let cases = [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", "grpc or http/protobuf"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "not a url", "must be a URL"),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "/nonexistent", "cannot read /nonexistent"),
    ];
    for (name, value, cause) in cases {
        let mut command = Command::new(BINARY);
        command
            .arg("reconciler")
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
            .env(name, value);
        assert_has(freshet_testbed::run(command, "").await.unwrap().stderr, cause);
    }
}

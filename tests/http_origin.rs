//! Credentials, TLS, redirects, compression, proxies and the address guard.

use std::time::Duration;

use freshet_proto::Digest;
use freshet_testbed::{Authority, Collector, Origin, Reply};
use serde_json::{Value, json};

use crate::support::{Flags, World, app, assert_has, eventually, gzip};

fn with_secret(url: &str, secret: &str) -> Value {
    json!({"source": {"http": {"url": url}, "interval": "1h", "secretRef": {"name": secret}}})
}

fn require(origin: &Origin, authorization: &'static str, value: &'static str) -> String {
    origin.handle("/app", move |request| match request.header("authorization") {
        Some(given) if given == authorization => Reply::ok(app(value)),
        _ => Reply::status(401),
    });
    Digest::of(app(value)).to_string()
}

#[tokio::test]
async fn credentials_follow_their_secret_and_are_shown_nowhere() {
    let collector = Collector::start().unwrap();
    let mut variables = collector.variables();
    variables.push(("FRESHET_LOG_LEVEL".into(), "trace".into()));
    let world = World::with(Flags { variables: &variables, ..Flags::default() }).await;
    let digest = require(&world.origin, "Bearer hunter2-right", "one");
    world.declare("app", &with_secret(&world.origin.url("/app?signature=hunter2"), "login")).await;
    assert_has(world.condition("app", "Fetched", "NotFound").await, "/login does not exist");

    world.secret("login", &json!({"token": "hunter2-wrong"})).await;
    world.condition("app", "Fetched", "Unauthorized").await;
    world.secret("login", &json!({"token": "hunter2-right\n"})).await;
    world.applied("app", &digest).await;

    let digest = require(&world.origin, "Basic dXNlcjpodW50ZXIy", "two");
    world.kube.delete(&world.path("secrets", "login")).await.unwrap();
    world.secret("login", &json!({"username": "user", "password": "hunter2"})).await;
    let component = world.applied("app", &digest).await;

    eventually("the spans", async || {
        collector.spans().iter().filter(|span| span.name == "reconcile").count() >= 2
    })
    .await;
    let shown = [
        world.logs(),
        component["status"].to_string(),
        world.events("app", 4).await.concat(),
        format!("{:?}", collector.spans()),
        world.stack.redis.command(&["HGETALL", "freshet:{heads}:state"]).await.unwrap(),
        world.stack.redis.command(&["XRANGE", "freshet:{heads}:log", "-", "+"]).await.unwrap(),
        crate::support::grpcurl(&world.stack.cache, &[], "freshet.v1.CacheService/ListSources")
            .await
            .success()
            .unwrap(),
    ];
    for text in shown {
        assert!(!text.contains("hunter2") && !text.contains("dXNlcjpodW50ZXIy"), "{text}");
    }
}

#[tokio::test]
async fn one_url_with_other_credentials_shares_nothing() {
    let world = World::new().await;
    let digest = require(&world.origin, "Bearer right", "private");
    world.secret("login", &json!({"token": "right"})).await;
    world.declare("app", &with_secret(&world.origin.url("/app"), "login")).await;
    world.applied("app", &digest).await;

    world.declare("anonymous", &world.http("/app", "1h")).await;
    world.condition("anonymous", "Fetched", "Unauthorized").await;
    assert!(world.get("anonymous").await["status"]["availableRevision"].is_null());
}

#[tokio::test]
async fn a_private_ca_is_trusted_only_through_the_secret() {
    let (world, authority) = (World::new().await, Authority::new().unwrap());
    let origin = Origin::start_tls(&authority).await.unwrap();
    let digest = origin.put("/app", app("one"));
    world.declare("app", &json!({"source": {"http": {"url": origin.url("/app")}}})).await;
    assert_has(world.condition("app", "Fetched", "TlsError").await, "ca.crt");

    world.secret("tls", &json!({"ca.crt": "not PEM"})).await;
    world.declare("app", &with_secret(&origin.url("/app"), "tls")).await;
    world.condition("app", "Fetched", "InvalidCredentials").await;
    world.secret("tls", &json!({"ca.crt": authority.pem()})).await;
    world.applied("app", &digest).await;

    origin.reply("/app", Reply::status(302).header("Location", world.origin.url("/plain")));
    assert_has(world.invalidate("app").await.error, "from https to plain http");
}

#[tokio::test]
async fn credentials_follow_a_redirect_until_the_origin_changes() {
    let (world, authority) = (World::new().await, Authority::new().unwrap());
    let (home, storage) = (
        Origin::start_tls(&authority).await.unwrap(),
        Origin::start_tls(&authority).await.unwrap(),
    );
    home.reply("/latest", Reply::status(302).header("Location", "v1"));
    home.reply("/v1", Reply::status(307).header("Location", storage.url("/blob")));
    storage.reply("/blob", Reply::status(301).header("Location", home.url("/back")));
    let digest = home.put("/back", app("one"));
    let client = authority.issue().unwrap();
    let keys = json!({"token": "t", "ca.crt": authority.pem(), "tls.crt": client.certificate, "tls.key": client.key});
    world.secret("login", &keys).await;

    world.declare("app", &with_secret(&home.url("/latest"), "login")).await;
    world.applied("app", &digest).await;

    for (origin, path, identified) in [
        (&home, "/latest", true),
        (&home, "/v1", true),
        (&storage, "/blob", false),
        (&home, "/back", false),
    ] {
        let request = &origin.log(path)[0].request;
        assert_eq!(
            (request.header("authorization").is_some(), request.has_client_certificate),
            (identified, identified),
            "{path}"
        );
    }
}

#[tokio::test]
async fn gzip_is_undone_as_an_encoding_and_as_a_file() {
    let world = World::new().await;
    world.origin.reply(
        "/app",
        Reply::ok(gzip(app("encoded").as_bytes())).header("Content-Encoding", "gzip"),
    );
    world.declare("app", &world.http("/app", "1s")).await;
    world.applied("app", &Digest::of(app("encoded")).to_string()).await;
    assert_eq!(world.origin.log("/app")[0].request.header("accept-encoding"), Some("gzip"));

    world.applied("app", &world.origin.put("/app", gzip(app("packed").as_bytes()))).await;
    assert_eq!(world.value("app").await, "packed");
}

#[tokio::test]
async fn the_proxy_variables_are_honoured() {
    let proxy = Origin::start().await.unwrap();
    let variables = [("http_proxy".into(), proxy.url("")), ("NO_PROXY".into(), "127.0.0.1".into())];
    let world = World::with(Flags {
        variables: &variables,
        fetcher: &["--allow-cidr=::1"],
        ..Flags::default()
    })
    .await;
    world.install("direct", "1h", app("direct").replace("app", "direct")).await;

    // The origin itself has nothing at this path.
    let url = world.origin.url("/app").replace("127.0.0.1", "localhost");
    let digest = proxy.put(&url, app("proxied"));
    world.declare("app", &json!({"source": {"http": {"url": url}}})).await;
    world.applied("app", &digest).await;
    assert!(proxy.log(&world.origin.url("/direct")).is_empty());
}

#[tokio::test]
async fn retry_after_is_honoured() {
    let world = World::new().await;
    world.origin.reply("/app", Reply::status(429).header("Retry-After", "5"));
    world.declare("app", &world.http("/app", "1s")).await;
    world.condition("app", "Fetched", "RateLimited").await;
    world.declare("joiner", &world.http("/app", "1s")).await;
    world.condition("joiner", "Fetched", "RateLimited").await;

    eventually("a second request", async || world.origin.log("/app").len() > 1).await;
    let log = world.origin.log("/app");
    assert!(log[1].request.received - log[0].request.received >= Duration::from_secs(5));
}

#[tokio::test]
async fn loopback_is_refused_by_default_however_it_is_written() {
    let proxy = Origin::start().await.unwrap();
    for variables in [
        vec![],
        vec![("HTTP_PROXY".into(), proxy.url("")), ("NO_PROXY".into(), "127.0.0.1".into())],
    ] {
        let world =
            World::with(Flags { refuse_loopback: true, variables: &variables, ..Flags::default() })
                .await;
        for (index, host) in
            ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433", "0x7f.1"]
                .iter()
                .enumerate()
        {
            let (name, url) =
                (format!("app{index}"), world.origin.url("/app").replace("127.0.0.1", host));
            world.declare(&name, &json!({"source": {"http": {"url": url}}})).await;
            assert_has(world.condition(&name, "Fetched", "AddressRefused").await, "--allow-cidr");
        }
        assert!(world.origin.log("/app").is_empty());
    }
}

#[tokio::test]
async fn a_redirect_meets_the_guard_too() {
    let world = World::new().await;
    let refused = world.origin.url("/next").replace("127.0.0.1", "127.0.0.2");
    world.origin.reply("/app", Reply::status(302).header("Location", refused));
    world.declare("app", &world.http("/app", "1h")).await;
    assert_has(
        world.condition("app", "Fetched", "AddressRefused").await,
        "127.0.0.2 is a loopback address",
    );
}

#[tokio::test]
async fn a_source_is_fetched_through_a_socks_proxy() {
    let origin = freshet_testbed::Origin::start().await.unwrap();
    origin.put("/app", app("one"));
    let proxy = freshet_testbed::Proxy::start_socks(origin.address(), None).await.unwrap();
    // Only the proxy leads to the origin.
    let closed = freshet_testbed::Port::reserve().unwrap();
    let spec = json!({"source": {"http": {"url": format!("http://{closed}/app")}}});
    let variables = [
        ("ALL_PROXY".into(), format!("socks5://{}", proxy.port)),
        ("NO_PROXY".into(), "none.test".into()),
    ];
    let output = crate::support::render_with(&spec, &json!({}), &[], &variables).await;
    assert_has(output.success().unwrap(), "one");
}

//! TLS, tokens, and the password of Redis.

use std::process::Command;

use freshet_proto::{CacheClient, ServiceUrl, v1};
use freshet_service::dial;
use freshet_testbed::{Authority, Output, Port, Redis, Scratch, Service, tools};
use futures::StreamExt;

use crate::support::{
    BINARY, Flags, World, app, assert_has, eventually, freshet, metric, new_plane,
};

const ROLES: [&str; 4] = ["ci", "fetcher", "reconciler", "admin"];

fn token(role: &str) -> String {
    format!("hunter2-token-of-{role}")
}

/// A certificate, its authority, and a token for each role.
struct Files(Scratch);

impl Files {
    fn new() -> Self {
        let files = Self(Scratch::new().unwrap());
        files.certify();
        for role in ROLES {
            files.write(role, &format!("{}\n", token(role)));
        }
        files
    }

    /// By a new authority.
    fn certify(&self) {
        let authority = Authority::new().unwrap();
        let pair = authority.issue().unwrap();
        for (name, pem) in
            [("ca.crt", authority.pem()), ("tls.crt", pair.certificate), ("tls.key", pair.key)]
        {
            self.write(name, &pem);
        }
    }

    /// At once, as the kubelet does.
    fn write(&self, name: &str, content: &str) {
        std::fs::rename(self.0.write("next", content).unwrap(), self.path(name)).unwrap();
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn serving(&self) -> Vec<String> {
        let tokens = ROLES.map(|role| format!("--accept-token={role}={}", self.path(role)));
        [
            format!("--tls-cert={}", self.path("tls.crt")),
            format!("--tls-key={}", self.path("tls.key")),
        ]
        .into_iter()
        .chain(tokens)
        .collect()
    }

    fn calling(&self, role: &str) -> Vec<String> {
        vec![
            format!("--ca-file={}", self.path("ca.crt")),
            format!("--token-file={}", self.path(role)),
        ]
    }

    async fn world(&self) -> World {
        let fetcher = [self.serving(), self.calling("fetcher")].concat();
        let (cache, reconciler) = (self.serving(), self.calling("reconciler"));
        let variables = [("FRESHET_LOG_LEVEL".into(), "debug".into())];
        let flags = Flags {
            cache: &words(&cache),
            fetcher: &words(&fetcher),
            reconciler: &words(&reconciler),
            variables: &variables,
            ..Flags::default()
        };
        World::with(flags).await
    }

    async fn invalidate(&self, cache: &Service) -> Output {
        let flags = [
            vec!["invalidate".into(), "--all".into(), format!("--cache-url={}", cache.grpc)],
            self.calling("ci"),
        ];
        freshet(&words(&flags.concat()), "").await
    }

    /// The code with which grpcurl's call ends, if that is a refusal.
    async fn refusal(
        &self,
        service: &Service,
        method: &str,
        header: Option<String>,
    ) -> &'static str {
        let mut command = Command::new(tools::path("grpcurl").unwrap());
        // A bad cursor ends the one stream that would go on.
        let request = if method.ends_with("Watch") { r#"{"cursor": "?"}"# } else { "{}" };
        command.args(["-cacert", &self.path("ca.crt"), "-max-time", "3", "-d", request]);
        command.args(
            header.into_iter().flat_map(|header| ["-H".into(), format!("authorization: {header}")]),
        );
        command.arg(service.grpc.to_string()).arg(method);
        let output = freshet_testbed::run(command, "").await.unwrap();
        assert!(output.code == Some(0) || output.stderr.contains("Code:"), "{method}: {output:?}");
        ["Unauthenticated", "PermissionDenied"]
            .into_iter()
            .find(|code| output.stderr.contains(code))
            .unwrap_or("admitted")
    }
}

fn words(flags: &[String]) -> Vec<&str> {
    flags.iter().map(String::as_str).collect()
}

#[tokio::test]
async fn each_role_may_call_its_own_methods_and_no_other() {
    let files = Files::new();
    let world = files.world().await;
    world.install("app", "1h", app("one")).await;
    let digest = world.origin.put("/app", app("two"));
    assert_has(files.invalidate(&world.stack.cache).await.success().unwrap(), &digest);
    world.applied("app", &digest).await;

    let rights = [
        ("CacheService/Invalidate", "ci admin"),
        ("CacheService/ListSources", "ci admin"),
        ("CacheService/ListRevisions", "ci reconciler admin"),
        ("CacheService/Watch", "ci reconciler admin"),
        ("CacheService/GetHead", "ci fetcher reconciler admin"),
        ("CacheService/ReadBlob", "reconciler admin"),
        ("CacheService/Retain", "reconciler admin"),
        ("CacheService/Publish", "fetcher admin"),
        ("CacheService/Attach", "fetcher admin"),
        ("FetcherService/Track", "reconciler admin"),
    ];
    for (method, allowed) in rights {
        let service =
            if method.starts_with("Cache") { &world.stack.cache } else { &world.stack.fetcher };
        let method = format!("freshet.v1.{method}");
        for role in ROLES {
            let expected = if allowed.split(' ').any(|one| one == role) {
                "admitted"
            } else {
                "PermissionDenied"
            };
            assert_eq!(
                files.refusal(service, &method, Some(format!("Bearer {}", token(role)))).await,
                expected,
                "{role} {method}"
            );
        }
        for header in [
            None,
            Some("Bearer".into()),
            Some(format!("Bearer {}", token("x"))),
            Some(format!("Basic {}", token("admin"))),
        ] {
            assert_eq!(
                files.refusal(service, &method, header).await,
                "Unauthenticated",
                "{method}"
            );
        }
    }
    assert_eq!(
        files.refusal(&world.stack.cache, "grpc.health.v1.Health/Check", None).await,
        "admitted"
    );
    assert_eq!(
        metric(&world.stack.fetcher, r#"freshet_refused_calls_total{outcome="Forbidden"}"#).await,
        Some(2.0)
    );
    assert!(!world.logs().contains("hunter2"));
}

#[tokio::test]
async fn certificates_and_tokens_rotate_with_no_restart() {
    let files = Files::new();
    let mut world = files.world().await;
    world.install("app", "1s", app("one")).await;
    let works = async |world: &World| files.invalidate(&world.stack.cache).await.code == Some(0);

    // Half of a rotation leaves the old pair in use.
    files.write("tls.crt", &Authority::new().unwrap().issue().unwrap().certificate);
    eventually("the warning", async || {
        assert!(works(&world).await);
        world.logs().contains("the key does not match the certificate")
    })
    .await;

    files.certify();
    for role in ROLES {
        files.write(role, &format!("new-{}\r\n", token(role)));
    }
    eventually("the new ones", async || works(&world).await).await;
    let old = Some(format!("Bearer {}", token("ci")));
    assert_eq!(
        files.refusal(&world.stack.cache, "freshet.v1.CacheService/GetHead", old).await,
        "Unauthenticated"
    );

    // These make the reconciler and the fetcher connect anew.
    world.stack.cache.restart().await.unwrap();
    world.applied("app", &world.origin.put("/app", app("two"))).await;
    world.stack.fetcher.restart().await.unwrap();
    world.applied("app", &world.origin.put("/app", app("three"))).await;
}

#[tokio::test]
async fn a_stream_ends_when_its_token_is_withdrawn() {
    let (files, redis) = (Files::new(), Redis::start().await.unwrap());
    files.write("ci", &format!("{}\n{}\n", token("next"), token("ci")));
    files.write("mine", &token("ci"));
    files.write("fetcher", &token("ci"));
    let mut command = Command::new(BINARY);
    command
        .args(["cache", "--bookmark-interval=100ms", "--redis-url", &redis.url()])
        .args(files.serving());
    let mut cache = Service::start("cache", command).unwrap();
    cache.wait_ready().await.unwrap();

    let access = dial::Args {
        ca_file: vec![files.path("ca.crt").into()],
        token_file: Some(files.path("mine").into()),
        ..Default::default()
    };
    let endpoint =
        cache.grpc.to_string().parse::<ServiceUrl>().unwrap().endpoint(&access, false).unwrap();
    let mut stream = CacheClient::new(&endpoint).watch(String::new()).await.unwrap();
    assert!(stream.message().await.unwrap().is_some());
    let (send, sent) = tokio::sync::oneshot::channel::<()>();
    let late = futures::stream::once(async {
        sent.await.unwrap();
        v1::AttachRequest { message: Some(v1::attach_request::Message::Complete(true)) }
    });
    let mut session =
        freshet_proto::open_attach_stream(&endpoint, late.chain(futures::stream::pending()))
            .await
            .unwrap();
    assert!(session.message().await.unwrap().is_some());
    files.write("fetcher", "revoked");
    files.write("ci", &format!("# withdrawn\n{}", token("next")));
    eventually("the end", async || {
        stream.message().await.is_err_and(|status| status.code() == tonic::Code::Unauthenticated)
    })
    .await;

    // Nothing would come down this one, so it is what goes up that ends it.
    send.send(()).unwrap();
    let end = tokio::time::timeout(std::time::Duration::from_mins(1), session.message()).await;
    assert_eq!(end.unwrap().unwrap_err().code(), tonic::Code::Unauthenticated);
}

#[tokio::test]
async fn a_client_refuses_a_stranger_and_says_what_to_set() {
    let (files, other) = (Files::new(), Files::new());
    let (world, plain) = (files.world().await, crate::support::LoneCache::start(&[]).await);
    let [ca, own_token] = &files.calling("ci")[..] else { unreachable!() };
    let (secure, unencrypted) =
        (world.stack.cache.grpc.to_string(), plain.service.grpc.to_string());
    let cases: [(&str, &[&str], &str); 7] = [
        (
            &secure,
            &[&other.calling("ci")[0], own_token],
            "not signed by a trusted CA; see --ca-file",
        ),
        (&secure, &[ca, own_token, "--tls-server-name=other.test"], "--tls-server-name"),
        (&secure, &[own_token], "If the cache uses TLS, pass an https://"),
        (&unencrypted, &[ca, own_token], "TLS"),
        (&secure, &[ca], "Set --token-file or FRESHET_TOKEN"),
        (&secure, &[ca, &files.calling("fetcher")[1]], "a fetcher token may not call Invalidate"),
        // Where it would connect, were it not refused: this machine.
        ("http://0.0.0.0:1", &[own_token], "the token would be sent unencrypted"),
    ];
    for (url, flags, cause) in cases {
        let output = freshet(&[&["ready", "--cache-url", url], flags].concat(), "").await;
        assert!(output.code == Some(1) && !output.stderr.contains("hunter2"), "{output:?}");
        assert_has(output.stderr, cause);
    }
    let mut command = Command::new(BINARY);
    command
        .args(["ready", "--wait=1m", "--cache-url", &secure, ca])
        .env("FRESHET_TOKEN", token("ci"));
    freshet_testbed::run(command, "").await.unwrap().success().unwrap();
}

#[tokio::test]
async fn a_listener_with_half_of_its_protection_does_not_start() {
    let (files, other) = (Files::new(), Files::new());
    files.write("short", "hunter2\n");
    let serving = files.serving();
    let [certificate, key, tokens, ..] = words(&serving)[..] else { unreachable!() };
    let (short, absent) = (
        format!("--accept-token=ci={}", files.path("short")),
        format!("--accept-token=ci={}", files.path("absent")),
    );
    let (not_pem, foreign_key) = (format!("--tls-cert={}", files.path("ci")), &other.serving()[1]);
    let cases: [(&[&str], &str); 8] = [
        (&["--listen=0.0.0.0:0", certificate, key], "has no token (--accept-token)"),
        (&["--listen=0.0.0.0:0", tokens], "has no TLS (--tls-cert)"),
        (&[certificate], "--tls-key"),
        (&[certificate, foreign_key], "the key does not match the certificate"),
        (&[&not_pem, key], "no PEM certificate"),
        (&[&short], "at least 16"),
        (&[&absent], "No such file"),
        (&["--accept-token=root=/a"], "ci, fetcher, reconciler or admin"),
    ];
    for (flags, cause) in cases {
        let output =
            freshet(&[&["cache", "--redis-url=redis://127.0.0.1:1"], flags].concat(), "").await;
        assert!(output.code != Some(0) && !output.stderr.contains("hunter2"), "{output:?}");
        assert_has(output.stderr, cause);
    }
}

#[tokio::test]
async fn redis_takes_a_password_over_tls_and_each_refusal_is_explained() {
    const PASSWORD: &str = "hunter2 @:/#\"'$";
    let (files, other, redis, port) =
        (Files::new(), Files::new(), Redis::start().await.unwrap(), Port::reserve().unwrap());
    let (certificate, key, number) =
        (files.path("tls.crt"), files.path("tls.key"), port.number().to_string());
    let tls = [
        "CONFIG",
        "SET",
        "tls-cert-file",
        &certificate,
        "tls-key-file",
        &key,
        "tls-auth-clients",
        "no",
        "tls-port",
        &number,
    ];
    redis.command(&tls).await.unwrap();
    redis.command(&["CONFIG", "SET", "requirepass", PASSWORD]).await.unwrap();
    files.write("password", "hunter2-is-wrong\n");

    let start = |flags: &[&str]| {
        let mut command = Command::new(BINARY);
        command.args(["cache", &format!("--redis-url=rediss://{port}")]).args(flags);
        Service::start("cache", command).unwrap()
    };
    let [trust, distrust] =
        [&files, &other].map(|files| format!("--redis-ca-file={}", files.path("ca.crt")));
    let password = format!("--redis-password-file={}", files.path("password"));
    let mut caches = [
        (start(&[&trust, &password]), "Redis rejected the password"),
        (start(&[&trust]), "Redis requires a password"),
        (start(&[&distrust, &password]), "invalid peer certificate"),
    ];
    for (cache, cause) in &caches {
        eventually(cause, async || cache.process.log().contains(cause)).await;
        assert_eq!(cache.admin("/readyz").await.unwrap(), (503, "waiting for: store\n".into()));
    }
    files.write("password", &format!("{PASSWORD}\n"));
    caches[0].0.wait_ready().await.unwrap();
    assert!(caches.iter().all(|(cache, _)| !cache.process.log().contains("hunter2")));

    let plain = freshet(&["cache", "--redis-url", &redis.url(), &trust], "").await;
    assert_has(plain.stderr, "needs a Redis URL that begins with rediss://");
}

#[tokio::test]
async fn run_asks_of_others_what_its_own_services_need_not_show() {
    // It takes every Component, so it shares no cluster.
    let (files, plane) = (Files::new(), new_plane().await);
    let mut command = Command::new(BINARY);
    command.args(["run", "--data-dir", &files.path("data")]).args(files.serving());
    command.env("KUBECONFIG", plane.new_user().unwrap().kubeconfig);
    let mut run = Service::start("run", command).unwrap();
    run.wait_ready().await.unwrap();
    assert_has(files.invalidate(&run).await.success().unwrap(), "nothing to fetch");

    let log = run.process.log();
    let private: Vec<_> = log.lines().filter(|line| line.contains("tls=false")).collect();
    assert!(private.len() == 2 && private.iter().all(|line| line.contains("tokens=true")), "{log}");
    let cache = private.iter().find(|line| line.contains("CacheService")).unwrap();
    let address = cache.split_once("address=").unwrap().1.split(' ').next().unwrap();
    assert_has(freshet(&["ready", "--cache-url", address], "").await.stderr, "refused the call");
}

//! The receiver that turns webhooks into invalidations.

use std::time::Duration;

use aws_lc_rs::hmac;
use freshet_testbed::{Authority, Port, Registry, Reply, Scratch};
use serde_json::{Value, json};

use crate::oci::{oci, push};
use crate::support::{Flags, LoneCache, World, app, assert_has, eventually, freshet};

const SECRET: &str = "hunter2-hunter2-hunter2";

struct Receiver(Port, #[expect(dead_code, reason = "it holds the file")] Scratch);

impl Receiver {
    async fn start() -> (World, Self) {
        let (port, scratch) = (Port::reserve().unwrap(), Scratch::new().unwrap());
        let file =
            scratch.write("secret", format!("an-earlier-secret-of-ours\n{SECRET}\n")).unwrap();
        let flags = [
            format!("--webhook-listen={port}"),
            format!("--webhook-secret-file={}", file.display()),
        ];
        (
            World::with(Flags { cache: &[&flags[0], &flags[1]], ..Flags::default() }).await,
            Self(port, scratch),
        )
    }

    /// Proven with `secret`, as that sender does it.
    async fn post(&self, sender: &str, secret: &str, body: &impl ToString) -> u16 {
        let body = body.to_string();
        let signature = format!(
            "sha256={}",
            hex::encode(hmac::sign(
                &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
                body.as_bytes()
            ))
        );
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(Duration::from_mins(1))
            .build()
            .unwrap();
        let request = client.post(format!("http://{}/hooks/{sender}", self.0));
        let request = match sender {
            "github" => request
                .header("X-Hub-Signature-256", signature)
                .header("X-GitHub-Event", if body.contains("zen") { "ping" } else { "release" }),
            "gitlab" => request.header("X-Gitlab-Token", secret),
            "registry" => request.header("Authorization", secret),
            _ => request.header("X-Freshet-Signature", signature),
        };
        request.body(body).send().await.unwrap().status().as_u16()
    }
}

#[tokio::test]
async fn each_sender_is_heard_once_it_has_proven_the_secret() {
    const PATH: &str = "/team/app/releases/download/v1/app.yaml";
    let (world, receiver) = Receiver::start().await;
    world
        .install(
            "other",
            "1h",
            crate::support::manifest(&[crate::support::config_map("other", "x")]),
        )
        .await;
    world.origin.put(PATH, app("first"));
    world.declare("app", &world.http(PATH, "1h")).await;
    world.delivers("app", "first").await;

    let page = world.origin.url("/Team/app");
    let release = json!({"action": "edited", "repository": {"html_url": page}}).to_string();
    let events = [
        ("github", release.clone()),
        ("github", format!("payload={}", release.replace('"', "%22").replace('/', "%2F"))),
        ("gitlab", json!({"object_kind": "tag_push", "project": {"web_url": page}}).to_string()),
        ("registry", json!({"type": "PUSH_ARTIFACT", "event_data": {"resources": [{"resource_url": "127.0.0.1/team/app:v1"}]}}).to_string()),
        ("generic", json!({"component": format!("{}/app", world.namespace)}).to_string()),
        ("generic", json!({"url": world.origin.url(PATH)}).to_string()),
    ];
    for (number, (sender, event)) in events.iter().enumerate() {
        world.origin.put(PATH, app(&number.to_string()));
        assert_eq!(
            [
                receiver.post(sender, "hunter2-wrong", event).await,
                receiver.post(sender, "", event).await
            ],
            [401; 2]
        );
        assert_eq!(receiver.post(sender, SECRET, event).await, 202, "{event}");
        world.delivers("app", &number.to_string()).await;
    }
    let idle = [
        ("github", json!({"zen": "Hello", "repository": {"html_url": page}}), 200),
        ("github", json!({"repository": {"html_url": world.origin.url("/team/ap")}}), 200),
        ("gitlab", json!({"object_kind": "issue", "project": {"web_url": page}}), 200),
        ("generic", json!({"component": "no/such"}), 404),
        ("generic", Value::Null, 400),
        ("other", Value::Null, 404),
    ];
    for (sender, event, status) in idle {
        assert_eq!(receiver.post(sender, SECRET, &event).await, status, "{event}");
    }
    assert_eq!(
        [world.origin.log(PATH).len(), world.origin.log("/other").len()],
        [1 + events.len(), 1]
    );
    assert!(!world.logs().contains("hunter2"));
}

#[tokio::test]
async fn a_real_registry_tells_of_a_push_and_our_own_pull_causes_no_other() {
    let (world, receiver) = Receiver::start().await;
    let endpoint = json!({"name": "freshet", "url": format!("http://{}/hooks/registry", receiver.0), "headers": {"Authorization": [format!("Bearer {SECRET}")]}});
    let registry = Registry::start(
        Scratch::new().unwrap(),
        json!({"notifications": {"endpoints": [endpoint]}}),
    )
    .await
    .unwrap();
    let mut spec = oci(&registry, "version", "v1");
    spec["source"]["interval"] = "1h".into();
    push(&registry, "v1", "one").await;
    world.declare("app", &spec).await;
    world.delivers("app", "one").await;
    let count = async |outcome| {
        crate::support::metric(
            &world.stack.cache,
            &format!(r#"freshet_webhooks_total{{outcome="{outcome}"}}"#),
        )
        .await
        .unwrap_or_default()
    };
    push(&registry, "v1", "two").await;
    world.delivers("app", "two").await;

    let (accepted, ignored) = (count("Accepted").await, count("Ignored").await);
    world.invalidate("app").await;
    eventually("the events of that pull", async || count("Ignored").await >= ignored + 3.0).await;
    assert!(count("Accepted").await <= accepted);
}

#[tokio::test]
async fn a_burst_during_a_fetch_is_one_more_fetch_and_outlasts_the_fetcher() {
    let (mut world, receiver) = Receiver::start().await;
    world.install("app", "1h", app("one")).await;
    let all = json!({"all": true});
    world.origin.reply("/app", Reply::never());
    assert_eq!(receiver.post("generic", SECRET, &all).await, 202);
    eventually("the fetch", async || world.origin.log("/app").len() == 2).await;
    for _ in 0..20 {
        assert_eq!(receiver.post("generic", SECRET, &all).await, 202);
    }
    // Only a fetch with no validators sees this, so no poll after the restart does.
    world.origin.handle("/app", |request| {
        if request.is_conditional() {
            Reply::status(304)
        } else {
            Reply::ok(app("two")).header("ETag", "\"a\"")
        }
    });
    world.stack.fetcher.restart().await.unwrap();
    world.delivers("app", "two").await;
    let forced = || {
        world
            .origin
            .log("/app")
            .iter()
            .filter(|exchange| !exchange.request.is_conditional())
            .count()
    };
    // The install, the one that hung, that one again, and one for the burst.
    eventually("the burst's fetch", async || forced() == 4).await;
    world.invalidate("app").await;
    assert_eq!(forced(), 5);
}

#[tokio::test]
async fn it_has_the_certificate_of_the_cache_and_is_not_plain_beyond_loopback() {
    let (authority, scratch, port) =
        (Authority::new().unwrap(), Scratch::new().unwrap(), Port::reserve().unwrap());
    let pair = authority.issue().unwrap();
    let files = [
        ("tls-cert", pair.certificate),
        ("tls-key", pair.key),
        ("webhook-secret-file", SECRET.into()),
    ];
    let [a, b, c] = files
        .map(|(flag, text)| format!("--{flag}={}", scratch.write(flag, text).unwrap().display()));
    let _cache = LoneCache::start(&[&a, &b, &c, &format!("--webhook-listen={port}")]).await;
    let trusted = reqwest::Certificate::from_pem(authority.pem().as_bytes()).unwrap();
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([trusted])
        .http1_only()
        .timeout(Duration::from_mins(1))
        .build()
        .unwrap();
    let event =
        json!({"object_kind": "push", "project": {"web_url": "https://a.test/b"}}).to_string();
    let answer = client
        .post(format!("https://{port}/hooks/gitlab"))
        .header("X-Gitlab-Token", SECRET)
        .body(event)
        .send()
        .await
        .unwrap();
    assert_eq!(
        (answer.status().as_u16(), &*answer.text().await.unwrap()),
        (503, "no fetcher is attached to this cache\n")
    );

    let args = [
        "cache",
        "--listen=127.0.0.1:0",
        "--redis-url=redis://127.0.0.1:1",
        "--webhook-listen=0.0.0.0:0",
        "--webhook-secret-file=/nonexistent",
    ];
    assert_has(freshet(&args, "").await.stderr, "has no TLS");
}

//! GitHub Apps, on a server that answers as GitHub Enterprise is documented to.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_testbed::{Origin, Reply};
use serde_json::{Value, json};

use crate::git::served;
use crate::releases::{github, release};
use crate::support::{RsaKey, World, app, assert_has, eventually, refusal, rendered};

const TOKENS: &str = "/api/v3/app/installations/7/access_tokens";

/// Serves the installation 7 of the app 42. `issue` gives each token and its lifetime.
fn install(
    api: &Origin,
    key: &RsaKey,
    issue: impl Fn() -> (String, Duration) + Send + Sync + 'static,
) {
    let key = key.clone();
    let is_app = move |header: Option<&str>| {
        let claims = header.and_then(|it| key.verify(it.strip_prefix("Bearer ")?));
        claims.is_some_and(|it| it["iss"] == "42")
    };
    let is_same_app = is_app.clone();
    api.handle("/api/v3/users/team/installation", move |request| {
        if is_same_app(request.header("authorization")) {
            Reply::ok(r#"{"id": 7}"#)
        } else {
            Reply::status(401)
        }
    });
    api.handle(TOKENS, move |request| {
        if !is_app(request.header("authorization")) {
            return Reply::status(401);
        }
        assert_eq!(request.body, br#"{"permissions":{"contents":"read"}}"#);
        let (token, lifetime) = issue();
        let expiry = jiff::Timestamp::try_from(SystemTime::now() + lifetime).unwrap();
        Reply {
            status: 201,
            ..Reply::ok(json!({"token": token, "expires_at": expiry.to_string()}).to_string())
        }
    });
}

fn app_keys(key: &RsaKey) -> Value {
    json!({"githubAppID": "42\n", "githubAppInstallationID": "7\r\n", "githubAppPrivateKey": key.pem.replace('\n', "\r\n")})
}

#[tokio::test]
async fn git_gets_a_new_token_before_the_old_one_expires_and_keeps_its_clone() {
    let (world, (repository, origin, login), key) =
        (World::new().await, served().await, RsaKey::new(true).await);
    let (tokens, lifetime) =
        (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(Duration::from_secs(5))));
    let (issued, valid, next_lifetime) = (tokens.clone(), tokens.clone(), lifetime.clone());
    install(&origin, &key, move || {
        let (token, lifetime) =
            (format!("hunter2-{}", rand::random::<u64>()), *next_lifetime.lock().unwrap());
        let header = format!("Basic {}", BASE64_STANDARD.encode(format!("x-access-token:{token}")));
        issued.lock().unwrap().push((header, SystemTime::now() + lifetime));
        (token, lifetime)
    });
    repository.serve_if(&origin, "/app.git", move |header| {
        valid
            .lock()
            .unwrap()
            .iter()
            .any(|(own, expiry)| header == Some(own) && SystemTime::now() < *expiry)
    });
    repository
        .commit(&[("app.yaml", &app("one")), ("noise", &crate::support::noise(100_000))])
        .await
        .unwrap();
    let mut keys = app_keys(&key);
    keys["ca.crt"] = login["ca.crt"].clone();
    world.secret("login", &keys).await;
    let source = json!({"git": {"url": origin.url("/app.git")}, "secretRef": {"name": "login"}, "interval": "1s"});
    world.declare("app", &json!({"source": source})).await;
    world.delivers("app", "one").await;

    let audit = world.settle("app").await;
    let before = tokens.lock().unwrap().len();
    *lifetime.lock().unwrap() = Duration::from_hours(1);
    eventually("a renewal", async || tokens.lock().unwrap().len() > before).await;
    assert_eq!(audit.requests().unwrap(), [""; 0]);
    // The fetch that renewed the token ends before the token is revoked.
    assert_eq!(world.invalidate("app").await.error, "");

    // A token that is revoked early is replaced within the same fetch.
    origin.take_log();
    tokens.lock().unwrap().clear();
    repository.commit(&[("app.yaml", &app("two"))]).await.unwrap();
    assert_eq!(world.invalidate("app").await.error, "");
    world.delivers("app", "two").await;
    assert!(origin.take_log().iter().all(|it| it.bytes < 10_000));

    // A repository that refuses every token does not have it replaced again and again.
    origin.reply("/closed.git/info/refs", Reply::status(403));
    let closed = json!({"git": {"url": origin.url("/closed.git")}, "secretRef": {"name": "login"}});
    world.declare("closed", &json!({"source": closed})).await;
    world.condition("closed", "Fetched", "Unauthorized").await;
    for _ in 0..3 {
        assert_has(world.invalidate("closed").await.error, "Unauthorized");
    }
    assert_eq!(origin.log(TOKENS).len(), 1);
    origin.take_log();

    let reset = (jiff::Timestamp::now().as_second() + 600).to_string();
    origin.reply(
        TOKENS,
        Reply::status(403).header("X-RateLimit-Remaining", "0").header("X-RateLimit-Reset", reset),
    );
    tokens.lock().unwrap().clear();
    world.condition("app", "Fetched", "RateLimited").await;
    assert_has(world.invalidate("app").await.error, "RateLimited");
    assert_eq!(origin.log(TOKENS).len(), 1);
    assert!(!world.logs().contains("hunter2"));
}

#[tokio::test]
async fn a_release_is_read_as_an_app_and_a_refusal_names_its_cause() {
    let (api, storage, key) =
        (Origin::start().await.unwrap(), Origin::start().await.unwrap(), RsaKey::new(true).await);
    install(&api, &key, || ("hunter2".into(), Duration::from_hours(1)));
    release(&api, &storage, "v1", &[("app.yaml", &app("one"))]);
    let spec = github(&api, "version", "v1", &["app.yaml"]);
    let with = |changes: Value| {
        let mut keys = app_keys(&key);
        json_patch::merge(&mut keys, &changes);
        keys
    };
    for changes in
        [json!({}), json!({"githubAppInstallationID": null, "githubAppInstallationOwner": "team"})]
    {
        assert_eq!(rendered(&spec, &with(changes)).await, ["app=one"]);
    }
    assert!(storage.take_log().iter().all(|it| it.request.header("authorization").is_none()));
    for (changes, cause) in [
        (
            json!({"githubAppPrivateKey": RsaKey::new(false).await.pem}),
            "check githubAppID and githubAppPrivateKey",
        ),
        (json!({"githubAppInstallationID": "8"}), "the app is not installed there"),
        (json!({"githubAppInstallationID": "../hunter2"}), "that is no number"),
        (json!({"githubAppInstallationID": null}), "needs githubAppID, githubAppInstallationID"),
        (json!({"githubAppPrivateKey": "hunter2"}), "not an RSA private key"),
        (json!({"githubAppBaseURL": "https://elsewhere.test/api/v3"}), "its token does not go to"),
    ] {
        assert_has(refusal(&spec, &with(changes), &[]).await, cause);
    }
}

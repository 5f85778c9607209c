//! Artifacts in a real registry, pushed by oras.

use freshet_proto::Digest;
use freshet_testbed::{Origin, Registry, Reply, Scratch};
use serde_json::{Value, json};

use crate::support::{
    World, app, assert_has, config_map, eventually, freshet, manifest, refusal, rendered, tgz,
};

/// The user `me`, with the password `hunter2`.
const PASSWORDS: &str = "me:$2b$04$1FlUWNgi1oGnltqiRMNpSuXw.jPNyoQBhNiVaev9VR44rWKcoBn4C";
const BASIC: &str = "Basic bWU6aHVudGVyMg==";

pub async fn open_registry() -> Registry {
    Registry::start(Scratch::new().unwrap(), json!({})).await.unwrap()
}

pub async fn push(registry: &Registry, tag: &str, value: &str) {
    registry.scratch.write("app.yaml", app(value)).unwrap();
    registry
        .client("oras", &format!("push --plain-http -u me -p hunter2 HOST/team/app:{tag} app.yaml"))
        .await
        .unwrap();
}

/// Pushes `value` as `v1`, and gives it the signature of the artifact that it replaces. `tag_end` is
/// `.sig` for the format of cosign 2. Returns the digest of the replaced artifact.
pub async fn push_with_copied_signature(registry: &Registry, value: &str, tag_end: &str) -> String {
    let digest = async || {
        let printed = registry.client("oras", "resolve --plain-http HOST/team/app:v1").await;
        printed.unwrap().trim().to_owned()
    };
    let signed = digest().await;
    push(registry, "v1", value).await;
    let [from, to] = [&signed, &digest().await].map(|it| it.replace(':', "-") + tag_end);
    registry.client("oras", &format!("tag --plain-http HOST/team/app:{from} {to}")).await.unwrap();
    signed
}

pub fn oci(registry: &Registry, field: &str, version: &str) -> Value {
    json!({"source": {"oci": {"repository": format!("{}/team/app", registry.port), field: version, "plainHttp": true}, "interval": "1s"}})
}

fn logged_in(mut spec: Value) -> Value {
    spec["source"]["secretRef"] = json!({"name": "login"});
    spec
}

fn docker_config(host: &impl ToString, password: &str) -> Value {
    json!({".dockerconfigjson": json!({"auths": {host.to_string(): {"username": "me", "password": password}}}).to_string()})
}

async fn polls_are_one_head(registry: &Registry) {
    let before = registry.requests().len();
    eventually("four polls", async || registry.requests().len() >= before + 4).await;
    // The first may be the end of the download, which is logged after its answer.
    assert_eq!(registry.requests()[before + 1..][..3], ["HEAD /v2/team/app/manifests/v1"; 3]);
}

#[tokio::test]
async fn a_tag_that_is_pushed_again_is_followed_with_a_password() {
    let (world, scratch) = (World::new().await, Scratch::new().unwrap());
    let auth = json!({"htpasswd": {"realm": "test", "path": scratch.write("passwords", PASSWORDS).unwrap()}});
    let registry = Registry::start(scratch, json!({"auth": auth})).await.unwrap();
    push(&registry, "v1", "one").await;
    world.secret("login", &docker_config(&registry.port, "hunter2-wrong")).await;
    world.declare("app", &logged_in(oci(&registry, "version", "v1"))).await;
    world.condition("app", "Fetched", "Unauthorized").await;
    world.secret("login", &docker_config(&registry.port, "hunter2")).await;
    world.applied("app", &Digest::of(app("one")).to_string()).await;
    polls_are_one_head(&registry).await;

    push(&registry, "v1", "two").await;
    world.delivers("app", "two").await;
    let url = format!("--url=oci://{}/team/app", registry.port);
    assert_has(
        freshet(&["invalidate", &url, "--cache-url", &world.stack.cache.url()], "")
            .await
            .success()
            .unwrap(),
        "unchanged",
    );
    assert!(!world.logs().contains("hunter2"));
    assert_has(refusal(&oci(&registry, "version", "v1"), &Value::Null, &[]).await, "answered 401");
    assert_has(
        refusal(
            &logged_in(oci(&registry, "version", "v1")),
            &docker_config(&"other.test", "hunter2"),
            &[],
        )
        .await,
        "no entry for this registry",
    );
}

#[tokio::test]
async fn a_token_is_asked_of_the_realm_once() {
    let (world, realm) = (World::new().await, Origin::start().await.unwrap());
    realm.handle("/token", |request| {
        if request.header("authorization") == Some(BASIC) {
            Reply::ok(r#"{"token": "hunter2-token"}"#)
        } else {
            Reply::status(401)
        }
    });
    // This mode sends the challenge of a real realm, and takes any token.
    let auth = json!({"silly": {"realm": realm.url("/token"), "service": "test"}});
    let registry = Registry::start(Scratch::new().unwrap(), json!({"auth": auth})).await.unwrap();
    push(&registry, "v1", "one").await;
    let before = realm.log("/token").len();
    world.secret("login", &docker_config(&registry.port, "hunter2")).await;
    world.declare("app", &logged_in(oci(&registry, "version", "v1"))).await;
    world.delivers("app", "one").await;
    polls_are_one_head(&registry).await;
    let asked: Vec<_> = realm
        .log("/token")
        .into_iter()
        .skip(before)
        .map(|exchange| exchange.request.target)
        .collect();
    assert_eq!(asked, ["/token?service=test&scope=repository%3Ateam%2Fapp%3Apull"]);

    world.secret("login", &docker_config(&registry.port, "hunter2-wrong")).await;
    assert_has(world.condition("app", "Fetched", "Unauthorized").await, "/token answered 401");
}

#[tokio::test]
async fn a_realm_meets_the_address_guard_and_a_redirect_gets_no_login() {
    let (world, storage) = (World::new().await, Origin::start().await.unwrap());
    let host = world.origin.url("").replace("http://", "");
    let challenge = |realm: String| {
        Reply::status(401).header("WWW-Authenticate", format!(r#"Bearer realm="{realm}""#))
    };
    let spec = logged_in(
        json!({"source": {"oci": {"repository": format!("{host}/app"), "version": "v1", "plainHttp": true}}}),
    );
    world.secret("login", &docker_config(&host, "hunter2")).await;
    // Only 127.0.0.1 is allowed here.
    world.origin.reply(
        "/v2/app/manifests/v1",
        challenge(storage.url("/token").replace("127.0.0.1", "127.0.0.2")),
    );
    world.declare("app", &spec).await;
    world.condition("app", "Fetched", "AddressRefused").await;

    world.origin.reply(
        "/v2/app/manifests/v1",
        Reply::status(307).header("Location", storage.url("/moved")),
    );
    storage.reply("/moved", challenge(storage.url("/token")));
    assert_has(world.invalidate("app").await.error, "Unauthorized");
    assert!(
        storage.log("/token").is_empty()
            && storage.log("/moved")[0].request.header("authorization").is_none()
    );
}

#[tokio::test]
async fn folders_flux_artifacts_ranges_and_digests_are_read() {
    let registry = open_registry().await;
    for tag in ["0.9.0", "v0.11.0", "latest"] {
        push(&registry, tag, tag).await;
    }
    assert_eq!(rendered(&oci(&registry, "semver", "*"), &Value::Null).await, ["app=v0.11.0"]);
    let digest = registry.client("oras", "resolve --plain-http HOST/team/app:0.9.0").await.unwrap();
    assert_eq!(
        rendered(&oci(&registry, "version", digest.trim()), &Value::Null).await,
        ["app=0.9.0"]
    );

    registry.scratch.write("more/other.yaml", manifest(&[config_map("other", "x")])).unwrap();
    registry.client("oras", "push --plain-http HOST/team/app:folder app.yaml more").await.unwrap();
    assert_eq!(
        rendered(&oci(&registry, "version", "folder"), &Value::Null).await,
        ["app=latest", "other=x"]
    );

    registry.scratch.write("flux.tgz", tgz(&[("deploy/app.yaml", &app("flux"))])).unwrap();
    registry.scratch.write("config.json", "{}").unwrap();
    let flux = "--config config.json:application/vnd.cncf.flux.config.v1+json flux.tgz:application/vnd.cncf.flux.content.v1.tar+gzip";
    registry.client("oras", &format!("push --plain-http HOST/team/app:flux {flux}")).await.unwrap();
    let mut spec = oci(&registry, "version", "flux");
    spec["path"] = "deploy".into();
    assert_eq!(rendered(&spec, &Value::Null).await, ["app=flux"]);

    assert_has(
        refusal(&oci(&registry, "version", "absent"), &Value::Null, &[]).await,
        "team/app has no absent",
    );
    std::fs::write(registry.file_of(&Digest::of(app("latest")).hex()), app("LATEST")).unwrap();
    assert_has(
        refusal(&oci(&registry, "version", "latest"), &Value::Null, &[]).await,
        "returned content that does not match",
    );
}

#[tokio::test]
async fn tags_are_read_to_the_last_page() {
    let origin = Origin::start().await.unwrap();
    origin.handle("/v2/app/tags/list", |request| {
        if request.target.contains("last=") {
            Reply::ok(r#"{"tags": ["2.0.0_build"]}"#)
        } else {
            Reply::ok(r#"{"tags": ["1.0.0"]}"#)
                .header("Link", r#"</v2/app/tags/list?n=1&last=1.0.0>; rel="next""#)
        }
    });
    let source = json!({"repository": origin.url("/app").replace("http", "oci"), "semver": "*", "plainHttp": true});
    assert_has(
        refusal(&json!({"source": {"oci": source}}), &Value::Null, &[]).await,
        "has no 2.0.0_build",
    );
}

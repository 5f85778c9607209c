//! Checksums, and signatures that the real cosign makes.

use freshet_proto::Digest;
use freshet_testbed::{Origin, Registry};
use serde_json::{Value, json};

use crate::oci::{oci, open_registry, push, push_with_copied_signature};
use crate::support::{World, app, assert_has, refusal, rendered};

/// With no transparency log, which is a public service.
const OFFLINE: &str = "--yes --tlog-upload=false --use-signing-config=false";

/// The keys of a Secret that has the public one.
async fn key_pair(registry: &Registry, name: &str) -> Value {
    registry
        .client("cosign", &format!("generate-key-pair --output-key-prefix={name}"))
        .await
        .unwrap();
    json!({"cosign.pub": std::fs::read_to_string(registry.scratch.path().join(format!("{name}.pub"))).unwrap()})
}

#[tokio::test]
async fn a_file_is_held_to_the_checksums_beside_it_and_those_to_their_signature() {
    let (origin, tools) = (Origin::start().await.unwrap(), open_registry().await);
    let (own, stranger) = (key_pair(&tools, "own").await, key_pair(&tools, "stranger").await);
    origin.put("/v1/app.yaml", app("one"));
    let mut spec = json!({"source": {"http": {"url": origin.url("/v1/app.yaml")}, "verify": {"checksums": "SUMS"}}});
    assert_has(refusal(&spec, &own, &[]).await, "the checksum file SUMS was not found");
    let sums = |value, name| format!("{}  {name}\n", Digest::of(app(value)).hex());
    for (wrong, cause) in [
        (sums("one", "other.yaml"), "no SHA-256 for app.yaml"),
        (sums("two", "app.yaml"), "does not match the checksum in SUMS"),
    ] {
        origin.put("/v1/SUMS", wrong);
        assert_has(refusal(&spec, &own, &[]).await, cause);
    }
    origin.put("/v1/SUMS", sums("one", "app.yaml"));
    assert_eq!(rendered(&spec, &own).await, ["app=one"]);

    spec["source"]["verify"]["publicKeySecretRef"] = json!({"name": "login"});
    assert_has(refusal(&spec, &own, &[]).await, "SUMS has no signature");
    tools.scratch.write("SUMS", sums("one", "app.yaml")).unwrap();
    for flags in [
        "--bundle=SUMS.sigstore.json",
        "--new-bundle-format=false --bundle=SUMS.bundle --output-signature=SUMS.sig",
    ] {
        tools
            .client("cosign", &format!("sign-blob --key=own.key {OFFLINE} {flags} SUMS"))
            .await
            .unwrap();
    }
    for name in ["SUMS.sigstore.json", "SUMS.bundle", "SUMS.sig"] {
        origin.put(&format!("/v1/{name}"), std::fs::read(tools.scratch.path().join(name)).unwrap());
        assert_eq!(
            rendered(&spec, &json!({"a.pub": stranger["cosign.pub"], "b.pub": own["cosign.pub"]}))
                .await,
            ["app=one"]
        );
        assert_has(refusal(&spec, &stranger, &[]).await, &format!("{name} is not a signature"));
        origin.reply(&format!("/v1/{name}"), freshet_testbed::Reply::status(404));
    }

    origin.put("/v1/SUMS.sig", std::fs::read(tools.scratch.path().join("SUMS.sig")).unwrap());
    origin.put("/v1/app.yaml", app("forged"));
    origin.put("/v1/SUMS", sums("forged", "app.yaml"));
    assert_has(refusal(&spec, &own, &[]).await, "is not a signature");
    assert_has(
        refusal(&spec, &json!({"cosign.key": "hunter2"}), &[]).await,
        "no key that ends in .pub",
    );
    assert_has(
        refusal(&spec, &json!({"cosign.pub": "hunter2"}), &[]).await,
        "no PEM block of type PUBLIC KEY",
    );
}

#[tokio::test]
async fn an_artifact_is_applied_once_it_is_signed_in_either_format() {
    let (world, registry) = (World::new().await, open_registry().await);
    let own = key_pair(&registry, "own").await;
    key_pair(&registry, "stranger").await;
    let sign = async |flags: &str| {
        registry
            .client(
                "cosign",
                &format!("sign {OFFLINE} --allow-http-registry {flags} HOST/team/app:v1"),
            )
            .await
            .unwrap()
    };
    let mut spec = oci(&registry, "version", "v1");
    spec["source"]["verify"] = json!({"publicKeySecretRef": {"name": "keys"}});
    world.secret("keys", &own).await;
    world.declare("app", &spec).await;

    for (value, format, tag_end) in
        [("one", "--new-bundle-format=true", ""), ("two", "--new-bundle-format=false", ".sig")]
    {
        push(&registry, "v1", value).await;
        sign(&format!("--key=stranger.key {format}")).await;
        assert_has(world.invalidate("app").await.error, "InvalidSignature");
        sign(&format!("--key=own.key {format}")).await;
        world.invalidate("app").await;
        world.delivers("app", value).await;

        let signed = push_with_copied_signature(&registry, "forged", tag_end).await;
        assert_has(world.invalidate("app").await.error, "InvalidSignature");
        registry
            .client("oras", &format!("tag --plain-http HOST/team/app@{signed} v1"))
            .await
            .unwrap();
    }
    // What another key has let through is not taken from the cache.
    world.invalidate("app").await;
    world.delivers("app", "two").await;
    world.secret("keys", &key_pair(&registry, "next").await).await;
    world.condition("app", "Fetched", "InvalidSignature").await;
    assert_eq!(world.value("app").await, "two");
}

//! `inline` and `configMap` sources.

use freshet_proto::Digest;
use serde_json::{Value, json};

use crate::support::{World, app, assert_has, config_map, gzip, manifest};

fn holder(data: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "manifests"}, "data": data})
}

#[tokio::test]
async fn inline_text_is_applied_with_no_cache_and_no_fetcher() {
    let mut world = World::new().await;
    world.stack.cache.process.kill();
    world.stack.fetcher.process.kill();
    for value in ["one", "two"] {
        world.declare("app", &json!({"source": {"inline": app(value)}})).await;
        world.applied("app", &Digest::of(app(value)).to_string()).await;
        assert_eq!(world.value("app").await, value);
    }
    world.declare("app", &json!({"source": {"inline": "a: [\n"}})).await;
    world.condition("app", "Fetched", "InvalidSyntax").await;
    assert_eq!(world.value("app").await, "two");
}

#[tokio::test]
async fn a_config_map_is_followed_as_it_comes_changes_and_goes() {
    let world = World::new().await;
    world
        .declare("app", &json!({"source": {"configMap": {"name": "manifests"}, "interval": "1h"}}))
        .await;
    world.condition("app", "Fetched", "NotFound").await;
    for value in ["one", "two"] {
        world.create(holder(&json!({"app.yaml": app(value)}))).await;
        world.applied("app", &Digest::of(app(value)).to_string()).await;
    }
    world.kube.delete(&world.path("configmaps", "manifests")).await.unwrap();
    world.condition("app", "Fetched", "NotFound").await;
    assert_eq!(world.value("app").await, "two");
}

#[tokio::test]
async fn every_key_is_a_file_unless_one_is_named() {
    use base64::Engine;
    let world = World::new().await;
    let (first, second) = (app("one"), gzip(manifest(&[config_map("other", "x")]).as_bytes()));
    let mut map = holder(&json!({"a.yaml": first}));
    map["binaryData"] = json!({"b.yaml.gz": base64::prelude::BASE64_STANDARD.encode(&second)});
    world.create(map.clone()).await;
    world.declare("app", &json!({"source": {"configMap": {"name": "manifests"}}})).await;

    let entry = |name: &str, bytes: &[u8]| {
        [name.as_bytes(), &[0], &(bytes.len() as u64).to_be_bytes(), bytes].concat()
    };
    let blob = [
        b"\0freshet-files-1\n".into(),
        entry("a.yaml", first.as_bytes()),
        entry("b.yaml.gz", &second),
    ]
    .concat();
    world.applied("app", &Digest::of(blob).to_string()).await;
    assert_eq!(world.value("other").await, "x");

    map["data"]["README"] = "Read me".into();
    world.create(map).await;
    assert_has(world.condition("app", "Fetched", "NotAManifest").await, "README, document 1");
    world
        .declare("app", &json!({"source": {"configMap": {"name": "manifests", "key": "a.yaml"}}}))
        .await;
    world.applied("app", &Digest::of(first).to_string()).await;
}

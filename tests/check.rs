//! `freshet check`. It looks at the whole cluster, so it has one of its own.

use serde_json::json;

use crate::support::{Flags, World, app, assert_has, config_map, manifest, new_plane};

#[tokio::test]
async fn it_tells_what_is_wrong_and_releases_what_an_uninstall_left() {
    let plane = new_plane().await;
    let mut world = World::on(&plane, Flags::default()).await;
    for name in ["app", "stuck", "gone"] {
        let policy = if name == "gone" { "Orphan" } else { "Delete" };
        world.declare(name, &json!({"source": {"inline": manifest(&[config_map(name, "x")])}, "deletionPolicy": policy})).await;
        world.condition(name, "Ready", "Ready").await;
    }
    assert_has(world.says(0, "check").await, "all Components are ready (3 in total)");
    assert_has(world.says(1, "check --release").await, "Freshet is still running");
    world.declare("bad", &json!({"source": {"inline": app("x") + "["}})).await;
    world.condition("bad", "Fetched", "InvalidSyntax").await;
    assert_has(world.says(0, "check").await, "freshet status bad");

    // A pod of the chart that does not start.
    let labels =
        json!({"app.kubernetes.io/name": "freshet", "app.kubernetes.io/component": "reconciler"});
    world.kubectl("create serviceaccount default").await;
    world.create(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "late", "labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}})).await;
    world.stack.redis.process.kill();
    assert_has(
        world.says(1, "check --release --freshet-namespace default").await,
        "Freshet is still running",
    );
    for service in [&mut world.stack.reconciler, &mut world.stack.fetcher, &mut world.stack.cache] {
        service.process.kill();
    }
    let said = world.says(1, "check").await;
    for words in ["pod late is not ready: Pending", "has no cache pod", "cannot use the cache"] {
        assert_has(&said, words);
    }
    assert_has(world.says(1, "check --release").await, "Freshet is still running");

    world.kubectl("delete pod/late component/stuck component/gone --wait=false").await;
    let said = world.says(1, "check -o json").await;
    for words in [
        "stuck is stuck in deletion",
        "records left by deleted Components: 1",
        "freshet check --release",
    ] {
        assert_has(&said, words);
    }
    world.says(0, "check --release").await;
    assert_eq!(world.kubectl("get components -o jsonpath={..name}{..finalizers}").await, "app bad");
    assert_eq!(world.kubectl("get configmaps -o jsonpath={..value}").await, "x x x");
    assert_eq!(world.kubectl("get secrets -o name").await.lines().count(), 1);

    let older = r#"[{"op":"remove","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/revision"}]"#;
    world.kubectl(&format!("patch crd components.freshet.dev --type=json -p {older}")).await;
    assert_has(world.says(1, "check").await, "and lacks spec.revision");
    world.kubectl("delete crd components.freshet.dev").await;
    assert_has(world.says(1, "check").await, "is not installed");
    assert_has(world.says(1, "status").await, "install Freshet");
    assert_has(world.says(0, "check --release").await, "deleted the record of");
    assert_eq!(world.kubectl("get secrets -o name").await, "");
}

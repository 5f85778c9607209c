//! What is deleted, and what never is.

use freshet_testbed::Reply;
use serde_json::{Value, json};

use crate::support::{World, app, assert_has, config_map, deployment, manifest};
use crate::tenants::grant;

fn maps(numbers: std::ops::Range<u8>) -> String {
    manifest(&numbers.map(|n| config_map(&format!("map{n}"), "x")).collect::<Vec<_>>())
}

fn annotated(mut object: Value, prune: &str) -> Value {
    object["metadata"]["annotations"]["freshet.dev/prune"] = prune.into();
    object
}

fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

fn deletions(world: &World) -> Vec<String> {
    let deletes = world
        .audit
        .entries()
        .unwrap()
        .into_iter()
        .filter(|entry| entry.verb == "delete" && !entry.is_bookkeeping());
    deletes.map(|entry| entry.name).collect()
}

#[tokio::test]
async fn what_leaves_goes_in_reverse_order_once_the_revision_is_whole_but_for_what_is_protected() {
    let world = World::new().await;
    let (kept, freed) = (world.unique("kept"), world.unique("freed"));
    let objects = [
        namespace(&kept),
        annotated(namespace(&freed), "true"),
        config_map("old", "x"),
        annotated(config_map("spared", "x"), "false"),
        deployment("web"),
    ];
    world.install("app", "1s", manifest(&objects)).await;

    world.origin.put("/app", manifest(&[config_map("Invalid", "x")]));
    world.condition("app", "Applied", "ApplyFailed").await;
    assert_eq!(deletions(&world), [""; 0]);

    world.origin.put("/app", app("x"));
    let message = world.condition("app", "Pruned", "Kept").await;
    assert_has(&message, &format!("Namespace {kept}: its kind is protected"));
    assert_has(&message, "spared: its freshet.dev/prune annotation disables pruning");
    assert_eq!(deletions(&world), ["web", "old", &freed]);
}

#[tokio::test]
async fn a_large_share_waits_for_an_approval_of_exactly_that_set() {
    let mut world = World::new().await;
    world.install("app", "1s", maps(0..10)).await;
    world.origin.put("/app", maps(0..3));
    assert_has(world.condition("app", "Pruned", "Held").await, "7 of 10 objects");
    let first = world.get("app").await["status"]["heldPrune"].take();

    // Additions do not make the share smaller.
    world.origin.put("/app", maps(10..30));
    world
        .until(&world.component_path("app"), |component| {
            component["status"]["heldPrune"]["objects"] == 10
        })
        .await;
    world.annotate("app", "freshet.dev/approve-prune", first["id"].as_str().unwrap()).await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    assert_eq!(deletions(&world), [""; 0]);

    world.approve_prune("app").await;
    world.condition("app", "Pruned", "Pruned").await;
    assert_eq!(deletions(&world).len(), 10);
}

#[tokio::test]
async fn nothing_goes_with_pruning_off_or_without_the_owner_mark() {
    let mut world = World::new().await;
    let mut spec = json!({"source": {"inline": maps(0..3)}, "prune": {"enabled": false}});
    world.declare("app", &spec).await;
    world.condition("app", "Applied", "Applied").await;
    spec["source"]["inline"] = maps(0..1).into();
    world.declare("app", &spec).await;
    assert_has(world.condition("app", "Pruned", "Kept").await, "pruning is disabled");

    world.stack.reconciler.process.kill();
    world.kubectl("label configmap/map1 freshet.dev/owner-").await;
    world.declare("app", &json!({"source": spec["source"]})).await;
    world.stack.reconciler.restart().await.unwrap();
    world.condition("app", "Pruned", "Pruned").await;
    assert_eq!(deletions(&world), ["map2"]);
}

#[tokio::test]
async fn a_refused_delete_is_reported_and_tried_again_and_never_hangs_a_deletion() {
    let world = World::new().await;
    let tenant = world.new_namespace("tenant").await;
    let (name, binding) = (
        format!("{tenant}/app"),
        format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{tenant}/rolebindings/default"),
    );
    let spec = |count| json!({"source": {"inline": maps(0..count)}, "deletionPolicy": "Delete", "timeout": "2s"});
    let revoke = async || {
        world.kube.delete(&binding).await.unwrap();
        let ask = [
            "-n",
            &tenant,
            "auth",
            "can-i",
            "get",
            "configmaps",
            &format!("--as=system:serviceaccount:{tenant}:default"),
        ];
        crate::support::eventually("the loss", async || {
            world.kube.kubectl(&ask, "").await.unwrap().code == Some(1)
        })
        .await;
    };
    grant(&world, &tenant, "default", &["configmaps"]).await;
    world.declare(&name, &spec(2)).await;
    world.condition(&name, "Applied", "Applied").await;

    revoke().await;
    world.declare(&name, &spec(1)).await;
    assert_has(world.condition(&name, "Pruned", "DeleteFailed").await, "forbidden");
    grant(&world, &tenant, "default", &["configmaps"]).await;
    world.gone(&world.path("configmaps", &format!("{tenant}/map1"))).await;

    revoke().await;
    world.kube.delete(&world.component_path(&name)).await.unwrap();
    world.gone(&world.component_path(&name)).await;
    assert_has(world.events(&name, 1).await.concat(), "Warning Orphaned");
    assert_eq!(world.value(&format!("{tenant}/map0")).await, "x");
}

#[tokio::test]
async fn an_object_moves_to_the_component_that_waits_for_it_and_keeps_its_uid() {
    let world = World::new().await;
    world
        .install("first", "1s", manifest(&[config_map("app", "first"), config_map("other", "x")]))
        .await;
    let before = world.kube.get(&world.path("configmaps", "app")).await.unwrap();
    let digest = world.origin.put("/second", app("second"));
    world.declare("second", &world.http("/second", "1h")).await;
    world.condition("second", "Applied", "ApplyFailed").await;

    world.origin.put("/first", manifest(&[config_map("other", "x")]));
    world.applied("second", &digest).await;
    assert_eq!(
        world.kube.get(&world.path("configmaps", "app")).await.unwrap()["metadata"]["uid"],
        before["metadata"]["uid"]
    );
}

#[tokio::test]
async fn renaming_a_component_with_a_slow_origin_deletes_nothing() {
    let world = World::new().await;
    let digest = world.origin.put("/app", app("one"));
    let mut spec = world.http("/app", "1h");
    spec["deletionPolicy"] = "Delete".into();
    world.declare("old", &spec).await;
    world.applied("old", &digest).await;

    world
        .origin
        .reply("/app", Reply { delay: std::time::Duration::from_secs(3), ..Reply::ok(app("one")) });
    world.declare("new", &spec).await;
    world.kube.delete(&world.component_path("old")).await.unwrap();
    world.applied("new", &digest).await;
    world.gone(&world.component_path("old")).await;
    assert_eq!(deletions(&world), [""; 0]);
}

#[tokio::test]
async fn the_delete_policy_removes_all_but_protected_kinds_with_source_and_cache_down() {
    let mut world = World::new().await;
    let digest = world
        .origin
        .put("/app", manifest(&[namespace(&world.unique("kept")), config_map("app", "x")]));
    let mut spec = world.http("/app", "1h");
    spec["deletionPolicy"] = "Delete".into();
    world.declare("app", &spec).await;
    world.applied("app", &digest).await;
    world.origin.stop().await;
    world.stack.cache.process.kill();
    world.stack.reconciler.process.kill();

    world.kube.delete(&world.component_path("app")).await.unwrap();
    world.stack.reconciler.process.restart().unwrap();
    world.gone(&world.component_path("app")).await;
    assert_eq!(deletions(&world), ["app"]);
}

#[tokio::test]
async fn a_new_name_that_waits_or_is_suspended_still_saves_the_objects() {
    let world = World::new().await;
    for (field, value) in [("dependsOn", json!([{"name": "absent"}])), ("suspend", json!(true))] {
        let mut spec =
            json!({"source": {"inline": app("x")}, "deletionPolicy": "Delete", "timeout": "2s"});
        world.declare("old", &spec).await;
        world.condition("old", "Applied", "Applied").await;
        spec[field] = value;
        world.declare("new", &spec).await;
        world.condition("new", "Fetched", "Fetched").await;
        world.kube.delete(&world.component_path("old")).await.unwrap();
        world.gone(&world.component_path("old")).await;
    }
    assert_eq!(deletions(&world), [""; 0]);
}

#[tokio::test]
async fn objects_that_cannot_be_judged_yet_count_towards_the_share() {
    let world = World::new().await;
    world.install("app", "1s", maps(0..10)).await;
    world
        .kubectl("annotate configmap map7 map8 map9 freshet.dev/pause-until=2999-01-01T00:00:00Z")
        .await;
    world.origin.put("/app", maps(0..2));
    assert_has(world.condition("app", "Pruned", "Held").await, "8 of 10");
    assert_eq!(deletions(&world), [""; 0]);
}

#[tokio::test]
async fn what_a_person_spares_outlasts_a_repair_and_holds_its_namespace() {
    let world = World::new().await;
    let home = world.unique("home");
    let mut inner = config_map("inner", "x");
    inner["metadata"]["namespace"] = home.clone().into();
    world.install("app", "1s", manifest(&[annotated(namespace(&home), "true"), inner])).await;
    let path = world.path("configmaps", &format!("{home}/inner"));
    world
        .kube
        .patch(&path, "kubectl-edit", &annotated(json!({"data": {"extra": "x"}}), "false"))
        .await
        .unwrap();
    world.until(&path, |map| map["data"]["extra"].is_null()).await;

    world.origin.put("/app", app("x"));
    assert_has(
        world.condition("app", "Pruned", "Kept").await,
        "would also delete objects that must stay",
    );
    assert_eq!(deletions(&world), [""; 0]);
}

#[tokio::test]
async fn two_components_can_swap_objects() {
    let world = World::new().await;
    world.install("a", "1s", maps(0..1)).await;
    world.install("b", "1s", maps(1..2)).await;
    let digests =
        [("a", world.origin.put("/a", maps(1..2))), ("b", world.origin.put("/b", maps(0..1)))];
    for (name, digest) in digests {
        world.applied(name, &digest).await;
    }
    assert_eq!(deletions(&world), [""; 0]);
}

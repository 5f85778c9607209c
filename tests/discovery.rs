//! Kinds come, change and go, with no restart.

use serde_json::{Value, json};

use crate::support::{Flags, World, app, assert_has, config_map, crd, manifest, new_plane};

fn widget(world: &World, version: &str, size: u8) -> Value {
    json!({"apiVersion": format!("{}/{version}", world.group()), "kind": "Widget", "metadata": {"name": "w"}, "size": size})
}

fn path(world: &World, version: &str, plural: &str) -> String {
    format!("/apis/{}/{version}/namespaces/{}/{plural}/w", world.group(), world.namespace)
}

#[tokio::test]
async fn a_crd_that_someone_replaces_with_another_plural_is_followed() {
    let world = World::new().await;
    let old =
        world.kube.apply(&crd(&world.group(), "Widget", "widgets", "Namespaced")).await.unwrap();
    world.install("app", "1h", manifest(&[widget(&world, "v1", 1)])).await;

    world.kube.apply(&crd(&world.group(), "Widget", "gadgets", "Namespaced")).await.unwrap();
    world.kube.delete(&freshet_testbed::Kube::path_of(&old).unwrap()).await.unwrap();
    let moved = path(&world, "v1", "gadgets");
    world.until(&moved, |widget| widget["size"] == 1).await;
    world.kube.patch(&moved, "rival", &json!({"size": 2})).await.unwrap();
    world.until(&moved, |widget| widget["size"] == 1).await;
}

#[tokio::test]
async fn a_new_plural_in_the_source_holds_the_old_crd_for_approval() {
    let world = World::new().await;
    let release = |plural| {
        manifest(&[crd(&world.group(), "Widget", plural, "Namespaced"), widget(&world, "v1", 1)])
    };
    world.install("app", "1s", release("widgets")).await;
    let digest = world.origin.put("/app", release("gadgets"));

    let group = world.group();
    let words = format!(
        "CRD gadgets.{group} cannot be served until CRD widgets.{group} is deleted, which also deletes its 1 Widget"
    );
    assert_has(world.condition("app", "Pruned", "Held").await, &words);
    assert!(world.kube.exists(&path(&world, "v1", "widgets")).await.unwrap());

    world.approve_prune("app").await;
    world.applied("app", &digest).await;
    world.until(&path(&world, "v1", "gadgets"), |widget| widget["size"] == 1).await;
}

#[tokio::test]
async fn a_new_api_version_deletes_nothing_even_once_the_old_one_is_gone() {
    let world = World::new().await;
    let with = |versions: &[&str]| {
        let mut definition = crd(&world.group(), "Widget", "widgets", "Namespaced");
        let model = definition["spec"]["versions"][0].take();
        let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == "v2", "schema": model["schema"]});
        definition["spec"]["versions"] = versions.iter().map(version).collect();
        definition
    };
    world.install("app", "1s", manifest(&[with(&["v1", "v2"]), widget(&world, "v1", 1)])).await;
    let before = world.kube.get(&path(&world, "v1", "widgets")).await.unwrap();
    world
        .kube
        .patch(&path(&world, "v1", "widgets"), "other", &json!({"colour": "red"}))
        .await
        .unwrap();

    for size in [2, 3] {
        world
            .applied(
                "app",
                &world.origin.put("/app", manifest(&[with(&["v2"]), widget(&world, "v2", size)])),
            )
            .await;
    }
    let after = world.kube.get(&path(&world, "v2", "widgets")).await.unwrap();
    assert_eq!(
        (&after["metadata"]["uid"], &after["size"]),
        (&before["metadata"]["uid"], &json!(3))
    );
    assert!(!after["metadata"]["managedFields"].to_string().contains(".com/v1"), "{after}");
}

#[tokio::test]
async fn a_dead_api_service_stops_nothing_else_and_its_objects_are_not_taken_for_gone() {
    let plane = new_plane().await;
    let world = World::on(&plane, Flags::default()).await;
    world.kube.apply(&crd(&world.group(), "Widget", "widgets", "Namespaced")).await.unwrap();
    world
        .install("app", "1s", manifest(&[widget(&world, "v1", 1), config_map("app", "one")]))
        .await;
    let service = format!("/apis/apiregistration.k8s.io/v1/apiservices/v1.{}", world.group());
    let dead = json!({
        "metadata": {"labels": {"kube-aggregator.kubernetes.io/automanaged": null}},
        "spec": {"service": {"name": "absent", "namespace": "default"}, "insecureSkipTLSVerify": true},
    });
    world.kube.patch(&service, "test", &dead).await.unwrap();
    crate::support::eventually("its death", async || {
        world.kube.get(&path(&world, "v1", "widgets")).await.is_err()
    })
    .await;

    world
        .applied(
            "app",
            &world
                .origin
                .put("/app", manifest(&[widget(&world, "v1", 1), config_map("app", "two")])),
        )
        .await;
    world.applied("app", &world.origin.put("/app", app("three"))).await;
    assert_has(world.condition("app", "Pruned", "DeleteFailed").await, "Widget");

    world
        .kube
        .patch(&service, "test", &json!({"spec": {"service": null, "insecureSkipTLSVerify": null}}))
        .await
        .unwrap();
    world.gone(&path(&world, "v1", "widgets")).await;
}

#[tokio::test]
async fn components_share_one_watch_of_a_kind_for_as_long_as_any_needs_it() {
    let world = World::new().await;
    world.kube.apply(&crd(&world.group(), "Widget", "widgets", "Namespaced")).await.unwrap();
    let open_watches = async |count: &str| {
        let group = format!("group=\"{}\"", world.group());
        let is_gauge = |line: &&str| {
            line.starts_with("apiserver_longrunning_requests") && line.contains(&group)
        };
        crate::support::eventually(&format!("{count} open watches"), async || {
            let metrics = world.kube.text("/metrics").await.unwrap();
            metrics.lines().find(is_gauge).and_then(|line| line.rsplit(' ').next()) == Some(count)
        })
        .await;
    };
    for name in ["first", "second"] {
        let mut own = widget(&world, "v1", 1);
        own["metadata"]["name"] = name.into();
        world.install(name, "1h", own.to_string()).await;
        world.settle(name).await;
    }
    open_watches("1").await;
    for name in ["first", "second"] {
        world.kube.delete(&world.component_path(name)).await.unwrap();
    }
    open_watches("0").await;
}

//! The annotations that say how an object is written and kept.

use serde_json::{Value, json};

use crate::support::{World, assert_has, condition, config_map, manifest};
use crate::waves::{declare, with, writes};

const APPLY: &str = "freshet.dev/apply";
const FLUX_APPLY: &str = "kustomize.toolkit.fluxcd.io/ssa";
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";

async fn edit(world: &World, name: &str, data: &Value) {
    let path = world.path("configmaps", name);
    world.kube.patch(&path, "kubectl-edit", &json!({"data": data})).await.unwrap();
}

#[tokio::test]
async fn an_object_that_is_only_created_is_left_alone_while_it_is_present() {
    let mut world = World::new().await;
    world.create(config_map("theirs", "by hand")).await;
    let objects = |value| {
        [
            config_map("app", value),
            with(config_map("ours", value), APPLY, "IfNotPresent"),
            with(config_map("theirs", value), FLUX_APPLY, "IfNotPresent"),
        ]
    };
    declare(&world, &objects("one"), &Value::Null).await;
    world.condition("app", "Ready", "Ready").await;
    assert!(condition(&world.get("app").await, "Supported").is_null());
    assert_eq!([world.value("ours").await, world.value("theirs").await], ["one", "by hand"]);

    let audit = world.settle("app").await;
    edit(&world, "ours", &json!({"value": "edited"})).await;
    world.origin.put("/app", manifest(&objects("two")));
    world.delivers("app", "two").await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    assert_eq!(writes(&audit), ["patch app"]);
    world.says(0, "diff app").await;
    assert_eq!([world.value("ours").await, world.value("theirs").await], ["edited", "by hand"]);

    for name in ["ours", "theirs"] {
        let path = world.path("configmaps", name);
        world.kube.delete(&path).await.unwrap();
        world.until(&path, |map| map["data"]["value"] == "two").await;
    }

    // Without the annotation an object is written again, and one that we created is pruned.
    edit(&world, "ours", &json!({"value": "edited"})).await;
    let once = |name| with(config_map(name, "x"), APPLY, "IfNotPresent");
    let mut objects = vec![config_map("app", "two"), config_map("ours", "two"), once("precious")];
    world.origin.put("/app", manifest(&objects));
    world.gone(&world.path("configmaps", "theirs")).await;
    assert_eq!(world.value("ours").await, "two");

    // An annotation that keeps the object counts, though it is never written.
    objects[2] = with(once("precious"), "freshet.dev/prune", "false");
    world.applied("app", &world.origin.put("/app", manifest(&objects))).await;
    world.origin.put("/app", manifest(&objects[..2]));
    assert_has(world.condition("app", "Pruned", "Kept").await, "/precious");
}

#[tokio::test]
async fn flux_and_argo_cd_say_what_is_merged_ignored_replaced_and_kept() {
    let world = World::new().await;
    let immutable = |name, value| {
        let mut map = config_map(name, value);
        map["immutable"] = true.into();
        map
    };
    let lasting = |value| {
        vec![
            config_map("app", value),
            with(config_map("merged", value), FLUX_APPLY, "Merge"),
            with(immutable("forced", value), "kustomize.toolkit.fluxcd.io/force", "enabled"),
            with(immutable("replaced", value), ARGO_OPTIONS, "Replace=true"),
            with(config_map("undeleted", value), ARGO_OPTIONS, "Delete=false"),
        ]
    };
    let leaving = [
        with(config_map("unpruned", "one"), ARGO_OPTIONS, "Prune=false, PruneLast=true"),
        with(config_map("pruned", "one"), ARGO_OPTIONS, "Delete=false"),
        config_map("ignored", "one"),
    ];
    let first = [lasting("one"), leaving.to_vec()].concat();
    declare(&world, &first, &json!({"deletionPolicy": "Delete"})).await;
    let unsupported = world.condition("app", "Supported", "PartlySupported").await;
    assert_has(unsupported, "sync-options: PruneLast=true on ConfigMap");
    edit(&world, "merged", &json!({"added": "by hand"})).await;

    let mut second = lasting("two");
    second.push(with(config_map("ignored", "two"), FLUX_APPLY, "Ignore"));
    world.origin.put("/app", manifest(&second));
    world.delivers("app", "two").await;
    assert_has(world.condition("app", "Pruned", "Kept").await, "/unpruned");
    world.gone(&world.path("configmaps", "pruned")).await;
    let merged = world.kube.get(&world.path("configmaps", "merged")).await.unwrap();
    assert_eq!(merged["data"], json!({"value": "two", "added": "by hand"}));
    assert_eq!([world.value("forced").await, world.value("replaced").await], ["two", "two"]);

    world.kube.delete(&world.component_path("app")).await.unwrap();
    world.gone(&world.component_path("app")).await;
    let left = world.kubectl("get configmaps -o name").await;
    assert_eq!(left, "configmap/ignored\nconfigmap/undeleted\n");
    assert_eq!(world.value("ignored").await, "one");
}

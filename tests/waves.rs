//! Waves and hooks in any kind of source. No pod runs here, so the tests say how each object fares.

use freshet_testbed::Audit;
use serde_json::{Value, json};

use crate::helm::chart;
use crate::helm_hooks::{end, job};
use crate::support::{
    World, archive_source, assert_has, condition, config_map, deployment, manifest,
};

pub const WAVE: &str = "freshet.dev/wave";
pub const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
const ARGO_WAVE: &str = "argocd.argoproj.io/sync-wave";

pub fn with(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

pub fn deployment_path(world: &World, name: &str) -> String {
    format!("/apis/apps/v1/namespaces/{}/deployments/{name}", world.namespace)
}

/// Gives the Deployment one pod of its present spec, beside `old` pods of an earlier one.
pub async fn roll_out(world: &World, name: &str, old: i64) {
    let path = deployment_path(world, name);
    let generation = world.until(&path, |_| true).await["metadata"]["generation"].take();
    let reason = if old == 0 { "NewReplicaSetAvailable" } else { "ReplicaSetUpdated" };
    let status = json!({
        "observedGeneration": generation,
        "replicas": 1 + old,
        "updatedReplicas": 1,
        "readyReplicas": 1,
        "availableReplicas": 1,
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": reason},
        ],
    });
    world.kube.patch(&format!("{path}/status"), "test", &json!({"status": status})).await.unwrap();
}

/// "verb name" of each write to a managed object or a hook.
pub fn writes(audit: &Audit) -> Vec<String> {
    let entries = audit.entries().unwrap().into_iter();
    let writes =
        entries.filter(|it| it.is_write() && !it.is_bookkeeping() && it.resource != "components");
    writes.map(|entry| format!("{} {}", entry.verb, entry.name)).collect()
}

/// The Component `app`, on a manifest that is polled every second.
pub async fn declare(world: &World, objects: &[Value], extra: &Value) {
    world.origin.put("/app", manifest(objects));
    let mut spec = world.http("/app", "1s");
    spec.as_object_mut().unwrap().extend(extra.as_object().cloned().unwrap_or_default());
    world.declare("app", &spec).await;
}

#[tokio::test]
async fn a_wave_is_written_once_the_lower_waves_are_healthy_and_is_deleted_before_them() {
    let mut world = World::new().await;
    let namespace = world.unique("first");
    let objects = |value: &str| {
        let mut first = with(config_map("first", value), ARGO_WAVE, "-5");
        first["metadata"]["namespace"] = namespace.clone().into();
        let mut database = with(deployment("database"), WAVE, "1");
        database["spec"]["template"]["metadata"]["annotations"] = json!({"value": value});
        [
            with(config_map("app", value), WAVE, "10"),
            with(job("migrate"), ARGO_WAVE, "2"),
            database,
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
            first,
        ]
    };
    declare(&world, &objects("one"), &json!({"deletionPolicy": "Delete"})).await;
    assert_has(world.condition("app", "Applied", "AwaitingHealth").await, "wave 2 waits");
    assert_has(world.condition("app", "Ready", "Progressing").await, "/database");
    assert_has(world.freshet("tree app", "").await.stdout, "not applied yet: wave 10 waits");
    world.stack.reconciler.restart().await.unwrap();
    let audit = world.settle("app").await;
    assert_eq!(
        writes(&world.audit),
        [&format!("patch {namespace}"), "patch first", "patch database"]
    );

    roll_out(&world, "database", 0).await;
    world.until(&world.component_path("app"), |it| it.to_string().contains("wave 10 waits")).await;
    assert_eq!(writes(&audit), ["patch migrate"]);
    end(&world, "migrate", true).await;
    world.condition("app", "Ready", "Ready").await;
    assert_eq!(world.value("app").await, "one");

    // The status of the earlier spec does not open the next wave, and a lower wave is still repaired.
    world.origin.put("/app", manifest(&objects("two")));
    world.condition("app", "Applied", "AwaitingHealth").await;
    let first = world.path("configmaps", &format!("{namespace}/first"));
    world.kube.delete(&first).await.unwrap();
    world.until(&first, |map| map["data"]["value"] == "two").await;
    assert_eq!(world.value("app").await, "one");
    roll_out(&world, "database", 0).await;
    world.delivers("app", "two").await;
    world.trace_of_event("app", "3 configured, 2 unchanged").await;

    let audit = world.settle("app").await;
    world.kube.delete(&world.component_path("app")).await.unwrap();
    world.gone(&world.component_path("app")).await;
    assert_eq!(writes(&audit), ["delete app", "delete migrate", "delete database", "delete first"]);
}

#[tokio::test]
async fn argo_cds_hooks_run_at_their_times_and_once_for_a_revision() {
    let mut world = World::new().await;
    let policy = "argocd.argoproj.io/hook-delete-policy";
    let objects = [
        with(with(config_map("shared", "x"), ARGO_HOOK, "PreSync"), policy, "HookSucceeded"),
        with(with(job("presync"), ARGO_HOOK, "PreSync"), policy, "HookSucceeded"),
        with(with(job("seed"), ARGO_HOOK, "Sync"), ARGO_WAVE, "1"),
        with(job("postsync"), ARGO_HOOK, "PostSync"),
        with(job("postdelete"), ARGO_HOOK, "PostDelete"),
        with(job("syncfail"), ARGO_HOOK, "SyncFail"),
        with(job("skipped"), ARGO_HOOK, "Skip"),
        config_map("app", "one"),
        with(deployment("web"), ARGO_WAVE, "2"),
    ];
    declare(&world, &objects, &json!({"deletionPolicy": "Delete"})).await;
    assert_has(world.condition("app", "Applied", "HookRunning").await, "/presync");
    end(&world, "presync", true).await;
    world
        .until(&world.component_path("app"), |it| it.to_string().contains("/seed to finish"))
        .await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    let until_seed = ["patch shared", "patch presync", "delete presync", "patch app", "patch seed"];
    assert_eq!(writes(&world.audit), until_seed);

    let audit = world.audit.from_now();
    end(&world, "seed", true).await;
    assert_has(world.condition("app", "Applied", "AwaitingHealth").await, "/postsync waits");
    assert_eq!(writes(&audit), ["patch web"]);
    roll_out(&world, "web", 0).await;
    end(&world, "postsync", true).await;
    world.condition("app", "Ready", "Ready").await;
    assert_has(world.condition("app", "Supported", "PartlySupported").await, "SyncFail on Job");
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    assert_eq!(writes(&audit), ["patch web", "patch postsync", "delete shared"]);

    let audit = world.audit.from_now();
    world.kube.delete(&world.component_path("app")).await.unwrap();
    end(&world, "postdelete", true).await;
    world.gone(&world.component_path("app")).await;
    assert_eq!(writes(&audit), ["delete web", "delete app", "patch postdelete"]);
}

#[tokio::test]
async fn an_object_that_becomes_a_hook_is_released_and_runs_as_a_hook_from_then_on() {
    let world = World::new().await;
    let objects = |value: &str, are_hooks: bool| {
        let hook = |object, phase| {
            if are_hooks { with(object, "freshet.dev/hook", phase) } else { object }
        };
        let mut generated = hook(config_map("", "x"), "post");
        generated["metadata"]["generateName"] = "smoke-".into();
        let mut all = vec![
            config_map("app", value),
            hook(job("migrate"), "pre"),
            hook(config_map("farewell", "x"), "pre-delete"),
        ];
        all.extend(are_hooks.then_some(generated));
        all
    };
    declare(&world, &objects("one", false), &json!({"deletionPolicy": "Delete"})).await;
    end(&world, "migrate", true).await;
    world.condition("app", "Ready", "Ready").await;
    let farewell = world.path("configmaps", "farewell");
    let uid = world.kube.get(&farewell).await.unwrap()["metadata"]["uid"].take();

    let audit = world.settle("app").await;
    world.origin.put("/app", manifest(&objects("two", true)));
    world.condition("app", "Applied", "HookRunning").await;
    // The revision before has the Job as an ordinary object, and must not take it back.
    world.settle("app").await;
    assert_eq!(writes(&audit), ["delete migrate", "patch migrate"]);
    end(&world, "migrate", true).await;
    world.delivers("app", "two").await;
    let released =
        world.until(&farewell, |it| it["metadata"]["labels"]["freshet.dev/owner"].is_null());
    assert_eq!(released.await["metadata"]["uid"], uid);
    assert!(writes(&audit).iter().any(|write| write.starts_with("patch smoke-")));

    world.kube.delete(&world.component_path("app")).await.unwrap();
    world.gone(&world.component_path("app")).await;
    assert_ne!(world.kube.get(&farewell).await.unwrap()["metadata"]["uid"], uid, "the hook ran");
}

#[tokio::test]
async fn inside_a_chart_argo_cds_annotations_count_only_if_the_spec_says_so() {
    let world = World::new().await;
    let kept = with(config_map("kept", "x"), "argocd.argoproj.io/sync-options", "Prune=false");
    let release = |objects: &[Value]| chart("1.0.0", &[("templates/all.yaml", &manifest(objects))]);
    let mut objects = vec![deployment("web"), with(config_map("app", "one"), ARGO_WAVE, "1"), kept];
    let mut spec = archive_source(&world.origin, release(&objects));
    world.declare("app", &spec).await;
    assert!(condition(&world.delivers("app", "one").await, "Supported").is_null());
    world.trace_of_event("app", "helmRelease.argoAnnotations").await;
    objects.pop();
    world.origin.put("/download", release(&objects));
    world.gone(&world.path("configmaps", "kept")).await;

    spec["helmRelease"] = json!({"argoAnnotations": true});
    world.declare("app", &spec).await;
    world.condition("app", "Applied", "Applied").await;
    objects[1]["data"]["value"] = "two".into();
    world.origin.put("/download", release(&objects));
    world.condition("app", "Applied", "AwaitingHealth").await;
    assert_eq!(world.value("app").await, "one");
    roll_out(&world, "web", 0).await;
    world.delivers("app", "two").await;
}

#[tokio::test]
async fn a_wrong_annotation_refuses_the_revision() {
    let world = World::new().await;
    declare(&world, &[with(config_map("app", "one"), WAVE, "first")], &Value::Null).await;
    let message = world.condition("app", "Fetched", "InvalidObject").await;
    assert_has(message, "/app: the annotation freshet.dev/wave must be a whole number");
    let twice = [with(job("a"), ARGO_HOOK, "PreSync"), job("a")];
    world.origin.put("/app", manifest(&twice));
    world.condition("app", "Fetched", "DuplicateObject").await;
    assert_eq!(writes(&world.audit), [""; 0]);
}

#[tokio::test]
async fn an_object_of_a_waiting_wave_is_handed_over_only_to_a_component_that_may_read_it() {
    let world = World::new().await;
    let tenant = world.new_namespace("tenant").await;
    let wanted = |name: &str| {
        let mut map = with(config_map(name, "new"), WAVE, "1");
        map["metadata"]["namespace"] = world.namespace.clone().into();
        json!({"source": {"inline": manifest(&[deployment("web"), map])}})
    };
    let all = ["app", "moved", "coveted"].map(|name| config_map(name, "old"));
    declare(&world, &all, &Value::Null).await;
    world.delivers("app", "old").await;
    world.declare("next", &wanted("moved")).await;
    world.declare(&format!("{tenant}/next"), &wanted("coveted")).await;
    world.condition("next", "Applied", "AwaitingHealth").await;
    world.condition(&format!("{tenant}/next"), "Applied", "ApplyFailed").await;

    world.origin.put("/app", manifest(&all[..1]));
    world.gone(&world.path("configmaps", "coveted")).await;
    assert_eq!(world.value("moved").await, "old");
    roll_out(&world, "web", 0).await;
    world.until(&world.path("configmaps", "moved"), |map| map["data"]["value"] == "new").await;
}

//! A chart's hooks. No pod runs here, so the tests say how a Job ends.

mod deletion;
mod failures;

use serde_json::{Value, json};

use crate::helm::{chart, showing};
use crate::support::{World, archive_source, assert_has, condition, config_map, crd, manifest};
use crate::waves::writes;

pub fn hook(mut object: Value, events: &str, weight: i32, deletion: &str) -> Value {
    object["metadata"]["annotations"] = json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight.to_string(), "helm.sh/hook-delete-policy": deletion});
    object
}

pub fn job(name: &str) -> Value {
    let pod =
        json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "none"}]}});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": pod}})
}

fn release(value: &str, hooks: &[Value]) -> Vec<u8> {
    chart(
        "1.0.0",
        &[
            ("templates/app.yaml", &showing(&format!("{value:?}"))),
            ("templates/hooks.yaml", &manifest(hooks)),
        ],
    )
}

fn path_of(world: &World, name: &str) -> String {
    format!("/apis/batch/v1/namespaces/{}/jobs/{name}", world.namespace)
}

/// Once the Job is there and has not ended.
pub async fn end(world: &World, name: &str, succeeds: bool) {
    let (path, time) = (path_of(world, name), "2026-01-01T00:00:00Z");
    world.until(&path, |job| job["status"]["conditions"].is_null()).await;
    let kinds =
        if succeeds { ["SuccessCriteriaMet", "Complete"] } else { ["FailureTarget", "Failed"] };
    let status = json!({"startTime": time, "completionTime": succeeds.then_some(time), "conditions": kinds.map(|kind| json!({"type": kind, "status": "True"}))});
    world.kube.patch(&format!("{path}/status"), "test", &json!({"status": status})).await.unwrap();
}

#[tokio::test]
async fn hooks_run_in_their_order_and_once_for_a_revision() {
    let mut world = World::new().await;
    let hooks = [
        hook(job("migrate"), "pre-install,pre-upgrade", 2, "before-hook-creation"),
        hook(config_map("settings", "x"), "pre-install", -1, "hook-succeeded"),
        hook(job("announce"), "post-install", 0, "hook-succeeded"),
        hook(config_map("upgraded", "x"), "post-upgrade", 0, ""),
        hook(config_map("tested", "x"), "test", 0, ""),
        hook(job("migrate"), "pre-delete", 0, ""),
    ];
    world.declare("app", &archive_source(&world.origin, release("one", &hooks))).await;
    assert_has(world.condition("app", "Applied", "HookRunning").await, "/migrate to finish");
    world.stack.reconciler.restart().await.unwrap();
    end(&world, "migrate", true).await;
    end(&world, "announce", true).await;
    world.delivers("app", "one").await;
    assert!(condition(&world.get("app").await, "Supported").is_null());
    world.stack.reconciler.restart().await.unwrap();
    let audit = world.settle("app").await;
    assert_eq!(
        writes(&world.audit),
        [
            "patch settings",
            "patch migrate",
            "delete settings",
            "patch app",
            "patch announce",
            "delete announce"
        ]
    );

    world.origin.put("/download", release("two", &hooks));
    end(&world, "migrate", true).await;
    world.delivers("app", "two").await;
    assert_eq!(writes(&audit), ["delete migrate", "patch migrate", "patch app", "patch upgraded"]);
}

#[tokio::test]
async fn a_hook_that_fails_keeps_the_last_revision_until_it_is_run_again() {
    let mut world = World::new().await;
    let hooks = [hook(job("migrate"), "pre-upgrade", 0, "hook-failed")];
    world.declare("app", &archive_source(&world.origin, release("one", &hooks))).await;
    world.delivers("app", "one").await;
    world.origin.put("/download", release("two", &hooks));
    end(&world, "migrate", false).await;
    assert_has(world.condition("app", "Applied", "HookFailed").await, "/migrate");

    world.stack.reconciler.restart().await.unwrap();
    world.kube.delete(&world.path("configmaps", "app")).await.unwrap();
    world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == "one").await;
    world.condition("app", "Applied", "HookFailed").await;
    assert!(!world.kube.exists(&path_of(&world, "migrate")).await.unwrap());

    world.refresh("app").await;
    end(&world, "migrate", true).await;
    world.delivers("app", "two").await;
}

#[tokio::test]
async fn a_hook_takes_no_object_of_another_and_may_use_the_charts_crds() {
    let world = World::new().await;
    world.create(config_map("taken", "theirs")).await;
    let widget = json!({"apiVersion": format!("{}/v1", world.group()), "kind": "Widget", "metadata": {"name": "a"}});
    let hooks = manifest(&[
        hook(widget, "pre-install", 0, ""),
        hook(config_map("taken", "ours"), "pre-install", 1, "hook-succeeded"),
    ]);
    let template = showing("0");
    let files = [
        ("crds/a.yaml", &*manifest(&[crd(&world.group(), "Widget", "widgets", "Namespaced")])),
        ("templates/hooks.yaml", &hooks),
        ("templates/app.yaml", &template),
    ];
    world.declare("app", &archive_source(&world.origin, chart("1.0.0", &files))).await;
    world.status_has("app", "is not a hook of this Component").await;
    assert_eq!(world.value("taken").await, "theirs");

    world.kube.delete(&world.path("configmaps", "taken")).await.unwrap();
    world.delivers("app", "0").await;
}

#[tokio::test]
async fn a_job_expires_only_once_it_is_seen_to_end_and_is_not_cut_short_or_run_twice() {
    let world = World::new().await;
    let (mut expiring, path) =
        (hook(job("migrate"), "pre-install", 0, ""), path_of(&world, "migrate"));
    expiring["spec"]["ttlSecondsAfterFinished"] = 0.into();
    world
        .declare(
            "app",
            &archive_source(&world.origin, release("one", std::slice::from_ref(&expiring))),
        )
        .await;
    world.condition("app", "Applied", "HookRunning").await;
    let first = world.kube.get(&path).await.unwrap();
    assert!(first["spec"]["ttlSecondsAfterFinished"].is_null());

    world.origin.put("/download", release("two", &[expiring]));
    world.settle("app").await;
    assert_eq!(writes(&world.audit), ["patch migrate"]);
    end(&world, "migrate", true).await;
    world.until(&path, |job| job["metadata"]["uid"] != first["metadata"]["uid"]).await;
    world.settle("app").await;
    world.kubectl("delete job migrate").await;
    assert_has(world.condition("app", "Applied", "HookFailed").await, "deleted before");

    world.refresh("app").await;
    end(&world, "migrate", true).await;
    world.delivers("app", "two").await;
    assert_eq!(world.kube.get(&path).await.unwrap()["spec"]["ttlSecondsAfterFinished"], 0);
}

#[tokio::test]
async fn a_revision_that_waits_changes_nothing_of_the_one_in_force_and_going_back_is_an_upgrade() {
    let mut world = World::new().await;
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": world.unique("own")}});
    let mut initialise = hook(config_map("initialise", "x"), "pre-install", 0, "");
    initialise["metadata"]["namespace"] = world.unique("own").into();
    let first = [
        namespace.clone(),
        initialise.clone(),
        config_map("account", "x"),
        config_map("drawn-{{ randNumeric 9 }}", "x"),
    ];
    world.declare("app", &archive_source(&world.origin, release("one", &first))).await;
    world.delivers("app", "one").await;

    // An object of the first is a hook of the second.
    let account = hook(config_map("account", "x"), "pre-upgrade", 1, "");
    let second = [
        namespace,
        initialise,
        account,
        hook(job("before"), "pre-upgrade", 0, ""),
        hook(job("after"), "post-upgrade", 0, ""),
    ];
    world.origin.put("/download", release("two", &second));
    world.condition("app", "Applied", "HookRunning").await;
    let audit = world.settle("app").await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    assert_eq!(writes(&audit), [""; 0]);

    end(&world, "before", true).await;
    world.until(&path_of(&world, "after"), |_| true).await;
    world.origin.put("/download", release("one", &first));
    world.delivers("app", "one").await;
    let writes = writes(&audit);
    assert!(
        !writes.iter().any(|write| write.contains("initialise") || write.starts_with("delete")),
        "{writes:?}"
    );
}

#[tokio::test]
async fn tests_run_once_for_a_revision_and_must_pass() {
    let mut world = World::new().await;
    let hooks = [hook(job("check"), "test", 0, "before-hook-creation")];
    let mut spec = archive_source(&world.origin, release("one", &hooks));
    spec["helmRelease"] = json!({"test": true});
    world.declare("app", &spec).await;
    assert_has(world.condition("app", "Healthy", "HookRunning").await, "/check");
    end(&world, "check", false).await;
    assert_has(world.condition("app", "Ready", "TestFailed").await, "/check");
    world.refresh("app").await;
    end(&world, "check", true).await;
    world.condition("app", "Ready", "Ready").await;

    let audit = world.settle("app").await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    world.origin.put("/download", release("two", &hooks));
    end(&world, "check", true).await;
    world.condition("app", "Ready", "Ready").await;
    assert_eq!(writes(&audit), ["patch app", "delete check", "patch check"]);
}

#[tokio::test]
async fn a_chart_may_have_only_hooks_or_nothing_and_hooks_may_have_generated_names() {
    let mut world = World::new().await;
    let mut migrate = hook(job(""), "pre-install", 0, "hook-succeeded");
    migrate["metadata"].as_object_mut().unwrap().remove("name");
    migrate["metadata"]["generateName"] = "migrate-".into();
    let hooks = manifest(&[migrate.clone(), migrate]);
    let only_hooks = chart("1.0.0", &[("templates/hooks.yaml", &hooks)]);
    world.declare("app", &archive_source(&world.origin, only_hooks)).await;
    let mut names = Vec::<String>::new();
    for count in 1..=2 {
        let all = path_of(&world, "");
        let jobs = world.until(&all, |list| list["items"][count - 1].is_object()).await;
        let found = jobs["items"].as_array().unwrap().iter();
        let mut found = found.map(|job| job["metadata"]["name"].as_str().unwrap().to_owned());
        names.push(found.find(|name| !names.contains(name)).unwrap());
        world.stack.reconciler.restart().await.unwrap();
        end(&world, &names[count - 1], true).await;
    }
    assert_has(world.condition("app", "Ready", "Ready").await, "0 objects");
    assert!(names.iter().all(|name| name.starts_with("migrate-") && name.len() == 13), "{names:?}");
    let expected = [("patch", 0), ("patch", 1), ("delete", 1), ("delete", 0)];
    assert_eq!(writes(&world.audit), expected.map(|(verb, at)| format!("{verb} {}", names[at])));

    world.origin.put("/download", release("one", &[]));
    world.delivers("app", "one").await;
    world.origin.put("/download", chart("1.0.1", &[]));
    assert_has(world.condition("app", "Pruned", "Held").await, "no objects");
    world.approve_prune("app").await;
    world.gone(&world.path("configmaps", "app")).await;
}

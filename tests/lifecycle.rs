//! The life cycle with real deletions, timers and programs. Its branches are tested in its own crate.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use freshet_testbed::Scratch;
use serde_json::json;

use crate::helm::{chart, showing};
use crate::support::{
    Flags, World, app, archive_source, assert_has, condition, deployment, with_programs,
};

#[tokio::test]
async fn objects_stay_deleted_while_another_finalizer_keeps_their_component() {
    let mut world = World::new().await;
    let spec = json!({"source": {"inline": app("one")}, "deletionPolicy": "Delete"});
    let mut component = world.component("app", &spec);
    component["metadata"]["finalizers"] = json!(["example.com/other"]);
    world.feed("create", &component.to_string()).await;
    world.delivers("app", "one").await;

    let audit = world.settle("app").await;
    world.kubectl("delete component app --wait=false").await;
    world.condition("app", "Ready", "Terminating").await;
    world.stack.reconciler.restart().await.unwrap();
    // A terminating Component handles no refresh, so a new spec shows that a pass has run.
    world.kubectl(r#"patch component app --type=merge -p {"spec":{"timeout":"9m"}}"#).await;
    world.condition("app", "Ready", "Terminating").await;
    assert_eq!(world.get("app").await["metadata"]["finalizers"], json!(["example.com/other"]));
    assert_eq!(audit.managed_writes().unwrap(), ["configmaps/app"]);
    assert!(!world.kube.exists(&world.path("configmaps", "app")).await.unwrap());
}

#[tokio::test]
async fn a_corrected_revision_gets_its_own_timeout() {
    let world = World::new().await;
    let mut spec = json!({"source": {"inline": deployment("web").to_string()}, "timeout": "2s"});
    world.declare("app", &spec).await;
    world.condition("app", "Ready", "Timeout").await;

    // A longer timeout alone does not end `Timeout`. It keeps this test from racing the new one.
    (spec["timeout"], spec["images"]) = ("1h".into(), json!([{"from": "none", "to": "mended"}]));
    world.declare("app", &spec).await;
    world.condition("app", "Ready", "Progressing").await;
    let component = world.get("app").await;
    let began = component["status"]["history"][0]["time"].as_str();
    assert!(condition(&component, "Healthy")["lastTransitionTime"].as_str() >= began);
}

/// A world in which `helm` is killed while the file `kill` exists in the folder. Each run of it adds
/// a line to the file `runs`.
async fn world_with_mortal_helm() -> (World, Scratch) {
    let folder = Scratch::new().unwrap();
    let (name, path) = with_programs();
    let here = folder.path().display();
    let script = format!(
        "#!/bin/sh\necho >>{here}/runs\n[ -e {here}/kill ] && kill -KILL $$\nPATH='{path}' exec helm \"$@\"\n"
    );
    let helm = folder.path().join("helm");
    fs::write(&helm, script).unwrap();
    fs::set_permissions(&helm, fs::Permissions::from_mode(0o755)).unwrap();
    let variables = &[(name, format!("{here}:{path}"))];
    (World::with(Flags { variables, ..Flags::default() }).await, folder)
}

#[tokio::test]
async fn a_helm_that_is_killed_is_run_again_and_a_restart_runs_none() {
    let (mut world, folder) = world_with_mortal_helm().await;
    let (kill, runs) = (folder.path().join("kill"), folder.path().join("runs"));
    fs::write(&kill, "").unwrap();
    let packaged = chart("1.0.0", &[("templates/app.yaml", &showing("\"one\""))]);
    world.declare("app", &archive_source(&world.origin, packaged)).await;
    let message = world.condition("app", "Applied", "ProgramKilled").await;
    assert_has(message, "helm was killed by signal 9 (SIGKILL)");
    fs::remove_file(kill).unwrap();
    world.delivers("app", "one").await;

    fs::remove_file(&runs).unwrap();
    world.stack.reconciler.restart().await.unwrap();
    world.kubectl("delete configmap app").await;
    world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == "one").await;
    world.settle("app").await;
    assert!(!runs.exists(), "helm ran after the restart");
}

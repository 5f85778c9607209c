//! The life cycle with real deletions, timers and programs. Its branches are tested in its own crate.

use std::fs;
use std::process::Command;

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
    // The second write takes the finalizer off.
    assert_eq!(audit.managed_writes().unwrap(), ["configmaps/app", "components/app"]);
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

#[tokio::test]
async fn a_helm_that_is_killed_is_run_again_and_a_restart_runs_none() {
    // While this program is there, it stands before the real Helm on the PATH. It cannot be a script,
    // because a confined program may not start an interpreter.
    let folder = Scratch::new().unwrap();
    let (helm, aside) = (folder.path().join("helm"), folder.path().join("aside"));
    let mut compile = Command::new("cc");
    compile.args(["-x", "c", "-", "-o"]).arg(&helm);
    let source = "#include <signal.h>\nint main(void) { return raise(SIGKILL); }\n";
    freshet_testbed::run(compile, source).await.unwrap().success().unwrap();
    let (name, path) = with_programs();
    let variables = &[(name, format!("{}:{path}", folder.path().display()))];
    let mut world = World::with(Flags { variables, ..Flags::default() }).await;

    let packaged = chart("1.0.0", &[("templates/app.yaml", &showing("\"one\""))]);
    world.declare("app", &archive_source(&world.origin, packaged)).await;
    let message = world.condition("app", "Applied", "ProgramKilled").await;
    assert_has(message, "helm was killed by signal 9 (SIGKILL)");
    fs::rename(&helm, &aside).unwrap();
    world.delivers("app", "one").await;

    fs::rename(&aside, &helm).unwrap();
    world.stack.reconciler.restart().await.unwrap();
    world.kubectl("delete configmap app").await;
    world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == "one").await;
}

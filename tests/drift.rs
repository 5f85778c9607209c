//! Changes in the cluster are repaired, reported or left, as the Component says.

use freshet_testbed::Proxy;
use serde_json::{Value, json};

use crate::support::{
    Flags, World, app, assert_has, config_map, deployment, manifest, new_plane, shared_plane,
};

fn set(value: &str) -> Value {
    json!({"data": {"value": value}})
}

async fn holds(world: &World, name: &str, value: &str) {
    world.until(&world.path("configmaps", name), |map| map["data"]["value"] == value).await;
}

fn deployment_path(world: &World) -> String {
    world.path("deployments", "web").replace("/api/v1", "/apis/apps/v1")
}

#[tokio::test]
async fn a_key_removed_from_a_secret_comes_back_alone_and_no_value_is_shown() {
    let world = World::new().await;
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"user": "admin", "password": "hunter2"}});
    world.install("app", "1h", manifest(&[secret, config_map("other", "x")])).await;
    let (audit, path) = (world.settle("app").await, world.path("secrets", "s"));

    world
        .kube
        .patch(&path, "kubectl-edit", &json!({"data": {"password": null, "user": "cm9vdA=="}}))
        .await
        .unwrap();
    world
        .until(&path, |secret| {
            secret["data"] == json!({"user": "YWRtaW4=", "password": "aHVudGVyMg=="})
        })
        .await;

    let expected = format!(
        "Normal Repaired: Secret {0}/s: /data/password, /data/user changed by kubectl-edit. \
         To keep a manual change, first run: freshet pause secret/s -n {0} --for 1h",
        world.namespace
    );
    assert_eq!(world.events("app", 2).await[1], expected);
    assert_eq!(audit.managed_writes().unwrap(), ["secrets/s"]);
}

#[tokio::test]
async fn a_deleted_or_unlabelled_object_is_repaired_with_all_else_down() {
    let mut world = World::new().await;
    world.install("app", "1h", app("one")).await;
    world.stack.cache.process.kill();
    world.stack.fetcher.process.kill();
    let path = world.path("configmaps", "app");

    world.kube.delete(&path).await.unwrap();
    holds(&world, "app", "one").await;
    let stripped = json!({"metadata": {"labels": null, "annotations": null, "managedFields": [{}]}, "data": {"value": "edited"}});
    world.kube.patch(&path, "someone", &stripped).await.unwrap();
    holds(&world, "app", "one").await;

    world.stack.reconciler.process.kill();
    world.kube.patch(&path, "someone", &set("while it was down")).await.unwrap();
    world.stack.reconciler.process.restart().unwrap();
    holds(&world, "app", "one").await;
}

#[tokio::test]
async fn what_people_add_goes_and_what_controllers_and_kubectl_verbs_add_stays() {
    let world = World::new().await;
    world.install("app", "1h", manifest(&[deployment("web")])).await;
    let (audit, path) = (world.settle("app").await, deployment_path(&world));
    for verb in [
        "annotate deploy/web a=b",
        "label deploy/web c=d",
        "scale deploy/web --replicas=3",
        "rollout restart deploy/web",
    ] {
        world.kubectl(verb).await;
    }
    world
        .kube
        .patch(&path, "some-controller", &json!({"spec": {"minReadySeconds": 7}}))
        .await
        .unwrap();
    let before = world.kube.get(&path).await.unwrap();
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);

    for verb in [
        "set env deploy/web EXTRA=1",
        "set image deploy/web web=other",
        r#"patch deploy/web -p {"spec":{"paused":true}}"#,
    ] {
        world.kubectl(verb).await;
        let after = world.until(&path, |live| live["spec"] == before["spec"]).await;
        assert_eq!(
            (&after["metadata"]["labels"]["c"], &after["metadata"]["annotations"]["a"]),
            (&json!("d"), &json!("b"))
        );
    }
    assert_has(
        &world.events("app", 2).await[1],
        "/spec/template/spec/containers/0/env changed by kubectl-set",
    );
}

#[tokio::test]
async fn additions_can_be_kept() {
    let world = World::new().await;
    world
        .declare(
            "app",
            &json!({"source": {"inline": app("one")}, "drift": {"addedFields": "Keep"}}),
        )
        .await;
    world.condition("app", "Ready", "Ready").await;
    let path = world.path("configmaps", "app");
    world
        .kube
        .patch(&path, "kubectl-edit", &json!({"data": {"value": "edited", "extra": "x"}}))
        .await
        .unwrap();
    world.until(&path, |map| map["data"] == json!({"value": "one", "extra": "x"})).await;

    world.declare("app", &json!({"source": {"inline": app("one")}})).await;
    world.until(&path, |map| map["data"] == json!({"value": "one"})).await;
}

#[tokio::test]
async fn an_ignored_path_is_sent_at_creation_and_then_keeps_its_live_value() {
    let world = World::new().await;
    let spec = |image: &str| {
        let mut web = deployment("web");
        web["spec"]["replicas"] = 2.into();
        web["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
        json!({"source": {"inline": web.to_string()}, "drift": {"ignore": [{"target": {"kind": "Deployment"}, "paths": ["/spec/replicas"]}]}})
    };
    world.declare("app", &spec("one")).await;
    let path = deployment_path(&world);
    world.until(&path, |live| live["spec"]["replicas"] == 2).await;
    let audit = world.settle("app").await;

    world.kubectl("scale deploy/web --replicas=5").await;
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    world.kubectl("set image deploy/web *=edited").await;
    let image = |live: &Value| live["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    assert_eq!(world.until(&path, |live| image(live) == "one").await["spec"]["replicas"], 5);
    world.declare("app", &spec("two")).await;
    assert_eq!(world.until(&path, |live| image(live) == "two").await["spec"]["replicas"], 5);
}

#[tokio::test]
async fn report_mode_names_drift_and_leaves_it() {
    let world = World::new().await;
    world
        .declare("app", &json!({"source": {"inline": app("one")}, "drift": {"mode": "Report"}}))
        .await;
    world.condition("app", "Drifted", "InSync").await;
    let path = world.path("configmaps", "app");
    world.kube.patch(&path, "rival", &set("edited")).await.unwrap();
    assert_has(world.condition("app", "Drifted", "Reported").await, "/data/value changed by rival");
    let drift = json!({"mode": "Report", "ignore": [{"paths": ["/data/other"]}]});
    world.declare("app", &json!({"source": {"inline": app("one")}, "drift": drift})).await;
    world.condition("app", "Drifted", "Reported").await;
    assert_eq!(world.value("app").await, "edited");

    world.kube.patch(&path, "rival", &set("one")).await.unwrap();
    world.condition("app", "Drifted", "InSync").await;
    world.kube.delete(&path).await.unwrap();
    assert_has(world.condition("app", "Drifted", "Reported").await, "the object was deleted");
    world.declare("app", &json!({"source": {"inline": app("one")}})).await;
    holds(&world, "app", "one").await;
}

#[tokio::test]
async fn a_paused_object_is_neither_repaired_applied_nor_pruned_until_then() {
    let world = World::new().await;
    world.install("app", "1s", manifest(&[config_map("app", "one"), config_map("old", "x")])).await;
    let pause = async |name: &str, until: String| {
        let patch = json!({"metadata": {"annotations": {"freshet.dev/pause-until": until}}});
        world
            .kube
            .patch(&world.path("configmaps", name), "kubectl-annotate", &patch)
            .await
            .unwrap();
    };
    let soon =
        || (k8s_openapi::jiff::Timestamp::now() + std::time::Duration::from_secs(2)).to_string();
    for name in ["app", "old"] {
        pause(name, "2999-01-01T00:00:00Z".into()).await;
    }
    world
        .kube
        .patch(&world.path("configmaps", "app"), "kubectl-edit", &set("by hand"))
        .await
        .unwrap();
    world.condition("app", "Drifted", "Paused").await;
    world.origin.put("/app", app("two"));
    assert_has(world.condition("app", "Applied", "ApplyFailed").await, "paused until 2999");
    assert_eq!(world.value("app").await, "by hand");

    pause("app", soon()).await;
    holds(&world, "app", "two").await;
    assert_has(world.condition("app", "Pruned", "DeleteFailed").await, "paused until 2999");
    pause("old", soon()).await;
    world.gone(&world.path("configmaps", "old")).await;
}

#[tokio::test]
async fn a_change_that_was_made_in_a_pause_is_repaired_when_that_runs_out() {
    let world = World::new().await;
    world.install("app", "1h", app("one")).await;
    let until = k8s_openapi::jiff::Timestamp::now() + std::time::Duration::from_secs(5);
    let mut patch = set("by hand");
    patch["metadata"] = json!({"annotations": {"freshet.dev/pause-until": until.to_string()}});
    world.kube.patch(&world.path("configmaps", "app"), "an-operator", &patch).await.unwrap();
    holds(&world, "app", "one").await;
    assert!(k8s_openapi::jiff::Timestamp::now() >= until);
}

#[tokio::test]
async fn a_fight_gets_ten_quick_repairs_and_then_a_condition() {
    let world = World::new().await;
    world.install("app", "1h", app("ours")).await;
    for _ in 0..10 {
        world
            .kube
            .patch(&world.path("configmaps", "app"), "rival-operator", &set("theirs"))
            .await
            .unwrap();
        holds(&world, "app", "ours").await;
    }
    assert_has(world.condition("app", "Drifted", "Contested").await, "changed by rival-operator");
    world
        .kube
        .patch(&world.path("configmaps", "app"), "rival-operator", &set("theirs"))
        .await
        .unwrap();
    holds(&world, "app", "ours").await;
    assert_eq!(
        world.events("app", 12).await.iter().filter(|event| event.contains("Repaired:")).count(),
        10
    );
}

#[tokio::test]
async fn a_dropped_or_hung_watch_loses_nothing() {
    let plane = shared_plane().await;
    let proxy = Proxy::start(plane.address()).await.unwrap();
    let world = World::on(
        &plane,
        Flags { reconciler: &["--watch-timeout=2s"], proxy: Some(&proxy), ..Flags::default() },
    )
    .await;
    world.install("app", "1h", app("one")).await;
    for fault in [Proxy::hang, Proxy::cut] {
        world.settle("app").await;
        fault(&proxy);
        world.kube.patch(&world.path("configmaps", "app"), "rival", &set("edited")).await.unwrap();
        holds(&world, "app", "one").await;
    }
}

#[tokio::test]
async fn a_watch_whose_version_has_expired_loses_nothing() {
    let mut plane = new_plane().await;
    let proxy = Proxy::start(plane.address()).await.unwrap();
    let world = World::on(&plane, Flags { proxy: Some(&proxy), ..Flags::default() }).await;
    world.install("app", "1h", app("one")).await;
    let audit = world.settle("app").await;

    proxy.down();
    world.kube.delete(&world.path("configmaps", "app")).await.unwrap();
    // A new server's history begins after the deletion.
    plane.restart_api_server().await.unwrap();
    proxy.cut();
    holds(&world, "app", "one").await;
    assert!(audit.entries().unwrap().iter().any(
        |entry| entry.verb == "list" && entry.uri.contains("configmaps?labelSelector=freshet")
    ));
    // The restart is not taken for a restore of etcd.
    assert!(!world.logs().contains("reading everything again"));
    assert_eq!(audit.managed_writes().unwrap(), ["configmaps/app"]);
}

#[tokio::test]
async fn a_reordered_list_and_a_key_added_as_string_data_are_drift() {
    let world = World::new().await;
    let (mut web, env) =
        (deployment("web"), json!([{"name": "A", "value": "1"}, {"name": "B", "value": "$(A)"}]));
    web["spec"]["template"]["spec"]["containers"][0]["env"] = env.clone();
    let secret = |key: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {key: "x"}});
    world.install("app", "1h", manifest(&[web, secret("ours")])).await;

    let list = "/spec/template/spec/containers/0/env";
    let swap = json!([{"op": "move", "from": format!("{list}/1"), "path": format!("{list}/0")}]);
    world.kubectl(&format!("patch deploy/web --type=json -p {swap}")).await;
    world.until(&deployment_path(&world), |live| live.pointer(list) == Some(&env)).await;

    let apply = ["-n", &world.namespace, "apply", "--server-side", "-f", "-"];
    world.kube.kubectl(&apply, &secret("extra").to_string()).await.unwrap().success().unwrap();
    world.until(&world.path("secrets", "s"), |live| live["data"] == json!({"ours": "eA=="})).await;
}

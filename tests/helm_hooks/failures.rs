//! What the message of a failed hook says. A server on loopback plays the node that has the log.

use freshet_testbed::{Authority, Origin};
use serde_json::json;

use super::{end, hook, job, release};
use crate::support::{World, archive_source, assert_has};

#[tokio::test]
async fn a_failed_hook_shows_the_end_of_its_log_without_secrets() {
    let world = World::new().await;
    let kubelet = Origin::start_tls(&Authority::new().unwrap()).await.unwrap();
    let node = world.unique("node");
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.address().port()}},
    });
    let metadata = json!({"name": node});
    let object = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata});
    world.kube.apply(&object).await.unwrap();
    let node_path = format!("/api/v1/nodes/{node}");
    let status = json!({"status": status});
    world.kube.patch(&format!("{node_path}/status"), "test", &status).await.unwrap();

    world.secret("outside", &json!({"token": "swordfish"})).await;
    let account = json!({"name": "default"});
    world.create(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})).await;
    let container =
        json!({"name": "a", "image": "none", "envFrom": [{"secretRef": {"name": "outside"}}]});
    world
        .create(json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "migrate-1", "labels": {"job-name": "migrate"}},
            "spec": {"nodeName": node, "containers": [container]},
        }))
        .await;
    let login = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": "hunter2"}});
    let mut migrate = hook(job("migrate"), "pre-install", 0, "hook-failed");
    migrate["spec"]["template"]["spec"]["restartPolicy"] = "OnFailure".into();
    let files = [migrate, login];
    world.declare("app", &archive_source(&world.origin, release("one", &files))).await;
    end(&world, "migrate", false).await;
    assert_has(world.condition("app", "Applied", "HookFailed").await, "log cannot be shown");

    let log = format!("start\n{}hunter2 and swordfish: no such table\n", "step\n".repeat(99));
    let log_path = format!("/containerLogs/{}/migrate-1/a", world.namespace);
    kubelet.put(&log_path, log);
    world.refresh("app").await;
    end(&world, "migrate", false).await;
    let message = world.condition("app", "Applied", "HookFailed").await;
    assert!(message.ends_with("step\n*** and ***: no such table"), "{message}");
    assert!(!message.contains("start"), "{message}");
    assert!(!world.logs().contains("swordfish"));

    // A Job that restarts its container has lost its pod by the time that it fails.
    kubelet.put(&log_path, "the last attempt");
    let crashed = json!({
        "name": "a", "image": "none", "imageID": "", "ready": false, "restartCount": 1,
        "state": {"terminated": {"exitCode": 1}},
    });
    let status = json!({"status": {"containerStatuses": [crashed]}});
    world
        .kube
        .patch(&(world.path("pods", "migrate-1") + "/status"), "test", &status)
        .await
        .unwrap();
    world.refresh("app").await;
    world.kubectl("delete pod migrate-1 --force").await;
    end(&world, "migrate", false).await;
    assert_has(world.condition("app", "Applied", "HookFailed").await, "the last attempt");
    world.kube.delete(&node_path).await.unwrap();
}

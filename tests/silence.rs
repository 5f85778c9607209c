//! Manifests that the server or a controller rewrites are still no change.

use base64::Engine;
use freshet_testbed::{Reply, Request};
use serde_json::{Value, json};

use crate::support::{
    Flags, World, config_map, crd, deployment, eventually, hooked, manifest, new_plane,
};

/// Nothing is asked at rest, and nothing is written for a new comment or after a restart.
pub async fn assert_silent(world: &mut World, name: &str, text: &[u8]) {
    let path = format!("/{name}");
    let audit = world.settle(name).await;
    world.origin.next_requests(&path, 2).await.unwrap();
    assert_eq!(audit.requests().unwrap(), [""; 0], "{name}");

    world.applied(name, &world.origin.put(&path, [text, b"\n# a comment\n"].concat())).await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle(name).await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0], "{name}");
}

fn stamp(request: &Request) -> Reply {
    let review: Value = serde_json::from_slice(&request.body).unwrap();
    let patch = json!([{"op": "add", "path": "/data/value", "value": "mutated"}, {"op": "add", "path": "/data/added", "value": "x"}]);
    let patch = base64::prelude::BASE64_STANDARD.encode(patch.to_string());
    let response = json!({"uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
    let answer = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Reply::ok(answer.to_string()).header("Content-Type", "application/json")
}

#[tokio::test]
async fn what_the_server_normalises_a_webhook_mutates_or_a_controller_fills_in() {
    let mut world = World::new().await;
    let _hook = world.webhook("Mutating", 10, stamp).await;
    let group = world.group();
    let mut web = deployment("web");
    web["metadata"]["creationTimestamp"] = Value::Null;
    web["status"] = json!({"replicas": 9});
    web["spec"]["template"]["metadata"]["annotations"] = json!({});
    web["spec"]["template"]["metadata"]["creationTimestamp"] = Value::Null;
    web["spec"]["template"]["spec"]["containers"][0]["resources"] =
        json!({"limits": {"cpu": "1000m"}});
    let rbac = "rbac.authorization.k8s.io";
    let binding = json!({"apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": {"name": "b", "annotations": {}}, "subjects": [], "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "r"}});
    let plugin = json!({"apiVersion": format!("{group}/v1"), "kind": "KongClusterPlugin", "metadata": {"name": "p"}, "plugin": "prometheus"});
    let hook = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": world.unique("dummy")},
        "webhooks": [{"name": group, "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": {"caBundle": "Cg==", "service": {"name": "s", "namespace": "n"}}}],
    });
    let hook_path = freshet_testbed::Kube::path_of(&hook).unwrap();
    let text = manifest(&[
        web,
        binding,
        crd(&group, "KongClusterPlugin", "kongclusterplugins", "Cluster"),
        plugin,
        hook,
        hooked(config_map("app", "x")),
    ]);
    world.install("app", "1s", text.clone()).await;
    assert_eq!(world.value("app").await, "mutated");
    let audit = world.settle("app").await;

    let mut hooks = world.kube.get(&hook_path).await.unwrap()["webhooks"].take();
    hooks[0]["clientConfig"]["caBundle"] = "cmVhbA==".into();
    world.kube.patch(&hook_path, "cainjector", &json!({"webhooks": hooks})).await.unwrap();
    world.kubectl("rollout restart deploy/web").await;
    let status = format!("/apis/apps/v1/namespaces/{}/deployments/web/status", world.namespace);
    for replicas in 1..5 {
        world
            .kube
            .patch(&status, "controller", &json!({"status": {"replicas": replicas}}))
            .await
            .unwrap();
    }
    world.origin.next_requests("/app", 2).await.unwrap();
    assert_eq!(audit.requests().unwrap(), [""; 0]);
    assert_silent(&mut world, "app", text.as_bytes()).await;
}

#[tokio::test]
async fn aggregated_rules_and_a_job_that_its_ttl_removed() {
    let mut plane = new_plane().await;
    plane.start_controllers("clusterrole-aggregation,ttl-after-finished,garbagecollector").unwrap();
    let mut world = World::on(&plane, Flags::default()).await;
    let role = |name: &str, more: Value| {
        let mut role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name, "labels": {"part": name}}, "rules": []});
        role.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        role
    };
    let release = |image: &str| {
        let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "c", "image": image}]}});
        manifest(&[
            role(
                "whole",
                json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"part": "piece"}}]}}),
            ),
            role(
                "piece",
                json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}),
            ),
            json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": {"ttlSecondsAfterFinished": 0, "template": pod}}),
        ])
    };
    world.install("app", "1s", release("one")).await;
    let (audit, job) = (
        world.settle("app").await,
        world.path("jobs", "once").replace("/api/v1", "/apis/batch/v1"),
    );
    world
        .until("/apis/rbac.authorization.k8s.io/v1/clusterroles/whole", |role| {
            role["rules"][0]["verbs"][0] == "get"
        })
        .await;
    let time = "2024-04-01T10:00:00Z";
    let conditions = ["SuccessCriteriaMet", "Complete"]
        .map(|name| json!({"type": name, "status": "True", "lastTransitionTime": time}));
    let finished = json!({"status": {"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions}});
    world.kube.patch(&format!("{job}/status"), "controller", &finished).await.unwrap();
    world.gone(&job).await;
    world.condition("app", "Ready", "Ready").await;

    assert_silent(&mut world, "app", release("one").as_bytes()).await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    world.origin.put("/app", release("two"));
    eventually("the changed Job", async || world.kube.exists(&job).await.unwrap()).await;
}

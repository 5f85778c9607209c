//! `Healthy`, `Ready`, `dependsOn` and `suspend`. The tests play the controllers.

use serde_json::{Value, json};

use crate::support::{World, app, assert_has, config_map, deployment, manifest};

pub async fn become_available(world: &World) {
    let conditions = json!([{"type": "Available", "status": "True"}, {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]);
    let status = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1, "conditions": conditions});
    let path = format!("/apis/apps/v1/namespaces/{}/deployments/web/status", world.namespace);
    world.kube.patch(&path, "controller", &json!({"status": status})).await.unwrap();
}

fn after(value: &str, dependency: &Value) -> Value {
    json!({"source": {"inline": app(value)}, "dependsOn": [dependency]})
}

#[tokio::test]
async fn ready_follows_health_through_a_timeout_with_no_polling() {
    let world = World::new().await;
    world
        .declare(
            "app",
            &json!({"source": {"inline": deployment("web").to_string()}, "timeout": "4s"}),
        )
        .await;
    assert_has(world.condition("app", "Ready", "Timeout").await, "Deployment");

    become_available(&world).await;
    world.kubectl("wait --for=condition=Ready --timeout=60s component/app").await;
    assert!(
        !world
            .audit
            .entries()
            .unwrap()
            .iter()
            .any(|entry| entry.verb == "get" && entry.resource == "deployments")
    );
}

#[tokio::test]
async fn a_new_revision_waits_for_its_dependency_and_repair_does_not() {
    let world = World::new().await;
    let base = json!({"name": "base"});
    world.declare("app", &after("one", &base)).await;
    assert_has(
        world.condition("app", "Applied", "DependencyNotReady").await,
        "Component base: the object does not exist",
    );
    world
        .declare("base", &json!({"source": {"inline": manifest(&[config_map("base", "x")])}}))
        .await;
    world.condition("app", "Ready", "Ready").await;

    world.declare("base", &json!({"source": {"inline": deployment("web").to_string()}})).await;
    world.declare("app", &after("two", &base)).await;
    world.condition("app", "Applied", "DependencyNotReady").await;
    world.kube.delete(&world.path("configmaps", "app")).await.unwrap();
    world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == "one").await;

    world.condition("base", "Healthy", "Progressing").await;
    become_available(&world).await;
    world.condition("app", "Ready", "Ready").await;
    assert_eq!(world.value("app").await, "two");
}

#[tokio::test]
async fn any_object_can_be_waited_for_and_a_cycle_is_named() {
    let world = World::new().await;
    world
        .declare(
            "app",
            &after("one", &json!({"apiVersion": "v1", "kind": "Secret", "name": "late"})),
        )
        .await;
    world.condition("app", "Applied", "DependencyNotReady").await;
    world.secret("late", &json!({})).await;
    world.condition("app", "Ready", "Ready").await;

    for (name, next) in [("a", "b"), ("b", "c"), ("c", "a")] {
        world.declare(name, &after(name, &json!({"name": next}))).await;
    }
    let cycle = ["a", "b", "c", "a"].map(|name| format!("{}/{name}", world.namespace)).join(" → ");
    assert_has(world.condition("a", "Applied", "DependencyCycle").await, &cycle);
}

#[tokio::test]
async fn suspend_stops_every_write_until_it_is_lifted() {
    let world = World::new().await;
    world.install("app", "1s", manifest(&[config_map("app", "one"), config_map("old", "x")])).await;
    let mut spec = world.http("/app", "1s");
    spec["suspend"] = true.into();
    world.declare("app", &spec).await;
    let audit = world.settle("app").await;

    let digest = world.origin.put("/app", app("two"));
    world.kube.delete(&world.path("configmaps", "app")).await.unwrap();
    let status = world.refresh("app").await["status"].take();
    assert_eq!(
        (&status["summary"], &status["availableRevision"]["digest"]),
        (&json!("suspended"), &json!(digest))
    );
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);

    world.declare("app", &world.http("/app", "1s")).await;
    world.applied("app", &digest).await;
    world.gone(&world.path("configmaps", "old")).await;
}

#[tokio::test]
async fn a_failed_job_stays_failed_after_it_is_removed_and_after_a_restart() {
    let mut world = World::new().await;
    let pod =
        json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "c", "image": "none"}]}});
    let spec = json!({"ttlSecondsAfterFinished": 0, "template": pod});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": spec});
    world.install("app", "1h", job.to_string()).await;
    let conditions =
        ["FailureTarget", "Failed"].map(|name| json!({"type": name, "status": "True"}));
    let failed = json!({"status": {"startTime": "2024-04-01T10:00:00Z", "conditions": conditions}});
    let path = format!("/apis/batch/v1/namespaces/{}/jobs/once/status", world.namespace);
    world.kube.patch(&path, "controller", &failed).await.unwrap();
    world.condition("app", "Ready", "Unhealthy").await;

    world.kubectl("delete job/once").await;
    world.stack.reconciler.restart().await.unwrap();
    assert_eq!(
        crate::support::condition(&world.refresh("app").await, "Ready")["reason"],
        "Unhealthy"
    );
}

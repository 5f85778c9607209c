//! The cause of an unhealthy workload. The tests play the controllers and the kubelet.

use freshet_testbed::{Audit, AuditEntry};
use serde_json::{Value, json};

use crate::health::become_available;
use crate::support::{World, assert_has, condition, deployment, eventually, manifest};

const PULL: &str = "pod web-a cannot pull image none: not found";

fn inline(objects: &[Value]) -> Value {
    json!({"source": {"inline": manifest(objects)}})
}

fn waiting(reason: &str, message: &str) -> Value {
    json!({"state": {"waiting": {"reason": reason, "message": message}}})
}

fn pull_error() -> Value {
    waiting("ErrImagePull", r#"failed to pull and unpack image "none": not found"#)
}

/// Creates the pod `web-a` of the Deployment `web`.
async fn create_pod(world: &World, namespace: &str, image: &str) {
    let metadata = json!({"name": "default", "namespace": namespace});
    world.create(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})).await;
    let metadata = json!({"name": "web-a", "namespace": namespace, "labels": {"app": "web"}});
    let spec = json!({"containers": [{"name": "web", "image": image}]});
    world
        .create(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
        .await;
}

async fn set_container(world: &World, namespace: &str, mut status: Value) {
    status["name"] = "web".into();
    let path = world.path("pods", &format!("{namespace}/web-a/status"));
    let patch = json!({"status": {"containerStatuses": [status]}});
    world.kube.patch(&path, "kubelet", &patch).await.unwrap();
}

/// Waits until `Healthy` and `Ready` have `words`.
async fn shows(world: &World, name: &str, words: &str) -> Value {
    let has_words = |component: &Value| {
        let messages = ["Healthy", "Ready"].map(|it| condition(component, it)["message"].as_str());
        messages.iter().all(|message| message.is_some_and(|it| it.contains(words)))
    };
    world.until(&world.component_path(name), has_words).await
}

fn reads_of_pods(audit: &Audit) -> Vec<AuditEntry> {
    let entries = audit.entries().unwrap().into_iter();
    entries.filter(|it| matches!(&*it.resource, "pods" | "events") && !it.is_write()).collect()
}

#[tokio::test]
async fn the_cause_follows_the_pod_and_churn_costs_no_request() {
    let world = World::new().await;
    let namespace = &world.namespace;
    world.declare("app", &inline(&[deployment("web")])).await;
    world.condition("app", "Ready", "Progressing").await;
    create_pod(&world, namespace, "none").await;
    set_container(&world, namespace, pull_error()).await;
    shows(&world, "app", PULL).await;
    for command in ["status", "status app", "tree app"] {
        assert_has(world.says(0, command).await, PULL);
    }
    assert!(reads_of_pods(&world.audit).iter().all(|entry| entry.verb == "watch"));

    // Each state stays long enough to be seen. The changes of the cause show that the watch got there.
    let audit = world.settle("app").await;
    let back_off = waiting("ImagePullBackOff", r#"Back-off pulling image "none""#);
    let last = json!({"terminated": {"exitCode": 3, "message": "password=hunter2"}});
    let crash = |count: u32, state: &Value| json!({"state": state, "lastState": last, "restartCount": count});
    let crash_loop = waiting("CrashLoopBackOff", "back-off 20s")["state"].take();
    let running = json!({"running": {}});
    for status in
        [back_off, pull_error(), crash(1, &last), crash(1, &crash_loop), crash(2, &running)]
    {
        set_container(&world, namespace, status).await;
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    }
    let component = shows(&world, "app", "pod web-a crashed with exit code 3").await;
    assert!(!component["status"].to_string().contains("hunter2"));
    let missing = waiting("CreateContainerConfigError", r#"secret "db" not found"#);
    set_container(&world, namespace, missing).await;
    shows(&world, "app", r#"pod web-a cannot start: secret "db" not found"#).await;
    eventually("the audit log", async || audit.requests().unwrap().len() >= 2).await;
    let requests = audit.requests().unwrap();
    assert!(
        requests.len() == 2 && requests.iter().all(|it| it.contains("/status")),
        "{requests:?}"
    );
}

#[tokio::test]
async fn a_restart_keeps_a_cause_from_an_event_and_health_needs_no_pods() {
    let mut world = World::new().await;
    let namespace = world.namespace.clone();
    create_pod(&world, &namespace, "none").await;
    set_container(&world, &namespace, waiting("ContainerCreating", "")).await;
    world
        .create(json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": "web-a.1"},
            "involvedObject": {"kind": "Pod", "name": "web-a", "namespace": namespace},
            "type": "Warning",
            "reason": "FailedMount",
            "message": r#"MountVolume.SetUp failed for volume "tls" : secret "web-tls" not found"#,
        }))
        .await;
    world.declare("app", &inline(&[deployment("web")])).await;
    let cause = r#"pod web-a cannot start: secret "web-tls" not found"#;
    shows(&world, "app", cause).await;
    assert_has(world.says(0, "tree app").await, cause);

    let components = format!("/apis/freshet.dev/v1alpha1/namespaces/{namespace}/components");
    let mut changes = world.kube.watch(&components).await.unwrap();
    world.stack.reconciler.restart().await.unwrap();
    let token = world.refresh("app").await["status"]["lastHandledRefresh"].take();
    loop {
        let component = changes.next().await.unwrap();
        assert_has(condition(&component, "Ready")["message"].as_str().unwrap(), cause);
        if component["status"]["lastHandledRefresh"] == token {
            break;
        }
    }

    become_available(&world).await;
    world.condition("app", "Ready", "Ready").await;
    let audit = world.audit.from_now();
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    assert!(reads_of_pods(&audit).is_empty(), "{:?}", reads_of_pods(&audit));
}

#[tokio::test]
async fn a_tenant_sees_the_cause_only_with_its_own_rights_and_without_its_secrets() {
    let world = World::new().await;
    let tenant = world.new_namespace("tenant").await;
    let name = format!("{tenant}/app");
    let grant = async |role: &str, verbs: &str, resources: &str| {
        let create = format!("-n {tenant} create");
        world.kubectl(&format!("{create} role {role} --verb={verbs} --resource={resources}")).await;
        let binding = format!("rolebinding {role} --role={role} --serviceaccount={tenant}:default");
        world.kubectl(&format!("{create} {binding}")).await;
    };
    grant("deliver", "get,create,patch,delete", "deployments.apps,secrets").await;
    world.secret(&format!("{tenant}/values"), &json!({"TAG": "hunter2"})).await;
    create_pod(&world, &tenant, "web:hunter2").await;
    set_container(&world, &tenant, waiting("ErrImagePull", "no tag hunter2")).await;
    let mut web = deployment("web");
    web["spec"]["template"]["spec"]["containers"][0]["image"] = "web:${TAG}".into();
    let mut spec = inline(&[web]);
    spec["variables"] = json!({"from": [{"secretRef": {"name": "values"}}]});
    world.declare(&name, &spec).await;

    let hint = format!(
        "not all of its pods are updated and ready (to show the cause, \
         ServiceAccount {tenant}/default needs list and watch on pods and events)"
    );
    shows(&world, &name, &hint).await;
    grant("causes", "list,watch", "pods,events").await;
    let cause = "pod web-a cannot pull image web:***: no tag ***";
    shows(&world, &name, cause).await;
    assert_has(world.says(0, &format!("tree {name}")).await, cause);
    let account = Some(format!("system:serviceaccount:{tenant}:default"));
    assert!(reads_of_pods(&world.audit).iter().all(|entry| entry.impersonated == account));
}

#[tokio::test]
async fn many_unhealthy_workloads_share_a_watch_and_a_cause_comes_first() {
    let world = World::new().await;
    let names = ["a", "web"].map(Into::into).into_iter().chain((0..30).map(|n| format!("x{n}")));
    let workloads: Vec<_> = names.map(|name| deployment(&name)).collect();
    create_pod(&world, &world.namespace, "none").await;
    set_container(&world, &world.namespace, pull_error()).await;
    world.declare("app", &inline(&workloads)).await;
    let component = shows(&world, "app", PULL).await;
    assert_has(component["status"]["summary"].as_str().unwrap(), PULL);

    world.settle("app").await;
    let reads = reads_of_pods(&world.audit).into_iter().filter(|entry| entry.resource == "pods");
    let selectors: std::collections::BTreeSet<_> =
        reads.map(|entry| entry.uri.split('&').next().unwrap().to_owned()).collect();
    assert_eq!(selectors.len(), 1, "{selectors:?}");
}

#[tokio::test]
async fn a_hook_that_is_stuck_names_its_cause() {
    let world = World::new().await;
    let namespace = &world.namespace;
    let mut hook = crate::waves::with(crate::helm_hooks::job("web"), "freshet.dev/hook", "pre");
    hook["spec"]["template"] = deployment("web")["spec"]["template"].take();
    hook["spec"]["template"]["spec"]["restartPolicy"] = "Never".into();
    hook["spec"]["manualSelector"] = true.into();
    hook["spec"]["selector"] = json!({"matchLabels": {"app": "web"}});
    world.declare("app", &inline(&[hook])).await;
    world.condition("app", "Ready", "HookRunning").await;
    create_pod(&world, namespace, "none").await;
    set_container(&world, namespace, pull_error()).await;
    world.status_has("app", "/web to finish: pod web-a cannot pull image none").await;
}

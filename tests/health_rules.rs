//! `spec.health`, objects with no status, claims that wait for a pod, and `freshet health`. The tests
//! play the controllers.

use freshet_testbed::Scratch;
use serde_json::{Value, json};

use crate::support::{
    World, app, assert_has, condition, config_map, crd, deployment, freshet, manifest,
};

const UP: &str = "status.phase == 'Up'";

fn widget(group: &str, name: &str) -> Value {
    json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": name}})
}

fn widget_crd(group: &str, declares_conditions: bool) -> Value {
    let mut crd = crd(group, "Widget", "widgets", "Namespaced");
    if declares_conditions {
        let any = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let conditions = json!({"conditions": {"type": "array", "items": any}});
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] =
            json!({"status": {"type": "object", "properties": conditions}});
    }
    crd
}

async fn with_widgets(declares_conditions: bool) -> World {
    let world = World::new().await;
    world.kube.apply(&widget_crd(&world.group(), declares_conditions)).await.unwrap();
    world.kubectl(&format!("wait --for=condition=Established crd/widgets.{}", world.group())).await;
    world
}

fn rule(group: &str, current: &str) -> Value {
    let failed = "status.phase == 'Broken'";
    json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "current": current, "failed": failed})
}

/// The spec of a Component with the Widget `name`.
fn spec(world: &World, name: &str, health: &Value) -> Value {
    json!({"source": {"inline": widget(&world.group(), name).to_string()}, "health": health})
}

async fn report(world: &World, name: &str, status: Value) {
    let path = format!("/apis/{}/v1/namespaces/{}/widgets/{name}", world.group(), world.namespace);
    world.kube.patch(&path, "controller", &json!({"status": status})).await.unwrap();
}

async fn healthy_says(world: &World, name: &str, reason: &str, words: &str) -> Value {
    let says = |component: &Value| {
        let healthy = condition(component, "Healthy");
        healthy["reason"] == reason
            && healthy["observedGeneration"] == component["metadata"]["generation"]
            && healthy["message"].as_str().is_some_and(|it| it.contains(words))
    };
    world.until(&world.component_path(name), says).await
}

#[tokio::test]
async fn two_components_judge_one_kind_by_their_own_rules_and_churn_costs_no_request() {
    let mut world = with_widgets(false).await;
    let group = world.group();
    for (name, current) in [("a", UP), ("b", "status.count >= 20")] {
        world.declare(name, &spec(&world, name, &json!({"rules": [rule(&group, current)]}))).await;
        healthy_says(&world, name, "Progressing", "it has no status yet").await;
        report(&world, name, json!({"phase": "Up", "count": 0})).await;
    }
    world.condition("a", "Ready", "Ready").await;
    healthy_says(&world, "b", "Progressing", "current expression is false").await;
    assert_has(world.says(0, "tree b").await, "Progressing: its health rule's current");

    world.settle("a").await;
    let audit = world.settle("b").await;
    for count in 1..=20 {
        report(&world, "a", json!({"count": count})).await;
        report(&world, "b", json!({"count": count})).await;
    }
    world.condition("b", "Ready", "Ready").await;
    let mut requests = audit.entries().unwrap();
    requests.retain(|it| it.verb != "watch" && !["events", "leases"].contains(&&*it.resource));
    // The new verdict is saved in the record, and shown in the status of `b`.
    requests.retain(|it| !(it.is_bookkeeping() && it.name != "a"));
    assert!(requests.is_empty(), "{requests:?}");
    let is_list = |it: &&String| it.starts_with("list") && it.contains("/widgets");
    assert_eq!(world.audit.requests().unwrap().iter().filter(is_list).count(), 1);

    let before = world.get("a").await;
    world.stack.reconciler.restart().await.unwrap();
    let after = world.refresh("a").await;
    assert_eq!(after["status"]["conditions"], before["status"]["conditions"]);
    report(&world, "a", json!({"phase": "Broken"})).await;
    healthy_says(&world, "a", "Unhealthy", "failed expression is true").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_change_of_rules_counts_at_once_and_rolls_back_no_revision_that_was_healthy() {
    let world = with_widgets(false).await;
    let group = world.group();
    let declare = async |health: Value| {
        let mut spec = world.http("/app", "1s");
        spec["timeout"] = "2s".into();
        spec["revision"] = json!({"rollbackOnFailure": true});
        spec["health"] = health;
        world.declare("app", &spec).await;
    };
    world.origin.put("/app", app("one"));
    declare(json!({})).await;
    world.condition("app", "Ready", "Ready").await;
    let digest = world.origin.put("/app", app("two") + "---\n" + &manifest(&[widget(&group, "w")]));
    world.applied("app", &digest).await;
    world.condition("app", "Ready", "Ready").await;
    report(&world, "w", json!({"phase": "Ready", "token": "hunter2"})).await;
    let audit = world.settle("app").await;

    declare(json!({"rules": [rule(&group, UP)]})).await;
    healthy_says(&world, "app", "Timeout", "current expression is false").await;
    declare(json!({"rules": [rule(&group, "int(status.token) > 0")]})).await;
    let failing = healthy_says(&world, "app", "Timeout", "cannot be evaluated").await;
    assert!(!failing.to_string().contains("hunter2"));
    let broken = rule(&group, "status.phase ==");
    declare(json!({"rules": [broken]})).await;
    healthy_says(&world, "app", "Unhealthy", "the current expression does not compile").await;
    declare(json!({"rules": [broken], "ignore": [{"kind": "Widget", "name": "other"}]})).await;
    world.condition("app", "Healthy", "Unhealthy").await;
    declare(json!({"rules": [broken], "ignore": [{"kind": "Widget", "name": "w"}]})).await;
    let message = world.condition("app", "Healthy", "Healthy").await;
    assert_has(&message, "the health rule for Widget is invalid");
    assert_has(&message, "/w: its health is ignored");
    assert_has(world.says(0, "tree app").await, "Healthy: its health is ignored");
    declare(json!({})).await;
    assert_eq!(world.condition("app", "Healthy", "Healthy").await, "every object is healthy");

    let status = world.get("app").await["status"].take();
    assert_eq!(
        (&status["history"][0]["revision"], &status["rejectedRevision"]),
        (&json!(2), &Value::Null)
    );
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);

    let on_secrets = json!({"rules": [{"apiVersion": "v1", "kind": "Secret", "current": "true"}]});
    let refused =
        world.kube.apply(&world.component("other", &spec(&world, "w", &on_secrets))).await;
    assert_has(format!("{:#}", refused.unwrap_err()), "cannot have a health rule");
}

#[tokio::test]
async fn a_dependency_is_judged_by_the_rules_and_gets_time_for_its_first_status() {
    let world = with_widgets(true).await;
    let group = world.group();
    let on = |name| json!([{"apiVersion": format!("{group}/v1"), "kind": "Widget", "name": name}]);
    world.create(widget(&group, "w")).await;
    let mut spec = json!({"source": {"inline": app("one")}, "dependsOn": on("w")});
    spec["health"] = json!({"rules": [rule(&group, "size(status.conditions) == 2")], "ignore": [{"kind": "Widget"}]});
    spec["health"]["rules"][0]["failed"] = "false".into();
    report(&world, "w", json!({"conditions": [{"type": "Ready", "status": "True"}]})).await;
    world.declare("app", &spec).await;
    assert_has(
        world.condition("app", "Applied", "DependencyNotReady").await,
        "expression is false",
    );
    spec["health"]["rules"][0]["current"] = "size(status.conditions) == 1".into();
    world.declare("app", &spec).await;
    world.delivers("app", "one").await;

    world.create(widget(&group, "silent")).await;
    let mut spec = json!({"source": {"inline": app("two")}, "dependsOn": on("silent")});
    world.declare("app", &spec).await;
    assert_has(world.condition("app", "Applied", "DependencyNotReady").await, "no status yet");
    spec["timeout"] = "2s".into();
    world.declare("app", &spec).await;
    world.delivers("app", "two").await;
}

#[tokio::test]
async fn status_churn_in_dependencies_costs_no_request() {
    let world = with_widgets(false).await;
    let group = world.group();
    let on = |name| json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "name": name});
    for name in ["first", "second"] {
        world.create(widget(&group, name)).await;
        report(&world, name, json!({"phase": "Pending"})).await;
    }
    let spec = json!({"source": {"inline": app("one")}, "dependsOn": [on("first"), on("second")]});
    world.declare("app", &spec).await;
    world.status_has("app", "first: its status.phase is Pending").await;
    report(&world, "first", json!({"phase": "Running"})).await;
    world.status_has("app", "second: its status.phase is Pending").await;
    // The new watch has listed once it shows a change.
    report(&world, "second", json!({"phase": "Starting"})).await;
    world.status_has("app", "second: its status.phase is Starting").await;

    let audit = world.settle("app").await;
    for beat in 0..20 {
        report(&world, "first", json!({"beat": beat})).await;
        report(&world, "second", json!({"beat": beat})).await;
    }
    report(&world, "second", json!({"phase": "Running"})).await;
    world.delivers("app", "one").await;
    let requests = audit.requests().unwrap();
    let reads = requests.iter().filter(|it| it.contains("/widgets/second")).count();
    // One for the last change, and at most one for the start of the watch.
    assert!((1..=2).contains(&reads), "{requests:?}");
}

#[tokio::test]
async fn a_status_from_before_a_change_does_not_open_the_next_wave() {
    let world = with_widgets(false).await;
    let spec = |value: &str| {
        let mut changing = widget(&world.group(), "w");
        changing["spec"] = json!({"value": value});
        let mut late = config_map("app", value);
        late["metadata"]["annotations"] = json!({"freshet.dev/wave": "1"});
        json!({"source": {"inline": manifest(&[changing, late])}})
    };
    world.declare("app", &spec("one")).await;
    world.delivers("app", "one").await;
    report(&world, "w", json!({"phase": "Running"})).await;

    world.declare("app", &spec("two")).await;
    let message = "may still describe the earlier spec";
    let waiting = healthy_says(&world, "app", "Progressing", message).await;
    assert_has(condition(&waiting, "Applied").to_string(), "wave 1");
    // This controller has nothing new to say.
    world.delivers("app", "two").await;
}

#[tokio::test]
async fn an_object_with_no_status_waits_once_and_only_if_its_crd_declares_conditions() {
    let mut world = with_widgets(true).await;
    let group = world.group();
    world.declare("waits", &spec(&world, "waits", &json!({}))).await;
    healthy_says(&world, "waits", "Progressing", "it has no status yet").await;
    assert_has(world.says(0, "tree waits").await, "Progressing: it has no status yet");
    world.kube.apply(&widget_crd(&group, false)).await.unwrap();
    assert_eq!(world.condition("waits", "Healthy", "Healthy").await, "every object is healthy");
    world.kube.apply(&widget_crd(&group, true)).await.unwrap();

    // The wait is at most half of the timeout.
    let mut short = spec(&world, "short", &json!({}));
    short["timeout"] = "2s".into();
    world.declare("short", &short).await;
    healthy_says(&world, "short", "Healthy", "/short: it has reported no status").await;
    assert_has(world.says(0, "tree short").await, "Healthy: it has reported no status");

    // Now the object is younger than the wait, as after an upgrade from a release with no wait.
    world.declare("short", &spec(&world, "short", &json!({}))).await;
    let before = world.refresh("short").await;
    assert_eq!(condition(&before, "Ready")["status"], "True");
    world.stack.reconciler.restart().await.unwrap();
    world.settle("waits").await;
    let audit = world.settle("short").await;
    let after = world.refresh("short").await;
    assert_eq!(after["status"]["conditions"], before["status"]["conditions"]);
    let requests = audit.requests().unwrap();
    assert!(!requests.iter().any(|it| it.contains("customresourcedefinitions/")), "{requests:?}");
}

#[tokio::test]
async fn a_wave_is_done_once_its_objects_meet_their_rules_or_are_ignored() {
    let world = with_widgets(false).await;
    let group = world.group();
    let mut late = config_map("app", "late");
    late["metadata"]["annotations"] = json!({"freshet.dev/wave": "1"});
    let inline = manifest(&[widget(&group, "w"), deployment("web"), late]);
    let health = json!({"rules": [rule(&group, UP)], "ignore": [{"group": "apps"}]});
    world.declare("app", &json!({"source": {"inline": inline}, "health": health})).await;
    healthy_says(&world, "app", "Progressing", "it has no status yet").await;
    assert!(!world.kube.exists(&world.path("configmaps", "app")).await.unwrap());
    report(&world, "w", json!({"phase": "Up"})).await;
    world.delivers("app", "late").await;
}

fn claim(class: &str) -> Value {
    let resources = json!({"requests": {"storage": "1Gi"}});
    let spec = json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": resources});
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec})
}

fn class(name: &str, mode: &str) -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": "example.com/none",
        "volumeBindingMode": mode,
    })
}

#[tokio::test]
async fn a_claim_that_waits_for_its_first_pod_is_healthy_until_a_pod_asks_for_it() {
    let world = World::new().await;
    let name = world.unique("class");
    world.kube.apply(&class(&name, "Immediate")).await.unwrap();
    world.declare("app", &json!({"source": {"inline": claim(&name).to_string()}})).await;
    let on_claim = json!([{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "name": "data"}]);
    healthy_says(&world, "app", "Progressing", "not bound").await;
    world.declare("next", &json!({"source": {"inline": app("one")}, "dependsOn": on_claim})).await;
    assert_has(world.condition("next", "Applied", "DependencyNotReady").await, "not bound");

    world.kubectl(&format!("delete storageclass {name}")).await;
    world.kube.apply(&class(&name, "WaitForFirstConsumer")).await.unwrap();
    healthy_says(&world, "app", "Healthy", "will be bound when a pod uses it").await;
    assert_has(world.says(0, "tree app").await, "Healthy: the claim will be bound");
    world.delivers("next", "one").await;

    world.kubectl("annotate pvc data volume.kubernetes.io/selected-node=node").await;
    healthy_says(&world, "app", "Progressing", "not bound").await;
}

#[tokio::test]
async fn tree_names_the_pod_and_its_cause() {
    let world = World::new().await;
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web-1", "labels": {"app": "web"}},
        "spec": deployment("web")["spec"]["template"]["spec"],
    });
    world
        .create(
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}),
        )
        .await;
    world.declare("app", &json!({"source": {"inline": pod.to_string()}})).await;
    world.condition("app", "Healthy", "Progressing").await;
    let waiting =
        json!({"reason": "CreateContainerConfigError", "message": "secret \"db\" not found"});
    let container = json!({"name": "web", "image": "none", "imageID": "", "ready": false, "restartCount": 0, "state": {"waiting": waiting}});
    let status = json!({"status": {"containerStatuses": [container]}});
    world
        .kube
        .patch(&format!("{}/status", world.path("pods", "web-1")), "kubelet", &status)
        .await
        .unwrap();
    assert_has(world.says(0, "tree app").await, "\"db\" not found");
}

#[tokio::test]
async fn the_health_command_judges_files_with_no_cluster() {
    let folder = Scratch::new().unwrap();
    let write = |name: &str, text: String| {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let component = |current| {
        let spec =
            json!({"source": {"inline": "x"}, "health": {"rules": [rule("example.com", current)]}});
        let metadata = json!({"name": "app"});
        let it = json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": metadata, "spec": spec});
        write("component.yaml", manifest(&[it]))
    };
    let in_phase = |phase| {
        let mut widget = widget("example.com", "w");
        widget["status"] = json!({"phase": phase});
        widget
    };
    let items = ["Up", "Starting", "Broken"].map(in_phase);
    let list = manifest(&[json!({"apiVersion": "v1", "kind": "List", "items": items})]);

    let output =
        freshet(&["health", "-f", "-", "--component", &component(UP), "-o", "json"], &list).await;
    let objects: Vec<Value> = serde_json::from_str(&output.stdout).unwrap();
    let verdicts: Vec<_> = objects.iter().map(|it| it["health"].as_str().unwrap()).collect();
    assert_eq!((output.code, verdicts), (Some(1), vec!["Healthy", "Progressing", "Failed"]));

    let output = freshet(&["health", "-f", "-", "--component", &component("(")], &list).await;
    assert_eq!((output.code, &*output.stdout), (Some(2), ""));
    assert_has(output.stderr, "the health rule for Widget is invalid");
    assert_eq!(freshet(&["health", "-f", "-"], "").await.code, Some(2));

    let claim = write("objects/claim.yaml", manifest(&[claim("late")]));
    assert_eq!(freshet(&["health", "-f", &claim], "").await.code, Some(1));
    write("objects/more/class.json", class("late", "WaitForFirstConsumer").to_string());
    let objects = folder.path().join("objects");
    let output = freshet(&["health", "-f", objects.to_str().unwrap()], "").await;
    assert_eq!(output.code, Some(0), "{output:?}");
    assert_has(output.stdout, "PersistentVolumeClaim/data   Healthy: the claim will be bound");

    let widget = write("widget.yaml", manifest(&[widget("example.com", "w")]));
    assert_has(
        freshet(&["health", "-f", &widget], "").await.stdout,
        "Healthy: it has reported no status",
    );
    let crd = manifest(&[widget_crd("example.com", true)]);
    assert_has(
        freshet(&["health", "-f", &widget, "-f", "-"], crd).await.stdout,
        "Progressing: it has no status yet",
    );
}

//! `revision.policy: Approve`, and new bytes under an old version.

use serde_json::{Value, json};

use crate::support::{World, app, assert_has, condition, config_map, manifest, metric};

/// A Component `app` that needs approvals, with `one` applied.
pub async fn approving(world: &World) -> Value {
    let mut spec = world.http("/app", "1s");
    spec["revision"] = json!({"policy": "Approve"});
    world.origin.put("/app", app("one"));
    world.declare("app", &spec).await;
    assert_has(world.condition("app", "Applied", "AwaitingApproval").await, "would create 1");
    world.says(0, "approve app --wait").await;
    spec
}

pub async fn pending(world: &World, digest: &str) -> Value {
    let is_it = |component: &Value| component["status"]["pendingRevision"]["digest"] == digest;
    world.until(&world.component_path("app"), is_it).await
}

#[tokio::test]
async fn a_new_digest_waits_with_a_summary_while_the_approved_one_is_repaired() {
    let mut world = World::new().await;
    approving(&world).await;
    let audit = world.settle("app").await;
    let two =
        world.origin.put("/app", manifest(&[config_map("app", "two"), config_map("new", "x")]));
    let component = pending(&world, &two).await;
    let objects =
        ["~ ConfigMap NS/app", "+ ConfigMap NS/new"].map(|it| it.replace("NS", &world.namespace));
    assert_eq!(
        component["status"]["pendingRevision"],
        json!({"digest": two, "created": 1, "configured": 1, "deleted": 0, "hooks": 0, "objects": objects})
    );
    assert_eq!(condition(&component, "Ready")["status"], "True");
    world.trace_of_event("app", &format!("Normal AwaitingApproval: {}", &two[..19])).await;

    let quiet = world.settle("app").await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    let mut writes = quiet.entries().unwrap();
    writes.retain(|it| it.is_write() && it.resource != "components/status");
    assert!(writes.is_empty(), "{writes:?}");
    world.kubectl("delete configmap app").await;
    world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == "one").await;

    world.annotate("app", "freshet.dev/approve", &two).await;
    let component = world.applied("app", &two).await;
    assert!(
        component["status"]["pendingRevision"].is_null()
            && condition(&component, "UpToDate").is_null()
    );
}

#[tokio::test]
async fn an_approval_covers_one_digest_once() {
    let world = World::new().await;
    let mut spec = approving(&world).await;
    let two = world.origin.put("/app", app("two"));
    pending(&world, &two).await;
    let three = world.origin.put("/app", app("three"));
    pending(&world, &three).await;
    for (code, flag) in [(1, " --wait"), (0, "")] {
        assert_has(
            world.says(code, &format!("approve app {two}{flag}")).await,
            &format!("the revision that awaits approval is {}", &three[..19]),
        );
    }
    world.settle("app").await;
    assert_eq!(world.value("app").await, "one");
    world.says(0, &format!("approve app {} --wait", &three[..19])).await;
    assert_has(world.says(0, &format!("approve app {three} --wait")).await, "has already begun");
    assert_has(world.says(1, "approve app").await, "no revision of app awaits approval");

    // A pin needs none, nor does a change to the spec alone.
    spec["revision"]["pin"] = two.clone().into();
    world.declare("app", &spec).await;
    world.applied("app", &two).await;
    spec["revision"] = json!({"policy": "Approve"});
    spec["patches"] = json!([{"target": {}, "patch": "data: {more: x}"}]);
    world.declare("app", &spec).await;
    world
        .until(&world.path("configmaps", "app"), |map| {
            map["data"] == json!({"value": "two", "more": "x"})
        })
        .await;
    world.condition("app", "UpToDate", "AwaitingApproval").await;
    world.says(0, "approve app --wait").await;
    assert_eq!(world.value("app").await, "three");

    world.origin.put("/app", "a: [");
    world.condition("app", "Fetched", "InvalidSyntax").await;
}

#[tokio::test]
async fn new_bytes_under_an_exact_version_have_an_event_and_a_metric() {
    let mut world = World::new().await;
    let republished = async |world: &World, name: &str| {
        let series =
            format!("freshet_republished_total{{component=\"{}/{name}\"}}", world.namespace);
        let events = world
            .events(name, 1)
            .await
            .into_iter()
            .filter(|it| it.starts_with("Warning Republished"));
        (events.collect::<Vec<_>>(), metric(&world.stack.reconciler, &series).await)
    };
    let mut digests = Vec::new();
    for (name, path, value) in [
        ("app", "/v1.0.0/a", "1"),
        ("app", "/v1.1.0/a", "2"),
        ("app", "/v1.1.0/a", "3"),
        ("moving", "/main/a", "4"),
        ("moving", "/main/a", "5"),
    ] {
        digests.push(world.origin.put(path, manifest(&[config_map(name, value)])));
        world.declare(name, &world.http(path, "1s")).await;
        world.applied(name, digests.last().unwrap()).await;
    }
    let event = format!(
        "Warning Republished: v1.1.0 was republished with different content: the digest was {}, and is now {}",
        digests[1], digests[2]
    );
    assert_eq!(republished(&world, "app").await, (vec![event], Some(1.0)));
    assert_eq!(republished(&world, "moving").await, (vec![], Some(0.0)));

    world.stack.reconciler.process.kill();
    let unseen = world.origin.put("/v1.1.0/a", app("6"));
    world.stack.reconciler.restart().await.unwrap();
    world.applied("app", &unseen).await;
    assert_eq!(republished(&world, "app").await.0.len(), 2);
}

#[tokio::test]
async fn the_hooks_of_a_waiting_chart_are_counted_and_shown() {
    let world = World::new().await;
    approving(&world).await;
    let mut hook = config_map("migrate", "rm -rf");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-upgrade"});
    let files =
        [("templates/app.yaml", &*app("one")), ("templates/hook.yaml", &*manifest(&[hook]))];
    world.origin.put("/app", crate::helm::chart("1.0.0", &files));
    assert_has(world.condition("app", "UpToDate", "AwaitingApproval").await, "and run 1 hook");
    assert_has(
        world.says(0, "status app").await,
        &format!("! ConfigMap {}/migrate", world.namespace),
    );
    let shown = world.says(1, "diff app").await;
    assert!(
        shown.contains("migrate  (a hook that will run)") && shown.contains("value: rm -rf"),
        "{shown}"
    );
    world.says(0, "approve app --wait").await;
    world.says(0, "diff app").await;
}

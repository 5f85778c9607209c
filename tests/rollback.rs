//! `freshet rollback`, and `rollbackOnFailure`.

use freshet_testbed::{Origin, Reply};
use serde_json::{Value, json};

use crate::helm::chart;
use crate::support::{
    World, app, archive_source, assert_has, condition, config_map, deployment, manifest, noise,
};

fn history(component: &Value) -> Vec<String> {
    let entries = component["status"]["history"].as_array().unwrap().iter();
    entries
        .map(|it| format!("{} {} {}", it["revision"], it["cause"], it["outcome"]).replace('"', ""))
        .collect()
}

#[tokio::test]
async fn it_needs_neither_the_origin_nor_redis_and_sticks_until_the_source_changes() {
    let (mut world, first) = (World::new().await, noise(100_000));
    let one = world.install("app", "1s", app(&first)).await;
    assert_has(world.says(1, "rollback app").await, "no earlier revision");
    let bad = manifest(&[config_map("app", "two"), config_map("extra", "x")]);
    let two = world.origin.put("/app", bad.clone());
    world.applied("app", &two).await;
    world.origin.reply("/app", Reply::status(404));
    world.stack.redis.command(&["FLUSHALL"]).await.unwrap();
    world.stack.reconciler.restart().await.unwrap();

    assert_has(
        world.says(1, "rollback app --to 7").await,
        "has no revision 7; see freshet history",
    );
    assert_has(
        world.says(0, "rollback app --wait").await,
        &format!(" back to {}, as revision 3", &one[..19]),
    );
    assert!(
        world.value("app").await == first
            && !world.kube.exists(&world.path("configmaps", "extra")).await.unwrap()
    );

    let audit = world.settle("app").await;
    world.origin.put("/app", bad);
    // As a tool that owns the Component would: with no annotation, and with what names no revision.
    let mut spec = world.http("/app", "2s");
    spec["timeout"] = "9m".into();
    world.feed("replace", &world.component("app", &spec).to_string()).await;
    world.says(0, "suspend app").await;
    assert_has(world.says(1, "rollback app").await, "freshet resume");
    world.says(0, "resume app").await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    let component = world.applied("app", &one).await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    assert_eq!(
        [
            &component["status"]["rejectedRevision"]["digest"],
            &condition(&component, "UpToDate")["reason"]
        ],
        [&two, "RolledBack"]
    );
    assert_eq!(
        history(&component),
        ["3 Rollback Applied", "2 SourceChanged RolledBack", "1 Installed Applied"]
    );
    assert_has(world.says(1, "invalidate app --wait").await, "rolled back from");

    let component = world.applied("app", &world.origin.put("/app", app("three"))).await;
    assert!(component["status"]["rejectedRevision"].is_null());
    world.says(0, &format!("rollback app --to {two} --wait")).await;
    assert_eq!(world.value("app").await, "two");
    world.says(0, "approve app --wait").await;
    assert_eq!(world.value("app").await, "three");
}

#[tokio::test]
async fn a_revision_that_is_not_healthy_in_time_is_rolled_back_once() {
    let mut world = World::new().await;
    let mut spec = world.http("/app", "1s");
    (spec["timeout"], spec["revision"]) = ("2s".into(), json!({"rollbackOnFailure": true}));
    let one = world.origin.put("/app", app("one"));
    world.declare("app", &spec).await;
    world.condition("app", "Ready", "Ready").await;
    // One never becomes healthy, and the other cannot be written.
    for (index, bad) in [deployment("web"), config_map("Bad_Name", "x")].into_iter().enumerate() {
        let digest = world.origin.put("/app", manifest(&[config_map("app", "bad"), bad]));
        let is_back = |it: &Value| {
            it["status"]["rejectedRevision"]["digest"] == *digest
                && it["status"]["history"][0]["healthy"] == true
        };
        let component = world.until(&world.component_path("app"), is_back).await;
        assert_eq!(
            (history(&component).len(), &component["status"]["appliedRevision"]["digest"]),
            (3 + 2 * index, &json!(one))
        );
    }
    world.trace_of_event("app", "because the newer revision did not become healthy").await;
    let failed = world.says(1, "approve app --wait").await;
    assert!(failed.contains("rolled back") || failed.contains("Bad_Name"), "{failed}");
    let is_back = |it: &Value| history(it)[0] == "7 Rollback Applied";
    world.until(&world.component_path("app"), is_back).await;
    let audit = world.settle("app").await;
    world.stack.reconciler.restart().await.unwrap();
    world.origin.next_requests("/app", 4).await.unwrap();
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    assert_eq!(world.value("app").await, "one");
}

#[tokio::test]
async fn a_chart_runs_its_rollback_hooks_and_not_those_of_an_upgrade() {
    let (world, origin) = (World::new().await, Origin::start().await.unwrap());
    let packaged = |value: &str| {
        let hooks = ["pre-rollback", "post-rollback", "pre-upgrade"].map(|event| {
            let mut hook = config_map(event, value);
            hook["metadata"]["annotations"] = json!({"helm.sh/hook": event});
            hook
        });
        chart(
            "1.0.0",
            &[("templates/app.yaml", &app(value)), ("templates/hooks.yaml", &manifest(&hooks))],
        )
    };
    for value in ["one", "two"] {
        world.declare("app", &archive_source(&origin, packaged(value))).await;
        world.delivers("app", value).await;
    }
    world.says(0, "rollback app --wait").await;
    for (name, value) in
        [("app", "one"), ("pre-rollback", "one"), ("post-rollback", "one"), ("pre-upgrade", "two")]
    {
        assert_eq!(world.value(name).await, value);
    }
}

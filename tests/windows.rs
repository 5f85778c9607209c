//! `revision.windows`. The passing of time is tested in the crates `api` and `lifecycle`.

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use crate::support::{World, app, assert_has};

async fn declare(world: &World, windows: Value) {
    let mut spec = world.http("/app", "1s");
    spec["revision"] = json!({"windows": windows});
    world.declare("app", &spec).await;
}

/// A window that opens at the minute of `time`.
fn window(kind: &str, time: Timestamp, duration: &str) -> Value {
    let schedule = time.strftime("%-M %-H %-d %-m *").to_string();
    json!({"kind": kind, "schedule": schedule, "duration": duration})
}

#[tokio::test]
async fn a_revision_waits_while_repair_and_rollback_go_on_and_an_approval_lets_it_through() {
    let world = World::new().await;
    world.install("app", "1s", app("one")).await;
    let opening = Timestamp::now() + 3.hours();
    declare(&world, json!([window("Allow", opening, "1h")])).await;
    world.condition("app", "Ready", "Ready").await;
    world.origin.put("/app", app("two"));
    let until = opening.strftime("%Y-%m-%dT%H:%M:00Z").to_string();
    assert_has(world.condition("app", "UpToDate", "OutsideWindow").await, &until);
    assert_eq!(world.get("app").await["status"]["pendingRevision"]["heldUntil"], until);

    world.kube.delete(&world.path("configmaps", "app")).await.unwrap();
    world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == "one").await;
    let audit = world.settle("app").await;
    world.origin.next_requests("/app", 3).await.unwrap();
    assert_eq!(audit.requests().unwrap(), [""; 0]);

    world.says(0, "approve app --wait").await;
    assert_eq!(world.value("app").await, "two");
    world.origin.put("/app", app("three"));
    world.condition("app", "UpToDate", "OutsideWindow").await;
    world.says(0, "rollback app --wait").await;
    assert_eq!(world.value("app").await, "one");
}

#[tokio::test]
async fn a_revision_begins_when_the_deny_window_ends() {
    let world = World::new().await;
    world.origin.put("/app", app("one"));
    let now = Timestamp::now();
    let seconds = now.as_second() % 60 + 5;
    let always = json!({"kind": "Allow", "schedule": "* * * * *", "duration": "1h"});
    declare(&world, json!([always, window("Deny", now, &format!("{seconds}s"))])).await;
    let component = world.delivers("app", "one").await;
    let began: Timestamp =
        component["status"]["history"][0]["time"].as_str().unwrap().parse().unwrap();
    assert!(began.as_second() >= now.as_second() + 5, "{began}");
}

#[tokio::test]
async fn a_window_that_cannot_be_read_lets_nothing_begin() {
    let world = World::new().await;
    world.install("app", "1s", app("one")).await;
    let window =
        json!({"kind": "Deny", "schedule": "0 9 * * *", "duration": "1h", "timeZone": "Berlin"});
    declare(&world, json!([window])).await;
    assert_has(world.condition("app", "Fetched", "InvalidSpec").await, "windows[0].timeZone");
    world.origin.put("/app", app("two"));
    world.settle("app").await;
    assert_eq!(world.value("app").await, "one");
}

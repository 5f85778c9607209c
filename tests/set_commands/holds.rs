//! `status`, `approve` and `--wait` for a revision that awaits promotion or a window.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{condition, create, digest, set_status, squeezed};
use crate::support::{World, app, assert_has};

/// A Component with a window, whose revision `b` is held for `reason` for another `hours`. Returns its
/// path.
async fn held(world: &World, name: &str, revision: Value, reason: &str, hours: i64) -> String {
    let mut spec = world.http("/app", "1m");
    spec["revision"] = revision;
    spec["revision"]["windows"] =
        json!([{"kind": "Allow", "schedule": "0 9 * * 1", "duration": "1h"}]);
    let mut component = world.component(name, &spec);
    component["metadata"]["labels"].take();
    let until = format!("{:.0}", Timestamp::now() + SignedDuration::from_hours(hours));
    let mut pending = json!({"digest": digest('b'), "created": 0, "configured": 1, "deleted": 0});
    if reason == "OutsideWindow" {
        pending["heldUntil"] = until.into();
    }
    let status = json!({
        "availableRevision": {"digest": digest('b')},
        "pendingRevision": pending,
        "conditions": [condition("UpToDate", "False", reason, "it is held")],
    });
    create(world, component, status).await
}

/// The words of the approval, without the time at its end.
async fn approval(world: &World, name: &str) -> Option<String> {
    let token = &world.get(name).await["metadata"]["annotations"]["freshet.dev/approve"];
    Some(token.as_str()?.rsplit_once(' ').unwrap().0.into())
}

#[tokio::test]
async fn an_approval_passes_a_window_unless_it_is_told_not_to() {
    let world = World::new().await;
    let in_window = Some(format!("{} in-window", digest('b')));
    for (name, revision) in [("plain", json!({})), ("pinned", json!({"pin": digest('b')}))] {
        held(&world, name, revision, "OutsideWindow", 100).await;
        let status = squeezed(&world.says(0, &format!("status {name}")).await);
        assert_has(&status, "Z, in 4d\n");
        assert_has(&status, &format!("outside the windows: freshet approve {name}"));
        assert_has(world.says(0, &format!("approve {name}")).await, "through the closed window");
        assert_eq!(approval(&world, name).await, Some(digest('b')));
    }
    let said = world.says(3, "approve plain --in-window --wait").await;
    assert_has(&said, "still waits for the window that opens at");
    assert_has(&said, "it is held.\nTo apply it now: freshet approve plain");
    assert_eq!(approval(&world, "plain").await, in_window);

    held(&world, "reviewed", json!({"policy": "Approve"}), "AwaitingApproval", 0).await;
    assert_has(world.says(0, "approve reviewed").await, "even if no window is open");
    assert_has(world.says(0, "approve reviewed --in-window").await, "only within a window");
    assert_eq!(approval(&world, "reviewed").await, in_window);
}

#[tokio::test]
async fn an_approval_never_skips_promotion() {
    let world = World::new().await;
    let mut revision = json!({"follow": {"component": "staging", "healthyFor": "30m"}});
    let path = held(&world, "plain", revision.clone(), "AwaitingPromotion", 0).await;
    assert_has(world.says(1, "approve plain").await, "an approval does not skip: it is held");
    assert_eq!(approval(&world, "plain").await, None);

    let since = format!("{:.0}", Timestamp::now() - SignedDuration::from_hours(5));
    let candidates = json!([{"digest": digest('a'), "earned": true}, {"digest": digest('b'), "healthySince": since}]);
    set_status(&world, &path, &json!({"candidates": candidates})).await;
    let (status, home) = (squeezed(&world.says(0, "status plain").await), &world.namespace);
    assert_has(
        &status,
        &format!("Follows {home}/staging, once a revision is healthy there for 30m\n"),
    );
    assert_has(&status, "Candidates sha256:aaaaaaaaaaaa: has earned promotion\n");
    assert_has(&status, "sha256:bbbbbbbbbbbb: healthy for 5h\n");
    assert!(status.ends_with(&format!("freshet status staging -n {home}\n")), "{status}");

    revision["policy"] = "Approve".into();
    held(&world, "reviewed", revision, "AwaitingPromotion", 0).await;
    assert_has(world.says(0, "approve reviewed").await, "still awaits promotion");
    assert_eq!(approval(&world, "reviewed").await, Some(format!("{} in-window", digest('b'))));
}

#[tokio::test]
async fn a_wait_goes_on_through_promotion_and_through_a_window_that_opens_in_time() {
    let world = World::new().await;
    for (name, reason) in [("follower", "AwaitingPromotion"), ("soon", "OutsideWindow")] {
        let path = held(&world, name, json!({"policy": "Approve"}), reason, 1).await;
        let scratch = freshet_testbed::Scratch::new().unwrap();
        let command = world.command(&format!("approve {name} --in-window --wait --timeout 2h"));
        let mut waiting = freshet_testbed::Process::start(&scratch, name, command).unwrap();
        crate::support::eventually("the step", async || waiting.log().contains("it is held")).await;
        let entry = json!({
            "revision": 1, "digest": digest('b'), "time": "2026-01-01T00:00:00Z", "cause": "SourceChanged",
            "outcome": "Applied", "created": 0, "configured": 1, "deleted": 0,
        });
        let status = json!({
            "pendingRevision": null,
            "appliedRevision": {"digest": digest('b')},
            "history": [entry],
            "conditions": [condition("Ready", "True", "Ready", "")],
        });
        set_status(&world, &path, &status).await;
        assert!(waiting.ended().await.unwrap().success(), "{}", waiting.log());
    }
}

/// Here a reconciler writes the status.
#[tokio::test]
async fn a_pipeline_stops_at_a_closed_window_and_an_approval_lets_it_through() {
    let world = World::new().await;
    world.install("app", "1h", app("1")).await;
    let mut spec = world.http("/app", "1h");
    spec["revision"] =
        json!({"windows": [{"kind": "Deny", "schedule": "0 * * * *", "duration": "2h"}]});
    world.declare("app", &spec).await;
    for (value, is_pinned) in [("2", false), ("3", true)] {
        let digest = world.origin.put("/app", app(value));
        assert_has(
            world.says(3, "invalidate app --wait").await,
            "To apply it now: freshet approve app",
        );
        if is_pinned {
            spec["revision"]["pin"] = digest.into();
            world.declare("app", &spec).await;
            world.condition("app", "UpToDate", "OutsideWindow").await;
        }
        world.says(3, "approve app --in-window --wait").await;
        assert_ne!(world.value("app").await, value);
        assert_has(world.says(0, "approve app --wait").await, "through the closed window");
        assert_eq!(world.value("app").await, value);
    }
}

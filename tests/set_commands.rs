//! The commands, for ComponentSets and for the holds of promotion and windows.
//!
//! Most objects here lack the label of their world. So no reconciler takes them, and the test writes
//! their statuses itself.

mod holds;
mod rendering;

use freshet_testbed::Kube;
use serde_json::{Value, json};

use crate::support::{BINARY, Flags, World, assert_has, new_plane};

fn digest(digit: char) -> String {
    format!("sha256:{}", digit.to_string().repeat(64))
}

fn condition(kind: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({
        "type": kind, "status": status, "reason": reason, "message": message,
        "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
    })
}

fn set(name: &str, for_each: &Value, spec: &Value) -> Value {
    json!({
        "apiVersion": "freshet.dev/v1alpha1",
        "kind": "ComponentSet",
        "metadata": {"name": name},
        "spec": {"forEach": for_each, "template": {"spec": spec}},
    })
}

fn inline() -> Value {
    json!({"source": {"inline": "# nothing"}})
}

/// Returns the object's path.
async fn create(world: &World, object: Value, mut status: Value) -> String {
    let path = Kube::path_of(&world.create(object).await).unwrap();
    status["observedGeneration"] = 1.into();
    set_status(world, &path, &status).await;
    path
}

async fn set_status(world: &World, path: &str, status: &Value) {
    world.kube.patch(&format!("{path}/status"), "test", &json!({"status": status})).await.unwrap();
}

/// The set `fleet`, stopped at its first wave. Returns its path.
async fn stopped_fleet(world: &World) -> String {
    for (name, wave, ready) in [("a", 1, true), ("b", 1, false), ("c", 2, true), ("old", 2, true)] {
        let mut member = world.component(&format!("fleet-{name}"), &inline());
        member["metadata"]["labels"] =
            json!({"freshet.dev/set": "fleet", "freshet.dev/set-wave": wave.to_string()});
        let (value, word) = if ready { ("True", "Ready") } else { ("False", "Unhealthy") };
        let conditions = [condition("Ready", value, word, "")];
        create(world, member, json!({"summary": word, "conditions": conditions})).await;
    }
    let status = json!({
        "summary": "stopped",
        "conditions": [condition("Ready", "False", "WaveFailed", "wave 1 has failed")],
        "waves": [
            {"state": "Failed", "members": 2, "updated": 2, "ready": 1, "message": "fleet-b \u{1b}[2J"},
            {"state": "Waiting", "members": 1, "updated": 0, "ready": 1},
        ],
        "leftOver": ["fleet-old"],
        "heldPrune": {"id": "abc", "objects": 1},
    });
    create(world, set("fleet", &json!({"list": []}), &inline()), status).await
}

/// `text` with one space between its words.
fn squeezed(text: &str) -> String {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

#[tokio::test]
async fn status_shows_a_fleet_by_wave() {
    let world = World::new().await;
    let home = &world.namespace;
    let before = world.says(0, "status -o json").await;
    assert!(!before.contains("componentSets"), "{before}");
    stopped_fleet(&world).await;

    let expected = format!(
        "Set {home}/fleet\nReady False: wave 1 has failed\nReason WaveFailed\n\n\
         Wave 1 Failed: 2 of 2 updated, 1 ready\nfleet-b \\u{{1b}}[2J\n\
         fleet-b False - Unhealthy\nfleet-a True - Ready\n\n\
         Wave 2 Waiting: 0 of 1 updated, 1 ready\nfleet-c True - Ready\n\n\
         Left over fleet-old\nDeletions the deletion of 1 member awaits approval\n\
         Next freshet status fleet-b -n {home}\nfreshet approve componentset:fleet -n {home} --prune abc\n"
    );
    assert_eq!(squeezed(&world.says(0, "status fleet").await), expected);

    let table = squeezed(&world.says(0, "status").await);
    assert!(table.starts_with("NAME READY REVISION OBJECTS STATUS\nfleet-a True"), "{table}");
    let rows = "\n\nSET WAVE STATE UPDATED READY MEMBERS STATUS\nfleet all WaveFailed 2/3 2/3 - stopped\n\
        fleet 1 Failed 2/2 1/2 fleet-b,fleet-a fleet-b \\u{1b}[2J\nfleet 2 Waiting 0/1 1/1 fleet-c -\n\
        fleet - LeftOver - - fleet-old the deletion of 1 member awaits approval\n";
    assert!(table.ends_with(rows), "{table}");
    assert_has(squeezed(&world.says(0, "status -A").await), &format!("\n{home} fleet 2 Waiting"));

    let one: Value = serde_json::from_str(&world.says(0, "status fleet -o json").await).unwrap();
    assert_eq!((&one["ready"], &one["heldPrune"]["id"]), (&json!("False"), &json!("abc")));
    assert_eq!(one["waves"][0]["members"][0]["name"], "fleet-b");
    let list: Value = serde_json::from_str(&world.says(0, "status -o json").await).unwrap();
    assert_eq!(list["componentSets"], json!([one]));
    assert!(list["items"].as_array().unwrap().iter().all(|it| it["kind"] == "Component"));
    assert_has(world.says(0, "status fleet-c").await, "ComponentSet fleet, in wave 2");
    assert_has(world.says(1, "tree fleet").await, "fleet is a ComponentSet");
}

#[tokio::test]
async fn a_set_is_suspended_and_resumed_and_its_deletions_are_approved() {
    let world = World::new().await;
    let path = stopped_fleet(&world).await;
    let field =
        async |pointer: &str| world.kube.get(&path).await.unwrap().pointer(pointer).cloned();
    let approval = "/metadata/annotations/freshet.dev~1approve-prune";

    assert_has(world.says(1, "approve fleet --prune xyz").await, "have the id abc");
    assert_has(world.says(0, "suspend fleet").await, "no member is created, changed or deleted");
    assert_eq!(field("/spec/suspend").await, Some(true.into()));
    assert_has(world.says(1, "approve fleet --prune").await, "freshet resume componentset:fleet");
    assert_eq!(field(approval).await, None);

    // A Component of the same name comes first.
    create(&world, json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": {"name": "fleet"}, "spec": inline()}), json!({})).await;
    assert_has(world.says(0, "resume fleet").await, "is not suspended");
    assert_has(world.says(0, "resume componentset:fleet").await, "resumed");
    assert_eq!(field("/spec/suspend").await, None);
    assert_has(world.says(0, "approve componentset:fleet --prune abc").await, "of 1 member\n");
    assert_eq!(field(approval).await, Some("abc".into()));
    assert_has(world.says(1, "status componentset:other").await, "has no ComponentSet other");

    let said = world.says(0, "suspend --all").await;
    assert_eq!(said.matches("which owns the fields of its template").count(), 1, "{said}");
    assert_eq!(field("/spec/suspend").await, None);
}

#[tokio::test]
async fn commands_work_without_the_newer_kinds_and_check_names_those() {
    let plane = new_plane().await;
    let mut world = World::on(&plane, Flags::default()).await;
    stopped_fleet(&world).await;
    assert_has(world.says(0, "check").await, "/fleet: wave 1 has failed");

    for words in [
        "create serviceaccount reader".into(),
        "create role reader --verb=get,list --resource=components".into(),
        format!(
            "create rolebinding reader --role=reader --serviceaccount={}:reader",
            world.namespace
        ),
    ] {
        world.kubectl(&words).await;
    }
    let token = world.kubectl("create token reader").await;
    let reader = plane.kubeconfig_for("reader", token.trim()).unwrap();
    let as_reader = |words: &str| format!("{words} --kubeconfig {}", reader.display());
    crate::support::eventually("the Role", async || {
        world.freshet(&as_reader("status"), "").await.code == Some(0)
    })
    .await;
    let forbidden = world.says(0, &as_reader("status")).await;
    assert!(forbidden.contains("fleet-a") && !forbidden.contains("WAVE"), "{forbidden}");
    assert_has(world.says(1, &as_reader("status fleet")).await, "has no Component fleet");
    assert_has(world.says(1, &as_reader("status componentset:fleet")).await, "forbidden");

    world.kubectl("delete crd componentsets.freshet.dev notifiers.freshet.dev").await;
    assert_eq!(world.says(0, "status").await, forbidden);
    assert_has(world.says(1, "status fleet").await, "has no Component fleet");
    let said = world.says(0, "check").await;
    for name in ["componentsets", "notifiers"] {
        assert_has(&said, &format!("the CRD {name}.freshet.dev is not installed"));
    }

    // `freshet run` installs them again, and takes a file that has no Component.
    world.stack.reconciler.process.kill();
    let scratch = freshet_testbed::Scratch::new().unwrap();
    let notifier = json!({
        "apiVersion": "freshet.dev/v1alpha1", "kind": "Notifier", "metadata": {"name": "team"},
        "spec": {"webhook": {"url": world.origin.url("/hook")}},
    });
    let objects = [set("new", &json!({"list": [{"name": "eu"}]}), &inline()), notifier];
    let mut command = std::process::Command::new(BINARY);
    command.arg("run").arg("--data-dir").arg(scratch.path().join("data")).arg("-f");
    command.arg(scratch.write("all.yaml", crate::support::manifest(&objects)).unwrap());
    command.env("KUBECONFIG", plane.new_user().unwrap().kubeconfig);
    let mut run = freshet_testbed::Service::start("run", command).unwrap();
    run.wait_ready().await.unwrap();
    for name in ["componentsets/new", "notifiers/team"] {
        let path = format!("/apis/freshet.dev/v1alpha1/namespaces/freshet-system/{name}");
        assert!(world.kube.exists(&path).await.unwrap(), "{name}");
    }
}

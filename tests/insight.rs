//! `freshet status`, `tree`, `history` and `pause`, and the habits that all commands share.

use freshet_testbed::{Process, Reply, Scratch};
use serde_json::Value;

use crate::support::{
    World, app, assert_has, config_map, deployment, eventually, freshet, manifest,
};
use crate::waiting::on_terminal;

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn status_and_tree_say_why_it_is_not_ready_and_how_fresh_it_is() {
    let mut world = World::new().await;
    let namespace = world.namespace.clone();
    assert_has(world.says(0, "status").await, "has no Components; use -A");
    let digest =
        world.install("app", "1s", manifest(&[config_map("app", "x"), deployment("web")])).await;
    world.condition("app", "Healthy", "Progressing").await;
    assert_has(
        words(&world.says(0, "status").await),
        &format!("NAME READY REVISION OBJECTS STATUS app False {} 2", &digest[..19]),
    );
    assert_has(words(&world.says(0, "status -A").await), &format!("{namespace} app False"));
    let detail = words(&world.says(0, "status app").await);
    for part in [
        format!("is waiting for Deployment {namespace}/web"),
        "Reason Progressing, in the condition Healthy".into(),
        "last checked".into(),
        format!("Next freshet tree app -n {namespace}"),
    ] {
        assert_has(&detail, &part);
    }
    assert!(!detail.contains("not known"), "{detail}");
    let tree = world.says(0, "tree app").await;
    assert_has(
        words(&tree),
        &format!(
            "{namespace}/app 1 of 2 healthy └── {namespace} ├── ConfigMap/app Healthy └── Deployment/web Progressing: "
        ),
    );
    let leaves: Value = serde_json::from_str(&world.says(0, "tree app -o json").await).unwrap();
    assert_eq!(leaves[1]["health"], "Progressing");
    assert_has(world.says(0, "status app -o yaml").await, "kind: Component");

    world.origin.reply("/app", Reply::status(404));
    world.condition("app", "Fetched", "NotFound").await;
    world.stack.cache.process.kill();
    assert_has(words(&world.says(0, "status app").await), "Fresh no, failing for ");
    assert_has(world.says(1, "status default/app").await, "does; pass -n ");
    assert_has(world.says(1, "status --context elsewhere").await, "elsewhere");
    assert_has(world.says(1, "status --kubeconfig /no/such").await, "/no/such");
    assert_has(world.says(0, "suspend app -o json").await, "\"suspended\": [");
}

#[tokio::test]
async fn status_names_the_reason_of_an_object_and_a_deletion_that_waits() {
    let mut world = World::new().await;
    world.origin.put("/app", manifest(&[config_map("Invalid", "x")]));
    let mut spec = world.http("/app", "1h");
    spec["deletionPolicy"] = "Delete".into();
    world.declare("app", &spec).await;
    world.condition("app", "Applied", "ApplyFailed").await;
    let detail = words(&world.says(0, "status app").await);
    assert_has(&detail, "/Invalid (Invalid): ");
    assert_has(&detail, "Reason ApplyFailed, in the condition Applied");

    world.stack.reconciler.process.kill();
    world.kubectl("delete component app --wait=false").await;
    let detail = words(&world.says(0, "status app").await);
    assert_has(&detail, "/app Deleting for ");
    assert_has(&detail, ", waiting for freshet.dev/");
}

#[tokio::test]
async fn watch_and_history_follow_each_revision() {
    let (world, scratch) = (World::new().await, Scratch::new().unwrap());
    let one = world.install("app", "1s", manifest(&[config_map("old", "x")])).await;
    let watching = Process::start(&scratch, "watch", world.command("status --watch")).unwrap();
    eventually("the first table", async || watching.log().contains(&one[..19])).await;
    let two = world.origin.put("/app", app("two"));
    eventually("the second", async || {
        words(&watching.log()).contains(&format!("app True {}", &two[..19]))
    })
    .await;

    let history = words(&world.says(0, "history app").await);
    let trace = world.get("app").await["status"]["history"][0]["traceId"].take();
    assert_has(
        &history,
        &format!("REVISION DIGEST VERSION AGE CAUSE OBJECTS OUTCOME TRACE 2 {} - ", &two[..19]),
    );
    assert_has(
        &history,
        &format!("SourceChanged +1 ~0 -1 Healthy {} 1 {}", trace.as_str().unwrap(), &one[..19]),
    );
    let entries: Value = serde_json::from_str(&world.says(0, "history app -o json").await).unwrap();
    assert_eq!(entries[1]["digest"], one);
}

#[tokio::test]
async fn the_pause_that_a_repair_names_keeps_a_hand_patch_and_is_shown() {
    let world = World::new().await;
    world.install("app", "1h", manifest(&[config_map("app", "one"), deployment("web")])).await;
    world.kubectl("set image deploy/web web=by-hand").await;
    world.trace_of_event("app", "Repaired").await;
    let events = world.events("app", 1).await.concat();
    let named = events.split_once("first run: freshet ").unwrap().1.split(" -n ").next().unwrap();
    assert_eq!(named, "pause deployment.apps/web");
    assert_has(world.says(0, &format!("{named} --for 1h")).await, "is paused until");
    world.says(0, "pause cm app --for 2h").await;
    let paused = |count: usize| {
        move |it: &Value| it["status"]["paused"].as_array().map_or(0, Vec::len) == count
    };
    assert_has(
        world.until(&world.component_path("app"), paused(2)).await["status"]["summary"].to_string(),
        "; 2 paused",
    );
    assert_has(
        words(&world.says(0, "status app").await),
        &format!("Paused Deployment {}/web, for another ", world.namespace),
    );

    world.settle("app").await;
    world.condition("app", "Drifted", "InSync").await;
    world.kubectl(r#"patch configmap app -p {"data":{"value":"by-hand"}}"#).await;
    world.condition("app", "Drifted", "Paused").await;
    assert_eq!(world.value("app").await, "by-hand");
    world.says(0, "pause configmaps/app --end").await;
    world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == "one").await;
    world.says(0, "pause deploy/web --for 1s").await;
    world.until(&world.component_path("app"), paused(0)).await;

    world.create(config_map("theirs", "x")).await;
    for (object, words) in [
        ("cm/theirs", "no Component manages"),
        ("cm/none", "cm/none does not exist"),
        ("thing/a", "no kind thing"),
        ("app", "freshet suspend"),
    ] {
        assert_has(world.says(1, &format!("pause {object} --for 1h")).await, words);
    }
}

#[tokio::test]
async fn held_deletions_are_approved_by_the_command_that_status_names() {
    let world = World::new().await;
    let many: Vec<_> = (0..8).map(|index| config_map(&format!("map{index}"), "x")).collect();
    world.install("app", "1s", manifest(&many)).await;
    world.origin.put("/app", manifest(&many[..1]));
    assert_has(world.says(0, "invalidate app --wait").await, "7 deletions await");
    assert_has(world.says(1, "approve app --prune other").await, "have the id");
    let status = world.says(0, "status app").await;
    let id = status.split_once("--prune ").unwrap().1.trim();
    world.says(0, &format!("approve app --prune {id}")).await;
    world.gone(&world.path("configmaps", "map7")).await;
}

#[tokio::test]
async fn colour_is_for_a_terminal_unless_no_color_is_set() {
    let world = World::new().await;
    world.install("app", "1h", app("one")).await;
    for (no_color, is_coloured) in [("", true), ("1", false)] {
        let mut command = on_terminal(&world.command("history app"));
        command.env("NO_COLOR", no_color);
        let printed = freshet_testbed::run(command, "").await.unwrap().success().unwrap();
        assert_eq!(printed.contains('\x1b'), is_coloured, "{printed}");
    }
}

#[tokio::test]
async fn bash_completes_commands_and_each_of_peoples_has_an_example() {
    let script = freshet(&["completions", "bash"], "").await.success().unwrap();
    let complete = "COMP_WORDS=(freshet roll); COMP_CWORD=1; _freshet freshet roll freshet; echo \"${COMPREPLY[@]}\"";
    let completed =
        freshet_testbed::run(std::process::Command::new("bash"), format!("{script}\n{complete}"))
            .await;
    assert_eq!(completed.unwrap().success().unwrap(), "rollback\n");
    for command in "status tree diff history create invalidate approve rollback pause suspend resume check import takeover".split(' ') {
        let help = freshet(&[command, "--help"], "").await.success().unwrap();
        assert!(help.contains(&format!("\n  freshet {command}")) && help.contains("--context"), "{help}");
    }
}

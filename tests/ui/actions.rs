//! The actions that the browser's test leaves out. Each says what it does, and its command does the same.

use freshet_testbed::{Ui, UiPage};
use serde_json::json;

use super::{approved_by_hand, offer, page_of, start};
use crate::helm_hooks::{end, job};
use crate::support::{World, app, assert_has, config_map, eventually, manifest};

/// The page that the link with `parts` on the page at `path` leads to.
async fn follow(ui: &Ui, path: &str, words: &str, parts: &[&str]) -> UiPage {
    ui.get(&ui.shows(path, words).await.unwrap().link(parts).unwrap()).await.unwrap()
}

/// Runs the command that `review` shows, as a shell would read it.
async fn run_command_of(world: &World, review: &UiPage) {
    let shown = review.after(r#"tabindex="0"><code>freshet "#, "</code>").unwrap();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &format!("\"$0\" {shown}"), crate::support::BINARY]);
    shell.env("KUBECONFIG", world.kube.kubeconfig());
    freshet_testbed::run(shell, "").await.unwrap().success().unwrap();
}

#[tokio::test]
async fn held_deletions_are_shown_in_full_and_only_those_are_approved() {
    let world = World::new().await;
    let mut maps: Vec<_> =
        (0..14).map(|number| config_map(&format!("map-{number}"), "x")).collect();
    // This one leaves the source too, and is not deleted.
    maps.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": world.unique("kept")}}));
    world.install("app", "1h", manifest(&maps)).await;
    let hold = async |kept: usize| {
        world.origin.put("/app", manifest(&maps[..kept]));
        world.refresh("app").await;
        world
            .until(&world.component_path("app"), |it| {
                it["status"]["heldPrune"]["objects"] == 14 - kept
            })
            .await;
    };
    hold(2).await;
    let (ui, page) = (start(&world, "").await, page_of(&world, "app"));
    let review = follow(&ui, &page, "Review the deletions", &["approve-deletions"]).await;
    assert_eq!(review.text().matches("- Delete ").count(), 12, "{}", review.text());

    hold(1).await;
    assert_eq!(ui.confirm(&review).await.unwrap().status, 409);
    assert!(
        world.get("app").await["metadata"]["annotations"]["freshet.dev/approve-prune"].is_null()
    );
    let review = follow(&ui, &page, "Review the deletions", &["approve-deletions"]).await;
    assert_has(review.text(), " --prune ");
    assert_has(ui.confirm(&review).await.unwrap().text(), "Approved 13 deletions.");
    world.gone(&world.path("configmaps", "map-1")).await;
}

#[tokio::test]
async fn invalidate_suspend_and_pause_do_what_they_say() {
    let world = World::new().await;
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "a b;&$(c)"}});
    let release = |value| manifest(&[config_map("app", value), role.clone()]);
    world.install("app", "1h", release("one")).await;
    let (ui, page) = (start(&world, "").await, page_of(&world, "app"));

    let digest = world.origin.put("/app", release("two"));
    let review = follow(&ui, &page, "Invalidate", &["/invalidate"]).await;
    assert_has(
        ui.confirm(&review).await.unwrap().text(),
        &format!("new content: {}", &digest[..19]),
    );
    world.delivers("app", "two").await;
    world.origin.put("/app", release("three"));
    run_command_of(&world, &review).await;
    world.delivers("app", "three").await;

    let object = ui.shows(&page, "a b;&$(c)").await.unwrap().link(&["kind=Role"]).unwrap();
    let review = follow(&ui, &object, "Pause", &["/pause"]).await;
    assert_has(review.text(), "For 1h, Freshet will not apply, repair or prune Role a b;&$(c)");
    run_command_of(&world, &review).await;
    let review = follow(&ui, &object, "The pause ends in ", &["/end-pause"]).await;
    assert_has(ui.confirm(&review).await.unwrap().text(), "is no longer paused");
    let review = follow(&ui, &object, "A pause lets", &["/pause"]).await;
    assert_has(ui.confirm(&review).await.unwrap().text(), "is paused until");
    world.status_has("app", "\"paused\"").await;

    let review = follow(&ui, &page, "Suspend", &["/suspend"]).await;
    run_command_of(&world, &review).await;
    assert_has(ui.get(&format!("{page}/actions/rollback")).await.unwrap().text(), "is suspended");
    let review = follow(&ui, &page, "Resume", &["/resume"]).await;
    assert_has(ui.confirm(&review).await.unwrap().text(), "Resumed.");
    assert!(world.get("app").await["spec"]["suspend"].is_null());
}

#[tokio::test]
async fn a_revision_that_no_longer_waits_is_not_approved_in_advance() {
    let world = World::new().await;
    world.origin.put("/app", app("one"));
    world.declare("app", &approved_by_hand(&world, "/app")).await;
    world.condition("app", "UpToDate", "AwaitingApproval").await;
    let (ui, page) = (start(&world, "").await, page_of(&world, "app"));
    let review = follow(&ui, &page, "Review and approve", &["/approve"]).await;
    assert_has(review.text(), "+ Create ConfigMap");
    run_command_of(&world, &review).await;
    world.delivers("app", "one").await;

    offer(&world, "app", "/app", app("two")).await;
    let review = follow(&ui, &page, "Review and approve", &["/approve"]).await;
    world.origin.put("/app", app("one"));
    world.refresh("app").await;
    world.until(&world.component_path("app"), |it| it["status"]["pendingRevision"].is_null()).await;
    let annotations = world.get("app").await["metadata"]["annotations"].take();
    assert_eq!(ui.confirm(&review).await.unwrap().status, 409);
    assert_eq!(world.get("app").await["metadata"]["annotations"], annotations);
}

#[tokio::test]
async fn an_approval_is_refused_if_the_values_have_changed() {
    let world = World::new().await;
    world.secret("variables", &json!({"NAME": "first"})).await;
    world.origin.put("/app", app("${NAME}"));
    let mut spec = approved_by_hand(&world, "/app");
    spec["variables"] = json!({"from": [{"secretRef": {"name": "variables"}}]});
    world.declare("app", &spec).await;
    world.condition("app", "UpToDate", "AwaitingApproval").await;
    let (ui, page) = (start(&world, "").await, page_of(&world, "app"));
    let review = follow(&ui, &page, "Review and approve", &["/approve"]).await;

    world.secret("variables", &json!({"NAME": "second"})).await;
    let seal = |page: &UiPage| page.after(r#"name="seen" value=""#, "\"");
    let again = async || follow(&ui, &page, "Review and approve", &["/approve"]).await;
    eventually("the new values", async || seal(&again().await) != seal(&review)).await;
    assert_eq!(ui.confirm(&review).await.unwrap().status, 409);
    assert_has(ui.confirm(&again().await).await.unwrap().text(), "Approved sha256:");
    world.delivers("app", "second").await;
}

#[tokio::test]
async fn a_failed_hook_can_be_read_and_run_again() {
    let world = World::new().await;
    world.secret("variables", &json!({"KEY": "swordfish"})).await;
    let mut migrate = job("migrate");
    migrate["metadata"]["annotations"] = json!({"argocd.argoproj.io/hook": "PreSync"});
    migrate["spec"]["template"]["spec"]["containers"][0]["args"] = json!(["--key=${KEY}"]);
    world.origin.put("/app", manifest(&[config_map("app", "one"), migrate]));
    let mut spec = world.http("/app", "1h");
    spec["variables"] = json!({"from": [{"secretRef": {"name": "variables"}}]});
    world.declare("app", &spec).await;
    end(&world, "migrate", false).await;
    world.condition("app", "Ready", "HookFailed").await;

    // No revision has begun, so the record does not have the value that must be masked.
    let (ui, page) = (start(&world, "").await, page_of(&world, "app"));
    let hook = follow(&ui, &page, "Hooks ✕ Job migrate", &["kind=Job"]).await.text();
    assert!(hook.contains("--key=***") && !hook.contains("swordfish"), "{hook}");

    let review = follow(&ui, &page, "Run the hook again", &["/retry"]).await;
    assert_has(review.text(), "kubectl annotate --overwrite component app");
    ui.confirm(&review).await.unwrap();
    end(&world, "migrate", true).await;
    world.delivers("app", "one").await;
}

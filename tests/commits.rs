//! The commands, for a Component that reads one folder of a repository, and has includes.

use freshet_testbed::{Origin, Repository};
use serde_json::{Value, json};

use crate::git::served;
use crate::support::{World, app, assert_has, config_map, manifest};

struct Fleet {
    world: World,
    repository: Repository,
    /// Serves the repository for as long as it lives.
    origin: Origin,
}

impl Fleet {
    async fn new() -> Self {
        let (repository, origin, keys) = served().await;
        let world = World::new().await;
        world.secret("login", &keys).await;
        Self { world, repository, origin }
    }

    fn spec(&self) -> Value {
        let git = json!({"url": self.origin.url("/app.git"), "ref": "main"});
        json!({"source": {"git": git, "secretRef": {"name": "login"}, "interval": "1h"}, "path": "app"})
    }

    async fn commit(&self, files: &[(&str, &str)]) -> String {
        self.repository.commit(files).await.unwrap()
    }

    /// The status, once its `field` has this commit.
    async fn shows(&self, field: &str, commit: &str) -> Value {
        self.world.invalidate("app").await;
        let path = self.world.component_path("app");
        self.world.until(&path, |it| it["status"][field]["commit"]["id"] == commit).await["status"]
            .take()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[tokio::test]
async fn status_and_history_show_the_commit_and_no_control_character() {
    let fleet = Fleet::new().await;
    let world = &fleet.world;
    fleet.commit(&[("app/app.yaml", &app("one")), ("app/renovate.json", "{\"a\": 1}")]).await;
    fleet.repository.git("commit --amend --message=Scale\u{1b}[2J\u{9b}2Jup").await.unwrap();
    let commit = fleet.repository.git("rev-parse HEAD").await.unwrap();
    world.declare("app", &fleet.spec()).await;
    let status = world.delivers("app", "one").await["status"].take();

    for command in
        ["status", "status app", "history app", "history app -o json", "history app -o yaml"]
    {
        let shown = world.says(0, command).await;
        assert_has(&shown, &commit[..12]);
        assert!(!shown.contains(['\u{1b}', '\u{9b}']), "{command}: {shown:?}");
    }
    let history = world.says(0, "history app").await;
    assert_has(&history, "AUTHOR   SUBJECT\n");
    assert_has(&history, "test     Scale");
    let detail = world.says(0, "status app").await;
    assert_has(
        &detail,
        &format!("Content     {}", &text(&status["appliedRevision"]["contentDigest"])[..19]),
    );
    assert_has(&detail, "Skipped     app/renovate.json");
}

#[tokio::test]
async fn approve_rollback_and_diff_take_either_digest_across_unrelated_commits() {
    let fleet = Fleet::new().await;
    let world = &fleet.world;
    fleet.commit(&[("app/app.yaml", &app("one"))]).await;
    let mut spec = fleet.spec();
    world.declare("app", &spec).await;
    let first = world.delivers("app", "one").await["status"]["appliedRevision"].take();
    spec["revision"] = json!({"policy": "Approve"});
    world.declare("app", &spec).await;
    world.condition("app", "Ready", "Ready").await;

    let commit = fleet.commit(&[("app/app.yaml", &app("two"))]).await;
    let reviewed = fleet.shows("pendingRevision", &commit).await["pendingRevision"].take();
    let content = text(&reviewed["contentDigest"]);
    let commit = fleet.commit(&[("README.md", "one")]).await;
    let moved = fleet.shows("pendingRevision", &commit).await["pendingRevision"].take();
    assert_ne!(moved["digest"], reviewed["digest"]);
    for name in [content, text(&moved["digest"])] {
        let from = text(&first["contentDigest"]);
        let shown = world.says(1, &format!("diff app --from {from} --to {name}")).await;
        assert_has(&shown, "- one\n    + two");
        assert_has(&shown, &content[..19]);
    }

    // The approval is written, and the source moves on, while the reconciler cannot act.
    spec["dependsOn"] = json!([{"name": "gate"}]);
    world.declare("app", &spec).await;
    let approve = format!("approve app {} --wait", text(&moved["digest"]));
    tokio::join!(world.says(0, &approve), async {
        let path = world.component_path("app");
        let approval = |it: &Value| it["metadata"]["annotations"]["freshet.dev/approve"].clone();
        let approved = world.until(&path, |it| approval(it).is_string()).await;
        assert_has(text(&approval(&approved)), content);
        let commit = fleet.commit(&[("README.md", "two")]).await;
        fleet.shows("availableRevision", &commit).await;
        let gate = json!({"source": {"inline": manifest(&[config_map("gate", "open")])}});
        world.declare("gate", &gate).await;
    });
    assert_eq!(world.value("app").await, "two");

    world.says(0, &format!("rollback app --to {} --wait", text(&first["contentDigest"]))).await;
    assert_eq!(world.value("app").await, "one");
}

#[tokio::test]
async fn invalidate_waits_for_a_changed_include_under_the_same_digest() {
    let fleet = Fleet::new().await;
    let world = &fleet.world;
    let including = |path: &str| format!("resources: [{}]", world.origin.url(path));
    world.origin.put("/base.yaml", app("one"));
    fleet.commit(&[("app/kustomization.yaml", &including("/base.yaml"))]).await;
    world.declare("app", &fleet.spec()).await;
    let digest = world.delivers("app", "one").await["status"]["appliedRevision"]["digest"].take();

    let included = world.origin.put("/base.yaml", app("two"));
    world.says(0, &format!("invalidate app --wait --expect {}", text(&digest))).await;
    assert_eq!(world.value("app").await, "two");
    assert_has(world.says(0, "status app").await, &format!("Includes    {} http", &included[..19]));
    assert_has(world.says(0, "history app").await, "CONTENT");
    assert_has(world.says(0, "invalidate app").await, "(include) unchanged");

    world.origin.put("/next.yaml", app("three"));
    world.origin.reply("/base.yaml", freshet_testbed::Reply::status(404));
    fleet.commit(&[("app/kustomization.yaml", &including("/next.yaml"))]).await;
    world.says(0, "invalidate app --wait").await;
    assert_eq!(world.value("app").await, "three");

    world.origin.reply("/next.yaml", freshet_testbed::Reply::status(404));
    assert_has(world.says(1, "invalidate app --wait").await, "404");
}

#[tokio::test]
async fn invalidate_waits_for_a_submodule_that_moved_under_the_same_digest() {
    let fleet = Fleet::new().await;
    let world = &fleet.world;
    let more = Repository::new().await.unwrap();
    more.serve_at(&fleet.origin, "/more.git", Some(crate::git::TOKEN));
    let modules = "[submodule \"app\"]\npath = app\nurl = ../more.git\n";
    fleet.commit(&[(".gitmodules", modules)]).await;
    for value in ["one", "two", "three"] {
        let commit = more.commit(&[("app.yaml", &app(value))]).await.unwrap();
        let link = format!("update-index --add --cacheinfo 160000,{commit},app");
        fleet.repository.git(&link).await.unwrap();
        fleet.repository.git("commit --quiet --message=move").await.unwrap();
        world.declare("app", &fleet.spec()).await;
        if value == "three" {
            // As a webhook would, so that the command's own fetch finds nothing new.
            world.invalidate("app").await;
        }
        world.says(0, "invalidate app --wait").await;
        assert_eq!(world.value("app").await, value);
    }
}

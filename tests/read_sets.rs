//! One repository with several Components: a revision is what its render reads.

use freshet_testbed::{Origin, Repository, Scratch, tools};
use serde_json::{Value, json};

use crate::approval::pending;
use crate::helm::showing;
use crate::helm_hooks::{end, hook, job};
use crate::support::{Flags, World, app, assert_has, config_map, freshet, manifest, noise};

/// A repository, and a world whose Secret `login` opens it.
pub struct Monorepo {
    pub world: World,
    pub repository: Repository,
    pub origin: Origin,
    pub keys: Value,
}

impl Monorepo {
    pub async fn new() -> Self {
        Self::with(Flags::default()).await
    }

    pub async fn with(flags: Flags<'_>) -> Self {
        let (world, (repository, origin, keys)) =
            (World::with(flags).await, crate::git::served().await);
        world.secret("login", &keys).await;
        Self { world, repository, origin, keys }
    }

    pub fn spec(&self, path: &str) -> Value {
        let git = json!({"url": self.origin.url("/app.git"), "ref": "main"});
        json!({"source": {"git": git, "secretRef": {"name": "login"}, "interval": "1s"}, "path": path})
    }

    /// Returns the digest of the whole repository.
    pub async fn commit(&self, files: &[(&str, &str)]) -> String {
        self.repository.commit(files).await.unwrap();
        let folder = self.repository.path();
        freshet(&["digest", folder.to_str().unwrap()], "").await.success().unwrap().trim().into()
    }

    /// Commits to the README alone, and returns the status of `app` once that has the commit.
    pub async fn commit_elsewhere(&self) -> Value {
        let digest = self.commit(&[("README.md", &noise(20))]).await;
        let has_it = |it: &Value| it["status"]["availableRevision"]["digest"] == *digest;
        self.world.until(&self.world.component_path("app"), has_it).await["status"].take()
    }
}

#[tokio::test]
async fn a_commit_to_one_folder_costs_the_others_one_request_and_runs_no_program() {
    let programs = Scratch::new().unwrap();
    let link = |name| programs.path().join(name);
    for name in ["git", "helm", "kustomize"] {
        std::os::unix::fs::symlink(tools::path(name).unwrap(), link(name)).unwrap();
    }
    let variables = [("PATH".into(), programs.path().display().to_string())];
    let mut repo = Monorepo::with(Flags { variables: &variables, ..Flags::default() }).await;
    let map = |name| manifest(&[config_map(name, "x")]);
    let first = repo
        .commit(&[
            ("app/app.yaml", &app("one")),
            ("built/kustomization.yaml", "resources: [map.yaml]"),
            ("built/map.yaml", &map("built")),
            ("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}"),
            ("chart/templates/map.yaml", &map("chart")),
            ("large.txt", &noise(200_000)),
        ])
        .await;
    let mut before = Vec::new();
    for name in ["app", "built", "chart"] {
        repo.world.declare(name, &repo.spec(name)).await;
        before.push(repo.world.applied(name, &first).await["status"].take());
    }
    let record = format!("/api/v1/namespaces/{}/secrets", repo.world.namespace);
    let stored = repo.world.kube.get(&record).await.unwrap().to_string();
    assert!(stored.len() < 100_000, "the records have files that were not read");
    // A render would now fail for want of its program.
    for name in ["helm", "kustomize"] {
        std::fs::remove_file(link(name)).unwrap();
    }

    let audit = repo.world.settle("chart").await;
    let files =
        [("app/app.yaml", &*app("two")), ("built/README.md", "a"), ("chart/README.md", "a")];
    let second = repo.commit(&files).await;
    let commit = repo.repository.git("rev-parse HEAD").await.unwrap();
    repo.world.delivers("app", "two").await;
    assert_has(repo.world.condition("app", "Applied", "Applied").await, &commit[..12]);
    for (name, before) in [("built", &before[1]), ("chart", &before[2])] {
        let component = repo.world.applied(name, &second).await;
        let (status, uid) = (&component["status"], component["metadata"]["uid"].as_str().unwrap());
        assert_eq!(status["appliedRevision"]["commit"]["id"], commit);
        assert_eq!(
            status["appliedRevision"]["contentDigest"],
            before["appliedRevision"]["contentDigest"]
        );
        let mut history = before["history"].clone();
        history[0]["digest"] = second.clone().into();
        assert_eq!(status["history"], history);
        repo.world.settle("app").await;
        let entries = audit.entries().unwrap();
        let own = entries.iter().filter(|it| it.name.starts_with(name) || it.name.contains(uid));
        assert_eq!(
            own.map(|it| &*it.resource).collect::<Vec<_>>(),
            ["components/status"],
            "{name}"
        );
    }

    let status = repo.world.get("built").await["status"].take();
    repo.world.stack.reconciler.restart().await.unwrap();
    let mut after = repo.world.refresh("built").await["status"].take();
    after.as_object_mut().unwrap().remove("lastHandledRefresh");
    assert_eq!(after, status);
}

#[tokio::test]
async fn a_rollback_restores_the_last_content_that_differed_and_outlasts_commits_elsewhere() {
    let repo = Monorepo::new().await;
    let world = &repo.world;
    world.declare("app", &repo.spec("app")).await;
    for value in ["good", "bad"] {
        world.applied("app", &repo.commit(&[("app/app.yaml", &app(value))]).await).await;
    }
    for _ in 0..10 {
        repo.commit_elsewhere().await;
    }
    world.says(0, "rollback app --wait").await;
    assert_eq!(world.value("app").await, "good");

    let status = repo.commit_elsewhere().await;
    assert_eq!(status["history"].as_array().unwrap().len(), 3);
    world.settle("app").await;
    world.condition("app", "UpToDate", "RolledBack").await;
    assert_eq!(world.value("app").await, "good");
    repo.commit(&[("app/app.yaml", &app("fixed"))]).await;
    world.delivers("app", "fixed").await;
}

#[tokio::test]
async fn a_commit_elsewhere_runs_no_hook_and_needs_no_approval() {
    let repo = Monorepo::new().await;
    let world = &repo.world;
    let hooks =
        manifest(&[hook(job("migrate"), "pre-install,pre-upgrade", 0, "before-hook-creation")]);
    let files = [
        ("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"),
        ("app/values.yaml", "word: one"),
        ("app/templates/app.yaml", &showing(".Values.word")),
        ("app/templates/hooks.yaml", &hooks),
    ];
    let mut spec = repo.spec("app");
    spec["revision"] = json!({"policy": "Approve"});
    world.declare("app", &spec).await;
    pending(world, &repo.commit(&files).await).await;
    world.says(0, "approve app").await;
    end(world, "migrate", true).await;
    world.delivers("app", "one").await;

    let audit = world.settle("app").await;
    let status = repo.commit_elsewhere().await;
    assert!(status["pendingRevision"].is_null(), "{status}");
    let digest = status["appliedRevision"]["digest"].as_str().unwrap();
    world.says(0, &format!("invalidate app --wait --expect {digest}")).await;
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);

    // What a person has reviewed can be approved by its digest after the branch has moved on.
    let reviewed = repo.commit(&[("app/values.yaml", "word: two")]).await;
    pending(world, &reviewed).await;
    repo.commit_elsewhere().await;
    world.annotate("app", "freshet.dev/approve", &reviewed).await;
    end(world, "migrate", true).await;
    world.delivers("app", "two").await;
}

#[tokio::test]
async fn a_pin_takes_either_digest_and_holds_through_a_change_of_path() {
    let repo = Monorepo::new().await;
    let world = &repo.world;
    let mut spec = repo.spec("app");
    world.declare("app", &spec).await;
    let first =
        repo.commit(&[("app/app.yaml", &app("one")), ("other/app.yaml", &app("other one"))]).await;
    let content =
        world.applied("app", &first).await["status"]["appliedRevision"]["contentDigest"].take();
    let followed = repo.commit_elsewhere().await["appliedRevision"]["digest"].take();
    repo.commit_elsewhere().await;
    let second =
        repo.commit(&[("app/app.yaml", &app("two")), ("other/app.yaml", &app("other two"))]).await;
    for pin in [content, first.into(), followed] {
        spec["revision"] = json!({});
        world.declare("app", &spec).await;
        world.applied("app", &second).await;
        spec["revision"] = json!({"pin": pin});
        world.declare("app", &spec).await;
        world.delivers("app", "one").await;
        world.condition("app", "UpToDate", "Pinned").await;
    }
    spec["path"] = "other".into();
    world.declare("app", &spec).await;
    world.delivers("app", "other one").await;
}

#[tokio::test]
async fn a_repository_past_the_limits_works_if_what_is_read_is_within_them() {
    let limits = ["--max-files=10", "--max-unpacked-size=64KiB"];
    let repo =
        Monorepo::with(Flags { fetcher: &limits, reconciler: &limits, ..Flags::default() }).await;
    let world = &repo.world;
    let junk: Vec<_> =
        (0..30).map(|number| (format!("junk/{number}.yaml"), noise(10_000))).collect();
    let mut files: Vec<_> = junk.iter().map(|(path, text)| (&**path, &**text)).collect();
    let one = app("one");
    files.extend([
        ("app/kustomization.yaml", "resources: [../base]"),
        ("base/kustomization.yaml", "resources: [app.yaml]"),
        ("base/app.yaml", &one),
    ]);
    std::os::unix::fs::symlink("/etc/passwd", repo.repository.path().join("outside.yaml")).unwrap();
    repo.repository.commit(&files).await.unwrap();
    world.declare("app", &repo.spec("app")).await;
    world.declare("junk", &repo.spec("junk")).await;
    world.delivers("app", "one").await;
    assert_has(world.condition("junk", "Fetched", "LimitExceeded").await, "--max-unpacked-size");

    let audit = world.settle("app").await;
    let commit = repo.repository.commit(&[("junk/0.yaml", "changed")]).await.unwrap();
    let has_it = |it: &Value| it["status"]["appliedRevision"]["commit"]["id"] == commit;
    assert_eq!(
        world.until(&world.component_path("app"), has_it).await["status"]["history"][0]["revision"],
        1
    );
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    repo.repository.commit(&[("base/app.yaml", &app("two"))]).await.unwrap();
    world.delivers("app", "two").await;
    world.says(0, "rollback app --wait").await;
    assert_eq!(world.value("app").await, "one");
}

#[tokio::test]
async fn other_files_are_skipped_and_listed_unless_they_had_objects() {
    let repo = Monorepo::new().await;
    let world = &repo.world;
    let more = manifest(&[config_map("more", "x")]);
    let mut spec = repo.spec("app");
    spec["exclude"] = json!(["tests/"]);
    world.declare("app", &spec).await;
    repo.commit(&[
        ("app/app.yaml", &app("one")),
        ("app/more.yaml", &more),
        ("app/renovate.json", r#"{"extends": ["config:base"]}"#),
        ("app/tests/broken.yaml", "a: ["),
    ])
    .await;
    assert_eq!(
        world.delivers("app", "one").await["status"]["skippedFiles"],
        json!(["app/renovate.json"])
    );

    let audit = world.settle("app").await;
    repo.commit(&[("app/app.yaml", &app("two")), ("app/more.yaml", "metadata: {name: more}")])
        .await;
    assert_has(
        world.condition("app", "Fetched", "NotAManifest").await,
        "app/more.yaml has neither",
    );
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);

    repo.commit(&[("app/more.yaml", &more), ("app/main.jsonnet", "{}")]).await;
    world.delivers("app", "two").await;
    assert_has(world.condition("app", "Supported", "PartlySupported").await, "app/main.jsonnet");
}

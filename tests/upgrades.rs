//! The present build takes over a cluster that a released build has managed.
//!
//! Each test is one case, with a Component called `app`. Its first closure is played only while a
//! fixture is recorded, by the released binary. Its second closure gets the present build, running
//! on what the released one left. docs/development.md says how to record a new case.

mod fixture;
mod recording;
mod sources;
mod upgraded;

use freshet_testbed::Repository;
use serde_json::{Value, json};

use self::recording::Recording;
use self::upgraded::Upgraded;
use crate::health::become_available;
use crate::helm::chart;
use crate::helm_generated::text_in;
use crate::helm_hooks::{end, hook, job};
use crate::support::{app, config_map, deployment, manifest, noise};
use crate::waves::{ARGO_HOOK, with, writes};

/// Records the case if that is asked for, and then checks its fixture of each release.
async fn case(
    name: &str,
    before: impl AsyncFnOnce(&mut Recording),
    after: impl AsyncFn(&mut Upgraded),
) {
    Box::pin(recording::record_if_asked(name, before)).await;
    for fixture in fixture::all_of(name) {
        Box::pin(after(&mut Box::pin(Upgraded::start(fixture)).await)).await;
    }
}

fn http(path: &str) -> Value {
    json!({"source": {"http": {"url": sources::url(path)}, "interval": "1s"}})
}

#[tokio::test]
async fn a_plain_bundle() {
    let bundle = |last: &str| {
        let settings = config_map("app", "${WORD} ${PASSWORD}");
        manifest(&[settings, deployment("web"), config_map("patched", "x"), config_map(last, "x")])
    };
    let before = async |old: &mut Recording| {
        let mut spec = http("/app.yaml");
        spec["variables"] =
            json!({"values": {"WORD": "hello"}, "from": [{"secretRef": {"name": "values"}}]});
        spec["patches"] =
            json!([{"target": {"name": "patched"}, "patch": "data: {value: patched}"}]);
        spec["images"] = json!([{"from": "none", "to": "registry.example/none"}]);
        old.world.secret("values", &json!({"PASSWORD": "not-a-real-one"})).await;
        // The comment makes the content too large for the record's first Secret.
        let first =
            old.sources.put("/app.yaml", format!("{}# {}\n", bundle("first"), noise(45_000)));
        old.world.declare("app", &spec).await;
        old.world.applied("app", &first).await;
        become_available(&old.world).await;
        old.world.condition("app", "Ready", "Ready").await;
        old.world.applied("app", &old.sources.put("/app.yaml", bundle("second"))).await;
    };
    let after = async |new: &mut Upgraded| {
        new.assert_nothing_changes().await;
        // The history still has its content, and the inventory still says what to prune.
        let audit = new.world.settle("app").await;
        new.world.says(0, "rollback app --wait").await;
        new.world.settle("app").await;
        assert_eq!(audit.managed_writes().unwrap(), ["configmaps/first", "configmaps/second"]);
    };
    case("bundle", before, after).await;
}

#[tokio::test]
async fn the_annotations_of_argo_cd_and_flux_count_from_the_next_revision() {
    let bundle = |value: &str| {
        let once = "kustomize.toolkit.fluxcd.io/ssa";
        manifest(&[
            with(config_map("app", value), "argocd.argoproj.io/sync-wave", "1"),
            with(config_map("once", value), once, "IfNotPresent"),
            with(config_map("farewell", "x"), ARGO_HOOK, "PostDelete"),
            with(config_map("prepare", value), ARGO_HOOK, "PreSync"),
        ])
    };
    let before = async |old: &mut Recording| {
        let digest = old.sources.put("/app.yaml", bundle("one"));
        old.world.declare("app", &http("/app.yaml")).await;
        old.world.applied("app", &digest).await;
    };
    let after = async |new: &mut Upgraded| {
        new.assert_nothing_changes().await;
        let audit = new.world.settle("app").await;
        new.world.applied("app", &new.sources.put("/app.yaml", bundle("two"))).await;
        new.world.settle("app").await;
        assert_eq!(writes(&audit), ["patch prepare", "patch app", "patch farewell"]);
        let farewell = new.world.kube.get(&new.world.path("configmaps", "farewell")).await.unwrap();
        assert!(farewell["metadata"]["labels"]["freshet.dev/owner"].is_null());
        assert_eq!(
            [new.world.value("prepare").await, new.world.value("once").await],
            ["two", "one"]
        );
    };
    case("annotations", before, after).await;
}

#[tokio::test]
async fn a_git_folder() {
    let before = async |old: &mut Recording| {
        let files = [
            ("deploy/app.yaml", &*app("one")),
            ("deploy/built/kustomization.yaml", "namePrefix: built-\nresources: [map.yaml]\n"),
            ("deploy/built/map.yaml", &*manifest(&[config_map("map", "x")])),
            ("elsewhere/unused.yaml", &*manifest(&[config_map("unused", "x")])),
        ];
        old.sources.repository.commit(&files).await.unwrap();
        old.world.secret("login", &json!({"ca.crt": old.sources.authority})).await;
        let git = json!({"url": sources::url("/app.git"), "ref": "main"});
        let source = json!({"git": git, "secretRef": {"name": "login"}, "interval": "1s"});
        old.world.declare("app", &json!({"source": source, "path": "deploy"})).await;
        old.world.delivers("app", "one").await;
    };
    let after = async |new: &mut Upgraded| {
        new.assert_nothing_changes().await;
        let audit = new.world.settle("app").await;
        new.sources.repository.commit(&[("deploy/app.yaml", &app("two"))]).await.unwrap();
        new.world.delivers("app", "two").await;
        new.world.settle("app").await;
        assert_eq!(audit.managed_writes().unwrap(), ["configmaps/app"]);
    };
    case("git", before, after).await;
}

#[tokio::test]
async fn a_chart_with_hooks_and_a_generated_password() {
    let packaged = |version: &str| {
        let password = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\ndata:\n  password: {{ randAlphaNum 24 | b64enc }}\n";
        let hooks = manifest(&[
            hook(job("migrate"), "pre-install,pre-upgrade", 0, "before-hook-creation"),
            hook(config_map("announce", "x"), "post-install,post-upgrade", 0, "hook-succeeded"),
        ]);
        let shown = crate::helm::showing("print .Values.word \" \" .Chart.Version");
        let files = [
            ("templates/app.yaml", &*shown),
            ("templates/login.yaml", password),
            ("templates/hooks.yaml", &hooks),
        ];
        chart(version, &files)
    };
    let before = async |old: &mut Recording| {
        let mut spec = http("/chart.tgz");
        spec["helmRelease"] = json!({"values": {"word": "hello"}});
        old.sources.put("/chart.tgz", packaged("1.0.0"));
        old.world.declare("app", &spec).await;
        end(&old.world, "migrate", true).await;
        old.world.delivers("app", "hello 1.0.0").await;
    };
    let after = async |new: &mut Upgraded| {
        new.assert_nothing_changes().await;
        // The next version runs its hooks, and keeps the password.
        let audit = new.world.settle("app").await;
        new.sources.put("/chart.tgz", packaged("1.1.0"));
        end(&new.world, "migrate", true).await;
        new.world.delivers("app", "hello 1.1.0").await;
        new.world.settle("app").await;
        let (migrate, announce) = ("jobs/migrate", "configmaps/announce");
        assert_eq!(
            audit.managed_writes().unwrap(),
            [migrate, migrate, "configmaps/app", announce, announce]
        );
    };
    case("chart", before, after).await;
}

#[tokio::test]
async fn a_chart_that_counts_its_revisions_and_looks_up() {
    let packaged = |host: &str| {
        let login = r#"{{ $password := randAlphaNum 24 }}
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ $password }}, url: "postgres://app:{{ $password }}@HOST/db"}
"#;
        let shown = crate::helm::showing(
            r#"print .Release.Revision " " .Release.IsUpgrade " " (lookup "v1" "Secret" .Release.Namespace "login" | empty)"#,
        );
        let login = login.replace("HOST", host);
        chart("1.0.0", &[("templates/app.yaml", &shown), ("templates/login.yaml", &login)])
    };
    let before = async |old: &mut Recording| {
        for (number, host) in [(1, "one"), (2, "two")] {
            old.sources.put("/chart.tgz", packaged(host));
            old.world.declare("app", &http("/chart.tgz")).await;
            let has_it = |it: &Value| {
                let newest = &it["status"]["history"][0];
                newest["revision"] == number && newest["healthy"] == true
            };
            old.world.until(&old.world.component_path("app"), has_it).await;
        }
    };
    let after = async |new: &mut Upgraded| {
        new.assert_nothing_changes().await;
        assert_eq!(new.world.value("app").await, "1 false true");
        let path = new.world.path("secrets", "login");
        let password = text_in(&new.world.kube.get(&path).await.unwrap(), "password");
        new.sources.put("/chart.tgz", packaged("three"));
        new.world.delivers("app", "2 true false").await;
        let login = new.world.kube.get(&path).await.unwrap();
        assert_eq!(text_in(&login, "url"), format!("postgres://app:{password}@three/db"));
        assert_eq!(text_in(&login, "password"), password);
    };
    case("release", before, after).await;
}

#[tokio::test]
async fn a_rollback_in_force() {
    let before = async |old: &mut Recording| {
        old.world.declare("app", &http("/app.yaml")).await;
        for value in ["good", "bad"] {
            old.world.applied("app", &old.sources.put("/app.yaml", app(value))).await;
        }
        old.world.says(0, "rollback app --wait").await;
        old.world.condition("app", "UpToDate", "RolledBack").await;
    };
    let after = async |new: &mut Upgraded| {
        new.assert_nothing_changes().await;
        assert_eq!(new.world.value("app").await, "good");
        let annotations = new.world.get("app").await["metadata"]["annotations"].take();
        assert!(annotations["freshet.dev/record"].is_string(), "a restore needs it: {annotations}");
        new.sources.put("/app.yaml", app("fixed"));
        new.world.delivers("app", "fixed").await;
    };
    case("rollback", before, after).await;
}

#[tokio::test]
async fn a_revision_that_awaits_approval() {
    let before = async |old: &mut Recording| {
        let mut spec = http("/app.yaml");
        spec["revision"] = json!({"policy": "Approve"});
        old.sources.put("/app.yaml", app("approved"));
        old.world.declare("app", &spec).await;
        old.world.condition("app", "Applied", "AwaitingApproval").await;
        old.world.says(0, "approve app --wait").await;
        crate::approval::pending(&old.world, &old.sources.put("/app.yaml", app("waiting"))).await;
    };
    let after = async |new: &mut Upgraded| {
        new.assert_nothing_changes().await;
        assert_eq!(new.world.value("app").await, "approved");
        new.world.says(0, "approve app --wait").await;
        assert_eq!(new.world.value("app").await, "waiting");
    };
    case("approval", before, after).await;
}

#[tokio::test]
async fn a_chart_in_git_with_commits_to_other_folders() {
    let before = async |old: &mut Recording| {
        let announce =
            hook(config_map("announce", "x"), "pre-install,pre-upgrade", 0, "hook-succeeded");
        let files = [
            ("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"),
            ("chart/templates/app.yaml", &*crate::helm::showing(".Values.word")),
            ("chart/templates/hooks.yaml", &*manifest(&[announce])),
        ];
        old.sources.repository.commit(&files).await.unwrap();
        old.world.secret("login", &json!({"ca.crt": old.sources.authority})).await;
        let git = json!({"url": sources::url("/app.git"), "ref": "main"});
        let source = json!({"git": git, "secretRef": {"name": "login"}, "interval": "1s"});
        for file in [
            ("chart/values.yaml", "word: good"),
            ("chart/values.yaml", "word: bad"),
            ("README.md", "one"),
        ] {
            let commit = old.sources.repository.commit(&[file]).await.unwrap();
            old.world.declare("app", &json!({"source": source, "path": "chart"})).await;
            let has_it = |it: &Value| it["status"]["appliedRevision"]["etag"] == commit;
            old.world.until(&old.world.component_path("app"), has_it).await;
        }
    };
    let after = async |new: &mut Upgraded| {
        new.assert_nothing_changes().await;
        let audit = new.world.settle("app").await;
        let commit = new.sources.repository.commit(&[("README.md", "two")]).await.unwrap();
        let has_it = |it: &Value| it["status"]["appliedRevision"]["commit"]["id"] == commit;
        let component = new.world.until(&new.world.component_path("app"), has_it).await;
        assert_eq!(component["status"]["history"][0]["revision"], 3);
        new.world.settle("app").await;
        assert_eq!(audit.managed_writes().unwrap(), [""; 0]);

        // The released build made revisions 2 and 3 of the same content.
        new.world.says(0, "rollback app --wait").await;
        new.sources.repository.commit(&[("README.md", "three")]).await.unwrap();
        new.world.settle("app").await;
        assert_eq!(new.world.value("app").await, "good");
    };
    case("monorepo", before, after).await;
}

#[tokio::test]
async fn a_submodule_that_the_first_release_passed_over() {
    let point_at = async |repository: &Repository, commit: String| {
        for words in [
            &*format!("update-index --add --cacheinfo 160000,{commit},app/more"),
            "commit --quiet --message=move",
        ] {
            repository.git(words).await.unwrap();
        }
    };
    let before = async |old: &mut Recording| {
        // The submodule is an earlier commit of the same repository.
        let repository = &old.sources.repository;
        let first = repository
            .commit(&[("more.yaml", &manifest(&[config_map("more", "one")]))])
            .await
            .unwrap();
        let second = repository
            .commit(&[("more.yaml", &manifest(&[config_map("more", "two")]))])
            .await
            .unwrap();
        let modules = "[submodule \"more\"]\npath = app/more\nurl = ../app.git\n";
        repository
            .commit(&[("app/app.yaml", &app("one")), (".gitmodules", modules)])
            .await
            .unwrap();
        point_at(repository, first).await;
        old.world.secret("login", &json!({"ca.crt": old.sources.authority})).await;
        let git = json!({"url": sources::url("/app.git"), "ref": "main"});
        let source = json!({"git": git, "secretRef": {"name": "login"}, "interval": "1s"});
        old.world.declare("app", &json!({"source": source, "path": "app"})).await;
        old.world.delivers("app", "one").await;
        point_at(repository, second).await;
    };
    let after = async |new: &mut Upgraded| {
        // The head has a later commit than the recorded status, so only the writes are compared.
        new.world.settle("app").await;
        new.world.stack.reconciler.restart().await.unwrap();
        new.world.settle("app").await;
        assert_eq!(new.audit.managed_writes().unwrap(), [""; 0]);
        let repository = &new.sources.repository;
        point_at(repository, repository.git("rev-list --max-parents=0 HEAD").await.unwrap()).await;
        let more = new.world.until(&new.world.path("configmaps", "more"), |_| true).await;
        assert_eq!(more["data"]["value"], "one");
    };
    case("submodule", before, after).await;
}

//! Remote bases and files, charts and submodules, on real Git, kustomize and Helm.

use freshet_testbed::{Authority, Origin, Reply, Repository};
use serde_json::{Value, json};

use crate::helm::{chart, showing};
use crate::oci::open_registry;
use crate::read_sets::Monorepo;
use crate::support::{app, archive_source, assert_has, config_map, manifest, rendered, tgz};

/// The tokens `hunter2` and `other`.
const OWN_TOKEN: &str = "Basic eC1hY2Nlc3MtdG9rZW46aHVudGVyMg==";
const OTHER_TOKEN: &str = "Basic eC1hY2Nlc3MtdG9rZW46b3RoZXI=";

async fn base(value: &str) -> Repository {
    let repository = Repository::new().await.unwrap();
    let files =
        [("base/kustomization.yaml", "resources: [app.yaml]"), ("base/app.yaml", &*app(value))];
    repository.commit(&files).await.unwrap();
    repository
}

/// Serves a repository of charts called `app`. Each shows its text and the value `word`.
fn publish_charts(origin: &Origin, versions: &[(&str, &str)]) {
    let entries = versions.iter().map(|(version, text)| {
        let template = showing(&format!("print {text:?} .Values.word"));
        let packaged = chart(version, &[("templates/app.yaml", &template), ("values.yaml", "word: ''")]);
        let file = format!("app-{version}.tgz");
        json!({"version": version, "urls": [file], "digest": origin.put(&format!("/charts/{file}"), packaged)})
    });
    let index = json!({"entries": {"app": entries.collect::<Vec<_>>()}});
    origin.put("/charts/index.yaml", index.to_string());
}

#[tokio::test]
async fn a_remote_base_is_as_fresh_as_the_source_and_a_failure_keeps_the_revision() {
    let (repo, base) = (Monorepo::new().await, base("one").await);
    let world = &repo.world;
    base.serve_at(&repo.origin, "/base.git", Some(OWN_TOKEN));
    world.origin.put("/more.yaml", manifest(&[config_map("more", "one")]));
    let url = repo.origin.url("/base.git//base?ref=main");
    let kustomization = json!({"resources": [url, world.origin.url("/more.yaml?key=hunter2")]});
    let digest = repo.commit(&[("app/kustomization.yaml", &kustomization.to_string())]).await;
    world.declare("app", &repo.spec("app")).await;
    let first = world.delivers("app", "one").await["status"]["appliedRevision"].take();
    let urls: Vec<_> =
        first["includes"].as_array().unwrap().iter().map(|it| it["url"].clone()).collect();
    assert_eq!(urls, [world.origin.url("/more.yaml"), repo.origin.url("/base.git?ref=main")]);
    assert!(
        world
            .origin
            .log("/more.yaml")
            .iter()
            .all(|it| it.request.header("authorization").is_none())
    );

    base.commit(&[("base/app.yaml", &app("two"))]).await.unwrap();
    let second = world.delivers("app", "two").await["status"]["appliedRevision"].take();
    assert_eq!(second["digest"], digest);
    assert_ne!(second["contentDigest"], first["contentDigest"]);

    let audit = world.settle("app").await;
    base.commit(&[("README.md", "Read me")]).await.unwrap();
    world.refresh("app").await;
    world.origin.reply("/more.yaml", Reply::status(404));
    assert_has(world.condition("app", "Fetched", "NotFound").await, "/more.yaml");
    world.condition("app", "Ready", "Ready").await;
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    assert_eq!(world.get("app").await["status"]["history"][0]["revision"], 2);

    // The record has the bytes of the includes, so a rollback needs neither origin.
    world.says(0, "rollback app").await;
    world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == "one").await;
    assert!(!format!("{} {}", world.get("app").await, world.logs()).contains("hunter2"));
}

#[tokio::test]
async fn a_refresh_and_an_invalidation_fetch_includes_with_their_own_credentials() {
    let (repo, base, authority) =
        (Monorepo::new().await, base("one").await, Authority::new().unwrap());
    let (world, elsewhere) = (&repo.world, Origin::start_tls(&authority).await.unwrap());
    base.serve_at(&elsewhere, "/platform/base.git", Some(OTHER_TOKEN));
    let kustomization = json!({"resources": [elsewhere.url("/platform/base.git/base")]});
    repo.commit(&[("app/kustomization.yaml", &kustomization.to_string())]).await;
    let mut spec = repo.spec("app");
    spec["source"]["interval"] = "1h".into();
    spec["source"]["includeCredentials"] =
        json!([{"urlPrefix": elsewhere.url("/platform/"), "secretRef": {"name": "platform"}}]);
    world.declare("app", &spec).await;
    assert_has(world.condition("app", "Fetched", "NotFound").await, "platform does not exist");
    world.secret("platform", &json!({"token": "other", "ca.crt": authority.pem()})).await;
    world.delivers("app", "one").await;

    base.commit(&[("base/app.yaml", &app("two"))]).await.unwrap();
    world.refresh("app").await;
    assert_eq!(world.value("app").await, "two");
    base.commit(&[("base/app.yaml", &app("three"))]).await.unwrap();
    world.says(0, "invalidate app --wait").await;
    assert_eq!(world.value("app").await, "three");
    base.commit(&[("base/app.yaml", &app("four"))]).await.unwrap();
    world.says(0, &format!("invalidate --url {}", repo.origin.url("/app.git"))).await;
    world.delivers("app", "four").await;
}

#[tokio::test]
async fn a_changed_include_awaits_approval_and_a_pin_keeps_the_old_one() {
    let repo = Monorepo::new().await;
    let world = &repo.world;
    world.origin.put("/app.yaml", app("one"));
    let kustomization = json!({"resources": [world.origin.url("/app.yaml")]}).to_string();
    let digest = repo.commit(&[("app/kustomization.yaml", &kustomization)]).await;
    let mut spec = repo.spec("app");
    spec["revision"] = json!({"policy": "Approve"});
    world.declare("app", &spec).await;
    world.annotate("app", "freshet.dev/approve", &digest).await;
    world.delivers("app", "one").await;

    world.origin.put("/app.yaml", app("two"));
    world.condition("app", "UpToDate", "AwaitingApproval").await;
    assert_has(world.says(1, "diff app").await, "two");
    assert_eq!(world.value("app").await, "one");
    world.says(0, "approve app --wait").await;
    assert_eq!(world.value("app").await, "two");

    spec["revision"] = json!({"pin": digest});
    world.declare("app", &spec).await;
    world.applied("app", &digest).await;
    world.origin.put("/app.yaml", app("three"));
    world.condition("app", "UpToDate", "Pinned").await;
    assert_eq!(world.value("app").await, "two");
}

#[tokio::test]
async fn moving_a_folder_into_a_submodule_prunes_nothing() {
    let (repo, module) = (Monorepo::new().await, Repository::new().await.unwrap());
    let world = &repo.world;
    repo.commit(&[
        ("app/own.yaml", &manifest(&[config_map("own", "x")])),
        ("app/more/app.yaml", &app("one")),
    ])
    .await;
    world.declare("app", &repo.spec("app")).await;
    world.delivers("app", "one").await;
    let point_at = async |commit: String| {
        let git = async |words: &str| repo.repository.git(words).await.unwrap();
        git(&format!("update-index --add --cacheinfo 160000,{commit},app/more")).await;
        git("commit --quiet --message=submodule").await;
    };

    let audit = world.settle("app").await;
    repo.commit(&[(
        ".gitmodules",
        "[submodule \"more\"]\n\tpath = app/more\n\turl = ../more.git\n",
    )])
    .await;
    repo.repository.git("rm --quiet -r app/more").await.unwrap();
    point_at(module.commit(&[("app.yaml", &app("one"))]).await.unwrap()).await;
    assert_has(world.condition("app", "Fetched", "NotFound").await, "the submodule app/more");
    module.serve_at(&repo.origin, "/more.git", Some(OWN_TOKEN));
    world.refresh("app").await;
    world.condition("app", "Fetched", "Fetched").await;
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);

    // A move awaits approval, even through a change of the spec.
    let mut spec = repo.spec("app");
    spec["revision"] = json!({"policy": "Approve"});
    world.declare("app", &spec).await;
    std::fs::write(repo.repository.path().join("README.md"), "Read me").unwrap();
    repo.repository.git("add README.md").await.unwrap();
    repo.repository.git("commit --quiet --message=elsewhere").await.unwrap();
    world.settle("app").await;
    point_at(module.commit(&[("app.yaml", &app("two"))]).await.unwrap()).await;
    world.condition("app", "UpToDate", "AwaitingApproval").await;
    spec["exclude"] = json!(["*.bak"]);
    world.declare("app", &spec).await;
    world.condition("app", "Applied", "Applied").await;
    assert_eq!(world.value("app").await, "one");
    world.says(0, "approve app --wait").await;
    world.delivers("app", "two").await;
    assert_eq!(rendered(&spec, &repo.keys).await, ["app=two", "own=x"]);
    spec["source"]["git"]["submodules"] = false.into();
    assert_eq!(rendered(&spec, &repo.keys).await, ["own=x"]);

    std::fs::create_dir(repo.repository.path().join("linked")).unwrap();
    for (link, target) in [("linked/direct", "../app/more"), ("chained", "linked"), ("all", "app")]
    {
        std::os::unix::fs::symlink(target, repo.repository.path().join(link)).unwrap();
    }
    for words in ["add linked chained all", "commit --quiet --message=links"] {
        repo.repository.git(words).await.unwrap();
    }
    for path in ["linked", "chained", "all"] {
        assert_eq!(rendered(&repo.spec(path), &repo.keys).await[0], "app=two", "{path}");
    }
}

#[tokio::test]
async fn a_chart_in_git_gets_the_dependencies_of_its_lock_and_follows_their_bytes() {
    let repo = Monorepo::new().await;
    let world = &repo.world;
    publish_charts(&world.origin, &[("1.0.0", "locked"), ("1.1.0", "newest")]);
    let remote = |version| json!({"name": "app", "version": version, "repository": world.origin.url("/charts")});
    let local = json!({"name": "base", "version": "0.1.0", "repository": "file://../base", "alias": "aliased"});
    let about = json!({"apiVersion": "v2", "name": "shop", "version": "1.0.0", "dependencies": [remote("^1"), local]});
    repo.commit(&[
        ("shop/Chart.yaml", &about.to_string()),
        ("shop/Chart.lock", &json!({"dependencies": [remote("1.0.0"), local]}).to_string()),
        ("shop/values.yaml", "app: {word: '!'}"),
        ("shop/.helmignore", "*.txt"),
        ("base/Chart.yaml", "{apiVersion: v2, name: base, version: 0.1.0}"),
        ("base/word.txt", "from a file"),
        (
            "base/templates/a.yaml",
            &showing(r#".Files.Get "word.txt""#).replace("name: app", "name: '{{ .Chart.Name }}'"),
        ),
    ])
    .await;
    world.declare("app", &repo.spec("shop")).await;
    world.delivers("app", "locked!").await;
    assert_eq!(world.value("aliased").await, "from a file");

    publish_charts(&world.origin, &[("1.0.0", "republished"), ("1.1.0", "newest")]);
    world.delivers("app", "republished!").await;
    repo.repository.git("rm --quiet shop/Chart.lock").await.unwrap();
    repo.commit(&[]).await;
    world.delivers("app", "newest!").await;
}

#[tokio::test]
async fn a_dependency_comes_from_a_registry() {
    let registry = open_registry().await;
    let dependency = json!({"name": "app", "version": "1.x.x", "repository": format!("oci://{}/charts", registry.port)});
    let about = json!({"apiVersion": "v2", "name": "shop", "version": "1.0.0", "dependencies": [dependency]});
    registry
        .scratch
        .write("app.tgz", chart("1.2.0", &[("templates/app.yaml", &showing(".Chart.Version"))]))
        .unwrap();
    registry.scratch.write("shop.tgz", tgz(&[("shop/Chart.yaml", &about.to_string())])).unwrap();
    for name in ["app", "shop"] {
        registry
            .client("helm", &format!("push --plain-http {name}.tgz oci://HOST/charts"))
            .await
            .unwrap();
    }
    let helm = json!({"repository": dependency["repository"], "chart": "shop", "version": "1.0.0", "plainHttp": true});
    assert_eq!(rendered(&json!({"source": {"helm": helm}}), &Value::Null).await, ["app=1.2.0"]);
}

#[tokio::test]
async fn a_kustomization_takes_charts_and_files_from_anywhere() {
    let origin = Origin::start().await.unwrap();
    publish_charts(&origin, &[("1.0.0", "old "), ("1.1.0", "new ")]);
    origin.put("/word.txt", "a URL");
    let (repo, values) = (origin.url("/charts"), "../common/values.yaml");
    let plugin = json!({
        "apiVersion": "builtin", "kind": "HelmChartInflationGenerator", "metadata": {"name": "a"},
        "name": "app", "repo": repo, "valuesFile": values,
    });
    let generator = |file: &str| json!([{"name": "app", "files": [format!("value={file}")], "options": {"disableNameSuffixHash": true}}]);
    for (kustomization, value) in [
        (
            json!({"helmCharts": [{"name": "app", "repo": repo, "version": "1.0.0", "valuesFile": values}]}),
            "old common",
        ),
        (
            json!({"helmCharts": [{"name": "app", "repo": repo, "valuesInline": {"word": "inline"}}]}),
            "new inline",
        ),
        (
            json!({"helmGlobals": {"chartHome": "../charts"}, "helmCharts": [{"name": "local", "additionalValuesFiles": [values]}]}),
            "common",
        ),
        (
            json!({"helmChartInflationGenerator": [{"chartName": "app", "chartRepoUrl": repo, "values": values}]}),
            "new common",
        ),
        (json!({"generators": ["../common/plugin.yaml"]}), "new common"),
        (
            json!({"resources": ["../common/app.yaml"], "patches": [{"path": "../common/p.yaml"}]}),
            "patched",
        ),
        (json!({"configMapGenerator": generator(values)}), "word: common"),
        (json!({"configMapGenerator": generator(&origin.url("/word.txt"))}), "a URL"),
    ] {
        let files = [
            ("app/kustomization.yaml", &*kustomization.to_string()),
            ("common/values.yaml", "word: common"),
            ("common/plugin.yaml", &plugin.to_string()),
            ("common/app.yaml", &app("plain")),
            ("common/p.yaml", &app("patched")),
            ("charts/local/Chart.yaml", "{apiVersion: v2, name: local, version: 1.0.0}"),
            ("charts/local/values.yaml", "word: own"),
            ("charts/local/templates/app.yaml", &showing(".Values.word")),
        ];
        let mut spec = archive_source(&origin, tgz(&files));
        spec["path"] = "app".into();
        assert_eq!(
            rendered(&spec, &Value::Null).await,
            [format!("app={value}")],
            "{kustomization}"
        );
    }
}

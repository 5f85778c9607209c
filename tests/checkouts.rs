//! `render` and `diff` with `--source`, and the includes that those commands fetch.

use std::os::unix::fs::symlink;
use std::path::Path;

use freshet_testbed::{Origin, Output, Repository, Scratch};
use serde_json::{Value, json};

use crate::support::{World, app, assert_has, config_map, digest_of, freshet, manifest};

/// No test lets Freshet ask this repository: a checkout always stands in for it.
pub const FLEET: &str = "https://127.0.0.1:1/fleet.git";

pub fn component(name: &str, spec: &Value) -> String {
    let metadata = json!({"name": name});
    manifest(&[
        json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": metadata, "spec": spec}),
    ])
}

pub fn in_fleet(path: &str) -> Value {
    json!({"source": {"git": {"url": FLEET, "ref": "main"}, "secretRef": {"name": "login"}}, "path": path})
}

pub fn folder(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new().unwrap();
    for (path, content) in files {
        scratch.write(path, content).unwrap();
    }
    scratch
}

async fn render(checkout: &Path, components: &str) -> Output {
    let arguments = ["render", "-f", "-", "-o", "json", "--source", checkout.to_str().unwrap()];
    freshet(&arguments, components).await
}

#[track_caller]
fn values(output: &Output) -> Vec<String> {
    assert_eq!(output.code, Some(0), "{output:?}");
    let list: Value = serde_json::from_str(&output.stdout).unwrap();
    let items = list["items"].as_array().unwrap().iter();
    items.map(|it| it["data"]["value"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn assert_fails(output: &Output, words: &str) {
    assert_eq!(output.code, Some(1), "{output:?}");
    assert_has(&output.stderr, words);
}

#[tokio::test]
async fn only_what_the_render_reads_is_opened_or_counts_against_a_limit() {
    let checkout = folder(&[
        ("app/app.yaml", &app("one")),
        ("app/renovate.json", "{\"extends\": []}"),
        ("other/broken.yaml", "["),
    ]);
    let outside = folder(&[("app.yaml", &app("outside"))]);
    std::fs::File::create(checkout.path().join("data.yaml")).unwrap().set_len(1 << 31).unwrap();
    symlink(outside.path(), checkout.path().join("escape")).unwrap();

    let output = render(checkout.path(), &component("app", &in_fleet("app"))).await;
    assert_eq!(values(&output), ["one"]);
    assert_has(&output.stderr, "warning: Component freshet-system/app: skipped app/renovate.json");
    let escaping = render(checkout.path(), &component("app", &in_fleet("escape"))).await;
    assert_fails(&escaping, "points outside the source");
}

#[tokio::test]
async fn an_include_is_fetched_once_for_all_components_and_another_source_is_kept() {
    let origin = Origin::start().await.unwrap();
    origin.put("/shared.yaml", app("remote"));
    origin.put("/other.yaml", app("other"));
    let kustomization = format!("resources: [{}]", origin.url("/shared.yaml"));
    let checkout = folder(&[
        ("a/kustomization.yaml", &kustomization),
        ("b/kustomization.yaml", &kustomization),
    ]);
    let other = json!({"source": {"http": {"url": origin.url("/other.yaml")}}});
    let components =
        [component("a", &in_fleet("a")), component("b", &in_fleet("b")), component("c", &other)];
    let output = render(checkout.path(), &components.join("---\n")).await;
    assert_eq!(values(&output), ["remote", "remote", "other"]);
    assert_eq!(origin.log("/shared.yaml").len(), 1);
    assert_has(&output.stderr, "freshet-system/c: its source is not the checkout's repository");
}

#[tokio::test]
async fn a_submodule_is_read_from_its_folder_or_fetched_and_is_never_empty_by_accident() {
    let (more, origin, keys) = crate::git::served().await;
    more.commit(&[("more.yaml", &manifest(&[config_map("more", "committed")]))]).await.unwrap();
    let fleet = Repository::new().await.unwrap();
    let add =
        format!("-c protocol.file.allow=always submodule add {} app/more", more.path().display());
    fleet.git(&add).await.unwrap();
    let modules =
        format!("[submodule \"app/more\"]\npath = app/more\nurl = {}\n", origin.url("/app.git"));
    let own = [(".gitmodules", &*modules), ("app/app.yaml", &app("one"))];
    fleet.commit(&own).await.unwrap();
    let digest = freshet(&["digest", fleet.path().to_str().unwrap()], "").await.success().unwrap();
    assert_eq!(digest.trim(), digest_of(&own).await);

    let mut spec = in_fleet("app");
    spec["source"]["includeCredentials"] =
        json!([{"urlPrefix": origin.url("/"), "secretRef": {"name": "more"}}]);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "more"}, "stringData": keys});
    let file = |spec: &Value| {
        [component("app", spec), manifest(std::slice::from_ref(&secret))].join("---\n")
    };
    let edited = manifest(&[config_map("more", "edited")]);
    std::fs::write(fleet.path().join("app/more/more.yaml"), edited).unwrap();
    assert_eq!(values(&render(&fleet.path(), &file(&spec)).await), ["one", "edited"]);
    let mut skipping = spec.clone();
    skipping["source"]["git"]["submodules"] = false.into();
    assert_eq!(values(&render(&fleet.path(), &file(&skipping)).await), ["one"]);

    fleet.git("submodule deinit --force --all").await.unwrap();
    assert_eq!(values(&render(&fleet.path(), &file(&spec)).await), ["one", "committed"]);
    assert_fails(&render(folder(&own).path(), &file(&spec)).await, "is not checked out");
}

#[tokio::test]
async fn a_repository_with_more_files_than_the_limit_is_rendered_and_has_the_digest_of_its_checkout()
 {
    let (repository, origin, keys) = crate::git::served().await;
    let files = [("app/app.yaml", &*app("one")), ("a", "a"), ("b", "b"), ("c", "c"), ("d", "d")];
    symlink("a", repository.path().join("link")).unwrap();
    repository.commit(&files).await.unwrap();
    let mut spec = in_fleet("app");
    spec["revision"] = json!({"pin": format!("sha256:{}", "0".repeat(64))});
    spec["source"]["git"]["url"] = origin.url("/app.git").into();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": keys});
    let file = [component("app", &spec), manifest(&[secret])].join("---\n");
    let output = freshet(&["render", "-f", "-", "-o", "json", "--max-files=3"], file).await;
    assert_eq!(values(&output), ["one"]);

    // The warning names the digest that the fetcher's code has computed.
    let path = repository.path();
    let digest = freshet(&["digest", "--max-files=3", path.to_str().unwrap()], "").await;
    assert_has(&output.stderr, &format!("current content, {},", digest.success().unwrap().trim()));
}

#[tokio::test]
async fn a_checkout_is_compared_with_the_cluster() {
    let world = World::new().await;
    world.install("app", "1h", app("one")).await;
    let checkout = folder(&[
        ("app/app.yaml", &app("two")),
        ("cluster/app.yaml", &component("app", &in_fleet("app"))),
    ]);
    let root = checkout.path().display();
    let shown = world.says(1, &format!("diff -f {root}/cluster --source {root}")).await;
    assert_has(shown, "data.value\n    - one\n    + two\n");
}

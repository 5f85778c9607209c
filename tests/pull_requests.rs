//! `freshet diff --base`: two checkouts, and no cluster.

use std::process::Command;

use freshet_testbed::{Origin, Output, Scratch};
use serde_json::{Value, json};

use crate::checkouts::{FLEET, component, folder, in_fleet};
use crate::support::{BINARY, app, assert_has, config_map, manifest, with_programs};

/// The Components are in `clusters`.
fn command([base, source]: [&Scratch; 2], flags: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.current_dir(source.path()).env("KUBECONFIG", "/nonexistent").envs([with_programs()]);
    command
        .args(["diff", "-f", "clusters", "--source", ".", "--base"])
        .arg(base.path())
        .args(flags);
    command
}

pub async fn diff(sides: [&Scratch; 2], flags: &[&str], code: i32) -> Output {
    let output = freshet_testbed::run(command(sides, flags), "").await.unwrap();
    assert_eq!(output.code, Some(code), "{output:?}");
    output
}

/// "component verb object" of each change.
fn changes(output: &Output) -> Vec<String> {
    let all: Vec<Value> = serde_json::from_str(&output.stdout).unwrap();
    let words =
        |it: &Value| ["component", "verb", "object"].map(|key| it[key].as_str().unwrap()).join(" ");
    all.iter().map(|it| words(it).replace("freshet-system/", "")).collect()
}

#[tokio::test]
async fn components_are_changed_added_and_removed_and_an_untouched_one_is_not_rendered() {
    let of = |name: &str| component(name, &in_fleet(name));
    let same = [
        ("clusters/README.md", "Components of freshet.dev/v1alpha1"),
        ("clusters/values.yaml", "replicas: 2"),
        ("clusters/changed.yaml", &*of("changed")),
        ("untouched/kustomization.yaml", "resources: [app.yaml]"),
        ("untouched/app.yaml", &*app("one")),
    ];
    let with = |more: &[(&str, &str)]| folder(&[&same[..], more].concat());
    let base = with(&[
        ("clusters/untouched.yaml", &of("untouched")),
        ("changed/app.yaml", &app("one")),
        ("clusters/gone.yaml", &of("gone")),
        ("gone/app.yaml", &app("one")),
    ]);
    let source = with(&[
        ("clusters/moved/here.yaml", &of("untouched")),
        ("changed/app.yaml", &app("two")),
        ("clusters/new.yaml", &of("new")),
        ("new/app.yaml", &app("one")),
    ]);
    let mut without_programs = command([&base, &source], &["-o", "json"]);
    without_programs.env("PATH", "");
    let output = freshet_testbed::run(without_programs, "").await.unwrap();
    assert_eq!(output.code, Some(1), "{output:?}");
    assert_eq!(
        changes(&output),
        [
            "changed Configure ConfigMap app",
            "gone Delete ConfigMap app",
            "new Create ConfigMap app"
        ]
    );
    let text = diff([&base, &source], &[], 1).await.stdout;
    assert_has(&text, "data.value\n    - one\n    + two\n");
    assert_has(&text, "stays in the cluster, because deletionPolicy is not Delete");
    let same = diff([&source, &source], &[], 0).await;
    assert_eq!((&*same.stdout, &*same.stderr), ("", "no difference: 3 Components\n"));
}

#[tokio::test]
async fn a_failure_hides_no_other_component_and_is_never_a_deletion() {
    let of = |name: &str| component(name, &in_fleet(name));
    let all = [of("good"), of("folderless"), of("mended")].join("---\n");
    let base = folder(&[
        ("clusters/all.yaml", &all),
        ("clusters/typo.yaml", &of("typo")),
        ("typo/app.yaml", &app("one")),
        ("good/app.yaml", &app("one")),
        ("folderless/app.yaml", &app("one")),
        ("mended/app.yaml", "["),
    ]);
    let source = folder(&[
        ("clusters/all.yaml", &all),
        ("clusters/typo.yaml", &(of("typo") + "  [")),
        ("good/app.yaml", &app("two")),
        ("mended/app.yaml", &app("one")),
    ]);
    let output = diff([&base, &source], &["-o", "json"], 2).await;
    assert_eq!(changes(&output), ["good Configure ConfigMap app", "mended Create ConfigMap app"]);
    assert_has(&output.stderr, "freshet-system/folderless: the source has no path folderless");
    assert_has(&output.stderr, "typo.yaml: ");
    let markdown = diff([&base, &source], &["-o", "markdown"], 2).await.stdout;
    assert_has(&markdown, "2 of 4 Components would change, and 2 could not be compared");
    assert_has(&markdown, "because the base does not render");
}

#[tokio::test]
async fn another_source_is_fetched_only_if_its_component_changes() {
    let origin = Origin::start().await.unwrap();
    for name in ["one", "two", "same"] {
        origin.put(&format!("/{name}"), app(name));
    }
    let at = |path: &str| json!({"source": {"http": {"url": origin.url(path)}}});
    let mut elsewhere = in_fleet("deploy");
    elsewhere["source"]["git"]["url"] = origin.url("/other.git").replace("http:", "https:").into();
    let mut released = in_fleet("app");
    released["source"]["git"]["ref"] = "v1.2.3".into();
    let side = |value: &str| {
        let components = [
            component("bumped", &at(&format!("/{value}"))),
            component("same", &at("/same")),
            component("elsewhere", &elsewhere),
            component("released", &released),
            component("own", &in_fleet("app")),
        ];
        folder(&[("clusters/all.yaml", &components.join("---\n")), ("app/app.yaml", &app(value))])
    };
    let output = diff([&side("one"), &side("two")], &["-o", "json"], 1).await;
    assert_eq!(changes(&output), ["bumped Configure ConfigMap app", "own Configure ConfigMap app"]);
    assert_eq!(origin.log("/same").len(), 0);
}

#[tokio::test]
async fn random_values_are_no_change_and_secrets_are_masked_or_absent() {
    let mut spec = in_fleet("chart");
    spec["helmRelease"] =
        json!({"valuesFrom": [{"secretRef": {"name": "absent"}}, {"secretRef": {"name": "db"}}]});
    spec["variables"] = json!({"from": [{"secretRef": {"name": "settings"}}]});
    let db = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"values.yaml": "password: hunter2"}});
    let side = |value: &str| {
        let template = format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: app}}\ndata:\n  \
             random: r{{{{ randAlphaNum 20 }}}}\n  value: {value} {{{{ .Values.password }}}} ${{DOMAIN}}\n\
             ---\napiVersion: v1\nkind: Secret\nmetadata: {{name: own}}\nstringData: {{key: swordfish-{value}}}\n"
        );
        folder(&[
            ("clusters/app.yaml", &component("app", &spec)),
            ("clusters/secrets/db.yaml", &manifest(std::slice::from_ref(&db))),
            ("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n"),
            ("chart/templates/all.yaml", &template),
        ])
    };
    let text = diff([&side("one"), &side("two")], &[], 1).await.stdout;
    assert_has(&text, "rendered without Secret absent, Secret settings");
    assert_has(&text, "- one *** ${DOMAIN}\n    + two *** ${DOMAIN}\n");
    assert_has(&text, "data.key");
    assert!(!["random", "hunter2", "swordfish"].iter().any(|it| text.contains(it)), "{text}");
}

#[tokio::test]
async fn markdown_keeps_a_users_text_in_a_fence_and_fits_a_comment() {
    let side = |objects: &[Value]| {
        folder(&[
            ("clusters/app.yaml", &component("app", &in_fleet("app"))),
            ("app/all.yaml", &manifest(objects)),
        ])
    };
    let base = side(&[config_map("app", "one"), config_map("old", "x")]);
    let large = config_map("large", &"a line of text\n".repeat(20_000));
    let source = side(&[config_map("app", "```\n<img src=x> | @all\n"), large]);
    let markdown = diff([&base, &source], &["-o", "markdown"], 1).await.stdout;
    assert!(markdown.len() <= 60_000, "{}", markdown.len());
    assert_has(&markdown, "| `freshet-system/app` | 1 | 1 | 1 |");
    let parts: Vec<_> = markdown.split("\n````").collect();
    let [_, fenced, after] = parts[..] else { panic!("{markdown}") };
    assert_has(fenced, "\n+     <img src=x> | @all\n");
    assert_has(fenced, "\n- ConfigMap freshet-system/old");
    assert_has(after, "lines are left out");
}

#[tokio::test]
async fn a_base_inside_the_source_is_not_part_of_the_source() {
    let of_root =
        component("app", &json!({"source": in_fleet("")["source"], "exclude": ["clusters/"]}));
    let source = folder(&[
        ("clusters/app.yaml", &of_root),
        ("app.yaml", &app("two")),
        ("base/clusters/app.yaml", &of_root),
        ("base/app.yaml", &app("one")),
    ]);
    let mut command = Command::new(BINARY);
    command.current_dir(source.path()).args("diff -f . --source . --base base -o json".split(' '));
    let output = freshet_testbed::run(command, "").await.unwrap();
    assert_eq!(changes(&output), ["app Configure ConfigMap app"], "{output:?}");
}

fn git(checkout: &Scratch, commands: &[&str]) {
    for arguments in commands {
        let mut git = Command::new("git");
        git.current_dir(checkout.path()).args(["-c", "user.name=a", "-c", "user.email=a@a.test"]);
        let output = git.args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

#[tokio::test]
async fn a_checkout_that_replaces_no_source_says_so() {
    let spec = json!({"source": in_fleet("")["source"], "exclude": ["clusters/"]});
    let [base, source] = ["one", "two"].map(|value| {
        folder(&[("clusters/app.yaml", &component("app", &spec)), ("app.yaml", &app(value))])
    });
    git(&source, &["init", "remote add origin https://127.0.0.1:1/fork.git"]);
    assert_has(diff([&base, &source], &[], 0).await.stderr, "pass --repository");
    assert_has(diff([&base, &source], &["-o", "markdown"], 0).await.stdout, "pass --repository");
    let named = diff([&base, &source], &["--repository", FLEET], 1).await;
    assert!(!named.stdout.contains("--repository"), "{named:?}");
}

#[tokio::test]
async fn a_ref_like_a_version_is_compared_if_the_checkout_has_such_a_branch() {
    let mut spec = in_fleet("app");
    spec["source"]["git"]["ref"] = "1.28".into();
    let [base, source] = ["one", "two"].map(|value| {
        folder(&[("clusters/app.yaml", &component("app", &spec)), ("app/app.yaml", &app(value))])
    });
    git(&source, &["init", "commit --allow-empty -m first"]);
    diff([&base, &source], &[], 0).await;
    git(&source, &["update-ref refs/remotes/origin/1.28 HEAD"]);
    assert_has(diff([&base, &source], &[], 1).await.stdout, "+ two");
}

#[tokio::test]
async fn a_manifest_that_loses_its_type_is_an_error_as_in_the_cluster() {
    let side = |other: &str| {
        folder(&[
            ("clusters/app.yaml", &component("app", &in_fleet("app"))),
            ("app/app.yaml", &app("one")),
            ("app/other.yaml", other),
        ])
    };
    let (whole, typeless) = (side(&manifest(&[config_map("other", "x")])), side("data: {a: b}"));
    let output = diff([&whole, &typeless], &[], 2).await;
    assert_has(&output.stderr, "app/other.yaml has neither apiVersion nor kind, but has objects");
    diff([&side("data: {a: c}"), &typeless], &[], 0).await;
}

#[tokio::test]
async fn a_patch_is_no_component_but_a_component_without_a_source_is_an_error() {
    let side = |kustomization: &str| {
        folder(&[
            ("clusters/app.yaml", &component("app", &in_fleet("app"))),
            ("clusters/prod/patch.yaml", &component("app", &json!({"interval": "1m"}))),
            ("clusters/prod/kustomization.yaml", kustomization),
            ("app/app.yaml", &app("one")),
        ])
    };
    let patched = side("patches: [{path: patch.yaml}]");
    diff([&patched, &side("patchesStrategicMerge: [./patch.yaml]")], &[], 0).await;
    let output = diff([&patched, &side("resources: [patch.yaml]")], &[], 2).await;
    assert_has(&output.stderr, "prod/patch.yaml: the spec is not valid");
}

#[tokio::test]
async fn a_syntax_error_is_shown_in_the_file_of_a_config_map_that_is_named() {
    let mut spec = in_fleet("app");
    spec["variables"] = json!({"from": [{"configMapRef": {"name": "vars"}}]});
    let map = |name: &str, rest: &str| manifest(&[config_map(name, "x")]) + rest;
    let side = |rest: &str| {
        folder(&[
            ("clusters/app.yaml", &component("app", &spec)),
            ("clusters/vars.yaml", &map("vars", rest)),
            ("clusters/unrelated.yaml", &map("unrelated", "\nx: [")),
            ("app/app.yaml", &app("one")),
        ])
    };
    let output = diff([&side(""), &side("\nx: [")], &[], 2).await;
    assert_has(&output.stderr, "vars.yaml: ");
    assert!(!output.stderr.contains("unrelated"), "{output:?}");
}

//! A chart's values: files of the chart, single values, optional entries and other sources.

use std::process::Command;

use freshet_proto::Digest;
use freshet_testbed::{Origin, Reply, tools};
use serde_json::{Value, json};

use crate::checkouts::{FLEET, component, folder};
use crate::helm::{chart, showing};
use crate::pull_requests::diff;
use crate::read_sets::Monorepo;
use crate::support::{World, archive_source, assert_has, freshet, refusal, rendered};

/// A packaged chart that shows all of its values, or fails with the value `fail`.
fn chart_source(origin: &Origin, files: &[(&str, &str)]) -> Value {
    let template = showing("toJson .Values") + "{{ with .Values.fail }}{{ fail . }}{{ end }}";
    archive_source(origin, chart("1.0.0", &[files, &[("templates/app.yaml", &*template)]].concat()))
}

fn from_login(key: &str) -> Value {
    json!({"secretRef": {"name": "login", "key": key}})
}

#[tokio::test]
async fn files_and_target_paths_give_what_helm_gives() {
    let defaults = ("values.yaml", "{kept: 0, gone: 0, back: {default: 0}, list: [default]}");
    let files = [
        (
            "bom.yaml",
            "\u{feff}bom: 1\nmap: {a: 1}\nscalar: 1\ngone: null\nback: null\nboth: {a: 1}\n",
        ),
        ("crlf.yaml", "text: |\r\n  one\r\n  two\r\nmap: 2\r\nscalar: {b: 2}\r\nback: {b: 2}\r\n"),
        ("empty.yaml", ""),
        ("comments.yaml", "# nothing\n\n# here"),
        (
            "documents.yaml",
            "---\n# first\n---\nboth: null\nlast: 1\n--- # third\nboth: {b: 2}\nlast: 2\n---\n",
        ),
        (
            "types.yaml",
            "base: &b {enabled: yes, mode: 0755, big: 12345678901}\ncopy: {<<: *b, x: 1e3}\n80: a\n",
        ),
        ("hosts.json", "{\n\t\"hosts\": [{\"name\": \"a\", \"port\": 1}]\n}"),
    ];
    let targets = [
        ("auth.password", "a,b={c}\\,[0] \"d\": #e\n"),
        ("auth.pin", "007"),
        ("auth.flag", "true"),
        ("auth.none", "null"),
        ("auth.empty", ""),
        ("auth.rare", "\u{feff}a\u{7f}\u{85}\u{2028} \u{1f511}"),
        (r"labels.a\.io/b\,c\=d\[e\\", "escaped"),
        ("hosts[0].name", "first"),
        ("hosts[2].paths[1][0]", "nested"),
        ("list[1]", "second"),
    ];
    let origin = Origin::start().await.unwrap();
    let ignore = (".helmignore", "bom.yaml");

    let template = showing("toJson .Values | b64enc");
    let about = ("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    let local =
        folder(&[&files[..], &[about, defaults, ("templates/app.yaml", &*template)]].concat());
    let mut helm = Command::new(tools::path("helm").unwrap());
    helm.current_dir(local.path()).args(["template", "."]);
    helm.args(files.map(|(name, _)| format!("--values={name}")));
    let mut keys: Value = files.into_iter().collect();
    let mut single = Vec::new();
    for (index, (path, text)) in targets.into_iter().enumerate() {
        let key = format!("value-{index}");
        local.write(&key, text).unwrap();
        helm.arg(format!("--set-file={path}={key}"));
        single.push(json!({"secretRef": {"name": "login", "key": key}, "targetPath": path}));
        keys[key] = text.into();
    }
    let output = freshet_testbed::run(helm, "").await.unwrap().success().unwrap();
    let expected = output.trim().rsplit('"').nth(1).unwrap();

    let all = [&files[..], &[defaults, ignore, ("templates/app.yaml", &*template)]].concat();
    let mut spec = archive_source(&origin, chart("1.0.0", &all));
    let names = files.map(|(name, _)| name);
    let of_other_source =
        |name: &str| json!({"source": spec["source"], "path": format!("app/{name}")});
    let before_single = |entries: [Value; 7]| [&entries[..], &single].concat();
    for release in [
        json!({"valuesFiles": names, "valuesFrom": single}),
        json!({"valuesFrom": before_single(names.map(from_login))}),
        json!({"valuesFrom": before_single(names.map(of_other_source))}),
    ] {
        spec["helmRelease"] = release;
        assert_eq!(rendered(&spec, &keys).await, [format!("app={expected}")], "{spec}");
    }
}

#[tokio::test]
async fn bad_values_are_refused_by_name_and_a_secret_is_not_quoted() {
    let origin = Origin::start().await.unwrap();
    let mut spec =
        chart_source(&origin, &[("list.yaml", "a: 1\n---\n- b"), ("bad.yaml", "a: 1\nb: [")]);
    let keys =
        json!({"word": "hunter2", "alias": "a: *hunter2", "later": "a: 1\n---\nfail: hunter2"});
    let files = |path: &str| json!({"valuesFiles": [path]});
    let from = |entry: Value| json!({"valuesFrom": [entry]});
    let word =
        |path: &str| json!({"secretRef": {"name": "login", "key": "word"}, "targetPath": path});
    let at = |path: &str| json!({"http": {"url": origin.url(path)}});
    origin.reply("/broken", Reply::status(403));
    origin.put("/values.yaml", "a: 1");
    origin.put("/SUMS", format!("{}  values.yaml\n", Digest::of("a: 2").hex()));
    let mut verified = at("/values.yaml");
    verified["verify"] = json!({"checksums": "SUMS"});
    for (release, words) in [
        (files("absent.yaml"), "has no file ./app/absent.yaml"),
        (files("../../outside.yaml"), "points outside the source"),
        (files("list.yaml"), "./app/list.yaml: the values are not a YAML mapping"),
        (files("bad.yaml"), "./app/bad.yaml"),
        (from(from_login("word")), "set targetPath"),
        (from(from_login("alias")), "key alias of Secret login"),
        (from(from_login("later")), "helm failed"),
        (from(word("fail")), "helm failed"),
        (from(word("a[b]")), "the targetPath a[b] needs a number"),
        (
            from(json!({"source": at("/download"), "path": "absent.yaml"})),
            "has no file absent.yaml",
        ),
        (from(json!({"source": at("/absent?key=hunter2")})), "/absent"),
        (from(json!({"source": at("/broken"), "optional": true})), "403"),
        (from(json!({"source": verified})), "SUMS"),
        (from(json!({"source": {}})), "valuesFrom[0].source: set exactly one"),
    ] {
        spec["helmRelease"] = release;
        assert_has(refusal(&spec, &keys, &[]).await, words);
    }
}

#[tokio::test]
async fn what_is_optional_is_picked_up_when_it_appears_and_a_failure_is_not_an_absence() {
    let world = World::new().await;
    let mut spec = chart_source(&world.origin, &[("prod.yaml", "{a: file, b: file, c: file}")]);
    let from = json!([
        {"source": {"http": {"url": world.origin.url("/more.yaml")}}, "optional": true},
        {"secretRef": {"name": "db", "key": "password"}, "targetPath": "b", "optional": true},
    ]);
    spec["helmRelease"] =
        json!({"valuesFiles": ["prod.yaml"], "valuesFrom": from, "values": {"c": "own"}});
    world.declare("app", &spec).await;
    world.delivers("app", r#"{"a":"file","b":"file","c":"own"}"#).await;
    assert_eq!(rendered(&spec, &json!({})).await, [r#"app={"a":"file","b":"file","c":"own"}"#]);

    world.secret("db", &json!({"user": "me"})).await;
    world.origin.put("/more.yaml", "{a: more, b: more, c: more}");
    world.delivers("app", r#"{"a":"more","b":"more","c":"own"}"#).await;
    world.secret("db", &json!({"password": "0123"})).await;
    let complete = r#"{"a":"more","b":"0123","c":"own"}"#;
    world.delivers("app", complete).await;

    world.origin.reply("/more.yaml", Reply::status(401));
    assert_has(world.condition("app", "Fetched", "Unauthorized").await, "/more.yaml");
    assert_eq!(world.value("app").await, complete);
    world.origin.put("/more.yaml", "");
    world.refresh("app").await;
    world.delivers("app", r#"{"a":"file","b":"0123","c":"own"}"#).await;
}

#[tokio::test]
async fn values_from_a_repository_are_followed_approved_pinned_and_rolled_back() {
    let repo = Monorepo::new().await;
    let world = &repo.world;
    let mut spec = chart_source(&world.origin, &[]);
    let source = json!({"git": repo.spec("")["source"]["git"], "secretRef": {"name": "login"}});
    spec["helmRelease"] = json!({"valuesFrom": [
        {"source": source, "path": "prod/values.yaml"},
        {"source": source, "path": "prod/tag", "targetPath": "tag", "optional": true},
    ]});
    repo.commit(&[("prod/values.yaml", "a: 1")]).await;
    world.declare("app", &spec).await;
    let first = world.delivers("app", r#"{"a":1}"#).await["status"]["appliedRevision"].take();
    assert_eq!(first["includes"][0]["url"], repo.origin.url("/app.git?ref=main"));

    let audit = world.settle("app").await;
    repo.commit(&[("staging/values.yaml", "a: 9")]).await;
    world.refresh("app").await;
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    assert_eq!(world.get("app").await["status"]["history"][0]["revision"], 1);
    repo.commit(&[("prod/tag", "1.10")]).await;
    world.delivers("app", r#"{"a":1,"tag":"1.10"}"#).await;

    spec["revision"] = json!({"policy": "Approve"});
    world.declare("app", &spec).await;
    world.settle("app").await;
    repo.commit(&[("prod/values.yaml", "a: 2")]).await;
    world.condition("app", "UpToDate", "AwaitingApproval").await;
    assert_has(world.says(1, "diff app").await, r#"\"a\":2"#);
    assert_eq!(world.value("app").await, r#"{"a":1,"tag":"1.10"}"#);
    world.says(0, "approve app --wait").await;
    assert_eq!(world.value("app").await, r#"{"a":2,"tag":"1.10"}"#);

    // Other values are applied under a pin, with the pinned bytes of the file.
    spec["revision"] = json!({"pin": first["digest"]});
    world.declare("app", &spec).await;
    world.settle("app").await;
    repo.commit(&[("prod/values.yaml", "a: 3")]).await;
    world.condition("app", "UpToDate", "Pinned").await;
    spec["helmRelease"]["values"] = json!({"b": 1});
    world.declare("app", &spec).await;
    let shows = async |text: &str| {
        world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == text).await;
    };
    shows(r#"{"a":2,"b":1,"tag":"1.10"}"#).await;

    spec["revision"] = json!({});
    world.declare("app", &spec).await;
    world.delivers("app", r#"{"a":3,"b":1,"tag":"1.10"}"#).await;
    world.says(0, "rollback app").await;
    shows(r#"{"a":2,"b":1,"tag":"1.10"}"#).await;
}

#[tokio::test]
async fn a_checkout_stands_in_for_the_repository_of_the_values() {
    let origin = Origin::start().await.unwrap();
    let mut spec = chart_source(&origin, &[]);
    let source = json!({"git": {"url": FLEET, "ref": "main"}});
    spec["helmRelease"] = json!({"valuesFrom": [{"source": source, "path": "prod/values.yaml"}]});
    let app = component("app", &spec);
    let [base, changed] = ["a: before", "a: after"]
        .map(|values| folder(&[("clusters/app.yaml", &app), ("prod/values.yaml", values)]));
    let arguments = ["render", "-f", "-", "--source", base.path().to_str().unwrap()];
    assert_has(freshet(&arguments, &app).await.success().unwrap(), "before");
    let shown = diff([&base, &changed], &[], 1).await.stdout;
    assert_has(&shown, "before");
    assert_has(&shown, "after");
}

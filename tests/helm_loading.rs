//! The files, dependencies and schemas of a chart, compared with the real Helm.

use freshet_testbed::{Origin, Reply, Scratch};
use serde_json::{Value, json};

use crate::helm::{chart, showing};
use crate::helm_repositories::helm_renders;
use crate::support::{World, archive_source, assert_has, gzip, refusal, rendered};

const ABOUT: &str = "apiVersion: v2\nname: app\nversion: 1.0.0\n";
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

type Files = Vec<(&'static str, Vec<u8>)>;

fn file(path: &'static str, content: impl std::fmt::Display) -> (&'static str, Vec<u8>) {
    (path, content.to_string().into())
}

/// A tar.gz with `files` in the folder `app`.
fn packed(files: &Files) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, format!("app/{path}"), &bytes[..]).unwrap();
    }
    gzip(&archive.into_inner().unwrap())
}

/// A spec for the folder with `files`.
fn folder_spec(origin: &Origin, files: &Files, values: &Value) -> Value {
    let mut spec = archive_source(origin, packed(files));
    spec["path"] = "app".into();
    spec["helmRelease"] = json!({"values": values});
    spec
}

/// Renders the folder with Helm and with Freshet. Both must give the same objects, or both must
/// fail, and then Freshet's message is returned.
async fn compared(origin: &Origin, files: &Files, values: &Value) -> Result<Vec<String>, String> {
    let scratch = Scratch::new().unwrap();
    for (path, bytes) in files {
        scratch.write(&format!("app/{path}"), bytes).unwrap();
    }
    let values_file = scratch.write("values.json", values.to_string()).unwrap();
    let folder = scratch.path().join("app");
    let spec = folder_spec(origin, files, values);
    let Ok(expected) =
        helm_renders(&[folder.to_str().unwrap(), "-f", values_file.to_str().unwrap()]).await
    else {
        return Err(refusal(&spec, &Value::Null, &[]).await);
    };
    let mut own = rendered(&spec, &Value::Null).await;
    own.sort();
    assert_eq!(own, expected);
    Ok(own)
}

#[tokio::test]
async fn a_helmignore_takes_out_what_it_takes_out_in_helm() {
    let origin = Origin::start().await.unwrap();
    let listing = "{{ range $path, $_ := .Files }}{{ if ne $path `.helmignore` }}{{ $path }} {{ end }}{{ end }}";
    let mut files =
        vec![file("Chart.yaml", ABOUT), file("templates/a.yaml", showing("tpl .Values.text ."))];
    let names = [
        "a.md",
        "b.md",
        "c.txt",
        "{a,b}",
        "#a",
        "ci",
        "docs/a.md",
        "docs/ci/a",
        "x/docs/b.txt",
        "x/!",
    ];
    files.extend(names.map(|name| file(name, "")));
    for (rules, is_valid) in [
        ("\u{feff}*.md\r\n# c.txt\nci/", true),
        ("/*.md\ndocs/*\n{a,b}\n\\#a", true),
        ("[^a].*d\n[a-c].t?t\n[!x]", true),
        ("*/*/*.t*t\n/ci", true),
        ("![Ctad]*", true),
        ("docs/**", false),
        ("[a", false),
    ] {
        let files = [&files[..], &[file(".helmignore", rules)]].concat();
        match compared(&origin, &files, &json!({"text": listing})).await {
            Ok(_) => assert!(is_valid, "{rules}"),
            Err(message) => {
                assert!(!is_valid && message.contains(".helmignore, line 1"), "{message}");
            }
        }
    }
}

#[tokio::test]
async fn a_package_may_be_at_the_path() {
    let origin = Origin::start().await.unwrap();
    let inner = [
        ("templates/a.yaml", &*showing(".Files.Get `a.md`")),
        ("a.md", "one"),
        (".helmignore", "*.md"),
    ];
    let mut spec =
        folder_spec(&origin, &vec![("app-1.0.0.tgz", chart("1.0.0", &inner))], &json!({}));
    spec["path"] = "app/app-1.0.0.tgz".into();
    assert_eq!(rendered(&spec, &Value::Null).await, ["app=one"]);
}

#[tokio::test]
async fn dependencies_are_listed_locked_and_filtered_as_in_helm() {
    let origin = Origin::start().await.unwrap();
    let entries = ["1.0", "1.1.0", "1.2.0"].map(|version| {
        let files = vec![
            file("Chart.yaml", format!("name: db\nversion: '{version}'\ndependencies: [{{name: absent, repository: '{}'}}]", origin.url("/none"))),
            file("templates/db.yaml", showing(".Chart.Version")),
        ];
        origin.put(&format!("/{version}.tgz"), packed(&files));
        json!({"name": "db", "version": version, "urls": [format!("{version}.tgz")]})
    });
    origin.put("/index.yaml", json!({"entries": {"db": entries}}).to_string());
    let listing = |version: &str| json!({"dependencies": [{"name": "db", "version": version, "repository": origin.url("?key=a/")}]});
    let with_dependency = |api_version: &str| {
        let mut about = listing("1.x, !=1.2.0");
        about["apiVersion"] = api_version.into();
        about["name"] = "app".into();
        about["version"] = "1.0.0".into();
        file("Chart.yaml", about)
    };
    for (files, expected) in [
        (vec![with_dependency("v2"), file("charts/_db/Chart.yaml", "name: db")], "1.1.0"),
        (vec![with_dependency("v2"), file(".helmignore", "d[b].yaml")], "1.1.0"),
        (vec![with_dependency("v1"), file("requirements.lock", listing("1.0"))], "1.0"),
        (vec![with_dependency("v1"), file("requirements.yaml", listing("=>1.2"))], "1.2.0"),
        (
            vec![
                file("Chart.yaml", ABOUT),
                file("requirements.yaml", listing("1.x")),
                file("Chart.lock", listing("1.1.0")),
            ],
            "1.1.0",
        ),
    ] {
        let spec = folder_spec(&origin, &files, &json!({}));
        assert_eq!(rendered(&spec, &Value::Null).await, [format!("app={expected}")]);
    }
    assert!(origin.log("/index.yaml").iter().all(|it| it.request.target.ends_with("?key=a/")));
}

#[tokio::test]
async fn remote_schemas_check_the_values_as_in_helm() {
    let origin = Origin::start().await.unwrap();
    let url = |path: &str| origin.url(&format!("/schemas/{path}"));
    let serve =
        |path: &str, schema: Value| origin.put(&format!("/schemas/{path}"), schema.to_string());
    serve("number.json", json!({"type": "integer"}));
    serve("deep/never.json", json!(false));
    serve("meta.json", json!({"$schema": DRAFT_7}));
    serve(
        "many.json",
        json!({
            "$id": url("deep/renamed.json"),
            "$defs": {
                "a b/%": {"$ref": "../number.json"},
                "named": {"$anchor": "name", "$ref": "never.json"},
                "inner": {"$id": "inner.json", "$ref": "#/$defs/it", "$defs": {"it": {"const": {"description": "a"}}}},
                "unused": {"$ref": "absent.json"},
            },
            "properties": {"again": {"$ref": "../many.json"}, "inner": {"$ref": "inner.json"}, "list": {"prefixItems": [{"type": "integer"}]}},
        }),
    );
    serve(
        "old.json",
        json!({
            "$schema": "http://json-schema.org/draft-04/schema#",
            "$ref": "#/definitions/it",
            "definitions": {"it": {"minimum": 1, "exclusiveMinimum": true}},
        }),
    );
    serve(
        "tree.json",
        json!({"$dynamicAnchor": "node", "type": "object", "additionalProperties": {"$dynamicRef": "#node"}}),
    );
    let properties = json!({
        "pointer": {"$ref": url("many.json#/$defs/a%20b~1%25")},
        "anchor": {"$ref": url("many.json#name")},
        "whole": {"$ref": "many.json"},
        "old": {"$ref": "old.json"},
        "tree": {"$ref": "tree.json"},
        "builtIn": {"$ref": DRAFT_7},
        "urn": {"$ref": "urn:example:any"},
        "$ref": {"default": {"$ref": url("absent.json")}},
    });
    let good = json!({"pointer": 1, "whole": {"again": {"inner": {"description": "a"}, "list": [1]}}, "old": 2, "tree": {"a": {}}});
    let bad = json!({"pointer": "a", "anchor": 1, "whole": {"again": {"inner": {}, "list": ["a"]}}, "old": 1, "tree": {"a": {"b": 1}}});
    for draft in [DRAFT_7, "https://json-schema.org/draft/2020-12/schema", &url("meta.json")] {
        let schema = json!({"$schema": draft, "$id": url("own.json"), "properties": properties});
        let files = vec![
            file("Chart.yaml", ABOUT),
            file("values.schema.json", format!("\u{feff}{schema}")),
            file("templates/a.yaml", showing(".Values.old")),
        ];
        assert_eq!(compared(&origin, &files, &good).await.unwrap(), ["app=2"]);
        let message = compared(&origin, &files, &bad).await.unwrap_err();
        for path in
            ["pointer", "anchor", "whole/again/inner", "whole/again/list/0", "old", "tree/a/b"]
        {
            assert_has(&message, &format!("at '/{path}'"));
        }
    }

    origin.put("/schemas/page", "<html>");
    for (path, words) in [
        ("absent?key=hunter2", "404"),
        ("page", "not a JSON schema"),
        ("number.json#/a", "has no #/a"),
    ] {
        let files =
            vec![file("Chart.yaml", ABOUT), file("values.schema.json", json!({"$ref": url(path)}))];
        assert_has(compared(&origin, &files, &json!({})).await.unwrap_err(), words);
    }
}

#[tokio::test]
async fn the_remote_schemas_of_subcharts_count_while_the_subchart_is_on() {
    let origin = Origin::start().await.unwrap();
    origin.put("/size.json", r#"{"properties": {"size": {"type": "integer"}}}"#);
    let subchart = |name: &str, schema: &str| {
        vec![
            file("Chart.yaml", ABOUT.replace("app", name)),
            file("values.yaml", "{size: 1, enabled: false}"),
            file("values.schema.json", json!({"$ref": origin.url(schema)})),
            file("templates/a.yaml", showing(".Values.size").replace("app", name)),
        ]
    };
    let mut outer = subchart("outer", "/size.json");
    outer.push(("charts/inner-1.0.0.tgz", packed(&subchart("inner", "/size.json"))));
    let dependencies = "dependencies:
        - {name: extra, version: 1.x, alias: more, condition: 'absent.enabled,more.enabled'}
        - {name: tagged, tags: [rare]}";
    let files = vec![
        file("Chart.yaml", format!("{ABOUT}{dependencies}")),
        file("values.yaml", "tags: {rare: false}"),
        file("charts/plain/Chart.yaml", ABOUT.replace("app", "plain")),
        file("charts/plain/values.schema.json", json!({"$ref": origin.url("/size.json")})),
        ("charts/outer-1.0.0.tgz", packed(&outer)),
        ("charts/extra-1.0.0.tgz", packed(&subchart("extra", "/absent.json"))),
        ("charts/tagged-1.0.0.tgz", packed(&subchart("tagged", "/absent.json"))),
    ];
    assert_eq!(compared(&origin, &files, &json!({})).await.unwrap(), ["inner=1", "outer=1"]);
    for (values, words) in [
        (json!({"plain": {"size": "a"}}), "plain: - at '/size'"),
        (json!({"outer": {"inner": {"size": "a"}}}), "inner: - at '/size'"),
        (json!({"more": {"enabled": true}}), "cannot fetch"),
        (json!({"tags": {"rare": true}}), "cannot fetch"),
    ] {
        assert_has(compared(&origin, &files, &values).await.unwrap_err(), words);
    }

    origin.put("/absent.json", "true");
    let files = [&files[..], &[file("values-on.yaml", "more: {enabled: true}")]].concat();
    let mut spec = folder_spec(&origin, &files, &json!({}));
    spec["helmRelease"]["valuesFiles"] = json!(["values-on.yaml"]);
    assert!(rendered(&spec, &Value::Null).await.contains(&"extra=1".into()));
}

#[tokio::test]
async fn a_remote_schema_is_an_include_and_stays_fresh() {
    let world = World::new().await;
    let origin = &world.origin;
    let allow = |word: &str| json!({"properties": {"word": {"const": word}}}).to_string();
    origin.put("/word.json", allow("other"));
    let files = vec![
        file("Chart.yaml", ABOUT),
        file("values.schema.json", json!({"$ref": origin.url("/word.json")})),
        file("templates/a.yaml", showing(".Values.word")),
    ];
    world.declare("app", &folder_spec(origin, &files, &json!({"word": "one"}))).await;
    assert_has(world.condition("app", "Fetched", "HelmFailed").await, "at '/word'");
    origin.put("/word.json", allow("one"));
    let revision = world.delivers("app", "one").await["status"]["appliedRevision"].take();
    assert_eq!(revision["includes"][0]["url"], origin.url("/word.json"));

    origin.reply("/word.json", Reply::status(404));
    assert_has(world.condition("app", "Fetched", "NotFound").await, "/word.json");
    world.condition("app", "Ready", "Ready").await;
    let log = origin.log("/word.json");
    assert!(log.iter().all(|it| it.request.headers["user-agent"].starts_with("freshet/")));
}

#[tokio::test]
async fn a_value_that_turns_a_subchart_on_brings_its_remote_schema() {
    let world = World::new().await;
    world.origin.put("/any.json", "true");
    let files = vec![
        file("Chart.yaml", format!("{ABOUT}dependencies: [{{name: sub, condition: sub.enabled}}]")),
        file("templates/a.yaml", showing(".Values.sub.enabled")),
        file("charts/sub/Chart.yaml", ABOUT.replace("app", "sub")),
        file("charts/sub/values.schema.json", json!({"$ref": world.origin.url("/any.json")})),
    ];
    for is_on in [false, true] {
        let values = json!({"sub": {"enabled": is_on}});
        world.declare("app", &folder_spec(&world.origin, &files, &values)).await;
        world.delivers("app", &is_on.to_string()).await;
    }
}

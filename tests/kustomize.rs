//! A folder with a kustomization.

use freshet_testbed::{Origin, Scratch, tools};
use serde_json::{Value, json};

use crate::support::{Flags, World, app, archive_source, assert_has, refusal, rendered, tgz};

#[tokio::test]
async fn an_overlay_is_built_on_its_base_once_kustomize_is_there() {
    let folder = Scratch::new().unwrap();
    let world = World::with(Flags {
        variables: &[("PATH".into(), folder.path().display().to_string())],
        ..Flags::default()
    })
    .await;
    let release = |patch: &str| {
        let overlay = json!({"resources": ["../base"], "patches": [{"target": {"kind": "ConfigMap"}, "patch": patch}]}).to_string();
        tgz(&[
            ("base/kustomization.yaml", "resources: [app.yaml]"),
            ("base/app.yaml", &app("base")),
            ("prod/kustomization.yml", &overlay),
            ("prod/unused.yaml", "a: ["),
        ])
    };
    let setting = |value| {
        release(
            &format!("[{{op: replace, path: /data/value, value: {value}}}]")
                .replace('[', "- ")
                .replace(']', ""),
        )
    };
    let mut spec = archive_source(&world.origin, setting("one"));
    spec["path"] = "prod".into();
    world.declare("app", &spec).await;
    assert_has(
        world.condition("app", "Applied", "ProgramMissing").await,
        "kustomize is not installed",
    );
    std::os::unix::fs::symlink(tools::path("kustomize").unwrap(), folder.path().join("kustomize"))
        .unwrap();
    world.delivers("app", "one").await;

    world.origin.put("/download", release("- {op: remove, path: /absent}"));
    assert_has(world.condition("app", "Fetched", "KustomizeFailed").await, "absent");
    assert_eq!(world.value("app").await, "one");
    world.origin.put("/download", setting("two"));
    world.delivers("app", "two").await;
}

#[tokio::test]
async fn one_below_a_plain_folder_is_built_too() {
    let origin = Origin::start().await.unwrap();
    let files = [
        ("a.yaml", &*app("plain")),
        ("b/system:app.yaml", &app("built")),
        ("b/Kustomization", "{namePrefix: b-, resources: ['system:app.yaml']}"),
    ];
    assert_eq!(
        rendered(&archive_source(&origin, tgz(&files)), &Value::Null).await,
        ["app=plain", "b-app=built"]
    );
}

#[tokio::test]
async fn it_reaches_nothing_outside_the_source_and_runs_no_plugin() {
    let (origin, scratch) = (Origin::start().await.unwrap(), Scratch::new().unwrap());
    origin.put("/remote.yaml", app("hunter2"));
    let file = scratch.write("outside.yaml", app("hunter2")).unwrap();
    let (plain_url, marker) = (origin.url("/remote.yaml"), scratch.path().join("ran"));
    let function = json!({"exec": {"path": "/bin/touch", "args": [marker]}}).to_string();
    let plugin = json!({"apiVersion": "a.test/v1", "kind": "Run", "metadata": {"name": "a", "annotations": {"config.kubernetes.io/function": function}}});
    let cases = [
        (json!({"resources": [file]}), "not in the source"),
        (json!({"bases": ["../.."]}), "not in the source"),
        (
            json!({"helmGlobals": {"chartHome": scratch.path()}, "helmCharts": [{"name": "a"}]}),
            "no repo",
        ),
        (json!({"configMapGenerator": [{"name": "a", "files": [file]}]}), "not in the source"),
        // The path of this plugin exists only after a build. kustomize's own rule refuses the file.
        (json!({"transformers": ["to-file"]}), "is not in or below"),
        // Loopback passes any proxy, so this one is Landlock's to refuse.
        (json!({"transformers": ["to-url"]}), "permission denied"),
        (json!({"generators": ["plugin.yaml"]}), "plugins disabled"),
    ];
    let patcher = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}}";
    let pointing_at = |path: Value| {
        let patch = json!([{"op": "add", "path": "/path", "value": path}]).to_string();
        json!({"resources": ["../patcher.yaml"], "patches": [{"target": {"name": "a"}, "patch": patch}]}).to_string()
    };
    for (kustomization, cause) in cases {
        let files = [
            ("kustomization.yaml", &*kustomization.to_string()),
            ("app.yaml", &app("x")),
            ("plugin.yaml", &plugin.to_string()),
            ("patcher.yaml", patcher),
            ("to-file/kustomization.yaml", &pointing_at(json!(file))),
            ("to-url/kustomization.yaml", &pointing_at(json!(plain_url))),
        ];
        assert_has(refusal(&archive_source(&origin, tgz(&files)), &Value::Null, &[]).await, cause);
    }
    assert!(origin.log("/remote.yaml").is_empty() && !marker.exists());
}

#[tokio::test]
async fn the_spec_is_merged_into_the_kustomization_or_makes_one() {
    let (origin, none) = (Origin::start().await.unwrap(), json!({}));
    let generating = "{namePrefix: own-, configMapGenerator: [{name: app, literals: [value=theirs]}], generatorOptions: {disableNameSuffixHash: true}}";
    let mut spec = archive_source(
        &origin,
        tgz(&[
            ("a/kustomization.yml", generating),
            ("b.yaml", &app("plain")),
            ("renovate.json", "{}"),
            (".hidden/c.yaml", ""),
        ]),
    );
    spec["kustomize"] = json!({"nameSuffix": "-x", "patches": [{"target": {"name": "app"}, "patch": "[{\"op\": \"add\", \"path\": \"/data/value\", \"value\": \"${N}\"}]"}]});
    spec["variables"] = json!({"values": {"N": "004"}});
    let mut both = rendered(&spec, &none).await;
    both.sort();
    assert_eq!(both, ["app-x=004", "own-app-x=004"]);
    (spec["path"], spec["kustomize"]["namePrefix"]) = ("a".into(), "ours-".into());
    assert_eq!(rendered(&spec, &none).await, ["ours-app-x=004"]);
    spec["path"] = "b.yaml".into();
    assert_has(refusal(&spec, &none, &[]).await, "spec.path is not a folder");
}

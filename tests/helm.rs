//! Charts: where they come from, their values, and their limits.

use std::process::Command;

use freshet_testbed::{Origin, Reply, Scratch, tools};
use serde_json::{Value, json};

use crate::oci::open_registry;
use crate::support::{World, archive_source, assert_has, crd, manifest, refusal, rendered, tgz};

/// A template of the ConfigMap `app`.
pub fn showing(expression: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: app}}\ndata:\n  value: {{{{ {expression} | quote }}}}\n"
    )
}

pub fn chart(version: &str, files: &[(&str, &str)]) -> Vec<u8> {
    let about = format!("apiVersion: v2\nname: app\nversion: {version}\n");
    let files: Vec<_> = [("Chart.yaml", &*about)]
        .iter()
        .chain(files)
        .map(|(path, content)| (format!("app/{path}"), *content))
        .collect();
    tgz(&files.iter().map(|(path, content)| (path.as_str(), *content)).collect::<Vec<_>>())
}

/// Publishes charts that show a text, with the index that Helm makes, behind a password.
async fn publish(origin: &Origin, versions: &[(&str, &str)]) {
    let scratch = Scratch::new().unwrap();
    for (version, text) in versions {
        scratch
            .write(
                &format!("app-{version}.tgz"),
                chart(version, &[("templates/app.yaml", &showing(&format!("{text:?}")))]),
            )
            .unwrap();
    }
    let mut helm = Command::new(tools::path("helm").unwrap());
    helm.args(["repo", "index"]).arg(scratch.path());
    freshet_testbed::run(helm, "").await.unwrap().success().unwrap();
    for name in versions
        .iter()
        .map(|(version, _)| format!("app-{version}.tgz"))
        .chain(["index.yaml".into()])
    {
        let bytes = std::fs::read(scratch.path().join(&name)).unwrap();
        origin.handle(&format!("/charts/{name}"), move |request| {
            match request.header("authorization") {
                Some("Basic bWU6aHVudGVyMg==") => Reply::tagged(
                    request,
                    &format!("\"{}\"", freshet_proto::Digest::of(&bytes)),
                    bytes.clone(),
                ),
                _ => Reply::status(401),
            }
        });
    }
}

#[tokio::test]
async fn a_version_that_is_published_again_is_followed() {
    let (world, login) = (World::new().await, json!({"username": "me", "password": "hunter2"}));
    let spec = |name: &str, field: &str, version: &str| {
        let helm =
            json!({"repository": world.origin.url("/charts"), "chart": name, field: version});
        json!({"source": {"helm": helm, "secretRef": {"name": "login"}, "interval": "1s"}})
    };
    publish(&world.origin, &[("0.9.0", "one"), ("0.11.0", "newer")]).await;
    world.secret("login", &json!({"username": "me", "password": "hunter2-wrong"})).await;
    world.declare("app", &spec("app", "version", "v0.9.0")).await;
    world.condition("app", "Fetched", "Unauthorized").await;
    world.secret("login", &login).await;
    assert_eq!(world.delivers("app", "one").await["status"]["appliedRevision"]["version"], "0.9.0");
    assert!(
        world
            .origin
            .next_requests("/charts/index.yaml", 2)
            .await
            .unwrap()
            .iter()
            .all(|poll| poll.status == 304)
    );
    assert_eq!(world.origin.log("/charts/app-0.9.0.tgz").len(), 1);

    publish(&world.origin, &[("0.9.0", "two"), ("0.11.0", "newer")]).await;
    world.delivers("app", "two").await;
    assert_eq!(rendered(&spec("app", "semver", "0.x"), &login).await, ["app=newer"]);
    assert_has(refusal(&spec("other", "version", "1"), &login, &[]).await, "has no chart other");
    assert_has(
        refusal(&spec("app", "version", "1.0.0"), &login, &[]).await,
        "has no version 1.0.0",
    );
    world.origin.put("/charts/app-0.11.0.tgz", chart("0.11.0", &[]));
    assert_has(
        refusal(&spec("app", "version", "0.11.0"), &login, &[]).await,
        "does not have the digest",
    );
}

#[tokio::test]
async fn a_chart_that_helm_pushes_again_to_a_registry_is_followed() {
    let (world, registry) = (World::new().await, open_registry().await);
    let helm = json!({"repository": format!("oci://{}/charts", registry.port), "chart": "app", "version": "1.0.0+build", "plainHttp": true});
    world.declare("app", &json!({"source": {"helm": helm, "interval": "1s"}})).await;
    for value in ["one", "two"] {
        registry
            .scratch
            .write(
                "app.tgz",
                chart("1.0.0+build", &[("templates/app.yaml", &showing(&format!("{value:?}")))]),
            )
            .unwrap();
        registry.client("helm", "push --plain-http app.tgz oci://HOST/charts").await.unwrap();
        world.delivers("app", value).await;
    }
}

#[tokio::test]
async fn values_are_layered_and_followed_and_a_secret_one_is_shown_nowhere() {
    let world = World::new().await;
    let template = showing(r#"printf "%s %s" .Release.Name (toJson .Values.all)"#)
        + "{{ with .Values.fail }}{{ fail . }}{{ end }}\n{{ with .Values.key }}  {{ . }}: x{{ end }}";
    let mut spec = archive_source(
        &world.origin,
        chart(
            "1.0.0",
            &[
                ("values.yaml", "all: {a: 0, b: 0, c: 0, d: 0, gone: 0}"),
                ("templates/app.yaml", &template),
            ],
        ),
    );
    let from = json!([{"configMapRef": {"name": "values", "key": "mine"}}, {"secretRef": {"name": "values"}}]);
    spec["helmRelease"] = json!({"name": "mine", "values": {"all": {"d": 3}}, "valuesFrom": from});
    world.secret("values", &json!({"values.yaml": "all: {c: 2, d: 2}"})).await;
    world.declare("app", &spec).await;
    assert_has(world.condition("app", "Fetched", "NotFound").await, "/values does not exist");
    world.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "values"}, "data": {"mine": "all: {b: 1, c: 1, gone: null}"}})).await;
    world.delivers("app", r#"mine {"a":0,"b":1,"c":2,"d":3}"#).await;
    world.secret("values", &json!({"values.yaml": "all: {c: 9}"})).await;
    world.delivers("app", r#"mine {"a":0,"b":1,"c":9,"d":3}"#).await;

    let faults = [
        ("- hunter2", "Fetched", "InvalidValues"),
        ("fail: hunter2", "Fetched", "HelmFailed"),
        ("a: [hunter2", "Fetched", "InvalidValues"),
        ("key: '*hunter2'", "Fetched", "HelmFailed"),
        ("key: hunter2!", "Applied", "ApplyFailed"),
    ];
    for (values, condition, reason) in faults {
        world.secret("values", &json!({"values.yaml": values})).await;
        let message = world.condition("app", condition, reason).await;
        assert!(!message.contains("hunter2"), "{message}");
        assert_has(world.value("app").await, r#""c":9"#);
    }
    assert!(!world.logs().contains("hunter2"));
}

#[tokio::test]
async fn a_chart_sees_the_real_cluster_and_brings_its_crds() {
    let world = World::new().await;
    let (group, version) =
        (world.group(), world.kube.get("/version").await.unwrap()["gitVersion"].take());
    let template = showing(
        r#"printf "%s %v %v %v" .Capabilities.KubeVersion.Version (.Capabilities.APIVersions.Has "freshet.dev/v1alpha1/Component") (.Capabilities.APIVersions.Has "absent.test/v1") .Release.IsUpgrade"#,
    );
    let own = format!(
        "{{apiVersion: {group}/v1, kind: Widget, metadata: {{name: a, annotations: {{helm.sh/resource-policy: keep}}}}}}"
    );
    let crds = manifest(&[crd(&group, "Widget", "widgets", "Namespaced")]);
    let files = [
        ("crds/widget.yaml", &*crds),
        ("templates/app.yaml", &template),
        ("charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}"),
        ("charts/sub/crds/widget.yaml", &crds),
        ("templates/own.yaml", &own),
    ];
    world.declare("app", &archive_source(&world.origin, chart("1.0.0", &files))).await;
    let component =
        world.delivers("app", &format!("{} true false false", version.as_str().unwrap())).await;
    assert!(
        component["status"]["objects"] == 3
            && crate::support::condition(&component, "Supported").is_null()
    );

    world.origin.put("/download", chart("1.0.0", &files[..4]));
    world.delivers("app", &format!("{} true false true", version.as_str().unwrap())).await;
    assert_has(world.condition("app", "Pruned", "Kept").await, "Widget");
}

#[tokio::test]
async fn a_chart_that_fails_or_runs_away_is_stopped_and_reaches_nothing() {
    let origin = Origin::start().await.unwrap();
    let outside = Scratch::new().unwrap();
    outside.write("schema.json", "{}").unwrap();
    let local =
        json!({"$ref": format!("file://{}/schema.json", outside.path().display())}).to_string();
    let cases: [(_, &[_], _); 6] = [
        (("templates/a.yaml", "{{ .Values.a.b }}"), &[], "templates/a.yaml:1"),
        (("templates/a.yaml", r#"{{ env "HOME" }}"#), &[], r#"function "env" not defined"#),
        (
            (
                "templates/a.yaml",
                "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}",
            ),
            &["--render-timeout=1s"],
            "helm did not finish",
        ),
        (("templates/a.yaml", r#"{{ repeat 2000000000 "a" | len }}"#), &[], "--max-render-memory"),
        (
            ("templates/a.yaml", r##"{{ repeat 2000000 "#" }}"##),
            &["--max-unpacked-size=1MiB"],
            "helm produced more than",
        ),
        (("values.schema.json", &*local), &[], "permission denied"),
    ];
    for (file, flags, cause) in cases {
        assert_has(
            refusal(&archive_source(&origin, chart("1.0.0", &[file])), &Value::Null, flags).await,
            cause,
        );
    }
    let mut plain = archive_source(&origin, tgz(&[("a.yaml", "")]));
    plain["helmRelease"] = json!({});
    assert_has(refusal(&plain, &Value::Null, &[]).await, "no Chart.yaml");
}

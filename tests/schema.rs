//! What the CRD refuses, and that it accepts the examples.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{Flags, World, app, assert_has, new_plane};

#[tokio::test]
async fn a_bad_component_is_refused_with_its_cause() {
    let world = World::new().await;
    let http = json!({"url": world.origin.url("/app")});
    let values_from = |entry: serde_json::Value| json!({"source": {"inline": "x"}, "helmRelease": {"valuesFrom": [entry]}});
    let url = |url: &str| json!({"source": {"http": {"url": url}}});
    let cases = [
        (json!({}), "spec.source: Required"),
        (json!({"source": {}}), "exactly one of"),
        (json!({"source": {"http": http, "inline": "x"}}), "exactly one of"),
        (json!({"source": {"http": {}}}), "url: Required"),
        (json!({"source": {"ftp": {}}}), "field not declared"),
        (url("file:///etc/passwd"), "must be an http or https URL"),
        (url("localhost/app.yaml"), "must be an http or https URL"),
        (url("https://user:password@localhost/app.yaml"), "use secretRef"),
        (json!({"source": {"http": http, "interval": "999ms"}}), "at least 1s"),
        (json!({"source": {"http": http, "interval": "soon"}}), "spec.source.interval"),
        (json!({"source": {"inline": "x", "secretRef": {"name": "a"}}}), "needs a remote source"),
        (json!({"source": {"configMap": {"name": "../a"}}}), "spec.source.configMap.name"),
        (
            json!({"source": {"oci": {"repository": "a.test/b"}}}),
            "exactly one of version and semver",
        ),
        (
            json!({"source": {"oci": {"repository": "a.test/b:v1", "version": "v1"}}}),
            "spec.source.oci.repository",
        ),
        (
            json!({"source": {"github": {"repository": "a/b", "version": "v1", "assets": []}}}),
            "spec.source.github.assets",
        ),
        (
            json!({"source": {"github": {"repository": "a/b", "version": "v1"}}}),
            "unless clusterAPI is set",
        ),
        (json!({"source": {"inline": "x"}, "forceNamespace": true}), "needs targetNamespace"),
        (
            json!({"source": {"inline": "x"}, "variables": {"from": [{}]}}),
            "exactly one of secretRef",
        ),
        (values_from(json!({"secretRef": {"name": "a"}, "path": "b"})), "path needs source"),
        (values_from(json!({"source": {}})), "exactly one of http"),
        (values_from(json!({"source": {"http": http, "interval": "1ms"}})), "at least 1s"),
        (json!({"source": {"inline": "x"}, "images": [{"from": "a/"}]}), "set to, tag or digest"),
        (
            json!({"source": {"inline": "x"}, "images": [{"from": "a/b:v1", "to": "c"}]}),
            "spec.images[0].from",
        ),
        (
            json!({"source": {"inline": "x"}, "clusterAPI": {"type": "Cloud", "name": "a"}}),
            "spec.clusterAPI.type",
        ),
        (json!({"source": {"git": {"url": "file:///srv/a"}}}), "spec.source.git.url"),
        (
            json!({"source": {"git": {"url": "https://me:password@a.test/b"}}}),
            "spec.source.git.url",
        ),
        (
            json!({"source": {"git": {"url": "git@a.test:b", "ref": "a", "semver": "*"}}}),
            "at most one",
        ),
        (
            json!({"source": {"git": {"url": "git@a.test:b"}, "verify": {"checksums": "a"}}}),
            "verify needs",
        ),
        (
            json!({"source": {"http": http, "verify": {"publicKeySecretRef": {"name": "a"}}}}),
            "verify needs",
        ),
        (
            json!({"source": {"http": http}, "helmRelease": {"valuesFrom": [{}]}}),
            "exactly one of secretRef",
        ),
        (json!({"source": {"http": http}, "targetNamespace": "Not_One"}), "spec.targetNamespace"),
        (json!({"source": {"http": http}, "serviceAccountName": "a:b"}), "spec.serviceAccountName"),
    ];
    for (spec, cause) in cases {
        assert_has(
            world.kube.apply(&world.component("bad", &spec)).await.unwrap_err().to_string(),
            cause,
        );
    }
    let accepted = world
        .kube
        .apply(&world.component("good", &json!({"source": {"http": http}})))
        .await
        .unwrap();
    assert_eq!(accepted["spec"]["source"]["interval"], "1m");
}

#[tokio::test]
async fn the_crd_and_the_command_refuse_the_same_logins_and_signatures() {
    let world = World::new().await;
    let (oci, git) = ("oci: {repository: a.test/b, version: v1}", "git: {url: 'git@a.test:b'}");
    let (identity, keyless) =
        ("identity: {provider: aws, serviceAccountName: a}", "keyless: [{issuer: a, subject: b}]");
    for (source, cause) in [
        (format!("{git}, {identity}"), "identity is for"),
        (format!("{oci}, {identity}, secretRef: {{name: a}}"), "replaces secretRef"),
        (format!("{oci}, identity: {{provider: aws}}"), "serviceAccountName"),
        (
            format!("{oci}, includeCredentials: [{{urlPrefix: a}}]"),
            "exactly one of secretRef and identity",
        ),
        ("bucket: {url: 'az://a'}".into(), "needs endpoint"),
        (format!("bucket: {{url: 's3://a'}}, verify: {{{keyless}}}"), "verify needs"),
        (format!("{git}, verify: {{{keyless}}}"), "verify needs"),
        (format!("{oci}, verify: {{{keyless}, signed: Tag}}"), "verify needs"),
        (format!("{oci}, verify: {{keyless: [{{issuer: a}}]}}"), "subject"),
        (format!("{oci}, verify: {{{keyless}, publicKeySecretRef: {{name: a}}}}"), "at most one"),
        (
            format!(
                "{oci}, verify: {{publicKeySecretRef: {{name: a}}, trustedRootSecretRef: {{name: a}}}}"
            ),
            "needs keyless",
        ),
    ] {
        let spec = format!("source: {{{source}}}");
        let spec =
            freshet_manifest::parse(spec.as_bytes(), &freshet_manifest::Limits::default()).unwrap();
        assert_has(
            world.kube.apply(&world.component("bad", &spec)).await.unwrap_err().to_string(),
            cause,
        );
        assert_has(crate::support::refusal(&spec, &json!({}), &[]).await, cause);
    }
}

#[tokio::test]
async fn a_component_that_got_past_the_schema_stops_no_other() {
    let plane = new_plane().await;
    let mut world = World::on(&plane, Flags::default()).await;
    let mut lax = freshet_api::crd();
    lax["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    world.kube.apply(&lax).await.unwrap();

    for (name, spec) in
        [("typed", json!({"source": 7})), ("unknown", json!({"source": {"ftp": {}}}))]
    {
        let component = world.component(name, &spec);
        freshet_testbed::wait_for("the lax schema", async || world.kube.apply(&component).await)
            .await
            .unwrap();
    }
    world.stack.reconciler.restart().await.unwrap();
    for name in ["typed", "unknown"] {
        world.condition(name, "Fetched", "InvalidSpec").await;
    }
    world.install("app", "1h", app("one")).await;
}

/// A world that has the namespace which the examples name.
async fn with_freshet_system() -> World {
    let world = World::new().await;
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "freshet-system"}});
    world.kube.apply(&namespace).await.unwrap();
    world
}

#[tokio::test]
async fn every_example_is_valid() {
    let world = with_freshet_system().await;
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/examples");
    let applied = world
        .kube
        .kubectl(
            &["create", "--dry-run=server", "--validate=strict", "-o", "name", "-f", examples],
            "",
        )
        .await
        .unwrap()
        .success()
        .unwrap();
    assert_eq!(
        applied.matches("component.freshet.dev/").count(),
        std::fs::read_dir(examples).unwrap().count()
    );
}

/// Each whole Component that the Markdown files under `path` show, with its file.
fn components_in(path: &Path) -> Vec<(PathBuf, String)> {
    const START: &str = "apiVersion: freshet.dev/v1alpha1\n";
    if path.is_dir() {
        let entries = std::fs::read_dir(path).unwrap();
        return entries.flat_map(|entry| components_in(&entry.unwrap().path())).collect();
    }
    if path.extension().is_none_or(|extension| extension != "md") {
        return Vec::new();
    }
    // The Git guide has its reader set this variable.
    let page = std::fs::read_to_string(path).unwrap().replace("$REPO", "https://a.test/fleet.git");
    let components = page.match_indices(START).map(|(start, _)| {
        let lines = page[start..].lines().take_while(|line| !["```", "EOF", "---"].contains(line));
        (path.to_owned(), lines.collect::<Vec<_>>().join("\n"))
    });
    components.collect()
}

#[tokio::test]
async fn every_component_in_the_manual_is_valid() {
    let world = with_freshet_system().await;
    let shop = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
    world.kube.apply(&shop).await.unwrap();
    let root = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    let components = ["README.md", "docs"].map(|path| components_in(&root.join(path)));
    assert!(components.iter().all(|found| !found.is_empty()));
    for (page, text) in components.concat() {
        let create = ["create", "--dry-run=server", "--validate=strict", "-f", "-"];
        let answer = world.kube.kubectl(&create, &text).await.unwrap().success();
        assert!(answer.is_ok(), "{}:\n{text}\n{answer:?}", page.display());
    }
}

//! What a chart reads from the cluster: `lookup` and `.Capabilities`.

use serde_json::{Value, json};

use crate::helm::{chart, showing};
use crate::helm_generated::text_in;
use crate::support::{World, archive_source, assert_has, condition, config_map, crd, manifest};
use crate::tenants::grant;

fn causes(component: &Value) -> Vec<&str> {
    let history = component["status"]["history"].as_array().unwrap();
    history.iter().map(|entry| entry["cause"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_chart_follows_what_it_looks_up_and_never_its_own_writes() {
    let mut world = World::new().await;
    let own = r#"{{ $own := lookup "v1" "Secret" .Release.Namespace "own" }}
apiVersion: v1
kind: Secret
metadata: {name: own, annotations: {found: '{{ not (empty $own) }} {{ .Release.IsUpgrade }}'}}
data: {password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $own }}}
"#;
    let app = showing(
        r#"printf "%s %d" (lookup "v1" "ConfigMap" .Release.Namespace "given" | dig "data" "value" "none") (lookup "v1" "ConfigMap" .Release.Namespace "" | dig "items" list | len | min 1)"#,
    );
    let files = [("templates/app.yaml", &*app), ("templates/own.yaml", own)];
    world.declare("app", &archive_source(&world.origin, chart("1.0.0", &files))).await;
    let installed = world.delivers("app", "none 0").await;
    assert!(condition(&installed, "Supported").is_null());
    let first = world.kube.get(&world.path("secrets", "own")).await.unwrap();
    assert_eq!(first["metadata"]["annotations"]["found"], "false false");

    world.create(config_map("given", "one")).await;
    world.delivers("app", "one 1").await;
    // This changes the answer and not the render. The change after it shows that it was handled.
    world.create(config_map("unrelated", "")).await;
    world.stack.reconciler.process.kill();
    world.create(config_map("given", "two")).await;
    world.stack.reconciler.restart().await.unwrap();
    world.delivers("app", "two 1").await;
    let audit = world.settle("app").await;
    world.create(config_map("unrelated", "again")).await;
    world.settle("app").await;
    world.create(config_map("given", "three")).await;
    let component = world.delivers("app", "three 1").await;
    assert_eq!(
        causes(&component),
        ["LookupChanged", "LookupChanged", "LookupChanged", "Installed"]
    );
    assert_eq!(audit.managed_writes().unwrap(), ["configmaps/app"]);
    let last = world.kube.get(&world.path("secrets", "own")).await.unwrap();
    assert_eq!(last["metadata"]["annotations"]["found"], "true true");
    assert_eq!(text_in(&last, "password"), text_in(&first, "password"));
}

#[tokio::test]
async fn a_lookup_has_the_rights_of_the_account_and_shows_no_secret() {
    let world = World::new().await;
    let template = showing(".Values.step")
        + r#"{{ if .Values.looks }}
{{ $login := (lookup "v1" "Secret" .Release.Namespace "login").data | required "no login" }}
{{ $token := b64dec $login.token }}{{ if hasPrefix "bad" $token }}{{ fail $token }}{{ end }}
  {{ $token }}: x
{{ end }}"#;
    let mut spec =
        archive_source(&world.origin, chart("1.0.0", &[("templates/a.yaml", &template)]));
    spec["serviceAccountName"] = "deployer".into();
    spec["helmRelease"]["values"] = json!({"step": "one"});
    grant(&world, &world.namespace, "deployer", &["configmaps"]).await;
    world.declare("app", &spec).await;
    world.delivers("app", "one").await;

    spec["helmRelease"]["values"] = json!({"step": "two", "looks": true});
    world.declare("app", &spec).await;
    assert_has(
        world.condition("app", "Applied", "Forbidden").await,
        "a role with get on secrets in",
    );
    world.kube.delete(&world.path("configmaps", "app")).await.unwrap();
    world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == "one").await;

    grant(&world, &world.namespace, "deployer", &["configmaps", "secrets"]).await;
    assert_has(world.condition("app", "Fetched", "HelmFailed").await, "no login");
    for (token, kind, reason) in
        [("hunter2!", "Applied", "ApplyFailed"), ("bad-hunter2", "Fetched", "HelmFailed")]
    {
        world.secret("login", &json!({"token": token})).await;
        let message = world.condition("app", kind, reason).await;
        assert!(!message.contains("hunter2"), "{message}");
    }
    world.secret("login", &json!({"token": "hunter2"})).await;
    world.delivers("app", "two").await;
    assert!(!world.logs().contains("hunter2"));
}

#[tokio::test]
async fn a_chart_sees_its_own_crds_and_an_api_that_comes_later() {
    let world = World::new().await;
    let group = world.group();
    let has = |api: &str| format!(r#"(.Capabilities.APIVersions.Has "{api}")"#);
    let apis = ["Widget", "Gadget", "Later"].map(|kind| has(&format!("{group}/v1/{kind}")));
    // Helm knows policy/v1beta1, and the cluster does not serve it.
    let app = showing(&format!("list {} {} | join \" \"", apis.join(" "), has("policy/v1beta1")));
    let definition =
        |kind: &str| crd(&group, kind, &format!("{}s", kind.to_lowercase()), "Namespaced");
    let files = [
        ("crds/widget.yaml", &*manifest(&[definition("Widget")])),
        ("templates/gadget.yaml", &manifest(&[definition("Gadget")])),
        ("templates/app.yaml", &app),
        ("templates/list.yaml", &format!(r#"{{{{ $_ := lookup "{group}/v1" "Widget" "" "" }}}}"#)),
    ];
    world.declare("app", &archive_source(&world.origin, chart("1.0.0", &files))).await;
    world.delivers("app", "true false false false").await;
    world.settle("app").await;
    world.kube.apply(&definition("Later")).await.unwrap();
    let component = world.delivers("app", "true true true false").await;
    assert_eq!(causes(&component), ["LookupChanged", "Installed"]);
}

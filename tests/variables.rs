//! `${…}`, with values from the spec, Secrets and ConfigMaps.

use freshet_testbed::Origin;
use serde_json::{Value, json};

use crate::helm::{chart, showing};
use crate::support::{
    World, app, archive_source, assert_has, config_map, corpus, deployment, eventually, freshet,
    manifest, refusal, rendered, tgz,
};
use crate::traces::traced_world;

fn from_login() -> Value {
    json!({"from": [{"secretRef": {"name": "login"}}]})
}

#[tokio::test]
async fn they_are_off_until_asked_for_and_a_change_writes_only_what_it_affects() {
    let world = World::new().await;
    let text = manifest(&[
        config_map("app", "${A}"),
        config_map("b", "${B}-${C}"),
        config_map("fixed", "$${A}"),
    ]);
    let mut spec = json!({"source": {"inline": text}});
    world.declare("app", &spec).await;
    world.delivers("app", "${A}").await;

    spec["variables"] = json!({});
    world.declare("app", &spec).await;
    assert_eq!(
        world.condition("app", "Fetched", "MissingVariables").await,
        "these variables are not set: A, B, C"
    );
    spec["variables"] = json!({"values": {"C": "spec"}, "from": [
        {"configMapRef": {"name": "settings"}},
        {"secretRef": {"name": "login"}},
        {"secretRef": {"name": "later"}, "optional": true},
    ]});
    world.declare("app", &spec).await;
    assert_has(world.condition("app", "Fetched", "NotFound").await, "settings does not exist");
    assert_eq!(world.value("app").await, "${A}");

    let mut settings = config_map("settings", "");
    settings["data"] = json!({"A": "map", "B": "map", "C": "map"});
    world.create(settings).await;
    world.secret("login", &json!({"A": "004", "ca.crt": "x"})).await;
    world.delivers("app", "004").await;
    assert_eq!([world.value("b").await, world.value("fixed").await], ["map-spec", "${A}"]);

    let audit = world.settle("app").await;
    world.secret("login", &json!({"A": "004", "UNUSED": "x"})).await;
    world.secret("later", &json!({"A": "yes \"\\\n"})).await;
    world.delivers("app", "yes \"\\\n").await;
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), ["configmaps/app"]);
}

#[tokio::test]
async fn a_value_from_a_secret_is_shown_nowhere() {
    let (mut world, collector) = traced_world().await;
    world
        .secret("login", &json!({"WORD": "hunter2", "BROKEN": "*hunter2", "NUMBER": "0x7654321"}))
        .await;
    let mut spec = world.http("/app", "1s");
    spec["variables"] = from_login();
    let (mut web, mut keyed) = (deployment("web"), config_map("keyed", "x"));
    web["spec"]["template"]["spec"]["restartPolicy"] = "${WORD^^}".into();
    keyed["data"]["${WORD}"] = "x".into();
    let good = manifest(&[config_map("app-${WORD}", "x"), keyed]);
    let port = "{apiVersion: v1, kind: Service, metadata: {name: port}, spec: {ports: [{port: ${NUMBER}}]}}";
    let bad = format!("{good}---\n{}---\n{port}", manifest(&[web, config_map("Bad_${WORD}", "x")]));
    world.origin.put("/app", bad);
    world.declare("app", &spec).await;
    let mut shown = world.condition("app", "Applied", "ApplyFailed").await;
    assert_has(&shown, "3 of 5");
    assert_has(&shown, "Unsupported value: \"***\"");
    shown += &world.get("app").await.to_string();

    world.origin.put("/app", app("x") + "extra: ${BROKEN}");
    shown += &world.condition("app", "Fetched", "InvalidSyntax").await;
    world.applied("app", &world.origin.put("/app", good)).await;
    world.kubectl(r#"patch configmap keyed -p {"data":{"hunter2":"edited"}}"#).await;
    world.trace_of_event("app", "Repaired: ConfigMap").await;

    // The old name is pruned when its value is no longer known.
    shown += &world.logs();
    world.stack.reconciler.restart().await.unwrap();
    world.secret("login", &json!({"WORD": "another"})).await;
    world.trace_of_event("app", "Deleted: ConfigMap ***").await;
    world.gone(&world.path("configmaps", "app-hunter2")).await;
    eventually("the span", async || {
        collector.spans().iter().any(|span| span.name == "delete ConfigMap")
    })
    .await;

    let (component, events) = (world.get("app").await, world.events("app", 1).await);
    shown = format!("{shown} {component} {events:?} {} {:?}", world.logs(), collector.spans());
    for key in world.stack.redis.command(&["KEYS", "*"]).await.unwrap().lines() {
        shown += key;
    }
    shown += &world.stack.redis.command(&["HGETALL", "freshet:{heads}:state"]).await.unwrap();
    assert_has(&shown, "freshet:blob");
    for secret in ["hunter2", "HUNTER2", "124076833"] {
        let at = shown.find(secret).map(|at| &shown[at.saturating_sub(200)..at]);
        assert_eq!(at, None, "{secret}");
    }
}

#[tokio::test]
async fn quoted_they_stay_text_through_kustomize_a_chart_and_a_patch() {
    let origin = Origin::start().await.unwrap();
    let quoted =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {value: \"${N}\"}}";
    let kustomized = tgz(&[("kustomization.yaml", "resources: [app.yaml]"), ("app.yaml", quoted)]);
    let charted = chart("1.0.0", &[("templates/app.yaml", &showing("\"${N}\""))]);
    for (bytes, patches) in [
        (kustomized, json!([])),
        (charted, json!([])),
        (app("x").into(), json!([{"patch": quoted}])),
    ] {
        let mut spec = archive_source(&origin, bytes);
        (spec["variables"], spec["patches"]) = (from_login(), patches);
        assert_eq!(rendered(&spec, &json!({"N": "004"})).await, ["app=004"]);
        assert_has(refusal(&spec, &json!({}), &[]).await, "these variables are not set: N");
        spec["variables"]["allowUnset"] = true.into();
        assert_eq!(rendered(&spec, &json!({})).await, ["app="]);
    }
}

#[tokio::test]
async fn bad_values_are_refused_by_name() {
    let spec = |variables| json!({"source": {"inline": app("x")}, "variables": variables});
    assert_has(
        refusal(&spec(json!({"values": {"a-b": "hunter2"}})), &json!({}), &[]).await,
        "\"a-b\" must have only",
    );
    assert_has(
        refusal(&spec(from_login()), &json!({"A": "hunter2".repeat(20_000)}), &[]).await,
        "larger than 128 KiB",
    );
}

#[tokio::test]
#[ignore = "needs FRESHET_CORPUS"]
async fn grafana_dashboards_come_through_unchanged() {
    let folder = corpus();
    let (origin, text) = (
        Origin::start().await.unwrap(),
        std::fs::read_to_string(folder.join("grafana-dashboards.yaml")).unwrap(),
    );
    let data =
        |objects: &[Value]| objects.iter().map(|object| object["data"].clone()).collect::<Vec<_>>();
    let expected = data(&crate::kubectl_parity::ours(text.as_bytes()).unwrap());
    let annotated = text.replace(
        "\n  metadata:\n",
        "\n  metadata:\n    annotations: {freshet.dev/substitute: \"false\"}\n",
    );
    let patch = json!([{"target": {"kind": "ConfigMap"}, "patch": "metadata: {annotations: {freshet.dev/substitute: 'false'}}"}]);
    let on = json!({"values": {"datasource": "ours"}});
    let render = async |text: &str, variables: &Value, patches: &Value| {
        let mut spec = archive_source(&origin, text.into());
        (spec["variables"], spec["patches"]) = (variables.clone(), patches.clone());
        let component = json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": {"name": "app"}, "spec": spec});
        freshet(&["render", "-f", "-"], component.to_string()).await
    };
    for (text, variables, patches) in
        [(&text, &Value::Null, &json!([])), (&annotated, &on, &json!([])), (&text, &on, &patch)]
    {
        let printed = render(text, variables, patches).await.success().unwrap();
        assert!(data(&crate::kubectl_parity::ours(printed.as_bytes()).unwrap()) == expected);
    }
    assert_has(render(&text, &on, &json!([])).await.stderr, "freshet.dev/substitute");
}

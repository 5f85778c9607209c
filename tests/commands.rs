//! `freshet run`, `crds` and `render`, and what the services refuse to start with.

use std::process::Command;

use freshet_testbed::{ControlPlane, Origin, Redis, Reply, Scratch, Service};
use serde_json::{Value, json};

use crate::support::{BINARY, app, assert_has, config_map, eventually, freshet, manifest};

fn component(spec: &Value) -> Value {
    json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": {"name": "app"}, "spec": spec})
}

#[tokio::test]
async fn run_does_the_main_job_on_a_bare_cluster_with_either_store() {
    let (plane, origin, scratch) = (
        ControlPlane::start().await.unwrap(),
        Origin::start().await.unwrap(),
        Scratch::new().unwrap(),
    );
    let (kube, user, redis) =
        (plane.admin().unwrap(), plane.new_user().unwrap(), Redis::start().await.unwrap());
    let mut declared = component(
        &json!({"source": {"http": {"url": origin.url("/app")}, "secretRef": {"name": "login"}}}),
    );
    declared["metadata"]["namespace"] = "platform".into();
    let login = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login", "namespace": "platform"}, "stringData": {"token": "t"}});
    let file = scratch.write("component.yaml", manifest(&[declared, login])).unwrap();
    let holds = async |value: &str| {
        kube.get("/api/v1/namespaces/platform/configmaps/app")
            .await
            .is_ok_and(|map| map["data"]["value"] == value)
    };

    for store in [
        format!("--data-dir={}/data", scratch.path().display()),
        format!("--redis-url={}", redis.url()),
    ] {
        origin.put("/app", app(&store));
        let mut command = Command::new(BINARY);
        command
            .args(["run", &store, "--trusted-namespaces=platform", "-f"])
            .arg(&file)
            .env("KUBECONFIG", &user.kubeconfig);
        let mut run = Service::start("run", command).unwrap();
        run.wait_ready().await.unwrap();
        eventually("the first apply", async || holds(&store).await).await;

        origin.put("/app", app("new"));
        freshet(&["invalidate", "platform/app", "--cache-url", &run.url()], "")
            .await
            .success()
            .unwrap();
        eventually("the new bytes", async || holds("new").await).await;
        assert!(run.process.terminate().await.unwrap().success());
    }
    assert_eq!(origin.log("/app")[0].request.header("authorization"), Some("Bearer t"));
    assert!(scratch.path().join("data/cache.redb").exists());
}

#[tokio::test]
async fn crds_prints_the_committed_crd() {
    assert_eq!(
        freshet(&["crds"], "").await.success().unwrap(),
        include_str!("../deploy/helm/freshet/files/crd.yaml")
    );
}

#[tokio::test]
async fn render_prints_the_objects_of_each_kind_of_source_with_no_cluster() {
    let origin = Origin::start().await.unwrap();
    let text = manifest(&[
        config_map("app", "yes"),
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n"}}),
    ]);
    origin.put("/app", text.clone());
    let expected = json!([
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app", "namespace": "n"}, "data": {"value": "yes"}},
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n"}},
    ]);
    for source in [
        json!({"http": {"url": origin.url("/app")}}),
        json!({"inline": text}),
        json!({"configMap": {"name": "held"}}),
    ] {
        let file = manifest(&[
            component(&json!({"source": source, "targetNamespace": "n"})),
            config_map("held", &text),
        ]);
        let list = freshet(&["render", "-f", "-", "-o", "json"], &file).await.success().unwrap();
        assert_eq!(
            serde_json::from_str::<Value>(&list).unwrap(),
            json!({"apiVersion": "v1", "kind": "List", "items": expected})
        );
        let yaml = freshet(&["render", "-f", "-"], &file).await.success().unwrap();
        assert_eq!(json!(crate::kubectl_parity::ours(yaml.as_bytes()).unwrap()), expected);
    }
}

#[tokio::test]
async fn render_says_what_is_wrong_and_prints_nothing() {
    let origin = Origin::start().await.unwrap();
    origin.reply("/gone", Reply::status(404));
    let file = |spec: Value| manifest(&[component(&spec)]);
    let cases = [
        (app("x"), "contains no Component"),
        (
            file(json!({"source": {"inline": "a: [\n"}})),
            "Component freshet-system/app: document 1, line",
        ),
        (
            file(json!({"source": {"inline": app("x")}, "targetNamspace": "n"})),
            "unknown field spec.targetNamspace",
        ),
        (file(json!({"source": {}})), "exactly one of"),
        (file(json!({"source": {"inline": app("x"), "interval": "banana"}})), "at least 1s"),
        (
            file(json!({"source": {"inline": app("x")}, "targetNamespace": "Not/Valid"})),
            "name of a namespace",
        ),
        (
            file(json!({"source": {"configMap": {"name": "m", "kye": "a"}}})),
            "unknown field spec.source.configMap.kye",
        ),
        (
            file(json!({"source": {"inline": app("x")}, "targetNamespace": 1})),
            "targetNamespace: invalid type",
        ),
        (
            file(json!({"source": {"configMap": {"name": "held"}}})),
            "put ConfigMap freshet-system/held in the same file",
        ),
        (file(json!({"source": {"http": {"url": origin.url("/gone")}}})), "answered 404"),
    ];
    for (file, cause) in cases {
        let output = freshet(&["render", "-f", "-"], file).await;
        assert_eq!((output.code, &*output.stdout), (Some(1), ""));
        assert_has(output.stderr, cause);
    }
}

#[tokio::test]
async fn a_service_that_cannot_start_says_why() {
    let cases: [(&[&str], &str); 4] = [
        (&["cache", "--listen=0.0.0.0:0", "--redis-url=redis://127.0.0.1:1"], "--insecure"),
        (&["fetcher", "--listen=[::]:0"], "--insecure"),
        (&["cache", "--redis-url=http://user:hunter2@localhost"], "the Redis URL must be"),
        (&["reconciler"], "set KUBECONFIG"),
    ];
    for (args, cause) in cases {
        let output = freshet(args, "").await;
        assert!(output.code == Some(1) && !output.stderr.contains("hunter2"), "{output:?}");
        assert_has(output.stderr, cause);
    }
}

//! The number of a release, and the adoption of one that Helm has installed.

use std::process::Command;

use freshet_testbed::{Scratch, tools};
use serde_json::json;

use crate::helm::{chart, showing};
use crate::support::{World, archive_source, assert_has};

/// A chart that shows its release, and has one hook for each event.
fn app() -> Vec<u8> {
    let hooks = r#"{{ range list "pre-install" "post-install" "pre-upgrade" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ . }}, annotations: {helm.sh/hook: {{ . }}}}}
{{ end }}"#;
    let shown = showing(r#"printf "%s %d %v" .Values.step .Release.Revision .Release.IsUpgrade"#);
    chart(
        "1.0.0",
        &[
            ("values.yaml", "step: one"),
            ("templates/hooks.yaml", hooks),
            ("templates/app.yaml", &shown),
            ("charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}"),
            (
                "charts/sub/templates/a/b.yaml",
                "{apiVersion: v1, kind: ConfigMap, metadata: {name: n{{ .Release.Revision }}}}",
            ),
        ],
    )
}

async fn install_with_helm(world: &World, steps: &[&str]) {
    let scratch = Scratch::new().unwrap();
    scratch.write("app.tgz", app()).unwrap();
    for step in steps {
        let mut helm = Command::new(tools::path("helm").unwrap());
        helm.args(["upgrade", "--install", "app"]).arg(scratch.path().join("app.tgz"));
        helm.args(["--namespace", &world.namespace, "--set", &format!("step={step}")]);
        helm.env("KUBECONFIG", world.kube.kubeconfig()).env("HOME", scratch.path());
        freshet_testbed::run(helm, "").await.unwrap().success().unwrap();
    }
}

fn hooks_run(world: &World) -> Vec<String> {
    let writes =
        world.audit.entries().unwrap().into_iter().filter(freshet_testbed::AuditEntry::is_write);
    let mut hooks: Vec<_> = writes
        .map(|it| it.name)
        .filter(|it| it.starts_with("pre-") || it.starts_with("post-"))
        .collect();
    hooks.dedup();
    hooks
}

#[tokio::test]
async fn an_adopted_release_keeps_its_number_and_counts_on() {
    let mut world = World::new().await;
    install_with_helm(&world, &["one", "two"]).await;
    let mut spec = archive_source(&world.origin, app());
    spec["adopt"] = true.into();
    spec["helmRelease"]["values"] = json!({"step": "two"});
    world.declare("app", &spec).await;
    world.condition("app", "Ready", "Ready").await;
    assert_eq!(world.value("app").await, "two 2 true");
    assert_eq!(hooks_run(&world), [""; 0]);

    world.stack.reconciler.restart().await.unwrap();
    spec["helmRelease"]["values"] = json!({"step": "three"});
    world.declare("app", &spec).await;
    world.delivers("app", "three 3 true").await;
    assert_eq!(hooks_run(&world), ["pre-upgrade"]);
    assert!(world.kube.exists(&world.path("configmaps", "n3")).await.unwrap());
    let diff = world.freshet("diff -f -", &world.component("app", &spec).to_string()).await;
    assert_eq!(diff.code, Some(0), "{diff:?}");

    world.annotate("app", "freshet.dev/rollback-to", "previous").await;
    world.delivers("app", "two 2 true").await;
    spec["helmRelease"]["values"] = json!({"step": "five"});
    world.declare("app", &spec).await;
    world.delivers("app", "five 5 true").await;
    spec["helmRelease"]["name"] = "renamed".into();
    world.declare("app", &spec).await;
    world.delivers("app", "five 1 false").await;
}

#[tokio::test]
async fn a_release_that_is_adopted_with_other_values_is_upgraded() {
    let world = World::new().await;
    install_with_helm(&world, &["one"]).await;
    let mut spec = archive_source(&world.origin, app());
    spec["adopt"] = true.into();
    spec["helmRelease"]["values"] = json!({"step": "two"});
    world.declare("app", &spec).await;
    world.delivers("app", "two 2 true").await;
    assert_eq!(hooks_run(&world), ["pre-upgrade"]);
    assert_has(world.condition("app", "Supported", "PartlySupported").await, "ConfigMap n1");
}

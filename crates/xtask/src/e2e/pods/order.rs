//! Things happen in order, and an ordinary change harms no pod.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use freshet_testbed::wait_for;
use serde_json::{Value, json};

use super::harness::{Harness, component_path, config_map, container, pod_spec, probe};
use crate::e2e::images;

/// Takes the finalizer off a Widget some time after its deletion. A pod or a right that went with the
/// Widget would be gone by then.
const OPERATOR: &str = r#"
finalize() {
  kubectl patch widget/one --field-manager=operator --type=merge -p "{\"metadata\": {\"finalizers\": $1}}"
}
until finalize '["example.com/cleanup"]'; do sleep 1; done
touch /tmp/ready
until kubectl wait widget/one --for='jsonpath={.metadata.deletionTimestamp}' --timeout=5m; do sleep 1; done
sleep 4
finalize null
exec sleep 3600
"#;

/// Neither a later wave nor a dependent Component starts while a Job runs.
pub async fn migration(harness: &Harness) -> Result<()> {
    let job = harness.workload("Job", "migrate", "until [ -e /gates/migrate ]; do sleep 1; done");
    let mut later = config_map("later", &json!({}));
    later["metadata"]["annotations"] = json!({"freshet.dev/wave": "1"});
    harness.deliver("migration", std::slice::from_ref(&job)).await?;
    harness.deliver("waves", &[job, later]).await?;
    let spec = json!({"dependsOn": [{"name": "migration"}]});
    harness.deliver_with("dependent", &[config_map("later", &json!({}))], spec).await?;

    for name in ["migration", "waves"] {
        harness.running(name, 1).await?;
        harness.settle(name).await?;
        let ready = harness.condition(name, "Ready").await?;
        ensure!(ready["status"] == "False", "{name} is ready while its Job runs: {ready}");
    }
    harness.settle("dependent").await?;
    harness.has_reason("dependent", "Applied", "DependencyNotReady").await?;
    let path = |namespace| format!("/api/v1/namespaces/{namespace}/configmaps/later");
    for name in ["waves", "dependent"] {
        ensure!(!harness.kube.exists(&path(name)).await?, "{name} did not wait for the Job");
    }

    harness.open_gate("migrate")?;
    for name in ["waves", "dependent"] {
        harness.ready(name).await?;
        ensure!(harness.kube.exists(&path(name)).await?, "{name} is ready without its ConfigMap");
    }
    Ok(())
}

/// The old pods may restart in mid-rollout, and then need their ConfigMap.
pub async fn renamed_config_map(harness: &Harness) -> Result<()> {
    let release = |settings: &str| {
        let mut web = harness.deployment("web");
        container(&mut web)["envFrom"] = json!([{"configMapRef": {"name": settings}}]);
        container(&mut web)["readinessProbe"] = probe(r#"[ -e "/gates/$GATE" ]"#);
        [config_map(settings, &json!({"GATE": settings})), web]
    };
    harness.open_gate("settings-1a1a")?;
    harness.deliver("settings", &release("settings-1a1a")).await?;
    harness.ready("settings").await?;

    harness.deliver("settings", &release("settings-2b2b")).await?;
    harness.running("settings", 2).await?;
    harness.settle("settings").await?;
    let old = "/api/v1/namespaces/settings/configmaps/settings-1a1a";
    ensure!(harness.kube.exists(old).await?, "the old ConfigMap was pruned in mid-rollout");

    harness.open_gate("settings-2b2b")?;
    harness.ready("settings").await?;
    harness.gone(old).await
}

/// `replicas` leaves the manifest in the revision that brings the autoscaler.
pub async fn new_autoscaler(harness: &Harness) -> Result<()> {
    let uids = async || {
        let pods = harness.pods("scaling").await?;
        let staying = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        anyhow::Ok(staying.map(|pod| pod["metadata"]["uid"].to_string()).collect::<BTreeSet<_>>())
    };
    let mut fixed = harness.deployment("web");
    fixed["spec"]["replicas"] = 6.into();
    harness.deliver("scaling", &[fixed]).await?;
    harness.ready("scaling").await?;
    let before = uids().await?;

    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let autoscaler = json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "web"},
        "spec": {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 10},
    });
    harness.deliver("scaling", &[harness.deployment("web"), autoscaler]).await?;
    let has_looked = async || {
        let path = "/apis/autoscaling/v2/namespaces/scaling/horizontalpodautoscalers/web";
        let status = harness.kube.get(path).await?["status"].take();
        ensure!(status["conditions"].is_array(), "it has no conditions");
        Ok(())
    };
    wait_for("the autoscaler", has_looked).await?;
    harness.ready("scaling").await?;
    harness.settle("scaling").await?;

    let web = harness.kube.get("/apis/apps/v1/namespaces/scaling/deployments/web").await?;
    ensure!(web["spec"]["replicas"] == 6, "it has {} replicas", web["spec"]["replicas"]);
    ensure!(before.len() == 6 && uids().await? == before, "its pods were replaced");
    Ok(())
}

/// Only the operator's pod can end the deletion of the Widget, and only with its own account.
pub async fn finalizer(harness: &Harness) -> Result<()> {
    let mut operator = harness.workload("Deployment", "operator", OPERATOR);
    pod_spec(&mut operator)["serviceAccountName"] = "operator".into();
    container(&mut operator)["image"] = images::name("operator").into();
    container(&mut operator)["readinessProbe"] = probe("[ -e /tmp/ready ]");
    let objects = [&[operator][..], &widget_and_rights()].concat();
    harness.deliver_with("operator", &objects, json!({"deletionPolicy": "Delete"})).await?;
    harness.ready("operator").await?;
    let widget = "/apis/example.com/v1/namespaces/operator/widgets/one";
    let finalizers = harness.kube.get(widget).await?["metadata"]["finalizers"].take();
    ensure!(finalizers == json!(["example.com/cleanup"]), "the finalizers are {finalizers}");

    harness.kube.delete(&component_path("operator")).await?;
    harness.gone(widget).await?;
    harness.gone("/apis/apps/v1/namespaces/operator/deployments/operator").await?;
    harness.gone(&component_path("operator")).await
}

fn widget_and_rights() -> [Value; 5] {
    let rbac = "rbac.authorization.k8s.io";
    let metadata = json!({"name": "operator"});
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    [
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "widgets.example.com"},
            "spec": {
                "group": "example.com",
                "scope": "Namespaced",
                "names": {"kind": "Widget", "plural": "widgets"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        }),
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "one"}}),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
        json!({
            "apiVersion": format!("{rbac}/v1"),
            "kind": "Role",
            "metadata": metadata,
            "rules": [{"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["*"]}],
        }),
        json!({
            "apiVersion": format!("{rbac}/v1"),
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "operator"},
            "subjects": [{"kind": "ServiceAccount", "name": "operator", "namespace": "operator"}],
        }),
    ]
}

//! A provider that the chart of Cluster API Operator holds, with the real Helm.

use freshet_testbed::Origin;
use serde_json::json;

use super::old_tools::run_helm;
use super::{
    OPERATOR, Running, install_as_operator, publish_provider, reference_to, start_plane, takeover,
};
use crate::helm::chart;
use crate::kubectl_parity::ours;
use crate::providers::PROVIDER;
use crate::support::{Flags, World, assert_has, condition, manifest};

#[tokio::test]
async fn helm_uninstall_keeps_the_namespace_of_a_provider_that_was_taken_over() {
    // On the shared control plane, another test's operator may be running.
    let (plane, storage) = (start_plane().await, Origin::start().await.unwrap());
    let world = World::on(&plane, Flags::default()).await;
    let mut objects = ours(
        PROVIDER
            .replace("SELF", "capx-system")
            .replace("${CLOUD_KEY:=none}", "none")
            .replace("${POOL:=false}", "false")
            .as_bytes(),
    )
    .unwrap();
    objects.retain(|it| it["kind"] != "Namespace");
    let installed = manifest(&objects);
    let publish = |text: &str| publish_provider(&world, &storage, text);
    let annotations = json!({"argocd.argoproj.io/sync-wave": "2"});
    let url = world.origin.url("/team/app/releases/latest/infrastructure-components.yaml");
    let held = manifest(&[
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "capx-system"}}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "of-the-operator"}}),
        json!({
            "apiVersion": format!("{OPERATOR}/v1alpha2"),
            "kind": "InfrastructureProvider",
            "metadata": {"name": "x", "namespace": "capx-system", "labels": {"world": world.namespace}, "annotations": annotations},
            "spec": {"version": "v1.1.0", "fetchConfig": {"url": url}, "configSecret": {"name": "values"}},
        }),
    ]);
    let package = chart("1.0.0", &[("templates/all.yaml", &held)]);
    let helm = async |words: &str| {
        run_helm(world.kube.kubeconfig(), &format!("{words} -n {}", world.namespace), &package)
            .await
    };
    for _ in 0..2 {
        helm("upgrade --install operator CHART").await.success().unwrap();
    }
    world.secret("capx-system/values", &json!({"github-token": "hunter2"})).await;
    let path =
        format!("/apis/{OPERATOR}/v1alpha2/namespaces/capx-system/infrastructureproviders/x");
    let provider = world.kube.get(&path).await.unwrap();
    let running =
        Running::of(&world, &install_as_operator(&world, &provider, &installed).await).await;
    let metadata = json!({"name": "infrastructure-x-v1.1.0-cache", "namespace": "capx-system", "ownerReferences": reference_to(&provider)});
    world.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})).await;

    // The operator's copy of the release is stale.
    publish(&installed.replace("--v=0", "--v=1"));
    let stale = world.freshet("import --live --from operator", "").await;
    assert_has(
        &stale.stderr,
        "would restart or stop pods: spec.template.spec.containers[manager].args",
    );
    assert_has(stale.stdout, "suspend: true");

    publish(&installed);
    let imported = world.freshet("import --live --from operator", "").await;
    assert!(!imported.stderr.contains("metadata.annotations"), "{}", imported.stderr);
    world.feed("create", &imported.success().unwrap()).await;
    world.condition("infrastructure-x", "Applied", "Applied").await;
    assert_ne!(condition(&world.get("infrastructure-x").await, "Patched")["status"], "False");

    // Flux could still uninstall the operator's release.
    let flux = "helm.toolkit.fluxcd.io";
    let metadata = json!({"name": "operator", "namespace": world.namespace, "finalizers": ["finalizers.fluxcd.io"]});
    let owner =
        json!({"apiVersion": format!("{flux}/v2"), "kind": "HelmRelease", "metadata": metadata});
    world.create(owner).await;
    let label = "label infrastructureprovider x -n capx-system";
    world
        .kubectl(&format!("{label} {flux}/name=operator {flux}/namespace={}", world.namespace))
        .await;
    assert_has(takeover(&world, "--all --force").await.stderr, "may delete its namespace");
    world.kubectl(&format!("{label} {flux}/name- {flux}/namespace-")).await;

    assert_has(
        takeover(&world, "--all").await.success().unwrap(),
        "Namespace capx-system: taken out of the Helm release",
    );
    assert!(
        !world
            .kube
            .exists(&world.path("secrets", "capx-system/infrastructure-x-v1.1.0-cache"))
            .await
            .unwrap()
    );

    assert_has(
        helm("upgrade operator CHART").await.stderr,
        "cannot be imported into the current release",
    );
    helm("rollback operator 1").await.success().unwrap();
    helm("uninstall operator").await.success().unwrap();
    assert!(!world.kube.exists(&path).await.unwrap());
    assert!(!world.kube.exists(&world.path("configmaps", "of-the-operator")).await.unwrap());
    let namespace = world.kube.get("/api/v1/namespaces/capx-system").await.unwrap();
    assert!(namespace["metadata"]["deletionTimestamp"].is_null());
    running.assert_taken_over(&world).await;
}

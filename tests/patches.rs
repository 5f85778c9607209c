//! Patches, images and the target namespace, in a cluster.

use freshet_testbed::Origin;
use serde_json::json;

use crate::helm::chart;
use crate::support::{
    World, app, archive_source, assert_has, condition, config_map, deployment, manifest, refusal,
};

#[tokio::test]
async fn patches_and_images_are_applied_and_one_that_matches_nothing_is_reported() {
    let world = World::new().await;
    let mut web = deployment("web");
    web["spec"]["template"]["spec"]["containers"][0]["image"] = "registry.k8s.io/web:v1".into();
    let mut spec = json!({
        "source": {"inline": manifest(&[web, config_map("app", "one")])},
        "images": [{"from": "registry.k8s.io/", "to": "mirror.test/k8s/"}],
        "patches": [
            {"target": {"kind": "Deployment"}, "patch": "spec: {template: {spec: {containers: [{name: side, image: registry.k8s.io/side}]}}}"},
            {"target": {"kind": "ConfigMap", "labelSelector": "!tier"}, "patch": "[{op: replace, path: /data/value, value: two}]"},
            {"target": {"name": "renamed"}, "patch": "data: {value: three}"},
        ],
    });
    world.declare("app", &spec).await;
    world.delivers("app", "two").await;
    assert_eq!(
        world.kubectl("get deploy/web -o jsonpath={..image}").await,
        "mirror.test/k8s/side mirror.test/k8s/web:v1"
    );
    assert_eq!(world.condition("app", "Patched", "NoMatch").await, "nothing matches patches[2]");
    world.trace_of_event("app", "Warning NoMatch: nothing matches patches[2]").await;
    let printed = world.freshet("render -f -", &world.component("app", &spec).to_string()).await;
    assert_has(&printed.stderr, "nothing matches patches[2]");
    printed.success().unwrap();

    let audit = world.settle("app").await;
    spec["patches"][2] = json!({"target": {}, "patch": "[{op: remove, path: /data}]"});
    world.declare("app", &spec).await;
    assert_has(world.condition("app", "Fetched", "PatchFailed").await, "patches[2]: Deployment");
    spec["patches"][2] = json!({"patch": app("three")});
    world.declare("app", &spec).await;
    assert!(condition(&world.delivers("app", "three").await, "Patched").is_null());
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), ["configmaps/app"]);
}

#[tokio::test]
async fn patches_that_leave_nothing_or_one_object_twice_are_refused() {
    let spec = |patch| json!({"source": {"inline": manifest(&[config_map("a", ""), config_map("b", "")])}, "patches": [{"target": {}, "patch": patch}]});
    assert_has(refusal(&spec("$patch: delete"), &json!({}), &[]).await, "holds no objects");
    assert_has(
        refusal(&spec("[{op: add, path: /metadata/name, value: c}]"), &json!({}), &[]).await,
        "defined twice",
    );
}

#[tokio::test]
async fn a_charts_hooks_get_the_patches_and_the_images_too() {
    let (world, origin) = (World::new().await, Origin::start().await.unwrap());
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "c", "image": "busybox"}]}});
    let hook = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "hook", "annotations": {"helm.sh/hook": "pre-install"}}, "spec": {"template": pod}});
    let mut spec = archive_source(
        &origin,
        chart("1.0.0", &[("templates/all.yaml", &manifest(&[hook, config_map("app", "x")]))]),
    );
    spec["images"] = json!([{"from": "docker.io", "to": "mirror.test"}]);
    spec["patches"] = json!([{"patch": "{kind: Job, spec: {backoffLimit: 9}}"}]);
    world.declare("app", &spec).await;
    world.condition("app", "Applied", "HookRunning").await;
    assert_eq!(
        world.kubectl("get job/hook -o jsonpath={..image},{.spec.backoffLimit}").await,
        "mirror.test/library/busybox,9"
    );
}

#[tokio::test]
async fn the_one_namespace_moves_and_what_is_elsewhere_stays() {
    let world = World::new().await;
    let (old, new, elsewhere) =
        (world.unique("old"), world.unique("new"), world.new_namespace("elsewhere").await);
    let text = format!(
        "
{{apiVersion: v1, kind: Namespace, metadata: {{name: {old}}}}}
---
{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: app, namespace: {old}}}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: reader, namespace: {elsewhere}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}}
subjects: [{{kind: ServiceAccount, name: app, namespace: {old}}}]"
    );
    let patch =
        json!({"target": {"namespace": old}, "patch": "automountServiceAccountToken: false"});
    world
        .declare(
            "app",
            &json!({"source": {"inline": text}, "targetNamespace": new, "patches": [patch]}),
        )
        .await;
    world.condition("app", "Applied", "Applied").await;
    let account =
        world.kube.get(&world.path("serviceaccounts", &format!("{new}/app"))).await.unwrap();
    assert_eq!(account["automountServiceAccountToken"], false);
    assert_eq!(
        world
            .kubectl(&format!(
                "-n {elsewhere} get rolebinding/reader -o jsonpath={{.subjects[0].namespace}}"
            ))
            .await,
        new
    );
    assert!(!world.kube.exists(&format!("/api/v1/namespaces/{old}")).await.unwrap());
}

#[tokio::test]
async fn what_flux_was_told_to_keep_is_kept_and_what_it_was_told_to_skip_is_reported() {
    let world = World::new().await;
    let (mut kept, mut skipped) = (config_map("kept", "x"), config_map("skipped", "x"));
    kept["metadata"]["labels"] = json!({"kustomize.toolkit.fluxcd.io/prune": "disabled"});
    skipped["metadata"]["annotations"] =
        json!({"kustomize.toolkit.fluxcd.io/reconcile": "disabled"});
    world.install("app", "1s", manifest(&[kept, skipped])).await;
    assert_has(
        world.condition("app", "Supported", "PartlySupported").await,
        "skipped, which is applied anyway",
    );
    world.origin.put("/app", app("x"));
    assert_has(
        world.condition("app", "Pruned", "Kept").await,
        "/kept: its freshet.dev/prune annotation disables pruning",
    );
}

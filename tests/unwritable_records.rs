//! Records that the API server refuses, because of a quota or of admission rules that Freshet delivered.

use serde_json::{Value, json};

use crate::support::{World, app, assert_has, config_map, deployment, eventually, manifest, noise};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

/// A webhook for the world's namespace. Its Service has no endpoint, so the API server dials nothing.
fn dead_webhook(world: &World, policy: &str, resources: &[&str]) -> Value {
    json!({
        "apiVersion": ADMISSION,
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": world.namespace},
        "webhooks": [{
            "name": world.group(),
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": policy,
            "clientConfig": {"service": {"namespace": world.namespace, "name": "server"}},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": world.namespace, "down": "yes"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": resources}],
        }],
    })
}

fn webhook_path(world: &World) -> String {
    format!("/apis/{ADMISSION}/validatingwebhookconfigurations/{}", world.namespace)
}

async fn until_refused(world: &World, what: &[&str]) {
    let probe = [&["-n", &world.namespace, "create"], what, &["a", "--dry-run=server"]].concat();
    eventually("a refusal", async || world.kube.kubectl(&probe, "").await.unwrap().code != Some(0))
        .await;
}

/// The rules match the namespace only while it has a label. That stands for the death of a server.
async fn set_down(world: &World, is_down: bool) {
    let patch = json!({"metadata": {"labels": {"down": is_down.then_some("yes")}}});
    world
        .kube
        .patch(&format!("/api/v1/namespaces/{}", world.namespace), "test", &patch)
        .await
        .unwrap();
    if is_down {
        until_refused(world, &["configmap"]).await;
    }
}

/// Installs a revision with `rules` and the value `guarded`, and makes the rules refuse.
async fn deliver_and_break(world: &World, rules: &[Value]) {
    set_down(world, false).await;
    let objects = [rules, &[config_map("app", "guarded")]].concat();
    world.applied("app", &world.origin.put("/app", manifest(&objects))).await;
    world.settle("app").await;
    set_down(world, true).await;
}

#[tokio::test]
async fn a_dead_webhook_is_dropped_or_relaxed_before_the_rest() {
    let mut world = World::new().await;
    world.install("app", "1s", app("plain")).await;
    let both = [dead_webhook(&world, "Fail", &["secrets", "configmaps"])];

    deliver_and_break(&world, &both).await;
    world.annotate("app", "freshet.dev/rollback-to", "previous").await;
    world.delivers("app", "plain").await;
    world.gone(&webhook_path(&world)).await;
    world.trace_of_event("app", "Warning Unblocked").await;

    // This one refuses the objects alone, so the revision begins.
    deliver_and_break(&world, &[dead_webhook(&world, "Fail", &["configmaps"])]).await;
    world.origin.put("/app", app("without"));
    world.delivers("app", "without").await;
    world.gone(&webhook_path(&world)).await;

    // The reconciler starts while the webhook is down.
    deliver_and_break(&world, &both).await;
    world.stack.reconciler.process.kill();
    world.origin.put("/app", app("restarted"));
    world.stack.reconciler.restart().await.unwrap();
    world.delivers("app", "restarted").await;
    world.gone(&webhook_path(&world)).await;

    deliver_and_break(&world, &both).await;
    world.origin.put("/app", manifest(&[both[0].clone(), config_map("app", "blocked")]));
    assert_has(
        world.condition("app", "Applied", "RecordUnavailable").await,
        "failed calling webhook",
    );
    let relaxed = dead_webhook(&world, "Ignore", &["secrets", "configmaps"]);
    world.origin.put("/app", manifest(&[relaxed, config_map("app", "relaxed")]));
    world.delivers("app", "relaxed").await;
}

#[tokio::test]
async fn the_server_of_a_dead_webhook_is_repaired_and_gets_its_new_image() {
    let world = World::new().await;
    world.install("app", "1s", app("plain")).await;
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": "server"},
        "spec": {"selector": {"app": "server"}, "ports": [{"port": 443}]},
    });
    let webhook = dead_webhook(&world, "Fail", &["secrets", "configmaps"]);
    let mut objects = vec![deployment("server"), deployment("other"), service, webhook];
    deliver_and_break(&world, &objects).await;
    let path = |name| format!("/apis/apps/v1/namespaces/{}/deployments/{name}", world.namespace);
    let image = "/spec/template/spec/containers/0/image";
    for _ in 0..2 {
        world.kube.delete(&path("server")).await.unwrap();
        world.until(&path("server"), |_| true).await;
    }

    for workload in &mut objects[..2] {
        *workload.pointer_mut(image).unwrap() = "mended".into();
    }
    objects.push(config_map("app", "mended"));
    world.origin.put("/app", manifest(&objects));
    world.until(&path("server"), |it| it.pointer(image).unwrap() == "mended").await;
    world.refresh("app").await;
    assert_eq!(world.kube.get(&path("server")).await.unwrap().pointer(image).unwrap(), "mended");
    assert_eq!(world.kube.get(&path("other")).await.unwrap().pointer(image).unwrap(), "none");
    set_down(&world, false).await;
    world.delivers("app", "mended").await;
}

#[tokio::test]
async fn a_webhook_whose_deletion_needs_approval_only_fails_open() {
    let world = World::new().await;
    world.install("app", "1s", app("plain")).await;
    let mut objects: Vec<_> = (0..6).map(|n| config_map(&format!("map-{n}"), "x")).collect();
    objects.push(dead_webhook(&world, "Fail", &["secrets", "configmaps"]));
    deliver_and_break(&world, &objects).await;
    world.origin.put("/app", app("alone"));
    world.condition("app", "Pruned", "Held").await;
    assert_eq!(
        world.kube.get(&webhook_path(&world)).await.unwrap()["webhooks"][0]["failurePolicy"],
        "Ignore"
    );
    world.approve_prune("app").await;
    world.gone(&webhook_path(&world)).await;
}

#[tokio::test]
async fn a_webhook_that_the_revision_leaves_to_others_is_not_deleted_and_once_gone_is_not_put_back()
{
    let world = World::new().await;
    world.install("app", "1s", app("plain")).await;
    let mut webhook = dead_webhook(&world, "Fail", &["secrets", "configmaps"]);
    deliver_and_break(&world, std::slice::from_ref(&webhook)).await;
    webhook["metadata"]["annotations"] = json!({"argocd.argoproj.io/hook": "Skip"});
    world.origin.put("/app", manifest(&[webhook, config_map("app", "released")]));
    world.condition("app", "Applied", "RecordUnavailable").await;
    assert!(world.kube.exists(&webhook_path(&world)).await.unwrap());
    world.kube.delete(&webhook_path(&world)).await.unwrap();
    world.delivers("app", "released").await;
    assert!(!world.kube.exists(&webhook_path(&world)).await.unwrap());
}

#[tokio::test]
async fn a_webhook_that_pruning_keeps_stays_as_a_person_has_relaxed_it() {
    let world = World::new().await;
    world.install("app", "1s", app("plain")).await;
    let mut webhook = dead_webhook(&world, "Fail", &["secrets", "configmaps"]);
    webhook["metadata"]["annotations"] = json!({"freshet.dev/prune": "disabled"});
    deliver_and_break(&world, &[webhook]).await;
    world.origin.put("/app", app("released"));
    world.condition("app", "Applied", "RecordUnavailable").await;
    let relaxed = dead_webhook(&world, "Ignore", &["secrets", "configmaps"]);
    world.kube.patch(&webhook_path(&world), "person", &relaxed).await.unwrap();
    world.delivers("app", "released").await;
    let live = world.kube.get(&webhook_path(&world)).await.unwrap();
    assert_eq!(live["webhooks"][0]["failurePolicy"], "Ignore");
}

#[tokio::test]
async fn an_admission_policy_that_the_revision_drops_goes_first() {
    let world = World::new().await;
    world.install("app", "1s", app("plain")).await;
    let webhook = dead_webhook(&world, "Fail", &["secrets", "configmaps"])["webhooks"][0].take();
    let object = |kind, spec| json!({"apiVersion": ADMISSION, "kind": kind, "metadata": {"name": world.namespace}, "spec": spec});
    let constraints = json!({"resourceRules": webhook["rules"], "namespaceSelector": webhook["namespaceSelector"]});
    let rules = [
        object(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": constraints, "validations": [{"expression": "false"}]}),
        ),
        object(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": world.namespace, "validationActions": ["Deny"]}),
        ),
    ];
    deliver_and_break(&world, &rules).await;
    world.origin.put("/app", app("without"));
    world.delivers("app", "without").await;
}

/// With no controller to count, a quota is enforced only once it has a status.
pub async fn fill_secret_quota(world: &World) {
    let hard = json!({"secrets": "0"});
    world.create(json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": {"hard": hard}})).await;
    let status = format!("{}/status", world.path("resourcequotas", "none"));
    world
        .kube
        .patch(&status, "test", &json!({"status": {"hard": hard, "used": hard}}))
        .await
        .unwrap();
    until_refused(world, &["secret", "generic"]).await;
}

#[tokio::test]
async fn a_full_quota_stops_the_new_revision_and_no_repair() {
    let mut world = World::new().await;
    world.install("app", "1s", app("one")).await;
    fill_secret_quota(&world).await;
    let two = world.origin.put("/app", app(&noise(100_000)));
    assert_has(world.condition("app", "Applied", "RecordUnavailable").await, "exceeded quota");
    for _ in 0..2 {
        world.kube.delete(&world.path("configmaps", "app")).await.unwrap();
        world.until(&world.path("configmaps", "app"), |it| it["data"]["value"] == "one").await;
        world.stack.reconciler.restart().await.unwrap();
    }
    world.kube.delete(&world.path("resourcequotas", "none")).await.unwrap();
    world.applied("app", &two).await;
}

//! Trusted namespaces, and impersonation everywhere else.

use freshet_proto::Digest;
use serde_json::{Value, json};

use crate::support::{Flags, World, app, assert_has, config_map, manifest};

pub async fn grant(world: &World, namespace: &str, account: &str, resources: &[&str]) {
    let metadata = json!({"name": account, "namespace": namespace});
    let rbac = "rbac.authorization.k8s.io";
    let rules = json!([{"apiGroups": [""], "resources": resources, "verbs": ["get", "create", "patch", "delete"]}]);
    world.create(json!({"apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": metadata, "rules": rules})).await;
    world
        .create(json!({
            "apiVersion": format!("{rbac}/v1"),
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": account},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
        }))
        .await;
}

fn inline(objects: &[Value]) -> Value {
    json!({"source": {"inline": manifest(objects)}})
}

#[tokio::test]
async fn a_tenant_acts_as_the_default_account_of_its_namespace() {
    let world = World::new().await;
    let tenant = world.new_namespace("tenant").await;
    let (name, account) =
        (format!("{tenant}/app"), format!("system:serviceaccount:{tenant}:default"));
    let mut trespasser = config_map("trespasser", "x");
    trespasser["metadata"]["namespace"] = world.namespace.clone().into();
    world.declare(&name, &inline(&[config_map("app", "x"), trespasser])).await;
    let message = world.condition(&name, "Applied", "ApplyFailed").await;
    assert_has(&message, "2 of 2");
    assert_has(&message, &account);

    grant(&world, &tenant, "default", &["configmaps"]).await;
    world
        .until(&world.component_path(&name), |c| {
            c["status"]["failures"].as_array().is_some_and(|f| f.len() == 1)
        })
        .await;
    assert_eq!(world.value(&name).await, "x");
    assert!(!world.kube.exists(&world.path("configmaps", "trespasser")).await.unwrap());
    let entries = world.audit.entries().unwrap();
    let mut on_its_behalf =
        entries.iter().filter(|entry| entry.resource == "configmaps" && !entry.name.is_empty());
    assert!(on_its_behalf.all(|entry| entry.impersonated.as_ref() == Some(&account)));
}

#[tokio::test]
async fn a_tenant_reads_what_it_names_with_its_own_rights() {
    let world = World::new().await;
    let tenant = world.new_namespace("tenant").await;
    let name = format!("{tenant}/app");
    world.secret(&format!("{tenant}/login"), &json!({"token": "t"})).await;
    let digest = world.origin.put("/app", app("one"));
    let mut spec = world.http("/app", "1h");
    spec["source"]["secretRef"] = json!({"name": "login"});
    spec["serviceAccountName"] = "deployer".into();
    world.declare(&name, &spec).await;
    assert_has(world.condition(&name, "Fetched", "Forbidden").await, &format!("{tenant}:deployer"));
    assert!(world.origin.log("/app").is_empty());

    grant(&world, &tenant, "deployer", &["configmaps", "secrets"]).await;
    world.applied(&name, &digest).await;
}

#[tokio::test]
async fn only_a_trusted_component_may_refer_to_another_namespace() {
    let world = World::new().await;
    let (tenant, library) =
        (world.new_namespace("tenant").await, world.new_namespace("library").await);
    let mut holder = config_map("manifests", &app("shared"));
    holder["metadata"]["namespace"] = library.clone().into();
    world.create(holder).await;
    let reference = json!({"name": "manifests", "namespace": library});
    let by_secret = json!({"http": {"url": world.origin.url("/app")}, "secretRef": reference});

    for source in [json!({"configMap": reference}), by_secret] {
        world.declare(&format!("{tenant}/app"), &json!({"source": source})).await;
        world.condition(&format!("{tenant}/app"), "Fetched", "ReferenceNotAllowed").await;
    }
    world.declare("app", &json!({"source": {"configMap": reference}})).await;
    world.applied("app", &Digest::of(app("shared")).to_string()).await;
}

#[tokio::test]
async fn a_trusted_component_that_names_an_account_has_only_its_rights() {
    let world = World::new().await;
    let mut spec = inline(&[config_map("app", "x")]);
    spec["serviceAccountName"] = "limited".into();
    world.declare("app", &spec).await;
    assert_has(world.condition("app", "Applied", "ApplyFailed").await, ":limited");
}

#[tokio::test]
async fn the_flag_replaces_the_default_of_trust() {
    let world = World::with(Flags {
        reconciler: &["--trusted-namespaces=kube-public,default"],
        ..Flags::default()
    })
    .await;
    let name = world.unique("app");
    for (component, reason) in
        [(format!("default/{name}"), "Applied"), (name.clone(), "ApplyFailed")]
    {
        world.declare(&component, &inline(&[config_map(&name, "x")])).await;
        world.condition(&component, "Applied", reason).await;
    }
}

#[tokio::test]
async fn a_tenant_shares_no_source_with_a_trusted_component() {
    let world = World::new().await;
    world.install("app", "1h", app("one")).await;
    let name = format!("{}/app", world.new_namespace("tenant").await);
    world.declare(&name, &world.http("/app", "1h")).await;
    assert_ne!(world.invalidate(&name).await.source_id, world.invalidate("app").await.source_id);
}

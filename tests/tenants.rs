//! Trusted namespaces, and impersonation everywhere else.

use freshet_proto::Digest;
use freshet_testbed::Reply;
use serde_json::{Value, json};

use crate::support::{Flags, World, app, assert_has, config_map, eventually, hooked, manifest};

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
    assert_has(
        &message,
        &format!(
            "{account} lacks permissions: bind it to a role with get, create, patch and delete on configmaps in "
        ),
    );
    assert_eq!(message.matches(&account).count(), 1, "{message}");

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

/// A namespace whose default account may write `resources` in it.
async fn tenant(world: &World, name: &str, resources: &[&str]) -> String {
    let namespace = world.new_namespace(name).await;
    grant(world, &namespace, "default", resources).await;
    namespace
}

#[tokio::test]
async fn every_request_for_its_objects_is_as_the_tenant() {
    let world = World::new().await;
    let namespace = tenant(&world, "tenant", &["configmaps"]).await;
    let (name, mut spec) =
        (format!("{namespace}/app"), inline(&[config_map("app", "x"), config_map("old", "x")]));
    world.declare(&name, &spec).await;
    world.condition(&name, "Ready", "Ready").await;
    let edit = async || {
        world
            .kube
            .patch(
                &world.path("configmaps", &name),
                "kubectl-edit",
                &json!({"data": {"value": "y"}}),
            )
            .await
            .unwrap()
    };
    edit().await;
    world.trace_of_event(&name, "Repaired").await;

    spec = inline(&[config_map("app", "x")]);
    (spec["drift"], spec["deletionPolicy"]) = (json!({"mode": "Report"}), "Delete".into());
    world.declare(&name, &spec).await;
    world.gone(&world.path("configmaps", &format!("{namespace}/old"))).await;
    edit().await;
    world.condition(&name, "Drifted", "Reported").await;
    world.kube.delete(&world.component_path(&name)).await.unwrap();
    world.gone(&world.component_path(&name)).await;

    let mut entries = world.audit.entries().unwrap();
    entries.retain(|it| it.uri.starts_with(&format!("/api/v1/namespaces/{namespace}/configmaps")));
    assert!(
        entries.iter().any(|it| it.uri.contains("dryRun"))
            && entries.iter().filter(|it| it.verb == "delete").count() == 2
    );
    assert!(entries.iter().all(|it| it.impersonated == Some(format!("system:serviceaccount:{namespace}:default"))));
}

#[tokio::test]
async fn neither_a_shared_url_nor_a_pin_opens_anothers_content() {
    let world = World::new().await;
    let (owner, thief) = (
        tenant(&world, "owner", &["configmaps", "secrets"]).await,
        tenant(&world, "thief", &["configmaps", "secrets"]).await,
    );
    world.origin.handle("/app", |request| match request.header("authorization") {
        Some("Bearer right") => Reply::ok(app("private")),
        _ => Reply::status(401),
    });
    let (mut spec, digest) = (world.http("/app", "1h"), Digest::of(app("private")).to_string());
    spec["source"]["secretRef"] = json!({"name": "login"});
    for (namespace, token) in [(&owner, "right"), (&thief, "wrong")] {
        world.secret(&format!("{namespace}/login"), &json!({"token": token})).await;
    }
    world.declare(&format!("{owner}/app"), &spec).await;
    world.applied(&format!("{owner}/app"), &digest).await;

    spec["revision"] = json!({"pin": digest});
    let name = format!("{thief}/app");
    world.declare(&name, &spec).await;
    world.condition(&name, "Fetched", "Unauthorized").await;
    assert_has(
        world.condition(&name, "Applied", "ContentUnavailable").await,
        "the cache does not have it either",
    );

    // In the owner's own namespace, but as an account that may not read the credential.
    grant(&world, &owner, "lesser", &["configmaps"]).await;
    spec["serviceAccountName"] = "lesser".into();
    world.declare(&format!("{owner}/lesser"), &spec).await;
    world.condition(&format!("{owner}/lesser"), "Applied", "ContentUnavailable").await;
    assert_eq!(world.audit.managed_writes().unwrap().len(), 1);
}

#[tokio::test]
async fn a_forged_mark_record_or_status_takes_and_prunes_nothing() {
    let mut world = World::new().await;
    let namespace = tenant(&world, "tenant", &["configmaps"]).await;
    let placed = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}, "data": {"value": "theirs"}});
    let mut spec = inline(&[placed("victim")]);
    spec["drift"] = json!({"mode": "Report"});
    world.declare("victim", &spec).await;
    world.condition("victim", "Ready", "Ready").await;
    let (victim, name) = (world.get("victim").await, format!("{namespace}/forger"));
    let (uid, path) = (
        victim["metadata"]["uid"].as_str().unwrap(),
        world.path("configmaps", &format!("{namespace}/victim")),
    );

    // The mark names an owner that does not exist, and the manifest has the victim's mark.
    let renamed = json!({"metadata": {"annotations": {"freshet.dev/owner": "no/such"}}});
    world.kube.patch(&path, "tenant", &renamed).await.unwrap();
    let mut claimed = config_map("victim", "mine");
    claimed["metadata"]["labels"] = json!({"freshet.dev/owner": uid});
    let mut spec = inline(&[claimed, config_map("own", "x")]);
    (spec["adopt"], spec["deletionPolicy"]) = (true.into(), "Delete".into());
    world.declare(&name, &spec).await;
    assert_has(world.condition(&name, "Applied", "ApplyFailed").await, "belongs to Component");

    // A bystander with the victim's mark, and a copy of the victim's record and status.
    let mut bystander = placed("bystander");
    bystander["metadata"]["labels"] = json!({"freshet.dev/owner": uid});
    world.create(bystander).await;
    let own = world.get(&name).await["metadata"]["uid"].take();
    let mut record =
        world.kube.get(&world.path("secrets", &format!("freshet-{uid}"))).await.unwrap();
    record["metadata"] = json!({"name": format!("freshet-{}", own.as_str().unwrap()), "namespace": namespace, "labels": {"freshet.dev/record-of": own}});
    world.create(record).await;
    world.stack.reconciler.process.kill();
    let mut status = victim["status"].clone();
    status["recordNamespace"] = namespace.clone().into();
    world
        .kube
        .patch(
            &format!("{}/status", world.component_path(&name)),
            "tenant",
            &json!({"status": status}),
        )
        .await
        .unwrap();
    world.kube.delete(&world.component_path(&name)).await.unwrap();
    world.stack.reconciler.restart().await.unwrap();
    world.gone(&world.component_path(&name)).await;
    world.refresh("victim").await;
    let left = world
        .kube
        .kubectl(&["get", "configmaps", "-n", &namespace, "-o", "jsonpath={..value}"], "")
        .await;
    assert_eq!(left.unwrap().success().unwrap(), "theirs theirs");
}

#[tokio::test]
async fn a_tenant_whose_writes_hang_holds_up_no_other() {
    // The webhook is for the world's own namespace, which is a tenant here.
    let world = World::with(Flags {
        reconciler: &["--trusted-namespaces=kube-public"],
        ..Flags::default()
    })
    .await;
    grant(&world, &world.namespace, "default", &["configmaps"]).await;
    let other = format!("{}/app", tenant(&world, "other", &["configmaps"]).await);
    let hook = world.webhook("Validating", 30, |_| Reply::never()).await;
    let before = hook.log("/hook").len();
    for component in 0..20 {
        let maps: Vec<_> =
            (0..16).map(|n| hooked(config_map(&format!("map{component}-{n}"), "x"))).collect();
        world.declare(&format!("app{component}"), &inline(&maps)).await;
    }
    eventually("its share", async || hook.log("/hook").len() >= before + 48).await;
    world.declare(&other, &inline(&[config_map("app", "x")])).await;
    world.condition(&other, "Ready", "Ready").await;
    let ended =
        world.audit.entries().unwrap().into_iter().filter(|it| it.name.starts_with("map")).count();
    assert!(hook.log("/hook").len() <= before + 48 + ended + 48 * usize::from(ended > 0));
}

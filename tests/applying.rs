//! Stages, ownership, and failures by object.

use serde_json::{Value, json};

use crate::support::{World, app, assert_has, condition, config_map, crd, manifest};

fn failures(component: &Value) -> Vec<String> {
    let listed = component["status"]["failures"].as_array().into_iter().flatten();
    listed
        .map(|failure| {
            format!("{} {}", failure["name"].as_str().unwrap(), failure["reason"].as_str().unwrap())
        })
        .collect()
}

#[tokio::test]
async fn definitions_come_first_and_webhooks_last_whatever_the_order_in_the_file() {
    let world = World::new().await;
    let (group, namespace) = (world.group(), world.unique("made"));
    // Nothing answers this hook, so nothing of its group can be written after it.
    let webhook = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": world.unique("hook")},
        "webhooks": [{
            "name": group,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"name": "absent", "namespace": namespace}},
            "rules": [{"apiGroups": [group], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}],
        }],
    });
    let objects = [
        webhook,
        json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "widget", "namespace": namespace}}),
        crd(&group, "Widget", "widgets", "Namespaced"),
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
    ];
    world.install("app", "1h", manifest(&objects)).await;

    let writes = world.audit.managed_writes().unwrap();
    assert_eq!(writes.len(), 4, "{writes:?}");
    assert_eq!(
        writes[2..],
        [
            "widgets/widget".into(),
            format!("validatingwebhookconfigurations/{}", world.unique("hook"))
        ]
    );
    assert_eq!(world.events("app", 1).await.len(), 1);
}

#[tokio::test]
async fn the_target_namespace_is_for_namespaced_objects_that_name_none() {
    let world = World::new().await;
    let (group, target) = (world.group(), world.new_namespace("target").await);
    world.kube.apply(&crd(&group, "Wide", "wides", "Cluster")).await.unwrap();
    let mut own = config_map("own", "x");
    own["metadata"]["namespace"] = world.namespace.clone().into();
    let wide =
        json!({"apiVersion": format!("{group}/v1"), "kind": "Wide", "metadata": {"name": "wide"}});
    let digest = world.origin.put("/app", manifest(&[config_map("app", "x"), own, wide]));

    let mut spec = world.http("/app", "1h");
    spec["targetNamespace"] = target.clone().into();
    world.declare("app", &spec).await;
    world.applied("app", &digest).await;

    for path in [
        world.path("configmaps", &format!("{target}/app")),
        world.path("configmaps", "own"),
        format!("/apis/{group}/v1/wides/wide"),
    ] {
        assert!(world.kube.exists(&path).await.unwrap(), "{path}");
    }
}

#[tokio::test]
async fn what_can_be_applied_is_and_each_failure_is_named_and_tried_again() {
    let world = World::new().await;
    let (group, late) = (world.group(), world.unique("late"));
    let (mut misspelt, mut homeless) = (config_map("misspelt", "x"), config_map("homeless", "x"));
    misspelt["dta"] = json!({});
    homeless["metadata"]["namespace"] = late.into();
    let unknown = json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "unknown"}});
    let mut objects = vec![misspelt, homeless, unknown, config_map("app", "fine")];
    world.origin.put("/app", manifest(&objects));
    world.declare("app", &world.http("/app", "1s")).await;

    let message = world.condition("app", "Applied", "ApplyFailed").await;
    for part in [
        "3 of 4 objects",
        "/misspelt: ",
        ".dta: field not declared",
        "/homeless: namespaces",
        "does not serve the kind Widget",
    ] {
        assert_has(&message, part);
    }
    let component = world.get("app").await;
    assert_eq!(
        failures(&component),
        ["homeless NotFound", "misspelt Invalid", "unknown UnknownKind"]
    );
    assert!(component["status"]["appliedRevision"].is_null());
    assert_eq!(world.value("app").await, "fine");

    world.new_namespace("late").await;
    world.kube.apply(&crd(&group, "Widget", "widgets", "Namespaced")).await.unwrap();
    world
        .until(&world.component_path("app"), |component| {
            failures(component) == ["misspelt Invalid"]
        })
        .await;

    objects.remove(0);
    let component = world.applied("app", &world.origin.put("/app", manifest(&objects))).await;
    assert_eq!(failures(&component), [""; 0]);
    assert_eq!(
        world
            .audit
            .managed_writes()
            .unwrap()
            .iter()
            .filter(|write| *write == "configmaps/app")
            .count(),
        1
    );
}

#[tokio::test]
async fn a_failure_that_repeats_writes_no_status_and_no_event() {
    let world = World::new().await;
    let mut homeless = config_map("homeless", "x");
    homeless["metadata"]["namespace"] = world.unique("absent").into();
    let mut misspelt = config_map("misspelt", "x");
    (0..8).for_each(|n| misspelt[format!("field{n}")] = n.into());
    world.declare("app", &json!({"source": {"inline": manifest(&[homeless, misspelt])}})).await;
    world.condition("app", "Applied", "ApplyFailed").await;
    let audit = world.settle("app").await;

    crate::support::eventually("three more tries", async || {
        audit.managed_writes().unwrap().len() >= 6
    })
    .await;
    assert!(!audit.entries().unwrap().iter().any(freshet_testbed::AuditEntry::is_bookkeeping));
}

#[tokio::test]
async fn an_object_has_one_owner_until_that_one_is_gone() {
    let world = World::new().await;
    world.install("first", "1h", app("first")).await;
    let object = world.kube.get(&world.path("configmaps", "app")).await.unwrap();
    assert_eq!(
        object["metadata"]["labels"]["freshet.dev/owner"],
        world.get("first").await["metadata"]["uid"]
    );
    assert_eq!(
        object["metadata"]["annotations"]["freshet.dev/owner"],
        format!("{}/first", world.namespace)
    );
    assert_eq!(object["metadata"]["managedFields"][0]["manager"], "freshet");

    let digest = world.origin.put("/second", app("second"));
    world.declare("second", &world.http("/second", "1h")).await;
    assert_has(
        world.condition("second", "Applied", "ApplyFailed").await,
        &format!("belongs to Component {}/first", world.namespace),
    );
    assert_eq!(world.value("app").await, "first");

    world.kube.delete(&world.component_path("first")).await.unwrap();
    world.applied("second", &digest).await;
    let taken = world.kube.get(&world.path("configmaps", "app")).await.unwrap();
    assert_eq!(
        (&taken["data"]["value"], &taken["metadata"]["uid"]),
        (&json!("second"), &object["metadata"]["uid"])
    );
}

#[tokio::test]
async fn an_object_that_was_replaced_by_another_owners_is_not_overwritten() {
    let mut world = World::new().await;
    world.install("first", "1s", app("first")).await;
    world.install("second", "1h", manifest(&[config_map("other", "x")])).await;

    world.stack.reconciler.process.kill();
    world.kube.delete(&world.path("configmaps", "app")).await.unwrap();
    let mut theirs = config_map("app", "second");
    theirs["metadata"]["labels"] =
        json!({"freshet.dev/owner": world.get("second").await["metadata"]["uid"]});
    world.create(theirs).await;
    world.origin.put("/first", app("first, again"));
    world.stack.reconciler.restart().await.unwrap();

    assert_has(world.condition("first", "Applied", "ApplyFailed").await, "belongs to Component");
    assert_eq!(world.value("app").await, "second");
}

#[tokio::test]
async fn an_export_from_a_cluster_applies_and_adopts() {
    let world = World::new().await;
    let mut exported = world.create(config_map("app", "by hand")).await;
    exported["data"]["value"] = "from the source".into();
    exported["metadata"]["uid"] = "00000000-0000-0000-0000-000000000000".into();
    exported["metadata"]["resourceVersion"] = "7".into();

    world.install("app", "1h", exported.to_string()).await;
    assert_eq!(world.value("app").await, "from the source");
}

#[tokio::test]
async fn odd_text_names_and_depths_arrive_as_written() {
    let world = World::new().await;
    let text = "\u{7f} \u{85} \u{2028} \u{feff} \u{1b}[0m 😀 </a> \\n\t";
    let name = world.unique("a:b?dryRun=All#c d");
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}});
    let deep = (0..190).fold(json!("end"), |inner, _| json!({"a": inner}));
    let deep = json!({"apiVersion": format!("{}/v1", world.group()), "kind": "Deep", "metadata": {"name": "deep"}, "spec": deep});
    let objects =
        [config_map("app", text), role, crd(&world.group(), "Deep", "deeps", "Namespaced"), deep];
    let escaped = objects
        .map(|object| object.to_string().replace('\u{7f}', "\\u007f").replace('\u{85}', "\\u0085"));
    world.install("app", "1h", escaped.join("\n---\n")).await;

    assert_eq!(world.value("app").await, text);
    world.kube.kubectl(&["get", "clusterrole", &name], "").await.unwrap().success().unwrap();
}

#[tokio::test]
async fn a_secrets_value_is_in_no_error() {
    let world = World::new().await;
    let secret = |name: &str, fields: &str| {
        format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, {fields}}}\n")
    };
    let secrets = [
        secret("number", "stringData: {pin: 27182818}"),
        secret("list", "stringData: [hunter2]"),
        secret("plain", "data: {password: hunter2!}"),
        secret("misspelt", "stringdata: {password: hunter2}"),
        secret(
            "docker",
            "type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: hunter2}",
        ),
        secret("typed", "type: {password: hunter2}"),
    ];
    world.origin.put("/app", secrets.join("---\n"));
    world.declare("app", &world.http("/app", "1h")).await;

    assert_has(
        world.condition("app", "Applied", "ApplyFailed").await,
        "stringData.pin must be a string",
    );
    let component = world.get("app").await;
    assert_eq!(failures(&component).len(), 6);
    for text in
        [component["status"].to_string(), world.events("app", 1).await.concat(), world.logs()]
    {
        assert!(!text.contains("hunter2") && !text.contains("27182818"), "{text}");
    }
}

#[tokio::test]
async fn kubectl_shows_the_columns() {
    let world = World::new().await;
    let digest = world.install("app", "1h", app("one")).await;
    let table = world
        .kube
        .kubectl(&["-n", &world.namespace, "get", "components", "-o", "wide"], "")
        .await
        .unwrap()
        .stdout;
    let rows: Vec<_> =
        table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows[0], "NAME FETCHED APPLIED READY OBJECTS STATUS DIGEST AGE");
    assert_has(
        &rows[1],
        &format!("app True True True 1 applied 1 object of {} {digest}", &digest[..19]),
    );
    assert_eq!(condition(&world.get("app").await, "Applied")["observedGeneration"], 1);
}

#[tokio::test]
async fn a_key_that_leaves_string_data_leaves_the_secret() {
    let world = World::new().await;
    let secret = |keys: Value| {
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": keys})
            .to_string()
    };
    world.install("app", "1s", secret(json!({"old": "revoked", "keep": "one"}))).await;
    world.applied("app", &world.origin.put("/app", secret(json!({"keep": "two"})))).await;
    assert_eq!(
        world.kube.get(&world.path("secrets", "s")).await.unwrap()["data"],
        json!({"keep": "dHdv"})
    );
}

#[tokio::test]
async fn an_object_that_returns_to_the_source_is_sent_again() {
    let world = World::new().await;
    let both = manifest(&[config_map("app", "x"), config_map("back", "x")]);
    world.install("app", "1s", both.clone()).await;
    world.applied("app", &world.origin.put("/app", manifest(&[config_map("app", "x")]))).await;
    let delete = ["-n", &world.namespace, "delete", "--ignore-not-found", "configmap/back"];
    world.kube.kubectl(&delete, "").await.unwrap().success().unwrap();

    world.applied("app", &world.origin.put("/app", both)).await;
    assert_eq!(world.value("back").await, "x");
}

#[tokio::test]
async fn a_slow_pass_says_so_and_gives_way_to_the_next_revision() {
    let world = World::new().await;
    let _hook = world.webhook("Validating", 3, |_| freshet_testbed::Reply::never()).await;
    let slow: Vec<_> =
        (0..1600).map(|n| crate::support::hooked(config_map(&format!("slow{n}"), "x"))).collect();
    world.origin.put("/app", manifest(&slow));
    world.declare("app", &world.http("/app", "1s")).await;
    world.condition("app", "Applied", "Applying").await;

    world.applied("app", &world.origin.put("/app", app("fixed"))).await;
    assert!(world.audit.managed_writes().unwrap().len() < 1600);
}

//! Objects that exist already, and changes that a plain apply cannot make.

use serde_json::{Value, json};

use crate::support::{World, app, assert_has, config_map, deployment, manifest};

#[tokio::test]
async fn a_field_that_kubectl_once_applied_goes_when_the_source_drops_it() {
    let world = World::new().await;
    let mut both = config_map("app", "x");
    both["data"]["dropped"] = "x".into();
    world
        .kube
        .kubectl(&["-n", &world.namespace, "apply", "-f", "-"], &both.to_string())
        .await
        .unwrap()
        .success()
        .unwrap();
    for text in [both.to_string(), app("x")] {
        world
            .declare("app", &json!({"source": {"inline": text}, "drift": {"addedFields": "Keep"}}))
            .await;
        world.condition("app", "Applied", "Applied").await;
    }
    assert_eq!(
        world.kube.get(&world.path("configmaps", "app")).await.unwrap()["data"],
        json!({"value": "x"})
    );
}

#[tokio::test]
async fn another_tools_object_is_taken_only_with_adopt() {
    let world = World::new().await;
    let tools = [
        ("Helm", "helm", json!({"annotations": {"meta.helm.sh/release-name": "r"}})),
        (
            "Flux",
            "kustomize-controller",
            json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "k"}}),
        ),
        (
            "Argo CD",
            "argocd-controller",
            json!({"annotations": {"argocd.argoproj.io/tracking-id": "a"}}),
        ),
        ("Crossplane", "crossplane-kubernetes-provider", json!({})),
        ("Cluster API Operator", "capi-operator", json!({})),
    ];
    for (_, manager, metadata) in &tools {
        world.create(config_map(manager, "theirs")).await;
        let patch = json!({"metadata": metadata, "data": {"old": "x"}});
        world.kube.patch(&world.path("configmaps", manager), manager, &patch).await.unwrap();
    }
    let mut spec = json!({"source": {"inline": manifest(&tools.clone().map(|tool| config_map(tool.1, "ours")))}});
    world.declare("app", &spec).await;
    let message = world.condition("app", "Applied", "ApplyFailed").await;
    for (tool, manager, _) in &tools {
        assert_has(&message, &format!("{manager}: {tool} manages the object"));
    }

    spec["adopt"] = true.into();
    world.declare("app", &spec).await;
    world.condition("app", "Applied", "Applied").await;
    for (_, manager, _) in &tools {
        assert_eq!(
            world.kube.get(&world.path("configmaps", manager)).await.unwrap()["data"],
            json!({"value": "ours"})
        );
    }
}

#[tokio::test]
async fn a_deployment_switches_to_recreate() {
    let world = World::new().await;
    let mut web = deployment("web");
    world.install("app", "1s", web.to_string()).await;
    web["spec"]["strategy"] = json!({"type": "Recreate"});
    world.applied("app", &world.origin.put("/app", web.to_string())).await;
    assert_eq!(
        world.kubectl("get deploy/web -o jsonpath={.spec.strategy}").await,
        r#"{"type":"Recreate"}"#
    );
}

#[tokio::test]
async fn an_immutable_field_is_replaced_only_if_annotated_valid_and_unprotected() {
    let world = World::new().await;
    let frozen = |value: &str, replace: &str, key: &str| -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "immutable": true, "data": {key: value}, "metadata": {"name": "app", "annotations": {"freshet.dev/replace": replace}}})
    };
    let claim = |mode: &str| -> Value {
        let metadata = json!({"name": "data", "annotations": {"freshet.dev/replace": "true"}});
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}})
    };
    world
        .install("app", "1s", manifest(&[frozen("one", "false", "value"), claim("ReadWriteOnce")]))
        .await;
    let refused = [
        (
            [frozen("two", "false", "value"), claim("ReadWriteOnce")],
            "data cannot be changed; to let Freshet delete and recreate the object, annotate",
        ),
        ([frozen("two", "true", "bad key"), claim("ReadWriteOnce")], "bad key"),
        (
            [frozen("one", "true", "value"), claim("ReadWriteMany")],
            "the object's kind is protected",
        ),
    ];
    for (objects, words) in refused {
        world.origin.put("/app", manifest(&objects));
        world
            .until(&world.component_path("app"), |component| {
                component["status"]["failures"].to_string().contains(words)
            })
            .await;
    }
    assert!(!world.audit.entries().unwrap().iter().any(|entry| entry.verb == "delete"));

    world
        .applied(
            "app",
            &world
                .origin
                .put("/app", manifest(&[frozen("two", "true", "value"), claim("ReadWriteOnce")])),
        )
        .await;
    assert_eq!(world.value("app").await, "two");
}

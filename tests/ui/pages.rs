//! What the pages show.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{own_list, page_of, start};
use crate::support::{World, app, assert_has, config_map, deployment, manifest};

const SECRETS: [&str; 5] =
    ["hunter2variable", "firstpassword", "secondpassword", "querytoken", "podsecret"];
const MARKUP: &str = "<script>alert(1)</script>";

/// What a controller would make for `owner`.
fn owned_by(owner: &Value, mut object: Value) -> Value {
    let metadata = &owner["metadata"];
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]});
    object["metadata"]["ownerReferences"] = json!([reference]);
    object
}

/// Gives the Deployment `web` a pod, and returns the pod.
async fn add_pod(world: &World) -> Value {
    let path = format!("/apis/apps/v1/namespaces/{}/deployments/web", world.namespace);
    let web = world.kube.get(&path).await.unwrap();
    let spec = json!({"selector": web["spec"]["selector"], "template": web["spec"]["template"]});
    let set = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web-1"}, "spec": spec});
    let set = world.create(owned_by(&web, set)).await;
    world
        .create(
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}),
        )
        .await;
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web-1-a"}, "spec": spec["template"]["spec"]});
    world.secret("foreign", &json!({"KEY": SECRETS[4]})).await;
    pod["spec"]["containers"][0]["envFrom"] = json!([{"secretRef": {"name": "foreign"}}]);
    let pod = world.create(owned_by(&set, pod)).await;
    let ended =
        json!({"terminated": {"exitCode": 1, "message": format!("its log has {}", SECRETS[4])}});
    let container = json!({"name": "web", "image": "none", "imageID": "", "ready": false, "restartCount": 1, "lastState": ended});
    let status = json!({"status": {"containerStatuses": [container]}});
    world
        .kube
        .patch(&(world.path("pods", "web-1-a") + "/status"), "kubelet", &status)
        .await
        .unwrap();
    pod
}

fn release(password: &str) -> String {
    let mut web = deployment("web");
    web["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "KEY", "value": "${KEY}"}]);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": password}});
    manifest(&[config_map("app", MARKUP), config_map("named-${KEY}", "x"), web, secret])
}

#[tokio::test]
async fn a_component_is_shown_down_to_its_pods_and_no_page_has_a_secret() {
    let world = World::new().await;
    world.secret("variables", &json!({"KEY": SECRETS[0]})).await;
    let mut spec = world.http(&format!("/app?token={}", SECRETS[3]), "1h");
    spec["variables"] = json!({"from": [{"secretRef": {"name": "variables"}}]});
    let first = world.origin.put("/app", release(SECRETS[1]));
    world.declare("app", &spec).await;
    world.applied("app", &first).await;
    let second = world.origin.put("/app", release(SECRETS[2]));
    world.refresh("app").await;
    let trace = world.applied("app", &second).await["status"]["history"][0]["traceId"].take();

    let (ui, page) =
        (start(&world, "--jaeger-url https://jaeger.test/ui/").await, page_of(&world, "app"));
    let mut stream = ui.stream(&page).await.unwrap();
    stream.until("Deployment").await.unwrap();
    // Neither of these changes the Component, so only a watch of the page can show them.
    let pod = add_pod(&world).await;
    assert_has(stream.until("web-1-a").await.unwrap().text(), "Pod web-1-a Logs");
    world.kubectl(r#"patch configmap app -p {"data":{"value":"edited"}}"#).await;
    assert_has(
        stream.until("Repaired").await.unwrap().text(),
        "/data/value changed by kubectl-patch",
    );

    let about = json!({"kind": "Pod", "namespace": world.namespace, "name": "web-1-a", "uid": pod["metadata"]["uid"]});
    let message = format!("{MARKUP} with {} and {}", SECRETS[0], SECRETS[4]);
    world.create(json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}, "involvedObject": about, "type": "Warning", "reason": "Failed", "message": message})).await;
    // Some tools copy a Secret into its own annotations.
    world.kubectl(&format!("annotate secret login copy={}", SECRETS[2])).await;

    let (mut queue, mut seen, mut all) =
        (vec![page.clone(), own_list(&world)], BTreeSet::new(), String::new());
    while let Some(path) = queue.pop() {
        let shown = ui.get(&path).await.unwrap();
        let hidden = SECRETS.into_iter().flat_map(|it| [it.into(), BASE64_STANDARD.encode(it)]);
        for text in hidden.chain([MARKUP.into()]) {
            assert!(!shown.html.contains(&text), "{path} has {text}: {}", shown.html);
        }
        all += &shown.text();
        // The other lengths of a pause add nothing.
        let is_new = |link: &String| {
            link.starts_with(&page) && !link.contains("/pause") && seen.insert(link.clone())
        };
        queue.extend(shown.links().into_iter().filter(is_new));
    }
    for part in [
        &format!("value: {MARKUP:?}"),
        &format!("{MARKUP} with *** and ***"),
        "ConfigMap *** Healthy",
        "password: \"***\"",
        "*** (after)",
        "kind: Pod",
        "the last 500 lines",
    ] {
        assert_has(&all, part);
    }
    let links = ui.get(&page).await.unwrap().links();
    assert!(
        links.contains(&format!("https://jaeger.test/ui/trace/{}", trace.as_str().unwrap())),
        "{links:?}"
    );

    // The record of this Component does not say what to mask in any other object.
    let other = format!(
        "{page}/object?apiVersion=v1&kind=Secret&namespace={}&name=variables",
        world.namespace
    );
    assert_has(ui.get(&other).await.unwrap().text(), "does not belong to this Component");
    world.kubectl("delete component app").await;
    stream.until("has no Component app").await.unwrap();
    assert_eq!(ui.get(&page).await.unwrap().status, 404);
}

#[tokio::test]
async fn the_list_the_graph_and_the_fleet_show_the_whole() {
    let world = World::new().await;
    let namespace = &world.namespace;
    world.install("base", "1h", app("one")).await;
    let mut spec = world.http("/base", "1h");
    spec["dependsOn"] = json!([{"name": "absent"}]);
    spec["revision"] = json!({"follow": {"component": "base"}});
    world.declare("production", &spec).await;
    let members = json!([{"name": "canary", "map": "Invalid"}, {"name": "rest", "map": "rest"}]);
    let template = json!({
        "metadata": {"name": "fleet-{{name}}", "labels": {"world": namespace, "team": "edge"}},
        "spec": {"source": {"inline": manifest(&[config_map("{{map}}", "x")])}, "dependsOn": [{"name": "base"}]},
    });
    let waves = json!([{"selector": {"matchLabels": {"name": "canary"}}}, {}]);
    let mut set = world.component(
        "fleet",
        &json!({"forEach": {"list": members}, "template": template, "rollout": {"waves": waves}}),
    );
    set["kind"] = "ComponentSet".into();
    world.create(set).await;

    let ui = start(&world, "").await;
    let grid = ui
        .shows(&format!("/sets/{namespace}/fleet"), "canary ✕ Failed Wave 2 – Waiting")
        .await
        .unwrap();
    ui.shows("/sets", &format!("fleet {namespace} ✕ Failed")).await.unwrap();
    let review = ui.get(&grid.link(&["/suspend"]).unwrap()).await.unwrap();
    assert_has(review.text(), &format!("freshet suspend componentset:fleet -n {namespace}"));
    ui.confirm(&review).await.unwrap();
    ui.shows(&own_list(&world), &format!("Suspended fleet {namespace} ComponentSet"))
        .await
        .unwrap();

    let graph = ui.get(&format!("/graph?namespace={namespace}")).await.unwrap().text();
    for (to, relation, from) in [
        ("production", "follows", "base"),
        ("production", "depends on", "absent"),
        ("fleet-canary", "depends on", "base"),
    ] {
        assert_has(&graph, &format!("{namespace}/{to} {relation} {namespace}/{from}"));
    }
    assert_has(&graph, "absent Not found");

    let names = async |query: &str| {
        let links = ui.get(&format!("{}&{query}", own_list(&world))).await.unwrap().links();
        let prefix = page_of(&world, "");
        links.iter().filter_map(|link| link.strip_prefix(&prefix)).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names("state=failed").await, "fleet-canary");
    assert_eq!(names("label=team%21%3Dedge").await, "production base");
    assert_eq!(names("q=INVALID&cluster=in-cluster").await, "fleet-canary");
    assert_eq!(names("cluster=paris").await, "");
    assert_has(ui.get("/?label=a+in+(b)").await.unwrap().text(), "is not a label requirement");
    let row = ui.shows(&format!("{}&state=ready", own_list(&world)), "s ago").await.unwrap();
    assert_has(row.text(), &format!("Ready base {namespace} sha256:"));
}

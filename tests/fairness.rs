//! A namespace that is busy, or whose cluster hangs, does not hold up another.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_testbed::{Authority, Origin, Reply};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::helm::{chart, showing};
use crate::support::{Flags, World, app, assert_has, condition, config_map, eventually};
use crate::tenants::grant;

const LOOKUP: &str = "/api/v1/namespaces/far/configmaps/given";

async fn new_tenant(world: &World, name: &str) -> String {
    let namespace = world.new_namespace(name).await;
    grant(world, &namespace, "default", &["configmaps", "secrets"]).await;
    namespace
}

/// Delivers and repairs one ConfigMap in `namespace`.
async fn delivers_and_repairs(world: &World, namespace: &str) {
    let name = format!("{namespace}/app");
    world.declare(&name, &json!({"source": {"inline": app("one")}})).await;
    world.condition(&name, "Ready", "Ready").await;
    let path = world.path("configmaps", &name);
    world.kube.delete(&path).await.unwrap();
    world.until(&path, |map| map["data"]["value"] == "one").await;
}

#[tokio::test]
async fn a_tenant_whose_events_hang_takes_few_of_the_reconcilers_own_requests() {
    const CROWD: usize = 40;
    let world = World::new().await;
    let (crowd, other) = (world.new_namespace("crowd").await, new_tenant(&world, "other").await);
    let server = world.webhook("Validating", 30, |_| Reply::status(404)).await;
    let hook = format!(
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{}",
        world.namespace
    );
    let mut hooks = world.kube.get(&hook).await.unwrap()["webhooks"].take();
    hooks[0]["rules"][0]["resources"] = json!(["events"]);
    hooks[0]["objectSelector"] = json!({});
    hooks[0]["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": crowd}});
    world.kube.patch(&hook, "test", &json!({"webhooks": hooks})).await.unwrap();
    eventually("the webhook", async || {
        let name = rand::random::<u64>().to_string();
        let (metadata, about) = (json!({"name": name, "namespace": crowd}), json!({"namespace": crowd}));
        let event = json!({"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": about});
        world.kube.apply(&event).await.is_err_and(|error| error.to_string().contains("webhook"))
    })
    .await;
    server.reply("/hook", Reply::never());
    let probes = server.log("/hook").len();

    // Each is refused, with an Event.
    let spec = json!({"source": {"inline": "no manifest"}});
    join_all((0..CROWD).map(async |n| world.declare(&format!("{crowd}/app{n}"), &spec).await))
        .await;
    eventually("the Events", async || server.log("/hook").len() >= probes + 8).await;
    delivers_and_repairs(&world, &other).await;
    // Eight more follow each time that the API server gives up on the webhook.
    assert!(server.log("/hook").len() - probes < 32);
}

/// An API server that has only ConfigMaps, and gives `reply` for `path`.
async fn cluster(world: &World, secret: &str, path: &str, reply: Reply) -> Origin {
    let authority = Authority::new().unwrap();
    let server = Origin::start_tls(&authority).await.unwrap();
    let groups = |items: Value| json!({"items": items}).to_string();
    let maps = json!({
        "resource": "configmaps",
        "responseKind": {"group": "", "version": "v1", "kind": "ConfigMap"},
        "scope": "Namespaced",
        "verbs": ["get", "list"],
    });
    let core = json!({"metadata": {}, "versions": [{"version": "v1", "resources": [maps]}]});
    server.put("/api/v1/namespaces/kube-system", json!({"metadata": {"uid": secret}}).to_string());
    server.put("/version", r#"{"major": "1", "minor": "34", "gitVersion": "v1.34.0"}"#);
    server.put("/api", groups(json!([core])));
    server.put("/apis", groups(json!([])));
    server.reply(path, reply);
    let address = json!({"server": server.url(""), "certificate-authority-data": BASE64_STANDARD.encode(authority.pem())});
    let config = json!({
        "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": address}], "users": [{"name": "a", "user": {}}],
    });
    world.secret(secret, &json!({"value": config.to_string()})).await;
    server
}

/// The programs that the reconciler runs now.
fn programs(world: &World) -> usize {
    let parent = world.stack.reconciler.process.id().unwrap().to_string();
    let all = std::fs::read_dir("/proc").unwrap().flatten();
    let stats = all.filter_map(|it| std::fs::read_to_string(it.path().join("stat")).ok());
    let is_running_child = |stat: &String| {
        let fields: Vec<_> = stat.rsplit(')').next().unwrap().split_whitespace().collect();
        fields[0] != "Z" && fields[1] == parent
    };
    stats.filter(is_running_child).count()
}

#[tokio::test]
async fn clusters_that_hang_hold_no_turn_to_render_and_few_helm_processes() {
    let flags = ["--allow-cidr=127.0.0.1/32", "--render-timeout=1h"];
    let world = World::with(Flags { reconciler: &flags, ..Flags::default() }).await;
    let (own, tenant) = (&world.namespace, &new_tenant(&world, "tenant").await);
    let template = showing(r#"fail (lookup "v1" "ConfigMap" "far" "given").data.value"#);
    world.origin.put("/chart", chart("1.0.0", &[("templates/app.yaml", &template)]));
    let deliver_to = async |namespace: &str, name: &str, path, reply| {
        let full_name = format!("{namespace}/{name}");
        let server = cluster(&world, &full_name, path, reply).await;
        let mut spec = world.http("/chart", "1h");
        spec["kubeConfig"] = json!({"secretRef": {"name": name}});
        world.declare(&full_name, &spec).await;
        eventually(&full_name, async || !server.log(path).is_empty()).await;
        (full_name, server, path)
    };

    let hung = [
        (own, "a", LOOKUP),
        (own, "b", LOOKUP),
        (own, "c", LOOKUP),
        (own, "d", LOOKUP),
        (own, "e", "/apis"),
        (tenant, "f", LOOKUP),
        (tenant, "g", "/version"),
    ];
    let hung =
        hung.map(|(namespace, name, path)| deliver_to(namespace, name, path, Reply::never()));
    let hung = join_all(hung).await;
    eventually("the end of some programs", async || programs(&world) <= 4).await;

    // This render gives way to the next, and then goes on with the answer.
    let answer = Reply::ok(config_map("given", "the late answer").to_string());
    let late = Reply { delay: Duration::from_secs(2), ..answer };
    let (slow, _server, _) = deliver_to(tenant, "slow", LOOKUP, late).await;
    tokio::join!(delivers_and_repairs(&world, own), delivers_and_repairs(&world, tenant));
    assert_has(world.condition(&slow, "Fetched", "HelmFailed").await, "the late answer");

    for (name, server, path) in hung {
        let component = world.get(&name).await;
        assert!(condition(&component, "Applied")["reason"] != "ServerError", "{component}");
        assert_eq!(server.log(path).len(), 1, "{name}");
    }
}

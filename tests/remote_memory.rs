//! A tenant's own API server, here a mock, cannot fill the reconciler's memory.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_testbed::{Authority, Origin, Reply};
use serde_json::{Value, json};

use crate::support::{
    Flags, World, app, assert_has, config_map, deployment, eventually, manifest, metric,
    shared_plane,
};

const OVER_BUDGET: &str = "takes more than 4 MiB of memory (--max-remote-memory)";
const EVENT_TOO_LARGE: &str = "sent a watch event that is too large";
const CONFIG_MAPS: &str = "/api/v1/configmaps";

/// A server that accepts the ConfigMap and the Deployment `app`, and whose watches are silent.
struct Mock {
    server: Origin,
    authority: Authority,
}

impl Mock {
    async fn start() -> Self {
        let authority = Authority::new().unwrap();
        let mock = Self { server: Origin::start_tls(&authority).await.unwrap(), authority };
        mock.server.put("/api/v1/namespaces/kube-system", r#"{"metadata":{"uid":"mock"}}"#);
        for (root, kind, plural) in
            [("/api/v1", "ConfigMap", "configmaps"), ("/apis/apps/v1", "Deployment", "deployments")]
        {
            let resources =
                json!({"resources": [{"name": plural, "kind": kind, "namespaced": true}]});
            mock.server.put(root, resources.to_string());
            mock.server.handle(&format!("{root}/namespaces/far/{plural}/app"), |request| {
                let Ok(mut object) = serde_json::from_slice::<Value>(&request.body) else {
                    return Reply::status(404);
                };
                object["metadata"]["uid"] = "u".into();
                object["metadata"]["resourceVersion"] = "9".into();
                Reply::ok(object.to_string())
            });
            mock.on_watch(&format!("{root}/{plural}"), Reply::never());
        }
        mock
    }

    /// The collection's list is empty.
    fn on_watch(&self, collection: &str, reply: Reply) {
        self.server.handle(collection, move |request| {
            if request.target.contains("watch=true") {
                return reply.clone();
            }
            Reply::ok(r#"{"metadata":{"resourceVersion":"1"},"items":[]}"#)
        });
    }

    /// `name` makes the kubeconfig differ from others for the same server.
    fn kubeconfig(&self, name: &str) -> String {
        let authority = BASE64_STANDARD.encode(self.authority.pem());
        let cluster =
            json!({"server": self.server.url(""), "certificate-authority-data": authority});
        json!({
            "current-context": name, "contexts": [{"name": name, "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": cluster}], "users": [{"name": "a", "user": {}}],
        })
        .to_string()
    }
}

fn events(count: usize, object: impl Fn(usize) -> Value) -> Reply {
    let line = |n| json!({"type": "ADDED", "object": object(n)}).to_string() + "\n";
    Reply::ok((0..count).map(line).collect::<String>())
}

fn named(name: &str) -> Value {
    json!({"metadata": {"name": name, "namespace": "far", "uid": "u", "resourceVersion": "2"}})
}

async fn new_tenant(world: &World, name: &str) -> String {
    let tenant = world.new_namespace(name).await;
    crate::tenants::grant(world, &tenant, "default", &["secrets"]).await;
    tenant
}

async fn deliver(world: &World, component: &str, kubeconfig: &str, object: &Value) {
    world.secret(component, &json!({"value": kubeconfig})).await;
    let spec = json!({
        "source": {"inline": manifest(std::slice::from_ref(object))},
        "targetNamespace": "far",
        "kubeConfig": {"secretRef": {"name": component.split_once('/').unwrap().1}},
    });
    world.declare(component, &spec).await;
}

/// Each case is a path of the mock, what a watch or a read of it gives, and what the status then says.
fn cases() -> Vec<(&'static str, &'static str, Reply, &'static str)> {
    let long = "x".repeat(100_000);
    let owned_by_long = |n| {
        let mut object = named(&format!("map{n}"));
        object["metadata"]["labels"] = json!({"freshet.dev/owner": long});
        object
    };
    let pod = |n| {
        let mut pod = named(&format!("{n:0500}"));
        pod["metadata"]["labels"] = json!({"app": "app"});
        pod
    };
    let kind = |n| json!({"name": long, "kind": format!("Kind{n}"), "namespaced": true});
    let kinds = json!({"resources": (0..30).map(kind).collect::<Vec<_>>()});
    let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    vec![
        ("line", CONFIG_MAPS, Reply::ok(long.repeat(60)), OVER_BUDGET),
        ("objects", CONFIG_MAPS, events(5000, |n| named(&format!("map{n}"))), OVER_BUDGET),
        ("summaries", CONFIG_MAPS, events(50, owned_by_long), OVER_BUDGET),
        ("names", crds, events(1, |_| named(&format!("a.{long}"))), EVENT_TOO_LARGE),
        ("pods", "/api/v1/namespaces/far/pods", events(7000, pod), OVER_BUDGET),
        ("discovery", "/api/v1", Reply::ok(kinds.to_string()), OVER_BUDGET),
    ]
}

#[tokio::test]
async fn a_cluster_that_sends_too_much_is_cut_off_and_no_other_tenant_notices() {
    let flags = ["--allow-cidr=127.0.0.1/32", "--max-remote-memory=4MiB"];
    let world = World::with(Flags { reconciler: &flags, ..Flags::default() }).await;
    let used = async |tenant: &str| {
        let series = format!(r#"freshet_remote_memory_bytes{{namespace="{tenant}"}}"#);
        metric(&world.stack.reconciler, &series).await
    };
    // A real server stays well within the same budget.
    let (plane, honest) = (shared_plane().await, new_tenant(&world, "honest").await);
    let name = format!("{honest}/app");
    world
        .secret(&name, &json!({"value": plane.embedded(&plane.new_user().unwrap()).unwrap()}))
        .await;
    let spec =
        json!({"source": {"inline": app("one")}, "kubeConfig": {"secretRef": {"name": "app"}}});
    world.declare(&name, &spec).await;
    world.condition(&name, "Ready", "Ready").await;

    let tenant = new_tenant(&world, "tenant").await;
    for (case, path, reply, words) in cases() {
        let (mock, component) = (Mock::start().await, format!("{tenant}/{case}"));
        match case {
            "discovery" => mock.server.reply(path, reply),
            _ => mock.on_watch(path, reply),
        }
        let object = if case == "pods" { deployment("app") } else { config_map("app", "x") };
        deliver(&world, &component, &mock.kubeconfig(case), &object).await;
        assert_has(world.condition(&component, "Ready", "ClusterUnreachable").await, words);
        eventually(case, async || used(&tenant).await <= Some(f64::from(512 << 10))).await;
        world.kube.delete(&world.component_path(&component)).await.unwrap();
        eventually(case, async || used(&tenant).await.is_none()).await;
    }

    // Each of these would fit alone.
    let mock = Mock::start().await;
    for n in 0..9 {
        let kubeconfig = mock.kubeconfig(&format!("c{n}"));
        deliver(&world, &format!("{tenant}/c{n}"), &kubeconfig, &config_map("app", "x")).await;
    }
    let all = world.component_path(&format!("{tenant}/"));
    world.until(&all, |list| list.to_string().contains(OVER_BUDGET)).await;

    let path = world.path("configmaps", &name);
    world.kube.patch(&path, "rival", &json!({"data": {"value": "edited"}})).await.unwrap();
    world.until(&path, |map| map["data"]["value"] == "one").await;
    assert!(!world.logs().contains(&format!("cluster at https://{}", plane.address())));
}

//! etcd goes back to a snapshot while the reconcilers run.

use freshet_testbed::{ControlPlane, Kube, Proxy};
use serde_json::json;

use crate::support::{
    Flags, World, app, assert_has, config_map, eventually, manifest, metric, new_plane,
};

const RESTORED: &str = r#"freshet_storage_restores_total{outcome="Restored"}"#;

/// Two reconcilers that deliver to one cluster: its own, and one from another cluster.
struct Scene {
    plane: ControlPlane,
    proxy: Proxy,
    kube: Kube,
    own: World,
    remote: World,
}

impl Scene {
    async fn new() -> Self {
        let plane = new_plane().await;
        let (proxy, kube) = (Proxy::start(plane.address()).await.unwrap(), plane.admin().unwrap());
        let own = World::on(&plane, Flags { proxy: Some(&proxy), ..Flags::default() }).await;
        own.install("app", "1s", app("one")).await;

        let loopback = Flags { reconciler: &["--allow-cidr=127.0.0.1/32"], ..Flags::default() };
        let remote = World::with(loopback).await;
        let user = plane.new_user_at(proxy.port.address()).unwrap();
        remote.secret("far", &json!({"value": plane.embedded(&user).unwrap()})).await;
        let mut spec = remote.http("/app", "1s");
        spec["kubeConfig"] = json!({"secretRef": {"name": "far"}});
        spec["targetNamespace"] = "default".into();
        let digest = remote.origin.put("/app", app("one"));
        remote.declare("app", &spec).await;
        remote.applied("app", &digest).await;
        Self { plane, proxy, kube, own, remote }
    }

    fn paths(&self, name: &str) -> [String; 2] {
        [name, &format!("default/{name}")].map(|name| self.own.path("configmaps", name))
    }

    async fn has(&self, name: &str, value: &str) {
        for path in self.paths(name) {
            self.own.until(&path, |map| map["data"]["value"] == value).await;
        }
    }

    /// A revision that changes `app`, and has one more object.
    async fn deliver(&self, value: &str) {
        let text = manifest(&[config_map("app", value), config_map(value, "new")]);
        for world in [&self.own, &self.remote] {
            world.applied("app", &world.origin.put("/app", text.clone())).await;
        }
    }

    /// Moves etcd's counter to `revision`, with a key that no API server watches.
    async fn count_to(&self, revision: u64) {
        let etcd = self.plane.etcd().unwrap();
        for _ in etcd.revision().await.unwrap()..revision {
            etcd.put("/counter", &json!(0)).await.unwrap();
        }
    }

    async fn revision(&self) -> u64 {
        self.plane.etcd().unwrap().revision().await.unwrap()
    }

    async fn assert_recovers(&self, value: &str, restores: f64) {
        self.has("app", value).await;
        self.has(value, "new").await;
        for path in self.paths("app") {
            self.kube.patch(&path, "rival", &json!({"data": {"value": "edited"}})).await.unwrap();
        }
        self.has("app", value).await;
        for world in [&self.own, &self.remote] {
            assert_eq!(metric(&world.stack.reconciler, RESTORED).await, Some(restores));
            assert_has(world.logs(), "has gone back to an earlier state");
            world.condition("app", "Ready", "Ready").await;
        }
    }
}

#[tokio::test]
async fn everything_is_read_again_whether_or_not_the_api_server_restarts() {
    let mut scene = Scene::new().await;

    // The API server keeps running, so no connection breaks, and its watch cache is from the future.
    let snapshot = scene.plane.snapshot_etcd().await.unwrap();
    scene.count_to(scene.revision().await + 300).await;
    scene.deliver("two").await;
    scene.own.install("later", "1s", manifest(&[config_map("later", "x")])).await;
    let audit = scene.own.settle("app").await;
    scene.plane.restore_etcd_under_api_server(&snapshot).await.unwrap();
    scene.assert_recovers("two", 1.0).await;
    assert_has(scene.own.logs(), "restart every API server");
    let writes = audit.managed_writes().unwrap();
    assert!(writes.iter().all(|it| !it.contains("later")), "that Component is gone: {writes:?}");

    // The counter is past the old one before the reconcilers are back, so each watch could resume.
    let snapshot = scene.plane.snapshot_etcd().await.unwrap();
    scene.deliver("three").await;
    scene.own.settle("app").await;
    scene.proxy.down();
    let lost = scene.revision().await;
    scene.plane.restore_etcd(&snapshot).await.unwrap();
    scene.count_to(lost + 10).await;
    scene.proxy.cut();
    scene.assert_recovers("three", 2.0).await;

    // The record went back too, and was written again: it has what a restart needs to prune.
    scene.own.stack.reconciler.process.kill();
    scene.own.origin.put("/app", app("four"));
    scene.own.stack.reconciler.restart().await.unwrap();
    let [added, _] = scene.paths("three");
    eventually("the prune", async || !scene.kube.exists(&added).await.unwrap()).await;
}

//! `kubeConfig`, with a second API server.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_testbed::{Authority, Kube, Origin, Proxy, User};
use serde_json::{Value, json};

use crate::support::{
    Flags, World, app, assert_has, config_map, crd, eventually, far_plane, manifest, shared_plane,
};

pub const LOOPBACK: &[&str] = &["--allow-cidr=127.0.0.1/32"];

/// A world whose Secret `far` has a kubeconfig of the second cluster, by way of a proxy.
struct Pair {
    world: World,
    far: Kube,
    user: User,
    proxy: Proxy,
}

impl Pair {
    async fn new() -> Self {
        let (world, plane) = (
            World::with(Flags { reconciler: LOOPBACK, ..Flags::default() }).await,
            far_plane().await,
        );
        let (proxy, far) = (Proxy::start(plane.address()).await.unwrap(), plane.admin().unwrap());
        let user = plane.new_user_at(proxy.port.address()).unwrap();
        far.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": world.namespace}})).await.unwrap();
        world.secret("far", &json!({"value": plane.embedded(&user).unwrap()})).await;
        Self { world, far, user, proxy }
    }

    fn spec(&self) -> Value {
        let mut spec = self.world.http("/app", "1s");
        spec["kubeConfig"] = json!({"secretRef": {"name": "far"}});
        spec
    }

    async fn install(&self, text: String) {
        let digest = self.world.origin.put("/app", text);
        self.world.declare("app", &self.spec()).await;
        self.world.applied("app", &digest).await;
    }

    async fn has(&self, name: &str, value: Option<&str>) {
        let path = self.world.path("configmaps", name);
        eventually(&path, async || {
            self.far.get(&path).await.unwrap_or_default()["data"]["value"].as_str() == value
        })
        .await;
    }
}

#[tokio::test]
async fn it_applies_repairs_and_prunes_there_with_that_clusters_own_kinds() {
    let pair = Pair::new().await;
    let (world, group) = (&pair.world, pair.world.group());
    let thing =
        json!({"apiVersion": format!("{group}/v1"), "kind": "Thing", "metadata": {"name": "a"}});
    world
        .origin
        .put("/app", manifest(&[config_map("app", "one"), config_map("old", "x"), thing.clone()]));
    world.declare("app", &pair.spec()).await;
    assert_has(
        world.condition("app", "Applied", "ApplyFailed").await,
        "does not serve the kind Thing",
    );
    pair.far.apply(&crd(&group, "Thing", "things", "Namespaced")).await.unwrap();
    world.condition("app", "Ready", "Ready").await;
    assert_has(world.says(0, "tree app").await, "3 of 3 healthy");
    assert_has(world.says(0, "diff app").await, "no difference");

    pair.far.delete(&world.path("configmaps", "app")).await.unwrap();
    pair.has("app", Some("one")).await;
    world.origin.put("/app", manifest(&[config_map("app", "two"), thing]));
    pair.has("old", None).await;

    let mut spec = pair.spec();
    spec["deletionPolicy"] = "Delete".into();
    world.declare("app", &spec).await;
    world.condition("app", "Ready", "Ready").await;
    world.kubectl("delete component app").await;
    pair.has("app", None).await;
    assert!(world.audit.managed_writes().unwrap().iter().all(|it| it.starts_with("components/")));
}

#[tokio::test]
async fn the_target_namespace_is_created_there_and_not_here() {
    let pair = Pair::new().await;
    let (world, shop) = (&pair.world, pair.world.unique("shop"));
    world.origin.put("/app", app("one"));
    let mut spec = pair.spec();
    spec["targetNamespace"] = shop.clone().into();
    spec["createNamespace"] = true.into();
    world.declare("app", &spec).await;
    pair.has(&format!("{shop}/app"), Some("one")).await;
    assert!(!world.kube.exists(&format!("/api/v1/namespaces/{shop}")).await.unwrap());
}

#[tokio::test]
async fn a_rotation_and_a_restart_write_nothing() {
    let mut pair = Pair::new().await;
    pair.install(app("one")).await;
    let (plane, home) = (far_plane().await, pair.world.settle("app").await);
    let next = plane.new_user().unwrap();
    pair.world.secret("far", &json!({"value": plane.embedded(&next).unwrap()})).await;
    eventually("the new user", async || {
        next.audit
            .entries()
            .unwrap()
            .iter()
            .any(|it| it.verb == "watch" && it.resource == "configmaps")
    })
    .await;
    pair.proxy.down();
    pair.world.stack.reconciler.restart().await.unwrap();
    pair.world.origin.next_requests("/app", 3).await.unwrap();
    assert!(
        [home, next.audit.clone()].iter().all(|audit| audit
            .entries()
            .unwrap()
            .iter()
            .all(|it| !it.is_write()))
    );

    pair.world.origin.put("/app", app("two"));
    pair.has("app", Some("two")).await;
    assert_eq!(pair.user.audit.managed_writes().unwrap().len(), 1);
}

#[tokio::test]
async fn pointing_at_another_cluster_orphans_the_old_objects() {
    let pair = Pair::new().await;
    let (world, home) = (&pair.world, shared_plane().await);
    pair.install(manifest(&[config_map("app", "one"), config_map("old", "x")])).await;
    // The same Secret, and another cluster.
    world.secret("far", &json!({"value": home.embedded(&home.new_user().unwrap()).unwrap()})).await;
    world
        .trace_of_event("app", "Orphaned: the Component now delivers to another cluster; 2 objects")
        .await;
    assert_eq!(
        world.delivers("app", "one").await["status"]["history"][0]["cause"],
        "ClusterChanged"
    );
    world.origin.put("/app", app("two"));
    world.gone(&world.path("configmaps", "old")).await;

    // Another way to name the same cluster leaves nothing behind.
    world.declare("app", &world.http("/app", "1s")).await;
    world.condition("app", "Ready", "Ready").await;
    assert_eq!(world.events("app", 1).await.iter().filter(|it| it.contains("Orphaned")).count(), 1);
    assert_has(world.says(1, "rollback app").await, "has a different spec.kubeConfig");
    pair.has("old", Some("x")).await;
    assert_eq!(pair.user.audit.managed_writes().unwrap().len(), 2);
}

#[tokio::test]
async fn a_cluster_that_is_away_stalls_only_its_own_components() {
    let pair = Pair::new().await;
    let world = &pair.world;
    pair.install(app("one")).await;
    world.install("near", "1s", manifest(&[config_map("near", "x"), config_map("old", "x")])).await;
    pair.proxy.down();
    world.condition("app", "Ready", "ClusterUnreachable").await;
    pair.proxy.partition();
    world.origin.put("/app", app("two"));
    world.origin.put("/near", manifest(&[config_map("near", "y")]));
    world.gone(&world.path("configmaps", "old")).await;

    pair.proxy.cut();
    pair.has("app", Some("two")).await;
    world.condition("app", "Ready", "Ready").await;
}

#[tokio::test]
async fn a_kubeconfig_can_neither_run_a_program_nor_pass_the_guard_nor_be_anothers() {
    let (world, plane) = (World::new().await, far_plane().await);
    let (user, tenant) = (plane.new_user().unwrap(), world.new_namespace("tenant").await);
    let sound = plane.embedded(&user).unwrap();
    let spec = json!({"source": {"inline": app("x")}, "kubeConfig": {"secretRef": {"name": "far", "key": "config"}}});
    world.declare("app", &spec).await;
    world.condition("app", "Applied", "NotFound").await;
    for (config, reason, words) in [
        (
            sound.replace(r#""token":"#, r#""exec":{"command":"hunter2"},"token":"#),
            "InvalidKubeConfig",
            "runs a program",
        ),
        (sound.replace("127.0.0.1", "localhost"), "AddressRefused", "loopback"),
        (std::fs::read_to_string(&user.kubeconfig).unwrap(), "InvalidKubeConfig", "reads a file"),
        (sound.clone(), "AddressRefused", "--allow-cidr"),
    ] {
        world.secret("far", &json!({"config": config})).await;
        assert_has(world.condition("app", "Applied", reason).await, words);
    }

    let name = format!("{tenant}/app");
    world.secret(&format!("{tenant}/far"), &json!({"config": sound})).await;
    world.declare(&name, &spec).await;
    assert_has(world.condition(&name, "Applied", "Forbidden").await, &format!("{tenant}:default"));
    let mut spec = spec;
    spec["kubeConfig"]["secretRef"]["namespace"] = world.namespace.clone().into();
    world.declare(&name, &spec).await;
    world.condition(&name, "Applied", "ReferenceNotAllowed").await;
    assert!(user.audit.entries().unwrap().is_empty() && !world.logs().contains("hunter2"));
    assert_eq!(world.audit.managed_writes().unwrap(), [""; 0]);
}

#[tokio::test]
async fn an_object_is_handed_over_between_two_kubeconfigs_of_one_cluster() {
    let pair = Pair::new().await;
    let (world, plane, mut spec) = (&pair.world, far_plane().await, pair.spec());
    spec["deletionPolicy"] = "Delete".into();
    world.origin.put("/app", app("one"));
    world.declare("app", &spec).await;
    world.condition("app", "Ready", "Ready").await;
    let uid = async || {
        pair.far.get(&world.path("configmaps", "app")).await.unwrap()["metadata"]["uid"].take()
    };
    let before = uid().await;

    world
        .secret("other", &json!({"value": plane.embedded(&plane.new_user().unwrap()).unwrap()}))
        .await;
    spec["kubeConfig"]["secretRef"]["name"] = "other".into();
    world.declare("new", &spec).await;
    world.kubectl("delete component app").await;
    world.condition("new", "Ready", "Ready").await;
    assert_eq!(uid().await, before);
}

#[tokio::test]
async fn an_object_of_that_clusters_own_freshet_takes_adopt() {
    let pair = Pair::new().await;
    let (world, mut theirs, mut spec) = (&pair.world, config_map("app", "theirs"), pair.spec());
    let mark = |value: &str| json!({"freshet.dev/owner": value});
    theirs["metadata"] = json!({"name": "app", "namespace": world.namespace, "labels": mark("1234"), "annotations": mark("there/app")});
    pair.far.apply(&theirs).await.unwrap();
    world.origin.put("/app", app("ours"));
    world.declare("app", &spec).await;
    assert_has(
        world.condition("app", "Applied", "ApplyFailed").await,
        "there/app of a Freshet installation in another cluster",
    );
    spec["adopt"] = true.into();
    world.declare("app", &spec).await;
    pair.has("app", Some("ours")).await;
}

#[tokio::test]
async fn a_tenants_server_cannot_send_what_would_take_much_memory() {
    let world = World::with(Flags { reconciler: LOOPBACK, ..Flags::default() }).await;
    let (authority, tenant) = (Authority::new().unwrap(), world.new_namespace("tenant").await);
    let server = Origin::start_tls(&authority).await.unwrap();
    server.put("/api/v1/namespaces/kube-system", format!("[{}0]", "{},".repeat(1 << 20)));
    let cluster = json!({"server": server.url(""), "certificate-authority-data": BASE64_STANDARD.encode(authority.pem())});
    let config = json!({
        "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": cluster}], "users": [{"name": "a", "user": {}}],
    });
    crate::tenants::grant(&world, &tenant, "default", &["secrets"]).await;
    world.secret(&format!("{tenant}/far"), &json!({"value": config.to_string()})).await;
    let name = format!("{tenant}/app");
    world
        .declare(
            &name,
            &json!({"source": {"inline": app("x")}, "kubeConfig": {"secretRef": {"name": "far"}}}),
        )
        .await;
    assert_has(world.condition(&name, "Applied", "ClusterUnreachable").await, "too large");
}

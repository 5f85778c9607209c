//! The budget of stored bytes of a namespace that is not trusted.

use serde_json::{Value, json};

use crate::records::{header_of, stored_bytes};
use crate::support::{
    Flags, World, app, assert_has, config_map, eventually, manifest, metric, noise,
};
use crate::tenants::grant;

/// Three sources fit, and four do not.
const BUDGET: usize = 200 << 10;
/// Of a source, compressed.
const SOURCE_BYTES: usize = 56 << 10;

struct Tenant {
    world: World,
    namespace: String,
}

impl Tenant {
    async fn new() -> Self {
        let flag = format!("--budget-stored-size={}KiB", BUDGET >> 10);
        let world = World::with(Flags { reconciler: &[&flag], ..Flags::default() }).await;
        let namespace = world.new_namespace("tenant").await;
        grant(&world, &namespace, "default", &["configmaps"]).await;
        Self { world, namespace }
    }

    fn name(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }

    /// Publishes a new source of about `bytes`, and returns its digest.
    async fn offer(&self, name: &str, value: &str, bytes: usize, revision: &Value) -> String {
        let source =
            format!("{}\n# {}\n", manifest(&[config_map(name, value)]), noise(bytes * 4 / 3));
        let digest = self.world.origin.put(&format!("/{name}"), source);
        let mut spec = self.world.http(&format!("/{name}"), "1s");
        spec["revision"] = revision.clone();
        self.world.declare(&self.name(name), &spec).await;
        digest
    }

    async fn deliver(&self, name: &str, value: &str, bytes: usize) {
        let digest = self.offer(name, value, bytes, &json!({})).await;
        self.world.applied(&self.name(name), &digest).await;
    }

    async fn used(&self) -> Option<f64> {
        let labels = format!(r#"tenant="{}",budget="stored_bytes""#, self.namespace);
        metric(&self.world.stack.reconciler, &format!("freshet_budget_used{{{labels}}}")).await
    }

    async fn contents_of(&self, name: &str) -> usize {
        let header = header_of(&self.world, &self.name(name)).await;
        header["sharing"]["items"].as_object().unwrap().len()
    }
}

#[tokio::test]
async fn history_gives_way_and_then_only_growth_is_refused() {
    let mut tenant = Tenant::new().await;
    for value in ["1", "2", "3", "4"] {
        tenant.deliver("a", value, SOURCE_BYTES).await;
    }
    tenant.world.settle(&tenant.name("a")).await;
    assert_eq!(tenant.contents_of("a").await, 3);
    tenant.deliver("b", "1", SOURCE_BYTES).await;
    tenant.world.settle(&tenant.name("b")).await;
    assert_eq!(tenant.contents_of("a").await, 2, "the current and the last good revision");
    let stored = stored_bytes(&tenant.world).await;
    assert!(stored <= BUDGET, "{stored}");

    // The records of a shard that does not run count too.
    tenant.world.stack.reconciler.process.kill();
    let shard = |name: Value| json!({"metadata": {"labels": {"freshet.dev/shard": name}}});
    let path = tenant.world.component_path(&tenant.name("b"));
    tenant.world.kube.patch(&path, "test", &shard("none".into())).await.unwrap();
    let audit = tenant.world.audit.from_now();
    tenant.world.stack.reconciler.restart().await.unwrap();
    let (world, c) = (&tenant.world, tenant.name("c"));
    assert_eq!(tenant.used().await, Some(f64::from(u32::try_from(stored).unwrap())));
    assert!(!audit.entries().unwrap().iter().any(|it| it.name.starts_with("freshet-part-")));
    let refused = tenant.offer("c", "1", SOURCE_BYTES, &json!({})).await;
    assert_has(world.condition(&c, "Applied", "BudgetExceeded").await, "--budget-stored-size");
    assert!(!world.kube.exists(&world.path("configmaps", &c)).await.unwrap());
    world.kube.patch(&path, "test", &shard(Value::Null)).await.unwrap();

    // A revision that is no larger passes in a full namespace, and takes the room of the one before it.
    tenant.deliver("b", "2", SOURCE_BYTES - 1024).await;
    eventually("the room", async || stored_bytes(world).await <= BUDGET).await;
    assert_eq!(tenant.contents_of("b").await, 1);

    // A larger one does not, and the revision in force is repaired and can be rolled back.
    tenant.offer("a", "5", 2 * SOURCE_BYTES, &json!({})).await;
    world.condition(&tenant.name("a"), "Applied", "BudgetExceeded").await;
    let map = world.path("configmaps", &tenant.name("a"));
    world.kube.delete(&map).await.unwrap();
    world.until(&map, |map| map["data"]["value"] == "4").await;
    world.annotate(&tenant.name("a"), "freshet.dev/rollback-to", "previous").await;
    world.until(&map, |map| map["data"]["value"] == "3").await;

    world.install("trusted", "1h", format!("{}\n# {}", app("x"), noise(2 * BUDGET))).await;
    world.kube.delete(&world.component_path(&tenant.name("a"))).await.unwrap();
    world.applied(&c, &refused).await;
}

#[tokio::test]
async fn a_held_revision_and_large_inputs_count() {
    let tenant = Tenant::new().await;
    let (world, approve) = (&tenant.world, json!({"policy": "Approve"}));
    tenant.offer("a", "1", 3 * SOURCE_BYTES, &approve).await;
    eventually("the held bytes", async || stored_bytes(world).await > 3 * SOURCE_BYTES).await;
    tenant.offer("b", "1", SOURCE_BYTES, &approve).await;
    world.status_has(&tenant.name("b"), "--budget-stored-size").await;

    let mut spec = json!({"source": {"inline": manifest(&[config_map("c", "x")])}});
    spec["variables"] = json!({"values": {"UNUSED": noise(SOURCE_BYTES)}});
    world.declare(&tenant.name("c"), &spec).await;
    world.condition(&tenant.name("c"), "Applied", "BudgetExceeded").await;
    assert!(stored_bytes(world).await <= BUDGET);
}

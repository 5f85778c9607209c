//! What a namespace that is not trusted may use, and that a budget refuses only growth.

use freshet_testbed::{Backup, User};
use serde_json::{Value, json};

use crate::restores::{destroy, restore};
use crate::support::{
    BINARY, Flags, World, assert_has, config_map, eventually, manifest, metric, shared_plane, tgz,
};
use crate::tenants::grant;

/// A world with one tenant, who may write ConfigMaps.
struct Tenant {
    world: World,
    user: User,
    namespace: String,
}

impl Tenant {
    async fn with(budgets: &[&str]) -> Self {
        let plane = shared_plane().await;
        let user = plane.new_user().unwrap();
        let flags = Flags { reconciler: budgets, ..Flags::default() };
        let own = user.name.replace("freshet", "world");
        let world = World::start(BINARY.as_ref(), &plane, &user, own, flags).await;
        let namespace = world.new_namespace("tenant").await;
        grant(&world, &namespace, "default", &["configmaps"]).await;
        Self { world, user, namespace }
    }

    async fn restart_with(&mut self, budgets: &[&str]) {
        self.world.stack.reconciler.process.kill();
        let flags = Flags { reconciler: budgets, ..Flags::default() };
        self.world.stack.reconciler = self.world.start_reconciler(flags, &self.user, &[]).await;
    }

    fn name(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }

    /// Serves the ConfigMap `name` at `/name`.
    fn publish(&self, name: &str, value: &str) {
        self.world.origin.put(&format!("/{name}"), manifest(&[config_map(name, value)]));
    }

    async fn declare(&self, name: &str, interval: &str) {
        let mut spec = self.world.http(&format!("/{name}"), interval);
        spec["deletionPolicy"] = "Delete".into();
        self.world.declare(&self.name(name), &spec).await;
    }

    async fn has(&self, name: &str, value: &str) {
        let path = self.world.path("configmaps", &self.name(name));
        self.world.until(&path, |map| map["data"]["value"] == value).await;
    }

    async fn repairs(&self, name: &str, value: &str) {
        self.world.kube.delete(&self.world.path("configmaps", &self.name(name))).await.unwrap();
        self.has(name, value).await;
    }

    async fn is_refused(&self, name: &str, kind: &str, flag: &str) {
        assert_has(self.world.condition(&self.name(name), kind, "BudgetExceeded").await, flag);
    }

    async fn metric(&self, name: &str, budget: &str) -> f64 {
        let labels = format!(r#"{{tenant="{}",budget="{budget}"}}"#, self.namespace);
        let series = format!("freshet_budget_{name}{labels}");
        metric(&self.world.stack.reconciler, &series).await.unwrap()
    }
}

#[tokio::test]
async fn a_component_beyond_the_budget_waits_for_room_and_those_that_are_applied_go_on() {
    let mut tenant = Tenant::with(&["--budget-components=2"]).await;
    for name in ["b", "c", "a"] {
        tenant.publish(name, "one");
        tenant.declare(name, "1s").await;
    }
    tenant.is_refused("a", "Ready", "2 Components (--budget-components)").await;
    assert_has(&tenant.world.events(&tenant.name("a"), 1).await[0], "Warning BudgetExceeded");
    tenant.world.condition(&tenant.name("b"), "Ready", "Ready").await;
    tenant.has("c", "one").await;
    assert!(tenant.metric("used", "components").await.eq(&2.0));
    assert!(tenant.metric("refusals_total", "components").await.eq(&1.0));

    // The status of an applied Component, and a request that would be noted in a record.
    let forged = json!({"status": tenant.world.get(&tenant.name("b")).await["status"]});
    let path = format!("{}/status", tenant.world.component_path(&tenant.name("a")));
    tenant.world.annotate(&tenant.name("a"), "freshet.dev/rollback-to", "previous").await;
    tenant.world.stack.reconciler.process.kill();
    tenant.world.kube.patch(&path, "forger", &forged).await.unwrap();
    tenant.restart_with(&["--budget-components=1"]).await;
    tenant.is_refused("a", "Ready", "1 Components").await;

    tenant.repairs("b", "one").await;
    tenant.publish("c", "two");
    tenant.has("c", "two").await;
    let world = &tenant.world;
    world.settle(&tenant.name("b")).await;
    let audit = world.settle(&tenant.name("c")).await;
    world.origin.next_requests("/b", 2).await.unwrap();
    assert_eq!(audit.requests().unwrap(), [""; 0]);

    for name in ["b", "c"] {
        assert!(world.origin.log("/a").is_empty());
        world.kube.delete(&world.component_path(&tenant.name(name))).await.unwrap();
        world.gone(&world.path("configmaps", &tenant.name(name))).await;
    }
    // It is admitted, and finds no record for its forged history.
    world.condition(&tenant.name("a"), "Applied", "RecordLost").await;
}

#[tokio::test]
async fn a_rename_at_the_budget_deletes_no_object() {
    let tenant = Tenant::with(&["--budget-components=1"]).await;
    let world = &tenant.world;
    tenant.publish("old", "one");
    tenant.declare("old", "1h").await;
    world.condition(&tenant.name("old"), "Ready", "Ready").await;
    world.declare(&tenant.name("new"), &world.http("/old", "1h")).await;
    tenant.is_refused("new", "Ready", "--budget-components").await;
    world.kube.delete(&world.component_path(&tenant.name("old"))).await.unwrap();
    world.condition(&tenant.name("new"), "Ready", "Ready").await;
    let entries = world.audit.entries().unwrap();
    assert!(entries.iter().all(|it| it.verb != "delete" || it.resource != "configmaps"));
}

#[tokio::test]
async fn a_restored_component_goes_on_beyond_the_budget() {
    let mut tenant = Tenant::with(&[]).await;
    let app = tenant.name("app");
    tenant.world.install(&app, "1h", manifest(&[config_map("app", "one")])).await;
    tenant.world.settle(&app).await;
    let paths = [tenant.world.path("secrets", ""), tenant.world.component_path(&tenant.name(""))];
    let backup = Backup::take(&tenant.world.kube, &paths).await.unwrap();
    tenant.world.stack.reconciler.process.kill();
    destroy(&tenant.world, &backup, &["Component", "Secret"]).await;
    tenant.restart_with(&["--budget-components=0"]).await;

    restore(&tenant.world, &backup, "Component").await;
    tenant.is_refused("app", "Ready", "--budget-components").await;
    restore(&tenant.world, &backup, "Secret").await;
    tenant.world.condition(&app, "Ready", "Ready").await;
    tenant.repairs("app", "one").await;
}

#[tokio::test]
async fn an_interval_beyond_the_budget_is_refused_and_the_source_is_still_delivered() {
    let tenant = Tenant::with(&["--budget-fetches=70"]).await;
    for name in ["a", "b"] {
        tenant.publish(name, "one");
        tenant.declare(name, "1s").await;
        tenant.has(name, "one").await;
    }
    tenant.is_refused("b", "Fetched", "--budget-fetches").await;
    let (world, before) = (&tenant.world, tenant.world.origin.log("/b").len());
    tenant.publish("b", "two");
    world.origin.next_requests("/a", 3).await.unwrap();
    assert_eq!(world.origin.log("/b").len(), before);
    assert!((60.0..61.0).contains(&tenant.metric("used", "fetches_per_minute").await));
    let series = r#"freshet_budget_sources_slowed{flag="--budget-fetches"}"#;
    let slowed = async || metric(&world.stack.reconciler, series).await;
    eventually("a slowed source", async || slowed().await == Some(1.0)).await;

    tenant.declare("a", "1m").await;
    tenant.has("b", "two").await;
    world.condition(&tenant.name("b"), "Fetched", "Fetched").await;
    eventually("no slowed source", async || slowed().await == Some(0.0)).await;
    let log = world.stack.reconciler.process.log();
    assert_eq!(log.matches("--budget-fetches keeps sources from being polled").count(), 1);
}

#[tokio::test]
async fn a_new_include_needs_room_and_those_that_are_applied_stay_fresh() {
    let mut tenant = Tenant::with(&["--budget-includes=2"]).await;
    let includes = async |tenant: &Tenant, name: &str, files: &[&str]| {
        let world = &tenant.world;
        let urls: Vec<_> =
            files.iter().map(|it| world.origin.url(&format!("/{it}.yaml"))).collect();
        let text = json!({"resources": urls}).to_string();
        let path = format!("/{name}");
        world.origin.put(&path, tgz(&[("kustomization.yaml", &text)]));
        world.declare(&tenant.name(name), &world.http(&path, "1s")).await;
    };
    let publish = |tenant: &Tenant, file: &str, name: &str, value: &str| {
        tenant.world.origin.put(&format!("/{file}.yaml"), manifest(&[config_map(name, value)]));
    };
    for (file, name) in [("x", "x"), ("y", "y"), ("y2", "y"), ("z", "z")] {
        publish(&tenant, file, name, file);
    }
    includes(&tenant, "old", &["x", "y"]).await;
    tenant.has("y", "y").await;
    // In place of another, at the limit.
    includes(&tenant, "old", &["x", "y2"]).await;
    tenant.has("y", "y2").await;
    includes(&tenant, "new", &["z"]).await;
    tenant.is_refused("new", "Fetched", "--budget-includes").await;

    tenant.restart_with(&["--budget-includes=1"]).await;
    tenant.world.status_has(&tenant.name("new"), "1 includes").await;
    publish(&tenant, "x", "x", "fresh");
    tenant.has("x", "fresh").await;
    assert!(tenant.metric("used", "includes").await.eq(&2.0));
    assert!(tenant.world.origin.log("/z.yaml").is_empty());

    tenant.world.kube.delete(&tenant.world.component_path(&tenant.name("old"))).await.unwrap();
    tenant.has("z", "z").await;
}

#[tokio::test]
async fn with_no_render_time_left_a_revision_waits_and_a_rollback_does_not() {
    let mut tenant = Tenant::with(&[]).await;
    let app = tenant.name("app");
    tenant.publish("app", "one");
    tenant.declare("app", "1s").await;
    tenant.world.condition(&app, "Ready", "Ready").await;
    // The next render takes hours to be given back.
    tenant.restart_with(&["--budget-render-time=1ms"]).await;
    let many: Vec<Value> = std::iter::once(config_map("app", "two"))
        .chain((0..3).map(|index| config_map(&format!("more{index}"), &"x ".repeat(50_000))))
        .collect();
    let world = &tenant.world;
    world.applied(&app, &world.origin.put("/app", manifest(&many))).await;
    tenant.publish("app", "three");
    tenant.is_refused("app", "Applied", "--budget-render-time").await;
    tenant.repairs("app", "two").await;

    let audit = world.settle(&app).await;
    let refusals = tenant.metric("refusals_total", "render_seconds").await;
    eventually("a retry", async || {
        tenant.metric("refusals_total", "render_seconds").await > refusals
    })
    .await;
    assert_eq!(audit.requests().unwrap(), [""; 0]);

    world.annotate(&app, "freshet.dev/rollback-to", "previous").await;
    tenant.has("app", "one").await;

    // A trusted namespace has no budget.
    world.install("own", "1s", manifest(&many[..2])).await;
    world.applied("own", &world.origin.put("/own", manifest(&many[..3]))).await;
}

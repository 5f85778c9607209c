//! How many requests the benchmark's work takes. Unlike its times, these are exact.

use std::time::Instant;

use freshet_testbed::{Audit, Kube, workload};
use serde_json::json;

use crate::support::{Flags, World, assert_has, new_plane};

const STATUS: &str = "patch components/status";

/// A pass that takes seconds also writes how far it has come, once in each.
struct Count {
    audit: Audit,
    began: Instant,
}

impl Count {
    async fn begin(world: &World) -> Self {
        Self { audit: world.settle("app").await, began: Instant::now() }
    }

    /// Each request as "verb resource", in order. Of the status there are `statuses` more.
    async fn end(self, world: &World, statuses: usize) -> Vec<String> {
        let seconds = usize::try_from(self.began.elapsed().as_secs()).unwrap();
        world.settle("app").await;
        let entries = self.audit.entries().unwrap().into_iter().filter(|it| it.verb != "watch");
        let (written, others): (Vec<_>, _) =
            entries.map(|it| format!("{} {}", it.verb, it.resource)).partition(|it| it == STATUS);
        // Two are those of `settle`.
        let allowed = statuses + 2..=statuses + 2 + seconds.saturating_sub(1);
        assert!(allowed.contains(&written.len()), "{written:?}");
        others
    }
}

#[tokio::test]
async fn a_change_a_repair_and_a_restart_among_a_thousand_objects() {
    let plane = new_plane().await;
    let mut world = World::on(&plane, Flags::default()).await;
    let mut objects = workload::objects(&world.namespace, 0..1000);
    let first = world.audit.from_now();
    world.install("app", "1h", workload::manifest(&objects)).await;

    world.settle("app").await;
    let about_objects = first.entries().unwrap().into_iter().filter(|it| it.name.starts_with('o'));
    assert_eq!(about_objects.map(|it| it.verb).collect::<Vec<_>>(), ["patch"; 1000]);

    // The last of these finds the history full.
    for revision in 2..=11 {
        let count = Count::begin(&world).await;
        workload::revise(&mut objects[500], revision);
        let digest = world.origin.put("/app", workload::manifest(&objects));
        world.invalidate("app").await;
        world.applied("app", &digest).await;
        let change = ["update secrets", "patch configmaps", "update secrets", "create events"];
        assert_eq!(count.end(&world, 1).await, change, "{revision}");
    }

    // A Deployment is watched whole, and a ConfigMap by its metadata.
    let (count, path) = (Count::begin(&world).await, Kube::path_of(&objects[2]).unwrap());
    world.kube.patch(&path, "kubectl-edit", &json!({"spec": {"replicas": 9}})).await.unwrap();
    world.until(&path, |it| it["spec"]["replicas"] == 1).await;
    assert_eq!(count.end(&world, 0).await, ["patch deployments", "create events"]);

    let count = Count::begin(&world).await;
    for object in objects.iter().step_by(workload::KINDS).take(16) {
        let path = Kube::path_of(object).unwrap();
        world.kube.patch(&path, "kubectl-edit", &json!({"data": {"revision": "9"}})).await.unwrap();
        world.until(&path, |it| it["data"]["revision"] == "0").await;
    }
    let mut repairs = ["patch configmaps", "create events"].repeat(16);
    repairs.insert(31, "update secrets");
    assert_eq!(count.end(&world, 0).await, repairs);
    let events = world.events("app", 1).await;
    assert_has(events.last().unwrap(), "/o75: /data/revision changed by kubectl-edit");

    let audit = world.settle("app").await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    let entries = audit.entries().unwrap();
    assert!(entries.iter().all(|it| !it.is_write() || it.resource == "components/status"));
    let reads = |resource| {
        entries.iter().filter(|it| it.resource == resource && it.verb != "watch").count()
    };
    // A first page has 100 objects, or the metadata of 500. The watch of inputs asks for one ConfigMap.
    let kinds = ["configmaps", "services", "deployments", "serviceaccounts", "roles"];
    assert_eq!(kinds.map(reads), [2; 5]);
    assert!(entries.len() < 50, "{entries:#?}");
}

#[tokio::test]
async fn one_more_component_and_a_restart_among_many() {
    let plane = new_plane().await;
    let mut world = World::on(&plane, Flags::default()).await;
    let manifest = |numbers| workload::manifest(&workload::objects(&world.namespace, numbers));
    world.install("app", "1h", manifest(0..4)).await;

    let count = Count::begin(&world).await;
    world.install("other", "1h", manifest(5..9)).await;
    world.events("other", 1).await;
    let mut asked = count.end(&world, 1).await;
    asked.sort();
    let expected = [
        "create events",
        "create secrets",
        "patch components",
        "patch configmaps",
        "patch deployments",
        "patch serviceaccounts",
        "patch services",
        "update secrets",
    ];
    assert_eq!(asked, expected);

    let many = std::env::var("FRESHET_COMPONENTS").map_or(110, |it| it.parse().unwrap());
    world.secret("login", &json!({"token": "shared"})).await;
    let maps = workload::config_maps(&world.namespace, 100..100 + many * 4);
    let mut digests = Vec::new();
    for (number, own) in maps.chunks(4).enumerate() {
        let name = format!("app{number}");
        let mut spec = world.http(&format!("/{name}"), "1h");
        spec["source"]["secretRef"] = json!({"name": "login"});
        digests
            .push((world.origin.put(&format!("/{name}"), workload::manifest(own)), name.clone()));
        world.declare(&name, &spec).await;
    }
    for (digest, name) in &digests {
        world.applied(name, digest).await;
    }
    let audit = world.settle("app").await;
    world.stack.reconciler.restart().await.unwrap();
    let path = Kube::path_of(&maps[0]).unwrap();
    world.kube.patch(&path, "kubectl-edit", &json!({"data": {"revision": "9"}})).await.unwrap();
    world.until(&path, |it| it["data"]["revision"] == "0").await;
    world.settle("app").await;
    let entries = audit.entries().unwrap();
    assert!(entries.iter().all(|it| !it.name.starts_with("freshet-") || it.resource != "secrets"));
    assert!(entries.len() <= 110.max(many / 20), "{entries:#?}");

    // More than a page comes from the watch cache.
    let table = world.says(0, "status").await;
    assert_eq!(table.lines().filter(|line| line.starts_with("app")).count(), many + 1, "{table}");
}

//! How many requests the benchmark's work takes. Unlike its times, these are exact.

use std::time::Instant;

use freshet_testbed::{Audit, Kube, workload};
use serde_json::json;

use crate::support::{Flags, World, new_plane};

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

    for revision in 2..=11 {
        let count = Count::begin(&world).await;
        workload::revise(&mut objects[500], revision);
        let digest = world.origin.put("/app", workload::manifest(&objects));
        world.invalidate("app").await;
        world.applied("app", &digest).await;
        let mut change =
            vec!["create secrets", "update secrets", "patch configmaps", "update secrets"];
        // The history is full, so the oldest bytes go.
        change.extend(["patch secrets", "delete secrets"].iter().filter(|_| revision == 11));
        change.push("create events");
        assert_eq!(count.end(&world, 1).await, change, "{revision}");
    }

    let (count, path) = (Count::begin(&world).await, Kube::path_of(&objects[5]).unwrap());
    world.kube.patch(&path, "kubectl-edit", &json!({"data": {"revision": "9"}})).await.unwrap();
    world.until(&path, |it| it["data"]["revision"] == "0").await;
    let repair = ["get configmaps", "patch configmaps", "update secrets", "create events"];
    assert_eq!(count.end(&world, 0).await, repair);

    let audit = world.settle("app").await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    let entries = audit.entries().unwrap();
    assert!(entries.iter().all(|it| !it.is_write() || it.resource == "components/status"));
    let reads = |resource| {
        entries.iter().filter(|it| it.resource == resource && it.verb != "watch").count()
    };
    // A page has 100 objects, or the metadata of 500. ConfigMaps are also listed as inputs.
    let kinds = ["configmaps", "services", "deployments", "serviceaccounts", "roles"];
    assert_eq!(kinds.map(reads), [2; 5]);
    assert!(entries.len() < 50, "{entries:#?}");
}

#[tokio::test]
async fn one_more_component_of_four_objects() {
    let plane = new_plane().await;
    let world = World::on(&plane, Flags::default()).await;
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
        "get secrets",
        "patch components",
        "patch configmaps",
        "patch deployments",
        "patch serviceaccounts",
        "patch services",
        "update secrets",
    ];
    assert_eq!(asked, expected);
}

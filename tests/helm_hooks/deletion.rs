//! The hooks that run when a Component is deleted with its objects.

use serde_json::{Value, json};

use super::{end, hook, job, release, writes};
use crate::support::{World, archive_source, assert_has, config_map};

fn deleting(world: &World, hooks: &[Value]) -> Value {
    let mut spec = archive_source(&world.origin, release("one", hooks));
    spec["deletionPolicy"] = "Delete".into();
    spec
}

#[tokio::test]
async fn delete_hooks_run_once_from_the_record_and_a_failure_deletes_nothing() {
    let mut world = World::new().await;
    let hooks = [
        hook(job("drain"), "pre-delete", 0, "before-hook-creation"),
        hook(config_map("drain", "x"), "Pre-Delete", 0, "hook-succeeded"),
        hook(job("sweep"), "post-delete", 0, "hook-succeeded"),
    ];
    let spec = deleting(&world, &hooks);
    world.declare("app", &spec).await;
    world.delivers("app", "one").await;
    let audit = world.settle("app").await;
    world.origin.stop().await;
    world.kube.delete(&world.component_path("app")).await.unwrap();
    assert_has(world.condition("app", "Ready", "HookRunning").await, "/drain");
    end(&world, "drain", false).await;
    assert_has(world.condition("app", "Ready", "HookFailed").await, "skip-delete-hooks");

    world.stack.reconciler.restart().await.unwrap();
    world.refresh("app").await;
    end(&world, "drain", true).await;
    world.gone(&world.path("configmaps", "app")).await;
    // A request that the restart cuts off is sent again, and the audit log would have it twice.
    world.until(&super::path_of(&world, "sweep"), |_| true).await;
    world.stack.reconciler.restart().await.unwrap();
    end(&world, "sweep", true).await;
    world.gone(&world.component_path("app")).await;
    let entries = audit.entries().unwrap();
    let writes = entries
        .iter()
        .filter(|it| it.is_write() && !it.is_bookkeeping())
        .filter(|it| it.resource != "components");
    assert_eq!(
        writes.map(|it| format!("{} {}/{}", it.verb, it.resource, it.name)).collect::<Vec<_>>(),
        [
            "patch configmaps/drain",
            "patch jobs/drain",
            "delete configmaps/drain",
            "patch configmaps/drain",
            "delete jobs/drain",
            "patch jobs/drain",
            "delete configmaps/drain",
            "delete configmaps/app",
            "patch jobs/sweep",
            "delete jobs/sweep",
        ]
    );

    // A new Component of the same name replaces the Job that was left.
    world.origin.resume().await.unwrap();
    world.declare("app", &spec).await;
    world.delivers("app", "one").await;
    world.kube.delete(&world.component_path("app")).await.unwrap();
    world.condition("app", "Ready", "HookRunning").await;
    world.annotate("app", "freshet.dev/skip-delete-hooks", "true").await;
    world.gone(&world.component_path("app")).await;
    assert!(!world.kube.exists(&world.path("configmaps", "app")).await.unwrap());
}

#[tokio::test]
async fn no_delete_hook_runs_for_a_copied_or_renamed_component_or_in_a_terminating_namespace() {
    let world = World::new().await;
    let namespace = world.new_namespace("shop").await;
    let mut spec = deleting(&world, &[hook(job("drain"), "pre-delete,post-delete", 0, "")]);
    spec["targetNamespace"] = json!(namespace);
    world.declare("old", &spec).await;
    world.condition("old", "Ready", "Ready").await;
    world.declare("copy", &spec).await;
    world.condition("copy", "Applied", "ApplyFailed").await;
    world.kube.delete(&world.component_path("copy")).await.unwrap();
    world.trace_of_event("copy", "belong to someone else").await;
    world.gone(&world.component_path("copy")).await;
    world.declare("new", &spec).await;
    world.condition("new", "Applied", "ApplyFailed").await;
    world.kube.delete(&world.component_path("old")).await.unwrap();
    world.gone(&world.component_path("old")).await;
    world.condition("new", "Ready", "Ready").await;
    world.trace_of_event("old", "another Component takes over").await;
    let writes = writes(&world.audit);
    let harms = |write: &String| write.ends_with("drain") || write.starts_with("delete");
    assert!(!writes.iter().any(harms), "{writes:?}");

    // No controller runs here, so the namespace stays terminating.
    world.kube.delete(&format!("/api/v1/namespaces/{namespace}")).await.unwrap();
    crate::support::eventually("the namespace to refuse objects", async || {
        let mut probe = config_map(&format!("probe-{}", rand::random::<u32>()), "x");
        probe["metadata"]["namespace"] = json!(namespace);
        world.kube.apply(&probe).await.is_err()
    })
    .await;
    world.kube.delete(&world.component_path("new")).await.unwrap();
    world.gone(&world.component_path("new")).await;
    world.trace_of_event("new", "its namespace is being deleted").await;
    let app = world.path("configmaps", &format!("{namespace}/app"));
    assert!(!world.kube.exists(&app).await.unwrap());
}

//! Equal bytes are stored once, and go with the last Component that uses them.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use freshet_apply::{Cluster, Owner};
use freshet_proto::Digest;
use freshet_reason::Fault;
use freshet_record::{RecordIndex, RecordStore, StorageBudget};
use serde_json::{Value, json};

use crate::helm::chart;
use crate::records::{backup, header_of, records, root, stored_bytes};
use crate::support::{
    Flags, World, app, archive_source, config_map, eventually, manifest, noise, shared_plane,
};

async fn shared_parts(world: &World) -> Vec<Value> {
    let mut secrets = backup(world).await;
    secrets.retain(|it| name_of(it).starts_with("freshet-part-"));
    secrets
}

fn name_of(secret: &Value) -> &str {
    secret["metadata"]["name"].as_str().unwrap()
}

async fn delete(world: &World, name: &str) {
    let root = root(world, name).await;
    world.kube.delete(&world.component_path(name)).await.unwrap();
    world.gone(&root).await;
}

#[tokio::test]
async fn tenants_on_one_source_store_its_content_and_its_objects_once() {
    let world = World::new().await;
    // The objects have the data in another form than the source does, and the content takes two parts.
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "app"},
        "stringData": {"value": noise(200_000)},
    });
    world.origin.put("/app", format!("{}\n# {}\n", manifest(&[secret]), noise(1_400_000)));
    let (one, two) = (world.new_namespace("one").await, world.new_namespace("two").await);
    let names = [format!("{one}/first"), format!("{one}/second"), format!("{two}/third")];
    for name in &names {
        world.declare(name, &world.http("/app", "1h")).await;
    }
    for name in &names {
        world.condition(name, "Applied", "ApplyFailed").await;
    }
    assert_eq!(shared_parts(&world).await.len(), 3);
    assert!(stored_bytes(&world).await < 1_500_000);
    let all = backup(&world).await;
    assert_eq!(all.len(), records(&world).await.len());
    assert!(all.iter().all(|it| it["type"] == "freshet.dev/record"));
    let entries = world.audit.entries().unwrap();
    let writes = entries.iter().filter(|it| it.is_write() && it.name.starts_with("freshet-part-"));
    assert_eq!(writes.count(), 3);

    delete(&world, &names[0]).await;
    delete(&world, &names[2]).await;
    world.settle(&names[1]).await;
    assert_eq!(shared_parts(&world).await.len(), 3);
    delete(&world, &names[1]).await;
    eventually("the bytes to go", async || records(&world).await.is_empty()).await;
}

struct NoBudget;

impl StorageBudget for NoBudget {
    fn limit(&self, _: &str) -> Option<usize> {
        None
    }

    fn on_usage(&self, _: &str, _: usize) {}

    fn refuse(&self, _: &str) -> Fault {
        unreachable!("there is no limit")
    }
}

#[tokio::test]
async fn a_part_is_uploaded_once_however_far_the_watch_lags() {
    let plane = shared_plane().await;
    let user = plane.new_user().unwrap();
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": user.name}});
    plane.admin().unwrap().apply(&namespace).await.unwrap();
    let cluster = Cluster::from_environment(Some(&user.kubeconfig), None).await.unwrap();
    // No watch feeds this index.
    let index = RecordIndex::new(user.name.clone(), NoBudget);
    let content = Bytes::from(noise(200_000));
    for name in ["one", "two"] {
        let owner = Owner { uid: name.into(), name: format!("{name}/app") };
        let store =
            RecordStore::new(cluster.client().clone(), user.name.clone(), owner, BTreeSet::new());
        let mut store = store.with_index(&index, Arc::default());
        assert!(
            store.add_content(content.clone(), Digest::of(&*content), usize::MAX).await.unwrap()
        );
    }
    let verbs = || {
        let entries = user.audit.entries().unwrap().into_iter();
        entries.filter(|it| it.resource == "secrets").map(|it| it.verb).collect::<Vec<_>>()
    };
    eventually("the second store's look", async || verbs().contains(&"get".into())).await;
    assert_eq!(verbs(), ["create", "get"]);
}

#[tokio::test]
async fn releases_of_one_chart_store_its_data_once_and_are_repaired_from_that() {
    let mut world = World::new().await;
    let data = noise(400_000);
    let template = manifest(&[config_map("{{ .Release.Name }}", &data)]);
    let spec = archive_source(&world.origin, chart("1.0.0", &[("templates/a.yaml", &template)]));
    for name in ["one", "two"] {
        world.declare(name, &spec).await;
        world.condition(name, "Ready", "Ready").await;
    }
    assert!(stored_bytes(&world).await < 330_000);
    assert_eq!(header_of(&world, "one").await["format"], 2);

    let audit = world.settle("two").await;
    world.stack.reconciler.process.kill();
    world.kubectl("delete configmap two").await;
    world.stack.reconciler.restart().await.unwrap();
    world.until(&world.path("configmaps", "two"), |map| map["data"]["value"] == *data).await;
    world.settle("two").await;
    assert_eq!(audit.managed_writes().unwrap(), ["configmaps/two"]);
    // A render would have added the objects to the record again.
    let entries = audit.entries().unwrap();
    let reads = entries.iter().filter(|it| it.name.starts_with("freshet-part-"));
    assert_eq!(reads.map(|it| &*it.verb).collect::<Vec<_>>(), ["get", "get"]);
}

#[tokio::test]
async fn a_small_change_is_stored_as_a_difference_that_outlasts_its_base_revision() {
    let mut world = World::new().await;
    let data = noise(100_000);
    let release = |number: usize| {
        manifest(&[config_map("app", &number.to_string()), config_map("data", &data)])
    };
    world.install("app", "1h", release(1)).await;
    let base = shared_parts(&world).await;
    for number in 2..=12 {
        let digest = world.origin.put("/app", release(number));
        world.invalidate("app").await;
        world.applied("app", &digest).await;
    }
    assert_eq!(shared_parts(&world).await, base);

    world.stack.cache.process.kill();
    for part in &base {
        world.kube.delete(&world.path("secrets", name_of(part))).await.unwrap();
    }
    eventually("the base to return", async || shared_parts(&world).await.len() == base.len()).await;
    world.stack.reconciler.process.restart().unwrap();
    world.annotate("app", "freshet.dev/rollback-to", "4").await;
    world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == "4").await;
    delete(&world, "app").await;
    eventually("the bytes to go", async || records(&world).await.is_empty()).await;
}

#[tokio::test]
async fn shards_share_parts_and_what_a_crash_has_left_is_swept() {
    let flags = Flags::default();
    let (mut world, user) = (World::with(flags).await, shared_plane().await.new_user().unwrap());
    let mut blue = world.start_reconciler(flags, &user, &["--shard=blue"]).await;
    let digest = world.install("app", "1h", app(&noise(60_000))).await;

    // As if a third shard had begun to delete the part.
    let part = world.path("secrets", name_of(&shared_parts(&world).await[0]));
    let mark = json!({"metadata": {"annotations": {"freshet.dev/deleting": "1"}}});
    let marked = world.kube.patch(&part, "test", &mark).await.unwrap();
    let mut spec = world.http("/app", "1h");
    spec["targetNamespace"] = world.new_namespace("blue").await.into();
    let mut other = world.component("other", &spec);
    other["metadata"]["labels"]["freshet.dev/shard"] = json!("blue");
    world.create(other).await;
    world.applied("other", &digest).await;
    let used = world.kube.get(&part).await.unwrap();
    assert_eq!(used["metadata"]["uid"], marked["metadata"]["uid"]);
    assert_eq!(used["metadata"]["annotations"], Value::Null);

    delete(&world, "app").await;
    world.install("last", "1h", manifest(&[config_map("last", "x")])).await;
    assert_eq!(header_of(&world, "last").await["format"], 1);
    assert_eq!(shared_parts(&world).await.len(), 1);

    // As if the shard had crashed between the root and the part.
    blue.process.kill();
    world.stack.reconciler.process.kill();
    world.kube.delete(&root(&world, "other").await).await.unwrap();
    world.kube.delete(&world.component_path("other")).await.unwrap();
    world.stack.reconciler.restart().await.unwrap();
    world.gone(&part).await;
}

#[tokio::test]
async fn a_missing_part_stays_named_and_a_restored_part_waits_for_more_roots() {
    let mut world = World::new().await;
    let first = noise(60_000);
    world.install("app", "1h", app(&first)).await;
    let old = shared_parts(&world).await.remove(0);
    let path = world.path("secrets", name_of(&old));
    let upgrade = async |world: &World| {
        let digest = world.origin.put("/app", app(&noise(60_000)));
        world.invalidate("app").await;
        world.applied("app", &digest).await;
    };
    upgrade(&world).await;
    world.stack.reconciler.process.kill();
    world.kube.delete(&path).await.unwrap();
    world.stack.reconciler.restart().await.unwrap();
    upgrade(&world).await;
    assert_eq!(header_of(&world, "app").await["sharing"]["items"].as_object().unwrap().len(), 3);

    let metadata = json!({"name": name_of(&old), "labels": old["metadata"]["labels"]});
    let copy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": old["type"], "data": old["data"]});
    world.create(copy).await;
    world.stack.cache.process.kill();
    world.annotate("app", "freshet.dev/rollback-to", "1").await;
    world.until(&world.path("configmaps", "app"), |map| map["data"]["value"] == *first).await;

    delete(&world, "app").await;
    eventually("the others to go", async || records(&world).await == [name_of(&old)]).await;
}

//! A replica count that leaves the manifest.

use serde_json::{Value, json};

use super::{assert_at_rest, define, deliver, diff, enforce, live, path, side, versions};
use crate::support::{World, manifest};

const SCALE: &str =
    "{scale: {specReplicasPath: .spec.size.instances, statusReplicasPath: .status.instances}}";
const POOL: &str = "{type: object, properties: {port: {type: integer}, name: {type: string}, \
                    size: {type: object, properties: {instances: {type: integer, default: 1}}}}}";

fn count(object: &Value) -> &Value {
    object["spec"].get("replicas").unwrap_or(&object["spec"]["size"]["instances"])
}

/// The generation counts every change of the spec, so it shows a dip that no read would catch.
#[tokio::test]
async fn the_count_stays_and_is_then_the_autoscalers() {
    let mut world = World::new().await;
    define(&world, "Pool", POOL, SCALE).await;
    define(&world, "Plain", "{type: object, properties: {replicas: {type: integer}}}", "{}").await;
    let pairs = [
        ("apps/v1 Deployment omitted", "spec: {<replicas: 6,|> POD}"),
        ("apps/v1 Deployment nulled", "spec: {replicas: <6|null>, POD}"),
        ("apps/v1 StatefulSet set", "spec: {<replicas: 6,|> POD}"),
        ("custom Pool omitted", "spec: {name: a, <size: {instances: 6}|>}"),
        ("custom Pool nulled", "spec: {size: {instances: <6|null>}}"),
        ("apps/v1 Deployment stopped", "spec: {<replicas: 0,|> POD}"),
        ("custom Pool other", "spec: {name: a, <port: 6|>}"),
        ("custom Plain plain", "spec: {<replicas: 6|>}"),
    ]
    .map(|(head, fields)| versions(&world, head, fields));
    world.install("app", "1h", manifest(&side(&pairs, 0))).await;
    let mut objects = side(&pairs, 1);
    objects[7].as_object_mut().unwrap().remove("spec");
    let shown = diff(&world, &objects).await;
    assert!(!shown.contains("/omitted") && !shown.contains("/nulled"), "{shown}");

    deliver(&world, &objects).await;
    for object in &objects[..5] {
        let live = live(&world, object).await;
        assert_eq!(
            (count(&live), &live["metadata"]["generation"]),
            (&json!(6), &json!(1)),
            "{live}"
        );
    }
    assert_eq!(count(&live(&world, &objects[5]).await), 1);
    assert_eq!(live(&world, &objects[6]).await["spec"], json!({"name": "a"}));
    assert_eq!(live(&world, &objects[7]).await["spec"], Value::Null);

    let audit = world.settle("app").await;
    for object in &objects[..5] {
        let scale = format!("{}/scale", path(object));
        world.kube.patch(&scale, "autoscaler", &json!({"spec": {"replicas": 9}})).await.unwrap();
    }
    world
        .kube
        .patch(&path(&objects[0]), "kubectl-edit", &json!({"spec": {"replicas": 8}}))
        .await
        .unwrap();
    assert_at_rest(&mut world).await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);

    for object in &mut objects {
        object["metadata"]["labels"] = json!({"new": "yes"});
    }
    let audit = world.settle("app").await;
    deliver(&world, &objects).await;
    world.settle("app").await;
    // One apply each. The custom resource that still has a null is read before it.
    let entries = audit.entries().unwrap().into_iter();
    let entries = entries.filter(|it| !it.is_bookkeeping() && it.verb != "watch");
    let (writes, reads): (Vec<_>, Vec<_>) = entries.partition(|it| it.verb == "patch");
    let mut read: Vec<_> = reads.iter().map(|it| &*it.resource).collect();
    read.sort_unstable();
    assert_eq!(writes.len(), objects.len());
    assert_eq!(read, ["customresourcedefinitions", "pools"]);
    for (object, expected) in objects.iter().zip([8, 9, 9, 9, 9]) {
        assert_eq!(count(&live(&world, object).await), expected, "{object}");
    }

    // A manifest that names the count again takes it back.
    deliver(&world, &side(&pairs, 0)).await;
    for object in &objects[..5] {
        assert_eq!(count(&live(&world, object).await), 6, "{object}");
    }
}

#[tokio::test]
async fn the_count_stays_on_adoption_and_if_it_leaves_while_the_reconciler_is_down() {
    let mut world = World::new().await;
    let pairs = ["own", "kubectl", "helm"].map(|name| {
        versions(&world, &format!("apps/v1 Deployment {name}"), "spec: {<replicas: 6,|> POD}")
    });
    world.install("app", "1h", pairs[0][0].to_string()).await;
    world.feed("apply", &pairs[1][0].to_string()).await;
    world.feed("apply --server-side --field-manager=helm", &pairs[2][0].to_string()).await;
    let before = live(&world, &pairs[0][0]).await["metadata"]["generation"].take();

    world.stack.reconciler.process.kill();
    let spec = json!({"source": {"inline": manifest(&side(&pairs, 1))}, "adopt": true});
    world.declare("app", &spec).await;
    let mut watch = world.kube.watch(path(&pairs[0][0]).trim_end_matches("/own")).await.unwrap();
    world.stack.reconciler.restart().await.unwrap();
    world.condition("app", "Applied", "Applied").await;

    assert_eq!(live(&world, &pairs[0][0]).await["metadata"]["generation"], before);
    world.kubectl("label deployment own last=yes").await;
    loop {
        let seen = watch.next().await.unwrap();
        assert_eq!(count(&seen), 6, "{seen}");
        if seen["metadata"]["labels"]["last"] == "yes" {
            break;
        }
    }
}

#[tokio::test]
async fn the_count_goes_if_the_kind_allows_none_beside_its_own_autoscaling() {
    let mut world = World::new().await;
    let schema = "{type: object, properties: {replicas: {type: integer}, auto: {type: boolean}}, \
                  x-kubernetes-validations: [{rule: '!has(self.replicas) || !has(self.auto)'}]}";
    let scale = "{scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}";
    define(&world, "Pool", schema, scale).await;
    let pair = versions(&world, "custom Pool pool", "spec: {<replicas: 6|auto: true>}");
    world.install("app", "1h", manifest(&pair[..1])).await;
    diff(&world, &pair[1..]).await;
    deliver(&world, &pair[1..]).await;
    assert_eq!(live(&world, &pair[1]).await["spec"], json!({"auto": true}));
    assert_at_rest(&mut world).await;
}

#[tokio::test]
async fn the_count_stays_if_admission_refuses_the_old_content() {
    let mut world = World::new().await;
    let fields = "metadata: {labels: {<old|new>: a}}, spec: {<replicas: 6,|> POD}";
    let pair = versions(&world, "apps/v1 Deployment web", fields);
    world.install("app", "1h", manifest(&pair[..1])).await;
    enforce(&world, &[("!object.metadata.?labels.?old.hasValue()", "Forbidden")]).await;
    deliver(&world, &pair[1..]).await;
    assert_eq!(count(&live(&world, &pair[1]).await), 6);
    assert_at_rest(&mut world).await;
}

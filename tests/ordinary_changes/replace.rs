//! `freshet.dev/replace`, however the server words its refusal.

use serde_json::{Value, json};

use super::{
    assert_at_rest, await_admission, define, deliver, diff, enforce, failures, live, path, publish,
    side, versions,
};
use crate::support::{World, assert_has, manifest};

const OFFER: &str = "annotate its manifest with freshet.dev/replace";
const WIDGET: &str = "{type: object, properties: {zone: {type: string}}, \
                      x-kubernetes-validations: [{rule: self == oldSelf, message: pick one}]}";

/// One case is on one line.
#[rustfmt::skip]
const CASES: &[(&str, &str)] = &[
    ("v1 Pod pod", "metadata: {finalizers: [example.com/slow]}, spec: {containers: [{name: c, image: i, args: [<a|b>]}]}"),
    ("batch/v1 Job job", "spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i, <env: [{name: A, value: a}]|>}]}}}"),
    ("apps/v1 StatefulSet set", "spec: {<podManagementPolicy: Parallel,|> POD}"),
    ("apps/v1 Deployment deployment", "spec: {selector: {matchLabels: {a: b, <c: d|>}}, template: {metadata: {labels: {a: b, c: d}}, spec: {containers: [{name: c, image: i}]}}}"),
    ("v1 Service headless", "spec: {<|clusterIP: None,> ports: [{port: 80}]}"),
    ("v1 Service balancer", "spec: {type: LoadBalancer, loadBalancerClass: <a|b>, ports: [{port: 80, nodePort: 30018}]}"),
    ("v1 ConfigMap map", "immutable: true, data: {a: b, <c: d|>}"),
    ("v1 Secret secret", "immutable: true, stringData: {password: <hunter2|''>}"),
    ("v1 Secret typed", "<type: example.com/own|>"),
    ("rbac.authorization.k8s.io/v1 RoleBinding binding", "roleRef: {kind: Role, name: <a|b>}"),
    ("rbac.authorization.k8s.io/v1 ClusterRoleBinding wide", "roleRef: {kind: ClusterRole, name: <a|b>}"),
    ("storage.k8s.io/v1 StorageClass storage", "provisioner: a, parameters: {a: <a|b>}"),
    ("storage.k8s.io/v1 CSIDriver driver", "spec: {attachRequired: <true|false>}"),
    ("scheduling.k8s.io/v1 PriorityClass priority", "value: <1|2>"),
    ("node.k8s.io/v1 RuntimeClass runtime", "handler: <a|b>"),
    ("networking.k8s.io/v1 IngressClass ingress", "spec: {controller: example.com/<a|b>}"),
    ("custom Widget widget", "spec: {zone: <a|b>}"),
    ("v1 ConfigMap forbidden", "data: {fixed: <a|b>}"),
    ("v1 ConfigMap invalid", "data: {set: <a|b>}"),
];

fn annotated(mut objects: Vec<Value>) -> Vec<Value> {
    for object in &mut objects {
        object["metadata"]["annotations"]["freshet.dev/replace"] = "true".into();
    }
    objects
}

fn deletions(world: &World) -> Vec<String> {
    let entries = world.audit.entries().unwrap().into_iter();
    entries.filter(|it| it.verb == "delete" && !it.is_bookkeeping()).map(|it| it.name).collect()
}

#[tokio::test]
async fn each_kind_is_offered_the_annotation_and_is_replaced_with_it() {
    let world = World::new().await;
    define(&world, "Widget", WIDGET, "{}").await;
    world.create(versions(&world, "v1 ServiceAccount default", "")[0].clone()).await;
    let same = |key| format!("oldObject == null || object.?data.?{key} == oldObject.?data.?{key}");
    enforce(&world, &[(&same("fixed"), "Forbidden"), (&same("set"), "Invalid")]).await;
    let pairs: Vec<_> = CASES.iter().map(|(head, fields)| versions(&world, head, fields)).collect();
    world.install("app", "1h", manifest(&side(&pairs, 0))).await;

    publish(&world, &side(&pairs, 1)).await;
    for line in failures(&world, "app", |lines| lines.len() == CASES.len()).await {
        assert_has(&line, " Immutable: ");
        assert_has(&line, OFFER);
    }
    let objects = annotated(side(&pairs, 1));
    let shown = diff(&world, &objects).await;
    assert_eq!(shown.matches("deleted and created again").count(), CASES.len(), "{shown}");
    assert_eq!(deletions(&world), [""; 0]);

    let digest = publish(&world, &objects).await;
    failures(&world, "app", |lines| lines.len() == 1 && lines[0].starts_with("pod Terminating"))
        .await;
    world
        .kube
        .patch(&path(&objects[0]), "test", &json!({"metadata": {"finalizers": []}}))
        .await
        .unwrap();
    world.applied("app", &digest).await;
    assert_eq!(live(&world, &objects[0]).await["spec"]["containers"][0]["args"], json!(["b"]));
    world.settle("app").await;
    assert_eq!(deletions(&world).len(), CASES.len());
}

#[tokio::test]
async fn nothing_is_deleted_for_another_fault_or_if_it_could_not_come_back() {
    let world = World::new().await;
    let cases = [
        ("v1 ConfigMap frozen", "data: {a: <a|b>}", "frozen Forbidden: "),
        ("v1 ConfigMap frozen-too", "immutable: true, data: {a: <a|b>}", "not today"),
        (
            "rbac.authorization.k8s.io/v1 RoleBinding own",
            "roleRef: {kind: Role, name: <a|b>}, subjects: [{kind: Group, name: freshet}]",
            "own account",
        ),
        ("v1 ConfigMap banned", "immutable: true, data: {a: <a|banned>}", "not today"),
        ("v1 ConfigMap typo", "immutable: true, data: {<a|'a b'>: a}", "typo Invalid: "),
        ("v1 Secret counted", "immutable: true, stringData: {a: <a|b>}", "exceeded quota"),
        (
            "v1 Service taken",
            "spec: {type: LoadBalancer, loadBalancerClass: <a|b>, ports: [{port: 1, nodePort: <30019|30020>}]}",
            "already allocated",
        ),
        (
            "apps/v1 StatefulSet data",
            "spec: {serviceName: <a|b>, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, POD}",
            "its claims would be deleted",
        ),
    ];
    let namespace = world.new_namespace("objects").await;
    let pairs = cases.map(|(head, fields, _)| {
        let mut pair = versions(&world, head, fields);
        // The record is a Secret in the world's namespace, and must not meet the quota.
        for secret in pair.iter_mut().filter(|it| it["kind"] == "Secret") {
            secret["metadata"]["namespace"] = namespace.clone().into();
        }
        pair
    });
    let rival = "spec: {type: NodePort, ports: [{port: 1, nodePort: 30020}]}";
    world.create(versions(&world, "v1 Service rival", rival)[0].clone()).await;
    world.install("app", "1h", manifest(&annotated(side(&pairs, 0)))).await;

    let freeze = ("oldObject == null || !object.metadata.name.startsWith('frozen')", "Forbidden");
    enforce(&world, &[freeze, ("object.?data.?a.orValue('') != 'banned'", "Forbidden")]).await;
    let [mut quota, _] = versions(&world, "v1 ResourceQuota quota", "spec: {hard: {secrets: 1}}");
    quota["metadata"]["namespace"] = namespace.into();
    world.kube.apply(&quota).await.unwrap();
    let full = json!({"status": {"hard": {"secrets": 1}, "used": {"secrets": 1}}});
    world.kube.patch(&format!("{}/status", path(&quota)), "test", &full).await.unwrap();
    let mut another = pairs[5][0].clone();
    another["metadata"]["name"] = "another".into();
    await_admission(&world, &another, "exceeded quota").await;

    publish(&world, &annotated(side(&pairs, 1))).await;
    let failed = failures(&world, "app", |lines| lines.len() == cases.len()).await;
    for (head, _, words) in cases {
        let name = head.rsplit(' ').next().unwrap();
        assert_has(
            failed.iter().find(|line| line.starts_with(&format!("{name} "))).unwrap(),
            words,
        );
    }
    world.settle("app").await;
    assert_eq!(deletions(&world), [""; 0]);
}

#[tokio::test]
async fn a_custom_resource_is_replaced_neither_for_a_repair_nor_for_argos_replace_alone() {
    let world = World::new().await;
    let grows = "{type: object, properties: {size: {type: integer}}, \
                 x-kubernetes-validations: [{rule: self.size >= oldSelf.size, message: it only grows}]}";
    define(&world, "Disk", grows, "{}").await;
    let [enlarged, _] = versions(&world, "custom Disk enlarged", "spec: {size: 2}");
    let options = "metadata: {annotations: {argocd.argoproj.io/sync-options: Replace=true}}";
    let [large, small] =
        versions(&world, "custom Disk argo", &format!("{options}, spec: {{size: <2|1>}}"));
    let enlarged = annotated(vec![enlarged]).remove(0);
    world.install("app", "1h", manifest(&[enlarged.clone(), large])).await;

    let larger = json!({"spec": {"size": 3}});
    world.kube.patch(&path(&enlarged), "kubectl-edit", &larger).await.unwrap();
    world.status_has("app", "to undo a manual change").await;
    publish(&world, &[enlarged, small]).await;
    failures(&world, "app", |lines| {
        lines.iter().any(|it| it.starts_with("argo") && it.contains(OFFER))
    })
    .await;
    assert_eq!(deletions(&world), [""; 0]);
}

#[tokio::test]
async fn a_workload_with_no_count_comes_back_at_its_size() {
    let mut world = World::new().await;
    let pair = annotated(
        versions(&world, "apps/v1 StatefulSet set", "spec: {serviceName: <a|b>, POD}").into(),
    );
    world.install("app", "1h", manifest(&pair[..1])).await;
    let scale = format!("{}/scale", path(&pair[0]));
    world.kube.patch(&scale, "autoscaler", &json!({"spec": {"replicas": 6}})).await.unwrap();
    deliver(&world, &pair[1..]).await;
    assert_eq!(deletions(&world), ["set"]);
    assert_eq!(live(&world, &pair[1]).await["spec"]["replicas"], 6);
    assert_at_rest(&mut world).await;

    world.kube.patch(&scale, "autoscaler", &json!({"spec": {"replicas": 7}})).await.unwrap();
    world.settle("app").await;
    assert_eq!(live(&world, &pair[1]).await["spec"]["replicas"], 7);
}

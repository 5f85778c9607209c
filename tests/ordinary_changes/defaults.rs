//! Defaults of the server and of admission that conflict with a later manifest.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_testbed::{Reply, Request};
use serde_json::{Value, json};

use super::{
    assert_at_rest, await_admission, define, deliver, diff, failures, live, path, publish, side,
    versions, yaml,
};
use crate::support::{Flags, World, assert_has, condition, manifest, new_plane};

const KEPT: &str = "as it was";
const CLAIM: &str = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}";
const VOLUME: &str = "accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}";
const WIDGET: &str = "{type: object, properties: {name: {type: string}, \
    zone: {type: string, default: a, x-kubernetes-validations: [{rule: self == oldSelf}]}, \
    selector: {type: object, properties: {a: {type: string}}}, \
    items: {type: array, items: {type: object, properties: {a: {type: string}}}}}}";

/// The object, its fields, a pointer, and the value there after the change. One case is on one line.
#[rustfmt::skip]
const CASES: &[(&str, &str, &str, &str)] = &[
    ("apps/v1 StatefulSet on-delete", "spec: {<|updateStrategy: {type: OnDelete},> POD}", "/spec/updateStrategy", "{type: OnDelete}"),
    ("apps/v1 StatefulSet back", "spec: {<updateStrategy: {type: OnDelete},|> POD}", "/spec/updateStrategy/type", "RollingUpdate"),
    ("apps/v1 StatefulSet claims", "spec: {<podManagementPolicy: OrderedReady|podManagementPolicy: null>, volumeClaimTemplates: [{metadata: {name: d}, spec: {<|storageClassName: null,> CLAIM}}], POD}", "/spec", KEPT),
    ("apps/v1 DaemonSet on-delete", "spec: {<|updateStrategy: {type: OnDelete},> POD}", "/spec/updateStrategy/type", "OnDelete"),
    ("apps/v1 Deployment recreate", "spec: {strategy: {<|type: Recreate>}, POD}", "/spec/strategy", "{type: Recreate}"),
    ("apps/v1 Deployment recreate-null", "spec: {<|strategy: {type: Recreate, rollingUpdate: null},> POD}", "/spec/strategy", "{type: Recreate}"),
    ("apps/v1 Deployment recreate-empty", "spec: {strategy: {<rollingUpdate: {maxSurge: 1}|type: Recreate, rollingUpdate: {}>}, POD}", "/spec/strategy", "{type: Recreate}"),
    ("apps/v1 Deployment volume", "spec: {PODS}], volumes: [{name: bare}, {name: v, <|secret: {secretName: s}>}]}}}", "/spec/template/spec/volumes", "[{name: bare, emptyDir: {}}, {name: v, secret: {secretName: s, defaultMode: 420}}]"),
    ("apps/v1 Deployment probe", "spec: {PODS, livenessProbe: {httpGet: <{port: 1}|null, tcpSocket: {port: 1}>}}]}}}", "/spec/template/spec/containers/0/livenessProbe/httpGet", "null"),
    ("apps/v1 Deployment pulls", "spec: {PODS}], imagePullSecrets: [{name: a}<|, {name: b}, {name: a}>]}}}", "/spec/template/spec/imagePullSecrets", "[{name: a}, {name: b}]"),
    ("apps/v1 Deployment aliases", "spec: {PODS}], hostAliases: [{ip: 127.0.0.1, hostnames: [a]}<|, {ip: 127.0.0.1, hostnames: [b]}>]}}}", "/spec/template/spec/hostAliases", "[{ip: 127.0.0.1, hostnames: [a, b]}]"),
    ("apps/v1 Deployment ports", "spec: {PODS, ports: [{containerPort: 1}<|, {containerPort: 1}>]}]}}}", "/spec/template/spec/containers/0/ports", "[{containerPort: 1, protocol: TCP}]"),
    ("apps/v1 Deployment env", "spec: {PODS, env: [{name: A, <valueFrom: {fieldRef: {fieldPath: metadata.name}}|value: first}, {name: A, value: last>}]}]}}}", "/spec/template/spec/containers/0/env", "[{name: A, value: last}]"),
    ("apps/v1 Deployment no-account", "spec: {PODS}], <serviceAccountName: a|>}}}", "/spec/template/spec/serviceAccountName", "null"),
    ("apps/v1 Deployment blank-account", "spec: {PODS}], serviceAccountName: <a|''>}}}", "/spec/template/spec/serviceAccountName", "null"),
    ("apps/v1 Deployment old-account", "spec: {PODS}], serviceAccount: <a|b>}}}", "/spec/template/spec/serviceAccountName", "b"),
    ("apps/v1 Deployment host", "spec: {PODS, ports: [{containerPort: <80|81>}]}], hostNetwork: true}}}", "/spec/template/spec/containers/0/ports", "[{containerPort: 81, protocol: TCP}]"),
    ("v1 Service internal", "spec: {<type: LoadBalancer, externalTrafficPolicy: Local, sessionAffinity: ClientIP,|> ports: [{port: 80}]}", "/spec/ports", "[{port: 80, targetPort: 80, protocol: TCP}]"),
    ("v1 Service external", "spec: {type: <NodePort|ExternalName, externalName: a.example.com>, ports: [{port: 80}]}", "/spec/clusterIP", "null"),
    ("v1 Service exposed", "spec: {type: <ExternalName, externalName: a.example.com|LoadBalancer>, ports: [{port: 80}]}", "/spec/externalTrafficPolicy", "Cluster"),
    ("v1 Service selecting", "spec: {clusterIP: None, <|selector: {a: b},> ports: [{port: 80}]}", "/spec/ipFamilyPolicy", "SingleStack"),
    ("v1 Service blank", "spec: {<|clusterIP: '',> type: NodePort, ports: [{name: a, port: 80, <|nodePort: null>}, {name: b, port: 81, nodePort: 0}]}", "/spec", KEPT),
    ("v1 PersistentVolumeClaim nulled", "spec: {<|storageClassName: null,> CLAIM}", "/spec/storageClassName", KEPT),
    ("v1 PersistentVolumeClaim blank", "spec: {<|storageClassName: '',> CLAIM}", "/spec/storageClassName", KEPT),
    ("v1 PersistentVolumeClaim omitted", "spec: {<storageClassName: fast, volumeName: v,|> CLAIM}", "/spec", KEPT),
    ("v1 PersistentVolume omitted", "spec: {<claimRef: {namespace: a, name: b},|> VOLUME}", "/spec/claimRef", KEPT),
    ("v1 PersistentVolume blank", "spec: {claimRef: {namespace: <a|''>, name: <c|''>}, VOLUME}", "/spec/claimRef", KEPT),
    ("networking.k8s.io/v1 Ingress nulled", "spec: {ingressClassName: null, defaultBackend: {service: {name: <a|b>, port: {number: 1}}}}", "/spec/ingressClassName", KEPT),
    ("networking.k8s.io/v1 Ingress blank", "spec: {<|ingressClassName: '',> defaultBackend: {service: {name: a, port: {number: 1}}}}", "/spec/ingressClassName", KEPT),
    ("batch/v1 Job job", "spec: {<|selector: {},> template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}", "/spec", KEPT),
    ("v1 Pod injected", "spec: {serviceAccountName: '', priority: null, tolerations: [{key: a, operator: Exists}], containers: [{name: c, image: <'i:1'|'i:2'>}]}", "/spec/volumes", KEPT),
    ("v1 Pod placed", "spec: {runtimeClassName: RUNTIME, nodeSelector: {own: x}, containers: [{name: c, image: <'i:1'|'i:2'>}]}", "/spec/nodeSelector", "{own: x, class: x}"),
    ("v1 Secret typed", "type: <Opaque|''>", "/type", KEPT),
    ("rbac.authorization.k8s.io/v1 RoleBinding grouped", "roleRef: {<apiGroup: rbac.authorization.k8s.io,|> kind: ClusterRole, name: view}", "/roleRef", KEPT),
    ("custom Widget nulls", "spec: {name: <a|null>, selector: <{a: b}|null>, items: [{a: null}]}", "/spec", "{zone: a, items: [{}]}"),
    ("custom Widget emptied", "spec: {selector: {<a: b|>}}", "/spec/selector", "{}"),
    ("custom Widget blank", "spec: {name: a, <|zone: ''>}", "/spec/zone", KEPT),
    // There can be one default, so a new one passes admission only once the old one has gone.
    ("scheduling.k8s.io/v1 PriorityClass usual", "metadata: {annotations: {freshet.dev/replace: 'true'}}, globalDefault: true, value: <1|2>", "/value", "2"),
];

fn object(world: &World, head: &str, fields: &str) -> [Value; 2] {
    let fields = fields.replace("CLAIM", CLAIM).replace("RUNTIME", &world.unique("runtime"));
    versions(world, head, &fields.replace("VOLUME", VOLUME))
}

/// The default classes count for the whole cluster, so the test has its own.
#[tokio::test]
async fn each_change_goes_through_and_leaves_no_drift() {
    let plane = new_plane().await;
    let mut world = World::on(&plane, Flags::default()).await;
    define(&world, "Widget", WIDGET, "{}").await;
    let default = |prefix| {
        format!("metadata: {{annotations: {{{prefix}.kubernetes.io/is-default-class: 'true'}}}}")
    };
    for (head, fields) in [
        ("v1 ServiceAccount default", String::new()),
        (
            "node.k8s.io/v1 RuntimeClass runtime",
            "handler: a, scheduling: {nodeSelector: {class: x}}".into(),
        ),
        ("storage.k8s.io/v1 StorageClass usual", default("storageclass") + ", provisioner: a"),
        (
            "networking.k8s.io/v1 IngressClass usual",
            default("ingressclass") + ", spec: {controller: a.io/b}",
        ),
    ] {
        world.kube.apply(&object(&world, head, &fields)[0]).await.unwrap();
    }
    let pairs: Vec<_> =
        CASES.iter().map(|(head, fields, ..)| object(&world, head, fields)).collect();
    for kind in ["PersistentVolumeClaim", "Ingress"] {
        let [first, _] = pairs.iter().find(|pair| pair[0]["kind"] == kind).unwrap();
        await_admission(&world, first, &world.unique("usual")).await;
    }
    world.install("app", "1h", manifest(&side(&pairs, 0))).await;
    let mut before = Vec::new();
    for [object, _] in &pairs {
        if object["kind"] == "PersistentVolume" {
            let bound = json!({"spec": {"claimRef": {"uid": "of-the-claim"}}});
            world.kube.patch(&path(object), "binder", &bound).await.unwrap();
        }
        before.push(live(&world, object).await);
    }

    let mut objects = side(&pairs, 1);
    let shown = diff(&world, &objects).await;
    for part in ["    + OnDelete", "spec.template.spec.volumes[v].emptyDir", "/no-account"] {
        assert_has(&shown, part);
    }
    // The second round sends each object again, as any later revision may.
    for round in ["first", "second"] {
        for object in &mut objects {
            object["metadata"]["labels"]["round"] = round.into();
        }
        deliver(&world, &objects).await;
        for ((head, _, pointer, expected), before) in CASES.iter().zip(&before) {
            let after = live(&world, before).await;
            let kept = || before.pointer(pointer).unwrap().clone();
            let expected =
                if *expected == KEPT { kept() } else { yaml(&format!("[{expected}]"))[0].take() };
            assert_eq!(
                after.pointer(pointer).unwrap_or(&Value::Null),
                &expected,
                "{head}, {round}"
            );
            // Each generation of a workload can restart its pods.
            if head.starts_with("apps/") {
                assert!(after["metadata"]["generation"].as_u64() <= Some(2), "{head}: {after}");
            }
        }
    }
    assert_at_rest(&mut world).await;
}

#[tokio::test]
async fn a_repair_and_an_adoption_get_through_and_anothers_field_stays() {
    let world = World::new().await;
    let pairs = [
        ("apps/v1 Deployment repaired", "spec: {strategy: {type: Recreate}, POD}"),
        ("v1 PersistentVolumeClaim bound", "spec: {volumeName: '', storageClassName: '', CLAIM}"),
        ("apps/v1 StatefulSet partitioned", "spec: {<|updateStrategy: {type: OnDelete},> POD}"),
        ("apps/v1 Deployment adopted", "spec: {<|strategy: {type: Recreate},> PODS, livenessProbe: {<httpGet|tcpSocket>: {port: 1}}}]}}}"),
        ("batch/v1 Job job", "spec: {template: {metadata: {labels: {a: b}}, spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}"),
        ("v1 Pod pod", "spec: {containers: [{name: c, image: i, volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v}]}"),
    ]
    .map(|(head, fields)| object(&world, head, fields));
    let [deployment, claim, set, adopted, ..] = pairs.each_ref().map(|pair| path(&pair[0]));
    let mut objects = side(&pairs[..3], 0);
    world.install("app", "1h", manifest(&objects)).await;

    let mut spec = world.http("/app", "1h");
    spec["drift"] = json!({"mode": "Report"});
    world.declare("app", &spec).await;
    world.condition("app", "Applied", "Applied").await;
    world.kube.patch(&claim, "binder", &json!({"spec": {"volumeName": "v"}})).await.unwrap();
    let rolling = json!({"spec": {"strategy": {"type": "RollingUpdate"}}});
    world.kube.patch(&deployment, "dashboard", &rolling).await.unwrap();
    let drifted = world.status_has("app", "by dashboard").await;
    assert!(!condition(&drifted, "Drifted").to_string().contains("/bound"), "{drifted}");
    world.declare("app", &world.http("/app", "1h")).await;
    world.until(&deployment, |it| it["spec"]["strategy"] == json!({"type": "Recreate"})).await;

    world.create(object(&world, "v1 ServiceAccount default", "")[0].clone()).await;
    world.feed("apply", &manifest(&side(&pairs[3..], 0))).await;
    objects.extend(side(&pairs[3..], 1));
    assert_has(diff(&world, &objects).await, "    + Recreate");
    objects[1]["metadata"]["labels"] = json!({"new": "yes"});
    deliver(&world, &objects).await;
    assert_eq!(
        world.kube.get(&adopted).await.unwrap()["spec"]["strategy"],
        json!({"type": "Recreate"})
    );
    assert_eq!(world.kube.get(&claim).await.unwrap()["spec"]["volumeName"], "v");

    let partition = json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 2}}}});
    let before = world.kube.patch(&set, "canary", &partition).await.unwrap();
    objects[2] = pairs[2][1].clone();
    objects[2]["metadata"]["annotations"] = json!({"freshet.dev/replace": "true"});
    publish(&world, &objects).await;
    let failed = failures(&world, "app", |lines| !lines.is_empty()).await.concat();
    assert_has(&failed, "partitioned Invalid: ");
    assert_has(&failed, "does not remove a field that canary has set");
    assert_eq!(world.kube.get(&set).await.unwrap(), before);
}

/// Gives `mode: disk` a `size` and each new ConfigMap an `id`, and refuses a `size` in another mode
/// and a change of the `id`. Its refusals name no field.
fn defaulting(request: &Request) -> Reply {
    let review: Value = serde_json::from_slice(&request.body).unwrap();
    let [data, old] = ["object", "oldObject"].map(|it| &review["request"][it]["data"]);
    let add = |key: &str| json!({"op": "add", "path": format!("/data/{key}"), "value": "default"});
    let mut patch = Vec::new();
    patch.extend((data["mode"] == "disk" && data["size"].is_null()).then(|| add("size")));
    patch.extend((old.is_null() && data["id"].is_null()).then(|| add("id")));
    let is_allowed = (data["mode"] == "disk" || data["size"].is_null())
        && (old.is_null() || old["id"] == data["id"]);
    let response = json!({
        "uid": review["request"]["uid"],
        "allowed": is_allowed,
        "patchType": "JSONPatch",
        "patch": BASE64_STANDARD.encode(json!(patch).to_string()),
    });
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Reply::ok(review.to_string()).header("content-type", "application/json")
}

#[tokio::test]
async fn a_webhooks_default_goes_or_stays_as_the_webhook_demands() {
    let world = World::new().await;
    let _hook = world.webhook("Mutating", 10, defaulting).await;
    let pairs = [
        ("forbidden", "mode: <disk|memory>"),
        ("dropped", "mode: memory, <id: default|>"),
        ("different", "mode: memory, <id: mine|>"),
    ]
    .map(|(name, data)| {
        let fields = format!("metadata: {{labels: {{hooked: 'yes'}}}}, data: {{{data}}}");
        versions(&world, &format!("v1 ConfigMap {name}"), &fields)
    });
    world.install("app", "1h", manifest(&side(&pairs, 0))).await;

    publish(&world, &side(&pairs, 1)).await;
    let failed = failures(&world, "app", |lines| !lines.is_empty()).await;
    assert_eq!(failed.len(), 1, "{failed:?}");
    assert_has(&failed[0], "different Immutable: ");
    for [object, _] in &pairs[..2] {
        assert_eq!(live(&world, object).await["data"], json!({"mode": "memory", "id": "default"}));
    }
}

#[tokio::test]
async fn a_conversion_webhook_is_dropped_with_the_ca_that_was_injected() {
    use base64::Engine;
    let world = World::new().await;
    let plain = crate::support::crd(&world.group(), "Widget", "widgets", "Namespaced");
    let mut converted = plain.clone();
    // With one version and no object, the webhook is never called.
    let client = json!({"url": world.origin.url("/convert").replace("http:", "https:")});
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
    converted["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    world.install("app", "1s", manifest(&[converted])).await;
    let path = freshet_testbed::Kube::path_of(&plain).unwrap();
    let ca =
        base64::prelude::BASE64_STANDARD.encode(freshet_testbed::Authority::new().unwrap().pem());
    let injected = json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": ca}}}}});
    world.kube.patch(&path, "cainjector", &injected).await.unwrap();

    world.applied("app", &world.origin.put("/app", manifest(&[plain]))).await;
    assert_eq!(
        world.kube.get(&path).await.unwrap()["spec"]["conversion"],
        json!({"strategy": "None"})
    );
}

//! Changes that succeed with kubectl or Helm.

mod defaults;
mod replace;
mod replicas;

use freshet_manifest::Limits;
use freshet_testbed::Kube;
use serde_json::{Value, json};

use crate::support::{World, crd, eventually, manifest};

/// The selector and the template of a workload, up to the inside of its container.
const PODS: &str = "selector: {matchLabels: {a: b}}, \
                    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i";
const CLUSTER_SCOPED: [&str; 7] = [
    "CSIDriver",
    "ClusterRoleBinding",
    "IngressClass",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
];

fn yaml(text: &str) -> Value {
    freshet_manifest::parse(text.as_bytes(), &Limits::default())
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// An object before and after a change. `head` is "apiVersion Kind name", where `custom` stands for
/// the world's API group. In `fields`, `<one|other>` is the part that changes, `PODS` is [`PODS`],
/// and `POD` is a whole selector and template.
fn versions(world: &World, head: &str, fields: &str) -> [Value; 2] {
    let [api_version, kind, name] = head.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{head}")
    };
    let fields = fields.replace("PODS", PODS).replace("POD", &format!("{PODS}}}]}}}}"));
    [0, 1].map(|side| {
        let parts = fields.split(['<', '>']).enumerate();
        let text: String = parts
            .map(|(at, part)| if at % 2 == 0 { part } else { part.split('|').nth(side).unwrap() })
            .collect();
        let mut object = yaml(&format!("{{{text}}}"));
        object["apiVersion"] =
            api_version.replace("custom", &format!("{}/v1", world.group())).into();
        object["kind"] = kind.into();
        if CLUSTER_SCOPED.contains(&kind) {
            object["metadata"]["name"] = world.unique(name).into();
        } else {
            object["metadata"]["name"] = name.into();
            object["metadata"]["namespace"] = world.namespace.clone().into();
        }
        object
    })
}

fn side(pairs: &[[Value; 2]], side: usize) -> Vec<Value> {
    pairs.iter().map(|pair| pair[side].clone()).collect()
}

fn path(object: &Value) -> String {
    Kube::path_of(object).unwrap()
}

async fn live(world: &World, object: &Value) -> Value {
    world.kube.get(&path(object)).await.unwrap()
}

/// Defines `kind` in the world's group, with this schema for its `spec`.
async fn define(world: &World, kind: &str, spec: &str, subresources: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let mut crd = crd(&world.group(), kind, &plural, "Namespaced");
    let version = &mut crd["spec"]["versions"][0];
    version["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": yaml(spec)}});
    version["subresources"] = yaml(subresources);
    world.kube.apply(&crd).await.unwrap();
    let list = format!("/apis/{}/v1/{plural}", world.group());
    eventually(kind, async || world.kube.get(&list).await.is_ok()).await;
}

/// Serves `objects` to the Component `app`, and has it look. Returns their digest.
async fn publish(world: &World, objects: &[Value]) -> String {
    let digest = world.origin.put("/app", manifest(objects));
    world.invalidate("app").await;
    digest
}

async fn deliver(world: &World, objects: &[Value]) {
    world.applied("app", &publish(world, objects).await).await;
}

/// What `freshet diff` prints for `objects` in place of those of `app`. It must find differences,
/// and no failure.
async fn diff(world: &World, objects: &[Value]) -> String {
    let spec = json!({"source": {"inline": manifest(objects)}, "adopt": true});
    let output = world.freshet("diff -f -", &world.component("app", &spec).to_string()).await;
    assert_eq!(output.code, Some(1), "{output:?}");
    output.stdout
}

/// The `status.failures` of a Component as "name reason: message", once `holds` accepts them.
async fn failures(world: &World, name: &str, holds: impl Fn(&[String]) -> bool) -> Vec<String> {
    let lines = |component: &Value| -> Vec<String> {
        let listed = component["status"]["failures"].as_array().into_iter().flatten();
        let line = |failure: &Value| {
            let [name, reason, message] =
                ["name", "reason", "message"].map(|it| failure[it].as_str().unwrap());
            format!("{name} {reason}: {message}")
        };
        listed.map(line).collect()
    };
    lines(&world.until(&world.component_path(name), |component| holds(&lines(component))).await)
}

/// Waits until a server-side dry run of kubectl's `apply` prints `words` for `object`.
async fn await_admission(world: &World, object: &Value, words: &str) {
    let args =
        ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "-o=json", "-f=-"];
    eventually(words, async || {
        let output = world.kube.kubectl(&args, &object.to_string()).await.unwrap();
        output.stdout.contains(words) || output.stderr.contains(words)
    })
    .await;
}

/// An admission policy for the world's ConfigMaps and Deployments, once it is in force. Each rule is an expression,
/// and the reason of its refusal.
async fn enforce(world: &World, rules: &[(&str, &str)]) {
    let probe = ("object.metadata.name != 'probe'", "Invalid");
    let validations: Vec<_> = (rules.iter().chain([&probe]))
        .map(|(rule, reason)| json!({"expression": rule, "reason": reason, "message": "not today"}))
        .collect();
    let constraints = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": world.namespace}},
        "resourceRules": yaml("[{apiGroups: ['', apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps, deployments]}]"),
    });
    for (kind, spec) in [
        ("Policy", json!({"matchConstraints": constraints, "validations": validations})),
        ("PolicyBinding", json!({"policyName": world.namespace, "validationActions": ["Deny"]})),
    ] {
        let object = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": format!("ValidatingAdmission{kind}"),
            "metadata": {"name": world.namespace},
            "spec": spec,
        });
        world.kube.apply(&object).await.unwrap();
    }
    await_admission(world, &versions(world, "v1 ConfigMap probe", "")[0], "not today").await;
}

/// Restarts the reconciler, which must then write no object.
async fn assert_at_rest(world: &mut World) {
    let audit = world.settle("app").await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
}

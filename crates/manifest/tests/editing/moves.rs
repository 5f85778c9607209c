use freshet_manifest::{RelocationScope, assign_namespaces_checked, relocate};
use serde_json::Value;

use crate::{bodies, objects};

/// `BOTH` moves in either reach, `DEEP` only with the declared Namespace, and `FAR` only with everything.
const BUNDLE: &str = r#"
{apiVersion: v1, kind: Namespace, metadata: {name: BOTH, labels: {instance: old}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, namespace: BOTH}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: helper, namespace: FAR}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: FAR}
subjects:
- {kind: ServiceAccount, name: app, namespace: BOTH}
- {kind: ServiceAccount, name: helper, namespace: FAR}
- {kind: ServiceAccount, name: theirs, namespace: kube-system}
- {kind: Group, name: "system:serviceaccounts:DEEP"}
- {kind: User, name: "system:serviceaccount:older:app"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: old, annotations: {cert-manager.io/inject-ca-from: BOTH/old}}
webhooks:
- clientConfig: {service: {name: hook, namespace: BOTH}}
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: DEEP, team: old}
    matchExpressions: [{key: kubernetes.io/metadata.name, values: [DEEP, kube-system]}, {key: a, values: [old]}]
- clientConfig: {service: {name: hook, namespace: other}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: as.example.com, annotations: {cert-manager.io/inject-ca-from-secret: BOTH/ca}}
spec: {conversion: {webhook: {clientConfig: {service: {name: hook, namespace: BOTH}}}}, example: {namespace: old}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.example.com}
spec: {service: {name: api, namespace: BOTH}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: old, namespace: BOTH}
spec: {dnsNames: [hook.BOTH, hook.BOTH.svc, hook.BOTH.svc.cluster.local, old.example.com, a.old.example.com]}
---
apiVersion: v1
kind: Pod
metadata: {name: old, namespace: BOTH}
spec:
  containers:
  - image: example.com/old/old
    args: [--leader-namespace=DEEP, --name=old, --namespace=old-2, "--url=https://api.DEEP.svc:443/old"]
    command: [--namespace, DEEP, --name, old, "http://api.DEEP:80", file.old, api.old.example.com]
    env: [{name: WATCH_NAMESPACE, value: DEEP}, {name: MODE, value: old}]
---
{apiVersion: v1, kind: Service, metadata: {name: api, namespace: BOTH}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: BOTH}, data: {namespace: old, peer: db.DEEP.svc}}
"#;

fn bundle([both, deep, far]: [&str; 3]) -> String {
    BUNDLE.replace("BOTH", both).replace("DEEP", deep).replace("FAR", far)
}

fn moved(text: &str, reach: RelocationScope) -> Vec<Value> {
    let mut all = objects(text);
    assign_namespaces_checked(&mut all, "new").unwrap();
    bodies(relocate(all, "new", reach).unwrap())
}

#[test]
fn the_declared_namespace_moves_with_every_reference_and_the_rest_stays() {
    let before = bundle(["old", "old", "kube-system"]);
    assert_eq!(
        moved(&before, RelocationScope::Declared),
        bodies(objects(&bundle(["new", "new", "kube-system"])))
    );
}

#[test]
fn with_no_namespace_or_two_nothing_moves() {
    let one = bundle(["old", "old", "kube-system"]);
    let two = format!("{one}---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: second}}}}");
    for text in [one.split_once("---").unwrap().1, &two] {
        assert_eq!(moved(text, RelocationScope::Declared), bodies(objects(text)));
    }
}

#[test]
fn forced_every_object_moves_and_no_pod_changes() {
    let before = bundle(["old", "old", "kube-system"]);
    assert_eq!(
        moved(&before, RelocationScope::Everything),
        bodies(objects(&bundle(["new", "old", "new"])))
    );
}

use serde_json::{Value, json};

use crate::custom::operators;
use crate::object::Object;
use crate::testing::Is::{Failed, Healthy, Waiting};
use crate::testing::{check, conditions, with};

#[test]
fn no_rule_is_hidden_by_an_earlier_one() {
    for rule in operators::all() {
        let group = rule.group.replace('*', "some");
        for kind in if rule.kinds.is_empty() { &["Other"] } else { rule.kinds } {
            let found = operators::find(&group, kind, Object(&Value::Null)).unwrap();
            assert_eq!((found.group, found.kinds), (rule.group, rule.kinds), "{kind}.{group}");
        }
    }
}

#[test]
fn a_gateway_needs_every_listener() {
    let listener =
        |text| with(json!({"listeners": [conditions(text)]}), "Accepted=True Programmed=True");
    let rows = [
        (Waiting, conditions("Accepted=Unknown:Pending Programmed=Unknown:Pending")),
        (Waiting, conditions("Accepted=True")),
        (Waiting, conditions("Accepted=False:ListenersNotValid Programmed=True")),
        (Failed, conditions("Accepted=False:UnsupportedAddress")),
        (Healthy, listener("Accepted=True Conflicted=False")),
        (Waiting, listener("ResolvedRefs=False:InvalidCertificateRef")),
        (Waiting, listener("Accepted=True@1")),
    ];
    check("Gateway.gateway.networking.k8s.io", &json!({}), &rows);
}

#[test]
fn a_route_needs_every_gateway_of_its_spec() {
    let parents = |entries: &[(&str, &str)]| {
        let entry = |(name, text): &(&str, &str)| with(json!({"parentRef": {"name": name}}), text);
        json!({"parents": entries.iter().map(entry).collect::<Value>()})
    };
    let a = ("a", "Accepted=True@2");
    let rows = [
        (Waiting, parents(&[])),
        (Waiting, parents(&[a])),
        (Waiting, parents(&[a, ("b", "Accepted=True@1")])),
        (Healthy, parents(&[a, ("b", "Accepted=True@2"), ("former", "Accepted=False@1")])),
        (Waiting, parents(&[a, ("b", "Accepted=True ResolvedRefs=False:BackendNotFound")])),
        (Waiting, parents(&[a, ("b", "Accepted=False:NoMatchingParent")])),
        (Failed, parents(&[a, ("b", "Accepted=False:NotAllowedByListeners")])),
    ];
    let spec = json!({"parentRefs": [{"name": "a"}, {"name": "b", "kind": "Gateway"}]});
    check("HTTPRoute.gateway.networking.k8s.io", &spec, &rows);

    let rows = [
        (Waiting, json!({"ancestors": []})),
        (Healthy, json!({"ancestors": [conditions("Accepted=True")]})),
        (Failed, json!({"ancestors": [conditions("Accepted=False:Conflicted")]})),
    ];
    check("BackendTLSPolicy.gateway.networking.k8s.io", &json!({}), &rows);
}

#[test]
fn a_rollout_is_judged_by_its_phase_or_else_by_its_pods() {
    let pods = |all: i64| json!({"currentPodHash": "a", "replicas": all, "updatedReplicas": 2, "availableReplicas": 2});
    let rows = [
        (Healthy, json!({"phase": "Healthy", "observedGeneration": "2"})),
        (Waiting, json!({"phase": "Healthy", "observedGeneration": "1"})),
        (Waiting, with(json!({"phase": "Paused"}), "Paused=True")),
        (Failed, json!({"phase": "Degraded"})),
        (Healthy, pods(2)),
        (Waiting, pods(3)),
    ];
    check("Rollout.argoproj.io", &json!({"replicas": 2}), &rows);
}

#[test]
fn elasticsearch_needs_its_nodes_and_may_be_yellow_on_one() {
    let kind = "Elasticsearch.elasticsearch.k8s.elastic.co";
    let status = |nodes: i64, health: &str| json!({"phase": "Ready", "availableNodes": nodes, "health": health});
    let rows = [
        (Healthy, status(3, "green")),
        (Waiting, status(2, "green")),
        (Waiting, status(3, "yellow")),
    ];
    check(kind, &json!({"nodeSets": [{"count": 1}, {"count": 2}]}), &rows);
    check(kind, &json!({"nodeSets": [{"count": 1}]}), &[(Healthy, status(1, "yellow"))]);
}

#[test]
fn a_virtual_machine_may_be_stopped_on_purpose() {
    let stopped = with(json!({"printableStatus": "Stopped"}), "Ready=False");
    check(
        "VirtualMachine.kubevirt.io",
        &json!({"runStrategy": "Halted"}),
        &[(Healthy, stopped.clone())],
    );
    let rows =
        [(Waiting, stopped), (Healthy, with(json!({"printableStatus": "Running"}), "Ready=True"))];
    check("VirtualMachine.kubevirt.io", &json!({"running": true}), &rows);
}

#[test]
fn a_managed_resource_of_crossplane_is_known_by_its_spec() {
    let rows = [
        (Waiting, Value::Null),
        (Waiting, conditions("Synced=True")),
        (Waiting, conditions("Ready=True Synced=False:ReconcileError")),
        (Healthy, conditions("Ready=True Synced=True")),
    ];
    check("Bucket.s3.aws.upbound.io", &json!({"forProvider": {}}), &rows);
    check("ProviderConfig.aws.upbound.io", &json!({}), &[(Healthy, Value::Null)]);
}

#[test]
fn an_error_that_is_usual_during_a_start_does_not_fail() {
    for (kind, status) in [
        ("Certificate.cert-manager.io", conditions("Ready=False:DoesNotExist Issuing=True")),
        ("ClusterIssuer.cert-manager.io", conditions("Ready=False:ErrGetKeyPair")),
        ("ExternalSecret.external-secrets.io", conditions("Ready=False:SecretSyncedError")),
        ("Kustomization.kustomize.toolkit.fluxcd.io", conditions("Ready=False:DependencyNotReady")),
        ("Alertmanager.monitoring.coreos.com", conditions("Available=False:NoPodReady")),
        ("Provider.pkg.crossplane.io", conditions("Installed=True Healthy=False")),
        ("Kafka.kafka.strimzi.io", conditions("NotReady=True:Creating")),
        ("HTTPProxy.projectcontour.io", json!({"currentStatus": "invalid"})),
        ("Subscription.operators.coreos.com", conditions("ResolutionFailed=True")),
        ("VolumeSnapshot.snapshot.storage.k8s.io", json!({"error": {"message": "no claim"}})),
    ] {
        check(kind, &json!({}), &[(Waiting, status)]);
    }
}

#[test]
fn operators_say_when_they_are_done_or_have_given_up() {
    let phase = |phase: &str| json!({"phase": phase});
    for (kind, done, failed) in [
        (
            "Certificate.cert-manager.io",
            conditions("Ready=True Issuing=True"),
            conditions("Ready=False Issuing=False:Failed"),
        ),
        ("Workflow.argoproj.io", phase("Succeeded"), phase("Error")),
        ("Canary.flagger.app", phase("Initialized"), phase("Failed")),
        ("Cluster.cluster.x-k8s.io", with(phase("Provisioned"), "Available=True"), phase("Failed")),
        (
            "KubeadmControlPlane.controlplane.cluster.x-k8s.io",
            conditions("Available=True RollingOut=False"),
            json!({"failureReason": "UpdateError"}),
        ),
        (
            "NodePool.karpenter.sh",
            conditions("Ready=True"),
            conditions("ValidationSucceeded=False"),
        ),
        (
            "Cluster.postgresql.cnpg.io",
            phase("Cluster in healthy state"),
            phase("Invalid cluster definition"),
        ),
        (
            "KafkaConnect.kafka.strimzi.io",
            conditions("Warning=True Ready=True"),
            conditions("NotReady=True:InvalidResourceException"),
        ),
        ("CephBlockPool.ceph.rook.io", phase("Ready"), phase("Failure")),
        ("DataVolume.cdi.kubevirt.io", phase("WaitForFirstConsumer"), phase("Failed")),
        (
            "Bucket.s3.services.k8s.aws",
            conditions("ACK.ResourceSynced=True"),
            conditions("ACK.Terminal=True"),
        ),
        (
            "VirtualService.gateway.solo.io",
            json!({"state": 1}),
            json!({"statuses": {"a": {"state": "Rejected"}}}),
        ),
    ] {
        check(
            kind,
            &json!({}),
            &[(Healthy, done), (Failed, failed), (Waiting, json!({"id": "a"}))],
        );
    }
}

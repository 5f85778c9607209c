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

    let paused = |generation: &str| json!({"phase": "Paused", "observedGeneration": generation});
    let rows = [(Waiting, Value::Null), (Waiting, paused("1")), (Healthy, paused("2"))];
    check("Rollout.argoproj.io", &json!({"paused": true}), &rows);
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
    let running = json!({"printableStatus": "Running", "observedGeneration": 1});
    let rows = [(Waiting, stopped), (Healthy, with(running, "Ready=True"))];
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

#[test]
fn a_route_needs_an_answer_for_each_namespace_and_listener() {
    let answers = |parents: &[Value]| {
        let entry = |parent: &Value| with(json!({"parentRef": parent}), "Accepted=True");
        json!({"parents": parents.iter().map(entry).collect::<Value>()})
    };
    let listener = |name| json!({"name": "a", "namespace": "edge", "sectionName": name});
    let rows = [
        (Waiting, answers(&[listener("http")])),
        (Waiting, answers(&[json!({"name": "a", "namespace": "inner"})])),
        (Healthy, answers(&[listener("http"), listener("https")])),
        (Healthy, answers(&[json!({"name": "a", "namespace": "edge"})])),
    ];
    let spec = json!({"parentRefs": [listener("http"), listener("https")]});
    check("HTTPRoute.gateway.networking.k8s.io", &spec, &rows);
}

#[test]
fn an_external_secret_waits_for_the_sync_of_its_spec_if_there_will_be_one() {
    let kind = "ExternalSecret.external-secrets.io";
    let synced = |version: &str| with(json!({"syncedResourceVersion": version}), "Ready=True");
    let rows = [(Waiting, synced("1-9f")), (Healthy, synced("2-9f"))];
    check(kind, &json!({"refreshInterval": "1h0m0s"}), &rows);
    check(kind, &json!({"refreshInterval": "0s", "refreshPolicy": "OnChange"}), &rows);
    for once in [
        json!({"refreshInterval": "0s"}),
        json!({"refreshPolicy": "CreatedOnce"}),
        json!({"target": {"immutable": true}}),
    ] {
        check(kind, &once, &[(Healthy, synced("1-9f"))]);
    }
}

#[test]
fn a_good_summary_does_not_hide_what_is_missing() {
    let postgres =
        |ready: i64| json!({"phase": "Cluster in healthy state", "readyInstances": ready});
    let rows = [(Waiting, postgres(2)), (Healthy, postgres(3))];
    check("Cluster.postgresql.cnpg.io", &json!({"instances": 3}), &rows);

    let failed_sync = |sync: &str| json!({"health": {"status": "Healthy"}, "operationState": {"phase": "Failed"}, "sync": {"status": sync}});
    let rows = [(Waiting, failed_sync("OutOfSync")), (Healthy, failed_sync("Synced"))];
    check("Application.argoproj.io", &json!({}), &rows);

    let rows = [(Waiting, with(json!({"ready": true}), "Ready=False"))];
    check("ClusterPolicy.kyverno.io", &json!({}), &rows);
}

#[test]
fn an_address_pool_of_cilium_is_healthy_unless_it_conflicts() {
    let rows = [
        (Healthy, conditions("cilium.io/PoolConflict=False cilium.io/IPsAvailable=Unknown")),
        (Waiting, conditions("cilium.io/PoolConflict=True")),
    ];
    check("CiliumLoadBalancerIPPool.cilium.io", &json!({}), &rows);
}

mod general;
mod operators;

use serde_json::{Value, json};

use crate::testing::Is::{Failed, Healthy, Waiting};
use crate::testing::{check, conditions, judge, object, verdict, with};
use crate::{Health, has_undated_status, is_unreported};

const WIDGET: &str = "Widget.example.com";
const RELEASE: &str = "HelmRelease.helm.toolkit.fluxcd.io";

#[test]
fn only_a_kind_with_no_rule_is_healthy_with_no_status() {
    for status in [Value::Null, json!({}), json!({"conditions": [], "atProvider": {}})] {
        let silent = object(&json!({}), &status);
        assert_eq!(verdict(WIDGET, &silent), Healthy);
        assert!(is_unreported("example.com", "Widget", &silent));
        assert_eq!(
            judge(RELEASE, &silent),
            Health::InProgress("its controller has not reported a status".into())
        );
        assert!(!is_unreported("helm.toolkit.fluxcd.io", "HelmRelease", &silent));
    }
    assert!(!is_unreported("example.com", "Widget", &object(&json!({}), &json!({"id": 1}))));
    assert!(!is_unreported("freshet.dev", "Component", &json!({})));
}

#[test]
fn a_kind_that_may_never_report_is_not_waited_for() {
    for (kind, spec, status) in [
        (
            "HelmRepository.source.toolkit.fluxcd.io",
            json!({"type": "oci"}),
            json!({"observedGeneration": -1}),
        ),
        ("ServiceMonitor.monitoring.coreos.com", json!({}), Value::Null),
        ("VirtualService.networking.istio.io", json!({}), Value::Null),
        ("CronWorkflow.argoproj.io", json!({}), Value::Null),
        ("TLSCertificateDelegation.projectcontour.io", json!({}), Value::Null),
    ] {
        let (name, group) = kind.split_once('.').unwrap();
        assert!(!is_unreported(group, name, &object(&spec, &status)), "{kind}");
        check(kind, &spec, &[(Healthy, status)]);
    }
    check("HelmRepository.source.toolkit.fluxcd.io", &json!({}), &[(Waiting, json!({}))]);
}

#[test]
fn a_status_of_an_earlier_spec_is_neither_healthy_nor_failed() {
    for kind in [WIDGET, RELEASE] {
        let rows = [
            (Waiting, with(json!({"observedGeneration": 1}), "Ready=True")),
            (Waiting, with(json!({"observedGeneration": "1"}), "Ready=True")),
            (Healthy, with(json!({"observedGeneration": "2"}), "Ready=True")),
            (Healthy, with(json!({"observedGeneration": "7fcc96c7b7"}), "Ready=True")),
            (Healthy, with(json!({"observedGeneration": "5864796"}), "Ready=True")),
            (Waiting, conditions("Ready=True@1 Synced=True@2")),
            (Healthy, conditions("Ready=True@2 Released=True@1")),
            (Healthy, conditions("Ready=True@0")),
            (Waiting, conditions("Stalled=True@1")),
            (Failed, conditions("Reconciling=True@2 Stalled=True@2")),
            (Waiting, conditions("Ready=True@2 Reconciling=True@2")),
        ];
        check(kind, &json!({}), &rows);
    }
    let unnumbered = json!({"status": with(json!({"observedGeneration": 4}), "Ready=True@4")});
    assert_eq!(verdict(WIDGET, &unnumbered), Healthy);
}

#[test]
fn a_status_is_undated_if_no_part_of_it_names_a_generation() {
    let is_undated =
        |status: Value| has_undated_status("example.com", "Widget", &object(&json!({}), &status));
    assert!(is_undated(conditions("Ready=True")));
    assert!(is_undated(json!({"observedGeneration": "7fcc96c7b7"})));
    assert!(!is_undated(Value::Null));
    assert!(!is_undated(conditions("Ready=True@2")));
    assert!(!is_undated(json!({"observedGeneration": 1})));
    assert!(!is_undated(json!({"parents": [conditions("Accepted=True@1")]})));
}

#[test]
fn a_suspended_object_is_healthy_unless_it_reports_a_fault() {
    let rows = [
        (Healthy, json!({"observedGeneration": -1})),
        (Healthy, with(json!({"observedGeneration": 1}), "Ready=True")),
        (Healthy, conditions("Ready=False:Suspended")),
        (Healthy, conditions("Ready=Unknown Reconciling=True")),
        (Waiting, conditions("Ready=False:UpgradeFailed")),
        (Waiting, with(json!({"replicas": 2}), "Available=False Ready=False")),
        (Waiting, json!({"state": "stopping"})),
        (Failed, conditions("Stalled=True")),
    ];
    check(RELEASE, &json!({"suspend": true}), &rows);
    check(WIDGET, &json!({"paused": true}), &rows);

    let mut cluster = object(&json!({}), &conditions("Ready=False:ClusterIsNotReady"));
    for (value, expected) in [("on", Healthy), ("off", Waiting)] {
        cluster["metadata"]["annotations"] = json!({"cnpg.io/hibernation": value});
        assert_eq!(verdict("Cluster.postgresql.cnpg.io", &cluster), expected);
    }
}

#[test]
fn a_message_has_names_and_no_free_text() {
    let secret = "cannot log in with hunter2";
    let condition = |name: &str, reason: &str| json!({"conditions": [{"type": name, "status": "False", "reason": reason, "message": secret}]});
    for (kind, status, expected) in [
        (WIDGET, condition("Ready", "NoQuota"), "its Ready condition is False (NoQuota)"),
        (WIDGET, condition("Ready", secret), "its Ready condition is False"),
        (WIDGET, condition("Ready", &"A".repeat(500)), "its Ready condition is False"),
        (WIDGET, json!({"phase": "Pending"}), "its status.phase is Pending"),
        (
            WIDGET,
            json!({"state": "error: wrong password hunter"}),
            "its status.state does not say that it is ready",
        ),
        (WIDGET, json!({"error": secret}), "its status.error is set"),
        ("Canary.flagger.app", json!({"canaryWeight": 5}), "its status.phase is not set"),
        (
            "GrafanaDatasource.grafana.integreatly.org",
            json!({"lastMessage": "no"}),
            "its status.lastMessage is set",
        ),
    ] {
        let (Health::InProgress(why) | Health::Failed(why)) =
            judge(kind, &object(&json!({}), &status))
        else {
            panic!("{status} is healthy")
        };
        assert_eq!(why, expected);
    }
}

#[test]
fn a_status_of_the_wrong_shape_is_not_healthy_by_a_rule_that_needs_a_value() {
    let shapes = [json!(7), json!("é…Ü"), json!([1, null]), json!({"é": [[]]}), json!(i64::MIN)];
    for shape in shapes {
        let odd = json!({"type": shape, "status": shape, "reason": shape});
        let status = json!({"conditions": [odd, shape], "phase": shape, "parents": shape});
        let spec = json!({"nodeSets": shape, "parentRefs": shape});
        for kind in [RELEASE, "HTTPRoute.gateway.networking.k8s.io", "Rollout.argoproj.io"] {
            check(kind, &spec, &[(Waiting, status.clone()), (Waiting, shape.clone())]);
        }
        check(WIDGET, &spec, &[(Healthy, status)]);
    }
}

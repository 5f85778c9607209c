//! Operators for certificates, secrets, identity, policy and monitoring.

use super::READY;
use crate::Health;
use crate::custom::rule::Check::{
    Code, Each, FailsIf, General, HealthyIf, Heeds, Needs, Reaches, WaitsIf, When,
};
use crate::custom::rule::Test::{Differs, False, Has, Is, Not, Reason, True};
use crate::custom::rule::{Rule, rule};
use crate::object::{NOT_OBSERVED, Object};

pub const RULES: &[Rule] = &[
    // cert-manager. A certificate that is being renewed still works.
    rule(
        "cert-manager.io",
        &["Certificate"],
        &[
            When(Not(&True("Ready")), &[FailsIf(Reason("Issuing", &["Failed"]))]),
            FailsIf(Reason("Ready", &["ConfigError"])),
            Needs("Ready"),
        ],
    ),
    rule(
        "cert-manager.io",
        &["CertificateRequest"],
        &[
            FailsIf(True("InvalidRequest")),
            FailsIf(Reason("Ready", &["Denied", "Failed"])),
            Needs("Ready"),
        ],
    ),
    rule("cert-manager.io", &["ClusterIssuer", "Issuer"], READY),
    rule(
        "acme.cert-manager.io",
        &["Challenge", "Order"],
        &[FailsIf(Is("state", &["errored", "expired", "invalid"])), Reaches("state", &["valid"])],
    ),
    rule("trust.cert-manager.io", &["Bundle"], &[Needs("Synced")]),
    // Secrets
    rule("external-secrets.io", &["ExternalSecret"], &[Needs("Ready"), Code(external_secret)]),
    rule("external-secrets.io", &["ClusterSecretStore", "PushSecret", "SecretStore"], READY),
    rule(
        "external-secrets.io",
        &["ClusterExternalSecret", "ClusterPushSecret"],
        &[WaitsIf(Has("failedNamespaces")), Needs("Ready")],
    ),
    rule("bitnami.com", &["SealedSecret"], &[FailsIf(False("Synced")), Needs("Synced")]),
    // Keycloak
    rule(
        "k8s.keycloak.org",
        &["Keycloak"],
        &[WaitsIf(True("HasErrors")), Needs("Ready"), WaitsIf(True("RollingUpdate"))],
    )
    .unless(Is("spec.instances", &["0"])),
    rule(
        "k8s.keycloak.org",
        &["KeycloakRealmImport"],
        &[WaitsIf(True("HasErrors")), Needs("Done")],
    ),
    // Policy
    rule(
        "kyverno.io",
        &["ClusterPolicy", "Policy"],
        &[Heeds("Ready"), HealthyIf(Is("ready", &["true"])), Needs("Ready")],
    ),
    rule("kyverno.io", &["CleanupPolicy", "ClusterCleanupPolicy"], &[General]).status_optional(),
    rule(
        "templates.gatekeeper.sh",
        &["ConstraintTemplate"],
        &[Each("byPod", &[FailsIf(Has("errors"))]), Reaches("created", &["true"])],
    ),
    // Monitoring
    rule(
        "monitoring.coreos.com",
        &["Alertmanager", "Prometheus", "PrometheusAgent", "ThanosRuler"],
        &[Heeds("Reconciled"), Needs("Available"), WaitsIf(Differs("updatedReplicas", "replicas"))],
    ),
    rule("monitoring.coreos.com", &[], &[General]).status_optional(),
    rule(
        "grafana.integreatly.org",
        &["Grafana"],
        &[
            Heeds("GrafanaReady"),
            Reaches("stageStatus", &["success"]),
            Reaches("stage", &["complete"]),
        ],
    ),
    rule("grafana.integreatly.org", &["GrafanaNotificationPolicyRoute"], &[General])
        .status_optional(),
    rule(
        "grafana.integreatly.org",
        &[],
        &[
            FailsIf(True("NotificationPolicyLoopDetected")),
            WaitsIf(True("InvalidSpec")),
            WaitsIf(True("NoMatchingInstance")),
            WaitsIf(True("NoMatchingFolder")),
            WaitsIf(Is("NoMatchingInstances", &["true"])),
            WaitsIf(Has("lastMessage")),
            General,
        ],
    ),
];

/// `syncedResourceVersion` begins with the generation that was synced. A Secret that is written only
/// once is not synced again after a change.
fn external_secret(secret: Object) -> Option<Health> {
    let (synced, _) = secret.status("syncedResourceVersion").as_str()?.split_once('-')?;
    let interval = secret.spec("refreshInterval").as_str();
    let has_no_interval =
        interval.is_some_and(|it| !it.contains(|digit| matches!(digit, '1'..='9')));
    let is_written_once = secret.spec("target")["immutable"] == true
        || secret.spec("refreshPolicy") == "CreatedOnce"
        || (has_no_interval && secret.spec("refreshPolicy") != "OnChange");
    (!is_written_once && synced.parse::<i64>().ok()? < secret.generation()?)
        .then(|| Health::InProgress(NOT_OBSERVED.into()))
}

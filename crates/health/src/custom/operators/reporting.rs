//! Kinds that the general rules read well. They are listed because their controller always writes a status,
//! so that an object with none waits.

use crate::custom::rule::Check::General;
use crate::custom::rule::{Rule, rule};

const fn reports(group: &'static str, kinds: &'static [&'static str]) -> Rule {
    rule(group, kinds, &[General])
}

pub const RULES: &[Rule] = &[
    reports(
        "apps.kruise.io",
        &["BroadcastJob", "CloneSet", "DaemonSet", "StatefulSet", "UnitedDeployment"],
    ),
    reports("apps.openshift.io", &["DeploymentConfig"]),
    reports("camel.apache.org", &["Integration"]),
    reports("clickhouse.altinity.com", &["ClickHouseInstallation"]),
    reports("datadoghq.com", &["DatadogAgent", "DatadogMonitor"]),
    reports("db.atlasgo.io", &["AtlasMigration", "AtlasSchema"]),
    reports("dynatrace.com", &["DynaKube"]),
    reports("infra.contrib.fluxcd.io", &["Terraform"]),
    reports("jaegertracing.io", &["Jaeger"]),
    reports("numaflow.numaproj.io", &["InterStepBufferService", "MonoVertex", "Pipeline"]),
    reports("nvidia.com", &["ClusterPolicy"]),
    reports("onepassword.com", &["OnePasswordItem"]),
    reports("opentelemetry.io", &["OpenTelemetryCollector"]),
    reports("operator.tigera.io", &["APIServer", "Installation"]),
    reports(
        "operator.victoriametrics.com",
        &["VMAgent", "VMAlert", "VMAlertmanager", "VMAuth", "VMCluster", "VMSingle"],
    ),
    reports(
        "platform.confluent.io",
        &[
            "Connect",
            "Connector",
            "ControlCenter",
            "Kafka",
            "KafkaTopic",
            "KsqlDB",
            "SchemaRegistry",
            "Zookeeper",
        ],
    ),
    reports("postgres-operator.crunchydata.com", &["PostgresCluster"]),
    reports("scylla.scylladb.com", &["ScyllaCluster"]),
    reports("services.cloud.sap.com", &["ServiceBinding", "ServiceInstance"]),
    reports("solr.apache.org", &["SolrCloud"]),
    reports("tempo.grafana.com", &["TempoMonolithic", "TempoStack"]),
    reports("zookeeper.pravega.io", &["ZookeeperCluster"]),
];

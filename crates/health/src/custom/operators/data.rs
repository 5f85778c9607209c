//! Operators of databases, message brokers, storage and backups.

use super::READY;
use crate::custom::rule::Check::{
    Each, FailsIf, General, HealthyIf, Heeds, Needs, Reaches, WaitsIf, When,
};
use crate::custom::rule::Test::{All, Below, Has, Is, Reason, True};
use crate::custom::rule::{Rule, rule};

pub const RULES: &[Rule] = &[
    // PostgreSQL
    rule(
        "postgresql.cnpg.io",
        &["Cluster"],
        &[
            FailsIf(Is(
                "phase",
                &[
                    "Cluster is unrecoverable and needs manual intervention",
                    "Invalid cluster definition",
                ],
            )),
            Reaches("phase", &["Cluster in healthy state"]),
            Heeds("Ready"),
            WaitsIf(Below("readyInstances", "spec.instances")),
        ],
    ),
    rule(
        "postgresql.cnpg.io",
        &["Backup"],
        &[
            FailsIf(Is("phase", &["failed", "invalid backup definition"])),
            Reaches("phase", &["completed"]),
        ],
    ),
    rule(
        "postgresql.cnpg.io",
        &["Database", "DatabaseRole", "Publication", "Subscription"],
        &[Reaches("applied", &["true"])],
    ),
    rule(
        "acid.zalan.do",
        &["postgresql"],
        &[
            FailsIf(Is("PostgresClusterStatus", &["CreateFailed", "UpdateFailed", "Invalid"])),
            Reaches("PostgresClusterStatus", &["Running"]),
        ],
    ),
    // Other databases
    rule(
        "k8s.mariadb.com",
        &["Connection", "Database", "Grant", "MariaDB", "MaxScale", "User"],
        READY,
    ),
    rule(
        "*.percona.com",
        &["PerconaPGCluster", "PerconaServerMongoDB", "PerconaServerMySQL", "PerconaXtraDBCluster"],
        &[Reaches("state", &["ready"])],
    ),
    rule("mongodbcommunity.mongodb.com", &["MongoDBCommunity"], &[Reaches("phase", &["Running"])]),
    // Elastic
    rule(
        "elasticsearch.k8s.elastic.co",
        &["Elasticsearch"],
        &[
            FailsIf(Is("phase", &["Invalid"])),
            Reaches("phase", &["Ready"]),
            WaitsIf(Below("availableNodes", "spec.nodeSets.*.count")),
            // A single node has no place for the replicas of its shards.
            HealthyIf(All(&[Is("health", &["yellow"]), Is("availableNodes", &["1"])])),
            Reaches("health", &["green"]),
        ],
    ),
    rule(
        "*.k8s.elastic.co",
        &["Agent", "ApmServer", "Beat", "ElasticMapsServer", "EnterpriseSearch", "Kibana"],
        &[Reaches("health", &["green"])],
    ),
    rule(
        "logstash.k8s.elastic.co",
        &["Logstash"],
        &[General, WaitsIf(Below("availableNodes", "expectedNodes"))],
    ),
    // Strimzi
    rule(
        "kafka.strimzi.io",
        &[
            "Kafka",
            "KafkaBridge",
            "KafkaConnect",
            "KafkaConnector",
            "KafkaMirrorMaker",
            "KafkaMirrorMaker2",
            "KafkaTopic",
            "KafkaUser",
        ],
        &[
            FailsIf(Reason(
                "NotReady",
                &["InvalidConfigurationException", "InvalidResourceException"],
            )),
            WaitsIf(True("NotReady")),
            WaitsIf(Is("connectorStatus.connector.state", &["FAILED", "UNASSIGNED"])),
            Each("connectorStatus.tasks", &[WaitsIf(Is("state", &["FAILED"]))]),
            HealthyIf(True("Unmanaged")),
            Needs("Ready"),
        ],
    ),
    rule(
        "kafka.strimzi.io",
        &["KafkaRebalance"],
        &[
            WaitsIf(True("NotReady")),
            HealthyIf(True("ProposalReady")),
            HealthyIf(True("Stopped")),
            Needs("Ready"),
        ],
    )
    .unless(Is("annotations.strimzi.io/rebalance-template", &["true"])),
    rule("kafka.strimzi.io", &["KafkaNodePool"], &[General]).status_optional(),
    rule(
        "core.strimzi.io",
        &["StrimziPodSet"],
        &[WaitsIf(Below("readyPods", "pods")), WaitsIf(Below("currentPods", "pods"))],
    ),
    // Flink and Spark. A streaming job runs for ever.
    rule(
        "flink.apache.org",
        &["FlinkDeployment", "FlinkSessionJob"],
        &[
            FailsIf(Is("jobStatus.state", &["FAILED"])),
            HealthyIf(Is("jobStatus.state", &["FINISHED", "SUSPENDED"])),
            HealthyIf(Is("lifecycleState", &["SUSPENDED"])),
            General,
            When(Has("spec.job"), &[Reaches("jobStatus.state", &["RUNNING"])]),
        ],
    ),
    rule(
        "sparkoperator.k8s.io",
        &["SparkApplication"],
        &[
            FailsIf(Is("applicationState.state", &["FAILED"])),
            Reaches("applicationState.state", &["COMPLETED", "RUNNING"]),
        ],
    ),
    // RabbitMQ
    rule(
        "rabbitmq.com",
        &["RabbitmqCluster"],
        &[Heeds("ReconcileSuccess"), Needs("AllReplicasReady"), Needs("ClusterAvailable")],
    )
    .unless(Is("spec.replicas", &["0"])),
    rule("rabbitmq.com", &[], READY),
    // Rook
    rule(
        "ceph.rook.io",
        &["CephCluster"],
        &[
            FailsIf(Is("phase", &["Failure"])),
            When(Has("phase"), &[Reaches("phase", &["Ready", "Connected"])]),
            When(Has("state"), &[Reaches("state", &["Created", "Connected"])]),
            Reaches("ceph.health", &["HEALTH_OK"]),
        ],
    ),
    rule(
        "ceph.rook.io",
        &[
            "CephBlockPool",
            "CephBlockPoolRadosNamespace",
            "CephBucketTopic",
            "CephClient",
            "CephFilesystem",
            "CephFilesystemMirror",
            "CephFilesystemSubVolumeGroup",
            "CephNFS",
            "CephObjectRealm",
            "CephObjectStore",
            "CephObjectStoreUser",
            "CephObjectZone",
            "CephObjectZoneGroup",
            "CephRBDMirror",
        ],
        &[FailsIf(Is("phase", &["Failure"])), Reaches("phase", &["Ready", "Connected"])],
    ),
    rule(
        "objectbucket.io",
        &["ObjectBucketClaim"],
        &[FailsIf(Is("phase", &["Failed"])), Reaches("phase", &["Bound"])],
    ),
    rule(
        "minio.min.io",
        &["Tenant"],
        &[Reaches("currentState", &["Initialized"]), WaitsIf(Is("healthStatus", &["red"]))],
    ),
    // Snapshots and backups. The snapshot controller tries again after an error.
    rule(
        "*snapshot.storage.k8s.io",
        &[
            "VolumeGroupSnapshot",
            "VolumeGroupSnapshotContent",
            "VolumeSnapshot",
            "VolumeSnapshotContent",
        ],
        &[
            HealthyIf(Is("readyToUse", &["true"])),
            WaitsIf(Has("error")),
            Reaches("readyToUse", &["true"]),
        ],
    ),
    rule(
        "velero.io",
        &["Backup", "Restore"],
        &[
            FailsIf(Is("phase", &["Failed", "FailedValidation", "PartiallyFailed"])),
            Reaches("phase", &["Completed"]),
        ],
    ),
    rule(
        "velero.io",
        &["Schedule"],
        &[FailsIf(Is("phase", &["FailedValidation"])), Reaches("phase", &["Enabled"])],
    ),
    rule("velero.io", &["BackupStorageLocation"], &[Reaches("phase", &["Available"])])
        .unless(Is("spec.validationFrequency", &["0", "0s"])),
];

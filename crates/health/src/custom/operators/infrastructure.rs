//! Operators that make clusters, machines and cloud resources.

use super::READY;
use crate::custom::rule::Check::{
    self, Also, FailsIf, General, HealthyIf, Heeds, Needs, Reaches, WaitsIf, When,
};
use crate::custom::rule::Test::{All, Below, Differs, False, Has, Is, Listed, Not, True};
use crate::custom::rule::{Rule, rule};

pub const RULES: &[Rule] = &[
    // Cluster API
    rule(
        "cluster.x-k8s.io",
        &["Cluster"],
        &[Also(CLUSTER_API), Reaches("phase", &["Provisioned"])],
    ),
    rule(
        "cluster.x-k8s.io",
        &["Machine", "MachineDeployment"],
        &[Also(CLUSTER_API), Reaches("phase", &["Running"])],
    ),
    // A pool is Scaling whenever an autoscaler outside Cluster API sets its size.
    rule(
        "cluster.x-k8s.io",
        &["MachinePool"],
        &[Also(CLUSTER_API), Reaches("phase", &["Running", "Scaling"])],
    ),
    rule(
        "cluster.x-k8s.io",
        &["MachineSet"],
        &[Also(CLUSTER_API), WaitsIf(Below("readyReplicas", "spec.replicas"))],
    ),
    rule(
        "cluster.x-k8s.io",
        &["MachineHealthCheck"],
        &[Heeds("RemediationAllowed"), WaitsIf(Below("currentHealthy", "expectedMachines"))],
    ),
    rule("cluster.x-k8s.io", &["ClusterClass"], &[General]),
    rule(
        "controlplane.cluster.x-k8s.io",
        &["KubeadmControlPlane"],
        &[Also(CLUSTER_API), When(Not(&Listed("Ready")), &[Needs("Available")])],
    ),
    rule(
        "controlplane.cluster.x-k8s.io",
        &["AWSManagedControlPlane", "ROSAControlPlane"],
        &[
            Also(CLUSTER_API),
            WaitsIf(True("EKSControlPlaneCreating")),
            WaitsIf(True("EKSControlPlaneUpdating")),
            Reaches("ready", &["true"]),
        ],
    ),
    rule("addons.cluster.x-k8s.io", &["ClusterResourceSet"], &[Heeds("ResourcesApplied")]),
    rule("addons.cluster.x-k8s.io", &["HelmChartProxy", "HelmReleaseProxy"], READY),
    rule("operator.cluster.x-k8s.io", &[], READY),
    // Karpenter
    rule(
        "karpenter.sh",
        &["NodeClaim", "NodePool"],
        &[FailsIf(False("ValidationSucceeded")), Needs("Ready")],
    ),
    rule("karpenter.k8s.aws", &["EC2NodeClass"], READY),
    rule("karpenter.azure.com", &["AKSNodeClass"], READY),
    // Crossplane. A package is unhealthy until its pod runs.
    rule(
        "pkg.crossplane.io",
        &["Configuration", "Function", "Provider"],
        &[Needs("Installed"), Needs("Healthy")],
    ),
    rule(
        "pkg.crossplane.io",
        &["ConfigurationRevision", "FunctionRevision", "ProviderRevision"],
        &[General],
    )
    .unless(Is("spec.desiredState", &["Inactive"])),
    rule(
        "apiextensions.crossplane.io",
        &["CompositeResourceDefinition"],
        &[Needs("Established"), When(Has("spec.claimNames"), &[Needs("Offered")])],
    ),
    // Config Connector, and AWS Controllers for Kubernetes
    rule(
        "core.cnrm.cloud.google.com",
        &["ConfigConnector", "ConfigConnectorContext"],
        &[Reaches("healthy", &["true"])],
    ),
    rule("*core.cnrm.cloud.google.com", &[], &[General]).status_optional(),
    rule("*.cnrm.cloud.google.com", &[], READY),
    rule(
        "*.services.k8s.aws",
        &[],
        &[
            FailsIf(True("ACK.Terminal")),
            WaitsIf(True("ACK.Recoverable")),
            Needs("ACK.ResourceSynced"),
        ],
    ),
    // KubeVirt. A machine reports the generation with which its instance was started.
    rule(
        "kubevirt.io",
        &["VirtualMachine"],
        &[
            FailsIf(Is("printableStatus", &["CrashLoopBackOff", "DataVolumeError"])),
            WaitsIf(True("Failure")),
            HealthyIf(True("Paused")),
            HealthyIf(All(&[
                Is("printableStatus", &["Stopped"]),
                Not(&Is("spec.running", &["true"])),
                Not(&Is("spec.runStrategy", &["Always"])),
            ])),
            When(Has("printableStatus"), &[Reaches("printableStatus", &["Running", "Migrating"])]),
            Needs("Ready"),
        ],
    )
    .without_own_generation(),
    rule(
        "kubevirt.io",
        &["VirtualMachineInstance"],
        &[
            FailsIf(Is("phase", &["Failed"])),
            HealthyIf(Is("phase", &["Succeeded"])),
            HealthyIf(True("Paused")),
            Reaches("phase", &["Running"]),
            Needs("Ready"),
        ],
    ),
    rule(
        "kubevirt.io",
        &["VirtualMachineInstanceMigration"],
        &[FailsIf(Is("phase", &["Failed"])), Reaches("phase", &["Succeeded"])],
    ),
    rule(
        "kubevirt.io",
        &["VirtualMachineInstanceReplicaSet"],
        &[WaitsIf(True("ReplicaFailure")), WaitsIf(Below("readyReplicas", "spec.replicas"))],
    )
    .unless(Is("spec.replicas", &["0"])),
    rule("*kubevirt.io", &["CDI", "KubeVirt"], &[Reaches("phase", &["Deployed"]), General]),
    rule(
        "cdi.kubevirt.io",
        &["DataVolume"],
        &[
            FailsIf(Is("phase", &["Failed"])),
            Reaches(
                "phase",
                &[
                    "Succeeded",
                    "Paused",
                    "PendingPopulation",
                    "UploadReady",
                    "WaitForFirstConsumer",
                ],
            ),
        ],
    ),
];

/// The API v1beta1 sums up in Ready, and v1beta2 in Available.
const CLUSTER_API: &[Check] = &[
    FailsIf(Is("phase", &["Failed"])),
    FailsIf(Has("failureReason")),
    FailsIf(Has("failureMessage")),
    Heeds("Ready"),
    Heeds("Available"),
    Heeds("TopologyReconciled"),
    Heeds("MachinesUpToDate"),
    Heeds("MachinesSpecUpToDate"),
    WaitsIf(True("RollingOut")),
    WaitsIf(True("ScalingUp")),
    WaitsIf(True("ScalingDown")),
    WaitsIf(Differs("updatedReplicas", "replicas")),
];

//! Operators that deliver and run applications.

use super::READY;
use crate::custom::rule::Check::{
    self, FailsIf, General, HealthyIf, Heeds, Needs, Reaches, WaitsIf,
};
use crate::custom::rule::Test::{All, Below, Differs, False, Has, Is, Listed, Not, Reason, True};
use crate::custom::rule::{Rule, rule};

pub const RULES: &[Rule] = &[
    // Argo
    rule("argoproj.io", &["Rollout"], ROLLOUT).reporting_when_paused(),
    rule(
        "argoproj.io",
        &["AnalysisRun", "Experiment", "Workflow"],
        &[
            FailsIf(Is("phase", &["Failed", "Error", "Inconclusive"])),
            Reaches("phase", &["Successful", "Succeeded"]),
        ],
    ),
    rule(
        "argoproj.io",
        &["CronWorkflow"],
        &[FailsIf(True("SpecError")), FailsIf(True("SubmissionError"))],
    )
    .status_optional(),
    rule(
        "argoproj.io",
        &["Application"],
        &[
            WaitsIf(Listed("InvalidSpecError")),
            WaitsIf(Listed("ComparisonError")),
            WaitsIf(Listed("SyncError")),
            WaitsIf(Is("operationState.phase", &["Running", "Terminating"])),
            WaitsIf(All(&[
                Is("operationState.phase", &["Failed", "Error"]),
                Not(&Is("sync.status", &["Synced"])),
            ])),
            Reaches("health.status", &["Healthy", "Suspended"]),
        ],
    ),
    rule(
        "argoproj.io",
        &["ApplicationSet"],
        &[
            WaitsIf(True("ErrorOccurred")),
            WaitsIf(True("RolloutProgressing")),
            Heeds("ParametersGenerated"),
            Needs("ResourcesUpToDate"),
        ],
    ),
    rule("argoproj.io", &["EventBus", "EventSource", "Sensor"], &[General, Needs("Deployed")]),
    // Flux sets Stalled once trying again is of no use.
    rule("source.toolkit.fluxcd.io", &["HelmRepository"], READY)
        .unless(All(&[Is("spec.type", &["oci"]), Not(&Has("conditions"))])),
    rule(
        "source.toolkit.fluxcd.io",
        &["Bucket", "ExternalArtifact", "GitRepository", "HelmChart", "OCIRepository"],
        READY,
    ),
    rule("kustomize.toolkit.fluxcd.io", &["Kustomization"], READY),
    rule("helm.toolkit.fluxcd.io", &["HelmRelease"], READY),
    rule(
        "image.toolkit.fluxcd.io",
        &["ImagePolicy", "ImageRepository", "ImageUpdateAutomation"],
        READY,
    ),
    rule("notification.toolkit.fluxcd.io", &["Receiver"], READY),
    rule(
        "fluxcd.controlplane.io",
        &["FluxInstance", "ResourceSet", "ResourceSetInputProvider"],
        READY,
    ),
    rule(
        "flagger.app",
        &["Canary"],
        &[FailsIf(Is("phase", &["Failed"])), Reaches("phase", &["Initialized", "Succeeded"])],
    ),
    // Operator Lifecycle Manager
    rule(
        "operators.coreos.com",
        &["Subscription"],
        &[
            FailsIf(True("InstallPlanFailed")),
            FailsIf(True("BundleUnpackFailed")),
            FailsIf(Is("state", &["UpgradeFailed"])),
            WaitsIf(True("ResolutionFailed")),
            WaitsIf(True("CatalogSourcesUnhealthy")),
            // The installed version runs while an upgrade awaits approval.
            HealthyIf(All(&[
                Has("installedCSV"),
                Reason("InstallPlanPending", &["RequiresApproval"]),
            ])),
            WaitsIf(True("InstallPlanPending")),
            Reaches("state", &["AtLatestKnown"]),
        ],
    ),
    rule(
        "operators.coreos.com",
        &["ClusterServiceVersion", "InstallPlan"],
        &[FailsIf(Is("phase", &["Failed"])), Reaches("phase", &["Succeeded", "Complete"])],
    ),
    rule(
        "operators.coreos.com",
        &["CatalogSource"],
        &[Reaches("connectionState.lastObservedState", &["READY"])],
    ),
    // Knative and Tekton
    rule(
        "serving.knative.dev",
        &["Configuration", "DomainMapping", "Revision", "Route", "Service"],
        &[
            FailsIf(Reason("ConfigurationsReady", &["RevisionFailed"])),
            FailsIf(Reason("Ready", &["RevisionFailed", "ProgressDeadlineExceeded"])),
            Needs("Ready"),
        ],
    ),
    rule("eventing.knative.dev", &["Broker", "Trigger"], READY),
    rule(
        "messaging.knative.dev",
        &["Channel", "InMemoryChannel", "KafkaChannel", "Subscription"],
        READY,
    ),
    rule("flows.knative.dev", &["Parallel", "Sequence"], READY),
    rule("sources.knative.dev", &[], READY),
    rule("operator.knative.dev", &["KnativeEventing", "KnativeServing"], READY),
    rule(
        "tekton.dev",
        &["PipelineRun", "TaskRun"],
        &[FailsIf(False("Succeeded")), Needs("Succeeded")],
    ),
    rule(
        "serving.kserve.io",
        &["InferenceService"],
        &[
            FailsIf(Is("modelStatus.transitionStatus", &["BlockedByFailedLoad", "InvalidSpec"])),
            WaitsIf(Is("modelStatus.transitionStatus", &["InProgress"])),
            HealthyIf(True("Stopped")),
            Needs("Ready"),
        ],
    ),
    // Autoscalers of pods
    rule("keda.sh", &["ScaledJob", "ScaledObject"], &[Needs("Ready"), WaitsIf(True("Fallback"))]),
    rule("autoscaling.k8s.io", &["VerticalPodAutoscaler"], &[FailsIf(True("ConfigUnsupported"))])
        .status_optional(),
];

const ROLLOUT: &[Check] = &[
    WaitsIf(Differs(
        "workloadObservedGeneration",
        "annotations.rollout.argoproj.io/workload-generation",
    )),
    FailsIf(True("InvalidSpec")),
    FailsIf(Reason("Progressing", &["RolloutAborted", "ProgressDeadlineExceeded"])),
    FailsIf(Is("phase", &["Degraded"])),
    FailsIf(Is("abort", &["true"])),
    HealthyIf(Is("phase", &["Healthy"])),
    WaitsIf(All(&[Not(&Is("phase", &["Healthy"])), Has("phase")])),
    // Releases before 1.0 have no phase.
    WaitsIf(Has("pauseConditions")),
    WaitsIf(Not(&Has("currentPodHash"))),
    WaitsIf(Below("updatedReplicas", "spec.replicas")),
    WaitsIf(Below("updatedReplicas", "replicas")),
    WaitsIf(Below("availableReplicas", "updatedReplicas")),
    WaitsIf(Differs("blueGreen.activeSelector", "currentPodHash")),
    WaitsIf(Differs("stableRS", "currentPodHash")),
    WaitsIf(Differs("canary.stableRS", "currentPodHash")),
];

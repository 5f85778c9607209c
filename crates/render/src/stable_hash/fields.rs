//! Every field of the spec and of the inputs, and how it is hashed.
//!
//! Add to these lists, and change no entry. A new field is `if_set` or `ignored`: see the parent
//! module. The keys look like the serde names, but do not depend on them.

use freshet_api::{
    AdditionalDeployment, BucketSource, CloudProvider, ClusterApi, ComponentSpec, ConfigMapSource,
    ContainerOverrides, Decryption, DeploymentOverrides, GitSource, GithubSource, GitlabSource,
    HelmRelease, HelmSource, HttpSource, Image, Interval, KeyReference, KeylessSigner, KubeConfig,
    Kustomize, KustomizeImage, KustomizeLabels, KustomizePatch, KustomizeReplicas, LeaderElection,
    Manager, ManagerController, ManagerHealth, ManagerMetrics, ManagerWebhook, OciSource, Patch,
    PatchTarget, PatchType, PodPart, ProviderType, Reference, Revisions, SignedGitObject, Sops,
    Source, ValuesFileSource, ValuesSource, Variables, VariablesSource, Verify, WorkloadIdentity,
};
use freshet_manifest::Variable;

use super::json::{StableJson, hashed_fields};
use crate::age_keys::AgeKeys;
use crate::inputs::{Customization, Inputs, Provider, Release};
use crate::values::{LaterDocuments, ValuesFile, ValuesLayer, ValuesOrigin};

// The inputs.
hashed_fields! {
    Inputs {
        target_namespace: always("targetNamespace"),
        service_account_name: if_set("serviceAccountName"),
        kube_config: if_set("kubeConfig"),
        path: if_set("path"),
        named_files: if_set("named"),
        exclude: if_set("exclude"),
        exclude_file: if_set("excludeFile"),
        skips_submodules: if_set("skipsSubmodules"),
        age_keys: if_set("ageKeys"),
        release: if_set("release"),
        argo_annotations: if_set("argoAnnotations"),
        name: always("name"),
        customization: if_set("tailoring"),
    }
    Customization {
        kustomize: always("kustomize"),
        variables: always("variables"),
        allow_unset: always("allowUnset"),
        ignores_quotes: if_set("ignoreQuotes"),
        has_target_namespace: always("hasTarget"),
        force_namespace: always("forceNamespace"),
        patches: always("patches"),
        images: always("images"),
        provider: always("provider"),
    }
    Provider {
        spec: always("spec"),
        files: always("files"),
        additional_manifests: always("additionalManifests"),
    }
    Release { name: always("name"), layers: always("layers"), has_exact_integers: if_set("exactIntegers"), }
    ValuesLayer {
        values: always("values"),
        is_secret: always("isSecret"),
        ciphertext: if_set("ciphertext"),
        origin: ignored,
        later_documents: if_set("laterDocuments"),
        file: if_set("file"),
        target_path: if_set("targetPath"),
        text: if_set("text"),
        is_typed: if_set("typed"),
    }
    ValuesFile { origin: if_set("origin"), path: always("path"), optional: if_set("optional"), }
    AgeKeys { keys: always("keys"), }
}

// The spec.
hashed_fields! {
    ComponentSpec {
        source: always("source"),
        path: if_set("path"),
        exclude: if_set("exclude"),
        exclude_file: if_set("excludeFile"),
        decryption: if_set("decryption"),
        helm_release: if_set("helmRelease"),
        kustomize: if_set("kustomize"),
        variables: if_set("variables"),
        target_namespace: if_set("targetNamespace"),
        force_namespace: if_set("forceNamespace"),
        keep_namespaces: if_set("keepNamespaces"),
        argo_hooks: if_set("argoHooks"),
        patches: if_set("patches"),
        images: if_set("images"),
        cluster_api: if_set("clusterAPI"),
        service_account_name: if_set("serviceAccountName"),
        kube_config: if_set("kubeConfig"),
        revision: if_set("revision"),

        // These say how a revision is kept. They start no revision, and end no rollback.
        create_namespace: ignored,
        drift: ignored,
        prune: ignored,
        deletion_policy: ignored,
        adopt: ignored,
        adopt_from: ignored,
        health: ignored,
        depends_on: ignored,
        timeout: ignored,
        suspend: ignored,
    }
    Reference { name: always("name"), namespace: if_set("namespace"), }
    KeyReference { name: always("name"), namespace: if_set("namespace"), key: if_set("key"), }
    Decryption { sops: always("sops"), }
    Sops { secret_ref: always("secretRef"), }
    KubeConfig { secret_ref: always("secretRef"), }
    HelmRelease {
        name: if_set("name"),
        values: if_set("values"),
        values_files: if_set("valuesFiles"),
        values_from: if_set("valuesFrom"),
        crds: ignored,
        test: ignored,
        argo_annotations: if_set("argoAnnotations"),
        exact_integers: if_set("exactIntegers"),
        storage_namespace: ignored,
    }
    ValuesSource {
        secret_ref: if_set("secretRef"),
        config_map_ref: if_set("configMapRef"),
        source: if_set("source"),
        path: if_set("path"),
        target_path: if_set("targetPath"),
        typed: if_set("typed"),
        optional: if_set("optional"),
    }
    ValuesFileSource {
        http: if_set("http"),
        github: if_set("github"),
        gitlab: if_set("gitlab"),
        oci: if_set("oci"),
        git: if_set("git"),
        helm: if_set("helm"),
        bucket: if_set("bucket"),
        secret_ref: ignored,
        identity: ignored,
        verify: ignored,
        interval: ignored,
    }
}

// `spec.source`.
hashed_fields! {
    Source {
        http: if_set("http"),
        github: if_set("github"),
        gitlab: if_set("gitlab"),
        oci: if_set("oci"),
        git: if_set("git"),
        helm: if_set("helm"),
        bucket: if_set("bucket"),
        config_map: if_set("configMap"),
        inline: if_set("inline"),
        secret_ref: if_set("secretRef"),
        identity: if_set("identity"),
        include_credentials: ignored,
        verify: if_set("verify"),
        interval: null("interval"),
    }
    HttpSource { url: always("url"), }
    GithubSource {
        repository: always("repository"),
        version: if_set("version"),
        semver: if_set("semver"),
        assets: if_set("assets"),
        api_url: if_set("apiUrl"),
    }
    GitlabSource {
        url: if_set("url"),
        project: always("project"),
        package: always("package"),
        version: if_set("version"),
        semver: if_set("semver"),
        files: if_set("files"),
    }
    OciSource {
        repository: always("repository"),
        version: if_set("version"),
        semver: if_set("semver"),
        plain_http: if_set("plainHttp"),
    }
    GitSource {
        url: always("url"),
        r#ref: if_set("ref"),
        semver: if_set("semver"),
        submodules: if_set("submodules"),
    }
    HelmSource {
        repository: always("repository"),
        chart: always("chart"),
        version: if_set("version"),
        semver: if_set("semver"),
        plain_http: if_set("plainHttp"),
    }
    ConfigMapSource { name: always("name"), namespace: if_set("namespace"), key: if_set("key"), }
    BucketSource {
        url: always("url"),
        region: if_set("region"),
        endpoint: if_set("endpoint"),
        virtual_hosted: if_set("virtualHosted"),
    }
    WorkloadIdentity { provider: always("provider"), service_account_name: always("serviceAccountName"), }
    Verify {
        checksums: if_set("checksums"),
        public_key_secret_ref: if_set("publicKeySecretRef"),
        keyless: if_set("keyless"),
        trusted_root_secret_ref: if_set("trustedRootSecretRef"),
        signed: if_set("signed"),
    }
    KeylessSigner { issuer: always("issuer"), subject: always("subject"), }
}

// Variables, patches, images and `spec.kustomize`.
hashed_fields! {
    Variables {
        values: if_set("values"),
        from: if_set("from"),
        allow_unset: if_set("allowUnset"),
        strip_newlines: if_set("stripNewlines"),
        ignore_quotes: if_set("ignoreQuotes"),
    }
    VariablesSource {
        secret_ref: if_set("secretRef"),
        config_map_ref: if_set("configMapRef"),
        optional: if_set("optional"),
    }
    Variable { value: always("value"), is_secret: if_set("isSecret"), }
    Patch {
        target: if_set("target"),
        patch: always("patch"),
        r#type: if_set("type"),
        optional: if_set("optional"),
    }
    PatchTarget {
        group: if_set("group"),
        version: if_set("version"),
        kind: if_set("kind"),
        name: if_set("name"),
        namespace: if_set("namespace"),
        label_selector: if_set("labelSelector"),
        annotation_selector: if_set("annotationSelector"),
    }
    Image { from: always("from"), to: if_set("to"), tag: if_set("tag"), digest: if_set("digest"), }
    Kustomize {
        namespace: if_set("namespace"),
        name_prefix: if_set("namePrefix"),
        name_suffix: if_set("nameSuffix"),
        components: if_set("components"),
        patches: if_set("patches"),
        images: if_set("images"),
        labels: if_set("labels"),
        common_annotations: if_set("commonAnnotations"),
        replicas: if_set("replicas"),
    }
    KustomizeLabels {
        pairs: always("pairs"),
        include_selectors: if_set("includeSelectors"),
        include_templates: if_set("includeTemplates"),
    }
    KustomizeReplicas { name: always("name"), count: always("count"), }
    KustomizePatch { target: if_set("target"), patch: always("patch"), }
    KustomizeImage {
        name: always("name"),
        new_name: if_set("newName"),
        new_tag: if_set("newTag"),
        digest: if_set("digest"),
    }
}

// `spec.clusterAPI`.
hashed_fields! {
    ClusterApi {
        r#type: always("type"),
        name: always("name"),
        version: if_set("version"),
        deployment: if_set("deployment"),
        manager: if_set("manager"),
        additional_deployments: if_set("additionalDeployments"),
        flag_order: if_set("flagOrder"),
        additional_manifests: if_set("additionalManifests"),
    }
    AdditionalDeployment { deployment: if_set("deployment"), manager: if_set("manager"), }
    DeploymentOverrides {
        replicas: if_set("replicas"),
        node_selector: if_set("nodeSelector"),
        tolerations: if_set("tolerations"),
        affinity: if_set("affinity"),
        service_account_name: if_set("serviceAccountName"),
        image_pull_secrets: if_set("imagePullSecrets"),
        containers: if_set("containers"),
    }
    ContainerOverrides {
        name: always("name"),
        image_url: if_set("imageUrl"),
        args: if_set("args"),
        env: if_set("env"),
        resources: if_set("resources"),
        command: if_set("command"),
    }
    Manager {
        controller: if_set("controller"),
        max_concurrent_reconciles: if_set("maxConcurrentReconciles"),
        cache_namespace: if_set("cacheNamespace"),
        health: if_set("health"),
        leader_election: if_set("leaderElection"),
        metrics: if_set("metrics"),
        webhook: if_set("webhook"),
        sync_period: if_set("syncPeriod"),
        profiler_address: if_set("profilerAddress"),
        verbosity: if_set("verbosity"),
        feature_gates: if_set("featureGates"),
        additional_args: if_set("additionalArgs"),
    }
    ManagerController { group_kind_concurrency: if_set("groupKindConcurrency"), }
    ManagerHealth {
        health_probe_bind_address: if_set("healthProbeBindAddress"),
        liveness_endpoint_name: if_set("livenessEndpointName"),
        readiness_endpoint_name: if_set("readinessEndpointName"),
    }
    LeaderElection {
        leader_elect: if_set("leaderElect"),
        resource_namespace: if_set("resourceNamespace"),
        resource_name: if_set("resourceName"),
        lease_duration: if_set("leaseDuration"),
        renew_deadline: if_set("renewDeadline"),
        retry_period: if_set("retryPeriod"),
    }
    ManagerMetrics {
        bind_address: if_set("bindAddress"),
        diagnostics_address: if_set("diagnosticsAddress"),
        insecure_diagnostics: if_set("insecureDiagnostics"),
    }
    ManagerWebhook { host: if_set("host"), port: if_set("port"), cert_dir: if_set("certDir"), }
}

/// Only the pin says which revision is wanted. The other fields say when a revision is applied, and
/// end no rollback.
impl StableJson for Revisions {
    fn stable_json(&self) -> String {
        let Self { pin, policy: _, rollback_on_failure: _, follow: _, windows: _ } = self;
        pin.stable_json()
    }

    fn is_unset(&self) -> bool {
        self.pin.is_none()
    }
}

impl StableJson for LaterDocuments {
    fn stable_json(&self) -> String {
        self.0.stable_json()
    }

    fn is_unset(&self) -> bool {
        self.0.as_ref().is_none_or(Vec::is_empty)
    }
}

impl StableJson for ValuesOrigin {
    fn stable_json(&self) -> String {
        self.identity()
    }

    fn is_unset(&self) -> bool {
        false
    }
}

impl StableJson for Interval {
    fn stable_json(&self) -> String {
        self.0.stable_json()
    }

    fn is_unset(&self) -> bool {
        self.0.is_unset()
    }
}

impl StableJson for PodPart {
    fn stable_json(&self) -> String {
        self.0.stable_json()
    }

    fn is_unset(&self) -> bool {
        self.0.is_unset()
    }
}

impl StableJson for PatchType {
    fn stable_json(&self) -> String {
        let name = match self {
            Self::Strategic => "Strategic",
            Self::Merge => "Merge",
        };
        name.stable_json()
    }

    fn is_unset(&self) -> bool {
        false
    }
}

impl StableJson for ProviderType {
    fn stable_json(&self) -> String {
        let name = match self {
            Self::Core => "Core",
            Self::Bootstrap => "Bootstrap",
            Self::ControlPlane => "ControlPlane",
            Self::Infrastructure => "Infrastructure",
            Self::Ipam => "IPAM",
            Self::RuntimeExtension => "RuntimeExtension",
            Self::Addon => "Addon",
        };
        name.stable_json()
    }

    fn is_unset(&self) -> bool {
        false
    }
}

impl StableJson for CloudProvider {
    fn stable_json(&self) -> String {
        self.as_str().stable_json()
    }

    fn is_unset(&self) -> bool {
        false
    }
}

impl StableJson for SignedGitObject {
    fn stable_json(&self) -> String {
        let name = match self {
            Self::Commit => "Commit",
            Self::Tag => "Tag",
            Self::TagAndCommit => "TagAndCommit",
        };
        name.stable_json()
    }

    fn is_unset(&self) -> bool {
        false
    }
}

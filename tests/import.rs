//! `freshet import` of files. The API server must take every Component that it prints.

mod application_sets;
mod applications;
mod helm_releases;
mod providers;
mod repositories;

use serde_json::{Value, json};

use crate::kubectl_parity::ours;
use crate::support::{assert_has, freshet, manifest, shared_plane};

struct Printed {
    components: Vec<Value>,
    secrets: Vec<Value>,
    notes: String,
    code: Option<i32>,
}

impl Printed {
    fn spec(&self, name: &str) -> &Value {
        let found = self.components.iter().find(|it| it["metadata"]["name"] == name);
        &found.unwrap_or_else(|| panic!("no {name}: {}", self.notes))["spec"]
    }

    /// Exactly these fields are listed.
    #[track_caller]
    fn assert_lists(&self, fields: &str) {
        let listed = self.notes.lines().filter_map(|line| {
            line.split(": ")
                .skip(2)
                .find(|it| it.starts_with("spec.") || it.starts_with("metadata."))
        });
        let (mut listed, mut fields) =
            (listed.collect::<Vec<_>>(), fields.split_whitespace().collect::<Vec<_>>());
        listed.sort_unstable();
        fields.sort_unstable();
        assert_eq!(listed, fields, "{}", self.notes);
    }
}

async fn import(text: &str, flags: &[&str]) -> Printed {
    let output = freshet(&[&["import", "-f", "-", "-n", "default"], flags].concat(), text).await;
    assert!(!output.stderr.contains("hunter2"), "{output:?}");
    let (mut components, mut secrets) = (Vec::new(), Vec::new());
    if !output.stdout.is_empty() {
        let kube = shared_plane().await.admin().unwrap();
        kube.kubectl(&["apply", "--server-side", "--dry-run=server", "-f", "-"], &output.stdout)
            .await
            .unwrap()
            .success()
            .unwrap();
        let objects = ours(output.stdout.as_bytes()).unwrap();
        (secrets, components) = objects.into_iter().partition(|it| it["kind"] == "Secret");
    }
    assert!(!manifest(&components).contains("hunter2"));
    assert!(
        components
            .iter()
            .all(|it| it["spec"]["adopt"] == true && it["metadata"]["namespace"] == "default")
    );
    Printed { components, secrets, notes: output.stderr, code: output.code }
}

fn yaml(text: &str) -> Value {
    freshet_manifest::parse(text.as_bytes(), &freshet_manifest::Limits::default()).unwrap()
}

fn object(api_version: &str, kind: &str, name: &str, spec: &str) -> Value {
    let (namespace, name) =
        name.split_once('/').map_or((None, name), |(namespace, name)| (Some(namespace), name));
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": yaml(spec)})
}

fn provider(kind: &str, name: &str, spec: &str) -> Value {
    object("operator.cluster.x-k8s.io/v1alpha2", &format!("{kind}Provider"), name, spec)
}

fn crossplane(version: &str, name: &str, more: &str) -> Value {
    let spec = format!(
        "forProvider: {{manifest: {{apiVersion: v1, kind: ConfigMap, data: {{a: '${{A}}'}}}}}}\n{more}"
    );
    object(&format!("kubernetes.crossplane.io/{version}"), "Object", name, &spec)
}

fn config(name: &str, source: &str) -> Value {
    object(
        "kubernetes.crossplane.io/v1alpha1",
        "ProviderConfig",
        name,
        &format!("credentials: {{source: {source}}}"),
    )
}

#[tokio::test]
async fn management_policies_of_both_versions_are_kept() {
    let full = "{deletionPolicy: Delete, drift: {addedFields: Keep}}";
    let orphan = "{deletionPolicy: Orphan, prune: {enabled: false}, drift: {addedFields: Keep}}";
    let observe = "{deletionPolicy: Orphan, prune: {enabled: false}, drift: {mode: Report, addedFields: Keep}, suspend: true}";
    let cases = [
        ("v1alpha1", "managementPolicy: Default", full, ""),
        ("v1alpha1", "managementPolicy: ObserveCreateUpdate", orphan, ""),
        ("v1alpha1", "managementPolicy: Observe", observe, "spec.managementPolicy"),
        (
            "v1alpha1",
            "managementPolicy: ObserveDelete",
            "{deletionPolicy: Delete, drift: {mode: Report, addedFields: Keep}, suspend: true}",
            "spec.managementPolicy",
        ),
        ("v1alpha2", "readiness: {policy: SuccessfulCreate}\nwatch: false", full, ""),
        ("v1alpha2", "deletionPolicy: Orphan\nmanagementPolicies: ['*']", orphan, ""),
        ("v1alpha2", "managementPolicies: [Observe, Update]", orphan, "spec.managementPolicies"),
        ("v1alpha2", "managementPolicies: []", observe, "spec.managementPolicies"),
        (
            "v1alpha2",
            "managementPolicies: [Observe, Create, Delete]",
            "{deletionPolicy: Delete, drift: {addedFields: Keep, ignore: [{paths: [/data]}]}}",
            "spec.managementPolicies",
        ),
    ];
    for (version, more, expected, listed) in cases {
        let printed = import(
            &manifest(&[crossplane(version, "app", more), config("default", "InjectedIdentity")]),
            &[],
        )
        .await;
        let mut expected = yaml(expected);
        (expected["adopt"], expected["adoptFrom"]) = (true.into(), "Crossplane".into());
        expected["source"]["inline"] =
            "apiVersion: v1\ndata:\n  a: \"${A}\"\nkind: ConfigMap\nmetadata:\n  name: app\n"
                .into();
        assert_eq!(printed.spec("app"), &expected, "{more}");
        printed.assert_lists(listed);
    }
}

#[tokio::test]
async fn references_become_dependencies_and_what_they_filled_in_stays() {
    let more = "
providerConfigRef: {name: unseen}
connectionDetails: [{name: a}]
references:
- dependsOn: {name: first}
- dependsOn: {name: seen}
- {patchesFrom: {apiVersion: v1, kind: Secret, name: s, namespace: other, fieldPath: data.a}, toFieldPath: 'metadata.labels[a.b/c]'}";
    let printed = import(
        &manifest(&[
            crossplane("v1alpha2", "first", ""),
            crossplane("v1alpha1", "seen", "managementPolicy: Observe"),
            crossplane("v1alpha2", "app", more),
        ]),
        &["app"],
    )
    .await;
    assert_eq!(printed.components.len(), 1);
    assert_eq!(
        printed.spec("app")["dependsOn"],
        yaml(
            "[{name: first}, {apiVersion: v1, kind: ConfigMap, name: seen}, {apiVersion: v1, kind: Secret, name: s, namespace: other}]"
        )
    );
    assert_eq!(
        printed.spec("app")["drift"]["ignore"],
        yaml("[{paths: [/metadata/labels/a.b~1c]}]")
    );
    printed.assert_lists(
        "spec.providerConfigRef.name spec.connectionDetails spec.references[2].patchesFrom",
    );
}

fn flux(name: &str, kind: &str, more: &str) -> Value {
    let spec = format!("sourceRef: {{kind: {kind}, name: repo, namespace: flux-system}}\n{more}");
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, &spec)
}

fn flux_source(kind: &str, spec: &str) -> Value {
    object("source.toolkit.fluxcd.io/v1", kind, "flux-system/repo", spec)
}

#[tokio::test]
async fn a_kustomization_is_carried_over_with_its_source() {
    let everything = "
interval: 10m
path: ./apps
prune: true
timeout: 1.5h
force: true
healthCheckExprs: [{apiVersion: a.test/v1, kind: A, current: status.up}]
namePrefix: prod-
components: [../extra]
deletionPolicy: Delete
serviceAccountName: deployer
commonMetadata: {labels: {team: a}}
dependsOn: [{name: base, namespace: flux-system, readyExpr: x}, {name: unseen}]
postBuild: {substitute: {A: ''}, substituteFrom: [{kind: ConfigMap, name: more, optional: true}]}";
    let printed = import(&manifest(&[
        flux("team/apps", "OCIRepository", everything),
        flux("flux-system/base", "GitRepository", "path: ./\nprune: false"),
        flux("flux-system/team-apps", "GitRepository", "decryption: {provider: sops}"),
        flux_source("GitRepository", "{url: 'ssh://git@git.test/a', interval: 1m0s, ref: {branch: main, semver: 1.x}, provider: generic}"),
        flux_source("OCIRepository", "{url: 'oci://registry.test/a', verify: {provider: cosign, secretRef: {name: keys}}, certSecretRef: {name: tls}, timeout: 60s}"),
    ]), &[]).await;
    let expected = r#"
adopt: true
adoptFrom: Flux
kustomize: {namePrefix: prod-, components: [../extra]}
source:
  oci: {repository: registry.test/a, version: latest}
  secretRef: {name: tls, namespace: flux-system}
  verify: {publicKeySecretRef: {name: keys, namespace: flux-system}}
path: ./apps
prune: {enabled: true}
timeout: 1h30m
health: {rules: [{apiVersion: a.test/v1, kind: A, current: status.up}]}
deletionPolicy: Delete
serviceAccountName: deployer
dependsOn: [{name: base}, {name: team-unseen}]
variables: {values: {A: ""}, from: [{configMapRef: {name: more, namespace: team}, optional: true}], allowUnset: true, stripNewlines: true, ignoreQuotes: true}
patches: [{target: {}, patch: "metadata:\n  annotations:\n    freshet.dev/replace: \"true\"\n  labels:\n    team: a\n"}]"#;
    assert_eq!(printed.spec("team-apps"), &yaml(expected));
    assert_eq!(
        printed.spec("base"),
        &yaml(
            "{adopt: true, adoptFrom: Flux, kustomize: {}, prune: {enabled: false}, source: {git: {url: 'ssh://git@git.test/a', semver: 1.x}, interval: 1m}}"
        )
    );
    assert_eq!(printed.spec("team-apps-2")["suspend"], true);
    printed.assert_lists("spec.interval spec.serviceAccountName spec.dependsOn[0].readyExpr spec.dependsOn[1] spec.timeout spec.ref.branch spec.ref.branch spec.decryption");
}

#[tokio::test]
async fn age_keys_ignored_files_and_submodules_are_carried_over() {
    let secret = |name: &str, keys: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": "flux-system"}, "stringData": keys});
    let decrypting = |name: &str| {
        let spec =
            format!("path: ./apps/a\ndecryption: {{provider: sops, secretRef: {{name: {name}}}}}");
        flux(&format!("flux-system/{name}"), "GitRepository", &spec)
    };
    for (recurses, submodules) in [(true, Value::Null), (false, false.into())] {
        let source = format!(
            r##"{{url: 'https://org@dev.azure.com/org/p/_git/r', recurseSubmodules: {recurses}, ignore: "# not these\n/tests\n*.md\n"}}"##
        );
        let objects = [
            decrypting("age"),
            decrypting("pgp"),
            secret("age", json!({"a.agekey": "x", "b.asc": "x"})),
            secret("pgp", json!({"b.asc": "x"})),
            flux_source("GitRepository", &source),
        ];
        let printed = import(&manifest(&objects), &[]).await;
        let spec = printed.spec("age");
        assert_eq!(
            spec["decryption"],
            yaml("{sops: {secretRef: {name: age, namespace: flux-system}}}")
        );
        assert_eq!(spec["exclude"], json!(["!/apps", "/tests", "*.md"]));
        assert_eq!(
            (&spec["source"]["git"]["submodules"], &spec["suspend"]),
            (&submodules, &Value::Null)
        );
        assert_eq!(printed.spec("pgp")["suspend"], true);
        printed.assert_lists("spec.decryption.secretRef spec.decryption");
    }
}

#[tokio::test]
async fn what_gives_no_component_is_an_error_and_the_rest_is_printed() {
    let refused = [
        (provider("Infrastructure", "a/unheard", "{}"), "not a well-known provider"),
        (
            provider(
                "Addon",
                "a/x",
                "{fetchConfig: {url: 'https://me:hunter2@github.com/a/b/releases'}}",
            ),
            "put the credentials in a Secret",
        ),
        (
            provider("Addon", "a/helm", "{deployment: {replicas: hunter2}}"),
            "spec.deployment.replicas: the value lacks a required field, or has the wrong type",
        ),
        (
            crossplane("v1alpha2", "remote", "providerConfigRef: {name: remote}"),
            "uses a kubeconfig",
        ),
        (
            crossplane(
                "v1alpha2",
                "filled",
                "references: [{patchesFrom: {name: a, fieldPath: metadata.namespace}}]",
            ),
            "does not identify the object",
        ),
        (crossplane("v1alpha2", "odd", "managementPolicies: [Most]"), "unknown action"),
        (
            object("kubernetes.crossplane.io/v1alpha2", "Object", "empty", "{}"),
            "spec.forProvider.manifest",
        ),
        (
            flux("a/far", "GitRepository", "kubeConfig: {configMapRef: {name: a}}"),
            "another cluster",
        ),
        (flux("a/artifact", "ExternalArtifact", ""), "comes from no ArtifactGenerator"),
        (flux("a/lone", "GitRepository", ""), "GitRepository flux-system/repo is not in the input"),
    ];
    let mut objects = vec![
        config("remote", "Secret"),
        object("image.toolkit.fluxcd.io/v1", "ImagePolicy", "a/policy", "{}"),
    ];
    assert_has(
        import(&manifest(&objects), &[]).await.notes,
        "found nothing to import: no Cluster API Operator provider",
    );
    let of_another = manifest(&[crossplane("v1alpha2", "good", "")]);
    assert_has(
        import(&of_another, &["--from", "flux"]).await.notes,
        "found nothing to import from flux",
    );
    objects.extend(
        refused.iter().map(|case| case.0.clone()).chain([crossplane("v1alpha2", "good", "")]),
    );
    let printed = import(&manifest(&objects), &[]).await;
    assert_eq!((printed.code, printed.components.len()), (Some(1), 1));
    for words in refused
        .iter()
        .map(|case| case.1)
        .chain(["ImagePolicy a/policy: not imported", "10 of 11 objects could not"])
    {
        assert_has(&printed.notes, words);
    }
    assert_has(import(&manifest(&objects), &["typo"]).await.notes, "found no object named typo");
}

#[tokio::test]
async fn the_logins_buckets_and_signatures_of_flux_are_carried_over() {
    for (kind, spec, expected, listed) in [
        (
            "OCIRepository",
            "{url: 'oci://r.test/a', provider: aws, serviceAccountName: puller, verify: {provider: cosign, matchOIDCIdentity: [{issuer: ^a$, subject: b}]}}",
            "{oci: {repository: r.test/a, version: latest}, identity: {provider: aws, serviceAccountName: puller}, verify: {keyless: [{issuer: ^a$, subject: '^.*(?:b)'}]}}",
            "spec.serviceAccountName",
        ),
        (
            "OCIRepository",
            "{url: 'oci://r.test/a', provider: gcp, verify: {provider: notation}}",
            "{oci: {repository: r.test/a, version: latest}}",
            "spec.provider spec.verify",
        ),
        (
            "GitRepository",
            "{url: 'https://git.test/a', provider: github, secretRef: {name: app}, verify: {mode: TagAndHEAD, secretRef: {name: keys}}}",
            "{git: {url: 'https://git.test/a', ref: master}, secretRef: {name: app, namespace: flux-system}, verify: {publicKeySecretRef: {name: keys, namespace: flux-system}, signed: TagAndCommit}}",
            "",
        ),
        (
            "Bucket",
            "{bucketName: a, endpoint: 'minio.test:9000', insecure: true, region: r, secretRef: {name: keys}}",
            "{bucket: {url: 's3://a', endpoint: 'http://minio.test:9000', region: r}, secretRef: {name: keys, namespace: flux-system}}",
            "",
        ),
    ] {
        let printed =
            import(&manifest(&[flux("flux-system/app", kind, ""), flux_source(kind, spec)]), &[])
                .await;
        assert_eq!(printed.spec("app")["source"], yaml(expected));
        printed.assert_lists(listed);
    }
}

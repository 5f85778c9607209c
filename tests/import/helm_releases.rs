//! Flux's HelmReleases, and what ties them to Kustomizations.

use serde_json::{Value, json};

use super::{flux, flux_source, import, object, yaml};
use crate::support::{assert_has, manifest};

fn release(name: &str, spec: &str) -> Value {
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, spec)
}

fn of_repository(name: &str, more: &str) -> Value {
    let source = "sourceRef: {kind: HelmRepository, name: repo, namespace: flux-system}";
    release(name, &format!("chart: {{spec: {{chart: app, {source}}}}}\n{more}"))
}

fn repository() -> Value {
    flux_source(
        "HelmRepository",
        "{url: 'https://charts.test', interval: 1h, secretRef: {name: login}}",
    )
}

#[tokio::test]
async fn a_helm_release_is_carried_over_field_by_field_or_listed() {
    let everything = "
targetNamespace: shop
timeout: 10m
dependsOn: [{name: db}]
values: {a: false, b: null, c: [], x: {'y': shadowed, own: 1}}
valuesFrom:
- {kind: ConfigMap, name: more, optional: true}
- {kind: Secret, name: keys, valuesKey: k, targetPath: x.y}
- {kind: Secret, name: keys, valuesKey: k, targetPath: x.z, literal: true}
install: {createNamespace: true, crds: CreateReplace}
upgrade: {crds: CreateReplace, remediation: {retries: 3}, future: 1}
test: {enable: true}
driftDetection: {mode: warn, ignore: [{paths: [/spec/replicas], target: {kind: Deployment}}]}
postRenderers: [{kustomize: {images: [{name: web, newTag: v2}], patches: [{target: {kind: Service}, patch: 'a: b'}]}}]";
    let printed = import(
        &manifest(&[
            of_repository("team/web", everything),
            of_repository("team/db", ""),
            repository(),
        ]),
        &[],
    )
    .await;
    let expected = "
adopt: true
adoptFrom: Flux
source:
  helm: {repository: 'https://charts.test', chart: app, semver: '*'}
  secretRef: {name: login, namespace: flux-system}
  interval: 1h
targetNamespace: shop
createNamespace: true
timeout: 10m
dependsOn: [{name: team-db}]
revision: {rollbackOnFailure: true}
drift: {mode: Report, ignore: [{paths: [/spec/replicas], target: {kind: Deployment}}]}
images: [{from: web, tag: v2}]
patches: [{target: {kind: Service}, patch: 'a: b'}]
helmRelease:
  name: shop-web
  storageNamespace: team
  crds: Adopt
  test: true
  values: {a: false, b: null, c: [], x: {own: 1}}
  valuesFrom:
  - {configMapRef: {name: more, namespace: team}, optional: true}
  - {secretRef: {name: keys, namespace: team, key: k}, targetPath: x.y, typed: true}
  - {secretRef: {name: keys, namespace: team, key: k}, targetPath: x.z}";
    assert_eq!(printed.spec("team-web"), &yaml(expected));
    assert_eq!(printed.spec("team-db")["helmRelease"], json!({"name": "db"}));
    printed.assert_lists("spec.upgrade.future spec.upgrade.remediation.retries");
}

#[tokio::test]
async fn a_long_release_name_is_shortened_as_flux_does() {
    let name = "a".repeat(60);
    let printed =
        import(&manifest(&[of_repository(&format!("flux-system/{name}"), ""), repository()]), &[])
            .await;
    assert_eq!(
        printed.spec(&name)["helmRelease"]["name"],
        format!("{}-11ee391211c6", "a".repeat(40))
    );
}

#[tokio::test]
async fn every_way_to_name_a_chart_becomes_a_source() {
    let git = flux_source("GitRepository", "{url: 'https://git.test/a', ref: {branch: main}}");
    let oci = |reference: &str| {
        flux_source(
            "OCIRepository",
            &format!("{{url: 'oci://r.test/charts/app', ref: {reference}}}"),
        )
    };
    let by_reference = |kind: &str| format!("chartRef: {{kind: {kind}, name: repo}}");
    let in_git = "chart: ./charts/app, sourceRef: {kind: GitRepository, name: repo}, \
        valuesFiles: [charts/app/values.yaml, ./charts/app/prod.yaml, env/prod.yaml]";
    let of_git = "{source: {git: {url: 'https://git.test/a', ref: main}}, path: ./charts/app, files: [prod.yaml, ../../env/prod.yaml]}";
    let digest = format!("sha256:{}", "a".repeat(64));
    for (spec, source, expected) in [
        (
            by_reference("OCIRepository"),
            oci("{tag: 1.2.3_a}"),
            "{source: {helm: {repository: 'oci://r.test/charts', chart: app, version: 1.2.3+a}}}",
        ),
        (
            by_reference("OCIRepository"),
            oci("{semver: 1.x}"),
            "{source: {helm: {repository: 'oci://r.test/charts', chart: app, semver: 1.x}}}",
        ),
        (
            by_reference("OCIRepository"),
            oci(&format!("{{digest: '{digest}'}}")),
            &format!("{{source: {{oci: {{repository: r.test/charts/app, version: '{digest}'}}}}}}"),
        ),
        (by_reference("HelmChart"), flux_source("HelmChart", &format!("{{{in_git}}}")), of_git),
        (format!("chart: {{spec: {{{in_git}}}}}"), repository(), of_git),
    ] {
        let printed =
            import(&manifest(&[release("flux-system/app", &spec), source, git.clone()]), &[]).await;
        let (own, expected) = (printed.spec("app"), yaml(expected));
        assert_eq!(
            [&own["source"], &own["path"], &own["helmRelease"]["valuesFiles"]],
            [&expected["source"], &expected["path"], &expected["files"]],
            "{spec}"
        );
    }
}

#[tokio::test]
async fn who_depends_on_a_kustomization_waits_for_what_that_waited_for() {
    let mut chart = of_repository("flux-system/db", "");
    chart["metadata"]["labels"] = yaml(
        "{kustomize.toolkit.fluxcd.io/name: db, kustomize.toolkit.fluxcd.io/namespace: flux-system}",
    );
    let checks = "healthChecks: [{apiVersion: apps/v1, kind: Deployment, name: dns, namespace: kube-system}]";
    let objects = [
        flux("flux-system/app", "GitRepository", "dependsOn: [{name: db}, {name: dns}]"),
        flux("flux-system/db", "GitRepository", "wait: true"),
        flux("flux-system/dns", "GitRepository", checks),
        flux_source("GitRepository", "{url: 'https://git.test/a'}"),
        repository(),
        chart,
    ];
    let printed = import(&manifest(&objects), &[]).await;
    let expected = "[{name: db}, {name: dns}, {name: db-chart}, {apiVersion: apps/v1, kind: Deployment, name: dns, namespace: kube-system}]";
    assert_eq!(printed.spec("app")["dependsOn"], yaml(expected));
    assert_has(printed.spec("db")["patches"].to_string(), "freshet.dev/apply: Ignore");
    // While Flux keeps the HelmRelease, the Component goes on delivering it.
    assert_eq!(
        import(&manifest(&objects), &["app", "dns"]).await.spec("app")["dependsOn"][2]["name"],
        "dns"
    );
}

#[tokio::test]
async fn artifacts_and_prefixes_become_paths_of_the_source() {
    let generator = |copies: &str| {
        let spec = format!(
            "{{sources: [{{alias: a, kind: GitRepository, name: repo}}], artifacts: [{{name: repo, copy: {copies}}}]}}"
        );
        object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "flux-system/a", &spec)
    };
    let bucket = |prefix: &str| {
        flux_source(
            "Bucket",
            &format!("{{bucketName: b, endpoint: s3.amazonaws.com, prefix: {prefix}}}"),
        )
    };
    let git = flux_source("GitRepository", "{url: 'https://git.test/a'}");
    let artifact = "ExternalArtifact";
    for (kind, source, path, is_suspended) in [
        (
            artifact,
            generator(
                "[{from: '@a/apps/base/**', to: '@artifact/base/'}, {from: '@a/apps/prod/**', to: '@artifact/prod/'}]",
            ),
            json!("apps/prod/eu"),
            false,
        ),
        (
            artifact,
            generator("[{from: '@a/apps/prod/', to: '@artifact/'}]"),
            json!("apps/prod/eu"),
            false,
        ),
        (
            artifact,
            generator(
                "[{from: '@a/base/**', to: '@artifact/base/'}, {from: '@a/x/y/**', to: '@artifact/prod/'}]",
            ),
            json!("x/y/eu"),
            true,
        ),
        ("Bucket", bucket("prod/"), json!("eu"), false),
        ("Bucket", bucket("prod/eu"), Value::Null, false),
        ("Bucket", bucket("other"), json!("./prod/eu"), true),
    ] {
        let printed = import(
            &manifest(&[flux("flux-system/app", kind, "path: ./prod/eu"), source, git.clone()]),
            &[],
        )
        .await;
        let spec = printed.spec("app");
        assert_eq!(
            (&spec["path"], spec["suspend"] == true),
            (&path, is_suspended),
            "{}",
            printed.notes
        );
    }
    let merging = generator("[{from: '@a/v.yaml', to: '@artifact/v.yaml', strategy: Merge}]");
    let printed =
        import(&manifest(&[flux("flux-system/app", artifact, ""), merging, git]), &[]).await;
    assert_has(printed.notes, "does more than copy folders and files");
}

//! `freshet import` of files. The API server must take every Component that it prints.

use freshet_testbed::Scratch;
use serde_json::{Value, json};

use crate::kubectl_parity::ours;
use crate::support::{assert_has, freshet, manifest, shared_plane};

struct Printed {
    components: Vec<Value>,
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
    assert!(!output.stderr.contains("hunter2") && !output.stdout.contains("hunter2"), "{output:?}");
    let mut components = Vec::new();
    if !output.stdout.is_empty() {
        let kube = shared_plane().await.admin().unwrap();
        kube.kubectl(&["apply", "--server-side", "--dry-run=server", "-f", "-"], &output.stdout)
            .await
            .unwrap()
            .success()
            .unwrap();
        components = ours(output.stdout.as_bytes()).unwrap();
    }
    assert!(
        components
            .iter()
            .all(|it| it["spec"]["adopt"] == true && it["metadata"]["namespace"] == "default")
    );
    Printed { components, notes: output.stderr, code: output.code }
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

#[tokio::test]
async fn every_form_of_fetch_config_becomes_a_source() {
    let cases = [
        (
            "Core",
            "cluster-api",
            "{version: v1.9.0}",
            "{github: {repository: kubernetes-sigs/cluster-api, version: v1.9.0}, interval: 10m}",
        ),
        (
            "Infrastructure",
            "docker",
            "{}",
            "{github: {repository: kubernetes-sigs/cluster-api, semver: '*', assets: [infrastructure-components-development.yaml]}, interval: 10m}",
        ),
        (
            "Infrastructure",
            "renamed",
            "{providerName: aws, version: v2.0.0}",
            "{github: {repository: kubernetes-sigs/cluster-api-provider-aws, version: v2.0.0}, interval: 10m}",
        ),
        (
            "Bootstrap",
            "x",
            "{version: v2.0.0, fetchConfig: {url: 'https://github.com/a/b/releases/v1.0.0/own.yaml'}}",
            "{github: {repository: a/b, version: v2.0.0, assets: [own.yaml]}, interval: 10m}",
        ),
        (
            "ControlPlane",
            "x",
            "{fetchConfig: {url: 'https://git.test/a/b/releases/v1.0.0/control-plane-components.yaml'}}",
            "{github: {apiUrl: 'https://git.test/api/v3', repository: a/b, version: v1.0.0}}",
        ),
        (
            "IPAM",
            "x",
            "{fetchConfig: {url: 'https://gitlab.com/api/v4/projects/a%2Fb/packages/generic/p/v1.0.0/c.yaml'}}",
            "{gitlab: {project: a/b, package: p, version: v1.0.0, files: [c.yaml]}}",
        ),
        (
            "Addon",
            "x",
            "{version: v1.0.0, fetchConfig: {oci: 'http://registry.test:5000/a/b'}}",
            "{oci: {repository: 'registry.test:5000/a/b', version: v1.0.0, plainHttp: true}}",
        ),
        (
            "RuntimeExtension",
            "x",
            "{version: v1.0.0, fetchConfig: {oci: 'registry.test/a:latest'}}",
            "{oci: {repository: registry.test/a, version: latest}}",
        ),
        (
            "Addon",
            "x",
            "{version: v2.0.0, fetchConfig: {url: 'https://files.test/x/v1.0.0/c.yaml'}}",
            "{http: {url: 'https://files.test/x/v2.0.0/c.yaml'}}",
        ),
        (
            "Addon",
            "x",
            "{version: v1.0.0+a, fetchConfig: {selector: {matchExpressions: [{key: of, operator: In, values: [x]}]}}}",
            "{configMap: {name: packed, namespace: home}}",
        ),
        (
            "Addon",
            "x",
            "{fetchConfig: {selector: {matchLabels: {of: x}}}}",
            "{configMap: {name: v1.10.0, namespace: home}}",
        ),
    ];
    let map = |name: &str, labels: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "home", "labels": labels}});
    let maps = manifest(&[
        map("packed", json!({"of": "x", "provider.cluster.x-k8s.io/version": "v1.0.0_a"})),
        map("v1.10.0", json!({"of": "x"})),
        map("v1.9.0", json!({"of": "x"})),
        map("v2.0.0", json!({"of": "y"})),
    ]);
    for (kind, name, spec, source) in cases {
        let printed =
            import(&format!("{maps}---\n{}", provider(kind, &format!("home/{name}"), spec)), &[])
                .await;
        assert_eq!(
            (printed.code, &printed.components[0]["spec"]["source"]),
            (Some(0), &yaml(source)),
            "{spec}"
        );
        assert_eq!(
            printed.notes.contains("every new release"),
            name == "docker",
            "{}",
            printed.notes
        );
    }
}

#[tokio::test]
async fn a_provider_is_carried_over_field_by_field_or_listed() {
    let scratch = Scratch::new().unwrap();
    let config = "
TOKEN: hunter2
providers: [{name: own, type: InfrastructureProvider, url: 'https://github.com/a/b/releases/latest/infrastructure-components.yaml'}]
images: {all: {repository: mirror.test/}, infrastructure-own/proxy: {tag: v9}, cluster-api: {tag: v8}}";
    let config = scratch.write("clusterctl.yaml", config).unwrap();
    let mut own = provider(
        "Infrastructure",
        "capi/own",
        r#"
version: v1.0.0
configSecret: {name: values, namespace: secrets}
additionalManifests: {name: more}
manager: {verbosity: 2, gracefulShutDown: 1s, health: {}, controller: {cacheSyncTimeout: 5}}
deployment: {tolerations: [], containers: [{name: manager, image: {repository: r.test, name: m, tag: v1}, args: {namespace: a, --a: "1", --b: "2"}}]}
manifestPatches: ["{kind: Service, note: '${HOME}'}"]
patches: [{target: {kind: Service, labelSelector: a=b}, patch: "[]"}, {patch: "a: b"}]
future: {list: [hunter2]}"#,
    );
    own["metadata"]["labels"] = json!({"team": "a", "app.kubernetes.io/managed-by": "Helm"});
    own["metadata"]["annotations"] =
        json!({"helm.sh/hook": "post-install", "operator.cluster.x-k8s.io/applied-spec-hash": "1"});
    let mut core = provider("Core", "capi/cluster-api", "{configSecret: {name: plain}}");
    core["status"] = json!({"installedVersion": "v1.9.0"});
    let plain = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "plain", "namespace": "capi"}, "stringData": {"A": "hunter2"}});
    let printed =
        import(&manifest(&[own, core, plain]), &["--clusterctl-config", config.to_str().unwrap()])
            .await;

    let expected = r#"
adopt: true
adoptFrom: ClusterAPIOperator
drift: {addedFields: Keep}
source: {github: {repository: a/b, version: v1.0.0}, interval: 10m, secretRef: {name: values, namespace: secrets}}
clusterAPI:
  type: Infrastructure
  name: own
  additionalManifests: {name: more, namespace: capi}
  manager: {verbosity: 2, health: {}, controller: {}}
  deployment: {tolerations: [], containers: [{name: manager, imageUrl: "r.test/m:v1", args: {--a: "1", --b: "2"}}]}
variables: {from: [{secretRef: {name: values, namespace: secrets}}]}
targetNamespace: capi
forceNamespace: true
patches:
- {target: {kind: Namespace}, patch: "$patch: delete"}
- {patch: "{kind: Service, note: '$${HOME}'}", type: Merge}
- {target: {kind: Service, labelSelector: a=b}, patch: "[]", type: Merge}
- {target: {}, patch: "a: b", type: Merge}
images: [{from: "*/", to: mirror.test/}, {from: "*/proxy", to: mirror.test/proxy, tag: v9}]"#;
    assert_eq!(printed.spec("infrastructure-own"), &yaml(expected));
    assert_eq!(printed.components[1]["metadata"]["labels"], json!({"team": "a"}));
    let core = &printed.components[0]["spec"];
    assert_eq!(
        core["source"],
        yaml("{github: {repository: kubernetes-sigs/cluster-api, version: v1.9.0}, interval: 10m}")
    );
    assert_eq!([&core["images"][0]["tag"], &core["patches"]], [&json!("v8"), &Value::Null]);
    printed.assert_lists(
        "metadata.labels.app.kubernetes.io/managed-by metadata.annotations.helm.sh/hook spec.manager.gracefulShutDown \
         spec.manager.controller.cacheSyncTimeout spec.deployment.containers.args.namespace spec.deployment spec.future.list[0]",
    );
    assert_has(&printed.notes, "clusterctl.yaml: TOKEN: not carried over");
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
variables: {values: {A: ""}, from: [{configMapRef: {name: more, namespace: team}, optional: true}], allowUnset: true, stripNewlines: true}
patches: [{target: {}, patch: "metadata:\n  annotations:\n    freshet.dev/replace: \"true\"\n  labels:\n    team: a\n"}]"#;
    assert_eq!(printed.spec("team-apps"), &yaml(expected));
    assert_eq!(
        printed.spec("base"),
        &yaml(
            "{adopt: true, adoptFrom: Flux, kustomize: {}, prune: {enabled: false}, source: {git: {url: 'ssh://git@git.test/a', semver: 1.x}, interval: 1m}}"
        )
    );
    assert_eq!(printed.spec("team-apps-2")["suspend"], true);
    printed.assert_lists("spec.interval spec.postBuild spec.serviceAccountName spec.dependsOn[0].readyExpr spec.dependsOn[1] spec.timeout spec.ref.branch spec.ref.branch spec.decryption");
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
        (flux("a/far", "GitRepository", "kubeConfig: {secretRef: {name: a}}"), "another cluster"),
        (flux("a/artifact", "ExternalArtifact", ""), "only a GitRepository"),
        (flux("a/lone", "GitRepository", ""), "GitRepository flux-system/repo is not in the input"),
    ];
    let mut objects = vec![
        config("remote", "Secret"),
        object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "a/chart", "{}"),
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
        .chain(["HelmRelease a/chart: not imported", "10 of 11 objects could not"])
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
            "{url: 'oci://r.test/a', provider: gcp, verify: {provider: cosign}}",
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

/// Each case has the arguments that one version of the operator makes of the same Provider.
#[tokio::test]
async fn a_provider_keeps_the_arguments_that_any_version_of_the_operator_gave_it() {
    let deployment = |name: &str, args: &str| {
        let containers = json!([{"name": "manager", "args": args.split(' ').collect::<Vec<_>>()}]);
        let metadata = json!({"name": name, "namespace": "capi", "labels": {"cluster.x-k8s.io/provider": "infrastructure-own"}});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"template": {"spec": {"containers": containers}}}})
    };
    let origin = freshet_testbed::Origin::start().await.unwrap();
    let released = [
        deployment("capo-controller-manager", "--leader-elect --feature-gates=A=true"),
        deployment("other", "--leader-elect"),
    ];
    let own = provider("Infrastructure", "capi/own", "
version: v1.0.0
fetchConfig: {url: 'https://github.com/a/b/releases/latest/infrastructure-components.yaml'}
manager: {featureGates: {B: true}, syncPeriod: 1m, profilerAddress: ':6060', verbosity: 1}
additionalDeployments: {other: {deployment: {containers: [{name: manager, args: {--sync-period: 2m, --profiler-address: ':1'}}]}}}");
    for args in [
        "--feature-gates=B=true --sync-period=60s --profiler-address=:6060",
        "--feature-gates=B=true --insecure-diagnostics=false --sync-period=60s --profiler-address=:6060",
        "--feature-gates=A=true,B=true --profiler-address=:6060 --sync-period=60s",
    ] {
        let running = [
            deployment("capo-controller-manager", &format!("--leader-elect {args}")),
            deployment("other", "--leader-elect --sync-period=2m --profiler-address=:1"),
        ];
        let printed =
            import(&manifest(&[std::slice::from_ref(&own), &running].concat()), &[]).await;
        printed.assert_lists(if args.contains("A=true") { "" } else { "spec.manager" });
        let mut component = printed.components[0].clone();
        let metadata = "{apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3, kind: Metadata, releaseSeries: [{major: 1, minor: 0, contract: v1beta1}]}";
        component["spec"]["source"] = crate::support::archive_source(
            &origin,
            crate::support::tgz(&[
                ("infrastructure-components.yaml", &manifest(&released)),
                ("metadata.yaml", metadata),
            ]),
        )["source"]
            .take();
        let rendered =
            freshet(&["render", "-f", "-"], component.to_string()).await.success().unwrap();
        let rendered = ours(rendered.as_bytes()).unwrap();
        let specs = |all: &[Value]| {
            all.iter()
                .filter(|it| it["kind"] == "Deployment")
                .map(|it| it["spec"].clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(specs(&rendered), specs(&running), "{args}");
    }
}

//! The providers of Cluster API Operator.

use freshet_testbed::Scratch;
use serde_json::{Value, json};

use super::{import, provider, yaml};
use crate::kubectl_parity::ours;
use crate::support::{assert_has, freshet, manifest};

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
        "metadata.labels.app.kubernetes.io/managed-by spec.manager.gracefulShutDown \
         spec.manager.controller.cacheSyncTimeout spec.deployment.containers.args.namespace spec.deployment spec.future.list[0]",
    );
    assert_has(&printed.notes, "clusterctl.yaml: TOKEN: not carried over");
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

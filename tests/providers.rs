//! `clusterAPI`: a source as a Cluster API provider.

use freshet_testbed::{Origin, Reply};
use serde_json::{Value, json};

use crate::kubectl_parity::ours;
use crate::releases::{github, release};
use crate::support::{
    Flags, World, app, archive_source, assert_has, config_map, corpus, deployment, freshet, gzip,
    manifest, new_plane, refusal, rendered, tgz,
};

pub const PROVIDER: &str = include_str!("provider.yaml");
pub const METADATA: &str = "releaseSeries:
- {major: 1, minor: 2, contract: v1beta2}
- {major: 1, minor: 1, contract: v1beta1}
- {major: 1, minor: 0, contract: v1alpha4}";

/// With the token in the Secret `login`.
fn of_release(api: &Origin, kind: &str, name: &str, version: &str) -> Value {
    let mut spec = github(api, "version", version, &[]);
    spec["source"]["github"].as_object_mut().unwrap().remove("assets");
    spec["clusterAPI"] = json!({"type": kind, "name": name});
    spec
}

async fn render(spec: &Value) -> (Vec<Value>, String) {
    let component = json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": {"name": "app"}, "spec": spec});
    let output = freshet(&["render", "-f", "-"], component.to_string()).await;
    let warnings = output.stderr.clone();
    (ours(output.success().unwrap().as_bytes()).unwrap(), warnings)
}

/// No kubelet runs here.
pub async fn make_available(world: &World, namespace: &str, name: &str) {
    let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}");
    let generation = world.kube.get(&path).await.unwrap()["metadata"]["generation"].take();
    let conditions = json!([{"type": "Available", "status": "True"}, {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]);
    let status = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1, "conditions": conditions});
    world
        .kube
        .patch(&format!("{path}/status"), "controller", &json!({"status": status}))
        .await
        .unwrap();
}

#[tokio::test]
async fn overrides_give_the_operators_pod_template() {
    let manager = json!({
        "controller": {"groupKindConcurrency": {"Machine": 2, "Cluster": 3}},
        "maxConcurrentReconciles": 5,
        "cacheNamespace": "watched",
        "health": {"healthProbeBindAddress": ":1", "livenessEndpointName": "live", "readinessEndpointName": "ready"},
        "leaderElection": {"leaderElect": true, "resourceNamespace": "a", "resourceName": "b", "leaseDuration": "1m0.6s", "renewDeadline": "0s", "retryPeriod": "2s"},
        "metrics": {"bindAddress": ":2", "diagnosticsAddress": ":3", "insecureDiagnostics": false},
        "webhook": {"host": "h", "port": 4, "certDir": "/c"},
        "syncPeriod": "10m",
        "profilerAddress": ":5",
        "verbosity": 4,
        "featureGates": {"Pool": true, "Alpha": false},
        "additionalArgs": {"--z": "1"},
    });
    let container = json!({"name": "manager", "imageUrl": "own.test/c:v2", "args": {"--b": "", "--a": "x", "--v": "9"}, "env": [{"name": "A", "value": "ours"}], "resources": {"limits": {"cpu": 1}}, "command": ["/m"]});
    let overrides = json!({"replicas": 0, "tolerations": [], "nodeSelector": {"a": "b"}, "affinity": {"nodeAffinity": {}}, "serviceAccountName": "own", "imagePullSecrets": [{"name": "pull"}], "containers": [container, {"name": "absent"}]});
    let text = format!(
        "{}---\n{}",
        PROVIDER.replace("SELF", "capx"),
        manifest(&[deployment("helper"), deployment("other")])
    );
    let additional =
        json!({"helper": {"manager": {"verbosity": 1, "syncPeriod": "1s"}}, "missing": {}});
    let spec = json!({"source": {"inline": text}, "clusterAPI": {"type": "ControlPlane", "name": "x", "deployment": overrides, "manager": manager, "additionalDeployments": additional}});
    let (objects, warnings) = render(&spec).await;

    let args = "--leader-elect --feature-gates=Alpha=false,Gc=true,Pool=true --v=4 --a=x --b= \
        --cluster-concurrency=3 --machine-concurrency=2 --max-concurrent-reconciles=5 --namespace=watched \
        --health-addr=:1 --leader-elect=true --leader-election-id=a/b --leader-elect-lease-duration=61s \
        --leader-elect-retry-period=2s --metrics-bind-addr=:2 --diagnostics-address=:3 --webhook-host=h \
        --webhook-port=4 --webhook-cert-dir=/c --sync-period=600s --profiler-address=:5 --z=1";
    let managing = json!({
        "name": "manager", "image": "own.test/c:v2", "command": ["/m"], "args": args.split(' ').collect::<Vec<_>>(),
        "env": [{"name": "B", "value": "theirs"}, {"name": "A", "value": "ours"}],
        "resources": {"limits": {"cpu": 1}}, "livenessProbe": {"httpGet": {"path": "/live", "port": 9440}},
    });
    let mut pod = overrides;
    pod["containers"] =
        json!([{"name": "proxy", "image": "registry.test/capx/proxy:v1"}, managing]);
    assert_eq!(
        objects[4]["spec"]["replicas"],
        pod.as_object_mut().unwrap().remove("replicas").unwrap()
    );
    assert_eq!(objects[4]["spec"]["template"]["spec"], pod);
    assert_eq!(
        objects[5]["spec"]["template"]["spec"]["containers"][0]["args"],
        json!(["--sync-period=1s"])
    );
    assert_eq!(
        [&objects[6]["spec"], &objects[6]["metadata"]["namespace"]],
        [&deployment("other")["spec"], &json!("capx")]
    );
    for object in &objects {
        assert_eq!(
            object["metadata"]["labels"],
            json!({"clusterctl.cluster.x-k8s.io": "", "cluster.x-k8s.io/provider": "control-plane-x"})
        );
    }
    assert_has(&warnings, "nothing matches the container absent");
    assert_has(&warnings, "nothing matches clusterAPI.additionalDeployments.missing");
}

#[tokio::test]
async fn the_components_file_is_chosen_by_type_and_checked_against_the_metadata() {
    let origin = Origin::start().await.unwrap();
    let spec = |files: &[&str], metadata: &str, version: Option<&str>| {
        let texts: Vec<_> = files.iter().map(|name| app(name)).collect();
        let mut all: Vec<_> = files.iter().copied().zip(texts.iter().map(String::as_str)).collect();
        all.extend([("metadata.yaml", metadata), ("cluster-template.yaml", "${NOT_READ}")]);
        let mut spec = archive_source(&origin, tgz(&all));
        spec["clusterAPI"] = json!({"type": "ControlPlane", "name": "x", "version": version});
        spec
    };
    let names = [
        "controlplane-x-v1.1.3-components.yaml",
        "control-plane-components.yaml",
        "controlplane-components.yaml",
        "components.yaml",
        "bootstrap-components.yaml",
    ];
    let none = json!({});
    for first in 0..4 {
        assert_eq!(
            rendered(&spec(&names[first..], METADATA, Some("v1.1.3")), &none).await,
            [format!("app={}", names[first])]
        );
    }
    assert_eq!(rendered(&spec(&names[3..], METADATA, None), &none).await.len(), 1);
    let refused = [
        (&names[4..], METADATA, "v1.1.0", "has no control-plane-components.yaml"),
        (&names[3..], METADATA, "v1.3.0", "lists no release series 1.3"),
        (&names[3..], METADATA, "v1.0.9", "has the Cluster API contract v1alpha4"),
        (&names[3..], "[", "v1.1.0", "metadata.yaml cannot be read"),
    ];
    for (files, metadata, version, words) in refused {
        assert_has(refusal(&spec(files, metadata, Some(version)), &none, &[]).await, words);
    }
    let mut by_path = spec(&names[4..], METADATA, None);
    by_path["path"] = names[4].into();
    assert_eq!(rendered(&by_path, &none).await, [format!("app={}", names[4])]);

    origin.put(
        "/v1.0.0/all.tgz",
        tgz(&[("components.yaml", &app("x")), ("metadata.yaml", METADATA)]),
    );
    let by_url = json!({"source": {"http": {"url": origin.url("/v1.0.0/all.tgz")}}, "clusterAPI": {"type": "Addon", "name": "x"}});
    assert_has(refusal(&by_url, &none, &[]).await, "v1alpha4");
}

#[tokio::test]
async fn the_operators_secret_gives_each_kind_of_source_its_own_credential() {
    let origin = Origin::start().await.unwrap();
    let keys = json!({"github-token": "hunter2-hub", "gitlab-access-token": "hunter2-lab"});
    let path = "/api/v4/projects/1/packages";
    origin.reply(path, Reply::status(404));
    let source = json!({"gitlab": {"url": origin.url(""), "project": "1", "package": "p", "version": "v1"}, "secretRef": {"name": "login"}});
    let spec = json!({"source": source, "clusterAPI": {"type": "Addon", "name": "x"}});
    refusal(&spec, &keys, &[]).await;
    refusal(&spec, &json!({"github-token": "hunter2-hub"}), &[]).await;
    let sent: Vec<_> = origin
        .log(path)
        .iter()
        .map(|it| it.request.header("authorization").map(str::to_owned))
        .collect();
    assert_eq!(sent, [Some("Bearer hunter2-lab".into()), None]);
}

#[tokio::test]
async fn an_upgrade_is_in_place_and_a_minor_downgrade_takes_a_rollback() {
    let (mut world, storage) = (World::new().await, Origin::start().await.unwrap());
    world.secret("login", &json!({"GITHUB_TOKEN": "hunter2"})).await;
    for version in ["v1.1.0", "v1.2.0", "v1.2.1"] {
        let text = manifest(&[
            config_map("app", version),
            config_map("stays", "x"),
            config_map(&format!("only-{version}"), "x"),
        ]);
        // A release need not have metadata.
        let files = [
            ("ipam-components.yaml", &*text),
            ("core-components.yaml", ""),
            ("metadata.yaml", METADATA),
        ];
        release(
            &world.origin,
            &storage,
            version,
            &files[..if version == "v1.1.0" { 2 } else { 3 }],
        );
    }
    let declare = async |world: &World, version| {
        world.declare("app", &of_release(&world.origin, "IPAM", "x", version)).await;
    };
    declare(&world, "v1.1.0").await;
    world.delivers("app", "v1.1.0").await;
    let audit = world.settle("app").await;
    declare(&world, "v1.2.1").await;
    world.delivers("app", "v1.2.1").await;
    world.settle("app").await;
    let mut writes = audit.managed_writes().unwrap();
    writes.sort();
    assert_eq!(writes, ["configmaps/app", "configmaps/only-v1.1.0", "configmaps/only-v1.2.1"]);

    declare(&world, "v1.1.0").await;
    assert_has(
        world.condition("app", "Fetched", "Downgrade").await,
        "v1.1.0 is an earlier minor version than the installed v1.2.1",
    );
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    assert_eq!(world.value("app").await, "v1.2.1");
    declare(&world, "v1.2.0").await;
    world.delivers("app", "v1.2.0").await;
    world.says(0, "rollback app --to 1 --wait").await;
    assert_eq!(world.value("app").await, "v1.1.0");
}

#[tokio::test]
async fn a_compressed_config_map_with_additional_manifests_waits_for_the_core_provider() {
    use base64::Engine;
    let world = World::new().await;
    let core = json!({"source": {"inline": manifest(&[deployment("core")])}, "clusterAPI": {"type": "Core", "name": "cluster-api"}});
    world.declare("core", &core).await;
    world.condition("core", "Healthy", "Progressing").await;

    let packed = base64::prelude::BASE64_STANDARD.encode(gzip(app("${V:=packed}").as_bytes()));
    let metadata =
        json!({"name": "packed", "labels": {"provider.cluster.x-k8s.io/version": "v1.1.0_build"}});
    world.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"metadata": METADATA}, "binaryData": {"components": packed}})).await;
    let more = |value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "more"}, "data": {"manifests": manifest(&[config_map("extra", value)])}});
    world.create(more("${V:=one}")).await;
    let provider =
        json!({"type": "Bootstrap", "name": "x", "additionalManifests": {"name": "more"}});
    world
        .declare(
            "app",
            &json!({"source": {"configMap": {"name": "packed"}}, "clusterAPI": provider}),
        )
        .await;
    assert_has(world.condition("app", "Applied", "DependencyNotReady").await, "Component core");

    make_available(&world, &world.namespace, "core").await;
    assert_eq!(
        world.delivers("app", "packed").await["status"]["appliedRevision"]["version"],
        "v1.1.0+build"
    );
    assert_eq!(
        world
            .kubectl(
                "get configmaps -l cluster.x-k8s.io/provider=bootstrap-x -o jsonpath={..value}"
            )
            .await,
        "packed one"
    );

    world.kube.delete(&world.component_path("core")).await.unwrap();
    world.create(more("two")).await;
    world.until(&world.path("configmaps", "extra"), |map| map["data"]["value"] == "two").await;
}

#[tokio::test]
#[ignore = "needs FRESHET_CORPUS"]
async fn capi_core_and_capa_install_into_their_own_namespace_and_another_and_are_silent() {
    let folder = corpus();
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    let (plane, storage) = (new_plane().await, Origin::start().await.unwrap());
    let mut world = World::on(&plane, Flags::default()).await;
    world.secret("login", &json!({"token": "hunter2"})).await;
    world.secret("values", &json!({"CLUSTER_TOPOLOGY": "true"})).await;
    let mut specs = [
        ("capi", "capi-core", "Core", "cluster-api", "v1.12.0"),
        ("capa", "capa", "Infrastructure", "aws", "v2.7.1"),
    ]
    .map(|(short, file, kind, name, version)| {
        let components = format!("{}-components.yaml", kind.to_lowercase());
        let (text, metadata) =
            (read(&format!("{file}-components.yaml")), read(&format!("{file}-metadata.yaml")));
        release(
            &world.origin,
            &storage,
            version,
            &[(&components, &text), ("metadata.yaml", &metadata)],
        );
        let mut spec = of_release(&world.origin, kind, name, version);
        spec["variables"] = json!({"from": [{"secretRef": {"name": "values"}}]});
        (short, spec)
    });
    let install_core = async |world: &World, namespace| {
        world.condition("capi", "Applied", "Applied").await;
        make_available(world, namespace, "capi-controller-manager").await;
        let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        for object in ["issuers/capi-selfsigned-issuer", "certificates/capi-serving-cert"] {
            let path = format!("/apis/cert-manager.io/v1/namespaces/{namespace}/{object}/status");
            world.kube.patch(&path, "cert-manager", &ready).await.unwrap();
        }
    };
    let audit = world.audit.from_now();
    world.declare("capi", &specs[0].1).await;
    assert_has(
        world.condition("capi", "Applied", "CertManagerMissing").await,
        "install cert-manager",
    );
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    world.feed("create", &read("cert-manager-crds.yaml")).await;
    install_core(&world, "capi-system").await;
    world.declare("capa", &specs[1].1).await;
    assert_eq!(
        world.condition("capa", "Fetched", "MissingVariables").await,
        "these variables are not set: AWS_B64ENCODED_CREDENTIALS"
    );
    world
        .secret(
            "values",
            &json!({"CLUSTER_TOPOLOGY": "true", "AWS_B64ENCODED_CREDENTIALS": "a2V5"}),
        )
        .await;

    for suffix in ["system", "moved"] {
        if suffix == "moved" {
            for (name, spec) in &mut specs {
                spec["targetNamespace"] = format!("{name}-moved").into();
                world.declare(name, spec).await;
                if *name == "capi" {
                    install_core(&world, "capi-moved").await;
                }
            }
        }
        world.condition("capa", "Applied", "Applied").await;
        let get = async |words: &str| world.kubectl(&format!("get {words}")).await;
        assert_eq!(
            get(&format!("-n capa-{suffix} secrets -o jsonpath={{..credentials}}")).await,
            "a2V5"
        );
        assert_has(
            get(&format!("-n capi-{suffix} deploy -o jsonpath={{..args}}")).await,
            "ClusterTopology=true",
        );
        let kinds = "crds,clusterroles,clusterrolebindings,validatingwebhookconfigurations,mutatingwebhookconfigurations,certificates,issuers,deployments,services,serviceaccounts,roles,rolebindings,secrets";
        let installed = get(&format!("{kinds} -A -l clusterctl.cluster.x-k8s.io -o json")).await;
        let other = if suffix == "moved" { "system" } else { "moved" };
        assert!(
            !installed.contains(&format!("capi-{other}"))
                && !installed.contains(&format!("capa-{other}"))
        );
        // All of both but their Namespaces.
        assert_eq!(
            serde_json::from_str::<Value>(&installed).unwrap()["items"].as_array().unwrap().len(),
            25 + 30
        );

        world.settle("capi").await;
        let audit = world.settle("capa").await;
        world.origin.next_requests("/api/v3/repos/team/app/releases/tags/v2.7.1", 2).await.unwrap();
        assert_eq!(audit.requests().unwrap(), [""; 0]);
        world.stack.reconciler.restart().await.unwrap();
        world.settle("capi").await;
        world.settle("capa").await;
        assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    }
}

//! The takeover of a whole Flux installation, with HelmReleases.

use freshet_testbed::{Kube, Origin, Registry, Repository, Scratch};
use serde_json::{Value, json};

use super::old_tools::{
    create_with_status, declared, hooks_run, plane, run_helm, serve_chart, shop_chart,
};
use super::{Running, takeover};
use crate::kubectl_parity::ours;
use crate::remote_clusters::LOOPBACK;
use crate::support::{Flags, World, assert_has, config_map, far_plane, manifest};

/// As kustomize-controller has applied it for the Kustomization `parent`, and as its own controller
/// has left it.
fn delivered(mut object: Value, parent: &str, namespace: &str) -> Value {
    let labels = &mut object["metadata"]["labels"];
    labels["kustomize.toolkit.fluxcd.io/name"] = parent.into();
    labels["kustomize.toolkit.fluxcd.io/namespace"] = namespace.into();
    if object["kind"] != "ConfigMap" {
        object["metadata"]["finalizers"] = json!(["finalizers.fluxcd.io"]);
    }
    object
}

fn with_inventory(mut kustomization: Value, objects: &[&Value]) -> Value {
    let entry = |it: &&Value| {
        let text = |pointer| it.pointer(pointer).and_then(Value::as_str).unwrap();
        let (group, version) = text("/apiVersion").split_once('/').unwrap_or(("", "v1"));
        let id =
            [text("/metadata/namespace"), text("/metadata/name"), group, text("/kind")].join("_");
        json!({"id": id, "v": version})
    };
    kustomization["status"] =
        json!({"inventory": {"entries": objects.iter().map(entry).collect::<Vec<_>>()}});
    kustomization
}

/// Installs as helm-controller does: with the digest in the version, with its post-renderers and its
/// labels, and with the release in the HelmRelease's namespace.
async fn install_as_flux(world: &World, target: &str) -> Vec<Value> {
    let release = format!("{target}-shop");
    let words =
        format!("install {release} CHART -n {target} --set replicas=2,debug=false,dsn=hunter2");
    let package = shop_chart("1.0.0+0123456789ab", &[]);
    run_helm(world.kube.kubeconfig(), &words, &package).await.success().unwrap();
    let stored = format!("/api/v1/namespaces/{target}/secrets/sh.helm.release.v1.{release}.v1");
    let mut secret = world.kube.get(&stored).await.unwrap();
    secret["metadata"] =
        json!({"name": secret["metadata"]["name"], "labels": secret["metadata"]["labels"]});
    world.create(secret).await;
    world.kube.delete(&stored).await.unwrap();

    let labels = json!({"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": world.namespace});
    let object = |api_version, kind, name: &str| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": target, "labels": labels}});
    let mut objects = vec![
        object("apps/v1", "Deployment", &release),
        object("v1", "Secret", &format!("{release}-login")),
    ];
    objects[0]["spec"]["template"]["spec"]["priorityClassName"] = "high".into();
    for object in &objects {
        let path = Kube::path_of(object).unwrap();
        let managers = world.kube.patch(&path, "helm-controller", object).await.unwrap()["metadata"]["managedFields"].to_string();
        let managers: Value =
            serde_json::from_str(&managers.replace(r#""helm""#, r#""helm-controller""#)).unwrap();
        world
            .kube
            .patch(&path, "helm-controller", &json!({"metadata": {"managedFields": managers}}))
            .await
            .unwrap();
    }
    objects
}

/// A root that delivers itself and `apps`, which delivers a HelmRelease. Returns their objects, and
/// the checkout.
async fn bootstrap(world: &World, registry: &Registry) -> (Running, Repository, Origin) {
    let ((repository, origin, keys), home) = (crate::git::served().await, &*world.namespace);
    let target = world.new_namespace("shop").await;
    registry.scratch.write("app.tgz", shop_chart("1.0.0", &[])).unwrap();
    registry.client("helm", "push app.tgz oci://HOST/charts --plain-http").await.unwrap();
    world.secret("login", &keys).await;
    world.secret("settings", &json!({"REPLICAS": "2", "dsn": "hunter2", "debug": "false"})).await;

    let git = json!({"url": origin.url("/app.git"), "ref": {"branch": "main"}, "interval": "1s", "secretRef": {"name": "login"}});
    let git = declared(home, "GitRepository", "repo", &git);
    let kustomization = |name, more: Value| {
        let mut spec = json!({"interval": "10m", "prune": true, "path": format!("./{name}"), "sourceRef": {"kind": "GitRepository", "name": "repo"}});
        json_patch::merge(&mut spec, &more);
        declared(home, "Kustomization", name, &spec)
    };
    let root = kustomization("cluster", json!({}));
    let apps = kustomization(
        "apps",
        json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "settings"}]}}),
    );
    let layer = json!({"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "operation": "copy"});
    let url = format!("oci://{}/charts/app", registry.port);
    let oci = json!({"url": url, "insecure": true, "interval": "1h", "ref": {"tag": "1.0.0"}, "layerSelector": layer});
    let oci = declared(home, "OCIRepository", "shop", &oci);
    let from =
        |key| json!({"kind": "Secret", "name": "settings", "valuesKey": key, "targetPath": key});
    let patch = "[{op: replace, path: /spec/template/spec/priorityClassName, value: high}]";
    let release = json!({
        "interval": "1h",
        "targetNamespace": target,
        "chartRef": {"kind": "OCIRepository", "name": "shop"},
        "values": {"replicas": 2},
        "valuesFrom": [from("dsn"), from("debug")],
        "postRenderers": [{"kustomize": {"patches": [{"target": {"kind": "Deployment"}, "patch": patch}]}}],
    });
    let release = declared(home, "HelmRelease", "shop", &release);
    let mut plain = config_map("plain", "x");
    plain["metadata"]["namespace"] = home.into();
    let written = manifest(&[oci.clone(), release.clone()])
        .replace("replicas: 2", "replicas: ${REPLICAS} # for each zone");
    let files = [
        ("cluster/sync.yaml", &*manifest(&[git.clone(), root.clone(), apps.clone()])),
        ("apps/shop.yaml", &written),
        ("apps/plain.yaml", &plain.to_string()),
    ];
    repository.commit(&files).await.unwrap();

    let own = [(with_inventory(root.clone(), &[&git, &root, &apps]), "cluster"), (git, "cluster")];
    let others = [
        (with_inventory(apps, &[&oci, &release, &plain]), "cluster"),
        (oci, "apps"),
        (release, "apps"),
    ];
    for (object, parent) in own.into_iter().chain(others) {
        create_with_status(world, &delivered(object, parent, home)).await;
    }
    let applied = delivered(plain.clone(), "apps", home).to_string();
    world.feed("apply --server-side --field-manager=kustomize-controller", &applied).await;
    let mut objects = install_as_flux(world, &target).await;
    objects.push(plain);
    (Running::of(world, &objects).await, repository, origin)
}

async fn take_over(world: &World, printed: &str) -> [String; 3] {
    assert_eq!(printed.matches("a dry run changes nothing").count(), 3, "{printed}");
    world.feed("create", printed).await;
    let names = ["cluster", "apps", "shop"].map(|it| format!("{}-{it}", world.namespace));
    for name in &names {
        world.condition(name, "Applied", "Applied").await;
    }
    takeover(world, "--all").await.success().unwrap();
    assert_eq!(world.kubectl("get kustomizations,helmreleases -o name").await, "");
    assert_eq!(world.kubectl("get secrets -l owner=helm -o name").await, "");
    names
}

#[tokio::test]
async fn an_installation_is_imported_from_the_cluster_and_keeps_the_digest_in_its_version() {
    let (plane, registry) =
        (plane().await, Registry::start(Scratch::new().unwrap(), json!({})).await.unwrap());
    let world = World::on(&plane, Flags::default()).await;
    let (running, _repository, _origin) = bootstrap(&world, &registry).await;
    let imported = world.freshet("import --live --from flux", "").await;
    assert_has(&imported.stderr, "total: 3 objects: 3 import, 0 are suspended");
    let [_, apps, shop] = take_over(&world, &imported.success().unwrap()).await;

    // The parent does not bring the old objects back, and a new revision has the same pods.
    world.refresh(&apps).await;
    let change = json!({"spec": {"helmRelease": {"values": {"replicas": 3}}}});
    running.assert_taken_over(&world).await;
    assert_eq!(hooks_run(&world), [""; 0]);
    assert_eq!(world.kubectl("get helmreleases -o name").await, "");
    world.kube.patch(&world.component_path(&shop), "user", &change).await.unwrap();
    let web = world.until(&running.0[0].0, |it| it["spec"]["replicas"] == 3).await;
    assert_eq!(web["spec"]["template"]["metadata"]["labels"]["chart"], "1.0.0_0123456789ab");
}

#[tokio::test]
async fn a_repository_is_written_back_and_delivers_its_components_once_flux_is_gone() {
    let (plane, registry) =
        (plane().await, Registry::start(Scratch::new().unwrap(), json!({})).await.unwrap());
    let world = World::on(&plane, Flags::default()).await;
    let (running, repository, _origin) = bootstrap(&world, &registry).await;
    let folder = repository.path().display().to_string();
    let printed = world.freshet(&format!("import -f {folder} --check --write {folder}"), "").await;
    let names = take_over(&world, &printed.success().unwrap()).await;
    let written = std::fs::read_to_string(repository.path().join("apps/shop.yaml")).unwrap();
    assert_has(&written, "replicas: ${REPLICAS} # for each zone");
    assert!(!written.contains("hunter2") && !written.contains("kind: OCIRepository"), "{written}");

    let commit = repository.commit(&[]).await.unwrap();
    for name in &names[..2] {
        world
            .until(&world.component_path(name), |it| {
                it["status"]["appliedRevision"]["commit"]["id"] == commit
            })
            .await;
    }
    for name in &names {
        world
            .until(&world.component_path(name), |it| {
                it["metadata"]["annotations"]["freshet.dev/owner"].is_string()
            })
            .await;
    }
    world.kubectl("delete --wait=false crd helmreleases.helm.toolkit.fluxcd.io kustomizations.kustomize.toolkit.fluxcd.io").await;
    for name in &names[..2] {
        world.condition(name, "Ready", "Ready").await;
    }
    running.assert_taken_over(&world).await;
    assert_eq!(hooks_run(&world), [""; 0]);
    world.secret("settings", &json!({"REPLICAS": "4", "dsn": "hunter2", "debug": "false"})).await;
    world.until(&running.0[0].0, |it| it["spec"]["replicas"] == 4).await;
}

#[tokio::test]
async fn a_release_in_another_cluster_is_taken_over_while_its_parent_stays_with_flux() {
    let (plane, far_plane) = (plane().await, far_plane().await);
    let world = World::on(&plane, Flags { reconciler: LOOPBACK, ..Flags::default() }).await;
    let (far, user, home) = (
        far_plane.admin().unwrap(),
        far_plane.new_user_at(far_plane.address()).unwrap(),
        &world.namespace,
    );
    let target = format!("{home}-release");
    world.secret("far", &json!({"value.yaml": far_plane.embedded(&user).unwrap()})).await;
    let package = shop_chart("1.0.0", &[]);
    let words = format!("install shop CHART -n {target} --create-namespace");
    run_helm(far.kubeconfig(), &words, &package).await.success().unwrap();
    let url = serve_chart(&world.origin, "/charts", package);
    world
        .create(declared(home, "HelmRepository", "charts", &json!({"url": url, "interval": "1h"})))
        .await;
    let spec = json!({
        "interval": "1h",
        "releaseName": "shop",
        "targetNamespace": target,
        "storageNamespace": target,
        "kubeConfig": {"secretRef": {"name": "far"}},
        "chart": {"spec": {"chart": "app", "version": "1.x", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}},
    });
    let release =
        world.create(delivered(declared(home, "HelmRelease", "shop", &spec), "apps", home)).await;
    let web = format!("/apis/apps/v1/namespaces/{target}/deployments/shop");
    let before = far.get(&web).await.unwrap();

    let printed = world.freshet("import --live --from flux shop", "").await.success().unwrap();
    assert_has(&printed, "a dry run changes nothing");
    assert_eq!(
        ours(printed.as_bytes()).unwrap()[0]["spec"]["kubeConfig"]["secretRef"]["key"],
        "value.yaml"
    );
    world.feed("create", &printed).await;
    world.condition(&format!("{home}-shop"), "Applied", "Applied").await;
    assert_has(
        takeover(&world, "--all").await.success().unwrap(),
        "not deleted, because Flux would create it again",
    );
    let left = world.kube.get(&Kube::path_of(&release).unwrap()).await.unwrap();
    assert_eq!(
        (&left["spec"]["suspend"], &left["metadata"]["finalizers"]),
        (&json!(true), &Value::Null)
    );
    assert_eq!(
        left["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/reconcile"],
        "disabled"
    );
    assert_has(
        run_helm(far.kubeconfig(), &format!("uninstall shop -n {target}"), &[]).await.stderr,
        "not found",
    );
    assert_eq!(far.get(&web).await.unwrap()["spec"], before["spec"]);
}

#[tokio::test]
async fn a_helm_release_that_a_component_delivers_is_refused() {
    let plane = plane().await;
    let world = World::on(&plane, Flags::default()).await;
    let (home, url) =
        (&world.namespace, serve_chart(&world.origin, "/charts", shop_chart("1.0.0", &[])));
    let chart = json!({"spec": {"chart": "app", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}});
    let objects = [
        declared(home, "HelmRepository", "charts", &json!({"url": url, "interval": "1h"})),
        declared(home, "HelmRelease", "shop", &json!({"interval": "1h", "chart": chart})),
    ];
    world.declare("parent", &json!({"source": {"inline": manifest(&objects)}})).await;
    world.condition("parent", "Applied", "Applied").await;
    world.feed("create", &world.freshet("import --live", "").await.success().unwrap()).await;
    assert_has(
        takeover(&world, "--all --force").await.stderr,
        &format!("the Component {home}/parent delivers the old object"),
    );
    assert_eq!(world.kubectl("get helmrelease shop -o jsonpath={.spec.suspend}").await, "");
}

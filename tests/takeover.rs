//! The documented takeover from each tool, with the garbage collector running.
//!
//! The tools themselves do not run. Their objects are written as they write them: under their field
//! managers, with their labels, finalizers and ownerReferences.

mod argocd;
mod flux;
mod helm;
mod old_tools;
mod operator;

use freshet_testbed::{ControlPlane, Kube, Origin, Output, Scratch};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::kubectl_parity::ours;
use crate::providers::{METADATA, PROVIDER};
use crate::releases::release;
use crate::support::{
    Flags, World, assert_has, config_map, corpus, crd, deployment, eventually, manifest, new_plane,
};

const OPERATOR: &str = "operator.cluster.x-k8s.io";
const OPERATOR_LABEL: &str = "clusterctl.cluster.x-k8s.io/core";

async fn start_plane() -> ControlPlane {
    let mut plane = new_plane().await;
    let kinds = [
        (OPERATOR, "v1alpha2", "InfrastructureProvider", "infrastructureproviders", "Namespaced"),
        ("kubernetes.crossplane.io", "v1alpha2", "Object", "objects", "Cluster"),
        ("kubernetes.crossplane.io", "v1alpha1", "ProviderConfig", "providerconfigs", "Cluster"),
        ("kustomize.toolkit.fluxcd.io", "v1", "Kustomization", "kustomizations", "Namespaced"),
        ("source.toolkit.fluxcd.io", "v1", "GitRepository", "gitrepositories", "Namespaced"),
        ("helm.toolkit.fluxcd.io", "v2", "HelmRelease", "helmreleases", "Namespaced"),
    ];
    let kube = plane.admin().unwrap();
    for (group, version, kind, plural, scope) in kinds {
        let mut definition = crd(group, kind, plural, scope);
        definition["spec"]["versions"][0]["name"] = version.into();
        kube.apply(&definition).await.unwrap();
    }
    established(&kube).await;
    plane.start_controllers("garbagecollector").unwrap();
    plane
}

/// Serves `components` as the release v1.1.0 of a provider.
fn publish_provider(world: &World, storage: &Origin, components: &str) {
    let files = [("infrastructure-components.yaml", components), ("metadata.yaml", METADATA)];
    release(&world.origin, storage, "v1.1.0", &files);
}

/// Waits for all CRDs. `kubectl wait` fails on one that has no conditions yet.
async fn established(kube: &Kube) {
    let wait = ["wait", "--for=condition=Established", "crds", "--all"];
    eventually("the CRDs", async || kube.kubectl(&wait, "").await.unwrap().code == Some(0)).await;
}

async fn world() -> World {
    static PLANE: OnceCell<ControlPlane> = OnceCell::const_new();
    World::on(PLANE.get_or_init(start_plane).await, Flags::default()).await
}

/// Runs `freshet takeover` in a folder of its own, which gets the backup.
async fn takeover(world: &World, words: &str) -> Output {
    let (scratch, mut command) =
        (Scratch::new().unwrap(), world.command(&format!("takeover {words}")));
    command.current_dir(scratch.path());
    freshet_testbed::run(command, "").await.unwrap()
}

/// With the label that its Component is to have.
fn old(
    world: &World,
    api_version: &str,
    kind: &str,
    name: &str,
    finalizer: &str,
    spec: &Value,
) -> Value {
    let metadata =
        json!({"name": name, "labels": {"world": world.namespace}, "finalizers": [finalizer]});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

fn reference_to(owner: &Value) -> Value {
    json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}])
}

/// What a takeover must not change.
struct Running(Vec<(String, Value)>);

impl Running {
    async fn of(world: &World, objects: &[Value]) -> Self {
        let mut all = Vec::new();
        for object in objects {
            let path = Kube::path_of(object).unwrap();
            all.push((path.clone(), world.kube.get(&path).await.unwrap()));
        }
        Self(all)
    }

    async fn assert_unchanged(&self, world: &World) {
        // Once the collector has deleted this, it has seen the deletions before it.
        let owner = world.create(config_map("owner", "")).await;
        let mut dependent = config_map("dependent", "");
        dependent["metadata"]["ownerReferences"] = reference_to(&owner);
        world.create(dependent).await;
        world.kubectl("delete configmap owner").await;
        world.gone(&world.path("configmaps", "dependent")).await;

        for (path, before) in &self.0 {
            let now = world.kube.get(path).await.unwrap();
            for field in ["/metadata/uid", "/spec/template", "/data"] {
                assert_eq!(now.pointer(field), before.pointer(field), "{path} {field}");
            }
        }
    }

    async fn assert_taken_over(&self, world: &World) {
        self.assert_unchanged(world).await;
        for (path, _) in &self.0 {
            let now = world.kube.get(path).await.unwrap();
            assert!(now["metadata"]["ownerReferences"].is_null(), "{path}");
            let managers = now["metadata"]["managedFields"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["subresource"].is_null());
            assert_eq!(
                managers.map(|it| &it["manager"]).collect::<Vec<_>>(),
                ["freshet"],
                "{path}"
            );
        }
    }
}

/// As the operator installs: first by creating, and from its cache by applying.
async fn install_as_operator(world: &World, provider: &Value, text: &str) -> Vec<Value> {
    let mut objects = ours(text.as_bytes()).unwrap();
    objects.retain(|object| object["kind"] != "Namespace");
    for object in &mut objects {
        let metadata = &mut object["metadata"];
        metadata["labels"]["clusterctl.cluster.x-k8s.io"] = "".into();
        metadata["labels"]["cluster.x-k8s.io/provider"] =
            format!("infrastructure-{}", provider["metadata"]["name"].as_str().unwrap()).into();
        if metadata["namespace"].is_string() {
            metadata["ownerReferences"] = reference_to(provider);
        }
    }
    world.feed("create --field-manager=manager", &manifest(&objects)).await;
    world
        .feed(
            "apply --server-side --force-conflicts --field-manager=capi-operator",
            &manifest(&objects),
        )
        .await;
    objects
}

async fn provider(world: &World, namespace: &str, name: &str, spec: &Value) -> Value {
    let mut provider = old(
        world,
        &format!("{OPERATOR}/v1alpha2"),
        "InfrastructureProvider",
        name,
        "provider.cluster.x-k8s.io",
        spec,
    );
    provider["metadata"]["namespace"] = namespace.into();
    world.create(provider).await
}

#[tokio::test]
async fn a_provider_at_a_fixed_version_is_imported_and_gets_a_correction_under_the_same_tag() {
    let (world, storage, scratch) =
        (world().await, Origin::start().await.unwrap(), Scratch::new().unwrap());
    let (home, upstream) =
        (world.new_namespace("capx").await, PROVIDER.replace("SELF", "capx-system"));
    let publish = |text: &str| publish_provider(&world, &storage, text);
    publish(&upstream);
    world
        .secret(&format!("{home}/values"), &json!({"github-token": "hunter2", "CLOUD_KEY": "key"}))
        .await;
    let spec = json!({
        "version": "v1.1.0",
        "fetchConfig": {"url": world.origin.url("/team/app/releases/latest/infrastructure-components.yaml")},
        "configSecret": {"name": "values"},
        "manager": {"verbosity": 1, "featureGates": {"Pool": true}},
        "deployment": {"containers": [{"name": "manager", "args": {"--a": "1", "--b": "2", "--c": "3"}}]},
        "manifestPatches": ["{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {tolerations: [{key: ours}]}}}}"],
    });
    let provider = provider(&world, &home, "x", &spec).await;
    let installed = upstream
        .replace("namespace: capx-system", &format!("namespace: {home}"))
        .replace("${CLOUD_KEY:=none}", "key")
        .replace(
            "Pool=${POOL:=false},Gc=true\", --v=0",
            "Gc=true,Pool=true\", --v=0, --c=3, --a=1, --b=2",
        )
        .replace("key: theirs", "key: ours")
        .replace("registry.test/capx", "mirror.test");
    let running =
        Running::of(&world, &install_as_operator(&world, &provider, &installed).await).await;
    let mut cache = config_map("downloaded", "x");
    (cache["metadata"]["namespace"], cache["metadata"]["ownerReferences"]) =
        (home.clone().into(), reference_to(&provider));
    world.create(cache).await;
    let mut operator = deployment("capi-operator");
    operator["metadata"]["labels"] = json!({OPERATOR_LABEL: "capi-operator"});
    world.create(operator).await;
    let rule = json!({"apiGroups": [OPERATOR], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["*"]});
    let hook = json!({"name": OPERATOR, "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": [rule], "clientConfig": {"url": world.origin.url("/gone").replace("http:", "https:")}});
    let metadata = json!({"name": "capi-operator", "labels": {OPERATOR_LABEL: "capi-operator"}});
    world.kube.apply(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": metadata, "webhooks": [hook]})).await.unwrap();

    let config =
        scratch.write("clusterctl.yaml", "images: {all: {repository: mirror.test}}").unwrap();
    let imported = world
        .freshet(
            &format!("import --live --from operator --clusterctl-config {}", config.display()),
            "",
        )
        .await;
    assert_eq!(imported.stderr, "");
    let (imported, name) = (imported.success().unwrap(), "infrastructure-x");
    let refusal = async || {
        let output = takeover(&world, "infrastructure-x").await;
        assert_eq!(output.code, Some(1));
        output.stderr
    };
    assert_has(refusal().await, "no such Component");
    world.feed("apply", &imported.replace("adopt: true", "adopt: false")).await;
    assert_has(world.condition(name, "Applied", "ApplyFailed").await, "4 of 4");
    assert_has(refusal().await, "has not applied its objects yet");
    world.feed("apply", &imported).await;
    world.condition(name, "Applied", "Applied").await;
    assert_has(refusal().await, "scale deployment capi-operator --replicas=0");
    world.kubectl("scale deployment capi-operator --replicas=0").await;
    assert_has(refusal().await, "webhooks refuse");
    world.kubectl(&format!("delete mutatingwebhookconfiguration,validatingwebhookconfiguration -l {OPERATOR_LABEL}=capi-operator")).await;
    let path = Kube::path_of(&provider).unwrap();
    assert_has(takeover(&world, "--all --dry-run").await.success().unwrap(), "deleted (dry run)");
    assert_eq!(world.kube.get(&path).await.unwrap(), provider);

    // The server hears of the webhook's end by a watch.
    eventually("the takeover", async || takeover(&world, "--all").await.code == Some(0)).await;
    assert!(!world.kube.exists(&path).await.unwrap());
    running.assert_taken_over(&world).await;
    assert_eq!(world.value(&format!("{home}/downloaded")).await, "x");
    assert_has(takeover(&world, "--all").await.success().unwrap(), "already deleted");

    let audit = world.settle(name).await;
    publish(&upstream.replace("verbs: [get]", "verbs: [get, list]"));
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/capx-system";
    world.until(role, |role| role["rules"][0]["verbs"] == json!(["get", "list"])).await;
    world.settle(name).await;
    assert_eq!(audit.managed_writes().unwrap(), ["clusterroles/capx-system"]);
    assert_eq!(world.get(name).await["status"]["appliedRevision"]["version"], "v1.1.0");
    running.assert_taken_over(&world).await;
}

#[tokio::test]
#[ignore = "needs FRESHET_CORPUS"]
async fn capa_is_taken_over_as_it_runs() {
    let folder = corpus();
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    // On the shared one, another test's operator may be running.
    let (plane, storage, upstream) =
        (start_plane().await, Origin::start().await.unwrap(), read("capa-components.yaml"));
    let world = World::on(&plane, Flags::default()).await;
    world.feed("create", &read("cert-manager-crds.yaml")).await;
    established(&world.kube).await;
    release(
        &world.origin,
        &storage,
        "v2.7.1",
        &[
            ("infrastructure-components.yaml", &upstream),
            ("metadata.yaml", &read("capa-metadata.yaml")),
        ],
    );
    let home = world.new_namespace("aws").await;
    world
        .secret(
            &format!("{home}/values"),
            &json!({"github-token": "hunter2", "AWS_B64ENCODED_CREDENTIALS": "a2V5"}),
        )
        .await;
    let spec = json!({"version": "v2.7.1", "fetchConfig": {"url": world.origin.url("/team/app/releases")}, "configSecret": {"name": "values"}});
    let provider = provider(&world, &home, "aws", &spec).await;

    let mut pieces = upstream.split("${");
    let mut installed = pieces.next().unwrap().to_owned();
    for (inside, after) in pieces.map(|piece| piece.split_once('}').unwrap()) {
        let default = inside.split_once(":=").map_or("", |(_, default)| default);
        installed
            .extend([if inside == "AWS_B64ENCODED_CREDENTIALS" { "a2V5" } else { default }, after]);
    }
    // cert-manager would have put its authority there.
    let installed =
        installed.replace("capa-system", &home).replace("$$", "$").replace("caBundle: Cg==", "");
    let running =
        Running::of(&world, &install_as_operator(&world, &provider, &installed).await).await;

    world.feed("apply", &world.freshet("import --live", "").await.success().unwrap()).await;
    world.condition("infrastructure-aws", "Applied", "Applied").await;
    takeover(&world, "infrastructure-aws").await.success().unwrap();
    assert_eq!(running.0.len(), 30);
    running.assert_taken_over(&world).await;
}

#[tokio::test]
async fn crossplane_objects_are_taken_over_and_one_of_a_composition_is_only_disarmed() {
    let world = world().await;
    let config = json!({"apiVersion": "kubernetes.crossplane.io/v1alpha1", "kind": "ProviderConfig", "metadata": {"name": "default"}, "spec": {"credentials": {"source": "InjectedIdentity"}}});
    world.kube.apply(&config).await.unwrap();
    let composite = world.kube.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": world.unique("composite")}})).await.unwrap();
    let (mut manifests, mut paths) = ([deployment("web"), config_map("app", "x")], Vec::new());
    for (name, wanted) in ["web", "composed"].into_iter().zip(&mut manifests) {
        wanted["metadata"]["namespace"] = world.namespace.clone().into();
        let spec = json!({"forProvider": {"manifest": wanted}, "managementPolicies": ["Observe", "Create", "Update", "Delete"], "deletionPolicy": "Delete"});
        let mut object = old(
            &world,
            "kubernetes.crossplane.io/v1alpha2",
            "Object",
            name,
            "finalizer.managedresource.crossplane.io",
            &spec,
        );
        if name == "composed" {
            object["metadata"]["ownerReferences"] = reference_to(&composite);
        }
        paths.push(Kube::path_of(&world.kube.apply(&object).await.unwrap()).unwrap());
    }
    world
        .feed(
            "create --save-config --field-manager=crossplane-kubernetes-provider",
            &manifest(&manifests[..1]),
        )
        .await;
    world
        .feed(
            "apply --server-side --field-manager=provider-kubernetes/composed",
            &manifest(&manifests[1..]),
        )
        .await;
    let running = Running::of(&world, &manifests).await;

    let imported = world.freshet("import --live --from crossplane", "").await.success().unwrap();
    world.feed("apply", &imported).await;
    world.condition("web", "Applied", "Applied").await;
    world.condition("composed", "Applied", "Applied").await;
    // One Object refers to this, and another did that is gone.
    let uid = world.kube.get(&paths[0]).await.unwrap()["metadata"]["uid"].take();
    let mut referred = config_map("referred", "");
    referred["metadata"]["finalizers"] = json!([
        format!("kubernetes.crossplane.io/referred-by-object-{}", uid.as_str().unwrap()),
        "kubernetes.crossplane.io/referred-by-object-gone",
        "example.com/other",
    ]);
    world.create(referred).await;
    // It was not paused in time.
    world
        .feed(
            "apply --server-side --field-manager=provider-kubernetes/composed",
            &manifest(&manifests[1..]),
        )
        .await;
    let said =
        takeover(&world, &format!("{}/web composed", world.namespace)).await.success().unwrap();
    assert_has(&said, "Object web: deleted");
    let finalizers =
        world.kubectl("get configmap referred -o jsonpath={.metadata.finalizers}").await;
    assert_eq!(finalizers, r#"["example.com/other"]"#);
    assert_has(&said, "Object composed: not deleted, because its Namespace would create it again");
    assert!(!world.kube.exists(&paths[0]).await.unwrap());
    let left = world.kube.get(&paths[1]).await.unwrap();
    assert_eq!(
        [
            &left["spec"]["deletionPolicy"],
            &left["spec"]["managementPolicies"],
            &left["metadata"]["finalizers"]
        ],
        [&json!("Orphan"), &json!(["Observe"]), &Value::Null]
    );
    running.assert_taken_over(&world).await;
}

#[tokio::test]
async fn an_object_that_sets_a_part_or_only_creates_leaves_the_rest_as_it_is() {
    let world = World::new().await;
    world.feed("apply --server-side --field-manager=helm", &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app", "namespace": world.namespace}, "data": {"theirs": "x"}}).to_string()).await;
    world.secret("login", &json!({"password": "rotated"})).await;
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"password": "initial"}});
    for (name, wanted, action) in
        [("app", config_map("app", "ours"), "Update"), ("login", secret, "Create")]
    {
        let spec =
            json!({"forProvider": {"manifest": wanted}, "managementPolicies": ["Observe", action]});
        let object =
            old(&world, "kubernetes.crossplane.io/v1alpha2", "Object", name, "none", &spec);
        world
            .feed(
                "create",
                &world.freshet("import -f -", &object.to_string()).await.success().unwrap(),
            )
            .await;
        world.condition(name, "Applied", "Applied").await;
    }
    assert_eq!(
        world.kubectl("get configmap/app secret/login -o jsonpath={.items[*].data}").await,
        r#"{"theirs":"x","value":"ours"} {"password":"cm90YXRlZA=="}"#
    );
}

#[tokio::test]
async fn a_flux_kustomization_is_taken_over() {
    let (world, (repository, origin, keys)) = (world().await, crate::git::served().await);
    let (mut web, target) = (deployment("web"), world.new_namespace("apps").await);
    web["metadata"]["namespace"] = "upstream".into();
    web["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "ZONE", "value": "${ZONE}${UNSET}"}]);
    repository
        .commit(&[
            ("apps/web.yaml", &manifest(&[web.clone()])),
            ("apps/kustomization.yaml", "resources: [web.yaml]"),
        ])
        .await
        .unwrap();
    world.secret("login", &keys).await;
    world.secret("values", &json!({"ZONE": "north\n"})).await;
    let source = json!({"url": origin.url("/app.git"), "ref": {"branch": "main"}, "interval": "1m0s", "secretRef": {"name": "login"}});
    world
        .create(old(
            &world,
            "source.toolkit.fluxcd.io/v1",
            "GitRepository",
            "repo",
            "finalizers.fluxcd.io",
            &source,
        ))
        .await;
    let patch = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: upstream}, spec: {template: {spec: {containers: [{name: web, env: [{name: FIRST, value: x}]}]}}}}";
    let spec = json!({
        "sourceRef": {"kind": "GitRepository", "name": "repo"}, "path": "./apps", "prune": true, "targetNamespace": target,
        "postBuild": {"substituteFrom": [{"kind": "Secret", "name": "values"}]},
        "patches": [{"patch": patch}], "images": [{"name": "none", "newName": "mirror.test/web", "newTag": "v2"}],
    });
    let mut kustomization = old(
        &world,
        "kustomize.toolkit.fluxcd.io/v1",
        "Kustomization",
        "apps",
        "finalizers.fluxcd.io",
        &spec,
    );
    let entries = ["web_apps_Deployment", "a__b__ConfigMap"]
        .map(|id| json!({"id": format!("{target}_{id}")}));
    kustomization["status"] = json!({"inventory": {"entries": entries}});
    let path = Kube::path_of(&world.create(kustomization).await).unwrap();
    web["metadata"] = json!({"name": "web", "namespace": target, "labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}});
    web["spec"]["template"]["spec"]["containers"][0] = json!({"name": "web", "image": "mirror.test/web:v2", "env": [{"name": "FIRST", "value": "x"}, {"name": "ZONE", "value": "north"}]});
    world.feed("apply --server-side --field-manager=kustomize-controller", &web.to_string()).await;
    let running = Running::of(&world, &[web]).await;

    world
        .feed("apply", &world.freshet("import --live --from flux", "").await.success().unwrap())
        .await;
    let name = format!("{}-apps", world.namespace);
    world.condition(&name, "Applied", "Applied").await;
    let said = takeover(&world, &name).await.success().unwrap();
    assert_has(&said, "/a:b: no Component manages this object, so it stays");
    assert!(!said.contains("Deployment") && !world.kube.exists(&path).await.unwrap(), "{said}");
    running.assert_taken_over(&world).await;
    assert_eq!(
        world
            .kubectl(&format!("-n {target} get deploy -l kustomize.toolkit.fluxcd.io/name -o name"))
            .await,
        ""
    );
}

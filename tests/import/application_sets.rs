//! The ApplicationSets of Argo CD.

use freshet_testbed::Scratch;
use serde_json::{Value, json};

use super::{object, yaml};
use crate::kubectl_parity::ours;
use crate::support::{app, assert_has, config_map, freshet, manifest, shared_plane};

const URL: &str = "https://git.test/team/fleet";

/// `more` is merged into its spec.
fn application_set(more: &str) -> Value {
    let mut spec = yaml(&format!(
        "template:\n  metadata: {{name: 'shop-{{{{name}}}}'}}\n  spec:\n    \
         destination: {{name: in-cluster, namespace: shop}}\n    \
         source: {{repoURL: '{URL}', path: shop, kustomize: {{namePrefix: a}}}}\n    \
         syncPolicy: {{automated: {{prune: true, selfHeal: true}}}}"
    ));
    json_patch::merge(&mut spec, &yaml(more));
    object("argoproj.io/v1alpha1", "ApplicationSet", "argocd/shop", &spec.to_string())
}

fn cluster(name: &str, tier: &str, config: &Value) -> Value {
    let labels = json!({"argocd.argoproj.io/secret-type": "cluster", "tier": tier});
    let annotations = json!({"region": format!("{name}-1"), "copy": "hunter2"});
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": "argocd", "labels": labels, "annotations": annotations},
        "stringData": {"name": name, "server": format!("https://{name}.test"), "config": config.to_string()},
    })
}

struct Imported {
    objects: Vec<Value>,
    notes: String,
}

impl Imported {
    /// The API server must take what is printed.
    async fn of(arguments: &[&str], input: &str) -> Self {
        let output =
            freshet(&[&["import", "--offline", "-n", "default"], arguments].concat(), input).await;
        assert!(!output.stderr.contains("hunter2"));
        if output.stdout.is_empty() {
            return Self { objects: Vec::new(), notes: output.stderr };
        }
        let kube = shared_plane().await.admin().unwrap();
        let apply = ["apply", "--server-side", "--dry-run=server", "-o", "yaml", "-f", "-"];
        let stored = kube.kubectl(&apply, &output.stdout).await.unwrap().success().unwrap();
        let [objects, stored] = [output.stdout, stored].map(|it| ours(it.as_bytes()).unwrap());
        for (sent, stored) in objects.iter().zip(&stored) {
            for pointer in ["/spec/forEach/list", "/spec/template"] {
                assert_eq!(sent.pointer(pointer), stored.pointer(pointer));
            }
        }
        Self { objects, notes: output.stderr }
    }

    async fn from(objects: &[Value]) -> Self {
        Self::of(&["-f", "-"], &manifest(objects)).await
    }

    fn all(&self, kind: &str) -> Vec<Value> {
        self.objects.iter().filter(|it| it["kind"] == kind).cloned().collect()
    }

    fn names(&self, kind: &str) -> Vec<String> {
        self.all(kind).iter().map(|it| it["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    fn spec(&self) -> Value {
        let [set] = &self.all("ComponentSet")[..] else { panic!("{}", self.notes) };
        set["spec"].clone()
    }

    async fn members(&self, flags: &[&str]) -> Vec<Value> {
        let sets = manifest(&self.all("ComponentSet"));
        let output = freshet(&[&["render", "-f", "-"], flags].concat(), sets).await;
        ours(output.success().unwrap().as_bytes()).unwrap()
    }
}

/// What the takeover and the reconciler read of each Component, in the order of their names.
fn essence(components: &[Value]) -> Vec<Value> {
    let mut all = components.to_vec();
    all.sort_by_key(|it| it["metadata"]["name"].to_string());
    let own = |it: &Value| {
        let marks = &it["metadata"]["annotations"];
        let marks = [&marks["freshet.dev/imported-from"], &marks["freshet.dev/imported-as"]];
        json!([it["metadata"]["name"], marks, it["spec"]])
    };
    all.iter().map(own).collect()
}

const KEPT: &str = "syncPolicy: {preserveResourcesOnDeletion: true}\n";

#[tokio::test]
async fn a_list_in_either_style_gives_the_components_of_its_applications() {
    let plain = r"
generators:
- list: {elements: [{name: eu, url: 'https://kubernetes.default.svc', count: '1', unused: a}]}
- list:
    elements: [{name: us, url: 'https://us.test', count: '3', unused: b}]
    template: {metadata: {}, spec: {project: '', destination: {}}}
template:
  spec:
    destination: {name: null, server: '{{url}}', namespace: 'shop-{{ name }}'}
    source: null
    sources:
    - {repoURL: 'https://charts.test', chart: shop, targetRevision: 1.0.0, helm: {
        parameters: [{name: replicas, value: '{{count}}'}, {name: alert, value: '{{pod}} is down'}]}}
    - {repoURL: 'https://git.test/a.git', path: 'zones/{{name}}', directory: {recurse: true}}";
    let go = plain.replace("{{url}}", "{{.url}}").replace("{{ name }}", "{{ .name | trunc 1 }}");
    let go = go.replace("{{count}}", "{{ .count }}").replace("{{name}}", "{{.name}}");
    let go = go.replace("{{pod}}", "{{`{{pod}}`}}")
        + "\n  metadata: {name: 'shop-{{.name}}'}\ngoTemplate: true";
    for (spec, namespace) in [(plain, "shop-{{name}}"), (&go, "{{targetNamespace}}")] {
        let text = manifest(&[application_set(&format!("{KEPT}{spec}"))]);
        let imported = Imported::of(&["-f", "-"], &text).await;
        assert_eq!(imported.names("ComponentSet"), ["shop", "shop-2"], "{}", imported.notes);
        assert_eq!(imported.names("Component"), [""; 0]);
        let spec = &imported.all("ComponentSet")[1]["spec"];
        assert_eq!(spec["template"]["metadata"]["name"], "shop-{{name}}-2");
        assert_eq!(spec["template"]["spec"]["path"], "zones/{{name}}");
        assert_eq!(spec["template"]["spec"]["targetNamespace"], namespace);
        assert_eq!(spec["forEach"]["list"][0].get("unused"), None);

        let single = Imported::of(&["-f", "-", "--no-sets"], &text).await.all("Component");
        assert_eq!(single.len(), 4);
        assert_eq!(essence(&imported.members(&[]).await), essence(&single));
    }
}

#[tokio::test]
async fn a_set_deletes_no_more_than_argo_cd_would() {
    let finalizer = "template: {metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}}";
    for (more, prunes, policy) in [
        ("", true, Some("Delete")),
        (KEPT, true, None),
        (&format!("{KEPT}{finalizer}"), true, Some("Delete")),
        ("template: {spec: {syncPolicy: {syncOptions: [Delete=false]}}}", true, None),
        ("syncPolicy: {applicationsSync: create-update}", false, None),
    ] {
        let set = application_set(&format!(
            "generators: [{{list: {{elements: [{{name: eu}}]}}}}]\n{more}"
        ));
        let imported = Imported::from(&[set]).await;
        let spec = imported.spec();
        assert_eq!(spec["prune"]["enabled"] == true, prunes, "{more}");
        assert_eq!(spec["template"]["spec"]["deletionPolicy"].as_str(), policy, "{more}");
        assert_eq!(imported.notes.contains("its objects are deleted"), policy.is_some());
    }
}

#[tokio::test]
async fn the_steps_of_a_rolling_sync_become_waves() {
    let spec = r"
generators: [{list: {elements: [{name: us, env: prod}, {name: eu, env: dev}]}}]
template: {metadata: {labels: {stage: '{{env}}'}}, spec: {syncPolicy: null}}
strategy:
  type: RollingSync
  deletionOrder: Reverse
  rollingSync:
    steps:
    - {matchExpressions: [{key: stage, operator: In, values: [dev]}], maxUpdate: 2}
    - {matchExpressions: [{key: stage, operator: NotIn, values: [dev]}], maxUpdate: 10%}";
    let imported = Imported::from(&[application_set(spec)]).await;
    let waves = &imported.spec()["rollout"]["waves"];
    assert_eq!(
        [&waves[0]["maxUnavailable"], &waves[1]["maxUnavailable"]],
        [&json!(2), &json!("10%")]
    );
    assert_has(&imported.notes, "spec.strategy.deletionOrder: not carried over");
    let members = imported.members(&[]).await;
    let waves = members.iter().map(|it| {
        let metadata = &it["metadata"];
        json!([
            metadata["name"],
            metadata["labels"]["freshet.dev/set-wave"],
            it["spec"]["revision"]
        ])
    });
    assert_eq!(waves.collect::<Value>(), json!([["shop-eu", "1", null], ["shop-us", "2", null]]));

    for manual in [spec.replace("10%", "0"), spec.replace("NotIn", "In")] {
        let imported = Imported::from(&[application_set(&manual)]).await;
        assert_eq!(imported.spec()["template"]["spec"]["revision"]["policy"], "Approve");
        assert_has(&imported.notes, "some Applications wait for a manual sync");
    }
}

#[tokio::test]
async fn clusters_get_labelled_secrets_and_the_rest_stay_single() {
    let spec = r"
generators: [{clusters: {values: {zone: 'z-{{metadata.annotations.region}}'}}}]
template: {spec: {destination: {name: null, server: '{{server}}'}, source: {path: '{{values.zone}}'}}}";
    let spec = format!("{KEPT}{spec}");
    let (token, program) = (json!({"bearerToken": "hunter2"}), json!({"execProviderConfig": {}}));
    let clusters = [
        cluster("eu", "edge", &token),
        cluster("us", "core", &token),
        cluster("eks", "edge", &program),
    ];
    let with = async |spec: &str| {
        Imported::from(&[&clusters[..], &[application_set(spec)]].concat()).await
    };

    let imported = with(&spec).await;
    assert_eq!(imported.names("Component"), ["shop-eks", "shop-in-cluster"]);
    assert_has(&imported.notes, "keep their own Components: shop-eks, shop-in-cluster");
    let expected = "[{key: freshet.dev/cluster, operator: Exists}, {key: freshet.dev/cluster, operator: NotIn, values: [eks]}]";
    assert_eq!(
        imported.spec()["forEach"]["clusters"]["selector"]["matchExpressions"],
        yaml(expected)
    );
    let metadata = &imported.all("Secret")[0]["metadata"];
    assert_eq!(metadata["labels"], json!({"freshet.dev/cluster": "eu", "tier": "edge"}));
    assert!(!metadata.to_string().contains("hunter2"));

    let selector = "{clusters: {selector: {matchLabels: {argocd.argoproj.io/secret-type: cluster, tier: core}}, ";
    let imported = with(&spec.replace("{clusters: {", selector)).await;
    let kube = shared_plane().await.admin().unwrap();
    for secret in imported.all("Secret") {
        kube.apply(&secret).await.unwrap();
    }
    let members = imported.members(&["--kubeconfig", kube.kubeconfig().to_str().unwrap()]).await;
    let [member] = &members[..] else { panic!("{members:?}") };
    assert_eq!([&member["metadata"]["name"], &member["spec"]["path"]], ["shop-us", "z-us-1"]);
    assert_eq!(member["spec"]["kubeConfig"]["secretRef"]["name"], "us-kubeconfig");

    let unread = Imported::from(&[application_set(&spec)]).await;
    assert_eq!(unread.spec()["template"]["spec"]["path"], "z-{{annotations.region}}");
    assert_has(&unread.notes, "the clusters are not known");
}

#[tokio::test]
async fn folders_of_another_type_stay_single_and_the_set_is_written_back() {
    let spec = format!(
        "{KEPT}goTemplate: true\n\
         generators: [{{git: {{repoURL: '{URL}', directories: [{{path: 'apps/**'}}, {{path: apps/off, exclude: true}}]}}}}]\n\
         template:\n  metadata: {{name: '{{{{ .path.basenameNormalized }}}}'}}\n  spec:\n    \
         destination: {{namespace: '{{{{ index .path.segments 0 }}}}'}}\n    \
         source: {{path: '{{{{ .path.path }}}}', kustomize: null}}"
    );
    let root = format!(
        "destination: {{name: in-cluster, namespace: argocd}}\nsource: {{repoURL: '{URL}', path: sets}}"
    );
    let root = object("argoproj.io/v1alpha1", "Application", "argocd/root", &root);
    let scratch = Scratch::new().unwrap();
    for (name, text) in [
        ("root.yaml", manifest(std::slice::from_ref(&root))),
        ("sets/kustomization.yaml", "{namespace: argocd, resources: [shop.yaml]}".into()),
        ("sets/shop.yaml", format!("\u{feff}# The shop.\n{}", manifest(&[application_set(&spec)]))),
        ("apps/a-chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}".into()),
        ("apps/B_b/map.yaml", manifest(&[config_map("b", "")])),
        ("apps/c/map.yaml", manifest(&[config_map("c", "")])),
        ("apps/c/deeper/map.yaml", app("")),
        ("apps/off/map.yaml", app("")),
    ] {
        scratch.write(&format!("fleet/{name}"), text.replace('\n', "\r\n")).unwrap();
    }
    let [fleet, new] = ["fleet", "new"].map(|it| scratch.path().join(it).display().to_string());
    let imported = Imported::of(&["-f", &fleet, "--write", &new], "").await;
    assert!(!imported.notes.contains("error: "), "{}", imported.notes);
    assert_eq!(imported.names("Component"), ["root", "a-chart"]);
    let folders = &imported.spec()["forEach"]["folders"];
    assert_eq!(
        [&folders["glob"], &folders["exclude"]],
        [&json!("apps/*"), &json!(["apps/off", "apps/a-chart"])]
    );

    let mut single = Imported::of(&["-f", &fleet, "--no-sets"], "").await.all("Component");
    single.retain(|it| ["b-b", "c"].iter().any(|name| it["metadata"]["name"] == *name));
    assert_eq!(essence(&imported.members(&["--source", &new]).await), essence(&single));

    let written = std::fs::read_to_string(format!("{new}/sets/shop.yaml")).unwrap();
    assert!(
        written.contains("# The shop.\r\n") && !written.replace("\r\n", "").contains('\n'),
        "{written}"
    );
    let delivered =
        freshet(&["render", "-f", &format!("{new}/root.yaml"), "--source", &new], "").await;
    let delivered = ours(delivered.success().unwrap().as_bytes()).unwrap();
    let delivered = Imported { objects: delivered, notes: written };
    assert_eq!(delivered.all("ComponentSet"), imported.all("ComponentSet"));
    assert_eq!(delivered.names("Component"), ["a-chart"]);
}

#[tokio::test]
async fn what_cannot_be_a_set_says_why_and_falls_back_on_its_applications() {
    let list = "{list: {elements: [{name: eu}]}}";
    let git = format!("generators: [{{git: {{repoURL: '{URL}', directories: [{{path: '*'}}]}}}}]");
    for (spec, words, singles) in [
        (
            format!("generators: [{{matrix: {{generators: [{list}, {list}]}}}}]"),
            "no generator like matrix",
            1,
        ),
        (
            format!("generators: [{list}]\nsyncPolicy: {{applicationsSync: create-only}}"),
            "create-only leaves",
            1,
        ),
        ("generators: [{pullRequest: {}}]".into(), "no generator like pullRequest", 0),
        ("generators: [{clusters: {}}]".into(), "the destination is not the cluster", 0),
        (format!("{git}\ntemplatePatch: 'a: b'"), "cannot patch its template", 0),
        (
            format!(
                "{git}\ngoTemplate: true\ntemplate: {{metadata: {{name: '{{{{ .path.path | base }}}}'}}}}"
            ),
            "a set cannot compute {{ .path.path | base }}",
            0,
        ),
    ] {
        let imported = Imported::from(&[application_set(&spec)]).await;
        let line = imported.notes.lines().find(|it| it.contains("argocd/shop: no ComponentSet: "));
        assert_has(line.unwrap_or_else(|| panic!("{}", imported.notes)), words);
        assert_eq!((imported.objects.len(), imported.names("Component").len()), (singles, singles));
    }
}
